"""The memory of a training run, step by step: python benchmarks/memory.py FLAGS OF `headspan train` (Linux only)"""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

from common import describe_machine
from headspan.cli import main
from headspan.reports import Table
from headspan.training.optimizer import Optimizer

INTERVAL_COUNT = 8


def read_resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_step_memory(flags: list[str]) -> list[float]:
    sizes, original_step = [], Optimizer.step

    def record_and_step(optimizer: Optimizer, steps_done: int) -> None:
        sizes.append(read_resident_megabytes())
        original_step(optimizer, steps_done)

    with patch.object(Optimizer, "step", record_and_step), suppress(SystemExit):
        main(["train", *flags])
    return sizes


if __name__ == "__main__":
    sizes = measure_step_memory(sys.argv[1:])
    if len(sizes) < INTERVAL_COUNT:
        sys.exit(f"the run took {len(sizes)} steps; expected at least {INTERVAL_COUNT}, so use more trees or epochs")
    intervals = np.array_split(np.arange(len(sizes)), INTERVAL_COUNT)
    rows = [(f"{steps[0] + 1} to {steps[-1] + 1}", round(np.median(np.take(sizes, steps)))) for steps in intervals]
    peak = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    print(describe_machine())
    print(Table(["Steps", "Median resident MB"], [*rows, ("Peak of the whole run", peak)]))
