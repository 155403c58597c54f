"""A mutable form of a treebank tree, whose brackets and words can be edited without losing its traces and indices."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Self

from headspan.trees import ROOT_LABEL, Span, Tree, get_category
from headspan.trees.cleaning import is_name
from headspan.trees.escapes import escape
from headspan.trees.labels import EMPTY_TAG, HEAD_MARK, WRAPPER_LABELS, is_head_label, with_function_tags

Chains = Mapping[Span, Sequence[str]]
"""The unary chain of labels over each span, outermost first."""

_MAX_SIMILARITY = 3.0  # the similarity of identical brackets
_INDEX = re.compile(r"([-=])(\d{1,9})(?=$|[-=;{#])")
_HEAD_TAG = re.compile(r"(?<=.)-(?:HD|hd|Head)(?=$|[-=]|##)")
_FEATURES = re.compile(r"(?<=.)(?:##|[;{]).*")


@dataclass(eq=False)
class Bracket:
    """A phrase, or a tag with its `word`. `label` is as written, with function tags, indices and any head mark."""

    start: int
    end: int
    label: str
    word: str | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def indices(self) -> str:
        """The coindexation and gapping suffixes of `label`, such as `-1=2`."""
        return "".join(map("".join, _INDEX.findall(self.label.removeprefix(get_category(self.label)))))

    def relabel(self, label: str) -> None:
        """Replace the category and function tags. Indices, head mark and features are kept if `label` has none."""
        indices = "" if Bracket(0, 0, label).indices else self.indices
        retained = [
            match[0]
            for pattern in (_HEAD_TAG, _FEATURES)
            if not pattern.search(label) and (match := pattern.search(self.label))
        ]
        self.label = "".join([label, indices, *retained])

    def add_annotation(self, annotation: str) -> None:
        """Append `annotation`, such as `-HD` or `-1`, to the label, before any morphological features."""
        features = _FEATURES.search(self.label)
        self.label = _FEATURES.sub("", self.label) + annotation + (features[0] if features else "")


@dataclass
class _EmptySubtree:
    """A subtree without words, which precedes the word at `position`. `ancestors` starts with its parent."""

    tree: Tree
    position: int
    ancestors: list[Bracket]


@dataclass
class Draft:
    """A tree that is being corrected.

    Attributes:
        leaves: The words with their tags, without empty elements.
        phrases: The phrases in preorder.
        nodes_by_index: The leaves and phrases by their preorder index in the source tree, with one `TOP` as node 0.
    """

    leaves: list[Bracket] = field(default_factory=list)
    phrases: list[Bracket] = field(default_factory=list)
    nodes_by_index: dict[int, Bracket] = field(default_factory=dict)
    _empty_subtrees: list[_EmptySubtree] = field(default_factory=list)
    _wrappers: list[str] = field(default_factory=list)

    @classmethod
    def from_tree(cls, tree: Tree, *, remove_star_leaves: bool = False) -> Self:
        """Convert a tree to a draft.

        Args:
            tree: The tree as it is written.
            remove_star_leaves: Whether leaves that start with `*` are empty elements.

        Returns:
            A draft whose `to_tree()` equals `tree`.
        """

        def is_word(leaf: Tree) -> bool:
            return get_category(leaf.label) != EMPTY_TAG and not (
                remove_star_leaves and (leaf.word or "").startswith("*")
            )

        draft, subtrees = cls(), [tree]
        while len(subtrees) == 1 and subtrees[0].label in WRAPPER_LABELS and not subtrees[0].is_preterminal:
            draft._wrappers.append(subtrees[0].label)
            subtrees = list(subtrees[0].children)
        stack, node_index = [(top, list[Bracket]()) for top in reversed(subtrees)], 1
        while stack:
            node, ancestors = stack.pop()
            start, is_sentence_id = len(draft.leaves), is_name(node) and not ancestors and len(subtrees) > 1
            word_count = 0 if is_sentence_id else sum(map(is_word, node.preterminals()))
            if not word_count:
                draft._empty_subtrees.append(_EmptySubtree(node, start, ancestors))
                node_index += len(list(node.nodes()))
                continue
            draft.nodes_by_index[node_index] = bracket = Bracket(start, start + word_count, node.label, node.word)
            (draft.leaves if node.is_preterminal else draft.phrases).append(bracket)
            stack += [(child, [bracket, *ancestors]) for child in reversed(node.children)]
            node_index += 1
        return draft

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(leaf.word or "" for leaf in self.leaves)

    def compute_chains(self) -> dict[Span, list[str]]:
        """Return the categories of the phrases over each span, outermost first."""
        chains: dict[Span, list[str]] = {}
        for phrase in self.phrases:
            chains.setdefault(phrase.span, []).append(get_category(phrase.label))
        return chains

    def compute_parents(self) -> dict[Bracket, Bracket | None]:
        """Return the parent of each phrase and leaf, in preorder. It is None for a child of the root."""
        parents: dict[Bracket, Bracket | None] = {}
        stack: list[Bracket] = []
        for bracket in _sort_preorder([*self.phrases, *self.leaves]):
            while stack and stack[-1].end < bracket.end:
                stack.pop()
            parents[bracket] = stack[-1] if stack else None
            stack.append(bracket)
        return parents

    def build_subtrees(self) -> list[Tree]:
        """Return the children of the root, with their empty elements."""
        parents = self.compute_parents()
        children: dict[Bracket | None, list[tuple[int, Tree]]] = {bracket: [] for bracket in [None, *parents]}
        for trace in self._empty_subtrees:
            children[self._find_trace_parent(trace)].append((trace.position, trace.tree))

        def sort_children(parent: Bracket | None) -> list[Tree]:
            return [tree for _, tree in sorted(children[parent], key=lambda child: child[0])]

        for bracket in reversed(parents):
            children[parents[bracket]].append(
                (bracket.start, Tree(bracket.label, sort_children(bracket), bracket.word))
            )
        return sort_children(None)

    def to_tree(self) -> Tree:
        """Return the complete tree, under the wrapper nodes of the source tree."""
        subtrees = self.build_subtrees()
        for label in reversed(self._wrappers or [ROOT_LABEL] * (len(subtrees) != 1)):
            subtrees = [Tree(label, subtrees)]
        return subtrees[0]

    def _find_trace_parent(self, trace: _EmptySubtree) -> Bracket | None:
        """Return the nearest ancestor that still spans `trace`, or a narrower phrase that now encloses it."""
        position = trace.position
        ancestor = next(
            (phrase for phrase in trace.ancestors if phrase.start <= position <= phrase.end and phrase in self.phrases),
            None,
        )
        enclosing = [phrase for phrase in self.phrases if phrase.start < position < phrase.end]
        if ancestor is None or (
            enclosing and ancestor.start <= enclosing[-1].start and enclosing[-1].end <= ancestor.end
        ):
            return enclosing[-1] if enclosing else self._find_top_phrase() if trace.ancestors else None
        return ancestor

    def _find_top_phrase(self) -> Bracket | None:
        return next((phrase for phrase in self.phrases if phrase.span == (0, len(self.leaves))), None)

    def rebracket(self, chains: Chains) -> None:
        """Replace the phrases by `chains`. Each new phrase inherits the annotations of the most similar old one."""
        new_phrases = _sort_preorder(Bracket(*span, label) for span, chain in chains.items() for label in chain)
        new_to_old = _match_brackets(self.phrases, new_phrases)
        for new_phrase, old_phrase in new_to_old.items():
            new_category = get_category(new_phrase.label)
            if _compute_similarity(old_phrase, new_phrase) < _MAX_SIMILARITY and with_function_tags(
                old_phrase.label
            ) == get_category(old_phrase.label):
                old_phrase.relabel(new_phrase.label)
            else:
                old_phrase.label = new_category + old_phrase.label.removeprefix(get_category(old_phrase.label))
            old_phrase.start, old_phrase.end = new_phrase.span
        self._set_phrases([new_to_old.get(phrase, phrase) for phrase in new_phrases])

    def wrap_node(self, bracket: Bracket, label: str) -> None:
        """Insert a unary phrase with `label` above `bracket`. Any head mark moves to the new phrase."""
        parent, head_mark = Bracket(*bracket.span, label), _HEAD_TAG.search(bracket.label)
        parent.add_annotation(head_mark[0] if head_mark and not is_head_label(label) else "")
        bracket.label = strip_head_mark(bracket.label)
        self.phrases.insert(self.phrases.index(bracket) if bracket.word is None else len(self.phrases), parent)
        self.phrases = _sort_preorder(self.phrases)

    def remove_phrase(self, phrase: Bracket) -> None:
        """Remove `phrase`, and attach its children to its parent."""
        self._set_phrases([other for other in self.phrases if other is not phrase])

    def mark_head(self, bracket: Bracket) -> None:
        """Mark `bracket` as the head child of its parent, and unmark its siblings."""
        parents = self.compute_parents()
        for sibling in (other for other, parent in parents.items() if parent is parents[bracket]):
            sibling.label = strip_head_mark(sibling.label)
        bracket.add_annotation(HEAD_MARK)

    def replace_words(self, start: int, end: int, words: Sequence[str]) -> None:
        """Replace the words in `[start, end)` by `words`, which get the tag of the first replaced word."""
        first, *others = self.leaves[start:end]
        new_leaves = [Bracket(0, 0, get_category(first.label), escape(word)) for word in words]
        new_leaves[0].label = first.label
        new_leaves[0].add_annotation("".join(leaf.indices for leaf in others))
        self.leaves[start:end] = new_leaves
        self._map_boundaries(
            lambda position: position if position <= start else max(position, end) - end + start + len(words)
        )

    def restrict_words(self, start: int, end: int) -> None:
        """Keep only the words in `[start, end)`. A phrase that starts before `start` loses its indices."""

        def is_retained(trace: _EmptySubtree) -> bool:
            opens_phrase = bool(trace.ancestors) and trace.ancestors[0].start == trace.position
            return start <= (trace.position if opens_phrase else max(trace.position - 1, 0)) < end

        self._empty_subtrees = list(filter(is_retained, self._empty_subtrees))
        self.leaves = self.leaves[start:end]
        self.phrases = [phrase for phrase in self.phrases if phrase.start < end and start < phrase.end]
        truncated = [phrase for phrase in self.phrases if phrase.start < start or end < phrase.end]
        for phrase in truncated:
            phrase.label = _INDEX.sub("", phrase.label) if phrase.start < start else phrase.label
        self._map_boundaries(lambda position: min(max(position, start), end) - start)
        parents = self.compute_parents()
        unary_parents = {
            parent for child, parent in parents.items() if parent and child.word is None and child.span == parent.span
        }
        self._set_phrases([phrase for phrase in self.phrases if phrase not in unary_parents or phrase not in truncated])

    def extend(self, other: Self) -> None:
        """Append the sentence `other`, and renumber its indices to follow those of this sentence."""
        max_index, word_offset = max(_list_indices(self.to_tree()), default=0), len(self.leaves)

        def shift_indices(text: str) -> str:
            return _INDEX.sub(lambda index: f"{index[1]}{int(index[2]) + max_index}", text)

        for bracket in other.phrases + other.leaves:
            bracket.start, bracket.end, bracket.label = (
                bracket.start + word_offset,
                bracket.end + word_offset,
                shift_indices(bracket.label),
            )
        for trace in other._empty_subtrees:
            trace.position += word_offset
            if not is_name(trace.tree):
                trace.tree = trace.tree.fold(
                    lambda node, children: Tree(
                        shift_indices(node.label), children, node.word and shift_indices(node.word)
                    )
                )
        self.leaves += other.leaves
        self.phrases += other.phrases
        self._empty_subtrees += other._empty_subtrees

    def _map_boundaries(self, map_boundary: Callable[[int], int]) -> None:
        """Update all spans after `leaves` has changed. `map_boundary` maps each old fencepost to its new one."""
        for index, leaf in enumerate(self.leaves):
            leaf.start, leaf.end = index, index + 1
        for phrase in self.phrases:
            phrase.start, phrase.end = map_boundary(phrase.start), map_boundary(phrase.end)
        for trace in self._empty_subtrees:
            trace.position = map_boundary(trace.position)
        self._set_phrases([phrase for phrase in self.phrases if phrase.start < phrase.end])

    def _set_phrases(self, phrases: list[Bracket]) -> None:
        """Set `phrases`. A removed phrase's indices move to the node that overlaps it most, as traces refer to them."""
        for removed in (phrase for phrase in self.phrases if phrase.indices and phrase not in phrases):
            target = max(
                [*phrases, *self.leaves],
                key=lambda bracket: (
                    _compute_overlap(bracket, removed) > 0,
                    bracket.word is None,
                    not bracket.indices,
                    _compute_overlap(bracket, removed),
                ),
            )
            target.add_annotation(removed.indices)
        self.phrases = _sort_preorder(phrases)


