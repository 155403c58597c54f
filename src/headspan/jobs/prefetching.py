"""Keeping a bounded number of tasks in flight, whose results are consumed in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from headspan.errors import HeadspanError


class _Pollable(Protocol):
    def done(self) -> bool | None: ...


_Future = TypeVar("_Future", bound=_Pollable)


def prefetch_futures(futures: Iterable[_Future], get_window_size: Callable[[], int]) -> Iterator[_Future]:
    """Advance `futures`, a lazy iterable that submits tasks, ahead of the consumer.

    Args:
        futures: Futures of `concurrent.futures` or of Dask.
        get_window_size: Returns the maximum number of futures to hold, which may change.

    Yields:
        The futures in order, each when it is done or the window is full. A `HeadspanError` from `futures` is raised
        after all earlier futures have been yielded.
    """
    in_flight = deque[_Future]()
    try:
        for future in futures:
            in_flight.append(future)
            while in_flight and (len(in_flight) >= get_window_size() or in_flight[0].done()):
                yield in_flight.popleft()
    except HeadspanError:
        yield from in_flight
        raise
    while in_flight:
        yield in_flight.popleft()
