"""A table that renders as text, JSON, Markdown or HTML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from rich.cells import cell_len

from headspan.reports.escaping import escape_markdown, escape_unprintable

TableCell = str | int | float


def to_percentage(part: int, total: int) -> float:
    """Return `part` as a percentage of `total`, or 0 if `total` is 0."""
    return 100 * part / total if total else 0.0


@dataclass(frozen=True)
class Table:
    """Column names and rows. A column that contains numbers is right-aligned."""

    columns: Sequence[str]
    rows: Sequence[Sequence[TableCell]]

    def __str__(self) -> str:
        lines, is_numeric = self._format_cells(), self._find_numeric_columns()
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(_pad_text, line, widths, is_numeric)).rstrip() for line in lines)

    def to_records(self) -> list[dict[str, TableCell | None]]:
        """Return a JSON object per row, with keys such as `gold_brackets` and None for empty cells."""
        keys = [re.sub(r"\W+", "_", column.lower().replace("%", "percent")).strip("_") for column in self.columns]
        return [{key: None if cell == "" else cell for key, cell in zip(keys, row, strict=True)} for row in self.rows]

    def to_markdown(self) -> str:
        """Return the table in Markdown, with its cells escaped."""
        header, *rows = ([escape_markdown(text) for text in line] for line in self._format_cells())
        separator = ["--:" if is_numeric else "---" for is_numeric in self._find_numeric_columns()]
        return "\n".join(f"| {' | '.join(line)} |" for line in (header, separator, *rows))

    def to_html(self) -> str:
        """Return a `table` element, with its cells escaped."""
        classes = [' class="number"' if is_numeric else "" for is_numeric in self._find_numeric_columns()]
        rows = []
        for row_index, line in enumerate(self._format_cells()):
            tag = "td" if row_index else "th"
            rows.append(
                "".join(
                    f"<{tag}{attribute}>{escape(text)}</{tag}>" for text, attribute in zip(line, classes, strict=True)
                )
            )
        return "\n".join(["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"])

    def _format_cells(self) -> list[list[str]]:
        return [[_format_cell(cell) for cell in row] for row in [self.columns, *self.rows]]

    def _find_numeric_columns(self) -> list[bool]:
        return [any(not isinstance(row[column], str) for row in self.rows) for column in range(len(self.columns))]


def _format_cell(cell: TableCell) -> str:
    return (
        escape_unprintable(cell) if isinstance(cell, str) else f"{cell:,}" if isinstance(cell, int) else f"{cell:,.2f}"
    )


def _pad_text(text: str, width: int, align_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if align_right else text + padding