def strip_head_mark(label: str) -> str:
    """Return `label` without its head mark, such as `-HD`."""
    return _HEAD_TAG.sub("", label)


def _sort_preorder(brackets: Iterable[Bracket]) -> list[Bracket]:
    """Sort `brackets` into preorder. The sort is stable for equal spans."""
    return sorted(brackets, key=lambda bracket: (bracket.start, -bracket.end))


def _compute_overlap(left: Bracket, right: Bracket) -> float:
    """Return the intersection over union of two spans."""
    intersection = min(left.end, right.end) - max(left.start, right.start)
    return max(intersection, 0) / (max(left.end, right.end) - min(left.start, right.start))


def _compute_similarity(old: Bracket, new: Bracket) -> float:
    """Score a pair: highest if identical, lower for an equal span alone, lowest for an equal category alone."""
    same_category = get_category(old.label) == get_category(new.label)
    return _MAX_SIMILARITY - (not same_category) if old.span == new.span else same_category * _compute_overlap(old, new)


def _match_brackets(old_phrases: Sequence[Bracket], new_phrases: Sequence[Bracket]) -> dict[Bracket, Bracket]:
    """Map new phrases to old ones, greedily in order of decreasing similarity."""
    new_to_old: dict[Bracket, Bracket] = {}
    matched: set[Bracket] = set()
    candidates = [
        (similarity, *pair) for pair in product(old_phrases, new_phrases) if (similarity := _compute_similarity(*pair))
    ]
    for _, old_phrase, new_phrase in sorted(candidates, key=lambda pair: -pair[0]):
        if old_phrase not in matched and new_phrase not in new_to_old:
            matched.add(old_phrase)
            new_to_old[new_phrase] = old_phrase
    return new_to_old


def _list_indices(tree: Tree) -> list[int]:
    texts = [*(node.label for node in tree.nodes()), *(word for word in tree.leaves() if word.startswith("*"))]
    return [int(number) for text in texts for _, number in _INDEX.findall(text)]
