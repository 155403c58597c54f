"""Finding each well-formed tree among lines that may have comments and damage, and wording the errors."""

import re
from collections.abc import Iterable, Iterator

from headspan.errors import FileError
from headspan.files import batch_items
from headspan.trees.layout import Layout, TextRecord, find_records, split_by_layout
from headspan.trees.scanner import TOO_DEEP_MESSAGE, scan_brackets

_RECORDS_PER_SCAN = 200
_CONLLU = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){7,}")
_MAX_WORD_SHOWN = 40
# Other white space than ASCII's belongs to a word, unless it stands beside the brackets.
_UNICODE_SPACE = re.compile(r"[^\S\0-\x7f]")
_SPACE_BESIDE_BRACKETS = re.compile(r"(?<=\))\s+|(?<!\s)\s++(?=\()|^\s+")

TreeText = tuple[int, str]
"""The line on which a well-formed tree starts, and its text. A blank line has an empty text."""


def find_trees(lines: Iterable[str], file: str, first_line: int = 1) -> Iterator[TreeText | FileError]:
    """Find the trees and blank lines among `lines`, without comments.

    Args:
        lines: The lines of the text.
        file: Its name in messages.
        first_line: The number of the first of `lines`.

    Yields:
        Each tree or blank line in order, and an error instead of each malformed tree.
    """
    layout, sample = None, list[TextRecord]()
    for group in batch_items(find_records(enumerate(lines, first_line), file), _RECORDS_PER_SCAN):
        records = [record for record in group if isinstance(record, TextRecord)]
        sample = sample or records
        if len(records) == len(group) and _are_single_trees([record.text for record in records if record.text]):
            yield from ((record.line, record.text) for record in records)
            continue
        for record in group:
            results = _split_record(record, file)
            if isinstance(results[0], FileError) and isinstance(record, TextRecord):
                layout = layout or Layout.from_records([*sample, record])
                results = [item for part in split_by_layout(record, file, layout) for item in _split_record(part, file)]
            yield from results


def _are_single_trees(texts: list[str]) -> bool:
    """Test by one scan whether each of `texts` is exactly one well-formed tree."""
    if any(text.count("(") != text.count(")") for text in texts):
        return False
    scan = scan_brackets("\n".join(texts))
    return scan.error is None and len(scan.trees) == len(texts) and bool(scan.trees.lengths.all())


def _split_record(record: TextRecord | FileError, file: str) -> list[TreeText | FileError]:
    """Return the trees of `record`, or only an error if any part of it is malformed."""
    if isinstance(record, FileError):
        return [record]
    if not record.text:
        return [(record.line, "")]
    text = record.text
    if not text.isascii():
        text = _SPACE_BESIDE_BRACKETS.sub(lambda spaces: _UNICODE_SPACE.sub(" ", spaces[0]), text)
    scan = scan_brackets(text)
    lines = (scan.lines + record.line).tolist()
    if (rows := scan.find_other_text()) and (scan.error is None or lines[rows[0]] <= record.line + scan.error.line):
        return [FileError(file, lines[rows[0]], _describe_other_text(scan.get_text(rows[0])))]
    if scan.error:
        return [FileError(file, record.line + scan.error.line, scan.error.message or _describe_unclosed(record))]
    return [(line, tree) for row, line in enumerate(lines) if (tree := scan.get_text(row))]


def create_depth_error(file: str, line: int) -> FileError:
    """Create the error for a tree that is deeper than `MAX_DEPTH`."""
    return FileError(file, line, TOO_DEEP_MESSAGE)


def _describe_unclosed(record: TextRecord) -> str:
    if record.next_line is None:
        return "the file ends inside this tree"
    return f"the tree starting here is never closed: it has to end before line {record.next_line}"


def _describe_other_text(text: str) -> str:
    if _CONLLU.match(text):
        return (
            "this looks like CoNLL-U, not bracketed trees; "
            "parse its words first, as in `headspan parse FILE.conllu -o parses.parquet`"
        )
    if text.startswith(")"):
        return "there is a closing bracket too many"
    word = (text.partition("(")[0].split() or [text])[0]
    return f"this is not a tree: {word[:_MAX_WORD_SHOWN]!r} stands outside any bracket"
