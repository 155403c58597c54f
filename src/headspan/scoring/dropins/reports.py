"""EVALB's report, which all three scorers print, character for character."""

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headspan.columns import BoolArray, Int32Array
from headspan.errors import HeadspanError
from headspan.reports import to_percentage

_RULE = "=" * 76 + "\n"
HEADER = (
    "  Sent.                        Matched  Bracket   Cross        Correct Tag\n"
    " ID  Len.  Stat. Recal  Prec.  Bracket gold test Bracket Words  Tags Accracy\n" + _RULE
)
_TITLES = {
    "sentences": "Number of sentence",
    "errors": "Number of Error sentence",
    "skipped": "Number of Skip  sentence",
    "valid": "Number of Valid sentence",
    "recall": "Bracketing Recall",
    "precision": "Bracketing Precision",
    "f1": "Bracketing FMeasure",
    "complete_match": "Complete match",
    "avg_crossing": "Average crossing",
    "no_crossing": "No crossing",
    "le2_crossing": "2 or less crossing",
    "tag_accuracy": "Tagging accuracy",
}
_COUNT_NAMES = ("matched", "gold", "test", "crossing", "words", "correct_tags")
_ROW_TYPE = np.dtype([(name, np.int32) for name in ("id", "length", "status", *_COUNT_NAMES)])
_ID_MODULUS = 10_000  # ids are all distinct, so their last four digits and the others are formatted separately
# The cells of a row after its id. Each shows a field, or one field as a percentage of another.
_CELLS = (
    (b"  %3d", "length", None),
    (b"    %d", "status", None),
    (b"  %6.2f", "matched", "gold"),
    (b" %6.2f", "matched", "test"),
    (b"   %3d", "matched", None),
    (b"    %3d", "gold", None),
    (b"  %3d", "test", None),
    (b"    %3d", "crossing", None),
    (b"   %4d", "words", None),
    (b"  %4d", "correct_tags", None),
    (b"   %6.2f\n", "correct_tags", "words"),
)

RowArray = NDArray[np.void]
"""Rows of a report, as a structured array with the fields `id`, `length`, `status` and the six counts."""


class TooManyErrorsError(HeadspanError):
    """More sentences had errors than `MAX_ERROR` allows, so there is no summary."""


class RowStatus(IntEnum):
    """The `Stat.` column of the report."""

    VALID = 0
    ERROR = 1
    SKIPPED = 2
    UNPARSED = 3


def create_rows(first_id: int, lengths: Int32Array) -> RowArray:
    """Create a valid row without counts for each of `lengths`, with consecutive ids from `first_id`."""
    rows = np.zeros(len(lengths), _ROW_TYPE)
    rows["id"], rows["length"] = np.arange(first_id, first_id + len(lengths)), lengths
    return rows


