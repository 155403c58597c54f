"""Whole trees' probabilities, the k best and constraints, against every tree of a short sentence."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from headspan import HeadspanError, Parser, Tree
from headspan.corpus.phrases import build_tree
from headspan.parsing.constraints import find_contradicting_spans
from support import RandomModel

LABELS = ((), ("NP",), ("S", "VP"))
WORDS = ["a", ",", "b", "c"]


def enumerate_labelled_trees(model, punctuation):
    """The probability of each tree, as a set of spans with their chains."""
    trees = Counter()
    for (spans, _), weight in model.compute_tree_probabilities(punctuation).items():
        for chains in itertools.product(range(len(LABELS)), repeat=len(spans)):
            labelled = list(zip(spans, chains, strict=True))
            key = frozenset((span, LABELS[chain]) for span, chain in labelled if chain)
            trees[key] += weight * math.prod(model.labels[span][chain] for span, chain in labelled)
    return +trees


@pytest.fixture(scope="module", params=itertools.product(["lex-latent", "con"], [False, True]), ids=str)
def case(request, parser):
    """A parser with random scores, with or without a single top phrase, and the probability of each tree."""
    mode, single_top = request.param
    model = RandomModel(parser.model.config, 4, 1, LABELS, single_top=single_top, mode=mode)
    return Parser(model), enumerate_labelled_trees(model, {2})


def to_key(tree):
    return frozenset(tree.chains().items())


def to_tree(key):
    phrases = {span: [(label, None, ()) for label in chain] for span, chain in key}
    return build_tree([Tree("X", word=word) for word in WORDS], phrases, None)


def test_the_probability_of_a_tree(case):
    parser, expected = case
    sample = list(expected)[::23]
    assert [parser.probability(to_tree(key)) for key in sample] == pytest.approx([expected[key] for key in sample])
    assert parser.probability("(TOP (ZZ (X a) (X ,) (X b) (X c)))") == 0


def test_the_k_best(case):
    parser, expected = case
    sentence = parser.parse_tokens(WORDS, k_best=5)
    actual = {to_key(ranked.tree): ranked.probability for ranked in sentence.k_best}
    assert actual == pytest.approx({key: expected[key] for key in actual})
    assert len(actual) == 5
    assert sentence.k_best[0].tree == sentence.tree


def has_bracket(key, start, end, label=None):
    return any(span == (start, end) and label in (None, *chain) for span, chain in key)


@pytest.mark.parametrize("bracket", [(0, 2), (1, 3, "VP"), (2, 3), (0, 4, "NP"), (1, 4, "S")])
@pytest.mark.parametrize("kind", ["required", "forbidden"])
def test_a_constraint_conditions_the_distribution(case, kind, bracket):
    parser, expected = case
    satisfying = {key: value for key, value in expected.items() if has_bracket(key, *bracket) == (kind == "required")}
    sentence = parser.parse_tokens(WORDS, k_best=3, **{kind: [bracket]})
    assert to_key(sentence.tree) in satisfying
    expected_probabilities = [satisfying[to_key(ranked.tree)] / sum(satisfying.values()) for ranked in sentence.k_best]
    assert [ranked.probability for ranked in sentence.k_best] == pytest.approx(expected_probabilities)


@pytest.mark.parametrize(
    ("brackets", "message"),
    [
        ({"required": [(0, 2), (1, 3)]}, "cross"),
        ({"required": [(0, 2, "NP")], "forbidden": [(0, 2)]}, "contradicts"),
        ({"required": [(0, 2, "NP"), (0, 2, "S")]}, "contradicts"),
        ({"required": [(0, 9)]}, "0, 9"),
        ({"forbidden": [(0, 2, "ZZ")]}, "ZZ"),
        ({"tags": ["X"]}, "one tag"),
        ({"follow": [None, 0, 0, 4]}, "needs a governor"),
    ],
)
def test_unsatisfiable_brackets_are_rejected(case, brackets, message):
    with pytest.raises(HeadspanError, match=message):
        case[0].parse_tokens(WORDS, **brackets)


def test_a_pruned_sentence_keeps_its_required_brackets(parser):
    sentence = parser.parse_tokens(["old", "dog"] * 60, required=[(7, 90, "PP"), (8, 11)], k_best=2)
    for tree in sentence.tree, *(ranked.tree for ranked in sentence.k_best):
        assert "PP" in tree.chains()[7, 90]
        assert (8, 11) in tree.chains()


@pytest.mark.parametrize("decoder", ["mbr", "viterbi"])
@pytest.mark.parametrize("seed", range(8))
def test_a_pair_of_parentheses_is_never_split(parser, decoder, seed):
    words = ["a", "(", "b", "[", "c", "]", "-RRB-", "d", ")"]
    model = RandomModel(parser.model.config, len(words), seed, LABELS, paired_parentheses=True, threshold=0.05)
    sentence = Parser(model, decoder=decoder).parse_tokens(words, k_best=4)
    for tree in sentence.tree, *(ranked.tree for ranked in sentence.k_best):
        for (start, end), (opening, closing) in itertools.product(tree.chains(), [(1, 6), (3, 5)]):
            assert (start <= opening < end) == (start <= closing < end)


def test_a_required_bracket_may_split_parentheses_which_otherwise_has_no_probability(parser):
    paired = Parser(RandomModel(parser.model.config, 4, 0, LABELS, paired_parentheses=True))
    sentence = paired.parse_tokens(["a", "(", "b", ")"], required=[(0, 3)])
    assert (0, 3) in sentence.tree.chains()
    assert paired.probability(sentence.tree) == 0


def is_contradicted(governors, start, end):
    inside = range(start, end)
    governed = [word for word in inside if governors[word] not in inside]
    governing = {governor for word, governor in enumerate(governors) if word not in inside and governor in inside}
    return len({governors[word] for word in governed}) > 1 or bool(
        governing - set(governed if len(governed) == 1 else ())
    )


@pytest.mark.parametrize("seed", range(20))
def test_no_phrase_contradicts_the_dependencies_to_follow_even_if_they_cross(parser, seed):
    draw, governors = random.Random(seed), [None] * 7
    for rank, word in enumerate(order := draw.sample(range(7), 7)):
        governors[word] = draw.choice(order[:rank]) if rank else None
    contradicted = {span for span in itertools.combinations(range(8), 2) if is_contradicted(governors, *span)}
    assert set(map(tuple, np.argwhere(find_contradicting_spans(governors, [False] * 7)[0]).tolist())) == contradicted
    model = RandomModel(parser.model.config, 7, seed, LABELS, single_top=True, threshold=0.05)
    assert contradicted.isdisjoint(Parser(model).parse_tokens(list("abcdefg"), follow=governors).tree.chains())


def test_punctuation_may_go_with_any_phrase():
    governors = [1, None, 3, 1]
    assert find_contradicting_spans(governors, [False] * 4)[0][0, 3]
    assert not find_contradicting_spans(governors, [False, False, True, False])[0][0, 3]
