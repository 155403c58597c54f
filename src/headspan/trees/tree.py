"""The immutable tree. All traversals are iterative, so a tree's depth is not bounded by the recursion limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from headspan.errors import FileError, UsageError
from headspan.files import batch_items
from headspan.trees.brackets import TreeText, find_trees
from headspan.trees.columns import TreeColumns
from headspan.trees.escapes import escape
from headspan.trees.labels import GROUP_PREFIX, HEAD_MARK, ROOT_LABEL, LabelView
from headspan.trees.scanner import scan_brackets

Span = tuple[int, int]
Chain = tuple[str, ...]
"""The labels of all the phrases over one span, outermost first. A span that is not a phrase has the empty chain."""

_Result = TypeVar("_Result")
_TREES_PER_SCAN = 200


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class Tree:
    """A phrase over its `children`, or a preterminal: a part-of-speech tag over a `word`.

    Two trees are equal if they have the same labels, words and structure. The other fields are not compared.

    Args:
        label: The phrase label or the part-of-speech tag.
        children: A phrase's children, from left to right.
        word: A preterminal's word. None for a phrase.
        head_child: The index of the head in `children`, if it is known.
        confidence: A parser's probability that the phrase is correct.
        functions: The function tags that are stored separately from `label`, such as `("SBJ",)`.

    Raises:
        UsageError: `word` is empty, both `word` and `children` are passed, or `head_child` is out of range.

    Examples:
        >>> tree = Tree("NP", (Tree("DT", word="the"), Tree("NN", word="dog")), head_child=1)
        >>> str(tree), tree.leaves()
        ('(NP (DT the) (NN dog))', ['the', 'dog'])
    """

    label: str
    children: tuple[Tree, ...]
    word: str | None
    head_child: int | None
    confidence: float | None
    functions: tuple[str, ...]

    def __init__(
        self,
        label: str,
        children: Iterable[Tree] = (),
        word: str | None = None,
        head_child: int | None = None,
        confidence: float | None = None,
        functions: tuple[str, ...] = (),
    ) -> None:
        children = tuple(children)
        if word is not None and (children or not word):
            raise UsageError(
                f"the preterminal {label!r} has word={word!r} and {len(children)} children; "
                "expected a word that is not empty, and no children"
            )
        if head_child is not None and not 0 <= head_child < len(children):
            raise UsageError(
                f"the phrase {label!r} has head_child={head_child}; expected an index in range({len(children)})"
            )
        # The slot descriptors are twice as fast as a frozen dataclass's __init__, and every transform creates nodes.
        _set_label(self, label)
        _set_children(self, children)
        _set_word(self, word)
        _set_head_child(self, head_child)
        _set_confidence(self, confidence)
        _set_functions(self, functions)

    @staticmethod
    def from_string(text: str) -> Tree:
        """Read one tree in bracket notation, without cleaning its labels or empty elements.

        Args:
            text: The tree, on one line or several.

        Returns:
            The tree.

        Raises:
            HeadspanError: `text` is malformed, or does not contain exactly one tree.
        """
        lines = text.removeprefix("\ufeff").split("\n")
        trees = [tree for _, tree in read_brackets(lines, "the string") if tree is not None]
        if len(trees) != 1:
            raise UsageError(f"the string contains {len(trees)} trees; expected exactly one")
        return trees[0]

    @property
    def is_preterminal(self) -> bool:
        """Whether this is a part-of-speech tag over a word."""
        return self.word is not None

    @property
    def full_label(self) -> str:
        """The label followed by the `functions`, as in `NP-SBJ`."""
        return "-".join((self.label, *self.functions))

    @property
    def is_wrapper(self) -> bool:
        """Whether this is the `TOP` node at the root of a tree, which does not count as a phrase."""
        return self.label == ROOT_LABEL and self.word is None

    def nodes(self) -> Iterator[Tree]:
        """Traverse the tree in preorder.

        Yields:
            Every node, including this one: parents before children, and from left to right.
        """
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children[::-1]

    def preterminals(self) -> list[Tree]:
        """Collect the preterminals.

        Returns:
            The nodes that have a word, from left to right.
        """
        preterminals, stack = [], [self]
        while stack:
            if (node := stack.pop()).word is None:
                stack += node.children[::-1]
            else:
                preterminals.append(node)
        return preterminals

    def leaves(self) -> list[str]:
        """Collect the words.

        Returns:
            The word of each preterminal, from left to right.
        """
        return [node.word for node in self.preterminals() if node.word]

    def tags(self) -> list[str]:
        """Collect the part-of-speech tags.

        Returns:
            The label of each preterminal, from left to right.
        """
        return [node.label for node in self.preterminals()]

    def fold(self, combine: Callable[[Tree, list[_Result]], _Result]) -> _Result:
        """Reduce the tree to one value, visiting children before parents and from left to right.

        Args:
            combine: Called with each node and the list of its children's results, which is empty for a preterminal.

        Returns:
            The result of `combine` for this node.
        """
        return self._fold_nodes(combine, keep_leaves=False)

    def rebuild(self, combine: Callable[[Tree, list[Tree]], Tree]) -> Tree:
        """Build a new tree over the same preterminals, bottom-up.

        Args:
            combine: Called with each phrase and its rebuilt children. It returns the phrase's replacement.

        Returns:
            The replacement of this node, or this node itself if it has no children.
        """
        return self._fold_nodes(combine, keep_leaves=True) if self.children else self

    def _fold_nodes(self, combine: Callable[[Tree, list[Any]], _Result], *, keep_leaves: bool) -> _Result:
        node, children, results = self, iter(self.children), list[Any]()
        ancestors = []
        while True:
            for child in children:
                if child.children:
                    ancestors.append((node, children, results))
                    node, children, results = child, iter(child.children), []
                    break
                results.append(child if keep_leaves else combine(child, []))
            else:
                result = combine(node, results)
                if not ancestors:
                    return result
                node, children, results = ancestors.pop()
                results.append(result)

    def with_heads(self, choose: Callable[[Tree], int | None]) -> Tree:
        """Assign a head child to every phrase.

        Args:
            choose: Called with each original phrase, children before parents. It returns the head child's index or
                None.

        Returns:
            A copy of the tree with those heads.

        Raises:
            UsageError: `choose` returned an index that is out of range.
        """
        return self.rebuild(lambda node, children: node.with_children(children, choose(node)))

    def with_children(self, children: Iterable[Tree], head_child: int | None) -> Tree:
        """Replace the children of this phrase.

        Args:
            children: The new children.
            head_child: The index of the head in `children`, or None.

        Returns:
            A phrase with the same label, confidence and function tags.

        Raises:
            UsageError: `head_child` is out of range.
        """
        return Tree(self.label, children, None, head_child, self.confidence, self.functions)

    def with_function_tags(self) -> Tree:
        """Move each phrase's `functions` into its label.

        Returns:
            A copy of the tree with labels such as `NP-SBJ`.
        """
        return self.rebuild(
            lambda node, children: Tree(node.full_label, children, None, node.head_child, node.confidence)
        )

    def spans(self) -> list[tuple[Tree, int, int]]:
        """Compute the half-open word offsets of every node.

        Returns:
            `(node, start, end)` for each node, in preorder.
        """
        nodes = list(self.nodes())
        widths: dict[int, int] = {}
        for node in reversed(nodes):
            widths[id(node)] = 1 if node.word is not None else sum(widths[id(child)] for child in node.children)
        spans, start = [], 0
        for node in nodes:
            spans.append((node, start, start + widths[id(node)]))
            start += node.word is not None
        return spans

    def phrases(self) -> list[tuple[Tree, int, int]]:
        """Compute the half-open word offsets of every phrase.

        Returns:
            `(node, start, end)` for each node except the preterminals and the `TOP` at the root, in preorder.
        """
        spans = self.spans()[self.is_wrapper :]
        return [(node, start, end) for node, start, end in spans if node.word is None]

    def chains(self) -> dict[Span, Chain]:
        """Group the phrase labels by span.

        Returns:
            A mapping from each phrase's `(start, end)` to all labels over that span, outermost first.
        """
        chains: dict[Span, Chain] = {}
        for node, start, end in self.phrases():
            chains[start, end] = (*chains.get((start, end), ()), node.label)
        return chains

    def to_string(self, *, heads: bool = False) -> str:
        """Format the tree in bracket notation.

        Args:
            heads: Whether to append `-HD` to the label of each head child that has siblings.

        Returns:
            One line, without a line break.
        """

        def format_node(node: Tree, children: list[str]) -> str:
            if heads and node.head_child is not None and len(children) > 1:
                children[node.head_child] = children[node.head_child].replace(" ", f"{HEAD_MARK} ", 1)
            return f"({' '.join([escape(node.label), *(children if node.word is None else [escape(node.word)])])})"

        return self.fold(format_node)

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"Tree.from_string({str(self)!r})"

    def _compute_signature(self) -> tuple[tuple[str, int, str | None], ...]:
        return tuple((node.label, len(node.children), node.word) for node in self.nodes())

    def __eq__(self, other: object) -> bool:
        return self._compute_signature() == other._compute_signature() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._compute_signature())

    def __reduce__(self) -> tuple[object, ...]:
        node_fields = [
            (node.label, len(node.children), node.word, node.head_child, node.confidence, node.functions)
            for node in self.nodes()
        ]
        return _unflatten, (node_fields,)


_set_label, _set_children, _set_word, _set_head_child, _set_confidence, _set_functions = (
    getattr(Tree, field.name).__set__ for field in fields(Tree)
)


def _unflatten(node_fields: Sequence[tuple[Any, ...]]) -> Tree:
    """Restore a pickled tree from its nodes' fields in preorder. Existing pickles refer to this function by name."""
    stack: list[Tree] = []
    for label, child_count, *other_fields in reversed(node_fields):
        stack.append(Tree(label, tuple(stack.pop() for _ in range(child_count)), *other_fields))
    return stack[0]


