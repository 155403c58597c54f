"""Downloads from a mock of the Hugging Face hub, which listens on loopback."""

import socket
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from huggingface_hub import constants

from headspan.errors import ModelError
from headspan.models import hub
from headspan.models.encoders import load_pretrained

CONTENT, COMMIT = b'{"weights": "' + b"0" * 1000 + b'"}', "1" * 40
FILE_HEADERS = {"X-Repo-Commit": COMMIT, "ETag": '"abc"', "Content-Length": str(len(CONTENT))}


class HubHandler(BaseHTTPRequestHandler):
    """Serves `CONTENT`, after the replies that `server.faults` lists for the request's method."""

    def do_HEAD(self):
        faults = self.server.faults[self.command] if "/resolve/" in self.path else [(404, {})]
        fault = faults.pop(0) if faults else None
        if fault == "drop":
            return
        if fault == "slow":
            Event().wait(2 * hub._PROBE_TIMEOUT_SECONDS)
        status, headers = fault if isinstance(fault, tuple) else (200, FILE_HEADERS)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET" and status == 200:
            self.wfile.write(CONTENT[:100] if fault == "truncate" else CONTENT)

    do_GET = do_HEAD  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def use_endpoint(monkeypatch, tmp_path):
    """Point the client at a loopback port, with an empty cache and no token. Returns the pauses between retries."""

    def set_port(port):
        endpoint, pauses = f"http://127.0.0.1:{port}", []
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", pauses.append)
        return pauses

    return set_port


@pytest.fixture
def faults(use_endpoint):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.faults = defaultdict(list)
        use_endpoint(server.server_port)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.faults
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as reservation:  # it is bound, but does not listen
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


def fetch_config():
    return hub.fetch_file("owner/parser", "config.json", "v2").read_bytes()


@pytest.mark.parametrize(
    ("method", "replies"),
    [
        ("HEAD", ["slow"] * 2),
        ("HEAD", ["drop"] * 3),
        ("HEAD", [(503, {})] * 3),
        ("GET", ["drop"]),
        ("GET", ["truncate"]),
        ("GET", [(429, {})]),
    ],
)
def test_a_transient_fault_does_not_stop_a_download(faults, monkeypatch, method, replies):
    monkeypatch.setattr(hub, "_PROBE_TIMEOUT_SECONDS", 0.5 if "slow" in replies else 30)
    faults[method] += replies
    assert fetch_config() == CONTENT
    assert not faults[method]


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "it is gated"),
        (403, "GatedRepo", "it is gated"),
        (404, "RepoNotFound", "no such model"),
        (404, "RevisionNotFound", "no revision v2"),
        (404, "EntryNotFound", "no config.json"),
        (403, "", r"denied access.*HTTP 403"),
        (429, "", r"limits the rate.*HTTP 429"),
        (500, "", r"server error.*HTTP 500"),
        (200, "", "login page"),
    ],
)
def test_each_failure_is_named(faults, status, code, message):
    faults["HEAD"] += [(status, {"X-Error-Code": code})] * 20
    with pytest.raises(ModelError, match=message):
        fetch_config()


def test_a_transfer_that_always_fails_is_named(faults):
    faults["GET"] += ["drop"] * 20
    with pytest.raises(ModelError, match=r"the transfer of config\.json failed"):
        fetch_config()


def test_a_cache_that_cannot_be_written_is_named(faults, tmp_path):
    (tmp_path / "hub").write_text("")
    with pytest.raises(ModelError, match=r"the cache .* can't be written"):
        fetch_config()


def test_the_failure_of_an_encoder_to_train_on_is_named(faults):
    faults["HEAD"] += [(403, {"X-Error-Code": "GatedRepo"})] * 20
    with pytest.raises(ModelError, match="it is gated"):
        load_pretrained("owner/encoder", dropout=0)


def test_without_a_connection_the_library_does_not_retry(use_endpoint, closed_port):
    pauses = use_endpoint(closed_port)
    with pytest.raises(ModelError, match=r"can't be reached \(.*refused"):
        fetch_config()
    assert sum(pauses) < 1


def test_the_cache_serves_when_the_hub_fails_or_is_unreachable(faults, use_endpoint, closed_port):
    fetch_config()
    faults["HEAD"] += [(500, {})] * 20
    assert fetch_config() == CONTENT
    use_endpoint(closed_port)
    assert fetch_config() == CONTENT
