"""Parsing files or a text: the public functions, and the run in one process."""

import logging
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from headspan.errors import UsageError
from headspan.files import STANDARD_STREAM, PathName, Sources, check_not_input, find_files, is_standard_output
from headspan.formats import PassageReader
from headspan.jobs.batches import check_cluster_arguments
from headspan.jobs.options import DEFAULT_SHARD_SIZE, ParseOptions
from headspan.jobs.parts import ShardPart, save_parts
from headspan.jobs.pipeline import parse_shards
from headspan.jobs.shard_parser import ShardParser
from headspan.jobs.shards import split_shards
from headspan.jobs.summary import Summary

if TYPE_CHECKING:
    from distributed import Client
    from rich.console import Console

logger = logging.getLogger(__name__)


def parse_files(
    sources: Sources,
    output: PathName,
    options: ParseOptions | None = None,
    *,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    restart: bool = False,
    console: "Console | None" = None,
) -> Summary:
    """Parse files into one output, in order. A sentence or file that fails is logged, and the run continues.

    Args:
        sources: Files, directories, globs or `-`.
        output: The file to write, or `-` for standard output.
        options: How to read, parse and write.
        workers: The number of processes of a Dask cluster to start on this machine.
        scheduler: The address or the `Client` of a running Dask cluster.
        restart: Whether to discard the shards of an unfinished cluster run. By default, that run is resumed.
        console: Where a cluster run shows its progress.

    Returns:
        The counts of the run.

    Raises:
        HeadspanError: If the run can't continue. `output` is then unchanged.
    """
    files = find_files(sources)
    options = (options or ParseOptions()).resolve_formats(files, output)
    check_not_input(output, files)
    options.writer.check_target(output)
    if workers is None and scheduler is None:
        if restart:
            raise UsageError("--restart has no effect without --workers or --scheduler")
        is_interactive = files == [STANDARD_STREAM] and bool(sys.stdin and sys.stdin.isatty())
        shard_size = 1 if is_interactive else options.shard_size
        return _parse_in_process(PassageReader(files, options), output, options, shard_size)

    check_cluster_arguments(workers, scheduler)
    is_special_file = Path(output).exists() and not Path(output).is_file()
    if is_standard_output(output) or is_special_file:
        raise UsageError("a cluster needs an ordinary file as --output, beside which it keeps the finished shards")
    from headspan.jobs.cluster.run import parse_on_cluster

    reader = PassageReader(files, options)
    return parse_on_cluster(
        reader, output, options, workers=workers, scheduler=scheduler, restart=restart, console=console
    )


def parse_text(text: str, output: PathName, options: ParseOptions | None = None, *, name: str = "text") -> Summary:
    """Parse a string as `parse_files` parses a file.

    Args:
        text: The input.
        output: The file to write, or `-` for standard output.
        options: How to read, parse and write.
        name: The input's file name in the output and in messages.

    Returns:
        The counts of the run.

    Raises:
        HeadspanError: If the run can't continue. `output` is then unchanged.
    """
    options = (options or ParseOptions()).resolve_formats([STANDARD_STREAM], output)
    options.writer.check_target(output)
    return _parse_in_process(PassageReader.from_text(text, options, name=name), output, options, options.shard_size)


def _parse_in_process(reader: PassageReader, output: PathName, options: ParseOptions, shard_size: int) -> Summary:
    shard_parser, summary = ShardParser(options), Summary()
    shards = split_shards(reader, shard_size, shard_parser.parser.model.config.tokenizer)
    # Whoever feeds small shards through a pipe or a terminal may wait for each answer before sending more.
    is_interactive = shard_size < DEFAULT_SHARD_SIZE and not all(Path(file).is_file() for file in reader.files)

    def generate_parts() -> Generator[ShardPart, None, None]:
        for part, report in parse_shards(shard_parser, shards, may_read_ahead=not is_interactive):
            yield part
            summary.add_report(report)
        summary.unreadable = tuple(reader.unreadable_files)
        summary.check_may_replace(output)

    with closing(generate_parts()) as parts:
        save_parts(options.writer, output, reader.column_names, parts)
    for warning in shard_parser.list_warnings():
        logger.warning("%s", warning)
    return summary
