"""The hardware and software metadata of a cell's record."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def describe_hardware(device: "torch.device | None" = None) -> str:
    """Describe the hardware that a cell runs on.

    Args:
        device: The PyTorch device in use, if any.

    Returns:
        The name of the processor, preceded by that of the GPU if `device` is one.
    """
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8")):
            processor = match[1]
    if device is None or device.type == "cpu":
        return processor
    import torch

    return f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device.type} with {processor}"


def get_package_versions() -> dict[str, str]:
    """Return the versions of headspan, Python and the installed numerical packages, by name."""
    versions = {"headspan": version("headspan"), "python": platform.python_version()}
    for package in ("torch", "transformers", "numba"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
