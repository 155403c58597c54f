import numpy as np
import pytest

from headspan import Tree
from headspan.models import read_config
from headspan.models.grammar import Grammar
from headspan.trees import TreeColumns

CHAINS, TAGS = ((), ("NP",), ("S", "VP"), ("NP-SBJ",), ("ZZ",)), ("DT", "NN", "VB", "XX")


def count_grammar(*trees):
    return Grammar.from_trees(TreeColumns.from_trees(map(Tree.from_string, trees)))


def test_adjacent_children_are_counted_without_function_tags():
    grammar = count_grammar("(TOP (NP-SBJ (DT a) (NN b)))", "(TOP (NP (NN b)))")
    assert grammar.counts == {
        "NP": {"": {"DT": 1, "NN": 1}, "DT": {"NN": 1}, "NN": {"": 2}},
        "TOP": {"": {"NP": 2}, "NP": {"": 2}},
    }


def test_an_unattested_pair_of_children_is_penalized_but_possible():
    grammar = count_grammar(*["(TOP (S (VP (VB go) (NP (DT a) (NN b)))))"] * 50)
    scores = grammar.compute_scores(CHAINS, TAGS)
    (determiner, noun, _, _), phrase = scores.tag_symbols, scores.transitions[scores.chain_symbols[1, 1]]
    assert phrase[determiner, noun] == 0 > phrase[noun, determiner]
    assert np.isfinite(scores.transitions).all()
    assert scores.chain_symbols[1].tolist() == scores.chain_symbols[3].tolist()


def test_a_unary_chain_is_scored_by_its_branches():
    attested, unattested = (
        count_grammar(*[tree] * 50).compute_scores(CHAINS, TAGS).chain_scores[2]
        for tree in ("(TOP (S (VP (VB go))))", "(TOP (S (NP (NN we)) (VP (VB go))))")
    )
    assert attested == 0 > unattested


def test_a_small_treebank_weighs_as_much_as_the_large_one_that_it_is_merged_with():
    large, small = count_grammar(*["(TOP (NP (NN a)))"] * 30), count_grammar("(TOP (NP (DT a)))")
    assert small.merge_counts(large).counts["NP"][""] == {"DT": 30, "NN": 30}


@pytest.mark.parametrize("name", ["S", "TOP"])
def test_training_stores_the_grammar_of_its_trees(get_trained_model, name):
    assert "" in read_config(get_trained_model()).grammar.counts[name]
