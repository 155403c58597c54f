"""The types and defaults of a parser's options, which the command line imports without loading the parser."""

from typing import Literal

DecoderName = Literal["grammar", "mbr", "viterbi"]

Constraint = tuple[int, int] | tuple[int, int, str]
"""A half-open span of word indices, with an optional label."""

DEFAULT_MODEL = "en-small"
DEFAULT_MAX_WORDS = 1000
