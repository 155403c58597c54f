"""The header and the text column of a table, and a passage for each row. `delimited` and `workbooks` supply rows."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_high
from typing import TYPE_CHECKING, NamedTuple, Self

from headspan.errors import FileError, format_location, format_unknown_name
from headspan.files import UNDECODABLE
from headspan.formats.input_file import InputFile
from headspan.formats.names import PHRASE_COLUMNS, TEXT_NAMES, normalize_name
from headspan.formats.passages import Passage, find_decode_error

if TYPE_CHECKING:
    from headspan.formats.options import ReadOptions

logger = logging.getLogger(__name__)

MAX_CELL = 1_000_000
"""The maximum number of characters in a cell. Excel's own limit is 32,767."""
MAX_COLUMNS = 16_384
"""The maximum number of cells in a row, as in Excel."""
SAMPLE_ROW_COUNT = 50
"""The number of rows from which the separator, the header and the text column are chosen."""
UNSAVED_FORMULA = "#UNSAVED!"
"""The value of a cell whose formula has no saved result."""

_MIN_PROSE_WORDS = 4
_ERROR_VALUE = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")
_DIGITS = re.compile(r"\d+")
_ONE_WORD = re.compile(r"[\w.-]*\w")
_BRACKETED_TREE = re.compile(r"\([^\s()]*+\s*+\([^\s()]++\s")
_SURVEY_IDS_PREFIX = '{"ImportId"'  # Qualtrics
_SURVEY_NOTE = "the survey tool's further header rows, up to this ImportId row, are skipped"
_HEADER_HINT = "give the header's line with --header-row, or --header-row 0 if there is none"
_PHRASE_TABLE_MESSAGE = (
    "this is a table that headspan wrote, with a row for each phrase, so it repeats each sentence and holds no trees; "
    "use the original text, or parses stored as .parquet, .jsonl or .conllu"
)
_TREE_COLUMN_MESSAGE = (
    "the column {!r} holds bracketed trees, and not text to parse; save a store with all of its columns, or save "
    'this table as JSON lines with the key "tree", as with to_json("trees.jsonl", orient="records", lines=True) '
    "in pandas"
)


class RepeatedCell(str):
    """The text of a merged cell in its later rows. It labels those rows, but is not parsed again."""


