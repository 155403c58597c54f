import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan.trees import build_trees, clean_trees
from headspan.trees.crossing import find_crossing, raise_crossing
from headspan.trees.formats import read_treebank
from headspan.trees.formats.graphs import GraphNode, build_graph_tree, convert_graphs
from headspan.trees.writers import format_brackets


@pytest.fixture(params=[0, 1e9], ids=["compiled", "interpreted"], autouse=True, scope="module")
def _select_kernel_mode(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("headspan.kernels._InterpreterBudget.seconds", request.param)
        yield


@pytest.mark.parametrize(
    ("discbracket", "expected", "is_crossing"),
    [
        ("(S (X (A 0=a) (C 2=c) (D 3=d)) (B 1=b))", "(S (A a) (B b) (X (C c) (D d)))", True),
        ("(S (X (A-HD 0=a) (C 2=c) (D 3=d)) (B 1=b))", "(S (X (A-HD a)) (B b) (C c) (D d))", True),
        ("(S (X (A 0=a) (C 2=c)) (B 1=b))", "(S (X (A a)) (B b) (C c))", True),
        ("(S (B 1=b) (A 0=a))", "(S (A a) (B b))", False),
        ("( (S (X (A 0=a) (C 2=c)) (D 3=d)) (P 1=,))", "( (S (X (A a) (P ,) (C c)) (D d)))", False),
        ("(TOP (ROOT (X (A 0=a) (C 2=c)) (P 1=,)))", "(TOP (ROOT (X (A a) (P ,) (C c))))", False),
        ("(S (X (A 0=a) (C 2=c)) (P 1=,))", "(S (X (A a)) (P ,) (C c))", True),
        ("( (X-1 (A 0=a) (-NONE- 2=*)) (B 1=b) ())", "( (X-1 (A a)) (B b) (-NONE- *))", True),
    ],
)
def test_raise_crossing_as_written(discbracket, expected, is_crossing):
    (batch,) = read_treebank([f"(S (N 0=x) (N 1=y))\n{discbracket}\n\n(N 0=z)\n"], "in")
    assert format_brackets(batch.trees, "as-written") == ["(S (N x) (N y))", expected, "", "(N z)"]
    assert find_crossing(batch.trees).tolist() == [False, is_crossing, False, False]


def test_a_gap_that_cleaning_closes_is_not_raised():
    (batch,) = read_treebank(["(S (X (A 0=a) (C 2=c)) (-NONE- 1=*) (D 3=d))"], "in")
    assert find_crossing(clean_trees(batch.trees)).tolist() == [False]
    assert format_brackets(clean_trees(batch.trees)) == ["(TOP (S (X (A a) (C c)) (D d)))"]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("(S (A 0=a) (B b))", "the word 'b' has no position, though the others have one"),
        ("(S (A 0=a) (B 2=b))", "the word '2=b' is misnumbered: expected each position from 0 to 1 once"),
        ("(S (A 0=a) (B 0=b))", "the word '0=b' is misnumbered: expected each position from 0 to 1 once"),
    ],
)
def test_a_bad_position_invalidates_only_its_tree(tree, message):
    (batch,) = read_treebank([f"(S (B 1=b) (A 0=a))\n{tree}\n(S (C 0=c) (D 1=d))\n"], "in")
    assert {row: str(error) for row, error in batch.errors.items()} == {1: f"in, line 2: {message}"}
    assert format_brackets(batch.trees) == ["(S (A a) (B b))", "", "(S (C c) (D d))"]


def test_continuous_trees_are_returned_unchanged():
    (batch,) = read_treebank(["(S (A 0=a) (B 1=b))"], "in")
    assert raise_crossing(batch.trees) is batch.trees


@given(st.data())
def test_any_graph_keeps_its_words_in_order_and_each_phrase(data):
    phrases, words = [GraphNode("VROOT")], data.draw(st.lists(st.sampled_from(["a", "b", ","]), min_size=1, max_size=9))
    for position, word in enumerate(words):
        parent = data.draw(st.sampled_from(phrases))
        if data.draw(st.booleans()):
            parent.children.append(parent := GraphNode("X", data.draw(st.sampled_from(["HD", "MO"]))))
            phrases.append(parent)
        parent.children.append(GraphNode("T", data.draw(st.sampled_from(["HD", "NK"])), word, position))
    columns = convert_graphs([build_graph_tree(phrases[:1], len(words), "in", 1)])
    (tree,) = build_trees(raise_crossing(clean_trees(columns)))
    assert tree.leaves() == words
    assert len(tree.phrases()) == len(phrases) - 1
