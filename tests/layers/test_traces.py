"""The trace layer, from the training files to each output."""

import json
import re

import numpy as np
import pytest

import headspan
from generated_corpora import generate_treebank
from headspan.columns import Strings
from headspan.layers import NetworkScores, Traces
from headspan.parsing.user_tokens import _merge_trees
from headspan.training import train
from headspan.training.dataset import Dataset
from headspan.trees import AnnotatedSentence, Tree, TreeColumns, build_trees, clean
from headspan.trees.annotated import GoldTraces
from headspan.trees.traces import TracedTrees, list_gold_traces
from support import FEW_TREES

TREES = [
    "(TOP (S (NP-SBJ-1 (PRP She)) (VP (VBD tried) (S (NP-SBJ (-NONE- *PRO*-1)) (VP (TO to) (VP (VB mend) "
    "(NP (DT the) (NN net)))))) (. .)))",
    "(TOP (NP (NP (DT the) (NN net)) (SBAR (WHNP-1 (-NONE- 0)) (S (NP-SBJ (NNS pears)) (VP (VBP mend) "
    "(NP (-NONE- *T*-1)))))))",
    "(TOP (S (NP-SBJ (NNS Apples)) (VP (VBP grow))))",
]
TEXT = "".join(f"{tree}\n" for tree in TREES)
WORDS = [clean(Tree.from_string(tree)).leaves() for tree in TREES]


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    (file := tmp_path_factory.mktemp("traces") / "traced.mrg").write_text(TEXT)
    return file


@pytest.fixture(scope="module")
def model(tiny_settings, treebank):
    train(
        tiny_settings(
            out := treebank.parent / "model", train=[treebank] * 12, dev=treebank, epochs=4, tokenizer="english"
        )
    )
    return out


@pytest.fixture
def parse(cli, model, tmp_path):
    (tokens := tmp_path / "tokens.txt").write_text("".join(f"{' '.join(words)}\n" for words in WORDS))
    return lambda *flags: cli("parse", tokens, "--input-format", "tokens", "--model", model, *flags)


def test_a_parse_has_the_traces_of_the_treebank(model):
    sentences = list(headspan.load(model).parse_tokens_many(WORDS))
    assert [str(sentence.tree_with_traces) for sentence in sentences] == TREES
    assert [sentence.tree for sentence in sentences] == [clean(Tree.from_string(tree)) for tree in TREES]
    assert [(trace.kind, trace.position, trace.antecedent.text) for trace in sentences[0].traces] == [
        ("*PRO*", 2, "She")
    ]


def test_brackets_have_traces_only_on_request(parse):
    assert parse().out == "".join(f"{clean(Tree.from_string(tree))}\n" for tree in TREES)
    assert parse("--traces", "--keep-function-tags").out == TEXT
    assert "(S (NP-1 (PRP She)) (VP (VBD tried) (S (NP-SBJ (-NONE- *PRO*-1))" in parse("--traces").out


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("pretty", "▲"), ("svg", 'data-is="arrow"'), ("latex", r"\draw[->]"), ("export", "*T*-1"), ("psd", "*T*-1")],
)
def test_other_formats_have_traces_only_on_request(parse, output_format, expected):
    assert expected in parse("--traces", "--format", output_format).out
    assert not re.search(r"NONE|\*|-1\b.*she", parse("--format", output_format).out)


def test_another_head_finder_leaves_the_traces(parse):
    marked = parse("--traces", "--keep-function-tags", "--heads", "collins", "--mark-heads").out
    assert marked.replace("-HD", "") == TEXT
    assert "(VP-HD (VBP-HD mend) (NP (-NONE- *T*-1)))" in marked


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_patterns_see_the_traces_of_stored_parses(cli, parse, tmp_path, suffix):
    assert parse("-o", store := tmp_path / f"out.{suffix}").status == 0
    pattern = r"SBAR < /^WHNP-(\d+)$/#1%i << (VP < (NP < (-NONE- < /^\*T\*-(\d+)$/#1%i)))"
    assert cli("tregex", "-C", pattern, store).out == "1\n"
    assert cli("search", pattern, store, "--as-written", "--count").out.split()[-1] == "1"
    assert cli("search", "VP < NP", store, "--count").out.split()[-1] == "1"


def test_an_exported_model_finds_the_same_traces(cli, model, treebank, tmp_path):

    assert cli("export", model, "--out", tmp_path / "exported", "--calibrate", treebank).status == 0
    sentences = headspan.load(tmp_path / "exported").parse_tokens_many(WORDS)
    assert [str(sentence.tree_with_traces) for sentence in sentences] == TREES


def test_kept_trees_keep_their_own_traces_or_else_get_the_models(cli, model, get_trained_model, tmp_path):
    edited = TEXT.replace("*PRO*", "*").replace("(WHNP-1 (-NONE- 0)) ", "").replace(" (NP (-NONE- *T*-1))", "")
    (traced := tmp_path / "traced.mrg").write_text(edited)
    (plain := tmp_path / "plain.mrg").write_text(cli("convert", traced, "--keep-function-tags").out)
    flags = "--keep-trees", "--traces", "--keep-function-tags", "--model"
    assert cli("parse", traced, plain, *flags, model).out == edited + TEXT
    assert cli("parse", traced, *flags, get_trained_model()).out == edited


def test_a_trace_loses_its_index_if_its_antecedent_is_merged_into_another_token():
    trees = TreeColumns.from_trees([Tree.from_string("(S (NP-1 (PRP I)) (VP (VBP 'm) (NP (-NONE- *-1))))")])
    merged = _merge_trees(trees, Strings.from_values([None, "I'm"]), np.array([2]))
    assert str(build_trees(merged, "as-written")[0]) == "(S (VP (VBP I'm) (NP (-NONE- *))))"


