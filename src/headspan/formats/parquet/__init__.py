"""Parquet: the store of parsed corpora, and tables of text. Importing this package loads `arro3`."""

from headspan.formats.parquet.store import ParquetStore, check_parquet_target, is_store, write_parquet
from headspan.formats.parquet.tables import read_parquet_rows

__all__ = ["ParquetStore", "check_parquet_target", "is_store", "read_parquet_rows", "write_parquet"]
