"""The `@X` nodes that binarizing adds, and how to remove them."""

import re
from collections.abc import Sequence
from operator import is_

from headspan.trees import Tree
from headspan.trees.dependencies import get_head_child
from headspan.trees.labels import GROUP_PREFIX

_GROUP_PREFIX_PATTERN = re.compile(r"\\*@")


def escape_label(label: str) -> str:
    r"""Escape a treebank label that could be confused with the label of a group.

    Args:
        label: A label from the treebank.

    Returns:
        `\@X` for `@X`, one more backslash for `\@X`, and any other label unchanged.
    """
    return f"\\{label}" if _GROUP_PREFIX_PATTERN.match(label) else label


def is_group(label: str) -> bool:
    """Return whether `label` belongs to a node that binarization added."""
    return label.startswith(GROUP_PREFIX)


def unescape_label(label: str) -> str:
    """Return the treebank label from which `escape_label` made `label`."""
    return label.removeprefix("\\") if _GROUP_PREFIX_PATTERN.match(label) else label


def group_outward(group: str, units: Sequence[Tree], anchor: int) -> tuple[Sequence[Tree], int]:
    """Group siblings outward from the anchor, right siblings first, until two remain.

    Args:
        group: The label of the new nodes.
        units: The siblings.
        anchor: The index of the head in `units`.

    Returns:
        At most two trees, and the index of the head among them.
    """
    if len(units) <= 2:
        return units, anchor
    pair, head = None, 0
    for unit in units[anchor + 1 :]:
        pair = (Tree(group, pair, None, head) if pair else units[anchor], unit)
    for unit in reversed(units[:anchor]):
        pair, head = (unit, Tree(group, pair, None, head) if pair else units[anchor]), 1
    assert pair
    return pair, head


def rebuild_phrase(original: Tree, children: Sequence[Tree], head_child: int | None) -> Tree:
    """Build the node that represents a treebank phrase in the binary tree.

    Args:
        original: The phrase.
        children: Its new children.
        head_child: The index of the head in `children`.

    Returns:
        A node with the escaped label, or `original` itself if nothing changes.
    """
    label, original_children = original.label, original.children
    if GROUP_PREFIX in label:
        label = escape_label(label)
    elif (
        head_child == original.head_child
        and len(children) == len(original_children)
        and all(map(is_, children, original_children))
    ):
        return original
    return Tree(label, children, None, head_child, original.confidence, original.functions)


def binarize_around_head(phrase: Tree, children: list[Tree]) -> Tree:
    """Binarize one phrase around its head, treating punctuation as ordinary children.

    Args:
        phrase: The phrase.
        children: Its children, already binarized.

    Returns:
        The binary subtree.

    Raises:
        UsageError: A phrase has no head child.
    """
    units, head = group_outward(GROUP_PREFIX + phrase.label, children, get_head_child(phrase))
    return rebuild_phrase(phrase, units, head)


def debinarize(tree: Tree) -> Tree:
    """Replace every `@X` node by its children.

    Args:
        tree: A binarized tree.

    Returns:
        The n-ary tree. Where a head child was an `@X` node, the new head child is the head of that node.

    Examples:
        >>> print(debinarize(Tree.from_string("(NP (DT the) (@NP (JJ old) (NN dog)))")))
        (NP (DT the) (JJ old) (NN dog))
    """

    def flatten_groups(node: Tree, children: list[Tree]) -> Tree:
        flat_children: list[Tree] = []
        head_child = None
        for index, (original_child, child) in enumerate(zip(node.children, children, strict=True)):
            is_spliced = is_group(original_child.label) and not original_child.is_preterminal
            if index == node.head_child and (offset := child.head_child if is_spliced else 0) is not None:
                head_child = len(flat_children) + offset
            flat_children += child.children if is_spliced else [child]
        return Tree(unescape_label(node.label), flat_children, None, head_child, node.confidence, node.functions)

    return tree.rebuild(flatten_groups)


def are_binarized(trees: Sequence[Tree]) -> bool:
    """Return whether no phrase of `trees` has more than two children, and at least one is an `@X` node."""
    if any(len(node.children) > 2 for tree in trees for node in tree.nodes()):
        return False
    return any(is_group(node.label) and node.children for tree in trees for node in tree.nodes())
