import numpy as np
import pytest

import headspan
from headspan import Tree
from headspan.columns import Strings
from headspan.parsing.user_tokens import _merge_trees
from headspan.trees import TreeColumns, build_trees, clean

OWN_WORDS = "The mill owner didn't know what he'd bring."


@pytest.fixture(scope="module")
def layered_parser(layered_model):
    return headspan.load(layered_model)


def list_brackets(sentence, owners):
    """Return the phrases of `sentence` over the tokens in `owners`, which maps the indices of the words that stay."""
    spans = (
        (phrase.label, [owner for index, owner in owners.items() if phrase.start <= index < phrase.end])
        for phrase in sentence.constituents
    )
    return [(label, tokens[0], tokens[-1] + 1) for label, tokens in spans if tokens]


def test_the_tree_is_that_of_the_properly_cut_sentence(layered_parser):
    proper = layered_parser.parse_tokens(["“", "The", "dog", "barks", ",", "and", "runs", ".", "”"])
    words = ["“The", "dog", "barks,", "and", "runs.”"]
    sentence, owners = layered_parser.parse_tokens(words), {1: 0, 2: 1, 3: 2, 5: 3, 6: 4}
    assert sentence.tree.leaves() == list(sentence.words) == words
    assert sentence.tags == [proper.tags[index] for index in owners]
    assert [(phrase.label, phrase.start, phrase.end) for phrase in sentence.constituents] == list_brackets(
        proper, owners
    )
    assert (sentence.text, sentence.offsets[-1]) == (" ".join(words), (20, 26))


@pytest.mark.parametrize("text", [OWN_WORDS, "Well-known, isn't it?", "Go!", "(It's John's.)"])
def test_both_kinds_of_arcs_form_a_tree_over_the_tokens(layered_parser, text):
    sentence = layered_parser.parse_tokens(text.split())
    for governors in sentence.heads, sentence.ud.governors:
        assert governors.count(None) == 1
        ancestors = list(range(len(sentence.words)))
        for _ in sentence.words:
            ancestors = [None if ancestor is None else governors[ancestor] for ancestor in ancestors]
        assert set(ancestors) == {None}
    assert sentence.ud.relations.count("root") == 1


def test_other_sentences_of_a_batch_are_unchanged(layered_parser):
    others = [["We", "did", "n't", "go", "."], [], ["a", " "]]
    _, *together = layered_parser.parse_tokens_many([OWN_WORDS.split(), *others])
    alone = map(layered_parser.parse_tokens, others)
    assert [(str(each.tree), each.heads, each.ud, each.error) for each in together] == [
        (str(each.tree), each.heads, each.ud, each.error) for each in alone
    ]


def test_the_k_best_trees_are_distinct_and_have_the_tokens(layered_parser):
    sentence = layered_parser.parse_tokens(OWN_WORDS.split(), k_best=6)
    trees = [ranked.tree for ranked in sentence.k_best]
    assert str(clean(trees[0])) == str(sentence.tree)
    assert 1 < len(trees) == len(set(map(str, trees)))
    assert all(tree.leaves() == OWN_WORDS.split() for tree in trees)


def test_tags_and_constraints_refer_to_the_tokens(layered_parser):
    words = ["We", "didn't", "go."]
    assert layered_parser.parse_tokens(words, tags=["A", "B", "C"]).tags == ["A", "B", "C"]
    phrases = layered_parser.parse_tokens(words, required=[(0, 2)]).constituents
    assert (0, 2) in [(phrase.start, phrase.end) for phrase in phrases]


@pytest.mark.usefixtures("scripted_default_model")
def test_a_word_with_its_full_stop_is_not_tagged_as_punctuation(cli, tmp_path):
    (file := tmp_path / "own-words.txt").write_text(f"{OWN_WORDS}\n")
    tree = headspan.Tree.from_string(cli("parse", file, "--input-format", "tokens").out)
    assert tree.leaves() == OWN_WORDS.split()
    assert [tree.tags()[index][:2] for index in (3, 7)] == ["VB", "VB"]


def test_merging_parts_leaves_no_phrase_directly_over_one_of_the_same_label():
    trees = TreeColumns.from_trees([Tree.from_string("(TOP (S (NP (NP (PRP he))) (VP (MD 'd) (VP (VB go)))))")])
    merged = _merge_trees(trees, Strings.from_values(["he'd", None, "go"]), np.array([3], np.int32))
    assert str(*build_trees(merged)) == "(TOP (S (NP (NP (PRP he'd))) (VP (VB go))))"
