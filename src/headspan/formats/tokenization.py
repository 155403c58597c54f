"""Tokenizing pieces of input of any kinds together, into an `InputBatch`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from headspan.columns import BoolArray, Columns, Int32Array, ObjectArray, Strings, to_object_array, to_offsets
from headspan.corpus import Corpus, Origin, SentenceColumns, TokenColumns
from headspan.corpus.sentence import Request
from headspan.files import UNDECODABLE
from headspan.formats.input_batch import InputBatch
from headspan.text import SegmentColumns, split_texts
from headspan.text.tokenizer import IndexArray
from headspan.trees import TreeColumns

if TYPE_CHECKING:
    from headspan.parsing import Parser

RecordKind = Literal["running-text", "paragraph", "row", "raw-line", "tokens", "request"]
"""How a record becomes sentences. All but `running-text` give a blank sentence if they have no token.

`running-text`, `paragraph` and `row` are split into sentences. Only those of `running-text` get lines of their own, and
only those of a `row` can start further paragraphs. Each of the other kinds is one sentence.
"""

_SPLIT_KINDS = ("running-text", "paragraph", "row")


class Record(NamedTuple):
    """A decoded piece of input.

    Attributes:
        kind: How it becomes sentences.
        origin: What their origins share.
        source_index: The index of its file among the inputs.
        text: The raw text, in which `UNDECODABLE` characters stand for invalid bytes if there is an `error`.
        start_char: The offset of `text` in its file.
        words: The words of the kind `tokens`.
        request: The sentence of the kind `request`, with any offsets, dependencies, tags and constraints.
        error: The error of its sentences. If `text` has invalid bytes, it is only for the sentences that contain one.
    """

    kind: RecordKind
    origin: Origin
    source_index: int = 0
    text: str = ""
    start_char: int = 0
    words: Sequence[str] = ()
    request: Request | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False)
class _SentenceRows(Columns):
    """What tokenizing finds out about each sentence. The columns are as in `SegmentColumns`."""

    record_indices: IndexArray
    texts: ObjectArray
    lines: IndexArray
    starts_paragraph: BoolArray
    is_resplit: BoolArray

    @classmethod
    def from_texts(cls, record_indices: list[int], texts: list[str]) -> _SentenceRows:
        ones = np.ones(len(texts), np.int64)
        return cls(np.array(record_indices, np.int64), to_object_array(texts), ones, ones > 0, ones == 0)


def tokenize_records(parser: Parser, records: Sequence[Record]) -> InputBatch:
    """Tokenize `records` for `parser`, and number the sentences of each file from 1."""
    kinds = [record.kind for record in records]
    parts = []
    for group in _SPLIT_KINDS, ("raw-line",):
        if indices := [index for index, kind in enumerate(kinds) if kind in group]:
            parts.append(_split_raw_text(parser, records, indices, split=group is _SPLIT_KINDS))
    if indices := [index for index, kind in enumerate(kinds) if kind == "request"]:
        sentences = [request.sentence for index in indices if (request := records[index].request)]
        texts = [sentence.text for sentence in sentences]
        parts.append((_SentenceRows.from_texts(indices, texts), TokenColumns.from_sentences(sentences)))
    done = set(chain.from_iterable(rows.record_indices.tolist() for rows, _ in parts))
    indices = [index for index, kind in enumerate(kinds) if index not in done and kind != "running-text"]
    if indices or not parts:
        parts.append(_collect_words(records, indices))
    rows, tokens = parts[0]
    if len(parts) > 1:
        rows = _SentenceRows.concatenate([rows for rows, _ in parts])
        order = np.argsort(rows.record_indices, kind="stable")
        rows, tokens = rows[order], TokenColumns.concatenate([tokens for _, tokens in parts])[order]

    source_indices = np.array([record.source_index for record in records], np.int32)[rows.record_indices]
    sentence_columns = _describe_sentences(records, rows, source_indices, _list_errors(records, rows, tokens))
    corpus = Corpus(sentence_columns, TreeColumns.create_empty(len(tokens)), tokens, _list_columns(records))
    requests = {
        int(rows.record_indices.searchsorted(index)): request
        for index, record in enumerate(records)
        if (request := record.request) and (request.tags is not None or request.constraints is not None)
    }
    return InputBatch(corpus, source_indices, requests)


def create_corpus(segments: SegmentColumns) -> Corpus:
    """Return the unparsed corpus of `segments`, for a caller that needs none of the origins of `tokenize_records`."""
    texts, lines = to_object_array(segments.texts), segments.lines.astype(np.int32)
    sentences = SentenceColumns.from_lines("", lines, texts=texts, is_resplit=_drop_if_false(segments.is_resplit))
    tokens = TokenColumns(segments.offsets.astype(np.int32), segments.forms, segments.start_chars, segments.end_chars)
    return Corpus(sentences, TreeColumns.create_empty(len(texts)), tokens)


def _split_raw_text(
    parser: Parser, records: Sequence[Record], indices: list[int], *, split: bool
) -> tuple[_SentenceRows, TokenColumns]:
    selected = [records[index] for index in indices]
    texts = [UNDECODABLE.sub("\ufffd", record.text) if record.error else record.text for record in selected]
    segments = split_texts(texts, parser.tokenizer, parser.max_words, split=split)
    offsets, text_indices = segments.offsets.astype(np.int32), segments.text_indices
    shifts = np.array([record.start_char for record in selected])[text_indices].repeat(offsets[1:] - offsets[:-1])
    rows = _SentenceRows(
        np.array(indices)[text_indices],
        to_object_array(segments.texts),
        segments.lines,
        segments.starts_paragraph,
        segments.is_resplit,
    )
    return rows, TokenColumns(offsets, segments.forms, segments.start_chars + shifts, segments.end_chars + shifts)


def _collect_words(records: Sequence[Record], indices: list[int]) -> tuple[_SentenceRows, TokenColumns]:
    """The text of each sentence is its words, joined by spaces."""
    sentences = [records[index].words for index in indices]
    offsets, forms = to_offsets(list(map(len, sentences))), Strings.from_strings(list(chain.from_iterable(sentences)))
    lengths = forms.apply(len, np.int64)
    positions = np.append(0, (lengths + 1).cumsum())
    starts = positions[:-1] - positions[offsets[:-1]].repeat(np.diff(offsets))
    rows = _SentenceRows.from_texts(indices, list(map(" ".join, sentences)))
    return rows, TokenColumns(offsets, forms, starts, starts + lengths)


def _list_errors(records: Sequence[Record], rows: _SentenceRows, tokens: TokenColumns) -> ObjectArray | None:
    if not any(record.error for record in records):
        return None
    errors = to_object_array(record.error for record in records)[rows.record_indices]
    for index in np.flatnonzero(errors).tolist():
        record = records[rows.record_indices[index]]
        if record.kind in _SPLIT_KINDS and UNDECODABLE.search(record.text):
            start = int(tokens.start_chars[tokens.offsets[index]]) - record.start_char
            if not UNDECODABLE.search(record.text, start, start + len(rows.texts[index])):
                errors[index] = None
    return errors


def _describe_sentences(
    records: Sequence[Record], rows: _SentenceRows, source_indices: Int32Array, errors: ObjectArray | None
) -> SentenceColumns:
    indices, count = rows.record_indices, len(source_indices)
    shared = SentenceColumns.from_origins([record.origin for record in records])[indices]
    kinds = to_object_array([record.kind for record in records])
    is_running, is_row_text = (kinds == "running-text")[indices], (kinds == "row")[indices]
    positions, first_positions = np.arange(count), indices.searchsorted(indices)
    is_first, has_siblings = positions == first_positions, indices.searchsorted(indices, "right") > first_positions + 1
    numbers = (positions - source_indices.searchsorted(source_indices) + 1).astype(np.int32)
    lines = (shared.lines + (rows.lines - 1) * is_running).astype(np.int32)
    is_row, starts_paragraph, shares_id = (
        False if column is None else column for column in (shared.is_row, shared.starts_paragraph, shared.shares_id)
    )
    return replace(
        shared,
        numbers=numbers,
        lines=lines,
        ids=np.where(np.equal(shared.ids, None), lines.astype(object), shared.ids),  # type: ignore[call-overload, arg-type]
        starts_document=np.where(is_row, is_first & shared.starts_document, numbers == 1),
        starts_paragraph=_drop_if_false(np.where(is_row_text, rows.starts_paragraph, is_first & starts_paragraph)),
        shares_id=_drop_if_false(is_running | has_siblings | shares_id),
        texts=rows.texts,
        errors=errors,
        is_resplit=_drop_if_false(rows.is_resplit),
    )


def _drop_if_false(column: BoolArray) -> BoolArray | None:
    return column if np.count_nonzero(column) else None


def _list_columns(records: Sequence[Record]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(record.origin.columns for record in records)))
