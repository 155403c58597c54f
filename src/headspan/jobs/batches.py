"""Applying a function to each batch of a corpus, on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from headspan.errors import UsageError, require_extra
from headspan.jobs.prefetching import prefetch_futures
from headspan.kernels.threads import available_threads

if TYPE_CHECKING:
    from distributed import Client

    from headspan.corpus import Corpus
    from headspan.formats import CorpusReader

_Result = TypeVar("_Result")


def map_batches(
    function: Callable[[Corpus], _Result],
    reader: CorpusReader,
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | Client | None = None,
) -> Generator[_Result, None, None]:
    """Apply `function` to each batch of `reader`, in parallel.

    Only a few batches for each thread are in memory at a time. Only this process reads files. On a cluster, the
    workers decode Parquet and parse text, and this process logs their messages.

    Args:
        function: Is called from several threads. For a cluster, it and its results must be picklable.
        reader: The result of `open_corpus`.
        threads: The number of threads, if there is no cluster. By default there is one for each core.
        workers: The number of processes of a Dask cluster to start on this machine.
        scheduler: The address or the `Client` of a running Dask cluster.

    Returns:
        A generator of the results, in the order of the batches. Closing it stops the work.

    Raises:
        UsageError: If the arguments conflict, or a cluster is requested without the `cluster` extra.
        ClusterError: If the cluster is unreachable or fails.
    """
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be 1 or more, but is {threads}")
    if workers is None and scheduler is None:
        return _map_on_threads(function, reader, threads or available_threads())
    check_cluster_arguments(workers, scheduler)
    from headspan.jobs.cluster.batches import map_on_cluster

    return map_on_cluster(function, reader, workers, scheduler)


def check_cluster_arguments(workers: int | None, scheduler: object) -> None:
    """Raise `UsageError` unless exactly one of `workers` and `scheduler` is valid, and Dask is installed."""
    if workers is not None and scheduler is not None:
        raise UsageError("--workers starts a cluster and --scheduler joins one: give only one of them")
    if scheduler == "" or (workers is not None and workers < 1):
        raise UsageError("a cluster needs one worker or more, or the address of its scheduler")
    packages = "dask", "distributed", "filelock", *["cryptography"] * (scheduler is None)
    require_extra("cluster", packages, "running on a cluster")


def _map_on_threads(
    function: Callable[[Corpus], _Result], reader: CorpusReader, thread_count: int
) -> Generator[_Result, None, None]:
    def process_batch(load: Callable[[], Corpus]) -> _Result:
        return function(load())

    if thread_count == 1:
        yield from map(process_batch, reader.iterate_loaders())
        return
    pool = ThreadPoolExecutor(thread_count)
    try:
        futures = (pool.submit(process_batch, load) for load in reader.iterate_loaders())
        yield from (future.result() for future in prefetch_futures(futures, lambda: thread_count + 1))
    finally:
        pool.shutdown(cancel_futures=True)
