import copy
import dataclasses
import pickle

import pytest
from hypothesis import given

from headspan import HeadspanError, Tree
from headspan.trees import MAX_DEPTH, clean
from support import trees


@given(trees())
def test_what_is_written_reads_back(tree):
    assert Tree.from_string(str(tree)) == tree == clean(tree)


def test_words_that_brackets_cannot_hold_stay_one_leaf():
    tree = Tree("NP", [Tree("NN", word=word) for word in ("f(x)", "brown sugar", "a\nb", "-LRB-")])
    assert Tree.from_string(str(tree)).leaves() == ["f-LRB-x-RRB-", "brown\u00a0sugar", "a\u00a0b", "-LRB-"]


def test_spans_and_chains():
    tree = Tree.from_string("(TOP (S (VP (VB Go) (NP (NP (NN home))))))")
    assert tree.chains() == {(0, 2): ("S", "VP"), (1, 2): ("NP", "NP")}
    assert [(node.label, start, end) for node, start, end in tree.spans()][2:5] == [
        ("VP", 0, 2),
        ("VB", 0, 1),
        ("NP", 1, 2),
    ]


def test_a_shared_subtree_has_a_span_for_each_occurrence():
    phrase = Tree("NP", [Tree("NN", word="a")])
    assert list(Tree("TOP", [phrase, phrase]).chains()) == [(0, 1), (1, 2)]


def test_immutable():
    tree = Tree("NP", [Tree("NN", word="a")])
    assert isinstance(tree.children, tuple)
    with pytest.raises(dataclasses.FrozenInstanceError):
        tree.label = "VP"


@pytest.mark.parametrize("fields", [{"word": ""}, {"word": "a", "children": [Tree("X")]}, {"head_child": 0}])
def test_invalid_nodes_are_rejected(fields):
    with pytest.raises(HeadspanError):
        Tree("NP", **fields)


def test_pickling_keeps_heads_and_confidences():
    tree = Tree("NP", [Tree("DT", word="a"), Tree("NN", word="b")], head_child=1, confidence=0.5)
    copied = pickle.loads(pickle.dumps(tree))
    assert copied == tree
    assert copied.head_child == 1
    assert copied.confidence == 0.5


def test_the_deepest_tree_hits_no_recursion_limit():
    text = "(TOP " + "(X " * (MAX_DEPTH - 1) + "(NN a)" + ")" * MAX_DEPTH
    tree = Tree.from_string(text)
    assert str(clean(tree)) == text
    assert {tree} == {copy.deepcopy(tree), pickle.loads(pickle.dumps(tree))}
    assert len(tree.chains()[0, 1]) == MAX_DEPTH - 1
    with pytest.raises(HeadspanError, match="line 1: this tree is more than 2,000 levels deep"):
        Tree.from_string(f"(X {text})")
