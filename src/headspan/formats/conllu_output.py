"""The writer of CoNLL-U. Its output passes the validator of Universal Dependencies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from headspan.columns import MISSING, BoolArray, Strings
from headspan.corpus import Origin
from headspan.corpus.flat import FlatCorpus
from headspan.formats.conllu import (
    PARSE_COMMENT,
    compute_tree_checksum,
    format_json_value,
    normalize_cell,
    normalize_line,
)
from headspan.formats.conllu_rows import ConlluRows, InputRows, build_rows, format_heads
from headspan.formats.json_output import format_floats, join_json_values
from headspan.formats.names import HEAD_CHILDREN_KEY, RECORD_COMMENT, SENTENCE_COMMENT
from headspan.formats.stored import encode_origin
from headspan.trees import UD, Tree, get_function_tags
from headspan.trees.conllu import DEPREL, FEATS, FORM, HEAD, ID, LEMMA, MISC, UPOS

_NOT_IN_FILE_ID = re.compile(r"\W+")
_NOT_IN_ID = re.compile(r"[\s/]+")
_KEY = re.compile(r"#\s*(\w+)\s*=")
_EMPTY_DOCUMENT = re.compile(r"^# newdoc.*\n(?=(?:# blank_record .*\n)*(?:# newdoc|\Z))", re.MULTILINE)

_Layers = dict[str, str]
"""The JSON of some keys of `SENTENCE_COMMENT`, which holds all that a reader can't recover from the other lines."""


def format_conllu(flat: FlatCorpus, *, phrase_heads: bool = False, keep_tags: bool = False) -> str:
    """Format each sentence as a block of CoNLL-U.

    If a sentence comes from CoNLL-U, its block keeps all columns and comments that the model does not predict.

    Args:
        flat: Parsed, failed or blank sentences.
        phrase_heads: Whether the arcs follow the phrases' heads even if a sentence has Universal Dependencies.
        keep_tags: Whether the UPOS and XPOS columns of a CoNLL-U input are kept.

    Returns:
        The blocks, each with its blank line. A blank record is only a comment, which `join_blocks` gives to a block.
    """
    blocks = list(map(_split_input_block, flat.origins, flat.tokens.lengths.tolist()))
    rows = build_rows(flat, [cells for _, cells in blocks], phrase_heads=phrase_heads, keep_tags=keep_tags)
    sentences, chunks = flat.corpus.sentences, []
    for origin, (comments, input_rows), lines, text, joined_forms, brackets, error, flags, *layer_groups in zip(
        flat.origins,
        blocks,
        rows.format_lines(),
        flat.texts,
        rows.format_texts(),
        flat.trees.brackets,
        sentences.list_values("errors"),
        zip(*(sentences.list_values(name, False) for name in ("is_pruned", "is_resplit")), strict=True),
        _encode_tokens(flat, rows),
        _encode_phrases(flat),
        _encode_words(flat, rows),
        _encode_morphology(flat, rows),
        strict=True,
    ):
        existing_keys = {match[1] for match in map(_KEY.match, comments) if match}
        if origin.number == 1 and origin.file and not origin.conllu_block:
            comments.append(f"# newdoc id = {normalize_cell(origin.file)}")
        if not lines:
            blank = format_json_value({"id": origin.id} | encode_origin(origin), is_compact=False)
            chunks.append("\n".join([*comments, f"# blank_record = {blank}\n"]))
            continue
        if origin.starts_paragraph and not input_rows:
            comments.append("# newpar")

        sentence_id = _format_sentence_id(origin)
        own_id = origin.id if origin.has_name and sentence_id != str(origin.id) else None
        values = {"sent_id": sentence_id, "id": own_id, "text": joined_forms}
        values |= {**origin.columns, "tree": brackets, "error": error}
        cells = {key: normalize_cell(str(value)) for key, value in values.items() if value not in (None, "")}
        comments += [f"# {normalize_cell(key)} = {cell}" for key, cell in cells.items() if key not in existing_keys]

        token_layers, phrase_layers, words, morphology = layer_groups
        if phrase_layers:
            phrase_layers["tree_crc32"] = str(compute_tree_checksum(cells["tree"]))
        actual = {"text": text, "tree": brackets, "error": error, "pruned": flags[0], "resplit": flags[1]}
        differences = {
            key: format_json_value(value) for key, value in actual.items() if (value or "") != cells.get(key, "")
        }
        layers = token_layers | phrase_layers | words | differences | morphology
        if input_rows:
            layers["has_input_block"] = "true"
        if "text" in existing_keys:
            layers["text"] = format_json_value(text)
        stored = ",".join([f'"{key}":{value}' for key, value in layers.items()])
        comments.append(f"# {RECORD_COMMENT} = {format_json_value(encode_origin(origin))}")
        chunks.append("\n".join([*comments, f"# {SENTENCE_COMMENT} = {{{stored}}}", lines, ""]))
    return "".join(chunks)


