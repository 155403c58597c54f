"""The style-independent content of a drawing's nodes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from headspan.columns import MISSING
from headspan.reports import escape_unprintable
from headspan.trees import Tree, TreeColumns, unescape
from headspan.trees.labels import EMPTY_TAG
from headspan.trees.traces import TracedTrees

DOUBTFUL = 0.8
"""The confidence below which a bracket is marked in a drawing, and labelled with its confidence."""


@dataclass(frozen=True)
class Figure:
    """A tree with annotations to draw. Nodes are identified by their indices in `tree.nodes()`.

    Attributes:
        tree: The tree.
        highlighted: The node to highlight, if any.
        names: Names to show beside the labels of some nodes.
        title: A title, such as the tree's source location.
        differing: The nodes that another tree lacks.
    """

    tree: Tree
    highlighted: int | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    title: str = ""
    differing: frozenset[int] = frozenset()


def to_figure(tree: Tree | Figure) -> Figure:
    """Wrap `tree` in a `Figure` without annotations, unless it is already one."""
    return tree if isinstance(tree, Figure) else Figure(tree)


@dataclass(frozen=True, slots=True)
class DisplayNode:
    """A tree node with its display attributes.

    Attributes:
        index: Its index in `tree.nodes()`.
        is_head: Whether it is the head child of its parent.
        in_highlight: Whether it or an ancestor is highlighted.
        children: Indices into the list of display nodes.
        antecedent: For an empty element with an index, the index in that list of the node that has the same index.
    """

    index: int
    label: str
    word: str | None
    confidence: float | None
    depth: int
    is_head: bool
    is_highlighted: bool
    in_highlight: bool
    differs: bool
    children: list[int]
    antecedent: int | None

    @property
    def has_low_confidence(self) -> bool:
        return self.confidence is not None and self.confidence < DOUBTFUL

    @property
    def caption(self) -> str:
        return f"{self.label} {int(100 * (self.confidence or 0))}%" if self.has_low_confidence else self.label


def list_display_nodes(figure: Tree | Figure) -> list[DisplayNode]:
    """List the nodes to draw.

    Args:
        figure: The tree or figure.

    Returns:
        The nodes in preorder. A `TOP` with one child is omitted, unless it is highlighted or named.
    """
    figure = to_figure(figure)
    tree, first_index = figure.tree, 0
    if tree.is_wrapper and len(tree.children) == 1 and 0 not in (figure.highlighted, *figure.names):
        tree, first_index = tree.children[0], 1
    has_heads = any(node.head_child is not None for node in tree.nodes())
    antecedents = _find_antecedents(tree)
    nodes: list[DisplayNode] = []
    pending: list[tuple[Tree, DisplayNode | None, bool]] = [(tree, None, False)]
    while pending:
        tree, parent, is_head = pending.pop()
        index = first_index + len(nodes)
        is_highlighted, name = index == figure.highlighted, figure.names.get(index)
        node = DisplayNode(
            index=index,
            label=escape_unprintable(f"{tree.full_label}={name}" if name else tree.full_label),
            word=tree.word and escape_unprintable(re.sub(r"[\t\r\n ]+", " ", unescape(tree.word))),
            confidence=tree.confidence,
            depth=parent.depth + 1 if parent else 0,
            is_head=is_head,
            is_highlighted=is_highlighted,
            in_highlight=is_highlighted or bool(parent and parent.in_highlight),
            differs=index in figure.differing,
            children=[],
            antecedent=antecedents.get(len(nodes)),
        )
        if parent:
            parent.children.append(len(nodes))
        nodes.append(node)
        head_child = 0 if has_heads and len(tree.children) == 1 else tree.head_child
        pending += [(child, node, child_index == head_child) for child_index, child in enumerate(tree.children)][::-1]
    return nodes


def _find_antecedents(tree: Tree) -> dict[int, int]:
    """Map the preorder index of each empty element that has an antecedent to that of the antecedent."""
    if EMPTY_TAG not in tree.tags():
        return {}
    antecedents = TracedTrees.from_indices(TreeColumns.from_trees([tree])).antecedents.tolist()
    return {node: antecedent for node, antecedent in enumerate(antecedents) if antecedent != MISSING}
