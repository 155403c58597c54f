"""English-only patterns and measures refuse the trees of another language."""

import pickle

import pytest

from headspan import HeadspanError, Sentence
from headspan.patterns import as_pattern
from headspan.patterns.index import Index
from headspan.trees import Tree

# Indonesian shares the labels S, NP and VP, so English rules would find clauses in it.
INDONESIAN = "(TOP (S (NP (NNP Ani)) (VP (VBT membaca) (NP (NNO buku))) (PUN .)))"
STRAY_TAG = "(TOP (S (NP (PRP It)) (VP (VBD was) (VP (VBN sold) (NP (NNP$ X))))))"


@pytest.mark.parametrize("command", [["complexity"], ["complexity", "--list", "C"], ["search", "passive", "--count"]])
def test_a_command_names_the_sentence_and_the_reason(cli, tmp_path, command):
    (file := tmp_path / "trees.mrg").write_text(f"{STRAY_TAG}\n{INDONESIAN}\n")
    status, _, err = cli(*command, file, "-o", tmp_path / "counts.csv")
    assert status == 1
    assert "trees.mrg, sentence 2" in err
    assert "is for English alone" in err
    assert not (tmp_path / "counts.csv").exists()


def test_each_way_to_search_refuses():
    tree = Tree.from_string(INDONESIAN)
    for search in (
        Sentence.from_tree(tree).search,
        lambda name: list(Index([tree]).search(name)),
        lambda name: pickle.loads(pickle.dumps(as_pattern(name))).matches(tree),
    ):
        with pytest.raises(HeadspanError, match="the pattern passive is for English alone"):
            search("passive")


def test_a_users_own_patterns_search_any_language(cli, tmp_path):
    (tmp_path / "trees.mrg").write_text(INDONESIAN)
    (tmp_path / "own.toml").write_text('[passive]\npattern = "VP < VBT"\n')
    assert cli("search", "passive", tmp_path / "trees.mrg", "--count", "--patterns", tmp_path / "own.toml").out == "1\n"
