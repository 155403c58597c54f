"""Writing rows as CSV, TSV or XLSX. No value is interpreted as a formula."""

import logging
import math
import re
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, get_args

from headspan.errors import UsageError
from headspan.files import (
    PathName,
    delete_on_termination,
    escape_controls,
    get_format_suffix,
    is_gzip,
    is_standard_output,
    open_output,
    replace_atomically,
)

logger = logging.getLogger(__name__)

DelimitedFormat = Literal["csv", "tsv"]
TableFormat = Literal[DelimitedFormat, "xlsx"]
TABLE_FORMATS: tuple[TableFormat, ...] = get_args(TableFormat)

DELIMITERS = {"csv": ",", "tsv": "\t"}
LINE_ENDINGS = {"csv": "\r\n", "tsv": "\n"}

Rows = Iterable[Iterable[object]]

MAX_SHEET_ROWS = 1_048_576
"""Excel's maximum number of rows in a sheet."""
_MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 code units
_MAX_EXACT_DIGITS = 15  # Excel's numeric precision
_FORMULA = re.compile(r"(?!-[0-9]+(?:[.,][0-9]+)?$)[=+\-@＝＋－＠]")
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def detect_table_format(file: PathName) -> TableFormat | None:
    """Return the table format that the suffix of `file` indicates, or None."""
    return next((name for name in TABLE_FORMATS if get_format_suffix(file) == f".{name}"), None)


def write_table(target: PathName, columns: Sequence[str], rows: Rows, table_format: TableFormat | None = None) -> None:
    """Stream rows to a spreadsheet file.

    Args:
        target: A file, or `-` for standard output.
        columns: The column names.
        rows: The values of each row.
        table_format: The format. By default it follows the suffix of `target`, and otherwise is CSV.

    Raises:
        FileError: If `target` can't be written.
        UsageError: If XLSX is requested for standard output or a `.gz` file.
    """
    table_format = table_format or detect_table_format(target) or "csv"
    if table_format == "xlsx":
        _write_workbook(target, columns, rows)
        return
    with open_output(target) as stream:
        stream.write(format_delimited_header(target, columns, table_format))
        stream.writelines(_format_delimited_row(row, table_format) for row in rows)


def format_delimited_header(target: PathName, columns: Sequence[str], table_format: DelimitedFormat) -> str:
    """Format the header line of a CSV or TSV file.

    Args:
        target: The output path. A `.csv` file gets a byte-order mark, which Excel needs to detect UTF-8.
        columns: The column names.
        table_format: `csv` or `tsv`.

    Returns:
        The line, with its line ending.
    """
    return "\ufeff" * (get_format_suffix(target) == ".csv") + _format_delimited_row(columns, table_format)


def format_delimited_cell(value: object, table_format: DelimitedFormat) -> str:
    """Format one cell of CSV or TSV, as the module `csv` would.

    Args:
        value: Text that starts like a formula is prefixed with an apostrophe. None is an empty cell.
        table_format: `csv` or `tsv`.

    Returns:
        The cell on one line, quoted if necessary.
    """
    if not isinstance(cell := _normalize_value(value), str):
        return "" if cell is None else str(cell)
    cell = f"'{cell}" if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if DELIMITERS[table_format] in cell or '"' in cell else cell


def _format_delimited_row(row: Iterable[object], table_format: DelimitedFormat) -> str:
    line = DELIMITERS[table_format].join([format_delimited_cell(value, table_format) for value in row])
    return (line or '""') + LINE_ENDINGS[table_format]  # readers skip a blank line


def _normalize_value(value: object) -> str | float | None:
    """Convert non-numbers to single-line text, so that a spreadsheet filter matches across line breaks."""
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**_MAX_EXACT_DIGITS):
        return value
    text = " ".join(str(value).split())
    return text if text.isprintable() else escape_controls(text)


def check_workbook_target(target: PathName) -> None:
    """Check that an XLSX workbook can be written to a target.

    Args:
        target: The output path.

    Raises:
        UsageError: If `target` is standard output or a `.gz` file.
    """
    if is_standard_output(target) or is_gzip(target):
        raise UsageError("xlsx needs a file of its own, as in -o table.xlsx")


def _write_workbook(target: PathName, columns: Sequence[str], rows: Rows) -> None:
    """Write an XLSX file, starting a new sheet every `MAX_SHEET_ROWS` rows."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    check_workbook_target(target)
    rows = iter(rows)
    with replace_atomically(target) as path, path.open("wb") as file, ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(delete_on_termination(Path(directory)))
        workbook = Workbook(file, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        first_rows = list(islice(rows, 1))
        while first_rows or not workbook.worksheets():
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            stack.enter_context(sheet.row_data_fh)  # Windows can't delete this temporary file while it is open
            for row_index, row in enumerate(chain([columns], first_rows, islice(rows, MAX_SHEET_ROWS - 2))):
                _write_cells(sheet, row_index, row)
            first_rows = list(islice(rows, 1))
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError


def _write_cells(sheet: Any, row_index: int, row: Iterable[object]) -> None:
    """Write each cell with an explicit type, as `sheet.write` would take text for a formula or a link."""
    for column_index, value in enumerate(row):
        if isinstance(cell := _normalize_cell(value), str):
            if cell.startswith("<r>"):  # `write_string` would copy it into the file as the XML of formatted text
                sheet.write_rich_string(row_index, column_index, cell[0], cell[1], cell[2:])
            elif cell:
                sheet.write_string(row_index, column_index, cell)
        elif isinstance(cell, bool):
            sheet.write_boolean(row_index, column_index, cell)
        elif cell is not None and math.isfinite(cell):
            sheet.write_number(row_index, column_index, cell)


def _normalize_cell(value: object) -> str | float | None:
    if not isinstance(cell := _normalize_value(value), str):
        return cell
    cell = cell if cell.isprintable() else _NOT_XML.sub("\ufffd", cell)
    if 2 * len(cell) > _MAX_CELL_LENGTH and len(data := cell.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
        logger.warning(
            "the cell that starts with %r is truncated to Excel's %d characters", cell[:40], _MAX_CELL_LENGTH
        )
        return data[: 2 * _MAX_CELL_LENGTH].decode("utf-16-le", "ignore")
    return cell
