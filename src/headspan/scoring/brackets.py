"""Trees as the scorers see them: the words of each sentence, and labelled brackets over those words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, ObjectArray, RaggedColumns, Selection, Strings, to_offsets
from headspan.trees import ROOT_LABEL, Tree, TreeColumns
from headspan.trees.crossing import find_loose_punctuation

REPAIRABLE_QUOTES = frozenset({"'", '"', "/"})
"""The words that EVALB's quote repair restores when only one side has tagged them for deletion."""


@dataclass(frozen=True, eq=False)
class WordColumns(RaggedColumns):
    """The form and the tag of each word, in sentence order."""

    forms: Strings
    tags: Strings

    @classmethod
    def from_columns(cls, trees: TreeColumns, labels: Strings | None = None) -> Self:
        """Collect the leaves of `trees` in preorder. `labels` is a view of their tags, as in `FlatTrees`."""
        leaves = np.flatnonzero(trees.is_leaf)
        tags = (trees.labels if labels is None else labels)[leaves]
        return cls(_find_offsets(leaves, trees.offsets), trees.words[leaves], tags)

    def get_rows(self, sentence: int) -> slice:
        """Return the rows of the words of `sentence`."""
        return slice(int(self.offsets[sentence]), int(self.offsets[sentence + 1]))

    def get_forms(self, sentence: int) -> list[str]:
        """Return the forms of the words of `sentence`."""
        return self.forms[self.get_rows(sentence)].to_list()

    def count_tags(self, tags: frozenset[str]) -> Int32Array:
        """Return `[sentence_count]`, the number of words that have one of `tags`."""
        return self.count_by_sentence(self.tags.apply(tags.__contains__))

    def expand_to_words(self, sentence_mask: BoolArray) -> BoolArray:
        """Return `[word_count]`, the value of `sentence_mask` for the sentence of each word."""
        return np.repeat(sentence_mask, self.lengths)


@dataclass(frozen=True, eq=False)
class BracketColumns(RaggedColumns):
    """The brackets of each sentence, in preorder.

    Attributes:
        labels: The label of each bracket.
        starts: The row of its first word in the `WordColumns`.
        ends: The row after its last word.
        gaps: For a discontinuous bracket, the tuple of the positions that it skips, counted from its start.
    """

    labels: Strings
    starts: Int32Array
    ends: Int32Array
    gaps: ObjectArray | None = None

    def find_discontinuous(self) -> NDArray[np.intp]:
        """Return the indices of the brackets that have gaps."""
        return np.flatnonzero([] if self.gaps is None else self.gaps)

    def list_word_rows(self, bracket: int) -> list[int]:
        """Return the rows of the words in `bracket`, in ascending order."""
        start, gaps = int(self.starts[bracket]), (self.gaps is not None and self.gaps[bracket]) or ()
        return [row for row in range(start, self.ends[bracket]) if row - start not in gaps]

    def set_word_rows(self, bracket: int, rows: Iterable[int]) -> None:
        """Make `bracket` cover exactly `rows`, in place. The `gaps` column must exist."""
        assert self.gaps is not None
        members = set(rows)
        start, end = min(members, default=0), max(members, default=-1) + 1
        self.starts[bracket], self.ends[bracket] = start, end
        self.gaps[bracket] = tuple(row - start for row in range(start, end) if row not in members) or None


