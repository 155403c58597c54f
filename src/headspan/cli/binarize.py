"""`headspan binarize` and `debinarize`."""

import logging
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from headspan import binarization
from headspan.cli import options
from headspan.errors import UsageError
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, check_not_input
from headspan.formats import write_treebank
from headspan.parsing import head_finder
from headspan.trees import AnnotatedSentence, Tree, read_entries, read_trees

logger = logging.getLogger(__name__)

_INVENTORY_HELP = f"The marks and their sides: {', '.join(binarization.INVENTORIES.names)}, or a file."


def binarize(
    files: options.Treebanks,
    source: options.Heads,
    punctuation_style: Annotated[
        binarization.Style,
        Option(help="aware groups at marks; plain takes them for words; raised moves them up, and can't be undone."),
    ] = "aware",
    inventory: Annotated[str, Option(metavar="NAME|FILE", help=_INVENTORY_HELP)] = binarization.DEFAULT_INVENTORY,
    mark_heads: options.MarkHeads = False,
    output: options.Output = STANDARD_STREAM,
    label_map: options.LabelMap = None,
    alignment: options.Alignment = "tolerant",
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Binarize a treebank around its heads, with new nodes labelled @X."""
    options.check_output(output, files, source, label_map, inventory)
    if punctuation_style == "plain" and inventory != binarization.DEFAULT_INVENTORY:
        raise UsageError("--inventory has no effect with --punctuation-style plain")
    punctuation_inventory = binarization.inventory(inventory, encoding)
    trees = _warn_if_binarized(read_entries(files, encoding=encoding, remove_star_leaves=remove_star_leaves))
    finder = head_finder(
        source, label_map=label_map, alignment=alignment, encoding=encoding, threads=threads, device=device
    )
    binary_trees = (
        binarization.binarize(tree, punctuation_style, punctuation_inventory) for tree in finder.mark(trees)
    )
    write_treebank(binary_trees, output, heads=mark_heads)
    options.log_warnings(finder.notes())


def _warn_if_binarized(entries: Iterator[AnnotatedSentence]) -> Iterator[Tree]:
    has_warned = False
    for entry in entries:
        if not has_warned and (has_warned := binarization.has_groups(entry.tree)):
            logger.warning("%s: this tree is binarized already; `headspan debinarize` undoes that", entry.location)
        yield entry.tree


def debinarize(
    files: options.Treebanks, output: options.Output = STANDARD_STREAM, encoding: options.Encoding = DEFAULT_ENCODING
) -> None:
    """Remove the @X nodes of binary trees."""
    check_not_input(output, files)
    write_treebank(map(binarization.debinarize, read_trees(files, encoding=encoding)), output)
