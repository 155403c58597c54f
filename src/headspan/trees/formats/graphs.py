"""From the graphs of the export format and of XML, whose branches may cross, to `TreeColumns`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from headspan.columns import MISSING, Strings, to_offsets
from headspan.errors import FileError
from headspan.trees.brackets import create_depth_error
from headspan.trees.columns import TreeColumns
from headspan.trees.crossing import with_positions
from headspan.trees.escapes import STTS_BRACKET_TAG, escape
from headspan.trees.labels import HEAD_MARK, NO_VALUE, ROOT_LABEL, VIRTUAL_ROOT, append_edge, is_head_label
from headspan.trees.scanner import MAX_DEPTH

_HEAD_EDGES = ("HD", "hd")
_CATEGORY_ESCAPES = str.maketrans("-()", "_[]")


@dataclass(eq=False, slots=True)
class GraphNode:
    """A phrase, or a tag over the `word` at `position`, with the fields that its file has.

    Attributes:
        edge: The node's function in its parent.
        size: The number of nodes in its subtree, once it is part of a `GraphTree`.
    """

    label: str
    edge: str | None = None
    word: str | None = None
    position: int = MISSING
    lemma: str | None = None
    features: str | None = None
    children: list["GraphNode"] = field(default_factory=list)
    size: int = 1


@dataclass(frozen=True)
class GraphTree:
    """The `nodes` of one tree in preorder, with the labels that brackets would have."""

    nodes: list[GraphNode]

    def __str__(self) -> str:
        """Join the text of all fields."""
        return " ".join(f"{node.label} {node.edge} {node.word} {node.lemma} {node.features}" for node in self.nodes)


def build_graph_tree(top_nodes: list[GraphNode], word_count: int, file: str, line: int) -> GraphTree:
    """Check a sentence's graph, and arrange it as a tree under `TOP`. The nodes are modified in place.

    Phrases without words are removed, and sisters are sorted by their first words. A phrase's edge label becomes its
    function tag. The first child whose edge is `HD` gets the mark of a head.

    Args:
        top_nodes: The nodes without a parent.
        word_count: The number of words in the sentence.
        file: The file's name in messages.
        line: The line on which the sentence starts.

    Raises:
        FileError: The graph is no tree over all of the words, or is too deep, or a word lacks its form or tag.
    """
    while len(top_nodes) == 1 and top_nodes[0].word is None and top_nodes[0].label in (ROOT_LABEL, VIRTUAL_ROOT):
        top_nodes = top_nodes[0].children
    root = GraphNode(ROOT_LABEL)
    for top in top_nodes:
        root.children += top.children if top.word is None and top.label == VIRTUAL_ROOT else [top]
    levels = [[root]]
    while next_level := [child for node in levels[-1] for child in node.children]:
        if len(levels) > MAX_DEPTH:
            raise create_depth_error(file, line)
        levels.append(next_level)
    leaves = [node for level in levels for node in level if node.word is not None]
    if sorted(leaf.position for leaf in leaves) != list(range(word_count)):
        raise FileError(file, line, "this is no tree: a word is not connected to the root, or shares its position")
    if any(not (leaf.word and leaf.label) for leaf in leaves):
        raise FileError(file, line, "a word of this tree is empty, or has no part-of-speech tag")

    for phrase in (node for level in reversed(levels) for node in level if node.word is None):
        _arrange_children(phrase)
    nodes, stack = [], [root]
    while stack:
        nodes.append(node := stack.pop())
        stack += reversed(node.children)
    return GraphTree(nodes)


def _arrange_children(phrase: GraphNode) -> None:
    """Label and sort the children of `phrase`, whose `position` becomes that of its first word."""
    children = [child for child in phrase.children if child.position != MISSING]
    head = next((child for child in children if _is_head_edge(child.edge)), None)
    for child in children:
        child.label = _format_label(child, child is head)
    phrase.children = sorted(children, key=lambda child: child.position)
    phrase.position = phrase.children[0].position if children else MISSING
    phrase.size = 1 + sum(child.size for child in children)


def _is_head_edge(edge: str | None) -> bool:
    return edge is not None and (edge in _HEAD_EDGES or edge.endswith(HEAD_MARK))


def _format_label(node: GraphNode, is_head: bool) -> str:
    """In brackets, a hyphen would start a function tag: TüBa's `R-SIMPX` is `R_SIMPX`, and `N(soort)` is `N[soort]`."""
    label = node.label.translate(_CATEGORY_ESCAPES) if node.label[0].isalnum() else node.label
    label = STTS_BRACKET_TAG if label == "$(" else label
    if node.word is None and node.edge and node.edge not in _HEAD_EDGES:
        label = append_edge(label, node.edge.removesuffix(HEAD_MARK))
    return escape(f"{label}{HEAD_MARK}" if is_head else label)


def convert_graphs(trees: Sequence[GraphTree | None]) -> TreeColumns:
    """Convert `trees`, in which None is a row without a tree."""
    nodes = [node for tree in trees if tree for node in tree.nodes]
    labels = Strings.from_values([node.label for node in nodes])
    columns = TreeColumns(
        to_offsets([len(tree.nodes) if tree else 0 for tree in trees]),
        labels,
        np.array([node.size for node in nodes], np.int32),
        Strings.from_values([node.word for node in nodes]).map(escape),
        labels.apply(is_head_label),
        edges=_collect_values([node.edge for node in nodes]),
        lemmas=_collect_values([node.lemma for node in nodes]),
        features=_collect_values([node.features for node in nodes]),
    )
    return with_positions(columns, np.array([node.position for node in nodes], np.int32))


def _collect_values(values: list[str | None]) -> Strings | None:
    """Return the column of an optional field, or None if no node has a value in it."""
    column = Strings.from_values(values)
    has_value = column.apply(lambda value: value not in ("", NO_VALUE))
    return column.where(has_value) if has_value.any() else None
