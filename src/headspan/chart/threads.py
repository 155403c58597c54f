"""Parallel maps over threads. The kernels release the GIL, so threads run them concurrently."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_threads(function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int) -> list[_Result]:
    """Apply a function to each item concurrently.

    Args:
        function: The function to apply.
        items: Its arguments.
        threads: The maximum number of threads to use.

    Returns:
        The results, in the order of `items`.
    """
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:  # a cached pool would deadlock in a forked process
        return list(pool.map(function, items))
