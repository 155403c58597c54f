"""Scoring sentences in batches of similar length, on several threads, and joining the decoded columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from headspan.chart import Indices, map_in_threads
from headspan.corpus.columns import TokenColumns
from headspan.layers import ArrayScores
from headspan.models import Model
from headspan.parsing.words import WordColumns
from headspan.trees import TreeColumns

_Result = TypeVar("_Result")


class ScoredBatch(NamedTuple):
    """A batch with its scores.

    Attributes:
        indices: The index of each of its sentences among all that are scored, [batch].
        words: Those sentences.
        scores: The model's scores for them.
        threads: The number of threads that decoding it may use.
    """

    indices: Indices
    words: WordColumns
    scores: ArrayScores
    threads: int


class ParsedBatch(NamedTuple):
    """The trees and the annotated tokens of the sentences with `indices`."""

    indices: Indices
    trees: TreeColumns
    tokens: TokenColumns


def map_scored_batches(
    function: Callable[[ScoredBatch], _Result], model: Model, words: WordColumns, threads: int
) -> list[_Result]:
    """Score sentences in batches, and apply a function to each batch.

    If the model is single-threaded, each thread scores and decodes its own batches.

    Args:
        function: Decodes one batch.
        model: The model.
        words: The sentences, none of which is empty.
        threads: The maximum number of threads to use.

    Returns:
        The results, in no particular order.
    """
    if not len(words):
        return []
    pieces = model.subwords.split_tokens(words.forms, words.offsets)
    batch_threads, decoder_threads = (threads, 1) if model.is_single_threaded else (1, threads)

    def process_batch(batch: list[int]) -> list[_Result]:
        results, indices, is_only = [], np.array(batch), len(words) == 1
        batch_pieces, batch_words = (pieces, words) if is_only else (pieces[indices], words[indices])
        start = 0
        for scores in model.score(batch_pieces, batch_words.allowed_arcs):
            part = slice(start, start := start + len(scores.lengths))
            part_words = batch_words if len(scores.lengths) == len(batch) else batch_words[part]
            results.append(function(ScoredBatch(indices[part], part_words, scores, decoder_threads)))
        return results

    results = map_in_threads(process_batch, model.plan_batches(pieces), batch_threads)
    return [result for batch_results in results for result in batch_results]


def join_batches(batches: Iterable[ParsedBatch], tokens: TokenColumns) -> tuple[TreeColumns, TokenColumns]:
    """Put the sentences of `batches` into their order among `tokens`. Any other sentence keeps its tokens."""
    parts: Sequence[ParsedBatch] = list(batches)
    if len(parts) == len(tokens) == 1:
        return parts[0].trees, parts[0].tokens
    is_unparsed = np.ones(len(tokens), np.bool_)
    for part in parts:
        is_unparsed[part.indices] = False
    if len(indices := np.flatnonzero(is_unparsed)) or not parts:
        parts = [*parts, ParsedBatch(indices, TreeColumns.from_trees([None] * len(indices)), tokens[indices])]
    order = np.argsort(np.concatenate([part.indices for part in parts]))
    joined_tokens = TokenColumns.concatenate([part.tokens for part in parts])[order]
    return TreeColumns.concatenate([part.trees for part in parts])[order], replace(joined_tokens, forms=tokens.forms)
