"""Treebank files in and out."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from headspan.errors import FileError
from headspan.files import (
    DEFAULT_ENCODING,
    UNDECODABLE,
    PathName,
    get_display_name,
    open_output,
    read_chunks,
    scan_lines,
)
from headspan.files.reading import decode_chunks
from headspan.trees.formats import TreeBatch, read_treebank
from headspan.trees.tree import Tree

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""")


def read_file(file: PathName, encoding: str = DEFAULT_ENCODING, *, keep_markup: bool = False) -> Iterator[TreeBatch]:
    """Read the trees and blank lines of one treebank `file`, as `read_treebank` does."""
    encoding = detect_treebank_encoding(file, encoding)
    return read_treebank(
        decode_chunks(read_chunks(file), file, encoding), get_display_name(file), encoding, keep_markup=keep_markup
    )


def detect_treebank_encoding(file: PathName, encoding: str = DEFAULT_ENCODING) -> str:
    """The encoding that the user named, or else the one that the file's XML declaration names.

    A corpus that was converted to UTF-8 still has its old declaration, so that counts only for a file that is not.
    """
    if encoding != DEFAULT_ENCODING or not Path(file).is_file():
        return encoding
    declared = _DECLARED_ENCODING.match(next(read_chunks(file), b""))
    if not declared or not any(map(UNDECODABLE.search, scan_lines(file))):
        return encoding
    try:
        return codecs.lookup(declared[1].decode()).name
    except LookupError as error:
        raise FileError(file, 1, f"the declaration has an {error}; name the right one with --encoding") from None


def write_trees(trees: Iterable[Tree | None], target: PathName, *, heads: bool = False) -> None:
    """Write one tree a line to a file, which appears only once it is whole, or to `-` for standard output.

    None, for a sentence that has no tree, gives an empty line. With `heads`, head children are marked `-HD`.
    """
    with open_output(target) as stream:
        stream.writelines(f"{tree.to_string(heads=heads) if tree else ''}\n" for tree in trees)
