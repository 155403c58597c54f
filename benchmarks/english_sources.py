"""The contribution of each English treebank to dev F1, measured by short training runs.

All runs have about the same number of words: an omitted treebank is replaced by repeated MASC sentences.
"""

import argparse
import random
from pathlib import Path

import headspan
from common import ENCODER
from english import PARAMETERS
from headspan.parsing import evaluate
from headspan.reports import Table
from headspan.scoring import load_parameters
from headspan.training import Settings, train
from headspan.trees import read_entries

SOURCES = ["masc", "craft", "ewt"]
DEV_SETS = ["masc", "wsj_sample", "craft"]
RECIPE = {
    "encoder": ENCODER,
    "encoder_layers": 3,
    "feed_forward_size": 384,
    "encoder_dropout": 0.0,
    "encoder_lr": 5e-4,
    "lr": 2e-3,
    "word_shapes": True,
    "heads": "marked",
    "head_bonus": 4.0,
    "min_chain_count": 5,
    "paired_parentheses": True,
    "function_weight": 0.0,
    "epochs": 1,
}


def write_mixture(prepared_directory: Path, sources: list[str], file: Path) -> None:
    """Concatenate the `sources` into `file`. Each line is one tree with marked heads, so lines are copied unchanged."""
    lines = {
        name: (prepared_directory / f"{name}.mrg").read_text("utf-8").splitlines(keepends=True) for name in SOURCES
    }
    word_counts = {
        name: sum(len(tree.leaves()) for tree in headspan.read_trees(prepared_directory / f"{name}.mrg"))
        for name in SOURCES
    }
    missing_word_count = sum(word_counts[name] for name in SOURCES if name not in sources)
    repeated_lines = random.Random(0).sample(
        lines["masc"], round(len(lines["masc"]) * missing_word_count / word_counts["masc"])
    )
    file.write_text("".join([*(line for name in sources for line in lines[name]), *repeated_lines]), "utf-8")


def train_and_score(data: Path, prepared_directory: Path, sources: list[str]) -> list[float]:
    name = "-".join(["sources", *sources])
    write_mixture(prepared_directory, sources, trees := prepared_directory / f"{name}.mrg")
    train(
        Settings(train=trees, dev=prepared_directory / "dev.mrg", out=prepared_directory / name, threads=1, **RECIPE),
        resume=True,
    )
    parser, parameters = headspan.load(prepared_directory / name, threads=1), load_parameters(PARAMETERS)
    return [evaluate(parser, read_entries(data / f"en_{dev_set}/dev.mrg"), parameters).all.f1 for dev_set in DEV_SETS]


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "data", type=Path, help="the directory that contains en_masc, en_wsj_sample and en_craft"
    )
    argument_parser.add_argument(
        "prepared",
        type=Path,
        help="the output directory of recipes/english/prepare.py, to which the runs are also written",
    )
    arguments = argument_parser.parse_args()
    mixtures = [SOURCES[:count] for count in range(1, len(SOURCES) + 1)]
    print(
        Table(
            ["Dev F1", *DEV_SETS],
            [
                [", ".join(mixture), *train_and_score(arguments.data, arguments.prepared, mixture)]
                for mixture in mixtures
            ],
        )
    )
