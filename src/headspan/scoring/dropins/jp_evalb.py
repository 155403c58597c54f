"""JP-EVALB (Jo, Park & Park 2024), which aligns sentences and words before it counts."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headspan.columns import MISSING, BoolArray, Int32Array, Strings, to_offsets
from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, PathName, get_display_name
from headspan.kernels import lazy_kernel
from headspan.scoring.alignment import align_sentences, find_group_starts
from headspan.scoring.brackets import REPAIRABLE_QUOTES, FlatTrees, WordColumns
from headspan.scoring.dropins.lines import read_line_batches
from headspan.scoring.dropins.reports import EvalbReport, RowStatus, create_rows
from headspan.scoring.matching import (
    count_crossing,
    find_different_sentences,
    find_different_strings,
    find_duplicates,
    match_brackets,
    pair_words,
)
from headspan.scoring.parameters import Parameters, load_parameters
from headspan.trees import TreeColumns

_CUTOFF_LENGTH = 40
_SPACE_BESIDE_BRACKET = re.compile(r"(?<=[()])[^\S \n]+|[^\S \n]+(?=[()])")  # inside a word, such a space is kept


def load_legacy_parameters(file: PathName | None, encoding: str = DEFAULT_ENCODING) -> Parameters:
    """Return what JP-EVALB takes from a parameter `file`, or what it uses for `-evalb` if `file` is None."""
    if file is None:
        return replace(load_parameters("collins"), deleted_for_length=frozenset())
    parameters = load_parameters(file, encoding=encoding, lenient=True)
    return replace(parameters, deleted_for_length=parameters.deleted_for_length or frozenset({"-NONE-"}))


class _PrunedTrees(NamedTuple):
    """Consecutive sentences of one side.

    Attributes:
        counted: The words and brackets that count.
        pruned_counts: `[sentence_count]`. The removed subtrees that count towards the sentence's length.
        has_empty: `[sentence_count]`. Whether a phrase without words remains.
    """

    counted: FlatTrees
    pruned_counts: Int32Array
    has_empty: BoolArray

    def select(self, sentences: slice) -> "_PrunedTrees":
        return _PrunedTrees(self.counted[sentences], self.pruned_counts[sentences], self.has_empty[sentences])


class JpEvalb:
    """The scorer JP-EVALB.

    Args:
        parameters: The labels that are removed or equal. By default there are none.
        legacy: The flag `-evalb`.
    """

    def __init__(self, parameters: Parameters | None = None, *, legacy: bool = False) -> None:
        self.parameters, self.report = parameters or Parameters(name="none"), EvalbReport(_CUTOFF_LENGTH)
        self._legacy = legacy

    def score_files(self, gold: PathName, test: PathName, encoding: str = DEFAULT_ENCODING) -> EvalbReport:
        """Score the file `test` against the file `gold`. A blank line of `test` is a sentence that was not parsed.

        Raises:
            FileError: If a file cannot be read or has a malformed line.
            UsageError: If the files have different texts.
        """
        gold_batches = _read_trees(gold, encoding, skip_blank_lines=True)
        return self._score_batches(gold_batches, _read_trees(test, encoding, skip_blank_lines=False))

    def score_trees(self, gold: TreeColumns, test: TreeColumns) -> EvalbReport:
        """Score the trees `test` against the trees `gold`, as `score_files` would score their lines."""
        return self._score_batches([gold], [test])

    def _score_batches(self, gold: Iterable[TreeColumns], test: Iterable[TreeColumns]) -> EvalbReport:
        gold_queue, test_queue, unit_count = deque[_PrunedTrees](), deque[_PrunedTrees](), 0
        line_counts = np.zeros(0, np.int32)  # JP-EVALB takes one line's `pruned_counts` for each unit, in order
        sides = self._prune_batches(gold, gold_queue), self._prune_batches(test, test_queue)
        for gold_offsets, test_offsets in align_sentences(*sides):
            gold_side, test_side = (
                _pop_sentences(gold_queue, gold_offsets[-1]),
                _pop_sentences(test_queue, test_offsets[-1]),
            )
            pruned_counts, line_counts = np.split(
                np.append(line_counts, gold_side.pruned_counts), [len(gold_offsets) - 1]
            )
            gold_units, test_units = _join_units(gold_side, gold_offsets), _join_units(test_side, test_offsets)
            has_wrong_length = pruned_counts != gold_units.pruned_counts
            self._add_quirk("after a merge, a length counts the removed words of another line", has_wrong_length)
            has_empty = gold_units.has_empty | test_units.has_empty
            self._score_units(unit_count + 1, gold_units.counted, test_units.counted, pruned_counts, has_empty)
            unit_count += len(pruned_counts)
        return self.report

    def _prune_batches(self, batches: Iterable[TreeColumns], queue: deque[_PrunedTrees]) -> Iterator[WordColumns]:
        """Append each pruned batch to `queue`, and yield its words before pruning, by which sentences are aligned."""
        has_deletions = bool(self.parameters.deleted_labels or self.parameters.quote_labels)
        for trees in batches:
            if has_deletions:
                queue.append(_flatten_trees(*self._prune_trees(trees)))
                yield WordColumns.from_columns(trees)
            else:
                queue.append(_flatten_trees(trees, np.zeros(len(trees), np.int32)))
                yield queue[-1].counted.words

    def _prune_trees(self, trees: TreeColumns) -> tuple[TreeColumns, Int32Array]:
        """Remove the subtrees that have a deleted label. Returns the trees and the `pruned_counts`."""
        parameters = self.parameters
        is_deleted = trees.labels.apply(parameters.deleted_labels.__contains__)
        if parameters.quote_labels:
            is_quote = trees.words.apply(REPAIRABLE_QUOTES.__contains__)
            is_deleted |= is_quote & trees.labels.apply(parameters.quote_labels.__contains__)
        keep, is_removed = np.zeros((2, len(is_deleted)), bool)
        root_count = _mark_pruned_nodes(trees.sizes, trees.offsets, trees.is_leaf, is_deleted, keep, is_removed)
        self.report.quirks["a deleted root with several children removes its whole sentence"] += root_count
        removed = np.flatnonzero(is_removed)
        is_removed[removed] = ~trees.labels[removed].apply(parameters.deleted_for_length.__contains__)
        return trees.select_nodes(keep), trees.count_by_sentence(is_removed)

    def _score_units(
        self, first_id: int, gold: FlatTrees, test: FlatTrees, pruned_counts: Int32Array, has_empty: BoolArray
    ) -> None:
        rows = create_rows(first_id, gold.words.lengths + pruned_counts)
        is_valid = (gold.words.lengths == test.words.lengths) | (not self._legacy)
        rows["status"][~is_valid] = RowStatus.ERROR
        correct_tags, word_counts = self._count_correct_tags(gold.words, test.words), gold.words.lengths

        if has_empty.any():
            gold, test = _wrap_empty_brackets(gold), _wrap_empty_brackets(test)
        if (has_other_words := is_valid & find_different_sentences(gold.words, test.words)).any():
            gold_starts, test_starts = find_group_starts(gold.words, test.words, has_other_words)
            gold, test = gold.merge_words(gold_starts), test.merge_words(test_starts)
        is_s1 = test.brackets.labels.apply("S1".__eq__)
        has_s1, test = test.brackets.count_by_sentence(is_s1) > 0, test.select_brackets(~is_s1)
        self._add_quirk("S1 counts as a bracket in gold, but not in test", is_valid & has_s1)
        for name, counts in {
            "matched": self._count_matches(gold, test, is_valid),
            "gold": gold.brackets.lengths,
            "test": test.brackets.lengths,
            "crossing": count_crossing(gold, test),
            "words": word_counts,
            "correct_tags": correct_tags,
        }.items():
            np.copyto(rows[name], counts, where=is_valid)
        self._add_quirk("a phrase that has lost all its words counts as a bracket", is_valid & has_empty)
        self.report.add_rows(rows, gold.words.lengths + pruned_counts)  # the cutoff counts groups, and not words

    def _count_matches(self, gold: FlatTrees, test: FlatTrees, is_valid: BoolArray) -> Int32Array:
        """Return `[unit_count]`, the matches between the two sets of brackets. Equal labels match more than once."""
        is_duplicate = find_duplicates(gold)
        repeating = is_valid & (gold.brackets.count_by_sentence(is_duplicate) > 0)
        duplicate_counts = test[repeating].brackets.count_by_sentence(find_duplicates(test[repeating]))
        self._add_quirk("a repeated bracket can be matched only once", duplicate_counts > 0)
        is_missed = match_brackets(gold, test, exclusive=False) == MISSING
        counts = gold.brackets.lengths - gold.brackets.count_by_sentence(is_missed | is_duplicate)
        if self.parameters.equal_labels:
            missed = gold.select_brackets(is_missed & ~is_duplicate)
            extra = test.select_brackets(match_brackets(test, gold, exclusive=False) == MISSING)
            for label, equal_label in self.parameters.equal_labels:
                relabelled = missed.map_labels({label: equal_label}.get)
                is_matched = match_brackets(relabelled, extra, exclusive=False) != MISSING
                counts += relabelled.brackets.count_by_sentence(is_matched)
        return counts

    def _count_correct_tags(self, gold: WordColumns, test: WordColumns) -> Int32Array:
        """Return `[unit_count]`, the tagged words that both sides have: anywhere, or under `-evalb` in one position."""
        gold_pairs, test_pairs = pair_words(gold, test)
        differs = find_different_strings(gold_pairs.tags, test_pairs.tags) | find_different_strings(
            gold_pairs.forms, test_pairs.forms
        )
        counts = gold_pairs.lengths - gold_pairs.count_by_sentence(differs)
        if self._legacy:
            return counts
        rows = np.flatnonzero(differs)
        units = np.searchsorted(gold_pairs.offsets, rows, "right") - 1
        unpaired = []
        for side in gold, test:
            is_unpaired = np.zeros(len(side.forms), bool)
            is_unpaired[rows + (side.offsets - gold_pairs.offsets)[units]] = True
            for unit in np.flatnonzero(side.lengths > gold_pairs.lengths).tolist():
                is_unpaired[side.offsets[unit] + gold_pairs.lengths[unit] : side.offsets[unit + 1]] = True
            unpaired.append(
                side.select_rows(np.flatnonzero(is_unpaired), to_offsets(side.count_by_sentence(is_unpaired)))
            )
        return counts + _count_common_words(*unpaired)

    def _add_quirk(self, quirk: str, unit_mask: BoolArray) -> None:
        self.report.quirks[quirk] += int(np.count_nonzero(unit_mask))


def _read_trees(file: PathName, encoding: str, *, skip_blank_lines: bool) -> Iterator[TreeColumns]:
    line_count = 0
    for batch in read_line_batches(file, encoding, _normalize_spaces):
        for line in np.flatnonzero((batch.errors.codes != MISSING) & ~batch.is_blank)[:1].tolist():
            raise FileError(get_display_name(file), line_count + line + 1, str(batch.errors.get_value(line)))
        line_count += len(batch)
        yield batch.trees[~batch.is_blank] if skip_blank_lines and batch.is_blank.any() else batch.trees


def _normalize_spaces(line: str) -> str:
    return line if line.isascii() else _SPACE_BESIDE_BRACKET.sub(" ", line)


def _strip_label(label: str) -> str | None:
    return None if label == "TOP" else label.partition("-")[0] or None


def _flatten_trees(trees: TreeColumns, pruned_counts: Int32Array) -> _PrunedTrees:
    """Collect the brackets that count. A phrase without words counts only if it has a grandchild."""
    counted = FlatTrees.from_columns(trees, skip_top=False)
    is_empty = counted.brackets.starts == counted.brackets.ends
    if is_empty.any():
        nodes, parents_before = np.flatnonzero(~trees.is_leaf)[is_empty], to_offsets(trees.sizes > 1)
        keep = ~is_empty
        keep[is_empty] = parents_before[nodes + trees.sizes[nodes]] > parents_before[nodes + 1]
        counted, is_empty = counted.select_brackets(keep), is_empty[keep]
    has_empty = counted.brackets.count_by_sentence(is_empty) > 0
    return _PrunedTrees(counted.map_labels(_strip_label), pruned_counts, has_empty)


def _pop_sentences(queue: deque[_PrunedTrees], count: int) -> _PrunedTrees:
    """Remove the first `count` sentences from the batches in `queue`, and return them as one batch."""
    parts = []
    while count:
        batch = queue.popleft()
        if len(batch.counted) > count:
            queue.appendleft(batch.select(slice(count, None)))
            batch = batch.select(slice(count))
        parts.append(batch)
        count -= len(batch.counted)
    counted, pruned_counts, has_empty = zip(*parts, strict=True)
    return _PrunedTrees(FlatTrees.concatenate(counted), np.concatenate(pruned_counts), np.concatenate(has_empty))


def _join_units(sentences: _PrunedTrees, offsets: Int32Array) -> _PrunedTrees:
    pruned_counts = np.add.reduceat(sentences.pruned_counts, offsets[:-1])
    has_empty = np.logical_or.reduceat(sentences.has_empty, offsets[:-1])
    return _PrunedTrees(sentences.counted.join_sentences(offsets), pruned_counts, has_empty)


def _wrap_empty_brackets(trees: FlatTrees) -> FlatTrees:
    """Apply JP-EVALB's indexing: an empty phrase after the last word is lost, and one before the first covers all."""
    brackets, word_offsets = trees.brackets, trees.words.offsets
    unit_starts, unit_ends = word_offsets[brackets.sentence_indices], word_offsets[brackets.sentence_indices + 1]
    wrapped = replace(brackets, ends=np.where(brackets.ends == unit_starts, unit_ends, brackets.ends))
    return FlatTrees(trees.words, wrapped).select_brackets(brackets.starts < unit_ends)


