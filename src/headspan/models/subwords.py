"""Splitting words into subword pieces, and collating sentences into the encoder's input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from headspan.caching import cached_property
from headspan.columns import Int32Array, RaggedColumns, Strings, expand_ranges, to_offsets
from headspan.errors import wrap_load_errors
from headspan.models.adapters import resolve_encoder_directory
from headspan.models.config import TOKENIZER_FILE, ModelConfig, SubwordConfig
from headspan.trees import normalize_form
from headspan.trees.escapes import split_multiword

SHAPE_COUNT = 11
"""The number of shape ids. A shape encodes the word's case and whether the piece starts it. Special tokens have 0."""


@dataclass(frozen=True, eq=False)
class PieceColumns(RaggedColumns):
    """One row for each subword piece of some sentences, without the start and end tokens.

    Attributes:
        ids: The subword id.
        shapes: The shape id, which is odd exactly for the first piece of a word.
    """

    ids: Int32Array
    shapes: Int32Array

    @cached_property
    def word_counts(self) -> Int32Array:
        """`[sentence_count]`. The number of words of each sentence."""
        word_offsets = to_offsets(self.shapes & 1)[self.offsets]
        return word_offsets[1:] - word_offsets[:-1]

    @property
    def row_sizes(self) -> Int32Array:
        """`[sentence_count]`. The number of pieces of each sentence, with its start and end tokens."""
        return self.lengths + 2


@dataclass(frozen=True)
class EncoderInput:
    """A batch for the encoder, with the indices that pool its pieces into words.

    A sentence takes one row, or several if it is longer than the window. Output k is the mean of the encoder's vectors
    at `positions[offsets[k]:offsets[k + 1]]`.

    Attributes:
        ids: [row, piece], the subword ids.
        shapes: [row, piece], the shape ids.
        mask: [row, piece], False for padding.
        positions: Indices into the flattened [row * piece] output of the encoder.
        offsets: [sentence * slots + 1], the start of each output in `positions`.
        slots: The number of outputs per sentence: the start token, the words, the end token, then padding.
    """

    ids: NDArray[np.int64]
    shapes: NDArray[np.int64]
    mask: NDArray[np.bool_]
    positions: NDArray[np.int64]
    offsets: NDArray[np.int64]
    slots: int


