"""Decoding passages and texts into records, and tokenizing those in batches."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from headspan.corpus import Corpus, Origin
from headspan.corpus.sentence import Request, Sentence
from headspan.errors import FileError, UsageError
from headspan.files import UNDECODABLE, batch_items, format_encoding_error
from headspan.formats.input_batch import InputBatch, number_batches
from headspan.formats.input_formats import INPUT_FORMATS
from headspan.formats.json_records import decode_json
from headspan.formats.options import ReadOptions
from headspan.formats.passages import TOKEN, Passage
from headspan.formats.tokenization import Record, RecordKind, tokenize_records
from headspan.text.markup import strip_markup
from headspan.trees import Tree, TreeColumns, clean
from headspan.trees.escapes import escape
from headspan.trees.traces import restore_traces

if TYPE_CHECKING:
    from headspan.parsing import Parser

MAX_RECORD_WORDS = 100_000
"""A sentence that is too long to parse keeps its words in the output, unless it has more than this."""

BATCH_SIZE = 50_000
"""The number of characters that are tokenized and parsed together."""

_CONSTRAINT_KEYS = ("tags", "required", "forbidden")


class InputSentence(NamedTuple):
    """One sentence to parse, with its origin."""

    origin: Origin
    request: Request


class ParsedSentence(NamedTuple):
    """A sentence that has been parsed, or has failed, with its origin."""

    origin: Origin
    sentence: Sentence


def tokenize_passages(parser: Parser, passages: Sequence[Passage], options: ReadOptions) -> InputBatch:
    """Tokenize `passages` for `parser`, and number the sentences of each file from 1."""
    batch = tokenize_records(parser, [_decode_passage(parser, passage, options.encoding) for passage in passages])
    if not options.keep_trees:
        return batch
    kept_trees = [passage.kept_tree for passage in passages]  # each passage of a file of trees is one sentence
    trees = TreeColumns.from_trees(kept.tree if kept else None for kept in kept_trees)
    trees = restore_traces(trees, [kept.tree_with_traces if kept else "" for kept in kept_trees])
    lacks_tags = np.array([kept is not None and kept.lacks_function_tags for kept in kept_trees], bool)
    batch = replace(batch, corpus=replace(batch.corpus, trees=trees), keeps_trees=True)
    return batch.replace_sentences(lacks_function_tags=lacks_tags)


def read_batches(parser: Parser, passages: Iterable[Passage], options: ReadOptions) -> Iterator[InputBatch]:
    """Do as `tokenize_passages` does, but lazily, in batches of about `BATCH_SIZE` characters."""
    groups = batch_items(passages, BATCH_SIZE, lambda passage: passage.size)
    return number_batches(tokenize_passages(parser, group, options) for group in groups)


def check_texts(texts: Iterable[str]) -> Iterator[str]:
    """Pass `texts` through. Raise `UsageError` if they are a table, or at the first that is no string."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # iterating over these gives their keys
        raise UsageError(f"texts must be strings, but is a {type(texts).__name__}; pass its column of text")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise UsageError(f"the text at index {index} must be a string, but is {reprlib.repr(text)}")
        yield text


def read_texts(parser: Parser, texts: Iterable[str], *, split: bool = True) -> Iterator[InputBatch]:
    """Tokenize `texts` lazily, as the rows of a table without a name. Without `split`, each text is one sentence."""

    def create_record(row: int, text: str) -> Record:
        origin = Origin("", row, 0, row, is_row=True, starts_document=True, starts_paragraph=True, shares_id=True)
        return Record("row" if split else "raw-line", origin, text=text)

    records = (create_record(row, text) for row, text in enumerate(check_texts(texts), 1))
    groups = batch_items(records, BATCH_SIZE, lambda record: len(record.text) + 5)
    return number_batches(tokenize_records(parser, group) for group in groups)


def read_records(parser: Parser, passages: Iterable[Passage], options: ReadOptions) -> Iterator[InputSentence]:
    """Yield the sentences of `read_batches` one by one."""
    for batch in read_batches(parser, passages, options):
        yield from map(InputSentence, batch.corpus.origins, batch.list_requests())


def collect_corpus(parses: Sequence[ParsedSentence], model_name: str | None = None) -> Corpus:
    """Return the corpus of `parses`. Its leaves are spelled as in brackets, like those of every stored format."""
    corpus = Corpus.from_sentences([parse.sentence for parse in parses], [parse.origin for parse in parses], model_name)
    return replace(corpus, trees=replace(corpus.trees, words=corpus.trees.words.map(escape)))


