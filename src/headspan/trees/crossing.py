"""Crossing branches, and their removal by splitting and raising (Boyd 2007)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headspan.columns import MISSING, BoolArray, Int32Array, to_offsets
from headspan.kernels import lazy_kernel
from headspan.trees.columns import TreeColumns
from headspan.trees.labels import WRAPPER_LABELS, get_category


class _RaisedSpans(NamedTuple):
    """The span of each node after raising, in leaves of all trees, and whether the node lost any descendant."""

    starts: Int32Array
    ends: Int32Array
    is_split: BoolArray


def raise_crossing(trees: TreeColumns) -> TreeColumns:
    """Make every phrase continuous, and put the leaves into the order of the sentence.

    A phrase keeps the block of adjacent children that has its head, or else its longest block. The other children
    move up. Punctuation that is attached to the root's wrapper separates no blocks: it moves down into the lowest
    phrase that surrounds it.

    Args:
        trees: Cleaned trees, or trees as they are written.

    Returns:
        Trees without `positions`. That is `trees` itself if it has none.

    Examples:
        >>> from headspan.trees import Tree, build_trees
        >>> trees = TreeColumns.from_trees([Tree.from_string("(S (VP (NN Brot) (VVPP-HD gekauft)) (VAFIN hat))")])
        >>> trees = with_positions(trees, np.array([MISSING, MISSING, 0, 2, 1], np.int32))
        >>> print(*build_trees(raise_crossing(trees)))
        (S (NN Brot) (VAFIN hat) (VP (VVPP gekauft)))
    """
    if trees.positions is None:
        return trees
    trees, is_reordered = _remove_leafless_phrases(trees)
    spans = _compute_raised_spans(trees, is_reordered)
    # Nodes with the same start are a chain of ancestors, both before and after raising.
    order = np.argsort(spans.starts, kind="stable")
    sizes = np.searchsorted(spans.starts[order], spans.ends[order]) - np.arange(len(order))
    sizes = np.where(is_reordered, sizes, trees.sizes).astype(np.int32)
    # Only the first of several marked sisters is sure to keep its parent.
    return trees.with_heads(trees.head_nodes).select_rows(order, trees.offsets, sizes=sizes, positions=None)


def find_crossing(trees: TreeColumns) -> BoolArray:
    """Return `[sentence_count]`, whether `raise_crossing` splits a phrase of each tree.

    Punctuation that is attached to the root's wrapper does not count as a crossing branch.
    """
    if trees.positions is None:
        return np.zeros(len(trees), bool)
    trees, is_reordered = _remove_leafless_phrases(trees)
    return trees.count_by_sentence(_compute_raised_spans(trees, is_reordered).is_split) > 0


def rank_leaves(trees: TreeColumns) -> Int32Array:
    """Return `[leaf_count]`, the index in its sentence of each leaf. The leaves are listed in preorder."""
    first_leaves = np.repeat(to_offsets(trees.leaf_counts)[:-1], trees.leaf_counts)
    ranks = np.arange(len(first_leaves), dtype=np.int32) - first_leaves
    if trees.positions is not None:
        keys = (first_leaves.astype(np.int64) << 32) + trees.positions[trees.is_leaf]
        ranks[np.argsort(keys, kind="stable")] = ranks.copy()
    return ranks


def with_positions(trees: TreeColumns, positions: Int32Array) -> TreeColumns:
    """Return `trees` with the `positions` of their leaves, `[node_count]`, in those trees that are not in order."""
    leaves = np.flatnonzero(trees.is_leaf)
    sentences = trees.sentence_indices[leaves]
    is_descent = (np.diff(positions[leaves]) < 0) & (np.diff(sentences) == 0)
    if not is_descent.any():
        return replace(trees, positions=None)
    is_reordered = np.isin(trees.sentence_indices, sentences[1:][is_descent])
    return replace(trees, positions=np.where(is_reordered & trees.is_leaf, positions, np.int32(MISSING)))


def _remove_leafless_phrases(trees: TreeColumns) -> tuple[TreeColumns, BoolArray]:
    """Return the trees without the phrases that have no position, and whether each node's tree has positions."""
    assert trees.positions is not None
    is_reordered = np.repeat(trees.count_by_sentence(trees.positions != MISSING) > 0, trees.lengths)
    keep_mask = ~is_reordered | (trees.leaf_offsets[trees.ends] > trees.leaf_offsets[:-1])
    return (trees, is_reordered) if keep_mask.all() else (trees.select_nodes(keep_mask), is_reordered[keep_mask])


