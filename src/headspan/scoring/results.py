"""A treebank's score: its totals, and each sentence whose test tree is missing or has different words."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from headspan.columns import MISSING, BoolArray, Int32Array, Strings
from headspan.errors import format_location
from headspan.reports import Table
from headspan.scoring.brackets import FlatTrees, WordColumns
from headspan.scoring.counting import Counts, TreeComparison, are_respelled, compare_trees
from headspan.scoring.matching import find_different_sentences
from headspan.scoring.parameters import Parameters
from headspan.scoring.punctuation import PunctuationScore
from headspan.scoring.traces import TraceScore
from headspan.trees import AnnotatedSentence, Tree
from headspan.trees.traces import TraceColumns

logger = logging.getLogger(__name__)

_PREVIEW_WORD_COUNT = 10
_METRIC_TITLES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "complete_match": "Complete match",
    "tag_accuracy": "Tag accuracy",
    "sentences": "Sentences",
    "unparsed": "  not parsed",
    "other_words": "    as test has other words",
    "matched": "Matched brackets",
    "gold": "Gold brackets",
    "test": "Test brackets",
    "crossing": "Crossing brackets",
}


class Problem(NamedTuple):
    """A gold sentence whose test tree is missing or has different words. `cause` says how it was counted."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{format_location(self.file, self.line)}: {self.cause}"


class SentenceScore(NamedTuple):
    """One sentence's location, its length, its counts, and its first words."""

    file: str
    line: int
    length: int
    counts: Counts
    opening: str

    @property
    def errors(self) -> int:
        """The number of missing and extra brackets."""
        return self.counts.gold + self.counts.test - 2 * self.counts.matched


def format_preview(words: Sequence[str]) -> str:
    """Return the first of `words` as one string, which ends in `...` if there are more."""
    return " ".join([*words[:_PREVIEW_WORD_COUNT], "..."] if words[_PREVIEW_WORD_COUNT:] else words)


@dataclass(frozen=True, eq=False)
class _SentenceScoreColumns:
    """The arrays from which an iteration builds the `SentenceScore` of each sentence of a batch."""

    files: Strings
    lines: Int32Array
    lengths: Int32Array
    counts: Int32Array
    words: WordColumns

    def __iter__(self) -> Iterator[SentenceScore]:
        counts = map(Counts.from_row, self.counts.tolist())
        previews = map(format_preview, map(self.words.get_forms, range(len(self.words))))
        return map(SentenceScore, self.files.to_list(), self.lines.tolist(), self.lengths.tolist(), counts, previews)


