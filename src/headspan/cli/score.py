"""`headspan score`: one treebank against another."""

from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Option

from headspan.cli import options
from headspan.cli.output import log_problems, print_result
from headspan.files import DEFAULT_ENCODING
from headspan.reports import Table
from headspan.scoring import DEFAULT_PARAMETERS, Score, breakdowns, score_files

ByLabel = Annotated[bool, Option("--by-label", help="Add the scores of each label.")]
ByLength = Annotated[bool, Option("--by-length", help="Add the scores by sentence length.")]
ByMark = Annotated[
    str | None, Option(metavar="MARKS", help='Add punctuation-conditioned F1: english, all, or a list such as ", . ;".')
]
Worst = Annotated[int, Option(min=0, metavar="N", help="Add the N sentences with the most errors.", show_default=False)]
Traces = Annotated[bool, Option("--traces", help="Add the scores of empty elements and their antecedents.")]


def score(
    gold: Annotated[str, Argument(help="The gold trees: a file, directory or glob.")],
    test: Annotated[str, Argument(help="A parser's trees for the same sentences; - is standard input.")],
    params: options.Params = DEFAULT_PARAMETERS,
    align: Annotated[
        bool, Option("--align", help="Allow different tokens and sentence breaks, as JP-EVALB does.")
    ] = False,
    by_label: ByLabel = False,
    by_length: ByLength = False,
    by_mark: ByMark = None,
    worst: Worst = 0,
    traces: Traces = False,
    as_json: options.AsJson = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    keep_function_tags: options.KeepFunctionTags = False,
) -> None:
    """Score trees against gold trees, with EVALB's counting and none of its quirks."""
    result = score_files(
        gold,
        test,
        params,
        align=align,
        marks=by_mark,
        encoding=encoding,
        remove_star_leaves=remove_star_leaves,
        keep_function_tags=keep_function_tags,
        traces=traces,
    )
    print_score(result, build_breakdowns(result, by_label, by_length, worst), as_json)


def build_breakdowns(result: Score, by_label: bool, by_length: bool, worst: int) -> dict[str, Table]:
    """Return the tables that the options request, by their JSON keys."""
    tables = {}
    if by_label:
        tables["by_label"] = breakdowns.by_label(result)
    if by_length:
        tables["by_length"] = breakdowns.by_length(result)
    if worst:
        tables["worst"] = breakdowns.worst_sentences(result, worst)
    return tables


def print_score(result: Score, tables: Mapping[str, Table], as_json: bool) -> None:
    """Log the warnings of `result`, and print it with the breakdowns in `tables`."""
    log_problems(result.problems)
    if result.punctuation and not result.punctuation.marks:
        options.log_warnings(
            ["no bracket contains a punctuation mark of --by-mark, which expects english, all, or a list of marks"]
        )
    content = result.to_dict() | {name: table.to_records() for name, table in tables.items()}
    extra_scores = (score.to_table() for score in (result.punctuation, result.traces) if score)
    print_result(content, [result, *extra_scores, *tables.values()], as_json)