class Subwords:
    """An encoder's tokenizer, applied to one word at a time."""

    def __init__(self, tokenizer_json: str, config: SubwordConfig) -> None:
        self.tokenizer_json, self.config = tokenizer_json, config
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # tokenize `[SEP]` in the input as ordinary text
        added = self._tokenizer.get_added_tokens_decoder()
        self._reserved = {piece for piece, token in added.items() if token.special} - {config.unknown}
        self._split_word = lru_cache(maxsize=50_000)(self._split_word_uncached)

    @classmethod
    def load(cls, directory: Path, config: ModelConfig) -> Self:
        """Load a model's subword tokenizer.

        Args:
            directory: The model directory.
            config: The model's configuration.

        Returns:
            The tokenizer.

        Raises:
            ModelError: If `tokenizer.json` is missing or corrupt.
        """
        if config.adapter and config.adapter.shares_tokenizer:
            directory = resolve_encoder_directory(config.adapter, TOKENIZER_FILE)
        with wrap_load_errors(directory / TOKENIZER_FILE) as file:
            return cls(file.read_text("utf-8-sig"), config.subwords)

    def __reduce__(self) -> tuple[object, ...]:
        return Subwords, (self.tokenizer_json, self.config)

    @property
    def vocabulary_size(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def split_tokens(self, forms: Strings, offsets: Int32Array) -> PieceColumns:
        """Split each word into at least one and at most `max_word_pieces` pieces.

        Args:
            forms: The words of all sentences. Each string of its vocabulary is split once.
            offsets: `[sentence_count + 1]`, the index of each sentence's first word. No sentence may be empty.

        Returns:
            The pieces of each sentence.
        """
        codes, words = forms.codes, list(map(self._split_word, forms.vocabulary, repeat(" ")))
        if self.config.unspaced_first_word:
            codes = codes.copy()
            codes[offsets[:-1]] = np.arange(len(words), len(words) + len(offsets) - 1)
            words += map(self._split_word, forms[offsets[:-1]].to_list(), repeat(""))
        vocabulary_offsets = to_offsets(list(map(len, words))) >> 1
        table = np.fromiter(chain.from_iterable(words), np.int32).reshape(-1, 2)
        starts = vocabulary_offsets[codes]
        counts = vocabulary_offsets[codes + 1] - starts
        ids, shapes = table.T.take(expand_ranges(starts, counts), 1)
        return PieceColumns(to_offsets(counts)[offsets], ids, shapes)

    def split_sentences(self, sentences: Sequence[Sequence[str]]) -> PieceColumns:
        """Apply `split_tokens` to the words of `sentences`."""
        offsets = to_offsets(list(map(len, sentences)))
        return self.split_tokens(Strings.from_values(chain.from_iterable(sentences)), offsets)

    def is_word(self, word: str) -> bool:
        """Return whether `word` is a single known piece."""
        return len(pieces := self._split_word(word, " ")) == 2 and pieces[0] != self.config.unknown

    def _split_word_uncached(self, word: str, space: str) -> tuple[int, ...]:
        """Return the id and the shape of each piece of `space + word`, interleaved.

        Byte-level BPE marks a word's start by that space; other tokenizers ignore it.
        """
        text = split_multiword(normalize_form(word)) if self.config.has_multiwords else normalize_form(word)
        pieces = self._encode_words(space + text)
        if not self._reserved.isdisjoint(pieces):  # SentencePiece has `</s>` in its ordinary vocabulary too
            pieces = [piece for piece in self._encode_words(space + " ".join(word)) if piece not in self._reserved]
        ids, first_shape = pieces[: self.config.max_word_pieces] or [self.config.unknown], 1 + 2 * _classify_case(text)
        return tuple(chain.from_iterable(zip(ids, chain([first_shape], repeat(first_shape + 1)), strict=False)))

    def _encode_words(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def collate_batch(self, sentences: PieceColumns) -> EncoderInput:
        """Collate a batch for the encoder.

        Args:
            sentences: The pieces of one or more sentences.

        Returns:
            The padded rows, with half-overlapping windows for long sentences.
        """
        from headspan.models.collation import fill_windows, fill_word_offsets

        config, slots = self.config, int(sentences.word_counts.max()) + 2
        width = min(int(sentences.lengths.max()) + 2, config.window)
        step = max((width - 2) // 2, 1)
        row_counts = 1 - np.minimum(width - sentences.row_sizes, 0) // step
        ids = np.full((row_counts.sum(), width), config.padding, np.int64)
        shapes, mask = np.zeros(ids.shape, np.int64), np.zeros(ids.shape, np.bool_)
        positions = np.empty(len(sentences.ids) + 2 * len(sentences), np.int64)
        offsets = np.empty(len(sentences) * slots + 1, np.int64)
        pieces = sentences.offsets, sentences.ids, sentences.shapes
        fill_windows(*pieces, row_counts, step, config.start, config.end, ids, shapes, mask, positions)
        fill_word_offsets(sentences.offsets, sentences.shapes, slots, offsets)
        return EncoderInput(ids, shapes, mask, positions, offsets, slots)


def _classify_case(word: str) -> int:
    """Return 0 for lower, 1 for Title, 2 for UPPER, 3 for miXed, and 4 for a word without case."""
    is_title = word[:1].isupper() and word[1:] == word[1:].lower()
    return [word.islower(), is_title, word.isupper(), word != word.lower(), True].index(True)


def plan_batches(sentences: PieceColumns, budget: int) -> list[list[int]]:
    """Group sentences of similar length into batches.

    Args:
        sentences: Their pieces.
        budget: The maximum number of pieces in a batch, including padding.

    Returns:
        The sentence indices of each batch, from the shortest sentence to the longest.
    """
    sizes = sentences.row_sizes.tolist()
    return group_by_size(sizes, sorted(range(len(sizes)), key=sizes.__getitem__), budget)


def group_by_size(sizes: Sequence[int], order: Iterable[int], budget: int) -> list[list[int]]:
    """Split a sequence of items into batches of a limited padded size.

    Args:
        sizes: The size of each item.
        order: The indices of the items, in the order in which to batch them.
        budget: The maximum of a batch's item count times its largest size. A larger item forms a batch by itself.

    Returns:
        The indices of each batch.
    """
    batches: list[list[int]] = []
    max_size = 0
    for index in order:
        max_size = max(max_size, sizes[index])
        if not batches or (len(batches[-1]) + 1) * max_size > budget:
            batches.append([])
            max_size = sizes[index]
        batches[-1].append(index)
    return batches
