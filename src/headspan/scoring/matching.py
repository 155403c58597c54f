"""The counting that all scorers share: matched brackets, crossing brackets and equal words (Sekine & Collins 1997).

Unless a function says otherwise, its gold and test arguments have the same number of sentences.
"""

import operator
from collections.abc import Callable
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from headspan.columns import MISSING, BoolArray, Int32Array, Strings, to_object_array, to_offsets
from headspan.kernels import kernel_helper, lazy_kernel
from headspan.scoring.brackets import FlatTrees, WordColumns
from headspan.scoring.parameters import Equalities

StringComparison = Callable[[str, str], bool]
"""Tells whether a gold string and a test string count as equal."""


class BracketCounts(NamedTuple):
    """The result of `count_brackets`.

    Attributes:
        matched: `[sentence_count]`. The number of matched pairs of brackets.
        crossing: `[sentence_count]`. The number of test brackets that cross a gold bracket.
        partners: `[gold_bracket_count]`. The index of the test bracket that each gold bracket matches, or `MISSING`.
    """

    matched: Int32Array
    crossing: Int32Array
    partners: Int32Array


class _KernelSpans(NamedTuple):
    """The arrays of one side's brackets, as the kernels take them."""

    offsets: Int32Array
    word_offsets: Int32Array
    starts: Int32Array
    ends: Int32Array


def count_brackets(
    gold: FlatTrees, test: FlatTrees, equalities: Equalities, *, labeled: bool = True, is_nested: bool = True
) -> BracketCounts:
    """Count the matched and the crossing brackets of each sentence, as EVALB does.

    Args:
        gold: The gold brackets.
        test: The test brackets.
        equalities: The pairs of labels that count as equal.
        labeled: Whether matching brackets need equal labels.
        is_nested: Whether no two brackets of one side cross. Then only the unmatched brackets can cross.
    """
    partners = match_brackets(gold, test, equalities, labeled=labeled)
    is_matched = partners != MISSING
    matched = gold.brackets.lengths - gold.brackets.count_by_sentence(~is_matched)
    if is_nested:
        is_extra = np.ones(len(test.brackets.starts) + 1, bool)  # the last row absorbs `MISSING`
        is_extra[partners] = False
        gold, test = gold.select_brackets(~is_matched), test.select_brackets(is_extra[:-1])
    else:
        test = test.select_brackets(match_brackets(test, gold, labeled=False, exclusive=False) == MISSING)
    return BracketCounts(matched, count_crossing(gold, test), partners)


def match_brackets(
    gold: FlatTrees,
    test: FlatTrees,
    equalities: Equalities = frozenset(),
    *,
    labeled: bool = True,
    exclusive: bool = True,
) -> Int32Array:
    """Match each gold bracket, in order, with the first test bracket that has the same words and an equal label.

    Args:
        gold: The gold brackets.
        test: The test brackets.
        equalities: The pairs of labels that count as equal.
        labeled: Whether matching brackets need equal labels.
        exclusive: Whether a test bracket matches at most one gold bracket.

    Returns:
        `[gold_bracket_count]`. The index of each gold bracket's partner in `test`, or `MISSING`.
    """
    codes: dict[str, int] = {}
    labels = [
        side.brackets.labels.apply(lambda label: codes.setdefault(label, len(codes)) if labeled else 0, np.int32)
        for side in (gold, test)
    ]
    pairs = [codes[label] for pair in equalities if codes.keys() >= set(pair) for label in pair]
    # A discontinuous bracket gets an end beyond all words, one for each distinct pair of a length and gaps.
    spans, shape_ids = [_to_kernel_spans(gold), _to_kernel_spans(test)], dict[object, int]()
    max_length = _get_max_length(gold, test)
    for index, brackets in enumerate((gold.brackets, test.brackets)):
        if brackets.gaps is not None and len(rows := brackets.find_discontinuous()):
            shapes = zip((brackets.ends - brackets.starts)[rows].tolist(), brackets.gaps[rows], strict=True)
            ends = brackets.ends.copy()
            ends[rows] = brackets.starts[rows] + [shape_ids.setdefault(shape, len(shape_ids)) for shape in shapes]
            ends[rows] += max_length + 1
            spans[index] = spans[index]._replace(ends=ends)
    partners = np.full(len(labels[0]), MISSING, np.int32)
    scratch = np.empty(max_length + 1, np.int32), np.empty(len(labels[1]), np.int32)
    _match_spans(partners, spans[0], spans[1], labels[0], labels[1], np.array(pairs, np.int32), exclusive, *scratch)
    return partners


