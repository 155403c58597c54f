"""The k highest-scoring binary trees of one sentence, by a best-first search over the Viterbi chart (Lawler 1972).

A tree is a sequence of choices, one for each item in preorder: a split point, a dependent or a label. The chart gives
each choice its exact loss against the item's best choice. So a tree is named by the ranks of its first choices, with
the best choice everywhere after them, and each tree has one predecessor that scores at least as high.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headspan.chart import cky, eisner_satta
from headspan.chart.arrays import Floats, Indices
from headspan.kernels.compiler import kernel

_ROOT = -1


class LabelledTree(NamedTuple):
    """A binary tree.

    Attributes:
        spans: The (start, end, label) of each node.
        arcs: The (head, dependent) of each arc, with words counted from 1. It is empty for CKY.
    """

    spans: list[tuple[int, int, int]]
    arcs: list[tuple[int, int]]


class _Item(NamedTuple):
    """A span with the word `head`, as in `eisner_satta`; or with a `head` of None, the choice of the span's label."""

    start: int
    end: int
    head: int | None


def iterate_best_trees(spans: Floats, arcs: Floats | None) -> Iterator[LabelledTree]:
    """Yield every tree that the scores allow, the best first.

    Args:
        spans: Scores without padding, [n + 1, n + 1, label]. They must allow a tree, and have no NaN or +inf.
        arcs: [n + 1, n + 1] for Eisner-Satta, or None for CKY.
    """
    search = _Search(spans, arcs)
    queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    while queue:
        loss, ranks = heapq.heappop(queue)
        tree, items = search.build_tree(ranks)
        yield tree
        for position in range(max(len(ranks) - 1, 0), len(items)):
            rank, losses = ranks[position] if position < len(ranks) else 0, search.list_choices(items[position])[1]
            if rank + 1 < len(losses):
                prefix = ranks[:position] + (0,) * (position - len(ranks))
                heapq.heappush(queue, (loss + losses[rank + 1] - losses[rank], (*prefix, rank + 1)))


class _Search:
    def __init__(self, spans: Floats, arcs: Floats | None) -> None:
        self._spans, self._arcs, self._length = spans, arcs, len(spans) - 1
        best_spans = np.array(spans.max(-1), np.float64, order="C")
        if arcs is None:
            self._chart = _fill_cky_chart(best_spans)
        else:
            chart, self._rows = _fill_lexicalized_chart(best_spans, np.array(arcs, np.float64, order="C"))
            self._chart = np.concatenate([chart, np.full_like(chart[:1], -np.inf)])  # which `NO_ROW` indexes
        self._choices: dict[_Item, tuple[list[int], list[float]]] = {}

    def build_tree(self, ranks: tuple[int, ...]) -> tuple[LabelledTree, list[_Item]]:
        """Return the tree whose first choices have these `ranks`, and the item of each of its choices."""
        tree, items, stack = LabelledTree([], []), list[_Item](), [_Item(0, self._length, _ROOT)]
        while stack:
            start, end, head = item = stack.pop()
            choice = self.list_choices(item)[0][ranks[len(items)] if len(items) < len(ranks) else 0]
            items.append(item)
            if head is None:
                tree.spans.append((start, end, choice))
            elif self._arcs is not None and not start <= head < end:  # ATTACH
                tree.arcs.append((head + 1, start + choice + 1))
                stack.append(_Item(start, end, start + choice))
            else:  # COMPLETE
                split = start + 1 + choice
                stack += [_Item(split, end, head), _Item(start, split, head)] * (end - start > 1)
                stack.append(_Item(start, end, None))
        return tree, items

    def list_choices(self, item: _Item) -> tuple[list[int], list[float]]:
        """Return the possible choices of `item`, the best first, and how much each loses against the best."""
        if item not in self._choices:
            scores = self._score_choices(item)
            order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
            self._choices[item] = order.tolist(), (scores[order[0]] - scores[order]).tolist()
        return self._choices[item]

    def _score_choices(self, item: _Item) -> Floats:
        start, end, head = item
        if head is None:
            return np.asarray(self._spans[start, end])
        if self._arcs is not None and not start <= head < end:
            return self._chart[self._rows[start, end], start:end] + self._arcs[head + 1, start + 1 : end + 1]
        if end - start == 1:
            return np.zeros(1)
        splits = slice(start + 1, end)
        if self._arcs is None:
            return self._chart[start, splits] + self._chart[splits, end]
        left_rows, right_rows = self._rows[start, splits], self._rows[splits, end]
        return np.asarray(self._chart[left_rows, head] + self._chart[right_rows, head])


@kernel
def _fill_cky_chart(spans: Floats) -> Floats:
    return cky.fill_chart(spans, True)


@kernel
def _fill_lexicalized_chart(spans: Floats, arcs: Floats) -> tuple[Floats, Indices]:
    rows = eisner_satta.assign_rows(spans)
    return eisner_satta.fill_viterbi_chart(spans, arcs, rows)[1], rows
