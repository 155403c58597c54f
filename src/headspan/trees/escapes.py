"""Escapes for the characters that bracket notation cannot contain, and normalization of word forms."""

import re
from functools import lru_cache

NO_BREAK_SPACE = "\u00a0"
STTS_BRACKET_TAG = "$LRB"
"""The spelling of the German tag `$(`, which bracket notation cannot hold."""

_SPACE_ESCAPES = str.maketrans(dict.fromkeys(" \t\n\r\f\v", NO_BREAK_SPACE))
_ESCAPES = {ord("("): "-LRB-", ord(")"): "-RRB-", **_SPACE_ESCAPES}
_CHARACTERS = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "\\/": "/",
    "\\*": "*",
    NO_BREAK_SPACE: " ",
}
_ESCAPED = re.compile("|".join(map(re.escape, _CHARACTERS)))
_QUOTES = {"``": '"', "''": '"', "`": "'"}
_LINE_BREAK_HYPHEN = re.compile(r"(?<=\w)-\s+(?=\w)")
_STRAIGHT_QUOTES = str.maketrans("“”‘’´ʼ`", "\"\"'''''")
_JOINER = re.compile(r"(?P<space>(?<=[^\W_])_(?=[^\W_]))|(?<=[^\s_])_(?=[^\s_])")
_ITALICS = re.compile(r"^_{1,2}(?=[^\W_])|(?<=[^\W_])_{1,2}$")


@lru_cache(maxsize=20_000)
def escape(text: str) -> str:
    """Escape the parentheses and ASCII white space of the word or label `text`. This is idempotent."""
    return text.translate(_ESCAPES)


def needs_escape(text: str) -> bool:
    """Return whether `escape` changes `text`."""
    return any(chr(code) in text for code in _ESCAPES)


def escape_spaces(text: str) -> str:
    """Replace each ASCII white space character in `text` by a no-break space."""
    return text.translate(_SPACE_ESCAPES)


def unescape_parentheses(word: str) -> str:
    """Replace `-LRB-` and `-RRB-` in `word` by parentheses, and leave the other escapes."""
    return word.replace("-LRB-", "(").replace("-RRB-", ")")


def unescape(word: str) -> str:
    """Undo the treebank escapes in `word`: `-LRB-` becomes `(`, and a Penn Treebank quote a straight quote."""
    return _QUOTES.get(word) or _ESCAPED.sub(lambda match: _CHARACTERS[match[0]], word)


def join_multiword(multiword: str) -> str:
    """Join the words of `multiword` with underscores, as treebanks do.

    >>> join_multiword("parce qu'")
    "parce_qu'"
    """
    return multiword.replace(" ", "_")


def split_multiword(multiword: str) -> str:
    """Convert a treebank's `multiword` token to its spelling in raw text.

    >>> split_multiword("parce_qu'"), split_multiword("jusqu'_à_ce_que")
    ("parce qu'", "jusqu'à ce que")
    """
    return _JOINER.sub(lambda joiner: " " if joiner["space"] else "", multiword)


@lru_cache(maxsize=20_000)
def normalize_form(word: str) -> str:
    """Normalize `word` for a model, so that typography does not affect the parse.

    Returns:
        The word without escapes, hyphenation at a line break or underscores for italics, and with straight quotes.
    """
    return _ITALICS.sub("", _LINE_BREAK_HYPHEN.sub("", unescape(word))).translate(_STRAIGHT_QUOTES)
