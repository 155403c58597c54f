"""Multiword expressions that a treebank treats as one token, such as French "parce que" in Sequoia."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from headspan.columns import Strings
from headspan.trees import normalize_form

_Offsets = NDArray[np.int64]


class MultiwordJoiner:
    """Merges the tokens of multiword `expressions`, whose words are separated by `_`."""

    def __init__(self, expressions: Iterable[str]) -> None:
        self._expressions = {tuple(expression.split("_")) for expression in expressions}
        self._first_words, self._second_words = ({words[index] for words in self._expressions} for index in (0, 1))
        self._max_length = max(map(len, self._expressions))

    def join_tokens(
        self, text: str, text_starts: _Offsets, words: Strings, starts: _Offsets, ends: _Offsets
    ) -> tuple[Strings, _Offsets, _Offsets]:
        """Merge the tokens of each expression, preferring the leftmost longest match.

        The arguments are the fields of `Tokens`. The result has the new `words`, `starts` and `ends`.
        """
        keys = words.map(lambda word: normalize_form(word).lower())
        is_first, is_second = (keys.apply(group.__contains__) for group in (self._first_words, self._second_words))
        candidates = np.flatnonzero(is_first[:-1] & is_second[1:])
        limits = starts.searchsorted(text_starts)[text_starts.searchsorted(starts[candidates], "right")]
        forms, vocabulary = keys.to_list(), list(words.vocabulary)
        codes, ends, is_kept, next_index = words.codes.copy(), ends.copy(), np.ones(len(words), bool), 0
        for index, limit in zip(candidates.tolist(), limits.tolist(), strict=True):
            window = tuple(forms[index : min(index + self._max_length, limit)])
            size = next((size for size in range(len(window), 1, -1) if window[:size] in self._expressions), 0)
            if size and index >= next_index:
                next_index = index + size
                codes[index], ends[index] = len(vocabulary), ends[next_index - 1]
                vocabulary.append(text[starts[index] : ends[index]])
                is_kept[index + 1 : next_index] = False
        return Strings(codes[is_kept], vocabulary), starts[is_kept], ends[is_kept]
