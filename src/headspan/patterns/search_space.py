"""Trees as patterns see them: a word is a node below its tag, and labels are in one view."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from headspan.caching import cached_property
from headspan.columns import MISSING, BoolArray, FloatArray, Int32Array
from headspan.errors import UsageError
from headspan.heads import HeadFinder, LocalFinder, rules
from headspan.heads.columns import find_head_nodes
from headspan.kernels import lazy_kernel
from headspan.trees import LabelView, Tree, TreeColumns, build_trees, get_function_tags
from headspan.trees.escapes import NO_BREAK_SPACE, escape
from headspan.trees.penn_tags import LanguageError, find_non_penn_trees

STORED_HEADS = "stored"
HeadSource = HeadFinder | str | None
"""The heads that `<#` follows: a finder, a bundled rule set's name, or `STORED_HEADS`.

None means Collins's rules on Penn-style trees, and the stored heads on others.
"""

_CHARACTERS = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*", NO_BREAK_SPACE: " "}
_ESCAPED = re.compile("|".join(map(re.escape, _CHARACTERS)))
_MAX_TAGS_SHOWN = 6


class NodeArrays(NamedTuple):
    """The matcher's input. The arrays but `offsets` are `[node_count]`, in preorder and including words.

    Attributes:
        codes: The index of each node's label or word, for `SearchSpace.get_string`.
        parents: The index of its parent, or `MISSING`.
        ends: The index after its last descendant.
        heads: The index of its head child, or `MISSING`. It is empty if the pattern follows no heads.
        confidences: Its confidence, or NaN. It is empty if the trees have none, or the search needs none.
        offsets: `[sentence_count + 1]`. The index of each tree's root.
        first_word_code: The codes below this are labels, and the others words.
    """

    codes: Int32Array
    parents: Int32Array
    ends: Int32Array
    heads: Int32Array
    confidences: FloatArray
    offsets: Int32Array
    first_word_code: int


@cache
def load_rules(name: str) -> LocalFinder:
    """Return the bundled rule set with this `name`, which keeps its choices from one batch to the next."""
    return rules(name)


def to_word_label(word: str) -> str:
    """Return `word` as Tregex's reader gives it, whether it comes from brackets or from raw text."""
    return word if word.isalnum() else _ESCAPED.sub(lambda match: _CHARACTERS[match[0]], escape(word))