@dataclass
class EvalbReport:
    """A drop-in scorer's report.

    Attributes:
        cutoff: The maximum sentence length of the second summary.
        error_events: The number of errors that were logged.
        quirks: How often each quirk of the original scorer changed a number.
    """

    cutoff: int
    error_events: int = 0
    quirks: Counter[str] = field(default_factory=Counter)
    _batches: list[RowArray] = field(default_factory=lambda: [np.zeros(0, _ROW_TYPE)])
    _short_masks: list[BoolArray] = field(default_factory=lambda: [np.zeros(0, bool)])

    def add_rows(self, rows: RowArray, cutoff_lengths: Int32Array | None = None) -> None:
        """Append `rows`. `cutoff_lengths` are compared with the cutoff, and are by default the rows' lengths."""
        self._batches.append(rows)
        self._short_masks.append((rows["length"] if cutoff_lengths is None else cutoff_lengths) <= self.cutoff)

    @property
    def rows(self) -> RowArray:
        """All rows, in order."""
        return np.concatenate(self._batches)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `--json`, rounded as in the printed report."""
        overall, short = (
            {name: None if math.isnan(value) else round(value, 2) for name, value in summary.items()}
            for summary in self._format_summary()
        )
        cutoff = {"max_len": self.cutoff} | {name: short[name] for name in _TITLES}
        return {"all": overall, "cutoff": cutoff, "error_events": self.error_events, "rows": self.rows.tolist()}

    def format_rows(self) -> str:
        """Return the line of each row."""
        rows = self.rows
        high_digits, low_digits = np.divmod(rows["id"], _ID_MODULUS)
        cells = [
            _format_cells(b"%d", high_digits, high_digits > 0),
            _format_cells(b"%04d", low_digits, high_digits > 0),
            _format_cells(b"%4d", low_digits, high_digits == 0),
        ]
        for template, name, total_name in _CELLS:
            values = rows[name]
            if total_name:
                values = np.divide(100.0 * values, rows[total_name], np.zeros(len(rows)), where=rows[total_name] > 0)
            cells.append(_format_cells(template, values))
        table = np.empty(len(rows), [("", column.dtype) for column in cells])
        for field_name, column in zip(table.dtype.names or (), cells, strict=True):
            table[field_name] = column
        return table.tobytes().replace(b"\0", b"").decode()  # nulls pad the shorter cells of a column

    def format_summary(self, heading: str = "Summary") -> str:
        """Return the totals and the two summaries that follow the rows."""
        overall, short = self._format_summary()
        lines = [_RULE]
        if overall["gold"] and overall["test"]:
            template = "{recall:6.2f} {precision:6.2f} {matched:6d} {gold:5d} {test:5d}  {crossing:5d}"
            lines.append(" " * 16 + template.format(**overall))
        lines += ["  {words:5d} {correct_tags:5d}   {tag_accuracy:6.2f}\n".format(**overall), f"=== {heading} ===\n"]
        for title, summary in (("All", overall), (f"len<={self.cutoff}", short)):
            lines.append(f"\n-- {title} --\n")
            lines += (f"{_TITLES[name]:<26}= {_format_number(summary[name])}\n" for name in _TITLES)
        return "".join(lines)

    def format_compact_summary(self, file: str, *, short: bool) -> str:
        """Return the line of `-L`, or of `-l` if `short`. As in EVALB_SPMRL, `Prec` and `Rec` are swapped."""
        summary = self._format_summary()[short]
        names = {"F1": "f1", "Prec": "recall", "Rec": "precision", "POS": "tag_accuracy", "EX": "complete_match"}
        cells = [f"{title}: {_format_number(summary[name])} %" for title, name in names.items()]
        cells += [f"Unparsed: {summary['errors'] + summary['skipped']:6d}", f"Sent: {summary['sentences']:6d}"]
        return "\t".join([*cells, f"file: {file}\n"])

    def _format_summary(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the metrics of all rows, and those of the short rows."""
        rows = self.rows
        return _compute_metrics(rows, np.ones(len(rows), bool)), _compute_metrics(
            rows, np.concatenate(self._short_masks)
        )


def _format_cells(template: bytes, values: NDArray[Any], is_shown: BoolArray | bool = True) -> NDArray[np.bytes_]:
    """Format each of the non-negative `values`, calling `%` once for each distinct one. A hidden cell is empty."""
    if values.dtype.kind == "f":
        distinct = np.unique(values)
        indices = np.searchsorted(distinct, values)
    else:
        distinct, indices = np.arange(values.max(initial=0) + 1), values
    texts = np.array([*(template % value for value in distinct.tolist()), b""])
    return texts.take(np.where(is_shown, indices, -1))


def _compute_metrics(rows: RowArray, mask: BoolArray) -> dict[str, Any]:
    """Summarize the `rows` in `mask`."""
    is_valid = mask & np.isin(rows["status"], (RowStatus.VALID, RowStatus.UNPARSED))
    counts, valid_count = {name: rows[name][is_valid] for name in _COUNT_NAMES}, int(is_valid.sum())
    totals = {name: int(column.sum()) for name, column in counts.items()}
    recall, precision = (
        to_percentage(totals["matched"], totals["gold"]),
        to_percentage(totals["matched"], totals["test"]),
    )
    is_complete = (counts["matched"] == counts["gold"]) & (counts["matched"] == counts["test"])
    return totals | {
        "sentences": int(mask.sum()),
        "errors": int(np.sum(mask & (rows["status"] == RowStatus.ERROR))),
        "skipped": int(np.sum(mask & (rows["status"] == RowStatus.SKIPPED))),
        "valid": valid_count,
        "recall": recall,
        "precision": precision,
        "f1": 2 * precision * recall / (precision + recall) if precision + recall else math.nan,
        "complete_match": to_percentage(int(is_complete.sum()), valid_count),
        "avg_crossing": totals["crossing"] / valid_count if valid_count else 0.0,
        "no_crossing": to_percentage(int(np.sum(counts["crossing"] == 0)), valid_count),
        "le2_crossing": to_percentage(int(np.sum(counts["crossing"] <= 2)), valid_count),
        "tag_accuracy": to_percentage(totals["correct_tags"], totals["words"]),
    }


def _format_number(value: float) -> str:
    return f"{value:6d}" if isinstance(value, int) else f"{value:6.2f}"
