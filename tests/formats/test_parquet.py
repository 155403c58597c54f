"""The Parquet store, as headspan and other programs read and write it."""

import json
import pickle
import random
from dataclasses import fields, replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from generated_corpora import describe_corpus, generate_full_corpus, generate_parses, generate_treebank, list_columns
from headspan import kernels
from headspan.columns import Strings
from headspan.corpus import Corpus
from headspan.corpus.arrow import build_table
from headspan.corpus.arrow.schema import COLUMNS
from headspan.errors import FileError, UsageError
from headspan.formats.parquet import ParquetStore, is_store, read_parquet_rows, store, write_parquet
from headspan.trees import Tree
from headspan.trees.writers import format_discbracket
from support import DATA, ROOT


def read_store(file, layers=None):
    return Corpus.concatenate(load() for load in ParquetStore(file).iterate_loaders(layers))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "corpus.parquet"


@pytest.fixture
def small_row_groups(monkeypatch):
    monkeypatch.setattr(store, "ROW_GROUP_NODE_COUNT", 100)


def test_every_column_of_a_corpus_is_stored(file):
    corpus = generate_full_corpus(0)
    for columns in (corpus.sentences, corpus.trees, corpus.tokens):
        # A new column needs values in `generate_full_corpus`, and an entry in `corpus.arrow.schema.COLUMNS`.
        assert set(list_columns(columns)) == {field.name for field in fields(columns) if field.compare}
    assert all(getattr(corpus, field.name) for field in fields(corpus))
    write_parquet([corpus], file)
    assert describe_corpus(read_store(file)) == describe_corpus(corpus)


@pytest.mark.usefixtures("small_row_groups")
def test_bytes_do_not_depend_on_the_batches(file):
    corpus = generate_full_corpus(1)
    write_parquet([corpus], file)
    expected = file.read_bytes()
    assert pq.ParquetFile(file).num_row_groups > 5
    assert describe_corpus(read_store(file)) == describe_corpus(corpus)
    for size in (1, 7):
        write_parquet((corpus[start : start + size] for start in range(0, len(corpus) + size, size)), file)
        assert file.read_bytes() == expected


@pytest.mark.usefixtures("small_row_groups")
def test_column_that_appears_after_the_first_row_group_is_kept(file):
    parts = [generate_treebank(0, 30), generate_parses(0)]
    write_parquet(parts, file)
    assert describe_corpus(read_store(file)) == describe_corpus(Corpus.concatenate(parts))


def test_empty_corpus_keeps_its_columns(file):
    write_parquet([replace(Corpus.from_trees([]), column_names=("level",))], file)
    assert (is_store(file), ParquetStore(file).column_names, len(read_store(file))) == (True, ("level",), 0)
    assert pd.read_parquet(file)["level"].tolist() == []


def test_plain_columns_agree_with_the_sentences(file):
    corpus = Corpus.concatenate([generate_parses(2), generate_treebank(2, has_crossing=True)])
    write_parquet([corpus], file)
    rows = pq.read_table(file).to_pylist()
    assert rows == pa.table(corpus.to_arrow()).to_pylist()
    for row, sentence, origin in zip(rows, corpus, corpus.origins, strict=True):
        assert (row["file"], row["id"], row["sentence"]) == (origin.file, str(origin.id), origin.number)
        assert (row["text"], row["words"], row["error"]) == (sentence.text, list(sentence.words), sentence.error)
        assert row["tags"] == (sentence.tags or None)
        assert row["heads"] == (sentence.heads and list(sentence.heads))
        assert row["ud_heads"] == (sentence.ud and list(sentence.ud.governors))
        assert row["tree"] == (sentence.tree and str(sentence.tree.with_function_tags()))
        assert row["level"] == origin.columns.get("level")


def test_input_column_with_a_reserved_name_gets_a_prefix(file):
    write_parquet([generate_parses(0, has_unusual_values=True)], file)
    assert {"words", "input_Words"} <= set(pq.read_schema(file).names)
    assert "Words" in ParquetStore(file).column_names


def test_layers_select_columns_and_loaders_need_no_file(file):
    corpus = generate_parses(3)
    write_parquet([corpus], file)
    loaders = pickle.dumps(list(ParquetStore(file).iterate_loaders({"trees"})))
    assert read_store(file, {"confidences"}).trees.confidences is not None
    assert read_store(file, {"origins"}).origins == corpus.origins
    assert list(read_store(file, {"tokens"})) == list(corpus)
    file.unlink()
    [actual] = [load() for load in pickle.loads(loaders)]
    assert list_columns(actual.trees) == list_columns(replace(corpus.trees, confidences=None))
    assert (actual.sentences.ids, actual.sentences.texts, actual.tokens.upos) == (None, None, None)
    assert actual.sentences.is_failed.tolist() == corpus.sentences.is_failed.tolist()


