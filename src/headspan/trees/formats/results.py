"""What the readers that go line by line yield, and the attribution of undecodable lines to trees."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from headspan.errors import FileError
from headspan.files import UNDECODABLE, OverlongLine, format_encoding_error
from headspan.trees.formats.graphs import GraphTree
from headspan.trees.tree import Tree


class TreeRecord(NamedTuple):
    """One row of a treebank file.

    Attributes:
        line: The line on which it starts.
        tree: The tree or its text, or None for a blank line.
        id: The file's name for the sentence, if it has one.
    """

    line: int
    tree: Tree | GraphTree | str | None
    id: str | None = None


TreeResult = TreeRecord | FileError
"""An error is yielded and not raised, so that the trees after a malformed one are still read."""


def catch_file_error(read_record: Callable[..., TreeRecord], *arguments: object) -> TreeResult:
    """Return `read_record(*arguments)`, or the `FileError` that it raises."""
    try:
        return read_record(*arguments)
    except FileError as error:
        return error


class DecodeErrorTracker:
    """Tracks the lines of a file that did not decode or were too long, so that each invalidates only its own tree."""

    def __init__(self, file: str, encoding: str) -> None:
        self._file, self._encoding, self._bad_lines = file, encoding, deque[tuple[int, str]]()

    def track_lines(self, lines: Iterable[str], first_line: int = 1) -> Iterator[str]:
        """Pass `lines` through, without byte-order marks, and record the bad ones."""
        for number, line in enumerate(lines, first_line):
            if line.isascii():
                yield line
                continue
            if UNDECODABLE.search(line):
                self._bad_lines.append((number, line))
            yield line.removeprefix("\ufeff")  # concatenating files leaves their byte-order marks inside

    def insert_errors(self, results: Iterable[TreeResult]) -> Iterator[TreeResult]:
        """Replace each result that has a bad line by an error.

        Undecodable bytes outside any tree are ignored. An overlong line is always an error, as it may contain trees.
        """
        for result in results:
            if self._bad_lines:
                yield from self._report_lines_before(result.line or 0)
            is_corrupt = self._bad_lines and self._is_corrupt(result)
            yield self._create_error(*self._bad_lines.popleft()) if is_corrupt else result
        yield from self._report_lines_before(math.inf)

    def _report_lines_before(self, end_line: float) -> Iterator[FileError]:
        while self._bad_lines and self._bad_lines[0][0] < end_line:
            number, line = self._bad_lines.popleft()
            if isinstance(line, OverlongLine):
                yield self._create_error(number, line)

    def _is_corrupt(self, result: TreeResult) -> bool:
        if isinstance(result, FileError):
            return result.line == self._bad_lines[0][0]
        return UNDECODABLE.search(f"{result.id} {result.tree}") is not None

    def _create_error(self, number: int, line: str) -> FileError:
        message = line.error_message if isinstance(line, OverlongLine) else format_encoding_error(self._encoding)
        return FileError(self._file, number, message)