def format_ud(
    tree: Tree, ud: UD, lemmas: Sequence[str | None] | None = None, features: Sequence[str | None] | None = None
) -> str:
    """Format the words and tags of `tree` with their annotation, without comments. `ud` may have more words."""
    columns = (values or [None] * len(ud.upos) for values in (lemmas, features))
    words = zip(count(1), tree.leaves(), tree.tags(), *ud, *columns)
    rows = (
        (
            str(number),
            word,
            lemma or "",
            upos or "X",
            "_".join(tag.split()),
            feats or "",
            str(0 if head is None else head + 1),
            relation,
        )
        for number, word, tag, upos, head, relation, lemma, feats in words
    )
    return "".join("\t".join(normalize_cell(cell) or "_" for cell in row) + "\t_\t_\n" for row in rows) + "\n"


def join_blocks(parts: Iterable[str]) -> Iterator[str]:
    """Yield the text of one file. A comment needs a block, so the last block takes the blank records after it."""
    buffer = ""
    for part in parts:
        buffer += part
        finished, separator, _ = buffer.rpartition("\n\n")[0].rpartition("\n\n")
        yield _remove_empty_documents(finished + separator)
        buffer = buffer[len(finished + separator) :]
    block, separator, blank_records = _remove_empty_documents(buffer).rpartition("\n\n")
    if block:
        yield blank_records.replace("# blank_record = ", "# blank_record_after = ") + block + separator


def _remove_empty_documents(text: str) -> str:
    return _EMPTY_DOCUMENT.sub("", text) if "# newdoc" in text else text


def _split_input_block(origin: Origin, token_count: int) -> tuple[list[str], InputRows]:
    """Return the input's comments, less those of a previous parse, and its rows, if it has a word for each token."""
    if not (origin.conllu_block and token_count):
        return [], []
    lines = origin.conllu_block.rstrip("\n").split("\n")
    comments = [normalize_line(line) for line in lines if line.startswith("#") and not PARSE_COMMENT.match(line)]
    rows = [(line.split("\t") + ["_"] * MISC)[: MISC + 1] for line in lines if not line.startswith("#")]
    return (comments, rows) if sum(row[ID].strip().isdigit() for row in rows) == token_count else ([], [])


def _format_sentence_id(origin: Origin) -> str:
    name = _NOT_IN_ID.sub("_", str(origin.id).strip()) if origin.has_name else ""
    if name and not origin.shares_id:
        return name
    prefix = name or _NOT_IN_FILE_ID.sub("_", origin.file).strip("_")
    return f"{prefix}-{origin.number}" if prefix else str(origin.number)


def _find_altered_sentences(flat: FlatCorpus, rows: ConlluRows, values: Strings, cells: Strings) -> BoolArray:
    """Return `[sentence_count]`: whether any of `values`, which is `[token_count]`, differs from its row of `cells`."""
    return flat.tokens.count_by_sentence(values.to_array() != cells[rows.word_rows].to_array()) > 0


def _format_list(flat: FlatCorpus, values: Strings, index: int) -> str:
    """Return the JSON list of the `values`, which is `[token_count]`, of the sentence with `index`."""
    return format_json_value(values[slice(*flat.tokens.offsets[index : index + 2])].to_list())


