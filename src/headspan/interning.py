"""Numbering the distinct slices of an array, such as the words in a file's bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, Int32Array
from headspan.kernels import kernel_helper, lazy_kernel

_CACHED_TABLE_SIZE = 1 << 16  # which fits the CPU's cache, and nearly always suffices
_KEY_BYTES = 7  # a slice's key is its length modulo 128 and this many of its first bytes, in 63 bits
_LOW_BITS, _MULTIPLIERS = 0x7FFFFFFF, (1_000_000_007, 998_244_353)  # no product overflows 63 bits


def intern_slices(values: NDArray[Any], starts: Int32Array, ends: Int32Array) -> tuple[Int32Array, Int32Array]:
    """Give equal slices `values[starts[i] : ends[i]]` the same code.

    Args:
        values: `[value_count]`, integers.
        starts: `[slice_count]`. A `MISSING` start gets a `MISSING` code.
        ends: `[slice_count]`.

    Returns:
        The code of each slice, `[slice_count]`, and for each code the index of its first slice.
    """
    codes, first_slices = np.empty((2, len(starts)), np.int32)
    data, keys = np.ascontiguousarray(values).view(np.uint8), np.empty(len(starts), np.int64)
    max_table_size = 2 << len(starts).bit_length()
    for table_size in min(_CACHED_TABLE_SIZE, max_table_size), max_table_size:
        table = np.zeros(table_size, np.int32)
        code_count = _assign_codes(data, values.itemsize, starts, ends, table, keys, codes, first_slices)
        if code_count != MISSING:
            break
    return codes, first_slices[:code_count]


@lazy_kernel
def _assign_codes(
    data: NDArray[np.uint8],
    item_size: int,
    starts: Int32Array,
    ends: Int32Array,
    table: Int32Array,
    keys: NDArray[np.int64],
    codes: Int32Array,
    first_slices: Int32Array,
) -> int:
    """`table` is an empty open-addressing hash table, which holds each code plus one.

    Returns the number of codes, or `MISSING` if they would fill more than half of `table`.
    Most slices fit into their key, so that they are hashed and compared without a loop of unpredictable length.
    """
    code_count, slot_mask = 0, len(table) - 1
    for index in range(len(starts)):
        if starts[index] == MISSING:
            codes[index] = MISSING
            continue
        start, length = starts[index] * item_size, (ends[index] - starts[index]) * item_size
        key = length & 127
        if length:
            for offset in range(_KEY_BYTES):
                key = (key << 8) | data[start + min(offset, length - 1)]
        digest = (key & _LOW_BITS) * _MULTIPLIERS[0] + (key >> 31) * _MULTIPLIERS[1]
        for offset in range(_KEY_BYTES, length):
            digest = ((digest >> 24 & _LOW_BITS) + data[start + offset]) * _MULTIPLIERS[0]
        slot = (digest >> 24) & slot_mask
        while table[slot]:
            if keys[table[slot] - 1] == key:
                other = first_slices[table[slot] - 1]
                is_same_length = ends[other] - starts[other] == ends[index] - starts[index]
                if is_same_length and _have_equal_tails(data, start, starts[other] * item_size, length):
                    break
            slot = (slot + 1) & slot_mask
        if not table[slot]:
            if 2 * code_count >= len(table):
                return MISSING
            first_slices[code_count], keys[code_count] = index, key
            code_count += 1
            table[slot] = code_count
        codes[index] = table[slot] - 1
    return code_count


@kernel_helper
def _have_equal_tails(data: NDArray[np.uint8], left: int, right: int, length: int) -> bool:
    offset = _KEY_BYTES
    while offset < length and data[left + offset] == data[right + offset]:
        offset += 1
    return offset >= length
