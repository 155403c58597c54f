"""Conversion between the head children of a tree and the governors of its words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from headspan.errors import UsageError
from headspan.trees.tree import Tree

Governors = tuple[int | None, ...]
"""The index of each word's governor, and None for the root."""


class UD(NamedTuple):
    """A sentence's Universal Dependencies: for each word its UPOS (None if unknown), its governor and its relation."""

    upos: tuple[str | None, ...]
    governors: Governors
    relations: tuple[str, ...]


def iterate_tokens(words: Sequence[str], multiword: Mapping[int, tuple[str, int]]) -> Iterator[tuple[str, range]]:
    """Group syntactic words into surface tokens.

    Args:
        words: The syntactic words.
        multiword: The form and word count of each multiword token, by the index of its first word.

    Yields:
        The form of each token, and the indices of its words.
    """
    start = 0
    while start < len(words):
        form, word_count = multiword.get(start, (words[start], 1))
        yield form, range(start, min(start + word_count, len(words)))
        start += word_count


def compute_governors(tree: Tree) -> Governors:
    """Derive arcs from head children: the head word of each other child depends on that of the head child.

    Args:
        tree: A tree in which every phrase has a head child.

    Returns:
        The governor of each word.

    Raises:
        UsageError: If a phrase has no head child.

    Examples:
        >>> compute_governors(Tree.from_string("(NP (DT the) (JJ old) (NN dog))").with_heads(lambda phrase: 2))
        (2, 2, None)
    """
    governors: list[int | None] = []

    def find_head_word(node: Tree, head_words: list[int]) -> int:
        if node.is_preterminal:
            governors.append(None)
            return len(governors) - 1
        head = head_words.pop(get_head_child(node))
        for dependent in head_words:
            governors[dependent] = head
        return head

    tree.fold(find_head_word)
    return tuple(governors)


def get_head_child(phrase: Tree) -> int:
    """Return the index of the head child of `phrase`. Raise `UsageError` if it has none."""
    if phrase.head_child is None:
        raise UsageError(f"the phrase {phrase.label!r} has no head child: pass the trees through a head finder's mark")
    return phrase.head_child


class _InducedSubtree(NamedTuple):
    tree: Tree
    start: int
    end: int
    externally_governed: list[int]


def induce_heads(tree: Tree, governors: Governors, *, fall_back: bool = True) -> tuple[Tree, int]:
    """Derive head children from arcs: the head child contains the word whose governor is outside the phrase.

    Args:
        tree: The tree.
        governors: The governor of each word.
        fall_back: If a phrase has several such words, choose the one nearest the root. Otherwise it gets no head child.

    Returns:
        The tree with head children, and the number of phrases that have several such words.
    """
    depth, positions, ambiguous_count = compute_depths(governors), count(), 0

    def mark_head_child(node: Tree, children: list[_InducedSubtree]) -> _InducedSubtree:
        nonlocal ambiguous_count
        if node.is_preterminal:
            return _InducedSubtree(node, (word := next(positions)), word + 1, [word])
        start, end = children[0].start, children[-1].end
        candidates = {
            word: index
            for index, child in enumerate(children)
            for word in child.externally_governed
            if (governor := governors[word]) is None or not start <= governor < end
        }
        ambiguous_count += len(candidates) > 1
        head = candidates[min(candidates, key=depth.__getitem__)] if fall_back or len(candidates) == 1 else None
        marked = node.with_children([child.tree for child in children], head)
        return _InducedSubtree(marked, start, end, [*candidates])

    return tree.fold(mark_head_child).tree, ambiguous_count


def compute_depths(governors: Sequence[int | None]) -> list[int]:
    """Return each word's distance from a root, or -1 if its chain of `governors` leads into a cycle."""
    dependents: dict[int | None, list[int]] = {}
    for word, governor in enumerate(governors):
        dependents.setdefault(governor, []).append(word)
    depth, level, words = [-1] * len(governors), 0, dependents.get(None, [])
    while words:
        for word in words:
            depth[word] = level
        level, words = level + 1, [dependent for word in words for dependent in dependents.get(word, [])]
    return depth
