"""Function tags, UD and the single top phrase, from the training files to the parses."""

import json

import pytest
import torch

import headspan
from headspan import HeadspanError, Tree
from headspan.layers import FunctionTags
from headspan.training import batches
from headspan.training.dataset import Dataset
from headspan.training.objectives import compute_losses
from headspan.training.trainer import Trainer
from headspan.trees import AnnotatedSentence
from support import FEW_DEPENDENCIES, FEW_TREES, TAGGED_TREES, build_ud_conllu

WORDS = ["The", "old", "dog", "barks", "loudly", "at", "night", "."]


@pytest.fixture
def read_dataset(tiny_settings, tmp_path):
    """A function that writes texts to files, and reads them as a dataset."""

    def write_and_read(*trees, deps=None, **changes):
        files = [tmp_path / f"{index}.mrg" for index in range(len(trees))]
        for file, text in zip(files, trees, strict=True):
            file.write_text(text)
        if deps is not None:
            (tmp_path / "deps").write_text(deps)
            changes["deps"] = tmp_path / "deps"
        return Dataset.read(tiny_settings(tmp_path / "out", train=files, **changes))

    return write_and_read


def test_function_tags_are_separate_from_the_labels(layered_model):
    sentence = headspan.load(layered_model).parse_tokens(WORDS)
    assert str(sentence) == FEW_TREES.splitlines()[0]
    assert {phrase.text: phrase.functions for phrase in sentence.constituents if phrase.functions} == {
        "The old dog": ("SBJ",),
        "at night": ("TMP",),
    }


def test_function_tags_are_part_of_the_labels_with_keep_function_tags(layered_model):
    sentence = headspan.load(layered_model, keep_function_tags=True).parse_tokens(WORDS)
    assert str(sentence) == TAGGED_TREES.splitlines()[0].replace("-1", "")


@pytest.mark.parametrize("sketch", FEW_DEPENDENCIES)
def test_ud_is_learned_with_a_tree_or_without(layered_model, sketch):
    tokens = headspan.load(layered_model).parse_tokens([item.split("/")[0] for item in sketch.split()]).tokens
    actual = (
        f"{token.text}/{token.upos}/{0 if token.ud_head is None else token.ud_head + 1}/{token.deprel}"
        for token in tokens
    )
    assert " ".join(actual) == sketch


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_evaluate_scores_conllu(cli, layered_model, tmp_path, flags):
    (gold := tmp_path / "gold.conllu").write_text(build_ud_conllu([FEW_DEPENDENCIES[0].replace("amod", "nmod")]))
    result = json.loads(cli("evaluate", gold, "--model", layered_model, "--json", *flags).out)
    assert [result[name] for name in ("upos", "uas", "las")] == [100, 100, 87.5]


def test_a_model_without_ud_cannot_be_scored_on_conllu(cli, get_trained_model, annotated_data):
    assert (
        "has no Universal Dependencies"
        in cli("evaluate", annotated_data["dev_deps"], "--model", get_trained_model()).err
    )


def test_a_sentence_trains_only_the_layers_that_it_is_annotated_for(read_dataset, tiny_settings, tmp_path):
    dataset = read_dataset(
        TAGGED_TREES.splitlines()[0], FEW_TREES.splitlines()[2], deps=build_ud_conllu(FEW_DEPENDENCIES[2:])
    )
    trainer = Trainer(tiny_settings(tmp_path), dataset, torch.device("cpu"))

    def compute_batch_losses(*sentences):
        return {
            name: loss.item()
            for name, loss in compute_losses(trainer.model, trainer.batches.build_batch(sentences)).items()
        }

    individual = [compute_batch_losses(index) for index in range(3)]
    assert list(map(list, individual)) == [["bracket", "label", "tag", "function"], ["bracket", "label", "tag"], ["ud"]]
    batched = compute_batch_losses(2, 0, 1)
    assert batched == pytest.approx({name: sum(loss.get(name, 0) for loss in individual) for name in batched}, rel=1e-4)


@pytest.mark.parametrize("cache_bytes", [0, 1000])
def test_sentences_whose_arrays_are_not_cached_have_the_same_losses(
    read_dataset, tiny_settings, tmp_path, monkeypatch, cache_bytes
):
    dataset = read_dataset(TAGGED_TREES, deps=build_ud_conllu())

    def compute_batch_losses():
        trainer = Trainer(tiny_settings(tmp_path), dataset, torch.device("cpu"))
        return compute_losses(trainer.model, trainer.batches.build_batch(range(len(dataset.examples))))

    expected = compute_batch_losses()
    monkeypatch.setattr(batches, "_MAX_CACHE_BYTES", cache_bytes)
    assert compute_batch_losses() == expected


def test_dependencies_join_the_tree_that_has_their_words(read_dataset):
    examples = read_dataset(FEW_TREES, deps=build_ud_conllu()).examples
    assert [(bool(example.forest), bool(example.ud)) for example in examples] == [(1, 1)] * 2 + [(1, 0)] * 3 + [(0, 1)]


def test_the_dependencies_of_held_out_trees_are_held_out_too(read_dataset):
    trees = "".join(FEW_TREES.splitlines(keepends=True)[:2])
    dataset = read_dataset(trees, deps=build_ud_conllu(), dev=[])
    assert tuple(dataset.dev[0].tree.leaves()) not in [example.words for example in dataset.examples]


@pytest.mark.parametrize(("xpos", "tags"), [("NN", ["NN", "NN"]), ("Subst", None)])
def test_xpos_trains_tags_only_in_the_trees_scheme(read_dataset, xpos, tags):
    deps = f"1\tx\t_\tNOUN\t{xpos}\t_\t2\tcompound\t_\t_\n2\ty\t_\tNOUN\t{xpos}\t_\t0\troot\t_\t_\n"
    assert read_dataset(FEW_TREES, deps=deps).examples[-1].tags == tags


@pytest.mark.parametrize(("deps", "message"), [("", "holds no sentences"), (FEW_TREES, "line 1: this is not CoNLL-U")])
def test_invalid_dependencies_are_reported(read_dataset, deps, message):
    with pytest.raises(HeadspanError, match=f"deps.*{message}"):
        read_dataset(FEW_TREES, deps=deps)


def test_a_head_mark_is_not_a_function_tag(read_dataset):
    assert read_dataset("(S (NP (NN a)) (VP-HD (VB b)))\n").layers.functions is None


def test_a_tag_belongs_to_one_bracket_of_a_chain():
    chains = Tree.from_string("(S-NOM-SBJ (S (VP (VB go))))").chains()
    layer = FunctionTags.from_examples([AnnotatedSentence("", 0, None, forms=("go",), functions=chains)])
    assert layer.classes == (("S", 0, "NOM"), ("S", 0, "SBJ"))


@pytest.mark.parametrize(("rootless_count", "single_top"), [(1, True), (5, False)])
def test_the_single_top_phrase_is_learned_from_the_treebank(read_dataset, rootless_count, single_top):
    trees = "(TOP (S (NN a) (. .)))\n" * 30 + "(TOP (S (NN a)) (. .))\n" * rootless_count
    assert read_dataset(trees).layers.labels.single_top is single_top
