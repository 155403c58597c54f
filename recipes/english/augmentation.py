"""Data augmentation for informal text: upper case, lower case, no final full stop, and run-on sentences."""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from headspan.trees import ROOT_LABEL, UD, Tree, get_category
from headspan.trees.labels import EMPTY_TAG

UPPER, LOWER, NO_STOP, RUN_ON = 0.015, 0.05, 0.08, 0.12
"""The probability of each augmentation, for a sentence to which it applies."""

_MAX_CLAUSE_LENGTH = 12
_INDEX = re.compile(r"(?<=.-)(?=\d+$)")


class TrainingSentence(NamedTuple):
    """A tree, which may have empty elements, and any annotation of its words in Universal Dependencies."""

    tree: Tree
    ud: UD | None = None
    lemmas: Sequence[str | None] | None = None
    features: Sequence[str | None] | None = None

    @property
    def words(self) -> list[str]:
        return [leaf.word or "" for leaf in _list_words(self.tree)]


def augment_sentences(sentences: Iterable[TrainingSentence], seed: int) -> Iterator[TrainingSentence]:
    """Apply random augmentations.

    Args:
        sentences: The trees, with optional UD annotation.
        seed: The random seed.

    Yields:
        The sentences. A run-on sentence replaces two of the input.
    """
    draw_uniform, pending = random.Random(seed).random, None
    for sentence in sentences:
        if pending and _is_short_clause(sentence.tree):
            sentence, pending = _concatenate_sentences(pending, sentence), None
        elif not pending and _is_short_clause(sentence.tree) and draw_uniform() < RUN_ON:
            pending = sentence
            continue
        is_lower = draw_uniform() < LOWER
        if draw_uniform() < (0.6 if is_lower else NO_STOP):
            sentence = _remove_final_stop(sentence)
        if is_lower or draw_uniform() < UPPER:
            sentence = sentence._replace(tree=_convert_case(sentence.tree, str.lower if is_lower else str.upper))
        yield sentence
    yield from [pending] if pending else []


def _list_words(tree: Tree) -> list[Tree]:
    return [leaf for leaf in tree.preterminals() if leaf.label != EMPTY_TAG]


def _is_short_clause(tree: Tree) -> bool:
    top = tree.children[0]
    is_clause = len(tree.children) == 1 and get_category(top.label) == "S" and top.children[-1].word == "."
    return is_clause and 2 < len(_list_words(tree)) <= _MAX_CLAUSE_LENGTH


def _remove_final_stop(sentence: TrainingSentence) -> TrainingSentence:
    (top, *others), ud, last = sentence.tree.children, sentence.ud, len(sentence.words) - 1
    if others or not last or top.is_preterminal or top.children[-1].label != "." or (ud and last in ud.governors):
        return sentence
    tree = Tree(ROOT_LABEL, [Tree(top.label, top.children[:-1])])
    morphology = (column and column[:-1] for column in (sentence.lemmas, sentence.features))
    return TrainingSentence(tree, ud and UD(*(column[:-1] for column in ud)), *morphology)


def _concatenate_sentences(first: TrainingSentence, second: TrainingSentence) -> TrainingSentence:
    first, second = _remove_final_stop(first), _remove_final_stop(second)
    first_leaf = _list_words(second.tree)[0]
    is_name = first_leaf.word == "I" or first_leaf.label.startswith("NNP")
    following = second.tree if is_name else _convert_case(second.tree, str.lower, only=first_leaf)
    tree = Tree(ROOT_LABEL, [Tree("S", [*first.tree.children, *_shift_indices(following).children])])
    if not (first.ud and second.ud):
        return TrainingSentence(tree)
    root, offset = first.ud.governors.index(None), len(first.ud.governors)
    governors = tuple(root if governor is None else governor + offset for governor in second.ud.governors)
    relations = tuple("parataxis" if relation == "root" else relation for relation in second.ud.relations)
    ud = UD(*map(tuple.__add__, first.ud, (second.ud.upos, governors, relations)))
    lemmas = (*(first.lemmas or [None] * offset), *(second.lemmas or [None] * len(governors)))
    features = (*(first.features or [""] * offset), *(second.features or [""] * len(governors)))
    return TrainingSentence(tree, ud, lemmas, features)


def _shift_indices(tree: Tree) -> Tree:
    """Put `10` before each index, so that no other short sentence has it."""

    def shift_node(node: Tree, children: list[Tree]) -> Tree:
        word = _INDEX.sub("10", node.word or "") if node.label == EMPTY_TAG else node.word
        return Tree(_INDEX.sub("10", node.label), children, word)

    return tree.fold(shift_node)


def _convert_case(tree: Tree, case: Callable[[str], str], only: Tree | None = None) -> Tree:
    def convert_node(node: Tree, children: list[Tree]) -> Tree:
        if node.word is None:
            return Tree(node.label, children)
        is_unchanged = node.label in ("CODE", "-LRB-", "-RRB-", EMPTY_TAG) or (only is not None and node is not only)
        return node if is_unchanged else Tree(node.label, word=case(node.word))

    return tree.fold(convert_node)
