"""A `Corpus` as an Arrow table with a row for each sentence. Importing this package loads `arro3`."""

from headspan.corpus.arrow.arrays import build_table
from headspan.corpus.arrow.encoding import to_arrow

__all__ = ["build_table", "to_arrow"]
