"""Reductions over the log-space scores of a chart item's alternatives: merge them, normalize them, or choose one."""

import numpy as np

from headspan.chart.arrays import Floats
from headspan.kernels.compiler import inner_kernel

_MAX_SCORE_GAP = 40.0  # exp(-40) is below the precision of float64


@inner_kernel
def merge_scores(scores: Floats, maximize: bool) -> float:
    """Return the maximum of `scores[alternative]` if `maximize`, and otherwise their log-sum-exp."""
    best = scores[_find_argmax(scores)]
    if maximize or best == -np.inf:
        return float(best)
    total = 0.0
    for score in scores:
        if score >= best - _MAX_SCORE_GAP:
            total += np.exp(score - best)
    return float(best + np.log(total))


@inner_kernel
def scale_softmax(mass: float, scores: Floats) -> None:
    """Overwrite `scores[alternative]` with their softmax, multiplied by `mass`."""
    best, total = scores[_find_argmax(scores)], 0.0
    for index in range(len(scores)):
        scores[index] = np.exp(scores[index] - best) if scores[index] >= best - _MAX_SCORE_GAP else 0.0
        total += scores[index]
    for index in range(len(scores)):
        scores[index] *= mass / total


@inner_kernel
def choose_index(scores: Floats, draws: Floats | None, draw_index: int) -> int:
    """Choose one alternative.

    Args:
        scores: Log-space scores, [alternative].
        draws: Uniform random numbers in [0, 1), or None.
        draw_index: The element of `draws` to use.

    Returns:
        An index sampled from the softmax of `scores`, or the index of the first maximum if `draws` is None.
    """
    if draws is not None:
        remainder, log_total = draws[draw_index], merge_scores(scores, False)
        for index in range(len(scores)):
            remainder -= np.exp(scores[index] - log_total)
            if remainder < 0:
                return index
    return _find_argmax(scores)


@inner_kernel
def _find_argmax(scores: Floats) -> int:
    """Return the index of the first maximum. `np.argmax` takes several times as long to compile."""
    best_index, best = 0, -np.inf
    for index in range(len(scores)):
        if scores[index] > best:
            best_index, best = index, scores[index]
    return best_index
