"""`headspan parse`: from files or a text to trees."""

from typing import Annotated

from typer import Argument, Exit, Option

from headspan import jobs, parsing
from headspan.cli import options
from headspan.errors import UsageError
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, find_files
from headspan.formats import InputFormat, OutputFormat
from headspan.formats.options import Quoting

InputFormatOption = Annotated[
    InputFormat | None,
    Option(
        "--input-format",
        help="text is running text; lines is a sentence a line; tokens is that, split at spaces. "
        "Default: by each file's suffix, or else text.",
    ),
]
TextColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column or JSON field to parse. Default: text, or the one that holds prose."),
]
IdColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column that names a table's rows. Default: id, or else their numbers.")
]
Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help="What separates the cells of a CSV or TSV file, such as ';' or tab.")
]
QuotingOption = Annotated[
    Quoting | None, Option("--quoting", help="Whether quotes enclose the cells of such a file, or are text.")
]
HeaderRow = Annotated[int | None, Option(metavar="LINE", help="The line of a table's header, or 0 if it has none.")]


def parse(
    files: Annotated[list[str] | None, Argument(help="Files, directories or globs. Default: standard input.")] = None,
    text: Annotated[str | None, Option(help="Parse this string instead of a file.")] = None,
    model: options.Model = parsing.DEFAULT_MODEL,
    input_format: InputFormatOption = None,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    separator: Separator = None,
    quoting: QuotingOption = None,
    header_row: HeaderRow = None,
    output_format: Annotated[
        OutputFormat | None, Option("--format", help="Default: by the suffix of --output, or else brackets.")
    ] = None,
    output: options.Output = STANDARD_STREAM,
    decoder: options.Decoder = None,
    k_best: Annotated[
        int, Option(min=0, metavar="K", help="Add the K best trees to JSON or Parquet.", show_default=False)
    ] = 0,
    keep_tags: Annotated[bool, Option("--keep-tags", help="Keep the tags of trees or conllu.")] = False,
    keep_trees: Annotated[
        bool, Option("--keep-trees", help="Keep the input's trees, and add dependencies and the other layers.")
    ] = False,
    follow_deps: Annotated[
        bool, Option("--follow-deps", help="Find trees that agree with the dependencies of CoNLL-U input.")
    ] = False,
    keep_function_tags: options.KeepFunctionTags = False,
    traces: Annotated[
        bool, Option("--traces", help="Write empty elements and indices into brackets and pictures.")
    ] = False,
    mark_heads: options.MarkHeads = False,
    heads: options.OtherHeads = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    max_words: options.MaxWords = parsing.DEFAULT_MAX_WORDS,
    threads: options.Threads = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    restart: Annotated[bool, Option("--restart", help="Discard the shards of an unfinished cluster run.")] = False,
    shard_size: Annotated[int, Option(min=1, help="Characters that are parsed together.")] = jobs.DEFAULT_SHARD_SIZE,
) -> None:
    """Parse text, tokens, tables or documents.

    A sentence that can't be parsed still has an entry, and a file that can't be read does not stop the others.
    Both are reported, and the exit status is then 1. On a cluster, the same command resumes after a crash.
    """
    sources = find_files(options.select_sources(files, text))
    options.check_output(output, sources, heads, label_map)
    parse_options = jobs.ParseOptions(
        model=model,
        input_format=input_format,
        text_column=text_column,
        id_column=id_column,
        separator=separator,
        quoting=quoting,
        header_row=header_row,
        output_format=output_format,
        decoder=decoder,
        k_best=k_best,
        keep_tags=keep_tags,
        keep_trees=keep_trees,
        follow_deps=follow_deps,
        keep_function_tags=keep_function_tags,
        traces=traces,
        mark_heads=mark_heads,
        heads=heads,
        label_map=label_map,
        encoding=encoding,
        remove_star_leaves=remove_star_leaves,
        max_words=max_words,
        shard_size=shard_size,
        width=options.get_terminal_width(output),
        threads=threads,
        device=device,
        precision=precision,
    )
    if text is None:
        summary = jobs.parse_files(
            sources, output, parse_options, workers=workers, scheduler=scheduler, restart=restart
        )
    elif workers or scheduler or restart:
        raise UsageError("a cluster parses files or standard input, and not --text")
    else:
        summary = jobs.parse_text(text, output, parse_options, name="--text")
    raise Exit(0 if summary.is_clean else 1)
