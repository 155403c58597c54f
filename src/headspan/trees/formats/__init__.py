"""The formats in which treebanks are distributed. A file's first lines tell which it has.

Each reader gives trees as brackets would have them: an edge's label is a function tag, and a head child has `-HD`.
Crossing branches are kept, as `TreeColumns.positions`.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, batch_items, get_format_suffix
from headspan.files.reading import split_lines
from headspan.trees.columns import TreeColumns
from headspan.trees.formats.batches import TreeBatch, collect_batches
from headspan.trees.formats.bracketed import BLOCK_SIZE, read_bracketed, scan_trees
from headspan.trees.formats.ccg import read_ccg
from headspan.trees.formats.dialects import translate_dialect
from headspan.trees.formats.export import read_export
from headspan.trees.formats.graphs import convert_graphs
from headspan.trees.formats.ontonotes import read_ontonotes
from headspan.trees.formats.results import DecodeErrorTracker, TreeResult
from headspan.trees.formats.sinica import read_sinica
from headspan.trees.formats.skeletal import SKELETAL_SUFFIX, add_missing_tags
from headspan.trees.formats.xml import read_xml

__all__ = ["TreeBatch", "read_treebank"]

_Reader = Callable[[Iterable[str], str], Iterator[TreeResult]]

_LINE = re.compile(r".*\n?")
_MAX_HEADER_LINES = 10_000
_SIGNATURES: dict[_Reader | None, re.Pattern[str]] = {
    read_ccg: re.compile(r"ID=\S|\(<[TL] "),
    read_xml: re.compile(r"(?:<[^>]*+>\s*+)*?<(?:corpus|subcorpus|alpino|alpino_ds|graph)[\s>]"),
    read_ontonotes: re.compile(r"\S++\s++\d++\s++0\s++\S++\s++\S++\s++(?:\([^\s()*]++)++\*"),
    read_export: re.compile(r"#(?:BOS|EOS|BOT|FORMAT)\s"),
    read_sinica: re.compile(r"(?:#\d\S*+\s++)?\w[^\s()]*+\([^\s():]++:"),
    # Brackets, also after SGML tags, but no copyright notice or word in export.
    None: re.compile(r"(?:<[^<>]*+>\s*+)++\(\w*+\s*+\(|\((?![cC]\) |\s++[^\s(]++\s++--)"),
}
_CONVERTERS: dict[_Reader, Callable[[Sequence[Any]], TreeColumns]] = {
    read_export: convert_graphs,
    read_xml: convert_graphs,
    read_ontonotes: scan_trees,
}


def read_treebank(
    chunks: Iterable[str], file: str, encoding: str = DEFAULT_ENCODING, *, keep_markup: bool = False
) -> Iterator[TreeBatch]:
    """Read the trees of one file in any treebank format, as they are written.

    Args:
        chunks: The file's decoded text, in pieces of any size.
        file: Its name in messages.
        encoding: The encoding that messages name if some bytes did not decode.
        keep_markup: Whether a CorpusSearch tree that has only markup, and so is no sentence, gets a row.

    Yields:
        Batches in order, in which a malformed tree costs only its own row.
    """
    blocks = _join_blocks(chunks)
    first_block = next(blocks, "").removeprefix("\ufeff")
    blocks = chain([first_block], blocks)
    try:
        reader = _detect_reader(first_block, file)
    except FileError as error:
        yield from collect_batches([error], file)
        return
    if reader is None:
        if get_format_suffix(file) == SKELETAL_SUFFIX:
            blocks = _join_blocks(add_missing_tags(split_lines(blocks)))
        yield from translate_dialect(read_bracketed(blocks, file, encoding), file, keep_markup)
    else:
        tracker = DecodeErrorTracker(file, encoding)
        results = tracker.insert_errors(reader(tracker.track_lines(split_lines(blocks)), file))
        yield from collect_batches(results, file, _CONVERTERS.get(reader, TreeColumns.from_trees))


def _join_blocks(chunks: Iterable[str]) -> Iterator[str]:
    """Translate line endings to LF, and join `chunks` into blocks that are longer than `BLOCK_SIZE`."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    translated = (newlines.decode(chunk or "", final=chunk is None) for chunk in chain(chunks, [None]))
    return map("".join, batch_items(translated, BLOCK_SIZE + 1, len))


def _detect_reader(text: str, file: str) -> _Reader | None:
    """Return the reader that the first lines of `text` call for, or None for brackets."""
    for line in islice(_LINE.finditer(text), _MAX_HEADER_LINES):
        for reader, signature in _SIGNATURES.items():
            if signature.match(line[0].removeprefix("\ufeff").lstrip()):
                return reader
    if text.lstrip().startswith("<?xml") and "<S" not in text:
        raise FileError(file, 1, "this looks like XML, but is neither TIGER-XML nor Alpino XML")
    return None
