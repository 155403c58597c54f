"""The head finder protocol, and the finders that need no data."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from headspan.trees import Tree
from headspan.trees.punctuation import is_unicode_punctuation

LocalTree = tuple[str, tuple[str, ...]]
"""A parent's label and its children's."""

_MAX_CACHE_SIZE = 100_000


@runtime_checkable
class HeadFinder(Protocol):
    """The protocol for assigning a head child to each phrase of a tree."""

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""

    def notes(self) -> list[str]:
        """Return one line for each fallback that has been used, with its count."""


class LocalFinder(ABC):
    """A head finder that sees only the labels of a parent and its children."""

    def __init__(self) -> None:
        self.fallbacks: Counter[str] = Counter()
        """The number of phrases that needed the fallback, by label."""
        self._choice_cache: dict[LocalTree, tuple[int, bool]] = {}

    @abstractmethod
    def choose(self, parent: str, children: tuple[str, ...]) -> tuple[int, bool]:
        """Choose the head among two or more children.

        Args:
            parent: The label of the phrase.
            children: The labels of its children.

        Returns:
            The index of the head child, and whether a fallback chose it.
        """

    @abstractmethod
    def describe_fallback(self) -> str:
        """Return the reason that `notes` reports for the phrases in `fallbacks`."""

    def head_child(self, parent: str, children: Sequence[str], occurrence_count: int = 1) -> int:
        """Find the head child of a local tree, caching the result.

        Args:
            parent: The label of the phrase.
            children: The labels of its children.
            occurrence_count: The number of phrases to add to `fallbacks` if the fallback is used.

        Returns:
            The index of the head child.
        """
        if len(children) == 1:
            return 0
        local_tree = parent, tuple(children)
        if (choice := self._choice_cache.get(local_tree)) is None:
            if len(self._choice_cache) >= _MAX_CACHE_SIZE:
                self._choice_cache.clear()
            choice = self._choice_cache[local_tree] = self.choose(*local_tree)
        if choice[1]:
            self.fallbacks[parent] += occurrence_count
        return choice[0]

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""

        def choose_head(phrase: Tree) -> int:
            return self.head_child(phrase.label, [child.label for child in phrase.children])

        return (tree.with_heads(choose_head) for tree in trees)

    def notes(self) -> list[str]:
        """Return one line for each fallback that has been used, with its count."""
        return format_fallback_notes(self.fallbacks, self.describe_fallback())


@dataclass(frozen=True)
class _EdgeFinder:
    index: int

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        return (tree.with_heads(lambda phrase: self.index % len(phrase.children)) for tree in trees)

    def notes(self) -> list[str]:
        return []


LEFTMOST: HeadFinder = _EdgeFinder(0)
RIGHTMOST: HeadFinder = _EdgeFinder(-1)


class MarkedHeads:
    """A head finder that keeps existing heads. In a file, those are the children whose label has `-HD`."""

    def __init__(self) -> None:
        self.fallbacks: Counter[str] = Counter()

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""
        return (tree.with_heads(self._choose_head_child) for tree in trees)

    def _choose_head_child(self, phrase: Tree) -> int:
        if phrase.head_child is not None:
            return phrase.head_child
        if len(phrase.children) > 1:
            self.fallbacks[phrase.label] += 1
        return find_first_non_punctuation_child(phrase)

    def notes(self) -> list[str]:
        """Return one line for each fallback that has been used, with its count."""
        return format_fallback_notes(self.fallbacks, "no marked head, so the first child that is no punctuation")


def find_first_non_punctuation_child(phrase: Tree) -> int:
    """Return the index of the first child of `phrase` that is not punctuation, or 0 if there is none."""
    is_punctuation = [child.word is not None and is_unicode_punctuation(child.word) for child in phrase.children]
    return is_punctuation.index(min(is_punctuation))


def format_fallback_notes(phrases: Counter[str], reason: str) -> list[str]:
    """Format the note about one fallback.

    Args:
        phrases: The number of phrases that used the fallback, by label.
        reason: The description of the fallback.

    Returns:
        One line, or no line if `phrases` is empty.
    """
    label_counts = ", ".join(f"{label} {count:,}" for label, count in phrases.most_common(5))
    total = phrases.total()
    noun, ellipsis = "phrase" if total == 1 else "phrases", ", ..." if len(phrases) > 5 else ""
    return [f"{total:,} {noun} ({label_counts}{ellipsis}): {reason}"] if total else []
