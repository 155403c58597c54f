"""One epoch against SuPar's CRF parser, on the same trees with the same encoder.

The two parsers alternate after each step, and only the steps are timed.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import headspan
from common import ENCODER, Comparison
from environments import SCRIPTS, ensure_peer_python
from headspan.training import Settings
from headspan.training.dataset import Dataset
from headspan.training.trainer import Trainer

WARM_UP_STEPS = 2


def start_supar(trees: Path, directory: Path) -> subprocess.Popen[str]:
    data = ["--train", trees, "--dev", trees, "--test", trees]
    model = ["-c", SCRIPTS / "supar.ini", "-p", directory / "model", "--encoder", "bert", "--bert", ENCODER]
    rates = ["--buckets", "32", "--epochs=1", "--batch-size=1000", "--lr=2e-4", "--lr-rate=5", "--mbr"]
    command = [ensure_peer_python("supar"), SCRIPTS / "supar_steps.py", "train", "-b", "-t", "1", *model, *data, *rates]
    with (directory / "supar.log").open("w") as log:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)


def run_supar_step(supar: subprocess.Popen[str], directory: Path) -> tuple[int, float] | None:
    """The words and seconds of SuPar's next step, or None after its epoch."""
    assert supar.stdin
    assert supar.stdout
    print(file=supar.stdin, flush=True)
    match supar.stdout.readline().split():
        case [words, seconds]:
            return int(words), float(seconds)
        case ["done"]:
            return None
    sys.exit(f"SuPar failed:\n{(directory / 'supar.log').read_text()}")


def run_comparisons(trees: list[headspan.Tree], directory: Path) -> Iterator[Comparison]:
    # Both parsers get the sentences that headspan trains on by default.
    headspan.write_trees([tree for tree in trees if len(tree.leaves()) <= 150], file := directory / "short.mrg")
    settings = Settings(
        train=file, dev=file, keep_dev_overlap=True, out=directory, encoder=ENCODER, encoder_lr=2e-4, epochs=1
    )
    trainer = Trainer(settings, Dataset.read(settings), torch.device("cpu"))
    plan = trainer.batches.plan_epoch(0)

    def run_headspan_step(step: int) -> tuple[int, float]:
        started = time.perf_counter()
        words, _ = trainer.compute_gradients(plan[step], step)
        trainer.optimizer.step(step)
        return words, time.perf_counter() - started

    headspan_steps, supar_steps = [], []
    with start_supar(file, directory) as supar:
        while supar_step := run_supar_step(supar, directory):
            supar_steps.append(supar_step)
            if len(headspan_steps) < len(plan):
                headspan_steps.append(run_headspan_step(len(headspan_steps)))
        headspan_steps += [run_headspan_step(step) for step in range(len(headspan_steps), len(plan))]

    totals = (map(sum, zip(*steps[WARM_UP_STEPS:], strict=True)) for steps in (headspan_steps, supar_steps))
    measure = f"Training in {trainer.precision}"
    yield Comparison(measure, "SuPar in fp32", "ms a word", *(1000 * seconds / words for words, seconds in totals))
