"""`map_batches` on a Dask cluster."""

from __future__ import annotations

import logging
import os
import socket
import threading
from collections.abc import Callable, Generator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from distributed import Client

from headspan.jobs.cluster.connection import connect_cluster
from headspan.jobs.cluster.task_queue import TaskQueue, get_result
from headspan.jobs.prefetching import prefetch_futures

if TYPE_CHECKING:
    from headspan.corpus import Corpus
    from headspan.formats import CorpusReader

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")


class _BatchOutcome(NamedTuple):
    """The function's result, the batch's number of failed sentences, and the level and text of each log record."""

    result: Any
    failed_count: int
    messages: list[tuple[int, str]]


class _MessageCollector(logging.Handler):
    """Collects the log records of the thread that creates it."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[int, str]] = []
        self._thread_id = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread_id:
            self.messages.append((record.levelno, record.getMessage()))


def map_on_cluster(
    function: Callable[[Corpus], _Result], reader: CorpusReader, workers: int | None, scheduler: str | Client | None
) -> Generator[_Result, None, None]:
    """Yield the result of `function` for each batch of `reader`. `map_batches` documents the arguments."""
    loaders = reader.iterate_loaders(defer_parsing=True)
    if (first_loader := next(loaders, None)) is None:
        return
    with connect_cluster(workers, scheduler) as client:
        queue, failed_count = TaskQueue(client), 0
        if not queue.count_threads():
            logger.warning("waiting for the cluster's first worker")
        process = _identify_process()
        futures = (queue.submit(_process_batch, function, load, process) for load in chain([first_loader], loaders))
        for number, future in enumerate(prefetch_futures(futures, queue.get_window_size), 1):
            outcome: _BatchOutcome = get_result(future, f"batch {number:,} of the input")
            for level, message in outcome.messages:
                logger.log(level, "%s", message)
            reader.failed_count = failed_count = failed_count + outcome.failed_count
            yield outcome.result


def _process_batch(
    function: Callable[[Corpus], object], load: Callable[[], Corpus], client_process: tuple[str, int]
) -> _BatchOutcome:
    collector, package_logger = _MessageCollector(), logging.getLogger("headspan")
    if _identify_process() != client_process:  # a worker in the client's process logs to its handlers directly
        package_logger.addHandler(collector)
    try:
        corpus = load()
        return _BatchOutcome(function(corpus), int(corpus.sentences.is_failed.sum()), collector.messages)
    finally:
        package_logger.removeHandler(collector)


def _identify_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()
