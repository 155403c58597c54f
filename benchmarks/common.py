"""Timing, memory measurement and CPU affinity for all benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

import torch

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


class Comparison(NamedTuple):
    """One measurement of headspan (`value`) and of a baseline (`baseline_value`). Lower is better."""

    measure: str
    baseline: str
    unit: str
    value: float
    baseline_value: float


class Stopwatch:
    """Accumulates the wall-clock time of the functions that it wraps."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed_function(*arguments: Any, **keywords: Any) -> Any:
            start_time = time.perf_counter()
            result = function(*arguments, **keywords)
            self.seconds += time.perf_counter() - start_time
            return result

        return timed_function


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock seconds of `function(*arguments)`."""
    (stopwatch := Stopwatch()).wrap(function)(*arguments)
    return stopwatch.seconds


def measure_interleaved(timers: Sequence[Callable[[], float]], round_count: int) -> list[float]:
    """Return each timer's median over `round_count` rounds. Calls are interleaved, so system load affects all alike."""
    return [median(times) for times in zip(*([timer() for timer in timers] for _ in range(round_count)), strict=True)]


# A child process inherits its parent's peak memory, so a minimal intermediate process launches the command.
_LAUNCHER_SCRIPT = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure_command(command: Sequence[object], expected_status: int = 0, **environment: str) -> tuple[float, float]:
    """Run `command`, and return its seconds and peak megabytes. Exit unless it returns `expected_status` (Unix)."""
    launcher_command = [sys.executable, "-c", _LAUNCHER_SCRIPT, *map(str, command)]
    result = subprocess.run(launcher_command, env=os.environ | environment, capture_output=True, text=True, input="")
    if result.returncode != expected_status or "Traceback" in result.stderr:
        sys.exit(result.stderr or f"the exit status is {result.returncode}, expected {expected_status}")
    seconds, megabytes = map(float, result.stdout.split())
    return seconds, megabytes


def use_one_core() -> None:
    """Pin this process, and those that it starts, to one core and one thread."""
    if CORES:
        os.sched_setaffinity(0, CORES[:1])
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    torch.set_num_threads(1)


@contextmanager
def use_two_cores() -> Iterator[None]:
    """Pin this process to two cores inside the context, and to one core afterwards."""
    os.sched_setaffinity(0, CORES[:2])
    try:
        yield
    finally:
        use_one_core()


def describe_machine() -> str:
    capabilities = torch.cpu.get_capabilities()
    flags = {"avx512_vnni": "VNNI", "avx_vnni": "VNNI", "avx512_bf16": "bf16"}
    features = [
        torch.backends.cpu.get_cpu_capability(),
        *sorted({flags[flag] for flag in flags if capabilities.get(flag)}),
    ]
    return f"{capabilities.get('cpu_name', 'unknown processor')} ({', '.join(features)}), PyTorch {torch.__version__}"
