"""Eisner-Satta inside-outside in scaled probabilities: the rules of `eisner_satta`, with no `exp` in an inner loop.

A span's vector is scaled by a power of two, so that its headed items sum to about 1. Items far below that would
underflow, and could still matter later, so `_FLOOR` is added to every item. That can only overstate Z, and by at most
`_FLOOR` times the sum of the items' gradients, which the outside pass computes anyway. The caller gets that bound, and
falls back to log space if it is not negligible.

Inner loops run over blocks of `LANES` words. Where a block extends past the edge of a span, they multiply by a mask.
Spans are visited by their end, which keeps the right children in the processor's cache.
"""

import numpy as np

from headspan.chart.arrays import Floats, Indices
from headspan.chart.eisner_satta import NO_ROW
from headspan.chart.exponents import LOG_2, exponentiate_scores, normalize_total, weigh_splits
from headspan.chart.lanes import (
    LANES,
    allocate_aligned,
    broadcast,
    disable_unrolling,
    load,
    maximum,
    power_of_two,
    reduce_sum,
    round_down,
    store,
    unsigned_range,
)
from headspan.kernels.compiler import inner_kernel

_FLOOR = 2.0**-300  # a product of three such numbers is still a normal float64
_MIN_MARGINAL = 1e-20  # a span with a lower marginal propagates no gradient


@inner_kernel
def run_inside_outside(
    spans: Floats, arcs: Floats, rows: Indices, span_marginals: Floats, arc_marginals: Floats
) -> tuple[float, float]:
    """Compute log Z and the marginals of one sentence. No bounds are checked.

    Args:
        spans: Span scores, [n + 1, n + 1], padded to whole blocks.
        arcs: Arc scores of the same shape.
        rows: The result of `eisner_satta.assign_rows`.
        span_marginals: Zeros that receive the span marginals, [n + 1 or more, n + 1 or more].
        arc_marginals: Zeros of the same shape that receive the arc marginals.

    Returns:
        Log Z, and an upper bound on the relative error of Z. The bound is large or NaN if there is no tree.
    """
    n = len(spans) - 1
    attach, attach_by_head, roots, shift = _exponentiate_arcs(arcs)
    is_before = allocate_aligned(n + 1, n, 0.0)  # [fencepost, word]
    for fencepost in range(n + 1):
        for word in range(fencepost):
            is_before[fencepost, word] = 1.0

    # Where each span's row starts in the chart. Reading row 0 at that offset saves a multiplication for each load.
    offsets = np.empty(rows.shape, np.int64)
    for start in range(n + 1):
        for end in range(n + 1):
            offsets[start, end] = rows[start, end] * attach.shape[1]

    chart, exponent, weights, factors = _run_inside(spans, attach, rows, offsets, is_before)
    gradients, total = allocate_aligned(len(chart), n, 0.0), _FLOOR
    for head in range(n):
        total += chart[-1, head] * roots[head]
    for head in range(n):
        gradients[-1, head] = roots[head] / total
    attach_gradients, gradient_sum = _run_outside(
        chart, gradients, weights, factors, attach_by_head, rows, offsets, is_before, span_marginals
    )

    for dependent in range(n):
        arc_marginals[0, dependent + 1] = chart[-1, dependent] * gradients[-1, dependent]
        for head in range(n):
            arc_marginals[head + 1, dependent + 1] = attach[dependent, head] * attach_gradients[dependent, head]
    return np.log(total) + exponent * LOG_2 + shift, _FLOOR * (1 / total + gradient_sum)


