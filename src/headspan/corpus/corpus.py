"""The `Corpus`: sentences in columns, from which `Sentence` objects are built on demand."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, SupportsIndex, overload

import numpy as np

from headspan.caching import cached_property
from headspan.columns import Selection
from headspan.corpus.columns import Origin, SentenceColumns, TokenColumns
from headspan.corpus.matches import Matches
from headspan.corpus.sentence import Sentence
from headspan.corpus.traces import build_trace_annotations
from headspan.patterns import Pattern, as_pattern
from headspan.patterns.matcher import merge_matches
from headspan.patterns.search_space import HeadSource, SearchSpace, find_missing_layers
from headspan.trees import LabelView, Tree, TreeColumns, build_trees, clean_trees, unescape
from headspan.trees.crossing import raise_crossing
from headspan.trees.nltk_trees import to_tree
from headspan.trees.traces import TracedTrees, restore_traces

if TYPE_CHECKING:
    from arro3.core import Table

_BUILD_BATCH_SIZE = 256  # sentences whose objects are built together during iteration


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Sentences in columns, with every layer that their source has. `read_corpus` and `Parser.parse_corpus` make one.

    `len(corpus)` counts the sentences. `corpus[7]` builds a `Sentence`, and so does each step of an iteration.
    A slice, an array of indices or a mask gives a smaller `Corpus`.

    Attributes:
        sentences: The origin, text and error of each sentence.
        trees: The trees as their source has them, with any traces and crossing branches.
        tokens: The tokens of parsed text, with their offsets and Universal Dependencies. A treebank has none.
        column_names: The names of the input's own columns, if it was a table.
        model_name: The model that parsed the text, if that is known.
        remove_star_leaves: Whether leaves that start with `*` are empty elements, as in Keyaki.
        runtime: The library, precision and kind of device that parsed the text, as `onnx-int8-cpu`, if that is known.

    Examples:
        >>> corpus = Corpus.from_trees([Tree.from_string("(S (NP-SBJ (PRP It)) (VP (VBD rained)))")])
        >>> len(corpus), corpus[0].text, corpus[0].constituents[1].functions
        (1, 'It rained', ('SBJ',))
    """

    sentences: SentenceColumns
    trees: TreeColumns
    tokens: TokenColumns | None = None
    column_names: tuple[str, ...] = ()
    model_name: str | None = None
    remove_star_leaves: bool = False
    runtime: str | None = None

    @classmethod
    def from_trees(cls, trees: Iterable[Tree | None], file: str = "") -> Corpus:
        """Create the corpus of `trees`, as if each stood on one line of a treebank named `file`."""
        columns = TreeColumns.from_trees(None if tree is None else to_tree(tree) for tree in trees)
        lines, (no_tags, no_heads) = np.arange(1, len(columns) + 1, dtype=np.int32), find_missing_layers(columns)
        return cls(SentenceColumns.from_lines(file, lines, lacks_function_tags=no_tags, lacks_heads=no_heads), columns)

    @classmethod
    def from_sentences(
        cls, sentences: Iterable[Sentence], origins: Iterable[Origin] | None = None, model_name: str | None = None
    ) -> Corpus:
        """Create the corpus of parsed sentences.

        Args:
            sentences: The sentences, including those that failed.
            origins: One for each sentence. By default the sentences are one document, and are numbered from 1.
            model_name: The model that parsed them.

        Returns:
            A corpus that builds sentences equal to `sentences`, except that function tags stand beside the labels.
        """
        sentences = list(sentences)
        if origins is None:
            numbers = range(1, len(sentences) + 1)
            origins = (Origin(id=number, number=number, starts_document=number == 1) for number in numbers)
        origins, trees = list(origins), TreeColumns.from_trees(sentence.tree for sentence in sentences)
        brackets = [sentence.trace_annotation.brackets if sentence.trace_annotation else "" for sentence in sentences]
        return cls(
            SentenceColumns.from_sentences(origins, sentences),
            restore_traces(trees, brackets),
            TokenColumns.from_sentences(sentences),
            tuple({name: None for origin in origins for name in origin.columns}),
            model_name,
        )

    @classmethod
    def concatenate(cls, parts: Iterable[Corpus]) -> Corpus:
        """Join `parts` end to end. The result has a `model_name` or a `runtime` only if all of them have the same."""
        if len(parts := list(parts)) < 2:
            return parts[0] if parts else cls.from_trees([])
        tokens = [TokenColumns.create_empty(len(part)) if part.tokens is None else part.tokens for part in parts]
        model_names, runtimes = {part.model_name for part in parts}, {part.runtime for part in parts}
        return cls(
            SentenceColumns.concatenate([part.sentences for part in parts]),
            TreeColumns.concatenate([part.trees for part in parts]),
            TokenColumns.concatenate(tokens) if any(part.tokens is not None for part in parts) else None,
            tuple({name: None for part in parts for name in part.column_names}),
            model_names.pop() if len(model_names) == 1 else None,
            any(part.remove_star_leaves for part in parts),
            runtimes.pop() if len(runtimes) == 1 else None,
        )

    def __len__(self) -> int:
        return len(self.sentences)

    @overload
    def __getitem__(self, key: Selection) -> Corpus: ...
    @overload
    def __getitem__(self, key: int) -> Sentence: ...
    def __getitem__(self, key: Selection | SupportsIndex) -> Corpus | Sentence:
        if isinstance(key, slice | np.ndarray | Sequence):
            tokens = None if self.tokens is None else self.tokens[key]
            return replace(self, sentences=self.sentences[key], trees=self.trees[key], tokens=tokens)
        if not -len(self) <= (index := operator.index(key)) < len(self):
            raise IndexError(f"index {index} is out of range for a corpus of {len(self):,} sentences")
        return self[index : index + 1 or None]._build_sentences()[0]

    def __iter__(self) -> Iterator[Sentence]:
        for start in range(0, len(self), _BUILD_BATCH_SIZE):
            batch = self if len(self) == 1 else self[start : start + _BUILD_BATCH_SIZE]
            yield from batch._build_sentences()

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} sentences>"

    def search(
        self,
        pattern: Pattern | str,
        *,
        min_confidence: float = 0.0,
        keep_function_tags: bool = False,
        as_written: bool = False,
        heads: HeadSource = None,
    ) -> Matches:
        """Find the matches of a pattern, as `headspan search` does.

        A warning is logged if the pattern names a label or word that the corpus lacks.

        Args:
            pattern: A pattern in Tregex's language, such as `NP < PP`, or a name, such as `passive`.
            min_confidence: The confidence below which a match is left out.
            keep_function_tags: Whether the pattern sees labels such as `NP-SBJ`.
            as_written: Whether it also sees a treebank's root, indices and empty elements.
            heads: The heads that head relations follow: `"stored"`, the name of a rule set, or a head finder. By
                default a tree with the Penn Treebank's tags gets Collins's, and any other keeps its stored heads.

        Returns:
            The matches, in order. A sentence that failed has none.

        Raises:
            UsageError: The pattern is malformed or takes too long, or needs something that the corpus lacks, such as
                function tags.

        Examples:
            >>> corpus = Corpus.from_trees([Tree.from_string("(NP (DT the) (JJ old) (NN barn))")])
            >>> [hit.text("adjective") for hit in corpus.search("NP < JJ=adjective")]
            ['old']
        """
        pattern = as_pattern(pattern)
        view = pattern.select_view(keep_function_tags, as_written)
        matches = self.collect_matches([pattern], view, min_confidence=min_confidence, heads=heads)
        pattern.check_coverage(self.get_search_space(view))
        return matches

    def count_matches(
        self,
        pattern: Pattern | str,
        *,
        min_confidence: float = 0.0,
        keep_function_tags: bool = False,
        as_written: bool = False,
        heads: HeadSource = None,
    ) -> int:
        """Return the number of matches that `search` finds with the same arguments, without storing any."""
        pattern = as_pattern(pattern)
        space = self.get_search_space(pattern.select_view(keep_function_tags, as_written))
        counts = pattern.run(space, min_confidence=min_confidence, heads=heads, count_only=True).counts
        pattern.check_coverage(space)
        return int(counts.sum())

    def collect_matches(
        self, patterns: Sequence[Pattern], view: LabelView, *, min_confidence: float = 0.0, heads: HeadSource = None
    ) -> Matches:
        """Merge the matches of several `patterns` that have the same node names. The rest is as for `search`."""
        space = self.get_search_space(view)
        arrays = merge_matches([pattern.run(space, min_confidence=min_confidence, heads=heads) for pattern in patterns])
        return Matches(patterns[0].names, arrays, space, self.sentences, self.tokens, self.column_names)

    def get_search_space(self, view: LabelView) -> SearchSpace:
        """Return the trees as patterns see them in a `view`. They are prepared once, and kept."""
        if view not in self._search_spaces:
            self._search_spaces[view] = SearchSpace(
                raise_crossing(self.trees) if view == "as-written" else self.continuous_trees,
                view,
                locate=self.sentences.format_location,
                lacks_function_tags=self.sentences.lacks_function_tags,
                lacks_heads=self.sentences.lacks_heads,
            )
        return self._search_spaces[view]

    @cached_property
    def _search_spaces(self) -> dict[LabelView, SearchSpace]:
        return {}

    @cached_property
    def origins(self) -> list[Origin]:
        """The file, id, number and columns of each sentence."""
        return self.sentences.list_origins()

    @cached_property
    def cleaned_trees(self) -> TreeColumns:
        """The trees under `TOP` and without empty elements. Their branches may still cross."""
        return self._clean_trees(keep_traces=False)

    def _clean_trees(self, *, keep_traces: bool) -> TreeColumns:
        counts = None if self.tokens is None else self.tokens.lengths
        return clean_trees(
            self.trees, remove_star_leaves=self.remove_star_leaves, token_counts=counts, keep_traces=keep_traces
        )

    @cached_property
    def continuous_trees(self) -> TreeColumns:
        """The trees that sentences have and patterns see: `cleaned_trees`, with crossing branches raised."""
        return raise_crossing(self.cleaned_trees)

    @cached_property
    def traced_trees(self) -> TracedTrees:
        """`continuous_trees` with the source's empty elements, and their links to antecedents."""
        if self.cleaned_trees is not self.trees and self.cleaned_trees.leaf_offsets[-1] < self.trees.leaf_offsets[-1]:
            source = TracedTrees.from_indices(raise_crossing(self._clean_trees(keep_traces=True)))
            return source.copy_traces(self.continuous_trees)
        return TracedTrees.from_plain_trees(self.continuous_trees)

    def to_arrow(self) -> Table:
        """Convert the corpus to an Arrow table with the columns of the Parquet store.

        Returns:
            A row for each sentence. `pandas.DataFrame.from_arrow`, `pyarrow.table` and `duckdb.from_arrow` accept it.
        """
        from headspan.corpus.arrow import to_arrow

        return to_arrow(self)

    def _build_sentences(self) -> list[Sentence]:
        token_fields = [{}] * len(self) if self.tokens is None else self.tokens.list_fields()
        annotations = build_trace_annotations(self.traced_trees)
        # A parse keeps the tags that its user gave, whereas a treebank's tags lose their suffixes and indices.
        keeps_tags = [
            bool(fields) and not (annotation and annotation.has_indexed_tag)
            for fields, annotation in zip(token_fields, annotations, strict=True)
        ]
        trees = {keep_tags: build_trees(self.continuous_trees, keep_tags=keep_tags) for keep_tags in set(keeps_tags)}
        columns = zip(
            token_fields,
            self.sentences.list_values("texts", ""),
            self.sentences.list_values("errors"),
            self.sentences.list_values("is_pruned", False),
            self.sentences.list_values("is_resplit", False),
            self.sentences.list_values("k_best", ()),
            zip(
                *(self.sentences.list_values(name, False) for name in ("lacks_function_tags", "lacks_heads")),
                strict=True,
            ),
            strict=True,
        )
        sentences = []
        for index, (fields, text, error, is_pruned, is_resplit, k_best, source_lacks) in enumerate(columns):
            tree = trees[keeps_tags[index]][index]
            if "heads" not in fields:
                base = Sentence.from_tree(tree) if tree else Sentence(())
                tree, fields = base.tree, fields or {"words": tuple(map(unescape, base.words))}
                fields["heads"] = base.heads
            fields |= {"text": text, "error": error, "pruned": is_pruned, "resplit": is_resplit, "k_best": k_best}
            fields["trace_annotation"] = annotations[index]
            sentences.append(Sentence(tree=tree, source_lacks=source_lacks, **fields))
        return sentences
