"""The columns of OntoNotes in the CoNLL-2011 and CoNLL-2012 shared tasks, where each word has a piece of the tree."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from headspan.errors import FileError
from headspan.trees.brackets import find_trees
from headspan.trees.escapes import escape
from headspan.trees.formats.results import TreeRecord, TreeResult, catch_file_error

_FIELD = re.compile(r"\S+", re.ASCII)
_PARSE_PIECE = re.compile(r"(?:\([^()*]++)*+\*\)*+")
_TREE_FIELD_COUNT = 6  # document, part, position, word, tag and piece
_SPOKEN_MARK = re.compile(r"/(?=[.?-]$)")  # transcripts have `/.` for a full stop


def read_ontonotes(lines: Iterable[str], file: str) -> Iterator[TreeResult]:
    """Read each sentence among `lines`, or an error that names `file` if it is malformed."""
    rows = ((number, [] if line.startswith("#") else _FIELD.findall(line)) for number, line in enumerate(lines, 1))
    for has_fields, sentence_rows in groupby(rows, lambda row: bool(row[1])):
        if has_fields:
            yield catch_file_error(_read_sentence, list(sentence_rows), file)


def _read_sentence(rows: list[tuple[int, list[str]]], file: str) -> TreeRecord:
    pieces, first_line = [], rows[0][0]
    for number, fields in rows:
        if len(fields) < _TREE_FIELD_COUNT or not _PARSE_PIECE.fullmatch(fields[5]):
            raise FileError(file, number, "the sixth column must be a piece of the tree, such as (NP* or *)")
        word = fields[3][1:] if _SPOKEN_MARK.match(fields[3]) else fields[3]
        pieces.append(fields[5].replace("*", f" ({escape(fields[4])} {escape(word)})"))
    tree, *others = find_trees(["".join(pieces)], file, first_line)
    if isinstance(tree, FileError) or others:
        raise FileError(file, first_line, "the pieces in the sixth column of this sentence don't form one tree")
    return TreeRecord(first_line, tree[1])
