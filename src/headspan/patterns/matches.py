"""The objects that stand for one match and its nodes. They are built on demand from a search's arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headspan.columns import MISSING
from headspan.errors import format_unknown_name
from headspan.patterns.matcher import MatchArrays
from headspan.patterns.search_space import SearchSpace, to_word_label
from headspan.trees import Tree

_CHUNK_SIZE = 4096


class MatchedNode(NamedTuple):
    """A phrase, a tag or a word that a pattern found."""

    space: SearchSpace
    sentence_index: int
    node_index: int

    @property
    def number(self) -> int:
        """Its index in its tree's preorder, from 0, where words are nodes too."""
        return self.node_index - self.space.nodes.offsets.item(self.sentence_index)

    @property
    def subtree_index(self) -> int:
        """The index of `tree` among the `Tree.nodes()` of the whole sentence."""
        return self._source_node - self.space.trees.offsets.item(self.sentence_index)

    @property
    def label(self) -> str:
        """The label of a phrase, a tag, or the word itself."""
        return self.space.get_string(self.space.nodes.codes.item(self.node_index))

    @property
    def tree(self) -> Tree:
        """The subtree here. For a word, that is its preterminal."""
        return self.space.get_subtrees(self.sentence_index)[self.subtree_index]

    @property
    def is_word(self) -> bool:
        """Whether it is a word, and no phrase or tag."""
        return self.space.nodes.codes.item(self.node_index) >= self.space.nodes.first_word_code

    @property
    def start(self) -> int:
        """The index of its first word."""
        return self._count_words_before(self._source_node)

    @property
    def end(self) -> int:
        """The index after its last word."""
        return self._count_words_before(self._source_node + self.space.trees.sizes.item(self._source_node))

    @property
    def words(self) -> list[str]:
        """The words that it covers."""
        trees, first = self.space.trees, self._source_node
        return [to_word_label(word) for word in trees.words[first : first + trees.sizes[first]].to_list() if word]

    @property
    def confidence(self) -> float | None:
        """The parser's confidence in it, if it is a phrase of a parse."""
        confidences = self.space.trees.confidences
        return None if confidences is None else _to_optional(confidences.item(self._source_node))

    @property
    def _source_node(self) -> int:
        return int(self.space.source_nodes.item(self.node_index))

    def _count_words_before(self, source_node: int) -> int:
        trees = self.space.trees
        root: int = trees.offsets.item(self.sentence_index)
        return trees.leaf_offsets.item(source_node) - trees.leaf_offsets.item(root)

    def __repr__(self) -> str:
        return f"<{self.label} {' '.join(self.words)!r}, words {self.start}:{self.end}>"


@dataclass(frozen=True, slots=True, repr=False)
class Match:
    """One way in which a tree satisfies a pattern. `match["name"]` is a named node.

    Attributes:
        node: The node that the pattern's first description found.
        named: The nodes with names. One that is optional, or in another branch of a `|`, may be missing.
        confidence: That of the least certain phrase among all that the pattern found, named or not, or None.
    """

    node: MatchedNode
    named: dict[str, MatchedNode]
    confidence: float | None

    def __getitem__(self, name: str) -> MatchedNode:
        if name not in self.named:
            raise KeyError(format_unknown_name("matched node named", name, self.named))
        return self.named[name]

    def __repr__(self) -> str:
        return f"Match({', '.join([repr(self.node), *(f'{name}={node!r}' for name, node in self.named.items())])})"


def build_matches(space: SearchSpace, arrays: MatchArrays, names: Sequence[str]) -> Iterator[Match]:
    """Build the `Match` of each row of `arrays`, lazily. `names` are those of its columns after the first."""
    for start in range(0, len(arrays.nodes), _CHUNK_SIZE):
        nodes, confidences = arrays.nodes[start : start + _CHUNK_SIZE], arrays.confidences[start : start + _CHUNK_SIZE]
        sentence_indices = space.nodes.offsets.searchsorted(nodes[:, 0], "right") - 1
        for index, (first, *others), confidence in zip(
            sentence_indices.tolist(), nodes.tolist(), confidences.tolist(), strict=True
        ):
            named = {
                name: MatchedNode(space, index, node)
                for name, node in zip(names, others, strict=True)
                if node != MISSING
            }
            yield Match(MatchedNode(space, index, first), named, _to_optional(confidence))


def _to_optional(confidence: float) -> float | None:
    return None if math.isnan(confidence) else confidence
