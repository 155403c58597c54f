"""JP-EVALB's alignment of two segmentations of one text into sentences and words (Jo, Park & Park 2024)."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from headspan.columns import BoolArray, Int32Array
from headspan.errors import UsageError
from headspan.scoring.brackets import WordColumns
from headspan.scoring.matching import find_different_sentences, list_sentence_keys

_NORMALIZED_WORDS = {"''": '"', "``": '"', "`": "'", "ca": "can", "wo": "will", "n't": "not"}
_MAX_EDIT_RATE = 0.15  # edits per character of the gold sentence, up to which two sentences are similar
_MAX_REPEATED_LOOKAHEAD = 100  # similar sentences


class _SentenceText:
    """The measures of one sentence that the alignment compares."""

    def __init__(self, words: Sequence[str]) -> None:
        self._text = " ".join(words).lower()
        self.length = len(self._text)

    @cached_property
    def normalized(self) -> str:
        words = self._text.split(" ")
        return "".join(map(_NORMALIZED_WORDS.get, words, words))


class _SentenceCursor:
    """An index into one side's sentences, whose batches are read only as far as the alignment looks ahead."""

    def __init__(self, batches: Iterable[WordColumns]) -> None:
        self._unread, self._read_count = iter(batches), 0
        self._batches = deque[tuple[int, WordColumns]]()  # each with the index of its first sentence
        self._texts: dict[int, _SentenceText] = {}
        self.index = 0

    def peek(self, distance: int = 0) -> _SentenceText | None:
        """Return the sentence at `distance` from the cursor, or None if the side ends before it."""
        if (index := self.index + distance) not in self._texts:
            while index >= self._read_count:
                if (batch := next(self._unread, None)) is None:
                    return None
                self._batches.append((self._read_count, batch))
                self._read_count += len(batch)
            start, batch = next(item for item in reversed(self._batches) if item[0] <= index)
            self._texts[index] = _SentenceText(batch.get_forms(index - start))
        return self._texts[index]

    def pop(self) -> _SentenceText:
        self.peek()
        self.index += 1
        return self._texts.pop(self.index - 1)

    def get_batch_rest(self) -> WordColumns:
        """Return the sentences from the cursor to the end of its batch, and release the earlier ones."""
        while len(self._batches) > 1 and self._batches[1][0] <= self.index:
            self._batches.popleft()
        self._texts = {index: text for index, text in self._texts.items() if index >= self.index}
        start, batch = self._batches[0]
        return batch[self.index - start :]


def align_sentences(
    gold_batches: Iterable[WordColumns], test_batches: Iterable[WordColumns]
) -> Iterator[tuple[Int32Array, Int32Array]]:
    """Divide both sides into units: the fewest sentences of each side that have the same text.

    Yields:
        Consecutive batches of units. For each side, `[unit_count + 1]` has the offsets of the units among the sentences
        of this batch. Trailing sentences without words are in no unit.

    Raises:
        UsageError: If one side has more text than the other, or if their last sentences never align.
    """
    gold, test = _SentenceCursor(gold_batches), _SentenceCursor(test_batches)
    lookahead = _Lookahead(gold, test)
    while gold.peek() and test.peek():
        gold_words, test_words = gold.get_batch_rest(), test.get_batch_rest()
        count = min(len(gold_words), len(test_words))
        if find_different_sentences(gold_words[:count], test_words[:count]).any():
            yield _consume_batch(gold, test, lookahead, *list_sentence_keys(gold_words, test_words))
        else:
            gold.index, test.index = gold.index + count, test.index + count
            offsets = np.arange(count + 1, dtype=np.int32)
            yield offsets, offsets
    for name, cursor in ("gold", gold), ("test", test):
        while (sentence := cursor.peek()) and not sentence.length:  # trailing blank lines
            cursor.pop()
        if cursor.peek():
            raise UsageError(f"the {name} file continues at sentence {cursor.index + 1:,}, but the other has ended")


class _Lookahead:
    """Decides whether similar sentences agree: they do if equal ones, or the ends of both files, follow them."""

    def __init__(self, gold: _SentenceCursor, test: _SentenceCursor) -> None:
        self._gold, self._test = gold, test
        self._failures: dict[int, int] = {}  # by gold index minus test index, the gold sentence at which a run failed
        self._max_failure = -1

    def count_agreeing(self) -> int:
        """Return how many of the next sentences agree, counting the end of both files as one.

        To keep the time linear, a run that has failed is not followed again, and a parallel one only up to a limit.
        """
        gold, test, distance = self._gold, self._test, 0
        if self._failures.get(shift := gold.index - test.index, -1) >= gold.index:
            return 0
        while (gold_text := gold.peek(distance)) and (test_text := test.peek(distance)):
            distance += 1
            if gold_text.normalized == test_text.normalized:
                return distance
            if not _is_similar(gold_text.normalized, test_text.normalized):
                break
            if distance == _MAX_REPEATED_LOOKAHEAD and gold.index + distance < self._max_failure:
                return distance
        else:
            if not (gold.peek(distance) or test.peek(distance)):
                return distance + 1
        self._failures[shift] = gold.index + distance - 1
        self._max_failure = max(self._max_failure, self._failures[shift])
        return 0


