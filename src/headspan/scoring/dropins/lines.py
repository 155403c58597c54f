"""Reading the drop-in scorers' files, in which each line is one tree.

The shared scanner reads the lines on which it agrees with the original scorers. `parse_line` reads the others.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from headspan.columns import BoolArray, Strings, to_offsets
from headspan.errors import FileError
from headspan.files import UNDECODABLE, PathName, get_display_name, read_chunks
from headspan.files.reading import MAX_LINE_LENGTH, OverlongLine, decode_chunks, format_encoding_error, split_lines
from headspan.trees import TreeColumns
from headspan.trees.scanner import Scan, scan_brackets

_BLOCK_LENGTH = 2_000_000  # characters
_MAX_UNSCANNED_LINES = 64
_SPLIT_COUNT = 16
_MAX_WORD_SHOWN = 40
_OPEN, _SPACE, _NEWLINE = b"( \n"
_TOKEN = re.compile(r"\((?P<label>[^\s()]*+)(?:\s++(?P<word>[^\s()]*+)\s*+\))?|\)|(?P<stray>[^\s()]+)", re.ASCII)
# Unicode white space, a byte-order mark, a null or an undecodable byte.
_SPECIAL_CHARACTER = re.compile("[^\\S\t-\r]|[\ufeff\0\udc80-\udcff]")


class ParsedLine(NamedTuple):
    """The nodes of one line in preorder. A phrase's word is None. A line may have several roots."""

    labels: list[str]
    words: list[str | None]
    sizes: list[int]


@dataclass(frozen=True, eq=False)
class LineBatch:
    """Consecutive lines of a file.

    Attributes:
        trees: The nodes of each line, as they are written. A blank or malformed line has none.
        is_blank: Whether each line has only white space.
        errors: The reason why each line is malformed, if it is.
    """

    trees: TreeColumns
    is_blank: BoolArray
    errors: Strings

    def __len__(self) -> int:
        return len(self.is_blank)

    def __getitem__(self, lines: slice) -> "LineBatch":
        return LineBatch(self.trees[lines], self.is_blank[lines], self.errors[lines])


def parse_line(text: str) -> ParsedLine:
    """Parse one line as EVALB does: a label follows its bracket directly, and `(X )` is a leaf with an empty word.

    Raises:
        ValueError: If the brackets are unbalanced, or a word has no tag.
    """
    line, open_nodes = ParsedLine([], [], []), list[int]()
    for token in _TOKEN.finditer(text):
        label, word, stray = token.groups()
        if stray:
            raise ValueError(f"{stray[:_MAX_WORD_SHOWN]!r} is outside any (TAG word)")
        if label is not None:
            if word is None:
                open_nodes.append(len(line.labels))
            line.labels.append(label)
            line.words.append(word)
            line.sizes.append(1)
        elif open_nodes:
            node = open_nodes.pop()
            line.sizes[node] = len(line.labels) - node
        else:
            raise ValueError("a closing bracket has no opening bracket; each line must be one tree")
    if open_nodes:
        raise ValueError("a bracket is never closed; each line must be one tree")
    return line


def read_line_batches(file: PathName, encoding: str, normalize: Callable[[str], str] = str) -> Iterator[LineBatch]:
    """Stream the lines of `file` in batches.

    Args:
        file: The file, or `-` for standard input.
        encoding: Its encoding.
        normalize: Applied to the lines that `parse_line` reads, which include all that have Unicode white space.

    Raises:
        FileError: If a line is undecodable or too long. The lines before it are yielded first.
    """
    line_count = 0
    try:
        for block in _read_blocks(file, encoding):
            for batch in _parse_block(block, normalize, encoding):
                line_count += len(batch)
                yield batch
    except _UnreadableLineError as error:
        raise FileError(get_display_name(file), line_count + 1, str(error)) from None


class _UnreadableLineError(Exception):
    """The next line is not text."""