def find_duplicates(trees: FlatTrees) -> BoolArray:
    """Return `[bracket_count]`, whether an earlier bracket has the same label and the same words."""
    first_indices = match_brackets(trees, trees, exclusive=False)
    return np.not_equal(first_indices, np.arange(len(first_indices), dtype=np.int32))


def count_crossing(gold: FlatTrees, test: FlatTrees) -> Int32Array:
    """Return `[sentence_count]`, the test brackets that overlap a gold one while neither contains the other."""
    is_crossing = np.zeros(len(test.brackets.starts), bool)
    min_ends, max_starts = np.empty((2, _get_max_length(gold, test) + 1), np.int32)
    _mark_crossing_spans(is_crossing, _to_kernel_spans(gold), _to_kernel_spans(test), min_ends, max_starts)
    counts = test.brackets.count_by_sentence(is_crossing)
    for side in gold, test:
        rows = side.brackets.find_discontinuous()
        for sentence in set((np.searchsorted(side.brackets.offsets, rows, "right") - 1).tolist()):
            gold_sets = _list_position_sets(gold, sentence)
            counts[sentence] = sum(
                any(
                    test_set & gold_set and not (test_set <= gold_set or gold_set <= test_set) for gold_set in gold_sets
                )
                for test_set in _list_position_sets(test, sentence)
            )
    return counts


def create_comparison(equalities: Equalities) -> StringComparison:
    """Return the comparison under which identical strings and the pairs in `equalities` are equal."""
    return lambda gold, test: gold == test or (gold, test) in equalities