def test_token_tagged_as_an_empty_element_stays_without_the_tokens_layer(file):
    corpus = generate_parses(3)
    labels = corpus.trees.labels.map(lambda label: "-NONE-" if label == "NN" else label)
    write_parquet([replace(corpus, trees=replace(corpus.trees, labels=labels))], file)
    assert read_store(file, {"trees"}).cleaned_trees.leaf_counts.tolist() == corpus.trees.leaf_counts.tolist()


def filter_with_pandas(source, target):
    frame = pd.read_parquet(source)
    frame[frame["sentence"] % 3 != 1].to_parquet(target)


def filter_with_duckdb(source, target):
    duckdb.sql(f"COPY (FROM '{source}' WHERE sentence % 3 != 1) TO '{target}'")


def filter_with_pyarrow(source, target):
    table = pq.read_table(source)
    pq.write_table(table.filter(table["sentence"].to_numpy() % 3 != 1), target, row_group_size=1000)


@pytest.mark.usefixtures("small_row_groups")
@pytest.mark.parametrize("filter_rows", [filter_with_pandas, filter_with_duckdb, filter_with_pyarrow])
@pytest.mark.parametrize("corpus", [generate_parses(4, k_best=1), generate_treebank(4, has_crossing=True)])
def test_store_that_another_program_filtered_is_read(file, tmp_path, filter_rows, corpus):
    write_parquet([corpus], file)
    filter_rows(file, target := tmp_path / "filtered.parquet")
    assert is_store(target)
    expected, actual = corpus[corpus.sentences.numbers % 3 != 1], read_store(target)
    documents = [origin.id if origin.is_row else origin.file for origin in expected.origins]
    starts = np.array([documents.index(document) == index for index, document in enumerate(documents)])
    expected = replace(
        expected, sentences=replace(expected.sentences, starts_document=starts, is_unordered=np.ones_like(starts))
    )
    assert describe_corpus(actual) == describe_corpus(replace(expected, model_name=actual.model_name))


def test_column_that_a_user_adds_is_an_input_column(file):
    write_parquet([generate_treebank(0, 2)], file)
    pd.read_parquet(file).assign(year=[1990, 2020]).to_parquet(file)
    assert [origin.columns for origin in read_store(file).origins] == [{"year": "1990"}, {"year": "2020"}]


def test_other_file_is_a_table_of_text(file):
    table = pa.table({"text": ["It rained.", None, "Go."], "year": [1990, 2, None], "tags": [["a"], [], None]})
    pq.write_table(table, file, row_group_size=2)
    assert not is_store(file)
    expected = [["text", "year", "tags"], ["It rained.", "1990", '["a"]'], ["", "2", "[]"], ["Go.", "", ""]]
    assert list(read_parquet_rows(file)) == expected


def test_later_format_version_is_refused(file):
    table = pa.table(generate_parses(0).to_arrow())
    assert json.loads(table.schema.metadata[b"headspan"])["format_version"] == 1
    pq.write_table(table.replace_schema_metadata({"headspan": '{"format_version": 2}'}), file)
    with pytest.raises(FileError, match="it has format 2, and this release reads up to 1: upgrade headspan"):
        is_store(file)


@pytest.mark.parametrize("size", [0, 3, 500, -1])
def test_truncated_file_is_refused(file, size):
    write_parquet([generate_parses(0)], file)
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(FileError, match=r"corpus\.parquet: this is not a valid Parquet file: it has no footer"):
        read_store(file)


def test_changed_byte_gives_an_error_or_the_same_corpus(file):
    corpus, rng = generate_parses(0, 3), random.Random(0)
    write_parquet([corpus], file)
    original, error_count = file.read_bytes(), 0
    for _ in range(150):
        content = bytearray(original)
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        file.write_bytes(content)
        try:
            assert list(read_store(file)) == list(corpus)
        except FileError:
            error_count += 1
    assert error_count > 50