def test_evaluate_scores_traces(cli, model, treebank):
    result = json.loads(cli("evaluate", treebank, "--model", model, "--traces", "--json").out)
    assert (result["empty_f1"], result["antecedent_f1"], result["gold_traces"], result["f1"]) == (100, 100, 3, 100)


def test_traces_are_refused_where_they_cannot_be_given(cli, parse, get_trained_model, treebank):
    for command in (["parse", "--text", "Apples"], ["draw", "--text", "Apples"], ["evaluate", treebank]):
        result = cli(*command, "--traces", "--model", get_trained_model())
        assert result.status != 0
        assert "needs a model with a trace layer" in result.err
    assert "conllu has no room for --traces" in parse("--traces", "--format", "conllu").err


def test_a_word_that_the_caller_tags_as_empty_stays_a_word(model):
    sentence = headspan.load(model).parse_tokens(WORDS[0], tags=["-NONE-", *"ABCDEF"])
    assert (sentence.tree.leaves(), sentence.traces) == (WORDS[0], [])


def test_each_file_supervises_only_what_it_annotates(tiny_settings, model, tmp_path):
    texts = {"indexed": TEXT, "unindexed": re.sub(r"-\d", "", TEXT), "plain": FEW_TREES}
    files = [tmp_path / name for name in texts]
    for file, text in zip(files, texts.values(), strict=True):
        file.write_text(text)

    def read_supervision(**settings):
        examples = Dataset.read(tiny_settings(tmp_path / "out", train=files, **settings)).examples
        return [example.traces and example.traces.has_indices for example in examples]

    assert read_supervision() == [True] * 3 + [False] * 3 + [None] * 5
    assert read_supervision(teacher=str(model)) == [True] * 3 + [False] * 3 + [True] * 5
    assert read_supervision(trace_weight=0) == [None] * 11


@pytest.mark.parametrize("seed", range(3))
def test_any_scores_give_one_antecedent_for_each_index_and_keep_the_plain_tree(seed):
    gold = generate_treebank(seed, 200).traced_trees
    layer = Traces.from_examples(AnnotatedSentence("", 0, None, traces=traces) for traces in list_gold_traces(gold))
    plain = TracedTrees.from_plain_trees(generate_treebank(seed + 10, 30).cleaned_trees).write_indices("function-tags")
    generator = np.random.default_rng(seed)

    def classify_randomly(name, rows):
        return generator.normal(0, 3, (len(rows), len(layer.define_scorers()[name].classes))).astype(np.float32)

    traced = layer.add_traces(NetworkScores([], {}, classify_randomly), plain, np.arange(len(plain)))
    trees = build_trees(traced, "as-written")
    assert [clean(tree, keep_function_tags=True) for tree in trees] == build_trees(plain, "as-written")
    link_count = 0
    for text in map(str, trees):
        indices = re.findall(r"-NONE- \S+-(\d+)\)", text)
        assert sorted(re.findall(r"\([A-Z-]+-(\d+) ", text)) == sorted(set(indices))
        link_count += len(indices)
    assert link_count > 10


@pytest.mark.parametrize(("gap_probability", "expected_kinds"), [(0.2, ["0", "*T*"]), (0.01, ["0"])])
def test_a_filler_gets_a_gap_unless_every_slot_is_improbable(gap_probability, expected_kinds):
    gold = TracedTrees.from_brackets(TREES[1:2])
    layer = Traces.from_examples([AnnotatedSentence("", 0, None, traces=list_gold_traces(gold)[0])])
    assert layer.fillings == ("", "(WHNP (-NONE- 0))", "(NP (-NONE- *T*))")

    def classify(name, rows):
        if name == "antecedents":
            return np.zeros((len(rows), 1), np.float32)
        is_filler_slot = rows[:, 1:2] == 2  # its preceding word is the second
        return np.log(np.where(is_filler_slot, [0.1, 0.9, 1e-9], [1 - gap_probability, 1e-9, gap_probability]))

    plain = TracedTrees.from_plain_trees(gold.remove_traces()).write_indices("function-tags")
    traced = layer.add_traces(NetworkScores([], {}, classify), plain, np.arange(1))
    assert TracedTrees.from_indices(traced).list_traces().kinds.to_list() == expected_kinds


def test_a_treebank_without_indices_gives_empty_elements_without_antecedents(tiny_settings, tmp_path):
    (file := tmp_path / "unindexed.mrg").write_text(unindexed := re.sub(r"-\d", "", TEXT))
    train(tiny_settings(tmp_path / "out", train=[file] * 12, dev=file, epochs=4))
    sentences = headspan.load(tmp_path / "out").parse_tokens_many(WORDS)
    assert [str(sentence.tree_with_traces) for sentence in sentences] == unindexed.splitlines()


def test_merging_keeps_the_indices_of_the_source_models_symbols():
    source, new = (
        Traces.from_examples([AnnotatedSentence("", 0, None, traces=GoldTraces(tree))]) for tree in TREES[:2]
    )
    merged = new.merge_classes(source)
    assert merged.symbols[: len(source.symbols)] == source.symbols
    assert set(merged.symbols) == {*source.symbols, *new.symbols}
    assert merged.fillings == (*source.fillings, *new.fillings[1:])
    assert merged.get_vocabularies() == {"Traces": ["*PRO*", "*T*", "0"]}
