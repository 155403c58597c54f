"""Columnar containers: dictionary-encoded strings, and groups of columns that are selected and joined together.

A column that a source lacks is None. Within a column, a missing value is -1, NaN, False or None, by its type.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from headspan.caching import cached_property

Int32Array = NDArray[np.int32]
BoolArray = NDArray[np.bool_]
FloatArray = NDArray[np.float64]
ObjectArray = NDArray[np.object_]
Selection = slice | NDArray[np.integer] | BoolArray
"""Rows, as a slice, an array of indices or a mask."""

MISSING = -1

_MAX_LIST_LENGTH = 128  # up to this, a Python loop is faster than sorting with NumPy
_MISSING_BY_KIND = {"i": MISSING, "f": np.nan, "b": False, "O": None}


@dataclass(frozen=True, eq=False, slots=True)
class Strings:
    """A column of strings, so that work on a string is done once for all of its occurrences.

    Attributes:
        codes: The index of each row's string in `vocabulary`, or `MISSING`.
        vocabulary: The strings. It may have duplicates, and strings that no row uses.

    Examples:
        >>> Strings.from_values(["NP", None, "NP"]).map(str.lower).to_list()
        ['np', None, 'np']
    """

    codes: Int32Array
    vocabulary: Sequence[str]

    @classmethod
    def from_values(cls, values: Iterable[str | None]) -> Self:
        """Encode `values`, in which None is a missing string."""
        codes: dict[str | None, int] = {None: MISSING}
        encoded = np.array([codes.setdefault(value, len(codes) - 1) for value in values], np.int32)
        return cls(encoded, [value for value in codes if value is not None])

    @classmethod
    def from_strings(cls, strings: Sequence[str]) -> Self:
        """Encode `strings`, of which none is missing, with no Python code for each of them."""
        codes: defaultdict[str, int] = defaultdict(count().__next__)
        return cls(np.fromiter(map(codes.__getitem__, strings), np.int32, len(strings)), list(codes))

    @classmethod
    def repeat(cls, value: str | None, row_count: int) -> Self:
        """Create a column with `value` in each of `row_count` rows."""
        return cls(np.full(row_count, MISSING if value is None else 0, np.int32), [] if value is None else [value])

    @classmethod
    def concatenate(cls, parts: Sequence["Strings"]) -> Self:
        """Join `parts` end to end, over one vocabulary without duplicates."""
        codes: dict[str, int] = {}
        recoded = [part.apply(lambda value: codes.setdefault(value, len(codes)), np.int32) for part in parts]
        return cls(np.concatenate(recoded), list(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Selection) -> "Strings":
        return Strings(self.codes[rows], self.vocabulary)

    def take(self, rows: NDArray[np.integer]) -> "Strings":
        """Return the strings at the indices `rows`, with a missing string for the index `MISSING`."""
        return Strings(take_values(self.codes, rows), self.vocabulary)

    def get_value(self, row: int) -> str | None:
        """Return the string of one row."""
        return None if (code := self.codes[row]) == MISSING else self.vocabulary[code]

    def to_list(self) -> list[Any]:
        """Return the string, or None, of each row."""
        vocabulary = self.vocabulary
        return [None if code == MISSING else vocabulary[code] for code in self.codes.tolist()]

    def to_array(self) -> ObjectArray:
        """Return the string, or None, of each row."""
        column = self._limit_vocabulary()
        return to_object_array([*column.vocabulary, None]).take(column.codes)

    def fill_missing(self, default: str) -> "Strings":
        """Return the column with `default` in place of each missing string."""
        return Strings(self.codes + np.int32(1), [default, *self.vocabulary])

    def compact(self) -> "Strings":
        """Return the same column without the vocabulary's unused strings."""
        if len(self.codes) <= _MAX_LIST_LENGTH:
            return Strings.from_values(self.to_list())
        used_codes, codes = np.unique(self.codes, return_inverse=True)
        has_missing = int(len(used_codes) > 0 and used_codes[0] == MISSING)
        vocabulary = [self.vocabulary[code] for code in used_codes[has_missing:].tolist()]
        return Strings((codes - has_missing).astype(np.int32), vocabulary)

    def where(self, mask: BoolArray, other: "Strings | None" = None) -> "Strings":
        """Return the column with its own strings in the rows of `mask`, and those of `other` or none elsewhere."""
        if other is None:
            return Strings(np.where(mask, self.codes, np.int32(MISSING)), self.vocabulary)
        other_codes = np.where(other.codes == MISSING, other.codes, other.codes + np.int32(len(self.vocabulary)))
        return Strings(np.where(mask, self.codes, other_codes), [*self.vocabulary, *other.vocabulary])

    def deduplicate(self) -> "Strings":
        """Return the same column over a vocabulary without duplicates, so that equal strings have equal codes."""
        return Strings.concatenate([self])

    def map(self, function: Callable[[str], str]) -> "Strings":
        """Return the column of `function(string)`, calling it once for each string of the vocabulary."""
        column = self._limit_vocabulary()
        return Strings(column.codes, list(map(function, column.vocabulary)))

    def combine(self, other: "Strings", function: Callable[[str, str], str | None]) -> "Strings":
        """Return `function(string, other_string)` in the rows that have both, calling it once for each pair."""
        rows = np.flatnonzero((self.codes != MISSING) & (other.codes != MISSING))
        keys = (self.codes[rows].astype(np.int64) << 32) + other.codes[rows]
        _, first_indices, pair_indices = np.unique(keys, return_index=True, return_inverse=True)
        examples = rows[first_indices]
        results = Strings.from_values(map(function, self[examples].to_list(), other[examples].to_list()))
        codes = np.full(len(self), MISSING, np.int32)
        codes[rows] = results.codes[pair_indices]
        return Strings(codes, results.vocabulary)

    def apply(self, function: Callable[[str], object], dtype: DTypeLike = bool) -> NDArray[Any]:
        """Return an array of `function(string)` for each row, calling it once for each string of the vocabulary."""
        column = self._limit_vocabulary()
        values = [*map(function, column.vocabulary), _MISSING_BY_KIND[np.dtype(dtype).kind]]  # index -1 is `MISSING`
        return np.fromiter(values, dtype, len(values)).take(column.codes)

    def _limit_vocabulary(self) -> "Strings":
        """Compact a short selection from a long column, so that its cost does not depend on the whole vocabulary."""
        return self.compact() if len(self.vocabulary) > len(self.codes) else self


