"""Submitting tasks to a Dask cluster, and converting its failures to `ClusterError`."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import count
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from headspan.errors import ClusterError, HeadspanError

_TASKS_PER_THREAD = 3
_THREAD_COUNT_TTL_SECONDS = 5  # workers may join and leave


class WorkerDeathError(ClusterError):
    """Dask has abandoned a task, because several workers died while they held it."""


class TaskQueue:
    """Submits the tasks of one run through `client`."""

    def __init__(self, client: Client) -> None:
        self._client, self._run_id, self._task_numbers = client, uuid4().hex, count()
        self._thread_count, self._count_time = 0, -float("inf")

    def count_threads(self) -> int:
        """Return the number of threads of all workers, as of a few seconds ago at most."""
        if time.monotonic() - self._count_time > _THREAD_COUNT_TTL_SECONDS:
            with _wrap_connection_errors():
                self._thread_count, self._count_time = sum(self._client.nthreads().values()), time.monotonic()
        return self._thread_count

    def get_window_size(self) -> int:
        """Return the number of tasks in flight that keeps all workers busy."""
        return _TASKS_PER_THREAD * max(self.count_threads(), 1)

    def submit(self, task: Callable[..., Any], *arguments: object, priority: int = 0) -> "Future[Any]":
        """Schedule `task(*arguments)`. Tasks with a higher `priority` run first."""
        # The scheduler never forgets a group of keys, and keys that differ only in their number are one group.
        key = f"{task.__name__}-{self._run_id}", next(self._task_numbers)
        with _wrap_connection_errors():
            future: Future[Any] = self._client.submit(task, *arguments, key=key, priority=priority)
        return future


def get_result(future: "Future[Any]", location: str) -> Any:
    """Wait for `future`, and return its result. `location` names the task's input in error messages.

    Raises:
        HeadspanError: If the task raised one.
        WorkerDeathError: If the task killed its workers or ran out of memory.
        ClusterError: If the task failed otherwise, or the connection was lost.
    """
    with _wrap_connection_errors():
        error = future.exception()
        if error is None:
            return future.result()
    if isinstance(error, HeadspanError):
        raise error
    if isinstance(error, KilledWorker | MemoryError):
        raise WorkerDeathError(f"workers keep dying on {location}, which may be for lack of memory")
    hint = "; the scheduler and every worker need headspan installed" if "deserializ" in str(error) else ""
    raise ClusterError(f"the cluster failed on {location}: {type(error).__name__}: {error}{hint}") from error


@contextmanager
def _wrap_connection_errors() -> Iterator[None]:
    try:
        yield
    except (CancelledError, ClosedClientError, OSError) as error:
        raise ClusterError("the connection to the Dask scheduler was lost") from error