@dataclass(init=False)
class Score:
    """The bracket score of any number of sentences.

    Attributes:
        parameters: What counts.
        all: The totals over all sentences.
        short: The totals over the sentences up to the cutoff length of `parameters`.
        problems: The sentences whose test tree is missing or has different words.
        labels: For each label, its `gold` brackets and how many were `found`, and its `test` brackets and how many
            are `correct`.
        punctuation: The punctuation-conditioned F1, if it was requested.
        traces: The scores of empty elements and their antecedents, if they were requested.
    """

    parameters: Parameters
    all: Counts
    short: Counts
    problems: list[Problem]
    labels: defaultdict[str, Counter[str]] = field(repr=False)
    punctuation: PunctuationScore | None
    traces: TraceScore | None

    def __init__(
        self,
        parameters: Parameters,
        all: Counts | None = None,
        short: Counts | None = None,
        problems: Iterable[Problem] = (),
        sentences: Iterable[SentenceScore] = (),
        labels: Mapping[str, Counter[str]] | None = None,
        punctuation: PunctuationScore | None = None,
        traces: TraceScore | None = None,
    ) -> None:
        self.parameters, self.all, self.short = parameters, all or Counts(), short or Counts()
        self.problems, self.labels, self.punctuation = list(problems), defaultdict(Counter, labels or {}), punctuation
        self.traces = traces
        self._sentences, self._pending_batches = list(sentences), list[_SentenceScoreColumns]()

    @classmethod
    def start(cls, parameters: Parameters, marks: str | None = None) -> Self:
        """Create an empty score. `marks` requests punctuation-conditioned F1 for those punctuation marks."""
        return cls(parameters, punctuation=PunctuationScore(marks) if marks else None)

    @property
    def sentences(self) -> list[SentenceScore]:
        """The score of each sentence. These objects are built on the first access."""
        self._sentences += (sentence for batch in self._pending_batches for sentence in batch)
        self._pending_batches.clear()
        return self._sentences

    def add(self, gold: AnnotatedSentence, test: Tree | None, *, align: bool = False) -> None:
        """Count one more sentence.

        Args:
            gold: The clean gold tree, with its location.
            test: The clean test tree, or None if the sentence was not parsed.
            align: Whether trees with different words are scored over groups of words that have the same text.
        """
        location = Strings.repeat(gold.file, 1), np.array([gold.line], np.int32)
        self.add_batch(FlatTrees.from_trees([gold.tree]), FlatTrees.from_trees([test]), *location, align=align)

    def add_batch(
        self,
        gold: FlatTrees,
        test: FlatTrees,
        files: Strings,
        lines: Int32Array,
        *,
        align: BoolArray | bool = False,
        extra_warnings: Mapping[int, str] | None = None,
        traces: tuple[TraceColumns, TraceColumns] | None = None,
    ) -> None:
        """Count many sentences together.

        Args:
            gold: The clean gold trees.
            test: As many clean test trees. A sentence without words was not parsed.
            files: `[sentence_count]`. The file of each gold tree.
            lines: `[sentence_count]`. The line of each gold tree.
            align: As in `add`, for all sentences or for each.
            extra_warnings: More messages for `problems`, by the index of the sentence.
            traces: The traces of the gold trees and of the test trees, if those are to be scored too.
        """
        comparison, words = compare_trees(gold, test, self.parameters, align), gold.words
        lengths = words.lengths - words.count_tags(self.parameters.deleted_for_length)
        self.all += Counts.from_row(comparison.counts.sum(0).tolist())
        self.short += Counts.from_row(comparison.counts[lengths <= self.parameters.cutoff_length].sum(0).tolist())
        self._pending_batches.append(_SentenceScoreColumns(files, lines, lengths, comparison.counts, words))
        self._add_label_counts(comparison)
        _warn_of_discontinuity(comparison)
        if traces:
            self.traces = self.traces or TraceScore()
            self.traces.add_traces(*traces, comparison.is_parsed)
        warnings = comparison.warnings
        if self.punctuation:
            is_parallel = comparison.is_parsed.copy()
            for sentence in np.flatnonzero(is_parallel & find_different_sentences(words, test.words)).tolist():
                if not are_respelled(words.get_forms(sentence), test.words.get_forms(sentence)):
                    is_parallel[sentence] = False
                    warnings.setdefault(
                        sentence, "by mark, this sentence counts as not parsed, as test has other tokens"
                    )
            self.punctuation.add_trees(gold, test.select_brackets(np.repeat(is_parallel, test.brackets.lengths)))
        for sentence, message in sorted([*warnings.items(), *(extra_warnings or {}).items()], key=itemgetter(0)):
            self.problems.append(Problem(files.get_value(sentence) or "", int(lines[sentence]), message))

    def _add_label_counts(self, comparison: TreeComparison) -> None:
        gold, test = comparison.gold.brackets.labels, comparison.test.brackets.labels
        is_matched = comparison.partners != MISSING
        columns = {
            "gold": gold,
            "test": test,
            "found": gold[is_matched],
            "correct": test[comparison.partners[is_matched]],
        }
        for name, labels in columns.items():
            for label, count in zip(labels.vocabulary, np.bincount(labels.codes).tolist(), strict=False):
                if count:
                    self.labels[label][name] += count

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics that `score --json` prints."""

        def list_metrics(counts: Counts) -> dict[str, float]:
            return {name: getattr(counts, name) for name in _METRIC_TITLES} | asdict(counts)

        return {
            "params": self.parameters.name,
            **list_metrics(self.all),
            **(self.traces.to_dict() if self.traces else {}),
            "cutoff": {"max_len": self.parameters.cutoff_length, **list_metrics(self.short)},
            "problems": [problem._asdict() for problem in self.problems],
        } | ({"by_mark": self.punctuation.to_dict()} if self.punctuation else {})

    def __str__(self) -> str:
        rows = [(title, getattr(self.all, name), getattr(self.short, name)) for name, title in _METRIC_TITLES.items()]
        columns = [f"Parameters: {self.parameters.name}", "All", f"Up to {self.parameters.cutoff_length} words"]
        return str(Table(columns, rows))


def _warn_of_discontinuity(comparison: TreeComparison) -> None:
    """Log a warning if only one side has discontinuous brackets, as none of them can match."""
    gold_count, test_count = (len(side.brackets.find_discontinuous()) for side in (comparison.gold, comparison.test))
    if bool(gold_count) != bool(test_count):
        side, other_side = ("gold", "test") if gold_count else ("test", "gold")
        logger.warning(
            "%s has discontinuous brackets (%s in all), which cannot match, as %s has none; "
            "to raise crossing branches, first write the %s trees as plain brackets with `headspan convert`",
            *(side, f"{gold_count + test_count:,}", other_side, side),
        )
