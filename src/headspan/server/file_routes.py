"""The routes by which the page reads, searches and edits the open file. All of them require the token."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

from anyio import from_thread
from fastapi import APIRouter, Query, Response
from starlette.exceptions import HTTPException

from headspan.errors import FileError
from headspan.parsing import Sentence
from headspan.server.concordance import ConcordanceRequest, create_concordance_response
from headspan.server.edits import Edit, TreeEditor
from headspan.server.middleware import FILE_PREFIX
from headspan.server.models import ModelRegistry
from headspan.server.responses import JsonResponse
from headspan.server.review import Order, TreebankReview
from headspan.server.schemas import RequestBody

_PAGE_SIZE = 50


class ChangeRequest(RequestBody):
    """An action on a sentence, with the `revision` of the file that the page displays."""

    revision: str
    action: Edit | Literal["accept", "reopen", "undo", "redo"]
    reparse: bool = True


def create_file_router(review: TreebankReview, models: ModelRegistry) -> APIRouter:
    """Create the routes for the file of `review`. They run on worker threads, as they block on disk I/O."""
    router, lock, treebank = APIRouter(prefix=FILE_PREFIX, include_in_schema=False), threading.Lock(), review.treebank

    @cache
    def get_editor() -> TreeEditor:
        batcher = from_thread.run(models.get_batcher)
        return TreeEditor(batcher.parser, lambda request: from_thread.run(batcher.parse, [request])[0])

    def parse_sentences(sentences: list[Sequence[str]]) -> list[Sentence]:
        batcher = from_thread.run(models.get_batcher)
        return from_thread.run(batcher.parse, list(map(batcher.parser.request, sentences)))

    def create_sentence_response(index: int) -> JsonResponse:
        return JsonResponse(
            {"file": review.build_summary(), "sentence": review.build_sentence_view(index, get_editor())}
        )

    @router.get("")
    def get_summary() -> JsonResponse:
        with lock:
            treebank.refresh()
            return JsonResponse(review.build_summary())

    @router.get("/sentences")
    def list_sentences(
        order: Order = "file", page: Annotated[int | None, Query(ge=0)] = None, around: int = 0
    ) -> JsonResponse:
        """Return one page of the sentence list, by default the page that contains the sentence `around`."""
        with lock:
            if page is None:
                page = indices.index(around) // _PAGE_SIZE if around in (indices := review.sort_indices(order)) else 0
            page_count = -(-len(treebank.entries) // _PAGE_SIZE)
            return JsonResponse(
                {"page": page, "pages": page_count, "rows": review.list_rows(order, page * _PAGE_SIZE, _PAGE_SIZE)}
            )

    @router.get("/sentences/{index}")
    def get_sentence(index: int) -> JsonResponse:
        with lock:
            treebank.refresh()
            return create_sentence_response(index)

    @router.post("/sentences/{index}")
    def change_sentence(index: int, body: ChangeRequest) -> JsonResponse:
        with lock:
            treebank.check_revision(body.revision)
            try:
                match body.action:
                    case "undo" | "redo":
                        index = treebank.undo() if body.action == "undo" else treebank.redo()
                    case "accept" | "reopen":
                        review.set_accepted(index, body.action == "accept")
                    case edit:
                        review.edit_sentence(index, edit, get_editor(), reparse=body.reparse)
            except FileError as error:
                raise HTTPException(507, str(error)) from None
            return create_sentence_response(index)

    @router.get("/next")
    def get_next_unaccepted(after: int = -1, order: Order = "file") -> JsonResponse:
        with lock:
            return JsonResponse({"index": review.find_next_unaccepted(order, after)})

    @router.post("/ranking")
    def rank_sentences() -> JsonResponse:
        """Rank one more batch of sentences. The page repeats the request until none remains."""
        review.rank_entries(review.list_unranked(), parse_sentences)
        return JsonResponse({"remaining": len(review.list_unranked())})

    @router.post("/search")
    def search_file(body: ConcordanceRequest) -> Response:
        with lock:
            corpus = review.load_corpus()
        return create_concordance_response(body, corpus)

    return router
