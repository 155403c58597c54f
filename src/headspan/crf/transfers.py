"""Copies between the host and a device that wait for the device as little as possible."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def copy_to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy an array to a device without waiting for the kernels that are queued there.

    `Tensor.to`, `Tensor.new_tensor` and indexing with a list or a NumPy array all wait for them.

    Args:
        array: The data, of any shape.
        device: The target device.

    Returns:
        A tensor with the shape and type of `array`. On the CPU, it shares the memory of `array`.
    """
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def copy_to_host(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Copy tensors to the host in one transfer. It waits for no kernel that another thread queues afterwards.

    Args:
        tensors: One or more tensors of the same type and device, of any shapes.

    Returns:
        A C-contiguous array for each tensor.
    """
    joined = torch.cat([tensor.flatten() for tensor in tensors]) if len(tensors) > 1 else tensors[0].flatten()
    if joined.is_cuda:
        stream, event = torch.cuda.current_stream(joined.device), torch.cuda.Event(blocking=True)
        joined = joined.to("cpu", non_blocking=True)
        event.record(stream)
        event.synchronize()
    parts = np.split(joined.numpy(force=True), np.cumsum([tensor.numel() for tensor in tensors[:-1]], dtype=np.int64))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
