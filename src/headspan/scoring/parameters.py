"""EVALB's parameter files, and the parameter sets that headspan includes."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from headspan.errors import FileError, UsageError
from headspan.files import DEFAULT_ENCODING, PathName, read_lines

logger = logging.getLogger(__name__)

_SET_DIRECTORY = Path(__file__).with_name("parameter_sets")
PARAMETER_SETS = tuple(sorted(file.stem for file in _SET_DIRECTORY.glob("*.prm")))
DEFAULT_PARAMETERS = "collins"

_TRAILING_COMMENT = re.compile(r"^(EQ_\S+\s+\S+\s+\S+|(?!EQ_)\S+\s+\S+)\s+#.*")  # as a value, # is a tag
_INTEGER_KEYS = ("LABELED", "CUTOFF_LEN", "MAX_ERROR", "DEBUG")
_LIST_KEYS = ("DELETE_LABEL", "DELETE_LABEL_FOR_LENGTH", "QUOTE_LABEL")
_PAIR_KEYS = ("EQ_LABEL", "EQ_WORD")
_KEYS = (*_INTEGER_KEYS, *_LIST_KEYS, *_PAIR_KEYS)

Equalities = frozenset[tuple[str, str]]
"""Pairs that count as equal, each in both orders. Equality is not transitive."""


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """What a score counts, as in an EVALB parameter file: the labels that are deleted or equal, and the cutoff."""

    name: str
    labeled: bool = True
    cutoff_length: int = 40
    max_errors: int = 10
    deleted_labels: frozenset[str] = frozenset()
    deleted_for_length: frozenset[str] = frozenset()
    quote_labels: frozenset[str] = frozenset()
    equal_labels: Equalities = frozenset()
    equal_words: Equalities = frozenset()


def load_parameters(
    name_or_file: PathName = DEFAULT_PARAMETERS,
    *,
    encoding: str = DEFAULT_ENCODING,
    earlier: Parameters | None = None,
    lenient: bool = False,
) -> Parameters:
    """Load scoring parameters.

    Args:
        name_or_file: One of `PARAMETER_SETS`, or a parameter file in EVALB's format.
        encoding: The encoding of a parameter file.
        earlier: Parameters that the loaded ones extend. Numbers are overridden, and lists of labels are joined.
        lenient: Whether an invalid line is skipped with a warning, as in EVALB.

    Returns:
        The parameters, named `name_or_file`.

    Raises:
        UsageError: If `name_or_file` is neither a parameter set nor a file.
        FileError: If the file is unreadable, or unless `lenient`, if it is empty or has an invalid line.
    """
    name = os.fspath(name_or_file)
    earlier = earlier or Parameters(name=name)
    file = _SET_DIRECTORY / f"{name}.prm" if name in PARAMETER_SETS else Path(name)
    if not file.exists():
        raise UsageError(f"{name!r} is neither a file nor one of the parameter sets {', '.join(PARAMETER_SETS)}")

    entries: dict[str, list[list[str]]] = {key: [] for key in _KEYS}
    for line_number, line in enumerate(read_lines(file, None if name in PARAMETER_SETS else encoding), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        key, *values = _TRAILING_COMMENT.sub(r"\1", line.strip()).split()
        if not (message := _validate_entry(key, values)):
            entries[key].append(values)
        elif lenient:
            logger.warning("%s, so this line is ignored", FileError(file, line_number, message))
        else:
            raise FileError(file, line_number, message)
    if not any(entries.values()) and not lenient:
        raise FileError(file, None, "the file contains no parameters")

    def get_last_integer(key: str, default: int) -> int:
        return int(entries[key][-1][0]) if entries[key] else default

    def collect_labels(key: str) -> frozenset[str]:
        return frozenset(label for (label,) in entries[key])

    def collect_pairs(key: str) -> Equalities:
        return frozenset(pair for left, right in entries[key] for pair in ((left, right), (right, left)))

    return Parameters(
        name=name,
        labeled=bool(get_last_integer("LABELED", earlier.labeled)),
        cutoff_length=get_last_integer("CUTOFF_LEN", earlier.cutoff_length),
        max_errors=get_last_integer("MAX_ERROR", earlier.max_errors),
        deleted_labels=earlier.deleted_labels | collect_labels("DELETE_LABEL"),
        deleted_for_length=earlier.deleted_for_length | collect_labels("DELETE_LABEL_FOR_LENGTH"),
        quote_labels=earlier.quote_labels | collect_labels("QUOTE_LABEL"),
        equal_labels=earlier.equal_labels | collect_pairs("EQ_LABEL"),
        equal_words=earlier.equal_words | collect_pairs("EQ_WORD"),
    )


def _validate_entry(key: str, values: list[str]) -> str | None:
    """Return the error message for a line with this `key` and these `values`, or None if it is valid."""
    if key in _INTEGER_KEYS:
        is_valid, expected = len(values) == 1 and values[0].isdecimal(), "one non-negative integer"
    elif key in _LIST_KEYS:
        is_valid, expected = len(values) == 1, "one value per line"
    elif key in _PAIR_KEYS:
        is_valid, expected = len(values) == 2, "two values"
    else:
        return f"unknown key {key!r}; expected one of {', '.join(_KEYS)}"
    return None if is_valid else f"{key} expects {expected}, but got {' '.join(values)!r}"
