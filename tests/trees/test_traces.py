import re

import numpy as np
import pytest

from generated_corpora import generate_treebank
from headspan.corpus import Corpus, Sentence
from headspan.errors import UsageError
from headspan.formats import read_corpus, write_corpus
from headspan.trees import Tree, TreeColumns, clean
from headspan.trees.traces import insert_empty_nodes
from headspan.trees.writers import format_brackets

RELATIVE = (
    "( (NP (NP (DT the) (NN book)) (SBAR (WHNP-7 (-NONE- 0)) (S (NP-SBJ-4 (PRP she)) (VP=3 (VBD promised) "
    "(S (NP-SBJ (-NONE- *PRO*-4)) (VP (TO to) (VP (VB write) (NP (-NONE- *T*-7))))))))))"
)
RENUMBERED = RELATIVE.replace("( (", "(TOP (").replace("-7", "-1").replace("-4", "-2").replace("=3", "")


def read_sentence(text):
    return Corpus.from_trees([Tree.from_string(text)])[0]


def list_links(sentence):
    return [(trace.kind, trace.position, trace.antecedent and trace.antecedent.text) for trace in sentence.traces]


def test_a_gold_sentence_lists_its_traces():
    sentence = read_sentence(RELATIVE)
    operator, subject, gap = sentence.traces
    assert (operator.kind, operator.label, operator.position, operator.antecedent) == ("0", "WHNP", 2, None)
    assert (subject.kind, subject.label, subject.functions, subject.position) == ("*PRO*", "NP", ("SBJ",), 4)
    assert subject.antecedent is sentence.constituents[4]
    assert (subject.antecedent.text, subject.parent.text, gap.parent.text) == ("she", "to write", "write")
    filler = gap.antecedent
    assert (filler.label, filler.start, filler.end, filler.text, filler.parent.label) == ("WHNP", 2, 2, "", "SBAR")
    assert str(sentence.tree_with_traces) == RENUMBERED
    assert sentence.tree == clean(Tree.from_string(RELATIVE))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(S (NP (NN a)) (VP (VB b) (NP (-NONE- *-1))))", [("*", 2, None)]),
        ("(S (NP-1 (NN a)) (NP-1 (NN b)) (VP (VB c) (NP-1 (-NONE- *-1))))", [("*", 3, "b")]),
        ("(S (PP (-NONE- *ICH*-12)) (VB a) (PP-12 (IN b)) (NP-2 (NN c)))", [("*ICH*", 0, "b")]),
        ("(S-1 (NN a) (PRN (VB b) (S (-NONE- *T*-1))))", [("*T*", 2, "a b")]),
        ("(S (CC-1 not) (NN a) (CC (-NONE- *ICH*-1)))", [("*ICH*", 2, "not")]),
        ("(SBAR (-NONE- *0*) (S (VB a)))", [("0", 0, None)]),
        ("(S (VB a))", []),
    ],
)
def test_unusual_indices_have_at_most_one_antecedent(text, expected):
    sentence = read_sentence(text)
    assert list_links(sentence) == expected
    assert Corpus.from_sentences([sentence])[0] == sentence == Sentence.from_json(sentence.to_json())


def test_an_index_does_not_reach_into_another_sentence():
    texts = ["(S (NP-1 (NN a)) (VB b))", "(S (NP (-NONE- *-1)) (VB c))"]
    assert list(map(list_links, Corpus.from_trees(map(Tree.from_string, texts)))) == [[], [("*", 0, None)]]


def test_star_leaves_and_corpus_search_elements_are_traces_but_markup_is_not(tmp_path):
    (tmp_path / "keyaki.mrg").write_text("(IP-MAT (NP-SBJ *pro*) (VB iku))\n")
    (trace,) = read_corpus(tmp_path / "keyaki.mrg", remove_star_leaves=True)[0].traces
    assert (trace.kind, trace.label, trace.functions) == ("*pro*", "NP", ("SBJ",))
    (tmp_path / "old.psd").write_text(
        "( (CP (CODE <P_1>) (WNP-1 (WPRO who)) (C 0) (IP (NP *T*-1) (VBD left))) (ID A,1))"
    )
    assert list_links(read_corpus(tmp_path / "old.psd")[0]) == [("0", 1, None), ("*T*", 1, "who")]


@pytest.mark.parametrize("seed", range(3))
def test_each_index_has_one_antecedent_and_removing_traces_gives_the_plain_tree(seed):
    corpus = generate_treebank(seed, 40)
    assert (corpus.traced_trees.antecedents >= 0).sum() > 5
    for sentence, text in zip(corpus, corpus.traced_trees.format_brackets(), strict=True):
        assert clean(Tree.from_string(text)) == sentence.tree
        label_indices = re.findall(r"\([A-Z-]+-(\d+) ", text)
        assert sorted(label_indices) == sorted(set(re.findall(r"-NONE- \S+-(\d+)\)", text)))


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_stores_keep_the_traces_of_treebanks_and_parses(tmp_path, suffix):
    treebank = generate_treebank(0)
    for corpus in (treebank, Corpus.from_sentences(treebank)):
        write_corpus(corpus, file := tmp_path / f"out.{suffix}")
        assert list(read_corpus(file)) == list(treebank)
        assert read_corpus(file).count_matches("-NONE-", as_written=True) == len(treebank.traced_trees.elements) > 0


def test_the_table_describes_each_trace():
    table = Corpus.from_trees([Tree.from_string(RELATIVE)]).to_arrow()
    names = ["trace_kinds", "trace_labels", "trace_positions", "antecedent_labels", "antecedent_starts"]
    assert [table[name].to_pylist()[0] for name in [*names, "antecedent_ends"]] == [
        ["0", "*PRO*", "*T*"],
        ["WHNP", "NP-SBJ", "NP"],
        [2, 4, 6],
        [None, "NP-SBJ", "WHNP"],
        [None, 2, 2],
        [None, 3, 2],
    ]


@pytest.mark.parametrize("edited", ["(TOP (NP (-NONE- *) (NN a)))", "(TOP (NP", "(A a) (B b)"])
def test_an_edited_tree_with_traces_is_refused(edited):
    with pytest.raises(UsageError, match="tree_with_traces"):
        Sentence.from_dict(read_sentence(RELATIVE).to_dict() | {"tree_with_traces": edited})


def test_an_earlier_store_keeps_its_column_named_traces(tmp_path):
    (tmp_path / "old.jsonl").write_text('{"tree": "(S (VB go))", "traces": "many"}\n')
    assert read_corpus(tmp_path / "old.jsonl").origins[0].columns == {"input_traces": "many"}


def test_insertions_at_one_position_follow_the_nesting_of_their_parents():
    trees = TreeColumns.from_trees(map(Tree.from_string, ["(S (VP (VB a)) (NN b))", "(S (VB c))"]))
    forests = TreeColumns.from_trees(Tree.from_string(f"(X (-NONE- {kind}))") for kind in "pqrs")
    traced = insert_empty_nodes(trees, forests, np.array([0, 1, 4, 0]), np.array([3, 3, 5, 4]))
    assert format_brackets(traced.trees) == [
        "(S (VP (VB a) (X (-NONE- q))) (X (-NONE- p)) (NN b) (X (-NONE- s)))",
        "(S (X (-NONE- r)) (VB c))",
    ]
