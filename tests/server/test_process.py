"""`headspan serve` as a subprocess: signals, logging, start-up errors and crashes."""

import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from headspan import read_trees
from headspan.server.treebank import TreebankFile
from support import ROOT

KILLED_WHILE_SAVING = """
import itertools, os, pathlib, sys
from headspan.server.treebank import TreebankFile, TreeEntry

treebank, steps, replace = TreebankFile(pathlib.Path(sys.argv[1])), itertools.count(), os.replace
treebank.replace_entries(0, 2, [TreeEntry(entry.text, is_accepted=True) for entry in treebank.entries])

def kill_at_step():
    if next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

os.replace = lambda *paths: (kill_at_step(), replace(*paths), kill_at_step())
treebank.replace_entries(1, 1, [TreeEntry("(S (NN c))")])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_a_signal_lets_requests_finish_and_no_text_is_logged(start_server):
    server = start_server()
    assert server.client.post("/parse", json={"tokens": ["confidential", " "]}).json()["sentences"][0]["error"]
    with ThreadPoolExecutor() as pool:
        future = pool.submit(server.client.post, "/parse", json={"text": "The confidential ferry sank. " * 400})
        assert any(server.client.get("/health").json()["queued_words"] for _ in range(10_000))
        server.process.send_signal(signal.SIGTERM)
        assert len(future.result().json()["sentences"]) == 400
    server.process.wait(60)
    assert "confidential" not in server.kill()


def test_the_engineers_tutorial(start_server):
    tutorial, client = (ROOT / "docs/tutorials/engineer.md").read_text("utf-8"), start_server().client
    health, parses, matches = (
        client.request(
            "POST" if body else "GET", path, content=body, headers={"content-type": "application/json"}
        ).json()
        for path, body in re.findall(r"curl localhost:8000(\S+)(?: --json '(.*)')?", tutorial)
    )
    assert health["model"] == "en-small"
    assert "The battery" in [phrase["text"] for phrase in parses["sentences"][0]["constituents"]]
    assert [match["text"] for match in matches["matches"]] == ["the screen"]


def test_a_port_in_use_is_reported(cli):
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        result = cli("serve", "--port", occupied.getsockname()[1])
    assert result.status == 1
    assert "--port" in result.err


def test_a_weak_token_is_refused(cli, monkeypatch):
    monkeypatch.setenv("HEADSPAN_TOKEN", "secret")
    assert "16 or more" in cli("serve", "--port", 0).err


def test_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "[server]" in cli("serve").err


@pytest.mark.parametrize("step", range(6))
def test_a_kill_at_any_step_of_a_save_loses_nothing_that_was_confirmed(tmp_path, step):
    """A change replaces three files, and the process dies just before or just after one of them."""
    (file := tmp_path / "trees.mrg").write_text("(S (NN a))\n(S (NN b))\n")
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, file, str(step)]).returncode == -9
    first, second = TreebankFile(file).entries
    assert first.is_accepted
    assert (second.text, second.is_accepted) in [("(S (NN b))", True), ("(S (NN c))", False)]
    accepted = [entry.to_tree() for entry in (first, second) if entry.is_accepted]
    assert list(read_trees(tmp_path / "trees.accepted.mrg", clean=False)) == accepted
