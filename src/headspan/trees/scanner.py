"""The scanner of bracket notation, from text to `TreeColumns`. Its callers handle what stands between the trees."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, Int32Array, Strings, expand_ranges
from headspan.interning import intern_slices
from headspan.kernels import kernel_helper, lazy_kernel
from headspan.trees.columns import TreeColumns
from headspan.trees.labels import WRAPPER_LABELS, is_head_label

MAX_DEPTH = 2000
TOO_DEEP_MESSAGE = f"this tree is more than {MAX_DEPTH:,} levels deep"

_OPEN, _CLOSE, _NEWLINE, _SPACE, _TAB, _RETURN = b"()\n \t\r"
_ITEM = re.compile(rb"[^\s()]+")
_MAX_WORD_SHOWN = 40
_Bytes = NDArray[np.uint8]


class _Status(IntEnum):
    COMPLETE = 0
    UNCLOSED = 1
    TOO_DEEP = 2
    UNTAGGED_WORD = 3
    TWO_WORDS = 4


class ScanError(NamedTuple):
    """The first failure in a text. `line` counts from 0. There is no `message` if the text ends inside a tree."""

    line: int
    message: str | None


class Scan(NamedTuple):
    """The rows of a text: its trees, and its blank lines and other text outside any bracket, which have no nodes.

    Attributes:
        data: The text in UTF-8.
        trees: One for each row. If there is an `error`, only the rows before the malformed tree are valid.
        starts: `[row_count]`. The offset in `data` at which each row starts.
        ends: `[row_count]`. The offset at which it ends. Text outside brackets runs to the end of its line.
        lines: `[row_count]`. The line on which it starts, from 0.
        line_count: The number of line breaks in the text.
        error: The first failure inside a tree.
    """

    data: bytes
    trees: TreeColumns
    starts: Int32Array
    ends: Int32Array
    lines: Int32Array
    line_count: int
    error: ScanError | None

    def get_text(self, row: int) -> str:
        """Return the text of one row."""
        return _decode_utf8(self.data[self.starts[row] : self.ends[row]])

    def find_other_text(self) -> list[int]:
        """Return the rows that are neither a tree nor a blank line."""
        return np.flatnonzero((self.trees.lengths == 0) & (self.starts < self.ends)).tolist()


class _NodeBuffers(NamedTuple):
    parents: Int32Array
    sizes: Int32Array
    label_starts: Int32Array
    label_ends: Int32Array
    word_starts: Int32Array
    word_ends: Int32Array


class _RowBuffers(NamedTuple):
    offsets: Int32Array
    starts: Int32Array
    ends: Int32Array


def scan_brackets(text: str) -> Scan:
    """Scan `text` up to its end or its first malformed tree. Only ASCII white space separates labels and words."""
    data = text.encode("utf-8", "surrogatepass")
    values = np.frombuffer(bytearray(data), np.uint8)
    newlines = np.flatnonzero(values == _NEWLINE)
    capacity = int(np.count_nonzero(values == _OPEN))
    nodes = _NodeBuffers(*np.empty((len(_NodeBuffers._fields), capacity), np.int32))
    rows = _RowBuffers(*np.empty((len(_RowBuffers._fields), capacity + len(newlines) + 2), np.int32))
    status, position, node_count, row_count = _scan_rows(values, nodes, rows)
    rows.offsets[row_count] = node_count
    nodes = _NodeBuffers(*(column[:node_count] for column in nodes))

    labels = _intern_strings(values, nodes.label_starts, nodes.label_ends).map(str.strip)
    words = _intern_strings(values, nodes.word_starts, nodes.word_ends)
    trees = TreeColumns(rows.offsets[: row_count + 1], labels, nodes.sizes.copy(), words, labels.apply(is_head_label))
    starts, ends = rows.starts[:row_count], rows.ends[:row_count]
    failure = _find_bad_label(trees, nodes) or _describe_status(_Status(status), data, position, starts)
    error = failure and ScanError(int(np.searchsorted(newlines, failure[0])), failure[1])
    lines = np.searchsorted(newlines, starts).astype(np.int32)
    return Scan(data, trees, starts, ends, lines, len(newlines), error)


def _decode_utf8(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _intern_strings(values: _Bytes, starts: Int32Array, ends: Int32Array) -> Strings:
    """Decode each distinct slice of `values`, by one call on all of them with a space after each."""
    codes, first_rows = intern_slices(values, starts, ends)
    lengths = ends[first_rows] - starts[first_rows] + 1
    joined = values.take(expand_ranges(starts[first_rows], lengths), mode="clip")
    joined[np.cumsum(lengths) - 1] = _SPACE
    return Strings(codes, _decode_utf8(joined.tobytes()).split(" ")[:-1])


def _find_bad_label(trees: TreeColumns, nodes: _NodeBuffers) -> tuple[int, str] | None:
    """Find the first phrase that lacks a label or children. Only the wrappers around a sentence may."""
    is_childless = (trees.sizes == 1) & ~trees.is_leaf
    is_unlabelled = trees.labels.apply(lambda label: not label) & (nodes.parents != MISSING)
    for node in np.flatnonzero(is_childless | is_unlabelled).tolist():
        ancestor = nodes.parents[node] if is_unlabelled[node] else node
        while is_unlabelled[node] and ancestor != MISSING and trees.labels.get_value(ancestor) in WRAPPER_LABELS:
            ancestor = nodes.parents[ancestor]
        if is_unlabelled[node] and ancestor != MISSING:
            return nodes.label_starts[node], "a bracket inside this tree has no label"
        if (label := trees.labels.get_value(node)) not in WRAPPER_LABELS:
            hint = "a word needs a tag and then a plain space before it"
            return nodes.label_starts[node], f"{label!r} stands alone in its brackets; {hint}"
    return None


def _describe_status(status: _Status, data: bytes, position: int, starts: Int32Array) -> tuple[int, str | None] | None:
    """Return the offset and the message of the failure at which the scan stopped."""
    if status == _Status.COMPLETE:
        return None
    if status == _Status.TOO_DEEP:
        return starts[-1], TOO_DEEP_MESSAGE
    if status == _Status.UNCLOSED or (data.find(b")", position) < 0 and data.find(b"(", position) < 0):
        return starts[-1], None
    items = _ITEM.finditer(data, position)
    word = _decode_utf8(next(items)[0])[:_MAX_WORD_SHOWN]
    if status == _Status.UNTAGGED_WORD:
        return position, f"the word {word!r} has no part-of-speech tag"
    second = next(items)
    return (
        second.start(),
        f"{word!r} and {_decode_utf8(second[0])!r} are two words, but have no part-of-speech tag each",
    )


@lazy_kernel
def _scan_rows(data: _Bytes, nodes: _NodeBuffers, rows: _RowBuffers) -> tuple[int, int, int, int]:
    """Fill the buffers. Returns the status, the offset at which the scan stopped, and the node and row counts."""
    position = node_count = row_count = 0
    is_line_blank = True
    while position < len(data):
        byte = data[position]
        if _is_space(byte) and not (byte == _NEWLINE and is_line_blank):
            is_line_blank |= byte == _NEWLINE
            position += 1
            continue
        rows.offsets[row_count], rows.starts[row_count] = node_count, position
        row_count += 1
        status = _Status.COMPLETE.value
        if byte == _OPEN:
            status, position, node_count = _scan_tree(data, position, nodes, node_count)
        else:
            while position < len(data) and data[position] != _NEWLINE:
                position += 1
        rows.ends[row_count - 1] = position
        if status != _Status.COMPLETE.value:
            return status, position, node_count, row_count
        is_line_blank = byte == _NEWLINE
        position += is_line_blank
    return _Status.COMPLETE.value, position, node_count, row_count


@kernel_helper
def _scan_tree(data: _Bytes, position: int, nodes: _NodeBuffers, count: int) -> tuple[int, int, int]:
    """Scan the tree that opens at `position`. Returns the status, the next offset, and the new node count."""
    parent, depth = MISSING, 0
    while position < len(data):
        byte = data[position]
        if byte == _OPEN:
            label_start = _skip_space(data, position + 1)
            label_end = _skip_item(data, label_start)
            word_start = _skip_space(data, label_end)
            word_end = _skip_item(data, word_start)
            position = _skip_space(data, word_end)
            is_leaf = word_start < word_end
            if is_leaf and (position == len(data) or data[position] != _CLOSE):
                is_word_next = _skip_item(data, position) > position
                return _Status.TWO_WORDS.value if is_word_next else _Status.UNTAGGED_WORD.value, word_start, count
            if not is_leaf and depth == MAX_DEPTH:
                return _Status.TOO_DEEP.value, position, count
            nodes.parents[count], nodes.sizes[count] = parent, 0
            nodes.label_starts[count], nodes.label_ends[count] = label_start, label_end
            nodes.word_starts[count], nodes.word_ends[count] = word_start if is_leaf else MISSING, word_end
            parent, depth, count = count, depth + 1, count + 1
        elif byte == _CLOSE:
            nodes.sizes[parent] = count - parent
            parent, depth, position = nodes.parents[parent], depth - 1, position + 1
            if depth == 0:
                return _Status.COMPLETE.value, position, count
        elif _is_space(byte):
            position += 1
        else:
            return _Status.UNTAGGED_WORD.value, position, count
    return _Status.UNCLOSED.value, position, count


@kernel_helper
def _is_space(byte: int) -> bool:
    return byte == _SPACE or _TAB <= byte <= _RETURN


@kernel_helper
def _skip_space(data: _Bytes, position: int) -> int:
    while position < len(data) and _is_space(data[position]):
        position += 1
    return position


@kernel_helper
def _skip_item(data: _Bytes, position: int) -> int:
    while position < len(data):
        byte = data[position]
        if byte <= _CLOSE and (byte >= _OPEN or _is_space(byte)):
            break
        position += 1
    return position
