"""Head finders against CoreNLP's decisions, and on real dependencies."""

import json

import pytest

import headspan
from headspan import heads


@pytest.mark.parametrize("name", ["collins", "modcollins", "chinese", "french", "french_dybro", "negra"])
def test_the_rules_agree_with_corenlp(real_data_directory, name):
    finder, text = heads.rules(name), (real_data_directory / f"conformance/heads/{name}.tsv").read_text("utf-8")
    rows = [line.split("\t") for line in text.splitlines()]
    assert [row for row in rows if finder.head_child(row[0], row[1].split(" ")) != int(row[2])] == []
    assert len(rows) >= 3000


def test_accuracy_on_the_wsj_sample(real_data_directory, cli, tmp_path):
    directory = real_data_directory / "treebanks/en_wsj_sample"
    cli(
        "heads", "train", "--train", directory / "train.mrg", "--deps", directory / "train.ud.conllu", "--out", tmp_path
    )
    command = ["heads", "evaluate", directory / "test.mrg", "--deps", directory / "test.ud.conllu", "--json", "--heads"]
    rules, learned = (json.loads(cli(*command, source).out) for source in ("collins", tmp_path))
    assert round(rules["accuracy"], 2) == 75.28
    assert round(rules["branching_accuracy"], 2) == 69.84
    assert rules["coverage"]["ambiguous_phrases"] == 20
    assert round(learned["lookup"]["branching_accuracy"], 2) == 98.37
    assert learned["branching_accuracy"] >= 98.4


@pytest.mark.parametrize(("alignment", "unaligned"), [("exact", 1618), ("tolerant", 0)])
def test_sequoia_aligns(real_data_directory, alignment, unaligned):
    directory = real_data_directory / "treebanks/fr_sequoia"
    finder = heads.DependencyHeads(directory / "*.conllu", alignment=alignment)
    assert len(list(finder.gold(headspan.read_trees(directory / "*.mrg")))) == 3099
    assert finder.coverage.unaligned_sentences == unaligned


def test_the_dependencies_of_another_split_are_rejected(real_data_directory, cli):
    directory = real_data_directory / "treebanks/en_wsj_sample"
    status, _, err = cli(
        "heads", "evaluate", directory / "test.mrg", "--deps", directory / "dev.conllu", "--heads", "left"
    )
    assert status == 1
    assert "dev.conllu, line 1: this file does not belong to the treebank" in err
