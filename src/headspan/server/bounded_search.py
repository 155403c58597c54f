"""The search of `headspan search`, with limits on its duration and on its number of matches."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from starlette.exceptions import HTTPException

from headspan.corpus import Corpus, Hit, Matches
from headspan.corpus.columns import prefix_column_names
from headspan.corpus.matches import list_reserved_names
from headspan.patterns import as_pattern
from headspan.patterns.coverage import CoverageCheck
from headspan.search.counts import Query
from headspan.server.cancellation import check_connection
from headspan.server.responses import check_response_size
from headspan.server.schemas import SearchOptions

SEARCH_TIMEOUT_SECONDS = 60

# The limits are checked between slices. The first is small, as the matcher may not be compiled until after it.
_FIRST_SLICE_SENTENCES, _SLICE_SENTENCES = 8, 1000


def compile_query(options: SearchOptions) -> Query:
    """Convert the `options` of a request to a query. Raises `PatternError` if the pattern is malformed."""
    pattern = as_pattern(options.pattern.rstrip())
    view = pattern.select_view(options.keep_function_tags, options.as_written)
    return Query(pattern, options.min_confidence, view, options.heads)


class SlicedCorpus:
    """A corpus in consecutive slices, each of which caches its prepared trees for later searches.

    Attributes:
        slices: The slices, by the index of their first sentence.
        column_names: The input's own columns.
    """

    def __init__(self, corpus: Corpus) -> None:
        bounds = [0, *range(_FIRST_SLICE_SENTENCES, len(corpus), _SLICE_SENTENCES), len(corpus)]
        self.slices = {start: _compact_words(corpus[start:end]) for start, end in pairwise(bounds) if start < end}
        self.column_names = corpus.column_names


def _compact_words(corpus: Corpus) -> Corpus:
    """Drop the unused words from the vocabulary, as a pattern may test every word in it."""
    return replace(corpus, trees=replace(corpus.trees, words=corpus.trees.words.compact()))


class BoundedSearch:
    """One search. Its matches are counted on construction, and collected only on demand.

    Args:
        query: The pattern and its options.
        corpus: The sentences.
        max_match_count: The limit on the number of matches.

    Attributes:
        match_count: The number of matches.
        matched_sentence_count: The number of sentences that have any.
        node_names: The names that the pattern gives to nodes.
        column_names: The input's columns, as a table of hits names them.
        warnings: The warnings that `headspan search` gives about the pattern.

    Raises:
        HTTPException: 413 if there are too many matches. Construction and iteration both raise it after the timeout.
        UsageError: The trees lack something that the pattern needs, such as function tags or heads.
    """

    def __init__(self, query: Query, corpus: SlicedCorpus, max_match_count: int) -> None:
        self._query, self._slices = query, corpus.slices
        self._deadline = time.monotonic() + SEARCH_TIMEOUT_SECONDS
        self.node_names = query.pattern.names
        reserved = list_reserved_names(self.node_names)
        self.column_names = tuple(prefix_column_names(corpus.column_names, reserved).values())
        self.match_count = self.matched_sentence_count = 0
        self._match_ranges: dict[int, range] = {}
        coverage = CoverageCheck(query.pattern, query.view)
        for first_sentence, corpus_slice in self._slices.items():
            self._check_deadline()
            counts = query.count_matches(corpus_slice)
            self._match_ranges[first_sentence] = range(self.match_count, self.match_count + int(counts.sum()))
            self.match_count = self._match_ranges[first_sentence].stop
            self.matched_sentence_count += int(np.count_nonzero(counts))
            if self.match_count > max_match_count:
                raise _create_limit_error(f"{max_match_count:,} matches")
            coverage.add_trees(corpus_slice.get_search_space(query.view))
        self.warnings = [*query.pattern.warnings, *filter(None, [coverage.format_warning()])]

    def iterate_matches(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Matches]]:
        """Collect the matches in `[start, stop)`, by default all.

        Yields:
            For each slice that has any of them, the index of its first sentence and those matches.
        """
        stop = self.match_count if stop is None else stop
        for first_sentence, match_range in self._match_ranges.items():
            low, high = max(start, match_range.start), min(stop, match_range.stop)
            if low < high:
                self._check_deadline()
                matches = self._query.find_matches(self._slices[first_sentence])
                yield first_sentence, matches[low - match_range.start : high - match_range.start]

    def iterate_hits(self) -> Iterator[Hit]:
        """Yield every match with its sentence, in order, while their text is within the limit for a response."""
        character_count = 0
        for _, matches in self.iterate_matches():
            for hit in matches:
                character_count += _count_characters(hit)
                check_response_size(character_count)
                self._check_deadline()
                yield hit

    def _check_deadline(self) -> None:
        check_connection()
        if time.monotonic() > self._deadline:
            raise _create_limit_error(f"{SEARCH_TIMEOUT_SECONDS} seconds")


def _count_characters(hit: Hit) -> int:
    """Return the length of the text that the output for `hit` repeats, without building that text."""
    spans = map(hit.characters, hit.match.named.values())
    cells = (cell for cell in hit.origin.columns.values() if isinstance(cell, str))
    return len(hit.sentence.text) + sum(end - start for start, end in spans) + sum(map(len, cells))


def _create_limit_error(limit: str) -> HTTPException:
    return HTTPException(413, f"the search exceeds the limit of {limit}; headspan search has no limit")
