"""Universal Dependencies: each word's UPOS, head and relation, learned as in Dozat & Manning (2017)."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from headspan.columns import Strings
from headspan.layers.base import (
    DecodedBatch,
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    build_class_index,
    compute_cross_entropy,
    select_best_classes,
    stack_columns,
    to_tensor,
)
from headspan.trees import AnySentence

if TYPE_CHECKING:
    from torch import Tensor

ROOT, UNSPECIFIED = "root", "dep"
_UNKNOWN = -1


class UniversalDependencies(Layer, frozen=True):
    """The output layer for UD. `upos` may be empty. `relations` excludes `root`, which follows from the head."""

    name: ClassVar[str] = "ud"

    upos: tuple[str, ...]
    relations: tuple[str, ...]

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence]) -> Self | None:
        """Collect the UPOS tags and relations in `examples`. Return None if no example has dependencies."""
        if not (sentences := [example.ud for example in examples if example.ud]):
            return None
        upos = {tag for sentence in sentences for tag in sentence.upos if tag}
        relations = {
            relation
            for sentence in sentences
            for governor, relation in zip(sentence.governors, sentence.relations, strict=True)
            if relation and governor is not None
        }
        return cls(upos=tuple(sorted(upos)), relations=tuple(sorted(relations - {ROOT} or {UNSPECIFIED})))

    def merge_classes(self, other: Self) -> Self:
        upos, relations = {*self.upos, *other.upos}, {*self.relations, *other.relations}
        return type(self)(upos=tuple(sorted(upos)), relations=tuple(sorted(relations)))

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"UPOS": self.upos, "UD relations": sorted([ROOT, *self.relations])}

    def define_scorers(self) -> dict[str, Scorer]:
        tagger = {"upos": Scorer("word_classes", self.upos)} if self.upos else {}
        return tagger | {"ud_arcs": Scorer("arcs"), "relations": Scorer("arc_classes", self.relations)}

    @cached_property
    def _ids(self) -> tuple[dict[str | None, int], dict[str, int]]:
        return build_class_index(self.upos), build_class_index(self.relations)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int, int, int]]:
        """Return a row of (head, dependent, relation, UPOS) for each word. Words count from 1, and -1 is unknown."""
        tags, relations = self._ids
        return [
            (0 if governor is None else governor + 1, word, relations.get(relation, _UNKNOWN), tags.get(tag, _UNKNOWN))
            for word, (tag, governor, relation) in enumerate(zip(*example.ud or (), strict=True), 1)
        ]

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        sentences, dependents = to_tensor(targets[:, [0, 2]], scores.tables["ud_arcs"]).unbind(1)
        arcs = scores.tables["ud_arcs"][sentences, :, dependents]
        is_padding = np.arange(arcs.shape[1]) > np.take(scores.lengths, targets[:, :1])
        loss = compute_cross_entropy(arcs.masked_fill(to_tensor(is_padding, arcs), -np.inf), targets[:, 1]).sum()
        if len(labelled := targets[targets[:, 3] != _UNKNOWN]):
            loss = loss + compute_cross_entropy(scores.classify("relations", labelled[:, :3]), labelled[:, 3]).sum()
        if len(tagged := targets[targets[:, 4] != _UNKNOWN]):
            cells = to_tensor(tagged[:, [0, 2]] - [0, 1], arcs).unbind(1)
            loss = loss + compute_cross_entropy(scores.tables["upos"][cells], tagged[:, 4]).sum()
        return loss

    def decode(self, scores: NetworkScores[NDArray[np.float32]], parses: DecodedBatch) -> None:
        """Select the best arcs that are consistent with the phrases, and then the best relation of each arc."""
        from headspan.chart.pruning import find_governors

        arcs = scores.tables["ud_arcs"][parses.sentences].astype(np.float64)
        heads = find_governors(parses.forests, arcs, parses.lengths)[parses.word_mask]
        arc_rows = stack_columns(parses.word_sentences, heads, parses.word_positions + 1)
        relations = scores.classify("relations", arc_rows).argmax(1).astype(np.int32)
        relations[heads == 0] = len(self.relations)
        parses.token_columns["ud_heads"] = (heads - 1).astype(np.int32)
        parses.token_columns["deprels"] = Strings(relations, self._relation_names)
        if self.upos:
            parses.token_columns["upos"] = select_best_classes(scores.tables["upos"], self.upos, parses)

    @cached_property
    def _relation_names(self) -> tuple[str, ...]:
        return *self.relations, ROOT
