"""Matching a dependency tree's words to a constituency tree's (Qi et al., C.1)."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Literal, NamedTuple

from headspan.trees import AnySentence, Governors, unescape
from headspan.trees.dependencies import compute_depths, iterate_tokens

Alignment = Literal["exact", "tolerant"]

_JOINERS = re.compile(r"[\s_]+")
_QUOTES = str.maketrans(dict.fromkeys("“”„«»‘’‚'`", '"'))
_MIN_SIMILARITY = 0.5
_MIN_EQUAL_WORD_RATIO = 0.8


class Overlap(NamedTuple):
    """The correspondence between two tokenizations of one text.

    Attributes:
        word_leaves: For each word of the dependency tree, the leaf in which it starts.
        first_leaves: For each leaf, the leaf in which the token that contains its start begins.
    """

    word_leaves: list[int]
    first_leaves: list[int]


def align_tokens(leaves: Sequence[str], sentence: AnySentence, alignment: Alignment) -> Governors | None:
    """Transfer a dependency tree's arcs to the leaves of a constituency tree.

    Args:
        leaves: The words of the constituency tree.
        sentence: The dependency tree.
        alignment: `exact` requires equal words after escapes such as `-LRB-` are undone. `tolerant` requires the same
            text in any tokenization, or the same number of words with few differences in spelling.

    Returns:
        The governor of each leaf, or None if the words don't match.
    """
    if tuple(leaves) == sentence.words or list(map(unescape, leaves)) == list(map(unescape, sentence.words)):
        return sentence.governors
    if alignment == "exact":
        return None
    if overlap := find_overlap(leaves, sentence):
        return _project_governors(overlap, sentence.governors)
    keys, word_keys = list(map(_normalize_word, leaves)), list(map(_normalize_word, sentence.words))
    if len(keys) == len(word_keys) and sum(map(str.__eq__, keys, word_keys)) >= _MIN_EQUAL_WORD_RATIO * len(keys):
        return sentence.governors
    return None


def find_overlap(leaves: Sequence[str], sentence: AnySentence) -> Overlap | None:
    """Match the words of a dependency tree to leaves, by character offsets.

    Args:
        leaves: The words of the constituency tree.
        sentence: The dependency tree.

    Returns:
        The correspondence, or None if the two have different texts.
    """
    keys = list(map(_normalize_word, leaves))
    for multiword in ({}, sentence.multiword):
        tokens = [(form, len(indices)) for form, indices in iterate_tokens(sentence.words, multiword)]
        if "".join(keys) == "".join(token_keys := [_normalize_word(token) for token, _ in tokens]):
            leaf_starts, token_starts = (
                list(accumulate(map(len, tokenization[:-1]), initial=0)) for tokenization in (keys, token_keys)
            )
            token_leaves = [bisect_right(leaf_starts, start) - 1 for start in token_starts]
            return Overlap(
                [leaf for leaf, (_, size) in zip(token_leaves, tokens, strict=True) for _ in range(size)],
                [token_leaves[bisect_right(token_starts, start) - 1] for start in leaf_starts],
            )
    return None


def is_similar(leaves: Sequence[str], sentence: AnySentence) -> bool:
    """Return whether the texts of `leaves` and `sentence` have a similarity ratio of at least `_MIN_SIMILARITY`."""
    leaf_text, sentence_text = ("".join(map(_normalize_word, words))[:300] for words in (leaves, sentence.words))
    return SequenceMatcher(None, leaf_text, sentence_text, autojunk=False).ratio() >= _MIN_SIMILARITY


def _normalize_word(word: str) -> str:
    text = unicodedata.normalize("NFKC", unescape(word)).casefold().translate(_QUOTES)
    return _JOINERS.sub("", text) or "_"


def _project_governors(overlap: Overlap, governors: Governors) -> Governors:
    """Project arcs onto another tokenization of the same text.

    A leaf that contains several words takes the governor of the word nearest the root. A leaf that continues a word
    depends on the leaf in which that word starts.
    """
    word_leaves, projected = overlap.word_leaves, list[int | None](overlap.first_leaves)
    depth = compute_depths(governors)
    for word in sorted(range(len(governors)), key=lambda word: (depth[word], word), reverse=True):
        governor = governors[word]
        projected[word_leaves[word]] = None if governor is None else word_leaves[governor]
    return tuple(projected)
