"""Input files as one stream of passages to parse."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from headspan.corpus import Origin
from headspan.errors import FileError, UsageError, format_location
from headspan.files import Sources, find_files, is_gzip
from headspan.formats.input_batch import list_messages, log_messages
from headspan.formats.input_file import InputFile, TreeSource
from headspan.formats.input_formats import INPUT_FORMATS, open_tree_source
from headspan.formats.names import map_column_names
from headspan.formats.options import ReadOptions
from headspan.formats.passages import Passage, read_tree_words
from headspan.formats.records import ParsedSentence, read_batches
from headspan.formats.tables import InputTable
from headspan.text import TokenizerName

if TYPE_CHECKING:
    from headspan.parsing import Parser

logger = logging.getLogger(__name__)

_Content = InputTable | TreeSource | FileError | None
"""A file after its header has been read, or None if its format has no header."""


class PassageReader:
    """The part of `open_corpus` that reads text, which `parse` uses directly. It reads only the words of any trees.

    A file that can't be read is logged, and the others go on. If it is the only file and has given no passage, its
    `FileError` is raised.

    Args:
        sources: Files, directories, globs or `-`.
        options: How to read them.
        reserved: Names that an input column must not have in the output. It gets the prefix `input_` instead.

    Attributes:
        columns: The names of the input columns in the output.
        unreadable: The files that could not be read so far.
        failed_count: The number of sentences that `parse` could not parse so far.
    """

    def __init__(self, sources: Sources, options: ReadOptions | None = None, *, reserved: Collection[str] = ()) -> None:
        options = options or ReadOptions()
        self._open_files([InputFile(path, options) for path in find_files(sources)], options, reserved)

    @classmethod
    def from_files(cls, files: Sequence[InputFile], options: ReadOptions, reserved: Collection[str] = ()) -> Self:
        """Create the reader of `files`, which may have been peeked at."""
        reader = cls.__new__(cls)
        reader._open_files(files, options, reserved)
        return reader

    @classmethod
    def from_text(cls, text: str | Iterable[str], options: ReadOptions | None = None, *, name: str = "text") -> Self:
        """Create the reader of a file called `name` that holds `text`, a string or lines with their endings."""
        options = options or ReadOptions()
        return cls.from_files([InputFile(name, options, text)], options)

    def _open_files(self, files: Sequence[InputFile], options: ReadOptions, reserved: Collection[str]) -> None:
        self._files, self.options, self._reserved = files, options, reserved
        self.files = [file.path for file in files]
        self.unreadable_files: list[str] = []
        self.failed_count = self._finished_bytes = 0
        self._current_file: InputFile | None = None
        self._opened: dict[int, _Content] = {}
        self._check_options()
        self._column_names = map_column_names(self._list_input_columns(), reserved)
        self.column_names = list(dict.fromkeys(self._column_names.values()))

    @property
    def bytes_read(self) -> int:
        """The number of bytes that `passages` has read so far."""
        return self._finished_bytes + (self._current_file.bytes_read if self._current_file else 0)

    def compute_total_bytes(self) -> int | None:
        """Return the final value of `bytes_read`, or None if it does not follow from the files' sizes."""
        is_wide = "16" in self.options.encoding or "32" in self.options.encoding
        for file in self._files:
            is_packed = is_gzip(file.path) or INPUT_FORMATS[file.input_format].is_binary or file.input_format == "html"
            if is_wide or is_packed or not file.is_regular:
                return None
        return sum(Path(path).stat().st_size for path in self.files)

    def parse(self, parser: "Parser", *, k_best: int = 0) -> Iterator[ParsedSentence]:
        """Parse lazily and in order. A record that fails is logged, and yields a sentence with an `error`."""
        passages = self.read_passages(parser.model.config.tokenizer)
        for batch in read_batches(parser, passages, self.options):
            corpus = batch.parse(parser, k_best)
            self.failed_count += log_messages(list_messages(corpus.sentences))
            yield from map(ParsedSentence, corpus.origins, corpus)

    def read_passages(self, tokenizer: TokenizerName | None = None) -> Iterator[Passage]:
        """Yield the passages of all files. Where running text may be split depends on the `tokenizer`."""
        for index, file in enumerate(self._files):
            self._finished_bytes, self._current_file, passage = self.bytes_read, file, None
            try:
                for passage in self._read_passages(index, file, tokenizer):
                    yield self._fill_columns(passage) if self.column_names or passage.origin.columns else passage
            except FileError as error:
                if len(self._files) == 1 and passage is None:
                    raise
                logger.error("%s", error)
                self.unreadable_files.append(file.path)

    def _read_passages(self, index: int, file: InputFile, tokenizer: TokenizerName | None) -> Iterator[Passage]:
        spec = INPUT_FORMATS[file.input_format]
        origin = Origin(file.name, line=1, is_row=spec.has_rows, starts_document=spec.has_rows)
        start = Passage(index, origin, file.input_format)
        if spec.read_passages and not self.options.keep_trees:
            return spec.read_passages(file, start, tokenizer)
        content = (self._opened.pop(index) if index in self._opened else None) or _open_content(file)
        if isinstance(content, FileError):
            raise content
        if self.options.keep_trees and (content is None or isinstance(content, InputTable)):
            raise FileError(file.name, None, "--keep-trees needs trees, and this file has none")
        assert content is not None
        return (
            content.read_passages(start, self.options)
            if isinstance(content, InputTable)
            else read_tree_words(content, file, start)
        )

    def _list_input_columns(self) -> Iterator[str]:
        """A table is opened again when it is read, unless it is the only file or can be read only once."""
        for index, file in enumerate(self._files):
            spec = INPUT_FORMATS[file.input_format]
            if not spec.open_table:
                yield from spec.list_columns(file) if spec.list_columns else ()
                continue
            content = _open_content(file)
            if len(self._files) == 1 or not file.is_regular:
                self._opened[index] = content
            if isinstance(content, FileError):
                if len(self._files) == 1:
                    raise content
            elif content is not None:
                yield from content.columns if isinstance(content, InputTable) else content.column_names

    def _fill_columns(self, passage: Passage) -> Passage:
        """Return `passage` with all of `column_names`, which are None where its file lacks them."""
        names, origin = self._column_names, passage.origin
        for name in [name for name in origin.columns if name not in names]:  # only JSON records differ in their fields
            names[name] = map_column_names([*names, name], self._reserved)[name]
            message = f"tables lack the column {name!r}, as the first records do"
            logger.warning("%s: %s", format_location(origin.file, origin.line), message)
        cells = {names[name]: cell for name, cell in origin.columns.items()}
        return passage._replace(origin=passage.origin._replace(columns=dict.fromkeys(self.column_names) | cells))

    def _check_options(self) -> None:
        specs = {file.input_format: INPUT_FORMATS[file.input_format] for file in self._files}
        stores = [name for name, spec in specs.items() if spec.is_binary and spec.open_trees]
        if self.options.keep_tags and not (stores or specs.keys() & {"trees", "conllu"}):
            raise UsageError('--keep-tags is for trees and conllu; a line of jsonl keeps its "tags" without it')
        if self.options.keep_trees and (plain := next((name for name in specs if not specs[name].open_trees), None)):
            raise UsageError(f"--keep-trees needs a treebank or stored parses, but the input's format is {plain}")
        if self.options.follow_deps and specs.keys() != {"conllu"}:
            raise UsageError("--follow-deps needs CoNLL-U with heads: files named .conllu, or --input-format conllu")
        options, has_table = self.options, any(spec.open_table for spec in specs.values())
        if options.names_columns and not (has_table or specs.keys() & {"json", "jsonl"}):
            raise UsageError("--text-column and --id-column are for tables and JSON records")
        if options.header_row is not None and not has_table:
            raise UsageError("--header-row is for csv, tsv, xlsx, xls and ods")
        if (options.separator or options.quoting) and not specs.keys() & {"csv", "tsv"}:
            raise UsageError("--separator and --quoting are for csv and tsv")
        for file in self._files:
            if file.is_text and specs[file.input_format].is_binary:
                raise UsageError(f"{file.input_format} can only be read from a file")


def _open_content(file: InputFile) -> _Content:
    """Open a file whose format has no `read_passages`, and return any error instead of raising it."""
    open_table = INPUT_FORMATS[file.input_format].open_table
    try:
        source = open_tree_source(file, can_parse=True)
        return open_table(file) if source is None and open_table else source
    except FileError as error:
        return error
