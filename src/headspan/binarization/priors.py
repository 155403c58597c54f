"""Head priors (Hou & Li, 3.3). Each penalizes a set of arcs, in the gold forest only."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.binarization.forests import Mask, Target, build_arc_mask, punctuation_arcs
from headspan.datafiles import BundledTables, DataFileRow
from headspan.trees import Punctuation, Span, Tree, get_category

HARD = inf
PREFERENCES = BundledTables("table of head preferences", Path(__file__).with_name("preferences"))
FUNCTION_WORD_TAGS = BundledTables("list of function words' tags", Path(__file__).with_name("function_word_tags"))

ArcPenalty = Callable[[Target], Mask]


class Prior(NamedTuple):
    """A preference among heads.

    Attributes:
        against: Returns the mask of a forest's penalized arcs, [n + 1, n + 1].
        weight: The amount that is subtracted from the score of each penalized arc, or `HARD`.
    """

    mask_penalized_arcs: ArcPenalty
    weight: float


def compute_prior_scores(target: Target, priors: Iterable[Prior]) -> NDArray[np.float64]:
    """Sum the priors' contributions to the arc scores of a forest.

    Args:
        target: The forest. Hard priors never forbid its `relaxed` arcs.
        priors: The priors.

    Returns:
        The value to add to `arcs[head, dependent]`, [n + 1, n + 1].
    """
    scores = np.zeros((target.length + 1, target.length + 1))
    for prior in priors:
        penalized_arcs = prior.mask_penalized_arcs(target)
        if prior.weight == HARD and target.relaxed:
            penalized_arcs &= ~build_arc_mask(target.relaxed)
        scores[penalized_arcs] -= prior.weight
    return scores


def mask_non_finder_arcs(target: Target) -> Mask:
    """Penalize every arc except the head finder's. All trees have n arcs, so this equals a bonus for the finder's.

    Args:
        target: A forest that has `governors`.

    Returns:
        The mask of penalized arcs, [n + 1, n + 1].
    """
    assert target.governors is not None
    return ~build_arc_mask(target.governors)


def penalize_punctuation_heads(punctuation: Punctuation) -> ArcPenalty:
    """Return a function that penalizes each arc from a token in `punctuation` to a word."""
    return lambda target: ~punctuation_arcs([word in punctuation for word in target.tree.leaves()])


def penalize_function_word_heads(function_word_tags: Collection[str], punctuation: Punctuation) -> ArcPenalty:
    """Penalize each arc from a function word to a content word.

    Args:
        function_word_tags: The tags of function words.
        punctuation: The tokens that are neither function words nor content words.

    Returns:
        A function from a forest to its mask of penalized arcs.
    """

    def mask_penalized_arcs(target: Target) -> Mask:
        is_word = np.array([False, *(word not in punctuation for word in target.tree.leaves())])
        is_function = np.array([False, *(tag in function_word_tags for tag in target.tree.tags())])
        return np.outer(is_word & is_function, is_word & ~is_function)

    return mask_penalized_arcs


class Preferences:
    """Penalizes each arc into a preferred child from a sibling that is not preferred.

    Args:
        rows: Each has parent labels, then `prefer` or `avoid`, then child labels.
        punctuation: The tokens that are never preferred.

    Raises:
        FileError: A row is malformed, or repeats a parent.
    """

    def __init__(self, rows: Iterable[DataFileRow], punctuation: Punctuation) -> None:
        self._punctuation = punctuation
        self.parents: dict[str, tuple[bool, list[str]]] = {}
        for row in rows:
            if len(row.fields) < 3 or row.fields[1] not in ("prefer", "avoid"):
                expected = "a parent, prefer or avoid, and then child labels"
                raise row.make_error(
                    f"a line of head preferences needs {expected}, but is {' '.join(row.fields)[:60]!r}"
                )
            parents, verb, *labels = row.fields
            for parent in parents.split("|"):
                if parent in self.parents:
                    raise row.make_error(f"{parent} already has preferences on an earlier line; merge the two lines")
                self.parents[parent] = verb == "prefer", labels

    def __call__(self, target: Target) -> Mask:
        penalized_arcs = np.zeros((target.length + 1, target.length + 1), np.bool_)
        positions = count()

        def visit_node(node: Tree, spans: list[Span]) -> Span:
            if node.is_preterminal:
                return (start := next(positions)), start + 1
            start, end = spans[0][0], spans[-1][1]
            if get_category(node.label) in self.parents:
                preferred = np.repeat(
                    list(self._flag_preferred_children(node)), [right - left for left, right in spans]
                )
                penalized_arcs[start + 1 : end + 1, start + 1 : end + 1] |= np.outer(~preferred, preferred)
            return start, end

        target.tree.fold(visit_node)
        return penalized_arcs

    def _flag_preferred_children(self, phrase: Tree) -> Iterator[bool]:
        prefers, labels = self.parents[get_category(phrase.label)]
        for child in phrase.children:
            yield (get_category(child.label) in labels) == prefers and not (
                child.word and child.word in self._punctuation
            )
