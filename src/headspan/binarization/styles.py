"""Head-driven binarization, with three treatments of punctuation."""

from functools import cache
from typing import Literal, get_args

from headspan.binarization.aware import binarize_aware
from headspan.binarization.groups import binarize_around_head
from headspan.binarization.punctuation import INVENTORIES, Inventory, inventory
from headspan.binarization.raised import binarize_raised
from headspan.errors import check_choice
from headspan.files import PathName
from headspan.trees import Tree

Style = Literal["aware", "plain", "raised"]

_STYLES = get_args(Style)
_load_bundled_inventory = cache(inventory)


def binarize(tree: Tree, style: Style = "aware", marks: Inventory | PathName | None = None) -> Tree:
    r"""Binarize a tree around its heads. New nodes are labelled `@X`, and have head children too.

    Args:
        tree: A tree whose phrases have head children.
        style: `aware` first groups at punctuation. `plain` treats punctuation as ordinary children. `raised` binarizes
            without punctuation and then attaches it as high as possible, which `debinarize` can't undo.
        marks: A punctuation inventory, its name or its path, or None for the default.

    Returns:
        The binary tree.

    Raises:
        UsageError: `style` is unknown, or a phrase has no head child.

    Examples:
        >>> from headspan.heads import RIGHTMOST
        >>> tree, = RIGHTMOST.mark([Tree.from_string("(NP (NN salt) (, ,) (NN oil))")])
        >>> print(binarize(tree), binarize(tree, "plain"), sep="\n")
        (NP (@NP (NN salt) (, ,)) (NN oil))
        (NP (NN salt) (@NP (, ,) (NN oil)))
    """
    if style == "plain":
        return tree.rebuild(binarize_around_head)
    check_choice("punctuation style", style, _STYLES)
    sides = _resolve_inventory(marks).sides(tree.preterminals())
    if style == "aware":
        return binarize_aware(tree, sides)
    return binarize_raised(tree, sides) if None in sides else tree.rebuild(binarize_around_head)


def group_at_punctuation(tree: Tree, marks: Inventory | None = None) -> Tree:
    """Add only those `@X` nodes of the `aware` style that do not depend on the heads.

    Args:
        tree: An n-ary tree, which needs no head children.
        marks: A punctuation inventory, or None for the default.

    Returns:
        The tree with those nodes.
    """
    sides = _resolve_inventory(marks).sides(tree.preterminals())
    return binarize_aware(tree.with_heads(lambda _: 0), sides, lambda _, units, anchor: (units, anchor))


def _resolve_inventory(marks: Inventory | PathName | None) -> Inventory:
    if isinstance(marks, Inventory):
        return marks
    if marks is None:
        return _load_bundled_inventory()
    return _load_bundled_inventory(marks) if marks in INVENTORIES.names else inventory(marks)
