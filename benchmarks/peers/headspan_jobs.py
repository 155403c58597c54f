"""The timed jobs of `pipeline.py`. It may run on an earlier commit, so it uses only names that both have."""

import os
import sys
import time
from functools import cache
from typing import Any

import onnxruntime

import headspan
from headspan.cli import main
from serving import serve_results

MODEL = sys.argv[1]
encoder_seconds: list[float] = []
run_session = onnxruntime.InferenceSession.run


def run_timed_session(session: Any, names: Any, inputs: dict[str, Any]) -> Any:
    start_time, outputs = time.thread_time(), run_session(session, names, inputs)
    if "ids" in inputs:
        encoder_seconds.append(time.thread_time() - start_time)
    return outputs


def measure_command(cores: list[int], arguments: list[str]) -> dict[str, float]:
    """Run `headspan parse` with a thread for each of `cores`, and return its wall, CPU and encoder seconds."""
    os.sched_setaffinity(0, cores)
    encoder_seconds.clear()
    start_wall, start_cpu = time.perf_counter(), time.process_time()
    try:
        main(["parse", *arguments, "--model", MODEL, "--device", "cpu", "--threads", str(len(cores))])
    except SystemExit as error:
        if error.code:
            raise
    wall, cpu = time.perf_counter() - start_wall, time.process_time() - start_cpu
    if not encoder_seconds:
        sys.exit("no ONNX graph with the input `ids` has run, so the encoder's time is unknown")
    return {"wall": wall, "cpu": cpu, "outside": cpu - sum(encoder_seconds)}


@cache
def load_parser() -> headspan.Parser:
    return headspan.load(MODEL, threads=1, device="cpu")


def measure_calls(cores: list[int], texts: list[str]) -> float:
    """Return the CPU seconds of a call of `Parser.parse` for each of `texts`, whose trees are then formatted."""
    os.sched_setaffinity(0, cores)
    parser = load_parser()
    start_time = time.process_time()
    for text in texts:
        list(map(str, parser.parse(text)))
    return time.process_time() - start_time


onnxruntime.InferenceSession.run = run_timed_session
serve_results(lambda task, *arguments: {"command": measure_command, "calls": measure_calls}[task](*arguments))
