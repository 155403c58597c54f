"""Output layers, which predict the annotation of a sentence beyond its tree structure. Parsing needs no PyTorch.

To add a layer, subclass `Layer` in a new file, and add a field to `Layers`.
"""

from collections.abc import Container, Iterator
from typing import Self

from pydantic import BaseModel

from headspan.layers.base import ArrayScores, DecodedBatch, Layer, NetworkScores, Scorer
from headspan.layers.features import Features
from headspan.layers.functions import FunctionTags
from headspan.layers.labels import Labels
from headspan.layers.lemmas import Lemmas
from headspan.layers.tags import Tags
from headspan.layers.traces import Traces
from headspan.layers.ud import UniversalDependencies

__all__ = [
    "ArrayScores",
    "DecodedBatch",
    "Features",
    "FunctionTags",
    "Labels",
    "Layer",
    "Layers",
    "Lemmas",
    "NetworkScores",
    "Scorer",
    "Tags",
    "Traces",
    "UniversalDependencies",
]


class Layers(BaseModel, frozen=True, extra="forbid"):
    """The output layers of a model, in decoding order."""

    labels: Labels
    tags: Tags
    functions: FunctionTags | None = None
    ud: UniversalDependencies | None = None
    lemmas: Lemmas | None = None
    features: Features | None = None
    traces: Traces | None = None  # last, as it adds leaves to the trees

    def iterate_layers(self) -> Iterator[Layer]:
        """Return the layers that are not None."""
        return (layer for _, layer in self if layer)

    def merge_classes(self, other: Self, *, inherited: Container[str] = ()) -> Self:
        """Combine these layers with those of a source model.

        Args:
            other: The source model's layers. A layer that both have gets the union of their classes.
            inherited: The names of the layers to take from `other` if only `other` has them.

        Returns:
            The combined layers.
        """
        other_layers = dict(other)
        shared = {name: layer.merge_classes(other_layers[name]) for name, layer in self if layer and other_layers[name]}
        return type(self)(
            **{name: shared.get(name, other_layers[name] if name in inherited else layer) for name, layer in self}
        )

    @property
    def scorers(self) -> dict[str, Scorer]:
        """The scorers of all layers, by name."""
        return {name: scorer for layer in self.iterate_layers() for name, scorer in layer.define_scorers().items()}