class TableRow(NamedTuple):
    """A row of a table with its line number, the `error` if it could not be read, and a `warning` about its reading."""

    line: int
    cells: list[str]
    error: str | None = None
    warning: str | None = None

    @classmethod
    def from_cells(cls, line: int, cells: list[str], warning: str | None = None) -> Self:
        """Create a row. Content beyond `MAX_COLUMNS` or `MAX_CELL` is dropped, and sets its `error`."""
        if len(cells) > MAX_COLUMNS:
            return cls(line, [""], f"this row has {len(cells):,} cells, and the limit is {MAX_COLUMNS:,}")
        if (max_length := max(map(len, cells), default=0)) > MAX_CELL:
            valid_cells = [cell if len(cell) <= MAX_CELL else "" for cell in cells]
            return cls(line, valid_cells, f"a cell has {max_length:,} characters, and the limit is {MAX_CELL:,}")
        return cls(line, cells, None, warning)

    @property
    def width(self) -> int:
        """The number of cells up to the last one that is not empty."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1].strip()), 0)


@dataclass(frozen=True)
class TableSheet:
    """The rows under a `header`. `text` and `id` are column indices, and `extra_columns` names the others by index.

    `notes` has a line number and a message for each group of rows that is skipped, and for an uncertain header.
    `survey_headers` has the cells of a survey tool's further header rows.
    """

    name: str
    header: TableRow
    rows: Iterator[TableRow]
    text: int
    id: int | None
    extra_columns: dict[int, str]
    notes: list[tuple[int, str]]
    survey_headers: list[list[str]]

    @property
    def text_name(self) -> str:
        """The name of the text column."""
        return self.header.cells[self.text].strip()


@dataclass(frozen=True)
class InputTable:
    """A file's sheets that have the text column, and the reason why each other sheet is skipped."""

    sheets: list[TableSheet]
    skipped_sheet_errors: Sequence[FileError] = ()

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are copied to the output. Several sheets add the column `sheet`."""
        names = (name for sheet in self.sheets for name in sheet.extra_columns.values())
        return list(dict.fromkeys(chain(["sheet"] * (len(self.sheets) > 1), names)))

    def read_passages(self, start: Passage, options: ReadOptions) -> Iterator[Passage]:
        """Yield a passage for each row. A row without an id gets its number, not counting titles and empty rows."""
        for reason in self.skipped_sheet_errors:
            logger.warning("%s; that sheet is left out", reason)
        rows = ((sheet, row) for sheet in self.sheets for row in _read_data_rows(sheet, start.origin.file))
        for number, (sheet, row) in enumerate(rows, 1):
            cells = row.cells + [""] * (len(sheet.header.cells) - len(row.cells))
            text = "" if isinstance(cells[sheet.text], RepeatedCell) else cells[sheet.text]
            error = row.error or _find_row_error(row, text.strip(), sheet, options)
            labels = (
                [UNDECODABLE.sub("\ufffd", cell.strip()) for cell in cells] if error else list(map(str.strip, cells))
            )
            columns: dict[str, str | None] = {"sheet": sheet.name} if len(self.sheets) > 1 else {}
            columns |= {name: labels[index] for index, name in sheet.extra_columns.items()}
            name = (sheet.id is not None and labels[sheet.id]) or number
            origin = start.origin._replace(line=row.line, id=name, has_name=isinstance(name, str), columns=columns)
            yield start._replace(origin=origin, text=text, error=error)


def _read_data_rows(sheet: TableSheet, file: str) -> Iterator[TableRow]:
    """Yield the rows of `sheet` except repetitions of its header rows, and log each distinct warning once."""
    logged_messages, header_width = set[str](), sheet.header.width

    def warn_once(line: int, message: str) -> None:
        if message not in logged_messages:
            logged_messages.add(message)
            logger.warning("%s: %s", format_location(file, line), message)

    for line, note in sheet.notes:
        warn_once(line, note)
    lookahead = deque[TableRow]()
    while row := lookahead.popleft() if lookahead else next(sheet.rows, None):
        if row.warning:
            warn_once(row.line, row.warning)
        if header_width > 1 and row.cells == sheet.header.cells:
            warn_once(row.line, "the header is repeated here, as in joined files, and is skipped")
            lookahead.extend(islice(sheet.rows, 2 - len(lookahead)))
            for _ in range(_count_survey_headers(lookahead) - 1):  # the ImportId row itself is skipped below
                lookahead.popleft()
            continue
        if row.cells[0].startswith(_SURVEY_IDS_PREFIX):
            warn_once(row.line, _SURVEY_NOTE)
            continue
        if row.cells in sheet.survey_headers:
            continue
        if len(row.cells) < header_width and not row.error:
            warn_once(row.line, "this row has fewer cells than the header, so its last cells are taken as empty")
        yield row


def _count_survey_headers(rows: Iterable[TableRow]) -> int:
    """Return how many of the `rows` under a header are a survey tool's further header rows, which end in ImportId."""
    return next(
        (count for count, row in enumerate(islice(rows, 2), 1) if row.cells[0].startswith(_SURVEY_IDS_PREFIX)), 0
    )


def _find_row_error(row: TableRow, text: str, sheet: TableSheet, options: ReadOptions) -> str | None:
    """Return why `row` is invalid, or None. Undecodable bytes in its `text` fail only their sentence, later."""
    count, expected = len(row.cells), max([sheet.text, sheet.id or 0, next(reversed(sheet.extra_columns), 0)]) + 1
    if row.width > expected:
        return f"this row has {row.width} cells, and the header {expected}; a cell that has the separator needs quotes"
    if count <= sheet.text and _is_prose(row.cells[-1]):
        return f"this row ends after {count} of the header's {expected} cells, before the column of text"
    if text == UNSAVED_FORMULA:
        return "the text is a formula without a saved value; open the file in a spreadsheet program and save it"
    if _ERROR_VALUE.fullmatch(text):
        return f"the text is the spreadsheet error {text}"
    return find_decode_error("".join(row.cells[: sheet.text] + row.cells[sheet.text + 1 :]), options.encoding)