def _read_blocks(file: PathName, encoding: str) -> Iterator[str]:
    """Yield the text in blocks of whole lines, each of which ends in a line feed."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    chunks = map(newlines.decode, decode_chunks(read_chunks(file), file, encoding))
    pending, length, line_length = list[str](), 0, 0
    for chunk in chunks:
        first_end, last_end = chunk.find("\n") + 1, chunk.rfind("\n") + 1
        if line_length + (first_end or len(chunk)) > MAX_LINE_LENGTH:
            text = "".join(pending)
            yield from filter(None, [text[: length - line_length]])
            overlong_line = next(split_lines(chain([text[length - line_length :], chunk], chunks)))
            assert isinstance(overlong_line, OverlongLine)
            raise _UnreadableLineError(overlong_line.error_message)
        line_length = len(chunk) - last_end + (0 if last_end else line_length)
        if last_end and length >= _BLOCK_LENGTH:
            yield "".join([*pending, chunk[:last_end]])
            pending, length = [chunk[last_end:]], line_length
        else:
            pending.append(chunk)
            length += len(chunk)
    if text := "".join(pending) + newlines.decode("", final=True):
        yield text if text.endswith("\n") else f"{text}\n"


def _parse_block(text: str, normalize: Callable[[str], str], encoding: str) -> Iterator[LineBatch]:
    """Parse whole lines. A block that the scanner does not read as one row per line is split, to isolate the cause."""
    scan = scan_brackets(text)
    if (rows := _find_disputed_rows(scan)) is not None:
        line_count = len(scan.trees)
        if not len(rows):
            yield LineBatch(scan.trees, scan.trees.lengths == 0, Strings.repeat(None, line_count))
            return
        lines = text.split("\n")
        if not any(_is_unreadable(lines[row]) for row in rows):
            reparsed = _parse_lines([lines[row] for row in rows], normalize)
            order = np.arange(line_count)
            order[rows] = line_count + np.arange(len(rows))
            yield LineBatch(
                TreeColumns.concatenate([scan.trees, reparsed.trees])[order],
                np.append(scan.trees.lengths == 0, reparsed.is_blank)[order],
                Strings.concatenate([Strings.repeat(None, line_count), reparsed.errors])[order],
            )
            return
    lines = text.split("\n")[:-1]
    if len(lines) > _MAX_UNSCANNED_LINES:
        step = -(-len(lines) // _SPLIT_COUNT)
        for start in range(0, len(lines), step):
            yield from _parse_block("\n".join([*lines[start : start + step], ""]), normalize, encoding)
        return
    readable = list(takewhile(lambda line: not _is_unreadable(line), lines))
    yield from [_parse_lines(readable, normalize)] if readable else []
    if len(readable) < len(lines):
        raise _UnreadableLineError(format_encoding_error(encoding))


def _find_disputed_rows(scan: Scan) -> list[int] | None:
    """Return the rows that `parse_line` may read differently, or None if the rows are not the lines."""
    trees, data = scan.trees, np.frombuffer(scan.data, np.uint8)
    unusual_offsets = np.flatnonzero(data.view(np.int8) < _SPACE)  # control characters, and all but ASCII
    unusual_bytes = data[unusual_offsets]
    line_ends = unusual_offsets[unusual_bytes == _NEWLINE]
    if scan.error or not np.array_equal(scan.lines, np.arange(len(line_ends))) or np.any(scan.ends > line_ends):
        return None
    rows = set(scan.find_other_text())
    childless = np.flatnonzero((trees.sizes == 1) & ~trees.is_leaf)
    rows.update((np.searchsorted(trees.offsets, childless, "right") - 1).tolist())
    # The scanner skips white space between a bracket and its label.
    spaces = np.flatnonzero((data[:-1] == _OPEN) & (data[1:] <= _SPACE)) + 1
    rows.update(np.searchsorted(line_ends, spaces[data[spaces + 1] != _OPEN]).tolist())
    if _SPECIAL_CHARACTER.search(unusual_text := unusual_bytes.tobytes().decode("utf-8", "surrogatepass")):
        rows.update(row for row, line in enumerate(unusual_text.split("\n")) if _SPECIAL_CHARACTER.search(line))
    return sorted(rows)


def _is_unreadable(line: str) -> bool:
    return "\0" in line or UNDECODABLE.search(line) is not None


def _parse_lines(texts: Sequence[str], normalize: Callable[[str], str]) -> LineBatch:
    """Parse each of `texts` with `parse_line`."""
    texts = [normalize(text.removeprefix("\ufeff")) for text in texts]
    lines, errors = list[ParsedLine](), list[str | None]()
    for text in texts:
        try:
            lines.append(parse_line(text))
            errors.append(None)
        except ValueError as error:
            lines.append(ParsedLine([], [], []))
            errors.append(str(error))
    sizes = np.array([size for line in lines for size in line.sizes], np.int32)
    trees = TreeColumns(
        offsets=to_offsets([len(line.sizes) for line in lines]),
        labels=Strings.from_values(label for line in lines for label in line.labels),
        sizes=sizes,
        words=Strings.from_values(word for line in lines for word in line.words),
        is_head=np.zeros(len(sizes), bool),
    )
    return LineBatch(trees, np.array([not text.strip() for text in texts], bool), Strings.from_values(errors))
