"""The rows of CSV and TSV files, which Python's `csv` module splits."""

import csv
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from headspan.files import OverlongLine, batch_items
from headspan.files.reading import MAX_LINE_LENGTH, normalize_line
from headspan.formats.input_file import InputFile
from headspan.formats.tables import SAMPLE_ROW_COUNT, InputTable, TableRow, create_sheet, find_header, has_text_name

_SAMPLE_SIZE = 2_000_000  # characters from which the dialect is determined
_NO_SEPARATOR = "\x1f"
_SEPARATOR_HINT = re.compile(r'"?sep=([,;\t|])"?\n')  # Excel's
_LITERAL_QUOTE = re.compile(r'(?<=[^\t\n"])"(?=[^\t\n"])')  # a CSV writer doubles each quote inside a cell
_COMMA = re.compile(r'(?<![^\t])"[^"\t,;]*+[,;]')  # in a quoted cell, as Excel also writes it in TSV
_AMBIGUOUS_QUOTES_MESSAGE = (
    "these lines may be separate rows whose quotes are text, or one row with a quoted cell; "
    "--quoting none selects the former, and --quoting csv the latter"
)


class _Dialect(NamedTuple):
    """How lines are split.

    Attributes:
        separator: The character between cells.
        has_quoting: Whether quotes may enclose a cell.
        is_padded: Whether a space follows each separator.
        plain_cell_count: The header's cell count if the file may have been written without quoting, and else 0.
        has_literal_quotes: Whether the file has a quote that no CSV writer would leave.
    """

    separator: str
    has_quoting: bool
    is_padded: bool = False
    plain_cell_count: int = 0
    has_literal_quotes: bool = False


def read_delimited(input_file: InputFile) -> InputTable:
    """Open a CSV or TSV file."""
    options = input_file.options
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    blocks = batch_items(map(normalize_line, input_file.read_lines(raw=True)), _SAMPLE_SIZE, len)
    sample, separators = next(blocks, ["\n"]), "\t,;|" if input_file.input_format == "tsv" else ",;\t|"
    if hint := _SEPARATOR_HINT.fullmatch(sample[0]):
        sample[0], separators = "\n", hint[1]
    dialect = _detect_dialect(sample, options.separator or separators, input_file)
    rows = _split_rows(chain(sample, chain.from_iterable(blocks)), dialect)
    if (first := next(rows, None)) is None:
        return InputTable([])
    return InputTable([create_sheet("", chain([first], rows), input_file.name, options, options.header_row)])


def _detect_dialect(sample: list[str], separators: str, input_file: InputFile) -> _Dialect:
    """Select the separator that gives the earliest header with a text column's name, and then the most cells."""
    options, headers = input_file.options, dict[str, TableRow]()
    has_quoting = options.quoting != "none"
    for separator in separators:
        rows = _split_rows(sample, _Dialect(separator, has_quoting, is_padded=True))
        first_rows = list(islice(rows, SAMPLE_ROW_COUNT + (options.header_row or 0)))
        index = find_header(first_rows, options, options.header_row) if first_rows else None
        if index is not None and (separator == separators[0] or len(first_rows[index].cells) > 1):
            headers[separator] = first_rows[index]
    if not headers:
        return _Dialect(separators[0], has_quoting)
    text_lines = {key: header.line if has_text_name(header, options) else math.inf for key, header in headers.items()}
    separator = min(headers, key=lambda key: (text_lines[key], -len(headers[key].cells)))
    cell_count, line = len(headers[separator].cells), sample[headers[separator].line - 1]
    may_be_plain = (separator == "\t" or cell_count > 1) and not options.quoting and not line.startswith('"')
    return _Dialect(
        separator if cell_count > 1 or options.separator else _NO_SEPARATOR,
        has_quoting,
        separator != "\t" and f"{separator} " in line,
        cell_count * may_be_plain,
        may_be_plain and separator == "\t" and any(map(_LITERAL_QUOTE.search, sample)),
    )


def _split_rows(lines: Iterable[str], dialect: _Dialect) -> Iterator[TableRow]:
    """Yield the rows that are not empty. In a line that starts no valid CSV record, quotes are text."""
    lines, record, retry_lines, number = iter(lines), list[str](), deque[str](), 1

    def feed_lines() -> Iterator[str]:
        size = 0
        yield record[0]
        # No line is read more than twice, so the time stays linear.
        while not retry_lines and size <= MAX_LINE_LENGTH and (line := next(lines, "")):
            record.append(line)
            size += len(line)
            yield line

    while line := retry_lines.popleft() if retry_lines else next(lines, ""):
        record[:], cells, warning = [line], None, None
        if '"' in line and dialect.has_quoting:
            reader = csv.reader(
                feed_lines(), delimiter=dialect.separator, skipinitialspace=dialect.is_padded, strict=True
            )
            with suppress(csv.Error):
                cells = next(reader)
        if cells and dialect.plain_cell_count and _are_quotes_text(record, dialect):
            cells = None
            warning = _AMBIGUOUS_QUOTES_MESSAGE if len(record) > 1 and not dialect.has_literal_quotes else None
            # Only in TSV with several columns is one reading the likelier.
            if warning and (dialect.separator != "\t" or dialect.plain_cell_count == 1):
                yield TableRow(number, [""], warning)
                number += len(record)
                continue
        if cells is None:
            retry_lines.extendleft(reversed(record[1:]))
            del record[1:]
            cells = line.removesuffix("\n").split(dialect.separator)
            cells = [cell.lstrip(" ") for cell in cells] if dialect.is_padded else cells
        if any(map(str.strip, cells)):
            error = next((line.error_message for line in record if isinstance(line, OverlongLine)), None)
            yield TableRow(number, [""], error) if error else TableRow.from_cells(number, cells, warning)
        number += len(record)


def _are_quotes_text(record: list[str], dialect: _Dialect) -> bool:
    """Return whether the lines of a valid CSV `record` are complete rows without quoting."""
    if dialect.separator not in ("\t", _NO_SEPARATOR):
        # A separator that a space follows is punctuation, unless the header is padded too.
        lines = (line if dialect.is_padded else line.replace(f"{dialect.separator} ", "") for line in record)
        cell_counts = [line.count(dialect.separator) + 1 for line in lines if line.strip()]
        return len(record) > 1 and set(cell_counts) == {dialect.plain_cell_count} and '""' not in "".join(record)
    are_rows = [line.count("\t") + 1 == dialect.plain_cell_count for line in record if line.strip()]
    if dialect.has_literal_quotes:
        return any(are_rows[1:] or are_rows)
    return all(are_rows) and '""' not in "".join(record) and (len(record) > 1 or not _COMMA.search(record[0]))
