"""Starting a Dask cluster on this machine, or connecting to a running one."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from headspan.errors import ClusterError

_LOOPBACK = "127.0.0.1"

NO_MESSAGE_LOG = {"distributed.admin.low-level-log-length": 0}
"""By default, each connection keeps its last thousand messages, including their shards."""

_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],  # Dask serves HTTP even without a dashboard
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 1,  # `ShardDispatcher` does its own retries
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # it makes malloc map each large array anew
}


@contextmanager
def connect_cluster(workers: int | None, scheduler: str | Client | None) -> Iterator[Client]:
    """Start a local cluster of `workers` processes, or connect to `scheduler`. A caller's `Client` is left open.

    Raises:
        ClusterError: If the workers don't start, or the scheduler is unreachable.
    """
    if isinstance(scheduler, Client):
        yield scheduler
        return
    # Dask logs a traceback for each failure that we report in one line.
    with dask.config.set(NO_MESSAGE_LOG), silence_logging_cmgr(logging.CRITICAL), ExitStack() as stack:
        try:
            cluster = scheduler or _start_local_cluster(workers, stack)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            message = f"no Dask scheduler can be reached at {scheduler}" if scheduler else "the workers did not start"
            raise ClusterError(f"{message}: {error}") from None
        yield client


def _start_local_cluster(workers: int | None, stack: ExitStack) -> LocalCluster:
    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    scratch = stack.enter_context(TemporaryDirectory(prefix="headspan-", ignore_cleanup_errors=True))
    with _block_interrupts():
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            security=True,  # TLS, with a key for this run alone: whoever can connect can run code
            local_directory=scratch,  # workers import from it, and Dask's own is shared among users
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,  # Dask pauses a worker near its limit, and the model's memory is never freed
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
    return cluster


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Block SIGINT, so that child processes inherit the mask, and only the client handles Ctrl-C."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # if it started with the first worker, it would unblock SIGINT
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
