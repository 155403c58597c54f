"""Grouping what is read from a file into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from headspan.errors import FileError

_Item = TypeVar("_Item")


def batch_items(
    items: Iterable[_Item], batch_size: int, get_size: Callable[[_Item], int] = lambda _: 1
) -> Iterator[list[_Item]]:
    """Group `items` into lists, each of which ends with the item that brings its total size to `batch_size`.

    Raises:
        FileError: Reading `items` raised it. The items before it are yielded first, so that they are not lost.
    """
    batch, size = list[_Item](), 0
    try:
        for item in items:
            batch.append(item)
            if (size := size + get_size(item)) >= batch_size:
                yield batch
                batch, size = [], 0
    except FileError:
        yield from [batch] if batch else []
        raise
    yield from [batch] if batch else []
