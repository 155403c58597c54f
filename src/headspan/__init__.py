"""A constituency parser that also finds each phrase's head.

Spans are half-open word offsets everywhere, and words count from 0, except in CoNLL-U files and on the axes of
`arcs`, where 0 is the root.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headspan import crf as crf  # not in __all__, since it needs PyTorch
    from headspan import drawing, formats, heads, jobs, scoring, search, training
    from headspan.binarization import binarize, debinarize
    from headspan.corpus import Corpus
    from headspan.errors import HeadspanError
    from headspan.formats import read_corpus, read_trees, to_rows, write_corpus
    from headspan.parsing import Constituent, Parser, Sentence, Token, head_finder, load
    from headspan.patterns import Pattern
    from headspan.trees import Tree, write_trees

__all__ = [
    "Constituent",
    "Corpus",
    "HeadspanError",
    "Parser",
    "Pattern",
    "Sentence",
    "Token",
    "Tree",
    "binarize",
    "debinarize",
    "drawing",
    "formats",
    "head_finder",
    "heads",
    "jobs",
    "load",
    "read_corpus",
    "read_trees",
    "scoring",
    "search",
    "to_rows",
    "training",
    "write_corpus",
    "write_trees",
]

# Names are imported lazily, so that reading trees does not import Numba or PyTorch.
_PACKAGES = {
    "binarization",
    "chart",
    "corpus",
    "crf",
    "drawing",
    "errors",
    "formats",
    "heads",
    "jobs",
    "parsing",
    "patterns",
    "scoring",
    "search",
    "training",
    "trees",
}
_PACKAGE_BY_NAME = {
    "HeadspanError": "errors",
    "Corpus": "corpus",
    "Pattern": "patterns",
    **dict.fromkeys(["read_corpus", "read_trees", "to_rows", "write_corpus"], "formats"),
    **dict.fromkeys(["Tree", "write_trees"], "trees"),
    **dict.fromkeys(["Constituent", "Parser", "Sentence", "Token", "head_finder", "load"], "parsing"),
    **dict.fromkeys(["binarize", "debinarize"], "binarization"),
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _PACKAGE_BY_NAME:
        return getattr(import_module(f"{__name__}.{_PACKAGE_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
