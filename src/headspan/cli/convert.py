"""`headspan convert`: any treebank or stored parses to another format."""

from typing import Annotated

from typer import Option

from headspan.cli import options
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, check_not_input
from headspan.formats.conversion import convert_files


def convert(
    files: options.Treebanks,
    output: options.Output = STANDARD_STREAM,
    as_written: Annotated[
        bool, Option("--as-written", help="Clean nothing: keep traces, indices, function tags and ids.")
    ] = False,
    mark_heads: Annotated[bool, Option("--mark-heads", help="Keep the treebank's own heads, as -HD.")] = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    keep_function_tags: options.KeepFunctionTags = False,
    skip_bad: options.SkipBad = False,
) -> None:
    """Write a treebank or stored parses in the format that the suffix of --output names.

    The default is clean brackets: one tree a line, under TOP, with no empty elements, function tags or indices.
    The suffixes .discbracket, .export, .xml (TIGER-XML) and .parquet keep crossing branches.
    Others are .psd (CorpusSearch) and those of parse, such as .jsonl, .conllu, .csv and .html.
    """
    check_not_input(output, files)
    convert_files(
        files,
        output,
        as_written=as_written,
        keep_function_tags=keep_function_tags,
        mark_heads=mark_heads,
        encoding=encoding,
        remove_star_leaves=remove_star_leaves,
        skip_bad=skip_bad,
    )
