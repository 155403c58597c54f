"""The batched interface to the CPU charts: marginals, best trees and samples.

Every function takes the same three arrays, and modifies none of them:

- `spans[sentence, start, end]` scores the span between two fenceposts. Its shape is [batch, n + 1, n + 1], where n is
  at least the number of words in the longest sentence.
- `arcs[sentence, head, dependent]` has the same shape. It counts words from 1, and row 0 is the root. With arcs the
  algorithm is Eisner-Satta; with None it is CKY.
- `lengths[sentence]` is the number of words.

A score of -inf forbids its span or arc. Padding, and cells that stand for no span or arc, may contain anything.

The loops over sentences are compiled, and release the GIL. A sentence's result does not depend on the rest of the
batch, on the padding, or on the number of threads.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headspan.binarization.forests import fill_crossing_spans
from headspan.chart import loops
from headspan.chart.arrays import Floats, Indices
from headspan.chart.threads import map_in_threads
from headspan.errors import ChartError
from headspan.kernels.compiler import kernel

NOT_FINITE = "a score is NaN or +inf"
EMPTY_FOREST = "the forest is empty: the scores forbid every tree"

_MAX_SCALING_ERROR = 1e-14

_fill_crossing_spans = kernel(fill_crossing_spans)


class BatchMarginals(NamedTuple):
    """The result of inside-outside for a batch.

    Attributes:
        log_partitions: Log Z, [batch].
        spans: The probability of each span, in the shape of the scores. Other cells are 0.
        arcs: The probability of each arc, or None for CKY.
    """

    log_partitions: Floats
    spans: Floats
    arcs: Floats | None


class BatchTrees(NamedTuple):
    """Binary trees for a batch. The leading axes are [batch] for best trees, and [batch, sample] for samples.

    Attributes:
        nodes: The (start, end) of each node, breadth first, [..., 2n - 1, 2]. Padding is (0, 0).
        governors: Each word's governor as a row of the arcs, [..., n], or None for CKY. Padding is 0.
    """

    nodes: Indices
    governors: Indices | None

    def to_span_mask(self) -> NDArray[np.bool_]:
        """Return a mask that is true for the spans of each tree, [..., n + 1, n + 1]."""
        *leading_shape, node_count, _ = self.nodes.shape
        size, nodes = (node_count + 3) // 2, self.nodes.reshape(-1, node_count, 2)
        mask = np.zeros((len(nodes), size, size), np.bool_)
        mask[np.arange(len(nodes))[:, None], nodes[..., 0], nodes[..., 1]] = True
        mask[:, 0, 0] = False
        return mask.reshape(*leading_shape, size, size)


def compute_marginals(
    spans: ArrayLike, arcs: ArrayLike | None, lengths: ArrayLike, *, threads: int = 1
) -> BatchMarginals:
    """Run inside-outside on each sentence.

    Args:
        spans: Span scores, [batch, n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.
        lengths: Word counts, [batch].
        threads: The maximum number of threads to use.

    Returns:
        Log Z and the marginals, in float64.

    Raises:
        ChartError: A shape or a length is invalid, a score is NaN or +inf, or a sentence has no tree.
    """
    spans, arcs, lengths = _validate_batch(spans, arcs, lengths)
    indices, log_partitions, span_marginals = np.arange(len(spans)), np.empty(len(spans)), np.zeros(spans.shape)
    arc_marginals = None
    if arcs is None:
        _run_loop(loops.compute_cky_marginals, indices, threads, spans, lengths, log_partitions, span_marginals)
    else:
        arc_marginals, errors = np.zeros(spans.shape), np.zeros(len(spans))
        arrays = spans, arcs, lengths, log_partitions, span_marginals, arc_marginals
        _run_loop(loops.compute_scaled_marginals, indices, threads, *arrays, errors)
        # The fallback is a separate loop, so that it is compiled only when a sentence needs it, which is rare.
        if len(inexact_indices := np.flatnonzero(~(errors < _MAX_SCALING_ERROR))):
            span_marginals[inexact_indices] = arc_marginals[inexact_indices] = 0
            _run_loop(loops.compute_log_space_marginals, inexact_indices, threads, *arrays)
    _check_totals(log_partitions)
    return BatchMarginals(log_partitions, span_marginals, arc_marginals)


def find_best_trees(
    spans: ArrayLike, arcs: ArrayLike | None, lengths: ArrayLike, *, threads: int = 1
) -> tuple[Floats, BatchTrees]:
    """Run Viterbi on each sentence.

    Args:
        spans: Span scores, [batch, n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.
        lengths: Word counts, [batch].
        threads: The maximum number of threads to use.

    Returns:
        The highest score of a tree, [batch], and the trees that have it.

    Raises:
        ChartError: A shape or a length is invalid, a score is NaN or +inf, or a sentence has no tree.
    """
    scores, (nodes, governors) = _extract_trees(*_validate_batch(spans, arcs, lengths), None, threads)
    return scores, BatchTrees(nodes[:, 0], None if governors is None else governors[:, 0])


def draw_samples(
    spans: ArrayLike,
    arcs: ArrayLike | None,
    lengths: ArrayLike,
    sample_count: int,
    generators: Sequence[np.random.Generator],
    *,
    threads: int = 1,
) -> BatchTrees:
    """Draw independent, exact samples from each sentence's distribution over trees.

    Args:
        spans: Span scores, [batch, n + 1, n + 1].
        arcs: Arc scores of the same shape, or None.
        lengths: Word counts, [batch].
        sample_count: The number of trees to draw for each sentence.
        generators: A random generator for each sentence.
        threads: The maximum number of threads to use.

    Returns:
        Trees whose leading axes are [batch, sample_count].

    Raises:
        ChartError: A shape or a length is invalid, a score is NaN or +inf, or a sentence has no tree.
    """
    spans, arcs, lengths = _validate_batch(spans, arcs, lengths)
    draws = np.zeros((len(spans), sample_count, 4 * spans.shape[1]))  # at most two for each of the 2n - 1 nodes
    for sentence_draws, generator, length in zip(draws, generators, lengths, strict=True):
        sentence_draws[:, : 4 * (length + 1)] = generator.random((sample_count, 4 * (length + 1)))
    return _extract_trees(spans, arcs, lengths, draws, threads)[1]


def mask_crossing_spans(spans: Floats, phrases: Indices) -> Floats:
    """Restrict span scores to the forests of binary trees that contain the given phrases.

    Args:
        spans: Span scores, [batch, n + 1, n + 1].
        phrases: Rows of (sentence, start, end), [phrase, 3].

    Returns:
        A copy of `spans`, with -inf for each span that crosses a phrase of its sentence.

    Raises:
        ChartError: A sentence index in `phrases` is outside the batch.
    """
    masked, phrases = np.array(spans, np.float64, order="C"), _to_kernel_array(phrases, np.int64)
    if (is_invalid := (phrases[:, 0] < 0) | (phrases[:, 0] >= len(masked))).any():
        invalid_index = phrases[is_invalid][0, 0]
        raise ChartError(f"sentence indices in phrases must be from 0 to {len(masked) - 1}, but one is {invalid_index}")
    _fill_crossing_spans(masked, phrases, -np.inf)
    return masked


def _extract_trees(
    spans: Floats, arcs: Floats | None, lengths: Indices, draws: Floats | None, threads: int
) -> tuple[Floats, BatchTrees]:
    """Return the best scores and trees; or, with `draws[sentence, sample, draw]`, log Z and sampled trees."""
    indices, totals, max_length = np.arange(len(spans)), np.empty(len(spans)), spans.shape[1] - 1
    leading_shape = (len(spans), 1) if draws is None else draws.shape[:2]
    nodes, governors = np.zeros((*leading_shape, 2 * max_length - 1, 2), np.int64), None
    if arcs is None:
        _run_loop(loops.extract_cky_trees, indices, threads, spans, lengths, draws, totals, nodes)
    else:
        governors = np.zeros((*leading_shape, max_length), np.int64)
        arrays = spans, arcs, lengths, draws, totals, nodes, governors
        _run_loop(loops.extract_lexicalized_trees, indices, threads, *arrays)
    _check_totals(totals)
    return totals, BatchTrees(nodes, governors)


def _run_loop(loop: Callable[..., None], indices: Indices, threads: int, *arrays: NDArray[Any] | None) -> None:
    """Call `loop` on a share of `indices` in each thread. Interleaved shares balance a batch sorted by length."""
    if threads == 1:
        return loop(indices, *arrays)
    shares = [indices[offset::threads].copy() for offset in range(min(threads, len(indices)))]
    map_in_threads(lambda share: loop(share, *arrays), shares, threads)
    return None


def _validate_batch(
    spans: ArrayLike, arcs: ArrayLike | None, lengths: ArrayLike
) -> tuple[Floats, Floats | None, Indices]:
    """Check the shapes, as the kernels check no bounds. Convert to the one array type that they are compiled for."""
    spans, lengths = _to_kernel_array(spans, np.float64), _to_kernel_array(lengths, np.int64)
    if spans.ndim != 3 or not 1 < spans.shape[1] == spans.shape[2]:
        raise ChartError(f"spans must have the shape [batch, n + 1, n + 1] with n >= 1, but has {list(spans.shape)}")
    if arcs is not None:
        arcs = _to_kernel_array(arcs, np.float64)
        if arcs.shape != spans.shape:
            raise ChartError(f"arcs must have the shape of spans, {list(spans.shape)}, but has {list(arcs.shape)}")
    if lengths.shape != spans.shape[:1] or not all(0 < length < spans.shape[1] for length in lengths.tolist()):
        expected = f"{len(spans)} word counts from 1 to {spans.shape[1] - 1}"
        raise ChartError(f"lengths must be {expected}, but is {lengths.tolist()}")
    return spans, arcs, lengths


def _to_kernel_array(array: ArrayLike, dtype: type) -> NDArray[Any]:
    converted: NDArray[Any] = np.asarray(array, dtype)
    return converted if converted.flags.carray else converted.copy()


def _check_totals(totals: Floats) -> None:
    """Raise `ChartError` for the first sentence whose log Z or best score is not finite."""
    if not (is_finite := np.isfinite(totals)).all():
        index = is_finite.argmin()
        message = EMPTY_FOREST if totals[index] < 0 else NOT_FINITE
        raise ChartError(message if len(totals) == 1 else f"sentence {index} of the batch: {message}")
