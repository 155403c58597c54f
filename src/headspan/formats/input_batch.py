"""Tokenized sentences in columns, and parsing them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from headspan.columns import MISSING, Int32Array, to_offsets
from headspan.corpus import Corpus, SentenceColumns, TokenColumns
from headspan.corpus.sentence import Request, Sentence
from headspan.errors import format_location

if TYPE_CHECKING:
    from headspan.parsing import Parser

logger = logging.getLogger(__name__)

Message = tuple[Literal["warning", "error"], str]


@dataclass(frozen=True, eq=False)
class InputBatch:
    """Sentences to parse.

    Attributes:
        corpus: Their origins and tokens. It has Universal Dependencies if trees are to follow them.
        source_indices: `[sentence_count]`. The index of each sentence's file among the inputs.
        requests: The tags and constraints of those sentences that have any, by index.
        keeps_trees: Whether `corpus` has the input's trees, to which parsing only adds the other layers.
    """

    corpus: Corpus
    source_indices: Int32Array
    requests: Mapping[int, Request] = field(default_factory=dict)
    keeps_trees: bool = False

    @classmethod
    def concatenate(cls, parts: Sequence[InputBatch]) -> InputBatch:
        """Join one or more `parts` end to end."""
        starts = to_offsets([len(part) for part in parts]).tolist()
        return cls(
            Corpus.concatenate(part.corpus for part in parts),
            np.concatenate([part.source_indices for part in parts]),
            {
                start + index: request
                for start, part in zip(starts, parts, strict=False)
                for index, request in part.requests.items()
            },
            parts[0].keeps_trees,
        )

    def __len__(self) -> int:
        return len(self.source_indices)

    @property
    def tokens(self) -> TokenColumns:
        """The tokens of `corpus`."""
        assert self.corpus.tokens is not None
        return self.corpus.tokens

    @property
    def word_count(self) -> int:
        """The number of tokens, in which a sentence without any counts as one."""
        return int(np.maximum(self.tokens.lengths, 1).sum())

    def select_sentences(self, start: int, end: int) -> InputBatch:
        """Return the sentences from index `start` up to `end`."""
        requests = {index - start: request for index, request in self.requests.items() if start <= index < end}
        return InputBatch(self.corpus[start:end], self.source_indices[start:end], requests, self.keeps_trees)

    def replace_sentences(self, **columns: Any) -> InputBatch:
        """Return the batch with these `columns` of `SentenceColumns` replaced."""
        return replace(self, corpus=replace(self.corpus, sentences=replace(self.corpus.sentences, **columns)))

    def list_requests(self) -> list[Request]:
        """Return each sentence as an object, with any tags and constraints."""
        sentences, requests = self.corpus.sentences, []
        columns = map(sentences.list_values, ("texts", "errors", "is_resplit"))
        for index, (fields, text, error, is_resplit) in enumerate(
            zip(self.tokens.list_fields(), *columns, strict=True)
        ):
            sentence = Sentence(**{"words": ()} | fields, text=text, error=error, resplit=bool(is_resplit))
            requests.append(
                self.requests[index]._replace(sentence=sentence) if index in self.requests else Request(sentence)
            )
        return requests

    def parse(self, parser: Parser, k_best: int = 0, threads: int | None = None) -> Corpus:
        """Return the parsed corpus. `k_best` and `threads` are as for `Parser.annotate_corpus`."""
        parsed = parser.annotate_corpus(
            self.corpus, self.requests, k_best=k_best, threads=threads, keep_trees=self.keeps_trees
        )
        given = self.tokens
        if given.deprels is None or (given.deprels.codes == MISSING).all():
            return parsed
        assert parsed.tokens is not None
        tokens = replace(parsed.tokens, upos=given.upos, ud_heads=given.ud_heads, deprels=given.deprels)
        return replace(parsed, tokens=tokens)


class SentenceCursor(NamedTuple):
    """A position in the input: after `sentence_count` sentences of the file with the index `source_index`."""

    source_index: int = 0
    sentence_count: int = 0

    @staticmethod
    def from_batch(batch: InputBatch) -> SentenceCursor | None:
        """Return the position after the last sentence of `batch`, or None if it has none."""
        if not len(batch):
            return None
        return SentenceCursor(int(batch.source_indices[-1]), int(batch.corpus.sentences.numbers[-1]))

    def advance_by(self, batch_end: SentenceCursor | None) -> SentenceCursor:
        """Return the end of the batch that starts here. `batch_end` is its end, counted from its own start."""
        if batch_end is None:
            return self
        if batch_end.source_index != self.source_index:
            return batch_end
        return SentenceCursor(self.source_index, self.sentence_count + batch_end.sentence_count)

    def renumber_batch(self, batch: InputBatch) -> InputBatch:
        """Return the `batch` that starts here, with its sentences numbered from the start of their file."""
        if not self.sentence_count:
            return batch
        sentences, is_continued = batch.corpus.sentences, batch.source_indices == self.source_index
        is_row = False if sentences.is_row is None else sentences.is_row
        return batch.replace_sentences(
            numbers=sentences.numbers + is_continued * np.int32(self.sentence_count),
            starts_document=sentences.starts_document & (is_row | ~is_continued),
        )


def number_batches(batches: Iterable[InputBatch]) -> Iterator[InputBatch]:
    """Number the sentences of consecutive `batches` from the start of their files."""
    cursor = SentenceCursor()
    for batch in batches:
        yield cursor.renumber_batch(batch)
        cursor = cursor.advance_by(SentenceCursor.from_batch(batch))


def list_messages(sentences: SentenceColumns) -> list[Message]:
    """Return the warnings and errors about parsed `sentences`, in order."""
    messages = list[Message]()
    is_resplit, is_pruned = (
        np.zeros(len(sentences), bool) if column is None else column
        for column in (sentences.is_resplit, sentences.is_pruned)
    )
    starts_resplit, is_failed = is_resplit & ~np.append(False, is_resplit[:-1]), sentences.is_failed
    for index in np.flatnonzero(starts_resplit | is_failed | is_pruned).tolist():
        location = format_location(sentences.files.get_value(index) or "", int(sentences.lines[index]))
        if starts_resplit[index]:
            message = "the sentence that starts here is too long, so each of its lines is parsed alone"
            messages.append(("warning", f"{location}: {message}"))
        if is_failed[index] and sentences.errors is not None:
            messages.append(("error", f"{location}: {sentences.errors[index]}"))
        elif is_pruned[index]:
            messages.append(("warning", f"{location}: this long sentence was parsed with pruning"))
    return messages


def log_messages(messages: Iterable[Message]) -> int:
    """Log `messages`, and return the number of errors among them."""
    error_count = 0
    for level, message in messages:
        error_count += level == "error"
        logger.log(logging.ERROR if level == "error" else logging.WARNING, "%s", message)
    return error_count
