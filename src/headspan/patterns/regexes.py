"""Regular expressions as Java reads them, since Tregex is written in Java."""

import math

import regex

from headspan.patterns.errors import RunawayError
from headspan.patterns.java_regex import RegexSyntaxError, translate_regex

TIMEOUT_SECONDS = 1.0


class Regex:
    """What stands between a pattern's slashes.

    Args:
        text: The expression.
        max_size: The limit on `size`, which bounds the time and memory of its compilation.

    Raises:
        RegexSyntaxError: It is malformed, unsupported or too large.
    """

    def __init__(self, text: str, max_size: float = math.inf) -> None:
        self.text, (translation, self.size) = text, translate_regex(text)
        if self.size > max_size:
            raise RegexSyntaxError("the pattern's expressions are too large once their repeats are written out")
        try:
            self._compiled = regex.compile(translation, regex.VERSION1)  # which has nested classes
        except regex.error as error:
            raise RegexSyntaxError(str(error).partition(" at position")[0]) from None  # a position in the translation
        self.groups = self._compiled.groups

    def search(self, label: str) -> regex.Match[str] | None:
        try:
            return self._compiled.search(label, timeout=TIMEOUT_SECONDS)
        except (TimeoutError, MemoryError):
            raise RunawayError(
                f"the regular expression /{self.text}/ was stopped after {TIMEOUT_SECONDS:g} s on {label[:40]!r}; "
                "the usual cause is a repeat inside a repeat, as in (a|aa)+"
            ) from None
