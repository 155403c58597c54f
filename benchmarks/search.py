"""The speed and the memory of searching, as ratios to another version in one run (Unix).

A command's time is its CPU time on one core, less its start-up: the time of the same command on ten sentences with its
compiled kernels loaded. The table also has the ratio of the whole commands, and of the commands on ten trees.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import headspan
from common import describe_machine, measure_command, measure_interleaved, use_one_core, use_two_cores
from headspan.formats import write_batches
from headspan.reports import Table

PROGRAM = [sys.executable, "-m", "headspan"]
COMPILED_PROGRAM = [
    sys.executable,
    "-c",
    "import headspan.cli, headspan.kernels; headspan.kernels.MAX_INTERPRETED_LENGTH = -1; headspan.cli.main()",
]
TREEBANK_COPIES, STORE_WORDS = 10, 100_000_000
SHORT_RUN_COUNT = 5  # in each round, as the difference of two short times is noisy
COUNT_COMMANDS = [["search", pattern, "--count"] for pattern in ("NP < PP", "passive", "S <<# /^say/")]

# Prints the matches and the best CPU time of each named pattern, after a search that prepares the trees.
LOADED_WORKER = """
import json, sys, time, headspan
from headspan.patterns import named_patterns
from headspan.patterns.index import Index

if sys.argv[1].endswith(".parquet"):
    corpus = headspan.read_corpus(sys.argv[1])
    count_matches = lambda name: len(corpus.search(name))
else:
    with open(sys.argv[1], encoding="utf-8") as lines:
        trees = [sentence.tree for sentence in map(headspan.Sentence.from_json, lines) if sentence.tree]
    indices = {False: Index(trees), True: Index(tree.with_function_tags() for tree in trees)}
    count_matches = lambda name: sum(1 for _ in indices[patterns[name].sees_function_tags].search(name))

patterns, results = named_patterns(), {}
for name in patterns:
    seconds = []
    for _ in range(3):
        start_time = time.process_time()
        match_count = count_matches(name)
        seconds.append(time.process_time() - start_time)
    results[name] = match_count, min(seconds)
print(json.dumps(results))
"""


def measure_cpu_time(command: Sequence[object], **environment: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measure_command(command, **environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def copy_first_lines(source: Path, target: Path, line_count: int = 10) -> Path:
    with source.open(encoding="utf-8") as lines:
        target.write_text("".join(islice(lines, line_count)), "utf-8")
    return target


def compare_commands(baseline: Path, baseline_files: Sequence[Path], files: Sequence[Path], round_count: int) -> Table:
    """Time each command in both versions. Each version has a large file, and a small one for its start-up."""
    rows, measure_old = [], partial(measure_cpu_time, PYTHONPATH=str(baseline))
    for command in [*COUNT_COMMANDS, ["complexity"]]:
        short_runs = [
            partial(measure_cpu_time, [*program, *command, file])
            for program, file in [(PROGRAM, files[0]), (COMPILED_PROGRAM, files[1]), (PROGRAM, files[1])]
        ]
        short_runs.append(partial(measure_old, [*PROGRAM, *command, baseline_files[1]]))
        short_runs[0]()  # which compiles the kernels
        rounds = [
            [measure_old([*PROGRAM, *command, baseline_files[0]]), *measure_interleaved(short_runs, SHORT_RUN_COUNT)]
            for _ in range(round_count)
        ]
        old, new, new_startup, new_small, old_startup = map(median, zip(*rounds, strict=True))
        times = [old - old_startup, new - new_startup]
        rows.append([" ".join(command), *times, times[0] / times[1], old / new, old_startup / new_small])
    return Table(["Command", "Baseline, s", "This, s", "Times as fast", "With start-up", "On ten trees"], rows)


def compare_on_brackets(treebank: Path, baseline: Path, directory: Path, round_count: int) -> Table:
    (large := directory / "large.mrg").write_bytes(treebank.read_bytes() * TREEBANK_COPIES)
    files = large, copy_first_lines(treebank, directory / "small.mrg")
    return compare_commands(baseline, files, files, round_count)


def compare_on_parses(parses: Path, baseline: Path, directory: Path, round_count: int) -> Table:
    """This version reads Parquet, and the baseline JSON lines."""
    small_parses, small_store = copy_first_lines(parses, directory / "small.jsonl"), directory / "small.parquet"
    headspan.write_corpus(headspan.read_corpus(small_parses), small_store)
    return compare_commands(baseline, (parses, small_parses), (directory / "store.parquet", small_store), round_count)


def compare_loaded(parses: Path, baseline: Path, directory: Path) -> Table:
    """Time each named pattern over a loaded `Corpus`, against the baseline's `Index`."""

    def run_worker(file: Path, *prefix: str) -> dict[str, list[float]]:
        command = [*prefix, sys.executable, "-c", LOADED_WORKER, str(file)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    old, new = run_worker(parses, "env", f"PYTHONPATH={baseline}"), run_worker(directory / "store.parquet")
    if different := [name for name in old if old[name][0] != new[name][0]]:
        sys.exit(f"the versions count different matches for {', '.join(different)}")
    rows = [
        [name, count, 1000 * old[name][1], 1000 * seconds, old[name][1] / seconds]
        for name, (count, seconds) in new.items()
    ]
    return Table(["Pattern", "Matches", "Index, ms", "Corpus, ms", "Times as fast"], rows)


def measure_large_store(directory: Path) -> Table:
    """Measure the wall time and the peak memory of commands over a store of `STORE_WORDS`, made of copies."""
    corpus, store = headspan.read_corpus(directory / "store.parquet"), directory / "large.parquet"
    copy_count = math.ceil(STORE_WORDS / len(corpus.tokens.forms))
    write_batches([corpus] * copy_count, store)
    word_count, rows = copy_count * len(corpus.tokens.forms), []
    print(f"\n{word_count:,} words, in {store.stat().st_size / word_count:.1f} bytes a word")
    for command in COUNT_COMMANDS[:2]:
        with use_two_cores():
            on_two_cores = measure_command([*PROGRAM, *command, store])
        rows.append([" ".join(command), *measure_command([*PROGRAM, *command, store]), *on_two_cores])
    return Table(["Command", "One core, s", "MB", "Two cores, s", "MB"], rows)


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("treebank", type=Path, help="English trees in brackets, one a line")
    argument_parser.add_argument(
        "parses", type=Path, help="about a million words, parsed by the baseline to JSON lines"
    )
    argument_parser.add_argument("baseline", type=Path, help="the src directory of the other version")
    argument_parser.add_argument("--only", nargs="+", choices=["brackets", "parses", "loaded", "large"])
    argument_parser.add_argument("--rounds", type=int, default=3, help="how often the baseline runs on large input")
    arguments = argument_parser.parse_args()
    use_one_core()
    print(describe_machine())
    with TemporaryDirectory() as name:
        directory, parses, baseline = Path(name), arguments.parses, arguments.baseline
        headspan.write_corpus(headspan.read_corpus(parses), directory / "store.parquet")
        parts = {
            "brackets": partial(compare_on_brackets, arguments.treebank, baseline, directory, arguments.rounds),
            "parses": partial(compare_on_parses, parses, baseline, directory, arguments.rounds),
            "loaded": partial(compare_loaded, parses, baseline, directory),
            "large": partial(measure_large_store, directory),
        }
        for part in arguments.only or parts:
            print(f"\n{parts[part]()}", flush=True)