class SearchSpace:
    """Continuous trees that are prepared for any number of searches, and that refuse those which they can't answer.

    Args:
        trees: The trees.
        view: The form in which patterns see the labels.
        locate: Names the sentence with an index, for error messages.
        lacks_function_tags: `[sentence_count]`. Whether each tree's source has no function tags at all.
        lacks_heads: `[sentence_count]`. Whether each tree's source marks no heads at all.
        objects: The `Tree` of each sentence, if the caller has them already.
    """

    def __init__(
        self,
        trees: TreeColumns,
        view: LabelView,
        *,
        locate: Callable[[int], str] | None = None,
        lacks_function_tags: BoolArray | None = None,
        lacks_heads: BoolArray | None = None,
        objects: Sequence[Tree] | None = None,
    ) -> None:
        self.trees, self.view, self.labels = trees, view, trees.view_labels(view)
        self._locate, self._lacks_function_tags, self._lacks_heads = locate, lacks_function_tags, lacks_heads
        self._objects, self._heads = objects, dict[HeadSource, Int32Array]()
        self._last_subtrees: tuple[int, list[Tree]] = MISSING, []
        self.string_count = len(self.labels.vocabulary) + len(trees.words.vocabulary)

        leaf_offsets, first_word_code = trees.leaf_offsets, len(self.labels.vocabulary)
        columns = np.empty((4, len(trees.sizes) + leaf_offsets[-1] + 1), np.int32)
        scratch = np.zeros((2, len(leaf_offsets)), np.int32)
        _insert_words(
            trees.sizes, self.labels.codes, trees.words.codes, leaf_offsets, first_word_code, scratch, columns
        )
        codes, parents, ends, self.source_nodes = columns[:, :-1]
        offsets = trees.offsets + leaf_offsets[trees.offsets]
        self.nodes = NodeArrays(codes, parents, ends, np.empty(0, np.int32), np.empty(0), offsets, first_word_code)

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], *, include_functions: bool, is_treebank: bool = False) -> Self:
        """Prepare `Tree` objects as they are, without cleaning.

        Args:
            trees: The trees.
            include_functions: Whether patterns see the function tags beside a label as part of it.
            is_treebank: Whether the trees are a whole source, so that it lacks function tags if none of them has one.
        """
        columns = TreeColumns.from_trees(trees, include_functions=include_functions)
        lacks_function_tags, lacks_heads = find_missing_layers(columns)
        return cls(
            columns,
            "as-written",
            lacks_function_tags=lacks_function_tags if is_treebank else None,
            lacks_heads=lacks_heads,
            objects=trees,
        )

    def get_string(self, code: int) -> str:
        """Return the label or word that has `code`."""
        word_code = code - self.nodes.first_word_code
        return self.labels.vocabulary[code] if word_code < 0 else to_word_label(self.trees.words.vocabulary[word_code])

    def find_words_by_prefix(self, prefixes: Iterable[str]) -> list[int]:
        """Return the codes of a superset of the words that start with one of `prefixes`, by their first characters."""
        is_candidate = np.zeros(len(self._initials), bool)
        for initial in {prefix[0] for prefix in prefixes} | {"\\"}:  # a backslash may hide the first character
            is_candidate |= self._initials == ord(initial)
        return (np.flatnonzero(is_candidate) + self.nodes.first_word_code).tolist()

    @cached_property
    def _initials(self) -> NDArray[np.uint32]:
        return np.array(self.trees.words.vocabulary, "U1").view(np.uint32)

    def list_words(self, codes: Iterable[int]) -> Iterable[str]:
        """Return `get_string` of each of the words' `codes`."""
        vocabulary, first_code = self.trees.words.vocabulary, self.nodes.first_word_code
        return map(to_word_label, [vocabulary[code - first_code] for code in codes])

    def list_used_labels(self) -> list[str]:
        """Return the labels that some node has. A vocabulary may hold others too."""
        return list(compress(self.labels.vocabulary, self._is_code_used[: self.nodes.first_word_code].tolist()))

    def list_used_words(self, prefixes: Iterable[str] | None = None) -> Iterable[str]:
        """Return the words that some node has, or with `prefixes` those of them that `find_words_by_prefix` selects."""
        all_codes = np.arange(self.nodes.first_word_code, self.string_count)
        codes = all_codes if prefixes is None else np.array(self.find_words_by_prefix(prefixes), np.intp)
        return self.list_words(codes[self._is_code_used[codes]].tolist())

    @cached_property
    def _is_code_used(self) -> BoolArray:
        is_used = np.zeros(self.string_count, bool)
        is_used[self.nodes.codes] = True
        return is_used

    def get_sentence_index(self, node: int) -> int:
        """Return the index of the sentence that has `node`."""
        return int(self.nodes.offsets.searchsorted(np.int32(node), "right")) - 1

    def get_subtrees(self, sentence_index: int) -> list[Tree]:
        """Return the nodes of a sentence's `Tree` in preorder."""
        last_index, subtrees = self._last_subtrees
        if last_index != sentence_index:
            rows = slice(sentence_index, sentence_index + 1)
            [tree] = self._objects[rows] if self._objects else self._build_trees(self.trees[rows])
            self._last_subtrees = sentence_index, (subtrees := list(tree.nodes()) if tree else [])
        return subtrees

    def _build_trees(self, trees: TreeColumns) -> list[Tree | None]:
        """A parse keeps its function tags beside its labels, where pictures show them. A treebank's are dropped."""
        is_parse = trees.confidences is not None and not np.isnan(trees.confidences).all()
        return build_trees(trees if is_parse else replace(trees, labels=trees.view_labels(self.view)), self.view)

    def format_error(self, sentence_index: int, message: str) -> str:
        """Put the location of a sentence before `message`."""
        return f"{self._locate(int(sentence_index))}: {message}" if self._locate else message

    def require_english(self, purpose: str) -> None:
        """Raise a `LanguageError` if a tree lacks the Penn Treebank's tags, which the rules of `purpose` need."""
        for index in np.flatnonzero(self._is_non_penn)[:1]:
            tree = self.trees[index : index + 1]
            tags = " ".join(list(dict.fromkeys(tree.labels[tree.is_leaf].to_list()))[:_MAX_TAGS_SHOWN])
            message = f"{purpose} is for English alone, with Penn Treebank tags, and this tree has {tags}"
            raise LanguageError(self.format_error(index, message))

    def require_function_tags(self) -> None:
        """Raise a `UsageError` if a tree comes from a source without function tags."""
        self._refuse_trees(
            self._lacks_function_tags,
            "the pattern needs function tags, such as NP-SBJ, and these trees have none; search the text itself, or "
            "store its parses as .parquet, or as brackets with --keep-function-tags",
        )

    def require_confidences(self) -> None:
        """Raise a `UsageError` if a tree has phrases, and no confidence in any."""
        self._refuse_trees(
            ~self._has_confidences & (self.trees.lengths > self.trees.leaf_counts + 1),
            "min_confidence (--min-confidence in a command) needs confidences, and these trees have no confidences; "
            "search the text itself, or store its parses as .parquet",
        )

    @cached_property
    def confidences(self) -> FloatArray:
        """`NodeArrays.confidences`."""
        return np.empty(0) if self.trees.confidences is None else self.trees.confidences.take(self.source_nodes)

    def get_heads(self, source: HeadSource) -> Int32Array:
        """Return `NodeArrays.heads` for the heads from `source`.

        Raises:
            UsageError: A tree's stored heads are needed, and its source has none.
        """
        if source not in self._heads:
            head_nodes = self._find_head_nodes(source)
            head_nodes = np.where(head_nodes == MISSING, MISSING, head_nodes + self.trees.leaf_offsets[head_nodes])
            self._heads[source] = head_nodes.take(self.source_nodes)
        return self._heads[source]

    def _find_head_nodes(self, source: HeadSource) -> Int32Array:
        trees = self.trees
        if source is not None and source != STORED_HEADS:
            return find_head_nodes(trees, load_rules(source) if isinstance(source, str) else source, self.view)
        uses_stored = self._is_non_penn if source is None else np.ones(len(trees), bool)
        if not uses_stored.any():
            return find_head_nodes(trees, load_rules("collins"), self.view)
        lacks_heads = self._has_confidences & (trees.count_by_sentence(trees.is_head) == 0)  # a model without heads
        lacks_heads |= False if self._lacks_heads is None else self._lacks_heads
        self._refuse_trees(
            uses_stored & lacks_heads & (trees.leaf_counts > 1),
            "the pattern has a head relation, and these trees have no stored heads; name rules for their labels with "
            "--heads, or store parses as .parquet, or as brackets with --mark-heads",
        )
        if uses_stored.all():
            return trees.head_nodes
        by_rules = find_head_nodes(trees, load_rules("collins"), self.view)
        return np.where(uses_stored[trees.sentence_indices], trees.head_nodes, by_rules)

    @cached_property
    def _is_non_penn(self) -> BoolArray:
        return find_non_penn_trees(self.trees)

    @cached_property
    def _has_confidences(self) -> BoolArray:
        if self.trees.confidences is None:
            return np.zeros(len(self.trees), bool)
        return self.trees.count_by_sentence(~np.isnan(self.trees.confidences)) > 0

    def _refuse_trees(self, mask: BoolArray | None, message: str) -> None:
        if mask is not None and len(indices := np.flatnonzero(mask & (self.trees.lengths > 0))):
            raise UsageError(self.format_error(indices[0], message))


