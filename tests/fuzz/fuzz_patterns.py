"""Fuzz the pattern grammar with Atheris: `python tests/fuzz/fuzz_patterns.py -max_total_time=600`.

An input fails if it raises anything but a `HeadspanError`, or takes over a second of CPU time to compile and to match.
"""

import inspect
import json
import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

from headspan import HeadspanError, Pattern, Tree, kernels
from headspan.patterns import PatternError, coverage, grammar, java_regex, named_patterns, program

MAX_CPU_SECONDS = 1.0
TREE = Tree.from_string("(TOP (S (NP-SBJ-1 (DT The) (NN café)) (VP (VBD was) (VP (VBN sold) (NP (-NONE- *-1))))))")
REGEX_SEEDS = [r"(?iu)^[é-ÿ&&[^\p{Lu}]]{2,3}+\b", r"(?x)(?<x>\Q.\E|\x{61}) \k<x>(?<!\0141)", r"(?U)\p{IsGreek}\u00e9$"]


def check_pattern(data):
    start_time = time.thread_time()
    with suppress(HeadspanError):
        try:
            Pattern(data.decode("utf-8", "surrogateescape")).matches(TREE)
        except PatternError as error:
            error.list_lines()
    seconds = time.thread_time() - start_time
    assert seconds < MAX_CPU_SECONDS, f"the pattern took {seconds:.2f} s"


def instrument_module(module):
    """Instrument a module's functions and methods. `instrument_imports` would also change the kernels' bytecode."""
    for owner in module, *filter(inspect.isclass, vars(module).values()):
        for value in vars(owner).values():
            if inspect.isfunction(value) and value.__code__.co_filename == module.__file__:
                atheris.instrument_func(value)


def write_seeds(directory):
    lines = (Path(__file__).parents[1] / "data/tregex/cases.jsonl").read_text("utf-8").splitlines()
    seeds = [json.loads(line)["pattern"] for line in lines] + [named.text for named in named_patterns().values()]
    for index, seed in enumerate([*seeds, *(f"/{expression}/" for expression in REGEX_SEEDS)]):
        Path(directory, str(index)).write_text(seed, "utf-8")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    kernels._InterpreterBudget.seconds = 0
    Pattern("NP <# /(?iu)n/").matches(TREE)  # compiles the kernels before any input is timed
    for module in coverage, grammar, java_regex, program:
        instrument_module(module)
    with TemporaryDirectory() as seed_directory:
        write_seeds(seed_directory)
        atheris.Setup([*sys.argv, "-max_len=5000", "-len_control=0", seed_directory], check_pattern)
        atheris.Fuzz()
