"""Cutting a Parquet file into row groups and columns, and joining row groups into a file.

`arro3` encodes and decodes only whole files, and PyArrow, which can select, is four times its size. So this module
copies column chunks between files without decoding them, and writes the footer that describes the copy.
The field ids are those of `parquet.thrift` in the Parquet specification.
"""

import base64
import io
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from arro3.core import DataType, Field, Schema, Table
from arro3.io import read_parquet, write_ipc_stream

from headspan.corpus.arrow.arrays import DICTIONARY_TYPE
from headspan.errors import FileError, summarize_exception
from headspan.files import STANDARD_STREAM, PathName, get_display_name, is_gzip, read_bytes
from headspan.formats.parquet.decoding import InconsistentRowError, InvalidColumnError
from headspan.formats.parquet.thrift import (
    BINARY,
    INT32,
    INT64,
    LIST,
    STRUCT,
    ThriftStruct,
    decode_struct,
    encode_struct,
)

_MAGIC = b"PAR1"
_TRAILER_SIZE = 8  # the footer's length and `_MAGIC`
_MAX_GZIP_CONTENT_BYTES = 1_000_000_000
_CHECKSUM_KEY = b"headspan.crc32"
_ARROW_SCHEMA_KEY = b"ARROW:schema"

_SCHEMA, _FILE_ROW_COUNT, _ROW_GROUPS, _FILE_METADATA, _COLUMN_ORDERS = 2, 3, 4, 5, 7  # FileMetaData
_NAME, _CHILD_COUNT = 4, 5  # SchemaElement
_CHUNKS, _BYTE_SIZE, _ROW_COUNT = 1, 2, 3  # RowGroup
_FILE_OFFSET, _CHUNK_DESCRIPTION = 2, 3  # ColumnChunk
_PATH, _CHUNK_SIZE, _CHUNK_METADATA, _DATA_OFFSET, _DICTIONARY_OFFSET = 3, 7, 8, 9, 11  # ColumnMetaData
_UNCOPIED_FIELDS = (10, 14, 15, 16)  # of ColumnMetaData: the locations of indices and filters, and size histograms
_STATISTICS_FIELDS = (12, 13)  # of ColumnMetaData: only other programs use them


