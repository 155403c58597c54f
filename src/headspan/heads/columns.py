"""Running a head finder over trees in columns."""

from itertools import islice

import numpy as np

from headspan.columns import MISSING, Int32Array, expand_ranges, to_offsets
from headspan.heads.finders import HeadFinder, LocalFinder
from headspan.interning import intern_slices
from headspan.trees import LabelView, TreeColumns, build_trees


def find_head_nodes(trees: TreeColumns, finder: HeadFinder, view: LabelView = "bare") -> Int32Array:
    """Find the head child of each phrase.

    Args:
        trees: Continuous trees.
        finder: A `LocalFinder` is asked once for each distinct local tree. Any other marks `Tree` objects.
        view: The form in which `finder` sees the labels.

    Returns:
        `[node_count]`. The index of each node's head child, or `MISSING` for a node without children.
    """
    if not isinstance(finder, LocalFinder):
        return TreeColumns.from_trees(finder.mark(filter(None, build_trees(trees, view)))).head_nodes

    # Each node gets a slice of `members` that holds itself and then its children.
    labels, nodes = trees.view_labels(view).deduplicate(), np.arange(len(trees.sizes), dtype=np.int32)
    offsets, children = to_offsets(trees.child_counts + 1), np.flatnonzero(trees.parents != MISSING)
    members = np.empty(offsets[-1], np.int32)
    members[offsets[:-1]] = nodes
    members[offsets[trees.parents[children]] + 1 + trees.ranks[children]] = children

    branching = np.flatnonzero(trees.child_counts > 1)
    member_labels, starts, ends = labels[members], offsets[branching], offsets[branching + 1]
    codes, first_indices = intern_slices(member_labels.codes, starts, ends)
    first_starts, lengths = starts[first_indices], (ends - starts)[first_indices]
    strings = iter(member_labels[expand_ranges(first_starts, lengths)].to_list())
    ranks = [
        finder.head_child(next(strings), tuple(islice(strings, length - 1)), count)
        for length, count in zip(lengths.tolist(), np.bincount(codes).tolist(), strict=True)
    ]
    head_nodes = np.where(trees.child_counts > 0, nodes + 1, np.int32(MISSING))
    head_nodes[branching] = members[starts + 1 + np.array(ranks, np.int32)[codes]]
    return head_nodes
