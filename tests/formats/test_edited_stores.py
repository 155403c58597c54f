"""Stores that a user has sorted, filtered or edited in pandas."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from generated_corpora import generate_parses
from headspan import Corpus, Sentence, Tree, read_corpus, write_corpus
from headspan.corpus import Origin
from headspan.errors import FileError
from headspan.search.groups import RunSums, sum_documents, sum_runs
from support import ROOT

TREE = "(S (NP (PRP It)) (VP (VBD rained)))"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.parquet"


@pytest.fixture
def learners(cli, store, scripted_default_model):
    cli("parse", ROOT / "examples/learners.csv", "-o", store)
    return pd.read_parquet(store)


@pytest.fixture
def scored_records(cli, save_file, store):
    lines = [json.dumps({"id": number, "tree": TREE, "score": number + 2}) + "\n" for number in (1, 2)]
    cli("convert", save_file("scores.jsonl", "".join(lines)), "-o", store)
    return pd.read_parquet(store)


def count_sentences(corpus):
    runs = sum_runs(corpus, np.ones((len(corpus), 1), int), ())
    return [(origin.id, int(sums[0])) for origin, sums in sum_documents(runs)]


@pytest.mark.parametrize("row_group_size", [1, 4, 100])
def test_sorted_store_has_the_same_documents(cli, learners, store, tmp_path, row_group_size):
    def measure_rows(file):
        return sorted(cli("complexity", file, "--format", "csv").out.removeprefix("\ufeff").splitlines())

    expected = measure_rows(store)
    learners.sort_values("text").to_parquet(store, row_group_size=row_group_size)
    cli("convert", store, "-o", copy := tmp_path / "copy.parquet")
    assert len(expected) == 1 + 3 + 1  # the header, the documents and the total
    assert measure_rows(store) == measure_rows(copy) == expected


@pytest.mark.parametrize("row_group_size", [1, 100])
def test_documents_without_first_sentences_stay_separate_despite_equal_ids(learners, store, row_group_size):
    learners[~learners["starts_document"]].assign(id="x").to_parquet(store, row_group_size=row_group_size)
    assert count_sentences(read_corpus(store)) == [("x", 5), ("x", 4), ("x", 2)]


@pytest.mark.usefixtures("learners")
def test_masked_corpus_keeps_its_documents(store):
    corpus = read_corpus(store)
    assert [count for _, count in count_sentences(corpus[~corpus.sentences.starts_document])] == [5, 4, 2]


def test_documents_of_an_unedited_store_are_streamed(store):
    write_corpus(generate_parses(0, 8), store)
    corpus = read_corpus(store)
    runs = iter(sum_runs(corpus, np.ones((len(corpus), 1), int), ()))
    assert next(sum_documents(runs))[0].id == "essay-0"
    assert len(list(runs)) == 6


def test_added_column_may_vary_within_a_document(cli, learners, store):
    learners.assign(parity=learners["sentence"] % 2).to_parquet(store)
    rows = cli("search", "TOP", store, "--by", "parity", "--format", "csv").out.splitlines()[1:]
    assert [row.split(",")[:2] for row in rows[:2]] == [["1", "7"], ["0", "7"]]


def test_added_and_changed_cells_override_exact_columns(scored_records, store):
    scored_records.assign(group=["a", "b"], score=["3", "9"]).to_parquet(store)
    expected = [{"score": 3, "group": "a"}, {"score": "9", "group": "b"}]
    assert [origin.columns for origin in read_corpus(store).origins] == expected


@pytest.mark.parametrize(("ids", "expected"), [(["ann", "bo"], ["ann", "bo"]), (["1,2", "2"], ["1,2", 2])])
def test_numeric_ids_can_be_replaced_with_names(scored_records, store, ids, expected):
    scored_records.assign(id=ids).to_parquet(store)
    assert read_corpus(store).sentences.list_ids() == expected


def test_matches_join_the_store(scored_records, store):
    matches = pd.DataFrame.from_arrow(read_corpus(store).search("NP").to_arrow())
    assert matches.merge(scored_records, on=["file", "id", "sentence"])["id"].tolist() == ["1", "2"]


@pytest.mark.parametrize("name", ["trees.parquet", "trees.csv"])
def test_table_of_trees_is_refused_and_is_read_as_json_lines(learners, tmp_path, name):
    table, file = learners[["id", "level", "tree"]], tmp_path / name
    (table.to_csv if name.endswith(".csv") else table.to_parquet)(file, index=False)
    with pytest.raises(FileError, match=r"the column 'tree' holds bracketed trees, and not text.*JSON lines"):
        read_corpus(file)
    table.to_json(file := tmp_path / "trees.jsonl", orient="records", lines=True)
    assert read_corpus(file).count_matches("NP") == 49


def test_info_reports_failed_sentences(cli, store):
    failed = Sentence(("a",), error="too long")
    write_corpus(Corpus.from_sentences([failed, Sentence.from_tree(Tree.from_string(TREE)), failed]), store)
    assert re.search(r"Failed sentences +2\n", cli("info", store).out)


@pytest.mark.usefixtures("learners")
@pytest.mark.parametrize("name", ["sorted.jsonl", "sorted.conllu"])
def test_sorted_text_store_has_the_same_documents(store, tmp_path, name):
    corpus = read_corpus(store)
    write_corpus(corpus[np.argsort([sentence.text for sentence in corpus])], tmp_path / name)
    assert sorted(count_sentences(read_corpus(tmp_path / name))) == sorted(count_sentences(corpus))


def test_document_continues_in_a_later_unordered_batch():
    origin = Origin("a.txt", number=1, starts_document=True)
    runs = [RunSums(origin, np.array([2])), RunSums(Origin("a.txt", number=9), np.array([3]), is_unordered=True)]
    assert [sums.tolist() for _, sums in sum_documents(runs)] == [[5]]
