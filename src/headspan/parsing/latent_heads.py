"""A trained parser as a head finder."""

from collections.abc import Iterable, Iterator

import numpy as np

from headspan.binarization.forests import to_governors
from headspan.errors import UsageError
from headspan.heads.finders import find_first_non_punctuation_child
from headspan.parsing.parser import Parser, group_into_chunks
from headspan.parsing.words import WordColumns
from headspan.trees import Tree
from headspan.trees.dependencies import induce_heads


class LatentHeads:
    """A head finder that takes the heads of the best lexicalized tree in each input tree's forest.

    Args:
        parser: A parser whose model is lexicalized.

    Raises:
        UsageError: The model finds no heads.
    """

    def __init__(self, parser: Parser) -> None:
        if not parser.model.config.finds_heads:
            raise UsageError(
                f"a model trained as {parser.model.config.mode} finds no heads; "
                "use a model trained in a lex-* mode as the head source"
            )
        self.parser = parser
        self._too_long_count = 0

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""
        for chunk in group_into_chunks(trees, lambda tree: len(tree.leaves())):
            yield from self._mark_chunk(chunk)

    def _mark_chunk(self, trees: list[Tree]) -> list[Tree]:
        max_words = self.parser.max_words
        short_trees = [tree for tree in trees if len(tree.leaves()) <= max_words]
        self._too_long_count += len(trees) - len(short_trees)
        marked = iter(self._mark_trees(short_trees))
        return [
            next(marked) if len(tree.leaves()) <= max_words else tree.with_heads(find_first_non_punctuation_child)
            for tree in trees
        ]

    def _mark_trees(self, trees: list[Tree]) -> list[Tree]:
        from headspan.chart.batches import mask_crossing_spans
        from headspan.chart.pruning import find_governors
        from headspan.parsing.batches import ScoredBatch, map_scored_batches
        from headspan.parsing.distribution import TreeDistribution

        model, marked = self.parser.model, list(trees)

        def mark_batch(batch: ScoredBatch) -> None:
            distribution, indices = TreeDistribution(model.config, batch.words, batch.scores), batch.indices.tolist()
            phrases = [(row, *span) for row, index in enumerate(indices) for span in trees[index].chains()]
            assert distribution.arcs is not None
            forests = mask_crossing_spans(distribution.unconstrained_spans, np.array(phrases, np.int64).reshape(-1, 3))
            heads = find_governors(forests, distribution.arcs, distribution.lengths)
            for index, row, length in zip(indices, heads, distribution.lengths, strict=True):
                marked[index] = induce_heads(trees[index], to_governors(row[:length]))[0]

        words = WordColumns.from_sentences([tree.leaves() for tree in trees], model.config)
        map_scored_batches(mark_batch, model, words, self.parser.threads)
        return marked

    def notes(self) -> list[str]:
        """Return one line for each fallback that has been used, with its count."""
        reason = f"over {self.parser.max_words:,} words, so the first child that is no punctuation"
        return [f"{self._too_long_count:,} sentences: {reason}"] if self._too_long_count else []
