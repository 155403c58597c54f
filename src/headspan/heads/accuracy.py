"""How often a head finder picks the gold head child (Qi et al., Table 1)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import tee
from typing import Any

from headspan.errors import UsageError
from headspan.heads.finders import HeadFinder
from headspan.heads.induced import DependencyHeads
from headspan.reports import Table, TableCell, to_percentage
from headspan.trees import Tree


@dataclass
class HeadScore:
    """Counts of the phrases that have a gold head.

    Attributes:
        unary: The number of phrases with one child, whose head is always correct.
        branching: The number of phrases with several children, by label.
        correct: The number of branching phrases whose predicted head is correct, by label.
    """

    unary: int = 0
    branching: Counter[str] = field(default_factory=Counter)
    correct: Counter[str] = field(default_factory=Counter)

    def add(self, gold: Tree, marked: Tree) -> None:
        """Count the phrases of one tree.

        Args:
            gold: The tree with its gold heads.
            marked: The same tree with the predicted heads.
        """
        for (phrase, _, _), (predicted, _, _) in zip(gold.phrases(), marked.phrases(), strict=True):
            if phrase.head_child is not None and len(phrase.children) == 1:
                self.unary += 1
            elif phrase.head_child is not None:
                self.branching[phrase.label] += 1
                self.correct[phrase.label] += phrase.head_child == predicted.head_child

    @property
    def accuracy(self) -> float:
        """The percentage of all phrases whose head child is correct."""
        return to_percentage(self.correct.total() + self.unary, self.branching.total() + self.unary)

    @property
    def branching_accuracy(self) -> float:
        """The percentage of branching phrases whose head child is correct."""
        return to_percentage(self.correct.total(), self.branching.total())

    def accuracy_under(self, parent: str) -> float:
        """Return the accuracy, as a percentage, on the branching phrases with the label `parent`."""
        return to_percentage(self.correct[parent], self.branching[parent])

    def to_dict(self) -> dict[str, Any]:
        """Return the accuracies and counts as a JSON-serializable dictionary."""
        return {
            "accuracy": self.accuracy,
            "branching_accuracy": self.branching_accuracy,
            "phrases": self.branching.total() + self.unary,
            "branching_phrases": self.branching.total(),
            "by_parent": {
                parent: {"branching_phrases": count, "branching_accuracy": self.accuracy_under(parent)}
                for parent, count in self.branching.most_common()
            },
        }


def evaluate(finders: Mapping[str, HeadFinder], trees: Iterable[Tree], gold: DependencyHeads) -> dict[str, HeadScore]:
    """Score head finders in one pass over the trees.

    Args:
        finders: The finders, by name.
        trees: The trees to find heads for.
        gold: The source of the gold heads.

    Returns:
        The score of each finder, by name.

    Raises:
        UsageError: No tree aligns with its dependency tree.
        FileError: The dependency trees belong to another treebank.
    """
    scores = {name: HeadScore() for name in finders}
    gold_stream, *input_streams = tee(trees, 1 + len(finders))
    streams = [finder.mark(stream) for finder, stream in zip(finders.values(), input_streams, strict=True)]
    for gold_tree, *marked in zip(gold.gold(gold_stream), *streams, strict=True):
        for score, tree in zip(scores.values(), marked, strict=True):
            score.add(gold_tree, tree)
    if gold.coverage.unaligned_sentences == gold.coverage.sentences:
        raise UsageError(f"there is nothing to score: {'; '.join(gold.notes(left_out=True)) or 'there are no trees'}")
    return scores


def build_accuracy_table(scores: Mapping[str, HeadScore]) -> Table:
    """Tabulate the accuracy of head finders, overall and for the branching phrases of each label.

    Args:
        scores: The result of `evaluate`.

    Returns:
        A table with a column for each finder.
    """
    counts, columns = next(iter(scores.values())), scores.values()
    rows: list[list[TableCell]] = [
        ["All phrases", counts.branching.total() + counts.unary, *(score.accuracy for score in columns)],
        ["Branching", counts.branching.total(), *(score.branching_accuracy for score in columns)],
    ]
    for parent, count in counts.branching.most_common():
        rows.append([f"  {parent}", count, *(score.accuracy_under(parent) for score in columns)])
    return Table(["Head accuracy", "Count", *scores], rows)
