"""Escaping user-supplied text for terminals and Markdown."""

import re

# A terminal interprets control and bidirectional characters, and some of them are invalid in XML.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~$]|&(?! )|(?<![^\W_])_|_(?![^\W_])|^[#=+-](?!\d)")


def escape_unprintable(text: str) -> str:
    """Return `text` with its control characters replaced by Python escape sequences."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with its Markdown syntax escaped."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", escape_unprintable(" ".join(text.split())))
