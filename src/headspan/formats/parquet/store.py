"""The store: a Parquet file with a row for each sentence, which keeps everything that a `Corpus` has."""

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from arro3 import io as arrow_io

from headspan.corpus import Corpus
from headspan.corpus.arrow import to_arrow
from headspan.corpus.arrow.encoding import name_input_columns
from headspan.corpus.arrow.schema import COLUMNS, FORMAT_VERSION, METADATA_KEY, StoreMetadata, select_columns
from headspan.errors import FileError, UsageError
from headspan.files import PathName, get_display_name, is_gzip, is_standard_output, replace_atomically
from headspan.formats.parquet.container import ParquetFile, RowGroup, RowGroupWriter, wrap_parquet_errors
from headspan.formats.parquet.decoding import from_arrow

ROW_GROUP_NODE_COUNT = 800_000
"""A row group ends with the sentence that brings it to this many nodes, which is about 400,000 words."""

_MIN_ROW_WEIGHT = 4  # in nodes, so that rows without trees also end a row group
_IDENTIFYING_COLUMNS = {"node_labels", "node_sizes"}
_DICTIONARY_NAMES = frozenset(name for name, column in COLUMNS.items() if column.value_type == "category")
_ENCODINGS: dict[str | Sequence[str], str] = {  # of the columns whose values rarely repeat
    **dict.fromkeys(["text", "tree", "k_best", "conllu_block"], "plain"),
    **dict.fromkeys(["sentence", "line"], "delta_binary_packed"),
    **{(name, "list", "element"): "delta_binary_packed" for name in ("start_chars", "end_chars")},
    ("node_confidences", "list", "element"): "byte_stream_split",
}


def is_store(file: PathName) -> bool:
    """Return whether the Parquet `file` is a store, and not a table of text.

    A store is known by its columns, since other programs drop the metadata when they save it again.

    Raises:
        FileError: If `file` can't be read, is not Parquet, or has a later format version.
    """
    return _IDENTIFYING_COLUMNS.issubset(_open_checked(file).column_names)


class ParquetStore:
    """A store that is open for reading.

    Attributes:
        column_names: The names of the input's own columns.
        model_name: The model that parsed the text, if the file names one.

    Raises:
        FileError: If `file` can't be read, is not a store, or has a later format version.
    """

    def __init__(self, file: PathName) -> None:
        self._file, self._parquet_file = file, _open_checked(file)
        table_names = self._parquet_file.column_names
        if absent := [name for name, column in COLUMNS.items() if column.is_required and name not in table_names]:
            message = f"this store lacks the required columns {', '.join(absent)}; save it with all of its columns"
            raise FileError(get_display_name(file), None, message)
        with wrap_parquet_errors(file):
            text = self._parquet_file.metadata.get(METADATA_KEY.encode())
            self._metadata = StoreMetadata.from_json(text, table_names)
        self.column_names = tuple(self._metadata.input_names.values())
        self.model_name = self._metadata.model_name

    def iterate_loaders(self, layers: Collection[str] | None = None) -> Iterator[Callable[[], Corpus]]:
        """Read the file, one row group at a time.

        Args:
            layers: Any of `trees`, `confidences`, `origins` and `tokens`, or None for everything. The trees, errors,
                file names and sentence numbers are always read.

        Yields:
            A picklable function that decodes the row group. It holds the compressed bytes, and opens no file.

        Raises:
            FileError: If the file is corrupt. A function raises it if its rows are inconsistent.
        """
        names = select_columns(layers)
        if layers is None or "origins" in layers:
            names += self._metadata.input_names
        for row_group in self._parquet_file.iterate_row_groups(names):
            yield partial(_decode_row_group, row_group, self._file, self._metadata, layers)


def _open_checked(file: PathName) -> ParquetFile:
    """Open `file`, and refuse a format version that this release does not know."""
    parquet_file = ParquetFile(file)
    if text := parquet_file.metadata.get(METADATA_KEY.encode()):
        with wrap_parquet_errors(file):
            if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
                message = f"it has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade headspan"
                raise FileError(get_display_name(file), None, message)
    return parquet_file


