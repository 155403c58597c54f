"""The selection of a network's device and precision."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from headspan.errors import UsageError

logger = logging.getLogger(__name__)

# The CUDA runtime, cuBLAS and PyTorch's CPU allocator report a failed allocation as a plain RuntimeError.
_OUT_OF_MEMORY_MESSAGES = ("out of memory", "_ALLOC_FAILED", "DefaultCPUAllocator")


def choose_device(name: str = "auto") -> torch.device:
    """Return a device on which a trial kernel has run.

    Args:
        name: A PyTorch device name, or `auto`. `auto` is the GPU if there is one that works, and otherwise the CPU.

    Returns:
        The device.

    Raises:
        UsageError: The named device does not exist or can't run a kernel.
    """
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and is_usable_gpu("cuda") else "cpu")
    if reason := _find_device_error(name):
        raise UsageError(f"the device {name!r} can't be used: {reason}; choose the device 'cpu' or 'auto'")
    return torch.device(name)


@cache
def is_usable_gpu(name: str) -> bool:
    """Return whether a trial kernel runs on the GPU `name`, and warn once if it does not.

    `torch.cuda.is_available()` is true even for a GPU that the installed PyTorch has no kernels for.
    """
    if reason := _find_device_error(name):
        logger.warning("--device auto selects the CPU, because a trial kernel failed on %s: %s", name, reason)
    return reason is None


def _find_device_error(name: str) -> str | None:
    """Run a kernel on the device, and return the first line of its error, or None."""
    try:
        torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).partition("\n")[0] or type(error).__name__
    return None


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error`, or an error that it was raised from, is a failed allocation on the host or a GPU."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    if isinstance(error, RuntimeError) and any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` multiplies bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def has_int8(device: torch.device) -> bool:
    """Return whether oneDNN has fast int8 matrix products on `device`."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu.get_capabilities().get("avx2", False)
    )


def choose_precision(name: str, device: torch.device) -> str:
    """Resolve the precision to train in.

    Args:
        name: `bf16`, `fp32` or `auto`.
        device: The training device.

    Returns:
        `name`, or for `auto`, `bf16` if the device supports it and otherwise `fp32`.
    """
    return name if name != "auto" else "bf16" if has_bfloat16(device) else "fp32"


def choose_inference_precision(name: str, device: torch.device) -> str:
    """Resolve the precision to parse in.

    Args:
        name: `bf16`, `fp16`, `fp32` or `auto`.
        device: The model's device.

    Returns:
        `name`, or for `auto`, `bf16` on a GPU that supports it, `fp16` on an older one with tensor cores, else `fp32`.
    """
    if name != "auto":
        return name
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 0):
        return "fp32"
    return "bf16" if has_bfloat16(device) else "fp16"


def limit_kernel_caches() -> None:
    """Limit oneDNN's kernel caches. This must precede its first use.

    It compiles a bfloat16 kernel per shape and caches 1,024. Batches seldom repeat a shape, and the stale kernels
    fragment the heap, which then grows at each step.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "48")


@contextmanager
def use_thread_count(count: int | None) -> Iterator[None]:
    """Set PyTorch's thread count to `count` inside the block. None keeps the current count."""
    previous_count = torch.get_num_threads()
    if count is None or count == previous_count:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
