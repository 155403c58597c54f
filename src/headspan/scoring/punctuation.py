"""Punctuation-conditioned F1 (Qi et al., C.3): a bracket counts once for each punctuation mark inside it."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING
from headspan.reports import Table, TableCell
from headspan.scoring.brackets import FlatTrees
from headspan.scoring.counting import Counts
from headspan.scoring.matching import find_duplicates, match_brackets
from headspan.trees.escapes import escape
from headspan.trees.punctuation import is_unicode_punctuation

ENGLISH_PUNCTUATION = ", $ . `` '' ' -RRB- -LRB- ; : -LCB- -RCB- # ... ` ? - = !"
"""The punctuation marks of the paper's Table 6."""


class PunctuationScore:
    """F1 over the brackets that contain each punctuation mark.

    Args:
        marks: `english`, `all` for everything that Unicode classifies as punctuation, or space-separated forms.
    """

    def __init__(self, marks: str = "english") -> None:
        forms = set(map(escape, (ENGLISH_PUNCTUATION if marks == "english" else marks).split()))
        self._is_punctuation = is_unicode_punctuation if marks == "all" else forms.__contains__
        self._matched, self._gold, self._test = Counter[str](), Counter[str](), Counter[str]()

    def count_sentences(self, gold: FlatTrees, test: FlatTrees) -> tuple[list[str], NDArray[np.int64]]:
        """Count each sentence, without adding it. As in JP-EVALB, every word counts, and a repeated bracket once.

        Args:
            gold: The gold trees.
            test: The test trees. Each sentence has as many words as in `gold`, or no brackets.

        Returns:
            The sorted punctuation marks that are inside a bracket, and `[sentence_count, mark_count, 3]`, their
            matched, gold and test counts.
        """
        forms, indices, weights = self._count_occurrences(gold, test)
        counts = np.zeros((len(gold), len(forms), 3), np.int64)
        np.add.at(counts, indices, weights)
        return forms, counts

    def add_trees(self, gold: FlatTrees, test: FlatTrees) -> None:
        """Add sentences to the totals. The arguments are those of `count_sentences`."""
        forms, (_, form_indices), weights = self._count_occurrences(gold, test)
        totals = np.zeros((len(forms), 3), np.int64)
        np.add.at(totals, form_indices, weights)
        for counter, column in zip((self._matched, self._gold, self._test), totals.T.tolist(), strict=True):
            counter.update(dict(zip(forms, column, strict=True)))

    def _count_occurrences(
        self, gold: FlatTrees, test: FlatTrees
    ) -> tuple[list[str], tuple[NDArray[np.integer], NDArray[np.integer]], NDArray[np.int64]]:
        """Return the sorted forms, the sentence and form index of each occurrence, and its three counts."""
        gold, test = (side.select_brackets(~find_duplicates(side)) for side in (gold, test))
        matched = gold.select_brackets(match_brackets(gold, test) != MISSING)
        has_brackets, weights = test.brackets.lengths > 0, np.zeros((len(gold.words.forms), 3), np.int64)
        weights[:, 0], weights[:, 1] = _count_enclosing_brackets(matched), _count_enclosing_brackets(gold)
        test_weights = _count_enclosing_brackets(test)[test.words.expand_to_words(has_brackets)]
        weights[gold.words.expand_to_words(has_brackets), 2] = test_weights
        rows = np.flatnonzero(gold.words.forms.apply(self._is_punctuation) & weights.any(1))
        occurrences = gold.words.forms[rows].compact()
        forms = sorted(set(occurrences.vocabulary))
        form_indices = occurrences.apply({form: index for index, form in enumerate(forms)}.__getitem__, np.int32)
        return forms, (gold.words.sentence_indices[rows], form_indices), weights[rows]

    @property
    def marks(self) -> dict[str, Counts]:
        """The counts of each punctuation mark, in descending order of its gold count."""
        forms = sorted(+self._gold | +self._test, key=lambda form: (-self._gold[form], form))
        return {
            form: Counts(matched=self._matched[form], gold=self._gold[form], test=self._test[form]) for form in forms
        }

    @property
    def averages(self) -> dict[str, float]:
        """The three averages of F1. A punctuation mark that is in no gold bracket counts only in `pooled`."""
        in_gold = [counts for counts in self.marks.values() if counts.gold]
        scores = [counts.f1 for counts in in_gold]
        return {
            "pooled": sum(self.marks.values(), Counts()).f1,
            "weighted": fmean(scores, [counts.gold for counts in in_gold]) if scores else 0.0,
            "macro": fmean(scores) if scores else 0.0,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the `by_mark` object of `score --json`."""
        names = ("matched", "gold", "test", "f1")
        return {
            "marks": {form: {name: getattr(counts, name) for name in names} for form, counts in self.marks.items()}
        } | self.averages

    def to_table(self) -> Table:
        """Return a row for each punctuation mark, and one for each average."""
        rows: list[list[TableCell]] = [
            [form, counts.matched, counts.gold, counts.test, counts.f1] for form, counts in self.marks.items()
        ]
        rows += [[name.capitalize(), "", "", "", f1] for name, f1 in self.averages.items()]
        return Table(["Mark", "Matched", "Gold", "Test", "F1"], rows)


def _count_enclosing_brackets(trees: FlatTrees) -> NDArray[np.int64]:
    """Return `[word_count]`, the number of brackets that contain each word."""
    brackets, size = trees.brackets, len(trees.words.forms) + 1
    counts = np.cumsum(np.bincount(brackets.starts, minlength=size) - np.bincount(brackets.ends, minlength=size))
    if brackets.gaps is not None:
        for bracket in brackets.find_discontinuous().tolist():
            counts[brackets.starts[bracket] + np.array(brackets.gaps[bracket])] -= 1
    return counts[:-1]
