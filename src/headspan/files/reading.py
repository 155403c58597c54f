"""Reading files, with errors that name the file and the line."""

import codecs
import gzip
import hashlib
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self

import webencodings

from headspan.errors import FileError, UsageError, summarize_exception
from headspan.files.names import STANDARD_STREAM, PathName, get_display_name, is_gzip

DEFAULT_ENCODING = "utf-8-sig"

MAX_LINE_LENGTH = 10_000_000
"""The maximum number of characters in a line. A long novel without line breaks has about a third as many."""
MAX_COMPRESSION_RATIO = 100
"""The maximum compression ratio of a file of 1 MB or more. Text has a ratio of about 3, and JSON parses about 7."""

BAD_BYTE = "\udcff"
UNDECODABLE = re.compile("[\udc80-\udcff]")
"""Matches the surrogates that replace undecodable bytes, in the lines of `scan_lines` and in `sys.argv`."""

_MEGABYTE = 1_000_000
_CHUNK_SIZE = 1 << 16
_CONTROL = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f]")  # except those that occur in text, such as ESC
_DOCUMENT_SIGNATURES = {"%PDF-": "a PDF", "{\\rtf": "an RTF file", "PK\3\4": "a ZIP archive or an office document"}
_FORMATS_NEEDING_SUFFIX = {"PAR1\x15": ("Parquet", ".parquet"), f"\x1f{BAD_BYTE}\x08": ("gzip", ".gz")}

codecs.register_error("headspan.mark", lambda error: (BAD_BYTE, getattr(error, "end", 0)))


class OverlongLine(str):
    """A placeholder for a line of more than `MAX_LINE_LENGTH` characters. Only its `length` is retained."""

    length: int

    @classmethod
    def from_length(cls, length: int) -> Self:
        """Create the placeholder for a line of `length` characters."""
        line = cls(f"{BAD_BYTE}\n")
        line.length = length
        return line

    @property
    def error_message(self) -> str:
        return f"this line has {self.length:,} characters, and the limit is {MAX_LINE_LENGTH:,}"


def read_lines(file: PathName, encoding: str | None = DEFAULT_ENCODING) -> Iterator[str]:
    """Stream the lines of a text file.

    Args:
        file: A file, a `.gz` file, or `-` for standard input.
        encoding: The encoding, or None for a format that is always UTF-8 regardless of `--encoding`.

    Yields:
        Each line, with its line ending normalized to LF.

    Raises:
        FileError: If the file is unreadable or binary, or at the first undecodable or overlong line.
        UsageError: If `encoding` is unknown.
    """
    for line_number, line in enumerate(scan_lines(file, encoding), 1):
        if not line.isascii() and UNDECODABLE.search(line):
            message = line.error_message if isinstance(line, OverlongLine) else format_encoding_error(encoding)
            raise FileError(get_display_name(file), line_number, message)
        yield line


def scan_lines(file: PathName, encoding: str | None = DEFAULT_ENCODING, *, raw: bool = False) -> Iterator[str]:
    """Stream the lines of a text file, continuing after invalid lines.

    Args:
        file: A file, a `.gz` file, or `-` for standard input.
        encoding: The encoding, or None for a format that is always UTF-8.
        raw: Whether to preserve line endings, the byte-order marks of concatenated files, and the isolated nulls
            left by PDF extraction, so that offsets refer to the original text.

    Yields:
        Each line. Undecodable bytes become `UNDECODABLE` characters, and a line over the limit an `OverlongLine`.

    Raises:
        FileError: If the file is unreadable or binary.
        UsageError: If `encoding` is unknown.
    """
    return split_lines(decode_chunks(read_chunks(file), file, encoding), raw=raw)


