"""From marginals to the candidates of the labelled chart: the surviving spans, their chains, and their confidences."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.chart.arrays import Floats, Indices
from headspan.kernels.compiler import inline_kernel, kernel

TIE_BREAK_WEIGHT = 1e-9
"""The weight of a chain's probability in its gain. It decides between chains that differ in order or function tags."""

_RESERVE_PENALTY = 100.0  # puts a tree with a reserve chain behind every tree of a short sentence that has none


class SurvivingSpans(NamedTuple):
    """Spans in the order of `labelled.Candidates`.

    Attributes:
        spans: Rows of (sentence, start, end), [span, 3].
        marginals: [span].
        is_derived: Whether the span is a node of the best derivation, [span].
        bounds: The bound of its sentence, [span].
    """

    spans: Indices
    marginals: Floats
    is_derived: NDArray[np.bool_]
    bounds: Floats


class SurvivingChains(NamedTuple):
    """Chains of labels over spans, in the order of the spans.

    A bracket's *confidence* is the span's marginal times the total probability of the chains that contain the bracket.

    Attributes:
        rows: The index of the span, [candidate].
        chains: [candidate].
        confidences: That of each of the chain's brackets, outermost first, and then 0, [candidate, depth].
        gains: The sum of (confidence - threshold) over those brackets, [candidate].
        signs: 1 for the most probable chain of a span of the best derivation, and otherwise -1, [candidate].
    """

    rows: Indices
    chains: Indices
    confidences: Floats
    gains: Floats
    signs: Floats


def list_surviving_spans(marginals: Floats, nodes: Indices, lengths: Indices, bounds: Floats) -> SurvivingSpans:
    """List the spans whose marginal exceeds a bound, and those of the best derivation.

    Args:
        marginals: [batch, n + 1, n + 1]. They are NaN for a model without probabilities.
        nodes: The best derivation as in `BatchTrees`, [batch, 2n - 1, 2], or an array of [batch, 0, 2].
        lengths: Word counts, [batch].
        bounds: The bound of each sentence, [batch].

    Returns:
        The spans.
    """
    capacity = marginals.size // 2
    spans, span_marginals, is_derived = np.empty((capacity, 3), np.int64), np.empty(capacity), np.empty(capacity, bool)
    mask = np.zeros(marginals.shape, np.bool_)
    count = _fill_spans(marginals, nodes, lengths, bounds, mask, spans, span_marginals, is_derived)
    return SurvivingSpans(spans[:count], span_marginals[:count], is_derived[:count], bounds[spans[:count, 0]])


def list_surviving_chains(
    spans: SurvivingSpans, weights: NDArray[np.float32], bracket_ids: Indices, min_probability: float, threshold: float
) -> SurvivingChains:
    """List the chains over `spans` that may be part of the best trees.

    Those are the chains whose probability exceeds `min_probability`; a span's chain with the highest gain, if the
    probability that the span is a phrase exceeds it; and the chains of the best derivation. Where a span's own bound
    is lower, the further chains above that are a *reserve* for a list of the k best, and have a high penalty.

    Args:
        spans: The spans.
        weights: Unnormalized probabilities with a maximum of 1, [span, chain]. Chain 0 is the empty chain.
        bracket_ids: The brackets of each chain, padded with -1, [chain, depth].
        min_probability: The bound.
        threshold: The confidence at which a bracket starts to gain.

    Returns:
        The chains.
    """
    capacity = len(weights) * int(min(len(bracket_ids), 1 / spans.bounds.min() + 2))
    (rows, chains), (gains, signs) = np.empty((2, capacity), np.int64), np.empty((2, capacity))
    outputs: tuple[Any, ...] = rows, chains, np.empty((capacity, bracket_ids.shape[1])), gains, signs
    count = _fill_chains(*spans[1:], weights, bracket_ids, min_probability, threshold, *outputs)
    return SurvivingChains(*(output[:count] for output in outputs))


@kernel
def _fill_spans(
    marginals: Floats,
    nodes: Indices,
    lengths: Indices,
    bounds: Floats,
    mask: NDArray[np.bool_],
    spans: Indices,
    span_marginals: Floats,
    is_derived: NDArray[np.bool_],
) -> int:
    count = 0
    for sentence in range(len(lengths)):
        for node in range(nodes.shape[1]):
            mask[sentence, nodes[sentence, node, 0], nodes[sentence, node, 1]] = True
        for end in range(1, lengths[sentence] + 1):
            for start in range(end - 1, -1, -1):
                if mask[sentence, start, end] or marginals[sentence, start, end] > bounds[sentence]:
                    spans[count, 0], spans[count, 1], spans[count, 2] = sentence, start, end
                    span_marginals[count] = marginals[sentence, start, end]
                    is_derived[count] = mask[sentence, start, end]
                    count += 1
    return count


@kernel
def _fill_chains(
    marginals: Floats,
    is_derived: NDArray[np.bool_],
    bounds: Floats,
    weights: NDArray[np.float32],
    bracket_ids: Indices,
    min_probability: float,
    threshold: float,
    rows: Indices,
    chains: Indices,
    confidences: Floats,
    gains: Floats,
    signs: Floats,
) -> int:
    (chain_count, depth), bracket_count, count = bracket_ids.shape, 0, 0
    for chain in range(chain_count):
        for level in range(depth):
            bracket_count = max(bracket_count, bracket_ids[chain, level] + 1)
    brackets = np.empty(bracket_count)  # the confidence of each
    for span in range(len(weights)):
        phrase_weight = 0.0
        for chain in range(1, chain_count):
            phrase_weight += weights[span, chain]
        scale = marginals[span] / (weights[span, 0] + phrase_weight)
        is_likely, derived_chain = phrase_weight * scale > min_probability, 0
        while is_derived[span] and weights[span, derived_chain] < 1:  # NaN ends this too
            derived_chain += 1
        if not (phrase_weight * scale > bounds[span] or derived_chain):
            continue

        for bracket in range(bracket_count):
            brackets[bracket] = 0.0
        for chain in range(1, chain_count):
            for level in range(depth):
                if bracket_ids[chain, level] < 0:
                    break
                brackets[bracket_ids[chain, level]] += weights[span, chain] * scale
        best_chain, best_gain = 0, -np.inf
        for chain in range(1, chain_count if is_likely else 0):
            gain = _compute_gain(brackets, bracket_ids, chain, weights[span, chain] * scale, threshold)
            if weights[span, chain] > 0 and gain > best_gain:
                best_chain, best_gain = chain, gain

        for chain in range(1, chain_count):
            probability, is_chosen = weights[span, chain] * scale, chain in (best_chain, derived_chain)
            if probability > bounds[span] or is_chosen:
                rows[count], chains[count], signs[count] = span, chain, 1 if chain == derived_chain else -1
                gains[count] = _compute_gain(brackets, bracket_ids, chain, probability, threshold)
                if not (probability > min_probability or is_chosen):
                    gains[count] -= _RESERVE_PENALTY
                for level in range(depth):
                    bracket = bracket_ids[chain, level]
                    confidences[count, level] = 0.0 if bracket < 0 else min(brackets[bracket], 1.0)
                count += 1
    return count


@inline_kernel
def _compute_gain(confidences: Floats, bracket_ids: Indices, chain: int, probability: float, threshold: float) -> float:
    gain = TIE_BREAK_WEIGHT * probability
    for level in range(bracket_ids.shape[1]):
        if bracket_ids[chain, level] < 0:
            break
        gain += confidences[bracket_ids[chain, level]] - threshold
    return gain
