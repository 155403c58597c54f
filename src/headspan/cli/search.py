"""`headspan search`: the matches of a pattern, or their counts."""

import os
import sys
from collections import Counter
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

from typer import Argument, Option

from headspan import formats, parsing
from headspan.cli import options
from headspan.cli.batches import BatchRunner
from headspan.cli.parse import HeaderRow, IdColumn, InputFormatOption, QuotingOption, Separator, TextColumn
from headspan.corpus.matches import COUNT_COLUMNS, list_reserved_names
from headspan.errors import UsageError, check_choice
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, write_text
from headspan.patterns import NamedPattern, Pattern, named_patterns
from headspan.patterns.coverage import CoverageCheck
from headspan.patterns.search_space import STORED_HEADS
from headspan.search import outputs
from headspan.search.counts import NodeKey, Query, format_count_rows, resolve_keys

Files = Annotated[
    list[str] | None,
    Argument(help="Treebanks, stored parses, text, tables or documents; folders or globs. Default: standard input."),
]
Text = Annotated[str | None, Option(help="Read this in place of a file.")]
Format = Annotated[outputs.Format | None, Option("--format", help="Default: by the suffix of --output, or else text.")]


def search(
    pattern: Annotated[
        str | None, Argument(help="In Tregex's language, such as 'NP < PP', or a name, such as passive.")
    ] = None,
    files: Files = None,
    text: Text = None,
    count: Annotated[bool, Option("--count", help="Give only the number of matches.")] = False,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="KEY",
            help="Count by file, id, a column, match, label, a node's name or NODE.label. May be repeated.",
        ),
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="With --by, count The and the as one word.")] = False,
    distinct: Annotated[bool, Option("--distinct", help="Give a node once, however many ways it matches.")] = False,
    min_confidence: Annotated[
        float, Option(min=0, max=1, metavar="P", help="Leave out a match that has a less certain phrase.")
    ] = 0,
    limit: Annotated[int | None, Option(min=1, max=sys.maxsize, metavar="N", help="Stop after N matches.")] = None,
    output_format: Format = None,
    output: options.Output = STANDARD_STREAM,
    patterns: Annotated[list[str] | None, Option(metavar="FILE", help="More named patterns, in TOML.")] = None,
    list_patterns: Annotated[bool, Option("--list-patterns", help="List the named patterns, or show one.")] = False,
    keep_function_tags: options.KeepFunctionTags = False,
    as_written: Annotated[
        bool, Option("--as-written", help="Keep a treebank's root, indices and empty elements too, as Tregex does.")
    ] = False,
    heads: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="The heads that <# follows: stored, a rule set or a selector. "
            "Default: Collins's rules on Penn-style trees, and the stored heads on others.",
        ),
    ] = None,
    label_map: options.LabelMap = None,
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
    """Find and count the matches of a tree pattern. Text is parsed on the way.

    A sentence that can't be parsed and a file that can't be read are reported, and the exit status is then 1.
    """
    named = named_patterns(*patterns or ())
    if list_patterns:
        _list_patterns(named, pattern)
        return
    if pattern is None:
        raise UsageError("give a pattern, such as 'NP < PP', or one of the names that --list-patterns shows")
    if not files and text is None and pattern not in named and os.path.lexists(pattern):
        raise UsageError(f"the pattern comes first, as in: headspan search 'NP < PP' {pattern}")
    if limit and (count or by):
        raise UsageError("--limit would cut a count short; leave it out")
    if lowercase and not by:
        raise UsageError("--lowercase has no effect without --by; to ignore case in a pattern, write /^(?i:the)$/")
    compiled = named[pattern].pattern if pattern in named else Pattern(pattern, distinct=distinct)
    view = compiled.select_view(keep_function_tags, as_written)
    output_format = output_format or outputs.select_format(output)
    sources = options.select_sources(files, text)
    options.check_output(output, sources, heads, label_map, *patterns or ())
    finder_name = None if heads == STORED_HEADS else heads
    finder = options.load_head_finder(finder_name, label_map, encoding=encoding, threads=threads, device=device)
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
        reserved=list_reserved_names(compiled.names),
        layers=_select_layers(compiled, count, by or [], min_confidence),
        view=view,
        head_finder=finder,
        workers=workers,
        scheduler=scheduler,
        coverage=CoverageCheck(compiled, view, list(named)),
        shows_progress=bool(count or by) or output != STANDARD_STREAM,
    )
    query = Query(compiled, min_confidence, view, runner.head_source or (STORED_HEADS if heads else None))
    if count or by:
        _write_counts(query, runner, list(dict.fromkeys(by or ())), output, output_format, lowercase)
    else:
        hits = islice(chain.from_iterable(runner.map(query.find_matches)), limit)
        columns, width = tuple(runner.column_names), options.get_terminal_width(output)
        outputs.write_hits(hits, output, output_format, names=compiled.names, columns=columns, width=width)
    options.log_warnings(finder.notes() if finder else [])
    runner.finish()


def _select_layers(pattern: Pattern, count: bool, by: list[str], min_confidence: float) -> set[str] | None:
    """Return the layers that must be read from a store: all of them, unless only counts are written."""
    needs_text = any(key.partition(".")[0] in ("match", "label", *pattern.names) for key in by)
    if needs_text or not (count or by):
        return None
    return {"trees", *["origins"] * bool(by), *["confidences"] * bool(min_confidence or pattern.uses_heads)}


def _write_counts(
    query: Query, runner: BatchRunner, by: list[str], output: str, output_format: outputs.Format, lowercase: bool
) -> None:
    keys, count_format = (
        resolve_keys(by, query.pattern.names, runner.column_names),
        outputs.to_count_format(output_format),
    )
    if any(isinstance(key, NodeKey) for key in keys):
        counts = Counter[tuple[Any, ...]]()
        for batch_counts in runner.map(partial(query.count_by_keys, keys=keys, lowercase=lowercase)):
            counts.update(batch_counts)
        rows = [[*values, count] for values, count in counts.most_common()]
        outputs.write_counts([*by, "matches"], rows, output, count_format)
    elif by or count_format != "text":
        runs = chain.from_iterable(runner.map(partial(query.count_in_runs, by=by)))
        outputs.write_counts([*by, *COUNT_COLUMNS], format_count_rows(runs, by), output, count_format)
    else:
        write_text(output, f"{sum(int(counts.sum()) for counts in runner.map(query.count_matches))}\n")


def _list_patterns(named: dict[str, NamedPattern], name: str | None) -> None:
    if name is None:
        rows = [(entry.name, " ".join(entry.pattern.names), entry.description) for entry in named.values()]
        outputs.write_counts(["name", "named nodes", "finds"], rows, STANDARD_STREAM, "text")
    else:
        check_choice("named pattern", name, named)
        write_text(STANDARD_STREAM, f"{named[name].text}\n")
