"""The counting and output of Tregex's command line."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headspan.corpus import Corpus
from headspan.errors import UsageError, format_unknown_name
from headspan.patterns import Match, MatchedNode, Pattern
from headspan.patterns.coverage import CoverageCheck
from headspan.patterns.matches import build_matches
from headspan.patterns.search_space import HeadSource, SearchSpace
from headspan.trees.escapes import escape

logger = logging.getLogger(__name__)

NodeFormatter = Callable[[MatchedNode], str]


def format_label(node: MatchedNode) -> str:
    """Return what `-u` prints."""
    return f"{node.label}\n"


def format_tagged_words(node: MatchedNode) -> str:
    """Return what `-t` prints."""
    return f"{' '.join(map('/'.join, zip(node.words, node.tree.tags(), strict=True)))}\n\n"


def format_one_line(node: MatchedNode) -> str:
    """Return what `-s` prints."""
    return f"{_format_brackets(node, is_indented=False)}\n"


def format_indented(node: MatchedNode) -> str:
    """Return the subtree on several lines, as in the Penn Treebank's files."""
    return f"{_format_brackets(node, is_indented=True)}\n\n"


def _format_brackets(top: MatchedNode, *, is_indented: bool) -> str:
    """When indented, a row of tags shares a line unless a conjunction breaks it."""
    nodes, first = top.space.nodes, top.node_index
    codes, ends = nodes.codes[first : nodes.ends[first]].tolist(), nodes.ends[first : nodes.ends[first]].tolist()
    is_word = [code >= nodes.first_word_code for code in codes] + [False]
    parts, open_ends, continues_row = list[str](), list[int](), False
    for index, label in enumerate(map(top.space.get_string, codes)):
        is_tag, is_conjunction = is_word[index + 1], label.startswith("CC")
        if index:
            is_first_child = ends[index - 1] > first + index
            shares_line = is_word[index] or (is_tag and (is_first_child or (continues_row and not is_conjunction)))
            parts.append(" " if shares_line or not is_indented else "\n" + "  " * len(open_ends))
        if not is_word[index]:
            parts.append("(")
            open_ends.append(ends[index])
            continues_row = is_tag and not is_conjunction and nodes.ends[nodes.parents[first + index]] > ends[index]
        parts.append(escape(label))
        while open_ends and open_ends[-1] == first + index + 1:
            parts.append(")")
            open_ends.pop()
    return "".join(parts)


@dataclass
class Tregex:
    """One run over a treebank. The comments name the flags, and `match_count` is the number of matches so far."""

    pattern: Pattern
    format_node: NodeFormatter = format_indented  # -s, -t, -u
    handles: Sequence[str] = ()  # -h
    head_finder: HeadSource = "collins"  # -hf
    is_quiet: bool = False  # -C
    shows_codes: bool = False  # -x
    shows_files: bool = False  # -f
    shows_numbers: bool = False  # -n
    prints_only_root: bool = False  # -w
    prints_root_first: bool = False  # -W
    once_per_tree: bool = False  # -q
    is_inverted: bool = False  # -v
    match_count: int = 0

    def __post_init__(self) -> None:
        for handle in self.handles:
            if handle not in self.pattern.names:
                raise UsageError(f"-h: {format_unknown_name('node named', handle, self.pattern.names)}")

    def run(self, batches: Iterable[Corpus]) -> Iterator[str]:
        """Search `batches` of trees, and yield the chunks of standard output."""
        tree_count, coverage = 0, CoverageCheck(self.pattern, "as-written")
        for corpus in batches:
            space, has_tree = corpus.get_search_space("as-written"), corpus.trees.lengths > 0
            numbers = (tree_count + np.cumsum(has_tree)).tolist()
            tree_count += int(has_tree.sum())
            count_only = self.is_inverted or (self.is_quiet and not self.shows_codes and not self.shows_files)
            arrays = self.pattern.run(space, heads=self.head_finder, count_only=count_only)
            coverage.add_trees(space)
            counts = arrays.counts.clip(max=1) if self.once_per_tree or self.is_inverted else arrays.counts
            self.match_count += int(counts.sum())
            if self.is_inverted:
                indices = np.flatnonzero(has_tree & (counts == 0)).tolist()
                yield from (self.format_node(_get_node(space, index, 0)) for index in indices)
            last_index = None
            for match in build_matches(space, arrays, self.pattern.names):
                index = match.node.sentence_index
                if index != last_index or not self.once_per_tree:
                    yield from self._format_match(match, corpus, numbers[index], is_first=index != last_index)
                last_index = index
        coverage.log_warning()
        if self.is_quiet:
            yield f"{self.match_count}\n"

    def _format_match(self, match: Match, corpus: Corpus, tree_number: int, *, is_first: bool) -> Iterator[str]:
        space, index = match.node.space, match.node.sentence_index
        if self.shows_files:
            yield f"# {Path(corpus.sentences.files.get_value(index) or '').absolute()}\n"
        if self.shows_codes:
            yield f"{tree_number}:{match.node.number + 1}\n"
        if self.shows_codes or self.is_quiet:
            return
        yield f"{tree_number}: " * self.shows_numbers
        if self.prints_only_root:
            yield self.format_node(_get_node(space, index, 0))
            return
        if self.prints_root_first and is_first:
            yield f"Matching tree:\n{self.format_node(_get_node(space, index, 0))}"
        if not self.handles:
            yield self.format_node(match.node)
        for handle in self.handles:
            if node := match.named.get(handle):
                yield self.format_node(node)
            else:
                logger.warning("%s", space.format_error(index, f"this match has no node named {handle!r}"))


def extract_subtrees(codes: Sequence[str], batches: Iterable[Corpus]) -> Iterator[str]:
    """Yield the subtrees of `batches` that have these `codes`, as `-x` prints them.

    Raises:
        UsageError: A code is malformed, or names no node.
    """
    requested, subtrees, tree_count = [_parse_code(code) for code in codes], {}, 0
    for corpus in batches:
        space, indices = corpus.get_search_space("as-written"), np.flatnonzero(corpus.trees.lengths).tolist()
        for tree_number, node_number in requested:
            if 0 < tree_number - tree_count <= len(indices):
                index = indices[tree_number - tree_count - 1]
                if 0 < node_number <= space.nodes.offsets[index + 1] - space.nodes.offsets[index]:
                    subtrees[tree_number, node_number] = format_indented(_get_node(space, index, node_number - 1))
        tree_count += len(indices)
    for tree_number, node_number in requested:
        if (tree_number, node_number) not in subtrees:
            raise UsageError(f"the treebank has no node {tree_number}:{node_number}")
        yield subtrees[tree_number, node_number].removesuffix("\n")


def _get_node(space: SearchSpace, sentence_index: int, number: int) -> MatchedNode:
    return MatchedNode(space, sentence_index, space.nodes.offsets.item(sentence_index) + number)


def _parse_code(code: str) -> tuple[int, int]:
    tree, _, node = code.partition(":")
    if not all(part.isdecimal() and len(part) < 20 for part in (tree, node)):
        raise UsageError(f"{code[:40]!r} is no code of a node, such as 12:3")
    return int(tree), int(node)
