"""Loops over arrays that run in the interpreter on small input, and are compiled for large input.

Importing Numba takes longer than a whole command on a small file, so this module imports it only on demand.
Code that is always compiled, such as the charts, uses `headspan.kernels.compiler.kernel`.
"""

import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])

MAX_INTERPRETED_LENGTH = 300_000
"""A call whose first argument is longer than this is compiled."""

_helpers: list[Callable[..., Any]] = []


class _InterpreterBudget:
    """The CPU time that this process may still spend in interpreted kernels. It starts at about Numba's import time."""

    seconds = 0.3


def lazy_kernel(function: _Function) -> _Function:
    """Decorate a loop over arrays, to be compiled once that is worth the cost of loading Numba.

    The function runs in the interpreter on memory views until a call is large, or until such calls have used up
    their time budget. So it may only index its arrays by scalars, call `len` on them and call `kernel_helper`
    functions. It allocates nothing: the caller passes its output arrays in.

    Args:
        function: Takes C-contiguous arrays, named tuples of them, and scalars. The length of its first argument is
            the measure of its work.

    Returns:
        A function with the same signature and results.
    """

    @cache
    def compile_function() -> Any:
        from headspan.kernels.compiler import compile_scalar_kernel

        return compile_scalar_kernel(function, _helpers)

    @wraps(function)
    def run_kernel(*arguments: Any) -> Any:
        if len(arguments[0]) > MAX_INTERPRETED_LENGTH:
            _InterpreterBudget.seconds = 0
        if _InterpreterBudget.seconds <= 0:
            return compile_function()(*_convert_arrays(arguments, _to_writable))
        start_time = time.thread_time()
        result = function(*_convert_arrays(arguments, memoryview))
        _InterpreterBudget.seconds -= time.thread_time() - start_time
        return result

    return cast(_Function, run_kernel)


def kernel_helper(function: _Function) -> _Function:
    """Decorate a function that `lazy_kernel` functions call. It has the same restrictions, and is inlined."""
    _helpers.append(function)
    return function


def _to_writable(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Copy an input that is read-only or strided, for which Numba would compile the kernel again."""
    return array if array.flags.carray else array.copy()


def _convert_arrays(arguments: tuple[Any, ...], convert: Callable[[Any], object]) -> list[Any]:
    return [
        convert(argument)
        if isinstance(argument, np.ndarray)
        else type(argument)(*_convert_arrays(argument, convert))
        if isinstance(argument, tuple)
        else argument
        for argument in arguments
    ]
