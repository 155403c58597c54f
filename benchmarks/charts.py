"""The speed of the charts on one core, in CPU time.

    python benchmarks/charts.py [--revision ba860d9]

This compares Eisner-Satta's inside-outside and entropy with `baseline_chart.py`, and CKY's marginals with those of an
earlier Git revision of headspan. `run.py` also compares both charts with the peers' unlexicalized charts.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

import baseline_chart
from common import Comparison, describe_machine, measure_interleaved, time_call, use_one_core
from environments import start_peer
from headspan.crf import LexicalizedCRF, SpanCRF
from headspan.reports import Table

ROUND_COUNT = 31
SENTENCE_COUNT, WORD_COUNT = 40, 25
PEER_BATCH_SIZES = [40, 160, 640]
UNIT = "ms a sentence"

LogPartition = Callable[[Tensor, Tensor], Tensor]


def compute_log_partition(spans: Tensor, arcs: Tensor) -> Tensor:
    return LexicalizedCRF(spans, arcs).log_partition


def compute_gradients(log_partition: LogPartition, scores: Tensor) -> tuple[Tensor, ...]:
    spans, arcs = (part.detach().requires_grad_() for part in scores)
    return torch.autograd.grad(log_partition(spans, arcs).sum(), (spans, arcs))


def draw_scores(sentence_count: int = SENTENCE_COUNT, word_count: int = WORD_COUNT) -> Tensor:
    """Return span and arc scores, [2, sentence, word + 1, word + 1]."""
    return torch.randn(2, sentence_count, word_count + 1, word_count + 1, generator=torch.Generator().manual_seed(0))


def measure_cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def compare_with_baseline() -> Iterator[Comparison]:
    """Time Eisner-Satta's inside-outside against `baseline_chart.py`, after checking that their marginals agree."""
    for sentence_count, word_count in (SENTENCE_COUNT, WORD_COUNT), (20, 50):
        scores, functions = draw_scores(sentence_count, word_count), (compute_log_partition, baseline_chart.inside)
        torch.testing.assert_close(*(compute_gradients(function, scores) for function in functions), rtol=0, atol=1e-3)
        timers = [partial(measure_cpu_seconds, compute_gradients, function, scores) for function in functions]
        milliseconds = (1000 * seconds / sentence_count for seconds in measure_interleaved(timers, ROUND_COUNT))
        yield Comparison(f"Inside-outside, {word_count} words", "Batched PyTorch", UNIT, *milliseconds)


def compare_with_peers() -> Iterator[Comparison]:
    """Time Eisner-Satta's inside-outside against each peer's CKY, at the batch size that is fastest for the peer."""
    with start_peer("supar", "span_charts.py") as peer:
        for library in "SuPar", "torch-struct":
            time_peer = partial(peer, library)
            size = min(PEER_BATCH_SIZES, key=lambda size: min(time_peer(size, WORD_COUNT) for _ in range(3)) / size)
            time_headspan = partial(time_call, compute_gradients, compute_log_partition, draw_scores())
            seconds, peer_seconds = measure_interleaved(
                [time_headspan, partial(time_peer, size, WORD_COUNT)], ROUND_COUNT
            )
            milliseconds = 1000 * seconds / SENTENCE_COUNT, 1000 * peer_seconds / size
            yield Comparison(f"Inside-outside, {WORD_COUNT} words", f"{library}, unlexicalized", UNIT, *milliseconds)


def compute_entropy_gradient(spans: Tensor) -> None:
    SpanCRF(spans.detach().requires_grad_()).entropy.sum().backward()


def compute_entropy(spans: Tensor, arcs: Tensor) -> Tensor:
    return LexicalizedCRF(spans, arcs).entropy


def compute_baseline_entropy(spans: Tensor, arcs: Tensor) -> Tensor:
    """Return the total entropy, from marginals whose gradient is a double backward pass."""
    log_partition = baseline_chart.inside(spans, arcs).sum()
    span_marginals, arc_marginals = torch.autograd.grad(log_partition, (spans, arcs), create_graph=True)
    return log_partition - (span_marginals * spans).sum() - (arc_marginals * arcs).sum()


def compare_entropy_with_baseline() -> Comparison:
    """Time Eisner-Satta's entropy with its gradient against `baseline_chart.py`, after checking that they agree."""
    scores, functions = draw_scores(), (compute_entropy, compute_baseline_entropy)
    torch.testing.assert_close(*(compute_gradients(function, scores) for function in functions), rtol=0, atol=1e-3)
    timers = [partial(measure_cpu_seconds, compute_gradients, function, scores) for function in functions]
    milliseconds = (1000 * seconds / SENTENCE_COUNT for seconds in measure_interleaved(timers, ROUND_COUNT))
    return Comparison(f"Lexicalized entropy and gradient, {WORD_COUNT} words", "Batched PyTorch", UNIT, *milliseconds)


def compare_entropy_with_supar() -> Comparison:
    with start_peer("supar", "span_charts.py") as peer:
        timers = [
            partial(time_call, compute_entropy_gradient, draw_scores()[0]),
            partial(peer, "entropy", SENTENCE_COUNT, WORD_COUNT),
        ]
        milliseconds = [1000 * seconds / SENTENCE_COUNT for seconds in measure_interleaved(timers, ROUND_COUNT)]
    return Comparison(f"CKY entropy and gradient, {WORD_COUNT} words", "SuPar", UNIT, *milliseconds)


def run_comparisons() -> Iterator[Comparison]:
    yield from compare_with_baseline()
    yield from compare_with_peers()
    yield compare_entropy_with_baseline()
    yield compare_entropy_with_supar()


def time_cky_marginals() -> float:
    spans = draw_scores()[0]
    return measure_cpu_seconds(lambda: SpanCRF(spans).marginals)


def compare_with_revision(revision: str) -> Comparison:
    """Time CKY's marginals against a worker process that runs this file on the source of a Git `revision`."""
    with TemporaryDirectory() as directory:
        archive_command = ["git", "archive", revision, "src", ":(exclude)src/headspan/bundled"]
        archive = subprocess.check_output(archive_command, cwd=Path(__file__).parent.parent)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        command, environment = [sys.executable, __file__, "--worker"], os.environ | {"PYTHONPATH": f"{directory}/src"}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as worker:

            def time_worker() -> float:
                print(file=worker.stdin, flush=True)
                return float(worker.stdout.readline())

            # The first round includes compilation, which does not affect the median.
            milliseconds = [
                1000 * seconds / SENTENCE_COUNT
                for seconds in measure_interleaved([time_cky_marginals, time_worker], ROUND_COUNT)
            ]
    return Comparison(f"CKY marginals, {WORD_COUNT} words", revision, UNIT, *milliseconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--revision", default="ba860d9", help="the Git revision to compare CKY with")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    use_one_core()
    if arguments.worker:
        for _ in sys.stdin:
            print(time_cky_marginals(), flush=True)
    else:
        results = [*compare_with_baseline(), compare_entropy_with_baseline(), compare_with_revision(arguments.revision)]
        rows = [
            [measure, baseline, 1000 * milliseconds, 1000 * baseline_milliseconds, baseline_milliseconds / milliseconds]
            for measure, baseline, _, milliseconds, baseline_milliseconds in results
        ]
        print(
            describe_machine(),
            Table(["Measure", "Against", "headspan, µs a sentence", "Theirs", "Ratio"], rows),
            sep="\n\n",
        )
