"""The classes of the trace layer's slots. A *filling* is a sequence of empty subtrees, such as `(NP (-NONE- *))`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, Strings, to_offsets
from headspan.layers.trace_features import NodeFeatures, Nodes, Slots, find_nearest
from headspan.trees.traces import TracedTrees
from headspan.trees.writers import format_brackets

_MIN_GAP_PROBABILITY = 0.05  # of the gap that a filler gets if it would have none; chosen on MASC's dev set

Probabilities = NDArray[np.float32]


def list_fillings(traced: TracedTrees) -> tuple[Nodes, Nodes, list[str]]:
    """Return the parent, the next node and the filling of each filled slot. Nodes are those of `remove_traces`."""
    trees, plain_indices = traced.trees, to_offsets(~traced.is_empty).astype(np.intp)
    empty_nodes = np.flatnonzero(traced.is_empty)
    tops = np.flatnonzero(~traced.is_empty[trees.parents[empty_nodes]])  # indices into `empty_nodes`
    parents, next_nodes = plain_indices[trees.parents[empty_nodes[tops]]], plain_indices[empty_nodes[tops]]
    is_first = (np.diff(parents, prepend=MISSING) != 0) | (np.diff(next_nodes, prepend=MISSING) != 0)
    forests = trees.select_rows(empty_nodes, np.append(tops[is_first], len(empty_nodes)).astype(np.int32))
    return parents[is_first], next_nodes[is_first], format_brackets(forests, "function-tags")


class FillingSelector:
    """Chooses the filling of each slot from its scores. The arguments are the fields of `Traces`.

    Attributes:
        trees: The nodes of each filling, as if they were a sentence. The first child of a phrase is its head.
    """

    def __init__(self, fillings: Sequence[str], fillers: Collection[str], gap_kinds: Collection[str]) -> None:
        trees = TracedTrees.from_brackets(filling and f"(TOP {filling})" for filling in fillings).trees
        is_inner = trees.parents != MISSING
        trees = replace(trees, is_head=is_inner & is_inner[trees.parents] & (trees.ranks == 0)).select_nodes(is_inner)
        self.trees, self._fillers = trees, fillers
        self._has_filler = trees.count_by_sentence(trees.view_labels("bare").apply(fillers.__contains__)) > 0
        self._has_gap = trees.count_by_sentence(trees.words.apply(gap_kinds.__contains__)) > 0
        # [group, filling]. A group has the fillings with the same kinds, and group 0 is the filling "".
        kinds = Strings.from_values(format_brackets(trees.select_nodes(trees.is_leaf)))
        self._groups = np.eye(len(kinds.vocabulary), dtype=np.float32)[:, kinds.codes]

    def select_fillings(self, logits: NDArray[np.float32], nodes: NodeFeatures, slots: Slots) -> Nodes:
        """Return the class of each of the `slots` of `nodes`, given `logits[slot, filling]`."""
        probabilities = np.exp(logits - logits.max(1, keepdims=True))
        probabilities /= probabilities.sum(1, keepdims=True)
        classes = self._select_by_kind(probabilities, nodes, slots)
        self._add_missing_gaps(classes, probabilities, nodes, slots)
        return np.asarray(classes)

    def _select_by_kind(self, probabilities: Probabilities, nodes: NodeFeatures, slots: Slots) -> Nodes:
        """Choose the kinds before the labels. Of the slots at one position, only the best gets the same kinds."""
        group_probabilities = probabilities @ self._groups.T
        groups = group_probabilities.argmax(1)
        filled = np.flatnonzero(groups)
        roots = nodes.traced.trees.offsets[nodes.traced.trees.sentence_indices[slots.parents[filled]]]
        keys = (roots + nodes.find_positions(slots)[filled]) * len(self._groups) + groups[filled]
        filled = filled[_find_best_by_key(keys, group_probabilities[filled, groups[filled]])]
        classes = np.zeros_like(groups)
        classes[filled] = (probabilities[filled] * self._groups[groups[filled]]).argmax(1)
        return np.asarray(classes)

    def _add_missing_gaps(
        self, classes: Nodes, probabilities: Probabilities, nodes: NodeFeatures, slots: Slots
    ) -> None:
        """Give each filler without a gap its most probable one, in place. Slots are otherwise decided separately."""
        has_filler = np.zeros(len(nodes.parents), bool)
        has_filler[nodes.parents[nodes.find_categories(self._fillers)]] = True
        has_filler[slots.parents[self._has_filler[classes]]] = True
        hosts = find_nearest(nodes.parents, has_filler & nodes.is_host)[0][slots.parents]
        is_bound = np.zeros_like(has_filler)
        is_bound[hosts[self._has_gap[classes]]] = is_bound[MISSING] = True
        candidates = np.flatnonzero(~is_bound[hosts])
        gap_probabilities = probabilities[candidates] * self._has_gap
        best = _find_best_by_key(hosts[candidates], totals := gap_probabilities.sum(1))
        best = best[totals[best] > _MIN_GAP_PROBABILITY]
        classes[candidates[best]] = gap_probabilities[best].argmax(1)


def _find_best_by_key(keys: Nodes, scores: Probabilities) -> Nodes:
    """Return the index of the highest score for each distinct key."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(keys[order], return_index=True)[1]]