def _decode_row_group(
    row_group: RowGroup, file: PathName, metadata: StoreMetadata, layers: Collection[str] | None
) -> Corpus:
    with wrap_parquet_errors(file, row_group.first_row):
        corpus = from_arrow(row_group.decode_table(_DICTIONARY_NAMES), metadata, layers)
    if row_group.has_checksums:
        return corpus
    # Another program has saved the store, and may have sorted or filtered its rows.
    sentences = corpus.sentences
    starts = sentences.starts_document
    starts[0] |= row_group.first_row == 0
    starts[1:] |= sentences.files.codes[1:] != sentences.files.codes[:-1]
    if sentences.is_row is not None and sentences.ids is not None:
        starts[1:] |= sentences.is_row[1:] & (sentences.ids[1:] != sentences.ids[:-1])
    return replace(corpus, sentences=replace(sentences, is_unordered=np.ones(len(corpus), bool)))


def check_parquet_target(target: PathName) -> None:
    """Raise `UsageError` if `target` is standard output or a `.gz` file."""
    if is_standard_output(target):
        raise UsageError("Parquet is a binary format and needs a file: give one with --output")
    if is_gzip(target):
        raise UsageError(f"Parquet is compressed already: remove .gz from {get_display_name(target)}")


def write_parquet(batches: Iterable[Corpus], target: PathName) -> None:
    """Write a store, whole or not at all. Its bytes do not depend on how the sentences are divided into batches.

    Args:
        batches: The sentences, in order. The input columns of those in the first row group become columns of the
            file. One that appears only later is kept in `exact_columns`.
        target: The file to write.

    Raises:
        UsageError: If `target` is standard output or a `.gz` file.
        FileError: If `target` can't be written.
    """
    check_parquet_target(target)
    schema_names: tuple[str, ...] | None = None
    all_names, model_names, runtimes = dict[str, None](), set[str | None](), set[str | None]()
    with replace_atomically(target) as path, path.open("wb") as output:
        writer = RowGroupWriter(output)
        for corpus in _regroup_batches(batches):
            all_names |= dict.fromkeys(corpus.column_names)
            model_names.add(corpus.model_name)
            runtimes.add(corpus.runtime)
            schema_names = tuple(all_names) if schema_names is None else schema_names
            writer.append_file(_encode_row_group(replace(corpus, column_names=schema_names)))
        model_name, runtime = (values.pop() if len(values) == 1 else None for values in (model_names, runtimes))
        metadata = StoreMetadata(model_name, name_input_columns(list(all_names)), runtime)
        writer.write_footer({METADATA_KEY.encode(): metadata.to_json().encode()})


def _regroup_batches(batches: Iterable[Corpus]) -> Iterator[Corpus]:
    """Yield the sentences of each row group. Without any sentences, yield one empty corpus, which gives the schema."""
    pending, pending_weight, is_first = list[Corpus](), 0, True
    for batch in batches:
        totals = pending_weight + np.cumsum(np.maximum(batch.trees.lengths, _MIN_ROW_WEIGHT), dtype=np.int64)
        start = 0
        while (end := int(np.searchsorted(totals, ROW_GROUP_NODE_COUNT)) + 1) <= len(batch):
            yield Corpus.concatenate([*pending, batch[start:end]])
            pending, start, is_first = [], end, False
            totals -= totals[end - 1]
        if len(batch):
            pending_weight = int(totals[-1])
        if start < len(batch) or is_first:
            pending.append(batch[start:] if start else batch)
    if pending or is_first:
        yield Corpus.concatenate(pending)


def _encode_row_group(corpus: Corpus) -> io.BytesIO:
    """Return a Parquet file with `corpus` as its only row group."""
    encoded = io.BytesIO()
    arrow_io.write_parquet(
        to_arrow(corpus),
        encoded,
        compression="zstd(6)",
        column_encoding=_ENCODINGS,  # type: ignore[arg-type]
        column_dictionary_enabled=dict.fromkeys(_ENCODINGS, False),
        dictionary_page_size_limit=64 << 20,  # beyond it, values are written plain, and are slower to read
        skip_arrow_metadata=True,
    )
    return encoded
