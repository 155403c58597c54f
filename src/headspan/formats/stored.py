"""What stored JSON and stored CoNLL-U share: the encoding of an origin, and the conversion of records to columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from headspan.columns import MISSING, Strings
from headspan.corpus import Corpus, Origin, Sentence, SentenceColumns, TokenColumns
from headspan.errors import FileError, UsageError
from headspan.files import batch_items
from headspan.formats.input_file import InputFile, SourceBatch, StoredSentenceError
from headspan.formats.names import HEAD_CHILDREN_KEY, ORIGIN_KEY, RESERVED_NAMES
from headspan.migrations import migrate_record_fields
from headspan.trees import TreeColumns, get_function_tags
from headspan.trees.dependencies import compute_depths
from headspan.trees.scanner import scan_brackets
from headspan.trees.traces import restore_traces

ORIGIN_FLAGS = ("is_row", "starts_document", "starts_paragraph", "has_name", "shares_id")

_BATCH_CHARACTERS = 200_000  # of brackets
_RESERVED_NAMES = frozenset(RESERVED_NAMES)


class PhraseLayers(NamedTuple):
    """What a record stores beside its brackets. Each list has an item for each phrase below `TOP`, in preorder.

    Attributes:
        confidences: The confidence, or None.
        functions: The function tags.
        head_indices: The index of the head word, or None.
        root: The index of the sentence's head word, or None.
        spans: The start and end, if the record repeats them. They must agree with the brackets.
        head_children: The index of the head child of `TOP` and of each phrase, unless all or none are marked.
        tree_with_traces: The brackets with empty elements and indices, or "" if there are none.
    """

    confidences: Sequence[float | None]
    functions: Sequence[Sequence[str]]
    head_indices: Sequence[int | None]
    root: int | None
    spans: Sequence[tuple[int, int]] | None = None
    head_children: Sequence[int | None] | None = None
    tree_with_traces: str = ""


class StoredRecord(NamedTuple):
    """One stored sentence.

    Attributes:
        line: The line of the store on which it starts.
        fields: Its origin in the form of `encode_origin`, of which any key may be absent. None if it is malformed.
        sentence: Its tokens, text and error, without a tree.
        brackets: Its tree, or "" if it has none.
        layers: What it stores beside the brackets.
        conllu_block: `Origin.conllu_block`.
    """

    line: int
    fields: Mapping[str, Any] | None
    sentence: Sentence
    brackets: str = ""
    layers: PhraseLayers | None = None
    conllu_block: str = ""

    @classmethod
    def from_error(cls, line: int, message: str) -> "StoredRecord":
        """Create the record that stands for a malformed one."""
        return cls(line, None, Sentence((), error=message))


def encode_origin(origin: Origin) -> dict[str, Any]:
    """Return `origin` as the keys of a JSON record: `file`, `id`, `sentence`, its columns, and `ORIGIN_KEY`."""
    details = {"line": origin.line, "flags": [name for name in ORIGIN_FLAGS if getattr(origin, name)]}
    return {"file": origin.file, "id": origin.id, "sentence": origin.number, **origin.columns, ORIGIN_KEY: details}


def select_columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the input columns among the keys of a JSON record."""
    return {name: cell for name, cell in migrate_record_fields(fields).items() if name not in _RESERVED_NAMES}


def check_origin_fields(fields: object) -> dict[str, Any]:
    """Return `fields` if it is a JSON object whose `ORIGIN_KEY`, if present, is valid. Otherwise raise `UsageError`."""
    if not isinstance(fields, dict):
        raise UsageError(f"a record must be a JSON object, but this one has the type {type(fields).__name__}")
    if (details := fields.get(ORIGIN_KEY)) is not None and not (
        isinstance(details, dict) and _is_count(details.get("line")) and isinstance(details.get("flags"), list)
    ):
        raise UsageError(f'"{ORIGIN_KEY}" must be an object with a number as "line" and a list as "flags"')
    return fields


def check_types(values: Iterable[object], *expected: type) -> None:
    """Raise `UsageError` unless the type of each of `values` is one of `expected`."""
    if not set(map(type, values)) <= set(expected):
        raise UsageError("this is no sentence as headspan writes them: a field has the wrong type")


