"""The server drops the work of a client that has gone. The application is called in this process, without a socket."""

import asyncio
import json
import threading

from headspan.search.counts import Query
from headspan.server import AccessPolicy, ModelRegistry, batcher, bounded_search, create_app

TIMEOUT_SECONDS = 60


class Gate:
    """Counts the calls of a function, and blocks them until it is opened."""

    def __init__(self, function):
        self.function, self.call_count = function, 0
        self.was_reached, self.is_open = threading.Event(), threading.Event()

    def __call__(self, *arguments, **options):
        self.call_count += 1
        self.was_reached.set()
        assert self.is_open.wait(TIMEOUT_SECONDS)
        return self.function(*arguments, **options)

    async def wait_until_reached(self):
        assert await asyncio.to_thread(self.was_reached.wait, TIMEOUT_SECONDS)


class Connection:
    """One POST request, which starts at once."""

    def __init__(self, app, path, **body):
        headers = [(b"host", b"localhost"), (b"content-type", b"application/json")]
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}
        self._incoming, self._outgoing = asyncio.Queue(), asyncio.Queue()
        self._incoming.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})
        self._task = asyncio.create_task(app(scope, self._incoming.get, self._outgoing.put))

    async def disconnect(self):
        self._incoming.put_nowait({"type": "http.disconnect"})
        await asyncio.wait_for(self._task, TIMEOUT_SECONDS)
        assert self._outgoing.empty()

    async def get_status(self):
        await asyncio.wait_for(self._task, TIMEOUT_SECONDS)
        return self._outgoing.get_nowait()["status"]


def test_queued_sentences_are_not_parsed(english_parser, monkeypatch):
    gate, models = Gate(batcher.Batcher._parse_jobs), ModelRegistry({"ours": lambda: english_parser})
    sentences = []

    def parse_jobs(self, jobs):
        sentences.extend(request.sentence.words for job in jobs for request in job.requests)
        return gate(self, jobs)

    monkeypatch.setattr(batcher.Batcher, "_parse_jobs", parse_jobs)
    monkeypatch.setattr(batcher, "_CHUNK_WORDS", 1)

    async def run_clients():
        app = create_app(models, AccessPolicy())
        running = Connection(app, "/parse", tokens=[["One"], ["Two"], ["Three"]])
        await gate.wait_until_reached()
        waiting = Connection(app, "/parse", tokens=["Four"])
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while models.queued_word_count < 4:
                await asyncio.sleep(0.001)
        await running.disconnect()
        await waiting.disconnect()
        assert models.queued_word_count == 0
        gate.is_open.set()
        assert await Connection(app, "/parse", tokens=["Five"]).get_status() == 200

    asyncio.run(run_clients())
    assert sentences == [("One",), ("Five",)]


def test_a_search_stops_at_its_next_slice(monkeypatch):
    gate = Gate(Query.count_matches)
    monkeypatch.setattr(Query, "count_matches", lambda query, corpus: gate(query, corpus))
    monkeypatch.setattr(bounded_search, "_FIRST_SLICE_SENTENCES", 1)

    async def run_client():
        app = create_app(ModelRegistry({"ours": None}), AccessPolicy())
        connection = Connection(app, "/search", trees=["(NP (NN rain))"] * 3, pattern="NP")
        await gate.wait_until_reached()
        await connection.disconnect()
        gate.is_open.set()

    asyncio.run(run_client())  # which waits for the search's thread
    assert gate.call_count == 1


def test_a_model_is_loaded_once_although_its_first_client_leaves(english_parser):
    gate = Gate(lambda: english_parser)

    async def run_clients():
        app = create_app(ModelRegistry({"ours": gate}), AccessPolicy())
        connection = Connection(app, "/parse", text="Hi")
        await gate.wait_until_reached()
        await connection.disconnect()
        gate.is_open.set()
        assert await Connection(app, "/parse", text="Hi").get_status() == 200

    asyncio.run(run_clients())
    assert gate.call_count == 1
