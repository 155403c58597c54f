"""The rows of XLSX, XLS and ODS files, which calamine reads."""

from __future__ import annotations

import datetime
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

from headspan.errors import FileError
from headspan.files import read_bytes
from headspan.formats.input_file import InputFile
from headspan.formats.names import normalize_name
from headspan.formats.office import (
    COMPOUND_FILE_SIGNATURE,
    MAX_ARCHIVE,
    Package,
    get_attribute,
    wrap_decode_errors,
)
from headspan.formats.tables import (
    MAX_COLUMNS,
    UNSAVED_FORMULA,
    InputTable,
    RepeatedCell,
    TableRow,
    TableSheet,
    create_sheet,
    has_text_name,
)

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_WORKBOOK = 500_000_000
"""The maximum unpacked size of a workbook, in bytes."""

_Position = tuple[int, int]
"""The row and the column of a cell, from 0."""
_Range = tuple[_Position, _Position]

_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")  # as Excel writes a carriage return
_LINE_ENDING = re.compile(r"\r\n?")
_UNSAVED_FORMULA_END = re.compile(rb"<(?:/(?:\w++:)?f>|(?:\w++:)?f\b[^<>]*+(?<=/)>)\s*+<(?!(?:\w++:)?v>[^<])")
_CELL_REFERENCE = re.compile(r"([A-Z]{1,3})(\d+)")


def read_workbook(input_file: InputFile) -> InputTable:
    """Open the visible sheets of a workbook that have the text column. A formula is read as its saved value."""
    file, options = input_file.name, input_file.options
    sheets, errors = list[TableSheet](), list[FileError]()
    for name, rows in _read_worksheets(input_file):
        try:
            if first := next(rows, None):
                sheets.append(create_sheet(name, chain([first], rows), file, options, options.header_row))
        except FileError as error:
            errors.append(FileError(f"{file}, sheet {name!r}", error.line, error.reason))
    if errors and not sheets:
        raise errors[0]
    # A sheet of notes has one column, and does not name it as text.
    tables = [sheet for sheet in sheets if sheet.extra_columns or has_text_name(sheet.header, options)] or sheets
    if len(names := {normalize_name(sheet.text_name) for sheet in tables}) > 1:
        choices = ", ".join(f"{sheet.text_name!r} in the sheet {sheet.name!r}" for sheet in tables)
        raise FileError(file, None, f"name the column of text with --text-column: there is {choices}")
    for sheet in sheets:
        if normalize_name(sheet.text_name) not in names:
            errors.append(FileError(f"{file}, sheet {sheet.name!r}", None, f"it has no column {tables[0].text_name!r}"))
    return InputTable([sheet for sheet in sheets if normalize_name(sheet.text_name) in names], errors)


