"""The columns of a corpus that have a row for each sentence, and those that have a row for each token."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from headspan.columns import (
    MISSING,
    BoolArray,
    Columns,
    Int32Array,
    ObjectArray,
    RaggedColumns,
    Strings,
    to_object_array,
    to_offsets,
)
from headspan.corpus.sentence import Sentence, drop_if_missing
from headspan.trees import UD

_MORPHOLOGY_FIELDS = ("lemmas", "features")  # of both `Sentence` and `TokenColumns`


class Origin(NamedTuple):
    """Where a sentence comes from.

    A *document* is what gets a row of counts: a whole file, or one row of a table.

    Attributes:
        file: The name of the file that has its text. For stored parses, that is the file that was parsed.
        id: The input's name for it, or else the number of its line, row or paragraph.
        number: Its number among the sentences of `file`, from 1.
        line: The line of `file` on which it starts, from 1, or 0 if that is unknown.
        columns: The other cells of its row, if it comes from a table.
        is_row: Whether its document is a row, which `id` and `columns` describe, and not the whole file.
        starts_document: Whether it is the first sentence of its document.
        starts_paragraph: Whether it is the first sentence of a paragraph.
        has_name: Whether `id` is the input's own, and not a number that the reader gave.
        shares_id: Whether other sentences may have the same `id`, as in running text.
        conllu_block: Its lines in a CoNLL-U input, whose annotation the output keeps.
    """

    file: str = ""
    id: object = None
    number: int = 0
    line: int = 0
    columns: Mapping[str, Any] = {}
    is_row: bool = False
    starts_document: bool = False
    starts_paragraph: bool = False
    has_name: bool = False
    shares_id: bool = False
    conllu_block: str = ""

    @property
    def document_key(self) -> tuple[object, ...]:
        """The identity of its document in any order of sentences. Rows that share an id differ in line or sheet."""
        return (self.file, str(self.id), self.line, str(self.columns.get("sheet"))) if self.is_row else (self.file,)

    def format_location(self) -> str:
        """Return the file, the row's id and the sentence's number, as messages and matches name them."""
        row = f", id {self.id}" if self.is_row else ""
        return f"{f'{self.file}{row}, ' if self.file else ''}sentence {self.number}"


@dataclass(frozen=True, eq=False)
class SentenceColumns(Columns):
    """One row for each sentence. The first eleven columns are the fields of `Origin`.

    Attributes:
        ids: Where an id is missing, it is the sentence's line.
        input_columns: A mapping from column names to cells, which the sentences of one row share.
        texts: The stretch of the input that the sentence's tokens cover.
        errors: Why the sentence could not be read or parsed.
        is_pruned: `Sentence.pruned`.
        is_resplit: `Sentence.resplit`.
        k_best: `Sentence.k_best`.
        lacks_function_tags: Whether the sentence's source has no function tags at all, as in bare brackets.
        lacks_heads: Whether its source marks no heads at all.
        is_unordered: Whether its store may be sorted, so that only `Origin.document_key` identifies its document.
        store_files: The file of parses from which it was read. It is only for messages, and no format stores it.
    """

    files: Strings
    numbers: Int32Array
    lines: Int32Array
    starts_document: BoolArray
    ids: ObjectArray | None = None
    input_columns: ObjectArray | None = None
    is_row: BoolArray | None = None
    starts_paragraph: BoolArray | None = None
    has_name: BoolArray | None = None
    shares_id: BoolArray | None = None
    conllu_blocks: ObjectArray | None = None
    texts: ObjectArray | None = None
    errors: ObjectArray | None = None
    is_pruned: BoolArray | None = None
    is_resplit: BoolArray | None = None
    k_best: ObjectArray | None = None
    lacks_function_tags: BoolArray | None = None
    lacks_heads: BoolArray | None = None
    is_unordered: BoolArray | None = None
    store_files: Strings | None = field(default=None, compare=False)

    @classmethod
    def from_lines(cls, file: str, lines: Int32Array, first_number: int = 1, **columns: Any) -> Self:
        """Describe consecutive sentences of one `file` that start on `lines`. `columns` are any other columns."""
        numbers = np.arange(first_number, first_number + len(lines), dtype=np.int32)
        return cls(Strings.repeat(file, len(lines)), numbers, lines, numbers == 1, **columns)

    @classmethod
    def from_origins(cls, origins: Sequence[Origin], **columns: Any) -> Self:
        """Collect the fields of `origins`. `columns` are any other columns."""
        fields = dict(zip(Origin._fields, zip(*origins, strict=True) if origins else repeat(()), strict=False))
        flags = ("is_row", "starts_paragraph", "has_name", "shares_id")
        return cls(
            files=Strings.from_strings(fields["file"]),
            numbers=np.array(fields["number"], np.int32),
            lines=np.array(fields["line"], np.int32),
            starts_document=np.array(fields["starts_document"], bool),
            ids=to_object_array(fields["id"]),
            input_columns=_to_optional([cells or None for cells in fields["columns"]], object),
            conllu_blocks=_to_optional([block or None for block in fields["conllu_block"]], object),
            **{name: _to_optional(fields[name], bool) for name in flags},
            **columns,
        )

    @classmethod
    def from_sentences(cls, origins: Sequence[Origin], sentences: Sequence[Sentence]) -> Self:
        """Collect the fields of `origins`, and those of `sentences` that belong to no token or node."""
        return cls.from_origins(
            origins,
            texts=to_object_array([sentence.text for sentence in sentences]),
            errors=_to_optional([sentence.error for sentence in sentences], object),
            is_pruned=_to_optional([sentence.pruned for sentence in sentences], bool),
            is_resplit=_to_optional([sentence.resplit for sentence in sentences], bool),
            k_best=_to_optional([sentence.k_best or None for sentence in sentences], object),
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def is_failed(self) -> BoolArray:
        """Whether each sentence has an error."""
        return np.zeros(len(self), bool) if self.errors is None else self.errors.astype(bool)

    def list_values(self, name: str, default: object = None) -> list[Any]:
        """Return the column `name` as Python values, with `default` where a value or the whole column is missing."""
        if (column := getattr(self, name)) is None:
            return [default] * len(self)
        return [default if value is None else value for value in column.tolist()]

    def list_ids(self) -> list[Any]:
        """Return `Origin.id` of each sentence."""
        pairs = zip(self.list_values("ids"), self.lines.tolist(), strict=True)
        return [(line or None) if name is None else name for name, line in pairs]

    def format_location(self, index: int) -> str:
        """Return `Origin.format_location` of the sentence with `index`, after the name of its store if it has one."""
        [origin] = self[index : index + 1].list_origins()
        store_file = None if self.store_files is None else self.store_files.get_value(index)
        location = origin.format_location()
        return location if store_file in (None, origin.file) else f"{store_file} (stored from {location})"

    def list_origins(self) -> list[Origin]:
        """Return the `Origin` of each sentence."""
        flags = ("is_row", "starts_document", "starts_paragraph", "has_name", "shares_id")
        return list(
            map(
                Origin,
                self.files.to_list(),
                self.list_ids(),
                self.numbers.tolist(),
                self.lines.tolist(),
                self.list_values("input_columns", {}),
                *(self.list_values(name, False) for name in flags),
                self.list_values("conllu_blocks", ""),
            )
        )


@dataclass(frozen=True, eq=False)
class TokenColumns(RaggedColumns):
    """One row for each token of a text. A treebank's sentence has no rows, as its tokens are its tree's leaves.

    Attributes:
        forms: Each token as it stands in the text.
        start_chars: Where it starts in its file, or in its cell of a table.
        end_chars: Where it ends there.
        heads: The index in the sentence of its governor in the model's lexicalized tree. It is missing for the root.
            Within a flat phrase it may be a sister other than the head, so the tree alone does not determine it. If
            it is missing throughout a sentence, the governors follow from the heads of the phrases.
        upos: Its universal part-of-speech tag.
        ud_heads: The index in the sentence of its governor in Universal Dependencies. It is missing for the root.
        deprels: Its relation to that governor. It is missing throughout a sentence without Universal Dependencies.
        lemmas: Its lemma.
        features: Its UD features as in CoNLL-U, such as `Mood=Ind|Tense=Past`, but "" and not `_` if it has none.
    """

    forms: Strings
    start_chars: NDArray[np.int64]
    end_chars: NDArray[np.int64]
    upos: Strings | None = None
    ud_heads: Int32Array | None = None
    deprels: Strings | None = None
    lemmas: Strings | None = None
    features: Strings | None = None
    heads: Int32Array | None = None

    @classmethod
    def from_sentences(cls, sentences: Sequence[Sentence]) -> Self:
        """Collect the words, offsets, governors, Universal Dependencies, lemmas and features of `sentences`."""
        spans = np.array([span for sentence in sentences for span in sentence.offsets], np.int64).reshape(-1, 2)
        columns: dict[str, Any] = {}
        if any(sentence.ud for sentence in sentences):
            rows = [
                row
                for sentence in sentences
                for row in (zip(*sentence.ud, strict=True) if sentence.ud else [(None,) * 3] * len(sentence.words))
            ]
            columns = {
                "upos": Strings.from_values([upos for upos, _, _ in rows]),
                "ud_heads": np.array([MISSING if head is None else head for _, head, _ in rows], np.int32),
                "deprels": Strings.from_values([relation for _, _, relation in rows]),
            }
        if any(sentence.heads for sentence in sentences):
            heads = [head for sentence in sentences for head in sentence.heads or [None] * len(sentence.words)]
            columns["heads"] = np.array([MISSING if head is None else head for head in heads], np.int32)
        for name in _MORPHOLOGY_FIELDS:
            if any(getattr(sentence, name) for sentence in sentences):
                columns[name] = Strings.from_values(
                    value for sentence in sentences for value in getattr(sentence, name) or [None] * len(sentence.words)
                )
        return cls(
            to_offsets([len(sentence.words) for sentence in sentences]),
            Strings.from_values([word for sentence in sentences for word in sentence.words]),
            *spans.T.copy(),
            **columns,
        )

    @classmethod
    def create_empty(cls, sentence_count: int) -> Self:
        """Create the columns of `sentence_count` sentences that have no tokens."""
        no_offsets = np.empty(0, np.int64)
        return cls(np.zeros(sentence_count + 1, np.int32), Strings.repeat(None, 0), no_offsets, no_offsets)

    def list_fields(self) -> list[dict[str, Any]]:
        """Return the fields of each `Sentence` that have a value for each word, or no fields if it has no tokens."""
        words = self.forms.to_list()
        spans = list(zip(self.start_chars.tolist(), self.end_chars.tolist(), strict=True))
        relations: list[Any] = self.deprels.to_list() if self.deprels else [None] * len(words)
        upos = self.upos.to_list() if self.upos else [None] * len(words)
        governors, heads = _list_governors(self.ud_heads), _list_governors(self.heads)
        morphology = {name: column.to_list() for name in _MORPHOLOGY_FIELDS if (column := getattr(self, name))}

        def collect_fields(rows: slice) -> dict[str, Any]:
            has_ud = relations[rows.start] is not None
            ud = UD(tuple(upos[rows]), tuple(governors[rows]), tuple(relations[rows])) if has_ud else None
            fields = {name: drop_if_missing(values[rows]) for name, values in morphology.items()}
            if len(sentence_heads := tuple(heads[rows])) > sentence_heads.count(None):
                fields["heads"] = sentence_heads
            return {"words": tuple(words[rows]), "offsets": tuple(spans[rows]), "ud": ud, **fields}

        bounds = pairwise(self.offsets.tolist())
        return [collect_fields(slice(start, end)) if start < end else {} for start, end in bounds]


def prefix_column_names(names: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """Map each of the input's column `names` to itself, or prefix it with `input_` if it is `reserved` in any case."""
    names, reserved_keys = list(dict.fromkeys(names)), {name.casefold() for name in reserved}
    new_names: dict[str, str] = {}
    for name in names:
        new_name = name
        while new_name.casefold() in reserved_keys or (new_name != name and new_name in (*names, *new_names.values())):
            new_name = f"input_{new_name}"
        new_names[name] = new_name
    return new_names


def _list_governors(column: Int32Array | None) -> list[Any]:
    return [] if column is None else [None if head == MISSING else head for head in column.tolist()]


def _to_optional(values: Sequence[Any], dtype: type) -> Any:
    """Return the column of `values`, or None if all of them are missing."""
    return np.fromiter(values, dtype, len(values)) if any(values) else None
