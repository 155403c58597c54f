"""Conversion between a tree and its phrases, as the charts see them: spans with chains of labels."""

from collections.abc import Sequence

from headspan.trees import ROOT_LABEL, Governors, Span, Tree

Phrases = dict[Span, list[tuple[str, float | None, tuple[str, ...]]]]
"""The labels over each span, outermost first, each with its confidence and its function tags."""


def find_head(heads: Governors, start: int, end: int) -> int:
    """Return the index of the word in `start:end` whose governor lies outside it."""
    return next(word for word in range(start, end) if (head := heads[word]) is None or not start <= head < end)


def build_tree(leaves: Sequence[Tree], phrases: Phrases, heads: Governors | None) -> Tree:
    """Build the tree over `leaves` that has `phrases`, with the head children that `heads` imply, if given."""
    # The widest node so far from each start, with its end and the governor of its head word.
    nodes, ends, governors = list(leaves), list(range(1, len(leaves) + 1)), list(heads or ())
    narrowest_first = sorted(phrases.items(), key=lambda phrase: phrase[0][1] - phrase[0][0])
    narrowest_first.append(((0, len(leaves)), [(ROOT_LABEL, None, ())]))
    for (start, end), brackets in narrowest_first:
        children, head_child, position = list[Tree](), None, start
        while position < end:
            if heads and head_child is None and ((word := governors[position]) is None or not start <= word < end):
                head_child, governors[start] = len(children), word
            children.append(nodes[position])
            position = ends[position]
        for label, confidence, functions in reversed(brackets):
            children, head_child = (
                [Tree(label, children, None, head_child, confidence, functions)],
                0 if heads else None,
            )
        nodes[start], ends[start] = children[0], end
    return nodes[0]
