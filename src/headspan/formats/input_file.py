"""One input, which is a file, a pipe or a string, and the interfaces of the sources that hold trees."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from headspan.errors import FileError
from headspan.files import STANDARD_STREAM, OverlongLine, get_display_name, get_format_suffix, read_chunks, scan_lines
from headspan.files.reading import decode_chunks, normalize_line

if TYPE_CHECKING:
    from headspan.columns import Int32Array
    from headspan.corpus import Corpus
    from headspan.formats.options import ReadOptions

MAX_LOADED_TEXT = 50_000_000
"""The maximum size in bytes of a format that `InputFile.read_all_lines` loads."""

_UNREAD_SUFFIXES = {
    "save it as XLSX or CSV": ".numbers .xlsb .fods .sav .dta .rds .rdata .feather .arrow .sqlite",
    "save it as DOCX": ".doc .odt .fodt .pages .rtf .wpd .wps",
    "convert it to SRT or CSV": ".ass .ssa .sbv .ttml .dfxp .eaf .textgrid .trs .exb",
    "unpack it first": ".zip .tar .tgz .bz2 .xz .zst .7z .rar",
    "convert it to text or HTML": ".pdf .ps .epub .mobi .tex .rst .ipynb .ppt .pptx .odp .eml .mbox .mht .mhtml",
    "it holds no text": ".png .jpg .jpeg .gif .tif .tiff .webp .wav .mp3 .mp4 .flac .ogg .mov",
}
_HINTS_BY_SUFFIX = {suffix: hint for hint, suffixes in _UNREAD_SUFFIXES.items() for suffix in suffixes.split()}

Layers = Collection[str] | None
"""A subset of `trees`, `confidences`, `origins` and `tokens`, or None for all of them."""


class InputFile:
    """A file, a pipe or a string, with the options by which it is read.

    Args:
        path: The file, or `-` for standard input. With `text`, it is only a name.
        options: The encoding, and the format if it does not follow from the suffix.
        text: The content, as a string or as a stream of lines with their endings.

    Attributes:
        name: The name in messages and origins.
        input_format: The format that `options` or the suffix specifies.
        is_regular: Whether it is a regular file, which can be opened more than once.
        bytes_read: The number of bytes that the latest `read_lines` or `read_text` has yielded.
    """

    def __init__(self, path: str, options: ReadOptions, text: str | Iterable[str] | None = None) -> None:
        self.path, self.name, self.options = path, get_display_name(path), options
        self.input_format = options.get_input_format(path)
        self.is_text = text is not None
        self.is_regular = text is None and path != STANDARD_STREAM and Path(path).is_file()
        self.bytes_read = 0
        self._text = text
        self._stream_error: FileError | None = None

    def read_lines(self, *, raw: bool = False, encoding: str | None = "") -> Iterator[str]:
        """Yield the lines, as `files.scan_lines` does. `encoding` overrides that of `options` for a regular file."""
        self.bytes_read = 0
        for line in self._open_lines(raw, self.options.encoding if encoding == "" else encoding):
            self.bytes_read += len(line) if line.isascii() else len(line.encode(errors="replace"))
            yield line

    def read_all_lines(self) -> list[str]:
        """Load the lines of a format that can't be streamed, or raise `FileError` if they exceed a limit."""
        lines = []
        for number, line in enumerate(self.read_lines(), 1):
            if isinstance(line, OverlongLine):
                raise FileError(self.name, number, line.error_message)
            if self.bytes_read > MAX_LOADED_TEXT:
                raise FileError(self.name, None, f"the limit for this kind of file is {MAX_LOADED_TEXT // 10**6} MB")
            lines.append(line)
        return lines

    def read_text(self, encoding: str) -> Iterator[str]:
        """Yield the text in chunks of any size, which is faster than `read_lines` for a regular file."""
        return decode_chunks(self._read_chunks(), self.path, encoding) if self.is_regular else self.read_lines()

    def _read_chunks(self) -> Iterator[bytes]:
        self.bytes_read = 0
        for chunk in read_chunks(self.path):
            self.bytes_read += len(chunk)
            yield chunk

    def peek_lines(self, encoding: str | None = "") -> Iterator[str]:
        """Return the lines from the start, without consuming those of a pipe. `encoding` is as in `read_lines`."""
        if self.is_regular or isinstance(self._text, str):
            return self._open_lines(False, self.options.encoding if encoding == "" else encoding)
        self._text, lines = map(self._share_stream_error, tee(self._open_lines(True, self.options.encoding)))
        return map(normalize_line, lines)

    def _share_stream_error(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield one copy of a stream. `tee` raises an error in only the first copy, and ends the others silently."""
        try:
            yield from lines
        except FileError as error:
            self._stream_error = error
        if self._stream_error:
            raise self._stream_error

    def _open_lines(self, raw: bool, encoding: str | None) -> Iterator[str]:
        if self._text is not None:
            lines = io.StringIO(self._text or "\n", newline="") if isinstance(self._text, str) else iter(self._text)
            return lines if raw else map(normalize_line, lines)
        hint = _HINTS_BY_SUFFIX.get(suffix := get_format_suffix(self.path))
        if hint and not self.options.is_format_given:
            raise FileError(self.path, None, f"headspan reads no {suffix} files; {hint}")
        return scan_lines(self.path, encoding, raw=raw)


class StoredSentenceError(FileError):
    """A well-formed record says that its sentence could not be parsed."""


class NoTreesError(FileError):
    """A treebank file has no trees, not even malformed ones."""


class SourceBatch(NamedTuple):
    """Consecutive sentences of one file.

    Attributes:
        corpus: The sentences, including those that failed.
        lines: `[sentence_count]`. The line of this file on which each starts, whatever its origin.
        errors: The error of each sentence that failed, by its row.
    """

    corpus: Corpus
    lines: Int32Array
    errors: Mapping[int, FileError]


class RowOptions(NamedTuple):
    """Which parts of a treebank that are no sentences get rows. `open_corpus` documents the fields."""

    keep_blank_lines: bool = False
    keep_markup: bool = False


class TreeStream(NamedTuple):
    """A text file that holds trees, and is decoded sequentially.

    Attributes:
        read_batches: Reads the file from its start.
        column_names: The input columns that its first record has.
        parsed_file: The file from which its first record was parsed, if it says so.
    """

    read_batches: Callable[[RowOptions], Iterator[SourceBatch]]
    column_names: Sequence[str] = ()
    parsed_file: str | None = None


class BatchStore(Protocol):
    """A file whose batches can be decoded independently, such as a Parquet store."""

    @property
    def column_names(self) -> Sequence[str]:
        """The names of the input columns."""

    def iterate_loaders(self, layers: Layers, /) -> Iterator[Callable[[], Corpus]]:
        """Yield a picklable function for each batch, which decodes at least `layers`."""


TreeSource = TreeStream | BatchStore
