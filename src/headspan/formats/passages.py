"""Splitting files into passages. One client feeds a whole cluster, so tokenizing is left to `records`."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import TYPE_CHECKING, NamedTuple

from headspan.corpus import Corpus, Origin, Sentence
from headspan.corpus.traces import build_trace_annotations
from headspan.errors import FileError, format_location
from headspan.files import UNDECODABLE, OverlongLine, format_encoding_error
from headspan.formats.annotation_tracker import AnnotationTracker
from headspan.formats.cleaning_log import CleaningLog
from headspan.formats.conllu import remove_enhanced_graph
from headspan.formats.input_file import InputFile, NoTreesError, RowOptions, StoredSentenceError, TreeSource, TreeStream
from headspan.formats.names import TEXT_NAMES
from headspan.reports import TABLE_FORMATS
from headspan.text import Tokenizer, TokenizerName, split_paragraphs
from headspan.trees import UD, LabelView, Tree, build_trees
from headspan.trees.conllu import find_sentence_id, read_blocks
from headspan.trees.escapes import unescape

if TYPE_CHECKING:
    from headspan.formats.input_formats import InputFormat

logger = logging.getLogger(__name__)

TOKEN = re.compile(r"\S+", re.ASCII)
"""A token of the `tokens` format. White space outside ASCII belongs to a word, as it does in a treebank."""

_NON_ASCII_SPACE = re.compile(r"[^\S \t\n\r\f\v]")
_FORMAT_PREFIXES = {
    "trees": re.compile(r"\((?:[A-Z][^\s(]*+)?\s*+\([A-Z]"),
    "jsonl": re.compile(r'\{"'),
    "conllu": re.compile(r"1\t(?:[^\t]*\t){8}"),
    "html": re.compile(r"<(?:!doctype html|html[ >])", re.IGNORECASE),
    "vtt": re.compile(r"\d\d:[\d:]++\.\d+ --> "),
    "srt": re.compile(r"\d\d:[\d:]++,\d+ --> "),
    "chat": re.compile(r"\*[A-Z\d]++:\t"),
}
_COLUMN_NAME = r'"?[^\W\d]\w*+(?:[ .-]\w++){0,2}+"?'
_TABLE_HEADER = re.compile(rf"(?:{_COLUMN_NAME})?(?:[,;\t]{_COLUMN_NAME})++[,;\t]*+[\r\n]++")
_MAX_TITLE_LINES = 10


class KeptTree(NamedTuple):
    """A tree of the input, whether its source has no function tags at all, and any `TraceAnnotation.brackets`."""

    tree: Tree
    lacks_function_tags: bool
    tree_with_traces: str


class Passage(NamedTuple):
    """A part of the input that can be tokenized independently: a paragraph of running text, or else one record.

    Attributes:
        source_index: The index of its file among the inputs, which may have the same file twice.
        origin: What its sentences' origins share. They are not numbered yet.
        input_format: The format of its file.
        text: Raw text, or a JSON record. A tree or a block of CoNLL-U is converted to a JSON record.
        start_char: The offset of raw text in its file.
        error: Why the record could not be read.
        ud: The dependencies that the tree is to follow.
        sentence: The words, text and offsets of a stored parse that is to be parsed again.
        kept_tree: The tree that the model is to annotate.
    """

    source_index: int
    origin: Origin
    input_format: InputFormat = "text"
    text: str = ""
    start_char: int = 0
    error: str | None = None
    ud: UD | None = None
    sentence: Sentence | None = None
    kept_tree: KeptTree | None = None

    @property
    def size(self) -> int:
        """The number of characters that it adds to a shard."""
        cell_size = sum(len(str(cell or "")) for cell in self.origin.columns.values())
        return max(len(self.error or self.text) + cell_size, 1)

    def list_digest_fields(self) -> list[object]:
        """Return what the digest of a stored shard covers. Unfinished jobs depend on these values and their order."""
        origin = self.origin
        name = None if self.input_format == "trees" else origin.id
        columns = origin.columns if origin.columns or self.input_format in TABLE_FORMATS else None
        location = self.source_index, origin.file, origin.line
        return [
            *location,
            self.text,
            self.start_char,
            self.error,
            self.input_format,
            name,
            columns,
            origin.conllu_block,
            *self._list_tree_fields(),
        ]

    def _list_tree_fields(self) -> list[object]:
        if self.kept_tree is None:
            return []
        tree, *other_fields = self.kept_tree
        return [*other_fields, *((node.label, len(node.children), node.head_child) for node in tree.nodes())]

    def move_to(self, line: int, start_char: int = 0, text: str = "", error: str | None = None) -> Passage:
        """Return the passage of the same file that starts on `line`."""
        origin = self.origin._replace(line=line)
        return Passage(self.source_index, origin, self.input_format, text, start_char, error)


# Each reader takes the file, the empty passage at its start, and the name of the model's tokenizer.


def read_paragraphs(file: InputFile, start: Passage, tokenizer_name: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each paragraph of running text, and for each part of one that is too long to buffer."""
    tokenizer, next_line, next_char = Tokenizer(tokenizer_name or "english"), 1, 0

    def count_lines(run: Iterable[str]) -> Iterator[str]:
        nonlocal next_line, next_char
        for line in run:
            next_line += 1
            next_char += line.length if isinstance(line, OverlongLine) else len(line)
            yield line

    lines = _check_format(file.read_lines(raw=True), file)
    for is_overlong, run in groupby(lines, lambda line: isinstance(line, OverlongLine)):
        first_line, first_char, starts_paragraph = next_line, next_char, True
        if is_overlong:
            yield from split_lines(count_lines(run), start.move_to(first_line, first_char))
            continue
        for text, start_char, line in split_paragraphs(count_lines(run), tokenizer):
            origin = start.origin._replace(line=first_line + line - 1, starts_paragraph=starts_paragraph)
            yield start._replace(origin=origin, text=text, start_char=first_char + start_char)
            starts_paragraph = text.endswith(("\n", "\r"))


