"""Horizontal layout of a tree. A phrase is centred over its head child, so each word's spine is vertical."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from headspan.drawing.nodes import DisplayNode


class HorizontalLayout(NamedTuple):
    """The x coordinate of each node's centre, and the total width."""

    centres: list[int]
    width: int


class Arrow(NamedTuple):
    """A line below the words, from x coordinate `source` to `target`. Arrows that overlap have different `level`s."""

    source: int
    target: int
    level: int


def compute_layout(nodes: Sequence[DisplayNode], measure_text: Callable[[str], int], gap: int) -> HorizontalLayout:
    """Position the nodes of a tree so that no two subtrees overlap.

    Args:
        nodes: The nodes in preorder.
        measure_text: Returns the width of a text.
        gap: The space between adjacent subtrees.

    Returns:
        The layout, in the units of `measure_text`.
    """
    left, right = [0] * len(nodes), [0] * len(nodes)  # each subtree's extent from its root's centre
    shifts = [0] * len(nodes)  # from the parent's centre
    for index in reversed(range(len(nodes))):
        node = nodes[index]
        width = max(measure_text(node.caption), measure_text(node.word or ""), 1)
        left[index], right[index] = (width - 1) // 2, width - (width - 1) // 2
        if not node.children:
            continue
        positions, right_edge = {}, -gap
        for child in node.children:
            positions[child] = right_edge + gap + left[child]
            right_edge = positions[child] + right[child]
        middle = (positions[node.children[0]] + positions[node.children[-1]]) // 2
        centre = next((positions[child] for child in node.children if nodes[child].is_head), middle)
        left[index], right[index] = max(left[index], centre), max(right[index], right_edge - centre)
        for child in node.children:
            shifts[child] = positions[child] - centre

    centres = [left[0]] * len(nodes)
    for index, node in enumerate(nodes):
        for child in node.children:
            centres[child] = centres[index] + shifts[child]
    return HorizontalLayout(centres, left[0] + right[0])


def compute_arrows(nodes: Sequence[DisplayNode], centres: Sequence[int], gap: int) -> list[Arrow]:
    """Route an arrow from each antecedent to its empty element. Shorter arrows get lower levels, counted from 0.

    Args:
        nodes: The nodes in preorder.
        centres: The x coordinate of each node.
        gap: The distance by which an arrow's source avoids the tip of another arrow.
    """
    links = [
        (centres[node.antecedent], x) for node, x in zip(nodes, centres, strict=True) if node.antecedent is not None
    ]
    targets, arrows = {target for _, target in links}, list[Arrow]()
    for source, target in sorted(links, key=lambda link: abs(link[0] - link[1])):
        start = source + (gap if source <= target else -gap) * (source in targets)
        left, right = sorted((start, target))
        overlapping = (other for other in arrows if min(other[:2]) <= right and left <= max(other[:2]))
        arrows.append(Arrow(start, target, max((other.level + 1 for other in overlapping), default=0)))
    return arrows
