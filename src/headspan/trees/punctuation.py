"""Classification of words as punctuation. It uses only their forms, as parsing has no gold tags."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from headspan.trees.escapes import normalize_form, unescape
from headspan.trees.tree import Tree

_WORD_SYMBOLS = frozenset("#%&*@§‰％＆")  # in Unicode, these are punctuation
_MIN_PUNCTUATION_FRACTION = 0.9  # of the words under a punctuation tag; real tags are noisy


@lru_cache(maxsize=20_000)
def is_unicode_punctuation(word: str) -> bool:
    """Return whether every character of `word` is in a Unicode punctuation category, and not a symbol like `%`."""
    return all(unicodedata.category(char)[0] == "P" and char not in _WORD_SYMBOLS for char in unescape(word))


@dataclass(frozen=True)
class Punctuation:
    """The set of forms that are punctuation in a treebank. Unicode categories decide for forms that are not listed.

    Attributes:
        tags: The part-of-speech tags of punctuation.
        marks: The forms that are punctuation.
        words: The forms that are punctuation in Unicode, but not in the treebank.

    Examples:
        >>> punctuation = Punctuation.learn([Tree.from_string("(NP (NNS dogs) (POS ') (NN food) (. .))")], tags=["."])
        >>> [word in punctuation for word in (".", "'", "food", "…")]
        [True, False, False, True]
    """

    tags: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    def __contains__(self, word: str) -> bool:
        is_punctuation = self._is_punctuation_by_form.get(normalize_form(word))
        return is_unicode_punctuation(word) if is_punctuation is None else is_punctuation

    @cached_property
    def _is_punctuation_by_form(self) -> dict[str, bool]:
        return dict.fromkeys(self.words, False) | dict.fromkeys(self.marks, True)

    @classmethod
    def learn(cls, trees: Iterable[Tree], tags: Iterable[str] | None = None) -> Self:
        """Classify each form as punctuation if most of its occurrences have a punctuation tag.

        Args:
            trees: The treebank.
            tags: The punctuation tags. The default is every tag of which 90% of the words are Unicode punctuation.

        Returns:
            The treebank's punctuation.
        """
        counts = Counter(pair for tree in trees for pair in zip(tree.tags(), tree.leaves(), strict=True))
        tags = _infer_punctuation_tags(counts) if tags is None else set(tags)
        votes: Counter[str] = Counter()
        for (tag, word), count in counts.items():
            votes[normalize_form(word)] += count if tag in tags else -count
        marks = [form for form, vote in votes.items() if vote > 0]
        words = [form for form, vote in votes.items() if vote <= 0 and is_unicode_punctuation(form)]
        return cls(tuple(sorted(tags)), tuple(sorted(marks)), tuple(sorted(words)))


def _infer_punctuation_tags(counts: Counter[tuple[str, str]]) -> set[str]:
    totals, punctuation_counts = Counter[str](), Counter[str]()
    for (tag, word), count in counts.items():
        totals[tag] += count
        punctuation_counts[tag] += count * is_unicode_punctuation(word)
    return {tag for tag, total in totals.items() if punctuation_counts[tag] >= _MIN_PUNCTUATION_FRACTION * total}