@inner_kernel
def _exponentiate_arcs(arcs: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Return arc weights as [dependent, head] and as [head, dependent], the root weights, and their log scale."""
    n, (mantissas, exponents) = len(arcs) - 1, exponentiate_scores(arcs)
    # Every word has one governor, so the highest exponent of its incoming arcs can be factored out of Z.
    highest = allocate_aligned(1, n + 1, -np.inf)
    for block in range(0, n + 1, LANES):
        for head in range(n + 1):
            store(highest, 0, block, maximum(load(highest, 0, block), load(exponents, head, block)))
        for head in range(n + 1):
            factor = power_of_two(load(exponents, head, block) - load(highest, 0, block))
            store(mantissas, head, block, load(mantissas, head, block) * factor)
    attach, attach_by_head, roots, shift = allocate_aligned(n, n, 0.0), allocate_aligned(n, n, 0.0), np.empty(n), 0.0
    for dependent in range(n):
        shift += highest[0, dependent + 1]
        roots[dependent] = mantissas[0, dependent + 1]
        for head in range(n):
            attach[dependent, head] = attach_by_head[head, dependent] = mantissas[head + 1, dependent + 1]
    return attach, attach_by_head, roots, shift * LOG_2


@inner_kernel
def _run_inside(
    spans: Floats, attach: Floats, rows: Indices, offsets: Indices, is_before: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """Return the chart, the exponent of its last row, the weights of the splits, and the scale factor of each row."""
    disable_unrolling()
    n, row_count, (span_mantissas, span_exponents) = len(attach), rows[0, -1] + 1, exponentiate_scores(spans)
    chart, headed = allocate_aligned(row_count, n, None), allocate_aligned(1, n, 0.0)
    exponents, weights = allocate_aligned(n + 1, n + 1, -np.inf), allocate_aligned(row_count, n, None)
    factors = np.empty(row_count)
    for end in range(1, n + 1):
        for start in range(end - 1, -1, -1):
            width = end - start
            row = rows[start, end]
            if row == NO_ROW:
                continue

            exponent = weigh_splits(exponents, start, end, weights, row) if width > 1 else 0.0  # COMPLETE
            headed_sum = broadcast(0.0)
            for block in range(round_down(start), end, LANES):
                total = broadcast(0.0 if width > 1 else 1.0)
                for split in unsigned_range(start + 1, end):
                    if weights[row, split] > 0:
                        left, right = offsets[start, split] + block, offsets[end, split] + block
                        product = load(chart, 0, left) * load(chart, 0, right)
                        total += broadcast(weights[row, split]) * product
                store(headed, 0, block, total)
                headed_sum += total * (load(is_before, end, block) - load(is_before, start, block))

            factor, shift = normalize_total(reduce_sum(headed_sum))
            factors[row] = factor = factor * span_mantissas[start, end]
            exponents[start, end] = exponents[end, start] = exponent + span_exponents[start, end] + shift

            for block in range(0, n, LANES):  # ATTACH
                total = broadcast(0.0)
                if block < start or block + LANES > end:
                    for dependent in unsigned_range(start, end):
                        total += broadcast(headed[0, dependent]) * load(attach, dependent, block)
                is_inside = load(is_before, end, block) - load(is_before, start, block)
                total = total * (broadcast(1.0) - is_inside) + load(headed, 0, block) * is_inside
                store(chart, row, block, total * broadcast(factor) + broadcast(_FLOOR))
    return chart, exponents[0, n], weights, factors


@inner_kernel
def _run_outside(
    chart: Floats,
    gradients: Floats,
    weights: Floats,
    factors: Floats,
    attach_by_head: Floats,
    rows: Indices,
    offsets: Indices,
    is_before: Floats,
    span_marginals: Floats,
) -> tuple[Floats, float]:
    """Fill `gradients` of log Z and `span_marginals`. Return the gradients for `attach`, and the sum of `gradients`."""
    disable_unrolling()
    n = len(attach_by_head)
    attach_gradients, gradient_sum = allocate_aligned(n, n, 0.0), broadcast(0.0)
    for end in range(n, 0, -1):
        for start in range(end):
            row = rows[start, end]
            if row == NO_ROW:
                continue
            total = broadcast(0.0)
            for block in range(0, n, LANES):
                total += load(gradients, row, block) * load(chart, row, block)
                gradient_sum += load(gradients, row, block)
            span_marginals[start, end] = marginal = reduce_sum(total)
            if marginal < _MIN_MARGINAL:
                continue

            for block in range(0, n, LANES):  # ATTACH, for the arcs
                if block < start or block + LANES > end:
                    is_outside = broadcast(1.0) - load(is_before, end, block) + load(is_before, start, block)
                    hooked = load(gradients, row, block) * is_outside
                    for dependent in unsigned_range(start, end):
                        total = load(attach_gradients, dependent, block) + hooked * broadcast(chart[row, dependent])
                        store(attach_gradients, dependent, block, total)

            for block in range(round_down(start), end, LANES):
                total = broadcast(0.0)  # ATTACH, for the headed items
                for head in unsigned_range(0, start):
                    total += broadcast(gradients[row, head]) * load(attach_by_head, head, block)
                for head in unsigned_range(end, n):
                    total += broadcast(gradients[row, head]) * load(attach_by_head, head, block)
                is_inside = load(is_before, end, block) - load(is_before, start, block)
                headed = (load(gradients, row, block) + total) * is_inside
                gradient_sum += total * is_inside

                upstream = broadcast(factors[row]) * headed  # COMPLETE
                for split in unsigned_range(start + 1, end):
                    if weights[row, split] > 0:
                        left, right = offsets[start, split] + block, offsets[end, split] + block
                        gradient = upstream * broadcast(weights[row, split])
                        store(gradients, 0, left, load(gradients, 0, left) + gradient * load(chart, 0, right))
                        store(gradients, 0, right, load(gradients, 0, right) + gradient * load(chart, 0, left))
    return attach_gradients, reduce_sum(gradient_sum)
