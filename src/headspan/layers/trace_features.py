"""What the trace layer's classifiers see of a tree: its slots, and the candidate antecedents of its empty elements.

A feature is a *symbol id*: 0 for nothing, then small counts, then the categories, function tags and kinds of a model.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.caching import cached_property
from headspan.columns import MISSING, BoolArray, Strings, expand_ranges, to_offsets
from headspan.layers.base import SYMBOL_COUNT, Rows
from headspan.trees import get_category, get_function_tags
from headspan.trees.traces import TracedTrees

FIRST_SYMBOL_ID = 16
SLOT_WORD_COUNT, SLOT_FEATURE_COUNT = 4, 28
LINK_WORD_COUNT, LINK_FEATURE_COUNT = 4, 22

Nodes = NDArray[np.intp]


def format_functions(label: str) -> str:
    """Return the function tags of `label` as one symbol, such as `-LOC-PRD`, or "" if it has none."""
    return "".join(f"-{tag}" for tag in get_function_tags(label))


class Slots(NamedTuple):
    """Places for empty children: before each child of a phrase, and after its last. A missing sister is `MISSING`."""

    parents: Nodes
    lefts: Nodes
    rights: Nodes

    def select(self, mask: BoolArray) -> "Slots":
        return Slots(*(column[mask] for column in self))


class Links(NamedTuple):
    """Pairs of an empty element and a candidate antecedent, sorted by the element.

    Attributes:
        elements: The node of the empty element.
        candidates: The node of the candidate.
        ancestors: The lowest phrase above both.
        branches: The child of that phrase that contains the element.
        depths: The number of edges from that phrase down to the candidate.
    """

    elements: Nodes
    candidates: Nodes
    ancestors: Nodes
    branches: Nodes
    depths: Nodes

    def select(self, mask: BoolArray) -> "Links":
        return Links(*(column[mask] for column in self))


class NodeFeatures:
    """The nodes of a batch of trees. Each array is `[node_count + 1]`, so that `MISSING` selects a neutral value.

    Args:
        traced: Trees under `TOP`.
        symbol_ids: The id of each category, string of function tags and kind that the model knows.
        hosts: The categories of the phrases that have a filler as a child, such as `SBAR`.
    """

    def __init__(self, traced: TracedTrees, symbol_ids: Mapping[str, int], hosts: Collection[str] = ()) -> None:
        self.traced, self._symbol_ids, trees = traced, symbol_ids, traced.trees
        self.parents = _append(trees.parents, MISSING)
        self.categories = self._encode(trees.labels.map(get_category))
        self.functions = self._encode(trees.labels.map(format_functions).where(~trees.is_leaf))
        self.starts, self.ends = (_append(column, MISSING) for column in traced.spans)
        self.is_host = self.find_categories(hosts)

        nodes = np.arange(len(trees.sizes))
        self.first_children = _append(np.where(trees.sizes > 1, nodes + 1, MISSING), MISSING)
        has_next = (trees.parents != MISSING) & (trees.ends < trees.ends[trees.parents])
        self.next_sisters = _append(np.where(has_next, trees.ends, MISSING), MISSING)
        self.previous_sisters, self.last_children = np.full((2, len(nodes) + 1), MISSING)
        self.previous_sisters[trees.ends[has_next]] = nodes[has_next]
        is_last = (trees.parents != MISSING) & ~has_next
        self.last_children[trees.parents[is_last]] = nodes[is_last]

    def _encode(self, strings: Strings) -> Nodes:
        return _append(strings.apply(lambda symbol: self._symbol_ids.get(symbol, 0), np.intp).clip(0), 0)

    def find_categories(self, categories: Collection[str]) -> BoolArray:
        """Return whether each node has one of `categories`."""
        mask = np.zeros(SYMBOL_COUNT, bool)
        mask[[self._symbol_ids[category] for category in categories if category in self._symbol_ids]] = True
        return mask[self.categories]

    @cached_property
    def kinds(self) -> Nodes:
        """For an empty node, the symbol id of its first empty element."""
        traced = self.traced
        kinds = np.zeros_like(self.categories)
        nodes = np.flatnonzero(traced.is_empty)
        kinds[nodes] = self._encode(traced.trees.words[traced.elements])[np.searchsorted(traced.elements, nodes)]
        return kinds

    @cached_property
    def _words(self) -> tuple[Nodes, Nodes]:
        """The tag of each word of the batch, and the index among those of each sentence's first word."""
        trees = self.traced.trees
        is_word = trees.is_leaf & ~self.traced.is_empty
        return self.categories[:-1][is_word], to_offsets(trees.count_by_sentence(is_word)).astype(np.intp)

    def _describe_words(self, sentences: NDArray[np.integer], positions: Nodes) -> tuple[Nodes, Nodes]:
        """Return the index of each word in the table `vectors`, and its tag. Outside the sentence, both are 0."""
        tags, offsets = self._words
        indices = offsets[sentences] + positions
        exists = (positions >= 0) & (indices < offsets[sentences + 1])
        return (positions + 1) * exists, tags.take(indices, mode="clip") * exists

    def list_slots(self) -> Slots:
        """Return all slots of the trees, which must have no empty nodes."""
        children, phrases = np.flatnonzero(self.parents != MISSING), np.flatnonzero(self.last_children != MISSING)
        return Slots(
            np.concatenate([self.parents[children], phrases]),
            np.concatenate([self.previous_sisters[children], self.last_children[phrases]]),
            np.concatenate([children, np.full(len(phrases), MISSING)]),
        )

    def find_next_nodes(self, slots: Slots) -> Nodes:
        """Return the node that follows each slot in preorder."""
        return np.where(slots.rights == MISSING, self.traced.trees.ends[slots.parents], slots.rights)

    def find_positions(self, slots: Slots) -> Nodes:
        """Return the number of words before each slot in its sentence."""
        return np.where(slots.rights == MISSING, self.ends[slots.parents], self.starts[slots.rights])

    def describe_slots(self, slots: Slots) -> Rows:
        """Return `[slot, 1 + SLOT_WORD_COUNT + SLOT_FEATURE_COUNT]`: the index of the tree, words and features."""
        parents, lefts, rights = slots
        categories, functions, previous = self.categories, self.functions, self.previous_sisters
        grandparents = self.parents[parents]
        sentences, positions = self.traced.trees.sentence_indices[parents], self.find_positions(slots)
        nearest_hosts, host_distances = find_nearest(self.parents, self.is_host)
        hosts = nearest_hosts[parents]
        outer_hosts = nearest_hosts[self.parents[hosts]]
        tagged_sisters = find_nearest(previous, functions > 0)[0][lefts]
        word_positions = [positions - 1, positions, self.starts[parents], self.starts[hosts]]
        words, tags = self._describe_words(sentences, np.stack(word_positions))
        tagged_nodes = np.stack([parents, lefts, rights, grandparents, hosts])
        other_nodes = [
            *(previous[lefts], self.next_sisters[rights], self.last_children[parents]),
            *(previous[parents], self.next_sisters[parents], previous[grandparents], self.parents[grandparents]),
            *(self.first_children[hosts], self.parents[hosts], self.first_children[outer_hosts]),
        ]
        counts = [host_distances[parents] * (hosts != MISSING), np.log2(1 + positions - self.starts[hosts])]
        features = [*tags, *categories[tagged_nodes], *functions[tagged_nodes], *categories[np.stack(other_nodes)]]
        features += [functions[tagged_sisters], functions[self.first_children[hosts]], *map(_encode_counts, counts)]
        return np.column_stack([sentences, *words, *features]).astype(np.int64)

    def list_links(self, is_possible: BoolArray) -> Links:
        """Pair each empty element with each phrase of its tree that `is_possible[kind, category]` allows."""
        trees, elements = self.traced.trees, self.traced.elements
        phrases = np.flatnonzero(~trees.is_leaf & (trees.parents != MISSING))
        offsets, sentences = np.searchsorted(phrases, trees.offsets), trees.sentence_indices[elements]
        counts = np.diff(offsets)[sentences]
        elements, candidates = np.repeat(elements, counts), phrases[expand_ranges(offsets[sentences], counts)]
        is_own = self.traced.is_empty[candidates] & (candidates < elements) & (elements < trees.ends[candidates])
        is_retained = is_possible[self.kinds[elements], self.categories[candidates]] & ~is_own
        elements, candidates = elements[is_retained], candidates[is_retained]

        ancestors, depths = self.parents[candidates], np.ones_like(candidates)
        while (is_apart := (ancestors > elements) | (trees.ends[ancestors] <= elements)).any():
            ancestors, depths = np.where(is_apart, self.parents[ancestors], ancestors), depths + is_apart
        # Sorted by parent, the children of one phrase are adjacent and in order.
        children = np.argsort(trees.parents, kind="stable")
        keys = self.parents[children] * len(children) + children
        branches = children[np.searchsorted(keys, ancestors * len(children) + elements, "right") - 1]
        return Links(elements, candidates, ancestors, branches, depths)

    def describe_links(self, links: Links) -> Rows:
        """Return `[link, 1 + LINK_WORD_COUNT + LINK_FEATURE_COUNT]`, as for slots. A candidate may be `MISSING`."""
        elements, candidates, ancestors, branches, depths = links
        categories, functions, exists = self.categories, self.functions, candidates != MISSING
        phrases = self.parents[elements]
        parents = self.parents[phrases]
        grandparents = self.parents[parents]
        sentences, positions = self.traced.trees.sentence_indices[elements], self.starts[elements]
        word_positions = [positions, self.starts[grandparents], self.starts[candidates], self.starts[branches]]
        words, tags = self._describe_words(sentences, np.stack(word_positions))

        # The rank counts the element's closer candidates: those under a lower ancestor, or else in a nearer branch.
        order = np.lexsort((abs(candidates - elements), depths, -ancestors, elements))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - np.searchsorted(elements, elements)
        directions = 1 + (candidates > elements) + 2 * (candidates == branches)
        heights, host_counts = (
            (totals[elements] - totals[ancestors]) * exists
            for totals in (self._count_ancestors(self.parents != MISSING), self._count_ancestors(self.is_host))
        )
        tagged_nodes = np.stack([phrases, parents, candidates, branches])
        features = [*tags, *categories[tagged_nodes], *functions[tagged_nodes], self.kinds[elements]]
        features += [
            self.kinds[candidates],
            *categories[np.stack([grandparents, ancestors, self.parents[grandparents]])],
        ]
        features += map(_encode_counts, (ranks * exists, directions * exists, depths, heights, host_counts))
        return np.column_stack([sentences, *words, *features]).astype(np.int64)

    def _count_ancestors(self, mask: BoolArray) -> Nodes:
        """Return the number of nodes in `mask` on the path from each node up to its root."""
        closed = np.bincount(self.traced.trees.ends[mask[:-1]], minlength=len(mask))
        return np.cumsum(mask - closed)


def _append(column: NDArray[np.integer], value: int) -> Nodes:
    return np.concatenate([column, [value]], dtype=np.intp)


def _encode_counts(counts: NDArray[np.number]) -> Nodes:
    return np.asarray(np.minimum(counts, FIRST_SYMBOL_ID - 1), np.intp)


def find_nearest(successors: Nodes, mask: BoolArray) -> tuple[Nodes, Nodes]:
    """Follow `successors` from each node until `mask` holds. Return the node there or `MISSING`, and the step count."""
    nearest, distances = np.where(mask, np.arange(len(mask)), successors), (~mask).astype(np.intp)
    distances[MISSING] = 0
    while not np.array_equal(nearest, further := nearest[nearest]):
        nearest, distances = further, distances + distances[nearest]
    return nearest, distances
