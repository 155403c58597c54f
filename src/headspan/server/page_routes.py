"""The route of the page, and those by which it parses, draws, compares, searches and downloads text."""

import asyncio
import re
import secrets
import tomllib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from headspan import drawing
from headspan.errors import FileError, UsageError
from headspan.formats import InputSentence, OutputWriter, ParsedSentence, PassageReader, get_output_format
from headspan.formats.records import collect_corpus, read_records
from headspan.parsing import Parser, Sentence
from headspan.patterns import named_patterns
from headspan.server import schemas
from headspan.server.api import collect_within_limit, parse_input, parse_records
from headspan.server.batcher import Batcher
from headspan.server.bounded_search import SlicedCorpus
from headspan.server.concordance import ConcordanceRequest, create_concordance_response
from headspan.server.middleware import MAX_BODY_BYTES, STATIC_PREFIX, AccessPolicy
from headspan.server.models import ModelRegistry
from headspan.server.responses import JsonResponse, create_download_response
from headspan.server.views import View, build_tree_view
from headspan.trees import Tree, clean
from headspan.trees.penn_tags import is_penn_tag

STATIC_DIRECTORY = Path(__file__).with_name("static")

_MAX_CACHED_TEXTS, _MAX_CACHED_WORDS = 200, 200_000
_PAGE_SIZE, _ALTERNATIVE_COUNT = 10, 6

Suffix = Literal["svg", "tex", "mrg", "conllu", "csv", "xlsx", "jsonl", "html"]


class TreePairRequest(schemas.RequestBody):
    """Two trees in bracket notation. A blank one is replaced by the model's parse of the other's words."""

    first: str
    second: str
    model: str | None = None
    function_tags: bool = False


@dataclass
class _ParsedText:
    parses: list[ParsedSentence]
    batcher: Batcher
    columns: Sequence[str] = ()

    @cached_property
    def corpus(self) -> SlicedCorpus:
        return SlicedCorpus(replace(collect_corpus(self.parses), column_names=tuple(self.columns)))

    def get_parse(self, index: int) -> ParsedSentence:
        if not (0 <= index < len(self.parses) and self.parses[index].sentence.tree):
            raise HTTPException(404, f"sentence {index + 1} has no tree")
        return self.parses[index]


class _TextCache:
    """An in-memory LRU cache of parsed texts, under unguessable random keys."""

    def __init__(self) -> None:
        self._texts: OrderedDict[str, tuple[_ParsedText, int]] = OrderedDict()

    def add_text(self, text: _ParsedText) -> JsonResponse:
        word_count = sum(len(parse.sentence.words) + 1 for parse in text.parses)
        self._texts[name := secrets.token_urlsafe(16)] = text, word_count
        while (
            len(self._texts) > _MAX_CACHED_TEXTS
            or sum(word_count for _, word_count in self._texts.values()) > _MAX_CACHED_WORDS
        ):
            self._texts.popitem(last=False)
        failed_count = sum(parse.sentence.error is not None for parse in text.parses)
        return JsonResponse({"id": name, "count": len(text.parses), "failed": failed_count})

    def __getitem__(self, name: str) -> _ParsedText:
        if name not in self._texts:
            raise HTTPException(404, "the server no longer has this text; parse it again")
        self._texts.move_to_end(name)
        return self._texts[name][0]


