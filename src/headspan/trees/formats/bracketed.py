"""Bracket notation. A sound file is scanned in large blocks, and a damaged one line by line from its first fault."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from headspan.files import UNDECODABLE
from headspan.files.reading import MAX_LINE_LENGTH, split_lines
from headspan.trees.brackets import find_trees
from headspan.trees.columns import TreeColumns
from headspan.trees.formats.batches import TreeBatch, collect_batches
from headspan.trees.formats.results import DecodeErrorTracker, TreeRecord
from headspan.trees.labels import WRAPPER_LABELS
from headspan.trees.layout import is_plain_comment
from headspan.trees.scanner import Scan, scan_brackets

BLOCK_SIZE = 2_000_000
"""The characters that are scanned at a time. Only the last block of a file is shorter."""

_SURROGATE_LEAD_BYTE = b"\xed"


def read_bracketed(blocks: Iterator[str], file: str, encoding: str) -> Iterator[TreeBatch]:
    """Read the trees of a file's text, which comes in `blocks` of at least `BLOCK_SIZE` with LF line endings."""
    remainder, first_line = "", 1
    for block in chain(blocks, [""]):
        text = remainder + block
        end = len(text) if len(block) < BLOCK_SIZE else text.rfind("\n(") + 1  # before the last unindented tree
        if len(text) > MAX_LINE_LENGTH or not _is_sound(scan := scan_brackets(text[:end])):
            yield from _read_lines(chain([text], blocks), file, encoding, first_line)
            return
        batch = TreeBatch(file, scan.trees, scan.lines + np.int32(first_line))
        if comment_rows := scan.find_other_text():
            rows = np.delete(np.arange(len(scan.trees)), comment_rows)
            batch = TreeBatch(file, batch.trees[rows], batch.lines[rows])
        if len(batch.trees):
            yield batch
        remainder, first_line = text[end:], first_line + scan.line_count


def _is_sound(scan: Scan) -> bool:
    """Test that a block has only well-formed trees, blank lines and comments of one line."""
    data, trees = scan.data, scan.trees
    if scan.error or b"\0" in data:
        return False
    if _SURROGATE_LEAD_BYTE in data and UNDECODABLE.search(data.decode("utf-8", "surrogatepass")):
        return False
    # A root inside a tree may be the start of the next tree, after one that was never closed.
    is_inner_wrapper = trees.labels.apply(WRAPPER_LABELS.__contains__)
    is_inner_wrapper[trees.offsets[:-1][trees.lengths > 0]] = False
    return not is_inner_wrapper.any() and all(
        is_plain_comment(scan.get_text(row))
        and not data[data.rfind(b"\n", 0, scan.starts[row]) + 1 : scan.starts[row]].strip()
        for row in scan.find_other_text()
    )


def _read_lines(blocks: Iterator[str], file: str, encoding: str, first_line: int) -> Iterator[TreeBatch]:
    tracker = DecodeErrorTracker(file, encoding)
    tree_texts = find_trees(tracker.track_lines(split_lines(blocks), first_line), file, first_line)
    results = (
        TreeRecord(result[0], result[1] or None) if isinstance(result, tuple) else result for result in tree_texts
    )
    return collect_batches(tracker.insert_errors(results), file, scan_trees)


def scan_trees(texts: Sequence[str | None]) -> TreeColumns:
    """Return a row for each well-formed tree among `texts`, and an empty row for each None."""
    return scan_brackets("".join(f"{text or ''}\n" for text in texts)).trees