@contextmanager
def wrap_parquet_errors(file: PathName, first_row: int = 0) -> Iterator[None]:
    """Turn any error of decoding `file` into a `FileError`. `first_row` is the index of the first row being read."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except OSError as error:
        raise FileError(get_display_name(file), None, f"can't be read: {summarize_exception(error)}") from None
    except InvalidColumnError as error:
        raise FileError(get_display_name(file), None, f"this store is inconsistent: {error}") from None
    except InconsistentRowError as error:
        message = f"row {first_row + error.row_index + 1:,} is inconsistent: {error}"
        raise FileError(get_display_name(file), None, message) from None
    except BaseException as error:
        # arro3 raises the base `Exception`, and for a Rust panic a `BaseException` whose class can't be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = "its footer is malformed" if isinstance(error, LookupError | TypeError) else summarize_exception(error)
        raise FileError(get_display_name(file), None, f"this is not a valid Parquet file: {reason}") from None


class RowGroup(NamedTuple):
    """Some columns of one row group, still encoded.

    Attributes:
        data: The start of a Parquet file, up to its footer.
        footer: The footer that completes that file.
        first_row: The index in the original file of the first row.
        empty_file: A Parquet file with the same schema and no rows.
    """

    data: bytes
    footer: ThriftStruct
    first_row: int
    empty_file: bytes

    @property
    def has_checksums(self) -> bool:
        """Whether headspan wrote the row group, and no other program has rewritten it."""
        chunks = _get_list(_get_list(self.footer, _ROW_GROUPS)[0], _CHUNKS)
        return all(_CHECKSUM_KEY in _get_metadata(chunk[_CHUNK_DESCRIPTION][1], _CHUNK_METADATA) for chunk in chunks)

    def decode_table(self, dictionary_names: frozenset[str] = frozenset()) -> Table:
        """Decode the columns. The strings of those in `dictionary_names` stay dictionary-encoded."""
        footer, row_count = self.footer, self.footer[_FILE_ROW_COUNT][1]
        if dictionary_names:
            hint = _create_dictionary_hint(self.empty_file, dictionary_names)
            footer = footer | {_FILE_METADATA: _encode_metadata({_ARROW_SCHEMA_KEY: hint})}
        table = read_parquet(self.data + _encode_footer(footer), batch_size=row_count).read_all()
        if len(table) != row_count:
            raise ValueError(f"a row group has {len(table):,} rows, but the footer lists {row_count:,}")
        return table


class ParquetFile:
    """The footer of a Parquet file, and access to its row groups.

    Attributes:
        column_names: The names of the top-level columns.
        metadata: The file's key-value metadata.

    Raises:
        FileError: If `file` can't be read or is not Parquet.
    """

    def __init__(self, file: PathName) -> None:
        self._file = file
        if file == STANDARD_STREAM or Path(file).is_fifo():
            raise FileError(get_display_name(file), None, "Parquet can only be read from a file, and not from a pipe")
        self._content = read_bytes(file, _MAX_GZIP_CONTENT_BYTES) if is_gzip(file) else None
        with wrap_parquet_errors(file), self._open_file() as stream:
            self._footer = _read_footer(stream)
            self._root, self._columns = _split_schema(self._footer)
            _check_row_groups(self._footer, self._columns)
            self.column_names = list(self._columns)
            self.metadata = _get_metadata(self._footer, _FILE_METADATA)

    def iterate_row_groups(self, names: Collection[str]) -> Iterator[RowGroup]:
        """Read the columns in `names` of each row group that has rows.

        Raises:
            FileError: If the file can't be read, or a column's checksum is wrong.
        """
        columns = {name: elements for name, elements in self._columns.items() if name in names}
        root = self._root | {_CHILD_COUNT: (INT32, len(columns))}
        schema = [root, *(element for elements in columns.values() for element in elements)]
        with wrap_parquet_errors(self._file), self._open_file() as stream:
            template = {key: self._footer[key] for key in self._footer.keys() - {_FILE_METADATA, _COLUMN_ORDERS}}
            template[_SCHEMA] = LIST, (STRUCT, schema)
            if _read_footer(stream) != self._footer:
                raise FileError(get_display_name(self._file), None, "the file was replaced while it was being read")
            first_row, empty_file = 0, _MAGIC + _encode_footer(_with_row_groups(template, []))
            for row_group in _get_list(self._footer, _ROW_GROUPS):
                if row_count := row_group[_ROW_COUNT][1]:
                    output = io.BytesIO()
                    copy = _copy_row_group(row_group, stream, output, output.write(_MAGIC), columns)
                    yield RowGroup(output.getvalue(), _with_row_groups(template, [copy]), first_row, empty_file)
                    first_row += row_count

    def _open_file(self) -> BinaryIO:
        return Path(self._file).open("rb") if self._content is None else io.BytesIO(self._content)


class RowGroupWriter:
    """Writes one Parquet file to `output`, from smaller ones that have the same schema."""

    def __init__(self, output: BinaryIO) -> None:
        self._output, self._position = output, output.write(_MAGIC)
        self._template: ThriftStruct = {}
        self._row_groups: list[ThriftStruct] = []

    def append_file(self, source: BinaryIO) -> None:
        """Append the row groups of the Parquet file `source`, with a checksum for each column."""
        self._template = _read_footer(source)
        for row_group in _get_list(self._template, _ROW_GROUPS):
            copy = _copy_row_group(row_group, source, self._output, self._position, None)
            self._position += sum(chunk[_CHUNK_DESCRIPTION][1][_CHUNK_SIZE][1] for chunk in _get_list(copy, _CHUNKS))
            self._row_groups.append(copy)

    def write_footer(self, metadata: Mapping[bytes, bytes]) -> None:
        """End the file, with this key-value `metadata`. `append_file` must have been called."""
        footer = _with_row_groups(self._template, self._row_groups) | {_FILE_METADATA: _encode_metadata(metadata)}
        self._output.write(_encode_footer(footer))


def _copy_row_group(
    row_group: ThriftStruct, source: BinaryIO, output: BinaryIO, position: int, names: Collection[str] | None
) -> ThriftStruct:
    """Copy column chunks to `output`, which is at `position`, and return their new description.

    The columns in `names` are copied and their checksums verified. If `names` is None, all are, and get checksums.
    """
    chunks, omitted_fields = [], _UNCOPIED_FIELDS if names is None else _UNCOPIED_FIELDS + _STATISTICS_FIELDS
    source_size = source.seek(0, io.SEEK_END)
    for chunk in _get_list(row_group, _CHUNKS):
        name, description = _get_column_name(chunk), chunk[_CHUNK_DESCRIPTION][1]
        if names is not None and name not in names:
            continue
        description = {key: value for key, value in description.items() if key not in omitted_fields}
        offsets = {key: description.pop(key)[1] for key in (_DATA_OFFSET, _DICTIONARY_OFFSET) if key in description}
        start, size = min(filter(None, offsets.values())), description[_CHUNK_SIZE][1]
        if not 0 < start <= start + size <= source_size:
            raise ValueError(f"the column {name!r} lies outside the file")
        source.seek(start)
        checksum = b"%08x" % zlib.crc32(data := source.read(size))
        if names is None:
            description[_CHUNK_METADATA] = _encode_metadata({_CHECKSUM_KEY: checksum})
        elif _get_metadata(description, _CHUNK_METADATA).get(_CHECKSUM_KEY, checksum) != checksum:
            raise ValueError(f"the column {name!r} is corrupt, as its checksum does not match")
        description |= {key: (INT64, offset - start + position) for key, offset in offsets.items() if offset}
        chunks.append({_FILE_OFFSET: (INT64, 0), _CHUNK_DESCRIPTION: (STRUCT, description)})
        position += output.write(data)
    return {_CHUNKS: (LIST, (STRUCT, chunks)), _BYTE_SIZE: row_group[_BYTE_SIZE], _ROW_COUNT: row_group[_ROW_COUNT]}


def _read_footer(stream: BinaryIO) -> ThriftStruct:
    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(max(file_size - _TRAILER_SIZE, 0))
    trailer = stream.read()
    footer_size = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != _MAGIC or footer_size > file_size - _TRAILER_SIZE - len(_MAGIC):
        raise ValueError("it has no footer, so it is truncated or in another format")
    stream.seek(file_size - _TRAILER_SIZE - footer_size)
    return _decode_footer(stream.read(footer_size))


_decode_footer = lru_cache(maxsize=1)(decode_struct)  # detecting a file's kind and reading it both need its footer


def _encode_footer(footer: ThriftStruct) -> bytes:
    encoded = encode_struct(footer)
    return encoded + len(encoded).to_bytes(4, "little") + _MAGIC


def _with_row_groups(footer: ThriftStruct, row_groups: list[ThriftStruct]) -> ThriftStruct:
    row_count = sum(row_group[_ROW_COUNT][1] for row_group in row_groups)
    return footer | {_ROW_GROUPS: (LIST, (STRUCT, row_groups)), _FILE_ROW_COUNT: (INT64, row_count)}


def _split_schema(footer: ThriftStruct) -> tuple[ThriftStruct, dict[str, list[ThriftStruct]]]:
    """Return the root of the schema, which is a tree in preorder, and the elements of each top-level column."""
    root, *elements = _get_list(footer, _SCHEMA)
    columns: dict[str, list[ThriftStruct]] = {}
    name, pending_count = "", 0
    for element in elements:
        if not pending_count:
            if (name := element[_NAME][1].decode()) in columns:
                raise ValueError(f"two columns have the name {name!r}")
            pending_count = 1
        columns.setdefault(name, []).append(element)
        pending_count += element.get(_CHILD_COUNT, (INT32, 0))[1] - 1
    return root, columns


def _check_row_groups(footer: ThriftStruct, column_names: Collection[str]) -> None:
    """Raise `ValueError` unless the row groups have the file's rows and columns. No checksum covers the footer."""
    row_groups = _get_list(footer, _ROW_GROUPS)
    if sum(row_group[_ROW_COUNT][1] for row_group in row_groups) != footer[_FILE_ROW_COUNT][1]:
        raise ValueError("its row groups don't add up to its number of rows")
    for row_group in row_groups:
        if set(map(_get_column_name, _get_list(row_group, _CHUNKS))) != set(column_names):
            raise ValueError("a row group has other columns than its schema")


