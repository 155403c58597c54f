"""The Penn Treebank's tags, which identify the trees that rules for English apply to."""

import numpy as np

from headspan.columns import BoolArray
from headspan.errors import UsageError
from headspan.trees.columns import TreeColumns
from headspan.trees.labels import get_category

_TAG_LIST = """
CC CD DT EX FW IN JJ JJR JJS LS MD NN NNS NNP NNPS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH VB VBD VBG VBN VBP VBZ
WDT WP WP$ WRB . , : " `` '' # $ -LRB- -RRB- -NONE- ADD AFX AUX AUXG BES GW HVS HYPH NFP XX
"""
PENN_TAGS = frozenset(_TAG_LIST.split())


class LanguageError(UsageError):
    """Rules for English were applied to a tree of another language."""


def is_penn_tag(tag: str) -> bool:
    """Return whether `tag`, without any suffix, is in the Penn Treebank's tag set."""
    return get_category(tag) in PENN_TAGS


def find_non_penn_trees(trees: TreeColumns) -> BoolArray:
    """Return `[sentence_count]`: whether over half of a tree's tags, and two different ones, are not Penn's.

    A treebank may have a stray tag, and other tag sets share a few with the Penn Treebank by chance.
    """
    is_other = trees.labels.apply(lambda tag: not is_penn_tag(tag)) & trees.is_leaf
    other_counts = trees.count_by_sentence(is_other)
    if not (is_non_penn := 2 * other_counts > trees.leaf_counts).any():
        return is_non_penn
    tags = trees.labels[is_other].map(get_category).deduplicate().codes
    sentences = trees.sentence_indices[is_other]
    has_two_tags = np.zeros(len(trees), bool)
    has_two_tags[sentences[1:][(tags[1:] != tags[:-1]) & (sentences[1:] == sentences[:-1])]] = True
    return is_non_penn & has_two_tags
