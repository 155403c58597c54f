"""`headspan heads`: learning, scoring and marking heads."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from headspan import heads, training
from headspan.cli import options
from headspan.cli.examples import format_example
from headspan.cli.output import print_result
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, write_text
from headspan.formats import write_treebank
from headspan.heads.accuracy import build_accuracy_table
from headspan.models.config import LOOKUP_FILE
from headspan.parsing import head_finder
from headspan.training.head_selector import DEFAULT_SELECTOR_EPOCHS
from headspan.trees import read_trees

app = Typer(no_args_is_help=True, help="Learn, score and mark the heads of phrases.")

Deps = Annotated[list[str], Option(metavar="CONLLU", help="The trees' dependencies, in the same order. May repeat.")]


@app.command(
    no_args_is_help=True,
    epilog=format_example("heads train --train examples/train.mrg --deps examples/train.conllu --out my-selector"),
)
def train(
    trees: Annotated[
        list[str], Option("--train", metavar="TREES", help="A file, directory or quoted glob. May repeat.")
    ],
    deps: Deps,
    out: Annotated[str, Option(metavar="DIR", help="The directory for the selector and its lookup table.")],
    rules: Annotated[
        str, Option(metavar="NAME|FILE", help="The rules that the lookup table falls back on.")
    ] = "collins",
    label_map: options.LabelMap = None,
    alignment: options.Alignment = "tolerant",
    epochs: Annotated[int, Option(min=1, help="Passes over the distinct local trees.")] = DEFAULT_SELECTOR_EPOCHS,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The seed of all random choices.")] = 1,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the selector in --out.")] = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
) -> None:
    """Learn a head selector from a treebank's dependencies."""
    gold = heads.DependencyHeads(deps, alignment=alignment, encoding=encoding)
    treebank = read_trees(trees, encoding=encoding, remove_star_leaves=remove_star_leaves)
    training.train_selector(
        treebank,
        gold,
        out,
        rules=rules,
        label_map=label_map,
        epochs=epochs,
        seed=seed,
        encoding=encoding,
        threads=threads,
        overwrite=overwrite,
    )
    options.log_warnings(gold.notes(left_out=True))
    counts = gold.coverage
    used = f"{counts.phrases - counts.unaligned_phrases - counts.ambiguous_phrases:,} of {counts.phrases:,} phrases"
    aligned = f"{counts.sentences - counts.unaligned_sentences:,} of {counts.sentences:,} sentences"
    write_text(STANDARD_STREAM, f"The selector learned from {used}, in {aligned}, and is in {out}\n")


@app.command(
    no_args_is_help=True,
    epilog=format_example("heads evaluate examples/dev.mrg --deps examples/dev.conllu --heads collins"),
)
def evaluate(
    files: options.Treebanks,
    deps: Deps,
    source: options.Heads,
    as_json: options.AsJson = False,
    label_map: options.LabelMap = None,
    alignment: options.Alignment = "tolerant",
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Score a head source against the heads that dependencies give.

    A selector is shown beside its lookup table.
    """
    gold = heads.DependencyHeads(deps, alignment=alignment, encoding=encoding)
    trees = read_trees(files, encoding=encoding, remove_star_leaves=remove_star_leaves)
    finder = head_finder(
        source, label_map=label_map, alignment=alignment, encoding=encoding, threads=threads, device=device
    )
    finders = {Path(source).name or source: finder}
    if (lookup := Path(source, LOOKUP_FILE)).is_file():
        finders = {"selector": finder, "lookup": head_finder(lookup, label_map=label_map, encoding=encoding)}
    scores = heads.evaluate(finders, trees, gold)
    options.log_warnings(
        dict.fromkeys(
            [
                *gold.notes(left_out=True),
                *(note for source_finder in finders.values() for note in source_finder.notes()),
            ]
        )
    )
    results = {name: scores[name].to_dict() | {"fallbacks": finders[name].notes()} for name in finders}
    main_result = results.pop(next(iter(results)))
    print_result(main_result | results | {"coverage": vars(gold.coverage)}, [build_accuracy_table(scores)], as_json)


@app.command(no_args_is_help=True, epilog=format_example("heads mark examples/dev.mrg --heads collins"))
def mark(
    files: options.Treebanks,
    source: options.Heads,
    output_format: Annotated[
        Literal["brackets", "conllu"] | None,
        Option(
            "--format", help="Children marked -HD, or unlabelled arcs. Default: brackets, except to a .conllu file."
        ),
    ] = None,
    output: options.Output = STANDARD_STREAM,
    label_map: options.LabelMap = None,
    alignment: options.Alignment = "tolerant",
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Write a treebank with its heads, or as dependencies."""
    options.check_output(output, files, source, label_map)
    trees = read_trees(files, encoding=encoding, remove_star_leaves=remove_star_leaves)
    finder = head_finder(
        source, label_map=label_map, alignment=alignment, encoding=encoding, threads=threads, device=device
    )
    write_treebank(finder.mark(trees), output, heads=True, output_format=output_format)
    options.log_warnings(finder.notes())