def read_raw_lines(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each line of raw text."""
    return split_lines(_check_format(file.read_lines(raw=True), file), start)


def read_token_lines(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each line of tokens."""
    return split_lines(_warn_of_joined_tokens(_check_format(file.read_lines(), file), file.name), start)


def read_conllu_blocks(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each block, even a malformed one. Comments without a block belong to the next block."""
    comments, options = list[str](), file.options
    for is_blank, run in groupby(enumerate(file.read_lines(), 1), lambda pair: not pair[1].strip()):
        if is_blank:
            continue
        (first_line, *_numbers), lines = zip(*run, strict=True)
        if all(line.startswith("#") for line in lines):
            comments += lines
            continue
        block_text, comments = "".join([*comments, *lines]), []
        try:
            for number, line in enumerate(lines, 1):
                if message := find_decode_error(line, options.encoding):
                    raise FileError(file.name, number, message)
            block = next(read_blocks(lines, file.name), None)
            if block is None:
                raise FileError(file.name, 1, "this sentence has no words")
            text = _format_record(
                block.name or first_line, block.words, block.read_tags() if options.keep_tags else None
            )
            block_text = block_text if options.follow_deps else remove_enhanced_graph(block_text)
            origin = start.origin._replace(line=first_line, conllu_block=block_text)
            yield start._replace(origin=origin, text=text, ud=block.read_ud() if options.follow_deps else None)
        except FileError as error:
            name = find_sentence_id(lines)
            origin = start.origin._replace(line=first_line + (error.line or 1) - 1, id=name, has_name=bool(name))
            yield start._replace(origin=origin, error=error.reason)


def read_tree_words(source: TreeSource, file: InputFile, start: Passage) -> Iterator[Passage]:
    """Yield a passage with the words of each sentence in a treebank or a store, which is to be parsed again."""
    log, has_sentences = CleaningLog("continuous"), False
    for batch, skipped_rows in _read_tree_batches(source):
        corpus = log.add_batch(replace(batch, remove_star_leaves=file.options.remove_star_leaves))
        keep_trees, lacks_tags = file.options.keep_trees, corpus.sentences.list_values("lacks_function_tags", False)
        view: LabelView = "function-tags" if keep_trees else "bare"
        trees = build_trees(corpus.continuous_trees, view, keep_tags=keep_trees and corpus.tokens is not None)
        annotations = build_trace_annotations(corpus.traced_trees) if keep_trees else []
        traced_brackets = [annotation.brackets if annotation else "" for annotation in annotations]
        sentences = [None] * len(corpus) if corpus.tokens is None else list(corpus)
        rows = zip(corpus.origins, trees, sentences, corpus.sentences.list_values("errors"), strict=True)
        for row, (origin, tree, sentence, error) in enumerate(rows):
            if row not in skipped_rows and (tree or error or sentence):
                has_sentences = True
                if keep_trees and tree and not sentence:  # the kept tree has the treebank's spelling of the words
                    sentence = Sentence(tuple(map(unescape, tree.leaves())))
                passage = _create_tree_passage(start, origin, tree, sentence, error, file.options.keep_tags)
                if keep_trees and tree:
                    passage = passage._replace(kept_tree=KeptTree(tree, lacks_tags[row], traced_brackets[row]))
                elif keep_trees and sentence and sentence.words:
                    passage = passage._replace(error=error or "this sentence has no tree to keep")
                yield passage
    log.finish()
    if not has_sentences:
        raise NoTreesError(file.name, None, "the file holds no trees")


def _read_tree_batches(source: TreeSource) -> Iterator[tuple[Corpus, set[int]]]:
    """Yield each batch with its rows that stand for blank lines, which have no words to parse."""
    if not isinstance(source, TreeStream):
        yield from ((load(), set()) for load in source.iterate_loaders(None))
        return
    tracker = AnnotationTracker()
    for corpus, _, errors in source.read_batches(RowOptions()):
        failed_rows = {row for row, error in errors.items() if isinstance(error, StoredSentenceError)}
        yield tracker.flag_batch(corpus), failed_rows if corpus.tokens is None else set()


def _create_tree_passage(
    start: Passage, origin: Origin, tree: Tree | None, sentence: Sentence | None, error: str | None, keep_tags: bool
) -> Passage:
    origin = origin._replace(file=start.origin.file, number=0, starts_document=origin.starts_document and origin.is_row)
    if error and not (sentence and sentence.words):
        return start._replace(origin=origin, error=error)
    words = sentence.words if sentence else tree.leaves() if tree else ()
    text = _format_record(origin.line, list(words), tree.tags() if keep_tags and tree else None)
    tokens = sentence and Sentence(sentence.words, text=sentence.text, offsets=sentence.offsets)
    return start._replace(origin=origin, text=text, sentence=tokens)


def find_decode_error(line: str, encoding: str) -> str | None:
    """Return why `line` of `files.scan_lines` could not be decoded with `encoding`, or None if it could."""
    if line.isascii() or not UNDECODABLE.search(line):
        return None
    return line.error_message if isinstance(line, OverlongLine) else format_encoding_error(encoding)


def split_lines(lines: Iterable[str], start: Passage) -> Iterator[Passage]:
    """Yield a passage for each of `lines`, the first of which begins at `start`."""
    start_char = start.start_char
    for number, line in enumerate(lines, start.origin.line):
        if isinstance(line, OverlongLine):
            yield start.move_to(number, start_char, error=line.error_message)
            start_char += line.length
        else:
            yield start.move_to(number, start_char, line)
            start_char += len(line)


def _format_record(name: object, words: list[str], tags: list[str] | None) -> str:
    return json.dumps({"id": name, "tokens": words, "tags": tags}, ensure_ascii=False, separators=(",", ":"))


def _check_format(lines: Iterable[str], file: InputFile) -> Iterator[str]:
    """Pass `lines` through, and warn of the first that looks like another format.

    Raises:
        FileError: The format was not given, and an early line is a table's header that names a text column.
    """
    lines = iter(lines)
    for number, line in enumerate(lines, 1):
        other = next((name for name, prefix in _FORMAT_PREFIXES.items() if prefix.match(line)), None)
        if (number == 1 or (number <= _MAX_TITLE_LINES and "\t" in line)) and _TABLE_HEADER.fullmatch(line):
            other = "tsv" if "\t" in line else "csv"
            if not file.options.is_format_given and set(re.split(r"\W", line.lower())).intersection(TEXT_NAMES):
                message = f"this looks like a table's header; give --input-format {other}, or --input-format text"
                raise FileError(file.name, number, message)
        if other:
            message = f"this line is taken for {file.input_format}, but looks as if it needs --input-format {other}"
            logger.warning("%s: %s", format_location(file.name, number), message)
            yield from chain([line], lines)
            return
        yield line


def _warn_of_joined_tokens(lines: Iterable[str], file: str) -> Iterator[str]:
    """Pass `lines` through, and warn of the first token that contains white space outside ASCII."""
    lines = iter(lines)
    for number, line in enumerate(lines, 1):
        tokens = (match[0] for match in TOKEN.finditer(line)) if _NON_ASCII_SPACE.search(line) else ()
        if joined := next((token for token in tokens if len(token.split()) > 1), None):
            message = f"{joined[:60]!r} is one token, as only plain spaces and tabs split"
            logger.warning("%s: %s", format_location(file, number), message)
            yield from chain([line], lines)
            return
        yield line
