"""`open_corpus`: files of any format as one stream of `Corpus` batches."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from headspan.columns import Int32Array, Strings, to_object_array
from headspan.corpus import Corpus, Origin, Sentence
from headspan.errors import FileError, UsageError, format_location
from headspan.files import Sources, batch_items, find_files
from headspan.formats.annotation_tracker import AnnotationTracker
from headspan.formats.cleaning_log import CleaningLog, TreeView
from headspan.formats.input_file import (
    BatchStore,
    InputFile,
    Layers,
    NoTreesError,
    RowOptions,
    StoredSentenceError,
    TreeSource,
    TreeStream,
)
from headspan.formats.input_formats import INPUT_FORMATS, open_tree_source
from headspan.formats.names import map_column_names
from headspan.formats.options import ReadOptions
from headspan.formats.passage_reader import PassageReader
from headspan.formats.text_loaders import ParserSource, TextLoader, iterate_text_loaders

if TYPE_CHECKING:
    from headspan.parsing import Parser

logger = logging.getLogger(__name__)

ErrorPolicy = Literal["log", "raise", "warn"]
BatchLoader = Callable[[], Corpus]

_MIN_BATCH_NODES = 50_000  # smaller batches of trees are coalesced


def open_corpus(
    sources: Sources = (),
    options: ReadOptions | None = None,
    *,
    text: str | None = None,
    load_parser: Callable[[], Parser] | None = None,
    reserved: Collection[str] = (),
    layers: Layers = None,
    tree_view: TreeView = "as-written",
    on_error: ErrorPolicy = "log",
    keep_blank_lines: bool = False,
    keep_markup: bool = False,
    keep_origins: bool = True,
) -> CorpusReader:
    """Open treebanks, stored parses and text as one stream of batches. Every command reads its input through this.

    Each batch has the trees as they are written. A sentence that failed and a malformed tree are rows with an error and
    no tree. A file that has no sentences or can't be read is one row with the number 0, so that no document is missing.

    Args:
        sources: Files, directories, globs or `-`.
        options: How to read them.
        text: The content of one more input, which is named `--text`.
        load_parser: Called once, and only if there is text to parse. Without it, a file of text is unreadable.
        reserved: Names that an input column must not have. It gets the prefix `input_` instead.
        layers: The subset of `trees`, `confidences`, `origins` and `tokens` that the caller needs, or None for all.
        tree_view: Which trees the caller uses. For `cleaned`, the reader warns of trees without words and of words that
            look like empty elements. For `continuous`, it also warns of crossing branches.
        on_error: With `log`, each error is logged, and only a sole input that is unreadable raises its `FileError`.
            With `raise`, so does any unreadable file or malformed tree. With `warn`, a malformed tree or a file without
            trees is only a warning. These two say nothing of sentences that were stored as failed.
        keep_blank_lines: Whether each blank line of a treebank is a row with neither a tree nor an error. By default it
            is a failed sentence in a file with the layout of `parse`'s output, and no row in any other.
        keep_markup: Whether a CorpusSearch tree that has only markup, and so is no sentence, gets a row.
        keep_origins: If false, a parse in JSON or CoNLL-U has that file's name and line, and not those of its text.

    Returns:
        The reader, which has read only the start of each file.

    Raises:
        FileError: A source does not exist.
        UsageError: The options don't apply to the files, or one input holds the parses of another.
    """
    options = options or ReadOptions()
    files = [InputFile(path, options) for path in find_files(sources)]
    files += [] if text is None else [InputFile("--text", options, text)]
    settings = _Settings(
        options, reserved, layers, tree_view, on_error, RowOptions(keep_blank_lines, keep_markup), keep_origins
    )
    return CorpusReader(files, load_parser, settings)


class _Settings(NamedTuple):
    """The arguments of `open_corpus`."""

    options: ReadOptions
    reserved: Collection[str]
    layers: Layers
    tree_view: TreeView
    on_error: ErrorPolicy
    row_options: RowOptions
    keep_origins: bool


class _OpenFile(NamedTuple):
    """A file with its trees, the error of opening it, or None if it is to be parsed."""

    file: InputFile
    source: TreeSource | FileError | None

    @property
    def kind(self) -> Literal["text", "stream", "store"]:
        return (
            "text" if self.source is None else "stream" if isinstance(self.source, TreeStream | FileError) else "store"
        )


class CorpusReader:
    """The result of `open_corpus`. Iterating over it yields `Corpus` batches, and reads regular files anew each time.

    Attributes:
        column_names: The names of all input columns.
        text_files: The names of the inputs that hold text to parse.
        needs_parser: Whether there are any.
        failed_count: The number of rows with an error, among the batches of this iteration that have been loaded.
    """

    def __init__(
        self, files: Sequence[InputFile], load_parser: Callable[[], Parser] | None, settings: _Settings
    ) -> None:
        self._settings, self._is_sole_file = settings, len(files) == 1
        self._parser_source = load_parser and ParserSource(load_parser)
        self._failed_counts: list[int] = []
        self.column_names: list[str] = []
        opened = [_OpenFile(file, self._open_source(file)) for file in files]
        self.text_files = [file.name for file, source in opened if source is None]
        self.needs_parser = bool(self.text_files)
        self._duplicates = _DuplicateDetector(files)
        self._readers = [self._open_group(kind, list(group)) for kind, group in groupby(opened, lambda item: item.kind)]

    @property
    def failed_count(self) -> int:
        return sum(self._failed_counts)

    @failed_count.setter
    def failed_count(self, count: int) -> None:
        """Set by a caller that has run the loaders in other processes."""
        self._failed_counts[:] = [count]

    def __iter__(self) -> Iterator[Corpus]:
        log = CleaningLog(self._settings.tree_view)
        yield from (log.add_batch(part if isinstance(part, Corpus) else part()) for part in self._iterate_parts())
        log.finish()

    def iterate_loaders(self, *, defer_parsing: bool = False) -> Iterator[BatchLoader]:
        """Yield a picklable function for each batch, in order. That of a store decodes its batch when it is called.

        With `defer_parsing`, text is only tokenized here, and its function parses it. That is for other processes.
        """
        log = CleaningLog(self._settings.tree_view)
        for part in self._iterate_parts(defer_parsing):
            yield partial(_get_batch, log.add_batch(part)) if isinstance(part, Corpus) else part
        log.finish()

    def _iterate_parts(self, defer_parsing: bool = False) -> Iterator[Corpus | BatchLoader]:
        self._failed_counts, tracker = [], AnnotationTracker()
        for read_group in self._readers:
            for item in read_group(tracker):
                part = item() if isinstance(item, TextLoader) and not defer_parsing else item
                if not isinstance(part, Corpus):
                    yield part
                    continue
                self._failed_counts.append(int(np.count_nonzero(part.sentences.is_failed)))
                remove_star_leaves = self._settings.options.remove_star_leaves
                yield replace(part, column_names=tuple(self.column_names), remove_star_leaves=remove_star_leaves)

    def _open_source(self, file: InputFile) -> TreeSource | FileError | None:
        try:
            source = open_tree_source(file, can_parse=self._parser_source is not None)
            if source is None and self._parser_source is None:
                if open_table := INPUT_FORMATS[file.input_format].open_table:
                    open_table(file)  # it has a better message for a table of phrases
                hint = "parse it first, as in `headspan parse FILE -o parses.parquet`"
                raise FileError(file.name, None, f"this {file.input_format} file holds text and no trees; {hint}")
        except FileError as error:  # it is reported in the order of the files
            return error
        return source

    def _open_group(
        self, kind: str, group: list[_OpenFile]
    ) -> Callable[[AnnotationTracker], Iterator[Corpus | BatchLoader]]:
        """Register the columns of consecutive files of one `kind`, and return the function that reads them."""
        settings = self._settings
        if kind == "text":
            files = [file for file, _ in group]
            try:
                reader = PassageReader.from_files(files, settings.options, settings.reserved)
            except FileError as error:
                if self._is_sole_file:
                    raise
                return self._open_group("stream", [_OpenFile(files[0], error)])
            self._add_column_names(reader.column_names)
            return lambda _: self._read_text_files(files, reader)
        renamings = []
        for file, source in group:
            has_columns = source is not None and not isinstance(source, FileError)
            renamings.append(map_column_names(source.column_names if has_columns else (), settings.reserved))  # type: ignore[union-attr]
            self._add_column_names(renamings[-1].values())
            if has_columns and not self._is_sole_file:
                self._duplicates.check_files(file, _list_first_parsed_files(source))  # type: ignore[arg-type]
        if kind == "stream":
            return partial(self._read_streams, group, renamings)
        return lambda _: self._read_stores(group, renamings)

    def _add_column_names(self, names: Iterable[str]) -> None:
        self.column_names += [name for name in names if name not in self.column_names]

    def _read_streams(
        self, group: list[_OpenFile], renamings: list[dict[str, str]], tracker: AnnotationTracker
    ) -> Iterator[Corpus]:
        batches = (
            batch for item, names in zip(group, renamings, strict=True) for batch in self._read_stream(item, names)
        )
        for parts in batch_items(batches, _MIN_BATCH_NODES, lambda batch: len(batch.trees.sizes) + len(batch)):
            yield tracker.flag_batch(Corpus.concatenate(parts))

    def _read_stream(self, item: _OpenFile, names: dict[str, str]) -> Iterator[Corpus]:
        (file, source), settings, last_batch = item, self._settings, None
        try:
            if isinstance(source, FileError):
                raise source
            assert isinstance(source, TreeStream)
            for corpus, lines, errors in source.read_batches(settings.row_options):
                if not self._is_sole_file:
                    self._duplicates.check_files(file, corpus.sentences.files.vocabulary)
                self._warn_of_new_columns(corpus, names, file.name, lines)
                last_batch = _rename_columns(
                    _set_store_file(corpus, file.name)
                    if settings.keep_origins
                    else _relocate_sentences(corpus, file.name, lines),
                    names,
                )
                for row, error in sorted(errors.items()):
                    if settings.on_error == "raise" and not isinstance(error, StoredSentenceError):
                        yield from [last_batch[:row]] if row else []
                        raise error
                    _report_error(error, settings.on_error)
                yield last_batch
        except FileError as error:
            yield self._handle_unreadable_file(file.name, error, starts_document=last_batch is None)
        else:
            yield from [_create_placeholder(file.name)] if last_batch is None else []

    def _warn_of_new_columns(self, corpus: Corpus, names: dict[str, str], file: str, lines: Int32Array) -> None:
        if corpus.sentences.input_columns is not None:
            for line, cells in zip(lines.tolist(), corpus.sentences.list_values("input_columns", {}), strict=True):
                for name in cells.keys() - names.keys():
                    names[name] = name
                    logger.warning(
                        "%s: tables lack the column %r, as the first line does", format_location(file, line), name
                    )

    def _handle_unreadable_file(self, name: str, error: FileError, *, starts_document: bool = True) -> Corpus:
        """Raise or log `error`, and return the row that stands for the unread part of the file."""
        if self._settings.on_error == "warn" and isinstance(error, NoTreesError):
            logger.warning("%s", error)
        elif self._is_sole_file or self._settings.on_error != "log":
            raise error
        else:
            logger.error("%s", error)
        return _create_placeholder(name, str(error), starts_document=starts_document)

    def _read_stores(self, group: list[_OpenFile], renamings: list[dict[str, str]]) -> Iterator[Corpus | BatchLoader]:
        settings = self._settings
        for (file, store), names in zip(group, renamings, strict=True):
            assert store is not None and not isinstance(store, TreeStream | FileError)  # noqa: PT018
            load = None
            try:
                for load in store.iterate_loaders(settings.layers):
                    yield _StoreLoader(load, file.name, names, tuple(self.column_names), settings, self._failed_counts)
            except FileError as error:
                yield self._handle_unreadable_file(file.name, error, starts_document=load is None)
            else:
                yield from [_create_placeholder(file.name)] if load is None else []

    def _read_text_files(self, files: Sequence[InputFile], reader: PassageReader) -> Iterator[Corpus | BatchLoader]:
        """Tokenize consecutive text files together, so that batches are full however short the files are."""
        assert self._parser_source
        try:
            yield from iterate_text_loaders(self._parser_source, files, reader, tuple(self.column_names))
        except FileError as error:
            yield self._handle_unreadable_file(files[0].name, error)


def _get_batch(corpus: Corpus) -> Corpus:
    return corpus


def _create_placeholder(file: str, error: str | None = None, *, starts_document: bool = True) -> Corpus:
    corpus = Corpus.from_sentences([Sentence((), error=error)], [Origin(file, starts_document=starts_document)])
    return replace(corpus, tokens=None)


def _report_error(error: FileError, policy: ErrorPolicy) -> None:
    if policy == "log":
        logger.error("%s", error)
    elif not isinstance(error, StoredSentenceError):
        logger.warning("%s; that is left out", error)


def _set_store_file(corpus: Corpus, file: str) -> Corpus:
    """Return `corpus` with `file` as its `store_files`, unless that is the file of all its origins."""
    if list(corpus.sentences.files.vocabulary) == [file]:
        return corpus
    return replace(corpus, sentences=replace(corpus.sentences, store_files=Strings.repeat(file, len(corpus))))


def _relocate_sentences(corpus: Corpus, file: str, lines: Int32Array) -> Corpus:
    """Return `corpus` with `file` and `lines` in place of those of its origins."""
    return replace(corpus, sentences=replace(corpus.sentences, files=Strings.repeat(file, len(lines)), lines=lines))


def _rename_columns(corpus: Corpus, names: Mapping[str, str]) -> Corpus:
    if corpus.sentences.input_columns is None or all(old == new for old, new in names.items()):
        return corpus
    rows = corpus.sentences.list_values("input_columns")
    renamed = to_object_array(row and {names.get(name, name): cell for name, cell in row.items()} for row in rows)
    return replace(corpus, sentences=replace(corpus.sentences, input_columns=renamed))


@dataclass(frozen=True)
class _StoreLoader:
    """Decodes one batch of a store, and logs its failed sentences. It counts them only in the reader's process."""

    load: BatchLoader
    file: str
    renaming: Mapping[str, str]
    column_names: tuple[str, ...]
    settings: _Settings
    failed_counts: list[int] = field(repr=False)

    def __call__(self) -> Corpus:
        corpus, settings = _rename_columns(_set_store_file(self.load(), self.file), self.renaming), self.settings
        if (is_failed := corpus.sentences.is_failed).any():
            failed = corpus.sentences[is_failed]
            self.failed_counts.append(len(failed))
            for origin, message in zip(failed.list_origins(), failed.list_values("errors"), strict=True):
                error = StoredSentenceError(f"{self.file}, {origin.format_location()}", None, message)
                _report_error(error, settings.on_error)
        remove_star_leaves = corpus.remove_star_leaves or settings.options.remove_star_leaves
        return replace(corpus, column_names=self.column_names, remove_star_leaves=remove_star_leaves)