def _encode_tokens(flat: FlatCorpus, rows: ConlluRows) -> Iterator[_Layers]:
    """Yield each sentence's offsets, and whether it has UD. If the columns don't have its UD, yield those too."""
    tokens, upos, relations = flat.tokens, flat.get_layer("upos"), flat.get_layer("deprels")
    has_ud = tokens.count_by_sentence(relations.codes != MISSING) > 0
    layers = ["true" if value else "false" for value in has_ud.tolist()]
    pairs = (upos, UPOS), (format_heads(flat.ud_heads), HEAD), (relations, DEPREL)
    is_altered = [_find_altered_sentences(flat, rows, values, rows.cells[column]) for values, column in pairs]
    if len(indices := np.flatnonzero(has_ud & np.any(is_altered, axis=0))):
        heads = join_json_values(flat.ud_heads, tokens.offsets, ",")
        for index in indices.tolist():
            layers[index] = (
                f"[{_format_list(flat, upos, index)},[{heads[index]}],{_format_list(flat, relations, index)}]"
            )
    starts, ends = (join_json_values(chars, tokens.offsets, ",") for chars in (tokens.start_chars, tokens.end_chars))
    for start_chars, end_chars, ud in zip(starts, ends, layers, strict=True):
        yield {"start_chars": f"[{start_chars}]", "end_chars": f"[{end_chars}]", "ud": ud}


def _encode_phrases(flat: FlatCorpus) -> Iterator[_Layers]:
    """Yield what each sentence's brackets lack, or nothing if it has no tree. The caller sets the checksum."""
    trees, phrases = flat.trees, flat.trees.phrases
    functions = phrases.full_labels.map(lambda label: format_json_value(get_function_tags(label)))
    columns = functions, phrases.head_indices, format_floats(phrases.confidences)
    lists = (join_json_values(column, phrases.offsets, ",") for column in columns)
    has_other_arcs = flat.tokens.count_by_sentence(flat.governors != flat.derived_governors).tolist()
    governors = join_json_values(flat.governors, flat.tokens.offsets, ",") if any(has_other_arcs) else []
    for index, (root, tags, heads, confidences) in enumerate(zip(trees.roots.tolist(), *lists, strict=True)):
        layers = {
            "functions": f"[{tags}]",
            "head_indices": f"[{heads}]",
            "root": "null" if root == MISSING else str(root),
            "confidences": f"[{confidences}]",
            "tree_crc32": "null",
        }
        if has_other_arcs[index]:
            layers["heads"] = f"[{governors[index]}]"
        if head_children := trees.partial_heads.get(index):
            layers[HEAD_CHILDREN_KEY] = format_json_value(head_children)
        yield layers if trees.brackets[index] else {}


def _encode_words(flat: FlatCorpus, rows: ConlluRows) -> Iterator[_Layers]:
    """Yield each sentence's words if they are not its forms."""
    forms = flat.tokens.forms
    is_altered = _find_altered_sentences(flat, rows, forms, rows.cells[FORM]) | (flat.tokens.lengths == 0)
    for index, needs_words in enumerate(is_altered.tolist()):
        yield {"words": _format_list(flat, forms, index)} if needs_words else {}


def _encode_morphology(flat: FlatCorpus, rows: ConlluRows) -> list[_Layers]:
    """Return for each sentence that has lemmas or features `true` if their column has them, and else their list."""
    layers: list[_Layers] = [{} for _ in range(len(rows))]
    feature_cells = rows.cells[FEATS].map(lambda cell: "" if cell == "_" else cell)
    for key, values, cells in [
        ("lemmas", flat.get_layer("lemmas"), rows.cells[LEMMA]),
        ("feats", flat.get_layer("features"), feature_cells),
    ]:
        is_altered = _find_altered_sentences(flat, rows, values, cells).tolist()
        for index in np.flatnonzero(flat.tokens.count_by_sentence(values.codes != MISSING)).tolist():
            layers[index][key] = _format_list(flat, values, index) if is_altered[index] else "true"
    return layers
