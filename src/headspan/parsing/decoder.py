"""Decoding of a batch's scores into columns: first the phrases, then their heads, and then the other layers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headspan.chart import Floats, Indices
from headspan.chart.batches import mask_crossing_spans
from headspan.chart.pruning import find_governors
from headspan.columns import MISSING, BoolArray, Int32Array, Strings
from headspan.kernels.compiler import kernel
from headspan.layers import DecodedBatch, Layer
from headspan.layers.base import stack_columns
from headspan.models import ModelConfig
from headspan.parsing.distribution import TreeDistribution
from headspan.parsing.options import DecoderName
from headspan.parsing.phrases import Phrases, PhraseSelector
from headspan.parsing.probabilities import compute_log_probabilities
from headspan.trees import ROOT_LABEL, TreeColumns

_MAX_RANKED_CELLS = 1 << 20  # bounds the charts of the k best trees that are in memory together


class RankedTrees(NamedTuple):
    """Some of the k best trees of a batch, in order, with the sentence, score and log probability of each."""

    trees: TreeColumns
    sentences: Indices
    scores: Floats
    log_probabilities: Floats


class Decoder:
    """Chooses each sentence's tree, and annotates it. It is thread-safe.

    Args:
        config: The model's configuration.
        name: The algorithm.
    """

    def __init__(self, config: ModelConfig, name: DecoderName) -> None:
        self.config, self.name = config, name
        self._selector = PhraseSelector(config, name)
        self._labels = [*config.tags, ROOT_LABEL, *config.layers.labels.phrase_labels]
        codes = {label: code for code, label in enumerate(self._labels)}
        self._chain_labels = np.full((len(config.labels), max(map(len, config.labels))), MISSING, np.int32)
        for row, chain in zip(self._chain_labels, config.labels, strict=True):
            row[: len(chain)] = [codes[label] for label in chain]

    def decode(self, distribution: TreeDistribution, k_best: int = 0) -> tuple[DecodedBatch, list[RankedTrees]]:
        """Decode one batch.

        Args:
            distribution: The model's distribution for the batch.
            k_best: The number of trees to list for each sentence.

        Returns:
            The annotated tree of each sentence, and the lists of trees in consecutive parts.

        Raises:
            ChartError: A score is NaN or +inf, or a sentence has no tree.
        """
        tags = self.config.layers.tags.select_tags(distribution.scores, distribution.words.mask)
        ranked, governors = self._selector.find_best_phrases(distribution, tags, max(k_best, 1))
        best = ranked.select_trees(np.unique(ranked.sentences, return_index=True)[1]) if k_best > 1 else ranked
        parses = self._build_trees(distribution, best, tags, self.config.layers.iterate_layers(), governors)
        return parses, list(self._rank_trees(distribution, ranked, tags)) if k_best else []

    def annotate_trees(
        self, distribution: TreeDistribution, trees: TreeColumns, lacks_function_tags: BoolArray
    ) -> DecodedBatch:
        """Add heads and the other layers to given trees. They keep their brackets, tags and marked heads.

        Args:
            distribution: The model's distribution for the batch.
            trees: The clean, continuous tree of each sentence.
            lacks_function_tags: Which trees get the model's function tags, [batch]. The others keep their own.

        Returns:
            The annotated trees.
        """
        trees = replace(trees, labels=trees.view_labels("function-tags").deduplicate())
        (starts, ends), sentences = trees.compute_spans(), np.arange(len(trees))
        spans = stack_columns(trees.sentence_indices, starts, ends)[~trees.is_leaf]
        forests = mask_crossing_spans(distribution.unconstrained_spans, spans)
        parses = DecodedBatch(sentences, distribution.lengths, distribution.words.forms, forests, trees, starts, ends)
        parses.keeps_functions = ~lacks_function_tags
        _add_heads(distribution, parses, None)
        if trees.is_head.any() and distribution.arcs is not None:
            is_given = trees.head_nodes[trees.parents] != MISSING
            parses.trees = replace(trees, is_head=np.where(is_given, trees.is_head, parses.trees.is_head))
            has_marks = np.repeat(trees.count_by_sentence(trees.is_head) > 0, distribution.lengths)
            parses.token_columns["heads"] = np.where(has_marks, np.int32(MISSING), parses.token_columns["heads"])
        for layer in self.config.layers.iterate_layers():
            layer.decode(distribution.scores, parses)
        return parses

    def _rank_trees(self, distribution: TreeDistribution, ranked: Phrases, tags: Indices) -> Iterator[RankedTrees]:
        """Give each tree its heads, its function tags and its probability."""
        layers = [self.config.layers.functions] if self.config.layers.functions else []
        tree_count, step = len(ranked.sentences), max(_MAX_RANKED_CELLS // distribution.spans[0].size, 1)
        for first in range(0, tree_count, step):
            part = ranked.select_trees(np.arange(first, min(first + step, tree_count)))
            log_probabilities = compute_log_probabilities(distribution, part.sentences, part.spans, part.chains)
            trees = self._build_trees(distribution, part, tags, layers, None).trees
            yield RankedTrees(trees, part.sentences, part.scores, log_probabilities)

    def _build_trees(
        self,
        distribution: TreeDistribution,
        phrases: Phrases,
        tags: Indices,
        layers: Iterable[Layer],
        governors: Indices | None,
    ) -> DecodedBatch:
        """Convert `phrases` to nodes, and annotate them. Each sentence has the `tags` of the model or the user."""
        words, lengths = distribution.words, distribution.lengths[phrases.sentences]
        chain_labels = self._chain_labels[phrases.chains]
        node_count = len(lengths) + lengths.sum() + np.count_nonzero(chain_labels != MISSING)
        offsets, confidences = np.empty(len(lengths) + 1, np.int32), np.empty(node_count)
        codes, sizes, starts, ends, word_rows = np.empty((5, node_count), np.int32)
        first_words, outputs = words.offsets[phrases.sentences], (offsets, codes, sizes, starts, ends, word_rows)
        inputs = phrases.spans, chain_labels, phrases.confidences, tags, first_words, lengths
        _fill_nodes(*inputs, len(self.config.tags), *outputs, confidences)

        labels, is_leaf = Strings(codes, self._labels), word_rows != MISSING
        if words.tags is not None:
            user_tags = words.tags[word_rows]
            labels = user_tags.where(is_leaf & (user_tags.codes != MISSING), labels)
        leaves, is_head = words.leaves[word_rows].where(is_leaf), np.zeros(node_count, np.bool_)
        trees = TreeColumns(offsets, labels, sizes, leaves, is_head, confidences if self.config.loss == "crf" else None)
        forests = mask_crossing_spans(distribution.unconstrained_spans[phrases.sentences], phrases.spans)
        parses = DecodedBatch(phrases.sentences, lengths, words.forms[word_rows[is_leaf]], forests, trees, starts, ends)
        _add_heads(distribution, parses, governors)
        for layer in layers:
            layer.decode(distribution.scores, parses)
        return parses


def _add_heads(distribution: TreeDistribution, parses: DecodedBatch, governors: Indices | None) -> None:
    """Mark the heads that `governors[parse, word]` imply, or else the best ones, if the model finds heads."""
    if distribution.arcs is None:
        return
    if governors is None:
        governors = find_governors(parses.forests, distribution.arcs[parses.sentences], parses.lengths)
    trees, is_head = parses.trees, np.zeros(len(parses.node_starts), np.bool_)
    _mark_heads(trees.offsets, trees.sizes, parses.node_starts, parses.node_ends, governors, is_head)
    parses.trees = replace(trees, is_head=is_head)
    parses.token_columns["heads"] = (governors[parses.word_mask] - 1).astype(np.int32)


@kernel
def _fill_nodes(
    spans: Indices,
    chain_labels: Int32Array,
    chain_confidences: Floats,
    tags: Indices,
    first_words: Int32Array,
    lengths: Indices,
    root_label: int,
    offsets: Int32Array,
    labels: Int32Array,
    sizes: Int32Array,
    starts: Int32Array,
    ends: Int32Array,
    word_rows: Int32Array,
    confidences: Floats,
) -> None:
    """Write each tree's root, phrases and leaves in preorder. A leaf gets the row of its word among all words."""
    node = phrase = 0
    for tree in range(len(lengths)):
        offsets[tree] = node
        labels[node], starts[node], ends[node], word_rows[node] = root_label, 0, lengths[tree], MISSING
        confidences[node] = np.nan
        node += 1
        for word in range(lengths[tree]):
            while phrase < len(spans) and spans[phrase, 0] == tree and spans[phrase, 1] == word:
                for depth in range(chain_labels.shape[1]):
                    if chain_labels[phrase, depth] != MISSING:
                        labels[node], starts[node], ends[node] = chain_labels[phrase, depth], word, spans[phrase, 2]
                        word_rows[node], confidences[node] = MISSING, chain_confidences[phrase, depth]
                        node += 1
                phrase += 1
            word_rows[node], confidences[node] = first_words[tree] + word, np.nan
            labels[node], starts[node], ends[node] = tags[word_rows[node]], word, word + 1
            node += 1
        for parent in range(node - 1, offsets[tree] - 1, -1):
            child = parent + 1
            while word_rows[parent] == MISSING and child < node and starts[child] < ends[parent]:
                child += sizes[child]
            sizes[parent] = child - parent
    offsets[-1] = node


@kernel
def _mark_heads(
    offsets: Int32Array, sizes: Int32Array, starts: Int32Array, ends: Int32Array, governors: Indices, is_head: BoolArray
) -> None:
    """Mark each phrase's child whose head word is governed from outside the phrase."""
    node_governors = np.empty(len(sizes), np.int64)
    for tree in range(len(offsets) - 1):
        for node in range(offsets[tree + 1] - 1, offsets[tree] - 1, -1):
            if sizes[node] == 1:
                node_governors[node] = governors[tree, starts[node]] - 1
                continue
            child = node + 1
            while starts[node] <= node_governors[child] < ends[node]:
                child += sizes[child]
            is_head[child], node_governors[node] = True, node_governors[child]
