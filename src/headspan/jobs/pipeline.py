"""Parsing several shards concurrently in one process, while the calling thread tokenizes ahead and writes behind."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

from headspan.corpus import Corpus
from headspan.formats.input_batch import number_batches
from headspan.jobs.prefetching import prefetch_futures
from headspan.jobs.shard_parser import ShardParser
from headspan.jobs.shards import Shard
from headspan.jobs.summary import ShardReport

_MAX_GPU_SHARDS = 4  # so that some are decoded while the GPU scores another


def parse_shards(
    shard_parser: ShardParser, shards: Iterator[Shard], *, may_read_ahead: bool = True
) -> Iterator[tuple[str | Corpus, ShardReport]]:
    """Yield the part of the output and the report of each of `shards`, in order.

    A single-threaded model gets a shard on each of the parser's threads, so that none waits for another within a shard.
    If fewer shards run concurrently, they divide the threads among them. At most twice as many are in memory. With one
    thread, or without `may_read_ahead`, all work is done by the calling thread, one shard at a time.
    """
    threads, model = shard_parser.parser.threads, shard_parser.parser.model
    first_shards = list(islice(shards, threads)) if may_read_ahead and threads > 1 else []
    batches = number_batches(map(shard_parser.tokenize_shard, chain(first_shards, shards)))
    if len(first_shards) < 2:
        yield from map(shard_parser.parse_batch, batches)
        return
    limit = threads if model.is_single_threaded else 1 if model.runtime.endswith("-cpu") else _MAX_GPU_SHARDS
    worker_count = min(len(first_shards), limit)
    pool = ThreadPoolExecutor(worker_count)
    try:
        futures = (pool.submit(shard_parser.parse_batch, batch, threads // worker_count) for batch in batches)
        yield from (future.result() for future in prefetch_futures(futures, lambda: 2 * worker_count))
    finally:
        pool.shutdown(cancel_futures=True)
