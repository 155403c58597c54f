"""The tables of a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean

from headspan.experiments.aggregation import Comparison, StudyStatistics, format_mean_and_std
from headspan.experiments.measures import BREAKDOWNS, REFERENCE
from headspan.experiments.plan import GridKey
from headspan.reports import Table, TableCell

_MAX_ROWS = {"dependencies": 10, "heads": 24}
_MIN_HEAD_PERCENTAGE = 10
_MIN_P_VALUE = 0.001


def build_claim_table(statistics: StudyStatistics) -> Table:
    """Build the table of all claims, with a row per claim and treebank and the verdict from `statistics`."""
    rows: list[list[TableCell]] = []
    for name, study in statistics.plan.recipe.studies.items():
        for claim in study.claims:
            measure, claim_text = claim.measure or study.measure_names[0], claim.says
            for treebank in claim.treebanks or study.treebanks:
                first, second = (GridKey(name, treebank, condition) for condition in claim.conditions)
                if first in statistics.plan.grid and second in statistics.plan.grid:
                    comparison = statistics.compare(first, second, measure, "test")
                    title = statistics.get_measure(name, measure).title
                    compared = f"{treebank}: {title} of {_format_subtraction(first, second)}"
                    measured = (
                        [_format_interval(comparison), _format_seed_count(comparison.seeds), comparison.verdict]
                        if comparison
                        else ["", "", "no result"]
                    )
                    rows.append(
                        [claim_text, compared, _format_published_gain(statistics, first, second, measure), *measured]
                    )
                    claim_text = ""
    return _build_table(["Claim", "Comparison", "Published", "Measured on test", "Seeds", "Verdict"], rows)


def build_score_table(statistics: StudyStatistics, name: str) -> Table:
    """Build the table of the test scores of the study `name`. The first measure also has a dev column."""
    study = statistics.plan.recipe.studies[name]
    measures_by_name = {key: statistics.get_measure(name, key) for key in study.measure_names}
    first = study.measure_names[0]
    rows: list[list[TableCell]] = []
    for grid_key in _get_grid_keys(statistics, name):
        row: list[TableCell] = [grid_key.treebank, grid_key.condition, _format_progress(statistics, grid_key)]
        row.append(
            format_mean_and_std(statistics.collect_values(grid_key, first, "dev"), measures_by_name[first].digits)
        )
        for key, measure in measures_by_name.items():
            published = statistics.get_published(name, key, grid_key.condition, grid_key.treebank)
            row.append(format_mean_and_std(statistics.collect_values(grid_key, key, "test"), measure.digits))
            row.append(f"{published:.{measure.digits}f}" if isinstance(published, float) else "")
        rows.append(row)
    measures = [column for measure in measures_by_name.values() for column in (measure.title, "Published")]
    return _build_table(["Treebank", "Condition", "Seeds", f"Dev: {measures_by_name[first].title}", *measures], rows)


def iter_comparisons(
    statistics: StudyStatistics, name: str, measures: Sequence[str]
) -> Iterator[tuple[GridKey, GridKey, str, Comparison]]:
    """Compare the pairs of conditions of a study on the test split.

    Args:
        statistics: The aggregated records.
        name: The name of the study.
        measures: The names of the measures.

    Yields:
        The two grid keys, the measure and the comparison, for each pair with finished cells.
    """
    study = statistics.plan.recipe.studies[name]
    for treebank, measure, pair in product(study.treebanks, measures, study.pairs):
        first, second = (GridKey(name, treebank, condition) for condition in pair)
        if comparison := statistics.compare(first, second, measure, "test"):
            yield first, second, measure, comparison


def build_difference_table(statistics: StudyStatistics, name: str) -> Table:
    """Build the table of the paired differences of the study `name`, with intervals and p-values."""
    rows: list[list[TableCell]] = [
        [
            first.treebank,
            statistics.get_measure(name, measure).title,
            _format_subtraction(first, second),
            _format_seed_count(comparison.seeds),
            _format_interval(statistics.compare(first, second, measure, "dev")),
            _format_interval(comparison),
            f"{max(comparison.gain.p_value, _MIN_P_VALUE):.3f}",
            _format_published_gain(statistics, first, second, measure),
        ]
        for first, second, measure, comparison in iter_comparisons(
            statistics, name, statistics.plan.recipe.studies[name].measure_names
        )
    ]
    return _build_table(["Treebank", "Measure", "Difference", "Seeds", "Dev", "Test", "p", "Published"], rows)


def build_breakdown_table(statistics: StudyStatistics, name: str, treebank: str, kind: str) -> Table:
    """Build a breakdown with a column per condition, and one for the treebank's gold heads.

    Args:
        statistics: The aggregated records.
        name: The name of the study.
        treebank: The name of the treebank.
        kind: A key of `BREAKDOWNS` for the study's task.

    Returns:
        The table. A row that one seed omits as too rare counts as 0 in the mean.
    """
    grid_keys = [grid_key for grid_key in _get_grid_keys(statistics, name) if grid_key.treebank == treebank]
    runs = {grid_key.condition: statistics.collect_breakdowns(grid_key, kind) for grid_key in grid_keys}
    runs[REFERENCE] = [reference for grid_key in grid_keys if (reference := statistics.get_reference(grid_key, kind))][
        :1
    ]
    published = {condition: statistics.get_published(name, kind, condition, treebank) for condition in runs}
    published_rows = {condition: rows for condition, rows in published.items() if isinstance(rows, dict)}

    max_means: defaultdict[str, float] = defaultdict(float)
    for seed_runs in runs.values():
        for key in (key for run in seed_runs for key in run):
            max_means[key] = max(max_means[key], fmean(run.get(key, 0) for run in seed_runs))
    keys = dict.fromkeys(
        [*(key for rows in published_rows.values() for key in rows), *_select_breakdown_rows(kind, max_means)]
    )

    rows: list[list[TableCell]] = []
    for key in keys if max_means else []:
        rows.append(row := list[TableCell]([key]))
        for condition, seed_runs in runs.items():
            row.append(
                format_mean_and_std([run.get(key, 0) for run in seed_runs], 1)
                if any(key in run for run in seed_runs)
                else ""
            )
            row.append(str(published_rows.get(condition, {}).get(key, "")))
    title = BREAKDOWNS[statistics.plan.recipe.studies[name].task][kind]
    return _build_table(
        [f"{treebank}: {title}", *(column for condition in runs for column in (condition, "Published"))], rows
    )


def build_environment_table(statistics: StudyStatistics) -> Table:
    """Build the table of hardware and software. Run times are omitted, so that the report is reproducible."""
    cell_counts: Counter[tuple[str, ...]] = Counter()
    for record in map(statistics.results.get_record, statistics.plan.cells):
        if record and record.outcome:
            software = ", ".join(f"{package} {version}" for package, version in record.versions.items())
            cell_counts[record.identity.task, record.outcome.hardware, record.outcome.precision or "", software] += 1
    rows: list[list[TableCell]] = [[*environment, count] for environment, count in sorted(cell_counts.items())]
    return _build_table(["Task", "Hardware", "Precision", "Software", "Cells"], rows)


def build_overlap_table(statistics: StudyStatistics) -> Table:
    """Build the table of the dev and test splits that share sentences with their training trees."""
    overlaps = {
        (grid_key.treebank, split, *counts): None
        for grid_key in statistics.plan.grid
        for record in map(statistics.results.get_record, statistics.get_finished_cells(grid_key))
        if record and record.outcome
        for split, counts in record.outcome.training.get("overlap", {}).items()
        if counts[0]
    }
    return Table(["Treebank", "Split", "Sentences that are in training too", "Sentences"], list(overlaps))


def build_failure_table(statistics: StudyStatistics) -> Table:
    """Build the table of failed cells and their error types."""
    records = ((cell, statistics.results.get_record(cell)) for cell in statistics.plan.cells)
    return Table(
        ["Failed cell", "Error"], [[cell.name, record.error] for cell, record in records if record and record.error]
    )


def _get_grid_keys(statistics: StudyStatistics, study: str) -> list[GridKey]:
    return [grid_key for grid_key in statistics.plan.grid if grid_key.study == study]


def _select_breakdown_rows(kind: str, max_means: dict[str, float]) -> list[str]:
    keys = list(max_means)
    if kind == "dependencies":
        keys.sort(key=lambda key: -max_means[key])
    if kind == "heads":
        phrases = list(dict.fromkeys(key.split()[0] for key in keys))
        keys = [key for key in keys if max_means[key] >= _MIN_HEAD_PERCENTAGE]
        keys.sort(key=lambda key: (phrases.index(key.split()[0]), -max_means[key]))
    return keys[: _MAX_ROWS.get(kind)]


def _format_progress(statistics: StudyStatistics, grid_key: GridKey) -> str:
    cells = set(statistics.plan.grid[grid_key].values())
    statuses = Counter(map(statistics.results.get_status, cells))
    if not statuses["done"]:
        return "failed" if statuses["failed"] else "not run"
    seeds = _format_seed_count(statuses["done"] * all(cell.identity.seed is not None for cell in cells))
    return f"{seeds}, and {statuses['failed']} failed" if statuses["failed"] else seeds


def _format_seed_count(count: int) -> str:
    return str(count) if count else "no need"


def _format_subtraction(first: GridKey, second: GridKey) -> str:
    return f"{first.condition} − {second.condition}"


def _format_interval(comparison: Comparison | None) -> str:
    return "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*comparison.gain) if comparison else ""


def _format_published_gain(statistics: StudyStatistics, first: GridKey, second: GridKey, measure: str) -> str:
    first_value, second_value = (
        statistics.get_published(grid_key.study, measure, grid_key.condition, grid_key.treebank)
        for grid_key in (first, second)
    )
    return (
        f"{first_value - second_value:+z.2f}"
        if isinstance(first_value, float) and isinstance(second_value, float)
        else ""
    )


def _build_table(columns: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> Table:
    """Build a table, omitting empty columns."""
    column_indices = [index for index in range(len(columns)) if any(row[index] != "" for row in rows)]
    return Table(
        [columns[index] for index in column_indices], [[row[index] for index in column_indices] for row in rows]
    )
