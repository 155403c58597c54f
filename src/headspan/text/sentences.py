"""Splitting raw text into paragraphs as a stream, and many texts at a time into tokenized sentences."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from headspan.columns import BoolArray, Strings
from headspan.files import batch_items
from headspan.text.boundaries import find_sentence_starts
from headspan.text.markup import UnmarkedText, strip_markup
from headspan.text.paragraphs import is_blank, is_paragraph_end
from headspan.text.tokenizer import IndexArray, Tokenizer, Tokens
from headspan.text.words import normalize_token
from headspan.trees import Span

_MAX_PARAGRAPH_LENGTH = 100_000  # characters; a longer paragraph is split
_CONTEXT_LENGTH = 500  # characters needed on each side to decide a sentence boundary
_SPACE = regex.compile(r"\s")
_LINE_BREAK = re.compile(r"\r\n?|\n")


class Paragraph(NamedTuple):
    """A chunk of the input that starts at the character offset `origin`, on the 1-based `line`."""

    text: str
    origin: int
    line: int


class Segment(NamedTuple):
    """A tokenized sentence.

    Attributes:
        text: The input from its first token to its last.
        words: The tokens, with markup and line-break hyphenation removed.
        offsets: The half-open character offsets of its tokens in the whole input.
        line: The 1-based line on which it starts.
        resplit: Whether it is part of an overlong sentence that was split at its line breaks.
    """

    text: str
    words: tuple[str, ...]
    offsets: tuple[Span, ...]
    line: int = 1
    resplit: bool = False


@dataclass(frozen=True, eq=False)
class SegmentColumns:
    """The tokenized sentences of several texts. Iterating gives each as a `Segment`. A blank text has no sentence.

    Attributes:
        offsets: `[sentence_count + 1]`. The index of each sentence's first token, and then the number of tokens.
        forms: `[token_count]`. `Segment.words`.
        start_chars: `[token_count]`. The offset of each token in its text.
        end_chars: `[token_count]`. The offset just after it.
        text_indices: `[sentence_count]`. The index of each sentence's text.
        texts: `Segment.text` of each sentence.
        lines: `[sentence_count]`. The line of its text on which it starts, from 1.
        starts_paragraph: `[sentence_count]`. Whether it is the first of a paragraph.
        is_resplit: `[sentence_count]`. `Segment.resplit`.
    """

    offsets: IndexArray
    forms: Strings
    start_chars: IndexArray
    end_chars: IndexArray
    text_indices: IndexArray
    texts: list[str]
    lines: IndexArray
    starts_paragraph: BoolArray
    is_resplit: BoolArray

    def __iter__(self) -> Iterator[Segment]:
        words, spans = self.forms.to_list(), list(zip(self.start_chars.tolist(), self.end_chars.tolist(), strict=True))
        rows = zip(
            pairwise(self.offsets.tolist()), self.texts, self.lines.tolist(), self.is_resplit.tolist(), strict=True
        )
        for (start, end), text, line, is_resplit in rows:
            yield Segment(text, tuple(words[start:end]), tuple(spans[start:end]), line, is_resplit)


def split_texts(texts: Sequence[str], tokenizer: Tokenizer, max_words: int, *, split: bool = True) -> SegmentColumns:
    """Split each of several texts into tokenized sentences.

    Args:
        texts: Raw text, which may contain markup.
        tokenizer: The tokenizer of their language.
        max_words: The number of tokens above which a sentence is split at its line breaks.
        split: If false, each text is one sentence.

    Returns:
        The sentences of all texts, in order.

    >>> [segment.words for segment in split_texts(["It's late. Go!", "Why?"], Tokenizer("english"), 100)]
    [('It', "'s", 'late', '.'), ('Go', '!'), ('Why', '?')]
    """
    if not split:
        return _split_chunks([[text] for text in texts], tokenizer, None)
    chunks = [
        [text] if _is_short_line(text) else list(_iter_chunks(io.StringIO(text, newline=""), tokenizer))
        for text in texts
    ]
    return _split_chunks(chunks, tokenizer, max_words)


def split_sentences(lines: Iterable[str], tokenizer: Tokenizer, max_words: int) -> Iterator[Segment]:
    """Split one raw text of any length into tokenized sentences, lazily.

    Args:
        lines: The lines of the text, with their line endings.
        tokenizer: The tokenizer of its language.
        max_words: The number of tokens above which a sentence is split at its line breaks.

    Yields:
        Each sentence.
    """
    paragraphs = split_paragraphs(lines, tokenizer)
    for batch in batch_items(paragraphs, _MAX_PARAGRAPH_LENGTH, lambda paragraph: len(paragraph.text)):
        columns, (_, origin, line) = _split_chunks([[text for text, _, _ in batch]], tokenizer, max_words), batch[0]
        starts, ends = columns.start_chars + origin, columns.end_chars + origin
        yield from replace(columns, start_chars=starts, end_chars=ends, lines=columns.lines + line - 1)


def split_paragraphs(lines: Iterable[str], tokenizer: Tokenizer) -> Iterator[Paragraph]:
    """Split raw text into chunks that no sentence crosses. This is much faster than sentence splitting.

    Args:
        lines: The lines of the text, with their line endings.
        tokenizer: The tokenizer of its language.

    Yields:
        Each paragraph, or part of one that exceeds `_MAX_PARAGRAPH_LENGTH`. The chunks concatenate to the input.
    """
    origin, line = 0, 1
    for text in _iter_chunks(lines, tokenizer):
        yield Paragraph(text, origin, line)
        origin, line = origin + len(text), line + text.count("\n") + text.count("\r") - text.count("\r\n")


def _iter_chunks(lines: Iterable[str], tokenizer: Tokenizer) -> Iterator[str]:
    buffer, size, previous, plain_following = list[str](), 0, "", None
    for line, following in pairwise(chain(lines, [""])):
        buffer.append(line)
        size += len(line)
        plain_line, plain_following = plain_following or strip_markup(line), strip_markup(following)
        is_complete = is_blank(plain_line) or is_paragraph_end(
            previous, plain_line, plain_following, tokenizer.language
        )
        previous = "" if is_complete else plain_line
        if is_complete or size > 2 * _MAX_PARAGRAPH_LENGTH:
            text, start = "".join(buffer), 0
            while len(text) - start > _MAX_PARAGRAPH_LENGTH:
                end = _find_split_offset(text, start + _MAX_PARAGRAPH_LENGTH // 2, tokenizer)
                yield text[start:end]
                start = end
            if is_complete:
                yield text[start:]
            buffer, size = ([], 0) if is_complete else ([text[start:]], len(text) - start)


def _find_split_offset(text: str, start: int, tokenizer: Tokenizer) -> int:
    """Return a sentence start shortly after `start`, falling back to the next line break or space."""
    for size in 4 * _CONTEXT_LENGTH, _MAX_PARAGRAPH_LENGTH // 4:
        columns = _split_chunks([[text[start : start + size]]], tokenizer, size)
        starts = columns.start_chars[columns.offsets[:-1]].tolist()
        if offset := next((offset for offset in starts if _CONTEXT_LENGTH <= offset <= size - _CONTEXT_LENGTH), None):
            return start + int(offset)
    end = start + _MAX_PARAGRAPH_LENGTH // 4
    gap = _LINE_BREAK.search(text, start, end) or _SPACE.search(text, start, end)
    return gap.end() if gap else start


def _is_short_line(text: str) -> bool:
    line = text.removesuffix("\n").removesuffix("\r")
    return len(text) <= _MAX_PARAGRAPH_LENGTH and "\n" not in line and "\r" not in line


def _split_chunks(chunks_by_text: list[list[str]], tokenizer: Tokenizer, max_words: int | None) -> SegmentColumns:
    """Split texts, each given as the chunks of `split_paragraphs`. Without `max_words`, a chunk is one sentence."""
    chunks = list(chain.from_iterable(chunks_by_text))
    plain_chunks = list(map(strip_markup, chunks))
    tokens = tokenizer.tokenize_texts(plain_chunks)
    if max_words is None:
        offsets = np.unique(tokens.starts.searchsorted(tokens.text_starts))
    else:
        offsets = find_sentence_starts(tokens, tokenizer.language)
    if plain_chunks != chunks:
        tokens = _restore_offsets(tokens, chunks)
    breaks = _find_line_breaks(tokens.text)
    is_resplit = np.zeros(len(offsets) - 1, bool)
    if max_words is not None and len(tokens.starts) > max_words:
        offsets, is_resplit = _split_at_line_breaks(offsets, max_words, breaks.searchsorted(tokens.starts))

    starts, ends = tokens.starts[offsets[:-1]], tokens.ends[offsets[1:] - 1]
    chunk_indices = tokens.text_starts.searchsorted(starts, "right") - 1
    if len(chunks) == len(chunks_by_text) and all(chunks_by_text):
        text_indices = first_chunks = paragraphs = chunk_indices
    else:
        chunk_counts = np.fromiter(map(len, chunks_by_text), np.int64, len(chunks_by_text))
        text_indices = np.arange(len(chunks_by_text)).repeat(chunk_counts)[chunk_indices]
        first_chunks = (chunk_counts.cumsum() - chunk_counts)[text_indices]
        paragraphs = np.cumsum([0, *(chunk.endswith(("\r", "\n")) for chunk in chunks)])[chunk_indices] + text_indices
    starts_paragraph = np.ones(len(starts), bool)
    np.not_equal(paragraphs[1:], paragraphs[:-1], out=starts_paragraph[1:])
    text_starts = tokens.text_starts[first_chunks]
    shifts = (text_starts + chunk_indices - first_chunks).repeat(offsets[1:] - offsets[:-1])  # a space joins two chunks
    is_plain = (spelling := "".join(tokens.words.vocabulary)).isprintable() and " " not in spelling
    return SegmentColumns(
        offsets,
        tokens.words if is_plain else tokens.words.compact().map(normalize_token),
        tokens.starts - shifts,
        tokens.ends - shifts,
        text_indices,
        list(map(tokens.text.__getitem__, map(slice, starts.tolist(), ends.tolist()))),
        breaks.searchsorted(starts) - breaks.searchsorted(text_starts) + 1,
        starts_paragraph,
        is_resplit,
    )


def _restore_offsets(tokens: Tokens, chunks: list[str]) -> Tokens:
    """Return `tokens` with offsets into the original `chunks`, which have markup."""
    text_starts = np.cumsum([0, *(len(chunk) + 1 for chunk in chunks)])
    offsets, shifts = tokens.starts.searchsorted(tokens.text_starts), text_starts - tokens.text_starts
    starts, ends = np.stack([tokens.starts, tokens.ends]) + shifts[:-1].repeat(np.diff(offsets))
    for index in np.flatnonzero(np.diff(shifts)).tolist():
        rows, origin = slice(offsets[index], offsets[index + 1]), text_starts[index]
        restored = UnmarkedText(chunks[index]).restore_offsets(starts[rows] - origin, ends[rows] - origin)
        starts[rows], ends[rows] = np.add(restored, origin)
    return Tokens(" ".join(chunks), text_starts, tokens.words, starts, ends)


def _find_line_breaks(text: str) -> IndexArray:
    """Return the offset of the last character of each line break."""
    if "\r" in text:
        text = text.replace("\r\n", " \n").replace("\r", "\n")
    return np.flatnonzero(np.frombuffer(text.encode("latin-1", "replace"), np.uint8) == ord("\n"))


def _split_at_line_breaks(offsets: IndexArray, max_words: int, token_lines: IndexArray) -> tuple[IndexArray, BoolArray]:
    """Return the `offsets` after splitting each overlong sentence, and whether each new sentence is part of one."""
    lengths = np.diff(offsets)
    is_cut = (lengths > max_words).repeat(lengths)[1:] & (token_lines[1:] > token_lines[:-1])
    new_offsets = np.union1d(offsets, np.flatnonzero(is_cut) + 1)
    part_counts = np.diff(new_offsets.searchsorted(offsets))
    return new_offsets, (part_counts > 1).repeat(part_counts)
