"""Evaluating a parser's Universal Dependencies on CoNLL-U files, from the gold words or from the raw text."""

import logging
import re
from collections.abc import Iterable, Iterator

from headspan.errors import FileError, UsageError
from headspan.files import DEFAULT_ENCODING, Sources, find_files, get_display_name, read_lines
from headspan.parsing.parser import Parser
from headspan.scoring.dependencies import DependencyScore, UDSentence, remove_invisible_characters, score_dependencies
from headspan.trees import UD, AnySentence
from headspan.trees.conllu import Block, read_blocks
from headspan.trees.dependencies import iterate_tokens

logger = logging.getLogger(__name__)

_UPOS, _RELATION, _MISC = 3, 7, 9
_TEXT = re.compile(r"#\s*text\s*=(.*)")
_NEW_PARAGRAPH = re.compile(r"#\s*new(?:par|doc)\b")


def evaluate_ud(
    parser: Parser, files: Sources, *, raw: bool = False, encoding: str = DEFAULT_ENCODING
) -> DependencyScore:
    """Parse the sentences of CoNLL-U files, and score the result as the CoNLL 2018 shared task does.

    Args:
        parser: A parser with Universal Dependencies.
        files: CoNLL-U files, directories or globs.
        raw: Parse each paragraph as running text, so that tokenization and sentence splitting are scored too.
        encoding: The encoding of the files.

    Returns:
        The scores.

    Raises:
        UsageError: If the model has no Universal Dependencies.
        FileError: If a file is missing, empty or malformed.
    """
    if not parser.finds_ud:
        raise UsageError(
            "this model has no Universal Dependencies, so it can't be scored on CoNLL-U: "
            "score it on trees, or train one with --deps"
        )
    return score_ud(parser, list(read_gold_ud(files, encoding)), raw=raw)


def score_ud(parser: Parser, gold: list[AnySentence], *, raw: bool = False) -> DependencyScore:
    """Parse gold sentences, and score the parser's Universal Dependencies.

    Args:
        parser: A parser with Universal Dependencies.
        gold: The sentences, from `read_gold_ud`.
        raw: Parse the raw text of the paragraphs instead of the gold words.

    Returns:
        The scores. The words of a sentence that can't be parsed count as wrong.
    """
    expected = [
        UDSentence(sentence.words, sentence.ud, sentence.multiword, sentence.lemmas, sentence.features)
        for sentence in gold
    ]
    if raw:
        predicted = [
            UDSentence(parse.words, parse.ud, {}, parse.lemmas, parse.features)
            for parsed in parser.parse_many(join_paragraphs(gold))
            for parse in parsed
        ]
    else:
        parsed = parser.parse_tokens_many(sentence.words for sentence in expected)
        predicted = [
            sentence._replace(ud=parse.ud, lemmas=parse.lemmas, features=parse.features)
            for sentence, parse in zip(expected, parsed, strict=True)
        ]
    score = score_dependencies(expected, predicted)
    if score.unparsed:
        logger.warning(
            "%d of %d sentences were not parsed, and their words count as wrong", score.unparsed, len(predicted)
        )
    return score


def join_paragraphs(sentences: Iterable[AnySentence]) -> list[str]:
    """Join the raw text of sentences into paragraphs.

    Args:
        sentences: The sentences, from `read_gold_ud`. The first must start a paragraph.

    Returns:
        The text of each paragraph.
    """
    paragraphs: list[list[str]] = []
    for sentence in sentences:
        if sentence.starts_paragraph:
            paragraphs.append([])
        paragraphs[-1].append(sentence.text or "")
    return ["".join(texts).rstrip() for texts in paragraphs]


def read_gold_ud(files: Sources, encoding: str = DEFAULT_ENCODING) -> Iterator[AnySentence]:
    """Read CoNLL-U sentences for evaluation. Each file, `# newdoc` and `# newpar` starts a paragraph.

    Args:
        files: CoNLL-U files, directories or globs.
        encoding: The encoding of the files.

    Yields:
        Each sentence with its `ud`, `text` and `starts_paragraph`. A UPOS or relation of `_` stays `_`.

    Raises:
        FileError: If a file is missing, empty or malformed, or a word has no relation column.
    """
    for file in find_files(files):
        lines, name = [line.removeprefix("\ufeff") for line in read_lines(file, encoding)], get_display_name(file)
        blocks = list(read_blocks(lines, name))
        if not blocks:
            raise FileError(name, None, "the file holds no sentences")
        for block in blocks:
            sentence = block.to_sentence(_read_ud(block))
            comments = lines[block.line - 1 : block.rows[0][0] - 1]
            is_first = block is blocks[0] or any(map(_NEW_PARAGRAPH.match, comments))
            yield sentence._replace(text=_read_text(block, lines, comments), starts_paragraph=is_first)


def _read_ud(block: Block) -> UD:
    governors = block.read_governors()
    for line, columns in block.rows:
        if len(columns) <= _RELATION:
            raise FileError(block.file, line, "this word has no relation in column 8")
    upos, relations = (tuple(columns[column].strip() for _, columns in block.rows) for column in (_UPOS, _RELATION))
    return UD(upos, governors, relations)


def _read_text(block: Block, lines: list[str], comments: list[str]) -> str:
    """Return the `# text` comment if it has the forms' characters, or else join the forms by their `SpaceAfter`."""
    fragments = []
    for form, words in iterate_tokens(block.words, block.multiword):
        line = block.rows[words.start][0] - (words.start in block.multiword)
        fragments += [form, "" if "SpaceAfter=No" in "".join(lines[line - 1].split("\t")[_MISC:]) else " "]
    rebuilt = "".join(fragments)
    text_comment = next(filter(None, map(_TEXT.match, comments)), None)
    if text_comment and remove_invisible_characters(text_comment[1]) == remove_invisible_characters(rebuilt):
        return text_comment[1].strip() + fragments[-1]
    return rebuilt