def _compute_raised_spans(trees: TreeColumns, is_reordered: BoolArray) -> _RaisedSpans:
    starts, ends = trees.leaf_offsets[:-1].copy(), trees.leaf_offsets[trees.ends]
    leaves = np.flatnonzero(trees.is_leaf)
    starts[leaves] = rank_leaves(trees) + np.repeat(to_offsets(trees.leaf_counts)[:-1], trees.leaf_counts)
    ends[leaves] = starts[leaves] + 1
    subtrees = np.empty(len(leaves), np.int32)
    subtrees[starts[leaves]] = leaves
    spans = _RaisedSpans(starts, ends, np.zeros(len(starts), bool))
    phrases = np.flatnonzero(is_reordered & ~trees.is_leaf)[::-1].astype(np.int32)
    _select_blocks(
        trees.sizes,
        phrases,
        trees.head_nodes,
        find_loose_punctuation(trees),
        subtrees,
        starts.copy(),
        ends.copy(),
        spans,
    )
    return spans


def find_loose_punctuation(trees: TreeColumns) -> BoolArray:
    """Find the leaves without a letter or digit whose ancestors are all wrappers of the whole tree."""
    is_wrapper = trees.labels.apply(lambda label: get_category(label) in WRAPPER_LABELS) & ~trees.is_leaf
    is_wrapper &= trees.ends == np.repeat(trees.offsets[1:], trees.lengths)
    others_before = to_offsets(~is_wrapper)
    is_wrapper &= others_before[:-1] == np.repeat(others_before[trees.offsets[:-1]], trees.lengths)
    is_loose: BoolArray = trees.is_leaf & (trees.parents != MISSING) & is_wrapper[trees.parents]
    is_loose[is_loose] = trees.words[is_loose].apply(lambda word: not any(map(str.isalnum, word)))
    return is_loose


@lazy_kernel
def _select_blocks(
    sizes: Int32Array,
    phrases: Int32Array,
    head_nodes: Int32Array,
    is_loose: BoolArray,
    subtrees: Int32Array,
    min_starts: Int32Array,
    max_ends: Int32Array,
    spans: _RaisedSpans,
) -> None:
    """Write the span of the block that each of `phrases` keeps. Children come before their parents in `phrases`.

    `subtrees` has the highest finished node that starts at each leaf. `min_starts` and `max_ends` become the bounds
    of each node's leaves before raising.
    """
    starts, ends, is_split = spans
    for phrase_index in range(len(phrases)):
        phrase = phrases[phrase_index]
        child, after_descendants = phrase + 1, phrase + sizes[phrase]
        position, limit = min_starts[child], max_ends[child]
        while child < after_descendants:
            position, limit = min(position, min_starts[child]), max(limit, max_ends[child])
            child += sizes[child]
        min_starts[phrase], max_ends[phrase] = position, limit

        block_start, head_bonus, best_score = MISSING, 0, 0
        while position < limit:
            node = subtrees[position]
            if phrase < node < after_descendants:
                if block_start == MISSING:
                    block_start, head_bonus = position, 0
                if node == head_nodes[phrase]:
                    head_bonus = len(subtrees)  # more than the length of any block
                if head_bonus + ends[node] - block_start > best_score:
                    best_score = head_bonus + ends[node] - block_start
                    starts[phrase], ends[phrase] = block_start, ends[node]
            elif not is_loose[node]:
                block_start, is_split[phrase] = MISSING, True
            position = ends[node]
        subtrees[starts[phrase]] = phrase