def create_page_router(models: ModelRegistry, access: AccessPolicy, *, has_file: bool) -> APIRouter:
    """Create the routes of the page, except for those of the open file.

    Args:
        models: The parsers.
        access: The source of the cookie for static files.
        has_file: Whether the server has a file to correct.

    Returns:
        The router.
    """
    router, texts = APIRouter(include_in_schema=False), _TextCache()

    @router.get("/")
    async def get_page() -> Response:
        response = FileResponse(STATIC_DIRECTORY / "index.html")
        if access.is_public:
            response.set_cookie(*access.cookie, path=STATIC_PREFIX, httponly=True, samesite="strict")
        return response

    @router.get("/page/setup")
    async def get_setup() -> JsonResponse:
        config = (await models.get_batcher()).parser.model.config
        descriptions = tomllib.loads(Path(__file__).with_name("labels.toml").read_text("utf-8"))
        named = named_patterns().values() if 2 * sum(map(is_penn_tag, config.tags)) >= len(config.tags) else ()
        patterns = [{"name": entry.name, "description": entry.description} for entry in named]
        labels = sorted({label for chain in config.labels for label in chain})
        return JsonResponse(
            {"models": models.names, "hasFile": has_file, "maxBytes": MAX_BODY_BYTES, "patterns": patterns}
            | {
                "labels": labels,
                "tags": config.tags,
                "descriptions": descriptions if config.tokenizer == "english" else {},
            }
        )

    @router.post("/page/texts")
    async def parse_text(body: schemas.TextInput) -> JsonResponse:
        batcher = await models.get_batcher(body.model)
        if body.text and batcher.parser.model.config.tokenizer is None:
            body = schemas.TextInput(tokens=[line.split() for line in body.text.splitlines() if line.strip()])
        return texts.add_text(_ParsedText(await parse_input(batcher, body), batcher))

    @router.post("/page/uploads")
    async def parse_upload(request: Request, name: str, model: str | None = None) -> JsonResponse:
        batcher = await models.get_batcher(model)
        records, columns = await asyncio.to_thread(_read_upload, name, await request.body(), batcher.parser)
        return texts.add_text(_ParsedText(await parse_records(batcher, records), batcher, columns))

    @router.get("/page/texts/{name}/sentences")
    async def list_sentences(name: str, start: Annotated[int, Query(ge=0)] = 0) -> JsonResponse:
        page_parses = enumerate(texts[name].parses[start : start + _PAGE_SIZE], start)
        views = (_build_sentence_view(index, parse.sentence) for index, parse in page_parses)
        return await asyncio.to_thread(JsonResponse, views)

    @router.get("/page/texts/{name}/sentences/{index}/alternatives")
    async def list_alternatives(name: str, index: int) -> JsonResponse:
        batcher, sentence = texts[name].batcher, texts[name].get_parse(index).sentence
        (ranked,) = await batcher.parse([batcher.parser.request(sentence.words)], _ALTERNATIVE_COUNT)
        assert sentence.tree
        return JsonResponse(
            [
                {"probability": candidate.probability, "isShown": candidate.tree == sentence.tree}
                | {"trees": list(map(build_tree_view, drawing.differences(candidate.tree, sentence.tree)))}
                for candidate in ranked.k_best
            ]
        )

    @router.get("/page/texts/{name}/download")
    async def download_parses(name: str, suffix: Suffix, index: int | None = None) -> Response:
        text = texts[name]
        parses = text.parses if index is None else [text.get_parse(index)]
        file = f"{'parses' if index is None else f'tree-{index + 1}'}.{suffix}"
        writer = OutputWriter(get_output_format(file), keep_function_tags=suffix == "mrg")
        starts = range(0, len(parses), _PAGE_SIZE)  # the file's size is checked between batches
        batches = (collect_corpus(parses[start : start + _PAGE_SIZE]) for start in starts)
        return await asyncio.to_thread(
            create_download_response, file, batches, lambda items, path: writer.write(path, text.columns, items)
        )

    @router.post("/page/texts/{name}/search")
    async def search_text(name: str, body: ConcordanceRequest) -> Response:
        text = texts[name]
        return await asyncio.to_thread(lambda: create_concordance_response(body, text.corpus))

    @router.post("/page/differences")
    async def compare_trees(body: TreePairRequest) -> JsonResponse:
        batcher = await models.get_batcher(body.model)
        first, second = _read_tree(body.first, "first"), _read_tree(body.second, "second")
        if not (first and second):
            if (user_tree := first or second) is None:
                raise UsageError("give at least one tree in brackets, such as (S (NP (PRP It)) (VP (VBD rained)))")
            (parsed,) = await batcher.parse([batcher.parser.request(user_tree.leaves())])
            if parsed.tree is None:
                raise UsageError(parsed.error)
            first, second = first or parsed.tree, second or parsed.tree
        return JsonResponse(
            list(map(build_tree_view, drawing.differences(first, second, function_tags=body.function_tags)))
        )

    return router


def _read_upload(name: str, content: bytes, parser: Parser) -> tuple[list[InputSentence], list[str]]:
    """Tokenize an uploaded file, and list its columns. `name` selects the format, and is never used as a path."""
    suffix = re.search(r"(\.[a-z]{1,12})?(\.gz)?$", name[-20:].lower())
    with TemporaryDirectory(prefix="headspan-") as directory:
        (file := Path(directory, f"upload{suffix[0] if suffix else ''}")).write_bytes(content)
        try:
            inputs = PassageReader(file)
            passages = (
                passage._replace(origin=passage.origin._replace(file=name))
                for passage in inputs.read_passages(parser.model.config.tokenizer)
            )
            records = collect_within_limit(read_records(parser, passages, inputs.options))
        except FileError as error:
            raise FileError(name, error.line, error.reason) from None
    if inputs.unreadable_files:
        raise FileError(name, None, "the file is corrupt; headspan parse reports the location")
    return records, inputs.column_names


def _read_tree(text: str, side: str) -> Tree | None:
    if not text.strip():
        return None
    try:
        tree = clean(Tree.from_string(text), keep_function_tags=True)
    except FileError as error:
        raise FileError(f"the {side} tree", error.line, error.reason) from None
    if tree is None:
        raise UsageError(f"the {side} tree has no words")
    return tree


def _build_sentence_view(index: int, sentence: Sentence) -> View:
    view = {"index": index, "text": sentence.text, "error": sentence.error, "tree": None, "arcs": []}
    if sentence.tree is None:
        return view
    arcs = {}
    if ud := sentence.ud:
        upos = [tag or "" for tag in ud.upos]
        arcs["Universal Dependencies"] = drawing.draw_arcs(sentence.words, upos, ud.governors, ud.relations)
    if sentence.heads:
        arcs["By the heads of the phrases"] = drawing.draw_arcs(sentence.words, sentence.tags, sentence.heads)
    drawings = [{"title": title, "svg": svg} for title, svg in arcs.items()]
    return view | {
        "tree": build_tree_view(sentence.tree),
        "arcs": drawings,
        "brackets": str(sentence.with_function_tags()),
    }
