"""Counts over corpora: of a pattern's matches, and of the structures that measure syntactic complexity."""

from headspan.search.complexity import Complexity, find_counted, measure, measure_documents
from headspan.search.counts import count_hits, count_in_documents

__all__ = ["Complexity", "count_hits", "count_in_documents", "find_counted", "measure", "measure_documents"]