def find_missing_layers(trees: TreeColumns) -> tuple[BoolArray, BoolArray]:
    """Return `lacks_function_tags` and `lacks_heads`, each `[sentence_count]`, for `trees` that are a whole source.

    A parser's output lacks no function tags, even if these sentences happen to have none.
    """
    has_function_tags = trees.confidences is not None or (trees.labels.apply(get_function_tags) & ~trees.is_leaf).any()
    return np.full(len(trees), not has_function_tags), np.full(len(trees), not trees.is_head.any())


@lazy_kernel
def _insert_words(
    sizes: Int32Array,
    label_codes: Int32Array,
    word_codes: Int32Array,
    leaf_offsets: Int32Array,
    first_word_code: int,
    scratch: Int32Array,
    columns: Int32Array,
) -> None:
    """Write each node's code, parent, end and row in `TreeColumns` into the four `columns`. A word has its tag's row.

    The loop has no branch, as the shape of a tree is unpredictable. So it writes a word after every node, which the
    next node overwrites unless this one is a leaf. `scratch` starts as zeros.
    """
    code, parent, end, row = 0, 1, 2, 3
    ending_count, ancestor, depth = 0, 1, 0  # rows of `scratch`: the subtrees that end at a node, and a stack
    scratch[ancestor, 0] = MISSING
    for source in range(len(sizes)):
        node, source_end = source + leaf_offsets[source], source + sizes[source]
        depth += 1 - scratch[ending_count, source]
        scratch[ending_count, source_end] += 1
        scratch[ancestor, depth] = node
        columns[code, node], columns[code, node + 1] = label_codes[source], first_word_code + word_codes[source]
        columns[parent, node], columns[parent, node + 1] = scratch[ancestor, depth - 1], node
        columns[end, node], columns[end, node + 1] = source_end + leaf_offsets[source_end], node + 2
        columns[row, node] = columns[row, node + 1] = source
