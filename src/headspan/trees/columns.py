"""Many trees as arrays with a row for each node, in preorder."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from headspan.caching import cached_property
from headspan.columns import MISSING, BoolArray, FloatArray, Int32Array, RaggedColumns, Strings, to_offsets
from headspan.kernels import lazy_kernel
from headspan.trees.labels import (
    WRAPPER_LABELS,
    LabelView,
    get_category,
    is_head_label,
    parse_label,
    with_function_tags,
)

if TYPE_CHECKING:
    from headspan.trees.tree import Tree

_Node = TypeVar("_Node")
NodeFactory = Callable[[str, tuple[_Node, ...], str | None, int | None, float | None, tuple[str, ...]], _Node]
"""Creates a node from the arguments of `Tree`: label, children, word, head child, confidence and function tags."""


@dataclass(frozen=True, eq=False)
class TreeColumns(RaggedColumns):
    """One tree for each sentence. A sentence without a tree has no rows. Every column is `[node_count]`.

    A leaf is a part-of-speech tag together with its word. An empty element is a leaf whose tag is `-NONE-`.

    Attributes:
        labels: Each label as it is written, such as `NP-SBJ-1`. `view_labels` gives the shorter forms.
        sizes: The number of nodes in each subtree, so that the descendants of `node` end before `node + sizes[node]`.
        words: Each leaf's word as its source spells it, such as `-LRB-`. It is missing for a phrase.
        is_head: Whether the node is marked as its parent's head child. Of several marked sisters, the first counts.
        confidences: A parser's confidence in each phrase.
        positions: Where branches may cross, a key that sorts a tree's leaves into the order of the sentence.
            It is missing for a phrase, and throughout a tree whose leaves are in that order already.
        edges: The edge label of the node, in a format that has one beside the label.
        lemmas: The treebank's lemma of each leaf.
        features: The treebank's morphological features of the node.
    """

    labels: Strings
    sizes: Int32Array
    words: Strings
    is_head: BoolArray
    confidences: FloatArray | None = None
    positions: Int32Array | None = None
    edges: Strings | None = None
    lemmas: Strings | None = None
    features: Strings | None = None

    @classmethod
    def create_empty(cls, sentence_count: int) -> Self:
        """Create the columns of `sentence_count` sentences that have no trees."""
        no_strings = Strings.repeat(None, 0)
        return cls(np.zeros(sentence_count + 1, np.int32), no_strings, no_strings.codes, no_strings, np.zeros(0, bool))

    @classmethod
    def from_trees(cls, trees: Iterable[Tree | None], *, include_functions: bool = True) -> Self:
        """Convert `Tree` objects.

        Args:
            trees: One for each sentence, or None for a sentence without a tree.
            include_functions: Whether the function tags that a phrase has beside its label become part of it.

        Returns:
            Columns in which a node is a head if it is its parent's `head_child`, or else if its label marks it.
        """
        nodes, sizes, heads, lengths = list["Tree"](), list[int](), list[int](), list[int]()
        for tree in trees:
            root = len(nodes)
            stack: list[Any] = [] if tree is None else [(tree, False)]
            while stack:
                node, is_head = stack.pop()
                if is_head is None:  # the end of the subtree of the node with this index
                    sizes[node] = len(nodes) - node
                    continue
                if is_head:
                    heads.append(len(nodes))
                if children := node.children:
                    stack.append((len(nodes), None))
                    stack += [(children[rank], rank == node.head_child) for rank in range(len(children) - 1, -1, -1)]
                nodes.append(node)
                sizes.append(1)
            lengths.append(len(nodes) - root)
        labels = Strings.from_values(
            [node.full_label if node.functions and include_functions else node.label for node in nodes]
        )
        is_head_child = labels.apply(is_head_label)
        is_head_child[heads] = True
        confidences = np.array([node.confidence for node in nodes], np.float64)  # None becomes NaN
        return cls(
            to_offsets(lengths),
            labels,
            np.array(sizes, np.int32),
            Strings.from_values([node.word for node in nodes]),
            is_head_child,
            None if np.isnan(confidences).all() else confidences,
        )

    @cached_property
    def is_leaf(self) -> BoolArray:
        """Whether each node has a word."""
        return np.not_equal(self.words.codes, MISSING)

    @cached_property
    def leaf_offsets(self) -> Int32Array:
        """`[node_count + 1]`. The number of leaves before each node, in all trees."""
        return to_offsets(self.is_leaf)

    @cached_property
    def leaf_counts(self) -> Int32Array:
        """`[sentence_count]`. The number of leaves of each tree."""
        return self.count_by_sentence(self.is_leaf)

    @cached_property
    def ends(self) -> Int32Array:
        """The index after each node's last descendant."""
        return np.add(self.sizes, np.arange(len(self.sizes), dtype=np.int32), dtype=np.int32)

    @property
    def parents(self) -> Int32Array:
        """The index of each node's parent, or `MISSING` for a root."""
        return self._links[0]

    @property
    def ranks(self) -> Int32Array:
        """The index of each node among its parent's children."""
        return self._links[1]

    @property
    def child_counts(self) -> Int32Array:
        """The number of children of each node."""
        return self._links[2]

    @cached_property
    def _links(self) -> list[Int32Array]:
        links = list(np.zeros((3, len(self.sizes)), np.int32))
        _link_nodes(self.sizes, *links)
        return links

    @cached_property
    def head_nodes(self) -> Int32Array:
        """The index of each node's marked head child, or `MISSING`."""
        head_nodes = np.full(len(self.sizes), MISSING, np.int32)
        marked = np.flatnonzero(self.is_head & (self.parents != MISSING))[::-1]  # the last assignment is kept
        head_nodes[self.parents[marked]] = marked
        return head_nodes

    def compute_spans(self) -> tuple[Int32Array, Int32Array]:
        """Return the start and the end of each node's leaves, counted in preorder within its tree."""
        first_leaves = np.repeat(self.leaf_offsets[self.offsets[:-1]], self.lengths)
        return self.leaf_offsets[:-1] - first_leaves, self.leaf_offsets[self.ends] - first_leaves

    def view_labels(self, view: LabelView) -> Strings:
        """Return each node's label in a `view`. Only in `as-written` do tags and wrappers have function tags."""
        if view == "as-written":
            return self.labels
        categories = self.labels.map(get_category)
        if view == "bare":
            return categories
        tagged = self.labels.map(_format_phrase_label)
        return _choose_strings(self.is_leaf, categories, tagged)

    def strip_predicted_function_tags(self) -> Self:
        """Return these trees without function tags on the phrases that a parser found, as `parse` writes them."""
        if self.confidences is None:
            return self
        is_predicted = ~np.isnan(self.confidences)
        return replace(
            self, labels=_choose_strings(is_predicted, self.labels.map(_strip_functions), self.labels.map(str))
        )

    def select_nodes(self, mask: BoolArray) -> Self:
        """Remove the nodes outside `mask`. The children of a removed node that remain move up to its parent."""
        new_indices = to_offsets(mask)
        sizes = (new_indices[self.ends] - new_indices[:-1])[mask]
        return self.select_rows(mask, new_indices[self.offsets], sizes=sizes)

    def with_heads(self, head_nodes: Int32Array) -> Self:
        """Return these trees with only the nodes whose indices are in `head_nodes` marked as heads."""
        is_head = np.zeros(len(self.sizes), bool)
        is_head[head_nodes[head_nodes != MISSING]] = True
        return replace(self, is_head=is_head)

    def build_nodes(self, create_node: NodeFactory[_Node], view: LabelView, keep_tags: bool) -> list[_Node | None]:
        """Build an object for each node, bottom-up. `trees.build_trees` documents the arguments.

        Returns:
            The root of each sentence, or None if it has no tree.
        """
        head_ranks = np.where(self.head_nodes == MISSING, MISSING, self.ranks[self.head_nodes])
        if view == "as-written":  # a mark that stays in the label is not repeated
            head_ranks[self.labels.apply(is_head_label)[self.head_nodes]] = MISSING
        confidences = [] if self.confidences is None else self.confidences[::-1].tolist()
        labels = map(_split_label, self.labels[::-1].to_list(), repeat(view), repeat(keep_tags))
        stack: list[_Node] = []
        for (tag, label, functions), word, child_count, head_rank, confidence in zip(
            labels,
            self.words[::-1].to_list(),
            self.child_counts[::-1].tolist(),
            head_ranks[::-1].tolist(),
            confidences or repeat(math.nan),
            strict=False,
        ):
            if word is not None:
                stack.append(create_node(tag, (), word, None, None, ()))
                continue
            children = tuple(stack[: -child_count - 1 : -1])
            del stack[len(stack) - child_count :]
            head_child = None if head_rank == MISSING else head_rank
            certainty = None if math.isnan(confidence) else confidence
            stack.append(create_node(label, children, None, head_child, certainty, functions))
        return [stack.pop() if length else None for length in self.lengths.tolist()]


