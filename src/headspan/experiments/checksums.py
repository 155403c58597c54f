"""Checksums of input files, which detect that a cell's input has changed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from headspan.errors import FileError
from headspan.files import compute_files_checksum, find_files, read_lines

_CHECKSUM_LENGTH = 16


def compute_checksum(path: Path) -> str:
    """Compute the checksum of a text file or a model directory.

    Args:
        path: A text file, whose line endings and compression are ignored, or a directory, whose bytes are hashed.

    Returns:
        A truncated SHA-256 digest in hexadecimal.

    Raises:
        FileError: If a file can't be read.
    """
    if path.is_dir():
        return compute_files_checksum(find_files(path))[:_CHECKSUM_LENGTH]
    digest = hashlib.sha256()
    for line in read_lines(path, None):
        digest.update(line.encode())
    return digest.hexdigest()[:_CHECKSUM_LENGTH]


class ChecksumCache:
    """A callable that maps a path relative to `data_directory` to its checksum.

    If `data_directory` is None, the checksums `stored` by a previous run are used.
    """

    def __init__(self, data_directory: Path | None, stored: Mapping[str, str]) -> None:
        self._data_directory, self.by_file = data_directory, {} if data_directory else dict(stored)

    def __call__(self, file: str) -> str:
        if self._data_directory and file not in self.by_file:
            if not (path := self._data_directory / file).is_file():
                raise FileError(path, None, "no such file; use --treebank to select the available treebanks")
            self.by_file[file] = compute_checksum(path)
        return self.by_file.get(file, "unknown")
