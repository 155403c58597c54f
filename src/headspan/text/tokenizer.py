"""Tokenizing many texts into arrays. The rules run once for each distinct chunk, a run of text between spaces."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import Strings
from headspan.text.language import Language
from headspan.text.markup import UnmarkedText
from headspan.text.multiwords import MultiwordJoiner
from headspan.text.words import TokenizerName, WordRules
from headspan.trees import Span

IndexArray = NDArray[np.int64]

_MAX_CACHED_CHUNKS = 100_000  # about 20 MB

_Pieces = tuple[str, ...]
"""Strings that concatenate to a chunk: its tokens, and any invisible characters between them."""


class Tokens(NamedTuple):
    """The tokens of several texts.

    Attributes:
        text: The texts, joined by spaces.
        text_starts: `[text_count + 1]`. The offset of each text in `text`, and then that of a text that would follow.
        words: `[token_count]`. Each token as it stands in `text`.
        starts: `[token_count]`. The offset of each token in `text`.
        ends: `[token_count]`. The offset just after it.
    """

    text: str
    text_starts: IndexArray
    words: Strings
    starts: IndexArray
    ends: IndexArray


class _ChunkCache(dict[str, _Pieces | None]):
    """Memoizes `WordRules.split_chunk`, so that a hit runs no Python code. Threads may share it."""

    def __init__(self, name: TokenizerName) -> None:
        self._split_chunk = WordRules(name).split_chunk

    def __missing__(self, chunk: str) -> _Pieces | None:
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        pieces = self._split_chunk(chunk)
        if pieces is not None or len(chunk) < 10:
            self[chunk] = pieces
        return pieces


_get_chunk_cache = cache(_ChunkCache)


class Tokenizer:
    """A rule-based tokenizer that returns character offsets.

    Args:
        name: One of `list_tokenizer_names()`.
        is_word: Tests membership in a model's vocabulary. A word that is hyphenated at a line break is one token,
            unless the vocabulary shows that it is a compound such as "well-known".

    Raises:
        UsageError: If the language is unknown.

    >>> text = "We can't e-mail well-known U.S. firms."
    >>> [text[start:end] for start, end in Tokenizer("english").find_spans(text)]
    ['We', 'ca', "n't", 'e-mail', 'well', '-', 'known', 'U.S.', 'firms', '.']
    """

    def __init__(self, name: TokenizerName, is_word: Callable[[str], bool] | None = None) -> None:
        self.rules, self._cache = WordRules(name, is_word), _get_chunk_cache(name)
        self.language = self.rules.language
        self._multiwords = MultiwordJoiner(self.language.multiwords) if self.language.multiwords else None

    def find_spans(self, text: str) -> Iterator[Span]:
        """Tokenize a text.

        Args:
            text: The text, which may contain markup.

        Returns:
            The half-open character offsets of each token. A multiword such as French "parce que" contains spaces.
        """
        plain = UnmarkedText(text)
        tokens = self.tokenize_texts([plain.text])
        starts, ends = plain.restore_offsets(tokens.starts, tokens.ends)
        return zip(starts.tolist(), ends.tolist(), strict=True)

    def split_token(self, token: str) -> Sequence[str]:
        """Return the tokens of a short, printable text, without joining multiwords."""
        pieces = None if " " in token else self._cache[token]
        return pieces or [token[start:end] for start, end in self.rules.find_spans(token)]

    def tokenize_texts(self, texts: Sequence[str]) -> Tokens:
        """Tokenize each of `texts`, which have no markup, independently of the others."""
        text, text_starts = " ".join(texts), np.array([0, *accumulate([len(text) + 1 for text in texts])])
        chunks = text.replace("\r\n", "  ").replace("\n", " ").split(" ")
        pieces = list(map(self._cache.__getitem__, chunks))
        invisible: set[str] = set()
        if None in pieces:
            pieces = self._fill_in_context(pieces, chunks, texts, text_starts, invisible)
        words = Strings.from_strings(list(chain.from_iterable(pieces)))  # type: ignore[arg-type]
        lengths = np.fromiter(map(len, words.vocabulary), np.int64, len(words.vocabulary))[words.codes]
        piece_counts = np.fromiter(map(len, pieces), np.int64, len(pieces))  # type: ignore[arg-type]
        ends = lengths.cumsum() + np.arange(len(pieces)).repeat(piece_counts)  # one separator follows each chunk
        starts = ends - lengths
        if invisible:
            is_token = ~words.apply(invisible.__contains__)
            words, starts, ends = words[is_token], starts[is_token], ends[is_token]
        if self._multiwords:
            words, starts, ends = self._multiwords.join_tokens(text, text_starts, words, starts, ends)
        return Tokens(text, text_starts, words, starts, ends)

    def _fill_in_context(
        self,
        pieces: list[_Pieces | None],
        chunks: list[str],
        texts: Sequence[str],
        text_starts: IndexArray,
        invisible: set[str],
    ) -> list[_Pieces | None]:
        """Replace each None in `pieces`, merging chunks that a token spans. Non-tokens are added to `invisible`."""
        filled: list[_Pieces | None] = []
        next_index = offset = 0
        pieces.append(None)  # a sentinel for `index`
        while (index := pieces.index(None, next_index)) < len(chunks):
            filled += pieces[next_index:index]
            offset += len("".join(chunks[next_index:index])) + index - next_index
            text_index = int(text_starts.searchsorted(offset, "right")) - 1
            text, start = texts[text_index], offset - int(text_starts[text_index])
            position, new_pieces = start, []
            spans, end = self.rules.find_chunk_spans(text, start)
            for span_start, span_end in [*spans, (end, end)]:
                if position < span_start:
                    invisible.add(gap := text[position:span_start])
                    new_pieces.append(gap)
                new_pieces.append(text[span_start:span_end])
                position = span_end
            filled.append(tuple(new_pieces[:-1]))
            next_index = index + 1 + sum(text.count(separator, start, end) for separator in (" ", "\n", "\r\n"))
            offset += end - start + 1
        return filled + pieces[next_index:-1]


def select_tokenizer(words: Iterable[str], language: Language | None = None) -> TokenizerName | None:
    """Choose the tokenizer that matches a treebank's convention.

    Args:
        words: The tokens of the treebank.
        language: Its language. If None, English is assumed when at least 2% of the tokens are "the".

    Returns:
        The name of the tokenizer, or None if the language is unknown.
    """
    if language and language.name != "english":
        return language.name
    counts, revised = Counter(word.lower() for word in words), WordRules("english")
    if not language and counts["the"] * 50 < counts.total():
        return None
    unsplit = sum(
        count for word, count in counts.items() if "-" in word.strip("-") and len([*revised.find_spans(word)]) > 1
    )
    return "english-ptb" if unsplit > counts["-"] else "english"
