"""The page's representation of a tree: an SVG drawing, and the attributes of each of its nodes."""

from collections.abc import Callable, Sequence
from typing import Any

from headspan import drawing
from headspan.drawing.nodes import list_display_nodes, to_figure
from headspan.drawing.svg import to_svg
from headspan.trees import Tree, unescape

View = dict[str, Any]
"""JSON data for the page. `static/types.d.ts` declares each kind."""


def build_tree_view(tree: Tree | drawing.Figure, is_word: Callable[[int], bool] = lambda index: True) -> View:
    """Build a `TreeView`.

    Args:
        tree: The tree, or a figure with highlighted nodes.
        is_word: Whether the leaf with a preorder index is a word. Any other leaf is a trace, and has an empty span.

    Returns:
        The `svg`, the `nodes` in preorder, and the `words`.
    """
    figure = to_figure(tree)
    display_nodes = list_display_nodes(figure)
    nodes: list[View] = []
    words: list[str] = []
    for node in display_nodes:
        fields = {"number": node.index, "label": node.label, "word": node.word, "confidence": node.confidence}
        flags = {"isHead": node.is_head, "hasLowConfidence": node.has_low_confidence, "differs": node.differs}
        nodes.append({**fields, **flags, "start": len(words), "parent": None})
        words += [node.word] if node.word is not None and is_word(node.index) else []
        nodes[-1]["end"] = len(words)
    for node, view in reversed(list(zip(display_nodes, nodes, strict=True))):
        for child in node.children:
            nodes[child]["parent"], view["end"] = node.index, nodes[child]["end"]
    return {"svg": to_svg(figure, titles=False), "nodes": nodes, "words": words}


def join_words(words: Sequence[str]) -> str:
    """Return `words` without their bracket escapes, separated by spaces."""
    return " ".join(map(unescape, words))
