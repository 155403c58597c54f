"""The Eisner-Satta algorithm (Hou & Li, A.2), in log space and O(n^4).

Each span has one vector over all the words h. Inside the span it holds the *headed* item: h is the span's head.
Outside it holds the *hooked* item: h governs the span's head. The two deduction rules, for both directions, are

    COMPLETE   item[i, j][h] = spans[i, j] + merge over k of (item[i, k][h] + item[k, j][h])     for h in i..j
    ATTACH     item[i, j][h] = merge over m in i..j of (item[i, j][m] + arcs[h, m])              for other h

The vector of a span is row `rows[i, j]` of the chart. A span that no tree can use has no row, and costs nothing.

`spans`, `arcs` and `rows` are [n + 1, n + 1] throughout, and may have more columns. The kernels check no bounds;
`headspan.chart.batches` validates their arguments.
"""

import numpy as np

from headspan.chart.alternatives import choose_index, merge_scores, scale_softmax
from headspan.chart.arrays import Floats, Indices
from headspan.chart.lanes import LANES, allocate_aligned, broadcast, load, maximum, round_down, store, unsigned_range
from headspan.kernels.compiler import inner_kernel

NO_ROW = -1
_ROOT = -1  # the word index of the root, to which the span of the whole sentence is hooked


@inner_kernel
def assign_rows(spans: Floats) -> Indices:
    """Number the spans that are allowed and can be built from two others, children before their parents.

    Args:
        spans: Span scores.

    Returns:
        The chart row of each span or `NO_ROW`, at both [start, end] and [end, start]. The other kernels require that
        the whole sentence has a row.
    """
    n = len(spans) - 1
    rows, row_count = np.empty((n + 1, n + 1), np.int64), 0
    for end in range(1, n + 1):
        for start in range(end - 1, -1, -1):
            width = end - start
            rows[start, end] = rows[end, start] = NO_ROW
            if spans[start, end] == -np.inf:
                continue
            split = start + 1
            while split < end and (rows[start, split] == NO_ROW or rows[split, end] == NO_ROW):
                split += 1
            if width == 1 or split < end:
                rows[start, end] = rows[end, start] = row_count
                row_count += 1
    return rows


@inner_kernel
def fill_inside_chart(spans: Floats, arcs: Floats, rows: Indices) -> tuple[float, Floats]:
    """Run the inside pass, which sums over trees. It can't underflow, but `headspan.chart.scaled` is faster.

    Args:
        spans: Span scores.
        arcs: Arc scores.
        rows: The result of `assign_rows`.

    Returns:
        Log Z, and the chart, [row, word].
    """
    n = len(spans) - 1
    chart, buffer = np.empty((rows[0, n] + 1, n)), np.empty(n)
    for width in range(1, n + 1):
        for start in range(n - width + 1):
            end = start + width
            row = rows[start, end]
            if row == NO_ROW:
                continue
            for head in range(start, end):  # COMPLETE
                chart[row, head] = spans[start, end]
                if width > 1:
                    chart[row, head] += merge_scores(_score_splits(chart, rows, start, end, head, buffer), False)
            for head in range(n):  # ATTACH
                if head < start or head >= end:
                    scores = _score_dependents(chart, arcs, row, start, end, head, buffer)
                    chart[row, head] = merge_scores(scores, False)
    return merge_scores(_score_dependents(chart, arcs, rows[0, n], 0, n, _ROOT, buffer), False), chart


@inner_kernel
def fill_viterbi_chart(spans: Floats, arcs: Floats, rows: Indices) -> tuple[float, Floats]:
    """Run the inside pass that maximizes over trees, on blocks of `LANES` words.

    Args:
        spans: Span scores.
        arcs: Arc scores.
        rows: The result of `assign_rows`.

    Returns:
        The best tree's score, and the chart, [row, word].
    """
    n = len(spans) - 1
    chart, headed = allocate_aligned(rows[0, n] + 1, n, None), allocate_aligned(1, n, 0.0)
    attach, children = allocate_aligned(n, n, 0.0), np.empty((n, 2), np.int64)
    for dependent in range(n):
        for head in range(n):
            attach[dependent, head] = arcs[head + 1, dependent + 1]
    for width in range(1, n + 1):
        for start in range(n - width + 1):
            end = start + width
            row = rows[start, end]
            if row == NO_ROW:
                continue
            split_count = _list_children(rows, start, end, children)  # COMPLETE
            for block in range(round_down(start), end, LANES):
                best = broadcast(-np.inf if split_count else 0.0)
                for split in range(split_count):
                    left, right = children[split, 0], children[split, 1]
                    best = maximum(best, load(chart, left, block) + load(chart, right, block))
                store(headed, 0, block, best + broadcast(spans[start, end]))
            for block in range(0, n, LANES):  # ATTACH
                if block < start or block + LANES > end:
                    best = broadcast(-np.inf)
                    for dependent in range(start, end):
                        best = maximum(best, broadcast(headed[0, dependent]) + load(attach, dependent, block))
                    store(chart, row, block, best)
            for head in range(start, end):
                chart[row, head] = headed[0, head]
    score = -np.inf
    for head in range(n):
        score = max(score, headed[0, head] + arcs[0, head + 1])
    return score, chart