def _list_first_parsed_files(source: TreeStream | BatchStore) -> Sequence[str]:
    """Return the files from which the first sentences of `source` were parsed."""
    if isinstance(source, TreeStream):
        return [source.parsed_file] if source.parsed_file else []
    with suppress(FileError):  # it is reported when the store is read
        for load in source.iterate_loaders({"origins"}):
            return load().sentences.files.vocabulary
    return []


class _DuplicateDetector:
    """Refuses a store together with a file whose parses it holds, since each sentence would count twice."""

    def __init__(self, files: Iterable[InputFile]) -> None:
        self._files_by_base_name: dict[str, list[InputFile]] = {}
        for file in files:
            if file.is_regular:
                self._files_by_base_name.setdefault(Path(file.path).name, []).append(file)

    def check_files(self, store: InputFile, parsed_files: Iterable[str]) -> None:
        """Raise `UsageError` if one of `parsed_files`, which are the origins in `store`, is another input."""
        for parsed_file in parsed_files:
            if parsed_file == store.name or not (inputs := self._files_by_base_name.get(Path(parsed_file).name)):
                continue
            # A relative name may have been stored in another working directory, which is usually above the store.
            paths = {(directory / parsed_file).resolve() for directory in (Path(), *Path(store.path).resolve().parents)}
            for file in inputs:
                if file is not store and Path(file.path).resolve() in paths:
                    raise UsageError(
                        f"{store.name} holds the parses of {file.name}, so reading both would count each sentence "
                        "twice; name only one of them, or move the parses to another directory"
                    )
