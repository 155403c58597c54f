"""Head binarization that keeps a given dependency tree (Hou & Li, A.1)."""

from collections import Counter
from itertools import count

from headspan.binarization.groups import rebuild_phrase
from headspan.trees import Governors, Tree
from headspan.trees.labels import GROUP_PREFIX

_HeadedTree = tuple[Tree, int]
"""A subtree and its head word."""


def binarize_by_arcs(tree: Tree, governors: Governors) -> Tree | None:
    """Binarize a tree so that every node is a dependency subtree, and its heads give exactly the arcs `governors`.

    Head children alone can't express this, as non-head siblings may govern each other. A word takes its right
    dependents first.

    Args:
        tree: An n-ary tree.
        governors: The index of each word's governor, or None for the root.

    Returns:
        The binary tree, or None if the arcs cross each other or a phrase.
    """
    positions = count()

    def visit_node(node: Tree, children: list[_HeadedTree | None]) -> _HeadedTree | None:
        if node.is_preterminal:
            return node, next(positions)
        units = [child for child in children if child]
        if len(units) < len(children) or not (joined := _join_siblings(GROUP_PREFIX + node.label, units, governors)):
            return None
        spine, head = joined
        return rebuild_phrase(node, *((spine.children, spine.head_child) if len(units) > 1 else ((spine,), 0))), head

    return result[0] if (result := tree.fold(visit_node)) else None


def _join_siblings(group: str, units: list[_HeadedTree], governors: Governors) -> _HeadedTree | None:
    """Join `units` by shift-reduce. A unit is attached only after all its dependents among these siblings."""
    right_dependent_counts = Counter(
        governor for _, word in units if (governor := governors[word]) is not None and governor < word
    )
    stack: list[_HeadedTree] = []
    for right, right_head in units:
        while stack and not right_dependent_counts[right_head]:
            left, left_head = stack[-1]
            if governors[right_head] == left_head:
                right_dependent_counts[left_head] -= 1
                right, right_head = Tree(group, (left, right), None, 0), left_head
            elif governors[left_head] == right_head:
                right = Tree(group, (left, right), None, 1)
            else:
                break
            stack.pop()
        stack.append((right, right_head))
    return stack[0] if len(stack) == 1 else None
