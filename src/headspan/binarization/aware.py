"""Punctuation-aware binarization, f_punct (Qi et al., section 2): punctuation delimits groups before heads do."""

from collections.abc import Callable, Sequence
from functools import partial

from headspan.binarization.groups import group_outward, rebuild_phrase
from headspan.binarization.punctuation import Side, Unit, find_nearest_word
from headspan.trees import Tree
from headspan.trees.dependencies import get_head_child
from headspan.trees.labels import GROUP_PREFIX

_Grouper = Callable[[str, Sequence[Tree], int], tuple[Sequence[Tree], int]]


def binarize_aware(tree: Tree, sides: list[Side | None], group_outward: _Grouper = group_outward) -> Tree:
    """Group each phrase's children at punctuation, and then group the remaining children around the head.

    Args:
        tree: A tree whose phrases have head children.
        sides: The side of each word, or None for a word that is not punctuation.
        group_outward: Groups the children that remain. The default makes them binary.

    Returns:
        The tree with `@X` nodes.

    Raises:
        UsageError: A phrase has no head child.
    """
    next_side = partial(next, iter(sides))
    side_stack: list[Side | None] = []  # the side of each node whose parent has not been visited

    def visit_node(node: Tree, children: list[Tree]) -> Tree:
        if not children:
            side_stack.append(next_side())
            return node
        child_sides = side_stack[-len(children) :]
        side_stack[-len(children) :] = [None]
        group, head = GROUP_PREFIX + node.label, get_head_child(node)
        if any(child_sides):
            child_units = list(zip(children, child_sides, strict=True))
            units, head = _group_edge_punctuation(
                group, child_units, find_nearest_word(head, child_sides), group_outward
            )
        else:
            units, head = group_outward(group, children, head)
        return rebuild_phrase(node, units, head)

    return tree.fold(visit_node)


def _group_edge_punctuation(
    group: str, units: list[Unit], anchor: int, group_outward: _Grouper
) -> tuple[Sequence[Tree], int]:
    """(X a b p) gives (X (@X a b) p) for right punctuation, and (X p a b) gives (X p (@X a b)) for left."""
    start, end = 0, len(units)
    while end > 2 and units[end - 1][1] == "right":
        end -= 1
    while end - start > 2 and units[start][1] == "left":
        start += 1
    anchor = min(max(anchor, start), end - 1)  # it is out of range only if all children are punctuation
    children, head = group_outward(group, *_join_inner_punctuation(group, units[start:end], anchor - start))
    for punctuation, _ in reversed(units[:start]):
        children, head = (punctuation, Tree(group, children, None, head)), 1
    for punctuation, _ in units[end:]:
        children, head = (Tree(group, children, None, head), punctuation), 0
    return children, head


def _join_inner_punctuation(group: str, units: list[Unit], anchor: int) -> tuple[list[Tree], int]:
    """While over two units remain, join right punctuation to the previous unit, and left punctuation to the next."""
    index = 1
    while index < len(units) > 2:
        if units[index][1] == "right":
            units[index - 1 : index + 1] = [(Tree(group, (units[index - 1][0], units[index][0]), None, 0), None)]
            anchor -= anchor >= index
        else:
            index += 1
    for index in reversed(range(len(units) - 1)):
        if len(units) > 2 and units[index][1] == "left":
            units[index : index + 2] = [(Tree(group, (units[index][0], units[index + 1][0]), None, 1), None)]
            anchor -= anchor > index
    return [tree for tree, _ in units], anchor
