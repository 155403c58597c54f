"""The decoders against enumeration, on random scores."""

import itertools
from collections import Counter

import numpy as np
import pytest

from headspan import HeadspanError, Parser, Tree
from headspan.models.grammar import Grammar
from headspan.trees import TreeColumns
from support import RandomModel

LABELS = ((), ("NP",), ("S", "VP"), ("VP",), ("NP", "NP"))
THRESHOLD = 0.4
WORDS = ("a", ",", "b", "c", "d")


@pytest.fixture(params=itertools.product(["lex-latent", "con"], [False, True], range(4)), ids=str)
def case(request, parser):
    """The parse by each decoder, each derivation with its probability, and the label probabilities."""
    mode, single_top, seed = request.param
    model = RandomModel(parser.model.config, 5, seed, LABELS, single_top=single_top, mode=mode, threshold=THRESHOLD)
    return (
        lambda name: Parser(model, decoder=name).parse_tokens(WORDS),
        model.compute_tree_probabilities({2}),
        model.labels,
    )


def list_brackets(chain):
    return [(label, chain[:depth].count(label)) for depth, label in enumerate(chain)]


def compute_confidences(probabilities, labels):
    expected = Counter()
    for (spans, _), probability in probabilities.items():
        for span, (index, chain) in itertools.product(spans, enumerate(LABELS)):
            expected.update({(span, bracket): probability * labels[span][index] for bracket in list_brackets(chain)})
    return expected


def get_arcs(sentence):
    return {(0 if head is None else head + 1, word) for word, head in enumerate(sentence.heads or [], 1)}


def test_viterbi_gives_the_best_derivation_with_its_best_labels(case):
    decode, probabilities, labels = case
    spans, arcs = max(probabilities, key=probabilities.get)
    sentence = decode("viterbi")
    assert sentence.tree.chains() == {span: LABELS[labels[span].argmax()] for span in spans if labels[span].argmax()}
    assert get_arcs(sentence) == arcs


def test_mbr_gives_the_highest_gain_and_then_the_best_heads(case):
    decode, probabilities, labels = case
    expected, sentence = compute_confidences(probabilities, labels), decode("mbr")

    def gain(span, chain):
        return sum(expected[span, bracket] - THRESHOLD for bracket in list_brackets(chain))

    def best_gain(span):
        return max(gain(span, chain) for chain, probability in zip(LABELS, labels[span], strict=True) if probability)

    best = max(sum(map(best_gain, spans)) for spans, _ in probabilities)
    chains = sentence.tree.chains()
    assert sum(gain(*item) for item in chains.items()) == pytest.approx(best)
    assert (
        get_arcs(sentence) == max((tree for tree in probabilities if tree[0] >= set(chains)), key=probabilities.get)[1]
    )


@pytest.mark.parametrize("name", ["mbr", "viterbi"])
def test_a_confidence_is_the_probability_of_that_bracket(case, name):
    decode, probabilities, labels = case
    expected, sentence = compute_confidences(probabilities, labels), decode(name)
    expected_confidences = [
        expected[span, bracket] for span, chain in sentence.tree.chains().items() for bracket in list_brackets(chain)
    ]
    assert [constituent.confidence for constituent in sentence.constituents] == pytest.approx(expected_confidences)


@pytest.mark.parametrize("name", ["mbr", "viterbi"])
def test_the_decoded_tree_leads_a_list_that_is_ordered_by_score(parser, name):
    for seed in range(8):
        model = RandomModel(parser.model.config, 5, seed, LABELS, threshold=THRESHOLD)
        plain, sentence = (Parser(model, decoder=name).parse_tokens(WORDS, k_best=k) for k in (0, 6))
        scores = [ranked.score for ranked in sentence.k_best]
        assert plain.tree == sentence.tree == sentence.k_best[0].tree
        assert len({ranked.tree for ranked in sentence.k_best}) == 6
        assert scores == sorted(scores, reverse=True)


def test_a_grammar_replaces_unattested_phrases_and_constraints_still_hold(parser):
    treebank = TreeColumns.from_trees([Tree.from_string("(TOP (NP (X a) (X b) (X c)))")] * 1000)
    grammar = Grammar.from_trees(treebank).model_copy(update={"weight": 1.0})
    for seed in range(8):
        model = RandomModel(parser.model.config, 5, seed, LABELS[:2], single_top=True, grammar=grammar, threshold=0.1)
        assert len(Parser(model, decoder="mbr").parse_tokens(WORDS).constituents) > 1
        assert Parser(model).parse_tokens(WORDS).tree.chains() == {(0, 5): ("NP",)}
        assert (1, 3) in Parser(model).parse_tokens(WORDS, required=[(1, 3)]).tree.chains()


def test_the_decoder_grammar_is_refused_without_one(parser):
    with pytest.raises(HeadspanError, match="needs a model that has a grammar"):
        Parser(RandomModel(parser.model.config, 5, 0, LABELS), decoder="grammar")


def test_unlikely_phrases_fill_a_list_for_which_too_few_survive(parser):
    model = RandomModel(parser.model.config, 1, 0, LABELS, single_top=True)
    model._logits[0, 1] = np.log([0.5, 0.9, 0.09, 0.009, 0.001])
    sentence = Parser(model).parse_tokens(["a"], k_best=4)
    assert sentence.tree == sentence.k_best[0].tree == Parser(model).parse_tokens(["a"]).tree
    assert {ranked.tree.chains()[0, 1] for ranked in sentence.k_best[2:]} == set(LABELS[3:])
    assert [ranked.score > -50 for ranked in sentence.k_best] == [True, True, False, False]
