"""Adding nodes to `TreeColumns`, and overwriting them."""

from dataclasses import replace

import numpy as np

from headspan.columns import MISSING, BoolArray, Strings, to_offsets
from headspan.trees.columns import TreeColumns
from headspan.trees.labels import EMPTY_TAG, is_head_label


def duplicate_nodes(trees: TreeColumns, mask: BoolArray) -> tuple[TreeColumns, BoolArray]:
    """Put a copy of each node in `mask` above that node, as its parent.

    Returns:
        The new trees, and `[new_node_count]`, the mask of the copies. The caller must make each a phrase.
    """
    new_indices = to_offsets(mask + np.int32(1))
    sources = np.repeat(np.arange(len(mask)), mask + 1)
    sizes = new_indices[trees.ends[sources]] - np.arange(len(sources), dtype=np.int32)
    is_copy = np.zeros(len(sources), bool)
    is_copy[new_indices[:-1][mask]] = True
    return trees.select_rows(sources, new_indices[trees.offsets], sizes=sizes), is_copy


def tag_empty_elements(trees: TreeColumns, mask: BoolArray) -> tuple[TreeColumns, BoolArray]:
    """Make each leaf in `mask` a phrase over a `-NONE-` leaf, so that `(C 0)` becomes `(C (-NONE- 0))`.

    Returns:
        The new trees, and `[new_node_count]`, the mask of the new leaves.
    """
    trees, is_parent = duplicate_nodes(trees, mask)
    is_child = np.roll(is_parent, 1)
    labels = trees.labels.where(is_parent, Strings.repeat(EMPTY_TAG, len(is_child)))
    tagged = overwrite_nodes(trees, is_parent | is_child, labels, trees.words.where(is_child))
    positions = None if trees.positions is None else np.where(is_parent, np.int32(MISSING), trees.positions)
    return replace(tagged, positions=positions), is_child


def append_leaves(trees: TreeColumns, tag: str, words: Strings) -> TreeColumns:
    """Give the root of each tree a last child, unless the tree's string in `words`, `[sentence_count]`, is missing."""
    is_extended = (words.codes != MISSING) & (trees.lengths > 0)
    offsets, ends = to_offsets(trees.lengths + is_extended), trees.offsets[1:][is_extended]
    sizes = np.insert(trees.sizes, ends, 1)
    sizes[offsets[:-1][is_extended]] += 1
    extended = trees.select_rows(np.insert(np.arange(len(trees.sizes)), ends, 0), offsets, sizes=sizes)
    is_new = np.insert(np.zeros(len(trees.sizes), bool), ends, True)
    extended = overwrite_nodes(extended, is_new, Strings.repeat(tag, len(sizes)), words[extended.sentence_indices])
    if extended.positions is not None:
        is_reordered = extended.count_by_sentence(extended.positions != MISSING) > 0
        extended.positions[offsets[1:][is_extended & is_reordered] - 1] = np.iinfo(np.int32).max
    return extended


def overwrite_nodes(trees: TreeColumns, mask: BoolArray, labels: Strings, words: Strings | None = None) -> TreeColumns:
    """Give the nodes in `mask` other `labels` and `words`, and no other annotation. Each is `[node_count]`."""
    return replace(
        trees,
        labels=trees.labels.where(~mask, labels),
        words=trees.words.where(~mask, words),
        is_head=np.where(mask, labels.apply(is_head_label), trees.is_head),
        confidences=None if trees.confidences is None else np.where(mask, np.nan, trees.confidences),
        positions=None if trees.positions is None else np.where(mask, np.int32(MISSING), trees.positions),
        edges=trees.edges and trees.edges.where(~mask),
        lemmas=trees.lemmas and trees.lemmas.where(~mask),
        features=trees.features and trees.features.where(~mask),
    )
