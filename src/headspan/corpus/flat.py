"""The fields of every `Sentence`, `Token` and `Constituent` of a corpus as flat arrays, which the writers read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from headspan.caching import cached_property
from headspan.columns import (
    MISSING,
    BoolArray,
    FloatArray,
    Int32Array,
    RaggedColumns,
    Strings,
    take_values,
    to_object_array,
    to_offsets,
)
from headspan.corpus.columns import Origin, TokenColumns
from headspan.corpus.traces import TraceAnnotation, build_trace_annotations
from headspan.trees import LabelView, TreeColumns, unescape
from headspan.trees.labels import parse_label
from headspan.trees.writers import format_brackets
from headspan.trees.writers.joining import join_items

if TYPE_CHECKING:
    from headspan.corpus.corpus import Corpus


@dataclass(frozen=True, eq=False)
class PhraseColumns(RaggedColumns):
    """One row for each phrase below `TOP`, in preorder. Indices count within the sentence.

    Attributes:
        nodes: The index of its node among all nodes of the trees.
        labels: Its label in the view.
        full_labels: Its label with its function tags.
        starts: The index of its first word.
        ends: The index after its last word.
        head_indices: The index of its head word. It is missing in a sentence without heads.
        parents: The index of the phrase above it. It is missing for a top phrase.
        confidences: A parser's confidence in it.
    """

    nodes: NDArray[np.intp]
    labels: Strings
    full_labels: Strings
    starts: Int32Array
    ends: Int32Array
    head_indices: Int32Array
    parents: Int32Array
    confidences: FloatArray


@dataclass(frozen=True, eq=False)
class FlatTrees:
    """The phrases, heads and brackets of trees. Each attribute is computed on first use.

    Attributes:
        columns: Continuous trees, each under one `TOP`.
        view: The form of the labels.
        keeps_tags: `[sentence_count]`, or one value for all. Whether the part-of-speech tags stay as they are written.
    """

    columns: TreeColumns
    view: LabelView = "bare"
    keeps_tags: BoolArray | bool = False

    @cached_property
    def viewed(self) -> TreeColumns:
        """The trees with the labels of the view."""
        trees = self.columns
        labels = trees.view_labels(self.view)
        if np.any(self.keeps_tags):
            keeps_tags = np.repeat(np.broadcast_to(self.keeps_tags, len(trees)), trees.lengths)
            labels = trees.labels.where(keeps_tags & trees.is_leaf, labels)
        return replace(trees, labels=labels)

    @cached_property
    def brackets(self) -> list[str]:
        """The brackets of each tree, or "" for a sentence without one."""
        return format_brackets(self.viewed, "as-written")

    @cached_property
    def has_heads(self) -> BoolArray:
        """`[sentence_count]`. Whether every phrase has a head child. An only child needs no mark, but for one word."""
        trees = self.columns
        is_unmarked = (trees.head_nodes == MISSING) & ~trees.is_leaf
        needs_mark = (trees.child_counts > 1) | np.repeat(trees.leaf_counts == 1, trees.lengths)
        return np.equal(trees.count_by_sentence(is_unmarked & needs_mark), 0) & (trees.lengths > 0)

    @cached_property
    def _spans(self) -> tuple[Int32Array, Int32Array]:
        return self.columns.compute_spans()

    @cached_property
    def _head_indices(self) -> Int32Array:
        """`[node_count]`. The index of each node's head word, or `MISSING` in a sentence without heads."""
        trees = self.columns
        first_children = np.arange(len(trees.sizes)) + (trees.sizes > 1)
        head_leaves = np.where(trees.head_nodes == MISSING, first_children, trees.head_nodes)
        while not np.array_equal(head_leaves, deeper := head_leaves[head_leaves]):
            head_leaves = deeper
        return np.where(np.repeat(self.has_heads, trees.lengths), self._spans[0][head_leaves], np.int32(MISSING))

    @cached_property
    def roots(self) -> Int32Array:
        """`[sentence_count]`. The index of the sentence's head word, or `MISSING`."""
        return take_values(self._head_indices, np.where(self.has_heads, self.columns.offsets[:-1], MISSING))

    @cached_property
    def governors(self) -> Int32Array:
        """`[leaf_count]`. The index of each word's governor, or `MISSING` for a root and in a tree without heads."""
        trees, heads = self.columns, self._head_indices
        dependents = np.flatnonzero((trees.parents != MISSING) & (heads != heads[trees.parents]))
        first_leaves = trees.leaf_offsets[dependents] - self._spans[0][dependents]
        governors = np.full(trees.leaf_offsets[-1], MISSING, np.int32)
        governors[first_leaves + heads[dependents]] = heads[trees.parents[dependents]]
        return governors

    @cached_property
    def phrases(self) -> PhraseColumns:
        """The phrases of each tree."""
        trees = self.columns
        is_phrase = ~trees.is_leaf & (trees.parents != MISSING)
        nodes, phrase_indices = np.flatnonzero(is_phrase), to_offsets(is_phrase)
        offsets, parents = phrase_indices[trees.offsets], trees.parents[nodes]
        parent_indices = phrase_indices[parents] - np.repeat(offsets[:-1], np.diff(offsets))
        return PhraseColumns(
            offsets,
            nodes,
            self.viewed.labels[nodes],
            trees.labels[nodes],
            self._spans[0][nodes],
            self._spans[1][nodes],
            self._head_indices[nodes],
            np.where(is_phrase[parents], parent_indices, np.int32(MISSING)),
            np.full(len(nodes), np.nan) if trees.confidences is None else trees.confidences[nodes],
        )

    @cached_property
    def partial_heads(self) -> dict[int, list[int | None]]:
        """The head child of `TOP` and of each phrase, by the index of each sentence in which only some are marked."""
        trees, head_children = self.columns, {}
        is_partial = ~self.has_heads & (trees.count_by_sentence(trees.head_nodes != MISSING) > 0)
        for index in np.flatnonzero(is_partial).tolist():
            rows = slice(*trees.offsets[index : index + 2])
            ranks = take_values(trees.ranks, trees.head_nodes[rows][~trees.is_leaf[rows]])
            head_children[index] = [None if rank == MISSING else rank for rank in ranks.tolist()]
        return head_children