@inner_kernel
def run_outside(chart: Floats, arcs: Floats, rows: Indices, span_marginals: Floats, arc_marginals: Floats) -> None:
    """Compute marginals top-down. Each item's marginal is distributed to the items that it was derived from.

    Args:
        chart: The chart from `fill_inside_chart`, whose log Z must be finite.
        arcs: Arc scores.
        rows: The result of `assign_rows`.
        span_marginals: Zeros that receive the span marginals, [n + 1 or more, n + 1 or more].
        arc_marginals: Zeros of the same shape that receive the arc marginals.
    """
    n = len(arcs) - 1
    mass, buffer = np.zeros_like(chart), np.empty(n)
    scale_softmax(1.0, _score_dependents(chart, arcs, rows[0, n], 0, n, _ROOT, buffer))
    for head in range(n):
        mass[-1, head] = arc_marginals[0, head + 1] = buffer[head]
    for width in range(n, 0, -1):
        for start in range(n - width + 1):
            end = start + width
            row = rows[start, end]
            if row == NO_ROW:
                continue
            for head in range(n):  # ATTACH
                if (head < start or head >= end) and mass[row, head] > 0:
                    scale_softmax(mass[row, head], _score_dependents(chart, arcs, row, start, end, head, buffer))
                    for dependent in range(start, end):
                        mass[row, dependent] += buffer[dependent]
                        arc_marginals[head + 1, dependent + 1] += buffer[dependent]
            for head in range(start, end):  # COMPLETE
                span_marginals[start, end] += mass[row, head]
                if width > 1 and mass[row, head] > 0:
                    scale_softmax(mass[row, head], _score_splits(chart, rows, start, end, head, buffer))
                    for split in range(start + 1, end):
                        if buffer[split] > 0:
                            mass[rows[start, split], head] += buffer[split]
                            mass[rows[split, end], head] += buffer[split]


@inner_kernel
def backtrack_tree(
    chart: Floats, arcs: Floats, rows: Indices, draws: Floats | None, nodes: Indices, governors: Indices
) -> None:
    """Read one tree from a chart, breadth first.

    Args:
        chart: The chart from `fill_inside_chart` to sample a tree, or from `fill_viterbi_chart` for the best tree.
        arcs: Arc scores.
        rows: The result of `assign_rows`.
        draws: Two uniform random numbers for each node, to sample a tree; or None, for the best tree.
        nodes: Receives the (start, end) of each node, [2n - 1 or more, 2].
        governors: Receives each word's governor as a row of `arcs`, [n or more].
    """
    n = len(arcs) - 1
    parent_heads, buffer, node_count = np.empty(2 * n - 1, np.int64), np.empty(n), 1
    nodes[0, 0], nodes[0, 1], parent_heads[0] = 0, n, _ROOT
    for node in range(2 * n - 1):
        start, end, head = nodes[node, 0], nodes[node, 1], parent_heads[node]
        if head < start or head >= end:  # ATTACH
            scores = _score_dependents(chart, arcs, rows[start, end], start, end, head, buffer)
            dependent = start + choose_index(scores, draws, 2 * node)
            governors[dependent] = head + 1
            head = dependent
        if end - start > 1:  # COMPLETE
            split = start + 1 + choose_index(_score_splits(chart, rows, start, end, head, buffer), draws, 2 * node + 1)
            nodes[node_count, 0], nodes[node_count, 1] = start, split
            nodes[node_count + 1, 0], nodes[node_count + 1, 1] = split, end
            parent_heads[node_count] = parent_heads[node_count + 1] = head
            node_count += 2


@inner_kernel
def _list_children(rows: Indices, start: int, end: int, children: Indices) -> int:
    """Write the rows of both children of each possible split to `children`, and return the number of splits."""
    split_count = 0
    for split in unsigned_range(start + 1, end):
        left, right = rows[start, split], rows[split, end]
        if left != NO_ROW and right != NO_ROW:
            children[split_count, 0], children[split_count, 1] = left, right
            split_count += 1
    return split_count


@inner_kernel
def _score_splits(chart: Floats, rows: Indices, start: int, end: int, head: int, buffer: Floats) -> Floats:
    for split in range(start + 1, end):
        left, right = rows[start, split], rows[split, end]
        buffer[split] = -np.inf if left == NO_ROW or right == NO_ROW else chart[left, head] + chart[right, head]
    return buffer[start + 1 : end]


@inner_kernel
def _score_dependents(chart: Floats, arcs: Floats, row: int, start: int, end: int, head: int, buffer: Floats) -> Floats:
    for dependent in range(start, end):
        buffer[dependent] = chart[row, dependent] + arcs[head + 1, dependent + 1]
    return buffer[start:end]
