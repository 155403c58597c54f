"""The tasks that a worker runs. They carry their input and output, so a worker reads no file but the model's."""

import pickle
import socket
import zlib
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Self

from distributed import Worker, WorkerPlugin

from headspan.columns import to_object_array
from headspan.errors import ClusterError, FileError, ModelError
from headspan.formats.input_batch import InputBatch, SentenceCursor
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.parts import pack_part
from headspan.jobs.shard_parser import ShardParser
from headspan.jobs.shards import Shard
from headspan.jobs.summary import ShardReport
from headspan.models.runtimes import assign_gpu

_LOAD_LOCK = Lock()  # so that the threads of one worker load one model


@dataclass(frozen=True)
class TokenizedShard:
    """A shard's sentences, compressed, since the client only forwards them. `end` is counted from the shard's start."""

    packed_batch: bytes
    sentence_count: int
    end: SentenceCursor | None

    @classmethod
    def from_batch(cls, batch: InputBatch) -> Self:
        """Compress `batch`."""
        return cls(zlib.compress(pickle.dumps(batch), level=1), len(batch), SentenceCursor.from_batch(batch))

    def unpack_batch(self, start: SentenceCursor) -> InputBatch:
        """Return the sentences, numbered for a shard that begins at `start`."""
        return start.renumber_batch(pickle.loads(zlib.decompress(self.packed_batch)))


@dataclass(frozen=True)
class ParsedShard:
    """A shard's packed part of the output. `warnings` concern all shards that its worker has parsed."""

    output: bytes
    report: ShardReport
    warnings: list[str]


@dataclass
class GpuAssignment(WorkerPlugin):
    """Gives each worker of a local cluster one GPU for `job`, also after the worker restarts."""

    job: ParseJob

    def setup(self, worker: Worker) -> None:
        """Run in each worker before its first task. A local worker's name is its index."""
        options = self.job.options
        assign_gpu(int(worker.name), options.device, None if options.heads else self.job.model_config)


def warm_up(job: ParseJob) -> str:
    """Load the model and compile its kernels, and return its runtime."""
    shard_parser = _get_shard_parser(job)
    shard_parser.parser.parse_tokens(["It", "works", "."], k_best=job.options.k_best)
    return shard_parser.runtime


def tokenize_shard(job: ParseJob, shard: Shard) -> TokenizedShard:
    """Split `shard` into sentences."""
    return TokenizedShard.from_batch(_get_shard_parser(job).tokenize_shard(shard))


def parse_shard(job: ParseJob, shard: TokenizedShard, start: SentenceCursor) -> ParsedShard:
    """Parse `shard`, which begins at `start`."""
    return _parse_batch(job, shard.unpack_batch(start))


def parse_sentence(
    job: ParseJob, shard: TokenizedShard, start: SentenceCursor, index: int, error: str | None = None
) -> ParsedShard:
    """Parse only the sentence of `shard` at `index`. With an `error`, write it as failed without parsing it."""
    batch = shard.unpack_batch(start).select_sentences(index, index + 1)
    return _parse_batch(job, batch.replace_sentences(errors=to_object_array([error])) if error else batch)


def _parse_batch(job: ParseJob, batch: InputBatch) -> ParsedShard:
    shard_parser = _get_shard_parser(job)
    part, report = shard_parser.parse_batch(batch)
    return ParsedShard(pack_part(part), report, shard_parser.list_warnings())


def _get_shard_parser(job: ParseJob) -> ShardParser:
    with _LOAD_LOCK:
        shard_parser = _load_shard_parser(job)
    if job.runtime not in (None, shard_parser.runtime):
        raise ClusterError(
            f"a worker on {socket.gethostname()} has the runtime {shard_parser.runtime}, and the first worker has "
            f"{job.runtime}, which gives other trees: give a --device and a --precision that all workers support"
        )
    return shard_parser


@lru_cache(maxsize=2)  # a cluster outlives its jobs, and may run two concurrently
def _load_shard_parser(job: ParseJob) -> ShardParser:
    worker_name = f"a worker on {socket.gethostname()}"
    try:
        shard_parser, local_job = ShardParser(job.options, buffers_warnings=True), ParseJob.from_options(job.options)
    except (ModelError, FileError) as error:
        raise ClusterError(f"{worker_name}: {error}") from None
    if difference := local_job.find_difference(dict(job.fingerprint)):
        raise ClusterError(f"{worker_name} has another {difference} than this machine")
    return shard_parser
