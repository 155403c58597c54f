"""Finding heads and binarizing against NLTK's `chomsky_normal_form`, reading included.

    python benchmarks/binarization.py TREES.mrg

Both libraries read the same cleaned trees from one file. NLTK finds no heads, and does not clean what it reads.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import nltk

import headspan
from common import describe_machine, use_one_core
from headspan.binarization import Style
from headspan.reports import Table

ROUND_COUNT = 7


def binarize_with_nltk(file: Path) -> None:
    with file.open(encoding="utf-8") as lines:
        for line in lines:
            nltk.Tree.fromstring(line).chomsky_normal_form()


def binarize_with_headspan(file: Path, style: Style) -> None:
    for tree in headspan.heads.rules("collins").mark(headspan.read_trees(file)):
        headspan.binarize(tree, style)


def measure_seconds(function: Callable[[], None]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


if __name__ == "__main__":
    use_one_core()
    with tempfile.TemporaryDirectory() as directory:
        headspan.write_trees(headspan.read_trees(sys.argv[1:]), clean_file := Path(directory, "clean.mrg"))
        tree_count = sum(1 for _ in headspan.read_trees(clean_file))
        functions = {f"NLTK {nltk.__version__}": partial(binarize_with_nltk, clean_file)}
        functions |= {
            f"headspan: collins, {style}": partial(binarize_with_headspan, clean_file, style)
            for style in ("aware", "plain", "raised")
        }
        # The runs are interleaved, so that a change in load affects all functions equally.
        rounds = [[measure_seconds(function) for function in functions.values()] for _ in range(ROUND_COUNT)]
    times = [median(column) for column in zip(*rounds, strict=True)]
    print(describe_machine())
    rows = [(name, round(tree_count / time), times[0] / time) for name, time in zip(functions, times, strict=True)]
    print(Table([f"{tree_count:,} trees", "Trees/s", "Times as fast"], rows))
