"""A `Corpus` as bytes in Arrow's IPC stream format, for files that must not hold a pickle."""

import io

from arro3.io import read_ipc_stream, write_ipc_stream

from headspan.corpus.arrow.encoding import to_arrow
from headspan.corpus.arrow.schema import METADATA_KEY, StoreMetadata
from headspan.corpus.corpus import Corpus
from headspan.formats.parquet.decoding import from_arrow


def serialize_corpus(corpus: Corpus) -> bytes:
    """Return the table of `to_arrow` as an uncompressed stream."""
    stream = io.BytesIO()
    write_ipc_stream(to_arrow(corpus), stream, compression=None)
    return stream.getvalue()


def deserialize_corpus(content: bytes) -> Corpus:
    """Invert `serialize_corpus`."""
    table = read_ipc_stream(io.BytesIO(content)).read_all()
    return from_arrow(table, StoreMetadata.from_json(table.schema.metadata_str[METADATA_KEY], table.column_names))