def find_different_strings(gold: Strings, test: Strings, is_equal: StringComparison = operator.eq) -> BoolArray:
    """Return whether the strings in each row of two columns differ. A missing string differs from every string.

    `is_equal` must hold for identical strings. It is called once for each distinct pair of other strings.
    """
    if len(gold.vocabulary) + len(test.vocabulary) > 2 * len(gold):
        gold, test = gold.compact(), test.compact()
    # Most rows of a gold string have one test string, so compare it with any one of them. This needs no hashing.
    gold_codes, partner_codes = gold.codes.astype(np.intp), np.full(len(gold.vocabulary) + 1, MISSING, np.int32)
    partner_codes[gold_codes] = test.codes
    partners = to_object_array(chain(test.vocabulary, [None]))[partner_codes]
    partner_codes[to_object_array(chain(gold.vocabulary, [False])) != partners] = MISSING - 1
    differs: BoolArray = partner_codes.take(gold_codes) != test.codes
    rows = np.flatnonzero(differs)
    rows = rows[(gold.codes[rows] != MISSING) & (test.codes[rows] != MISSING)]
    size = len(test.vocabulary)
    pairs, inverse = np.unique(gold.codes[rows].astype(np.int64) * size + test.codes[rows], return_inverse=True)
    are_equal = [is_equal(gold.vocabulary[pair // size], test.vocabulary[pair % size]) for pair in pairs.tolist()]
    differs[rows] = ~np.array(are_equal, bool)[inverse]
    return differs


def pair_words(gold: WordColumns, test: WordColumns) -> tuple[WordColumns, WordColumns]:
    """Truncate each sentence to the length of its shorter side, so that the rows of the two sides correspond."""
    lengths = np.minimum(gold.lengths, test.lengths)
    offsets = to_offsets(lengths)

    def truncate_rows(words: WordColumns) -> WordColumns:
        if offsets[-1] == words.offsets[-1]:
            return words
        return words.select_rows(
            np.repeat(words.offsets[:-1] - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets
        )

    return truncate_rows(gold), truncate_rows(test)


def find_different_sentences(
    gold: WordColumns, test: WordColumns, is_equal: StringComparison = operator.eq
) -> BoolArray:
    """Return `[sentence_count]`, whether the two sides differ in their number of words or in a word."""
    has_other_length: BoolArray = gold.lengths != test.lengths
    gold, test = pair_words(gold, test)
    return has_other_length | (gold.count_by_sentence(find_different_strings(gold.forms, test.forms, is_equal)) > 0)


def list_sentence_keys(gold: WordColumns, test: WordColumns) -> tuple[list[bytes], list[bytes]]:
    """Return a key for each sentence of both sides, which may differ in length. Equal keys mean identical words."""
    codes = Strings.concatenate([gold.forms, test.forms]).codes
    data, offsets = codes.tobytes(), np.append(gold.offsets[:-1], test.offsets + gold.offsets[-1]).astype(np.int64)
    keys = [data[start:end] for start, end in pairwise((offsets * codes.itemsize).tolist())]
    return keys[: len(gold)], keys[len(gold) :]


def count_equal_tags(gold: WordColumns, test: WordColumns, is_equal: StringComparison) -> Int32Array:
    """Return `[sentence_count]`, the positions up to the end of the shorter side at which the tags are equal."""
    gold, test = pair_words(gold, test)
    return gold.lengths - gold.count_by_sentence(find_different_strings(gold.tags, test.tags, is_equal))


def _to_kernel_spans(trees: FlatTrees) -> _KernelSpans:
    return _KernelSpans(trees.brackets.offsets, trees.words.offsets, trees.brackets.starts, trees.brackets.ends)


def _get_max_length(gold: FlatTrees, test: FlatTrees) -> int:
    return max(int(side.words.lengths.max(initial=0)) for side in (gold, test))


def _list_position_sets(trees: FlatTrees, sentence: int) -> list[set[int]]:
    first_word, brackets = int(trees.words.offsets[sentence]), trees.brackets
    return [
        {row - first_word for row in brackets.list_word_rows(bracket)}
        for bracket in range(brackets.offsets[sentence], brackets.offsets[sentence + 1])
    ]


@kernel_helper
def _has_pair(pairs: Int32Array, gold_label: int, test_label: int) -> bool:
    for index in range(0, len(pairs), 2):  # noqa: SIM110 (Numba does not compile a generator expression)
        if pairs[index] == gold_label and pairs[index + 1] == test_label:
            return True
    return False


@lazy_kernel
def _match_spans(
    partners: Int32Array,
    gold: _KernelSpans,
    test: _KernelSpans,
    gold_labels: Int32Array,
    test_labels: Int32Array,
    equal_pairs: Int32Array,
    exclusive: bool,
    list_heads: Int32Array,
    successors: Int32Array,
) -> None:
    """Write `partners`. The scratch arrays `list_heads` and `successors` link the test brackets of each start."""
    for sentence in range(len(gold.offsets) - 1):
        gold_base, test_base = gold.word_offsets[sentence], test.word_offsets[sentence]
        for position in range(gold.word_offsets[sentence + 1] - gold_base + 1):
            list_heads[position] = MISSING
        for candidate in range(test.offsets[sentence + 1] - 1, test.offsets[sentence] - 1, -1):
            start = test.starts[candidate] - test_base
            successors[candidate] = list_heads[start]
            list_heads[start] = candidate
        for bracket in range(gold.offsets[sentence], gold.offsets[sentence + 1]):
            start, end = gold.starts[bracket] - gold_base, gold.ends[bracket] - gold_base + test_base
            label, previous, candidate = gold_labels[bracket], MISSING, list_heads[start]
            while candidate != MISSING and not (
                test.ends[candidate] == end
                and (test_labels[candidate] == label or _has_pair(equal_pairs, label, test_labels[candidate]))
            ):
                previous, candidate = candidate, successors[candidate]
            partners[bracket] = candidate
            if exclusive and candidate != MISSING:
                if previous == MISSING:
                    list_heads[start] = successors[candidate]
                else:
                    successors[previous] = successors[candidate]


@lazy_kernel
def _mark_crossing_spans(
    is_crossing: BoolArray, gold: _KernelSpans, test: _KernelSpans, min_ends: Int32Array, max_starts: Int32Array
) -> None:
    """Write `is_crossing`. The scratch arrays hold the tightest bounds of the gold spans around each fencepost."""
    for sentence in range(len(gold.offsets) - 1):
        if gold.offsets[sentence] == gold.offsets[sentence + 1] or test.offsets[sentence] == test.offsets[sentence + 1]:
            continue
        gold_base, test_base = gold.word_offsets[sentence], test.word_offsets[sentence]
        test_length = test.word_offsets[sentence + 1] - test_base
        for fencepost in range(test_length + 1):
            min_ends[fencepost], max_starts[fencepost] = test_length, 0
        for bracket in range(gold.offsets[sentence], gold.offsets[sentence + 1]):
            start, end = gold.starts[bracket] - gold_base, gold.ends[bracket] - gold_base
            for fencepost in range(start + 1, end):
                min_ends[fencepost] = min(min_ends[fencepost], end)
                max_starts[fencepost] = max(max_starts[fencepost], start)
        for bracket in range(test.offsets[sentence], test.offsets[sentence + 1]):
            start, end = test.starts[bracket] - test_base, test.ends[bracket] - test_base
            is_crossing[bracket] = min_ends[start] < end or max_starts[end] > start