def _choose_strings(mask: BoolArray, if_true: Strings, if_false: Strings) -> Strings:
    """Combine two results of `Strings.map` on the same column, which therefore have the same codes."""
    codes = np.add(if_false.codes, mask * np.int32(len(if_false.vocabulary)), dtype=np.int32)
    return Strings(codes, [*if_false.vocabulary, *if_true.vocabulary])


def _strip_functions(text: str) -> str:
    label = parse_label(text)
    return label.category if label.coindex is None else f"{label.category}-{label.coindex}"


def _format_phrase_label(text: str) -> str:
    return get_category(text) if get_category(text) in WRAPPER_LABELS else with_function_tags(text)


@lru_cache(maxsize=4096)
def _split_label(text: str, view: LabelView, keep_tags: bool) -> tuple[str, str, tuple[str, ...]]:
    """Return the label of a leaf, the label of a phrase, and the function tags beside the latter."""
    if view == "as-written":
        return text, text, ()
    label = parse_label(text)
    tag = text if keep_tags else label.category
    return (tag, label.category, label.functions) if view == "bare" else (tag, _format_phrase_label(text), ())


@lazy_kernel
def _link_nodes(sizes: Int32Array, parents: Int32Array, ranks: Int32Array, child_counts: Int32Array) -> None:
    parent = MISSING
    for node in range(len(sizes)):
        while parent != MISSING and parent + sizes[parent] <= node:
            parent = parents[parent]
        parents[node] = parent
        if parent != MISSING:
            ranks[node] = child_counts[parent]
            child_counts[parent] += 1
        if sizes[node] > 1:
            parent = node
