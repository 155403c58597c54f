"""The interface of a tree CRF's back end, and the selection of one for a device."""

import logging
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Literal, Protocol, get_args

import torch
from torch import Tensor

from headspan.crf import numba_backend, torch_backend
from headspan.errors import UsageError, check_choice, summarize_exception

logger = logging.getLogger(__name__)

BackendName = Literal["auto", "numba", "torch", "triton"]


class Backend(Protocol):
    """The batched chart algorithms of one library.

    `scores` holds the span scores, followed by the arc scores if there are any, each [batch, words + 1, words + 1].
    Padding cells may hold any value. `lengths` has the word count of each sentence. Returned lists are parallel to
    `scores`. Each method raises `ChartError` if the scores of a sentence define no distribution.
    """

    def inside_outside(self, scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
        """Return the log partitions, [batch], and the marginals, in the shape of the scores."""

    def find_argmax(self, scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
        """Return the scores of the best trees, [batch], and their 0/1 indicators, in the shape of the scores."""

    def sample(
        self, scores: Sequence[Tensor], lengths: list[int], count: int, generator: torch.Generator | None
    ) -> list[Tensor]:
        """Return the indicators of `count` sampled trees per sentence, each [count, batch, words + 1, words + 1]."""


def choose_backend(name: BackendName, device: torch.device, *, validate: bool = True) -> Backend:
    """Return the back end for scores on a device.

    Args:
        name: The back end. `auto` is Triton on a GPU where its trial kernel runs, and Numba everywhere else.
        device: The device of the scores.
        validate: If false, the Triton back end skips the check of its results, which synchronizes with the GPU.

    Returns:
        The back end.

    Raises:
        UsageError: `name` is unknown, or it is `triton` and Triton can't run on `device`.
    """
    check_choice("back end", name, get_args(BackendName))
    if name == "auto":
        name = _select_cuda_backend(device) if device.type == "cuda" else "numba"
    if name != "triton":
        return numba_backend if name == "numba" else torch_backend
    if reason := _find_triton_error(device):
        raise UsageError(f"the back end 'triton' can't run on {device}: {reason}")
    from headspan.crf.triton_backend import TritonBackend

    return TritonBackend(validate)


@cache
def _select_cuda_backend(device: torch.device) -> BackendName:
    """The fallback is Numba, because the `torch` back end launches thousands of kernels per batch."""
    if reason := _find_triton_error(device):
        logger.warning("the charts run on the CPU, which is slower, because Triton can't run on %s: %s", device, reason)
        return "numba"
    return "triton"


@cache
def _find_triton_error(device: torch.device) -> str | None:
    """Return why Triton can't run, or None. It needs a C compiler on first use, so only a trial is conclusive."""
    if find_spec("triton") is None:
        return "the package triton is missing; it comes with PyTorch for CUDA or ROCm on Linux"
    try:
        from headspan.crf import triton_backend

        triton_backend.probe_device(device)
    except torch.OutOfMemoryError:
        raise  # transient, so it must not be cached
    except Exception as error:  # a missing compiler, header or driver each raise a different type
        return summarize_exception(error) or type(error).__name__
    return None
