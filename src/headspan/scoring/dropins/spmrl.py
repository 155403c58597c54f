"""EVALB_SPMRL, the scorer of the SPMRL 2013 shared task: EVALB without word deletion, and with features stripped."""

import re

import numpy as np

from headspan.columns import BoolArray, to_offsets
from headspan.scoring.brackets import FlatTrees
from headspan.scoring.dropins.evalb import BatchResult, Evalb
from headspan.scoring.dropins.reports import RowStatus
from headspan.scoring.parameters import Parameters


class Spmrl(Evalb):
    """The scorer EVALB_SPMRL.

    Args:
        parameters: What counts.
        charge_unparsed: The flag `-X`, under which the brackets of an unparsed sentence count as missed.
        max_lines: The flag `-K`, the number of lines to score. At least one line is scored.
    """

    _LABEL_SUFFIX = re.compile(r"[-=#].*")

    def __init__(self, parameters: Parameters, *, charge_unparsed: bool = False, max_lines: int | None = None) -> None:
        super().__init__(parameters, max_lines=None if max_lines is None else max(max_lines, 1))
        self._charge_unparsed = charge_unparsed

    def _compare_with_deleted(self, label: str) -> list[bool]:
        return [self._is_same_tag(label, deleted) for deleted in self.parameters.deleted_labels]

    def _is_same_tag(self, gold: str, test: str) -> bool:
        return self._is_same_label(self._strip_suffix(gold), self._strip_suffix(test))

    def _select_counted(self, gold: FlatTrees, test: FlatTrees, result: BatchResult) -> tuple[FlatTrees, FlatTrees]:
        gold, test = gold.remove_empty_brackets(), test.remove_empty_brackets()
        gold_counts, test_counts = gold.words.lengths, test.words.lengths
        is_unparsed = result.is_pending & (test_counts == 0)
        result.set_status(is_unparsed, RowStatus.UNPARSED if self._charge_unparsed else RowStatus.SKIPPED)
        if self._charge_unparsed:
            self._charge_lines(gold, is_unparsed, result)
        is_mismatch = result.has_extra_row = result.is_pending & (gold_counts != test_counts)
        result.quirks["a sentence with another number of words counts as a complete match"] = is_mismatch
        result.quirks["such a sentence of one gold word is then scored again"] = is_mismatch & (gold_counts <= 1)
        for line in np.flatnonzero(is_mismatch & (gold_counts > 1)).tolist():
            self._reject_line(result, line, f"gold has {gold_counts[line]} words, and test has {test_counts[line]}")
            result.has_row[line] = False
        return gold.map_labels(self._get_counted_label), test.map_labels(self._get_counted_label)

    def _charge_lines(self, gold: FlatTrees, lines: BoolArray, result: BatchResult) -> None:
        """Count each gold bracket of `lines` once, and once more for each deleted label that it does not equal."""
        brackets = gold.brackets[lines]
        charges = brackets.labels.apply(lambda label: 1 + self._compare_with_deleted(label).count(False), np.int32)
        result.rows["gold"][lines] = np.diff(to_offsets(charges)[brackets.offsets])
        result.rows["words"][lines] = gold.words.lengths[lines]
        result.quirks["-X charges an unparsed sentence several times for each bracket"] = lines
