"""Opening the file argument of `headspan serve` as an editable treebank."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, is_gzip, read_chunks, read_lines
from headspan.formats import CorpusReader, ReadOptions, open_corpus
from headspan.parsing import Parser
from headspan.reports.progress import ProgressLine
from headspan.server.edits import UNKNOWN_LABEL, UNKNOWN_TAG
from headspan.server.treebank import TreebankFile
from headspan.trees import ROOT_LABEL, Tree, build_trees, write_trees
from headspan.trees.crossing import raise_crossing
from headspan.trees.tree import read_brackets

logger = logging.getLogger(__name__)

_SAMPLE_SIZE = 200


def open_treebank(file: Path, options: ReadOptions, load_parser: Callable[[], Parser]) -> TreebankFile:
    """Open a file for correction.

    Args:
        file: Any input that `open_corpus` reads.
        options: How to read it.
        load_parser: Called only if `file` is text that has to be parsed.

    Returns:
        `file` itself if it has plain brackets in UTF-8. Otherwise `FILE.mrg` in the same directory, which is created
        from the trees or parses of `file` unless it exists.

    Raises:
        FileError: `file` is missing, unreadable or malformed, or has no sentences.
    """
    if not file.is_file():
        raise FileError(file, None, "expected one file, but this is a directory" if file.is_dir() else "no such file")
    if _is_plain_brackets(file, options, load_parser):
        return TreebankFile(file)
    copy = file.with_name(f"{file.name}.mrg")
    if not copy.exists():
        reader = open_corpus(file, options, load_parser=load_parser, on_error="raise", keep_blank_lines=True)
        write_trees(_iterate_trees(reader, file), copy)
    elif file.stat().st_mtime > copy.stat().st_mtime:
        logger.warning("%s is newer than its copy %s; move the copy away to create it again", file, copy)
    return TreebankFile(copy)


def _is_plain_brackets(file: Path, options: ReadOptions, load_parser: Callable[[], Parser]) -> bool:
    """Test whether `file` is uncompressed UTF-8 whose first trees are read without translation from a dialect."""
    is_utf8 = options.encoding in (DEFAULT_ENCODING, "utf-8") and b"\0" not in next(read_chunks(file), b"")
    if is_gzip(file) or not is_utf8 or options.input_format:
        return False
    with suppress(FileError):
        sample = list(islice((tree for _, tree in read_brackets(read_lines(file), str(file)) if tree), _SAMPLE_SIZE))
        reader = open_corpus(file, options, load_parser=load_parser, on_error="raise")
        if sample and not reader.needs_parser:
            trees = next(iter(reader)).trees
            return sample == build_trees(trees[trees.lengths > 0][:_SAMPLE_SIZE], "as-written")
    return False


def _iterate_trees(reader: CorpusReader, file: Path) -> Iterator[Tree]:
    """Yield continuous trees. A sentence that is too long to parse gets a flat tree, which the user can split."""
    tree_count = 0
    with (progress := ProgressLine(None)).show_bar(None):
        for batch in reader:
            trees = build_trees(raise_crossing(batch.trees), "as-written")
            for index, (tree, error) in enumerate(zip(trees, batch.sentences.list_values("errors"), strict=True)):
                if error:
                    words = batch[index].words
                    if len(words) < 2 or "--max-words" not in error:
                        raise FileError(file, int(batch.sentences.lines[index]) or None, error)
                    yield Tree(ROOT_LABEL, [Tree(UNKNOWN_LABEL, [Tree(UNKNOWN_TAG, word=word) for word in words])])
                elif tree:
                    yield tree
                tree_count += bool(error or tree)
            progress.update(tree_count, f"{tree_count:,} sentences")
    if not tree_count:
        raise FileError(file, None, "the file holds no sentences")
