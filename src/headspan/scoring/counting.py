"""The counts of each sentence: EVALB's counting, without its quirks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np

from headspan.columns import BoolArray, Int32Array
from headspan.reports import to_percentage
from headspan.scoring.alignment import find_group_starts
from headspan.scoring.brackets import REPAIRABLE_QUOTES, FlatTrees, WordColumns
from headspan.scoring.matching import (
    StringComparison,
    count_brackets,
    count_equal_tags,
    create_comparison,
    find_different_sentences,
)
from headspan.scoring.parameters import Equalities, Parameters
from headspan.trees import Tree, get_category, normalize_form, unescape

_ALL_MISSED = "so all its brackets count as missed"


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Counts over any number of sentences; `+` pools them. The derived scores are in percent.

    `other_words` counts the `unparsed` sentences whose test tree exists, but has different words.
    """

    sentences: int = 0
    unparsed: int = 0
    other_words: int = 0
    complete_matches: int = 0
    matched: int = 0
    gold: int = 0
    test: int = 0
    crossing: int = 0
    words: int = 0
    correct_tags: int = 0

    @classmethod
    def from_row(cls, row: Iterable[int]) -> Self:
        """Create the counts from their values, in the order of the fields."""
        return cls(**dict(zip(_COUNT_NAMES, row, strict=True)))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    @property
    def precision(self) -> float:
        """The percentage of the test brackets that are in gold."""
        return to_percentage(self.matched, self.test)

    @property
    def recall(self) -> float:
        """The percentage of the gold brackets that are in test."""
        return to_percentage(self.matched, self.gold)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return to_percentage(2 * self.matched, self.gold + self.test)

    @property
    def complete_match(self) -> float:
        """The percentage of sentences whose gold and test brackets all match."""
        return to_percentage(self.complete_matches, self.sentences)

    @property
    def tag_accuracy(self) -> float:
        """The percentage of correct tags, among the words that are not deleted."""
        return to_percentage(self.correct_tags, self.words)


_COUNT_NAMES = [field.name for field in fields(Counts)]


class TreeComparison(NamedTuple):
    """The result of `compare_trees`.

    Attributes:
        counts: `[sentence_count, 10]`. The fields of each sentence's `Counts`.
        is_parsed: `[sentence_count]`. Whether the sentence has a test tree that was scored.
        warnings: A message for each sentence, by index, whose test tree is missing or has different words.
        gold: The gold brackets that count.
        test: The test brackets that count.
        partners: `[gold_bracket_count]`. The index of each gold bracket's partner in `test`, or `MISSING`.
    """

    counts: Int32Array
    is_parsed: BoolArray
    warnings: dict[int, str]
    gold: FlatTrees
    test: FlatTrees
    partners: Int32Array


def count_sentence(gold: Tree, test: Tree | None, parameters: Parameters) -> tuple[Counts, str | None]:
    """Count one pair of clean trees.

    Args:
        gold: The gold tree.
        test: The test tree, or None if the sentence was not parsed.
        parameters: What counts.

    Returns:
        The counts, and a warning if `test` is None or has different words.
    """
    comparison = compare_trees(FlatTrees.from_trees([gold]), FlatTrees.from_trees([test]), parameters)
    return Counts.from_row(comparison.counts[0].tolist()), comparison.warnings.get(0)


