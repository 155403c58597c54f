"""A shard's part of the output: text in the output format, or a `Corpus` for a format that is written from batches."""

import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from headspan.corpus import Corpus
from headspan.files import OutputChunk, PathName, compress_gzip_member
from headspan.formats import OutputWriter
from headspan.formats.outputs import OUTPUT_FORMATS

ShardPart = str | bytes | Corpus
"""Text, a `Corpus`, or the result of `pack_part` for either."""


def is_written_from_batches(writer: OutputWriter) -> bool:
    """Return whether the parts for `writer` are corpora, as they are for Parquet and XLSX, and not text."""
    return OUTPUT_FORMATS[writer.output_format].write_batches is not None


def format_part(writer: OutputWriter, corpus: Corpus) -> str | Corpus:
    """Return the part of the output for the parsed `corpus` of one shard. Any thread may call this."""
    return corpus if is_written_from_batches(writer) else writer.format_batch(corpus)


def pack_part(part: str | Corpus) -> bytes:
    """Compress a part for transfer and storage: text as a gzip member, and a corpus as a gzipped Arrow IPC stream."""
    if isinstance(part, str):
        return compress_gzip_member(part)
    from headspan.formats.parquet.streams import serialize_corpus

    return gzip.compress(serialize_corpus(part), compresslevel=1, mtime=0)


def join_packed_parts(writer: OutputWriter, parts: Sequence[bytes]) -> bytes:
    """Join packed `parts` into one."""
    return (
        pack_part(Corpus.concatenate(map(_unpack_corpus, parts)))
        if is_written_from_batches(writer)
        else b"".join(parts)
    )


def save_parts(
    writer: OutputWriter,
    target: PathName,
    columns: Sequence[str],
    parts: Iterable[ShardPart],
    scratch: Path | None = None,
) -> None:
    """Write `target` atomically from the `parts` of all shards. The rest is as for `OutputWriter.save`."""
    if is_written_from_batches(writer):
        writer.write(target, columns, map(_unpack_corpus, parts))
    else:
        writer.save(target, columns, cast(Iterable[OutputChunk], parts), scratch)


def _unpack_corpus(part: ShardPart) -> Corpus:
    if isinstance(part, Corpus):
        return part
    from headspan.formats.parquet.streams import deserialize_corpus

    return deserialize_corpus(gzip.decompress(cast(bytes, part)))
