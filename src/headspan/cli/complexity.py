"""`headspan complexity`: L2SCA's counts and ratios."""

from functools import partial
from itertools import chain
from typing import Annotated

from typer import Option

from headspan import formats, parsing
from headspan.cli import options, search
from headspan.cli.batches import BatchRunner
from headspan.cli.parse import HeaderRow, IdColumn, InputFormatOption, QuotingOption, Separator, TextColumn
from headspan.corpus.matches import list_reserved_names
from headspan.errors import UsageError, check_choice
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM
from headspan.search import Complexity, find_counted, outputs
from headspan.search.complexity import COUNTS, MEASURES, Rules, measure_runs
from headspan.search.groups import get_key, sum_documents, sum_groups


def complexity(
    files: search.Files = None,
    text: search.Text = None,
    rules: Annotated[Rules, Option(help="Those of the released L2SCA program, or of Lu's paper.")] = "l2sca",
    by: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="Give a row for each file, id or value of a column. May be repeated."),
    ] = None,
    listed: Annotated[
        str | None, Option("--list", metavar="COUNT", help=f"List the matches behind one of {', '.join(COUNTS)}.")
    ] = None,
    as_json: options.AsJson = False,
    output_format: search.Format = None,
    output: options.Output = STANDARD_STREAM,
    model: options.Model = parsing.DEFAULT_MODEL,
    input_format: InputFormatOption = None,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    separator: Separator = None,
    quoting: QuotingOption = None,
    header_row: HeaderRow = None,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    max_words: options.MaxWords = parsing.DEFAULT_MAX_WORDS,
    threads: options.Threads = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure the syntactic complexity of English, as L2SCA does. Text is parsed on the way.

    There is a row for each file or row of a table, and a total. A sentence that can't be parsed and a file that can't
    be read are reported and counted under `failed`, and the exit status is then 1.
    """
    if as_json and output_format not in (None, "json"):
        raise UsageError("give either --json or --format, not both")
    if listed and by:
        raise UsageError("give either --list or --by, not both")
    output_format = "json" if as_json else output_format or outputs.select_format(output)
    sources = options.select_sources(files, text)
    options.check_output(output, sources)
    runner = BatchRunner(
        sources,
        formats.ReadOptions(
            input_format=input_format,
            encoding=encoding,
            text_column=text_column,
            id_column=id_column,
            separator=separator,
            quoting=quoting,
            header_row=header_row,
            remove_star_leaves=remove_star_leaves,
        ),
        {"model": model, "max_words": max_words, "threads": threads, "device": device},
        text=text,
        reserved=list_reserved_names(()) if listed else MEASURES,
        layers=None if listed else {"trees", "origins"},
        workers=workers,
        scheduler=scheduler,
        shows_progress=not listed or output != STANDARD_STREAM,
    )
    keys = ["file", "id", *runner.column_names]
    for key in by or ():
        check_choice("column", key, keys)
    if listed:
        check_choice("count", listed, COUNTS)
        hits = chain.from_iterable(runner.map(partial(find_counted, count=listed, rules=rules)))
        columns, width = tuple(runner.column_names), options.get_terminal_width(output)
        outputs.write_hits(hits, output, output_format, columns=columns, width=width)
    else:
        count_format = outputs.to_count_format(output_format)
        runs = chain.from_iterable(runner.map(partial(measure_runs, by=by or (), rules=rules)))
        documents = ((tuple(get_key(origin, key) for key in keys), sums) for origin, sums in sum_documents(runs))
        groups = sum_groups(runs, by).items() if by else documents
        measures = ((values, Complexity(rules, sums)) for values, sums in groups)
        outputs.write_measures(by or keys, measures, output, count_format, rules)
    runner.finish()
