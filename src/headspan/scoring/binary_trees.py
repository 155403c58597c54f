"""The agreement of two binarizations (Qi et al., C.4), and of a binarization with CCG derivations (C.6)."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, zip_longest

from headspan.binarization.groups import is_group
from headspan.errors import FileError, UsageError
from headspan.scoring.counting import Counts
from headspan.scoring.dropins import JpEvalb
from headspan.trees import AnnotatedSentence, Span, Tree, TreeColumns, unescape
from headspan.trees.formats.ccg import is_type_raising

_Bracket = tuple[str, int, int]
_Spine = tuple[_Bracket, frozenset[Span]]
"""A treebank's phrase, and the spans of the `@X` nodes that binarize it."""


@dataclass(frozen=True)
class BinarizationAgreement:
    """The agreement between two binarizations of one treebank.

    `f1` is over all brackets, and `group_f1` over the `@X` nodes only. A wide phrase has more than two children.
    """

    sentences: int
    f1: float
    group_f1: float
    spine_identity: float
    wide_spine_identity: float
    phrases: int
    wide_phrases: int


def compare_binarizations(
    first: Iterable[AnnotatedSentence], second: Iterable[AnnotatedSentence]
) -> BinarizationAgreement:
    """Measure the agreement between two binarizations of the same trees (Qi et al., C.4).

    Raises:
        FileError: If a tree is not binary, or if the two sides have different sentences.
        UsageError: If neither side has an `@X` node.
    """
    brackets, groups, spines, wide_spines = Counts(), Counts(), Counts(), Counts()
    for left, right in zip_longest(first, second):
        if left is None or right is None:
            extra = left or right
            raise FileError(extra.file, extra.line, "this tree has no partner, as the other file has ended")
        if left.tree.leaves() != right.tree.leaves():
            raise FileError(right.file, right.line, f"the words of this tree differ from those at {left.location}")
        trees = _get_binary_tree(left), _get_binary_tree(right)
        tree_brackets = [[(node.label, start, end) for node, start, end in tree.phrases()] for tree in trees]
        tree_spines = [_list_spines(tree) for tree in trees]
        brackets += _count_overlap(*tree_brackets)
        groups += _count_overlap(*([bracket for bracket in side if is_group(bracket[0])] for side in tree_brackets))
        spines += _count_overlap(*tree_spines)
        wide_spines += _count_overlap(*([spine for spine in side if spine[1]] for side in tree_spines))
    if not groups.gold + groups.test:
        raise UsageError("neither side has an @X node, so there are no binarizations to compare")
    identities = spines.recall, wide_spines.recall
    return BinarizationAgreement(brackets.sentences, brackets.f1, groups.f1, *identities, spines.gold, wide_spines.gold)


def _get_binary_tree(sentence: AnnotatedSentence) -> Tree:
    """Return the tree of `sentence`, or raise `FileError` if it is not binary."""
    if wide := next((node for node in sentence.tree.nodes() if len(node.children) > 2), None):
        message = f"this tree is not binary, as its {wide.label} has {len(wide.children)} children"
        raise FileError(sentence.file, sentence.line, f"{message}; convert it with `headspan binarize`")
    return sentence.tree


def _count_overlap(first: Iterable[object], second: Iterable[object]) -> Counts:
    left, right = Counter(first), Counter(second)
    return Counts(sentences=1, matched=(left & right).total(), gold=left.total(), test=right.total())


def _list_spines(tree: Tree) -> list[_Spine]:
    spines, positions = [], count()

    def visit_node(node: Tree, children: list[tuple[Span, list[Span]]]) -> tuple[Span, list[Span]]:
        """Return the span of `node`, and the spans of the `@X` nodes below it that belong to an ancestor."""
        if node.is_preterminal:
            return (start := next(positions), start + 1), []
        span, groups = (
            (children[0][0][0], children[-1][0][1]),
            [group for _, child_groups in children for group in child_groups],
        )
        if is_group(node.label):
            return span, [*groups, span]
        if groups or not node.is_wrapper:
            spines.append(((node.label, *span), frozenset(groups)))
        return span, []

    tree.fold(visit_node)
    return spines


@dataclass(frozen=True)
class CcgOverlap:
    """The agreement between binary trees and CCG derivations.

    `sentences` counts the `trees` that have a derivation with the same words.
    """

    sentences: int
    trees: int
    derivations: int
    precision: float
    recall: float
    f1: float


def compare_with_ccg(trees: Iterable[AnnotatedSentence], derivations: Iterable[AnnotatedSentence]) -> CcgOverlap:
    """Score `trees` against the `derivations` with the same words, by JP-EVALB and without labels or type raising.

    Raises:
        FileError: If a tree is not binary.
        UsageError: If no derivation has the words of any tree.
    """
    by_words: defaultdict[tuple[str, ...], deque[Tree]] = defaultdict(deque)
    for sentence in derivations:
        by_words[_list_words(_get_binary_tree(sentence))].append(sentence.tree)
    derivation_count, tree_count, gold, test = sum(map(len, by_words.values())), 0, [], []
    for sentence in trees:
        tree_count += 1
        if partners := by_words.get(_list_words(_get_binary_tree(sentence))):
            gold.append(_simplify_tree(partners.popleft()))
            test.append(_simplify_tree(sentence.tree))
    if not gold:
        raise UsageError(
            f"none of the {derivation_count:,} derivations has the words of one of the {tree_count:,} trees"
        )
    scores = JpEvalb().score_trees(TreeColumns.from_trees(gold), TreeColumns.from_trees(test)).to_dict()["all"]
    return CcgOverlap(
        len(gold), tree_count, derivation_count, scores["precision"], scores["recall"], scores["f1"] or 0.0
    )


def _list_words(tree: Tree) -> tuple[str, ...]:
    return tuple(map(unescape, tree.leaves()))


def _simplify_tree(tree: Tree) -> Tree:
    """Remove type raising, and label every phrase `nt`."""

    def simplify_node(node: Tree, children: list[Tree]) -> Tree:
        if node.word:
            return Tree(node.label, word=unescape(node.word))
        return children[0] if is_type_raising(node) else Tree(node.label if node.is_wrapper else "nt", children)

    return tree.fold(simplify_node)
