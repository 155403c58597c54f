"""EVALB (Sekine & Collins 1997), in the version with quote repair that benepar ships."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array
from headspan.errors import format_location
from headspan.files import DEFAULT_ENCODING, PathName, get_display_name
from headspan.scoring.brackets import REPAIRABLE_QUOTES, FlatTrees, WordColumns
from headspan.scoring.dropins.lines import LineBatch, read_line_batches
from headspan.scoring.dropins.reports import EvalbReport, RowArray, RowStatus, TooManyErrorsError, create_rows
from headspan.scoring.matching import (
    count_brackets,
    count_equal_tags,
    create_comparison,
    find_different_strings,
    pair_words,
)
from headspan.scoring.parameters import Parameters
from headspan.trees import ROOT_LABEL
from headspan.trees.labels import WRAPPER_LABELS

logger = logging.getLogger(__name__)

_ROOT_QUIRK = "a root that is empty, ROOT, S1 or VROOT counts as a bracket, unless `headspan convert` has made it TOP"
_COUNTED_ROOTS = WRAPPER_LABELS - {ROOT_LABEL}


@dataclass
class BatchResult:
    """The state of a batch of line pairs while it is scored. Every array is `[line_count]`.

    Attributes:
        rows: The report's row for each line.
        is_pending: Whether the line has no status yet, so that its brackets are still to be counted.
        has_row: Whether the report includes the line's row.
        has_extra_row: Whether a valid row without counts precedes the line's row and its error.
        errors: The message of each line's error, by the line's index.
        quirks: For each quirk, how often it applies to each line.
    """

    rows: RowArray
    is_pending: BoolArray
    has_row: BoolArray
    has_extra_row: BoolArray
    errors: dict[int, str] = field(default_factory=dict)
    quirks: dict[str, NDArray[np.integer] | BoolArray] = field(default_factory=dict)

    def set_status(self, lines: BoolArray | int, status: RowStatus) -> None:
        """Give `lines` their final `status`."""
        self.rows["status"][lines], self.is_pending[lines] = status, False


class Evalb:
    """The scorer EVALB. Line n of one file is scored against line n of the other, into `report`."""

    _LABEL_SUFFIX = re.compile(r"[-=].*")

    def __init__(self, parameters: Parameters, *, max_lines: int | None = None) -> None:
        self.parameters, self.report = parameters, EvalbReport(parameters.cutoff_length)
        self._max_lines, self._files = max_lines, ("gold", "test")
        self._is_same_label = create_comparison(parameters.equal_labels)
        self._get_counted_label = lru_cache(maxsize=20_000)(self._compute_counted_label)

    def score_files(self, gold: PathName, test: PathName, encoding: str = DEFAULT_ENCODING) -> EvalbReport:
        """Score the file `test` against the file `gold`. Lines that are blank to the end of both files are ignored.

        Raises:
            FileError: If a file cannot be read.
            TooManyErrorsError: If more lines have errors than the parameters allow. `report` has the earlier rows.
        """
        self._files = get_display_name(gold), get_display_name(test)
        blank_batches: list[tuple[int, LineBatch, LineBatch]] = []  # scored only if text follows them
        for number, gold_lines, test_lines in self._pair_batches(gold, test, encoding):
            is_blank = np.logical_and.reduce([side.is_blank for side in (gold_lines, test_lines) if side])
            if len(text_lines := np.flatnonzero(~is_blank)):
                for batch in blank_batches:
                    self._score_batch(*batch)
                blank_batches.clear()
            if gold_lines and test_lines:
                end = int(text_lines[-1]) + 1 if len(text_lines) else 0
                if end:
                    self._score_batch(number, gold_lines[:end], test_lines[:end])
                if end < len(is_blank):
                    blank_batches.append((number + end, gold_lines[end:], test_lines[end:]))
            elif len(text_lines):
                message = f"the {'test' if gold_lines else 'gold'} file has ended; the rest is ignored"
                self._log_error(self._format_error(number + int(text_lines[0]), message))
                break
        return self.report

    def _pair_batches(
        self, gold: PathName, test: PathName, encoding: str
    ) -> Iterator[tuple[int, LineBatch | None, LineBatch | None]]:
        """Yield a first line number and equally many lines of both files. A file that has ended gives None."""
        readers = [read_line_batches(file, encoding) for file in (gold, test)]
        batches: list[LineBatch | None] = [None, None]
        number = 1
        while self._max_lines is None or number <= self._max_lines:
            batches = [batch or next(reader, None) for batch, reader in zip(batches, readers, strict=True)]
            if not (line_count := min((len(batch) for batch in batches if batch), default=0)):
                return
            if self._max_lines is not None:
                line_count = min(line_count, self._max_lines + 1 - number)
            yield number, batches[0] and batches[0][:line_count], batches[1] and batches[1][:line_count]
            batches, number = [batch and batch[line_count:] for batch in batches], number + line_count

    def _score_batch(self, first_number: int, gold_lines: LineBatch, test_lines: LineBatch) -> None:
        gold, test = (FlatTrees.from_columns(lines.trees, skip_top=False) for lines in (gold_lines, test_lines))
        rows = create_rows(first_number, gold.words.lengths - gold.words.count_tags(self.parameters.deleted_for_length))
        result = BatchResult(rows, np.ones(len(rows), bool), np.ones(len(rows), bool), np.zeros(len(rows), bool))
        for file, lines in zip(self._files, (gold_lines, test_lines), strict=True):
            for line in np.flatnonzero(result.is_pending & (lines.errors.codes != MISSING)).tolist():
                result.errors[line] = f"{format_location(file, first_number + line)}: {lines.errors.get_value(line)}"
                result.set_status(line, RowStatus.ERROR)
        self._count_batch(*self._select_counted(gold, test, result), result)
        self._add_result(result)

    def _select_counted(self, gold: FlatTrees, test: FlatTrees, result: BatchResult) -> tuple[FlatTrees, FlatTrees]:
        """Return the words and brackets that count, and set the status of the lines whose word counts differ."""
        sides, deleted = (gold, test), self.parameters.deleted_labels
        is_deleted = [side.words.tags.apply(deleted.__contains__) for side in sides]
        gold_counts, test_counts = (
            side.words.lengths - side.words.count_by_sentence(mask)
            for side, mask in zip(sides, is_deleted, strict=True)
        )
        result.set_status(result.is_pending & (test_counts == 0), RowStatus.SKIPPED)
        mismatches = np.flatnonzero(result.is_pending & (gold_counts != test_counts)).tolist()
        copy_counts: list[NDArray[np.int32] | BoolArray] = [~mask for mask in is_deleted]
        if mismatches and self.parameters.quote_labels:
            repaired = [counts.astype(np.int32) for counts in copy_counts]
            copy_counts = [*repaired]
            repeats = result.quirks["quote repair restores one word twice"] = np.zeros(len(gold), np.int32)
            for line in mismatches:
                repeats[line] = self._repair_quotes((gold.words, test.words), repaired, line)
        gold, test = (
            side.map_labels(self._get_counted_label).select_words(counts)
            for side, counts in zip(sides, copy_counts, strict=True)
        )
        for line in np.flatnonzero(result.is_pending & (gold.words.lengths != test.words.lengths)).tolist():
            message = f"gold has {gold.words.lengths[line]} words that count, and test has {test.words.lengths[line]}"
            self._reject_line(result, line, message)
        return gold, test

    def _repair_quotes(self, sides: tuple[WordColumns, WordColumns], copy_counts: list[Int32Array], line: int) -> int:
        """Restore the quotes of one `line` that only one side has tagged for deletion, by raising `copy_counts`.

        Returns:
            How often a word was restored that had been restored before.
        """
        counts = [counts[side.get_rows(line)] for side, counts in zip(sides, copy_counts, strict=True)]
        tags = [side.tags[side.get_rows(line)].to_list() for side in sides]
        positions = [
            {
                index: int(counts[side][:index].sum())
                for index, word in enumerate(sides[side].get_forms(line))
                if word in REPAIRABLE_QUOTES and tags[side][index] in self.parameters.quote_labels
            }
            for side in range(2)
        ]
        repeat_count, deleted = 0, self.parameters.deleted_labels
        for test_index in positions[1]:
            position = positions[1][test_index]
            for gold_index in (index for index in positions[0] if positions[0][index] == position):
                if (is_gold_deleted := tags[0][gold_index] in deleted) != (tags[1][test_index] in deleted):
                    side, index = (0, gold_index) if is_gold_deleted else (1, test_index)
                    repeat_count += int(counts[side][index])
                    counts[side][index] += 1
                    for other_index in positions[side]:
                        positions[side][other_index] += other_index >= index
        return repeat_count

    def _strip_suffix(self, label: str) -> str:
        return self._LABEL_SUFFIX.sub("", label)

    def _compute_counted_label(self, label: str) -> str | None:
        return None if any(self._compare_with_deleted(label)) else self._strip_suffix(label)

    def _compare_with_deleted(self, label: str) -> list[bool]:
        """Return, for each deleted label, whether the phrase label `label` equals it."""
        return [self._is_same_label(self._strip_suffix(label), deleted) for deleted in self.parameters.deleted_labels]

    def _is_same_tag(self, gold: str, test: str) -> bool:
        return self._is_same_label(gold, test)

    def _count_batch(self, gold: FlatTrees, test: FlatTrees, result: BatchResult) -> None:
        """Reject the pending lines that have different words, and fill in the counts of the others."""
        gold_words, test_words = pair_words(gold.words, test.words)
        is_same_word = create_comparison(self.parameters.equal_words)
        different_rows = np.flatnonzero(find_different_strings(gold_words.forms, test_words.forms, is_same_word))
        lines, first_indices = np.unique(
            np.searchsorted(gold_words.offsets, different_rows, "right") - 1, return_index=True
        )
        for line, row in zip(lines.tolist(), different_rows[first_indices].tolist(), strict=True):
            if result.is_pending[line]:
                gold_word, test_word = gold_words.forms.get_value(row), test_words.forms.get_value(row)
                self._reject_line(result, line, f"gold has {gold_word!r} where test has {test_word!r}")
        result.quirks[_ROOT_QUIRK] = result.is_pending & (_has_counted_root(gold) | _has_counted_root(test))
        brackets = count_brackets(gold, test, self.parameters.equal_labels, labeled=self.parameters.labeled)
        for name, counts in {
            "matched": brackets.matched,
            "gold": gold.brackets.lengths,
            "test": test.brackets.lengths,
            "crossing": brackets.crossing,
            "words": gold.words.lengths,
            "correct_tags": count_equal_tags(gold_words, test_words, self._is_same_tag),
        }.items():
            np.copyto(result.rows[name], counts, where=result.is_pending)

    def _add_result(self, result: BatchResult) -> None:
        """Log the errors in order, and add the rows to the report up to the error at which EVALB aborts."""
        line_count = len(result.rows)
        try:
            for line in sorted(result.errors):
                self._log_error(result.errors[line])
        except TooManyErrorsError:
            line_count, result.has_row[line] = line + 1, False
            raise
        finally:
            rows = result.rows[:line_count]
            if result.errors or result.has_extra_row.any():
                extra_rows = create_rows(int(rows["id"][0]), rows["length"])
                is_included = np.column_stack([result.has_extra_row, result.has_row])[:line_count]
                rows = np.column_stack([extra_rows, rows])[is_included]
            self.report.add_rows(rows)
            self.report.quirks.update(
                {quirk: int(counts[:line_count].sum()) for quirk, counts in result.quirks.items()}
            )

    def _reject_line(self, result: BatchResult, line: int, message: str) -> None:
        result.errors[line] = self._format_error(int(result.rows["id"][line]), message)
        result.set_status(line, RowStatus.ERROR)

    def _format_error(self, line_number: int, message: str) -> str:
        return f"{format_location(self._files[1], line_number)}: {message}"

    def _log_error(self, message: str) -> None:
        logger.warning("%s", message)
        self.report.error_events += 1
        if self.report.error_events > self.parameters.max_errors + 1:  # EVALB tolerates one more than `MAX_ERROR`
            raise TooManyErrorsError(
                f"there are more than {self.parameters.max_errors + 1} errors; -e allows more, and "
                "`headspan score` scores such files"
            )


def _has_counted_root(trees: FlatTrees) -> BoolArray:
    """Return `[line_count]`, whether the first bracket is a wrapper that EVALB does not delete."""
    has_root: BoolArray = trees.brackets.lengths > 0
    has_root[has_root] = trees.brackets.labels[trees.brackets.offsets[:-1][has_root]].apply(_COUNTED_ROOTS.__contains__)
    return has_root