def has_groups(tree: Tree) -> bool:
    """Return whether an `X` in `tree` has a child `@X`, which indicates binarization rather than a treebank label."""
    return any(child.label == GROUP_PREFIX + node.label for node in tree.nodes() for child in node.children)


class _MutableTree:
    """A mutable class with the slots of `Tree`. An instance becomes a `Tree` by assignment to `__class__`."""

    __slots__ = Tree.__slots__


def build_trees(columns: TreeColumns, view: LabelView = "bare", *, keep_tags: bool = False) -> list[Tree | None]:
    """Build the `Tree` of each sentence.

    Args:
        columns: The trees. Nothing is cleaned, and leaves stay in preorder even if branches cross.
        view: The form of the labels. A `bare` phrase has its function tags beside its label, as `functions`.
        keep_tags: Whether part-of-speech tags stay as they are written in every view.

    Returns:
        A tree for each sentence, or None if it has none.
    """
    return columns.build_nodes(create_unchecked_node, view, keep_tags)


def create_unchecked_node(
    label: str,
    children: tuple[Tree, ...],
    word: str | None,
    head_child: int | None = None,
    confidence: float | None = None,
    functions: tuple[str, ...] = (),
) -> Tree:
    """Create a `Tree` from the constructor's arguments without validating them, in less than half the time."""
    node: Any = _MutableTree()
    node.label, node.children, node.word = label, children, word
    node.head_child, node.confidence, node.functions = head_child, confidence, functions
    node.__class__ = Tree
    return node  # type: ignore[no-any-return]


def read_brackets(lines: Iterable[str], file: str, first_line: int = 1) -> Iterator[tuple[int, Tree | None]]:
    """Read plain bracket notation.

    Args:
        lines: The lines of the text.
        file: Its name in messages.
        first_line: The number of the first of `lines`.

    Yields:
        Each tree as it is written, with its first line, and None for each blank line.

    Raises:
        FileError: A tree is malformed.
    """

    def find_valid_trees() -> Iterator[TreeText]:
        for result in find_trees(lines, file, first_line):
            if isinstance(result, FileError):
                raise result
            yield result

    for batch in batch_items(find_valid_trees(), _TREES_PER_SCAN):
        trees = build_trees(scan_brackets("".join(f"{text}\n" for _, text in batch)).trees, "as-written")
        yield from zip((line for line, _ in batch), trees, strict=True)
