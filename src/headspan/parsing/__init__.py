"""From text or tokens to trees: the `Parser`, its decoders, and the `Sentence` that it returns."""

from importlib import import_module
from typing import TYPE_CHECKING

from headspan.parsing.options import DEFAULT_MAX_WORDS, DEFAULT_MODEL, DecoderName

if TYPE_CHECKING:
    from headspan.corpus.parts import Constituent, SentenceMatch, Token
    from headspan.corpus.sentence import RankedTree, Sentence
    from headspan.parsing.evaluation import evaluate
    from headspan.parsing.latent_heads import LatentHeads
    from headspan.parsing.loading import head_finder, load
    from headspan.parsing.parser import Parser

__all__ = [
    "DEFAULT_MAX_WORDS",
    "DEFAULT_MODEL",
    "Constituent",
    "DecoderName",
    "LatentHeads",
    "Parser",
    "RankedTree",
    "Sentence",
    "SentenceMatch",
    "Token",
    "evaluate",
    "head_finder",
    "load",
]

# Names load on first use, so that a command over stored trees never waits for a model's libraries.
_HOMES = {
    "evaluate": "parsing.evaluation",
    "LatentHeads": "parsing.latent_heads",
    "Parser": "parsing.parser",
    **dict.fromkeys(["head_finder", "load"], "parsing.loading"),
    **dict.fromkeys(["Constituent", "RankedTree", "Sentence", "SentenceMatch", "Token"], "corpus"),
}

if not TYPE_CHECKING:  # or a misspelt name would pass

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"headspan.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
