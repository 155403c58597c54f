"""Removing the markup in plain text: ANSI colour codes, as in logs, and Markdown emphasis, as chat models write it."""

import re
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

_Offsets = NDArray[np.int64]
_Spans = list[tuple[int, int]]

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,40}+[mK]")
_ASTERISKS = re.compile(r"\*+")
_OPENING_ASTERISKS = re.compile(r"""(?<![^\W_]|\\)\*{1,3}(?=[\w"'“‘«¿¡(\[`$€£#@])""")
_CLOSING_ASTERISKS = re.compile(r"(?<=[^\s\\])\*{1,3}(?![^\W_]|\*)")


def strip_markup(text: str) -> str:
    """Return `text` without its colour codes, and without paired asterisks around a word or a phrase.

    >>> strip_markup("The **old *red* pump** costs 2*3 or 4 * 5.")
    'The old red pump costs 2*3 or 4 * 5.'
    """
    return UnmarkedText(text).text if "\x1b" in text or "*" in text else text


class UnmarkedText:
    """The `text` of a string as `strip_markup` gives it, and the mapping back to the original offsets."""

    def __init__(self, marked: str) -> None:
        self.text, self._removals = marked, list[_Spans]()
        if "\x1b" in marked:
            self._remove_spans([code.span() for code in _COLOUR_CODE.finditer(marked)])
        if "*" in marked:
            self._remove_spans(_find_emphasis(self.text))

    def _remove_spans(self, spans: _Spans) -> None:
        if spans:
            starts, ends = zip(*spans, strict=True)
            self.text = "".join(self.text[end:start] for end, start in zip((0, *ends), (*starts, None), strict=True))
            self._removals.append(spans)

    def restore_offsets(self, starts: _Offsets, ends: _Offsets) -> tuple[_Offsets, _Offsets]:
        """Map the `starts` and `ends` of spans of `self.text` to the original, excluding markup at their edges."""
        for spans in reversed(self._removals):
            lengths = np.array([0, *accumulate(end - start for start, end in spans)])
            positions = np.array([start for start, _ in spans]) - lengths[:-1]
            starts = starts + lengths[positions.searchsorted(starts, "right")]
            ends = ends + lengths[positions.searchsorted(ends)]
        return starts, ends


def _find_emphasis(text: str) -> _Spans:
    """Return the span of each asterisk that has a partner, in order."""
    open_positions, positions = list[int](), list[int]()
    for run in _ASTERISKS.finditer(text):
        start, end = run.span()
        if len(open_positions) >= end - start and _CLOSING_ASTERISKS.match(text, start):
            positions += [*open_positions[start - end :], *range(start, end)]
            del open_positions[start - end :]
        elif _OPENING_ASTERISKS.match(text, start):
            open_positions += range(start, end)
    return [(position, position + 1) for position in sorted(positions)]
