"""Scores for Universal Dependencies, as the CoNLL 2018 shared task counts them.

The two sides may split one text into different sentences and words. Each item is therefore identified by its character
offsets in that text, with the spaces removed.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from rapidfuzz.distance import Prefix

from headspan.errors import UsageError
from headspan.reports import Table, to_percentage
from headspan.trees import UD, Span
from headspan.trees.dependencies import iterate_tokens

_INVISIBLE_CATEGORIES = ("Zs", "Zl", "Zp", "Cc", "Cf")
_UNKNOWN_UPOS = "X"
_PREVIEW_LENGTH = 20
_UNIVERSAL_FEATURES = frozenset(
    {"PronType", "NumType", "Poss", "Reflex", "Foreign", "Abbr", "Gender", "Animacy", "Number", "Case", "Definite"}
    | {"Degree", "VerbForm", "Mood", "Tense", "Aspect", "Voice", "Evident", "Polarity", "Person", "Polite"}
)
_TITLES = {"upos": "UPOS", "feats": "Features", "lemma": "Lemmas", "uas": "UAS", "las": "LAS"}


class UDSentence(NamedTuple):
    """A sentence's syntactic words, and their `ud`, which is None if it was not parsed.

    `multiword` has, by its first word, the form and number of words of each multiword token, such as `du` for `de le`.
    """

    words: Sequence[str]
    ud: UD | None = None
    multiword: Mapping[int, tuple[str, int]] = MappingProxyType({})
    lemmas: Sequence[str | None] | None = None
    features: Sequence[str | None] | None = None

    def iterate_tokens(self) -> Iterator[tuple[str, range]]:
        """Yield the form of each token, with the indices of its words."""
        return iterate_tokens(self.words, self.multiword)


class MatchCounts(NamedTuple):
    """The numbers of `correct`, `gold` and `test` items, and the percentages derived from them."""

    correct: int
    gold: int
    test: int

    @property
    def precision(self) -> float:
        return to_percentage(self.correct, self.test)

    @property
    def recall(self) -> float:
        return to_percentage(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return to_percentage(2 * self.correct, self.gold + self.test)


@dataclass(frozen=True)
class DependencyScore:
    """The scores of a parser's Universal Dependencies.

    `uas` counts the words that have the correct governor, and `las` those that also have the correct relation.

    The words of the `unparsed` sentences are all wrong in `upos`, `uas` and `las`.

    `feats` counts the words whose universal features are all correct. In `lemma`, any lemma is correct for a gold word
    that has none. Each of the two is None if one side has no such annotation at all.
    """

    tokens: MatchCounts
    sentences: MatchCounts
    words: MatchCounts
    upos: MatchCounts
    uas: MatchCounts
    las: MatchCounts
    unparsed: int
    feats: MatchCounts | None = None
    lemma: MatchCounts | None = None

    def _get_metrics(self) -> dict[str, MatchCounts]:
        return {name: metric for name in ("tokens", "sentences", "words", *_TITLES) if (metric := getattr(self, name))}

    def to_dict(self) -> dict[str, Any]:
        """Return each metric's F1 under its name, and its other values under `details`."""
        metrics = self._get_metrics()
        details = {
            name: {"precision": metric.precision, "recall": metric.recall, **metric._asdict()}
            for name, metric in metrics.items()
        }
        scores = {name: metric.f1 for name, metric in metrics.items()}
        return scores | {
            "feats": scores.get("feats"),
            "lemma": scores.get("lemma"),
            "unparsed": self.unparsed,
            "details": details,
        }

    def to_table(self) -> Table:
        """Return a row for each metric."""
        rows = [
            (_TITLES.get(name, name.title()), metric.f1, metric.precision, metric.recall, *metric)
            for name, metric in self._get_metrics().items()
        ]
        return Table(["Measure", "F1", "Precision", "Recall", "Correct", "Gold", "Test"], rows)

    def __str__(self) -> str:
        return str(self.to_table())


