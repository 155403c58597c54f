"""Trees in which only some phrases have a marked head."""

import json
from dataclasses import replace

import pytest

from headspan import Corpus, read_corpus, write_corpus
from headspan.errors import UsageError
from headspan.trees import UD

TREE = "(TOP (S (NP (ART Der) (NN Hund)) (VP-HD (ADV oft) (VVFIN-HD bellt))))\n"
PATTERN = "__ <# (__ < __)"


@pytest.fixture
def corpus(save_file):
    return read_corpus(save_file("partial.mrg", TREE))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet", "a.conllu"])
def test_partial_heads_are_stored(corpus, tmp_path, name):
    ud = UD(("DET", "NOUN", "ADV", "VERB"), (1, 3, 3, None), ("det", "nsubj", "advmod", "root"))
    write_corpus(Corpus.from_sentences([replace(corpus[0], ud=ud)]), tmp_path / name)
    actual = read_corpus(tmp_path / name)
    assert [phrase.tree.head_child for phrase in actual[0].constituents] == [1, None, 1]
    assert actual.count_matches(PATTERN) == corpus.count_matches(PATTERN) > 0


def test_conllu_refuses_partial_heads_without_ud(corpus, tmp_path):
    with pytest.raises(UsageError, match="CoNLL-U needs heads"):
        write_corpus(corpus, tmp_path / "a.conllu")


@pytest.mark.parametrize(
    ("head_children", "message"),
    [([0], "has 1 items for 4 phrases"), ([0, 2, 0, 0], "has 2 for a phrase with 2 children"), (3, "wrong type")],
)
def test_malformed_head_children_fail_their_record(corpus, tmp_path, head_children, message):
    write_corpus(corpus, file := tmp_path / "a.jsonl")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"head_children": head_children}))
    assert message in read_corpus(file)[0].error


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_refusal_names_the_store_and_the_original_file(save_file, tmp_path, name):
    write_corpus(read_corpus(save_file("bare.mrg", TREE.replace("-HD", ""))), tmp_path / name)
    with pytest.raises(UsageError, match=rf"{name} \(stored from .*bare.mrg, sentence 1\): the pattern has a head"):
        read_corpus(tmp_path / name).search(PATTERN)
