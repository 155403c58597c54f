"""Tree drawings as text, SVG, LaTeX or HTML, with head children and low-confidence brackets marked."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from headspan.drawing.arcs import draw_arcs
from headspan.drawing.differences import differences
from headspan.drawing.latex import to_latex
from headspan.drawing.nodes import DOUBTFUL, Figure
from headspan.drawing.page import to_page
from headspan.drawing.svg import to_svg
from headspan.drawing.terminal import to_text
from headspan.errors import check_choice
from headspan.trees import Tree

__all__ = ["DOUBTFUL", "Figure", "Style", "differences", "draw", "draw_arcs", "draw_many", "to_text"]

Style = Literal["text", "svg", "latex", "html"]


def draw(tree: Tree | Figure, style: Style = "text", *, width: int | None = None) -> str:
    """Draw a tree.

    Args:
        tree: A tree, or a `Figure` that annotates one.
        style: `text`, `svg`, `latex` or `html`.
        width: For `text`, the maximum number of columns. A wider tree is drawn as an indented outline.

    Returns:
        The drawing.

    Raises:
        UsageError: If `style` is unknown.
    """
    return "".join(draw_many([tree], style, width=width))


def draw_many(trees: Iterable[Tree | Figure], style: Style = "text", *, width: int | None = None) -> Iterator[str]:
    """Draw several trees as one document.

    Args:
        trees: The trees or figures. They are streamed, except for `svg`.
        style: `text`, `svg`, `latex` or `html`.
        width: For `text`, the maximum number of columns. A wider tree is drawn as an indented outline.

    Returns:
        The chunks of the document.

    Raises:
        UsageError: If `style` is unknown.
    """
    renderers: dict[str, Callable[[], Iterator[str]]] = {
        "text": lambda: _separate_with_blank_lines(to_text(tree, width) for tree in trees),
        "svg": lambda: iter([to_svg(*trees)]),
        "latex": lambda: _separate_with_blank_lines(map(to_latex, trees)),
        "html": lambda: to_page(trees),
    }
    check_choice("drawing style", style, renderers)
    return renderers[style]()


def _separate_with_blank_lines(drawings: Iterable[str]) -> Iterator[str]:
    return (f"\n{drawing}" if index else drawing for index, drawing in enumerate(drawings))
