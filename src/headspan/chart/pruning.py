"""Pruning of long sentences: the O(n^3) chart selects the spans that the O(n^4) chart may use."""

import numpy as np

from headspan.chart.algorithms import best_tree, inside_outside
from headspan.chart.arrays import Floats, Indices
from headspan.chart.batches import find_best_trees

EXACT_LENGTH = 100
"""The maximum number of words in a sentence that is parsed without pruning."""

_SPANS_PER_WORD = 4  # including the span of the word itself


def prune(spans: Floats) -> Floats:
    """Forbid all spans except those with the highest CKY marginals, and those of the best CKY tree.

    Args:
        spans: The span scores of one sentence, [n + 1, n + 1].

    Returns:
        A copy with -inf for each pruned span. It allows at least one tree.

    Raises:
        ChartError: The shape is invalid, a score is NaN or +inf, or the scores forbid every tree.
    """
    marginals = inside_outside(spans).spans
    keep_mask = np.zeros(spans.shape, dtype=np.bool_)
    keep_mask.flat[np.argsort(-marginals, axis=None, kind="stable")[: _SPANS_PER_WORD * (len(spans) - 1)]] = True
    _, tree = best_tree(spans)
    keep_mask[tuple(tree.spans.T)] = True
    return np.where(keep_mask, spans, -np.inf)


def prune_long_sentences(spans: Floats, lengths: Indices) -> Floats:
    """Apply `prune` to each sentence of a batch that has more than `EXACT_LENGTH` words.

    Args:
        spans: Span scores, [batch, n + 1, n + 1].
        lengths: Word counts, [batch].

    Returns:
        The pruned scores, or `spans` itself if no sentence is that long.

    Raises:
        ChartError: A long sentence has a score of NaN or +inf, or has no tree.
    """
    if spans.shape[1] - 1 <= EXACT_LENGTH or not len(long_indices := np.flatnonzero(lengths > EXACT_LENGTH)):
        return spans
    spans = spans.copy()
    for index in long_indices:
        cells = np.s_[index, : lengths[index] + 1, : lengths[index] + 1]
        spans[cells] = prune(spans[cells])
    return spans


def find_governors(spans: Floats, arcs: Floats, lengths: Indices) -> Indices:
    """Find the arcs of each sentence's best lexicalized tree, after pruning the long sentences.

    Args:
        spans: Span scores, [batch, n + 1, n + 1]. `mask_crossing_spans` restricts them to given phrases.
        arcs: Arc scores of the same shape.
        lengths: Word counts, [batch].

    Returns:
        Each word's governor as a row of `arcs`, [batch, n].

    Raises:
        ChartError: A shape or a length is invalid, a score is NaN or +inf, or a sentence has no tree.
    """
    _, trees = find_best_trees(prune_long_sentences(spans, lengths), arcs, lengths)
    assert trees.governors is not None
    return trees.governors