@dataclass(frozen=True, eq=False)
class FlatCorpus:
    """The sentences of `corpus` with the labels of `view`. Each attribute is computed on first use.

    As in a `Sentence`, the tokens of a treebank's sentence are the leaves of its clean tree, separated by spaces.
    """

    corpus: Corpus
    view: LabelView = "bare"

    @cached_property
    def _own_tokens(self) -> TokenColumns:
        return TokenColumns.create_empty(len(self.corpus)) if self.corpus.tokens is None else self.corpus.tokens

    @cached_property
    def trees(self) -> FlatTrees:
        """The trees. A parse keeps the tags that its user gave, whereas a treebank's tags lose their suffixes."""
        trees, keeps_tags = self.corpus.continuous_trees, self._own_tokens.lengths > 0
        if keeps_tags.any() and (trees.is_leaf & trees.labels.apply(lambda label: parse_label(label).coindex)).any():
            keeps_tags &= [not (traces and traces.has_indexed_tag) for traces in self.trace_annotations]
        return FlatTrees(trees, self.view, keeps_tags)

    @cached_property
    def trace_annotations(self) -> list[TraceAnnotation | None]:
        """`Sentence.trace_annotation` of each sentence."""
        return build_trace_annotations(self.corpus.traced_trees)

    @cached_property
    def origins(self) -> list[Origin]:
        """The origin of each sentence, with exactly the corpus's `column_names` as its columns."""
        names = self.corpus.column_names
        return [
            origin._replace(columns={name: origin.columns.get(name) for name in names})
            if tuple(origin.columns) != names
            else origin
            for origin in self.corpus.origins
        ]

    @cached_property
    def has_only_leaves(self) -> BoolArray:
        """`[sentence_count]`. Whether the sentence has a tree, and no tokens of its own."""
        return np.equal(self._own_tokens.lengths, 0) & (self.trees.columns.lengths > 0)

    @cached_property
    def words(self) -> tuple[Strings, Int32Array]:
        """The `forms` and `offsets` of `tokens`."""
        tokens, trees = self._own_tokens, self.trees.columns
        if not self.has_only_leaves.any():
            return tokens.forms, tokens.offsets
        leaves = trees.words[trees.is_leaf & np.repeat(self.has_only_leaves, trees.lengths)].map(unescape)
        lengths = np.where(self.has_only_leaves, trees.leaf_counts, tokens.lengths)
        is_leaf = np.repeat(self.has_only_leaves, lengths)
        forms = leaves.take(index_rows(is_leaf)).where(is_leaf, tokens.forms.take(index_rows(~is_leaf)))
        return forms, to_offsets(lengths)

    @cached_property
    def _own_rows(self) -> Int32Array:
        """`[token_count]`. The index of each token in `corpus.tokens`, or `MISSING` for a treebank's leaf."""
        return index_rows(np.repeat(~self.has_only_leaves, np.diff(self.words[1])))

    @cached_property
    def tokens(self) -> TokenColumns:
        """The form and the character offsets of each token."""
        (forms, offsets), rows = self.words, self._own_rows
        starts, ends = take_values(self._own_tokens.start_chars, rows), take_values(self._own_tokens.end_chars, rows)
        if (is_leaf := rows == MISSING).any():
            lengths = forms.apply(len, np.int64)
            bounds = np.append(0, np.cumsum(lengths + 1))
            leaf_starts = bounds[:-1] - np.repeat(bounds[offsets[:-1]], np.diff(offsets))
            starts, ends = np.where(is_leaf, leaf_starts, starts), np.where(is_leaf, leaf_starts + lengths, ends)
        return TokenColumns(offsets, forms, starts, ends)

    def get_layer(self, name: Literal["upos", "deprels", "lemmas", "features"]) -> Strings:
        """Return `[token_count]`, the column `name` of `TokenColumns`, which may be missing throughout."""
        column: Strings | None = getattr(self._own_tokens, name)
        return Strings.repeat(None, len(self._own_rows)) if column is None else column.take(self._own_rows)

    @cached_property
    def ud_heads(self) -> Int32Array:
        """`[token_count]`. `Token.ud_head`."""
        heads, rows = self._own_tokens.ud_heads, self._own_rows
        return np.full_like(rows, MISSING) if heads is None else take_values(heads, rows)

    @cached_property
    def texts(self) -> list[str]:
        """The text of each sentence."""
        texts = to_object_array(self.corpus.sentences.list_values("texts", ""))
        if (is_joined := self._own_tokens.lengths == 0).any():
            forms, offsets = self.words
            lengths = np.diff(offsets)
            words = forms[np.repeat(is_joined, lengths)]
            texts[is_joined] = to_object_array(join_items([words], to_offsets(lengths[is_joined]), " "))
        return list(texts)

    @cached_property
    def start_chars(self) -> NDArray[np.int64]:
        """`[sentence_count]`. The offset of each sentence's first token, or 0 if it has none."""
        tokens = self.tokens
        return take_values(tokens.start_chars, np.where(tokens.lengths > 0, tokens.offsets[:-1], MISSING)).clip(0)

    @cached_property
    def _leaf_indices(self) -> Int32Array:
        """`[token_count]`. The index of each token among all leaves, or `MISSING` in a sentence without a tree."""
        return index_rows(np.repeat(self.trees.columns.lengths > 0, np.diff(self.words[1])))

    @cached_property
    def tags(self) -> Strings:
        """`[token_count]`. `Token.tag`."""
        return self.trees.viewed.labels[self.trees.columns.is_leaf].take(self._leaf_indices)

    @cached_property
    def derived_governors(self) -> Int32Array:
        """`[token_count]`. The governors that follow from the heads of the phrases."""
        return take_values(self.trees.governors, self._leaf_indices)

    @cached_property
    def governors(self) -> Int32Array:
        """`[token_count]`. `Token.head`, which within a flat phrase may differ from `derived_governors`."""
        if self._own_tokens.heads is None:
            return self.derived_governors
        heads = take_values(self._own_tokens.heads, self._own_rows)
        has_own_heads = self.tokens.count_by_sentence(heads != MISSING) > 0
        return np.where(np.repeat(has_own_heads, self.tokens.lengths), heads, self.derived_governors)

    @cached_property
    def phrase_offsets(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each is `[phrase_count]`. `Constituent.start_char` and `Constituent.end_char`."""
        phrases, tokens = self.trees.phrases, self.tokens
        first_tokens = tokens.offsets[phrases.sentence_indices]
        return tokens.start_chars[first_tokens + phrases.starts], tokens.end_chars[first_tokens + phrases.ends - 1]

    @cached_property
    def phrase_texts(self) -> list[str]:
        """`Constituent.text` of each phrase."""
        sentences = self.trees.phrases.sentence_indices
        starts, ends = ((offsets - self.start_chars[sentences]).tolist() for offsets in self.phrase_offsets)
        return list(map(str.__getitem__, to_object_array(self.texts)[sentences], map(slice, starts, ends)))

    @cached_property
    def head_tokens(self) -> NDArray[np.integer]:
        """`[phrase_count]`. The index of each phrase's head word among all tokens, or `MISSING`."""
        heads, first_tokens = self.trees.phrases.head_indices, self.tokens.offsets[self.trees.phrases.sentence_indices]
        return np.where(heads == MISSING, MISSING, first_tokens + heads)


def index_rows(mask: BoolArray) -> Int32Array:
    """Return for each row of `mask` its index among the true rows, or `MISSING` if it is false."""
    return np.where(mask, to_offsets(mask)[:-1], np.int32(MISSING))
