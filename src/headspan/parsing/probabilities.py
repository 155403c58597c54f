"""The probabilities of treebank trees, in which each tree sums over its binarizations and heads."""

import numpy as np

from headspan.chart import EXACT_LENGTH, Floats, Indices
from headspan.chart.batches import compute_marginals, mask_crossing_spans
from headspan.chart.pruning import prune_long_sentences
from headspan.models import Model
from headspan.parsing.distribution import TreeDistribution, compute_log_sum_exp
from headspan.parsing.words import WordColumns
from headspan.trees import Tree


def compute_tree_log_probability(model: Model, tree: Tree) -> float:
    """Return the log probability of the brackets of one clean `tree`, which is -inf if `model` can't produce them."""
    config, words, phrases = model.config, tree.leaves(), tree.chains()
    if not set(phrases.values()) <= set(config.labels):
        return -np.inf
    scores = next(model.score(model.subwords.split_sentences([words])))
    distribution = TreeDistribution(config, WordColumns.from_sentences([words], config), scores)
    spans = np.array([(0, *span) for span in phrases], np.int64).reshape(-1, 3)
    if (distribution.spans[tuple(spans.T)] == -np.inf).any():
        return -np.inf
    chains = np.array([config.labels.index(chain) for chain in phrases.values()], np.int64)
    return float(compute_log_probabilities(distribution, np.zeros(1, np.int64), spans, chains)[0])


def compute_log_probabilities(
    distribution: TreeDistribution, sentences: Indices, phrases: Indices, chains: Indices
) -> Floats:
    """Compute each tree's log Z(its forest, with every span's label term) - log Z(all trees).

    Args:
        distribution: The distribution of a batch.
        sentences: The batch index of each tree's sentence, [tree].
        phrases: Rows of (tree, start, end), [phrase, 3]. `distribution.spans` must allow each of them.
        chains: The chain of each phrase, [phrase].

    Returns:
        The log probability of each tree, which is -inf if the distribution forbids its labels, [tree].
    """
    lengths, arcs = distribution.lengths[sentences], None if distribution.arcs is None else distribution.arcs[sentences]
    forests = mask_crossing_spans(distribution.spans[sentences], phrases)
    if is_pruned := arcs is not None and lengths.max() > EXACT_LENGTH:
        forests = prune_long_sentences(forests, lengths)
    fenceposts = np.arange(forests.shape[1])
    is_used = (forests > -np.inf) & (fenceposts[:, None] < fenceposts) & (fenceposts <= lengths[:, None, None])
    trees, starts, ends = is_used.nonzero()

    # The trees of a sentence share most spans, whose labels are scored once.
    is_scored, rows = np.zeros(distribution.spans.shape, np.bool_), np.zeros(distribution.spans.shape, np.int32)
    is_scored[sentences[trees], starts, ends] = True
    logits = distribution.compute_label_logits(np.argwhere(is_scored))
    rows[is_scored] = np.arange(len(logits))
    labels = np.zeros(forests.shape, np.int32)
    labels[tuple(phrases.T)] = chains
    span_rows = rows[sentences[trees], starts, ends]
    label_terms = logits[span_rows, labels[is_used]] - compute_log_sum_exp(logits)[span_rows]
    is_impossible = np.bincount(trees[label_terms == -np.inf], minlength=len(sentences)) > 0
    forests[is_used] += np.where(is_impossible[trees], 0, label_terms)

    if is_pruned:  # Z must include the forests
        all_spans = np.where(is_scored, distribution.spans, distribution.pruned_spans)
        log_partitions = compute_marginals(all_spans, distribution.arcs, distribution.lengths).log_partitions
    else:
        log_partitions = distribution.marginals.log_partitions
    log_probabilities = compute_marginals(forests, arcs, lengths).log_partitions - log_partitions[sentences]
    return np.where(is_impossible, -np.inf, np.minimum(log_probabilities, 0))
