"""TOML files whose errors name the line of a key."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from headspan.errors import FileError
from headspan.files.names import PathName
from headspan.files.reading import read_lines

Key = Sequence[str | int]
"""The path of table keys and array indices to a value."""


def to_snake_case(key: str) -> str:
    """Return `key` with its hyphens replaced by underscores."""
    return key.replace("-", "_")


class TomlFile:
    """A parsed TOML file.

    Args:
        file: The path of the file.
        encoding: The encoding, or None for UTF-8.

    Raises:
        FileError: If the file is unreadable or is not valid TOML.
    """

    def __init__(self, file: PathName, encoding: str | None = None) -> None:
        self.path, self._lines = Path(file), list(read_lines(file, encoding))
        try:
            self.content = tomllib.loads("".join(self._lines))
        except tomllib.TOMLDecodeError as error:
            line = int(match[1]) if (match := re.search(r"at line (\d+)", str(error))) else len(self._lines)
            raise FileError(file, line, f"this is not valid TOML: {str(error).partition(' (at ')[0]}") from None

    def make_error(self, key: Key, message: str) -> FileError:
        """Create an error that is located at a key.

        `tomllib` records no positions, so this parses successively longer prefixes of the file.

        Args:
            key: The path to the invalid value.
            message: The description of the error.

        Returns:
            An error at the line that defines the longest prefix of `key`.
        """
        max_depth, line, start = 0, None, 1
        for end in range(1, len(self._lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                if (depth := _count_matching_parts(tomllib.loads("".join(self._lines[:end])), key)) > max_depth:
                    max_depth, line = depth, start
                start = end + 1
        return FileError(self.path, line, message)


def _count_matching_parts(content: Any, key: Key) -> int:
    for depth, part in enumerate(key):
        if isinstance(content, dict):
            content = {to_snake_case(name): value for name, value in content.items()}
        try:
            content = content[to_snake_case(part) if isinstance(part, str) else part]
        except (LookupError, TypeError):
            return depth
    return len(key)
