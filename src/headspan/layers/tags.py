"""Part-of-speech tags, from the treebank's tag set."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from headspan.layers.base import (
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    build_class_index,
    compute_cross_entropy,
    to_tensor,
)
from headspan.trees import AnySentence

if TYPE_CHECKING:
    from torch import Tensor


class Tags(Layer, frozen=True):
    """The output layer that predicts a part-of-speech tag for each word."""

    name: ClassVar[str] = "tag"

    tags: tuple[str, ...]

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence]) -> Self:
        """Collect the tags in `examples`."""
        return cls(tags=tuple(sorted({tag for example in examples for tag in example.tags or () if tag})))

    def merge_classes(self, other: Self) -> Self:
        return type(self)(tags=tuple(sorted({*self.tags, *other.tags})))

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"Tags": self.tags}

    def define_scorers(self) -> dict[str, Scorer]:
        return {"tags": Scorer("word_classes", self.tags)}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return build_class_index(self.tags)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int]]:
        """Return a row of (word, tag) for each tagged word of `example`."""
        return [(word, self._ids[tag]) for word, tag in enumerate(example.tags or ()) if tag]

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        logits = scores.tables["tags"]
        return compute_cross_entropy(logits[to_tensor(targets[:, :2], logits).unbind(1)], targets[:, 2]).sum()

    def select_tags(self, scores: NetworkScores[NDArray[np.float32]], word_mask: NDArray[np.bool_]) -> Rows:
        """Return the tag id of each word in `word_mask[batch, n]`. The decoder's grammar needs them."""
        tag_ids: Rows = scores.tables["tags"].argmax(-1)[:, : word_mask.shape[1]][word_mask]
        return tag_ids
