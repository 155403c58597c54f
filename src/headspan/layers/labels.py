"""Phrase labels. A span has one unary chain, such as `S` over `VP`, or the empty chain if it is not a phrase.

The choice of chains decides the tree, so the decoder makes it, in `headspan.parsing.phrases`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from statistics import mean
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from headspan.layers.base import (
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    build_class_index,
    compute_cross_entropy,
    to_tensor,
)
from headspan.trees import AnySentence, Chain, Span, get_category

if TYPE_CHECKING:
    from torch import Tensor

_MIN_POSTERIOR = 1e-4  # a span below this contributes too little to the loss to be worth scoring
_MIN_SINGLE_TOP_FRACTION = 0.95  # below 1, because every treebank has exceptions


class Labels(Layer, frozen=True):
    """The output layer that predicts the label chain of each span.

    Attributes:
        chains: The label chains. The first is the empty chain.
        groups: The `@X` labels, which a labelled chart scores after the chains.
        single_top: Whether one phrase must span the whole sentence.
    """

    name: ClassVar[str] = "label"

    chains: tuple[Chain, ...]
    groups: tuple[str, ...] = ()
    single_top: bool = False

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence], *, min_count: int = 1, with_groups: bool = False) -> Self:
        """Collect the label chains of the training trees.

        Args:
            examples: The training sentences. Those without a forest are ignored.
            min_count: A chain that occurs less often is reduced to its outermost label.
            with_groups: Also collect the `@X` labels of the binarized trees.

        Returns:
            The layer.
        """
        forests = [example.forest for example in examples if example.forest]
        counts = Counter(chain for forest in forests for chain in forest.tree.chains().values())
        chains = {(), *(chain if count >= min_count else chain[:1] for chain, count in counts.items())}
        groups = {label for forest in forests if with_groups for label in forest.group_labels().values()}
        has_one_top = [len(forest.tree.children) == 1 for forest in forests if forest.length > 1]
        single_top = bool(has_one_top) and mean(has_one_top) >= _MIN_SINGLE_TOP_FRACTION
        return cls(chains=tuple(sorted(chains)), groups=tuple(sorted(groups)), single_top=single_top)

    def merge_classes(self, other: Self) -> Self:
        chains = other.chains if self.has_function_tags else map(self.find_nearest_class, other.chains)
        return type(self)(chains=tuple(sorted({*self.chains, *chains})), groups=self.groups, single_top=self.single_top)

    def find_nearest_class(self, new_class: Chain) -> Chain:
        """Return `new_class` without function tags, so that a new `NP-SBJ` is initialized from `NP`."""
        return tuple(map(get_category, new_class))

    @property
    def phrase_labels(self) -> list[str]:
        return sorted({label for chain in self.chains for label in chain})

    @cached_property
    def has_function_tags(self) -> bool:
        """Whether function tags are part of the labels, as after `train --keep-function-tags`."""
        return any(get_category(label) != label for label in self.phrase_labels)

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"Phrase labels": self.phrase_labels}

    def define_scorers(self) -> dict[str, Scorer]:
        return {"labels": Scorer("span_classes", self.chains + self.groups)}

    @cached_property
    def _ids(self) -> dict[Chain | str, int]:
        return build_class_index(self.chains + self.groups)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int, int]]:
        """Return a row of (start, end, class) for each labelled span of `example`, and for the whole sentence."""
        if example.forest is None:
            return []
        groups = example.forest.group_labels() if self.groups else {}
        labels: dict[Span, Chain | str] = {(0, example.forest.length): (), **groups, **example.forest.tree.chains()}
        return [(*span, self._ids[label if label in self._ids else label[:1]]) for span, label in labels.items()]

    @staticmethod
    def build_label_chart(targets: Rows, shape: tuple[int, ...]) -> Rows:
        """Convert target rows to a chart.

        Args:
            targets: Rows of (sentence, start, end, class).
            shape: The size of [batch, start, end].

        Returns:
            The class of each span, with 0, the empty chain, for a span that is not a phrase.
        """
        labels = np.zeros(shape, np.int64)
        labels[tuple(targets[:, :3].T)] = targets[:, 3]
        return labels

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        """Weight each span's cross-entropy by its posterior in the forest, which is 1 for a gold phrase."""
        assert scores.posteriors is not None
        assert scores.forest_spans is not None
        spans = scores.forest_spans
        weights = scores.posteriors[to_tensor(spans, scores.posteriors).unbind(1)]
        weights = weights * (weights > _MIN_POSTERIOR)
        if weights.is_cpu:  # on a GPU, waiting for the weights costs more than scoring the spans with weight 0
            indices = np.flatnonzero(weights.numpy())
            spans, weights = spans[indices], weights[to_tensor(indices, weights)]
        labels = self.build_label_chart(targets, scores.posteriors.shape)[tuple(spans.T)]
        return (compute_cross_entropy(scores.classify("labels", spans), labels) * weights).sum()

    def compute_bracket_ids(self) -> Rows:
        """Assign an id to each distinct bracket, so that its probability can be summed over the chains that contain it.

        Function tags are ignored. Otherwise, splitting the probability between `NP` and `NP-SBJ` could drop the phrase.

        Returns:
            [chain, depth]: the bracket id of each label, and -1 past the end of a chain.
        """
        ids_by_bracket: dict[tuple[str, int], int] = {}
        ids = np.full((len(self.chains), max(map(len, self.chains))), -1)
        for row, chain in zip(ids, self.chains, strict=True):
            row[: len(chain)] = [
                ids_by_bracket.setdefault(bracket, len(ids_by_bracket)) for bracket in identify_brackets(chain)
            ]
        return ids


def identify_brackets(chain: Chain) -> Iterator[tuple[str, int]]:
    """Return each label of `chain` as (category, number of equal categories above it), so nested NPs differ."""
    categories = [get_category(label) for label in chain]
    return ((label, categories[:depth].count(label)) for depth, label in enumerate(categories))
