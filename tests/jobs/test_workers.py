"""Two real workers, in separate processes."""

import gzip
import json
import os
import sys
from itertools import product

import pytest
from distributed import WorkerPlugin
from openpyxl import load_workbook

from headspan.jobs.shard_parser import ShardParser
from support import DATA, EXAMPLES, FEW_TREES, build_conllu

TEXT = 'A Heading\n\nThe dog barks. It is\r\nnight in Köln. "Is it?"\n\n\n- Apples grow\n- Pears fall\n\n'
RECORDS = [{"id": "a", "text": "It rains. It pours."}, {"tokens": ["Dogs", "bark"], "required": [[0, 1]]}, {"id": 7}]
INPUTS = {
    "text": TEXT * 3,
    "lines": TEXT * 3,
    "tokens": TEXT * 3,
    "trees": f"{FEW_TREES}(S (X open)\n" * 2,
    "csv": "name,text\n" + "a,It rains. It pours.\nb,\nc,Dogs bark,too many\n" * 5,
    "conllu": f"# sent_id = s\n{build_conllu('Dogs/2 bark/0')}oops\n\n{build_conllu('Hi/0')}" * 3,
    "jsonl": ("".join(f"{json.dumps(record)}\n" for record in RECORDS) + "\n{oops\n") * 3,
}


def list_messages(result):
    return sorted(line for line in result.err.splitlines() if line.startswith(("error", "warning")))


@pytest.mark.parametrize(
    ("input_format", "output_format"),
    [*product(INPUTS, ["jsonl", "conllu"]), *product(["csv"], ["brackets", "pretty", "json", "csv", "tsv", "html"])],
)
def test_the_bytes_are_those_of_one_process(parse, processes, tmp_path, input_format, output_format):
    (file := tmp_path / "in").write_text(INPUTS[input_format], "utf-8", newline="")
    arguments = file, file, "--input-format", input_format, "--format", output_format
    single, cluster = parse(None, *arguments, out="single"), parse(processes, *arguments, out="cluster")
    assert (tmp_path / "cluster").read_bytes() == (tmp_path / "single").read_bytes() != b""
    assert cluster.status == single.status == (input_format not in ("text", "lines", "tokens"))
    assert list_messages(cluster) == list_messages(single)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["cluster", "in", "single"]


def test_an_undecodable_byte_gives_the_same_error_on_a_cluster(parse, processes, tmp_path, caplog):
    (file := tmp_path / os.fsdecode(b"caf\xe9" if sys.platform == "linux" else b"cafe")).write_bytes(
        (DATA / "faults/badbyte.txt").read_bytes()
    )
    single, cluster = parse(None, file, out="single.jsonl"), parse(processes, file, out="cluster.jsonl")
    assert (tmp_path / "cluster.jsonl").read_bytes() == (tmp_path / "single.jsonl").read_bytes()
    assert len(list_messages(cluster)) == 1
    assert list_messages(cluster) == list_messages(single)
    assert caplog.text.isascii()


def test_a_workbook_has_the_same_rows(parse, processes, corpus, tmp_path):
    for client, out in (None, "single.xlsx"), (processes, "cluster.xlsx"):
        assert parse(client, corpus, out=out).status == 0
    single, cluster = (list(load_workbook(tmp_path / name).active.values) for name in ("single.xlsx", "cluster.xlsx"))
    assert cluster == single
    assert single[-1][:3] == (str(corpus), 40, 40)


def test_bytes_are_equal_with_gzip_and_more_options(parse, processes, tmp_path):
    arguments = EXAMPLES / "dev.mrg", "--input-format", "trees", "--keep-tags", "--heads", "collins", "--k-best", 2
    for client, out in (None, "single.jsonl.gz"), (processes, "cluster.jsonl.gz"):
        assert parse(client, *arguments, out=out).status == 0
    assert (content := (tmp_path / "cluster.jsonl.gz").read_bytes()) == (tmp_path / "single.jsonl.gz").read_bytes()
    assert [len(json.loads(line)["k_best"]) for line in gzip.decompress(content).splitlines()] == [2] * 8


def test_workers_need_neither_the_input_nor_the_clients_directory(parse, processes, corpus, model, monkeypatch):
    monkeypatch.chdir(corpus.parent)
    assert parse(processes, corpus.name, "--model", os.path.relpath(model)).status == 0


@pytest.fixture
def kill_workers_on_line(processes):
    """Have workers die on the line with this number, for as long as `is_armed` says so."""

    def install_plugin(line, is_armed):
        class KillPlugin(WorkerPlugin):
            def setup(self, worker):
                self.original = original = ShardParser.parse_batch

                def parse(parser, batch):
                    sentences = batch.corpus.sentences
                    if line in sentences.lines[~sentences.is_failed] and is_armed():
                        os._exit(1)
                    return original(parser, batch)

                ShardParser.parse_batch = parse

            def teardown(self, worker):
                ShardParser.parse_batch = self.original

        processes.register_plugin(KillPlugin(), name="trap")

    yield install_plugin
    processes.wait_for_workers(2, timeout=300)
    processes.unregister_worker_plugin("trap")


def test_a_worker_that_dies_changes_nothing(parse, processes, corpus, expected, kill_workers_on_line, tmp_path):
    died = tmp_path / "died"
    kill_workers_on_line(20, lambda: not died.exists() and not died.touch())
    assert parse(processes, corpus).status == 0
    assert died.exists()
    assert (tmp_path / "out.jsonl").read_bytes() == expected


def test_a_sentence_that_kills_workers_gets_an_error(
    parse, processes, corpus, expected, kill_workers_on_line, tmp_path
):
    kill_workers_on_line(20, lambda: True)
    result = parse(processes, corpus)
    (message,) = list_messages(result)
    assert result.status == 1
    assert "corpus.txt, line 20: workers died on this sentence" in message
    lines, others = (tmp_path / "out.jsonl").read_bytes().splitlines(), expected.splitlines()
    assert json.loads(lines.pop(19)).items() >= {"id": 20, "sentence": 20, "tree": None}.items()
    assert lines == others[:19] + others[20:]
