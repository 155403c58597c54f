"""Carry a gold tree's empty elements and indices over to a rewritten tree that has the same words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from headspan.trees import Tree, get_category
from headspan.trees.labels import EMPTY_TAG, parse_label


class _Located(NamedTuple):
    """A node, the phrase above it, and its span over the words without empty elements."""

    node: Tree
    parent: Tree | None
    start: int
    end: int


def restore_empty_elements(rewritten: Tree, gold: Tree) -> Tree:
    """Add the empty subtrees and the indices of `gold` to the nodes of `rewritten` that correspond best.

    Args:
        rewritten: A tree without empty elements.
        gold: The tree from which it was made, as `Sentence.tree_with_traces` gives it.

    Returns:
        A tree that is `rewritten` once its empty subtrees and indices are removed.
    """
    targets, sources = list(_locate_nodes(rewritten)), list(_locate_nodes(gold))
    matches = {id(source.node): _find_match(source, targets) for source in sources if source.start < source.end}
    suffixes, insertions = dict[int, str](), defaultdict[int, list[_Located]](list)
    for source in sources:
        if source.start == source.end and id(source.parent) in matches:
            insertions[id(matches[id(source.parent)])].append(source)
        elif source.start < source.end and (index := parse_label(source.node.label).coindex):
            suffixes[id(matches[id(source.node)])] = f"-{index}"
    starts = {id(target.node): target.start for target in targets}

    def rebuild_node(node: Tree, children: list[Tree]) -> Tree:
        ordered = [(starts[id(old)], 1, child) for old, child in zip(node.children, children, strict=True)]
        ordered += [(empty.start, 0, empty.node) for empty in insertions[id(node)]]
        ordered.sort(key=lambda item: item[:2])
        return Tree(node.label + suffixes.get(id(node), ""), [child for _, _, child in ordered], node.word)

    return rewritten.fold(rebuild_node)


def _locate_nodes(node: Tree, parent: Tree | None = None, start: int = 0) -> Iterator[_Located]:
    """Yield `node` and its descendants in preorder."""
    yield _Located(node, parent, start, start + count_words(node))
    for child in node.children:
        yield from _locate_nodes(child, node, start)
        start += count_words(child)


def count_words(tree: Tree) -> int:
    """Return the number of leaves that are no empty elements."""
    return sum(tag != EMPTY_TAG for tag in tree.tags())


def _find_match(source: _Located, targets: list[_Located]) -> Tree:
    """Return the node that shares most of the words of `source`, preferring its label, its size and its position."""

    def measure_similarity(target: _Located) -> tuple[float, ...]:
        shared = min(source.end, target.end) - max(source.start, target.start)
        overlap = shared / (max(source.end, target.end) - min(source.start, target.start))
        has_category = get_category(target.node.label) == get_category(source.node.label)
        same_kind = target.node.is_preterminal == source.node.is_preterminal
        child_count = sum(count_words(child) > 0 for child in source.node.children)
        return same_kind, shared > 0 and has_category, overlap, len(target.node.children) == child_count

    overlapping = (target for target in targets if target.start < source.end and source.start < target.end)
    return max(overlapping, key=measure_similarity).node
