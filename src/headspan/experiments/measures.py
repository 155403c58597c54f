"""The measures and breakdowns that a recipe can request, and the stored counts from which each is computed."""

from typing import Literal, NamedTuple

from headspan.scoring.significance import CountArray

Task = Literal["parse", "heads", "binarize", "ccg"]

REFERENCE = "reference"
"""The name of the breakdown column for the treebank's gold dependencies."""


class Measure(NamedTuple):
    """A metric in a report.

    `tally` is its key in `SplitScores.tallies`, whose per-sentence counts allow a confidence interval. A measure
    without one is stored as a single number in `SplitScores.figures`.
    """

    title: str
    tally: str | None = None
    form: Literal["pooled", "macro", "precision", "recall"] = "pooled"
    digits: int = 2

    def select_counts(self, counts: CountArray) -> CountArray:
        """Convert stored counts to counts whose F1 equals this measure.

        Args:
            counts: The stored counts, of shape [sentence, group, 3].

        Returns:
            Counts of shape [sentence, group, 3] for a macro average, and otherwise [sentence, 1, 3].
        """
        columns = {"precision": [0, 2, 2], "recall": [0, 1, 1]}.get(self.form, [0, 1, 2])
        return counts if self.form == "macro" else counts.sum(1, keepdims=True)[..., columns]


MEASURES: dict[Task, dict[str, Measure]] = {
    "parse": {
        "f1": Measure("F1", "brackets"),
        "precision": Measure("Precision", "brackets", "precision"),
        "recall": Measure("Recall", "brackets", "recall"),
        "mbr-f1": Measure("F1 by mbr", "mbr"),
        "jp-f1": Measure("JP-EVALB F1", "jp-evalb"),
        "marks-f1": Measure("Punctuation F1", "marks"),
        "marks-macro-f1": Measure("Punctuation F1, macro", "marks", "macro"),
        "uas": Measure("UAS", "directed"),
        "uuas": Measure("UUAS", "undirected"),
        "uas-with-marks": Measure("UAS with marks"),
        "uuas-with-marks": Measure("UUAS with marks"),
        "speed": Measure("Sentences a second", digits=0),
    },
    "heads": {
        "accuracy": Measure("Accuracy", "phrases"),
        "branching-accuracy": Measure("Branching accuracy", "branching"),
    },
    "binarize": {
        "f1": Measure("Bracket F1"),
        "group-f1": Measure("F1 of @X nodes"),
        "spine-identity": Measure("Spine identity"),
        "wide-spine-identity": Measure("Spine identity, wide phrases"),
    },
    "ccg": {
        "f1": Measure("F1"),
        "precision": Measure("Precision"),
        "recall": Measure("Recall"),
        "sentences": Measure("Sentences", digits=0),
    },
}
"""The measures by task and name. The first measure of each task is its default."""

BREAKDOWNS: dict[Task, dict[str, str]] = {
    "parse": {
        "heads": "Phrase and head child, % of the phrase",
        "dependencies": "Head and dependent, % of arcs",
        "arcs": "Arcs",
        "marks": "Mark, F1",
    },
    "heads": {"parents": "Phrase, branching accuracy"},
    "binarize": {},
    "ccg": {},
}
