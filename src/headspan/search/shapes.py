"""The sums behind the measures of a tree's shape: depth, Yngve's and Frazier's scores, and dependency distance."""

import numpy as np

from headspan.columns import MISSING, FloatArray, Int32Array, to_offsets
from headspan.heads.columns import find_head_nodes
from headspan.kernels import lazy_kernel
from headspan.patterns.search_space import load_rules
from headspan.trees import TreeColumns, get_category

PUNCTUATION_TAGS = frozenset({".", ",", ":", "-LRB-", "-RRB-", "``", "''", '"', "HYPH", "NFP"})

SHAPE_SUMS = ("levels", "words", "yngve", "frazier", "arcs", "distance")
_LEVELS, _WORDS, _YNGVE, _FRAZIER, _ARCS, _DISTANCE = range(len(SHAPE_SUMS))

_FRAZIER_SCORES = dict.fromkeys(["S", "SBAR", "SBARQ", "SINV", "SQ"], 1.5)


def compute_shape_sums(trees: TreeColumns) -> FloatArray:
    """Return `[sentence_count, len(SHAPE_SUMS)]` for clean `trees`, without their punctuation and their `TOP`."""
    words_before = to_offsets(trees.is_leaf & trees.labels.apply(lambda tag: get_category(tag) not in PUNCTUATION_TAGS))
    trees = trees.select_nodes(words_before[trees.ends] > words_before[:-1])
    frazier_scores = trees.labels.apply(lambda label: _FRAZIER_SCORES.get(get_category(label), 1.0), np.float64)
    sums, scratch = np.zeros((len(trees), len(SHAPE_SUMS))), np.zeros((3, len(trees.sizes)), np.int32)
    later_sisters = trees.child_counts[trees.parents] - 1 - trees.ranks
    head_nodes = find_head_nodes(trees, load_rules("collins"))
    _add_shape_sums(trees.parents, trees.offsets, later_sisters, head_nodes, frazier_scores, scratch, sums)
    return sums


@lazy_kernel
def _add_shape_sums(
    parents: Int32Array,
    offsets: Int32Array,
    later_sisters: Int32Array,
    head_nodes: Int32Array,
    frazier_scores: FloatArray,
    scratch: Int32Array,
    sums: FloatArray,
) -> None:
    depth, pending, head_word = 0, 1, 2  # the rows of `scratch`, which starts as zeros
    for tree in range(len(offsets) - 1):
        root, end, word_count = offsets[tree], offsets[tree + 1], 0
        for node in range(root + 1, end):
            scratch[pending, node] = scratch[pending, parents[node]] + later_sisters[node]
            if head_nodes[node] == MISSING:
                sums[tree, _LEVELS] = max(sums[tree, _LEVELS], scratch[depth, parents[node]])
                sums[tree, _YNGVE] += scratch[pending, node]
                scratch[head_word, node] = word_count
                word_count += 1
            else:
                scratch[depth, node] = scratch[depth, parents[node]] + 1
                # Frazier's path from a word has the phrases that it begins, so each phrase is on exactly one path.
                sums[tree, _FRAZIER] += frazier_scores[node]
        for node in range(end - 1, root - 1, -1):
            if head_nodes[node] != MISSING:
                scratch[head_word, node] = scratch[head_word, head_nodes[node]]
        for node in range(root + 1, end):
            sums[tree, _DISTANCE] += abs(scratch[head_word, node] - scratch[head_word, parents[node]])
        sums[tree, _WORDS], sums[tree, _ARCS] = word_count, max(word_count - 1, 0)
