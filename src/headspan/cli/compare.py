"""`headspan compare`: two systems, two binarizations, or a binarization and CCG."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Option, Typer

from headspan.cli import options
from headspan.cli.examples import format_example
from headspan.cli.output import log_problems, print_result
from headspan.files import DEFAULT_ENCODING
from headspan.reports import Table, TableCell
from headspan.scoring import DEFAULT_PARAMETERS, load_parameters, score_files
from headspan.scoring.binary_trees import compare_binarizations, compare_with_ccg
from headspan.scoring.significance import DEFAULT_SAMPLES, compare_systems
from headspan.trees import read_entries

app = Typer(no_args_is_help=True, help="Compare two systems, two binarizations, or a binarization and CCG.")

BinaryTreesArgument = Annotated[str, Argument(help="Binary trees: a file, directory or glob.")]


@app.command(no_args_is_help=True, epilog=format_example("compare systems examples/dev.mrg first.mrg second.mrg"))
def systems(
    gold: Annotated[str, Argument(help="The gold trees: a file, directory or glob.")],
    first: Annotated[str, Argument(help="One system's trees for the same sentences.")],
    second: Annotated[str, Argument(help="The other system's trees.")],
    params: options.Params = DEFAULT_PARAMETERS,
    samples: Annotated[int, Option(min=100, help="Bootstrap samples, and permutations of the test.")] = DEFAULT_SAMPLES,
    seed: Annotated[int, Option(min=0, help="The random seed of the samples.")] = 1,
    as_json: options.AsJson = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    keep_function_tags: options.KeepFunctionTags = False,
) -> None:
    """The second system's gain in F1, its 95% interval, and a paired significance test."""
    parameters = load_parameters(params, encoding=encoding)
    score = partial(
        score_files, encoding=encoding, remove_star_leaves=remove_star_leaves, keep_function_tags=keep_function_tags
    )
    scores = [score(gold, test, parameters) for test in (first, second)]
    log_problems(
        [
            f"{name}: {problem}"
            for name, system_score in zip((first, second), scores, strict=True)
            for problem in system_score.problems
        ]
    )
    result = compare_systems(*scores, samples=samples, seed=seed)
    rows: list[list[TableCell]] = [
        ["Sentences", result.sentences],
        [f"F1 of {first}", result.first_f1],
        [f"F1 of {second}", result.second_f1],
        ["Difference", f"{result.difference:+.2f}"],
        ["95% interval", f"{result.low:+.2f} to {result.high:+.2f}"],
        ["p", f"{result.p_value:.4f}"],
    ]
    print_result(
        {"params": parameters.name} | asdict(result), [Table([f"Parameters: {parameters.name}", ""], rows)], as_json
    )


@app.command(no_args_is_help=True, epilog=format_example("compare binarizations collins.mrg right.mrg"))
def binarizations(
    first: BinaryTreesArgument,
    second: BinaryTreesArgument,
    as_json: options.AsJson = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
) -> None:
    """Bracket F1 and spine identity between two binarizations of one treebank."""
    result = compare_binarizations(*(read_entries(trees, encoding=encoding) for trees in (first, second)))
    rows: list[list[TableCell]] = [
        ["Bracket F1", result.f1],
        ["  of @X nodes alone", result.group_f1],
        [f"Spine identity, of {result.phrases:,} phrases", result.spine_identity],
        [f"  of the {result.wide_phrases:,} with over two children", result.wide_spine_identity],
    ]
    print_result(asdict(result), [Table([f"{result.sentences:,} sentences", "%"], rows)], as_json)


@app.command(no_args_is_help=True, epilog=format_example("compare ccg binary.mrg derivations.auto"))
def ccg(
    trees: BinaryTreesArgument,
    derivations: Annotated[str, Argument(help="CCGbank AUTO: a file, directory or glob.")],
    as_json: options.AsJson = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
) -> None:
    """Unlabelled F1 of binary trees against the CCG derivations that have the same words."""
    result = compare_with_ccg(*(read_entries(files, encoding=encoding) for files in (trees, derivations)))
    rows: list[list[TableCell]] = [
        ["F1", result.f1],
        ["Precision", result.precision],
        ["Recall", result.recall],
        ["Sentences", result.sentences],
        ["  trees without a partner", result.trees - result.sentences],
        ["  derivations without one", result.derivations - result.sentences],
    ]
    print_result(asdict(result), [Table(["Against CCG", ""], rows)], as_json)
