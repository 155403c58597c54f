"""A separate virtual environment for each peer library's published release. The scripts in `peers/` run in them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

SCRIPTS = Path(__file__).parent / "peers"
ENVIRONMENT_ROOT = Path(__file__).parent.parent / "build" / "peers"
PACKAGES = {
    "supar": ["supar==1.1.4", "torch-struct==0.5", "transformers==4.49.0"],
    "benepar": ["benepar==0.2.0", "transformers==4.49.0"],
}

Peer = Callable[..., Any]
"""Runs a peer script's task with the arguments, and returns its reply, such as the elapsed seconds."""


def ensure_peer_python(peer: str) -> Path:
    """Return the interpreter of `peer`'s environment, which is created on first use."""
    python, ready_marker = ENVIRONMENT_ROOT / peer / "bin" / "python", ENVIRONMENT_ROOT / peer / ".ready"
    if not ready_marker.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT_ROOT / peer], check=True)
        for packages in (["torch==2.13.0"], PACKAGES[peer]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        ready_marker.touch()
    return python


def start_peer(peer: str, script: str, *arguments: str | Path) -> AbstractContextManager[Peer]:
    """Start `script` in `peer`'s environment, as `start_worker` does."""
    return start_worker(ensure_peer_python(peer), script, *arguments)


@contextmanager
def start_worker(python: str | Path, script: str, *arguments: str | Path, **environment: str) -> Iterator[Peer]:
    """Start `script` with more variables in its `environment`, and yield a function that runs its task."""
    command = [python, SCRIPTS / script, *arguments]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | environment, "text": True}
    with TemporaryFile("w+") as log, subprocess.Popen(command, **options, stderr=log) as process:

        def run_task(*request: object) -> Any:
            print(json.dumps(request), file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"{script} failed:\n{log.read()}")
            return json.loads(reply)

        yield run_task
