"""Deleting temporary files when a signal terminates the process, in which case no `finally` block runs."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# SIGINT is absent, as it raises KeyboardInterrupt.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)]

_process_ids: dict[Path, int] = {}  # a forked child inherits the paths, and must not delete its parent's


@contextmanager
def delete_on_termination(path: Path) -> Iterator[None]:
    """Delete the file or directory `path` if a signal terminates the process during the block.

    The process still ends by that signal. A signal that the program handles or ignores is left alone. Only the main
    thread can install a handler, so a block in another thread is covered only while the main thread is in one too.
    """
    _process_ids[path] = os.getpid()
    _replace_handlers(signal.SIG_DFL, _delete_and_terminate)
    try:
        yield
    finally:
        del _process_ids[path]
        if not _process_ids:
            _replace_handlers(_delete_and_terminate, signal.SIG_DFL)


def _replace_handlers(old: "signal._HANDLER", new: "signal._HANDLER") -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if signal.getsignal(number) == old:
                signal.signal(number, new)


def _delete_and_terminate(number: int, _frame: object) -> None:
    for path, process_id in list(_process_ids.items()):
        if process_id == os.getpid():
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container is immune to a signal's default action
