"""Keeping a cluster busy, with only a few shards in flight for each worker.

Each shard needs two tasks. Sentences are numbered from the start of their file, and the number of sentences in earlier
shards is known only after tokenizing. So the short tokenizing tasks are awaited in order, unlike the parsing tasks.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from distributed import Client, Future, as_completed

from headspan.formats.input_batch import SentenceCursor
from headspan.jobs.cluster import tasks
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.cluster.store import PendingShard
from headspan.jobs.cluster.task_queue import TaskQueue, WorkerDeathError, get_result
from headspan.jobs.parts import join_packed_parts
from headspan.jobs.prefetching import prefetch_futures
from headspan.jobs.summary import ShardReport

_WORKER_DEATH_MESSAGE = "workers died on this sentence each time that it was tried, which may be for lack of memory"


class NumberedShard(NamedTuple):
    """A tokenized shard whose `start` in the input is known."""

    pending: PendingShard
    tokenized: tasks.TokenizedShard
    start: SentenceCursor

    @property
    def end(self) -> SentenceCursor:
        """The position after its last sentence."""
        return self.start.advance_by(self.tokenized.end)


class _TokenizingTask(NamedTuple):
    pending: PendingShard
    future: "Future[Any]"

    def done(self) -> bool:
        return bool(self.future.done())


class ShardDispatcher:
    """Sends the shards of `job` to the workers of `client`, and collects their results."""

    def __init__(self, client: Client, job: ParseJob) -> None:
        self._client, self._job, self.queue = client, job, TaskQueue(client)

    def warm_up(self) -> str:
        """Load the model on one worker, and return its runtime, which every other worker must then have.

        This detects invalid options early, and fills Numba's cache for the others.
        """
        runtime: str = self._run_task("the model", tasks.warm_up)
        self._job = replace(self._job, runtime=runtime)
        return runtime

    def parse_shards(self, shards: Iterable[PendingShard]) -> Iterator[tuple[NumberedShard, tasks.ParsedShard]]:
        """Parse `shards`, and yield each with its result, in the order in which they finish."""
        in_flight: dict[Future[Any], NumberedShard] = {}
        completed = as_completed(loop=self._client.loop)

        def collect_result() -> tuple[NumberedShard, tasks.ParsedShard]:
            shard = in_flight.pop(future := next(completed))
            with suppress(WorkerDeathError):
                return shard, get_result(future, shard.pending.shard.location)
            while not all(other.done() for other in in_flight):
                time.sleep(0.1)
            return shard, self._retry_in_isolation(shard)

        for shard in self._number_shards(shards):
            future = self.queue.submit(tasks.parse_shard, self._job, shard.tokenized, shard.start)
            in_flight[future] = shard
            completed.add(future)
            while len(in_flight) >= self.queue.get_window_size() or completed.has_ready():
                yield collect_result()
        while in_flight:
            yield collect_result()

    def _number_shards(self, shards: Iterable[PendingShard]) -> Iterator[NumberedShard]:
        cursor = SentenceCursor()
        submitted = (
            _TokenizingTask(pending, self.queue.submit(tasks.tokenize_shard, self._job, pending.shard, priority=1))
            for pending in shards
        )
        for pending, future in prefetch_futures(submitted, self.queue.get_window_size):
            try:
                tokenized = get_result(future, pending.shard.location)
            except WorkerDeathError:
                tokenized = self._run_task(pending.shard.location, tasks.tokenize_shard, pending.shard)
            shard = NumberedShard(pending, tokenized, pending.start or cursor)
            cursor = shard.end
            yield shard

    def _retry_in_isolation(self, shard: NumberedShard) -> tasks.ParsedShard:
        """Retry `shard` while no other task runs, and then each sentence. Dask fails every task of a dead worker."""
        location, arguments = shard.pending.shard.location, (shard.tokenized, shard.start)
        with suppress(WorkerDeathError):
            parsed: tasks.ParsedShard = self._run_task(location, tasks.parse_shard, *arguments)
            return parsed
        parts: list[tasks.ParsedShard] = []
        for index in range(shard.tokenized.sentence_count):
            try:
                parts.append(self._run_task(location, tasks.parse_sentence, *arguments, index))
            except WorkerDeathError:
                parts.append(self._run_task(location, tasks.parse_sentence, *arguments, index, _WORKER_DEATH_MESSAGE))
        output = join_packed_parts(self._job.options.writer, [part.output for part in parts])
        return tasks.ParsedShard(output, sum((part.report for part in parts), ShardReport()), [])

    def _run_task(self, location: str, task: Callable[..., Any], *arguments: object) -> Any:
        return get_result(self.queue.submit(task, self._job, *arguments), location)
