"""The input as a stream of shards: consecutive passages, which may span files."""

from collections.abc import Iterator
from dataclasses import dataclass

from headspan.errors import format_location
from headspan.formats import PassageReader
from headspan.formats.passages import Passage
from headspan.text import TokenizerName


@dataclass(frozen=True)
class Shard:
    """Consecutive passages that one worker parses together. `byte_count` is the size of their input in UTF-8."""

    index: int
    passages: list[Passage]
    byte_count: int

    @property
    def location(self) -> str:
        """The file and line of the first passage."""
        return format_location(self.passages[0].origin.file, self.passages[0].origin.line)


def split_shards(reader: PassageReader, shard_size: int, tokenizer: TokenizerName | None = None) -> Iterator[Shard]:
    """Split the input into shards, each of which ends with the passage that brings it to `shard_size` characters."""
    pending, index, character_count, start_byte = list[Passage](), 0, 0, 0
    for passage in reader.read_passages(tokenizer):
        pending.append(passage)
        character_count += passage.size
        if character_count >= shard_size:
            yield Shard(index, pending, reader.bytes_read - start_byte)
            pending, index, character_count, start_byte = [], index + 1, 0, reader.bytes_read
    if pending:
        yield Shard(index, pending, reader.bytes_read - start_byte)
