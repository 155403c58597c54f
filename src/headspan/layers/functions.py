"""Function tags, such as the `SBJ` of `NP-SBJ`. A phrase may have several, so each is a binary decision."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from statistics import mean
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from headspan.columns import BoolArray, Int32Array, Strings
from headspan.layers.base import DecodedBatch, Layer, NetworkScores, Rows, Scorer, stack_columns, to_tensor
from headspan.layers.labels import identify_brackets
from headspan.trees import AnySentence, get_function_tags

if TYPE_CHECKING:
    from torch import Tensor

_Class = tuple[str, int, str]


class FunctionTags(Layer, frozen=True):
    """The output layer that predicts the function tags of phrases.

    A class is (category, number of equal categories above it in the chain, function tag), as seen in training. So a tag
    is predicted for one bracket of a chain, and only for a category that has it in the treebank. `classes` is sorted in
    the order in which the treebank writes the tags.
    """

    name: ClassVar[str] = "function"

    classes: tuple[_Class, ...]

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence]) -> Self | None:
        """Collect the classes in `examples`. Return None if they have no function tags."""
        positions: defaultdict[_Class, list[int]] = defaultdict(list)  # relative to the middle of a label's tags
        for chain in {chain for example in examples for chain in (example.functions or {}).values()}:
            for bracket, tags in zip(identify_brackets(chain), map(get_function_tags, chain), strict=True):
                for position, tag in enumerate(tags):
                    positions[*bracket, tag].append(2 * position + 1 - len(tags))
        return (
            cls(classes=tuple(sorted(positions, key=lambda class_key: (mean(positions[class_key]), class_key))))
            if positions
            else None
        )

    def merge_classes(self, other: Self) -> Self:
        return type(self)(classes=tuple(dict.fromkeys(other.classes + self.classes)))

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"Function tags": sorted({tag for _, _, tag in self.classes})}

    def define_scorers(self) -> dict[str, Scorer]:
        return {"functions": Scorer("span_classes", self.classes)}

    @cached_property
    def _classes_by_bracket(self) -> dict[tuple[str, int], list[tuple[int, str]]]:
        """The (class index, function tag) pairs of each bracket."""
        classes = defaultdict(list)
        for index, (label, repeat_count, tag) in enumerate(self.classes):
            classes[label, repeat_count].append((index, tag))
        return dict(classes)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int, int, int]]:
        """Return a row of (start, end, class, is_gold) for each class that a bracket of `example` can have."""
        return [
            (start, end, index, tag in tags)
            for (start, end), chain in (example.functions or {}).items()
            for bracket, tags in zip(identify_brackets(chain), map(get_function_tags, chain), strict=True)
            for index, tag in self._classes_by_bracket.get(bracket, ())
        ]

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        spans, rows = np.unique(targets[:, :3], axis=0, return_inverse=True)
        logits = scores.classify("functions", spans)
        span_indices, classes, is_gold = to_tensor(np.stack([rows.ravel(), *targets[:, 3:].T]), logits)
        return binary_cross_entropy_with_logits(logits[span_indices, classes], is_gold.to(logits), reduction="sum")

    def decode(self, scores: NetworkScores[NDArray[np.float32]], parses: DecodedBatch) -> None:
        """Append the predicted function tags to the bare labels of the phrases."""
        trees, starts, ends = parses.trees, parses.node_starts, parses.node_ends
        vocabulary, codes = trees.labels.vocabulary, trees.labels.codes.copy()
        allowed_classes, is_tagged, tagged_vocabulary = _index_classes(self, tuple(vocabulary))
        is_open = is_tagged[codes] & ~trees.is_leaf
        if parses.keeps_functions is not None:
            is_open &= ~parses.keeps_functions[trees.sentence_indices]
        if not len(nodes := is_open.nonzero()[0]):
            return
        spans = stack_columns(parses.sentences[trees.sentence_indices[nodes]], starts[nodes], ends[nodes])
        repeat_counts = np.minimum(_count_repeats(nodes, codes, trees.sizes), allowed_classes.shape[1] - 1)
        is_predicted = (scores.classify("functions", spans) > 0) & allowed_classes[codes[nodes], repeat_counts]
        rows, classes = divmod(is_predicted.ravel().nonzero()[0], len(self.classes))
        codes[nodes[rows]] = len(vocabulary) + classes
        for row in dict.fromkeys(rows[1:][rows[1:] == rows[:-1]].tolist()):  # the few phrases with several tags
            keys = [self.classes[index] for index in is_predicted[row].nonzero()[0]]
            codes[nodes[row]] = len(tagged_vocabulary)
            tagged_vocabulary += ("-".join([keys[0][0], *(tag for _, _, tag in keys)]),)
        parses.trees = replace(trees, labels=Strings(codes, tagged_vocabulary))


@lru_cache(maxsize=8)
def _index_classes(layer: FunctionTags, labels: tuple[str, ...]) -> tuple[BoolArray, BoolArray, tuple[str, ...]]:
    """Index the classes of `layer` by `labels`.

    Returns:
        The classes that each bracket may have, [label, repeat count, class], where the last count has none. Whether
        each label has any class, [label]. `labels`, followed by the label with a function tag for each class.
    """
    allowed = np.zeros((len(labels), max(count for _, count, _ in layer.classes) + 2, len(layer.classes)), np.bool_)
    for index, (label, repeat_count, _) in enumerate(layer.classes):
        allowed[[label == other for other in labels], repeat_count, index] = True
    return allowed, np.asarray(allowed.any((1, 2))), (*labels, *(f"{label}-{tag}" for label, _, tag in layer.classes))


def _count_repeats(nodes: Rows, labels: Int32Array, sizes: Int32Array) -> Rows:
    """Return for each of `nodes` the number of ancestors over the same span that have its label."""
    counts, rows, distance = np.zeros(len(nodes), np.int64), np.arange(len(nodes)), 1
    while len(rows := rows[sizes[nodes[rows] - distance] == sizes[nodes[rows]] + distance]):
        counts[rows] += labels[nodes[rows] - distance] == labels[nodes[rows]]
        distance += 1
    return counts
