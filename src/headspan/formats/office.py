"""The ZIP archives of XML that XLSX, ODS and DOCX files are: their size limits, parts and relationships."""

import io
import posixpath
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from headspan.errors import FileError, HeadspanError, summarize_exception
from headspan.files import get_display_name
from headspan.files.reading import MAX_COMPRESSION_RATIO

MAX_ARCHIVE = 200_000_000
"""The maximum size of the file in bytes, including pictures."""
COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
"""The first bytes of an XLS or DOC file, and of an encrypted XLSX or DOCX file."""

_MEGABYTE = 1_000_000
_MAX_TEXT_SIZE = 5 * _MEGABYTE
_MIN_PICTURE_SIZE = 10_000


class Relationship(NamedTuple):
    """A link from one part of a package to the `part`. `kind` is the last segment of its type, such as `styles`."""

    kind: str
    part: str


class Package:
    """An office file in memory. Its methods are to be called inside `wrap_decode_errors`.

    Args:
        content: The packed bytes.
        file: The path, for messages.
        kind: The name of the format, for messages.
        max_size: The maximum unpacked size in bytes, excluding pictures.

    Raises:
        FileError: The file is no ZIP archive, has a password, or exceeds a limit.
    """

    def __init__(self, content: bytes, file: str, kind: str, max_size: int) -> None:
        if content.startswith(COMPOUND_FILE_SIGNATURE):
            message = f"this file has a password, or an older format; save it as {kind} without a password"
            raise FileError(get_display_name(file), None, message)
        self._max_size = max_size
        with wrap_decode_errors(file, kind):
            self._archive = zipfile.ZipFile(io.BytesIO(content))
            self.part_names = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}
            if reason := _find_exceeded_limit(self._archive, len(content), kind, max_size):
                raise FileError(get_display_name(file), None, reason)

    def read_part(self, name: str) -> bytes:
        """Return the bytes of a part, whose `name` may have any letter case."""
        info = self._archive.getinfo(self.part_names.get(name.lower(), name))
        if info.file_size > self._max_size:
            raise ValueError(f"its part {name} exceeds the limit of {self._max_size // _MEGABYTE:,} MB")
        return self._archive.read(info)

    def parse_part(self, name: str) -> Element:
        """Return the root element of a part."""
        from defusedxml.ElementTree import fromstring

        root: Element = fromstring(self.read_part(name))
        return root

    @staticmethod
    def iterate_elements(content: bytes, local_name: str) -> Iterator[Element]:
        """Stream the elements of `content` that have `local_name`. Each is cleared after it has been yielded."""
        from defusedxml.ElementTree import iterparse

        for _, element in iterparse(io.BytesIO(content)):
            if get_local_name(element.tag) == local_name:
                yield element
                element.clear()

    def read_relationships(self, source_part: str) -> dict[str, Relationship]:
        """Return the relationships of `source_part`, or of the package for an empty name, by their ids."""
        directory, base_name = posixpath.split(source_part)
        if (name := posixpath.join(directory, "_rels", f"{base_name}.rels")).lower() not in self.part_names:
            return {}
        return {
            entry.get("Id", ""): Relationship(
                entry.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", directory, unquote(entry.get("Target", "")))).lstrip("/"),
            )
            for entry in self.parse_part(name)
        }

    def find_main_part(self) -> str:
        """Return the name of the part that has the document or the workbook."""
        for kind, part in self.read_relationships("").values():
            if kind == "officeDocument":
                return part
        raise ValueError("it has no main part")


def get_local_name(name: str) -> str:
    """Return a tag or attribute `name` without its namespace, which differs between editions of a format."""
    return name.rpartition("}")[2]


def get_attribute(element: Element, local_name: str) -> str:
    """Return the attribute that has `local_name` in any namespace, or an empty string."""
    return next((value for name, value in element.items() if get_local_name(name) == local_name), "")


def _find_exceeded_limit(archive: zipfile.ZipFile, packed_size: int, kind: str, max_size: int) -> str | None:
    parts = [part for part in archive.infolist() if not _is_picture(archive, part)]
    size = sum(part.file_size for part in parts)  # zipfile never gives more than a part declares
    if size > max_size:
        return f"it unpacks to {size // _MEGABYTE:,} MB, and the limit for {kind} is {max_size // _MEGABYTE:,} MB"
    if size > MAX_COMPRESSION_RATIO * max(packed_size, _MEGABYTE):
        return f"it unpacks to over {MAX_COMPRESSION_RATIO} times its size, which is the limit"
    if any(_has_overlong_text(archive, part) for part in parts if part.file_size > _MAX_TEXT_SIZE):
        return f"a cell or paragraph is past the limit of {_MAX_TEXT_SIZE // _MEGABYTE} MB"
    return None


def _has_overlong_text(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bool:
    """Return whether `part` has a text node near `_MAX_TEXT_SIZE`, of which the libraries would make several copies."""
    with archive.open(part) as stream:
        chunks = iter(lambda: stream.read(_MAX_TEXT_SIZE), b"")
        return any(len(chunk) == _MAX_TEXT_SIZE and b"<" not in chunk for chunk in chunks)


def _is_picture(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bool:
    """Return whether `part` is large and not XML, and so is never read. Its name is not reliable."""
    if part.file_size < _MIN_PICTURE_SIZE:
        return False
    with archive.open(part) as stream:
        return stream.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] not in b"<"


@contextmanager
def wrap_decode_errors(file: str, kind: str) -> Iterator[None]:
    """Convert any exception of the library that reads `file` to `FileError`, and suppress the library's warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except HeadspanError:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":  # how Rust code fails
            raise
        raise FileError(
            get_display_name(file), None, f"can't be read as {kind}: {summarize_exception(error)}"
        ) from None
