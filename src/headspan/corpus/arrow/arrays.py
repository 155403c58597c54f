"""Conversion between Arrow arrays and our columns, in which a null is -1, NaN, False or None."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from arro3 import compute
from arro3.core import (
    Array,
    ChunkedArray,
    DataType,
    Field,
    Table,
    dictionary_dictionary,
    dictionary_indices,
    list_array,
)
from numpy.typing import DTypeLike, NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, Strings

DICTIONARY_TYPE = DataType.dictionary(DataType.int32(), DataType.string())

# Arrow's strings are UTF-8, which has no lone surrogates. Unicode reserves U+FDD0 for a program's internal use.
_ESCAPE = "\ufdd0"
_NEEDS_ESCAPE = re.compile(f"[\ud800-\udfff{_ESCAPE}]")
_ESCAPE_SEQUENCE = re.compile(f"{_ESCAPE}([0-9a-f]{{4}})")
_NUMPY_TYPES = {frozenset({bool}): np.bool_, frozenset({int}): np.int64}
_NUMPY_TYPES |= dict.fromkeys([frozenset({float}), frozenset({int, float})], np.float64)


def build_table(columns: Mapping[str, Sequence[Any] | NDArray[Any] | Strings]) -> Table:
    """Build an Arrow table, which `pyarrow.table`, `pandas.DataFrame.from_arrow` and DuckDB accept.

    Args:
        columns: The values of each column by name, all of one length. None and NaN become null. A column of only
            booleans or only numbers keeps its type. Any other has strings, with JSON for values of other types.

    Returns:
        The table, with the columns in the same order.
    """
    return Table.from_pydict({escape_surrogates(name): _infer_array(values) for name, values in columns.items()})


def build_row_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """Return `build_table` of `rows`. A column `id` has strings, as in the store."""
    columns = dict(zip(header, list(zip(*rows, strict=True)) or [()] * len(header), strict=True))
    return build_table(
        {name: list(map(format_cell, cells)) if name == "id" else cells for name, cells in columns.items()}
    )


def _infer_array(values: Sequence[Any] | NDArray[Any] | Strings) -> Array:
    if isinstance(values, Strings):
        return encode_strings(values)
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biuf":
            return encode_numbers(values, np.isnan(values))
        values = values.tolist()
    dtype = _NUMPY_TYPES.get(frozenset(map(type, values)) - {type(None)})
    if dtype is not None and all(value is None or not abs(value) >= 2**63 for value in values):
        numbers: NDArray[Any] = np.array([value or 0 for value in values], dtype)
        return encode_numbers(numbers, np.array([value is None for value in values]) | np.isnan(numbers))
    return encode_texts(list(map(format_cell, values)))


def format_cell(value: object) -> str | None:
    """Return a string or None unchanged, and any other `value` as JSON."""
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def escape_surrogates(text: str) -> str:
    """Replace each lone surrogate, and U+FDD0 itself, by U+FDD0 and its code point in four hexadecimal digits."""
    return _NEEDS_ESCAPE.sub(lambda match: f"{_ESCAPE}{ord(match[0]):04x}", text)


def unescape_surrogates(text: str) -> str:
    """Invert `escape_surrogates`."""
    return _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), text)


def encode_texts(texts: Sequence[str | None]) -> Array:
    """Return the string array of `texts`, in which None is null."""
    if _NEEDS_ESCAPE.search("".join(filter(None, texts))):
        texts = [text and escape_surrogates(text) for text in texts]
    return Array(list(texts), DataType.string())


def encode_strings(strings: Strings) -> Array:
    """Return the string array of a dictionary-encoded column."""
    indices = np.where(strings.codes == MISSING, len(strings.vocabulary), strings.codes)
    return encode_texts([*strings.vocabulary, None]).take(indices)


def encode_numbers(values: NDArray[Any], is_null: BoolArray | None = None) -> Array:
    """Return the array of numbers or booleans `values`, with nulls where `is_null` is true."""
    array = Array.from_numpy(np.ascontiguousarray(values))
    if is_null is None or not is_null.any():
        return array
    with_null = ChunkedArray([array, Array([None], array.type)]).combine_chunks()
    return with_null.take(np.where(is_null, len(values), np.arange(len(values))))


def encode_lists(values: Array, offsets: Int32Array, is_null: BoolArray) -> Array:
    """Divide `values` into lists at `offsets`, which is `[row_count + 1]`. The rows in `is_null` become null."""
    list_type = DataType.list(Field("element", values.type))
    return list_array(encode_numbers(offsets), values, type=list_type, mask=encode_numbers(is_null))


def decode_texts(array: Array) -> list[Any]:
    """Return the string or None of each row. Values of other types are cast to strings."""
    array = array.cast(DataType.string())
    texts = list(array.to_pylist()) if array.null_count else array.to_numpy().tolist()  # NumPy's way is faster
    if _ESCAPE in "".join(filter(None, texts) if array.null_count else texts):
        return [text and unescape_surrogates(text) for text in texts]
    return texts


def decode_cells(array: Array) -> list[str | None]:
    """Return a column of any type as strings, with JSON for lists and structures."""
    is_nested = DataType.is_nested(array.type)
    return list(map(format_cell, array.to_pylist())) if is_nested else decode_texts(array)


def decode_strings(array: Array) -> Strings:
    """Return a string array as a dictionary-encoded column, which is fastest if it has `DICTIONARY_TYPE`."""
    if array.type != DICTIONARY_TYPE:
        array = array.cast(DataType.string()).cast(DICTIONARY_TYPE)
    codes = decode_numbers(dictionary_indices(array), np.int32, MISSING)
    vocabulary = decode_texts(dictionary_dictionary(array))
    if len(codes) and not MISSING <= codes.min() <= codes.max() < len(vocabulary):
        raise ValueError(f"a dictionary index is out of range for {len(vocabulary):,} strings")
    return Strings(codes, vocabulary)


def decode_numbers(array: Array, dtype: DTypeLike, missing_value: object) -> NDArray[Any]:
    """Return numbers or booleans as a writable array of `dtype`, with `missing_value` for each null."""
    array = array.cast(Array.from_numpy(np.empty(0, dtype)).type)  # a number that is out of range becomes null
    if not array.null_count:
        return array.to_numpy()
    is_valid = compute.is_not_null(array)
    values = np.full(len(array), missing_value, dtype)
    values[np.flatnonzero(is_valid.to_numpy())] = compute.filter(array, is_valid).to_numpy()
    return values
