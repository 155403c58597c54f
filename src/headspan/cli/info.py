"""`headspan info`: a description of a treebank, of stored parses or of a model."""

from functools import partial
from typing import Annotated

from typer import Argument

from headspan.cli import options
from headspan.cli.output import print_result
from headspan.corpus.descriptions import describe_treebank, summarize_batch
from headspan.files import DEFAULT_ENCODING
from headspan.formats import ReadOptions, open_corpus
from headspan.jobs import map_batches
from headspan.models.catalog import is_model, resolve_model_directory
from headspan.models.descriptions import describe_model


def info(
    sources: Annotated[list[str], Argument(help="A model, or files, directories or globs of trees.")],
    as_json: options.AsJson = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    keep_function_tags: options.KeepFunctionTags = False,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Describe a treebank, stored parses or a model."""
    if len(sources) == 1 and is_model(sources[0]):
        tables = describe_model(resolve_model_directory(sources[0]))
    else:
        reader = open_corpus(
            sources,
            ReadOptions(encoding=encoding, remove_star_leaves=remove_star_leaves),
            layers={"trees", "origins"},
            on_error="warn" if skip_bad else "raise",
            keep_origins=False,
        )
        summarize = partial(summarize_batch, keep_function_tags=keep_function_tags)
        summaries = map_batches(summarize, reader, threads=threads, workers=workers, scheduler=scheduler)
        tables = describe_treebank(summaries)
    records = {key: table.to_records() for key, table in tables.items()}
    print_result(records, (table for table in tables.values() if table.rows), as_json)