def _decode_passage(parser: Parser, passage: Passage, encoding: str) -> Record:
    """An undecodable byte fails its sentence in running text and in a cell, and its whole record otherwise."""
    origin, source_index, text = passage.origin, passage.source_index, passage.text
    if passage.error:
        return Record("tokens", origin, source_index, error=passage.error)
    content = "record" if passage.sentence else INPUT_FORMATS[passage.input_format].passage_content
    error = None if text.isascii() or not UNDECODABLE.search(text) else format_encoding_error(encoding)
    if content == "running-text":
        return Record(content, origin, source_index, text, passage.start_char, error=error)
    if content == "cell":
        origin = origin._replace(shares_id=True, starts_paragraph=True)
        kind: RecordKind = "row" if origin.is_row else "paragraph"
        return Record(kind, origin, source_index, text, passage.start_char, error=error)
    if error:
        passage = passage._replace(text=UNDECODABLE.sub("\ufffd", text))
    record = _DECODERS[content](parser, passage)
    return record._replace(error=error) if error else record


def _decode_raw_line(parser: Parser, passage: Passage) -> Record:
    if len(passage.text) > (max_words := _get_max_words(parser)):  # tokens are counted lazily, to refuse it quickly
        spans = parser.tokenizer.rules.find_spans(strip_markup(passage.text))
        if next(islice(spans, max_words, None), None):
            return Record("tokens", passage.origin, passage.source_index, error=_format_length_error(parser))
    return Record("raw-line", passage.origin, passage.source_index, passage.text, passage.start_char)


def _decode_token_line(parser: Parser, passage: Passage) -> Record:
    text, max_words = passage.text, _get_max_words(parser)
    tokens = TOKEN.findall(text) if len(text) <= max_words else (match[0] for match in TOKEN.finditer(text))
    words = list(islice(filterfalse(str.isspace, tokens), max_words + 1))
    if len(words) > max_words:
        return Record("tokens", passage.origin, passage.source_index, error=_format_length_error(parser))
    return Record("tokens", passage.origin, passage.source_index, words=words)


def _decode_json_record(parser: Parser, passage: Passage) -> Record:
    fields: dict[str, Any] = {}
    try:
        fields = content if isinstance(content := decode_json(passage.text), dict) else {}
        record = _decode_fields(parser, fields, passage)
    except UsageError as error:
        record = Record("tokens", passage.origin, passage.source_index, error=str(error))
    if passage.sentence:
        request = (record.request or Request(passage.sentence))._replace(sentence=passage.sentence)
        return record._replace(kind="request", request=request)
    origin, name = passage.origin, fields.get("id")
    has_name = isinstance(name, str) if passage.input_format in ("trees", "conllu") else name is not None
    origin = origin._replace(
        id=name if has_name else origin.id,
        has_name=has_name or origin.has_name,
        shares_id="constituents" in fields,  # our output repeats an id
        starts_paragraph="tokens" not in fields and isinstance(fields.get("text"), str) and not _has_tree(fields),
    )
    return record._replace(origin=origin)


def _has_tree(fields: dict[str, Any]) -> bool:
    return isinstance(brackets := fields.get("tree"), str) and brackets.lstrip().startswith("(")


def _decode_fields(parser: Parser, fields: dict[str, Any], passage: Passage) -> Record:
    origin, source_index, ud = passage.origin, passage.source_index, passage.ud
    constraints = {key: fields[key] for key in _CONSTRAINT_KEYS if fields.get(key) is not None}
    tokens = fields.get("tokens")
    if "tokens" not in fields and _has_tree(fields):
        tokens = _list_tree_words(fields["tree"])
    if isinstance(tokens, list) and all(isinstance(value, list) for value in constraints.values()):
        if len(tokens) > _get_max_words(parser):
            raise UsageError(_format_length_error(parser))
        if not (constraints or ud) and set(map(type, tokens)) <= {str}:
            return Record("tokens", origin, source_index, words=tokens)
        words: list[Any] = [token.get("text") if isinstance(token, dict) else token for token in tokens]
        request = parser.request(words, follow=ud.governors if ud else None, **constraints)
        request = request._replace(sentence=replace(request.sentence, ud=ud))
        return Record("request", origin, source_index, request=request, error=request.sentence.error)
    if constraints:
        raise UsageError(f'{" and ".join(map(json.dumps, constraints))} must be given as a list, beside "tokens"')
    if "tokens" in fields or not isinstance(fields.get("text"), str):
        raise UsageError('this line needs to be an object with a string as "text", or a list as "tokens"')
    _ = parser.tokenizer  # for a model without one, this raises the error of this record alone
    return Record("row", origin, source_index, fields["text"])


def _list_tree_words(brackets: str) -> list[str]:
    try:
        tree = clean(Tree.from_string(brackets))
    except FileError as error:
        raise UsageError(error.reason) from None
    return tree.leaves() if tree else []


def _get_max_words(parser: Parser) -> int:
    return max(MAX_RECORD_WORDS, parser.max_words)


def _format_length_error(parser: Parser) -> str:
    limit = f"the limit is {parser.max_words:,} (see --max-words)"
    return f"the sentence has over {_get_max_words(parser):,} words, and {limit}"


_DECODERS = {"raw-line": _decode_raw_line, "token-line": _decode_token_line, "record": _decode_json_record}
