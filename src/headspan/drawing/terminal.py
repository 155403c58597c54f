"""A tree in box-drawing characters. A heavy line leads to a head child."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len

from headspan.drawing.layout import Arrow, compute_arrows, compute_layout
from headspan.drawing.nodes import DisplayNode, Figure, list_display_nodes, to_figure
from headspan.reports import escape_unprintable
from headspan.trees import Tree

_TextRow = list[tuple[int, str]]
"""Pairs of a start column and a text."""

_CROSSINGS = {" ": "│", "─": "┼", "└": "├", "┘": "┤"}  # what a character becomes under a vertical line


def to_text(tree: Tree | Figure, width: int | None = None) -> str:
    """Draw a tree with box-drawing characters.

    Args:
        tree: The tree or figure.
        width: The maximum number of columns. A wider tree is drawn as an indented outline.

    Returns:
        The lines of the drawing.
    """
    nodes = [replace(node, label=_format_label(node)) for node in list_display_nodes(tree)]
    heading = [escape_unprintable(title)] if (title := to_figure(tree).title) else []
    layout = compute_layout(nodes, cell_len, gap=2)
    if width and layout.width > width:
        lines = list(_render_outline(nodes))
    else:
        arrows = compute_arrows(nodes, layout.centres, gap=1)
        lines = [*map(_join_row, _render_rows(nodes, layout.centres)), *_render_arrows(arrows)]
    return "".join(f"{line}\n" for line in [*heading, *lines])


def _format_label(node: DisplayNode) -> str:
    return f"[{node.label}]" if node.is_highlighted else f"*{node.label}*" if node.differs else node.label


def _render_rows(nodes: Sequence[DisplayNode], centres: Sequence[int]) -> list[_TextRow]:
    tag_row = 2 * max(node.depth for node in nodes)
    rows: list[_TextRow] = [[] for _ in range(tag_row + 2)]

    def add_centred_text(row: int, centre: int, text: str) -> None:
        rows[row].append((centre - (max(cell_len(text), 1) - 1) // 2, text))

    for node, centre in zip(nodes, centres, strict=True):
        if node.children:
            add_centred_text(2 * node.depth, centre, node.caption)
            columns = [centres[child] for child in node.children]
            has_head = any(nodes[child].is_head for child in node.children)
            rows[2 * node.depth + 1].append((columns[0], _render_branches(columns, centre, has_head)))
        else:
            for row in range(2 * node.depth, tag_row):
                add_centred_text(row, centre, "┃" if node.is_head else "│")
            add_centred_text(tag_row, centre, node.caption)
            add_centred_text(tag_row + 1, centre, node.word or "")
    return rows


def _render_branches(columns: list[int], centre: int, has_head: bool) -> str:
    first, last = columns[0], columns[-1]
    if first == last:
        return "┃" if has_head else "│"
    junctions = dict.fromkeys(columns, "┬") | {first: "┌", last: "┐"}
    if has_head:
        junctions[centre] = {first: "┠", last: "┨"}.get(centre, "╂")
    else:
        junctions[centre] = "┼" if centre in columns else "┴"
    return "".join(junctions.get(column, "─") for column in range(first, last + 1))


def _render_arrows(arrows: Sequence[Arrow]) -> list[str]:
    """Return a row of arrow tips, and a row for each level. `arrows` has the lower of two overlapping arrows first."""
    if not arrows:
        return []
    width = max(max(arrow[:2]) for arrow in arrows) + 1
    rows = [[" "] * width for _ in range(max(arrow.level for arrow in arrows) + 2)]
    for source, target, level in arrows:
        left, right = sorted((source, target))
        rows[level + 1][left : right + 1] = f"└{'─' * (right - left - 1)}┘"
        for row in rows[: level + 1]:
            for column in (left, right):
                row[column] = _CROSSINGS.get(row[column], row[column])
        rows[0][target] = "▲"
    return ["".join(row).rstrip() for row in rows]


def _join_row(row: _TextRow) -> str:
    parts, column = [], 0
    for start, text in sorted(row):
        parts.append(" " * (start - column) + text)
        column = start + cell_len(text)
    return "".join(parts)


def _render_outline(nodes: Sequence[DisplayNode]) -> Iterator[str]:
    branches, margins = {0: ""}, {0: ""}
    for index, node in enumerate(nodes):
        yield branches.pop(index) + (node.caption if node.word is None else f"{node.caption}  {node.word}")
        margin = margins.pop(index)
        for child in node.children:
            light, heavy, below = ("└─", "┕━", " ") if child == node.children[-1] else ("├─", "┝━", "│")
            branches[child] = f"{margin}{heavy if nodes[child].is_head else light} "
            margins[child] = f"{margin}{below}  "
