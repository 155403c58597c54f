"""The chart algorithms for one sentence of n words, each as a batch of one.

`spans[i, j]` scores the span from fencepost i to j > i. `arcs[head, dependent]` counts words from 1, and row 0 is the
root; without arcs the trees are unlexicalized. Both are [n + 1, n + 1]. A score of -inf forbids its span or arc, and
cells that stand for no span or arc are ignored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headspan.chart.arrays import Floats, Indices
from headspan.chart.batches import compute_marginals, draw_samples, find_best_trees
from headspan.errors import ChartError


class Marginals(NamedTuple):
    """The result of inside-outside for one sentence.

    Attributes:
        log_partition: Log Z.
        spans: The probability of each span, [n + 1, n + 1].
        arcs: The probability of each arc, [n + 1, n + 1], or None for unlexicalized trees.
    """

    log_partition: float
    spans: Floats
    arcs: Floats | None


class Derivation(NamedTuple):
    """A binary tree.

    Attributes:
        spans: The (start, end) of each node, breadth first, [2n - 1, 2].
        governors: Each word's governor as a row of the arcs, [n], or None for an unlexicalized tree.
    """

    spans: Indices
    governors: Indices | None


def inside_outside(spans: ArrayLike, arcs: ArrayLike | None = None) -> Marginals:
    """Compute log Z and the marginals, by Eisner-Satta if there are `arcs`, and otherwise by CKY.

    Args:
        spans: Span scores, [n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.

    Returns:
        Log Z and the marginals.

    Raises:
        ChartError: A shape is invalid, a score is NaN or +inf, or the scores forbid every tree.
    """
    batch = compute_marginals(*_to_batch(spans, arcs))
    return Marginals(float(batch.log_partitions[0]), batch.spans[0], None if batch.arcs is None else batch.arcs[0])


def best_tree(spans: ArrayLike, arcs: ArrayLike | None = None) -> tuple[float, Derivation]:
    """Find the tree with the highest score, by the Viterbi algorithm.

    Args:
        spans: Span scores, [n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.

    Returns:
        The score and the tree.

    Raises:
        ChartError: A shape is invalid, a score is NaN or +inf, or the scores forbid every tree.
    """
    scores, (nodes, governors) = find_best_trees(*_to_batch(spans, arcs))
    return float(scores[0]), Derivation(nodes[0], None if governors is None else governors[0])


def sample_trees(spans: ArrayLike, arcs: ArrayLike | None, count: int, random: np.random.Generator) -> list[Derivation]:
    """Draw independent, exact samples from the distribution over trees.

    Args:
        spans: Span scores, [n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.
        count: The number of trees to draw.
        random: The random generator.

    Returns:
        The trees.

    Raises:
        ChartError: A shape is invalid, a score is NaN or +inf, or the scores forbid every tree.
    """
    nodes, governors = draw_samples(*_to_batch(spans, arcs), count, [random])
    return [Derivation(nodes[0, index], None if governors is None else governors[0, index]) for index in range(count)]


def _to_batch(spans: ArrayLike, arcs: ArrayLike | None) -> tuple[Floats, Floats | None, list[int]]:
    """Return the span scores, the arc scores and the lengths of a batch of one sentence."""
    spans, arcs = np.asarray(spans, np.float64), None if arcs is None else np.asarray(arcs, np.float64)
    if spans.ndim != 2 or not 1 < len(spans) == spans.shape[1]:
        raise ChartError(f"spans must have the shape [n + 1, n + 1] with n >= 1, but has {list(spans.shape)}")
    return spans[None], None if arcs is None else arcs[None], [len(spans) - 1]
