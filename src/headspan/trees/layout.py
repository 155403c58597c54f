"""Tree boundaries in a bracketed file, and the lines between trees: comments, SGML and blank lines.

In a well-formed file, bracket depth determines the boundaries. Around a malformed tree, indentation determines them.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple, Self

from headspan.errors import FileError, format_location
from headspan.trees.escapes import escape
from headspan.trees.labels import WRAPPER_LABELS

logger = logging.getLogger(__name__)

_MAX_TREE_LINES = 20_000  # a longer tree is treated as unclosed

_WRAPPER = "|".join(sorted(WRAPPER_LABELS - {""}))
_NEW_TREE = re.compile(rf"\(\s*(?:\(|$|(?:{_WRAPPER})(?![^\s(]))")
_NEXT_TREE_ON_LINE = re.compile(rf"(?<=\))[ \t]*(?={_NEW_TREE.pattern})")
_BARE_PARENTHESIS = re.compile(rf"(\(\s*(?!(?:{_WRAPPER})\s)[^\s()]+\s+)([()])\)", re.ASCII)  # as in `(-LRB- ()`

_COMMENT_ENDS = {"/*": "*/", "/~*": "*~/", "<!--": "-->"}  # the first two are CorpusSearch's
_COMMENT_START = re.compile(rf"\s*({'|'.join(map(re.escape, _COMMENT_ENDS))})")
_SGML_TAG = r"""</?[A-Za-z](?:"[^"<]*+"|[^<>])*+>"""
_SENTENCE_START = re.compile(rf"\s*+(?:{_SGML_TAG}\s*+)++(?=\([^\s()]*+\s*+(?:\(|$)|\([^\s()]++\s[^\s()]++\)\s*+</S>)")
_SENTENCE_END = re.compile(r"(?<=\))\s*+(?:</[A-Za-z][\w:-]*+>\s*+)++$")
# Comments, the Penn Treebank's copyright banner, and SGML, as in the Chinese Treebank.
_NON_TREE_LINE = re.compile(rf"\s*+(?:#|%|;|//|\*x\*|<[^(]*+$|(?:{_SGML_TAG}[^<]*+)*?{_SGML_TAG}\s*+$)")
_TREE_IN_COMMENT = re.compile(r"(?:\([^\s()]*+\s*+|^[\W\d]*(?=\([A-Z]))\([^\s()]++\s[^\s()]++\)")


class TextRecord(NamedTuple):
    """Consecutive lines that contain one or more trees, or a blank line between trees.

    Attributes:
        line: The number of the first line.
        text: The lines, or an empty string for a blank line.
        next_line: The number of the following line, or None at the end of the file.
    """

    line: int
    text: str
    next_line: int | None = None


class NumberedLines:
    """An iterator over a file's numbered lines that can skip comments, and records the trees inside them.

    Args:
        numbered_lines: Pairs of a line number and a line.
        file: The file's name in messages.
        tree_pattern: Matches comment text that contains a tree.
    """

    def __init__(self, numbered_lines: Iterator[tuple[int, str]], file: str, tree_pattern: re.Pattern[str]) -> None:
        self._source, self._pushback = numbered_lines, list[tuple[int, str]]()
        self._file, self._tree_pattern = file, tree_pattern
        self._skipped_tree_lines: list[int] = []
        self._missing_ends: set[str] = set()

    def __iter__(self) -> Iterator[tuple[int, str]]:
        while line := self._pushback.pop() if self._pushback else next(self._source, None):
            yield line

    def skip(self, number: int, comment: str) -> None:
        """Record the line `number` for `warn_of_skipped_trees` if the skipped `comment` contains a tree."""
        if self._tree_pattern.search(comment):
            self._skipped_tree_lines.append(number)

    def skip_comment(self, first_line: int, start: str, text: str) -> FileError | None:
        """Consume the lines of a block comment.

        Args:
            first_line: The number of the line on which the comment starts.
            start: The opening delimiter, such as `/*`.
            text: The rest of the first line, after `start`.

        Returns:
            None, or an error if the comment is never closed. In that case, only its first line is consumed.
        """
        end, comment_lines = _COMMENT_ENDS[start], []
        for number, line in chain([(first_line, text)], () if end in self._missing_ends else self):
            comment_text, is_closed, rest = line.partition(end)
            comment_lines.append((number, comment_text))
            if is_closed:
                for comment in comment_lines:
                    self.skip(*comment)
                self._pushback += [(number, rest.lstrip())] if rest.strip() else []
                return None
        self._missing_ends.add(end)
        self._pushback += reversed(comment_lines[1:])
        return FileError(self._file, first_line, f"the comment that starts here with {start} is never closed")

    def warn_of_skipped_trees(self) -> None:
        """Log one warning for all trees in comments. Nothing is logged if `file` is empty, as in format detection."""
        if self._skipped_tree_lines and self._file:
            location, count = (
                format_location(self._file, self._skipped_tree_lines[0]),
                f"{len(self._skipped_tree_lines):,}",
            )
            logger.warning("%s: a tree in a comment is left out (lines with such trees: %s)", location, count)


