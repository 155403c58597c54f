"""Treebanks as they are distributed, against copies that were converted by other code."""

import json

import conllu
import pytest

from headspan import head_finder, read_trees
from headspan.trees import read_entries


def assert_equal_to_copies(entries, directory, split, indices):
    copies = list(read_trees(directory / f"{split}.mrg"))
    dependencies = conllu.parse((directory / f"{split}.conllu").read_text("utf-8"))
    head_count = 0
    for entry, index in zip(entries, indices, strict=True):
        assert entry.tree.leaves() == copies[index].leaves(), entry.location
        if entry.raised:
            continue
        assert entry.tree == copies[index], entry.location
        heads = [word["head"] - 1 for word in dependencies[index]]
        for node, start, end in entry.tree.phrases():
            if node.head_child is not None:  # the word that is governed from outside must lie in that child
                start_of_head = start + sum(len(child.leaves()) for child in node.children[: node.head_child])
                inside = range(start_of_head, start_of_head + len(node.children[node.head_child].leaves()))
                assert any(heads[word] not in range(start, end) for word in inside), entry.location
                head_count += 1
    assert head_count > len(entries) / 2


@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_sinica(real_data_directory, split):
    directory = real_data_directory / "treebanks/zh_sinica"
    entries = list(read_entries(directory / f"{split}.sinica"))
    assert_equal_to_copies(entries, directory, split, range(len(entries)))


def test_the_sinica_sample_is_a_subset_of_the_converted_trees(real_data_directory):
    known = set(read_trees(real_data_directory / "treebanks/zh_sinica/*.mrg"))
    assert [tree in known for tree in read_trees(real_data_directory / "treebanks/native/sinica")] == [True] * 200


def test_tiger_xml(real_data_directory):
    assert_equal_to_copies(
        list(read_entries(real_data_directory / "treebanks/native/pcc")),
        real_data_directory / "treebanks/de_pcc",
        "test",
        range(15),
    )


def test_alpino_xml(real_data_directory):
    entries = list(read_entries(real_data_directory / "treebanks/native/alpino/*.xml"))
    words = [tree.leaves() for tree in read_trees(real_data_directory / "treebanks/nl_alpino/train.mrg")]
    assert_equal_to_copies(
        entries,
        real_data_directory / "treebanks/nl_alpino",
        "train",
        [words.index(entry.tree.leaves()) for entry in entries],
    )


def test_export(real_data_directory):
    first, *others = read_entries(real_data_directory / "treebanks/native/alpino/alpinosample.export")
    clause = first.tree.children[0].children[2]
    assert len(others) == 2
    assert len(first.tree.leaves()) == 30
    assert clause.children[clause.head_child].word == "staat"


def test_ccg_against_binarized_trees(real_data_directory, cli, tmp_path):
    trees = list(read_trees(real_data_directory / "treebanks/native/ccg"))
    assert len(trees) == 10
    assert trees[0].leaves()[:2] == ["Pierre", "Vinken"]
    assert trees[0].children[0].label == "S[dcl]"
    cli(
        "binarize",
        real_data_directory / "treebanks/en_wsj_sample/train.mrg",
        "--heads",
        "collins",
        "-o",
        tmp_path / "binary",
    )
    result = json.loads(
        cli("compare", "ccg", tmp_path / "binary", real_data_directory / "treebanks/native/ccg", "--json").out
    )
    assert result["sentences"] == 8
    assert result["derivations"] == 10
    assert round(result["f1"]) == 56  # C&C attaches full stops low


def test_the_malformed_tree_can_be_skipped(real_data_directory, caplog):
    file = real_data_directory / "treebanks/native/masc/lw1.mrg"
    trees = sum(line.startswith("(") for line in file.read_text("utf-8").splitlines())
    assert len(list(read_trees(file, skip_bad=True, clean=False))) == trees - 1
    assert caplog.text.count("left out") == caplog.text.count("line 403") == 1


def test_three_column_dependencies(real_data_directory):
    directory = real_data_directory / "treebanks/native/wsj_sample"
    finder = head_finder(directory / "wsj_0003.dp")
    assert len(list(finder.mark(read_trees(directory / "wsj_0003.mrg")))) == finder.coverage.sentences == 30
    assert finder.coverage.unaligned_sentences == 0
