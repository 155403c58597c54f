"""The two dialects of bracket notation: CorpusSearch's, and disco-dop's discbracket.

A file's first trees tell its dialect.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from headspan.columns import MISSING, BoolArray
from headspan.errors import FileError
from headspan.files import get_format_suffix
from headspan.trees.columns import TreeColumns
from headspan.trees.corpus_search import find_id_leaves, find_markup, find_named_trees, find_words, to_penn_conventions
from headspan.trees.crossing import rank_leaves, with_positions
from headspan.trees.formats.batches import TreeBatch

_SAMPLE_SIZE = 200
_MIN_DIALECT_FRACTION = 0.75  # of the sample's words
_INDEXED_WORD = re.compile(r"(\d{1,6})=(.+)")


def translate_dialect(batches: Iterator[TreeBatch], file: str, keep_markup: bool) -> Iterator[TreeBatch]:
    """Translate the trees of one bracketed file into plain brackets, and give each row the id of its `ID` leaf.

    Args:
        batches: The file's trees, as the scanner gives them.
        file: Its name.
        keep_markup: Whether a CorpusSearch tree that has only markup keeps its row.
    """
    if (first := next(batches, None)) is None:
        return
    sample = first.trees[np.flatnonzero(first.trees.lengths)[:_SAMPLE_SIZE]]
    words = sample.words[find_words(sample)]
    is_discbracket = _is_nearly_all(words.apply(_INDEXED_WORD.match))
    is_corpus_search = get_format_suffix(file) == ".psd" or find_named_trees(sample).any()
    has_lemmas = len(words) > 1 and _is_nearly_all(words.apply(lambda word: "-" in word[1:-1]))
    for batch in chain([first], batches):
        if is_discbracket:
            batch = _extract_positions(batch)
        elif is_corpus_search:
            batch = batch if keep_markup else _remove_markup_trees(batch)
            batch = replace(batch, trees=to_penn_conventions(batch.trees, has_lemmas=has_lemmas))
        if len(batch.trees):
            yield _extract_ids(batch)


def _is_nearly_all(mask: BoolArray) -> bool:
    return bool(mask.any() and mask.mean() >= _MIN_DIALECT_FRACTION)


def _extract_ids(batch: TreeBatch) -> TreeBatch:
    if not (is_id := find_id_leaves(batch.trees)).any():
        return batch
    ids = np.full(len(batch.trees), None)
    ids[batch.trees.sentence_indices[is_id]] = batch.trees.words[is_id].to_list()
    return replace(batch, ids=ids)


def _remove_markup_trees(batch: TreeBatch) -> TreeBatch:
    trees, is_markup = batch.trees, find_markup(batch.trees)
    has_sentence = trees.count_by_sentence(trees.is_leaf & ~is_markup & ~find_id_leaves(trees)) > 0
    return batch.select_rows(has_sentence | (trees.count_by_sentence(is_markup) == 0))


def _extract_positions(batch: TreeBatch) -> TreeBatch:
    """Move each word's position, as in `(VP (NN 0=Brot) (VVPP 3=gekauft))`, to `positions`."""
    trees, errors = batch.trees, dict(batch.errors)
    positions = trees.words.apply(
        lambda word: int(match[1]) if (match := _INDEXED_WORD.match(word)) else MISSING, np.int32
    )
    words = trees.words.map(lambda word: word.partition("=")[2])
    leaves = np.flatnonzero(trees.is_leaf)
    is_misnumbered = positions[leaves] != rank_leaves(replace(trees, positions=positions))
    for leaf in leaves[is_misnumbered].tolist():
        if (row := int(trees.sentence_indices[leaf])) not in errors or positions[leaf] == MISSING:
            word, word_count = trees.words.get_value(leaf), trees.leaf_counts[row]
            expected = f"expected each position from 0 to {word_count - 1} once"
            reason = (
                "has no position, though the others have one"
                if positions[leaf] == MISSING
                else f"is misnumbered: {expected}"
            )
            errors[row] = FileError(batch.file, int(batch.lines[row]), f"the word {word!r} {reason}")
    trees = with_positions(replace(trees, words=words), positions)
    return replace(batch, trees=_remove_trees(trees, list(errors)), errors=dict(sorted(errors.items())))


def _remove_trees(trees: TreeColumns, rows: list[int]) -> TreeColumns:
    return trees.select_nodes(~np.isin(trees.sentence_indices, rows)) if rows else trees
