"""Adding up a value of each sentence over documents, or over groups that agree in some columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.corpus import Corpus, Origin
from headspan.corpus.matches import to_cell


class RunSums(NamedTuple):
    """The sums over a run of consecutive sentences of one document.

    Attributes:
        origin: That of the first sentence.
        sums: `[value_count]`.
        is_unordered: Whether other runs of the document may be anywhere in the input.
    """

    origin: Origin
    sums: NDArray[Any]
    is_unordered: bool = False


def sum_runs(corpus: Corpus, values: NDArray[Any], by: Sequence[str]) -> list[RunSums]:
    """Add up `values`, which is `[sentence_count, value_count]`, over the longest runs that agree in the keys `by`."""
    if not len(corpus):
        return []
    sentences = corpus.sentences
    is_start = np.ones(len(corpus), bool) if "id" in by else sentences.starts_document.copy()
    is_start[0] = True
    is_start[1:] |= sentences.files.codes[1:] != sentences.files.codes[:-1]
    if sentences.is_row is not None:  # the first sentence of a row may have been filtered out
        is_numbered_row = sentences.is_row & (sentences.numbers > 0)
        is_start[1:] |= is_numbered_row[1:] & (sentences.lines[1:] != sentences.lines[:-1])
    if by and (cells := sentences.input_columns) is not None:  # an added column may vary within a document
        is_start[1:] |= cells[1:] != cells[:-1]
    starts = np.flatnonzero(is_start)
    firsts, sums = sentences[starts], np.add.reduceat(values, starts)
    return list(map(RunSums, firsts.list_origins(), sums, firsts.list_values("is_unordered", False)))


def get_key(origin: Origin, key: str) -> object:
    """Return a sentence's `file`, its `id`, or its cell in the column `key`, which is None if it has no such column."""
    return origin.file if key == "file" else to_cell(origin.id if key == "id" else origin.columns.get(key))


def sum_groups(runs: Iterable[RunSums], by: Sequence[str]) -> dict[tuple[object, ...], NDArray[Any]]:
    """Add up the `runs` that agree in the keys `by`. The groups are in the order of their first sentences."""
    groups: dict[tuple[object, ...], NDArray[Any]] = {}
    for origin, sums, _ in runs:
        group = tuple(get_key(origin, key) for key in by)
        groups[group] = groups[group] + sums if group in groups else sums
    return groups


def sum_documents(runs: Iterable[RunSums]) -> Iterator[tuple[Origin, NDArray[Any]]]:
    """Add up the `runs` of each document, and yield its first origin and its sums. A whole file's origin has no id.

    A document is yielded as soon as the next one starts. From the first unordered run on, all are buffered to the end.
    """
    documents: list[tuple[Origin, NDArray[Any]]] = []
    unordered_indices: dict[tuple[object, ...], int] = {}
    previous_key: tuple[object, ...] = ()
    index = 0
    for origin, sums, is_unordered in runs:
        is_malformed = not (origin.number or origin.starts_document)  # it counts for the document before it
        key = previous_key if is_malformed else origin.document_key
        if is_unordered:
            if documents and not unordered_indices:  # the current document may continue in the unordered runs
                unordered_indices[previous_key] = index
            index = unordered_indices.setdefault(key, len(documents))
        elif origin.starts_document or key != previous_key:
            if not unordered_indices:
                yield from documents
                documents.clear()
            index = len(documents)
        if index < len(documents):
            documents[index] = documents[index][0], documents[index][1] + sums
        else:
            documents.append((origin if origin.is_row else origin._replace(id=None), sums))
        previous_key = key
    yield from documents
