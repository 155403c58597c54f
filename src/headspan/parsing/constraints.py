"""Required and forbidden brackets. They condition the model's distribution on the trees that satisfy them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from headspan.binarization import Mask
from headspan.errors import UsageError
from headspan.parsing.options import Constraint
from headspan.trees import Chain, Governors, Span

_NOUN_PHRASE = "NP"  # none of the 24,437 in the Penn Treebank sample's training split is headless

PARENTHESES = {
    form: sign * kind
    for kind, pairs in enumerate(
        [("()", ("-LRB-", "-RRB-")), ("[]", ("-LSB-", "-RSB-")), ("{}", ("-LCB-", "-RCB-"))], 1
    )
    for pair in pairs
    for sign, form in zip((1, -1), pair, strict=True)
}
"""A number for each round, square and curly parenthesis. That of a closing one is the negative of its opening one's."""


class Constraints:
    """The constraints on the tree of one sentence.

    Args:
        required: Brackets that the tree must have, as (start, end) or (start, end, label).
        forbidden: Brackets that it must not have.
        length: The number of words.
        chains: The model's chains of labels.
        avoided: A mask of the spans that are not phrases unless required, [length + 1, length + 1].
        headless: A mask of the same shape, of the spans that are not noun phrases unless required.

    Raises:
        UsageError: A bracket is malformed, out of range or has an unknown label, or two brackets conflict.
    """

    def __init__(
        self,
        required: Iterable[Constraint],
        forbidden: Iterable[Constraint],
        length: int,
        chains: Sequence[Chain],
        avoided: Mask | None = None,
        headless: Mask | None = None,
    ) -> None:
        self.avoided = avoided
        self.required: set[Span] = set()
        self.chains: dict[Span, Mask] = {}  # the allowed chains of each constrained span
        for brackets, is_required in ((required, True), (forbidden, False)):
            for bracket in brackets:
                span, matching = _parse_bracket(bracket, length, chains)
                self.chains[span] = self.chains.get(span, np.True_) & (matching if is_required else ~matching)
                if not self.chains[span].any():
                    reason = "the model knows no phrase that has both" if is_required else "it is required too"
                    raise UsageError(f"the bracket {tuple(bracket)} contradicts another over the same words: {reason}")
                if is_required:
                    self.required.add(span)
        for first, second in combinations(sorted(self.required), 2):
            if first[0] < second[0] < first[1] < second[1]:
                raise UsageError(f"the required brackets {first} and {second} cross, so no tree has both")
        if headless is not None:
            non_noun_chains = np.array([_NOUN_PHRASE not in chain for chain in chains])
            for span in {(start, end) for start, end in np.argwhere(headless).tolist()} - self.required:
                self.chains[span] = self.chains.get(span, np.True_) & non_noun_chains


def _parse_bracket(bracket: object, length: int, chains: Sequence[Chain]) -> tuple[Span, Mask]:
    """Return a bracket's span, and a mask of the `chains` that contain its label."""
    match bracket:
        case (Integral() as start, Integral() as end, *labels) if len(labels) < 2:
            span = int(start), int(end)
        case _:
            raise UsageError(f"a bracket is (start, end) or (start, end, label), but got {bracket!r}")
    if not 0 <= span[0] < span[1] <= length:
        raise UsageError(f"the bracket {span} needs 0 <= start < end <= {length}, which is the number of words")
    matching = np.array([labels[0] in chain if labels else bool(chain) for chain in chains])
    if not matching.any():
        known = " ".join(sorted({label for chain in chains for label in chain}))
        raise UsageError(f"the model has no label for the bracket {(*span, *labels)}; it knows {known}")
    return span, matching


def find_parenthesis_pairs(parentheses: NDArray[np.int8], offsets: NDArray[np.int32]) -> dict[int, list[Span]]:
    """Find the spans that start and end with matching parentheses.

    Args:
        parentheses: Each word's value in `PARENTHESES`, or 0, [word].
        offsets: The index of each sentence's first word, [sentence + 1].

    Returns:
        The spans of each sentence that has any, inner ones first.
    """
    pairs: dict[int, list[Span]] = {}
    stacks: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    if len(rows := parentheses.nonzero()[0]):
        sentences = np.searchsorted(offsets, rows, "right") - 1
        for sentence, index, kind in np.column_stack(
            [sentences, rows - offsets[sentences], parentheses[rows]]
        ).tolist():
            if kind > 0:
                stacks[sentence].append((index, kind))
            elif stacks[sentence] and stacks[sentence][-1][1] == -kind:
                pairs.setdefault(sentence, []).append((stacks[sentence].pop()[0], index + 1))
    return pairs


def find_contradicting_spans(governors: Governors, is_punctuation: Sequence[bool]) -> tuple[Mask, Mask]:
    """Find the spans that conflict with a dependency tree.

    A phrase's words have one governor outside it, and only its head has dependents outside it. If several siblings
    share that governor, the phrase has no head, and so no word may have dependents outside it.

    Args:
        governors: The index of each of the n words' governors, or None for the root.
        is_punctuation: Whether each word is punctuation, which may belong to any phrase.

    Returns:
        Two masks, [n + 1, n + 1]: the spans that can't be phrases, and the other spans that would have no head.
    """
    length = len(governors)
    heads = np.array([-1 if governor is None else governor for governor in governors])
    words, is_word = np.arange(length), ~np.array(is_punctuation)
    first, last = words.copy(), words.copy()  # the extent of each word and its dependents
    np.minimum.at(first, heads[(arcs := is_word & (heads >= 0))], words[arcs])
    np.maximum.at(last, heads[arcs], words[arcs])
    contradicts, headless = np.zeros((2, length + 1, length + 1), np.bool_)
    for start in range(length):
        ends = np.arange(start + 1, length + 1)[:, None]
        is_inside = is_word & (start <= words) & (words < ends)
        is_governed = is_inside & ((heads < start) | (ends <= heads))
        governs = is_inside & ((first < start) | (ends <= last))
        has_two_governors = np.where(is_governed, heads, length).min(1) < np.where(is_governed, heads, -1).max(1)
        is_head = is_governed & (is_governed.sum(1, keepdims=True) == 1)
        contradicts[start, start + 1 :] = has_two_governors | (governs & ~is_head).any(1)
        headless[start, start + 1 :] = is_governed.sum(1) > 1
    return contradicts, headless & ~contradicts