def read_parquet_table(input_file: InputFile) -> InputTable:
    """Open a Parquet file that is not a store. Its rows have the line numbers that they would have in a CSV file."""
    from headspan.formats.parquet import read_parquet_rows

    rows = (TableRow.from_cells(line, cells) for line, cells in enumerate(read_parquet_rows(input_file.path), 1))
    return InputTable([create_sheet("", rows, input_file.name, input_file.options, header_line=1)])


def create_sheet(
    name: str, rows: Iterator[TableRow], file: str, options: ReadOptions, header_line: int | None
) -> TableSheet:
    """Find the header and the columns of a table.

    Args:
        name: The sheet's name.
        rows: Its non-empty rows, of which there is at least one.
        file: The file's name in messages.
        options: The names of the text and id columns.
        header_line: The line of the header, 0 if there is none, or None to apply `find_header`.

    Returns:
        The sheet, which has read only the first of `rows`.

    Raises:
        FileError: The header or the text column is missing or ambiguous.
    """
    sample = list(islice(rows, SAMPLE_ROW_COUNT + (header_line or 0)))
    if set(PHRASE_COLUMNS[:-1]) <= set(sample[0].cells):  # the last column is newer than the others
        raise FileError(file, sample[0].line, _PHRASE_TABLE_MESSAGE)
    if header_line == 0:
        sample.insert(0, TableRow(0, [f"column_{index + 1}" for index in range(max(row.width for row in sample))]))
    if (index := find_header(sample, options, header_line)) is None:
        reason = f"line {header_line} starts no row" if header_line else "the first row is narrower than the table"
        raise FileError(file, sample[0].line, f"{reason}; {_HEADER_HINT}")
    header, data_rows = sample[index], sample[index + 1 :]
    if message := header.error or find_decode_error("".join(header.cells), options.encoding):
        raise FileError(file, header.line, message)
    notes = (
        [(header.line, "this is the header, and the rows above it are skipped")] if index and not header_line else []
    )
    survey_headers = [row.cells for row in data_rows[: _count_survey_headers(data_rows)]]
    if survey_headers:
        notes.append((data_rows[len(survey_headers) - 1].line, _SURVEY_NOTE))
        data_rows = data_rows[len(survey_headers) :]

    def get_column_index(column: str) -> int:
        if (column_index := find_column(header, [column])) is None:
            names = [*filter(None, map(str.strip, header.cells))]
            raise FileError(file, header.line, format_unknown_name("column", column, names))
        return column_index

    text = (
        get_column_index(options.text_column) if options.text_column else _choose_text_column(header, data_rows, file)
    )
    text_name = header.cells[text].strip()
    if header_line is None and not has_text_name(header, options):
        hint = f"if it is the header, give --text-column {text_name[:60]!r}; otherwise {_HEADER_HINT}"
        if _is_like_data(header, text, data_rows):
            raise FileError(file, header.line, f"this may be data and no header row; {hint}")
        if not survey_headers:
            notes.append((header.line, f"this row is taken as the header and is not parsed, but may be data; {hint}"))
    if _holds_mostly(data_rows, text, lambda cell: cell.endswith(")") and _BRACKETED_TREE.match(cell)):
        raise FileError(file, header.line, _TREE_COLUMN_MESSAGE.format(text_name))
    id_index = get_column_index(options.id_column) if options.id_column else find_column(header, ["id"])
    used_indices = (text, id_index) if options.id_column else (text,)
    extra_columns = {key: value for key, value in _name_columns(header, data_rows).items() if key not in used_indices}
    return TableSheet(name, header, chain(data_rows, rows), text, id_index, extra_columns, notes, survey_headers)


