import threading
from types import SimpleNamespace

import pytest

from headspan.jobs import ParseOptions, parse_files
from headspan.jobs.pipeline import parse_shards


@pytest.fixture
def parse_integers(monkeypatch):
    """`parse_shards`, with integers in place of shards and batches."""
    monkeypatch.setattr("headspan.jobs.pipeline.number_batches", iter)
    return parse_shards


def create_shard_parser(parse_batch, threads, runtime="onnx-int8-cpu"):
    model = SimpleNamespace(is_single_threaded=runtime.startswith("onnx"), runtime=runtime)
    parser = SimpleNamespace(threads=threads, model=model)
    return SimpleNamespace(parser=parser, tokenize_shard=lambda shard: shard, parse_batch=parse_batch)


def test_shards_run_concurrently_and_come_out_in_order(parse_integers):
    barrier = threading.Barrier(2, timeout=60)

    def parse_batch(batch, threads):
        barrier.wait()
        return batch, threads

    results = parse_integers(create_shard_parser(parse_batch, 2), iter(range(10)))
    assert list(results) == [(batch, 1) for batch in range(10)]


def test_the_lookahead_is_bounded(parse_integers):
    batches = iter(range(100))
    results = parse_integers(create_shard_parser(lambda batch, _: batch, 2), batches)
    assert next(results) == 0
    assert next(batches) <= 4
    results.close()


@pytest.mark.parametrize(
    ("runtime", "shard_count", "expected"),
    [
        ("onnx-int8-cpu", 1, [None]),
        ("onnx-int8-cpu", 2, [4, 4]),
        ("onnx-int8-cpu", 9, [1] * 9),
        ("torch-fp32-cpu", 9, [8] * 9),
        ("torch-bf16-cuda", 9, [2] * 9),
    ],
)
def test_concurrent_shards_divide_the_threads(parse_integers, runtime, shard_count, expected):
    shard_parser = create_shard_parser(lambda _, threads=None: threads, 8, runtime)
    assert list(parse_integers(shard_parser, iter(range(shard_count)))) == expected


def test_an_error_in_a_shard_reaches_the_caller(parse_integers):
    with pytest.raises(ZeroDivisionError):
        list(parse_integers(create_shard_parser(lambda batch, _: 1 / (batch - 3), 2), iter(range(9))))


def test_threads_change_no_output(tmp_path):
    (file := tmp_path / "a.txt").write_text("".join(f"We saw {count} dogs. They ran.\n\n" for count in range(12)))
    for threads in 1, 3:
        options = ParseOptions(threads=threads, shard_size=50)
        assert parse_files(file, tmp_path / f"{threads}.jsonl", options).shards > 3
    assert (tmp_path / "1.jsonl").read_bytes() == (tmp_path / "3.jsonl").read_bytes()


def test_a_pipe_gets_each_answer_before_its_next_line_is_read(model, monkeypatch, capsys):
    answers = []

    def scan_lines(*_, **__):
        for line in "a b\n", "c d\n", "e f\n":
            yield line
            answers.append(capsys.readouterr().out.count("\n"))

    monkeypatch.setattr("headspan.formats.input_file.scan_lines", scan_lines)
    parse_files("-", "-", ParseOptions(model=model, input_format="tokens", threads=2, shard_size=1))
    assert answers == [1, 1, 1]
