"""Choosing the phrases of a batch: scoring the surviving spans and chains for the labelled chart."""

from typing import NamedTuple, Self

import numpy as np

from headspan.chart import Floats, Indices
from headspan.chart.batches import BatchTrees, find_best_trees
from headspan.chart.candidates import TIE_BREAK_WEIGHT, list_surviving_chains, list_surviving_spans
from headspan.chart.labelled import Candidates, find_best_labelled_trees
from headspan.columns import expand_ranges
from headspan.models import ModelConfig
from headspan.models.grammar import GrammarScores
from headspan.parsing.distribution import TreeDistribution
from headspan.parsing.options import DecoderName

MIN_PROBABILITY = 0.03
"""A chain of labels over a span *survives* for the labelled chart if its probability exceeds this."""

_RESERVE_PROBABILITY = 1e-6  # the bound for a sentence that has fewer than k trees over the surviving chains

# Confidences ignore that the brackets of one analysis stand or fall together. So the decoder `grammar` adds this to
# each bracket of the best derivation, and subtracts it from the others. On dev, that gives 1 point of complete matches.
_DERIVATION_BONUS = 0.08


class Phrases(NamedTuple):
    """The phrases of some trees. A sentence may have several trees, which are adjacent.

    Attributes:
        sentences: The batch index of each tree's sentence, [tree].
        scores: Each tree's score in the labelled chart, [tree].
        spans: Rows of (tree, start, end) in preorder, [phrase, 3].
        chains: The chain of labels over each span, [phrase].
        confidences: The confidence of each label of that chain, or NaN if the model has none, [phrase, depth].
    """

    sentences: Indices
    scores: Floats
    spans: Indices
    chains: Indices
    confidences: Floats

    def select_trees(self, indices: Indices) -> Self:
        """Return the trees with `indices`, in that order."""
        starts, ends = np.searchsorted(self.spans[:, 0], [indices, indices + 1])
        spans = self.spans[rows := expand_ranges(starts, ends - starts)]
        spans[:, 0] = np.repeat(np.arange(len(indices)), ends - starts)
        return type(self)(
            self.sentences[indices], self.scores[indices], spans, self.chains[rows], self.confidences[rows]
        )


class PhraseSelector:
    """Chooses phrases from a distribution, by the labelled chart. It is thread-safe.

    A phrase's *gain* is the sum of (confidence - threshold) over its labels. The decoders score it differently:

    - `mbr` takes the gains, and so finds the tree with the minimum Bayes risk.
    - `grammar` adds the grammar's scores and `_DERIVATION_BONUS`.
    - `viterbi` clips the gains at 0, so that the best tree is that of the best derivation (Hou & Li, 4.4).

    Args:
        config: The model's configuration.
        name: The decoder.
    """

    def __init__(self, config: ModelConfig, name: DecoderName) -> None:
        self._name, self._threshold = name, config.threshold
        self._min_probability = min(MIN_PROBABILITY, config.threshold)
        self._bracket_ids = config.layers.labels.compute_bracket_ids()
        self._bonuses = _DERIVATION_BONUS * (self._bracket_ids >= 0).sum(1)
        self._grammar = (
            config.grammar.compute_scores(config.labels, config.tags)
            if name == "grammar" and config.grammar
            else GrammarScores.create_uniform(len(config.labels), len(config.tags))
        )

    def find_best_phrases(
        self, distribution: TreeDistribution, tags: Indices, k: int = 1
    ) -> tuple[Phrases, Indices | None]:
        """Find each sentence's best trees over the surviving chains.

        Args:
            distribution: The distribution of a batch.
            tags: The model's tag id of each word, [word].
            k: The number of trees for each sentence. A model without probabilities has only one.

        Returns:
            The trees, and for `viterbi` the governors of the best derivation, as in `BatchTrees`.
        """
        derivation, batch_size = self._find_derivation(distribution), len(distribution.lengths)
        bounds = np.full(batch_size, self._min_probability)
        phrases = self._run_chart(distribution, derivation, tags, bounds, k)
        if len(phrases.sentences) < k * batch_size:
            bounds[np.bincount(phrases.sentences) < k] = min(_RESERVE_PROBABILITY, self._min_probability)
            phrases = self._run_chart(distribution, derivation, tags, bounds, k)
        return phrases, derivation.governors if derivation and self._name == "viterbi" else None

    def _run_chart(
        self, distribution: TreeDistribution, derivation: BatchTrees | None, tags: Indices, bounds: Floats, k: int
    ) -> Phrases:
        grammar, lengths = self._grammar, distribution.lengths
        nodes = np.empty((len(lengths), 0, 2), np.int64) if derivation is None else derivation.nodes
        has_probabilities = distribution.config.loss == "crf"  # a margin model's scores are not log probabilities
        marginals = distribution.span_marginals if has_probabilities else np.full(distribution.spans.shape, np.nan)
        surviving_spans = list_surviving_spans(marginals, nodes, lengths, bounds)
        logits = distribution.compute_label_logits(surviving_spans.spans)
        is_required = logits[:, 0] == -np.inf
        rows, chains, confidences, gains, signs = list_surviving_chains(
            surviving_spans, np.exp(logits, out=logits), self._bracket_ids, self._min_probability, self._threshold
        )
        if self._name == "viterbi":
            gains = signs * np.fmax(signs * gains, TIE_BREAK_WEIGHT)
        elif self._name == "grammar":
            gains += signs * self._bonuses[chains] + grammar.chain_scores[chains]

        spans = surviving_spans.spans[rows]
        candidates = Candidates(spans, gains, grammar.chain_symbols[chains], is_required[rows])
        trees = find_best_labelled_trees(candidates, grammar.tag_symbols[tags], lengths, grammar.transitions, k)
        spans = spans[chosen := trees.phrases[:, 1]]
        spans[:, 0] = trees.phrases[:, 0]
        return Phrases(trees.sentences, trees.scores, spans, chains[chosen], confidences[chosen])

    def _find_derivation(self, distribution: TreeDistribution) -> BatchTrees | None:
        """Return the best binary tree of each sentence, if the decoder needs it."""
        if self._name == "mbr":
            return None
        spans, lengths = distribution.pruned_spans, distribution.lengths
        if self._name == "grammar":  # the dropped spans have a total probability below 1, so some tree remains
            spans = np.where(distribution.span_marginals > (lengths[:, None, None] + 1.0) ** -2, spans, -np.inf)
        return find_best_trees(spans, distribution.arcs, lengths)[1]
