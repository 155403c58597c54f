"""The table of output formats, and the writer that uses it. In every format, a sentence without a tree has an entry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from headspan import drawing
from headspan.columns import MISSING
from headspan.corpus import Corpus, Sentence
from headspan.corpus.flat import FlatCorpus
from headspan.errors import UsageError
from headspan.files import (
    OutputChunk,
    PathName,
    check_writable,
    decode_chunk,
    get_format_suffix,
    write_chunks,
)
from headspan.formats.conllu_output import format_conllu, join_blocks
from headspan.formats.json_output import format_json_lines, join_json_lines
from headspan.formats.names import PHRASE_COLUMNS
from headspan.formats.phrase_rows import format_phrase_rows, list_workbook_rows
from headspan.formats.treebank_outputs import (
    BracketNotation,
    GraphNotation,
    assemble_graph_file,
    format_bracket_batch,
    format_graph_batch,
)
from headspan.reports.spreadsheets import DelimitedFormat, check_workbook_target, format_delimited_header, write_table
from headspan.trees import LabelView, Tree

OutputFormat = Literal[
    "brackets",
    "psd",
    "discbracket",
    "export",
    "tiger",
    "pretty",
    "jsonl",
    "json",
    "conllu",
    "csv",
    "tsv",
    "xlsx",
    "parquet",
    "html",
    "svg",
    "latex",
]

_SLICE_NODE_COUNT = 200_000  # the text of one slice is in memory at once, and JSON has 250 bytes for each node
_SUPPORTED_ALTERNATIVES = {
    suffix: alternative
    for alternative, suffixes in {
        ".xlsx": ".xls .ods",
        ".html": ".doc .docx .odt .rtf .pdf",
        ".svg": ".png .jpg .jpeg .gif .eps",
        ".gz": ".zip .bz2 .xz .zst",
    }.items()
    for suffix in suffixes.split()
}


class OutputFile(NamedTuple):
    """What the functions that assemble a file need to know: its writer, its path and the input columns."""

    writer: OutputWriter
    target: PathName
    columns: Sequence[str]


class OutputFormatSpec(NamedTuple):
    """How one format is written. It needs `format_batch` or `write_batches`.

    Attributes:
        suffixes: The suffixes that select it, separated by spaces.
        format_batch: Returns the part of the output for a corpus.
        join_parts: Adds what surrounds or separates the parts, such as a header.
        write_batches: Writes a whole file from batches, if it is not text.
        keeps_traces: Whether it can hold trees as they are written.
        keeps_crossing: Whether it can hold crossing branches.
    """

    suffixes: str
    format_batch: Callable[[OutputWriter, Corpus], str] | None = None
    join_parts: Callable[[OutputFile, Iterable[OutputChunk]], Iterable[OutputChunk]] | None = None
    write_batches: Callable[[OutputFile, Iterable[Corpus]], object] | None = None
    keeps_traces: bool = False
    keeps_crossing: bool = False


@dataclass(frozen=True)
class OutputWriter:
    """Writes one format in two steps: any thread or process can format batches, and one then saves all the parts.

    Attributes:
        output_format: A key of `OUTPUT_FORMATS`.
        mark_heads: Whether the label of each head child ends in `-HD`, in brackets.
        width: The width of the terminal, if the output is one.
        phrase_heads: As in `format_conllu`.
        keep_tags: As in `format_conllu`.
        as_written: Whether the trees keep their traces, indices and ids.
        keep_function_tags: Whether the labels have their function tags.
        traces: Whether clean trees and pictures have their empty elements and indices.
    """

    output_format: OutputFormat
    mark_heads: bool = False
    width: int | None = None
    phrase_heads: bool = False
    keep_tags: bool = False
    as_written: bool = False
    keep_function_tags: bool = False
    traces: bool = False

    @property
    def label_view(self) -> LabelView:
        """The form of the labels that are written."""
        return "as-written" if self.as_written else "function-tags" if self.keep_function_tags else "bare"

    def format_batch(self, corpus: Corpus) -> str:
        """Return the part of the output for `corpus`. Raise `UsageError` if the format is not text."""
        if (format_batch := OUTPUT_FORMATS[self.output_format].format_batch) is None:
            raise UsageError(f"{self.output_format} can only be written as a whole file")
        return format_batch(self, corpus)

    def write(self, target: PathName, columns: Sequence[str], batches: Iterable[Corpus]) -> None:
        """Write `batches` to `target` atomically. `columns` are the names of the input columns."""
        if write_batches := OUTPUT_FORMATS[self.output_format].write_batches:
            write_batches(OutputFile(self, target, columns), batches)
        else:
            self.save(target, columns, map(self.format_batch, _slice_batches(batches, columns)))

    def check_target(self, target: PathName) -> None:
        """Raise the `HeadspanError` that `save` would raise for `target`, before any work is done."""
        if self.output_format == "xlsx":
            check_workbook_target(target)
        if self.output_format == "parquet":
            from headspan.formats.parquet import check_parquet_target

            check_parquet_target(target)
        check_writable(target)

    def save(
        self, target: PathName, columns: Sequence[str], parts: Iterable[OutputChunk], scratch: Path | None = None
    ) -> None:
        """Write a text format to `target` atomically.

        Args:
            target: The file, or `-` for standard output.
            columns: The names of the input columns.
            parts: The results of `format_batch`, in order.
            scratch: The directory for the temporary file. By default it is that of `target`.
        """
        if join_parts := OUTPUT_FORMATS[self.output_format].join_parts:
            parts = join_parts(OutputFile(self, target, columns), parts)
        write_chunks(target, chain([""], parts), scratch)  # even an empty gzip file needs a member


def get_output_format(output: PathName) -> OutputFormat:
    """Return the format that the suffix of `output` selects, or else `brackets`. Raise `UsageError` for `.pdf` etc."""
    if (suffix := get_format_suffix(output)) in _SUPPORTED_ALTERNATIVES:
        raise UsageError(f"headspan writes no {suffix} files, but it does write {_SUPPORTED_ALTERNATIVES[suffix]}")
    return next((name for name, spec in OUTPUT_FORMATS.items() if suffix in spec.suffixes.split()), "brackets")


def _slice_batches(batches: Iterable[Corpus], columns: Sequence[str]) -> Iterator[Corpus]:
    """Yield slices of `batches` that have about `_SLICE_NODE_COUNT` nodes at most, and the input columns `columns`."""
    names = tuple(columns)
    for batch in (batch if batch.column_names == names else replace(batch, column_names=names) for batch in batches):
        starts = np.flatnonzero(np.diff(batch.trees.offsets[:-1] // _SLICE_NODE_COUNT, prepend=-1)).tolist()
        yield from (batch[start:end] for start, end in pairwise([*starts, len(batch)])) if starts[1:] else [batch]


def _create_bracket_spec(notation: BracketNotation, suffixes: str) -> OutputFormatSpec:
    return OutputFormatSpec(
        suffixes,
        lambda writer, corpus: format_bracket_batch(
            corpus, notation, writer.label_view, writer.mark_heads, traces=writer.traces
        ),
        keeps_traces=True,
        keeps_crossing=notation == "discbracket",
    )


def _create_graph_spec(notation: GraphNotation, suffixes: str) -> OutputFormatSpec:
    return OutputFormatSpec(
        suffixes,
        format_batch=lambda writer, corpus: format_graph_batch(
            corpus, notation, writer.label_view, traces=writer.traces
        ),
        join_parts=lambda _, parts: assemble_graph_file(notation, map(decode_chunk, parts)),
        keeps_traces=True,
        keeps_crossing=True,
    )


def _format_pretty(writer: OutputWriter, corpus: Corpus) -> str:
    trees = (sentence.tree_with_traces if writer.traces else sentence.tree for sentence in corpus)
    return "".join((drawing.to_text(tree, writer.width) if tree else "(no tree)\n") + "\n" for tree in trees)


def _format_json(writer: OutputWriter, corpus: Corpus) -> str:
    return format_json_lines(FlatCorpus(corpus, writer.label_view))


def _format_conllu(writer: OutputWriter, corpus: Corpus) -> str:
    flat = FlatCorpus(corpus, writer.label_view)
    has_ud = flat.tokens.count_by_sentence(flat.get_layer("deprels").codes != MISSING) > 0
    if (~has_ud & ~flat.trees.has_heads & (flat.trees.columns.leaf_counts > 1)).any():
        raise UsageError("CoNLL-U needs heads: `headspan heads mark` finds them, and writes it")
    return format_conllu(flat, phrase_heads=writer.phrase_heads, keep_tags=writer.keep_tags)


def _join_json_list(_: OutputFile, parts: Iterable[OutputChunk]) -> Iterable[OutputChunk]:
    return join_json_lines(map(decode_chunk, parts))


def _join_conllu(output: OutputFile, parts: Iterable[OutputChunk]) -> Iterable[OutputChunk]:
    return parts if output.writer.width else join_blocks(map(decode_chunk, parts))  # a terminal gets each block at once


def _create_delimited_spec(table_format: DelimitedFormat) -> OutputFormatSpec:
    def prepend_header(output: OutputFile, parts: Iterable[OutputChunk]) -> Iterable[OutputChunk]:
        return chain([format_delimited_header(output.target, [*PHRASE_COLUMNS, *output.columns], table_format)], parts)

    return OutputFormatSpec(
        f".{table_format}",
        lambda writer, corpus: format_phrase_rows(FlatCorpus(corpus, writer.label_view), table_format),
        prepend_header,
    )


def _write_workbook(output: OutputFile, batches: Iterable[Corpus]) -> None:
    slices = (FlatCorpus(batch, output.writer.label_view) for batch in _slice_batches(batches, output.columns))
    rows = chain.from_iterable(map(list_workbook_rows, slices))
    write_table(output.target, [*PHRASE_COLUMNS, *output.columns], rows, "xlsx")


def _write_parquet(output: OutputFile, batches: Iterable[Corpus]) -> None:
    from headspan.formats.parquet import write_parquet

    batches = iter(batches)
    first = next(batches, Corpus.from_trees([]))
    write_parquet(chain([replace(first, column_names=tuple(output.columns))], batches), output.target)


def _draw_parts(style: drawing.Style, output: OutputFile, parts: Iterable[OutputChunk]) -> Iterable[OutputChunk]:
    sentences = (Sentence.from_json(line) for part in parts for line in decode_chunk(part).split("\n") if line)
    trees = (
        (sentence.tree_with_traces if output.writer.traces else sentence.tree)
        or Tree("no tree", word=sentence.error or "the record is blank")
        for sentence in sentences
    )
    return drawing.draw_many(trees, style)


OUTPUT_FORMATS: dict[OutputFormat, OutputFormatSpec] = {
    "brackets": _create_bracket_spec("brackets", ""),
    "psd": _create_bracket_spec("psd", ".psd"),
    "discbracket": _create_bracket_spec("discbracket", ".discbracket .dbr"),
    "export": _create_graph_spec("export", ".export"),
    "tiger": _create_graph_spec("tiger", ".xml"),
    "pretty": OutputFormatSpec("", _format_pretty),
    "jsonl": OutputFormatSpec(".jsonl .ndjson", _format_json),
    "json": OutputFormatSpec(".json", _format_json, join_parts=_join_json_list),
    "conllu": OutputFormatSpec(".conllu", _format_conllu, join_parts=_join_conllu),
    "csv": _create_delimited_spec("csv"),
    "tsv": _create_delimited_spec("tsv"),
    "xlsx": OutputFormatSpec(".xlsx", write_batches=_write_workbook),
    "parquet": OutputFormatSpec(".parquet", write_batches=_write_parquet, keeps_traces=True, keeps_crossing=True),
    "html": OutputFormatSpec(".html .htm", _format_json, join_parts=partial(_draw_parts, "html")),
    "svg": OutputFormatSpec(".svg", _format_json, join_parts=partial(_draw_parts, "svg")),
    "latex": OutputFormatSpec(".tex", _format_json, join_parts=partial(_draw_parts, "latex")),
}
