"""Dynamic batching: concurrent requests share the parser's batches."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from starlette.exceptions import HTTPException

from headspan.corpus.sentence import Request
from headspan.parsing import Parser, Sentence
from headspan.server.responses import RETRY_AFTER_HEADER

MAX_REQUEST_WORDS = 50_000
"""With `k_best`, each word counts k times."""
MAX_QUEUED_WORDS = 200_000

_CHUNK_WORDS = 1000  # a long request is queued in chunks of this size, so that it does not block others


class _ParseJob(NamedTuple):
    requests: Sequence[Request]
    k_best: int
    result: asyncio.Future[list[Sentence]]


class Batcher:
    """Runs `parser` on a dedicated thread. The requests that arrive during one batch form the next."""

    def __init__(self, parser: Parser) -> None:
        self.parser, self.queued_word_count = parser, 0
        self._queue: deque[_ParseJob] = deque()
        self._executor = ThreadPoolExecutor(1, "parser")
        self._worker: asyncio.Task[None] | None = None

    async def parse(self, requests: Sequence[Request], k_best: int = 0) -> list[Sentence]:
        """Queue sentences, and wait for their parses.

        Args:
            requests: One for each sentence.
            k_best: The number of best trees to list for each.

        Returns:
            The sentences, in order.

        Raises:
            HTTPException: 413 if `requests` has too many words, or 503 if the queue is full.
        """
        word_count = sum(_compute_cost(request, k_best) for request in requests)
        check_word_count(word_count)
        if self.queued_word_count + word_count > MAX_QUEUED_WORDS:
            raise HTTPException(503, f"the queue of {MAX_QUEUED_WORDS:,} words is full; try again", RETRY_AFTER_HEADER)
        self.queued_word_count += word_count
        try:
            return [
                sentence
                for chunk in _split_into_chunks(requests, k_best)
                for sentence in await self._submit_job(chunk, k_best)
            ]
        finally:
            self.queued_word_count -= word_count

    def _submit_job(self, requests: Sequence[Request], k_best: int) -> asyncio.Future[list[Sentence]]:
        self._queue.append(job := _ParseJob(requests, k_best, asyncio.get_running_loop().create_future()))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._process_queue())
        return job.result

    async def _process_queue(self) -> None:
        while pending := [job for job in self._queue if not job.result.cancelled()]:
            jobs = [job for job in pending if job.k_best == pending[0].k_best]
            self._queue = deque(job for job in pending if job.k_best != pending[0].k_best)
            results = await asyncio.get_running_loop().run_in_executor(self._executor, self._parse_jobs, jobs)
            for job, result in zip(jobs, results, strict=True):
                if job.result.cancelled():
                    continue
                if isinstance(result, Exception):
                    job.result.set_exception(result)
                else:
                    job.result.set_result(result)
        self._queue.clear()

    def _parse_jobs(self, jobs: list[_ParseJob]) -> list[list[Sentence] | Exception]:
        """Parse `jobs` in one batch. If that fails, retry each separately, so that only the faulty job fails."""
        try:
            requests = [request for job in jobs for request in job.requests]
            sentences = self.parser.parse_requests(requests, k_best=jobs[0].k_best)
            return [[next(sentences) for _ in job.requests] for job in jobs]
        except Exception as error:
            return [error] if len(jobs) == 1 else [self._parse_jobs([job])[0] for job in jobs]


def check_word_count(word_count: int) -> None:
    """Raise `HTTPException` 413 if `word_count` exceeds `MAX_REQUEST_WORDS`."""
    if word_count > MAX_REQUEST_WORDS:
        message = f"the limit for a request is {MAX_REQUEST_WORDS:,} words, each counted k_best times"
        raise HTTPException(413, f"{message}, but it has at least {word_count:,}; headspan parse takes larger input")


def _compute_cost(request: Request, k_best: int) -> int:
    return max(len(request.sentence.words), 1) * max(k_best, 1)


def _split_into_chunks(requests: Sequence[Request], k_best: int) -> list[list[Request]]:
    chunks: list[list[Request]] = []
    word_count = _CHUNK_WORDS
    for request in requests:
        if word_count >= _CHUNK_WORDS:
            chunks.append([])
            word_count = 0
        chunks[-1].append(request)
        word_count += _compute_cost(request, k_best)
    return chunks