def score_dependencies(gold: Iterable[UDSentence], test: Iterable[UDSentence]) -> DependencyScore:
    """Score the test sentences against the gold ones. A relation's subtype, as in `nmod:poss`, does not count.

    Raises:
        UsageError: If the two sides have different texts.
    """
    gold_text, test_text = _LocatedText(gold), _LocatedText(test)
    if gold_text.characters != test_text.characters:
        offset = Prefix.similarity(gold_text.characters, test_text.characters)
        gold_preview, test_preview = (
            side.characters[offset : offset + _PREVIEW_LENGTH] for side in (gold_text, test_text)
        )
        raise UsageError(f"the texts differ: gold continues with {gold_preview!r}, where test has {test_preview!r}")

    test_indices = dict(_align_words(gold_text.words, test_text.words))
    upos = uas = las = feats = lemma = 0
    for gold_index, test_index in test_indices.items():
        gold_word, word = gold_text.words[gold_index], test_text.words[test_index]
        if word.relation is not None:
            upos += word.upos == gold_word.upos
            feats += _select_universal_features(word.features) == _select_universal_features(gold_word.features)
            lemma += gold_word.lemma in (None, word.lemma)
            if word.governor == (None if gold_word.governor is None else test_indices.get(gold_word.governor, -1)):
                uas += 1
                las += word.relation == gold_word.relation
    totals = len(gold_text.words), len(test_text.words)
    return DependencyScore(
        tokens=_count_same_spans(gold_text.tokens, test_text.tokens),
        sentences=_count_same_spans(gold_text.sentences, test_text.sentences),
        words=MatchCounts(len(test_indices), *totals),
        upos=MatchCounts(upos, *totals),
        uas=MatchCounts(uas, *totals),
        las=MatchCounts(las, *totals),
        unparsed=test_text.unparsed,
        feats=MatchCounts(feats, *totals) if gold_text.has_features and test_text.has_features else None,
        lemma=MatchCounts(lemma, *totals) if gold_text.has_lemmas and test_text.has_lemmas else None,
    )


@lru_cache(maxsize=20_000)
def _select_universal_features(features: str | None) -> frozenset[str]:
    return frozenset(pair for pair in (features or "").split("|") if pair.partition("=")[0] in _UNIVERSAL_FEATURES)


@lru_cache(maxsize=20_000)
def remove_invisible_characters(text: str) -> str:
    """Return `text` without spaces and control characters, which belong to no token of raw text."""
    return "".join(character for character in text if unicodedata.category(character) not in _INVISIBLE_CATEGORIES)


class _LocatedWord(NamedTuple):
    """`start` and `end` are those of its token. `governor` is an index into all the words of its side."""

    form: str
    start: int
    end: int
    in_multiword: bool
    upos: str | None = None
    governor: int | None = None
    relation: str | None = None
    lemma: str | None = None
    features: str | None = None


class _LocatedText:
    """One side's sentences, tokens and words, with their offsets in its characters."""

    def __init__(self, sentences: Iterable[UDSentence]) -> None:
        self.sentences, self.tokens, self.words = list[Span](), list[Span](), list[_LocatedWord]()
        self.unparsed, forms, end = 0, [], 0
        for sentence in sentences:
            sentence_start, first_word = end, len(self.words)
            for form, indices in sentence.iterate_tokens():
                forms.append(remove_invisible_characters(form))
                start, end = end, end + len(forms[-1])
                self.tokens.append((start, end))
                in_multiword = indices.start in sentence.multiword
                for index in indices:
                    word = sentence.words[index] if in_multiword else forms[-1]
                    annotation = _get_annotation(sentence, index, first_word)
                    self.words.append(_LocatedWord(word.lower(), start, end, in_multiword, *annotation))
            self.sentences.append((sentence_start, end))
            self.unparsed += sentence.ud is None
        self.characters = "".join(forms)
        self.has_lemmas = any(word.lemma is not None for word in self.words)
        self.has_features = any(word.features is not None for word in self.words)


