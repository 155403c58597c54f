"""Detecting paragraph breaks from layout: blank lines, headings, list items and unwrapped lines."""

import regex

from headspan.text.language import Language

_BLANK = regex.compile(r"[\p{Z}\p{Cc}\p{Cf}]*")
_EMAIL_HEADERS = ("From: ", "To: ", "Cc: ", "Date: ", "Subject: ")
# A Markdown heading, a horizontal rule, an empty quoted line, a table row, or an email header.
_STANDALONE_LINE = regex.compile(
    rf"\s*(?:#{{1,6}}\s|(?:[-=_*] ?){{3,}}\s*$|>[>\s]*$|\|.*\|\s*$|{'|'.join(_EMAIL_HEADERS)})"
)
_LIST_ITEM = regex.compile(r"\s*(?:[-*+•◦▪‣]|(?<counted>\d{1,2}[.)]|\(?[a-z]\)|[a-z]\.|\(\d{1,2}\)|–))\s+\S")
_WORD_END = regex.compile(r"[\p{L}\p{N}\p{M}]")
_INNER_SENTENCE_END = regex.compile(r"\p{Ll}{3}[.!?]\s")
_MAX_HEADING_LENGTH = 12  # words
_MAX_WRAP_WIDTH = 140  # characters
_MAX_WIDTH_VARIATION = 20  # characters by which wrapped lines differ


def is_blank(line: str) -> bool:
    """Return whether `line` has only whitespace, control and format characters."""
    return not line[:1].isalpha() and _BLANK.fullmatch(line) is not None


def is_paragraph_end(previous: str, line: str, following: str, language: Language) -> bool:
    """Decide whether a line break ends a paragraph, rather than wrapping it.

    Args:
        previous: The line before `line`, or an empty string if `line` starts a paragraph.
        line: The line before the break.
        following: The line after the break.
        language: The word lists of the text's language.

    Returns:
        Whether no sentence continues from `line` into `following`.
    """
    if is_blank(following) or _is_standalone(line) or _is_standalone(following):
        return True
    previous, line, following = previous.strip(), line.strip(), following.strip()
    if not following[:2].isalpha() and (item := _LIST_ITEM.match(following)):
        return not item["counted"] or bool(_LIST_ITEM.match(line)) or line[-1:] in ".!?:"  # else it may be wrapped
    if _is_unwrapped(previous, line, following, language):
        return True
    if line[-1] in ".!?":
        return False
    starts_sentence = not previous or previous.rstrip("\"'”’)").endswith((".", "!", "?"))
    return starts_sentence and _is_heading(line, following, language)


def _is_standalone(line: str) -> bool:
    return line.startswith(_EMAIL_HEADERS) if line[:1].isalpha() else _STANDALONE_LINE.match(line) is not None


def _is_unwrapped(previous: str, line: str, following: str, language: Language) -> bool:
    """Detect text with one paragraph per line, by a line that exceeds `_MAX_WRAP_WIDTH`."""
    longest_line = line if len(line) >= len(following) else following
    if len(longest_line) <= _MAX_WRAP_WIDTH or longest_line.count(" ") < _MAX_WIDTH_VARIATION:
        return False
    if line[-1] in ",-" or line.rsplit(maxsplit=1)[-1] in language.linking:
        return False
    return abs(len(line) - len(following)) > _MAX_WIDTH_VARIATION and (
        not previous or abs(len(line) - len(previous)) > _MAX_WIDTH_VARIATION
    )


def _is_heading(line: str, following: str, language: Language) -> bool:
    """Detect a heading: a few words before a sentence starter, or a short line before a capitalized word."""
    words, next_word = line.split(), following.split()[0].lstrip("\"'“‘(")
    if len(words) > _MAX_HEADING_LENGTH or words[-1] in language.linking or _INNER_SENTENCE_END.search(line):
        return False
    ends_in_word = _WORD_END.match(line[-1]) is not None
    if next_word in language.starters:
        return ends_in_word or line[-1] == ")" or (line[-1] == "," and words[0] in language.greetings)
    is_short_line = len(line) + len(next_word) < 0.75 * len(following)
    return is_short_line and ends_in_word and next_word[:1].isupper()
