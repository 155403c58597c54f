"""Compilation of kernels with Numba, and their on-disk cache."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.extending import register_jitable

logger = logging.getLogger(__name__)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# Reordering sums lets loops vectorize. The other fast-math flags assume that there are no infinities.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
# Code that allocates nothing needs no reference counts, whose atomic updates would dominate a call of a small helper.
_NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
# A function that only kernels call needs no wrapper for Python, which shortens the first compilation.
_INNER_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _CompilationNotice(event.Listener):
    """Logs one warning when a process first compiles a kernel."""

    was_logged = False

    def on_start(self, compilation: event.Event) -> None:
        # Listeners are process-wide, so this also sees others' functions, such as a jitclass's, which has no module.
        function = getattr(compilation.data["dispatcher"], "py_func", None)
        if not self.was_logged and str(getattr(function, "__module__", None)).startswith("headspan."):
            self.was_logged = True
            logger.warning("compiling this command's kernels, which takes some seconds; later runs skip this")

    def on_end(self, compilation: event.Event) -> None:
        pass


NOTICE = _CompilationNotice()
event.register("numba:compile", NOTICE)


@cache
def _hash_sources() -> bytes:
    """Hash every source file of the package, as a kernel's machine code contains its callees and their constants."""
    digest = hashlib.sha256()
    for file in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()


class _VerifiedCacheFile(caching.IndexDataCacheFile):
    """Numba's cache files, in which a damaged entry or one from other sources counts as a cache miss."""

    def save(self, key: object, data: object) -> None:
        payload = serialize.dumps(data)
        with suppress(OSError):  # on a full disk, the kernel still runs
            super().save(key, (self._compute_checksum(payload), payload))  # type: ignore[no-untyped-call]

    def load(self, key: object) -> object:
        with suppress(Exception):  # unpickling arbitrary bytes can raise any exception
            checksum, payload = super().load(key)  # type: ignore[no-untyped-call]
            return pickle.loads(payload) if checksum == self._compute_checksum(payload) else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()  # type: ignore[no-untyped-call]
        return {}

    @staticmethod
    def _compute_checksum(payload: bytes) -> bytes:
        return hashlib.sha256(_hash_sources() + payload).digest()


def kernel(function: _Function, **options: Any) -> _Function:
    """Decorate a function to be compiled on its first call, and to run without the GIL.

    Args:
        function: A function in Numba's subset of Python.
        **options: More options of `numba.njit`.

    Returns:
        Numba's dispatcher. Its cache is keyed on all of the package's sources, and not only on the function's file.
    """
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    if dispatcher is not function:  # NUMBA_DISABLE_JIT returns the function itself
        with suppress(RuntimeError):  # no cache directory is writable
            dispatcher.enable_caching()
            disk_cache = dispatcher._cache
            disk_cache._cache_file = _VerifiedCacheFile(  # type: ignore[no-untyped-call]
                disk_cache.cache_path, disk_cache._impl.filename_base, _hash_sources()
            )
    return cast(_Function, dispatcher)


def compile_scalar_kernel(function: _Function, helpers: list[Callable[..., Any]]) -> _Function:
    """Compile a `function` that allocates nothing, and that may call the plain Python functions in `helpers`."""
    for helper in helpers:
        _register_helper(helper)
    return kernel(function, **_NO_ALLOCATION)


def inner_kernel(function: _Function) -> _Function:
    """Decorate a function to be compiled and cached as part of each kernel that calls it, with that kernel's flags."""
    return register_jitable(**_INNER_OPTIONS)(function)


def inline_kernel(function: _Function) -> _Function:
    """Decorate a helper of an inner loop. It is always inlined and counts no references, so it must not allocate."""
    return register_jitable(forceinline=True, **_NO_ALLOCATION, **_INNER_OPTIONS)(function)


_register_helper = cache(inline_kernel)
