"""Stopping, resuming and refusing, with a worker that runs in this process."""

import errno
import gc
import json
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import dask
import pytest

from headspan import jobs as library
from headspan import parsing
from headspan.errors import ClusterError
from headspan.jobs.cluster import tasks
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.cluster.store import ShardStore
from headspan.jobs.shard_parser import ShardParser
from headspan.jobs.shards import Shard
from support import DATA

DISK_FULL_ERROR = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def shards(tmp_path):
    return tmp_path / ".out.jsonl.shards"


@pytest.fixture
def parsed_lines(monkeypatch):
    """The lines that workers parse from now on."""
    lines, original = [], ShardParser.parse_batch
    monkeypatch.setattr(
        ShardParser,
        "parse_batch",
        lambda self, batch, *rest: lines.extend(batch.corpus.sentences.lines) or original(self, batch, *rest),
    )
    return lines


@pytest.fixture
def interrupt_run(parse, threads, monkeypatch):
    """Run until every shard is stored, and press Ctrl-C."""

    def interrupt(*_):
        raise KeyboardInterrupt

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(ShardStore, "read_outputs", interrupt)
            status, _, err = parse(threads, *arguments)
        assert status == 130
        assert "The finished shards are kept" in err

    return run


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_only_the_owner_can_read_the_shards(corpus, interrupt_run, shards):
    shards.mkdir(0o755)
    interrupt_run(corpus)
    paths = [shards, shards / "job.json", *shards.glob("*.shard")]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700] + [0o600] * (len(paths) - 1)


def test_a_rerun_parses_only_missing_and_corrupt_shards(
    parse, threads, corpus, expected, interrupt_run, shards, parsed_lines, tmp_path
):
    interrupt_run(corpus)
    files = sorted(shards.glob("*.shard"))
    ends = [0, *(json.loads(file.read_bytes().split(b"\n")[1])["end"][1] for file in files)]
    for index in 0, 3, 4, -1:
        files[index].unlink()
    files[6].write_bytes(files[6].read_bytes()[:-9])
    parsed_lines.clear()

    status, _, err = parse(threads, corpus)
    assert status == 0
    assert f"Resuming: {len(files) - 5} shards" in err
    assert "00000006.shard is corrupt" in err
    lost = [0, 3, 4, 6, len(files) - 1]
    assert sorted(parsed_lines) == [line + 1 for index in lost for line in range(ends[index], ends[index + 1])]
    assert (tmp_path / "out.jsonl").read_bytes() == expected
    assert not shards.exists()


def test_a_rerun_still_reports_a_bad_record(parse, threads, corpus, interrupt_run):
    corpus.write_text(corpus.read_text() + "word " * 50)
    interrupt_run(corpus, "--max-words", 40)
    status, _, err = parse(threads, corpus, "--max-words", 40)
    assert status == 1
    assert "line 41: the sentence has 50 words" in err
    assert "Done: 41 sentences" in err


@pytest.mark.parametrize(
    "change", ["model", "--heads", "--decoder", "--format", "--shard-size", "input, which differs", "input, which was"]
)
def test_shards_of_another_run_are_refused_and_kept(parse, threads, corpus, model, interrupt_run, shards, change):
    model, rules = shutil.copytree(model, corpus.with_name("model")), corpus.with_name("rules.txt")
    shutil.copy(Path(parsing.__file__).parent.parent / "heads/rule_sets/collins.txt", rules)
    arguments = [corpus, "--model", model, "--heads", rules]
    interrupt_run(*arguments)
    (shards / "00000001.shard").unlink()
    saved_files = {file: file.read_bytes() for file in shards.glob("[!.]*")}

    if file := {"model": model / "config.json", "--heads": rules}.get(change):
        file.write_text(file.read_text() + "\n")
    elif change.startswith("input"):
        corpus.write_text(corpus.read_text().replace("Line 30", "Lane 30") if "differs" in change else "")
    else:
        arguments += [change, {"--decoder": "viterbi", "--format": "csv", "--shard-size": 99}[change]]
    status, _, err = parse(threads, *arguments)
    assert status == 1
    assert f"were made with another {change}" in err
    assert {file: file.read_bytes() for file in shards.glob("[!.]*")} == saved_files
    assert parse(threads, *arguments, "--restart").status == 0
    assert not shards.exists()


@pytest.mark.parametrize("failing_file", ["00000005.shard", "out.jsonl"])
def test_a_full_disk_leaves_the_old_output(
    parse, threads, corpus, expected, shards, tmp_path, monkeypatch, failing_file
):
    def open_on_full_disk(path, mode="r", *rest, original=Path.open, **options):
        if mode == "rb+" and path.name.startswith(f".{failing_file}."):  # to sync it
            raise DISK_FULL_ERROR
        return original(path, mode, *rest, **options)

    (out := tmp_path / "out.jsonl").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_full_disk)
        status, _, err = parse(threads, corpus)
    assert status == 1
    assert f"{failing_file}: can't be written: No space left on device" in err
    assert out.read_text() == "old"
    assert list(tmp_path.rglob("*.partial")) == []
    assert parse(threads, corpus).status == 0
    assert out.read_bytes() == expected


def test_a_worker_loads_the_model_once_and_the_client_never(parse, threads, corpus, monkeypatch):
    loads, original = [], parsing.load
    monkeypatch.setattr(parsing, "load", lambda *model, **options: loads.append(model) or original(*model, **options))
    status, _, err = parse(threads, corpus, "--max-words", 987)
    assert status == 0
    assert len(loads) == 1
    assert "% " in err
    assert "words/s" in err
    assert "Done: 40 sentences" in err


