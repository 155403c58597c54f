"""A run on a cluster: resume, parse the missing shards, and join all."""

import logging
from collections.abc import Iterator
from itertools import chain

from distributed import Client
from rich.console import Console

from headspan.errors import FileError
from headspan.files import PathName
from headspan.formats import PassageReader
from headspan.jobs.cluster.connection import connect_cluster
from headspan.jobs.cluster.dispatcher import ShardDispatcher
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.cluster.store import PendingShard, ShardHeader, ShardStore
from headspan.jobs.cluster.tasks import GpuAssignment
from headspan.jobs.options import ParseOptions
from headspan.jobs.parts import save_parts
from headspan.jobs.shards import Shard, split_shards
from headspan.jobs.summary import ShardReport, Summary
from headspan.models.runtimes import has_gpu_driver
from headspan.reports.progress import ProgressLine

logger = logging.getLogger(__name__)


class _ClusterProgress:
    """Counts shards in `summary`, and shows the progress through `total` bytes. The rate excludes reused shards."""

    def __init__(self, total: int | None, console: Console | None) -> None:
        self.summary, self.line = Summary(), ProgressLine(console)
        self.total, self._done_bytes = total, 0
        self._parsed_bytes = self._parsed_words = 0

    def add_reused_shard(self, shard: Shard, report: ShardReport) -> None:
        self.summary.reused += 1
        self._count_shard(shard, report)
        self.line.update(self._done_bytes, "Checking the finished shards")

    def add_parsed_shard(self, shard: Shard, report: ShardReport) -> None:
        self._count_shard(shard, report)
        self._parsed_bytes += shard.byte_count
        self._parsed_words += report.words
        self.line.update(self._done_bytes, self._format_status(), force=self.summary.shards == self.summary.reused + 1)

    def print_summary(self) -> None:
        done = self.summary
        self.line.print_message(f"Done: {done.sentences:,} sentences, {done.words:,} words, {done.failed:,} errors")

    def _count_shard(self, shard: Shard, report: ShardReport) -> None:
        self.summary.add_report(report)
        self._done_bytes += shard.byte_count

    def _format_status(self) -> str:
        status = f"{self.summary.sentences:,} sentences  {self._parsed_words / self.line.elapsed_seconds:,.0f} words/s"
        if not (self.total and self._parsed_bytes):
            return status
        remaining_time = self.line.format_time_remaining(self._parsed_bytes, max(self.total - self._done_bytes, 0))
        return f"{min(self._done_bytes / self.total, 1):.0%}  {status}  {remaining_time}"


def parse_on_cluster(
    reader: PassageReader,
    output: PathName,
    options: ParseOptions,
    *,
    workers: int | None,
    scheduler: str | Client | None,
    restart: bool,
    console: Console | None,
) -> Summary:
    """Parse the shards that no earlier run has finished, and join them all into `output`."""
    job, store, progress = (
        ParseJob.from_options(options),
        ShardStore(output),
        _ClusterProgress(reader.compute_total_bytes(), console),
    )
    with store.lock_for_job(job, restart=restart), progress.line.show_bar(progress.total):
        pending = store.find_pending(
            split_shards(reader, options.shard_size, job.model_config.tokenizer), progress.add_reused_shard
        )
        if progress.summary.reused:
            progress.line.print_message(f"Resuming: {progress.summary.reused:,} shards are finished")
        try:
            if first := next(pending, None):
                with connect_cluster(workers, scheduler) as client:
                    if workers and has_gpu_driver():
                        client.register_plugin(GpuAssignment(job))
                    _parse_pending(chain([first], pending), ShardDispatcher(client, job), store, progress)
            progress.summary.unreadable = tuple(reader.unreadable_files)
            try:
                progress.summary.check_may_replace(output)
            except FileError:
                store.remove_shards()  # otherwise the shards would block a run on the corrected input
                raise
            parts = store.read_outputs(progress.summary.shards)
            save_parts(options.writer, output, reader.column_names, parts, store.directory)
        except BaseException:
            if store.find_last_index() is not None:
                progress.line.print_message(
                    f"Stopped. The finished shards are kept in {store.directory}, and the same command resumes"
                )
            raise
    progress.print_summary()
    return progress.summary


def _parse_pending(
    pending: Iterator[PendingShard], dispatcher: ShardDispatcher, store: ShardStore, progress: _ClusterProgress
) -> None:
    if not dispatcher.queue.count_threads():
        progress.line.print_message("Waiting for the cluster's first worker")
    store.record_runtime(runtime := dispatcher.warm_up())
    if not runtime.endswith("-cpu"):
        progress.line.print_message(f"The workers' runtime is {runtime}")
    progress.line.start_clock()
    warnings = list[str]()
    for numbered, parsed in dispatcher.parse_shards(pending):
        shard, digest, _ = numbered.pending
        store.save_shard(shard.index, ShardHeader(input=digest, end=numbered.end, report=parsed.report), parsed.output)
        progress.add_parsed_shard(shard, parsed.report)
        warnings = parsed.warnings or warnings
    for warning in warnings:
        logger.warning("on one of the workers, %s", warning)
