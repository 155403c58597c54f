"""The report of a study in Markdown and HTML. It depends only on the recipe and the records."""

import os
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from headspan.errors import FileError
from headspan.experiments import tables
from headspan.experiments.aggregation import StudyStatistics
from headspan.experiments.cells import to_file_name
from headspan.experiments.plan import StudyPlan
from headspan.experiments.records import ResultStore
from headspan.files import make_directory, read_lines, write_text
from headspan.reports import Table, escape_markdown, escape_unprintable, plot_intervals, plot_runs, render_html_page

MARKER = "<!-- headspan study writes all that follows -->"

_LEGEND = (
    "A score is on the test split unless it says dev, and is the mean over seeds ± their standard deviation. "
    "A difference has its 95% interval, over sentences and seeds. With one seed it is over sentences alone, "
    "and so too narrow."
)


class _Plot(NamedTuple):
    file: Path
    caption: str
    svg: str


class _Section(NamedTuple):
    title: str
    parts: list[str | Table | _Plot]


class StudyReport:
    """The report on the cells of `plan`, from their records in `results`."""

    def __init__(self, plan: StudyPlan, results: ResultStore) -> None:
        self._statistics, self._directory = StudyStatistics(plan, results), results.directory
        self._title = plan.recipe.title or plan.file.path.stem
        statuses = Counter(map(results.get_status, plan.cells))
        counts = ", ".join(
            f"{statuses[status]} {status}" for status in ("done", "failed", "not run") if statuses[status]
        )
        self.summary = f"Cells: {counts}."
        self._introduction = " ".join(filter(None, [plan.recipe.text.strip(), self.summary, _LEGEND]))
        self._sections = [section for section in self._build_sections() if section.parts]

    def write(self, page: Path | None = None) -> Path:
        """Write `report.md`, `report.html` and their plots to the output directory.

        Args:
            page: A Markdown file whose content after `MARKER` is replaced by the report.

        Returns:
            The path of `report.html`.

        Raises:
            FileError: If a file can't be written, or `page` lacks the marker.
        """
        make_directory(self._directory)
        for plot in (part for section in self._sections for part in section.parts if isinstance(part, _Plot)):
            make_directory(plot.file.parent)
            write_text(plot.file, plot.svg)
        sections = [(escape_unprintable(title), "\n".join(map(_to_html, parts))) for title, parts in self._sections]
        write_text(
            self._directory / "report.html",
            render_html_page(self._title, " ".join(self._introduction.split()), sections),
        )
        write_text(
            self._directory / "report.md",
            f"# {escape_markdown(self._title)}\n\n{self._render_markdown(self._directory)}",
        )
        if page:
            write_text(page, f"{read_page_preamble(page)}{MARKER}\n\n{self._render_markdown(page.parent)}")
        return self._directory / "report.html"

    def _build_sections(self) -> Iterator[_Section]:
        statistics = self._statistics
        yield _build_section("Claims", [tables.build_claim_table(statistics)])
        for name in dict.fromkeys(grid_key.study for grid_key in statistics.plan.grid):
            study = statistics.plan.recipe.studies[name]
            scores, differences = (
                tables.build_score_table(statistics, name),
                tables.build_difference_table(statistics, name),
            )
            details = [
                tables.build_breakdown_table(statistics, name, treebank, kind)
                for treebank in study.treebanks
                for kind in study.breakdowns
            ]
            curves = [self._plot_curves(name, treebank) for treebank in study.treebanks if study.curves]
            yield _build_section(
                study.title or name, [study.text, scores, differences, self._plot_differences(name), *curves, *details]
            )
        yield _build_section("Overlap", [tables.build_overlap_table(statistics)])
        yield _build_section(
            "Runs", [tables.build_failure_table(statistics), tables.build_environment_table(statistics)]
        )

    def _plot_differences(self, name: str) -> _Plot | None:
        measure = self._statistics.plan.recipe.studies[name].measure_names[0]
        rows = [
            (
                f"{first.treebank}: {first.condition} − {second.condition}",
                comparison.gain.mean,
                comparison.gain.low,
                comparison.gain.high,
            )
            for first, second, _, comparison in tables.iter_comparisons(self._statistics, name, [measure])
        ]
        caption = f"{self._statistics.get_measure(name, measure).title} on test: differences and their 95% intervals"
        file = self._directory / "plots" / f"{to_file_name(name)}.svg"
        return _Plot(file, caption, plot_intervals(rows, caption)) if rows else None

    def _plot_curves(self, name: str, treebank: str) -> _Plot | None:
        grid_keys = (
            grid_key
            for grid_key in self._statistics.plan.grid
            if (grid_key.study, grid_key.treebank) == (name, treebank)
        )
        runs = {
            grid_key.condition: curves
            for grid_key in grid_keys
            if (curves := self._statistics.collect_curves(grid_key))
        }
        caption = f"{treebank}: dev F1 against steps, as the mean and the range over seeds"
        file = self._directory / "plots" / f"{to_file_name(name)}.{to_file_name(treebank)}.svg"
        return _Plot(file, caption, plot_runs(runs, "Steps", f"Dev F1 on {treebank}")) if runs else None

    def _render_markdown(self, directory: Path) -> str:
        blocks = [escape_markdown(self._introduction)]
        for title, parts in self._sections:
            blocks += [f"## {escape_markdown(title)}", *(_to_markdown(part, directory) for part in parts)]
        return "\n\n".join(blocks) + "\n"


def read_page_preamble(page: Path) -> str:
    """Read the part of a Markdown page that the report does not replace.

    Args:
        page: The Markdown file.

    Returns:
        The text before `MARKER`.

    Raises:
        FileError: If the page lacks the marker.
    """
    preamble, marker, _ = "".join(read_lines(page, None)).partition(MARKER)
    if not marker:
        raise FileError(page, None, f"the page needs the line {MARKER}")
    return preamble


def _build_section(title: str, parts: list[str | Table | _Plot | None]) -> _Section:
    """Build a section, omitting missing parts and empty tables."""
    return _Section(title, [part for part in parts if part and (not isinstance(part, Table) or part.rows)])


def _to_markdown(part: str | Table | _Plot, directory: Path) -> str:
    if isinstance(part, _Plot):
        return f"![{part.caption}]({quote(Path(os.path.relpath(part.file, directory)).as_posix())})"
    return part.to_markdown() if isinstance(part, Table) else escape_markdown(part)


def _to_html(part: str | Table | _Plot) -> str:
    if isinstance(part, str):
        return f"<p>{escape(escape_unprintable(' '.join(part.split())))}</p>"
    return f"{part.to_html()}<br>" if isinstance(part, Table) else part.svg