@dataclass(frozen=True, eq=False)
class Columns:
    """Base class of a dataclass whose fields are columns of equal length: arrays, `Strings` or None."""

    def __getitem__(self, rows: Selection) -> Self:
        return replace(self, **{name: column[rows] for name, column in self._get_columns().items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more `parts` end to end. A column that only some have gets missing values in the others."""
        return parts[0] if len(parts) == 1 else replace(parts[0], **_join_columns(parts))

    def _get_columns(self) -> dict[str, Any]:
        return {name: column for name in self.__dataclass_fields__ if (column := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False)
class RaggedColumns(Columns):
    """Columns with a variable number of rows for each sentence. `len` counts sentences, and indexing selects them.

    Attributes:
        offsets: `[sentence_count + 1]`. The rows of sentence `i` are those from `offsets[i]` up to `offsets[i + 1]`.
    """

    offsets: Int32Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Int32Array:
        """`[sentence_count]`. The number of rows of each sentence."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def sentence_indices(self) -> Int32Array:
        """`[row_count]`. The sentence of each row."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    def __getitem__(self, sentences: Selection) -> Self:
        starts, lengths = self.offsets[:-1][sentences], self.lengths[sentences]
        offsets = to_offsets(lengths)
        if isinstance(sentences, slice) and sentences.step is None and len(starts):
            return self.select_rows(slice(starts[0], starts[0] + offsets[-1]), offsets)
        return self.select_rows(expand_ranges(starts, lengths), offsets)

    def select_rows(self, rows: Selection, offsets: Int32Array, **overrides: Any) -> Self:
        """Return these `rows`, divided into sentences at `offsets`, with `overrides` replacing columns by name."""
        columns = {name: column[rows] for name, column in self._get_columns().items() if name not in overrides}
        return replace(self, offsets=offsets, **columns, **overrides)

    def count_by_sentence(self, mask: BoolArray) -> Int32Array:
        """Return `[sentence_count]`, the number of each sentence's rows in `mask`, which is `[row_count]`."""
        return np.diff(np.searchsorted(np.flatnonzero(mask), self.offsets)).astype(np.int32)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the sentences of one or more `parts`."""
        if len(parts) == 1:
            return parts[0]
        offsets = to_offsets(np.concatenate([part.lengths for part in parts]))
        return replace(parts[0], offsets=offsets, **_join_columns(parts))

    def _get_columns(self) -> dict[str, Any]:
        return {name: column for name, column in super()._get_columns().items() if name != "offsets"}


def to_offsets(lengths: Sequence[int] | NDArray[np.integer] | BoolArray) -> Int32Array:
    """Return `[len(lengths) + 1]`, the cumulative sums of `lengths` from 0."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.add.accumulate(lengths, dtype=np.int32, out=offsets[1:])
    return offsets


def expand_ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the indices of all ranges end to end, where range `i` has `lengths[i]` indices from `starts[i]` on."""
    offsets = to_offsets(lengths)
    indices = np.arange(offsets[-1], dtype=np.intp)
    indices += (starts - offsets[:-1]).repeat(lengths)
    return indices


def take_values(values: NDArray[Any], rows: NDArray[np.integer]) -> NDArray[Any]:
    """Return `values` at the indices `rows`, with the missing value of their type for the index `MISSING`."""
    return np.append(values, np.array(_MISSING_BY_KIND[values.dtype.kind], values.dtype)).take(rows)


def to_object_array(values: Iterable[object]) -> ObjectArray:
    """Return a one-dimensional array of `values`, even if they are sequences themselves."""
    return np.fromiter(values, object)


def _join_columns(parts: Sequence[Columns]) -> dict[str, Any]:
    columns_by_part = [part._get_columns() for part in parts]
    row_counts = [len(next(iter(columns.values()))) for columns in columns_by_part]
    examples = {name: column for columns in columns_by_part for name, column in columns.items()}
    joined: dict[str, Any] = {}
    for name, example in examples.items():
        chunks = [
            columns[name] if name in columns else _create_missing(example, row_count)
            for columns, row_count in zip(columns_by_part, row_counts, strict=True)
        ]
        if not isinstance(example, Strings):
            joined[name] = np.concatenate(chunks)
        elif all(chunk.vocabulary is example.vocabulary for chunk in chunks):
            joined[name] = Strings(np.concatenate([chunk.codes for chunk in chunks]), example.vocabulary)
        else:
            joined[name] = Strings.concatenate(chunks)
    return joined


def _create_missing(example: Strings | NDArray[Any], row_count: int) -> Any:
    if isinstance(example, Strings):
        return Strings.repeat(None, row_count)
    return np.full(row_count, _MISSING_BY_KIND[example.dtype.kind], example.dtype)