def remove_comments(
    lines: Iterable[str], file: str, comment: str, tree_pattern: re.Pattern[str]
) -> Iterator[tuple[int, str]]:
    """Remove blank lines and line comments, and log a warning if a comment contains a tree.

    Args:
        lines: The lines of the file.
        file: The file's name in messages.
        comment: The prefix of a comment line.
        tree_pattern: Matches a comment that contains a tree.

    Yields:
        Each remaining line with its number, counted from 1.
    """
    numbered_lines = NumberedLines(enumerate(lines, 1), file, tree_pattern)
    for number, line in numbered_lines:
        if line.lstrip().startswith(comment):
            numbered_lines.skip(number, line)
        elif line.strip():
            yield number, line
    numbered_lines.warn_of_skipped_trees()


class Layout(NamedTuple):
    """The formatting conventions of a file, which locate tree boundaries when brackets are unbalanced.

    Attributes:
        is_one_tree_per_line: Whether each tree is on a single line.
        has_roots: Whether trees start with a root such as `(TOP` or `( (`.
    """

    is_one_tree_per_line: bool
    has_roots: bool

    @classmethod
    def from_records(cls, records: Iterable[TextRecord]) -> Self:
        """Infer the layout from the majority of the lines in `records`, since some may be malformed."""
        lines = [line.strip() for record in set(records) for line in record.text.split("\n") if line.strip()]
        unbalanced_count = sum(line.count("(") != line.count(")") for line in lines)
        root_count = sum(len(_NEXT_TREE_ON_LINE.findall(f"){line}")) for line in lines)
        return cls(unbalanced_count <= max(1, len(lines) / 5), root_count > 1)

    def ends_record(self, text: str, is_indented: bool, depth: int, record_lines: list[str]) -> bool:
        """Test whether the current record ends before a line, even if it has unclosed brackets.

        Args:
            text: The line, without its indentation.
            is_indented: Whether the line is indented more than the record's first line.
            depth: The number of unclosed brackets in the record.
            record_lines: The record's lines so far.

        Returns:
            True if the line is not part of the record.
        """
        if self.is_one_tree_per_line or (
            not is_indented and (_COMMENT_START.match(text) or _NON_TREE_LINE.match(text))
        ):
            return True
        if not self.has_roots:
            return (text.startswith("(") and not is_indented) or _ends_record(text, is_indented, depth, record_lines)
        is_complete = depth == 0 and _NEW_TREE.match(record_lines[0].lstrip()) and not text.startswith(("(ID ", ")"))
        return bool(is_complete or _NEW_TREE.match(text))


