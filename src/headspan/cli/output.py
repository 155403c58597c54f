"""Printing the results of the commands that report scores or statistics."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from headspan.files import STANDARD_STREAM, write_text

logger = logging.getLogger(__name__)

_MAX_WARNINGS = 10


def print_result(content: Mapping[str, Any], tables: Iterable[object], as_json: bool) -> None:
    """Print `content` as JSON if `as_json`, and otherwise `tables` as text, to standard output."""
    text = json.dumps(content, indent=2, ensure_ascii=False) if as_json else "\n\n".join(map(str, tables))
    write_text(STANDARD_STREAM, f"{text}\n")


def log_problems(problems: Sequence[object]) -> None:
    """Log a warning for each of the first `problems`, and one with the number of the others."""
    for problem in problems[:_MAX_WARNINGS]:
        logger.warning("%s", problem)
    if omitted_count := len(problems[_MAX_WARNINGS:]):
        logger.warning("%d more sentences have such a warning; `score --json` lists them all", omitted_count)
