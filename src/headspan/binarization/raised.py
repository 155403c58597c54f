"""The baseline that binarizes without punctuation, and attaches it afterwards (Qi et al., Figure 1b)."""

from functools import partial
from typing import NamedTuple, cast

from headspan.binarization.groups import binarize_around_head, rebuild_phrase
from headspan.binarization.punctuation import Side, Unit, find_nearest_word
from headspan.trees import Tree
from headspan.trees.dependencies import get_head_child
from headspan.trees.labels import GROUP_PREFIX


class _StrippedTree(NamedTuple):
    """A binarized subtree, and the punctuation at its edges that an ancestor will attach."""

    before: list[Unit]
    core: Tree | None
    after: list[Unit]


def binarize_raised(tree: Tree, sides: list[Side | None]) -> Tree:
    """Binarize without the punctuation, and then attach each punctuation token as high as possible.

    A token between two words attaches to the lowest node over both. A token at the start or end of the sentence
    attaches to the top phrase.

    Args:
        tree: A tree whose phrases have head children, with at least one word that is not punctuation.
        sides: The side of each word, or None for a word that is not punctuation.

    Returns:
        The binary tree.

    Raises:
        UsageError: A phrase has no head child.
    """
    next_side = partial(next, iter(sides))
    top = tree.children[0] if tree.is_wrapper and len(tree.children) == 1 and tree.children[0].children else tree

    def visit_node(node: Tree, children: list[Tree | _StrippedTree]) -> Tree | _StrippedTree:
        if not children:
            return _StrippedTree([(node, side)], None, []) if (side := next_side()) else node
        if _StrippedTree not in map(type, children):
            return binarize_around_head(node, cast("list[Tree]", children))
        parts = [child if isinstance(child, _StrippedTree) else _StrippedTree([], child, []) for child in children]
        cores: list[Tree] = []
        gaps: list[list[Unit]] = [[]]  # the punctuation before each core, and after the last
        for before, core, after in parts:
            gaps[-1] += before
            if core is not None:
                cores.append(core)
                gaps.append([*after])
        if not cores:
            return _StrippedTree(gaps[0], None, [])

        group, are_punctuation = GROUP_PREFIX + node.label, [part.core is None for part in parts]
        anchor = are_punctuation[: find_nearest_word(get_head_child(node), are_punctuation)].count(False)
        spine = cores[anchor]
        for index in range(anchor + 1, len(cores)):
            spine = _join_subtrees(group, spine, gaps[index], cores[index], 0)
        for index in reversed(range(anchor)):
            spine = _join_subtrees(group, cores[index], gaps[index + 1], spine, 1)
        if node is top:
            spine, gaps = _attach_punctuation(group, gaps[0], spine, gaps[-1]), [[]]
        core = rebuild_phrase(node, *(((spine,), 0) if spine is cores[anchor] else (spine.children, spine.head_child)))
        return _StrippedTree(gaps[0], core, gaps[-1]) if gaps[0] or gaps[-1] else core

    return cast("Tree", tree.fold(visit_node))  # the top phrase attaches all pending punctuation


def _join_subtrees(group: str, left: Tree, punctuation: list[Unit], right: Tree, head: int) -> Tree:
    """Join two subtrees. The `punctuation` between them attaches to `left`, up to the first opening token."""
    closing_count = [*(side for _, side in punctuation), "left"].index("left")
    return Tree(
        group,
        (
            _attach_punctuation(group, [], left, punctuation[:closing_count]),
            _attach_punctuation(group, punctuation[closing_count:], right, []),
        ),
        None,
        head,
    )


def _attach_punctuation(group: str, before: list[Unit], tree: Tree, after: list[Unit]) -> Tree:
    for leaf, _ in reversed(before):
        tree = Tree(group, (leaf, tree), None, 1)
    for leaf, _ in after:
        tree = Tree(group, (tree, leaf), None, 0)
    return tree
