"""The stored records of cells. They contain per-sentence counts but no treebank text, so they can be published.

The field names of these models are the keys in stored files, and must not be renamed.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from headspan.errors import FileError, format_validation_error
from headspan.experiments.cells import Cell, CellIdentity
from headspan.experiments.measures import Measure
from headspan.files import PathName, make_directory, read_versioned_json, write_text
from headspan.scoring.significance import CountArray, compute_macro_f1

FORMAT_VERSION = 1

Status = Literal["done", "failed", "not run"]
Breakdown = dict[str, float]

_BYTES_PER_COUNT = 4


class PackedCounts(BaseModel, frozen=True):
    """Per-sentence counts in compressed form.

    Attributes:
        totals: The sums of the matched, gold and predicted counts.
        groups: The name of each group.
        counts: The gold, missed and extra counts as uint32 of shape [3, group, sentence], compressed by zlib and
            encoded in base64. Bytes are ordered by significance, so the high bytes form long runs of zeros.
    """

    totals: tuple[int, int, int]
    groups: Annotated[list[str], Field(min_length=1)] = [""]
    counts: str

    @classmethod
    def from_rows(cls, rows: Sequence[Any], groups: Sequence[str] = ("",)) -> Self:
        """Compress per-sentence counts.

        Args:
            rows: The matched, gold and predicted counts, of shape [sentence, group, 3] or [sentence, 3].
            groups: The name of each group.

        Returns:
            The packed counts.
        """
        counts = np.array(rows, np.int64).reshape(-1, len(groups), 3)
        matched, gold, predicted = counts.T
        numbers = np.stack([gold, gold - matched, predicted - matched]).astype("<u4").ravel()
        packed = zlib.compress(numbers.view(np.uint8).reshape(-1, _BYTES_PER_COUNT).T.tobytes(), 9)
        return cls(totals=counts.sum((0, 1)).tolist(), groups=list(groups), counts=base64.b64encode(packed).decode())

    @property
    def array(self) -> CountArray:
        """The matched, gold and predicted counts, of shape [sentence, group, 3]."""
        planes = np.frombuffer(zlib.decompress(base64.b64decode(self.counts)), np.uint8).reshape(_BYTES_PER_COUNT, -1)
        gold, missed, extra = planes.T.copy().view("<u4").astype(np.int64).reshape(3, len(self.groups), -1)
        return np.stack([gold - missed, gold, gold - missed + extra]).T

    @model_validator(mode="after")
    def _validate_totals(self) -> Self:
        try:
            if tuple(self.array.sum((0, 1))) == self.totals:
                return self
        except zlib.error:
            pass
        raise ValueError(f"counts does not decode to values that sum to totals {self.totals}")


class SplitScores(BaseModel):
    """The scores of a cell on one split.

    Attributes:
        tallies: Per-sentence counts, by `Measure.tally`.
        figures: Metrics without per-sentence counts, by name.
        breakdowns: Tables of the predictions, by name.
        reference: The same tables for the treebank's gold dependencies.
    """

    tallies: dict[str, PackedCounts] = {}
    figures: dict[str, float] = {}
    breakdowns: dict[str, Breakdown] = {}
    reference: dict[str, Breakdown] = {}

    def get_counts(self, measure: Measure) -> CountArray | None:
        """Return the counts [sentence, group, 3] whose F1 is `measure`, or None if they are not stored."""
        return measure.select_counts(self.tallies[measure.tally].array) if measure.tally in self.tallies else None

    def compute_value(self, name: str, measure: Measure) -> float | None:
        """Return the value of `measure`, whose key is `name`, or None if it is not stored."""
        counts = self.get_counts(measure)
        return self.figures.get(name) if counts is None else float(compute_macro_f1(counts.sum(0)))


class TaskResult(BaseModel):
    """The result of a task. `training` has statistics such as the best epoch and the dev F1 after each epoch."""

    hardware: str
    precision: str | None = None
    training: dict[str, Any] = {}
    scores: dict[str, SplitScores] = {}


class CellRecord(BaseModel, frozen=True):
    """The stored record of a cell that has run.

    A failed cell has no `outcome`. Its `error` is only the exception type, because a message may quote the treebank.
    """

    format_version: int = FORMAT_VERSION
    label: str
    error: str | None = None
    seconds: float
    versions: dict[str, str]
    identity: CellIdentity
    outcome: TaskResult | None = None


class ResultStore:
    """The output directory of a study: one record per cell, and the checksums of the data files.

    The checksums let a report compute the cells' keys without the data.

    Args:
        directory: The output directory, which need not exist.

    Raises:
        FileError: If a record is corrupt.
    """

    def __init__(self, directory: PathName) -> None:
        self.directory = Path(directory)
        self.predictions = self.directory / "predictions"
        self._cell_directory, self._checksum_file = self.directory / "cells", self.directory / "data.json"
        stored = sorted(
            ((read_record(file), file) for file in self._cell_directory.glob("[!.]*.json")), key=_get_merge_priority
        )
        self._records = {record.identity.key: (record, file) for record, file in stored}

    def get_record(self, cell: Cell) -> CellRecord | None:
        """Return the record of `cell`, or None if it has not run."""
        return self._records[cell.key][0] if cell.key in self._records else None

    def get_status(self, cell: Cell) -> Status:
        """Return whether `cell` is done, failed or not run."""
        record = self.get_record(cell)
        return "not run" if record is None else "done" if record.outcome else "failed"

    def save(self, cell: Cell, record: CellRecord) -> None:
        """Write `record` to disk, replacing any previous record of `cell`."""
        file = (
            self._records[cell.key][1]
            if cell.key in self._records
            else make_directory(self._cell_directory) / f"{cell.name}.json"
        )
        write_text(file, _format_record(record.model_dump(mode="json")))
        self._records[cell.key] = record, file

    @property
    def checksums(self) -> dict[str, str]:
        if not self._checksum_file.exists():
            return {}
        if not isinstance(checksums := read_versioned_json(self._checksum_file, FORMAT_VERSION).get("checksums"), dict):
            raise FileError(self._checksum_file, None, "the file is corrupt: it has no checksums object")
        return checksums

    def add_checksums(self, checksums: dict[str, str]) -> None:
        """Merge `checksums`, by data file, into the stored ones."""
        content = {"format_version": FORMAT_VERSION, "checksums": dict(sorted((self.checksums | checksums).items()))}
        make_directory(self.directory)
        write_text(self._checksum_file, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_record(file: Path) -> CellRecord:
    """Read the record of a cell.

    Args:
        file: A JSON file in the `cells` directory.

    Returns:
        The validated record.

    Raises:
        FileError: If the file is corrupt or has a newer format.
    """
    try:
        return CellRecord.model_validate(read_versioned_json(file, FORMAT_VERSION))
    except ValidationError as error:
        message = f"the file is corrupt; delete it to rerun its cell: {format_validation_error(error)}"
        raise FileError(file, None, message) from None


def _get_merge_priority(stored: tuple[CellRecord, Path]) -> tuple[bool, Path]:
    """Sort successes last, so they override failures when directories from several machines are merged."""
    return stored[0].outcome is not None, stored[1]


def _format_record(content: dict[str, Any]) -> str:
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}' for key, value in content.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
