"""Tree patterns in the language of Tregex (Levy and Andrew 2006), which docs/reference/patterns.md describes."""

from headspan.patterns.errors import PatternError, RunawayError
from headspan.patterns.matches import Match, MatchedNode
from headspan.patterns.named import NamedPattern, as_pattern, named_patterns
from headspan.patterns.pattern import Pattern

__all__ = [
    "Match",
    "MatchedNode",
    "NamedPattern",
    "Pattern",
    "PatternError",
    "RunawayError",
    "as_pattern",
    "named_patterns",
]
