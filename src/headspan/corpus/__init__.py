"""The `Corpus`, which holds sentences in columns, and the `Sentence` that it builds on demand."""

from headspan.corpus.columns import Origin, SentenceColumns, TokenColumns
from headspan.corpus.corpus import Corpus
from headspan.corpus.matches import Hit, Matches
from headspan.corpus.parts import Constituent, SentenceMatch, Token
from headspan.corpus.sentence import RankedTree, Sentence
from headspan.corpus.traces import Trace

__all__ = [
    "Constituent",
    "Corpus",
    "Hit",
    "Matches",
    "Origin",
    "RankedTree",
    "Sentence",
    "SentenceColumns",
    "SentenceMatch",
    "Token",
    "TokenColumns",
    "Trace",
]
