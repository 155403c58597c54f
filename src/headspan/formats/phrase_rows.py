"""Parses as a table with a row for each phrase."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, repeat
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, Int32Array, Strings, take_values, to_object_array, to_offsets
from headspan.corpus import Corpus, Origin, Sentence
from headspan.corpus.flat import FlatCorpus, index_rows
from headspan.errors import UsageError
from headspan.formats.names import PHRASE_COLUMNS
from headspan.formats.records import ParsedSentence
from headspan.reports.spreadsheets import DELIMITERS, LINE_ENDINGS, DelimitedFormat, format_delimited_cell
from headspan.trees import get_function_tags
from headspan.trees.writers.joining import TextColumn, join_items, join_rows

_NUMBER = re.compile(r"(?:0|-?[1-9][0-9]{0,8})(?:\.[0-9]{0,5}[1-9])?")  # one that a spreadsheet shows unchanged
_CONFIDENCE_DIGITS = 4


class _Cells(NamedTuple):
    """A column in which each row has one of `values`, by its index in `codes`, or None if that is `MISSING`."""

    codes: Int32Array
    values: Sequence[Any]

    @classmethod
    def from_strings(cls, strings: Strings) -> "_Cells":
        """Convert `strings`, without the part of the vocabulary that no row uses."""
        strings = strings.compact()
        return cls(strings.codes, strings.vocabulary)


_Column = _Cells | NDArray[np.integer]


def to_rows(results: Corpus | Iterable[Sentence | Iterable[Sentence] | ParsedSentence]) -> list[dict[str, Any]]:
    """Convert parses to rows for `pandas.DataFrame`, with the columns of `parse --format csv`.

    Args:
        results: A `Corpus`, whose ids and input columns are kept, or the result of any other method of a parser, whose
            items are numbered from 1 as `id`.

    Returns:
        A row for each phrase, and a row without a label for each sentence that has no phrase.

    Raises:
        UsageError: An item is not a parsed sentence.
    """
    if isinstance(results, Corpus):
        flat = FlatCorpus(results)
    else:
        parses = list(_add_origins([results] if isinstance(results, Sentence) else results))
        corpus = Corpus.from_sentences([parse.sentence for parse in parses], [parse.origin for parse in parses])
        phrases = (node for _, sentence in parses if sentence.tree for node in sentence.tree.nodes() if node.children)
        flat = FlatCorpus(corpus, "as-written" if any(get_function_tags(node.label) for node in phrases) else "bare")
    columns, _ = _build_columns(flat)
    names = [*PHRASE_COLUMNS, *flat.corpus.column_names]
    return [dict(zip(names, row, strict=True)) for row in zip(*map(_list_cells, columns), strict=True)]


def format_phrase_rows(flat: FlatCorpus, table_format: DelimitedFormat) -> str:
    """Return the lines of CSV or TSV for the phrases of `flat`, without a header."""
    columns, offsets = _build_columns(flat)

    def format_column(column: _Column) -> TextColumn:
        if isinstance(column, np.ndarray):
            return column
        return Strings(column.codes, list(map(format_delimited_cell, column.values, repeat(table_format))))

    separators = [DELIMITERS[table_format]] * (len(columns) - 1) + [LINE_ENDINGS[table_format]]
    pairs = zip(map(format_column, columns), separators, strict=True)
    return "".join(join_rows(list(chain.from_iterable(pairs)), offsets))


def list_workbook_rows(flat: FlatCorpus) -> Iterator[tuple[Any, ...]]:
    """Return the cells of each row. Numbers in input columns were read as text, and become numbers again."""
    columns, _ = _build_columns(flat, _restore_number)
    return zip(*map(_list_cells, columns), strict=True)


def _restore_number(cell: object) -> object:
    return json.loads(cell) if isinstance(cell, str) and _NUMBER.fullmatch(cell) else cell


def _add_origins(results: Iterable[Sentence | Iterable[Sentence] | ParsedSentence]) -> Iterator[ParsedSentence]:
    numbers = count(1)
    for index, result in enumerate(results, 1):
        if isinstance(result, ParsedSentence):
            yield result
            continue
        for sentence in [result] if isinstance(result, Sentence) else list(result) or [Sentence(())]:
            if not isinstance(sentence, Sentence):
                raise UsageError("to_rows takes parsed sentences, as in to_rows(parser.parse(text))")
            yield ParsedSentence(Origin(cast(str, None), index, next(numbers)), sentence)


def _build_columns(
    flat: FlatCorpus, convert_input_cell: Callable[[object], object] = lambda cell: cell
) -> tuple[list[_Column], Int32Array]:
    """Return the `PHRASE_COLUMNS` followed by the input's columns, and the first row of each sentence."""
    corpus, phrases = flat.corpus, flat.trees.phrases
    row_counts = np.maximum(phrases.lengths, 1)
    sentence_rows = np.repeat(np.arange(len(corpus), dtype=np.int32), row_counts)
    rows = index_rows(np.repeat(phrases.lengths > 0, row_counts))  # the phrase of each row
    parents = np.where(phrases.parents == MISSING, MISSING, phrases.offsets[phrases.sentence_indices] + phrases.parents)
    confidences, confidence_codes = np.unique(phrases.confidences, return_inverse=True)
    confidence_codes[np.isnan(phrases.confidences)] = MISSING
    strings = {
        "label": phrases.labels,
        "text": Strings(np.arange(len(parents), dtype=np.int32), flat.phrase_texts),
        "head_word": flat.tokens.forms.take(flat.head_tokens),
        "parent_label": phrases.labels.take(parents),
        "child_labels": _join_child_labels(flat),
        "functions": phrases.full_labels.map(lambda label: " ".join(get_function_tags(label))),
    }
    columns: dict[str, _Column] = {
        **{name: _Cells.from_strings(column.take(rows)) for name, column in strings.items()},
        "file": _Cells.from_strings(corpus.sentences.files[sentence_rows]),
        "id": _Cells(sentence_rows, corpus.sentences.list_ids()),
        "sentence": corpus.sentences.numbers[sentence_rows],
        "start_char": take_values(flat.phrase_offsets[0], rows),
        "end_char": take_values(flat.phrase_offsets[1], rows),
        "confidence": _Cells(
            take_values(confidence_codes.astype(np.int32), rows),
            list(map(round, confidences.tolist(), repeat(_CONFIDENCE_DIGITS))),
        ),
        "sentence_text": _Cells(sentence_rows, flat.texts),
        "error": _Cells(sentence_rows, corpus.sentences.list_values("errors")),
    }
    input_columns = [
        _Cells(sentence_rows, [convert_input_cell(origin.columns[name]) for origin in flat.origins])
        for name in corpus.column_names
    ]
    return [*map(columns.__getitem__, PHRASE_COLUMNS), *input_columns], to_offsets(row_counts)


def _join_child_labels(flat: FlatCorpus) -> Strings:
    """Return `[phrase_count]`, the labels of each phrase's children, separated by spaces."""
    trees, nodes = flat.trees.columns, flat.trees.phrases.nodes
    children = np.flatnonzero((trees.parents != MISSING) & (trees.parents[trees.parents] != MISSING))
    children = children[np.argsort(trees.parents[children], kind="stable")]
    labels = flat.trees.viewed.labels[children]
    return Strings.from_values(join_items([labels], to_offsets(trees.child_counts[nodes]), " "))


def _list_cells(column: _Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return list(np.where(column == MISSING, cast(Any, None), column))
    return list(take_values(to_object_array(column.values), column.codes))
