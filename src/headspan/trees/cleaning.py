"""From a treebank's trees to the clean form: root `TOP`, bare labels, and no empty elements."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, Strings
from headspan.kernels import lazy_kernel
from headspan.trees.columns import TreeColumns
from headspan.trees.corpus_search import find_markup_leaves
from headspan.trees.editing import tag_empty_elements
from headspan.trees.labels import EMPTY_TAG, ROOT_LABEL, WRAPPER_LABELS, get_category
from headspan.trees.tree import Tree, build_trees

_NAMED_EMPTY_ELEMENT = re.compile(r"\*(?:pro|T|speaker|hearer|arb|exp|ICH)\*", re.IGNORECASE)


# What cleaning makes of a node. A name is the leaf that CorpusSearch puts beside a sentence.
_PHRASE, _WRAPPER, _EMPTY_ELEMENT, _WORD, _NAME = range(5)
_LEAF_KINDS = {EMPTY_TAG: _EMPTY_ELEMENT, "ID": _NAME}
_SPECIAL_CATEGORIES = {*WRAPPER_LABELS, *_LEAF_KINDS}


def clean_trees(
    trees: TreeColumns,
    *,
    remove_star_leaves: bool = False,
    token_counts: Int32Array | None = None,
    keep_traces: bool = False,
) -> TreeColumns:
    """Remove the empty elements and the names of sentences, and replace each tree's wrappers by one `TOP`.

    Words, unary chains and crossing branches are kept. So are the labels, whose clean forms are views.

    Args:
        trees: The trees as they are written.
        remove_star_leaves: Whether leaves that start with `*` are empty elements, as in Keyaki.
        token_counts: `[sentence_count]`. The number of tokens of each parse, or 0 for a treebank's tree. A token is
            a word whatever its tag, so a parse has empty elements only if it has more leaves than tokens.
        keep_traces: Whether the empty elements stay, each as a `-NONE-` leaf. Markup is still removed.

    Returns:
        A tree for each sentence. One that has no words has no nodes.
    """
    if not remove_star_leaves and _are_clean(trees):
        return trees
    token_counts = np.zeros(len(trees), np.int32) if token_counts is None else token_counts
    if remove_star_leaves:
        trees = _tag_star_leaves(trees, token_counts == 0)
    phrase_kinds = trees.labels.apply(
        lambda label: _WRAPPER if get_category(label) in WRAPPER_LABELS else _PHRASE, np.int8
    )
    leaf_kinds = trees.labels.apply(lambda label: _LEAF_KINDS.get(get_category(label), _WORD), np.int8)
    if token_counts.any():
        has_traces = np.repeat(token_counts < trees.leaf_counts, trees.lengths)
        leaf_kinds[np.repeat(token_counts > 0, trees.lengths) & ~(has_traces & (leaf_kinds == _EMPTY_ELEMENT))] = _WORD
    if keep_traces:
        leaf_kinds[(leaf_kinds == _EMPTY_ELEMENT) & ~find_markup_leaves(trees)] = _WORD
    kinds = phrase_kinds + trees.is_leaf * (leaf_kinds - phrase_kinds)

    capacity = len(kinds) + len(trees)
    sources, sizes, new_indices = np.empty((3, capacity + 1), np.int32)
    offsets = np.zeros(len(trees) + 1, np.int32)
    _select_clean_nodes(kinds, trees.sizes, trees.offsets, new_indices, sources, sizes, offsets)
    cleaned = trees.select_rows(sources[: offsets[-1]].astype(np.intp), offsets, sizes=sizes[: offsets[-1]].copy())
    return _reset_roots(cleaned)


def _tag_star_leaves(trees: TreeColumns, sentence_mask: BoolArray) -> TreeColumns:
    """Convert each leaf such as `(NP *pro*)` in the trees of `sentence_mask` to `(NP (-NONE- *pro*))`."""
    is_star = trees.words.apply(lambda word: word.startswith("*")) & np.repeat(sentence_mask, trees.lengths)
    return tag_empty_elements(trees, is_star & trees.labels.apply(lambda label: get_category(label) != EMPTY_TAG))[0]


def _are_clean(trees: TreeColumns) -> bool:
    """Test whether cleaning would change nothing, as for parses. That costs a fraction of cleaning."""
    roots = trees.offsets[:-1][trees.lengths > 0]
    is_special = trees.labels.apply(lambda label: get_category(label) in _SPECIAL_CATEGORIES)
    return (
        set(trees.labels[roots].to_list()) <= {ROOT_LABEL}
        and np.count_nonzero(is_special) == np.count_nonzero(trees.sizes[roots] > 1) == len(roots)
        and np.count_nonzero(trees.sizes == 1) == np.count_nonzero(trees.is_leaf)
    )


def _reset_roots(trees: TreeColumns) -> TreeColumns:
    """Overwrite each root, which is a copy of the original root, with a plain `TOP`. Modifies `trees` in place."""
    roots = trees.offsets[:-1][trees.lengths > 0]
    labels = Strings(trees.labels.codes, [*trees.labels.vocabulary, ROOT_LABEL])
    labels.codes[roots] = len(labels.vocabulary) - 1
    trees.is_head[roots] = False
    for strings in filter(None, (trees.words, trees.edges, trees.lemmas, trees.features)):
        strings.codes[roots] = MISSING
    if trees.positions is not None:
        trees.positions[roots] = MISSING
    if trees.confidences is not None:
        trees.confidences[roots] = np.nan
    return replace(trees, labels=labels)


@lazy_kernel
def _select_clean_nodes(
    kinds: NDArray[np.int8],
    sizes: Int32Array,
    offsets: Int32Array,
    new_indices: Int32Array,
    sources: Int32Array,
    new_sizes: Int32Array,
    new_offsets: Int32Array,
) -> None:
    """Write the source index and the size of each node of the clean trees. `new_indices` is scratch space."""
    count = 0
    for tree in range(len(offsets) - 1):
        root, end, new_root = offsets[tree], offsets[tree + 1], count
        sources[count] = root
        count += 1
        next_top = next_word = root  # `next_top` is the next node that has only wrappers above it
        for node in range(root, end):
            new_indices[node] = count
            if node == next_top:
                next_top += 1 if kinds[node] == _WRAPPER else sizes[node]
                if kinds[node] == _WRAPPER or (kinds[node] == _NAME and node != root):
                    continue
            while next_word < end and (next_word < node or kinds[next_word] < _WORD):
                next_word += 1
            if next_word < node + sizes[node]:
                sources[count] = node
                count += 1
        new_indices[end] = count
        new_sizes[new_root] = count - new_root
        for index in range(new_root + 1, count):
            new_sizes[index] = new_indices[sources[index] + sizes[sources[index]]] - index
        if count == new_root + 1:
            count = new_root
        new_offsets[tree + 1] = count


def find_named_empty_elements(trees: TreeColumns) -> BoolArray:
    """Return `[node_count]`: whether each node is a leaf with a word such as `*pro*`, whatever its tag."""
    return trees.words.apply(_NAMED_EMPTY_ELEMENT.match)


def clean(tree: Tree, *, remove_star_leaves: bool = False, keep_function_tags: bool = False) -> Tree | None:
    """The clean form of a tree, or None if it has no words. Words and unary chains are kept.

    A child with the function tag `-HD` becomes its parent's `head_child`.
    `remove_star_leaves` is for treebanks such as Keyaki, whose empty elements are leaves that start with `*`.
    `keep_function_tags` keeps those of phrases in their labels; otherwise they are beside them, as `functions`.
    """
    columns = clean_trees(TreeColumns.from_trees([tree]), remove_star_leaves=remove_star_leaves)
    return build_trees(columns, "function-tags" if keep_function_tags else "bare")[0]


def is_name(node: Tree) -> bool:
    return node.label == "ID" and node.is_preterminal
