"""The scorers on top of the encoder (Dozat & Manning 2017; Hou & Li, 4.2).

A classifier's `class_axes` maps each weight that has one slice per class to the axis of those slices.
A pair classifier takes `vectors[row, size]` and the row indices `firsts[pair]` and `seconds[pair]`, and returns
logits as [pair, class].
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from headspan.layers.base import SYMBOL_COUNT, Scorer
from headspan.models.operations import Dropout

_SYMBOL_SIZE = 16
MLP_SLOPE = 0.1
"""The slope of an `MLP`'s activation for negative inputs."""


class Tagger(nn.Linear):
    """Classifies each word."""

    class_axes: ClassVar = {"weight": 0, "bias": 0}


class Additive(nn.Module):
    """Classifies pairs through a hidden layer that is the sum of a vector for each of the two."""

    class_axes: ClassVar = {"output.weight": 0, "output.bias": 0}

    def __init__(self, input_size: int, size: int, dropout: float, classes: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(input_size, size), nn.Linear(input_size, size, bias=False)
        self.dropout, self.output = Dropout(dropout), nn.Linear(size, classes)

    def forward(self, vectors: Tensor, firsts: Tensor, seconds: Tensor) -> Tensor:
        hidden = self.first(vectors).index_select(0, firsts) + self.second(vectors).index_select(0, seconds)
        logits: Tensor = self.output(self.dropout(hidden.relu()))
        return logits


class FeatureClassifier(nn.Module):
    """Classifies rows of several words and discrete features, through one hidden layer."""

    class_axes: ClassVar = {"output.weight": 0, "output.bias": 0}

    def __init__(self, input_size: int, size: int, dropout: float, scorer: Scorer) -> None:
        super().__init__()
        self.symbols = nn.Parameter(torch.randn(SYMBOL_COUNT, _SYMBOL_SIZE))
        self.words = nn.Linear(scorer.word_count * input_size, size)
        self.features = nn.Linear(scorer.feature_count * _SYMBOL_SIZE, size, bias=False)
        self.dropout, self.output = Dropout(dropout), nn.Linear(size, len(scorer.classes))

    def forward(self, vectors: Tensor, words: Tensor, features: Tensor) -> Tensor:
        """Score `words[row, word_count]`, which index `vectors`, with their `features[row, feature_count]`."""
        hidden = self.words(nn.functional.embedding(words, vectors).flatten(1))
        hidden = hidden + self.features(nn.functional.embedding(features, self.symbols).flatten(1))
        logits: Tensor = self.output(self.dropout(hidden.relu()))
        return logits


class MLP(nn.Module):
    """One hidden layer. A constant 1 is appended to its output, which gives a biaffine product its linear terms."""

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.linear = nn.Linear(input_size, size)
        self.dropout = Dropout(dropout)
        nn.init.orthogonal_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, vectors: Tensor) -> Tensor:
        hidden = self.dropout(nn.functional.leaky_relu(self.linear(vectors), MLP_SLOPE))
        return nn.functional.pad(hidden, (0, 1), value=1.0)


class Biaffine(nn.Module):
    """Scores every ordered pair of positions: [batch, position, size] to [batch, first, second]."""

    def __init__(self, input_size: int, size: int, dropout: float, classes: int = 1) -> None:
        super().__init__()
        self.first = MLP(input_size, size, dropout)
        self.second = MLP(input_size, size, dropout)
        self.weight = nn.Parameter(torch.zeros(size + 1, classes, size + 1))

    def forward(self, vectors: Tensor) -> Tensor:
        first: Tensor = self.first(vectors) @ self.weight.squeeze(1)
        second: Tensor = self.second(vectors)
        with torch.autocast(vectors.device.type, enabled=False):  # a chart sums many scores, so errors add up
            return first.float() @ second.float().transpose(1, 2)


class BiaffineClassifier(Biaffine):
    """Classifies pairs with a biaffine product for each class."""

    class_axes: ClassVar = {"weight": 1}

    def forward(self, vectors: Tensor, firsts: Tensor, seconds: Tensor) -> Tensor:  # type: ignore[override]
        """On a CPU, the costly product with the weight is taken once for each distinct first row."""
        second_vectors: Tensor = self.second(vectors).index_select(0, seconds)
        if not (len(firsts) and vectors.is_cpu):  # grouping has data-dependent shapes, so it would wait for a GPU
            first_vectors, weight = self.first(vectors), self.weight.flatten(1)
            matrices: Tensor = (first_vectors @ weight)[firsts] if self.training else first_vectors[firsts] @ weight
            matrices = matrices.unflatten(1, self.weight.shape[1:])
            return (matrices @ second_vectors[..., None])[..., 0]
        unique_firsts, group, counts = firsts.unique(return_inverse=True, return_counts=True)
        rank = group.argsort(stable=True).argsort() - (counts.cumsum(0) - counts)[group]
        projected: Tensor = self.first(vectors.index_select(0, unique_firsts)) @ self.weight.flatten(1)
        padded = second_vectors.new_zeros(len(unique_firsts), int(counts.max()), second_vectors.shape[1])
        padded[group, rank] = second_vectors
        return (projected.view(-1, *self.weight.shape[1:]) @ padded.mT)[group, :, rank]
