"""Atomic file output."""

import gzip
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TextIO, cast

from headspan.errors import FileError, summarize_exception
from headspan.files.names import STANDARD_STREAM, PathName, is_gzip
from headspan.files.signals import delete_on_termination

# A lone surrogate, from JSON or a file name, can't be encoded in UTF-8. It is written as its JSON escape.
_TEXT_OPTIONS: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}
_CONTROL = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f]")
_OTHER_LATIN_1 = _CONTROL.sub("", bytes(range(256)).decode("latin-1")).encode("latin-1")
_MAX_PARTIAL_PREFIX = 50  # characters of the output's name, so that a temporary name is under 255 bytes

OutputChunk = str | bytes
"""A chunk of a file: text, or a gzip member that contains it."""


def escape_controls(text: str) -> str:
    """Escape the control characters that a terminal would interpret.

    Args:
        text: Any text.

    Returns:
        The text with JSON escapes for those characters, so that JSON output keeps its value.
    """
    if len(text) > 200 and not text.encode("latin-1", "ignore").translate(None, _OTHER_LATIN_1):
        return text  # on long text, that test is several times as fast as the regular expression
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def is_standard_output(target: PathName) -> bool:
    """Return whether `target` is `-` or `/dev/stdout`."""
    return target in (STANDARD_STREAM, "/dev/stdout")


def check_writable(target: PathName) -> None:
    """Check, before any work is done, that `replace_atomically` can write an output file.

    Args:
        target: The output path, or `-` for standard output.

    Raises:
        FileError: If `target` is a directory, is read-only or locked, or if its directory takes no new file.
    """
    if not is_standard_output(target):
        with _wrap_write_errors(target):
            if path := _resolve_replaceable(target):
                with _create_partial(path, path.parent):
                    pass


def _resolve_replaceable(target: PathName) -> Path | None:
    """Return the real path of `target`, or None for a device or a pipe. A rename would ignore the file's mode."""
    path = Path(target)
    if os.fspath(target).endswith(("/", os.sep)) or path.is_dir():
        raise FileError(target, None, "this names a directory, but the output is one file")
    try:
        path.stat()  # unlike `exists`, this raises `OSError` for a loop of symbolic links
    except FileNotFoundError:
        return path.resolve()
    if not path.is_file():
        return None
    path = path.resolve()
    status, directory_status = path.stat(), path.parent.stat()
    if not (os.access(path, os.W_OK) and status.st_mode & 0o222):
        raise FileError(target, None, "can't be written: the file is read-only")
    if directory_status.st_mode & stat.S_ISVTX and os.geteuid() not in (0, status.st_uid, directory_status.st_uid):
        raise FileError(target, None, "can't be replaced: it belongs to another user, in a shared directory")
    try:
        path.open("r+b" if os.access(path, os.R_OK) else "ab").close()
    except PermissionError:  # as on Windows, while Excel has the file open
        raise FileError(target, None, "can't be replaced: it is locked; close any program that has it open") from None
    return path


@contextmanager
def _create_partial(path: Path, directory: Path) -> Iterator[Path]:
    """Create in `directory` a hidden file that is no more readable than `path`, and delete it after the block."""
    partial = directory / f".{path.name[:_MAX_PARTIAL_PREFIX]}.{os.urandom(4).hex()}.partial"
    with delete_on_termination(partial):
        try:
            partial.touch(0o600 if path.exists() else 0o666, exist_ok=False)
            yield partial
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def replace_atomically(target: PathName, temp_directory: Path | None = None) -> Iterator[Path]:
    """Replace a file atomically if the block succeeds, preserving its permissions.

    Args:
        target: The file to replace or create. A device or pipe is written directly.
        temp_directory: The directory for the temporary file. By default it is the directory of `target`.

    Yields:
        The path that the block must write.

    Raises:
        FileError: If `target` can't be written. If only the final rename fails, the message names a file beside
            `target` that has the result.
    """
    with _wrap_write_errors(target):
        if (path := _resolve_replaceable(target)) is None:
            yield Path(target)
            return
        with _create_partial(path, temp_directory or path.parent) as partial:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if path.is_file():
                _copy_permissions(path, partial)
            try:
                partial.replace(path)
            except OSError as error:
                kept = partial.rename(_find_unused_path(path))
                reason = f"can't be replaced: {summarize_exception(error)}; the result is in {kept}"
                raise FileError(target, None, reason) from None


