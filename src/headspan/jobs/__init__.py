"""Running over a corpus, in one process or on a Dask cluster: parsing files, and applying a function to batches.

Both ways of parsing split the input into the same shards and pass each to a `ShardParser`, so their outputs are equal.
"""

from headspan.jobs.batches import map_batches
from headspan.jobs.options import DEFAULT_SHARD_SIZE, ParseOptions
from headspan.jobs.run import parse_files, parse_text
from headspan.jobs.summary import Summary

__all__ = ["DEFAULT_SHARD_SIZE", "ParseOptions", "Summary", "map_batches", "parse_files", "parse_text"]
