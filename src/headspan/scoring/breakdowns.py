"""Breakdowns of a score: by label, by length, and by sentence."""

from collections import defaultdict
from heapq import nlargest
from operator import attrgetter

from headspan.reports import Table, TableCell, to_percentage
from headspan.scoring.counting import Counts
from headspan.scoring.results import Score

_BIN_WIDTH = 10  # words


def by_label(score: Score) -> Table:
    """Return the scores of each label, in descending order of its gold count.

    If two labels count as equal, their match adds to the gold label's recall and to the test label's precision.
    """
    rows: list[list[TableCell]] = []
    for label, counts in sorted(score.labels.items(), key=lambda item: (-item[1]["gold"], item[0])):
        precision, recall = (
            to_percentage(counts["correct"], counts["test"]),
            to_percentage(counts["found"], counts["gold"]),
        )
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        rows.append([label, counts["gold"], counts["test"], precision, recall, f1])
    return Table(["Label", "Gold", "Test", "Precision", "Recall", "F1"], rows)


def by_length(score: Score) -> Table:
    """Return the scores by sentence length, in bins of ten words."""
    bins: defaultdict[int, Counts] = defaultdict(Counts)
    for sentence in score.sentences:
        bins[max(sentence.length - 1, 0) // _BIN_WIDTH * _BIN_WIDTH] += sentence.counts
    rows: list[list[TableCell]] = [
        [f"{start + 1}-{start + _BIN_WIDTH}", counts.sentences, counts.precision, counts.recall, counts.f1]
        for start, counts in sorted(bins.items())
    ]
    return Table(["Words", "Sentences", "Precision", "Recall", "F1"], rows)


def worst_sentences(score: Score, count: int) -> Table:
    """Return the `count` sentences with the most missing or extra brackets. Ranking by F1 would favour short ones."""
    rows: list[list[TableCell]] = [
        [sentence.file, sentence.line, sentence.errors, sentence.counts.f1, sentence.opening]
        for sentence in nlargest(count, score.sentences, key=attrgetter("errors"))
        if sentence.errors
    ]
    return Table(["File", "Line", "Wrong brackets", "F1", "Sentence"], rows)
