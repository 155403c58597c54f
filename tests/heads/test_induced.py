import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import HeadspanError, Tree, heads
from headspan.trees import compute_governors
from headspan.trees.dependencies import compute_depths, induce_heads
from support import build_conllu, headed_trees

TREE = Tree.from_string("(TOP (S (NP (DT the) (NN dog)) (VP (VBZ barks) (RB now))))")


def list_head_children(tree):
    return [node.head_child for node, _, _ in tree.phrases()]


@pytest.fixture
def dependencies(tmp_path):
    def finder(*sentences, **options):
        (tmp_path / "deps").write_text("".join(map(build_conllu, sentences)), "utf-8")
        return heads.DependencyHeads(tmp_path / "deps", **options)

    return finder


@given(headed_trees())
def test_heads_round_trip_through_arcs(tree):
    repeated, ambiguous = induce_heads(tree.with_heads(lambda _: None), compute_governors(tree))
    assert list_head_children(repeated) == list_head_children(tree)
    assert ambiguous == 0


def test_a_phrase_with_two_words_governed_from_outside(dependencies):
    finder = dependencies("the/4 dog/3 barks/0 now/3")
    assert list_head_children(*finder.gold([TREE])) == [1, None, 0]
    assert finder.coverage.phrases == 3
    assert finder.coverage.ambiguous_phrases == 1
    assert list_head_children(*finder.mark([TREE])) == [1, 1, 0]  # dog is nearer the root


@pytest.mark.parametrize(
    ("leaves", "sentence", "governors", "is_exact"),
    [
        ("-LRB- 1\\/2 -RRB-", "(/2 1/2/0 )/2", (1, None, 1), True),
        ("do n't go", "2=don't do/3 n't/3 go/0", (2, 2, None), True),
        ("près du lac", "près/0 2=du de/4 le/4 lac/1", (None, 2, 0), False),
        ("Quant_au chat dort", "Quant/5 2=au à/4 le/4 chat/1 dort/0", (2, 0, None), False),
        ("part parce_qu' il pleut", "part/0 parce/5 qu'/2 il/5 pleut/1", (None, 3, 3, 0), False),
        ("50 000 chats", "50\u00a0000/2 chats/0", (2, 0, None), False),
        ("a colour of the sky", "a/2 color/0 of/5 the/5 sky/2", (1, None, 4, 4, 1), False),
    ],
)
def test_alignment(dependencies, leaves, sentence, governors, is_exact):
    tree = Tree("TOP", [Tree("X", word=word) for word in leaves.split()])
    for alignment, expected in [("tolerant", governors), ("exact", governors if is_exact else None)]:
        assert [arcs for _, arcs in heads.with_arcs(dependencies(sentence, alignment=alignment), [tree])] == [expected]


@given(st.data())
def test_any_two_tokenizations_of_a_text_give_a_tree(tmp_path_factory, data):
    arcs = compute_governors(data.draw(headed_trees()))
    text = "ab" * len(arcs)
    boundaries = [0, *sorted(data.draw(st.sets(st.integers(1, len(text) - 1)))), len(text)]
    tree = Tree("TOP", [Tree("X", word=text[start:end]) for start, end in itertools.pairwise(boundaries)])
    file = tmp_path_factory.mktemp("cuts") / "deps"
    file.write_text(build_conllu(" ".join(f"ab/{0 if head is None else head + 1}" for head in arcs)))
    ((_, governors),) = heads.with_arcs(heads.DependencyHeads(file), [tree])
    assert governors.count(None) == 1
    assert min(compute_depths(governors)) == 0


def test_a_sentence_that_does_not_align_is_kept_and_counted(dependencies):
    quoted = Tree.from_string("(TOP (S (`` ``) (NN dog) (VBZ barks)))")
    finder = dependencies("the/2 dog/3 barks/0 now/3", "dog/2 barks/0")
    assert list(map(list_head_children, finder.mark([TREE, quoted]))) == [[1, 1, 0], [1]]
    assert finder.notes()[0].startswith("1 of 2 sentences, with 1 phrases: the words differ")
    assert list(map(list_head_children, finder.gold([TREE, quoted]))) == [[1, 1, 0], [None]]


@pytest.mark.parametrize(
    ("trees", "matching_count", "mismatched_count", "message"),
    [
        (2, 1, 0, "deps: this file does not belong to the treebank: it ends after 1 sentences"),
        (1, 2, 0, "deps, line 6: .* it has another sentence here, but there are only 1 trees"),
        (1, 0, 1, "deps, line 1: .* sentence 1 is 'il pleut sur Lyon', but that tree has 'the dog barks now'"),
        (30, 20, 10, "deps, line 101: .* sentence 21 is"),
    ],
)
def test_dependencies_of_another_treebank_are_rejected(dependencies, trees, matching_count, mismatched_count, message):
    finder = dependencies(
        *["the/2 dog/3 barks/0 now/3"] * matching_count, *["il/2 pleut/0 sur/4 Lyon/2"] * mismatched_count
    )
    with pytest.raises(HeadspanError, match=message):
        list(finder.mark([TREE] * trees))


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("the/2 dog/_ barks/0 now/3", "line 2: column 7 must be the head, a number from 0 to 4, but is _"),
        ("the/2 dog/9 barks/0 now/3", "line 2: .* but is 9"),
        ("the/2 dog/1 barks/0 now/3", "line 1: .* cycle"),
    ],
)
def test_dependencies_that_do_not_form_a_tree_are_rejected(dependencies, sentence, message):
    with pytest.raises(HeadspanError, match=message):
        list(dependencies(sentence).mark([TREE]))


def test_accuracy(cli, tmp_path):
    (tmp_path / "trees").write_text(f"{TREE}\n{TREE}\n(TOP (NP (NN dog)) (. .))")
    sentences = ["the/2 dog/3 barks/0 now/3", "the/4 dog/3 barks/0 now/3", "dog/0 ./1"]
    (tmp_path / "deps").write_text("".join(map(build_conllu, sentences)))
    command = ["heads", "evaluate", tmp_path / "trees", "--deps", tmp_path / "deps", "--heads", "right"]
    report = json.loads(cli(*command, "--json").out)
    assert (report["accuracy"], report["branching_accuracy"]) == pytest.approx((100 * 4 / 6, 100 * 3 / 5))
    assert {label: row["branching_accuracy"] for label, row in report["by_parent"].items()} == {
        "S": 100,
        "VP": 0,
        "NP": 100,
    }
    _, out, err = cli(*command)
    assert out.splitlines()[2].split() == ["Branching", "5", "60.00"]
    assert "1 of 8 phrases: several words are governed from outside, so left out" in err
