"""Scores for empty elements and their antecedents, as Johnson (2002) counts them."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from operator import add
from typing import Any

from headspan.columns import MISSING, BoolArray
from headspan.errors import UsageError
from headspan.reports import Table
from headspan.scoring.dependencies import MatchCounts
from headspan.trees import get_category
from headspan.trees.traces import TraceColumns

logger = logging.getLogger(__name__)

_NO_COUNTS = MatchCounts(0, 0, 0)


@dataclass
class TraceScore:
    """The trace scores of any number of sentences. Positions and spans count all words, and no empty element.

    Attributes:
        empty: The counts of the items that consist of an empty element's kind and position.
        antecedent: The counts of the items that also have its antecedent's category and span, or that it has none.
        kinds: The same two counts for each kind, such as `*T*`.
    """

    empty: MatchCounts = _NO_COUNTS
    antecedent: MatchCounts = _NO_COUNTS
    kinds: dict[str, tuple[MatchCounts, MatchCounts]] = field(default_factory=dict, repr=False)

    def add_traces(self, gold: TraceColumns, test: TraceColumns, is_parsed: BoolArray) -> None:
        """Count the traces of more sentences. Those of `test` count only in the sentences of `is_parsed`."""
        gold_items = _list_items(gold)
        test_items = [item for item in _list_items(test) if is_parsed[item[1]]]
        by_kind = [
            _count_by_kind(*(Counter(item[:width] for item in items) for items in (gold_items, test_items)))
            for width in (3, None)
        ]
        for kind in by_kind[0]:
            empty, antecedent = (counts[kind] for counts in by_kind)
            self.empty, self.antecedent = _add_counts(self.empty, empty), _add_counts(self.antecedent, antecedent)
            previous = self.kinds.get(kind, (_NO_COUNTS, _NO_COUNTS))
            self.kinds[kind] = _add_counts(previous[0], empty), _add_counts(previous[1], antecedent)

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that `--traces` adds to `score --json`."""
        by_kind = {kind: _list_metrics(*counts) for kind, counts in self._sort_kinds()}
        return _list_metrics(self.empty, self.antecedent) | {"by_trace_kind": by_kind}

    def to_table(self) -> Table:
        """Return a row for all traces, and one for each kind."""
        rows = [("All", (self.empty, self.antecedent)), *self._sort_kinds()]
        return Table(
            ["Traces", "Gold", "Test", "Precision", "Recall", "Empty F1", "Antecedent F1"],
            [
                [name, empty.gold, empty.test, empty.precision, empty.recall, empty.f1, antecedent.f1]
                for name, (empty, antecedent) in rows
            ],
        )

    def _sort_kinds(self) -> list[tuple[str, tuple[MatchCounts, MatchCounts]]]:
        return sorted(self.kinds.items(), key=lambda item: (-item[1][0].gold, item[0]))


def check_gold_traces(gold: TraceColumns) -> TraceColumns:
    """Return `gold`. Raise `UsageError` if it has no traces, and log a warning if it has no antecedents."""
    if not len(gold.kinds):
        raise UsageError("--traces needs gold trees with empty elements, such as (-NONE- *T*-1), but these have none")
    if (gold.antecedent_starts == MISSING).all():
        logger.warning("the gold trees have no indices, so every antecedent in the test trees counts as an error")
    return gold


def _list_items(traces: TraceColumns) -> list[tuple[Any, ...]]:
    """Return the kind, the sentence and the position of each trace, and then its antecedent."""
    return list(
        zip(
            traces.kinds.to_list(),
            traces.sentence_indices.tolist(),
            traces.positions.tolist(),
            traces.antecedent_labels.map(get_category).to_list(),
            traces.antecedent_starts.tolist(),
            traces.antecedent_ends.tolist(),
            strict=True,
        )
    )


def _count_by_kind(gold: Counter[tuple[Any, ...]], test: Counter[tuple[Any, ...]]) -> dict[str, MatchCounts]:
    totals = [Counter(item[0] for item in items.elements()) for items in (gold & test, gold, test)]
    return {kind: MatchCounts(*(total[kind] for total in totals)) for kind in totals[1] + totals[2]}


def _add_counts(first: MatchCounts, second: MatchCounts) -> MatchCounts:
    return MatchCounts(*map(add, first, second))


def _list_metrics(empty: MatchCounts, antecedent: MatchCounts) -> dict[str, float]:
    metrics = {
        f"{name}_{metric}": getattr(counts, metric)
        for name, counts in {"empty": empty, "antecedent": antecedent}.items()
        for metric in ("f1", "precision", "recall")
    }
    return metrics | {"gold_traces": empty.gold, "test_traces": empty.test}
