"""Traces: the empty elements of trees, and the indices that link them to their antecedents."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headspan.caching import cached_property
from headspan.columns import MISSING, BoolArray, Int32Array, RaggedColumns, Selection, Strings, to_offsets
from headspan.errors import UsageError
from headspan.trees.annotated import GoldTraces
from headspan.trees.columns import TreeColumns
from headspan.trees.labels import EMPTY_TAG, LabelView, get_category, parse_label
from headspan.trees.scanner import scan_brackets
from headspan.trees.writers import format_brackets

Nodes = NDArray[np.integer]

_INDEXED_WORD = re.compile(r"(.+?)(?:-(\d+))?", re.DOTALL)
_KIND_SPELLINGS = {"*0*": "0"}  # as in CRAFT


@dataclass(frozen=True, eq=False)
class TraceColumns(RaggedColumns):
    """One row for each empty element. Positions and spans count only words, and labels have their function tags.

    Attributes:
        kinds: Its word without the index, such as `*T*`.
        labels: The label of the phrase directly above it. It is missing if that phrase has words.
        positions: The number of words before it.
        parents: The index in `Sentence.constituents` of the lowest phrase above it that has words, or `MISSING`.
        antecedent_labels: The label of its antecedent. This and the following columns are missing if it has none.
        antecedent_starts: The index of the antecedent's first word.
        antecedent_ends: The index after its last word, which equals the start if the antecedent is empty too.
        antecedents: Its index in `Sentence.constituents`. It is also missing for an empty antecedent, and for a tag.
    """

    kinds: Strings
    labels: Strings
    positions: Int32Array
    parents: Int32Array
    antecedent_labels: Strings
    antecedent_starts: Int32Array
    antecedent_ends: Int32Array
    antecedents: Int32Array


@dataclass(frozen=True, eq=False)
class TracedTrees:
    """Continuous trees with empty elements, in which links take the place of indices.

    Attributes:
        trees: The trees. The word of an empty element is its kind. An index that a label still has is ignored.
        is_empty: `[node_count]`. Whether the node is an empty element, or a phrase that has only those.
        antecedents: `[node_count]`. For an empty element, the node of its antecedent. Otherwise `MISSING`.

    Examples:
        >>> from headspan.trees import Tree, build_trees
        >>> tree = Tree.from_string("(S (NP-SBJ-7 (PRP It)) (VP-3 (VBN sold) (NP (-NONE- *-7))))")
        >>> traced = TracedTrees.from_indices(TreeColumns.from_trees([tree]))
        >>> print(*build_trees(traced.write_indices("function-tags"), "as-written"))
        (S (NP-SBJ-1 (PRP It)) (VP (VBN sold) (NP (-NONE- *-1))))
    """

    trees: TreeColumns
    is_empty: BoolArray
    antecedents: Int32Array

    @classmethod
    def from_indices(cls, trees: TreeColumns) -> Self:
        """Link each `-NONE-` leaf of `trees` to the nearest node of its tree that has its index, if there is one."""
        is_element = trees.is_leaf & trees.labels.apply(lambda label: get_category(label) == EMPTY_TAG)
        word_offsets = to_offsets(trees.is_leaf & ~is_element)
        is_empty = word_offsets[trees.ends] == word_offsets[:-1]
        elements = np.flatnonzero(is_element)
        antecedents = np.full(len(is_element), MISSING, np.int32)
        antecedents[elements] = _find_antecedents(trees, elements)
        words = _overwrite_strings(trees.words, elements, trees.words[elements].map(_get_kind))
        return cls(replace(trees, words=words), is_empty, antecedents)

    @classmethod
    def from_brackets(cls, texts: Iterable[str]) -> Self:
        """Read the results of `format_brackets`, of which "" is no tree.

        Raises:
            UsageError: A text is neither empty nor one tree on one line.
        """
        texts = list(texts)
        scan = scan_brackets("".join(f"{text}\n" for text in texts))
        if scan.error or (scan.trees.lengths > 0).tolist() != list(map(bool, texts)):
            raise UsageError('"tree_with_traces" is not exactly one well-formed tree in brackets')
        return cls.from_indices(scan.trees)

    @classmethod
    def from_plain_trees(cls, trees: TreeColumns) -> Self:
        """Wrap `trees`, whose leaves are all words, whatever their tags."""
        return cls(trees, np.zeros(len(trees.sizes), bool), np.full(len(trees.sizes), MISSING, np.int32))

    @cached_property
    def trace_counts(self) -> Int32Array:
        """`[sentence_count]`. The number of empty elements of each tree."""
        return self.trees.count_by_sentence(self.is_empty & self.trees.is_leaf)

    @cached_property
    def elements(self) -> NDArray[np.intp]:
        """The node of each empty element."""
        return np.flatnonzero(self.is_empty & self.trees.is_leaf)

    @cached_property
    def spans(self) -> tuple[Int32Array, Int32Array]:
        """The start and the end of each node, counted in the words of its sentence."""
        trees = self.trees
        word_offsets = to_offsets(trees.is_leaf & ~self.is_empty)
        first_words = np.repeat(word_offsets[trees.offsets[:-1]], trees.lengths)
        return word_offsets[:-1] - first_words, word_offsets[trees.ends] - first_words

    def __getitem__(self, sentences: Selection) -> "TracedTrees":
        nodes = _NodeIndices(self.trees.offsets, np.arange(len(self.is_empty)))[sentences].nodes
        antecedents = self.antecedents[nodes]
        shifted = np.where(antecedents == MISSING, MISSING, antecedents - nodes + np.arange(len(nodes)))
        return TracedTrees(self.trees[sentences], self.is_empty[nodes], shifted.astype(np.int32))

    def remove_traces(self) -> TreeColumns:
        """Return the trees without their empty nodes."""
        return self.trees.select_nodes(~self.is_empty)

    def copy_traces(self, plain_trees: TreeColumns) -> "TracedTrees":
        """Add these traces to other trees, which keep their own labels, heads and confidences.

        Args:
            plain_trees: A tree for each sentence. It gets no traces unless it has the shape that `remove_traces` gives.
        """
        if not self.is_empty.any():
            return TracedTrees.from_plain_trees(plain_trees)
        own_trees = self.remove_traces()
        is_same = own_trees.lengths == plain_trees.lengths
        compared = own_trees[is_same]
        is_same[is_same] = compared.count_by_sentence(compared.sizes != plain_trees[is_same].sizes) == 0
        source, is_copied = self[is_same], np.repeat(is_same, plain_trees.lengths)

        lengths = np.where(is_same, self.trees.lengths, plain_trees.lengths)
        source_nodes = np.flatnonzero(np.repeat(is_same, lengths))  # the new index of each node of `source`
        is_empty, antecedents = np.zeros(lengths.sum(), bool), np.full(lengths.sum(), MISSING, np.int32)
        is_empty[source_nodes] = source.is_empty
        antecedents[source_nodes] = _take_values(source_nodes, source.antecedents)
        rows, sizes = np.empty(len(is_empty), np.intp), np.empty(len(is_empty), np.int32)
        rows[~is_empty], rows[is_empty] = np.arange(len(is_copied)), len(is_copied) + np.flatnonzero(source.is_empty)
        sizes[~is_empty] = plain_trees.sizes
        sizes[source_nodes] = source.trees.sizes
        trees = TreeColumns.concatenate([plain_trees, source.trees]).select_rows(rows, to_offsets(lengths), sizes=sizes)
        return TracedTrees(trees, is_empty, antecedents)

    def write_indices(self, view: LabelView) -> TreeColumns:
        """Return the trees in the Penn style, for use in the view `as-written`.

        The antecedents of each tree are numbered from 1 in preorder, so each index has exactly one antecedent.

        Args:
            view: The form of the labels before their indices. Empty phrases have their function tags in every view.
        """
        trees, is_empty = self.trees, self.is_empty
        labels = _overwrite_strings(trees.view_labels(view), is_empty, trees.view_labels("function-tags")[is_empty])
        linked = np.flatnonzero(self.antecedents != MISSING)
        indexed, link_ranks = np.unique(self.antecedents[linked], return_inverse=True)
        ranks = np.arange(len(indexed)) - np.searchsorted(indexed, trees.offsets[trees.sentence_indices[indexed]])
        indices = Strings(ranks.astype(np.int32), [str(rank + 1) for rank in range(ranks.max(initial=-1) + 1)])
        return replace(
            trees,
            labels=_overwrite_strings(labels, indexed, labels[indexed].combine(indices, "{}-{}".format)),
            words=_overwrite_strings(
                trees.words, linked, trees.words[linked].combine(indices[link_ranks], "{}-{}".format)
            ),
        )

    def format_brackets(self) -> list[str]:
        """Format each tree on one line, with function tags, empty elements and indices."""
        return format_brackets(self.write_indices("function-tags"), "as-written")

    def list_traces(self) -> TraceColumns:
        """Describe each empty element. The root of each tree must be `TOP`, and have words."""
        trees, elements, (starts, ends) = self.trees, self.elements, self.spans
        labels, parents, antecedents = trees.view_labels("function-tags"), trees.parents[elements], self.antecedents
        is_constituent = ~(trees.is_leaf | self.is_empty) & (trees.parents != MISSING)
        counts = to_offsets(is_constituent)
        constituents = np.where(is_constituent, counts[:-1] - counts[trees.offsets[trees.sentence_indices]], MISSING)
        ancestors = parents
        while (is_empty := self.is_empty[ancestors]).any():
            ancestors = np.where(is_empty, trees.parents[ancestors], ancestors)
        antecedents = antecedents[elements]
        return TraceColumns(
            to_offsets(self.trace_counts),
            trees.words[elements],
            labels[parents].where(self.is_empty[parents]),
            starts[elements],
            constituents[ancestors].astype(np.int32),
            labels[antecedents].where(antecedents != MISSING),
            *(_take_values(column, antecedents) for column in (starts, ends, constituents)),
        )


def list_gold_traces(traced: TracedTrees) -> list[GoldTraces]:
    """Return each tree as a training annotation. `has_indices` says whether that tree itself has any."""
    has_indices = traced.trees.count_by_sentence(traced.antecedents != MISSING) > 0
    return list(map(GoldTraces, traced.format_brackets(), has_indices.tolist()))


def attach_traces(trees: TreeColumns, brackets: Sequence[str]) -> TracedTrees:
    """Add stored traces to trees.

    Args:
        trees: Trees without empty elements.
        brackets: For each sentence, its result of `TracedTrees.format_brackets`, or "" if it has no traces.

    Raises:
        UsageError: One of `brackets` is malformed, or has other phrases than its tree.
    """
    source = TracedTrees.from_brackets(brackets)
    if (source.trace_counts != (traced := source.copy_traces(trees)).trace_counts).any():
        raise UsageError('"tree_with_traces" has other phrases than "tree": one of them has been edited')
    return traced


def restore_traces(trees: TreeColumns, brackets: Sequence[str]) -> TreeColumns:
    """Return the trees of `attach_traces` as they are written, with their indices."""
    return attach_traces(trees, brackets).write_indices("as-written") if any(brackets) else trees


def insert_empty_nodes(trees: TreeColumns, forests: TreeColumns, parents: Nodes, next_nodes: Nodes) -> TracedTrees:
    """Add empty children to phrases. No empty element has an antecedent yet.

    Args:
        trees: Trees without empty elements.
        forests: For each insertion, the nodes of one or more empty subtrees, as if they were a sentence.
        parents: `[insertion_count]`. The phrase that gets the subtrees.
        next_nodes: `[insertion_count]`. The child before which they stand, or else the end of the phrase.
    """
    order = np.lexsort((-parents, next_nodes))  # the end of a phrase precedes the start of its next sister
    forests, parents, next_nodes, node_count = forests[order], parents[order], next_nodes[order], len(trees.sizes)
    added = to_offsets(np.bincount(parents, forests.lengths, node_count).astype(np.int32))
    sizes = np.concatenate([trees.sizes + added[trees.ends] - added[:-1], forests.sizes])
    new_rows = node_count + np.arange(len(forests.sizes))
    rows = np.insert(np.arange(node_count), np.repeat(next_nodes, forests.lengths), new_rows)
    offsets = trees.offsets + added[trees.offsets]
    merged = TreeColumns.concatenate([trees, forests]).select_rows(rows, offsets, sizes=sizes[rows])
    return TracedTrees(merged, rows >= node_count, np.full(len(rows), MISSING, np.int32))


@dataclass(frozen=True, eq=False)
class _NodeIndices(RaggedColumns):
    nodes: NDArray[np.intp]


def _get_kind(word: str) -> str:
    kind = _split_index(word)[0]
    return _KIND_SPELLINGS.get(kind, kind)


def _split_index(word: str) -> tuple[str, str | None]:
    match = _INDEXED_WORD.fullmatch(word)
    return (match[1], match[2]) if match else (word, None)


def _find_antecedents(trees: TreeColumns, elements: NDArray[np.intp]) -> Int32Array:
    """Return the node with the index of each of `elements`, or `MISSING`. Some gold trees use an index twice."""
    codes: dict[str | None, int] = {None: MISSING}
    element_codes = trees.words[elements].apply(lambda word: codes.setdefault(_split_index(word)[1], len(codes)), int)
    label_codes = trees.labels.apply(lambda label: codes.get(parse_label(label).coindex, MISSING), int)
    indexed, node_count = np.flatnonzero(label_codes != MISSING), len(label_codes)
    if not len(indexed):
        return np.full(len(elements), MISSING, np.int32)
    indexed = indexed[np.argsort(label_codes[indexed], kind="stable")]
    following = np.searchsorted(label_codes[indexed] * node_count + indexed, element_codes * node_count + elements)
    # The second preceding node stands in for an element's own phrase, which can't be its antecedent.
    neighbours = indexed.take(following[:, None] + [-1, -2, 0], mode="clip")
    is_valid = label_codes[neighbours] == element_codes[:, None]
    is_valid &= trees.sentence_indices[neighbours] == trees.sentence_indices[elements, None]
    is_valid &= (neighbours != trees.parents[elements, None]) | (trees.sizes[neighbours] > 2)
    best = np.where(is_valid, abs(neighbours - elements[:, None]), node_count).argmin(1)
    return np.where(is_valid.any(1), neighbours[np.arange(len(elements)), best], MISSING).astype(np.int32)


def _take_values(column: Nodes, nodes: Nodes) -> Int32Array:
    """Return `column[nodes]`, with `MISSING` for a node that is `MISSING`."""
    return np.append(column, MISSING)[nodes].astype(np.int32)


def _overwrite_strings(column: Strings, rows: Selection, values: Strings) -> Strings:
    """Return `column` with `values`, none of which is missing, in `rows`."""
    codes = column.codes.copy()
    codes[rows] = values.codes + len(column.vocabulary)
    return Strings(codes, [*column.vocabulary, *values.vocabulary])
