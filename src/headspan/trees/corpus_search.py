"""The conventions of CorpusSearch files: `ID` leaves, markup, untagged empty elements, and `word-lemma` leaves.

Translating a tree into the Penn Treebank's conventions loses nothing, so that it can be written back unchanged.
"""

import re
from dataclasses import replace

import numpy as np

from headspan.columns import MISSING, BoolArray, Strings
from headspan.trees.columns import TreeColumns
from headspan.trees.editing import tag_empty_elements
from headspan.trees.labels import EMPTY_TAG, ID_TAG, WRAPPER_LABELS, get_category

IMPLIED_TAG_FEATURE = "implied-tag"
"""The `features` of an empty element whose tag `-NONE-` is not in the file, as in `(C 0)`."""

_MARKUP_LABELS = frozenset({"CODE", "METADATA", "VERSION"})
_EMPTY_ELEMENT = re.compile(r"0|\*(?:[^*]+\*)?(?:[-=]\d+)?")
_COMMENT = re.compile(r"\{[A-Z]+:.*\}")
_LITERAL_TAG = re.compile(r"NUM|CD|CARD|SYM|NFP|PU|FW|LS|\W")  # under which 0 and * are words


def find_id_leaves(trees: TreeColumns) -> BoolArray:
    """Return `[node_count]`, whether each node is an `ID` leaf directly under a root that is a wrapper."""
    if ID_TAG not in trees.labels.vocabulary:
        return np.zeros(len(trees.sizes), bool)
    is_id: BoolArray = trees.labels.apply(ID_TAG.__eq__) & trees.is_leaf
    roots = trees.offsets[trees.sentence_indices[is_id]]
    is_id[is_id] = (trees.parents[is_id] == roots) & trees.labels[roots].apply(WRAPPER_LABELS.__contains__)
    return is_id


def find_named_trees(trees: TreeColumns) -> BoolArray:
    """Return `[sentence_count]`, whether each tree has CorpusSearch's shape: an unlabelled root that ends in `ID`."""
    is_named = trees.lengths > 2
    has_id = find_id_leaves(trees)[trees.offsets[1:][is_named] - 1]
    is_named[is_named] = has_id & trees.labels[trees.offsets[:-1][is_named]].apply("".__eq__)
    return is_named


def find_markup(trees: TreeColumns) -> BoolArray:
    """Return `[node_count]`, whether each node is or is below a `CODE`, `METADATA` or `VERSION` node."""
    is_markup = trees.labels.apply(lambda label: get_category(label) in _MARKUP_LABELS)
    return np.maximum.accumulate(trees.ends * is_markup) > np.arange(len(is_markup))


def find_words(trees: TreeColumns) -> BoolArray:
    """Return `[node_count]`, whether each node is a leaf other than an id, markup, a comment or an empty element."""
    is_empty = trees.words.apply(_EMPTY_ELEMENT.fullmatch) & ~trees.labels.apply(_LITERAL_TAG.match)
    is_other = trees.labels.apply(lambda label: label == ID_TAG or get_category(label) == EMPTY_TAG)
    is_excluded: BoolArray = is_empty | is_other | trees.words.apply(_COMMENT.fullmatch) | find_markup(trees)
    return trees.is_leaf & ~is_excluded


def to_penn_conventions(trees: TreeColumns, *, has_lemmas: bool) -> TreeColumns:
    """Put markup and empty elements under `-NONE-`, so that cleaning removes them.

    Args:
        trees: The trees of a CorpusSearch file, as they are written.
        has_lemmas: Whether leaves are `word-lemma`. The lemmas then move to `lemmas`.
    """
    is_word = find_words(trees)
    if has_lemmas:
        lemmas = trees.words.map(lambda leaf: _split_leaf(leaf)[1])
        words = trees.words.map(lambda leaf: _split_leaf(leaf)[0]).where(is_word, trees.words)
        trees = replace(trees, words=words, lemmas=lemmas.where(is_word & lemmas.apply(bool)))
    is_id = trees.labels.apply(ID_TAG.__eq__) & ~find_markup(trees)
    is_untagged = trees.is_leaf & ~(
        is_word | is_id | trees.labels.apply(lambda label: get_category(label) == EMPTY_TAG)
    )
    if not is_untagged.any():
        return trees
    trees, is_child = tag_empty_elements(trees, is_untagged)
    return replace(trees, features=Strings.repeat(IMPLIED_TAG_FEATURE, len(is_child)).where(is_child))


def find_markup_leaves(trees: TreeColumns) -> BoolArray:
    """Return `[node_count]`, whether each node is markup or a comment that `to_penn_conventions` put under `-NONE-`."""
    if trees.features is None:
        return np.zeros(len(trees.sizes), bool)
    is_markup: BoolArray = trees.features.apply(IMPLIED_TAG_FEATURE.__eq__)
    is_markup[is_markup] = ~trees.words[is_markup].apply(_EMPTY_ELEMENT.fullmatch)
    return is_markup


def from_penn_conventions(trees: TreeColumns, sentence_mask: BoolArray) -> TreeColumns:
    """Undo `to_penn_conventions` in the trees of `sentence_mask`. A lemma that would not read back stays apart."""
    node_mask = np.repeat(sentence_mask, trees.lengths)
    if trees.lemmas is not None:
        leaves = trees.words.combine(trees.lemmas.where(node_mask), _join_leaf)
        is_separate = leaves.codes == MISSING
        trees = replace(trees, words=trees.words.where(is_separate, leaves), lemmas=trees.lemmas.where(is_separate))
    if trees.features is None:
        return trees
    is_child = node_mask & trees.features.apply(IMPLIED_TAG_FEATURE.__eq__) & (trees.parents != MISSING)
    is_child &= trees.sizes[trees.parents] == 2
    # Removing the parent, whose label the child takes, keeps the leaf's position.
    parent_rows = np.arange(len(is_child)) - is_child
    trees = replace(trees, labels=trees.labels[parent_rows], is_head=trees.is_head[parent_rows])
    return trees.select_nodes(~np.roll(is_child, -1))


def _split_leaf(leaf: str) -> tuple[str, str]:
    """Split `word-lemma`, in which both may have hyphens of their own. The lemma is empty if there is none.

    >>> [_split_leaf(leaf) for leaf in ("Hestar-hestur", "e-mails-e-mail", "to-day-today", "---", "3")]
    [('Hestar', 'hestur'), ('e-mails', 'e-mail'), ('to-day', 'today'), ('-', '-'), ('3', '')]
    """
    hyphens = [index for index in range(1, len(leaf) - 1) if leaf[index] == "-"]
    if not hyphens:
        return leaf, ""
    middle = hyphens[len(hyphens) // 2]
    index = middle if leaf[middle + 1].lower() == leaf[0].lower() else hyphens[-1]
    return leaf[:index], leaf[index + 1 :]


def _join_leaf(word: str, lemma: str) -> str | None:
    return leaf if _split_leaf(leaf := f"{word}-{lemma}") == (word, lemma) else None
