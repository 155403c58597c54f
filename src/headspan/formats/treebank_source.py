"""Treebank files as batches of a corpus."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from headspan.columns import BoolArray, ObjectArray, to_object_array
from headspan.corpus import Corpus, SentenceColumns
from headspan.errors import FileError
from headspan.formats.input_file import (
    InputFile,
    NoTreesError,
    RowOptions,
    SourceBatch,
    StoredSentenceError,
    TreeStream,
)
from headspan.trees import ROOT_LABEL
from headspan.trees.formats import TreeBatch, read_treebank
from headspan.trees.treebanks import detect_treebank_encoding

_MAX_SNIFFED_CHARACTERS = 20_000
_PENN_TREE_PREFIX = re.compile(r"""\s*\((?:[A-Z][A-Z\d-]*)?\s*\((?:[A-Z][A-Z\d$=-]*|[`'".,:$#-][^\s()]*)\s""")
_BLANK_LINE_MESSAGE = "the line is blank, which in the output of `headspan parse` is a sentence without a tree"


def is_treebank(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` is a treebank.

    A malformed first tree is recognized by its Penn labels. A tree of one word does not count, as a transcript's
    `((door opens))` is one.
    """
    if _PENN_TREE_PREFIX.match(prefix):
        return True
    if prefix.lstrip().startswith(("{", "[")):
        return False
    for batch in read_treebank([prefix[:_MAX_SNIFFED_CHARACTERS]], ""):
        for row, leaf_count in enumerate(batch.trees.leaf_counts.tolist()):
            if row in batch.errors or leaf_count > 1:
                return row not in batch.errors
    return False


def open_treebank(file: InputFile) -> TreeStream:
    """Open `file` as a treebank in any of the formats of `headspan.trees.formats`."""
    return TreeStream(partial(_read_batches, file))


def _read_batches(file: InputFile, row_options: RowOptions) -> Iterator[SourceBatch]:
    encoding = detect_treebank_encoding(file.path, file.options.encoding) if file.is_regular else file.options.encoding
    layout, row_count = _LineLayout(), 0
    for batch in read_treebank(file.read_text(encoding), file.name, encoding, keep_markup=row_options.keep_markup):
        rows = batch if row_options.keep_blank_lines else _resolve_blank_lines(batch, layout)
        if len(rows.lines):
            sentences = SentenceColumns.from_lines(
                file.name,
                rows.lines,
                row_count + 1,
                ids=rows.ids,
                has_name=None if rows.ids is None else rows.ids.astype(bool),
                errors=_to_error_column(rows.errors, len(rows.lines)),
            )
            yield SourceBatch(Corpus(sentences, rows.trees), rows.lines, rows.errors)
            row_count += len(rows.lines)
    if not row_count:
        raise NoTreesError(file.name, None, "the file holds no trees")


def _resolve_blank_lines(batch: TreeBatch, layout: "_LineLayout") -> TreeBatch:
    """Return `batch` with its blank lines as errors if the file is the output of `parse`, and else without them."""
    is_blank = batch.trees.lengths == 0
    is_blank[list(batch.errors)] = False
    if not layout.add_batch(batch, is_blank):
        return batch.select_rows(~is_blank) if is_blank.any() else batch
    failures = {
        row: StoredSentenceError(batch.file, int(batch.lines[row]), _BLANK_LINE_MESSAGE)
        for row in np.flatnonzero(is_blank).tolist()
    }
    return replace(batch, errors={**batch.errors, **failures})


class _LineLayout:
    """Decides whether a bracket file has the layout of `parse`'s output, in which a blank line is a failed sentence."""

    def __init__(self) -> None:
        self._is_top_tree_per_line = True
        self._has_unseparated_tree = False
        self._next_line, self._tree_count = 1, 0
        self._starts_with_blank = self._ends_with_tree = False

    def add_batch(self, batch: TreeBatch, is_blank: BoolArray) -> bool:
        """Return whether the file, up to the end of `batch`, has that layout."""
        if not self._is_top_tree_per_line or not len(is_blank):
            return False
        trees = batch.trees
        root_labels = trees.labels[trees.offsets[:-1][trees.lengths > 0]]
        self._is_top_tree_per_line = bool(
            np.array_equal(batch.lines, np.arange(len(is_blank)) + self._next_line)
            and root_labels.apply(ROOT_LABEL.__eq__).all()
        )
        self._starts_with_blank |= self._next_line == 1 and bool(is_blank[0])
        is_tree = np.concatenate([[self._ends_with_tree], ~is_blank])
        self._has_unseparated_tree |= bool((is_tree[1:] & is_tree[:-1]).any())
        self._next_line += len(is_blank)
        self._tree_count += len(root_labels)
        self._ends_with_tree = bool(is_tree[-1])
        # With fewer than three trees, blank lines are separators only if the last tree has one too.
        is_irregular = self._starts_with_blank or (self._tree_count < 3 and self._ends_with_tree)
        return self._is_top_tree_per_line and self._tree_count > 0 and (self._has_unseparated_tree or is_irregular)


def _to_error_column(errors: Mapping[int, FileError], row_count: int) -> ObjectArray | None:
    return (
        to_object_array(errors[row].reason if row in errors else None for row in range(row_count)) if errors else None
    )
