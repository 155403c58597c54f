"""Conversion of treebanks and stored parses from one format to another."""

import logging
from collections.abc import Iterable, Iterator
from typing import cast, get_args

from headspan.columns import MISSING
from headspan.corpus import Corpus
from headspan.errors import UsageError
from headspan.files import DEFAULT_ENCODING, PathName, Sources
from headspan.formats.cleaning_log import TreeView
from headspan.formats.loading import read_tree_batches
from headspan.formats.outputs import OUTPUT_FORMATS, get_output_format
from headspan.formats.treebank_outputs import BracketNotation, GraphNotation, list_omitted_fields
from headspan.formats.writing import write_batches

logger = logging.getLogger(__name__)


def convert_files(
    sources: Sources,
    target: PathName,
    *,
    as_written: bool = False,
    keep_function_tags: bool = False,
    mark_heads: bool = False,
    encoding: str = DEFAULT_ENCODING,
    remove_star_leaves: bool = False,
    skip_bad: bool = False,
) -> None:
    """Stream the trees of `sources` into the format that the suffix of `target` names, and warn of what it omits.

    `write_corpus` and `read_tree_batches` document the arguments. A stored sentence without a tree keeps its entry,
    unless the output is a treebank.

    Raises:
        FileError: A file can't be read or written, or a tree is malformed.
        UsageError: The format can't hold the trees, or `remove_star_leaves` is combined with `as_written`.
    """
    if as_written and remove_star_leaves:
        raise UsageError("--as-written keeps every leaf, so it can't be combined with --remove-star-leaves")
    output_format = get_output_format(target)
    is_bracketed = output_format in get_args(BracketNotation)
    tree_view: TreeView
    if OUTPUT_FORMATS[output_format].keeps_crossing:
        tree_view = "as-written" if as_written else "cleaned"
    else:
        tree_view = "raised" if as_written else "continuous"
    batches = read_tree_batches(
        sources,
        tree_view=tree_view,
        encoding=encoding,
        remove_star_leaves=remove_star_leaves,
        skip_bad=skip_bad,
        keep_markup=as_written,
        keep_unparsed=not is_bracketed and output_format not in get_args(GraphNotation),
    )
    if as_written and is_bracketed:
        batches = _warn_of_omitted_fields(batches, cast(BracketNotation, output_format))
    if mark_heads:
        batches = _warn_if_headless(batches)
    write_batches(batches, target, as_written=as_written, keep_function_tags=keep_function_tags, mark_heads=mark_heads)


def _warn_of_omitted_fields(batches: Iterable[Corpus], notation: BracketNotation) -> Iterator[Corpus]:
    names: dict[str, None] = {}
    for corpus in batches:
        names |= dict.fromkeys(list_omitted_fields(corpus, notation))
        yield corpus
    for name in names:
        logger.warning("the format %s cannot hold the %s; .export, .xml and .parquet can", notation, name)


def _warn_if_headless(batches: Iterable[Corpus]) -> Iterator[Corpus]:
    has_heads = False
    for corpus in batches:
        trees = corpus.cleaned_trees
        has_heads = has_heads or bool(((trees.head_nodes != MISSING) & (trees.child_counts > 1)).any())
        yield corpus
    if not has_heads:
        logger.warning("this treebank marks no heads; `headspan heads mark` finds them")
