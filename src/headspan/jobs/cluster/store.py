"""The directory beside the output that keeps the finished shards until the run is complete."""

import hashlib
import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from headspan.errors import FileError
from headspan.files import (
    PathName,
    lock_directory,
    read_versioned_json,
    replace_atomically,
    write_text,
)
from headspan.formats.input_batch import SentenceCursor
from headspan.jobs.cluster.job import ParseJob
from headspan.jobs.shards import Shard
from headspan.jobs.summary import ShardReport
from headspan.migrations import migrate_job_manifest, select_digest_fields

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2


class ShardHeader(BaseModel, frozen=True):
    """What is stored about a finished shard, beside its output.

    `input` is the digest of all the input up to the shard's `end`.
    """

    input: str
    end: SentenceCursor
    report: ShardReport


class StoredShard(NamedTuple):
    """A finished shard, with its packed part of the output."""

    header: ShardHeader
    output: bytes


class PendingShard(NamedTuple):
    """A shard that is still to be parsed. `start` is known if the shard before this one is in the store."""

    shard: Shard
    digest: str
    start: SentenceCursor | None = None


class ShardStore:
    """The finished shards of a run, in a directory beside its output.

    `job.json` has the fingerprint and the runtime. A shard's file is a line of CRC-32, a line of JSON, and its packed
    output.
    """

    def __init__(self, output: PathName) -> None:
        self.output, target = output, Path(output).resolve()
        # The directory is hidden, so that a rerun over the directory of the output does not read it as input.
        self.directory = target.with_name(f".{target.name}.shards")
        self._manifest, self._version = self.directory / "job.json", FORMAT_VERSION

    @contextmanager
    def lock_for_job(self, job: ParseJob, *, restart: bool = False) -> Iterator[None]:
        """Lock the directory against other runs. It is removed afterwards, unless a failure leaves shards in it."""
        try:
            self.directory.mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise FileError(self.output, None, f"can't be written: {error.strerror}") from None
        _make_private(self.directory)  # an earlier release's is not
        with lock_directory(self.directory, FileError(self.output, None, "another run is writing it")):
            try:
                self._prepare_manifest(job, restart)
                yield
                self.remove_shards()
            finally:
                if self.directory.exists() and self.find_last_index() is None:
                    shutil.rmtree(self.directory, ignore_errors=True)

    def record_runtime(self, runtime: str) -> None:
        """Add the workers' `runtime` to the manifest, or raise `FileError` if the finished shards have another."""
        manifest = read_versioned_json(self._manifest, FORMAT_VERSION)
        if manifest.get("runtime", runtime) != runtime:
            raise self._create_mismatch_error(
                f"the runtime {manifest['runtime']}, not {runtime} (see --device and --precision)"
            )
        if "runtime" not in manifest and self.find_last_index() is not None:
            logger.warning("an earlier release recorded no runtime for the finished shards, so %s is assumed", runtime)
        self._write_manifest(manifest | {"runtime": runtime})

    def find_last_index(self) -> int | None:
        return max((int(file.stem) for file in self._iterate_shard_paths()), default=None)

    def save_shard(self, index: int, header: ShardHeader, output: bytes) -> None:
        content = json.dumps(header.model_dump()).encode() + b"\n" + output
        with replace_atomically(self._get_shard_path(index)) as path:
            _make_private(path)
            path.write_bytes(b"%08x\n%b" % (zlib.crc32(content), content))

    def load_shard(self, index: int) -> StoredShard | None:
        """Return the shard at `index`, or None if it is missing or corrupt."""
        try:
            checksum, _, content = self._get_shard_path(index).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise FileError(self._get_shard_path(index), None, f"can't be read: {error.strerror}") from None
        if not content or checksum != b"%08x" % zlib.crc32(content):
            logger.warning("%s is corrupt, and has to be parsed again", self._get_shard_path(index))
            return None
        header, _, output = content.partition(b"\n")
        return StoredShard(ShardHeader.model_validate(json.loads(header)), output)

    def read_outputs(self, count: int) -> Iterator[bytes]:
        """Yield the packed output of each of the first `count` shards."""
        for index in range(count):
            if (stored := self.load_shard(index)) is None:
                raise FileError(self._get_shard_path(index), None, "this shard was lost during the run")
            yield stored.output

    def find_pending(
        self, shards: Iterator[Shard], reuse: Callable[[Shard, ShardReport], None]
    ) -> Iterator[PendingShard]:
        """Return the `shards` that are still to be parsed, and call `reuse` for each of the others.

        All stored shards are checked against the input first, so that a refused run adds nothing. Until then, the
        missing shards among them are buffered. They are at most as many as the previous run had in flight.
        """
        last = self.find_last_index()
        stored_count, digested = 0 if last is None else last + 1, self._attach_digests(shards)
        gaps, start, first_unverified, seen_count = [], None, None, 0
        for shard, digest in islice(digested, stored_count):
            first_unverified = first_unverified or shard.location
            if (stored := self.load_shard(shard.index)) is None:
                gaps.append(PendingShard(shard, digest, start))
            elif stored.header.input == digest:
                reuse(shard, stored.header.report)
                first_unverified = None
            else:
                raise self._create_mismatch_error(f"another input, which differs at or after {first_unverified}")
            start, seen_count = stored.header.end if stored else None, seen_count + 1
        if seen_count < stored_count:
            raise self._create_mismatch_error("another input, which was longer")
        remaining = (
            PendingShard(shard, digest, start if shard.index == stored_count else None) for shard, digest in digested
        )
        return chain(gaps, remaining)

    def _create_mismatch_error(self, difference: str) -> FileError:
        hint = "restore that to finish them, or give --restart to discard them"
        return FileError(self.directory, None, f"these shards of an unfinished run were made with {difference}; {hint}")

    def _prepare_manifest(self, job: ParseJob, restart: bool) -> None:
        if restart or not self._manifest.exists() or self.find_last_index() is None:
            self.remove_shards()
            self._write_manifest({"format_version": FORMAT_VERSION, **dict(job.fingerprint)})
            return
        stored = read_versioned_json(self._manifest, FORMAT_VERSION)
        if difference := job.find_difference(stored):
            raise self._create_mismatch_error(f"another {difference}")
        self._version = stored["format_version"]
        self._write_manifest(migrate_job_manifest(stored, is_int8_only=not job.model_config.has_float_weights))

    def _write_manifest(self, manifest: dict[str, object]) -> None:
        write_text(self._manifest, json.dumps(manifest, indent=1) + "\n")
        _make_private(self._manifest)

    def _attach_digests(self, shards: Iterator[Shard]) -> Iterator[tuple[Shard, str]]:
        digest = ""
        for shard in shards:
            rows = [select_digest_fields(passage.list_digest_fields(), self._version) for passage in shard.passages]
            content = json.dumps([digest, rows])
            yield shard, (digest := hashlib.sha256(content.encode()).hexdigest())

    def remove_shards(self) -> None:
        self._manifest.unlink(missing_ok=True)  # first, so that any shards that a kill leaves behind are ignored
        for file in self._iterate_shard_paths():
            file.unlink()

    def _get_shard_path(self, index: int) -> Path:
        return self.directory / f"{index:08}.shard"

    def _iterate_shard_paths(self) -> Iterator[Path]:
        with os.scandir(self.directory) as entries:  # a glob would keep all names in memory
            yield from (Path(entry) for entry in entries if re.fullmatch(r"\d+\.shard", entry.name))


def _make_private(path: Path) -> None:
    """Let only the owner access `path`, since shards have the text of an output that may be private."""
    with suppress(OSError):  # some file systems have no modes
        path.chmod(path.stat().st_mode & 0o7700)