def _get_annotation(sentence: UDSentence, index: int, first_word: int) -> tuple[Any, ...]:
    if not (ud := sentence.ud):
        return ()
    governor = ud.governors[index]
    return (
        ud.upos[index] or _UNKNOWN_UPOS,
        None if governor is None else first_word + governor,
        ud.relations[index].partition(":")[0],
        *(values[index] if values else None for values in (sentence.lemmas, sentence.features)),
    )


def _count_same_spans(gold: list[Span], test: list[Span]) -> MatchCounts:
    return MatchCounts(len(set(gold) & set(test)), len(gold), len(test))


def _align_words(gold: list[_LocatedWord], test: list[_LocatedWord]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of words with the same characters or, around multiword tokens, the same form and order."""
    gold_index = test_index = 0
    while gold_index < len(gold) and test_index < len(test):
        if gold[gold_index].in_multiword or test[test_index].in_multiword:
            gold_range, test_range = _find_multiword_ranges(gold, test, gold_index, test_index)
            common = _find_common_subsequence(
                [gold[index].form for index in gold_range], [test[index].form for index in test_range]
            )
            yield from ((gold_range[left], test_range[right]) for left, right in common)
            gold_index, test_index = gold_range.stop, test_range.stop
        elif (gold[gold_index].start, gold[gold_index].end) == (test[test_index].start, test[test_index].end):
            yield gold_index, test_index
            gold_index, test_index = gold_index + 1, test_index + 1
        elif gold[gold_index].start <= test[test_index].start:
            gold_index += 1
        else:
            test_index += 1


def _find_multiword_ranges(
    gold: list[_LocatedWord], test: list[_LocatedWord], gold_index: int, test_index: int
) -> tuple[range, range]:
    """Return each side's words within the multiword token at these indices, and within all that overlap it."""
    first_token = gold[gold_index] if gold[gold_index].in_multiword else test[test_index]
    end = first_token.end
    # An ordinary word that starts before the token is not within it.
    gold_index += not gold[gold_index].in_multiword and gold[gold_index].start < first_token.start
    test_index += not test[test_index].in_multiword and test[test_index].start < first_token.start

    def is_within(words: list[_LocatedWord], index: int) -> bool:
        if index == len(words):
            return False
        return words[index].start < end if words[index].in_multiword else words[index].end <= end

    gold_start, test_start = gold_index, test_index
    while is_within(gold, gold_index) or is_within(test, test_index):
        if test_index == len(test) or (gold_index < len(gold) and gold[gold_index].start <= test[test_index].start):
            word, gold_index = gold[gold_index], gold_index + 1
        else:
            word, test_index = test[test_index], test_index + 1
        if word.in_multiword:
            end = max(end, word.end)
    return range(gold_start, gold_index), range(test_start, test_index)


def _find_common_subsequence(gold: list[str], test: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of a longest common subsequence. Ties affect the score, so they break as in CoNLL 2018."""
    lengths = [[0] * (len(test) + 1) for _ in range(len(gold) + 1)]  # for the suffixes from these indices
    for gold_index in reversed(range(len(gold))):
        for test_index in reversed(range(len(test))):
            paired = lengths[gold_index + 1][test_index + 1] + (gold[gold_index] == test[test_index])
            lengths[gold_index][test_index] = max(
                paired, lengths[gold_index + 1][test_index], lengths[gold_index][test_index + 1]
            )
    gold_index = test_index = 0
    while lengths[gold_index][test_index]:
        if gold[gold_index] == test[test_index]:
            yield gold_index, test_index
            gold_index, test_index = gold_index + 1, test_index + 1
        elif lengths[gold_index + 1][test_index] == lengths[gold_index][test_index]:
            gold_index += 1
        else:
            test_index += 1