def check_sentence(sentence: Sentence) -> Sentence:
    """Return `sentence`, which was decoded from JSON, or raise `UsageError` if a field has the wrong type."""
    check_types([sentence.text, *sentence.words], str)
    check_types([sentence.error], str, type(None))
    check_types([sentence.pruned, sentence.resplit], bool)
    check_types(offsets := list(chain.from_iterable(sentence.offsets)), int)
    is_valid = len(offsets) == 2 * len(sentence.words) and all(0 <= offset < 2**63 for offset in offsets)
    if sentence.ud:
        check_types(sentence.ud.upos, str, type(None))
        check_types(sentence.ud.relations, str)
        check_types(sentence.ud.governors, int, type(None))
        is_valid &= set(map(len, sentence.ud)) == {len(sentence.words)}
        is_valid &= set(sentence.ud.governors) <= {None, *range(len(sentence.words))}
    if sentence.heads:
        check_types(sentence.heads, int, type(None))
        is_valid &= len(sentence.heads) == len(sentence.words) and sentence.heads.count(None) == 1
        is_valid &= MISSING not in compute_depths(sentence.heads)
    for values in filter(None, (sentence.lemmas, sentence.features)):
        check_types(values, str, type(None))
        is_valid &= len(values) == len(sentence.words)
    if not is_valid:
        raise UsageError("this is no sentence as headspan writes them: its offsets or heads don't match its tokens")
    if offsets and len(sentence.text) != (span_length := offsets[-1] - offsets[0]):
        raise UsageError(
            f"the text has {len(sentence.text):,} characters, but its tokens' offsets span {span_length:,}; "
            "it has been edited or normalized since it was parsed"
        )
    return sentence


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


