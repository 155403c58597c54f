"""The records of a file that holds JSON lines, one JSON list or one JSON object."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from headspan.errors import FileError, UsageError
from headspan.files import OverlongLine

MAX_JSON = 50_000_000
"""The maximum number of characters in a JSON list, which unlike JSON lines is loaded at once."""


def decode_json(text: str) -> Any:
    """Return the value of the line `text`, or raise `UsageError` if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"this line is not JSON: {getattr(error, 'msg', error)}") from None


def detect_json_lines(lines: Iterable[str]) -> tuple[bool, Iterator[str]]:
    """Return whether the first non-blank of `lines` is a complete object, and an iterator over all of `lines`."""
    lines, peeked = iter(lines), [""]
    for line in lines:
        peeked.append(line)
        if line.strip():
            break
    return peeked[-1].startswith("{") and peeked[-1].rstrip().endswith("}"), chain(peeked[1:], lines)


def load_json_list(lines: Iterable[str], file: str) -> list[Any]:
    """Return the items of the JSON list in `lines`, or the only value if it is no list.

    Raises:
        FileError: The text is not JSON, or has more than `MAX_JSON` characters.
    """
    buffer, size = list[str](), 0
    for line in lines:
        buffer.append(line)
        if (size := size + len(line.strip())) > MAX_JSON or isinstance(line, OverlongLine):
            reason = (
                line.error_message
                if isinstance(line, OverlongLine)
                else f"the limit for JSON is {MAX_JSON:,} characters"
            )
            raise FileError(file, len(buffer), f"{reason}; JSON lines, with a record on each, have no such limit")
    try:
        content = json.loads("".join(buffer))
    except (ValueError, RecursionError) as error:
        message = f"this is not JSON: {getattr(error, 'msg', error)}"
        raise FileError(file, getattr(error, "lineno", None), message) from None
    return content if isinstance(content, list) else [content]