def test_a_worker_with_another_model_or_none_refuses(threads, model, tmp_path):
    model_copy = shutil.copytree(model, tmp_path / "model")
    job = ParseJob.from_options(library.ParseOptions(model=model_copy))
    (model_copy / "tokenizer.json").write_bytes((model_copy / "tokenizer.json").read_bytes() + b"\n")
    with pytest.raises(ClusterError, match=r"a worker on .* has another model than this machine"):
        threads.submit(tasks.warm_up, job, pure=False).result()
    shutil.rmtree(model_copy)
    with pytest.raises(ClusterError, match=r"a worker on .*: no such model directory"):
        threads.submit(tasks.warm_up, job, pure=False).result()


def test_a_pytorch_model_gets_the_batches_of_one_process(parse, threads, corpus, get_trained_model, tmp_path):
    arguments = corpus, "--model", get_trained_model(), "--input-format", "tokens", "--shard-size", 500
    assert parse(None, *arguments, out="single.jsonl").status == parse(threads, *arguments).status == 0
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "single.jsonl").read_bytes()


def test_only_a_window_of_shards_is_in_memory(threads, corpus, model, tmp_path, monkeypatch):
    def count_and_save(store, index, *shard, original=ShardStore.save_shard):
        if index == 40:
            gc.collect()
            object_counts.append(
                sum(type(item) in (Shard, tasks.TokenizedShard, tasks.ParsedShard) for item in gc.get_objects())
            )
        original(store, index, *shard)

    object_counts = []
    monkeypatch.setattr(ShardStore, "save_shard", count_and_save)
    corpus.write_text("Hello\n" * 80)
    options = library.ParseOptions(model=model, input_format="tokens", shard_size=1)
    summary = library.parse_files(corpus, tmp_path / "out", options, scheduler=threads)
    assert summary.shards == 80
    assert summary.is_clean
    assert threads.status == "running"
    assert object_counts[0] < 80


def test_an_unreadable_file_does_not_stop_the_others(parse, threads, corpus, expected, tmp_path):
    (tmp_path / "paper").write_bytes(b"%PDF-1.7\n")
    status, _, err = parse(threads, tmp_path / "paper", corpus)
    assert status == 1
    assert "paper, line 1: this is a PDF" in err
    assert (tmp_path / "out.jsonl").read_bytes() == expected


def test_a_run_that_parses_nothing_leaves_the_old_output_and_no_shards(parse, threads, corpus, shards, tmp_path):
    corpus.write_bytes(b"caf\xe9\n")
    (tmp_path / "out.jsonl").write_text("old")
    assert "this file is left as it was" in parse(threads, corpus).err
    assert (tmp_path / "out.jsonl").read_text() == "old"
    assert not shards.exists()


def test_an_empty_input_needs_no_workers(parse, corpus, tmp_path):
    corpus.write_text("")
    assert parse(None, corpus, "--workers", 2, out="out.csv").status == 0
    assert (tmp_path / "out.csv").read_text().startswith("\ufefffile,id,")


def test_options_that_the_model_lacks_leave_nothing_behind(parse, threads, corpus, model, shards):
    status, _, err = parse(threads, corpus, "--device", "cuda:99")
    assert status == 1
    assert "the device 'cuda:99' can't be used" in err
    assert not shards.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--workers", 2, "-o", "-"], "needs an ordinary file as --output"),
        (["--workers", 2, "-o", "."], "this names a directory"),
        (["--workers", 2, "-o", "no/such/folder"], "can't be written: No such file"),
        (["--workers", 2, "--scheduler", "tcp://127.0.0.1:1"], "give only one"),
        (["--restart"], "no effect without --workers"),
    ],
)
def test_invalid_arguments_are_refused(parse, corpus, arguments, message):
    status, _, err = parse(None, corpus, *arguments)
    assert status == 1
    assert message in err


def test_a_scheduler_that_does_not_answer(parse, corpus):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "50ms"}):
        unused.bind(("127.0.0.1", 0))
        status, _, err = parse(None, corpus, "--scheduler", address := f"127.0.0.1:{unused.getsockname()[1]}")
    assert status == 1
    assert f"no Dask scheduler can be reached at {address}" in err


def test_only_a_cluster_needs_the_extra(parse, corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = parse(None, corpus, "--workers", 2)
    assert status == 1
    assert 'pip install ".[cluster]"' in err
    assert parse(None, corpus).status == 0


def test_a_run_does_not_resume_with_another_runtime(parse, threads, corpus, interrupt_run, shards):
    interrupt_run(corpus, "--model", DATA / "formats/exported-3", "--input-format", "tokens")
    assert json.loads((shards / "job.json").read_text())["runtime"] == "onnx-int8-cpu"
    (shards / "00000001.shard").unlink()
    arguments = corpus, "--model", DATA / "formats/exported-3", "--input-format", "tokens"
    status, _, err = parse(threads, *arguments, "--precision", "fp32", "--device", "cpu")
    assert status == 1
    assert "made with the runtime onnx-int8-cpu, not torch-fp32-cpu" in err
    assert parse(threads, *arguments, "--device", "cpu").status == 0


def test_a_worker_with_another_runtime_is_refused(model):
    job = ParseJob.from_options(library.ParseOptions(model=model, input_format="lines"))
    assert tasks.warm_up(replace(job, runtime="onnx-int8-cpu")) == "onnx-int8-cpu"
    with pytest.raises(ClusterError, match="has the runtime onnx-int8-cpu, and the first worker has torch-bf16-cuda"):
        tasks.warm_up(replace(job, runtime="torch-bf16-cuda"))
