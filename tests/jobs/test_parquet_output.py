"""`parse -o FILE.parquet`, in one process and on a cluster, and Parquet as the input of `parse`."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from generated_corpora import describe_corpus
from headspan import read_corpus
from headspan.corpus import Corpus
from headspan.formats.parquet import store
from headspan.jobs import ParseOptions
from headspan.jobs.cluster.store import ShardStore
from headspan.jobs.parts import _unpack_corpus, join_packed_parts, pack_part
from support import EXAMPLES

TABLE = EXAMPLES / "learners.csv"


def test_store_has_the_sentences_of_json(parse, tmp_path):
    for name in ("out.parquet", "out.jsonl"):
        assert parse(None, TABLE, "--input-format", "csv", "--k-best", 2, out=name).status == 0
    actual, expected = read_corpus(tmp_path / "out.parquet"), read_corpus(tmp_path / "out.jsonl")
    assert (actual.model_name, actual.column_names, actual.origins) == (
        "model",
        ("input_id", "level"),
        expected.origins,
    )
    assert [sentence.to_dict() for sentence in actual] == [sentence.to_dict() for sentence in expected]
    assert len(actual[0].k_best) == 2


def test_cluster_writes_the_bytes_of_one_process(parse, processes, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "ROW_GROUP_NODE_COUNT", 100)
    arguments = TABLE, "--input-format", "csv", "--k-best", 2
    assert parse(None, *arguments, out="single.parquet").status == 0
    assert parse(processes, *arguments, out="cluster.parquet").status == 0
    assert (tmp_path / "cluster.parquet").read_bytes() == (tmp_path / "single.parquet").read_bytes()
    assert pq.ParquetFile(tmp_path / "cluster.parquet").num_row_groups > 1


def test_interrupted_run_resumes(parse, threads, corpus, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ShardStore, "read_outputs", interrupt)
        assert parse(threads, corpus, out="out.parquet").status == 130
    assert not (tmp_path / "out.parquet").exists()
    (tmp_path / ".out.parquet.shards/00000002.shard").unlink()
    assert "Resuming" in parse(threads, corpus, out="out.parquet").err
    assert parse(None, corpus, out="expected.parquet").status == 0
    assert (tmp_path / "out.parquet").read_bytes() == (tmp_path / "expected.parquet").read_bytes()


def test_sentences_that_were_retried_singly_join_into_one_part():
    corpus = read_corpus(EXAMPLES / "dev.mrg")
    parts = [pack_part(corpus[index : index + 1]) for index in range(len(corpus))]
    joined = join_packed_parts(ParseOptions(output_format="parquet").writer, parts)
    assert describe_corpus(_unpack_corpus(joined)) == describe_corpus(Corpus.concatenate([corpus]))


def test_table_without_rows_gives_a_store_with_its_columns(parse, tmp_path):
    (file := tmp_path / "in.csv").write_text("level,text\n")
    assert parse(None, file, "--input-format", "csv", out="out.parquet").status == 0
    assert pd.read_parquet(tmp_path / "out.parquet")["level"].tolist() == []


def test_table_of_text_is_parsed_as_its_csv_is(parse, tmp_path):
    pd.read_csv(TABLE).to_parquet(file := tmp_path / "in.parquet")
    outputs = []
    for source, input_format in (TABLE, "csv"), (file, "parquet"):
        assert parse(None, source, "--input-format", input_format).status == 0
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        outputs.append([json.loads(line) | {"file": None} for line in lines])
    assert outputs[0] == outputs[1] != []


def test_store_is_parsed_again_from_its_words(parse, corpus, tmp_path):
    assert parse(None, corpus, out="first.parquet").status == 0
    assert parse(None, tmp_path / "first.parquet", "--input-format", "parquet", out="second.parquet").status == 0
    first, second = (read_corpus(tmp_path / name) for name in ("first.parquet", "second.parquet"))
    assert [sentence.words for sentence in second] == [sentence.words for sentence in first]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--text", "Hi.", "--format", "parquet"], "Parquet is a binary format and needs a file"),
        (["-", "--input-format", "parquet"], "Parquet can only be read from a file"),
    ],
)
def test_standard_streams_are_refused(cli, arguments, message):
    status, _, err = cli("parse", *arguments)
    assert status == 1
    assert message in err
