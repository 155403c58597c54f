"""A self-contained HTML page of trees, without scripts."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from headspan.drawing.nodes import DOUBTFUL, Figure, list_display_nodes, to_figure
from headspan.drawing.svg import HEAD_COLOUR, HIGHLIGHT_COLOUR, LOW_CONFIDENCE_COLOUR, MUTED_COLOUR, TEXT_COLOUR, to_svg
from headspan.reports import escape_unprintable
from headspan.trees import Tree

_PAGE_HEADER = f"""<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Trees</title>
<style>
body {{ margin: 1.5rem; font: 16px/1.5 Helvetica, Arial, sans-serif; color: {TEXT_COLOUR}; background: white; }}
header {{ color: {MUTED_COLOUR}; }}
figure {{ margin: 1rem 0; padding-top: 1rem; border-top: 1px solid #d0d7de; }}
figcaption {{ overflow-wrap: anywhere; }}
figcaption a {{ color: {MUTED_COLOUR}; margin-right: 0.5em; text-decoration: none; }}
mark {{ background: {HIGHLIGHT_COLOUR}; }}
figure div {{ overflow-x: auto; }}
body:has(#fit:checked) svg {{ max-width: 100%; height: auto; }}
@media print {{ figure {{ break-inside: avoid; }} svg {{ max-width: 100%; height: auto; }} label {{ display: none; }} }}
</style>
</head>
<body>
<header>A <b style="color: {HEAD_COLOUR}">heavy line</b> leads to a phrase's head.
A <b style="color: {LOW_CONFIDENCE_COLOUR}">dashed line</b> leads to a phrase with a confidence under {DOUBTFUL:.0%}.
<label><input type="checkbox" id="fit" checked> Fit wide trees to the window</label></header>
"""


def to_page(trees: Iterable[Tree | Figure]) -> Iterator[str]:
    """Yield the chunks of an HTML page that shows all `trees`."""
    yield _PAGE_HEADER
    for number, tree in enumerate(trees, 1):
        title = escape(escape_unprintable(to_figure(tree).title)) or number
        caption = (
            f'<figcaption><a href="#tree-{number}">{title}</a> <bdi>{" ".join(_render_words(tree))}</bdi></figcaption>'
        )
        yield f'<figure id="tree-{number}">{caption}\n<div tabindex="0">{to_svg(tree, titles=False)}</div></figure>\n'
    yield "</body>\n</html>\n"


def _render_words(tree: Tree | Figure) -> Iterator[str]:
    for in_highlight, nodes in groupby(
        (node for node in list_display_nodes(tree) if node.word), lambda node: node.in_highlight
    ):
        text = escape(" ".join(node.word or "" for node in nodes))
        yield f"<mark>{text}</mark>" if in_highlight else text
