"""The words of the sentences to parse, with the properties that the decoder needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headspan.binarization import punctuation_arcs
from headspan.caching import cached_property
from headspan.columns import BoolArray, Int32Array, RaggedColumns, Strings, to_object_array, to_offsets
from headspan.corpus.columns import SentenceColumns, TokenColumns
from headspan.models import ModelConfig
from headspan.parsing.constraints import PARENTHESES
from headspan.text import MAX_TOKEN_LENGTH
from headspan.trees.escapes import join_multiword


@dataclass(frozen=True, eq=False)
class WordColumns(RaggedColumns):
    """One row for each word. Selections share the vocabularies, so that each property is computed once for a string.

    Attributes:
        forms: The word.
        leaves: The word as a leaf of the tree.
        is_excluded: Whether it is punctuation that may govern no other word.
        parentheses: Its value in `PARENTHESES`, or 0.
        tags: The part-of-speech tag that the user gave it.
    """

    forms: Strings
    leaves: Strings
    is_excluded: BoolArray
    parentheses: NDArray[np.int8]
    tags: Strings | None = None

    @classmethod
    def from_forms(cls, forms: Strings, offsets: Int32Array, config: ModelConfig) -> Self:
        """Classify `forms`, which are divided into sentences at `offsets`, for the model with `config`."""
        vocabulary, codes = forms.vocabulary, forms.codes
        is_excluded = np.fromiter(map(config.punctuation.__contains__, vocabulary), np.bool_, len(vocabulary))
        parentheses = np.array([PARENTHESES.get(form, 0) for form in vocabulary], np.int8)
        leaves = forms.map(join_multiword) if config.subwords.has_multiwords else forms
        return cls(offsets, forms, leaves, is_excluded[codes] & config.excludes_punctuation, parentheses[codes])

    @classmethod
    def from_sentences(cls, sentences: Sequence[Sequence[str]], config: ModelConfig) -> Self:
        """Classify the words of `sentences` for the model with `config`."""
        offsets = to_offsets(list(map(len, sentences)))
        return cls.from_forms(Strings.from_values(chain.from_iterable(sentences)), offsets, config)

    @cached_property
    def mask(self) -> BoolArray:
        """`[sentence, n]`. Which cells of a padded array hold a word."""
        return np.less(np.arange(self.lengths.max()), self.lengths[:, None])

    @cached_property
    def allowed_arcs(self) -> BoolArray:
        """`[sentence, head, dependent]`. The arcs that the exclusion of punctuation allows."""
        is_excluded = ~self.mask
        is_excluded[self.mask] = self.is_excluded
        return punctuation_arcs(is_excluded)


def add_sentence_errors(sentences: SentenceColumns, tokens: TokenColumns, max_words: int) -> SentenceColumns:
    """Return `sentences` with the result of `find_sentence_error` for each that has no error yet."""
    is_invalid = tokens.lengths > max_words
    if any(map(_find_word_error, tokens.forms.vocabulary)):
        is_invalid |= tokens.count_by_sentence(tokens.forms.apply(_find_word_error)) > 0
    if not is_invalid.any():
        return sentences
    errors = to_object_array(sentences.list_values("errors"))
    for index in np.flatnonzero(is_invalid & ~sentences.is_failed):
        errors[index] = find_sentence_error(tokens[index : index + 1].forms.to_list(), max_words)
    return replace(sentences, errors=errors)


def find_sentence_error(words: Sequence[str], max_words: int) -> str | None:
    """Return why `words` can't be parsed, or None if they can."""
    if len(words) > max_words:
        return f"the sentence has {len(words):,} words, and the limit is {max_words:,} (see --max-words)"
    for index, word in enumerate(words):
        if message := _find_word_error(word):
            return f"the token at index {index}{message}"
    return None


def _find_word_error(word: str) -> str | None:
    if not word.strip():
        return f", {word!r}, is empty or only white space"
    if len(word) > MAX_TOKEN_LENGTH:
        return f" has {len(word):,} characters, and the limit is {MAX_TOKEN_LENGTH:,}"
    if not word.isascii() and any("\ud800" <= char <= "\udfff" for char in word):
        return f", {word!r}, is not valid Unicode"
    return None
