"""A Parquet file that is not a store: a table of text to read, or a table of results to write."""

import io
from collections.abc import Iterable, Iterator, Sequence

from arro3.io import write_parquet

from headspan.corpus.arrow.arrays import build_row_table, decode_cells
from headspan.files import PathName, replace_atomically
from headspan.formats.parquet.container import ParquetFile, wrap_parquet_errors
from headspan.formats.parquet.store import check_parquet_target

_SLICE_ROW_COUNT = 1000  # rows that are Python objects at one time


def read_parquet_rows(file: PathName) -> Iterator[list[str]]:
    """Yield the column names of `file`, and then the cells of each row as strings. A null is an empty string.

    Raises:
        FileError: If the file can't be read or is not Parquet.
    """
    parquet_file = ParquetFile(file)
    yield (names := [name for name in parquet_file.column_names if name != "__index_level_0__"])
    for row_group in parquet_file.iterate_row_groups(names):
        with wrap_parquet_errors(file):
            arrays = [column.combine_chunks() for column in row_group.decode_table().columns]
            for start in range(0, row_count := len(arrays[0]), _SLICE_ROW_COUNT):
                length = min(_SLICE_ROW_COUNT, row_count - start)
                for cells in zip(*(decode_cells(array.slice(start, length)) for array in arrays), strict=True):
                    yield [cell or "" for cell in cells]


def write_parquet_rows(target: PathName, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `rows` atomically. All of them are in memory at once, since they determine the type of each column.

    Raises:
        UsageError: If `target` is standard output or a `.gz` file.
        FileError: If `target` can't be written.
    """
    check_parquet_target(target)
    with replace_atomically(target) as path:
        write_parquet(build_row_table(header, rows), encoded := io.BytesIO(), compression="zstd(6)")
        path.write_bytes(encoded.getbuffer())  # so that a full disk raises OSError
