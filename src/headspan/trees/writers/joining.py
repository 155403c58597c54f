"""The one kernel under all writers, which concatenates columns of strings and integers row by row."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, Strings, expand_ranges
from headspan.kernels import lazy_kernel

_MAX_GATHERED_BYTES = 1 << 19  # NumPy needs an index for each byte, but no compilation

TextColumn = Strings | NDArray[np.integer] | str
"""`[row_count]` strings, `[row_count]` natural numbers to write in decimal, or one string for all rows."""


class _EncodedColumn(NamedTuple):
    """A column in UTF-8. The bytes of the code `c` are `data[offsets[c + 1] : offsets[c + 2]]`, so none for -1."""

    codes: NDArray[np.integer] | int
    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]


def join_rows(columns: Sequence[TextColumn], offsets: Int32Array) -> list[str]:
    """Concatenate the values of each row from left to right, and then the rows of each sentence.

    Args:
        columns: The values. A missing string or number adds nothing.
        offsets: `[sentence_count + 1]`. The first row of each sentence.

    Returns:
        The text of each sentence.

    Examples:
        >>> offsets = np.array([0, 2, 2, 3], np.int32)
        >>> join_rows([Strings.from_values(["a", None, "c"]), "=", np.array([7, 80, MISSING])], offsets)
        ['a=7=80', '', 'c=']
    """
    encoded = list(map(_encode_column, columns))
    codes, first_code = np.empty((len(columns), offsets[-1]), np.int32), 1
    for column, column_codes in zip(encoded, codes, strict=True):
        np.add(column.codes, first_code, out=column_codes)
        first_code += len(column.offsets) - 1
    lengths = np.concatenate([np.diff(column.offsets) for column in encoded])
    source = np.concatenate([column.data for column in encoded])
    source_offsets, code_lengths = _accumulate(lengths), lengths.take(codes)
    byte_offsets = _accumulate(code_lengths.sum(axis=0))[offsets]
    if byte_offsets[-1] <= _MAX_GATHERED_BYTES:
        output = source.take(expand_ranges(source_offsets.take(codes.T).ravel(), code_lengths.T.ravel()))
    else:
        output = np.empty(byte_offsets[-1], np.uint8)
        _copy_strings(codes.reshape(-1), len(columns), source, source_offsets, output)
    data = output.tobytes()
    return [data[start:end].decode("utf-8", "surrogatepass") for start, end in pairwise(byte_offsets.tolist())]


def join_items(columns: Sequence[TextColumn], offsets: Int32Array, separator: str) -> list[str]:
    """Return `join_rows(columns, offsets)` with `separator` between the rows of each sentence."""
    is_followed = np.ones(offsets[-1], bool)
    is_followed[offsets[offsets > 0] - 1] = False
    return join_rows([*columns, choose_strings(is_followed, separator)], offsets)


def _accumulate(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Return `to_offsets(lengths)` in 64 bits, as the texts of all phrases can exceed 2 GB."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _encode_column(column: TextColumn) -> _EncodedColumn:
    if isinstance(column, np.ndarray):
        return _encode_numbers(column)
    codes, vocabulary = (0, [column]) if isinstance(column, str) else (column.codes, column.vocabulary)
    text = "".join(vocabulary)
    data = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
    offsets = _accumulate(np.array([0, *map(len, vocabulary)]))
    if len(data) > len(text):  # a character starts at each byte that is not 10xxxxxx
        offsets = np.append(np.flatnonzero(data >> 6 != 2), len(data))[offsets]
    return _EncodedColumn(codes, data, offsets)


def _encode_numbers(numbers: NDArray[np.integer]) -> _EncodedColumn:
    """Convert each number to digits, or each number up to the maximum if those are fewer."""
    maximum = int(numbers.max(initial=0))
    values: NDArray[np.integer]
    if maximum < len(numbers):
        codes, values = numbers, np.arange(maximum + 1)
    else:
        codes, values = np.where(numbers == MISSING, MISSING, np.arange(len(numbers))), numbers
    prefixes = values[:, None] // 10 ** np.arange(len(str(maximum)), dtype=np.int64)[::-1]
    is_digit = prefixes > 0
    is_digit[:, -1] = True
    digits = (prefixes[is_digit] % 10 + ord("0")).astype(np.uint8)
    return _EncodedColumn(codes, digits, _accumulate(np.append(0, is_digit.sum(axis=1))))


def format_numbers(numbers: NDArray[np.integer], format_number: Callable[[int], str]) -> Strings:
    """Return the column of `format_number(number)` for small natural `numbers`, some of which may be `MISSING`."""
    return Strings(numbers.astype(np.int32), list(map(format_number, range(numbers.max(initial=MISSING) + 1))))


def choose_strings(mask: BoolArray, if_true: str, if_false: str = "") -> Strings:
    """Return the column that has `if_true` in the rows of `mask`, and `if_false` in the others."""
    return Strings(mask.astype(np.int32), [if_false, if_true])


@lazy_kernel
def _copy_strings(
    codes: Int32Array,
    column_count: int,
    source: NDArray[np.uint8],
    source_offsets: NDArray[np.int64],
    output: NDArray[np.uint8],
) -> None:
    """Copy the bytes of each of `codes`, which is `[column_count * row_count]`, row by row."""
    row_count, length = len(codes) // column_count, 0
    for row in range(row_count):
        for column in range(column_count):
            code = codes[column * row_count + row]
            for index in range(source_offsets[code], source_offsets[code + 1]):
                output[length] = source[index]
                length += 1
