"""Batches of tokenized text, each of which can be parsed in this process or in another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

import numpy as np

from headspan.corpus import Corpus, Origin, Sentence
from headspan.errors import ClusterError
from headspan.files import batch_items
from headspan.formats.input_batch import InputBatch, list_messages, log_messages
from headspan.formats.input_file import InputFile
from headspan.formats.passage_reader import PassageReader
from headspan.formats.records import read_batches

if TYPE_CHECKING:
    from headspan.parsing import Parser

_BATCH_WORD_COUNT = 5_000  # the batches of small files are joined up to this size
_LOAD_LOCK = Lock()  # so that the threads of one worker load one parser


@dataclass(frozen=True)
class ParserSource:
    """Loads a parser on first use. Its pickled copies share one single-threaded parser in each process."""

    load_parser: Callable[[], Parser] = field(compare=False)
    key: UUID = field(default_factory=uuid4)
    expected_config: object = field(default=None, compare=False)  # a copy has that of the original's model

    @cached_property
    def parser(self) -> Parser:
        if self.expected_config is None:
            return self.load_parser()
        with _LOAD_LOCK:
            return _load_worker_parser(self)

    def __reduce__(self) -> tuple[object, ...]:
        return ParserSource, (self.load_parser, self.key, self.expected_config or self.parser.model.config)


@lru_cache(maxsize=2)  # a cluster outlives its jobs, and may run two concurrently
def _load_worker_parser(source: ParserSource) -> Parser:
    parser = source.load_parser()
    if parser.model.config != source.expected_config:
        raise ClusterError("a worker has another model than this machine")
    parser.threads = 1
    return parser


@dataclass(frozen=True)
class TextLoader:
    """Parses one batch when it is called, and logs its failures. A sentence with the number 0 is a placeholder."""

    parser_source: ParserSource
    batch: InputBatch
    column_names: tuple[str, ...]

    def __call__(self) -> Corpus:
        corpus = self.batch.parse(self.parser_source.parser)
        log_messages(list_messages(corpus.sentences[corpus.sentences.numbers > 0]))
        return replace(corpus, column_names=self.column_names)


def iterate_text_loaders(
    parser_source: ParserSource, files: Sequence[InputFile], reader: PassageReader, column_names: tuple[str, ...]
) -> Iterator[TextLoader]:
    """Tokenize the `files` of `reader`, and yield a loader for each batch, whose corpus will have `column_names`."""
    batches = _tokenize_with_placeholders(parser_source.parser, files, reader)
    for parts in batch_items(batches, _BATCH_WORD_COUNT, lambda batch: batch.word_count):
        yield TextLoader(parser_source, InputBatch.concatenate(parts), column_names)


def _tokenize_with_placeholders(
    parser: Parser, files: Sequence[InputFile], reader: PassageReader
) -> Iterator[InputBatch]:
    """Yield the sentences of `files`, and after those of each file a placeholder if it is empty or unreadable."""
    groups = groupby(reader.read_passages(parser.model.config.tokenizer), attrgetter("source_index"))
    source_index, passages = next(groups, (None, ()))
    for index, file in enumerate(files):
        is_empty = True
        if source_index == index:
            for batch in filter(len, read_batches(parser, passages, reader.options)):
                is_empty = False
                yield batch
            source_index, passages = next(groups, (None, ()))
        error = "the file can't be read" if file.path in reader.unreadable_files else None
        if is_empty or error:
            corpus = Corpus.from_sentences([Sentence((), error=error)], [Origin(file.name, starts_document=is_empty)])
            yield InputBatch(corpus, np.array([index], np.int32))
