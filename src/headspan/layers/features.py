"""Morphological features in Universal Dependencies. Each combination that the training data has is one class."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from headspan.columns import Strings
from headspan.layers.base import (
    ArrayScores,
    DecodedBatch,
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    build_class_index,
    compute_cross_entropy,
    to_tensor,
)
from headspan.layers.lexicon import Lexicon, build_lexicon, index_by_key, merge_lexicons, to_key
from headspan.trees import AnySentence
from headspan.trees.conllu import parse_features

if TYPE_CHECKING:
    from torch import Tensor

_LISTED_BONUS = 2.0  # added to the log probability of a class that the lexicon has for the form; chosen on dev

_to_cached_key = lru_cache(50_000)(to_key)


class Features(Layer, frozen=True):
    """The output layer that predicts the features of each word. Its classes are the values of `lexicon`."""

    name: ClassVar[str] = "feature"

    lexicon: Lexicon

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence]) -> Self | None:
        """Collect the lexicon of `examples`. Return None if they have no features."""
        lexicon = build_lexicon(
            (word, features)
            for example in examples
            for word, features in zip(example.words, example.features or (), strict=False)
            if features is not None
        )
        return cls(lexicon=lexicon) if lexicon else None

    def merge_classes(self, other: Self) -> Self:
        return type(self)(lexicon=merge_lexicons(self.lexicon, other.lexicon))

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"UD features": sorted({name for features in self.lexicon for name in parse_features(features)})}

    def define_scorers(self) -> dict[str, Scorer]:
        return {"features": Scorer("word_classes", self._classes)}

    @cached_property
    def _classes(self) -> tuple[str, ...]:
        return tuple(sorted(self.lexicon))

    @cached_property
    def _ids(self) -> dict[str | None, int]:
        return build_class_index(self._classes)

    @cached_property
    def _features_by_key(self) -> dict[str, tuple[str, ...]]:
        return index_by_key(self.lexicon)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int]]:
        """Return a row of (word, class) for each word of `example` whose features are a class."""
        return [(word, self._ids[value]) for word, value in enumerate(example.features or ()) if value in self._ids]

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        logits = scores.tables["features"]
        return compute_cross_entropy(logits[to_tensor(targets[:, :2], logits).unbind(1)], targets[:, 2]).sum()

    def decode(self, scores: ArrayScores, parses: DecodedBatch) -> None:
        forms, index = parses.forms.compact(), self._features_by_key
        listed = [index.get(key, ()) for key in map(_to_cached_key, forms.vocabulary)]
        form_indices = np.repeat(np.arange(len(listed)), list(map(len, listed)))
        bonuses = np.zeros((len(listed), len(self._classes)), np.float32)
        bonuses[form_indices, list(map(self._ids.__getitem__, chain.from_iterable(listed)))] = _LISTED_BONUS
        logits = scores.tables["features"][parses.word_sentences, parses.word_positions] + bonuses[forms.codes]
        parses.token_columns["features"] = Strings(logits.argmax(1).astype(np.int32), self._classes)
