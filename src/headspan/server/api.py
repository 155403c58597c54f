"""The public routes, which the OpenAPI description covers: `/health`, `/parse` and `/search`."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

from fastapi import APIRouter

import headspan
from headspan.columns import Strings
from headspan.corpus import Corpus, Hit, Origin
from headspan.errors import FileError, UsageError
from headspan.formats import InputSentence, ParsedSentence, PassageReader, ReadOptions, open_corpus, to_dict
from headspan.formats.records import collect_corpus, read_records
from headspan.formats.treebank_source import is_treebank
from headspan.parsing import Parser, Sentence
from headspan.server import schemas
from headspan.server.batcher import Batcher, check_word_count
from headspan.server.bounded_search import BoundedSearch, SlicedCorpus, compile_query
from headspan.server.cancellation import check_connection
from headspan.server.models import ModelRegistry
from headspan.server.responses import JsonResponse, check_response_size

MAX_LISTED_MATCHES = 20_000

_MAX_INLINE_CHARACTERS = 2000  # a shorter text is tokenized in less time than a thread handoff takes
_ERROR_DESCRIPTIONS = {
    400: "The body is not text.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin is foreign.",
    413: "The request or its response exceeds a limit.",
    422: "The request is invalid.",
    503: "The server is busy, or the model can't be loaded.",
}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.ErrorSchema, "description": description}
    for status, description in _ERROR_DESCRIPTIONS.items()
}


def create_api_router(models: ModelRegistry) -> APIRouter:
    """Create the routes `/health`, `/parse` and `/search` for `models`."""
    router = APIRouter(responses=_ERROR_RESPONSES)

    @router.post("/parse", response_model=schemas.ParseResponse, operation_id="parse", summary="Parse")
    async def parse_text(body: schemas.ParseRequest) -> JsonResponse:
        """Parse text or tokens. A sentence that can't be parsed is listed with an `error`."""
        request_options = {name: value for name in ("tags", "required", "forbidden") if (value := getattr(body, name))}
        parses = await parse_input(await models.get_batcher(body.model), body, body.k_best, **request_options)

        def create_response() -> JsonResponse:
            tagged = (
                (record, sentence.with_function_tags() if body.keep_function_tags else sentence)
                for record, sentence in parses
            )
            return JsonResponse({"sentences": (_convert_parse(*parse) for parse in tagged)})

        return create_response() if len(parses) < 10 else await asyncio.to_thread(create_response)

    @router.post("/search", response_model=schemas.SearchResponse, operation_id="search", summary="Search")
    async def search_text(body: schemas.SearchRequest) -> JsonResponse:
        """Find the matches of a pattern in trees, or in text or tokens, which are parsed first."""
        query = await asyncio.to_thread(compile_query, body)
        if body.text and body.text.lstrip().startswith("(") and await asyncio.to_thread(is_treebank, body.text):
            raise UsageError('"text" holds bracketed trees, and not text to parse; give them as "trees"')
        parses = [] if body.trees is not None else await parse_input(await models.get_batcher(body.model), body)

        def create_response() -> JsonResponse:
            corpus = collect_corpus(parses) if body.trees is None else _read_trees(body.trees)
            failed_count = int(corpus.sentences.is_failed.sum())
            sentence_count = len(parses) - failed_count if body.trees is None else int((corpus.trees.lengths > 0).sum())
            search = BoundedSearch(query, SlicedCorpus(corpus), MAX_LISTED_MATCHES)
            counts = {"sentences": sentence_count, "failed": failed_count}
            return JsonResponse(
                {"matches": map(Hit.to_dict, search.iterate_hits()), **counts, "warnings": search.warnings}
            )

        return await asyncio.to_thread(create_response)

    @router.get("/health", response_model=schemas.HealthResponse, operation_id="health", summary="Health")
    async def get_health() -> JsonResponse:
        """Report the server's version, its models, and the number of queued words."""
        fields = {"version": headspan.__version__, "model": models.default_name, "models": models.names}
        return JsonResponse({"status": "ok", **fields, "queued_words": models.queued_word_count})

    return router


async def parse_input(
    batcher: Batcher, body: schemas.TextInput, k_best: int = 0, **request_options: Any
) -> list[ParsedSentence]:
    """Tokenize and parse the input of a request.

    Args:
        batcher: The model's queue.
        body: The text or tokens.
        k_best: The number of best trees to list for each sentence.
        **request_options: The `tags`, `required` and `forbidden` of `Parser.request`, for a single sentence.

    Returns:
        The sentences, including those that failed.

    Raises:
        HTTPException: 413 if the input has too many words, or 503 if the queue is full.
        UsageError: `request_options` are invalid for this input.
    """
    records = _tokenize_input(batcher.parser, body, request_options)
    is_short = len(body.text or "") < _MAX_INLINE_CHARACTERS and len(body.tokens or ()) < 100
    collected = collect_within_limit(records) if is_short else await asyncio.to_thread(collect_within_limit, records)
    return await parse_records(batcher, collected, k_best)


async def parse_records(batcher: Batcher, records: list[InputSentence], k_best: int = 0) -> list[ParsedSentence]:
    """Parse tokenized `records` through `batcher`, and pair each result with its origin."""
    return list(
        map(
            ParsedSentence,
            (record.origin for record in records),
            await batcher.parse([record.request for record in records], k_best),
        )
    )


def collect_within_limit(records: Iterable[InputSentence]) -> list[InputSentence]:
    """Collect `records`, and raise `HTTPException` 413 as soon as they exceed the word limit."""
    collected, word_count = [], 0
    for record in records:
        word_count += max(len(record.request.sentence.words), 1)
        check_word_count(word_count)
        check_connection()
        collected.append(record)
    return collected


def _convert_parse(origin: Origin, sentence: Sentence) -> dict[str, Any]:
    """Each constituent repeats its text, so a long sentence's size is checked before it is built."""
    if len(sentence.text) > _MAX_INLINE_CHARACTERS:
        check_response_size(sum(phrase.end_char - phrase.start_char for phrase in sentence.constituents))
    return to_dict(origin, sentence)


def _read_trees(trees: str | list[str]) -> Corpus:
    """Read the field `trees` as `headspan search` reads a file of that name, with a line for each item of a list."""
    text = trees if isinstance(trees, str) else "\n".join(trees)
    if not text.strip():
        return Corpus.from_trees([])
    try:
        corpus = Corpus.concatenate(open_corpus((), ReadOptions(input_format="trees"), text=text, on_error="raise"))
    except FileError as error:
        raise FileError("trees", error.line, error.reason) from None
    return replace(corpus, sentences=replace(corpus.sentences, files=Strings.repeat("trees", len(corpus))))


def _tokenize_input(
    parser: Parser, body: schemas.TextInput, request_options: dict[str, Any]
) -> Iterator[InputSentence]:
    is_nested = bool(body.tokens and isinstance(body.tokens[0], list))
    if request_options and (body.tokens is None or is_nested):
        raise UsageError(f'"{next(iter(request_options))}" requires the "tokens" of exactly one sentence')
    if body.text is not None and body.split:
        inputs = PassageReader.from_text(body.text)
        yield from read_records(parser, inputs.read_passages(parser.model.config.tokenizer), inputs.options)
        return
    if body.text is not None:
        name, requests = "text", iter(parser.requests_of(body.text, split=False))
    else:
        sentences = cast(list[list[str]], body.tokens if is_nested else [body.tokens])
        name, requests = "tokens", (parser.request(tokens, **request_options) for tokens in sentences)
    for number, request in enumerate(requests, 1):
        yield InputSentence(Origin(name, number, number, number, is_row=True, starts_document=True), request)
