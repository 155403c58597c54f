"""The matches of a pattern in a corpus: arrays, from which a `Hit` is built on demand."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from headspan import drawing
from headspan.caching import cached_property
from headspan.columns import Int32Array
from headspan.corpus.columns import Origin, SentenceColumns, TokenColumns, prefix_column_names
from headspan.corpus.sentence import Sentence
from headspan.patterns import Match, MatchedNode
from headspan.patterns.matcher import MatchArrays
from headspan.patterns.matches import build_matches
from headspan.patterns.search_space import SearchSpace
from headspan.trees import unescape

if TYPE_CHECKING:
    from arro3.core import Table

HIT_COLUMNS = ("file", "id", "sentence", "label", "before", "match", "after", "start_char", "end_char", "confidence")
COUNT_COLUMNS = ("matches", "sentences", "words", "per_1000_words", "failed")

_CHUNK_SIZE = 1024  # matches whose sentences are built together


@dataclass(frozen=True, slots=True)
class Hit:
    """A match with its sentence.

    Attributes:
        origin: The sentence's file, id, number and columns.
        sentence: Its text and its words' offsets, without the tree. A treebank's text is its words, joined by spaces.
        match: The nodes.
    """

    origin: Origin
    sentence: Sentence
    match: Match

    def characters(self, node: MatchedNode) -> tuple[int, int]:
        """Return where `node` starts and ends in its file, or in its cell of a table."""
        offsets, start, end = self.sentence.offsets, node.start, node.end
        return (offsets[start][0], offsets[end - 1][1]) if start < end else (0, 0)

    def context(self, node: MatchedNode | None = None) -> tuple[str, str, str]:
        """Return the sentence's text before, in and after `node`, which is by default the match's first."""
        text, first_char = self.sentence.text, self.sentence.start_char
        start, end = (offset - first_char for offset in self.characters(node or self.match.node))
        return text[:start], text[start:end], text[end:]

    def text(self, name: str | None = None) -> str | None:
        """Return the words of the match, or of the node with `name`. None if this match lacks that node."""
        node = self.match.node if name is None else self.match.named.get(name)
        return node and self.context(node)[1]

    def figure(self) -> drawing.Figure:
        """Return the whole tree with the match highlighted, for `headspan.drawing`."""
        node, names = self.match.node, {node.subtree_index: name for name, node in self.match.named.items()}
        root = node.space.get_subtrees(node.sentence_index)[0]
        return drawing.Figure(root, node.subtree_index, names, self.origin.format_location())

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON. Its `columns` are the other cells of a table's row."""
        return {
            "file": self.origin.file,
            "id": self.origin.id,
            "sentence": self.origin.number,
            **self._describe_node(self.match.node),
            "confidence": self.match.confidence,
            "named": {name: self._describe_node(node) for name, node in self.match.named.items()},
            "sentence_text": self.sentence.text,
            "columns": dict(self.origin.columns),
        }

    def to_row(self, names: tuple[str, ...], column_names: tuple[str, ...]) -> list[object]:
        """Return the cells under `list_table_header(names, column_names)`."""
        origin, node, confidence = self.origin, self.match.node, self.match.confidence
        cells = [origin.file, to_cell(origin.id), origin.number, node.label, *self.context(), *self.characters(node)]
        input_cells = (to_cell(origin.columns.get(name)) for name in column_names)
        return [*cells, confidence and round(confidence, 4), *map(self.text, names), *input_cells]

    def _describe_node(self, node: MatchedNode) -> dict[str, Any]:
        start_char, end_char = self.characters(node)
        return {
            "label": node.label,
            "text": self.context(node)[1],
            "start": node.start,
            "end": node.end,
            "start_char": start_char,
            "end_char": end_char,
            "tree": str(node.tree),
            "confidence": node.confidence,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """The result of `Corpus.search`: a sequence of `Hit` objects, in the order of the corpus.

    `len` counts the matches, an index or an iteration builds hits, and a slice gives fewer `Matches`.

    Attributes:
        names: The names that the pattern gives to nodes.
    """

    names: tuple[str, ...]
    _arrays: MatchArrays
    _space: SearchSpace
    _sentences: SentenceColumns
    _tokens: TokenColumns | None
    _column_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self._arrays.nodes)

    @overload
    def __getitem__(self, key: slice) -> Matches: ...
    @overload
    def __getitem__(self, key: int) -> Hit: ...
    def __getitem__(self, key: slice | int) -> Matches | Hit:
        if not isinstance(key, slice):
            index = range(len(self))[key]
            return next(iter(self[index : index + 1]))
        arrays = self._arrays._replace(nodes=self._arrays.nodes[key], confidences=self._arrays.confidences[key])
        return replace(self, _arrays=arrays)

    def __iter__(self) -> Iterator[Hit]:
        for start in range(0, len(self), _CHUNK_SIZE):
            chunk = self[start : start + _CHUNK_SIZE]
            indices = np.unique(chunk.sentence_indices)
            contexts = dict(zip(indices.tolist(), self._build_contexts(indices), strict=True))
            for match in build_matches(self._space, chunk._arrays, self.names):
                origin, sentence = contexts[match.node.sentence_index]
                yield Hit(origin, sentence, match)

    def __repr__(self) -> str:
        return f"<{len(self):,} matches>"

    @cached_property
    def sentence_indices(self) -> Int32Array:
        """`[match_count]`. The index in the corpus of each match's sentence."""
        return (self._space.nodes.offsets.searchsorted(self._arrays.nodes[:, 0], "right") - 1).astype(np.int32)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names of the input's own columns, with `input_` before any that a table of results has a use for."""
        return tuple(self._renamed_columns.values())

    def to_arrow(self) -> Table:
        """Return an Arrow table with a row for each match, and the columns of `search --format csv`."""
        from headspan.corpus.arrow.arrays import build_row_table

        rows = (hit.to_row(self.names, self.column_names) for hit in self)
        return build_row_table(list_table_header(self.names, self.column_names), rows)

    @cached_property
    def _renamed_columns(self) -> dict[str, str]:
        return prefix_column_names(self._column_names, list_reserved_names(self.names))

    def _build_contexts(self, indices: Int32Array) -> Iterator[tuple[Origin, Sentence]]:
        sentences, trees = self._sentences[indices], self._space.trees[indices]
        token_fields = [{}] * len(indices) if self._tokens is None else self._tokens[indices].list_fields()
        leaves = trees.words[trees.is_leaf].map(unescape).to_list()
        bounds, renamed = trees.leaf_offsets[trees.offsets].tolist(), self._renamed_columns
        rows = zip(sentences.list_origins(), sentences.list_values("texts", ""), token_fields, strict=True)
        for index, (origin, text, fields) in enumerate(rows):
            if origin.columns:
                origin = origin._replace(
                    columns={renamed.get(name, name): cell for name, cell in origin.columns.items()}
                )
            yield origin, Sentence(text=text, **fields or {"words": tuple(leaves[bounds[index] : bounds[index + 1]])})


def list_reserved_names(names: tuple[str, ...]) -> list[str]:
    """Return the column names that the results of a pattern with these node `names` use."""
    return [*list_table_header(names, ()), *names, *COUNT_COLUMNS]


def list_table_header(names: tuple[str, ...], column_names: tuple[str, ...]) -> list[str]:
    """Return the header of a table of hits, with a column for each of the nodes' `names` and the input's columns."""
    return [*HIT_COLUMNS, *(f"node_{name}" if name in HIT_COLUMNS else name for name in names), *column_names]


def to_cell(value: object) -> object:
    """Return an id or a column's value as a table shows it: a list or an object from JSON becomes text."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
