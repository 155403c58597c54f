"""Warnings about what cleaning does to a stream of trees."""

import logging
from typing import Literal

import numpy as np

from headspan.corpus import Corpus
from headspan.errors import FileError, format_location
from headspan.trees.cleaning import find_named_empty_elements
from headspan.trees.crossing import find_crossing

logger = logging.getLogger(__name__)

TreeView = Literal["as-written", "raised", "cleaned", "continuous"]
"""Which of `Corpus.trees`, `Corpus.cleaned_trees` and `Corpus.continuous_trees` a caller uses.

`raised` is `Corpus.trees` with crossing branches raised.
"""


class CleaningLog:
    """Warns of trees without words, of words that look like empty elements, and of raised crossing branches."""

    def __init__(self, view: TreeView) -> None:
        self._view = view
        self._tree_count = self._crossing_count = 0
        self._wordless_file: str | None = None
        self._has_warned_of_stars = False

    def add_batch(self, corpus: Corpus) -> Corpus:
        """Log the warnings about `corpus`, and return it."""
        if self._view == "as-written":
            return corpus
        trees = corpus.trees if self._view == "raised" else corpus.cleaned_trees
        for row in np.flatnonzero((trees.lengths == 0) & (corpus.trees.lengths > 0)).tolist():
            self._wordless_file = corpus.sentences.files.get_value(row)
            logger.warning("%s: this tree has no words, and is left out", _format_location(corpus, row))
        if self._view != "raised" and not self._has_warned_of_stars and corpus.tokens is None:
            self._warn_of_stars(corpus)
        self._tree_count += int(np.count_nonzero(trees.lengths))
        if self._view != "cleaned" and trees.positions is not None:
            self._crossing_count += int(np.count_nonzero(find_crossing(trees)))
        return corpus

    def finish(self) -> None:
        """Log the number of raised trees. Raise `FileError` if there were trees, but none had a word."""
        if self._wordless_file is not None and not self._tree_count:
            raise FileError(self._wordless_file, None, "no tree has any words")
        if self._crossing_count:
            counts = f"{self._crossing_count:,}", f"{self._tree_count:,}"
            logger.warning("%s of %s trees had crossing branches, which were raised", *counts)

    def _warn_of_stars(self, corpus: Corpus) -> None:
        trees = corpus.cleaned_trees
        nodes = np.flatnonzero(find_named_empty_elements(trees))
        if len(nodes):
            self._has_warned_of_stars = True
            logger.warning(
                "%s: %r looks like an empty element, but is read as a word; "
                "--remove-star-leaves removes all leaves that start with *",
                _format_location(corpus, int(trees.sentence_indices[nodes[0]])),
                trees.words.get_value(int(nodes[0])),
            )


def _format_location(corpus: Corpus, row: int) -> str:
    return format_location(corpus.sentences.files.get_value(row) or "", int(corpus.sentences.lines[row]) or None)
