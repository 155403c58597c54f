"""The CPU time of `score` and of the drop-in scorers on one core, as ratios to another version in one run (Unix).

The gold file is a treebank several times over, and the test file is a copy in which some brackets differ. A command's
start-up is its time on ten trees, with its compiled kernels loaded. Without a baseline, the table shows how the time
grows with the input.
"""

import argparse
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from common import describe_machine, measure_interleaved, use_one_core
from headspan import Tree, read_trees
from headspan.reports import Table
from search import COMPILED_PROGRAM, PROGRAM, copy_first_lines, measure_cpu_time

COMMANDS = [["score"], ["evalb", "-p", "nk"], ["evalb-spmrl", "-p", "spmrl"], ["jp-evalb"], ["jp-evalb", "-evalb"]]
REMOVAL_RATE, RELABELLING_RATE, GROUPING_RATE = 0.04, 0.02, 0.1
GROWTH_FACTOR, SIMILAR_SENTENCE_COUNT = 10, 40_000


def perturb_phrase(rng: random.Random, node: Tree, children: Sequence[Tree]) -> Tree:
    """Rebuild `node` with some child phrases removed or relabelled, and sometimes with two children grouped."""
    new_children: list[Tree] = []
    for child in children:
        if child.word is None and rng.random() < REMOVAL_RATE:
            new_children += child.children
        elif child.word is None and rng.random() < RELABELLING_RATE:
            new_children.append(Tree("X", child.children))
        else:
            new_children.append(child)
    if len(new_children) > 2 and rng.random() < GROUPING_RATE:
        index = rng.randrange(len(new_children) - 1)
        new_children[index : index + 2] = [Tree("NP", new_children[index : index + 2])]
    return Tree(node.label, new_children)


def format_sides(treebank: Path) -> list[str]:
    """Return the gold text and the test text, with one tree on each line."""
    trees, perturb = list(read_trees(treebank, clean=False)), partial(perturb_phrase, random.Random(1))
    return ["".join(f"{tree}\n" for tree in side) for side in (trees, (tree.rebuild(perturb) for tree in trees))]


def format_similar_sides(sentence_count: int) -> list[str]:
    """Return pairs that differ in one letter, and then one that has nothing in common. JP-EVALB looks ahead to it."""
    return [
        "".join(f"(S (N {word}) (N sentence) (N {number}))\n" for number in range(sentence_count))
        + f"(S (N {last_word}))\n(S (N end))\n"
        for word, last_word in (("this", "abc"), ("thus", "xyz"))
    ]


def write_sides(directory: Path, texts: Sequence[str], copy_count: int = 1) -> list[Path]:
    files = [directory / "gold.mrg", directory / "test.mrg"]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text * copy_count, "utf-8")
    return files


def compare_versions(large_files: list[Path], baseline: Path, round_count: int) -> Table:
    small_files = [copy_first_lines(file, file.with_stem(f"small-{file.stem}")) for file in large_files]
    rows = []
    for command in COMMANDS:
        runs = [
            partial(measure_cpu_time, [*PROGRAM, *command, *files], PYTHONPATH=str(baseline))
            for files in (large_files, small_files)
        ]
        runs += [
            partial(measure_cpu_time, [*program, *command, *files])
            for program, files in [(PROGRAM, large_files), (COMPILED_PROGRAM, small_files), (PROGRAM, small_files)]
        ]
        runs[3]()  # which compiles the kernels
        old, old_startup, new, new_startup, new_small = measure_interleaved(runs, round_count)
        times = [old - old_startup, new - new_startup]
        rows.append([" ".join(command), *times, times[0] / times[1], old / new, old_startup / new_small])
    return Table(["Command", "Baseline, s", "This, s", "Times as fast", "With start-up", "On ten trees"], rows)


def measure_growth(directory: Path, texts: Sequence[str]) -> Table:
    def measure_command(command: list[str], sides: Sequence[str], copy_count: int = 1) -> float:
        return measure_cpu_time([*PROGRAM, *command, *write_sides(directory, sides, copy_count)])

    times, factors = {}, (1, GROWTH_FACTOR)
    for command in COMMANDS:
        measure_command(command, texts)  # which compiles the kernels
        times[" ".join(command)] = [measure_command(command, texts, factor) for factor in factors]
    times["jp-evalb, all sentences similar"] = [
        measure_command(["jp-evalb"], format_similar_sides(SIMILAR_SENTENCE_COUNT * factor)) for factor in factors
    ]
    rows = [[name, short, long, long / short] for name, (short, long) in times.items()]
    return Table(["Command", "Seconds", f"On {GROWTH_FACTOR} times the input", "Ratio"], rows)


def main(treebank: Path, baseline: Path | None, copies: int, rounds: int) -> None:
    use_one_core()
    texts = format_sides(treebank)
    with TemporaryDirectory() as name:
        if baseline:
            table = compare_versions(write_sides(Path(name), texts, copies), baseline, rounds)
        else:
            table = measure_growth(Path(name), texts)
    print(describe_machine(), table, sep="\n\n")


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("treebank", type=Path)
    arguments.add_argument("--baseline", type=Path, help="the src directory of another version, to compare with")
    arguments.add_argument("--copies", type=int, default=10, help="of the treebank, in a comparison")
    arguments.add_argument("--rounds", type=int, default=3, help="of which the median counts")
    main(**vars(arguments.parse_args()))
