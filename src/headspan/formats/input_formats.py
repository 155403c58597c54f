"""The table of input formats, and the detection of the files that hold trees."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from headspan.formats import passages
from headspan.formats.chat import read_chat
from headspan.formats.delimited import read_delimited
from headspan.formats.documents import read_html, read_markdown
from headspan.formats.docx import read_docx
from headspan.formats.input_file import InputFile, TreeSource
from headspan.formats.json_table import list_json_columns, read_json
from headspan.formats.passages import Passage
from headspan.formats.stored_conllu import is_stored_conllu, open_stored_conllu
from headspan.formats.stored_json import is_json, is_stored_json, open_stored_json
from headspan.formats.subtitles import TIMED_COLUMNS, read_subtitles
from headspan.formats.tables import InputTable, read_parquet_table
from headspan.formats.treebank_source import is_treebank, open_treebank
from headspan.formats.workbooks import read_workbook
from headspan.text import TokenizerName

InputFormat = Literal[
    "text", "lines", "tokens", "trees", "conllu", "jsonl", "json", "csv", "tsv", "xlsx", "xls", "ods", "parquet",
    "docx", "html", "markdown", "srt", "vtt", "chat",
]  # fmt: skip

_PREFIX_LINE_COUNT = 100


class InputFormatSpec(NamedTuple):
    """How the files of one format are recognized and read.

    Attributes:
        suffixes: The suffixes that select it, separated by spaces.
        passage_content: What a `Passage.text` of it is, which decides how that is tokenized.
        read_passages: Splits a file into passages to parse.
        list_columns: Names the input columns that `read_passages` gives.
        open_table: Opens a file as a table of text to parse. A format with neither is parsed from its trees' words.
        has_trees: Tests whether a text file that starts with a given prefix holds trees in this format.
        open_trees: Opens a file that holds trees. For a binary format, it returns None if the file holds none.
        has_rows: Whether each passage is a document, rather than the whole file.
        is_binary: Whether it can be read only from a file, and is never recognized by a prefix.
    """

    suffixes: str
    passage_content: Literal["running-text", "cell", "raw-line", "token-line", "record"]
    read_passages: Callable[[InputFile, Passage, TokenizerName | None], Iterator[Passage]] | None = None
    list_columns: Callable[[InputFile], Iterable[str]] | None = None
    open_table: Callable[[InputFile], InputTable] | None = None
    has_trees: Callable[[str], bool] | None = None
    open_trees: Callable[[InputFile], TreeSource | None] | None = None
    has_rows: bool = False
    is_binary: bool = False


def _open_parquet_store(file: InputFile) -> TreeSource | None:
    from headspan.formats.parquet import ParquetStore, is_store

    return ParquetStore(file.path) if is_store(file.path) else None


# A prefix is tested against the formats in this order.
INPUT_FORMATS: dict[InputFormat, InputFormatSpec] = {
    "text": InputFormatSpec("", "running-text", passages.read_paragraphs),
    "lines": InputFormatSpec("", "raw-line", passages.read_raw_lines, has_rows=True),
    "tokens": InputFormatSpec("", "token-line", passages.read_token_lines, has_rows=True),
    "jsonl": InputFormatSpec(
        ".jsonl .ndjson",
        "record",
        read_json,
        list_json_columns,
        has_trees=is_stored_json,
        open_trees=open_stored_json,
        has_rows=True,
    ),
    "json": InputFormatSpec(
        ".json", "record", read_json, list_json_columns, open_trees=open_stored_json, has_rows=True
    ),
    "conllu": InputFormatSpec(
        ".conllu .conllx .conll",
        "record",
        passages.read_conllu_blocks,
        has_trees=is_stored_conllu,
        open_trees=open_stored_conllu,
    ),
    "trees": InputFormatSpec(
        ".mrg .ptb .penn .psd .tree .trees .parse .fid .export .discbracket .dbr .auto .xml .prd",
        "record",
        has_trees=is_treebank,
        open_trees=open_treebank,
    ),
    "csv": InputFormatSpec(".csv", "cell", open_table=read_delimited, has_rows=True),
    "tsv": InputFormatSpec(".tsv .tab", "cell", open_table=read_delimited, has_rows=True),
    "xlsx": InputFormatSpec(".xlsx .xlsm", "cell", open_table=read_workbook, has_rows=True, is_binary=True),
    "xls": InputFormatSpec(".xls", "cell", open_table=read_workbook, has_rows=True, is_binary=True),
    "ods": InputFormatSpec(".ods", "cell", open_table=read_workbook, has_rows=True, is_binary=True),
    "parquet": InputFormatSpec(
        ".parquet", "cell", open_table=read_parquet_table, open_trees=_open_parquet_store, has_rows=True, is_binary=True
    ),
    "docx": InputFormatSpec(".docx", "cell", read_docx, is_binary=True),
    "html": InputFormatSpec(".html .htm .xhtml", "cell", read_html),
    "markdown": InputFormatSpec(".md .markdown .rmd .qmd", "cell", read_markdown),
    "srt": InputFormatSpec(".srt", "cell", read_subtitles, lambda _: TIMED_COLUMNS, has_rows=True),
    "vtt": InputFormatSpec(".vtt", "cell", read_subtitles, lambda _: TIMED_COLUMNS, has_rows=True),
    "chat": InputFormatSpec(".cha", "raw-line", read_chat, lambda _: TIMED_COLUMNS, has_rows=True),
}

FORMATS_BY_SUFFIX = {suffix: name for name, spec in INPUT_FORMATS.items() for suffix in spec.suffixes.split()}
RAW_FORMATS = tuple(
    name
    for name, spec in INPUT_FORMATS.items()
    if spec.passage_content not in ("token-line", "record") and not spec.open_trees
)
"""The formats that always need a tokenizer."""


def open_tree_source(file: InputFile, *, can_parse: bool) -> TreeSource | None:
    """Open `file` if it holds trees.

    The content outweighs the suffix among the formats that can hold trees, and in a file of an unknown suffix or a pipe
    unless the options say that it is text.

    Args:
        file: Any input.
        can_parse: Whether the caller has a parser. If not, a file of an unknown suffix is opened as a treebank, whose
            reader then reports what is wrong with it.

    Returns:
        The source, or None if the file has to be parsed.

    Raises:
        FileError: The file can't be read.
    """
    spec = INPUT_FORMATS[file.input_format]
    if spec.is_binary:
        return spec.open_trees(file) if spec.open_trees else None
    may_hold_trees = bool(spec.open_trees) or (file.input_format == "text" and not file.options.is_format_given)
    if can_parse and not may_hold_trees:
        return None
    prefix = "".join(islice(file.peek_lines(), _PREFIX_LINE_COUNT))
    if not prefix and spec.has_trees and spec.open_trees:  # the output for an empty input
        return spec.open_trees(file)
    for candidate in INPUT_FORMATS.values():
        if candidate.has_trees and candidate.open_trees and candidate.has_trees(prefix):
            return candidate.open_trees(file)
    if may_hold_trees and (not can_parse or file.input_format == "trees"):
        return open_stored_json(file) if is_json(prefix) else open_treebank(file)
    return None
