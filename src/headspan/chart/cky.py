"""CKY over unlabelled binary trees, in O(n^3).

`chart[i, j]` is the inside score of the span from fencepost i to j. `chart[j, i]` repeats it, so that both children of
a span are read along rows. The kernels check no bounds; `headspan.chart.batches` validates their arguments.
"""

import numpy as np

from headspan.chart.alternatives import choose_index, merge_scores
from headspan.chart.arrays import Floats, Indices
from headspan.chart.exponents import LOG_2, exponentiate_scores, normalize_total, weigh_splits
from headspan.chart.lanes import (
    LANES,
    allocate_aligned,
    broadcast,
    disable_unrolling,
    load,
    reduce_sum,
    round_down,
    store,
)
from headspan.kernels.compiler import inline_kernel, inner_kernel


@inner_kernel
def fill_chart(spans: Floats, maximize: bool) -> Floats:
    """Run the inside pass in log space.

    Args:
        spans: Span scores, [n + 1, n + 1].
        maximize: Whether a span's inside score is the maximum over its subtrees, instead of their log-sum-exp.

    Returns:
        The chart, [n + 1, n + 1].
    """
    n = len(spans) - 1
    chart, buffer = np.empty((n + 1, n + 1)), np.empty(n)
    for width in range(1, n + 1):
        for start in range(n - width + 1):
            end = start + width
            score = spans[start, end]
            if width > 1 and score > -np.inf:
                score += merge_scores(_score_splits(chart, start, end, buffer), maximize)
            chart[start, end] = chart[end, start] = score
    return chart


@inner_kernel
def backtrack_tree(chart: Floats, draws: Floats | None, nodes: Indices) -> None:
    """Read one tree from a chart, breadth first.

    Args:
        chart: The result of `fill_chart`.
        draws: A uniform random number for each node, to sample a tree; or None, for the best tree.
        nodes: Receives the (start, end) of each node, [2n - 1 or more, 2].
    """
    n = len(chart) - 1
    buffer, node_count = np.empty(n), 1
    nodes[0, 0], nodes[0, 1] = 0, n
    for node in range(2 * n - 1):
        start, end = nodes[node, 0], nodes[node, 1]
        if end - start > 1:
            split = start + 1 + choose_index(_score_splits(chart, start, end, buffer), draws, node)
            nodes[node_count, 0], nodes[node_count, 1] = start, split
            nodes[node_count + 1, 0], nodes[node_count + 1, 1] = split, end
            node_count += 2


@inner_kernel
def run_inside_outside(spans: Floats, marginals: Floats) -> float:
    """Compute log Z and the span marginals in scaled probabilities.

    Every item has a separate exponent, so nothing underflows, and CKY needs no fallback to log space.

    Args:
        spans: Span scores, [n + 1, n + 1], padded to whole blocks.
        marginals: Zeros that receive the marginals, [n + 1 or more, n + 1 or more].

    Returns:
        Log Z, which is -inf if the scores forbid every tree.
    """
    disable_unrolling()
    n, (span_mantissas, span_exponents) = len(spans) - 1, exponentiate_scores(spans)
    mantissas, exponents = allocate_aligned(n + 1, n + 1, 0.0), allocate_aligned(n + 1, n + 1, -np.inf)
    weights = allocate_aligned(1, n + 1, 0.0)
    for width in range(1, n + 1):
        for start in range(n - width + 1):
            end = start + width
            if span_exponents[start, end] == -np.inf:
                continue
            total, exponent = _sum_splits(mantissas, exponents, start, end, weights) if width > 1 else (1.0, 0.0)
            mantissa = total * span_mantissas[start, end]
            factor, shift = normalize_total(mantissa)
            mantissas[start, end] = mantissas[end, start] = mantissa * factor
            exponents[start, end] = exponents[end, start] = exponent + span_exponents[start, end] + shift

    # Each span's marginal is distributed to its children in proportion to the posterior of each split point.
    # A span accumulates its share as a left child at [start, end], and as a right child at [end, start].
    shares = allocate_aligned(n + 1, n + 1, 0.0)
    log_partition = float(np.log(mantissas[0, n]) + exponents[0, n] * LOG_2)
    shares[0, n] = exponents[0, n] > -np.inf
    for width in range(n, 0, -1):
        for start in range(n - width + 1):
            end = start + width
            exponents[start, end] = exponents[end, start] = -np.inf  # `weigh_splits` must see no wider span
            marginals[start, end] = marginal = shares[start, end] + shares[end, start]
            if marginal > 0 and width > 1:
                scale = broadcast(marginal / _sum_splits(mantissas, exponents, start, end, weights)[0])
                for block in range(round_down(start + 1), end, LANES):
                    share = scale * load(weights, 0, block)
                    store(shares, start, block, load(shares, start, block) + share)
                    store(shares, end, block, load(shares, end, block) + share)
    return log_partition


@inline_kernel
def _sum_splits(mantissas: Floats, exponents: Floats, start: int, end: int, weights: Floats) -> tuple[float, float]:
    """Write the product of each split's children to `weights[0]`. Return their sum, and their common exponent."""
    exponent, total = weigh_splits(exponents, start, end, weights, 0), broadcast(0.0)
    for block in range(round_down(start + 1), end, LANES):
        product = load(weights, 0, block) * load(mantissas, start, block) * load(mantissas, end, block)
        store(weights, 0, block, product)
        total += product
    return reduce_sum(total), exponent


@inner_kernel
def _score_splits(chart: Floats, start: int, end: int, buffer: Floats) -> Floats:
    for split in range(start + 1, end):
        buffer[split] = chart[start, split] + chart[end, split]
    return buffer[start + 1 : end]