def _get_column_name(chunk: ThriftStruct) -> str:
    return str(_get_list(chunk[_CHUNK_DESCRIPTION][1], _PATH)[0].decode())


def _get_list(fields: ThriftStruct, field_id: int) -> list[Any]:
    return list(fields[field_id][1][1])


def _get_metadata(fields: ThriftStruct, field_id: int) -> dict[bytes, bytes]:
    pairs = _get_list(fields, field_id) if field_id in fields else []
    return {pair[1][1]: pair[2][1] for pair in pairs if 2 in pair}


def _encode_metadata(metadata: Mapping[bytes, bytes]) -> tuple[int, Any]:
    return LIST, (STRUCT, [{1: (BINARY, key), 2: (BINARY, value)} for key, value in metadata.items()])


def _to_dictionary(field: Field) -> Field:
    if DataType.is_list(field.type) and (element := field.type.value_field) is not None:
        return field.with_type(DataType.list(_to_dictionary(element)))
    return field.with_type(DICTIONARY_TYPE) if DataType.is_string(field.type) else field


@lru_cache(maxsize=4)
def _create_dictionary_hint(empty_file: bytes, names: frozenset[str]) -> bytes:
    """Return the metadata value that tells a reader to keep the strings of the columns `names` dictionary-encoded."""
    schema, stream = read_parquet(empty_file).schema, io.BytesIO()
    fields = [schema.field(index) for index in range(len(schema))]
    hint = Schema([_to_dictionary(field) if field.name in names else field for field in fields])
    write_ipc_stream(Table.from_batches([], schema=hint), stream, compression=None)
    return base64.b64encode(stream.getvalue())
