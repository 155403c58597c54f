"""Tables, plots, HTML pages and progress output."""

from headspan.reports.escaping import escape_markdown, escape_unprintable
from headspan.reports.pages import render_html_page
from headspan.reports.plots import plot_bars, plot_curves, plot_intervals, plot_runs
from headspan.reports.spreadsheets import TABLE_FORMATS, detect_table_format, write_table
from headspan.reports.tables import Table, TableCell, to_percentage

__all__ = [
    "TABLE_FORMATS",
    "Table",
    "TableCell",
    "detect_table_format",
    "escape_markdown",
    "escape_unprintable",
    "plot_bars",
    "plot_curves",
    "plot_intervals",
    "plot_runs",
    "render_html_page",
    "to_percentage",
    "write_table",
]