@pytest.mark.parametrize("interpreter_seconds", [100, 0], ids=["interpreted", "compiled"])
@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        *(
            ("node_sizes", sizes, "row 2 is inconsistent: 'node_sizes' is not a tree")
            for sizes in ([5, 4, 2, 1, 9], [5, 4, 0, 1, 1], [5, 4, -1, 1, 1], [4, 3, 2, 1, 1], [5, 2, 3, 1, 1])
        ),
        ("node_sizes", [5, 4, None, 1, 1], "the column 'node_sizes' has a null"),
        ("node_sizes", [1], "row 2 is inconsistent: 'node_labels' does not have a value for each node"),
        ("node_labels", None, "row 2 is inconsistent: 'node_labels' does not have a value for each node"),
        ("leaves", [], "row 2 is inconsistent: 'node_sizes' is not a tree with a leaf for each of 'leaves'"),
        ("leaves", ["a", "b", "c"], "row 2 is inconsistent: 'node_sizes' is not a tree with a leaf for each"),
        ("node_positions", [None, None, None, 0, None], "'node_positions' does not have a position for exactly"),
        ("words", ["It"], "row 2 is inconsistent: 'words' does not have a value for each leaf"),
        ("start_chars", [0], "row 2 is inconsistent: 'start_chars' does not have a value for each token"),
        ("ud_heads", [2, None], "row 2 is inconsistent: 'ud_heads' has an index outside the sentence"),
        ("k_best", "[{}]", "the column 'k_best' has a value that is not a JSON list of ranked trees"),
        ("exact_columns", "[]", "row 2 is inconsistent: 'exact_columns' is not a JSON object"),
    ],
)
def test_inconsistent_row_is_refused(file, monkeypatch, interpreter_seconds, name, cell, message):
    monkeypatch.setattr(kernels._InterpreterBudget, "seconds", interpreter_seconds)
    [sentence] = Corpus.from_trees([Tree.from_string("(S (NP (PRP It)) (VBD rained))")])
    table = pa.table(Corpus.from_sentences([sentence] * 2).to_arrow())
    rows = table.to_pylist()
    rows[1][name] = cell
    pq.write_table(pa.Table.from_pylist(rows, table.schema), file, row_group_size=1)
    with pytest.raises(FileError, match=message):
        read_store(file)


def test_store_without_a_required_column_is_refused(file):
    pq.write_table(pa.table(generate_parses(0).to_arrow()).drop_columns(["leaves"]), file)
    with pytest.raises(FileError, match="this store lacks the required columns leaves"):
        read_store(file)


@pytest.mark.usefixtures("small_row_groups")
def test_failed_write_leaves_the_previous_file(file):
    def generate_batches():
        yield generate_parses(0)
        raise KeyboardInterrupt

    file.write_bytes(b"previous")
    with pytest.raises(KeyboardInterrupt):
        write_parquet(generate_batches(), file)
    assert [path.read_bytes() for path in file.parent.iterdir()] == [b"previous"]


@pytest.mark.parametrize(("target", "message"), [("-", "needs a file"), ("a.parquet.gz", "compressed already")])
def test_stream_or_gzip_target_is_refused(target, message):
    with pytest.raises(UsageError, match=message):
        write_parquet([], target)


def test_built_table_goes_into_pyarrow_pandas_and_duckdb():
    table = build_table(
        {
            "count": np.arange(4)[::2],
            "score": [0.5, None],
            "id": [7, "a"],
            "flag": [None, True],
            "big": [2**70, 1],
            "label": Strings.from_values([None, "NP"]),
            "nothing": [None, None],
        }
    )
    expected = [(0, 0.5, "7", None, str(2**70), None, None), (2, None, "a", True, "1", "NP", None)]
    assert [tuple(row.values()) for row in pa.table(table).to_pylist()] == expected
    assert duckdb.from_arrow(table).fetchall() == expected
    assert pd.DataFrame.from_arrow(table)["count"].tolist() == [0, 2]


def test_released_store_opens():
    corpus = read_store(DATA / "formats/corpus-1.parquet")
    assert (corpus.model_name, corpus.column_names) == ("en-small", ("input_id", "level", "words"))
    assert corpus.sentences.list_ids() == ["s1", "s1", "s2", "s3", 1, 1]
    assert corpus.origins[0][:5] == ("essays.csv", "s1", 1, 2, {"input_id": "s1", "level": "B1", "words": "7"})
    assert corpus.sentences.is_failed.tolist() == [False, False, False, True, False, False]
    first = corpus[0]
    assert str(first) == "(TOP (S (NP (PRP He)) (VP (VBD came) (NP (JJ last) (NN week))) (. .)))"
    assert (first.text, first.offsets[-1], first.heads) == ("He came last week.", (17, 18), (1, None, 3, 1, 1))
    assert first.ud.relations == ("nsubj", "root", "amod", "obl:unmarked", "punct")
    assert [phrase.functions for phrase in first.constituents] == [(), ("SBJ",), (), ("TMP",)]
    assert first.constituents[3].confidence == pytest.approx(0.9948, abs=1e-4)
    assert str(first.k_best[1].tree) == "(TOP (S (NP (PRP He)) (VP (VBD came) (JJ last) (NN week)) (. .)))"
    crossing, with_trace = format_discbracket(corpus.trees[4:], "as-written")
    assert "(S (VP (NN 0=Brot) (VVPP 3=gekauft)) (VAFIN 1=hat) (PPER 2=er))" in crossing
    assert "(S (NP-SBJ-1 (PRP 0=It)) (VP (VBD 1=was) (VP (VBN 2=seen) (NP (-NONE- 3=*-1)))))" in with_trace


def test_manual_lists_every_column():
    page = (ROOT / "docs/reference/parquet.md").read_text("utf-8")
    assert [name for name in COLUMNS if f"| `{name}` |" not in page] == []
