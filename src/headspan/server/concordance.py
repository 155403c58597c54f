"""The results of the workbench's searches: a page of matches in context, or a file of all matches."""

from collections import Counter
from functools import partial
from typing import Literal

from fastapi import Response
from pydantic import NonNegativeInt

from headspan.corpus import Hit
from headspan.search import count_hits
from headspan.search.outputs import write_hits
from headspan.server.bounded_search import BoundedSearch, SlicedCorpus, compile_query
from headspan.server.responses import JsonResponse, create_download_response
from headspan.server.schemas import SearchOptions
from headspan.server.views import View, build_tree_view

MAX_MATCHES = 500_000

_PAGE_SIZE = 50
_MOST_FREQUENT_COUNT = 12


class ConcordanceRequest(SearchOptions):
    """A search from the page, for the matches from `offset` on, or for all of them in the format `download`."""

    offset: NonNegativeInt = 0
    download: Literal["csv", "xlsx", "jsonl", "html"] | None = None


def create_concordance_response(request: ConcordanceRequest, corpus: SlicedCorpus) -> Response:
    """Search a corpus for the page.

    Args:
        request: The pattern and its options.
        corpus: The sentences, in the order in which the page indexes them.

    Returns:
        The file that `request.download` asks for, or else a `Concordance` in JSON.

    Raises:
        HTTPException: 413 if the search exceeds a limit.
        UsageError: The pattern is malformed, or needs something that the trees lack.
    """
    search = BoundedSearch(compile_query(request), corpus, MAX_MATCHES)
    if output_format := request.download:
        write = partial(write_hits, output_format=output_format, names=search.node_names, columns=search.column_names)
        return create_download_response(f"matches.{output_format}", search.iterate_hits(), write)
    frequencies = Counter[str]()
    for _, matches in search.iterate_matches():
        for text, count in count_hits(matches, ["match.text"], lowercase=True):
            frequencies[text] += count
    hits = (
        _build_hit_view(first_sentence + hit.match.node.sentence_index, hit)
        for first_sentence, matches in search.iterate_matches(request.offset, request.offset + _PAGE_SIZE)
        for hit in matches
    )
    return JsonResponse(
        {
            "count": search.match_count,
            "sentences": search.matched_sentence_count,
            "mostFrequent": frequencies.most_common(_MOST_FREQUENT_COUNT),
            "warnings": search.warnings,
            "hits": hits,
        }
    )


def _build_hit_view(sentence_index: int, hit: Hit) -> View:
    return {"index": sentence_index, "context": hit.context(), "tree": build_tree_view(hit.figure())}
