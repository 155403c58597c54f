import os
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx2
import pytest
from fastapi.testclient import TestClient

from headspan.server import AccessPolicy, ModelRegistry, create_app

TOKEN = "a-token-for-the-tests"


@pytest.fixture
def create_client(scripted_parser, scripted_default_model):
    """Create a client of an in-process application, without a socket. With `token=None` it sends no token."""
    with ExitStack() as stack:

        def create(*arguments, parser=scripted_parser, token=TOKEN, is_public=False):
            app = create_app(ModelRegistry({"ours": lambda: parser}), AccessPolicy(TOKEN, is_public), *arguments)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return stack.enter_context(TestClient(app, "http://localhost", headers=headers))

        yield create


@pytest.fixture
def client(create_client):
    return create_client()


class ServerProcess:
    """`headspan serve` in a subprocess, on a free loopback port."""

    def __init__(self, *arguments, program=(sys.executable, "-m", "headspan")):
        command = [*program, "serve", "--port", "0", "--threads", "1", *map(str, arguments)]
        environment = os.environ | {"HF_HUB_OFFLINE": "1"}
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
        )
        match = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=(\S+)", self.process.stdout.readline())
        assert match, self.process.communicate()[1]
        self.address, self.url, self.token = match[0], match[1], match[2]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.client = httpx2.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def kill(self):
        """Kill the process, and return its standard error."""
        self.process.kill()
        return "" if self.process.stderr.closed else self.process.communicate()[1]


@pytest.fixture(scope="module")
def start_server():
    with ExitStack() as stack:

        def start_process(*arguments, **options):
            stack.callback((server := ServerProcess(*arguments, **options)).kill)
            stack.callback(server.client.close)
            return server

        yield start_process
