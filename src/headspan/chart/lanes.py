"""Eight float64 numbers as one value in Numba kernels, which LLVM maps to the processor's vector registers.

A chart's inner loops are as long as a span is wide, which is too short for the automatic vectorizer. Kernels instead
pad their rows to whole blocks of `LANES` numbers, and apply the functions of this module and the operators `+`, `-` and
`*` to the blocks. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from headspan.chart.arrays import Floats
from headspan.kernels.compiler import inline_kernel, inner_kernel

LANES = 8


_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INTEGER_VECTOR = ir.VectorType(ir.IntType(64), LANES)
_Operation = Callable[..., Any]


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


@inline_kernel
def round_down(index: int) -> int:
    """Return the start of the block that contains `index`."""
    return index & -LANES


@inner_kernel
def allocate_aligned(row_count: int, column_count: int, value: float | None) -> Floats:
    """Allocate a matrix whose blocks are aligned to cache lines. An unaligned block loads at half speed.

    Args:
        row_count: The number of rows.
        column_count: The minimum number of columns, which is rounded up to a multiple of `LANES`.
        value: The initial value of every cell, or None to leave the cells uninitialized.

    Returns:
        The matrix, [row_count, padded column_count].
    """
    padded_count = round_down(column_count + LANES - 1)
    size = row_count * padded_count
    memory = np.empty(size + LANES)
    if value is not None:
        for index in range(len(memory)):  # `np.full` would take longer to compile
            memory[index] = value
    offset = -np.int64(memory.ctypes.data // 8) % LANES
    return memory[offset : offset + size].reshape(row_count, padded_count)


@inline_kernel
def unsigned_range(start: int, end: int) -> range:
    """Return `range(start, end)` over unsigned integers, which Numba uses as indices with no check for negatives."""
    return range(np.uint64(start), np.uint64(end))


def _define_intrinsic(definition: _Operation) -> _Operation:
    return cast(_Operation, intrinsic(definition))


def _get_block_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return a pointer to the block at `matrix[row, column]`. These three operands are the first `values`."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, values[1:3])
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@_define_intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return the block that starts at `matrix[row, column]`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_block_pointer(context, builder, signature, values), align=8)

    return _lanes(matrix, types.intp, types.intp), generate_code


@_define_intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, block: Any) -> Any:
    """Write `block` to the cells that start at `matrix[row, column]`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _get_block_pointer(context, builder, signature, values), align=8)

    return types.void(matrix, types.intp, types.intp, _lanes), generate_code


@_define_intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Return a block with `number` in every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), generate_code


@_define_intrinsic
def power_of_two(_: Any, exponents: Any) -> Any:
    """Return `2 ** exponents`, for whole numbers up to 1023. An exponent below -1022, or NaN, gives 0."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # After 2 ** 52 is added, the low bits hold the biased exponent, and a shift moves it to the exponent field.
        biased = builder.fadd(_select_maximum(builder, values[0], _VECTOR(-1023.0)), _VECTOR(2.0**52 + 1023))
        return builder.bitcast(builder.shl(builder.bitcast(biased, _INTEGER_VECTOR), _INTEGER_VECTOR(52)), _VECTOR)

    return _lanes(_lanes), generate_code


@_define_intrinsic
def round_to_integer(_: Any, block: Any) -> Any:
    """Round each lane to the nearest whole number."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, f"llvm.rint.v{LANES}f64"), values
        )

    return _lanes(_lanes), generate_code


@_define_intrinsic
def disable_unrolling(_: Any) -> Any:
    """Stop LLVM from unrolling and vectorizing the calling kernel's loops, which are too short to repay the setup."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), generate_code


def _define_elementwise(instruction: _Operation) -> _Operation:
    """Define a function that applies `instruction` to the corresponding lanes of two blocks."""

    @_define_intrinsic
    def apply_operation(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, signature, values: instruction(builder, *values)

    return apply_operation


def _define_operators(symbols: list[_Operation], operation: _Operation) -> None:
    """Overload each Python operator in `symbols` for blocks."""
    for symbol in symbols:
        overload(symbol)(lambda left, right: (lambda left, right: operation(left, right)) if left == _lanes else None)


def _define_reduction(instruction: _Operation) -> _Operation:
    """Define a function that reduces a block to a scalar, by applying `instruction` to its halves repeatedly."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block, size = values[0], LANES
        while size := size // 2:
            indices_type = ir.VectorType(ir.IntType(32), size)
            halves = (
                builder.shuffle_vector(block, block, indices_type([*range(first, first + size)])) for first in (0, size)
            )
            block = instruction(builder, *halves)
        return builder.extract_element(block, ir.IntType(32)(0))

    return _define_intrinsic(lambda _, block: (types.float64(_lanes), generate_code))


def _select_maximum(builder: Any, left: Any, right: Any) -> Any:
    """Generate the maximum of each lane. It is `right` where either operand is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


maximum = _define_elementwise(_select_maximum)
reduce_max = _define_reduction(_select_maximum)
reduce_sum = _define_reduction(lambda builder, *pair: builder.fadd(*pair))
_define_operators(
    [operator.add, operator.iadd], _define_elementwise(lambda builder, *pair: builder.fadd(*pair, flags=["contract"]))
)
# Numba adds the kernel's fast-math flags to an instruction that has none, and `x - round(x)` must be exact.
_define_operators([operator.sub], _define_elementwise(lambda builder, *pair: builder.fsub(*pair, flags=["nsz"])))
_define_operators([operator.mul], _define_elementwise(lambda builder, *pair: builder.fmul(*pair, flags=["contract"])))
