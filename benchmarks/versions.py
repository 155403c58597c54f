"""This headspan against another install, on one core: parsing outside the encoder, `en-base`, and adapter training.

Each install runs this file as a worker, which may use only names that both versions have. The workers' runs are
interleaved, and are measured in CPU time.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import headspan
from headspan.reports import Table

ROUND_COUNT = 5
SENTENCE_COUNT = 300
ADAPTER = {"encoder": "FacebookAI/roberta-base", "lora_rank": 24, "span_size": 500, "arc_size": 500, "label_size": 100}


def create_parsing_timer(treebank: str, model: str) -> Callable[[], list[float]]:
    """Return a function that measures milliseconds per word: in total, and outside the encoder's graph."""
    import onnxruntime

    encoder_seconds, original_run = [0.0], onnxruntime.InferenceSession.run

    def timed_run(session: Any, names: Any, inputs: dict[str, Any]) -> Any:
        start_time, outputs = time.process_time(), original_run(session, names, inputs)
        encoder_seconds[0] += (time.process_time() - start_time) * ("ids" in inputs)
        return outputs

    onnxruntime.InferenceSession.run = timed_run
    parser = headspan.load(model, threads=1)
    sentences = [tree.leaves() for tree in islice(headspan.read_trees(treebank), SENTENCE_COUNT)]

    def measure_times() -> list[float]:
        start_time, encoder_seconds[0] = time.process_time(), 0.0
        list(parser.parse_tokens_many(sentences))
        total = time.process_time() - start_time
        return [1000 * seconds / sum(map(len, sentences)) for seconds in (total, total - encoder_seconds[0])]

    return measure_times


def create_training_timer(treebank: str) -> Callable[[], list[float]]:
    """Return a function that measures milliseconds per word over one epoch, with the paper's scorers."""
    from headspan.training import Settings, train

    def measure_times() -> list[float]:
        with TemporaryDirectory() as name:
            trees, directory = list(islice(headspan.read_trees(treebank), SENTENCE_COUNT)), Path(name)
            headspan.write_trees(trees, directory / "train.mrg")
            headspan.write_trees(trees[:1], directory / "dev.mrg")
            data = {"train": directory / "train.mrg", "dev": directory / "dev.mrg", "out": directory / "run"}
            train(Settings(**data, **ADAPTER, architecture="biaffine", epochs=1, threads=1, skip_checkpoints=True))
            return [1000 / json.loads((directory / "run/log.jsonl").read_text().splitlines()[-1])["words_per_second"]]

    return measure_times


def serve_requests(kind: str, *arguments: str) -> None:
    time.perf_counter = time.process_time  # so that the training log reports words per CPU second
    measure_times = {"parsing": create_parsing_timer, "training": create_training_timer}[kind](*arguments)
    for _ in sys.stdin:
        print(json.dumps(measure_times()), flush=True)


@contextmanager
def start_worker(python: str, *arguments: str) -> Iterator[Callable[[], list[float]]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, __file__, "--serve", *arguments], text=True, **pipes) as process:

        def request_times() -> list[float]:
            print(file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield request_times


def compare_installs(
    other_python: str, current: list[str], baseline: list[str], round_count: int
) -> list[tuple[float, float]]:
    """Return each metric's minimum over the rounds, for this install and for the other."""
    with (
        start_worker(sys.executable, *current) as measure_current,
        start_worker(other_python, *baseline) as measure_baseline,
    ):
        results = [zip(measure_current(), measure_baseline(), strict=True) for _ in range(round_count)]
    return [tuple(map(min, zip(*pairs, strict=True))) for pairs in zip(*results, strict=True)]


def main(treebank: str, other: str, small: str, only: str | None) -> None:
    from common import describe_machine, use_one_core

    use_one_core()
    benchmarks = {
        "small": (
            ["Parsing", "Outside the encoder"],
            ["parsing", treebank, small],
            ["parsing", treebank, "en-small"],
            ROUND_COUNT,
        ),
        "base": (["Parsing with en-base"], *[["parsing", treebank, "en-base"]] * 2, 2),
        "training": (["Adapter training"], *[["training", treebank]] * 2, 2),
    }
    rows = [
        [title, f"{current:.4f}", f"{baseline:.4f}", baseline / current]
        for name, (titles, *worker_arguments) in benchmarks.items()
        if only in (None, name)
        for title, (current, baseline) in zip(titles, compare_installs(other, *worker_arguments), strict=False)
    ]
    print(describe_machine(), Table(["ms a word", "This", "The other", "Times as fast"], rows), sep="\n\n")


if __name__ == "__main__" and sys.argv[1:2] == ["--serve"]:
    serve_requests(*sys.argv[2:])
elif __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("treebank", help=f"trees, of which the first {SENTENCE_COUNT} are used")
    argument_parser.add_argument("other", help="the Python of the other install, with the torch extra")
    argument_parser.add_argument(
        "--small", default="en-small", help="this install's model to compare with the other install's en-small"
    )
    argument_parser.add_argument("--only", choices=["small", "base", "training"])
    main(**vars(argument_parser.parse_args()))
