"""A treebank's grammar: how often each label has each pair of adjacent children."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt

from headspan.columns import MISSING
from headspan.trees import ROOT_LABEL, Chain, TreeColumns, get_category

DEFAULT_GRAMMAR_WEIGHT = 0.075

_BOUNDARY = ""
_MAX_SYMBOL_COUNT = 160  # bounds the dense table; rarer tags share one symbol
_MAX_LOG_PROBABILITY = -2.5  # the network knows the likely children better, so only unlikely ones are penalized


class GrammarScores(NamedTuple):
    """A grammar as the arrays of `headspan.chart.labelled`.

    Attributes:
        transitions: [parent, previous child, child].
        chain_symbols: Rows of (outermost label as a child, innermost label as a parent), [chain, 2].
        chain_scores: The score of the unary branches within each chain, [chain].
        tag_symbols: [tag].
    """

    transitions: NDArray[np.float64]
    chain_symbols: NDArray[np.int64]
    chain_scores: NDArray[np.float64]
    tag_symbols: NDArray[np.int64]

    @classmethod
    def create_uniform(cls, chain_count: int, tag_count: int) -> Self:
        """Create scores that are 0 for every tree."""
        chain_symbols, tag_symbols = np.zeros((chain_count, 2), np.int64), np.zeros(tag_count, np.int64)
        return cls(np.zeros((1, 1, 1)), chain_symbols, np.zeros(chain_count), tag_symbols)


class Grammar(BaseModel, frozen=True, extra="forbid"):
    """A first-order Markov grammar over the children of each phrase, as in Collins (1999).

    Attributes:
        counts: The number of occurrences by parent, previous child and child. Labels have no function tags, and the
            empty string stands before a first child and after a last one.
        weight: The factor of the grammar's log probabilities in the score of a tree.
    """

    counts: dict[str, dict[str, dict[str, PositiveInt]]]
    weight: float = Field(default=DEFAULT_GRAMMAR_WEIGHT, ge=0, allow_inf_nan=False)

    @classmethod
    def from_trees(cls, trees: TreeColumns) -> Self:
        """Count the children in clean, continuous `trees`."""
        labels = trees.view_labels("bare").deduplicate()
        names, codes = [_BOUNDARY, *labels.vocabulary], labels.codes.astype(np.int64) + 1
        children = np.argsort(trees.parents, kind="stable")[np.count_nonzero(trees.parents == MISSING) :]
        parents = trees.parents[children]
        previous = np.where(trees.ranks[children] == 0, 0, np.roll(codes[children], 1))
        last = children[trees.ends[children] == trees.ends[parents]]
        keys = np.concatenate(
            [
                (codes[parents] * len(names) + previous) * len(names) + codes[children],
                (codes[trees.parents[last]] * len(names) + codes[last]) * len(names),
            ]
        )
        keys, key_counts = np.unique(keys, return_counts=True)
        columns = (np.array(names, object)[indices] for indices in np.unravel_index(keys, [len(names)] * 3))
        return cls._from_rows(zip(*columns, key_counts.tolist(), strict=True))

    def merge_counts(self, other: Self) -> Self:
        """Add the counts of `other`, after multiplying those of the smaller treebank to weigh about as much."""
        row_lists = self._list_rows(), other._list_rows()
        totals = [sum(count for *_, count in rows) for rows in row_lists]
        scaled = (
            (*key, count * round(max(totals) / total))
            for rows, total in zip(row_lists, totals, strict=True)
            for *key, count in rows
        )
        return self._from_rows(scaled).model_copy(update={"weight": self.weight})

    @classmethod
    def _from_rows(cls, rows: Iterable[tuple[Any, ...]]) -> Self:
        counts: dict[str, dict[str, Counter[str]]] = {}
        for parent, left, right, count in sorted(rows):
            counts.setdefault(parent, {}).setdefault(left, Counter())[right] += count
        return cls.model_validate({"counts": counts})

    def _list_rows(self) -> list[tuple[str, str, str, int]]:
        return [
            (parent, left, right, count)
            for parent, by_left in self.counts.items()
            for left, by_right in by_left.items()
            for right, count in by_right.items()
        ]

    def compute_scores(self, chains: Sequence[Chain], tags: Sequence[str]) -> GrammarScores:
        """Convert the counts to weighted log probabilities for a model's `chains` of labels and its `tags`.

        Witten-Bell smoothing backs off to the parent's children in any order, and from there to all children, so that
        every tree stays possible.
        """
        rows, frequencies = self._list_rows(), Counter[str]()
        for _, _, right, count in rows:
            frequencies[right] += count
        labels = sorted({get_category(label) for chain in chains for label in chain})
        parents = {label: index for index, label in enumerate(dict.fromkeys([ROOT_LABEL, *labels]))}
        names = dict.fromkeys([_BOUNDARY, *(name for name, _ in frequencies.most_common(_MAX_SYMBOL_COUNT))])
        symbols = {name: index for index, name in enumerate(names)}

        def get_symbol(label: str) -> int:
            return symbols.get(get_category(label), len(symbols))

        counts = np.zeros((len(parents), len(symbols) + 1, len(symbols) + 1))
        for parent, left, right, count in rows:
            if parent in parents:
                counts[parents[parent], symbols.get(left, -1), symbols.get(right, -1)] += count
        probabilities = np.full(len(symbols) + 1, 1 / (len(symbols) + 1))
        for table in counts.sum((0, 1)), counts.sum(1, keepdims=True), counts:
            type_counts = np.maximum(np.count_nonzero(table, -1, keepdims=True), 1)
            probabilities = (table + type_counts * probabilities) / (table.sum(-1, keepdims=True) + type_counts)
        transitions = self.weight * np.minimum(np.log(probabilities) - _MAX_LOG_PROBABILITY, 0)

        chain_symbols, chain_scores = np.zeros((len(chains), 2), np.int64), np.zeros(len(chains))
        for index, chain in enumerate(chains):
            for outer, inner in pairwise(chain):
                scores, child = transitions[parents[get_category(outer)]], get_symbol(inner)
                chain_scores[index] += scores[0, child] + scores[child, 0]
            if chain:
                chain_symbols[index] = get_symbol(chain[0]), parents[get_category(chain[-1])]
        return GrammarScores(transitions, chain_symbols, chain_scores, np.array(list(map(get_symbol, tags)), np.int64))
