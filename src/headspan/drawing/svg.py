"""Trees as SVG. Styles are attributes, which the CSS of notebooks and other host pages does not remove.

Each node is a group. Its `data-node` is its index, and its `data-is` lists its traits for use in CSS selectors.
"""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from rich.cells import cell_len

from headspan.drawing.layout import Arrow, compute_arrows, compute_layout
from headspan.drawing.nodes import DisplayNode, Figure, list_display_nodes, to_figure
from headspan.reports import escape_unprintable
from headspan.trees import Tree

TEXT_COLOUR, MUTED_COLOUR, HEAD_COLOUR, LOW_CONFIDENCE_COLOUR, HIGHLIGHT_COLOUR = (
    "#1f2328",
    "#6e7781",
    "#0b5cad",
    "#b54708",
    "#fff3b0",
)
DIFFERENCE_COLOUR, DIFFERENCE_FILL = "#a40e4c", "#ffe3ee"
ARROW_COLOUR = "#1a7f37"

FONT_SIZE, LINE_HEIGHT, MARGIN, GAP = 14, 19, 12, 10  # in pixels
_LEVEL_HEIGHT, _PADDING, _ARROW_SPACING = 46, 4, 12


def to_svg(*trees: Tree | Figure, titles: bool = True) -> str:
    """Draw trees one below another.

    Args:
        *trees: The trees or figures.
        titles: Whether to draw the titles of figures.

    Returns:
        An SVG document.
    """
    elements, width, height = list[str](), 0, MARGIN
    for tree in trees:
        if titles and (title := escape_unprintable(to_figure(tree).title)):
            attributes = f'x="{MARGIN}" y="{height + FONT_SIZE}" text-anchor="start"'
            elements.append(f'<text {attributes} fill="{MUTED_COLOUR}">{escape(title)}</text>')
            width, height = max(width, measure_text(title)), height + LINE_HEIGHT + MARGIN
        nodes = list_display_nodes(tree)
        layout = compute_layout(nodes, measure_text, GAP)
        tag_baseline = _LEVEL_HEIGHT * max(node.depth for node in nodes)
        elements += [f'<g transform="translate({MARGIN} {height + FONT_SIZE})">']
        arrows = compute_arrows(nodes, layout.centres, GAP)
        elements += _render_nodes(nodes, layout.centres, tag_baseline)
        elements += [*(_render_arrow(arrow, tag_baseline + LINE_HEIGHT + 2 * _PADDING) for arrow in arrows), "</g>"]
        height += max(map(_compute_arrow_depth, arrows), default=0)
        width, height = max(width, layout.width), height + tag_baseline + 2 * LINE_HEIGHT + MARGIN
    return render_document(elements, width + 2 * MARGIN, height)


def render_document(elements: Iterable[str], width: int, height: int) -> str:
    """Wrap `elements` in an SVG document of `width` by `height` pixels, with a white background."""
    start_tag = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}" text-anchor="middle" fill="{TEXT_COLOUR}">'
    )
    return "\n".join([start_tag, '<rect width="100%" height="100%" fill="white"/>', *elements, "</svg>\n"])


def measure_text(text: str) -> int:
    """Estimate the width of `text` in pixels. It is an overestimate, because the viewer's fonts are unknown."""
    return round(FONT_SIZE * (0.56 * cell_len(text) + 0.25 * sum(char.isupper() or char in "mw@%" for char in text)))


def render_tagged_word(tag: str, word: str, x: int, y: int, colour: str = MUTED_COLOUR) -> str:
    """Return the SVG elements for `tag` in `colour` at (`x`, `y`), and for `word` one line below."""
    return (
        f'<text x="{x}" y="{y}" font-size="{FONT_SIZE - 2}" fill="{colour}">{escape(tag)}</text>'
        f'<text x="{x}" y="{y + LINE_HEIGHT}">{escape(word)}</text>'
    )


