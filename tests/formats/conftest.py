import json

import pytest

from headspan.formats import PassageReader, ReadOptions


@pytest.fixture
def save_file(tmp_path):
    """Write text or bytes to a file of that name."""

    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def parse_to_records(cli):
    """Run `parse` with the default model, and return the records of its `jsonl` output."""
    return lambda *arguments: list(map(json.loads, cli("parse", *arguments, "--format", "jsonl").out.splitlines()))


@pytest.fixture
def read_passages():
    """Return the passages of a file."""
    return lambda file, **options: list(PassageReader(file, ReadOptions(**options)).read_passages())
