"""Numbers of unlimited range, as a float64 mantissa and a separate binary exponent.

The scaled charts multiply probabilities in this form, so their inner loops need no `exp` and no `log`. An exponent is
a whole float64, or -inf for the number 0.
"""

import math

import numpy as np

from headspan.chart.arrays import Floats
from headspan.chart.lanes import (
    LANES,
    allocate_aligned,
    broadcast,
    load,
    maximum,
    power_of_two,
    reduce_max,
    round_down,
    round_to_integer,
    store,
)
from headspan.kernels.compiler import inline_kernel, inner_kernel

LOG_2 = math.log(2)

# The Taylor series of 2 ** x, highest power first. On [-0.5, 0.5], the remainder is below the precision of float64.
_EXP2_COEFFICIENTS = np.array([LOG_2**power / math.factorial(power) for power in reversed(range(14))])


@inner_kernel
def exponentiate_scores(scores: Floats) -> tuple[Floats, Floats]:
    """Compute `exp(scores)`.

    Args:
        scores: Log-space scores, [row, column], padded to whole blocks.

    Returns:
        Mantissas between 0.7 and 1.5, and exponents, both in the shape of `scores`.
    """
    row_count, column_count = scores.shape
    mantissas, exponents = (
        allocate_aligned(row_count, column_count, 0.0),
        allocate_aligned(row_count, column_count, 0.0),
    )
    for row in range(row_count):
        for block in range(0, column_count, LANES):
            log2_scores = load(scores, row, block) * broadcast(1 / LOG_2)
            store(exponents, row, block, round_to_integer(log2_scores))
            fraction = maximum(log2_scores - load(exponents, row, block), broadcast(-0.5))  # replaces the NaN of -inf
            mantissa = broadcast(0.0)
            for coefficient in _EXP2_COEFFICIENTS:
                mantissa = mantissa * fraction + broadcast(coefficient)
            store(mantissas, row, block, mantissa)
    return mantissas, exponents


@inline_kernel
def weigh_splits(exponents: Floats, start: int, end: int, weights: Floats, row: int) -> float:
    """Bring the splits of a span to a common exponent.

    Args:
        exponents: The exponent of each span, at both [start, end] and [end, start]. It must be -inf on the diagonal
            and for the spans that contain this one, as no mask excludes them.
        start: The first fencepost of the span.
        end: Its last fencepost.
        weights: `weights[row, split]` receives the factor for the product of the mantissas of the split's children.
        row: The row of `weights` to write.

    Returns:
        The common exponent, which is the highest of any split.
    """
    highest = broadcast(-np.inf)
    for block in range(round_down(start + 1), end, LANES):
        highest = maximum(highest, load(exponents, start, block) + load(exponents, end, block))
    max_exponent: float = reduce_max(highest)
    for block in range(round_down(start + 1), end, LANES):
        exponent = load(exponents, start, block) + load(exponents, end, block)
        store(weights, row, block, power_of_two(exponent - broadcast(max_exponent)))
    return max_exponent


@inline_kernel
def normalize_total(number: float) -> tuple[float, float]:
    """Return the power of two that scales a positive `number` into [1, 2), and the exponent that compensates for it."""
    exponent = (np.float64(number).view(np.int64) >> 52) - 1023  # reading the bits avoids a logarithm and a division
    return float(np.int64((1023 - exponent) << 52).view(np.float64)), float(exponent)
