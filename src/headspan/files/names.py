"""Resolving user-supplied paths, directories and globs to files."""

import glob
import os
import sys
from collections.abc import Iterable
from heapq import heappop, heappush
from pathlib import Path, PureWindowsPath

from headspan.errors import FileError

PathName = str | os.PathLike[str]
Sources = PathName | Iterable[PathName]
"""One or more of: a file (optionally gzipped), a directory, a glob, or `-` for standard input."""
STANDARD_STREAM = "-"

# What Windows and macOS add to a directory or an archive.
_SYSTEM_NAMES = frozenset(["desktop.ini", "thumbs.db", "ehthumbs.db", "$recycle.bin", "__macosx", "icon\r"])


def find_files(sources: Sources) -> list[str]:
    """Expand sources to file paths.

    A directory is searched recursively, skipping hidden files, system files and editors' backup and lock files. A file
    that one directory or glob reaches several times through links is listed once.

    Args:
        sources: The files, directories and globs.

    Returns:
        The paths in the order of `sources`, sorted within each source.

    Raises:
        FileError: If a source matches no file.
    """
    files = []
    for path in [sources] if isinstance(sources, str | os.PathLike) else sources:
        source = os.fspath(path)
        if source == STANDARD_STREAM:
            files.append(source)
            continue
        matches = [source] if os.path.exists(source) else _expand_glob(source)  # noqa: PTH110 (never raises)
        if not matches:
            raise FileError(source, None, "no such file or directory")
        if not (expanded := _expand_paths(matches)):
            raise FileError(source, None, "the directory contains no files")
        files += expanded
    return files


def _expand_glob(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path.glob refuses absolute patterns)


def _expand_paths(paths: list[str]) -> list[str]:
    """List the files under `paths`. Symbolic links are visited last, so a file is listed by its real name."""
    files, seen = [], set[object]()
    pending = sorted((Path(path).is_symlink(), path.count(os.sep), path) for path in paths)
    while pending:
        is_linked, depth, path = heappop(pending)
        if (file_id := _get_file_id(path) or path) in seen:
            continue
        seen.add(file_id)
        if Path(path).is_dir() and os.access(path, os.R_OK):
            for entry in filter(_is_content, _expand_glob(f"{Path(glob.escape(path), '*')}")):
                heappush(pending, (is_linked or Path(entry).is_symlink(), depth + 1, entry))
        else:
            files.append(path)
    return sorted(files)


def _is_content(entry: str) -> bool:
    """Return whether to list `entry`. Broken links and unreadable directories are listed, so reading reports them."""
    path = Path(entry)
    if path.name.endswith("~") or path.name.startswith("~$") or path.name.lower() in _SYSTEM_NAMES:
        return False
    return not os.access(path, os.R_OK) or path.is_file() or path.is_dir()


def _get_file_id(file: PathName) -> tuple[int, int] | None:
    """Return the device and inode numbers of `file`, or None if they are unavailable."""
    try:
        status = os.fstat(sys.stdin.fileno()) if file == STANDARD_STREAM else Path(file).stat()
    except (OSError, ValueError, AttributeError):  # `sys.stdin` is None if it is closed
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None


def check_not_input(target: PathName, sources: Sources) -> None:
    """Check that an output would not overwrite an input, or become an input of a second run.

    Args:
        target: The output path.
        sources: The input files, directories and globs.

    Raises:
        FileError: If `target` is one of the input files.
    """
    files = find_files(sources)
    file_id = _get_file_id(target) if target != STANDARD_STREAM else None
    if file_id and Path(target).is_file() and file_id in map(_get_file_id, files):
        raise FileError(target, None, "this is among the input files, so it can't be the output too")


def get_display_name(file: PathName) -> str:
    """Return the name of `file` for messages, which is "standard input" for `-`."""
    return "standard input" if file == STANDARD_STREAM else os.fspath(file)


def get_format_suffix(file: PathName) -> str:
    """Return the lower-case suffix of `file`, ignoring a final `.gz`."""
    return Path(os.fspath(file).lower().removesuffix(".gz")).suffix


def is_gzip(file: PathName) -> bool:
    """Return whether `file` has the suffix `.gz`, in any case."""
    return Path(file).suffix.lower() == ".gz"


def strip_directories(path: str) -> str:
    """Remove local directories from a path that is stored in a file that users share.

    Args:
        path: A POSIX or Windows path, or a name on the Hugging Face hub such as `hf:owner/name`.

    Returns:
        The base name of a path. A name on the hub is returned unchanged.
    """
    return path if path.startswith("hf:") else PureWindowsPath(path).name
