"""Filling a corpus of tokens with trees and the other layers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from headspan.chart import EXACT_LENGTH, Indices
from headspan.columns import ObjectArray, Strings, to_object_array
from headspan.corpus import Corpus
from headspan.corpus.columns import TokenColumns
from headspan.corpus.sentence import RankedTree, Request
from headspan.heads import HeadFinder
from headspan.models import Model
from headspan.parsing.batches import ParsedBatch, ScoredBatch, join_batches, map_scored_batches
from headspan.parsing.decoder import Decoder, RankedTrees
from headspan.parsing.distribution import TreeDistribution
from headspan.parsing.options import DecoderName
from headspan.parsing.words import WordColumns
from headspan.trees import LabelView, Tree, TreeColumns, build_trees
from headspan.trees.traces import TracedTrees, restore_traces


class Annotator:
    """Runs a model and its decoder over columns. It is thread-safe.

    Args:
        model: The model.
        decoder: The algorithm that chooses the phrases.
        heads: Finds the heads of each parse in place of the model, or None.
        keep_function_tags: Whether the k best trees have their function tags in their labels.
    """

    def __init__(
        self, model: Model, decoder: DecoderName, heads: HeadFinder | None, *, keep_function_tags: bool
    ) -> None:
        self._model, self._decoder, self._heads = model, Decoder(model.config, decoder), heads
        has_tagged_labels = keep_function_tags or model.config.layers.labels.has_function_tags
        self.view: LabelView = "function-tags" if has_tagged_labels else "bare"

    def annotate(
        self,
        corpus: Corpus,
        indices: Indices,
        requests: Mapping[int, Request],
        k_best: int,
        threads: int,
        *,
        keep_trees: bool = False,
    ) -> Corpus:
        """Parse some sentences of a corpus.

        Args:
            corpus: Sentences with tokens.
            indices: The sentences to parse, which must be valid.
            requests: The tags and constraints of those that have any, by index.
            k_best: The number of trees to list for each sentence.
            threads: The maximum number of threads to use.
            keep_trees: Whether to annotate the corpus's own trees, which those sentences must have.

        Returns:
            The corpus with new trees, whose leaves are the tokens as they are.
        """
        config, tokens = self._model.config, corpus.tokens
        assert tokens is not None
        ranked_lists = np.full(len(corpus), None) if k_best else None
        lacks_functions = np.array(corpus.sentences.list_values("lacks_function_tags", False) if keep_trees else [])

        def parse_batch(batch: ScoredBatch) -> ParsedBatch:
            rows = indices[batch.indices]
            batch_requests = enumerate(map(requests.get, rows.tolist()) if requests else ())
            constraints = {
                row: request.constraints for row, request in batch_requests if request and request.constraints
            }
            distribution = TreeDistribution(config, batch.words, batch.scores, constraints, batch.threads)
            if keep_trees:
                parses = self._decoder.annotate_trees(
                    distribution, corpus.continuous_trees[rows], lacks_functions[rows]
                )
            else:
                parses, ranked_parts = self._decoder.decode(distribution, k_best)
                if ranked_lists is not None:
                    ranked_lists[rows] = self._list_ranked_trees(ranked_parts, len(rows))
            return ParsedBatch(
                rows, parses.trees, replace(tokens if len(tokens) == 1 else tokens[rows], **parses.token_columns)
            )

        words = self._collect_words(tokens, indices, requests)
        trees, parsed_tokens = join_batches(map_scored_batches(parse_batch, self._model, words, threads), tokens)
        if self._heads:
            trees, parsed_tokens = self._replace_heads(trees, tokens), replace(parsed_tokens, heads=None)
        is_pruned = (tokens.lengths > EXACT_LENGTH) & (trees.lengths > 0) & config.finds_heads
        sentences = replace(
            corpus.sentences,
            k_best=ranked_lists,
            is_pruned=is_pruned if is_pruned.any() else None,
            lacks_function_tags=None if config.layers.functions else corpus.sentences.lacks_function_tags,
            lacks_heads=None if config.finds_heads or self._heads else trees.count_by_sentence(trees.is_head) == 0,
        )
        parsed = replace(corpus, sentences=sentences, trees=trees, tokens=parsed_tokens)
        return _keep_traces(corpus, parsed) if keep_trees and len(corpus.traced_trees.elements) else parsed

    def _collect_words(self, tokens: TokenColumns, indices: Indices, requests: Mapping[int, Request]) -> WordColumns:
        if len(indices) < len(tokens):
            tokens = tokens[indices]
            tokens = replace(tokens, forms=tokens.forms.compact())  # a failed sentence may have invalid strings
        words = WordColumns.from_forms(tokens.forms, tokens.offsets, self._model.config)
        if not any(request.tags for request in requests.values()):
            return words
        rows = zip(map(requests.get, indices.tolist()), words.lengths.tolist(), strict=True)
        tags = chain.from_iterable((request and request.tags) or repeat(None, length) for request, length in rows)
        return replace(words, tags=Strings.from_values(tags))

    def _list_ranked_trees(self, parts: Iterable[RankedTrees], sentence_count: int) -> ObjectArray:
        lists: list[list[RankedTree]] = [[] for _ in range(sentence_count)]
        for trees, sentences, scores, log_probabilities in parts:
            objects = self._build_marked_trees(trees)
            ranked_trees = map(RankedTree, objects, log_probabilities.tolist(), scores.tolist())
            for sentence, ranked in zip(sentences.tolist(), ranked_trees, strict=True):
                lists[sentence].append(ranked)
        return to_object_array(map(tuple, lists))

    def _replace_heads(self, trees: TreeColumns, tokens: TokenColumns) -> TreeColumns:
        """Mark the head finder's heads. It sees no empty elements, and none of them becomes a head."""
        has_traces = np.repeat(trees.leaf_counts > tokens.lengths, trees.lengths)
        is_overt, is_head = ~(has_traces & TracedTrees.from_indices(trees).is_empty), trees.is_head.copy()
        is_head[is_overt] = TreeColumns.from_trees(self._build_marked_trees(trees.select_nodes(is_overt))).is_head
        return replace(trees, is_head=is_head)

    def _build_marked_trees(self, trees: TreeColumns) -> Iterable[Tree]:
        """Build the trees that exist, with the heads of the head finder if there is one."""
        objects = filter(None, build_trees(trees, self.view, keep_tags=True))
        return self._heads.mark(objects) if self._heads else objects


def _keep_traces(source: Corpus, parsed: Corpus) -> Corpus:
    """Replace the traces of `parsed` with those of `source`, in all sentences of each file that has any there."""
    files, plain = source.sentences.files.deduplicate().codes, parsed.continuous_trees
    is_kept = np.isin(files, files[source.traced_trees.trace_counts > 0]) & (plain.lengths > 0)
    brackets = np.where(is_kept, *(to_object_array(side.traced_trees.format_brackets()) for side in (source, parsed)))
    plain = replace(plain, labels=plain.view_labels("function-tags"))
    return replace(parsed, trees=restore_traces(plain, brackets.tolist()))
