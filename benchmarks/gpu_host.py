"""What a CPU can measure of parsing on a GPU: the F1 of each model in PyTorch, and the share of the host."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

import headspan
from common import CORES, describe_machine, use_one_core, use_two_cores
from headspan.binarization import Mask
from headspan.chart.batches import compute_marginals
from headspan.jobs import ParseOptions, parse_files
from headspan.layers import ArrayScores, NetworkScores
from headspan.models import Model, load_model
from headspan.models.subwords import PieceColumns, plan_batches
from headspan.models.torch_model import GPU_BATCH_PIECES, MAX_GPU_CHART_LENGTH
from headspan.parsing import evaluate
from headspan.reports import Table
from headspan.scoring import load_parameters
from pipeline import MODEL, read_paragraphs

ROUND_COUNT = 3


class ReplayedModel:
    """Behaves like a model on an infinitely fast GPU, once `model` has scored each batch."""

    is_single_threaded, runtime = True, "replayed"

    def __init__(self, model: Model) -> None:
        self._model, self.config, self.subwords = model, model.config, model.subwords
        self._batches: dict[bytes, tuple[ArrayScores, dict[int, np.ndarray]]] = {}

    def plan_batches(self, sentences: PieceColumns) -> list[list[int]]:
        return plan_batches(sentences, GPU_BATCH_PIECES)

    def score(self, sentences: PieceColumns, allowed_arcs: Mask) -> Iterator[ArrayScores]:
        key, call_indices = self.subwords.collate_batch(sentences).ids.tobytes(), count()
        if key not in self._batches:
            self._batches[key] = self._record_scores(sentences, allowed_arcs), {}
        scores, logits = self._batches[key]

        def replay_classifier(name: str, rows: np.ndarray) -> np.ndarray:
            if (index := next(call_indices)) not in logits:
                logits[index] = scores.classify(name, rows)
            return logits[index].copy()

        yield NetworkScores(scores.lengths, scores.tables, replay_classifier)

    def _record_scores(self, sentences: PieceColumns, allowed_arcs: Mask) -> ArrayScores:
        (scores,) = self._model.score(sentences)
        spans, arcs = (scores.tables[name] / self.config.temperature for name in ("spans", "arcs"))
        lengths = [length if length <= MAX_GPU_CHART_LENGTH else 1 for length in scores.lengths]
        arcs = np.where(allowed_arcs | np.equal(lengths, 1)[:, None, None], arcs, -np.inf)
        marginals = compute_marginals(spans, arcs, lengths).spans.astype(np.float32)
        return NetworkScores(scores.lengths, {**scores.tables, "span_marginals": marginals}, scores.classify)


def measure_host_share(files: list[Path], model: str, character_count: int) -> Table:
    """Time `parse` from raw text to Parquet with replayed scores. Each figure is the best of its rounds."""
    with TemporaryDirectory() as directory:
        text, output = Path(directory, "text.txt"), Path(directory, "out.parquet")
        text.write_text("\n\n".join(read_paragraphs(files, character_count)), "utf-8")

        def time_job(threads: int) -> tuple[float, float, int]:
            cpu_start, wall_start = time.process_time(), time.perf_counter()
            word_count = parse_files(text, output, ParseOptions(model=model, threads=threads)).words
            return time.process_time() - cpu_start, time.perf_counter() - wall_start, word_count

        with patch("headspan.parsing.loading.load_model", return_value=ReplayedModel(load_model(model, device="cpu"))):
            word_count = time_job(1)[2]
            cpu_seconds, wall_seconds, _ = np.min([time_job(1) for _ in range(ROUND_COUNT)], 0)
            rows = [["Words", word_count], ["The host's share on one core, µs a word", 1e6 * cpu_seconds / word_count]]
            if len(CORES) > 1:
                with use_two_cores():
                    parallel_seconds = min(time_job(2)[1] for _ in range(ROUND_COUNT))
                rows.append(["Two threads, times as fast as one", wall_seconds / parallel_seconds])
    return Table(["Measure", "Result"], rows)


def compare_runtimes(treebank: Path, models: list[str], params: str, tree_count: int | None) -> Table:
    """Score each model in int8 and in PyTorch's float32, on `tree_count` evenly spaced trees of `treebank`."""
    corpus, rows = headspan.read_corpus(treebank), []
    gold = corpus[:: max(len(corpus) // (tree_count or len(corpus)), 1)]
    for model in models:
        load_parser = partial(headspan.load, model, device="cpu", threads=1)
        int8, float32 = (
            evaluate(load_parser(precision=precision), gold, load_parameters(params)).all.f1
            for precision in ("auto", "fp32")
        )
        rows.append([Path(model).name, len(gold), int8, float32, float32 - int8])
    return Table(["Model", "Trees", "F1 in int8", "F1 in PyTorch", "Difference"], rows)


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--models", nargs="+", default=[MODEL], help="the first is the one that is replayed")
    argument_parser.add_argument("--text", nargs="+", type=Path, help="English text with a paragraph on each line")
    argument_parser.add_argument("--characters", type=int, default=800_000, help="how much of it is used")
    argument_parser.add_argument("--dev", type=Path, help="gold trees")
    argument_parser.add_argument("--trees", type=int, help="how many of them are used; by default all")
    argument_parser.add_argument("--params", default="nk")
    arguments = argument_parser.parse_args()
    torch.set_num_threads(1)
    print(describe_machine())
    if arguments.text:
        use_one_core()
        print(f"\n{measure_host_share(arguments.text, arguments.models[0], arguments.characters)}")
    if arguments.dev:
        print(f"\n{compare_runtimes(arguments.dev, arguments.models, arguments.params, arguments.trees)}")