def _count_common_words(gold: WordColumns, test: WordColumns) -> Int32Array:
    """Return `[unit_count]`, the size of the intersection of the two sides' multisets of tagged words."""
    tags, forms = Strings.concatenate([gold.tags, test.tags]), Strings.concatenate([gold.forms, test.forms])
    word_count = len(tags.vocabulary) * len(forms.vocabulary)
    keys = np.append(gold.sentence_indices, test.sentence_indices).astype(np.int64) * word_count
    keys += tags.codes.astype(np.int64) * len(forms.vocabulary) + forms.codes
    gold_keys, test_keys = (np.sort(side) for side in np.split(keys, [len(gold.tags)]))
    ranks = np.arange(len(gold_keys)) - np.searchsorted(gold_keys, gold_keys)  # among equal keys
    test_counts = np.searchsorted(test_keys, gold_keys, "right") - np.searchsorted(test_keys, gold_keys)
    return gold.count_by_sentence(ranks < test_counts)


@lazy_kernel
def _mark_pruned_nodes(
    sizes: Int32Array,
    offsets: Int32Array,
    is_leaf: BoolArray,
    is_deleted: BoolArray,
    keep: BoolArray,
    is_removed: BoolArray,
) -> int:
    """Mark the nodes to `keep`, and the top node of each removed subtree. Returns the number of removed roots.

    A root phrase is removed only from a line that branches at the top, and a word only from a line that has a phrase.
    """
    removed_root_count = 0
    for line in range(len(offsets) - 1):
        start, end = offsets[line], offsets[line + 1]
        branch_count, has_phrase, root = 0, False, start
        while root < end:
            has_phrase |= not is_leaf[root]
            child = root if is_leaf[root] else root + 1
            root += sizes[root]
            while child < root:
                branch_count, child = branch_count + 1, child + sizes[child]
        node = next_root = start
        while node < end:
            is_root = node == next_root
            if is_root:
                next_root += sizes[node]
            if is_deleted[node] and (has_phrase if is_leaf[node] else not is_root or branch_count > 1):
                removed_root_count += is_root and not is_leaf[node]
                is_removed[node] = True
                node += sizes[node]
            else:
                keep[node] = True
                node += 1
    return removed_root_count