def split_lines(chunks: Iterable[str], *, raw: bool = False) -> Iterator[str]:
    """Split decoded text into lines as `scan_lines` does. `chunks` may have any sizes."""
    for line in _split_lines(chunks, translate=not raw):
        if "\0" in line and line.count("\0") > (1 + len(line) // 10 if raw else 0):
            line = line.replace("\0", BAD_BYTE)
        yield line[1:] if line.startswith("\ufeff") and not raw else line


def normalize_line(line: str) -> str:
    """Remove the byte-order mark from a raw `line`, and normalize its line ending to LF."""
    return line if isinstance(line, OverlongLine) else line.removeprefix("\ufeff").rstrip("\r\n") + "\n"


def format_encoding_error(encoding: str | None) -> str:
    """Format the message for bytes that are invalid in `encoding`, which is None for a UTF-8-only format."""
    hint = "if it is text at all, name its encoding with --encoding" if encoding else "save it as UTF-8"
    return f"this is not {(encoding or DEFAULT_ENCODING).removesuffix('-sig')} text; {hint}"


def check_is_text(prefix: str, file: PathName, encoding: str | None) -> None:
    """Check that a file is plain text.

    Args:
        prefix: The first decoded characters of the file.
        file: The file, for the error message.
        encoding: The encoding, for the error message.

    Raises:
        FileError: If `prefix` has a document signature or too many control characters.
    """
    if kind := next((kind for start, kind in _DOCUMENT_SIGNATURES.items() if prefix.startswith(start)), None):
        raise FileError(get_display_name(file), 1, f"this is {kind}, and not plain text; save it as text")
    for signature, (name, suffix) in _FORMATS_NEEDING_SUFFIX.items():
        if prefix.startswith(signature):
            message = f"this is {name} data, which is read only from a file whose name ends in {suffix}"
            raise FileError(get_display_name(file), 1, message)
    if len(_CONTROL.findall(prefix)) > max(2, len(prefix) // 50):
        raise FileError(get_display_name(file), 1, format_encoding_error(encoding))


def decode_chunks(chunks: Iterable[bytes], file: PathName, encoding: str | None) -> Iterator[str]:
    """Decode a file incrementally.

    Args:
        chunks: The bytes of the file.
        file: The file, for error messages.
        encoding: The encoding, or None for UTF-8. A byte-order mark takes precedence.

    Yields:
        Chunks of text.

    Raises:
        FileError: If the file is binary, or lacks the byte-order mark that `encoding` requires.
        UsageError: If `encoding` is unknown.
    """
    try:
        "".encode(name := encoding or DEFAULT_ENCODING)
    except LookupError:
        raise UsageError(f"there is no text encoding named {encoding!r}") from None
    codec = codecs.lookup(name)
    try:
        if codec.name.startswith("utf-32"):  # the UTF-32 byte-order mark starts with the UTF-16 one
            text_chunks = codecs.iterdecode(chunks, name, "headspan.mark")
        else:
            text_chunks, _ = webencodings.iter_decode(chunks, webencodings.Encoding(name, codec), "headspan.mark")
        check_is_text(prefix := next(text_chunks, ""), file, encoding)
        yield from chain([prefix], text_chunks)
    except UnicodeError:  # UTF-16 and UTF-32 require a byte-order mark
        raise FileError(get_display_name(file), 1, format_encoding_error(encoding)) from None


def _split_lines(text_chunks: Iterable[str], *, translate: bool) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate)
    buffer, length = list[str](), 0
    for chunk in chain(text_chunks, [None]):
        for part in io.StringIO(newlines.decode(chunk or "", final=chunk is None), newline=""):
            length += len(part)
            if length <= MAX_LINE_LENGTH:
                buffer.append(part)
            if part[-1] in "\r\n":
                yield "".join(buffer) if length <= MAX_LINE_LENGTH else OverlongLine.from_length(length)
                buffer, length = [], 0
    if length:
        yield "".join(buffer) if length <= MAX_LINE_LENGTH else OverlongLine.from_length(length)


def read_bytes(file: PathName, limit: int) -> bytes:
    """Read a file into memory, for formats that can't be streamed.

    Args:
        file: A file, a `.gz` file, or `-` for standard input.
        limit: The maximum size in bytes, after decompression.

    Returns:
        The content.

    Raises:
        FileError: If the file is unreadable or exceeds `limit`.
    """
    content = io.BytesIO()
    for chunk in read_chunks(file):
        if content.write(chunk) and content.tell() > limit:
            raise FileError(
                get_display_name(file), None, f"the limit for this kind of file is {limit // _MEGABYTE:,} MB"
            )
    return content.getvalue()


def read_chunks(file: PathName) -> Iterator[bytes]:
    """Stream the bytes of a file.

    Args:
        file: A file, a `.gz` file, or `-` for standard input.

    Yields:
        Chunks of decompressed bytes.

    Raises:
        FileError: If the file is unreadable or corrupt, or exceeds the maximum compression ratio.
    """
    try:
        with _open_binary(file) as stream:
            if not is_gzip(file):
                yield from iter(lambda: stream.read1(_CHUNK_SIZE), b"")
                return
            if stream.seekable():  # check the compression ratio before any chunk is processed
                with suppress(EOFError, zlib.error, gzip.BadGzipFile):  # the data before a corrupt block is still read
                    for _ in _decompress_gzip(stream, file):
                        if stream.tell() > _MEGABYTE:
                            break
                stream.seek(0)
            yield from _decompress_gzip(stream, file)
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(get_display_name(file), None, f"can't be read: {summarize_exception(error)}") from None


def _decompress_gzip(compressed: io.BufferedReader, file: PathName) -> Iterator[bytes]:
    with gzip.open(compressed) as decompressed:
        while chunk := decompressed.read1(_CHUNK_SIZE):
            if compressed.seekable() and decompressed.tell() > MAX_COMPRESSION_RATIO * max(
                compressed.tell(), _MEGABYTE
            ):
                message = f"it unpacks to over {MAX_COMPRESSION_RATIO} times its size, the limit; decompress it first"
                raise FileError(file, None, message)
            yield chunk


def _open_binary(file: PathName) -> AbstractContextManager[io.BufferedReader]:
    if file == STANDARD_STREAM and sys.stdin is None:
        raise OSError("it is closed")
    return open(sys.stdin.fileno(), "rb", closefd=False) if file == STANDARD_STREAM else Path(file).open("rb")


def read_versioned_json(file: PathName, max_version: int) -> dict[str, Any]:
    """Read a JSON object that has a `format_version`.

    Args:
        file: A file that headspan wrote.
        max_version: The newest format that the caller supports.

    Returns:
        The object.

    Raises:
        FileError: If the file is not valid JSON, or its version is missing or exceeds `max_version`.
    """
    try:
        content = json.loads("".join(read_lines(file, None)))
    except json.JSONDecodeError as error:
        raise FileError(file, error.lineno, f"the file is corrupt: {error.msg}") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise FileError(file, None, "headspan did not write this file: it has no format_version")
    if version > max_version:
        raise FileError(
            file, None, f"it has format {version}, and this release reads up to {max_version}: upgrade headspan"
        )
    return dict(content)


def compute_files_checksum(files: Iterable[PathName]) -> str:
    """Compute a checksum of several files. Stored models and studies contain it, so it must not change.

    Args:
        files: The files, whose order matters.

    Returns:
        The SHA-256 of the concatenated SHA-256 digests of the files, in hexadecimal.

    Raises:
        FileError: If a file can't be read.
    """
    digest = hashlib.sha256()
    for file in files:
        try:
            with Path(file).open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise FileError(file, None, f"can't be read: {summarize_exception(error)}") from None
    return digest.hexdigest()