@dataclass(frozen=True, eq=False)
class FlatTrees:
    """The words and brackets of a batch of sentences. A sentence without a tree has neither."""

    words: WordColumns
    brackets: BracketColumns

    @classmethod
    def from_columns(cls, trees: TreeColumns, labels: Strings | None = None, *, skip_top: bool = True) -> Self:
        """Flatten `trees`, and keep any crossing branches.

        Args:
            trees: The trees.
            labels: `[node_count]`. A view of the labels and tags. By default they are as written.
            skip_top: Whether a root that is labelled `TOP` yields no bracket.
        """
        labels = trees.labels if labels is None else labels
        is_bracket = ~trees.is_leaf
        if skip_top:
            roots = trees.offsets[:-1][trees.lengths > 0]
            is_bracket[roots[labels[roots].apply(ROOT_LABEL.__eq__)]] = False
        words, phrases, leaf_offsets = (
            WordColumns.from_columns(trees, labels),
            np.flatnonzero(is_bracket),
            trees.leaf_offsets,
        )
        starts, ends = leaf_offsets[phrases], leaf_offsets[phrases + trees.sizes[phrases]]
        brackets = BracketColumns(_find_offsets(phrases, trees.offsets), labels[phrases], starts, ends)
        if trees.positions is None or not len(words.forms):
            return cls(words, brackets)
        return cls(
            *_sort_words(words, brackets, trees.positions[trees.is_leaf], find_loose_punctuation(trees)[trees.is_leaf])
        )

    @classmethod
    def from_trees(cls, trees: Iterable[Tree | None]) -> Self:
        """Flatten `Tree` objects with their labels as they are. None is a sentence without a tree."""
        return cls.from_columns(TreeColumns.from_trees(trees, include_functions=False))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the sentences of one or more `parts` end to end."""
        if len(parts) == 1:
            return parts[0]
        shifts = to_offsets([len(part.words.forms) for part in parts])
        brackets = [_shift_brackets(part.brackets, shift) for part, shift in zip(parts, shifts, strict=False)]
        return cls(WordColumns.concatenate([part.words for part in parts]), BracketColumns.concatenate(brackets))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, sentences: Selection) -> "FlatTrees":
        words, brackets = self.words[sentences], self.brackets[sentences]
        shifts = words.offsets[:-1] - self.words.offsets[:-1][sentences]
        return FlatTrees(words, _shift_brackets(brackets, np.repeat(shifts, brackets.lengths)))

    def join_sentences(self, offsets: Int32Array) -> "FlatTrees":
        """Return a sentence for each range of sentences from `offsets[i]` up to `offsets[i + 1]`.

        `offsets` starts at 0, and ends at the number of sentences.
        """
        words = replace(self.words, offsets=self.words.offsets[offsets])
        return FlatTrees(words, replace(self.brackets, offsets=self.brackets.offsets[offsets]))

    def select_brackets(self, mask: BoolArray) -> "FlatTrees":
        """Return the same words with only the brackets in `mask`, which is `[bracket_count]`."""
        rows = np.flatnonzero(mask)
        if len(rows) == len(mask):
            return self
        return FlatTrees(self.words, self.brackets.select_rows(rows, _find_offsets(rows, self.brackets.offsets)))

    def map_labels(self, function: Callable[[str], str | None]) -> "FlatTrees":
        """Replace each bracket's label by `function(label)`, and remove the bracket if that is None."""
        codes: dict[str | None, int] = {None: MISSING}
        mapped = self.brackets.labels.apply(lambda label: codes.setdefault(function(label), len(codes) - 1), np.int32)
        labels = Strings(mapped, [label for label in codes if label is not None])
        return FlatTrees(self.words, replace(self.brackets, labels=labels)).select_brackets(mapped != MISSING)

    def select_words(self, copy_counts: BoolArray | Int32Array) -> "FlatTrees":
        """Keep each word `copy_counts` times, which is `[word_count]`. Brackets without words are removed."""
        words, brackets = self.words, self.brackets
        if copy_counts.dtype != bool or not copy_counts.all():
            offsets, is_mask = to_offsets(copy_counts), copy_counts.dtype == bool
            rows = np.flatnonzero(copy_counts) if is_mask else np.repeat(np.arange(len(copy_counts)), copy_counts)
            words = words.select_rows(rows, offsets[words.offsets])
            brackets = _renumber_brackets(brackets, offsets, offsets)
        return FlatTrees(words, brackets).remove_empty_brackets()

    def remove_empty_brackets(self) -> "FlatTrees":
        """Return the same words with only the brackets that contain a word."""
        return self.select_brackets(self.brackets.starts < self.brackets.ends)

    def merge_words(self, starts_group: BoolArray) -> "FlatTrees":
        """Merge each word into the previous one, unless it is in `starts_group`, which is `[word_count]`.

        A bracket covers every group of which it had a word. A group of several words has no tag.
        """
        offsets, rows = to_offsets(starts_group), np.flatnonzero(starts_group)
        words = self.words.select_rows(rows, offsets[self.words.offsets])
        words.tags.codes[np.diff(rows, append=len(starts_group)) > 1] = MISSING
        return FlatTrees(words, _renumber_brackets(self.brackets, np.append(offsets[1:] - 1, offsets[-1]), offsets))


def _find_offsets(rows: NDArray[np.intp], offsets: Int32Array) -> Int32Array:
    """Return the sentence offsets of a selection of `rows`, which are in ascending order."""
    return np.searchsorted(rows, offsets).astype(np.int32)


def _shift_brackets(brackets: BracketColumns, shifts: Int32Array | np.int32) -> BracketColumns:
    return replace(brackets, starts=brackets.starts + shifts, ends=brackets.ends + shifts)


def _renumber_brackets(brackets: BracketColumns, new_starts: Int32Array, new_ends: Int32Array) -> BracketColumns:
    """Move `brackets` to new words. The old word `row` becomes the rows `new_starts[row]:new_ends[row + 1]`."""
    gaps = None if brackets.gaps is None else brackets.gaps.copy()
    result = replace(brackets, starts=new_starts.take(brackets.starts), ends=new_ends.take(brackets.ends), gaps=gaps)
    for bracket in brackets.find_discontinuous().tolist():
        old_rows = brackets.list_word_rows(bracket)
        result.set_word_rows(bracket, (new for row in old_rows for new in range(new_starts[row], new_ends[row + 1])))
    return result


def _sort_words(
    words: WordColumns, brackets: BracketColumns, positions: Int32Array, is_loose: BoolArray
) -> tuple[WordColumns, BracketColumns]:
    """Sort the words from preorder into sentence order, and record the gaps that this leaves in brackets.

    Treebanks with crossing branches leave punctuation unattached, as children of the root. A gap that has only such
    punctuation is no discontinuity, so the bracket includes it.
    """
    order = np.lexsort((positions, words.sentence_indices))
    new_rows = np.argsort(order).astype(np.int32)
    is_unattached = is_loose[order]
    bounds, padded_rows = np.column_stack([brackets.starts, brackets.ends]).ravel(), np.append(new_rows, np.int32(0))
    starts, ends = np.minimum.reduceat(padded_rows, bounds)[::2], np.maximum.reduceat(padded_rows, bounds)[::2] + 1
    result = replace(brackets, starts=starts, ends=ends, gaps=np.full(len(starts), None))
    for bracket in np.flatnonzero(ends - starts != brackets.ends - brackets.starts).tolist():
        rows = sorted(new_rows[brackets.starts[bracket] : brackets.ends[bracket]].tolist())
        gaps = [range(left + 1, right) for left, right in pairwise(rows) if left + 1 < right]
        result.set_word_rows(bracket, [*rows, *(row for gap in gaps if is_unattached[gap].all() for row in gap)])
    return words.select_rows(order, words.offsets), result
