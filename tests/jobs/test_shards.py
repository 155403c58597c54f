import io
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan.formats import PassageReader
from headspan.jobs import ParseOptions
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.shard_parser import ShardParser
from headspan.jobs.shards import split_shards
from headspan.text import Tokenizer, split_sentences
from support import DATA, build_conllu

FRAGMENTS = ["The dog barks.", "A Heading", "it is", "Ask Prof.", "Smith left.", "- one", "1. two", "# h", "é", ""]
TEXTS = st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(["\n", "\r\n", "\r", " ", "\n\n"])).map("".join))


@pytest.fixture(scope="module")
def reader(model):
    return ShardParser(ParseOptions(model=model))


def list_shards(text, size=1):
    return list(split_shards(PassageReader.from_text(text), size))


def tokenize_by_shards(reader, text):
    corpora = [reader.tokenize_shard(shard).corpus for shard in list_shards(text)]
    pairs = (pair for corpus in corpora for pair in zip(corpus.origins, corpus, strict=True))
    return [(origin.line, sentence.text, sentence.offsets) for origin, sentence in pairs]


def tokenize_unsharded(text):
    segments = split_sentences(io.StringIO(text, newline=""), Tokenizer("english"), 1000)
    return [(segment.line, segment.text, segment.offsets) for segment in segments]


@given(TEXTS.map("".join))
def test_sharding_changes_no_sentence_line_or_offset(reader, text):
    assert tokenize_by_shards(reader, text) == tokenize_unsharded(text)


def test_a_long_paragraph_is_split_between_sentences(reader):
    text = "We went there and asked for Prof.\nSmith, who was out of town on\nthat day of all days.\n" * 2000
    assert len(list_shards(text)) == 3
    assert tokenize_by_shards(reader, text) == tokenize_unsharded(text)


def test_text_with_no_breaks_at_all_is_still_split():
    assert len(list_shards("and so on and so forth\n" * 20_000, 50_000)) == 9


def test_an_interactive_line_is_yielded_before_the_next_is_read(monkeypatch):
    lines = iter(["typed\n", "unread\n"])
    monkeypatch.setattr("headspan.formats.input_file.scan_lines", lambda *_, **__: lines)
    shard = next(split_shards(PassageReader("-", ParseOptions(input_format="tokens")), 1))
    assert [passage.text for passage in shard.passages] == ["typed\n"]
    assert list(lines) == ["unread\n"]


def test_sentences_are_numbered_through_each_file(parse, corpus, tmp_path):
    parse(None, corpus, corpus)
    records = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(record["id"], record["sentence"]) for record in records] == [(n, n) for n in range(1, 41)] * 2


def test_a_malformed_conllu_block_keeps_its_record(parse, corpus, tmp_path):
    corpus.write_text(build_conllu("Hi/0") + "1\tA\n3\tB\n4\tC\n\n" + build_conllu("Bye/0"))
    status, _, err = parse(None, corpus, "--input-format", "conllu")
    assert status == 1
    assert "line 4: word 3 found, expected word 2" in err
    records = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(record["id"], record["text"]) for record in records] == [(1, "Hi"), (4, ""), (7, "Bye")]


@pytest.fixture
def resume(cli, model, threads, tmp_path, monkeypatch):
    """Resume a stored sample of a run in which all shards are finished."""

    def run(version, change=lambda directory: None):
        monkeypatch.chdir(shutil.copytree(DATA / f"formats/shards-{version}", tmp_path / "sample"))
        manifest = Path(shutil.move("shards", ".out.jsonl.shards"), "job.json")
        # The sample does not include its model.
        fingerprint = dict(ParseJob.from_options(ParseOptions(model=model)).fingerprint)
        stored = json.loads(manifest.read_text())
        manifest.write_text(json.dumps(stored | {name: fingerprint[name] for name in ("model", "headspan")}))
        change(manifest.parent)
        options = ["--input-format", "lines", "--shard-size", 1, "--max-words", 3, "--model", model]
        return cli("parse", "in.txt", "-o", "out.jsonl", *options, "--scheduler", threads.scheduler.address)

    return run


@pytest.mark.parametrize("version", [1, 2])
def test_stored_shards_open(resume, version):
    err = resume(version).err
    assert "Resuming: 2 shards" in err
    assert "line 2: the sentence has 4 words" in err
    assert Path("out.jsonl").read_bytes() == Path("expected.jsonl").read_bytes()


def test_a_run_of_format_1_is_finished(resume):
    assert "Resuming: 1 shards" in resume(1, lambda directory: (directory / "00000001.shard").unlink()).err
    assert [json.loads(line)["sentence"] for line in Path("out.jsonl").read_text().splitlines()] == [1, 2]


def test_shards_of_a_later_format_are_refused(resume):
    assert (
        "upgrade headspan"
        in resume(2, lambda directory: (directory / "job.json").write_text('{"format_version": 3}')).err
    )
    assert len(list(Path(".out.jsonl.shards").glob("*.shard"))) == 2
