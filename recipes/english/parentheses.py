"""Attach paired parentheses to one phrase, as the Penn Treebank and CRAFT do. Inside a sentence it is `PRN`.

MASC attaches the opening one to an adjacent phrase, and raises the closing one out of every phrase that it ends.
"""

from collections.abc import Iterator
from typing import NamedTuple

from headspan.trees import ROOT_LABEL, Tree, get_category

_PUNCTUATION = {".", ",", ":", "``", "''"}
_ROUND = {"-LRB-", "("}


class _LabelledSpan(NamedTuple):
    label: str
    start: int
    end: int


def pair_parentheses(tree: Tree) -> Tree:
    """Return `tree` with each bracket pair as siblings. A pair that crosses a phrase's words is unchanged."""
    leaves = tree.preterminals()
    phrases = [_LabelledSpan(node.label, start, end) for node, start, end in tree.phrases()]
    for opening, closing in _find_bracket_pairs(leaves):
        phrases = _enclose_pair(phrases, leaves, opening, closing)
    return _build_tree(phrases, leaves)


def _find_bracket_pairs(leaves: list[Tree]) -> Iterator[tuple[int, int]]:
    """Yield the indices of matching brackets, inner pairs first."""
    open_brackets = []
    for index, leaf in enumerate(leaves):
        if leaf.label == "-LRB-":
            open_brackets.append(index)
        elif leaf.label == "-RRB-" and open_brackets:
            yield open_brackets.pop(), index


def _enclose_pair(phrases: list[_LabelledSpan], leaves: list[Tree], opening: int, closing: int) -> list[_LabelledSpan]:
    words = [index for index, leaf in enumerate(leaves) if leaf.label not in _PUNCTUATION]
    inside = [index for index in words if opening < index < closing]
    if not inside:
        return phrases
    covers_sentence = (words[0], words[-1]) == (opening, closing)

    adjusted: list[_LabelledSpan] = []
    for label, start, end in phrases:
        covers_content = start <= inside[0] and inside[-1] < end
        takes_pair = start < opening or get_category(label) == "LST" or (covers_sentence and not adjusted)
        if end <= opening or closing < start or (start <= opening and closing < end):
            adjusted.append(_LabelledSpan(label, start, end))
        elif covers_content and takes_pair:
            adjusted.append(_LabelledSpan(label, min(start, opening), max(end, closing + 1)))
        elif start < opening and end <= inside[0]:
            adjusted.append(_LabelledSpan(label, start, opening))
        elif inside[-1] < start and closing + 1 < end:
            adjusted.append(_LabelledSpan(label, closing + 1, end))
        elif start < opening or closing + 1 < end:
            return phrases
        elif not (get_category(label) == "PRN" and covers_content):
            adjusted.append(_LabelledSpan(label, max(start, opening + 1), min(end, closing)))

    is_parenthetical = leaves[opening].word in _ROUND and not covers_sentence
    if is_parenthetical and all((start, end) != (opening, closing + 1) for _, start, end in adjusted):
        adjusted.append(_LabelledSpan("PRN", opening, closing + 1))
    return [phrase for phrase in adjusted if phrase.start < phrase.end]


def _build_tree(phrases: list[_LabelledSpan], leaves: list[Tree]) -> Tree:
    """Build a tree from spans. Of two equal spans, the first in `phrases` is the parent."""
    nodes = dict(enumerate(leaves))
    outer_first = sorted(phrases, key=lambda phrase: phrase.start - phrase.end)
    for label, start, end in reversed(outer_first):
        nodes[start] = Tree(label, [nodes.pop(index) for index in range(start, end) if index in nodes])
    return Tree(ROOT_LABEL, [nodes[index] for index in sorted(nodes)])
