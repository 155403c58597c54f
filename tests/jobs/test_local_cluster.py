"""`--workers`, as a separate process that can be killed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from distributed import Client, Security

from headspan.jobs import ParseOptions, parse_files
from headspan.jobs.cluster.connection import connect_cluster
from headspan.jobs.cluster.dispatcher import ShardDispatcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it signals a process group, and lists its sockets")


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def interruptible():
    """A script's background job ignores Ctrl-C, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_a_run_outlives_a_killed_client_an_interrupt_and_a_killed_worker(model, corpus, tmp_path):
    options = ["--model", model, "--input-format", "lines", "--format", "jsonl", "--shard-size", "1", "--threads", "1"]
    command = [sys.executable, "-m", "headspan", "parse", *options]
    out, directory, lines = tmp_path / "out", tmp_path / ".out.shards", corpus.read_text().splitlines(keepends=True) * 2
    on_cluster = [*command, "--workers", "2", "-o", out]

    def list_stored_shards():
        return {file.name: file.stat().st_ino for file in directory.glob("*.shard")}

    @contextmanager
    def start_blocked_run(count):
        """A run that has stored new shards, and can't finish, as it waits for the lines after `count`."""
        before, pipes = list_stored_shards(), {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(on_cluster, start_new_session=True, **pipes) as client:
            try:
                client.stdin.writelines(lines[:count])
                client.stdin.flush()
                wait_until(lambda: len(list_stored_shards()) > len(before) or client.poll() is not None)
                children = psutil.Process(client.pid).children()
                assert list_stored_shards().items() > before.items()
                yield client, children
            finally:
                client.kill()
        wait_until(lambda: all(map(has_exited, children)))

    with start_blocked_run(20) as (client, children):
        sockets = [link for process in [psutil.Process(client.pid), *children] for link in process.net_connections()]
        assert {end.ip for link in sockets for end in (link.laddr, link.raddr) if end} == {"127.0.0.1"}
        second = subprocess.run(on_cluster, input="", capture_output=True, text=True)
        assert second.returncode == 1
        assert second.stderr == f"error: {out}: another run is writing it\n"
        client.kill()

    with start_blocked_run(40) as (client, _):
        os.killpg(client.pid, signal.SIGINT)
        err = client.stderr.read()
        assert client.wait() == 130
        assert "Stopped." in err
        assert "Traceback" not in err
        assert not out.exists()

    with start_blocked_run(60) as (client, children):
        next(child for child in children if child.net_connections()).kill()
        _, err = client.communicate("".join(lines[60:]))
        assert client.returncode == 0
        assert "Resuming" in err
        assert "Traceback" not in err

    single = subprocess.run(command, input="".join(lines).encode(), capture_output=True)
    assert out.read_bytes() == single.stdout
    assert not directory.exists()


def test_only_the_runs_own_key_opens_its_cluster():
    with connect_cluster(1, None) as client:
        scheduler, workers = client.scheduler.address, list(client.nthreads())
        assert [address.partition("://")[0] for address in (scheduler, *workers)] == ["tls", "tls"]
        for address, security in (scheduler, Security.temporary()), (scheduler.replace("tls", "tcp"), None):
            with pytest.raises(OSError):  # noqa: PT011
                Client(address, security=security, timeout=1, set_as_default=False)
        assert client.submit(abs, -1).result() == 1


def test_each_local_worker_gets_its_own_gpu(model, corpus, tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    visible_gpus = []

    def record_gpus(dispatcher):
        visible_gpus.extend(dispatcher._client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values())
        raise KeyboardInterrupt

    monkeypatch.setattr(ShardDispatcher, "warm_up", record_gpus)
    with pytest.raises(KeyboardInterrupt):
        parse_files(corpus, tmp_path / "out.mrg", ParseOptions(model=model, device="cuda"), workers=2)
    assert sorted(visible_gpus) == ["4", "6"]
