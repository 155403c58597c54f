import json
import logging
import shutil

import dask
import pytest
from distributed import Client, LocalCluster

from headspan.jobs.cluster.connection import NO_MESSAGE_LOG
from support import DATA, EXAMPLES

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "silence_logs": logging.CRITICAL}


def start_cluster(**settings):
    # Without retries by Dask, headspan sees each worker death.
    scheduler = {"dashboard_address": "127.0.0.1:0", "allowed_failures": 0}
    with (
        dask.config.set(NO_MESSAGE_LOG),
        LocalCluster(scheduler_kwargs=scheduler, memory_limit=0, **LOOPBACK, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def processes():
    """The client of two real workers."""
    yield from start_cluster(n_workers=2, threads_per_worker=1)


@pytest.fixture(scope="module")
def threads():
    """The client of a worker in this process, which a test can patch."""
    yield from start_cluster(n_workers=1, threads_per_worker=2, processes=False)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A model that loads quickly, needs no PyTorch, and takes raw text."""
    directory = shutil.copytree(DATA / "formats/exported-1", tmp_path_factory.mktemp("corpus") / "model")
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"tokenizer": "english"}))
    return directory


@pytest.fixture
def corpus(tmp_path):
    """Forty lines, with their numbers in them."""
    sentences = (EXAMPLES / "sentences.txt").read_text().splitlines()
    file = tmp_path / "corpus.txt"
    file.write_text("".join(f"Line {number} . {sentences[number % 3]}\n" for number in range(1, 41)))
    return file


@pytest.fixture
def parse(cli, model, tmp_path):
    """Parse lines into tmp_path / out, about three to a shard, on the cluster of a client or else in one process."""

    def run(client, *arguments, out="out.jsonl"):
        cluster_options = ["--scheduler", client.scheduler.address] if client else []
        common_options = ["--model", model, "--input-format", "lines", "--shard-size", 100, "--threads", 1]
        return cli("parse", *common_options, "-o", tmp_path / out, *cluster_options, *arguments)

    return run


@pytest.fixture
def expected(parse, corpus, tmp_path):
    """The corpus as one process parses it."""
    assert parse(None, corpus, out="expected.jsonl").status == 0
    return (tmp_path / "expected.jsonl").read_bytes()
