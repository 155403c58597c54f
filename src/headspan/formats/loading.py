"""The views of `open_corpus` that give one `Corpus`, or `Tree` objects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from headspan.corpus import Corpus
from headspan.errors import FileError, UsageError
from headspan.files import DEFAULT_ENCODING, Sources, find_files, get_display_name
from headspan.formats.cleaning_log import TreeView
from headspan.formats.corpus_reader import CorpusReader, ErrorPolicy, open_corpus
from headspan.formats.input_formats import InputFormat
from headspan.formats.options import Quoting, ReadOptions
from headspan.formats.writing import remove_placeholders
from headspan.trees import AnnotatedSentence, LabelView, Tree, build_trees
from headspan.trees.crossing import find_crossing, raise_crossing
from headspan.trees.traces import list_gold_traces

if TYPE_CHECKING:
    from headspan.parsing import Parser

_TREES_PER_BUILD = 1000


class TreebankOptions(TypedDict, total=False):
    """The options of `read_entries`, for callers that pass them on."""

    encoding: str
    remove_star_leaves: bool
    keep_function_tags: bool
    skip_bad: bool


def read_corpus(
    sources: Sources,
    *,
    parser: Parser | None = None,
    input_format: InputFormat | None = None,
    encoding: str = DEFAULT_ENCODING,
    text_column: str | None = None,
    id_column: str | None = None,
    separator: str | None = None,
    quoting: Quoting | None = None,
    header_row: int | None = None,
    remove_star_leaves: bool = False,
) -> Corpus:
    """Load treebanks and stored parses into one `Corpus`, and parse any text among them.

    A malformed tree, a sentence that failed and an unreadable file among several are logged, and each is a sentence
    with an `error` and no tree.

    Args:
        sources: Files, directories, globs, or `-` for standard input.
        parser: The parser for text, tables and documents. Files that hold trees are never parsed again.
        input_format: The format of all files. By default it follows from each file's suffix and content.
        encoding: The encoding of text files. Stored parses are always UTF-8.
        text_column: The column of a table to parse.
        id_column: The column that names a table's rows.
        separator: The character between the cells of a CSV or TSV file.
        quoting: `csv` if quotes enclose cells of such a file, or `none` if they are text.
        header_row: The line of a table's header, from 1, or 0 if it has none.
        remove_star_leaves: Whether leaves that start with `*` are empty elements, as in Keyaki.

    Returns:
        The sentences of all files in order, with every layer that their sources have.

    Raises:
        FileError: A source does not exist, or the only file can't be read.
        UsageError: A file holds text and there is no `parser`, or one file holds the parses of another, or `sources`
            or `parser` has the wrong type.
    """
    sources = _check_sources(sources)
    if parser is not None and not hasattr(parser, "parse_requests"):
        example = f"headspan.load({parser!r})" if isinstance(parser, str) else "headspan.load()"
        raise UsageError(f"parser must be a Parser, not a {type(parser).__name__}; pass parser={example}")
    options = ReadOptions(
        input_format=input_format,
        encoding=encoding,
        text_column=text_column,
        id_column=id_column,
        separator=separator,
        quoting=quoting,
        header_row=header_row,
        remove_star_leaves=remove_star_leaves,
    )

    def get_parser() -> Parser:
        assert parser is not None
        return parser

    reader = open_corpus(sources, options, load_parser=get_parser)
    if reader.needs_parser and parser is None:
        raise UsageError(
            f"{reader.text_files[0]} holds text and no trees, so it needs a parser: "
            "call read_corpus(sources, parser=headspan.load())"
        )
    return Corpus.concatenate(map(remove_placeholders, reader))


def _check_sources(sources: Sources) -> Sources:
    """Return `sources` as a list, or raise `UsageError` if one is not a path. A data frame counts as one source."""
    is_collection = isinstance(sources, Iterable) and not isinstance(sources, str) and not hasattr(sources, "columns")
    paths: list[Any] = [*sources] if is_collection else [sources]  # type: ignore[misc]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(
                f"sources must be a path or a list of paths, not a {type(path).__name__}; save a table first, as with "
                'to_parquet("table.parquet") in pandas, or pass its texts to Parser.parse_corpus'
            )
    return paths


def read_tree_batches(
    sources: Sources,
    *,
    tree_view: TreeView = "continuous",
    encoding: str = DEFAULT_ENCODING,
    remove_star_leaves: bool = False,
    skip_bad: bool = False,
    keep_markup: bool = False,
    keep_origins: bool = True,
    keep_unparsed: bool = False,
) -> Iterator[Corpus]:
    """Stream the sentences that have trees, for a command that has no use for the others.

    Args:
        sources: Treebanks or stored parses.
        tree_view: Which trees the caller uses, as in `open_corpus`. If they are cleaned, a tree without words is
            left out with a warning.
        encoding: The encoding of the treebanks.
        remove_star_leaves: Whether leaves that start with `*` are empty elements.
        skip_bad: Whether a malformed tree is left out with a warning, instead of raising a `FileError`.
        keep_markup: As in `open_corpus`.
        keep_origins: As in `open_corpus`.
        keep_unparsed: Whether to keep a stored sentence or table row that has no tree, and not drop it silently.

    Returns:
        Batches that are not empty.

    Raises:
        FileError: A file can't be read, a tree is malformed, or there is no tree at all.
    """
    files = find_files(sources)
    options = ReadOptions(encoding=encoding, remove_star_leaves=remove_star_leaves)
    on_error: ErrorPolicy = "warn" if skip_bad else "raise"
    reader = open_corpus(
        files, options, tree_view=tree_view, on_error=on_error, keep_markup=keep_markup, keep_origins=keep_origins
    )
    return _select_trees(reader, files, tree_view, skip_bad, keep_unparsed)


def _select_trees(
    reader: CorpusReader, files: list[str], tree_view: TreeView, skip_bad: bool, keep_unparsed: bool
) -> Iterator[Corpus]:
    has_trees = False
    for corpus in reader:
        keep_mask = (corpus.trees if tree_view in ("as-written", "raised") else corpus.cleaned_trees).lengths > 0
        has_trees |= bool(keep_mask.any())
        if keep_unparsed and corpus.tokens is not None:
            keep_mask |= (corpus.tokens.lengths > 0) | np.array(corpus.sentences.list_values("is_row", False), bool)
        if keep_mask.any():
            yield corpus if keep_mask.all() else corpus[keep_mask]
    if files and not has_trees:
        message = "no good tree was found" if skip_bad else "the file holds no trees"
        raise FileError(get_display_name(files[-1]), None, message)


def read_trees(sources: Sources, *, clean: bool = True, **options: Unpack[TreebankOptions]) -> Iterator[Tree]:
    """Stream the trees of treebanks and stored parses in any format.

    Args:
        sources: Files, directories, globs, or `-` for standard input.
        clean: Whether each tree is put under `TOP` and loses its empty elements and indices. Its function tags then
            stand beside its labels, as `functions`. A tree without words is left out with a warning.
        **options: `encoding` is that of the files. `remove_star_leaves` treats leaves that start with `*` as empty
            elements. `keep_function_tags` keeps the function tags in the labels. `skip_bad` leaves out a malformed
            tree with a warning.

    Returns:
        The trees in order, with crossing branches raised. A sentence that was stored as failed is left out.

    Raises:
        FileError: A file can't be read, or a tree is malformed. The message names the file and the line.
    """
    return (entry.tree for entry in read_entries(sources, clean=clean, **options))


def read_entries(
    sources: Sources,
    *,
    clean: bool = True,
    encoding: str = DEFAULT_ENCODING,
    remove_star_leaves: bool = False,
    keep_function_tags: bool = False,
    skip_bad: bool = False,
    with_traces: bool = False,
) -> Iterator[AnnotatedSentence]:
    """Stream the trees of `read_trees`, each with its file and line, and if `with_traces` is set, its `traces`."""
    batches = read_tree_batches(
        sources,
        tree_view="continuous" if clean else "as-written",
        encoding=encoding,
        remove_star_leaves=remove_star_leaves,
        skip_bad=skip_bad,
        keep_origins=False,
    )
    view: LabelView = "as-written" if not clean else "function-tags" if keep_function_tags else "bare"
    return (entry for corpus in batches for entry in _build_entries(corpus, view, with_traces))


def _build_entries(corpus: Corpus, view: LabelView, with_traces: bool) -> Iterator[AnnotatedSentence]:
    trees = corpus.trees.strip_predicted_function_tags() if view == "as-written" else corpus.cleaned_trees
    is_raised = np.zeros(len(trees), bool) if trees.positions is None else find_crossing(trees)
    trees, files, lines = raise_crossing(trees), corpus.sentences.files, corpus.sentences.lines
    gold_traces = list_gold_traces(corpus.traced_trees) if with_traces else [None] * len(corpus)
    for start in range(0, len(corpus), _TREES_PER_BUILD):
        rows = slice(start, start + _TREES_PER_BUILD)
        columns = files[rows].to_list(), lines[rows].tolist(), build_trees(trees[rows], view), is_raised[rows].tolist()
        for file, line, tree, has_crossing, traces in zip(*columns, gold_traces[rows], strict=True):
            assert tree is not None
            yield AnnotatedSentence(file, line, tree, has_crossing, traces=traces)
