"""Time headspan against its peers, in one run on one core, and write the manual's page of speeds (Linux)."""

import argparse
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from spacy.util import is_package

import charts
import headspan
import parsing
import pipeline
import training
from common import Comparison, describe_machine, use_one_core
from headspan.reports import Table
from headspan.trees import unescape
from raw_text import detokenize

SENTENCE_COUNT = 1600
PARAGRAPH_LENGTH = 4  # sentences, in the text that is rebuilt from the treebank
PARTS = ["charts", "training", "parsing", "start-up", "profile", "pipeline"]


def run_benchmarks(
    treebank: Path, parts: list[str], spacy_model: str, directory: Path
) -> tuple[list[Comparison], dict[str, Table]]:
    trees = list(islice(headspan.read_trees(treebank), SENTENCE_COUNT))
    headspan.write_trees(trees, file := directory / "trees.mrg")
    sentences = [tree.leaves() for tree in trees]
    sources = {
        "charts": charts.run_comparisons(),
        "training": training.run_comparisons(trees, directory),
        "parsing": parsing.compare_with_peers(sentences, file),
        "start-up": parsing.compare_startup(file),
    }
    comparisons, tables = [], {}
    for comparison in (comparison for name, source in sources.items() if name in parts for comparison in source):
        print(*comparison, file=sys.stderr)
        comparisons.append(comparison)
    if comparisons:
        rows = [[*comparison, comparison.baseline_value / comparison.value] for comparison in comparisons]
        tables["Against the peers"] = Table(["Measure", "Against", "Unit", "headspan", "Theirs", "Ratio"], rows)
    if "profile" in parts:
        tables["Where parsing's time goes"] = parsing.profile_stages(sentences)
        tables["Heads, threads and memory"] = parsing.compare_configurations(sentences, directory)
    if "pipeline" in parts:
        text = [detokenize(list(map(unescape, tree.leaves())), "en") for tree in headspan.read_trees(treebank)]
        paragraphs = [
            " ".join(text[start : start + PARAGRAPH_LENGTH]) for start in range(0, len(text), PARAGRAPH_LENGTH)
        ]
        tables |= pipeline.measure_pipeline(pipeline.limit_paragraphs(paragraphs), directory, spacy_model=spacy_model)
    return comparisons, tables


def plot_ratios(comparisons: list[Comparison], file: Path) -> None:
    figure = Figure(figsize=(8, 1 + 0.3 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    names = [f"{comparison.measure}: {comparison.baseline}" for comparison in comparisons]
    axes.bar_label(
        axes.barh(names, [comparison.baseline_value / comparison.value for comparison in comparisons]), fmt=" %.1f"
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Their time or memory over headspan's")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    figure.suptitle(describe_machine(), fontsize=10)
    figure.savefig(file, dpi=110)


def write_page(comparisons: list[Comparison], tables: dict[str, Table], page: Path) -> None:
    plot_ratios(comparisons, plot_file := page.with_suffix(".png"))
    introduction = (
        f"One run of `benchmarks/run.py` on {describe_machine()}. [Performance](performance.md) has the method."
    )
    sections = [f"## {title}\n\n{table.to_markdown()}" for title, table in tables.items()]
    parts = ["# Speed", introduction, f"![The ratios of the first table, as bars]({plot_file.name})", *sections]
    page.write_text("\n\n".join(part.strip() for part in parts) + "\n", "utf-8")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "treebank", type=Path, help=f"English trees, of which the first {SENTENCE_COUNT:,} are used"
    )
    argument_parser.add_argument("--spacy", default=pipeline.SPACY_MODEL, help="spaCy's pipeline, by name or directory")
    exclusive_group = argument_parser.add_mutually_exclusive_group()
    exclusive_group.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    exclusive_group.add_argument(
        "--page", type=Path, help="write the tables to this Markdown file, and a plot beside it"
    )
    arguments = argument_parser.parse_args()
    if "pipeline" in arguments.only and not (Path(arguments.spacy).is_dir() or is_package(arguments.spacy)):
        argument_parser.error(
            f"spaCy's pipeline is missing: run `{sys.executable} -m spacy download {arguments.spacy}`"
        )
    use_one_core()
    with TemporaryDirectory() as temporary_directory:
        comparisons, tables = run_benchmarks(
            arguments.treebank, arguments.only, arguments.spacy, Path(temporary_directory)
        )
    print(describe_machine(), *tables.values(), sep="\n\n")
    if arguments.page:
        write_page(comparisons, tables, arguments.page)