def _render_nodes(nodes: Sequence[DisplayNode], centres: Sequence[int], tag_baseline: int) -> Iterator[str]:
    baselines = [_LEVEL_HEIGHT * node.depth if node.children else tag_baseline for node in nodes]
    if highlighted := [index for index, node in enumerate(nodes) if node.in_highlight]:
        left = min(centres[index] - _compute_half_width(nodes[index]) for index in highlighted)
        right = max(centres[index] + _compute_half_width(nodes[index]) for index in highlighted)
        top, bottom = baselines[highlighted[0]] - FONT_SIZE - _PADDING, tag_baseline + LINE_HEIGHT + 2 * _PADDING
        box = f'x="{left}" y="{top}" width="{right - left}" height="{bottom - top}"'
        yield f'<rect data-is="mark" {box} rx="6" fill="{HIGHLIGHT_COLOUR}"/>'
    parents = {child: index for index, node in enumerate(nodes) for child in node.children}
    for index, (node, x, y) in enumerate(zip(nodes, centres, baselines, strict=True)):
        edge = ""
        if (parent := parents.get(index)) is not None:  # slanted, and then straight down
            top = baselines[parent]
            points = f"{centres[parent]},{top + 5} {x},{top + _LEVEL_HEIGHT - FONT_SIZE} {x},{y - FONT_SIZE}"
            edge = f'<polyline points="{points}" fill="none" {_format_stroke(node)}/>'
        content = edge + _render_box(node, x, y) + _render_label(node, x, y)
        yield f'<g data-node="{node.index}" data-is="{_format_traits(node)}">{content}</g>'


def _compute_arrow_depth(arrow: Arrow) -> int:
    return (arrow.level + 2) * _ARROW_SPACING


def _render_arrow(arrow: Arrow, top: int) -> str:
    """Return a line that leaves the antecedent downwards at the height `top`, and points up at the empty element."""
    path = f"M{arrow.source},{top} v{_compute_arrow_depth(arrow)} H{arrow.target} V{top + 8}"
    line = f'<path d="{path}" fill="none" stroke="{ARROW_COLOUR}" stroke-width="1.5" stroke-linejoin="round"/>'
    return f'<g data-is="arrow">{line}<path d="M{arrow.target},{top} l-4,9 h8 z" fill="{ARROW_COLOUR}"/></g>'


def _compute_half_width(node: DisplayNode) -> int:
    return max(measure_text(node.caption), measure_text(node.word or "")) // 2 + _PADDING


def _format_traits(node: DisplayNode) -> str:
    traits = {"phrase": node.word is None, "word": node.word is not None, "head": node.is_head}
    traits |= {"doubtful": node.has_low_confidence, "differing": node.differs}
    return " ".join(trait for trait, applies in traits.items() if applies)


def _render_box(node: DisplayNode, x: int, y: int) -> str:
    half_width, height = _compute_half_width(node), LINE_HEIGHT * (1 if node.word is None else 2)
    paint = f'fill="{DIFFERENCE_FILL}" stroke="{DIFFERENCE_COLOUR}"' if node.differs else 'fill="none"'
    return f'<rect x="{x - half_width}" y="{y - FONT_SIZE}" width="{2 * half_width}" height="{height}" rx="4" {paint}/>'


def _render_label(node: DisplayNode, x: int, y: int) -> str:
    if node.word is not None:
        return render_tagged_word(node.caption, node.word, x, y, DIFFERENCE_COLOUR if node.differs else MUTED_COLOUR)
    colour = (
        f' fill="{DIFFERENCE_COLOUR}"'
        if node.differs
        else f' fill="{LOW_CONFIDENCE_COLOUR}"'
        if node.has_low_confidence
        else ""
    )
    tooltip = "" if node.confidence is None else f"<title>{node.confidence:.1%}</title>"
    return f'<text x="{x}" y="{y}" font-weight="bold"{colour}>{escape(node.caption)}{tooltip}</text>'


def _format_stroke(child: DisplayNode) -> str:
    colour, weight = (HEAD_COLOUR, 2.5) if child.is_head else (MUTED_COLOUR, 1)
    if child.has_low_confidence:
        return f'stroke="{LOW_CONFIDENCE_COLOUR}" stroke-width="{weight}" stroke-dasharray="4 3"'
    return f'stroke="{colour}" stroke-width="{weight}"'