def _find_unused_path(path: Path) -> Path:
    """Return a free path beside `path` that has the same suffixes, as `out.unsaved-1.csv` for `out.csv`."""
    stem, dot, suffixes = path.name.partition(".")
    paths = (path.with_name(f"{stem}.unsaved-{number}{dot}{suffixes}") for number in count(1))
    return next(candidate for candidate in paths if not candidate.exists())


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # a user can change the group, but only root can change the owner
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    mode = stat.S_IMODE(status.st_mode)
    if new.stat().st_gid != status.st_gid:  # this group gets only what it had as part of the others
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some file systems have no modes
        new.chmod(mode)


@contextmanager
def _wrap_write_errors(target: PathName) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader closed the pipe, as in `| head`
        raise
    except OSError as error:
        raise FileError(target, None, f"can't be written: {summarize_exception(error)}") from None


class _EscapingStdout(io.TextIOBase):
    def write(self, text: str) -> int:
        sys.stdout.write(escape_controls(text))
        return len(text)


@contextmanager
def open_output(target: PathName, temp_directory: Path | None = None) -> Iterator[TextIO]:
    """Open a UTF-8 text stream with LF line endings. A file is replaced atomically.

    Control characters are escaped if standard output is a terminal or a pipe, which may lead to a terminal.

    Args:
        target: A file, a `.gz` file, or `-` for standard output.
        temp_directory: The directory for the temporary file. By default it is the directory of `target`.

    Yields:
        The stream.

    Raises:
        FileError: If `target` can't be written.
    """
    if is_standard_output(target):
        if sys.stdout is None:
            raise FileError("standard output", None, "can't be written: it is closed")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**_TEXT_OPTIONS)
        with _wrap_write_errors("standard output"):
            yield sys.stdout if _is_regular_file(sys.stdout) else cast(TextIO, _EscapingStdout())
            sys.stdout.flush()
        return
    opener = gzip.open if is_gzip(target) else open
    with replace_atomically(target, temp_directory) as path, opener(path, "wt", **_TEXT_OPTIONS) as stream:
        yield stream


def _is_regular_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        return False


def write_text(target: PathName, text: str) -> None:
    """Write text atomically in UTF-8.

    Args:
        target: A file, a `.gz` file, or `-` for standard output.
        text: The content.

    Raises:
        FileError: If `target` can't be written.
    """
    with open_output(target) as stream:
        stream.write(text)


def compress_gzip_member(text: str) -> bytes:
    """Compress `text` to a gzip member. Concatenated members form a valid gzip file."""
    return gzip.compress(text.encode(_TEXT_OPTIONS["encoding"], _TEXT_OPTIONS["errors"]), compresslevel=6, mtime=0)


def decode_chunk(part: OutputChunk) -> str:
    """Return the text of `part`, decompressing it if it is a gzip member."""
    return part if isinstance(part, str) else gzip.decompress(part).decode()


def write_chunks(target: PathName, parts: Iterable[OutputChunk], temp_directory: Path | None = None) -> None:
    """Write chunks atomically in UTF-8.

    Args:
        target: A file, a `.gz` file, or `-` for standard output.
        parts: The chunks. In a `.gz` file each is a member, so compressed chunks are copied unchanged.
        temp_directory: The directory for the temporary file. By default it is the directory of `target`.

    Raises:
        FileError: If `target` can't be written.
    """
    if is_gzip(target):
        with replace_atomically(target, temp_directory) as path, path.open("wb") as file:
            file.writelines(compress_gzip_member(part) if isinstance(part, str) else part for part in parts)
    else:
        with open_output(target, temp_directory) as stream:
            stream.writelines(map(decode_chunk, parts))
