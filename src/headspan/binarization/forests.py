"""Forests as masks: `spans[start, end]` and `arcs[head, dependent]` are true for what a tree may use."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headspan.binarization.groups import is_group
from headspan.errors import UsageError
from headspan.trees import Governors, Span, Tree

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Target:
    """A gold tree and its forest, which is every binary tree that has the brackets of `required`.

    Attributes:
        tree: The gold tree.
        required: The gold tree itself, the tree with its groups at punctuation, or one binarization of it.
        governors: The head finder's arcs, if any.
        relaxed: Arcs that hard priors must allow, if any.
    """

    tree: Tree
    required: Tree
    governors: Governors | None = None
    relaxed: Governors | None = None

    @cached_property
    def length(self) -> int:
        """The number of words."""
        return len(self.tree.leaves())

    def spans(self) -> Mask:
        """Return a mask of the spans that the forest's trees may use, [length + 1, length + 1]."""
        return latent_spans(self.length, self.required.chains())

    def group_labels(self) -> dict[Span, str]:
        """Return the `@X` label of each span of `required` that is not a phrase."""
        return {span: chain[0] for span, chain in self.required.chains().items() if all(map(is_group, chain))}


def latent_spans(length: int, constituents: Iterable[Span]) -> Mask:
    """Compute the mask of the spans that cross no constituent, which covers every binarization (Hou & Li, 3.2).

    Args:
        length: The number of words.
        constituents: The (start, end) of each constituent.

    Returns:
        A mask, [length + 1, length + 1].

    Raises:
        UsageError: A constituent is empty, reversed or outside the sentence.
    """
    constituents = list(constituents)
    for start, end in constituents:
        if not 0 <= start < end <= length:
            raise UsageError(f"the span ({start}, {end}) is invalid; expected 0 <= start < end <= {length}")
    fenceposts = np.arange(length + 1)
    allowed = fenceposts[:, None] < fenceposts
    fill_crossing_spans(allowed[None], [(0, start, end) for start, end in constituents if end - start > 1], False)
    return allowed


def fill_crossing_spans(tables: NDArray[Any], phrases: Iterable[Iterable[int]], value: float) -> None:
    """Write `value` to each span that crosses a phrase. `headspan.chart.batches` compiles this function with Numba.

    Args:
        tables: Masks or scores to modify in place, [sentence, start, end].
        phrases: Rows of (sentence, start, end).
        value: The value that forbids a span: False in a mask, or -inf in scores.
    """
    for sentence, start, end in phrases:
        tables[sentence, :start, start + 1 : end] = value
        tables[sentence, start + 1 : end, end + 1 :] = value


def build_arc_mask(governors: Governors) -> Mask:
    """Build the mask of the arcs of one dependency tree.

    Args:
        governors: The index of each of the n words' governors, or None for the root.

    Returns:
        A mask over [head, dependent], [n + 1, n + 1].
    """
    allowed = np.zeros((len(governors) + 1, len(governors) + 1), dtype=np.bool_)
    allowed[[0 if word is None else word + 1 for word in governors], range(1, len(allowed))] = True
    return allowed


def to_governors(rows: NDArray[np.int64]) -> Governors:
    """Convert rows of the arc scores to word indices.

    Args:
        rows: Each word's governor as a row of `arcs`, where 0 is the root, [word].

    Returns:
        The index of each word's governor, or None for the root.
    """
    return tuple(row - 1 if row else None for row in rows.tolist())


def punctuation_arcs(is_punctuation: ArrayLike) -> Mask:
    """Compute the mask of the arcs that punctuation exclusion allows (Hou & Li, 3.3).

    Treebanks have phrases and sentences that consist only of punctuation. So punctuation may govern punctuation, and
    may be the root if the sentence has no other word. Every bracketing then has at least one choice of heads.

    Args:
        is_punctuation: Whether each word is punctuation, [..., n].

    Returns:
        A mask over [head, dependent], [..., n + 1, n + 1].
    """
    punctuation_mask = np.array(is_punctuation, dtype=np.bool_)  # [..., word]
    allowed = np.ones(
        (*punctuation_mask.shape[:-1], punctuation_mask.shape[-1] + 1, punctuation_mask.shape[-1] + 1), dtype=np.bool_
    )
    allowed[..., 1:, 1:] = ~punctuation_mask[..., None] | punctuation_mask[..., None, :]
    allowed[..., 0, 1:] = ~punctuation_mask | punctuation_mask.all(-1, keepdims=True)
    return allowed
