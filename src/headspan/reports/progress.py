"""Progress output for long operations."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 60


class ProgressLine:
    """A progress bar in a terminal, or periodic status lines if `console` is not a terminal."""

    def __init__(self, console: Console | None) -> None:
        self._console = console or Console(stderr=True)
        columns = BarColumn(20), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal)
        self._task = self._bar.add_task("Starting", total=None)
        self._start_time = self._last_print_time = time.monotonic()

    def print_message(self, text: str) -> None:
        """Print `text` without markup, above the progress bar."""
        self._last_print_time = time.monotonic()
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def show_bar(self, total: int | None, done: int = 0) -> Iterator[None]:
        """Show the progress bar during the block, and restart the clock.

        Args:
            total: The number of work units, or None if it is unknown.
            done: The number of units that are already complete.
        """
        self._bar.update(self._task, total=total, completed=done)
        self.start_clock()
        if self._bar.disable:  # a disabled bar still prints an empty line
            yield
        else:
            with self._bar:
                yield

    def update(self, done: int, status: str, *, force: bool = False) -> None:
        """Update the progress.

        Args:
            done: The number of completed units.
            status: The status text.
            force: Whether to print a status line outside a terminal even if the previous one was recent.
        """
        self._bar.update(self._task, completed=done, description=status)
        if self._bar.disable and (force or time.monotonic() - self._last_print_time > _SECONDS_BETWEEN_LINES):
            self.print_message(status)

    def start_clock(self) -> None:
        """Reset the elapsed time to zero."""
        self._start_time = time.monotonic()

    @property
    def elapsed_seconds(self) -> float:
        return max(time.monotonic() - self._start_time, 1e-3)

    def format_time_remaining(self, done: int, remaining: int) -> str:
        """Format the estimated remaining time.

        Args:
            done: The number of units completed since the clock started. It must be positive.
            remaining: The number of remaining units.

        Returns:
            Text such as `0:01:30 left`.
        """
        return f"{timedelta(seconds=round(self.elapsed_seconds * remaining / done))} left"
