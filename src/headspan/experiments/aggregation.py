"""Statistics over a plan's finished cells: means over seeds, paired differences, and verdicts on claims."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev
from typing import NamedTuple

from headspan.experiments.cells import Cell
from headspan.experiments.measures import MEASURES, Measure
from headspan.experiments.plan import GridKey, StudyPlan
from headspan.experiments.records import Breakdown, ResultStore, SplitScores
from headspan.scoring.significance import Gain, compare_runs, compute_macro_f1

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supports", "contradicts", "cannot tell"


class Comparison(NamedTuple):
    """A paired difference. `seeds` counts the seeds that both conditions have, or is 0 if both are deterministic."""

    seeds: int
    gain: Gain

    @property
    def verdict(self) -> str:
        """The verdict on the claim that the gain is positive."""
        verdict = SUPPORTED if self.gain.low > 0 else CONTRADICTED if self.gain.high < 0 else INCONCLUSIVE
        return f"{verdict}, for one seed" if self.seeds == 1 and verdict != INCONCLUSIVE else verdict


class StudyStatistics:
    """Aggregates the records of a plan's finished cells for the report."""

    def __init__(self, plan: StudyPlan, results: ResultStore) -> None:
        self.plan, self.results = plan, results
        self._compare_cached = cache(self._compare_pairs)

    def get_measure(self, study: str, name: str) -> Measure:
        """Return the measure `name` of the task of `study`."""
        return MEASURES[self.plan.recipe.studies[study].task][name]

    def get_finished_cells(self, grid_key: GridKey) -> list[Cell]:
        """Return the finished cells at `grid_key`. A cell that is shared by all seeds is listed once."""
        return [
            cell for cell in dict.fromkeys(self.plan.grid[grid_key].values()) if self.results.get_status(cell) == "done"
        ]

    def collect_values(self, grid_key: GridKey, measure: str, split: str) -> list[float]:
        """Collect the value of a measure for each finished seed.

        Args:
            grid_key: The study, treebank and condition.
            measure: The name of the measure.
            split: `dev` or `test`.

        Returns:
            The values, omitting cells that lack the measure.
        """
        values = (
            self._get_scores(cell, split).compute_value(measure, self.get_measure(grid_key.study, measure))
            for cell in self.get_finished_cells(grid_key)
        )
        return [value for value in values if value is not None]

    def collect_curves(self, grid_key: GridKey) -> list[list[tuple[float, float]]]:
        """Return, for each finished seed at `grid_key`, the step count and dev F1 after each epoch."""
        outcomes = (
            record.outcome for record in map(self.results.get_record, self.get_finished_cells(grid_key)) if record
        )
        runs = [outcome.training for outcome in outcomes if outcome and "dev_f1" in outcome.training]
        return [
            [(run["steps"] * epoch / len(run["dev_f1"]), f1) for epoch, f1 in enumerate(run["dev_f1"], 1)]
            for run in runs
        ]

    def collect_breakdowns(self, grid_key: GridKey, name: str) -> list[Breakdown]:
        """Return the breakdown `name` of the test split for each finished seed at `grid_key`."""
        breakdowns = []
        for scores in (self._get_scores(cell, "test") for cell in self.get_finished_cells(grid_key)):
            if name in scores.breakdowns:
                breakdowns.append(scores.breakdowns[name])
            elif packed := scores.tallies.get(name):
                totals = sorted(zip(packed.groups, packed.array.sum(0), strict=True), key=lambda pair: -pair[1][1])
                breakdowns.append(
                    {group: float(compute_macro_f1(counts[None])) for group, counts in totals if counts[1]}
                )
        return breakdowns

    def get_reference(self, grid_key: GridKey, name: str) -> Breakdown:
        """Return the breakdown `name` of the gold dependencies of the treebank at `grid_key`."""
        return next(
            (self._get_scores(cell, "test").reference.get(name, {}) for cell in self.get_finished_cells(grid_key)), {}
        )

    def compare(self, first: GridKey, second: GridKey, measure: str, split: str) -> Comparison | None:
        """Compare two conditions, pairing their runs by seed.

        Args:
            first: The condition whose gain is measured.
            second: The baseline condition.
            measure: The name of the measure.
            split: `dev` or `test`.

        Returns:
            The comparison, or None if no seed has comparable per-sentence counts for both.
        """
        if first not in self.plan.grid or second not in self.plan.grid:
            return None
        pairs = dict.fromkeys(zip(self.plan.grid[first].values(), self.plan.grid[second].values(), strict=True))
        return self._compare_cached(tuple(pairs), self.get_measure(first.study, measure), split)

    def get_published(self, study: str, measure: str, condition: str, treebank: str) -> float | Breakdown | None:
        """Return the published value or breakdown that the recipe lists for these keys, or None."""
        return self.plan.recipe.studies[study].published.get(measure, {}).get(condition, {}).get(treebank)

    def _compare_pairs(self, pairs: tuple[tuple[Cell, Cell], ...], measure: Measure, split: str) -> Comparison | None:
        count_pairs = ([self._get_scores(cell, split).get_counts(measure) for cell in pair] for pair in pairs)
        complete_pairs = [(left, right) for left, right in count_pairs if left is not None and right is not None]
        if not complete_pairs or len({counts.shape for pair in complete_pairs for counts in pair}) > 1:
            return None
        is_seeded = any(cell.identity.seed is not None for cell in pairs[0])
        return Comparison(len(complete_pairs) * is_seeded, compare_runs(complete_pairs))

    def _get_scores(self, cell: Cell, split: str) -> SplitScores:
        record = self.results.get_record(cell)
        return record.outcome.scores.get(split, SplitScores()) if record and record.outcome else SplitScores()


def format_mean_and_std(values: Sequence[float], digits: int) -> str:
    """Format values as `mean ± standard deviation`.

    Args:
        values: One value per seed.
        digits: The number of decimal places.

    Returns:
        The text. A single value has no deviation, and no values give an empty string.
    """
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if values else ""
    return f"{fmean(values):.{digits}f} ± {stdev(values):.{digits}f}"