def _consume_batch(
    gold: _SentenceCursor, test: _SentenceCursor, lookahead: _Lookahead, gold_keys: list[bytes], test_keys: list[bytes]
) -> tuple[Int32Array, Int32Array]:
    """Advance both cursors by units until one has passed all of its keys. Returns the offsets of the units."""
    gold_base, test_base, gold_offsets, test_offsets = gold.index, test.index, [0], [0]
    while (max_count := min(len(gold_keys) - gold_offsets[-1], len(test_keys) - test_offsets[-1])) > 0:
        gold_start, test_start, count = gold_offsets[-1], test_offsets[-1], 0
        while count < max_count and gold_keys[gold_start + count] == test_keys[test_start + count]:
            count += 1
        if not count and (count := lookahead.count_agreeing()) and not gold.peek(count - 1):
            count -= 1  # the end of both files is no sentence
        if count:
            gold.index, test.index = gold.index + count, test.index + count
            gold_offsets += range(gold_start + 1, gold_start + count)
            test_offsets += range(test_start + 1, test_start + count)
        else:
            _consume_unit(gold, test, lookahead)
        gold_offsets.append(gold.index - gold_base)
        test_offsets.append(test.index - test_base)
    return np.array(gold_offsets, np.int32), np.array(test_offsets, np.int32)


def _consume_unit(gold: _SentenceCursor, test: _SentenceCursor, lookahead: _Lookahead) -> None:
    """Advance both cursors past a unit whose first sentences disagree."""
    gold_number, test_number = gold.index + 1, test.index + 1
    gold_texts, test_texts = [gold.pop()], [test.pop()]
    while not lookahead.count_agreeing() and gold_texts[-1].length != test_texts[-1].length:
        if gold.peek() and (gold_texts[-1].length < test_texts[-1].length or not test.peek()):
            gold_texts.append(gold.pop())
        else:
            test_texts.append(test.pop())
    if len(gold_texts) + len(test_texts) > 2 and not gold.peek() and not test.peek():
        joined = ("".join(text.normalized for text in texts) for texts in (gold_texts, test_texts))
        if not _is_similar(*joined):
            location = f"gold sentence {gold_number:,} and test sentence {test_number:,}"
            raise UsageError(f"the files have different texts from {location} on")


def _is_similar(gold: str, test: str) -> bool:
    max_edits = int(_MAX_EDIT_RATE * len(gold) + 1e-9)
    return Levenshtein.distance(gold, test, score_cutoff=max_edits) <= max_edits


def find_group_starts(
    gold: WordColumns, test: WordColumns, sentence_mask: BoolArray, normalize: Callable[[str], str] = str
) -> tuple[BoolArray, BoolArray]:
    """Align the words of the sentences in `sentence_mask`, after applying `normalize` to each.

    Returns:
        For each side, `[word_count]`, whether the word starts a group. Every word of the other sentences does.
    """
    sides, masks = (gold, test), (np.ones(len(gold.forms), bool), np.ones(len(test.forms), bool))
    for sentence in np.flatnonzero(sentence_mask).tolist():
        groups = align_words(*([*map(normalize, side.get_forms(sentence))] for side in sides))
        for side, mask, indices in zip(sides, masks, groups, strict=True):
            mask[side.get_rows(sentence)][1:] = [left != right for left, right in pairwise(indices)]
    return masks


def align_words(gold: Sequence[str], test: Sequence[str]) -> tuple[Sequence[int], Sequence[int]]:
    """Return the index of each word's group, for both sides. A group is the fewest words that have the same text."""
    if gold == test or not gold or not test:
        return range(len(gold)), range(len(test))
    left, right, group = _WordQueue(gold), _WordQueue(test), -1
    while left.next and right.next:
        group += 1
        is_open = left.assign_next(group) != right.assign_next(group)
        while is_open and left.next and right.next and left.next != right.next and left.length != right.length:
            (left if left.length > right.length else right).assign_next(group)
    for side in left, right:  # the remaining words join the last group
        while side.next:
            side.assign_next(group)
    return left.groups, right.groups


class _WordQueue:
    """One side's words that have no group yet. `length` is their total number of characters."""

    def __init__(self, words: Sequence[str]) -> None:
        self._pending = deque(word.lower() or " " for word in words)
        self.length = sum(map(len, self._pending))
        self.groups: list[int] = []

    @property
    def next(self) -> str | None:
        return self._pending[0] if self._pending else None

    def assign_next(self, group: int) -> str:
        self.groups.append(group)
        self.length -= len(self._pending[0])
        return self._pending.popleft()
