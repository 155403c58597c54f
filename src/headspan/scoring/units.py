"""Aligning the sentences of two sides by their text, for `score --align`.

JP-EVALB compares only the length of each side's last sentence, and can lose the alignment. This compares the text.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from rapidfuzz.distance import Levenshtein

from headspan.trees import normalize_form

_MAX_SKIPPED_SENTENCES = 200  # in the search for text that both sides have
_MAX_JOINED_SENTENCES = 3  # of one side, in a unit whose texts differ
_MAX_EDIT_RATE = 0.25  # edits per character, up to which two texts are similar


class AlignedUnit(NamedTuple):
    """The indices of gold and test sentences that correspond. A side that lacks the other's text has none."""

    gold: range
    test: range
    text: Literal["same", "similar", "different"]


def find_units(gold: Sequence[Sequence[str]], test: Sequence[Sequence[str]]) -> Iterator[AlignedUnit]:
    """Divide both sides into units, each of which ends where both end a sentence at the same position in the text.

    Args:
        gold: The words of each gold sentence.
        test: The words of each test sentence.
    """
    texts = _SentenceTexts(*(["".join(map(normalize_form, words)).lower() for words in side] for side in (gold, test)))
    start = 0, 0
    while start != (len(gold), len(test)):
        if end := texts.find_unit_end(*start):
            yield AlignedUnit(range(start[0], end[0]), range(start[1], end[1]), "same")
        else:
            end = texts.find_next_agreement(*start)
            yield from texts.align_different(range(start[0], end[0]), range(start[1], end[1]))
        start = end


class _SentenceTexts(NamedTuple):
    """The text of each sentence, in lower case and without spaces."""

    gold: list[str]
    test: list[str]

    def find_unit_end(self, gold_index: int, test_index: int) -> tuple[int, int] | None:
        """Return the end of the unit that starts at these indices, or None if its two texts differ."""
        gold_text, test_text = "", ""
        while True:
            if len(gold_text) <= len(test_text) and gold_index < len(self.gold):
                gold_text, gold_index = gold_text + self.gold[gold_index], gold_index + 1
            elif len(test_text) < len(gold_text) and test_index < len(self.test):
                test_text, test_index = test_text + self.test[test_index], test_index + 1
            else:
                return None
            if gold_text == test_text:
                return gold_index, test_index
            if not (gold_text.startswith(test_text) or test_text.startswith(gold_text)):
                return None

    def find_next_agreement(self, gold_start: int, test_start: int) -> tuple[int, int]:
        """Return the nearest indices from which the texts are the same again, or else the limits of the search."""
        gold_end = min(gold_start + _MAX_SKIPPED_SENTENCES, len(self.gold))
        test_end = min(test_start + _MAX_SKIPPED_SENTENCES, len(self.test))
        for index_sum in range(gold_start + test_start + 1, gold_end + test_end):
            for gold_index in range(max(gold_start, index_sum - test_end), min(gold_end, index_sum - test_start) + 1):
                if self.find_unit_end(gold_index, index_sum - gold_index):
                    return gold_index, index_sum - gold_index
        return gold_end, test_end

    def align_different(self, gold: range, test: range) -> Iterator[AlignedUnit]:
        """Divide two ranges of sentences whose texts differ into units."""
        while gold and test:
            if similar := self._find_most_similar(gold, test):
                yield from _list_gold_only_units(range(gold.start, similar.gold.start), test[:0])
            unit = similar or AlignedUnit(gold[:1], test[:1], "different")
            yield unit
            gold, test = range(unit.gold.stop, gold.stop), range(unit.test.stop, test.stop)
        yield from _list_gold_only_units(gold, test)
        if test:
            yield AlignedUnit(gold, test, "different")

    def _find_most_similar(self, gold: range, test: range) -> AlignedUnit | None:
        """Return the best match for the first sentences of `test`, possibly after some that only `gold` has."""
        best_unit, min_edits, counts = None, float("inf"), range(1, _MAX_JOINED_SENTENCES + 1)
        for skipped_count, gold_count, test_count in product(range(_MAX_JOINED_SENTENCES + 1), counts, counts):
            unit = AlignedUnit(gold[skipped_count : skipped_count + gold_count], test[:test_count], "similar")
            gold_text = "".join(self.gold[index] for index in unit.gold)
            edits = Levenshtein.distance(gold_text, "".join(self.test[index] for index in unit.test))
            if edits < min_edits and edits <= _MAX_EDIT_RATE * len(gold_text):
                best_unit, min_edits = unit, edits
        return best_unit


def _list_gold_only_units(gold: range, empty_test: range) -> list[AlignedUnit]:
    return [AlignedUnit(range(index, index + 1), empty_test, "different") for index in gold]