def find_records(
    numbered_lines: Iterator[tuple[int, str]], file: str, layout: Layout | None = None
) -> Iterator[TextRecord | FileError]:
    """Split lines into records, and remove their comments.

    Args:
        numbered_lines: Pairs of a line number and a line.
        file: The file's name in messages.
        layout: Determines where a record ends. By default, a record continues while it has unclosed brackets.

    Yields:
        Each record, and an error for each comment that is never closed.
    """
    lines, ends_record = (
        NumberedLines(numbered_lines, file, _TREE_IN_COMMENT),
        layout.ends_record if layout else _ends_record,
    )
    record_lines, first_line, margin, depth = list[str](), 0, 0, 0
    for number, line in lines:
        text = line.lstrip()
        indent = len(line) - len(text)
        if record_lines and ends_record(text, indent > margin, depth, record_lines):
            yield TextRecord(first_line, "\n".join(record_lines), number)
            record_lines, depth = [], 0
        if not record_lines and not text.startswith("("):
            if comment := _COMMENT_START.match(line):
                if error := lines.skip_comment(number, comment[1], line[comment.end() :]):
                    yield error
                continue
            if start := _SENTENCE_START.match(line):
                line = text = line[start.end() :].lstrip()
            elif not text:
                yield TextRecord(number, "")
                continue
            elif _NON_TREE_LINE.match(line):
                lines.skip(number, line)
                continue
        line = _normalize_line(line)
        if not record_lines:
            first_line, margin = number, indent + text.startswith("( ")  # the root's opening bracket may be missing
        record_lines.append(line)
        depth += line.count("(") - line.count(")")
    if record_lines:
        yield TextRecord(first_line, "\n".join(record_lines))
    lines.warn_of_skipped_trees()


def is_plain_comment(line: str) -> bool:
    """Return whether `line` is a complete comment or SGML tag without a tree, which is skipped without a warning."""
    is_special = _COMMENT_START.match(line) or _SENTENCE_START.match(line) or _TREE_IN_COMMENT.search(line)
    return not is_special and _NON_TREE_LINE.match(line) is not None


def _ends_record(text: str, is_indented: bool, depth: int, record_lines: list[str]) -> bool:
    """The default for `Layout.ends_record`. At depth 0, an extra bracket may have closed the record too early."""
    if len(record_lines) >= _MAX_TREE_LINES and (depth <= 0 or not is_indented):
        return True
    if depth > 0:
        return text.startswith("</") or (not is_indented and _NEW_TREE.match(text) is not None)
    if text.startswith(")"):
        return "(" in text and not is_indented
    return not (is_indented and text.startswith("(") and not _NEW_TREE.match(text))


def _normalize_line(line: str) -> str:
    """Remove the line break and closing SGML tags, and escape the parentheses that are words."""
    line = line.removesuffix("\n")
    if "</" in line:
        line = _SENTENCE_END.sub("", line)
    if "()" in line or " ))" in line or "\t))" in line:
        line = _BARE_PARENTHESIS.sub(lambda match: f"{match[1]}{escape(match[2])})", line)
    return line


def split_by_layout(record: TextRecord, file: str, layout: Layout) -> Iterator[TextRecord | FileError]:
    """Split a record that failed to parse into its trees.

    Args:
        record: The malformed record.
        file: The file's name in messages.
        layout: The file's layout.

    Yields:
        A record for each tree, and any comment errors. A malformed fragment that does not clearly start a new tree
        belongs to the preceding malformed tree, and is omitted.
    """
    if _is_one_tree(record.text):
        yield record
        return
    lines = (
        (number, part)
        for number, line in enumerate(record.text.split("\n"), record.line)
        for part in (_NEXT_TREE_ON_LINE.split(line) if layout.has_roots else [line])
    )
    malformed = None
    for part in find_records(lines, file, layout):
        if isinstance(part, FileError) or not part.text:
            yield part
        elif _is_one_tree(part.text):
            malformed = None
            yield part
        elif malformed is None or _starts_new_tree(malformed, part, layout):
            yield (malformed := part._replace(next_line=part.next_line or record.next_line))


def _starts_new_tree(malformed: TextRecord, part: TextRecord, layout: Layout) -> bool:
    """Return whether `part` starts a new tree, rather than continuing the `malformed` tree."""
    is_at_margin = 0 <= part.text.find("(") <= malformed.text.find("(")
    return part.line > malformed.line + malformed.text.count("\n") and (layout.is_one_tree_per_line or is_at_margin)


def _is_one_tree(text: str) -> bool:
    """Return whether the last bracket of `text` closes its first bracket."""
    depths = list(accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text)))
    return text.lstrip().startswith("(") and depths[-1] == 0 and all(depths[:-1])