class _OriginDecoder:
    """Decodes the origins of consecutive records, and infers what those of earlier releases and other programs lack."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._record_count = file, 0
        self._previous: Origin | None = None
        self._previous_end_char = 0
        self.is_unordered = False  # true from the first record that does not follow its predecessor in its file

    def decode_origin(self, record: StoredRecord) -> Origin:
        self._record_count += 1
        if record.fields is None and self._previous:  # a malformed record counts for the document before it
            return self._previous._replace(number=0, line=0, starts_document=False, starts_paragraph=False)
        origin, sentence = self._decode_fields(record, record.fields or {}), record.sentence
        # A store may have been filtered or joined, so the stored flag is not enough. Two rows may share an id.
        previous, restarts = self._previous, bool(sentence.words) and sentence.start_char < self._previous_end_char
        if (
            previous is None
            or (origin.file, origin.is_row) != (previous.file, previous.is_row)
            or (origin.is_row and (origin.id != previous.id or restarts or not origin.shares_id))
        ):
            origin = origin._replace(starts_document=True)
        if record.fields and ORIGIN_KEY in record.fields and origin.number > 1:
            self.is_unordered |= previous is None or (previous.file, previous.number + 1) != (
                origin.file,
                origin.number,
            )
        self._previous, self._previous_end_char = origin, sentence.end_char
        return origin

    def _decode_fields(self, record: StoredRecord, fields: Mapping[str, Any]) -> Origin:
        columns, has_file, name = select_columns(fields), fields.get("file") is not None, fields.get("id")
        file = str(fields["file"]) if has_file else self._file.name
        number = fields["sentence"] if _is_count(fields.get("sentence")) else self._record_count
        if details := fields.get(ORIGIN_KEY):
            line, flags = details["line"], {flag: flag in details["flags"] for flag in ORIGIN_FLAGS}
        elif has_file:
            is_row = any(cell is not None for cell in columns.values()) or self._file.options.has_row_suffix(file)
            line = name if not is_row and _is_count(name) else 0
            flags = {"is_row": is_row, "has_name": isinstance(name, str), "shares_id": True}
        else:
            is_row = not record.conllu_block and (name is not None or bool(columns))
            line, flags = record.line, {"is_row": is_row, "has_name": name is not None}
        name = record.line if name is None else name
        return Origin(file, name, number, line, columns, conllu_block=record.conllu_block, **flags)


def collect_batches(records: Iterable[StoredRecord], file: InputFile) -> Iterator[SourceBatch]:
    """Convert the `records` of `file` to batches, in which a malformed record costs only its own row."""
    decoder = _OriginDecoder(file)
    for batch in batch_items(records, _BATCH_CHARACTERS, lambda record: len(record.brackets) + 50):
        trees = TreeColumns.concatenate(_build_valid_trees(batch, 0, len(batch)))
        sentences = [record.sentence for record in batch]
        columns = SentenceColumns.from_sentences(list(map(decoder.decode_origin, batch)), sentences)
        corpus = Corpus(
            replace(columns, is_unordered=np.ones(len(batch), bool)) if decoder.is_unordered else columns,
            trees,
            TokenColumns.from_sentences(sentences) if any(sentence.words for sentence in sentences) else None,
        )
        errors = {
            row: (FileError if record.fields is None else StoredSentenceError)(file.name, record.line, message)
            for row, record in enumerate(batch)
            if (message := record.sentence.error)
        }
        yield SourceBatch(corpus, np.array([record.line for record in batch], np.int32), errors)


def _build_valid_trees(records: list[StoredRecord], start: int, end: int) -> list[TreeColumns]:
    """Build the trees of `records[start:end]`. Malformed records are found by bisection, and replaced in place."""
    try:
        return [_build_trees(records[start:end])]
    except UsageError as error:
        if end - start == 1:
            records[start] = StoredRecord.from_error(records[start].line, str(error))
            return [TreeColumns.from_trees([None])]
    middle = (start + end) // 2
    return _build_valid_trees(records, start, middle) + _build_valid_trees(records, middle, end)


def _build_trees(records: Sequence[StoredRecord]) -> TreeColumns:
    scan = scan_brackets("".join(record.brackets.replace("\n", " ") + "\n" for record in records))
    if scan.error:
        raise UsageError(scan.error.message or "the stored text ends inside this tree")
    trees = scan.trees
    expected = list(enumerate(bool(record.brackets) for record in records))
    if list(zip(scan.lines.tolist(), (trees.lengths > 0).tolist(), strict=True)) != expected:
        tree_count = np.count_nonzero(trees.lengths)
        other_text = " and other text" if tree_count == 1 else ""
        raise UsageError(f'the "tree" of this line holds {tree_count} trees{other_text}, not one')
    for record, leaf_count in zip(records, trees.leaf_counts.tolist(), strict=True):
        if record.layers and leaf_count != len(record.sentence.words):
            raise UsageError(f"the tree has {leaf_count} words, but the record has {len(record.sentence.words)} tokens")
    trees = _attach_layers(trees, [record.layers for record in records])
    return restore_traces(trees, [record.layers.tree_with_traces if record.layers else "" for record in records])


def _attach_layers(trees: TreeColumns, layers_by_row: Sequence[PhraseLayers | None]) -> TreeColumns:
    """Return `trees` with the confidences, function tags and heads of the rows that have layers."""
    if not (layers := [row_layers for row_layers in layers_by_row if row_layers]):
        return trees
    has_layers = np.array([row_layers is not None for row_layers in layers_by_row])
    roots = trees.offsets[:-1][has_layers]
    is_phrase = np.repeat(has_layers, trees.lengths) & ~trees.is_leaf
    is_phrase[roots] = False
    phrases, (starts, ends) = np.flatnonzero(is_phrase), trees.compute_spans()

    actual_spans = list(zip(starts[phrases].tolist(), ends[phrases].tolist(), strict=True))
    start = 0
    for row_layers, count in zip(layers, trees.count_by_sentence(is_phrase)[has_layers].tolist(), strict=True):
        spans, start = actual_spans[start : start + count], start + count
        if set(map(len, row_layers[:3])) != {count} or row_layers.spans not in (None, spans):
            raise UsageError("the tree's phrases differ from the constituents that are stored with it")

    confidences = [value for row_layers in layers for value in row_layers.confidences]
    head_indices = [value for row_layers in layers for value in row_layers.head_indices]
    head_indices += [row_layers.root for row_layers in layers]
    functions = [value for row_layers in layers for value in row_layers.functions]
    check_types(confidences, float, int, type(None))
    check_types(head_indices, int, float, type(None))  # pandas converts a column with nulls to floats
    check_types(functions, list, tuple)
    check_types(chain.from_iterable(functions), str)

    node_confidences = np.full(len(starts), np.nan)
    node_confidences[phrases] = np.array(confidences, np.float64)
    head_words = np.where(trees.is_leaf, starts, np.nan)
    head_words[np.concatenate([phrases, roots])] = np.array(head_indices, np.float64)
    is_head = (head_words == head_words[trees.parents]) & (trees.parents != MISSING)
    for root, row_layers in zip(roots.tolist(), layers, strict=True):
        if row_layers.head_children is not None:
            is_head[_find_head_children(trees, root, row_layers.head_children)] = True
    return replace(
        trees,
        labels=_append_function_tags(trees.labels, phrases.tolist(), functions),
        is_head=trees.is_head | is_head,
        confidences=None if np.isnan(node_confidences).all() else node_confidences,
    )


def _find_head_children(trees: TreeColumns, root: int, head_children: Sequence[int | None]) -> list[int]:
    """Return the nodes that `head_children` marks in the tree at the node `root`."""
    check_types([head_children], list)
    check_types(head_children, int, float, type(None))
    phrases = root + np.flatnonzero(~trees.is_leaf[root : trees.ends[root]])
    if len(phrases) != len(head_children):
        raise UsageError(f'"{HEAD_CHILDREN_KEY}" has {len(head_children)} items for {len(phrases)} phrases')
    nodes = []
    for phrase, child_index in zip(phrases.tolist(), head_children, strict=True):
        if child_index is not None:
            children = phrase + np.flatnonzero(trees.parents[phrase : trees.ends[phrase]] == phrase)
            if child_index not in range(len(children)):
                raise UsageError(f'"{HEAD_CHILDREN_KEY}" has {child_index} for a phrase with {len(children)} children')
            nodes.append(int(children[int(child_index)]))
    return nodes


def _append_function_tags(labels: Strings, nodes: Sequence[int], functions: Sequence[Sequence[str]]) -> Strings:
    """Return `labels` with `functions` appended to those of `nodes` that have no function tags yet."""
    codes, new_codes = labels.codes.copy(), dict[str, int]()
    for node, tags in zip(nodes, functions, strict=True):
        if tags and not get_function_tags(label := labels.vocabulary[codes[node]]):
            codes[node] = new_codes.setdefault("-".join((label, *tags)), len(labels.vocabulary) + len(new_codes))
    return Strings(codes, [*labels.vocabulary, *new_codes])