def _read_worksheets(input_file: InputFile) -> list[tuple[str, Iterator[TableRow]]]:
    """Return the name and the non-empty rows of each visible worksheet."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file, kind = input_file.path, input_file.input_format.upper()
    content = read_bytes(file, MAX_ARCHIVE)
    is_xls = kind == "XLS" and content.startswith(COMPOUND_FILE_SIGNATURE)
    package = None if is_xls else Package(content, file, kind, MAX_WORKBOOK)
    is_ods = package is not None and "content.xml" in package.part_names
    worksheets = []
    with wrap_decode_errors(file, kind), CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        ods_details = _read_ods_details(package) if package and is_ods else {}
        for entry in workbook.sheets_metadata:
            if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=not is_ods)
                if is_ods:
                    overrides, merged_ranges = ods_details.get(entry.name, ({}, []))
                else:
                    overrides = _read_xlsx_overrides(package, entry.name) if package else {}
                    merged_ranges = sheet.merged_cell_ranges
                worksheets.append((entry.name, _read_rows(sheet, overrides, merged_ranges)))
    return worksheets


def _read_rows(
    sheet: CalamineSheet, overrides: Mapping[_Position, str], merged_ranges: Iterable[_Range]
) -> Iterator[TableRow]:
    """Yield the non-empty rows. A cell that is merged over several rows is repeated in each."""
    first_column, (last_row, last_column) = (sheet.start or (0, 0))[1], sheet.end or (-1, -1)
    overrides_by_row: dict[int, dict[int, str]] = {}
    for (row, column), cell in sorted(overrides.items()):
        overrides_by_row.setdefault(row, {})[min(column, MAX_COLUMNS)] = cell
    width = max([last_column, *map(max, overrides_by_row.values())]) + 1
    last_rows = {start: end[0] for start, end in merged_ranges if end[0] > start[0]}
    merged_cells: dict[int, tuple[int, str]] = {}  # the last row and the text, by column
    value_rows: Iterable[tuple[int, list[Any]]]
    value_rows = enumerate(sheet.iter_rows(preserve_errors=True) if sheet.end else ())
    for row, values in chain(value_rows, ((row, []) for row in overrides_by_row if row > last_row)):
        if values.count("") == len(values) and row not in overrides_by_row:
            continue
        cells = [""] * first_column + list(map(_format_value, values))
        cells += [""] * (width - len(cells))
        for column, cell in overrides_by_row.get(row, {}).items():
            cells[column] = cell
        for column, (end_row, cell) in merged_cells.items():
            cells[column] = cell if row <= end_row else cells[column]
        for column, cell in enumerate(cells if last_rows else ()):
            if (row, column) in last_rows:
                merged_cells[column] = last_rows[row, column], RepeatedCell(cell)
        if any(map(str.strip, cells)):
            yield TableRow.from_cells(row + 1, cells)


def _format_value(value: object) -> str:
    """Return the text that a cell with `value` would have in a CSV file."""
    match value:
        case str():
            return _LINE_ENDING.sub("\n", _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value))
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case _:
            return str(getattr(value, "value", value))  # an error has its text in `value`


def _read_xlsx_overrides(package: Package, sheet_name: str) -> dict[_Position, str]:
    """Return the cells that calamine misreads: formulas without a saved value, and zero-padded numbers such as 007."""
    workbook_part = package.find_main_part()
    relationships = package.read_relationships(workbook_part)
    sheet = next(
        sheet for sheet in package.parse_part(workbook_part).iterfind("*/{*}sheet") if sheet.get("name") == sheet_name
    )
    content = package.read_part(relationships[get_attribute(sheet, "id")].part)
    digit_counts: dict[str, int] = {}  # by the index of the style
    for styles in (package.parse_part(target.part) for target in relationships.values() if target.kind == "styles"):
        codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/*")}
        for index, style in enumerate(styles.iterfind("{*}cellXfs/*")):
            if set(code := codes.get(style.get("numFmtId"), "")) == {"0"}:
                digit_counts[str(index)] = len(code)
    overrides: dict[_Position, str] = {}
    if digit_counts or _UNSAVED_FORMULA_END.search(content):
        for row in package.iterate_elements(content, "row"):
            for cell in row:
                value, reference = cell.findtext("{*}v") or "", _CELL_REFERENCE.fullmatch(cell.get("r", ""))
                is_number = cell.get("t", "n") == "n"
                if (
                    reference
                    and cell.find("{*}f") is not None
                    and not value
                    and (is_number or cell.find("{*}v") is None)
                ):
                    overrides[_to_position(reference)] = UNSAVED_FORMULA
                elif reference and is_number and value.isdecimal() and cell.get("s") in digit_counts:
                    overrides[_to_position(reference)] = value.zfill(digit_counts[cell.attrib["s"]])
    return overrides


def _to_position(reference: re.Match[str]) -> _Position:
    column = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(reference[1])))
    return int(reference[2]) - 1, column - 1


def _read_ods_details(package: Package) -> dict[str, tuple[dict[_Position, str], list[_Range]]]:
    """Return, by sheet name, the errors and zero-padded numbers as they are shown, and the merged ranges."""
    details = {}
    for table in package.iterate_elements(package.read_part("content.xml"), "table"):
        overrides, merged_ranges, row = dict[_Position, str](), list[_Range](), 0
        for row_element in table.iterfind(".//{*}table-row"):
            column = 0
            for cell in row_element:
                text = "".join(cell.findtext("{*}p") or "")
                if "error" in cell.attrib.values() or (text.isdecimal() and text.startswith("0")):
                    overrides[row, column] = text
                if row_span := get_attribute(cell, "number-rows-spanned"):
                    merged_ranges.append(((row, column), (row + int(row_span) - 1, column)))
                column += int(get_attribute(cell, "number-columns-repeated") or 1)
            row += int(get_attribute(row_element, "number-rows-repeated") or 1)
        details[get_attribute(table, "name")] = overrides, merged_ranges
    return details
