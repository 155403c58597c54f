"""Bracket notation, and disco-dop's discbracket, in which each word has its position before it."""

import numpy as np

from headspan.columns import MISSING, BoolArray, Int32Array, Strings
from headspan.trees.columns import TreeColumns
from headspan.trees.crossing import raise_crossing, rank_leaves
from headspan.trees.escapes import escape, needs_escape
from headspan.trees.labels import HEAD_MARK, LabelView, is_head_label
from headspan.trees.writers.joining import format_numbers, join_rows


def format_brackets(trees: TreeColumns, view: LabelView = "bare", *, heads: bool = False) -> list[str]:
    """Format each tree as `Tree.to_string` does. Crossing branches are raised, and nothing is cleaned.

    Args:
        trees: The trees.
        view: The form of the labels.
        heads: Whether the label of each head child that has sisters ends in `-HD`.

    Returns:
        One line without a newline for each sentence. It is empty if the sentence has no tree.

    Examples:
        >>> from headspan.trees import Tree
        >>> trees = TreeColumns.from_trees([Tree.from_string("(NP-SBJ-1 (DT the) (NN-HD dog))"), None])
        >>> format_brackets(trees, "function-tags", heads=True)
        ['(NP-SBJ (DT the) (NN-HD dog))', '']
    """
    return _format_nodes(raise_crossing(trees), view, heads, None)


def format_discbracket(trees: TreeColumns, view: LabelView = "bare", *, heads: bool = False) -> list[str]:
    """Format each tree with its crossing branches, as in `(VP (NN 0=Brot) (VVPP 3=gekauft))`.

    The arguments and the result are those of `format_brackets`.
    """
    positions = np.full(len(trees.sizes), MISSING, np.int32)
    positions[trees.is_leaf] = rank_leaves(trees)
    return _format_nodes(trees, view, heads, positions)


def _format_nodes(trees: TreeColumns, view: LabelView, heads: bool, positions: Int32Array | None) -> list[str]:
    labels = _escape_strings(Strings.concatenate([trees.view_labels(view)]))  # without duplicates
    # Each label has eight variants: after a space or not, with a head mark or not, and before a word or not.
    variants = trees.is_leaf + np.int32(4)
    variants[trees.offsets[:-1][trees.lengths > 0]] -= 4
    if heads:
        variants += 2 * _find_unmarked_heads(trees, labels)
    openings = [
        f"{space}({label}{mark}{separator}"
        for label in labels.vocabulary
        for space in ("", " ")
        for mark in ("", HEAD_MARK)
        for separator in ("", " ")
    ]
    columns = [
        Strings(labels.codes * 8 + variants, openings),
        _escape_strings(trees.words),
        format_numbers(np.bincount(trees.ends - 1), lambda count: ")" * count),
    ]
    if positions is not None:
        columns.insert(1, format_numbers(positions, "{}=".format))
    return join_rows(columns, trees.offsets)


def _escape_strings(column: Strings) -> Strings:
    """Escape `column`. The words of a treebank are escaped already, which one test of all of them shows."""
    is_selection = len(column.vocabulary) > len(column)  # `map` then drops the unused strings
    return column.map(escape) if is_selection or needs_escape("".join(column.vocabulary)) else column


def _find_unmarked_heads(trees: TreeColumns, labels: Strings) -> BoolArray:
    """Find the head children that have sisters, and whose `labels` do not mark them already."""
    has_head = (trees.head_nodes != MISSING) & (trees.child_counts > 1)
    is_marked: BoolArray = labels.apply(is_head_label)
    return trees.with_heads(trees.head_nodes[has_head]).is_head & ~is_marked
