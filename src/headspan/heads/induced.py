"""Heads induced from the dependency trees of the same sentences (Qi et al., B.1)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

from headspan.errors import FileError, check_choice
from headspan.files import DEFAULT_ENCODING, Sources, find_files, get_display_name
from headspan.heads.alignment import Alignment, align_tokens, is_similar
from headspan.heads.finders import HeadFinder, find_first_non_punctuation_child
from headspan.trees import AnySentence, Governors, Tree
from headspan.trees.conllu import read_dependencies
from headspan.trees.dependencies import induce_heads

_MAX_CONSECUTIVE_MISMATCHES = 4


@dataclass
class Coverage:
    """Counts of the sentences and phrases whose heads the dependencies determine. `TOP` counts only if it branches."""

    sentences: int = 0
    unaligned_sentences: int = 0
    phrases: int = 0
    unaligned_phrases: int = 0
    ambiguous_phrases: int = 0
    """In aligned sentences, those with several words whose governor lies outside."""


class DependencyHeads:
    """A head finder that derives heads from the dependency trees of the same sentences.

    A phrase's head child is the child that contains the one word whose governor is outside the phrase. Iterating over a
    result raises `FileError` if the dependency trees belong to another treebank.

    Args:
        conllu: CoNLL-U files with the trees' sentences in the same order. Each pass reads them from the start.
        alignment: `exact` requires equal words, and `tolerant` allows differences in tokenization and spelling.
        encoding: The encoding of the files.

    Raises:
        HeadspanError: `alignment` is unknown, or a file is missing.
    """

    def __init__(self, conllu: Sources, *, alignment: Alignment = "tolerant", encoding: str = DEFAULT_ENCODING) -> None:
        check_choice("alignment", alignment, get_args(Alignment))
        self._files, self._alignment, self._encoding = find_files(conllu), alignment, encoding
        self.coverage = Coverage()
        self._first_unaligned_location = ""

    def gold(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees` with gold heads. `head_child` is None where the dependencies give no unique head."""
        return (tree for tree, _ in self._induce_heads(trees, fall_back=False))

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""
        return (tree for tree, _ in self._induce_heads(trees, fall_back=True))

    def mark_with_arcs(self, trees: Iterable[Tree]) -> Iterator[tuple[Tree, Governors | None]]:
        """Yield what `mark` does, paired with the tree's arcs, or with None if its sentence does not align."""
        return self._induce_heads(trees, fall_back=True)

    def notes(self, *, left_out: bool = False) -> list[str]:
        """Describe the sentences and phrases that had no unique head.

        Args:
            left_out: Whether to describe them as skipped, as `gold` does, instead of naming the fallback.

        Returns:
            One line for each case that occurred, with its count.
        """
        counts = self.coverage
        unaligned = (
            f"{counts.unaligned_sentences:,} of {counts.sentences:,} sentences, with {counts.unaligned_phrases:,} "
            f"phrases: the words differ from the dependency tree's (first in {self._first_unaligned_location}), so "
            + ("left out" if left_out else "the first child that is no punctuation")
        )
        ambiguous = (
            f"{counts.ambiguous_phrases:,} of {counts.phrases:,} phrases: several words are governed from outside, so "
            + ("left out" if left_out else "the child with the one nearest the root")
        )
        notes = {unaligned: counts.unaligned_sentences, ambiguous: counts.ambiguous_phrases}
        return [note for note, count in notes.items() if count]

    def _induce_heads(self, trees: Iterable[Tree], *, fall_back: bool) -> Iterator[tuple[Tree, Governors | None]]:
        counts = self.coverage
        for tree, governors in self._pair_sentences(trees):
            phrases = len(tree.phrases()) + (tree.is_wrapper and len(tree.children) > 1)
            counts.sentences += 1
            counts.phrases += phrases
            if governors is None:
                counts.unaligned_sentences += 1
                counts.unaligned_phrases += phrases
                yield tree.with_heads(find_first_non_punctuation_child if fall_back else lambda _: None), None
            else:
                marked, ambiguous = induce_heads(tree, governors, fall_back=fall_back)
                counts.ambiguous_phrases += ambiguous
                yield marked, governors

    def _pair_sentences(self, trees: Iterable[Tree]) -> Iterator[tuple[Tree, Governors | None]]:
        """Pair `trees` with the arcs of their CoNLL-U sentences.

        Raise `FileError` after more than `_MAX_CONSECUTIVE_MISMATCHES` consecutive mismatches, or if the counts differ.
        """
        sentences = read_dependencies(self._files, self._encoding)
        mismatches: list[FileError] = []
        count = 0
        for count, tree in enumerate(trees, 1):
            if (sentence := next(sentences, None)) is None:
                reason = f"it ends after {count - 1:,} sentences, but there are more trees"
                raise (
                    mismatches[0] if mismatches else _build_file_error(get_display_name(self._files[-1]), None, reason)
                )
            leaves = tree.leaves()
            governors = align_tokens(leaves, sentence, self._alignment)
            if governors is None:
                self._first_unaligned_location = self._first_unaligned_location or sentence.location
            is_mismatch = governors is None and not is_similar(leaves, sentence)
            mismatches = [*mismatches, _build_sentence_error(count, leaves, sentence)] if is_mismatch else []
            if len(mismatches) > _MAX_CONSECUTIVE_MISMATCHES:
                raise mismatches[0]
            yield tree, governors
        extra_sentence = next(sentences, None)
        if mismatches and (extra_sentence or len(mismatches) > count / 2):
            raise mismatches[0]
        if extra_sentence:
            raise _build_file_error(
                extra_sentence.file,
                extra_sentence.line,
                f"it has another sentence here, but there are only {count:,} trees",
            )


def with_arcs(finder: HeadFinder, trees: Iterable[Tree]) -> Iterator[tuple[Tree, Governors | None]]:
    """Find heads, and also return the dependency arcs where the finder has them.

    Args:
        finder: Any head finder.
        trees: The trees to find heads for.

    Returns:
        Each tree with its heads, paired with the arcs of its CoNLL-U sentence or with None.
    """
    if isinstance(finder, DependencyHeads):
        return finder.mark_with_arcs(trees)
    return ((tree, None) for tree in finder.mark(trees))


def _build_sentence_error(number: int, leaves: list[str], sentence: AnySentence) -> FileError:
    sentence_prefix, tree_prefix = (
        " ".join(words[:8]) + (" ..." if words[8:] else "") for words in (sentence.words, leaves)
    )
    return _build_file_error(
        sentence.file, sentence.line, f"sentence {number:,} is {sentence_prefix!r}, but that tree has {tree_prefix!r}"
    )


def _build_file_error(file: str, line: int | None, reason: str) -> FileError:
    return FileError(file, line, f"this file does not belong to the treebank: {reason}")
