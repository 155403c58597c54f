"""A tree for LaTeX's `forest` package."""

from headspan.drawing.nodes import DisplayNode, Figure, list_display_nodes, to_figure
from headspan.reports import escape_unprintable
from headspan.trees import Tree

_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\char34{}",  # an active character in babel
        "-": "-{}",  # prevents the dash ligature
    }
)


def to_latex(tree: Tree | Figure) -> str:
    """Return `tree` as a LaTeX `forest` environment."""
    nodes = list_display_nodes(tree)
    lines = (
        [f"% {escape_unprintable(title).replace('^', '^ ')}"] if (title := to_figure(tree).title) else []
    )  # ^^M ends a line
    lines += [r"\begin{forest} for tree={parent anchor=south, child anchor=north}"]
    links = {index: node.antecedent for index, node in enumerate(nodes) if node.antecedent is not None}
    next_depths = [*(node.depth for node in nodes[1:]), 0]
    for index, (node, next_depth) in enumerate(zip(nodes, next_depths, strict=True)):
        options = _format_node_options(node) + f", name=filler{index}" * (index in links.values())
        word_options = ", tier=word, edge=thin" + f", name=gap{index}" * (index in links)
        word = "" if node.word is None else f" [{{{node.word.translate(_ESCAPES)}}}{word_options}]"
        closing = "]" * (node.depth + 1 - next_depth)
        lines.append(f"{'  ' * node.depth}[{{{node.caption.translate(_ESCAPES)}}}{options}{word}{closing}")
    for gap, filler in links.items():  # each arrow runs below the words
        bend = "right" if filler < gap else "left"
        lines.append(rf"\draw[->] (filler{filler} |- gap{gap}.south) to[bend {bend}] (gap{gap}.south);")
    return "\n".join([*lines, "\\end{forest}\n"])


def _format_node_options(node: DisplayNode) -> str:
    edge = [style for style, applies in (("very thick", node.is_head), ("dashed", node.has_low_confidence)) if applies]
    box = ", draw" * node.is_highlighted + ", draw=red, text=red" * node.differs
    return (f", edge={{{', '.join(edge)}}}" if edge else "") + box