def find_header(sample: list[TableRow], options: ReadOptions, header_line: int | None) -> int | None:
    """Return the index of the header among the first rows of a table, or None if it is ambiguous.

    By default that is the first row as wide as the table. Rows above it count as a title only if it names the text
    column or follows an empty row, and if they are no narrower table with a header of its own.
    """
    if header_line is not None:
        return next((index for index, row in enumerate(sample) if row.line == header_line or not header_line), None)
    width = median_high(row.width for row in sample)
    is_wide = (row.width >= width and 2 * sum(map(bool, map(str.strip, row.cells))) >= width for row in sample)
    index = next((index for index, is_row_wide in enumerate(is_wide) if is_row_wide), 0)
    if index and (named := [row for row in range(index + 1) if has_text_name(sample[row], options)]):
        index = named[-1]
    elif index and sample[index].line == sample[index - 1].line + 1:
        return None
    names = {"", *map(normalize_name, sample[index].cells)}
    has_earlier_header = any(
        has_text_name(row, options) or (row.width > 1 and names.issuperset(map(normalize_name, row.cells)))
        for row in sample[: max(index - 1, 0)]
    )
    return None if has_earlier_header else index


def has_text_name(row: TableRow, options: ReadOptions) -> bool:
    """Return whether a cell of `row` is `options.text_column`, or by default one of `TEXT_NAMES`."""
    return find_column(row, [options.text_column] if options.text_column else TEXT_NAMES) is not None


def find_column(header: TableRow, names: Collection[str]) -> int | None:
    """Return the index of the first column with one of `names`, preferring a match in the exact letter case."""
    cells, keys = [cell.strip() for cell in header.cells], set(map(normalize_name, names))
    exact = (index for index, cell in enumerate(cells) if cell in names)
    return next(chain(exact, (index for index, cell in enumerate(cells) if normalize_name(cell) in keys)), None)


def _choose_text_column(header: TableRow, rows: list[TableRow], file: str) -> int:
    """Return the column `text`, or else the only column that has prose or one of `TEXT_NAMES`."""
    if (text := find_column(header, ["text"])) is not None:
        return text
    named = [index for index, cell in enumerate(header.cells) if cell.strip()]
    candidates = [
        index
        for index, cell in enumerate(header.cells)
        if normalize_name(cell) in TEXT_NAMES or _holds_mostly(rows, index, _is_prose)
    ]
    if len(candidates or named) == 1:
        return (candidates or named)[0]
    choices = ", ".join(header.cells[index].strip()[:60] for index in named)
    raise FileError(file, header.line, f"name the column of text with --text-column: choose from {choices}")


def _is_like_data(header: TableRow, text: int, rows: list[TableRow]) -> bool:
    """Return whether the text column's name is no single word, or a name is a number or recurs in its column."""
    shapes = [_DIGITS.sub("0", cell.strip()) for cell in header.cells]
    cells = (pair for row in rows if row.cells != header.cells for pair in zip(shapes, row.cells, strict=False))
    is_recurring = any(shape == "0" or shape == _DIGITS.sub("0", cell.strip()) != "" for shape, cell in cells)
    return is_recurring or not _ONE_WORD.fullmatch(shapes[text])


def _holds_mostly(rows: list[TableRow], index: int, predicate: Callable[[str], object]) -> bool:
    """Return whether at least half of the non-empty cells in the column `index` satisfy `predicate`."""
    cells = [cell.strip() for row in rows for cell in row.cells[index : index + 1] if cell.strip()]
    return bool(cells) and 2 * sum(bool(predicate(cell)) for cell in cells) >= len(cells)


def _is_prose(cell: str) -> bool:
    words = [word for word in cell.split(maxsplit=20) if any(map(str.isalpha, word[:20]))]
    return len(words) >= _MIN_PROSE_WORDS or (len(words) > 1 and cell.rstrip("\"'”’) \n").endswith(tuple(".!?")))


def _name_columns(header: TableRow, rows: list[TableRow]) -> dict[int, str]:
    """Map column indices to names. A column with a duplicate name, or with cells but no name, gets its number."""
    indices: dict[str, int] = {}
    for index, cell in enumerate(header.cells):
        name = " ".join(cell.split())
        if name or any(cell.strip() for row in rows for cell in row.cells[index : index + 1]):
            indices[name if name and name not in indices else f"{name or 'column'}_{index + 1}"] = index
    return {index: name for name, index in indices.items()}