def compare_trees(
    gold: FlatTrees, test: FlatTrees, parameters: Parameters, align: BoolArray | bool = False
) -> TreeComparison:
    """Compare each test tree with its gold tree.

    Args:
        gold: The clean gold trees.
        test: As many clean test trees. A sentence without words was not parsed, and its gold brackets are missed.
        parameters: What counts.
        align: For all sentences or for each, whether sides with different words are scored over groups of words.
    """

    def is_same_word(gold_word: str, test_word: str) -> bool:
        return (gold_word, test_word) in parameters.equal_words or unescape(gold_word) == unescape(test_word)

    is_parsed = test.words.lengths > 0
    has_other_words = is_parsed & find_different_sentences(gold.words, test.words, is_same_word)
    is_grouped = has_other_words & align
    mismatches = np.flatnonzero(has_other_words & ~is_grouped).tolist()
    is_parallel = is_parsed & ~has_other_words  # the words of the two sides correspond one to one
    for sentence in mismatches:
        is_parallel[sentence] = are_respelled(gold.words.get_forms(sentence), test.words.get_forms(sentence))

    keep_gold, keep_test = _find_counted_words(gold.words, test.words, is_parallel, parameters)
    word_counts = gold.words.count_by_sentence(keep_gold)
    if has_groups := bool(is_grouped.any()):
        group_starts = find_group_starts(gold.words, test.words, is_grouped, unescape)
        gold, test = gold.merge_words(group_starts[0]), test.merge_words(group_starts[1])
        # A group counts on both sides if one of its gold words does.
        keep_gold = np.logical_or.reduceat(keep_gold, np.flatnonzero(group_starts[0]))
        keep_test = keep_test[group_starts[1]]
        keep_test[test.words.expand_to_words(is_grouped)] = keep_gold[gold.words.expand_to_words(is_grouped)]
    gold, test = (_select_counted(*side, parameters) for side in ((gold, keep_gold), (test, keep_test)))

    is_rejected = np.zeros(len(gold), bool)
    warnings = dict.fromkeys(np.flatnonzero(~is_parsed).tolist(), f"this sentence was not parsed, {_ALL_MISSED}")
    for sentence in mismatches:
        forms = gold.words.get_forms(sentence), test.words.get_forms(sentence)
        if not (difference := _describe_difference(*forms, is_same_word)):
            continue
        if is_parallel[sentence] or are_respelled(*forms):
            warnings[sentence] = f"this sentence is scored, though {difference}"
        else:
            warnings[sentence] = f"this sentence counts as not parsed, as {difference}, {_ALL_MISSED}"
            is_rejected[sentence] = True
    is_parsed &= ~is_rejected
    test = test.select_brackets(np.repeat(is_parsed, test.brackets.lengths))

    equalities = _add_function_tags(parameters.equal_labels, gold.brackets.labels.vocabulary)
    brackets = count_brackets(gold, test, equalities, labeled=parameters.labeled, is_nested=not has_groups)
    gold_counts, test_counts = gold.brackets.lengths, test.brackets.lengths
    columns = {
        "sentences": np.ones(len(gold), bool),
        "unparsed": ~is_parsed,
        "other_words": is_rejected,
        "complete_matches": is_parsed & (brackets.matched == gold_counts) & (brackets.matched == test_counts),
        "matched": brackets.matched,
        "gold": gold_counts,
        "test": test_counts,
        "crossing": brackets.crossing,
        "words": word_counts,
        "correct_tags": is_parsed
        * count_equal_tags(gold.words, test.words, create_comparison(parameters.equal_labels)),
    }
    counts = np.column_stack([columns[name] for name in _COUNT_NAMES])
    return TreeComparison(counts, is_parsed, warnings, gold, test, brackets.partners)


def are_respelled(gold: Sequence[str], test: Sequence[str]) -> bool:
    """Return whether two sentences have the same length, and at least half of their words differ at most in case."""
    if len(gold) != len(test):
        return False
    pairs = zip(gold, test, strict=True)
    return 2 * sum(normalize_form(left).lower() == normalize_form(right).lower() for left, right in pairs) >= len(gold)


def _find_counted_words(
    gold: WordColumns, test: WordColumns, is_parallel: BoolArray, parameters: Parameters
) -> tuple[BoolArray, BoolArray]:
    """Return the mask of each side's words that are not deleted. In parallel sentences, the gold tags decide.

    EVALB uses each side's own tags, and so loses a sentence over one mistagged punctuation mark.
    """
    keep_gold, keep_test = (~side.tags.apply(parameters.deleted_labels.__contains__) for side in (gold, test))
    gold_rows, test_rows = gold.expand_to_words(is_parallel), test.expand_to_words(is_parallel)
    if parameters.quote_labels:
        has_quote_tag = [side.tags.apply(parameters.quote_labels.__contains__) for side in (gold, test)]
        is_quote = has_quote_tag[0] & gold.forms.apply(REPAIRABLE_QUOTES.__contains__)
        keep_gold[gold_rows] |= is_quote[gold_rows] & (has_quote_tag[1] & keep_test)[test_rows]
    keep_test[test_rows] = keep_gold[gold_rows]
    return keep_gold, keep_test


def _select_counted(trees: FlatTrees, keep_words: BoolArray, parameters: Parameters) -> FlatTrees:
    """Remove the deleted words and brackets, and sort the function tags of each label."""
    deleted = parameters.deleted_labels
    deleted |= {label for label, equal_label in parameters.equal_labels if equal_label in deleted}

    def normalize_label(label: str) -> str | None:
        bare = get_category(label)
        return None if bare in deleted else "-".join([bare, *sorted(filter(None, label.removeprefix(bare).split("-")))])

    return trees.map_labels(normalize_label).select_words(keep_words)


def _add_function_tags(equalities: Equalities, labels: Iterable[str]) -> Equalities:
    """Extend `equalities` to the function tags in `labels`: if ADVP equals PRT, then ADVP-DIR equals PRT-DIR."""
    suffixes = {label.removeprefix(get_category(label)) for label in labels}
    return frozenset((left + suffix, right + suffix) for left, right in equalities for suffix in suffixes)


def _describe_difference(gold: list[str], test: list[str], is_same_word: StringComparison) -> str | None:
    for pair in zip_longest(gold, test, fillvalue=""):
        if not is_same_word(*pair):
            gold_word, test_word = (repr(word) if word else "no more words" for word in pair)
            return f"its words differ: gold has {gold_word} where test has {test_word}"
    return None
