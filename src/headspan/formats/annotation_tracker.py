"""Detection of the source files that have no function tags, or mark no heads."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from headspan.columns import BoolArray, Strings
from headspan.corpus import Corpus
from headspan.trees import TreeColumns, get_category, get_function_tags
from headspan.trees.labels import WRAPPER_LABELS

_CLAUSE_CATEGORIES = frozenset({"S", "SINV", "SQ", "IP", "SENT"})
_MAX_TINY_FILE_NODES = 2000


class AnnotationTracker:
    """Sets `lacks_function_tags` and `lacks_heads` on the consecutive batches of one stream.

    A sentence lacks an annotation if it has phrases but no confidences, and its file has not shown that annotation so
    far. A tiny file without a subject may have had nothing to annotate, so it lacks only what all other files lack.
    """

    def __init__(self) -> None:
        self._function_tags = _FileEvidence(_find_tagged_phrases)
        self._heads = _FileEvidence(lambda trees: trees.is_head)

    def flag_batch(self, corpus: Corpus) -> Corpus:
        """Return `corpus` with the two columns. A column that would be false throughout is None."""
        trees, files = corpus.trees, corpus.sentences.files
        is_checked = _find_trees_with_phrases(trees)
        if trees.confidences is not None:
            is_checked &= trees.count_by_sentence(~np.isnan(trees.confidences)) == 0
        sentences = replace(
            corpus.sentences,
            lacks_function_tags=self._function_tags.find_lacking(trees, files, is_checked),
            lacks_heads=self._heads.find_lacking(trees, files, is_checked),
        )
        return replace(corpus, sentences=sentences)


class _FileEvidence:
    """The files that have shown one annotation, and those that have been found to lack it."""

    def __init__(self, find_annotated_nodes: Callable[[TreeColumns], BoolArray]) -> None:
        self._find_annotated_nodes = find_annotated_nodes
        self._annotated_files, self._lacking_files = set[str](), set[str]()

    def find_lacking(self, trees: TreeColumns, files: Strings, is_checked: BoolArray) -> BoolArray | None:
        """Return which of the `is_checked` sentences lack the annotation, or None if none does."""

        def list_files(mask: BoolArray) -> set[str]:
            return set(files[mask & is_checked].compact().vocabulary)

        if not (pending := list_files(is_checked) - self._annotated_files):
            return None
        self._annotated_files |= list_files(trees.count_by_sentence(self._find_annotated_nodes(trees)) > 0)
        pending -= self._annotated_files
        if self._annotated_files and (undecided := pending - self._lacking_files):
            node_counts = np.bincount(files.codes, trees.lengths)
            is_conclusive = (node_counts[files.codes] > _MAX_TINY_FILE_NODES) | _find_trees_with_subjects(trees)
            pending -= undecided - list_files(is_conclusive)
        self._lacking_files |= pending
        return files.apply(pending.__contains__) & is_checked if pending else None


def _find_tagged_phrases(trees: TreeColumns) -> BoolArray:
    has_tags: BoolArray = trees.labels.apply(lambda label: bool(get_function_tags(label)))
    return has_tags & ~trees.is_leaf


def _find_trees_with_phrases(trees: TreeColumns) -> BoolArray:
    has_tree, phrase_counts = trees.lengths > 0, trees.lengths - trees.leaf_counts
    root_labels = trees.labels[trees.offsets[:-1][has_tree]]
    phrase_counts[has_tree] -= root_labels.apply(lambda label: get_category(label) in WRAPPER_LABELS)
    return phrase_counts > 0


def _find_trees_with_subjects(trees: TreeColumns) -> BoolArray:
    """Return which trees have an NP directly under a clause, which a treebank with function tags would tag."""
    categories = trees.labels.map(get_category)
    is_in_clause = categories.apply(_CLAUSE_CATEGORIES.__contains__)[trees.parents] & (trees.parents >= 0)
    return trees.count_by_sentence(is_in_clause & categories.apply("NP".__eq__)) > 0
