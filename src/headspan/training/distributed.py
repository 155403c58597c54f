"""Data-parallel training, in the processes that `torchrun` or `accelerate launch` has started.

Gradients are summed after the backward pass, and not by `DistributedDataParallel`. That class requires that `forward`
uses all weights, that every process has a part of the batch, and on NCCL that gradients are dense. None holds here.
"""

import atexit
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from headspan.errors import TrainingError, UsageError, require_torch, summarize_exception
from headspan.models.devices import choose_device, is_usable_gpu

_Value = TypeVar("_Value")

_TIMEOUT = timedelta(hours=1)  # the others wait while the main process scores dev


class Processes:
    """The collective operations of a run. In this base class, which is a single process, they do nothing.

    All processes must make the same calls. Each call raises `TrainingError` if another process has stopped.
    """

    rank = 0
    size = 1

    @property
    def is_main(self) -> bool:
        """Whether this is the process that evaluates on dev, writes files and prints."""
        return self.rank == 0

    def check_equal_values(self, values: Mapping[str, object]) -> None:
        """Check that all processes pass equal values.

        Args:
            values: The values, by the names that the error message uses.

        Raises:
            TrainingError: A value differs between two processes.
        """

    def broadcast_value(self, value: _Value) -> _Value:
        """Return the `value` that the main process passed."""
        return value

    def broadcast_weights(self, weights: Sequence[Tensor]) -> None:
        """Overwrite `weights` with their values in the main process."""

    def all_reduce_gradients(self, losses: Tensor, dense: Sequence[Tensor], sparse: Sequence[Tensor]) -> Tensor:
        """Replace each weight's gradient by its sum over the processes.

        Args:
            losses: This process's losses, [loss].
            dense: The weights with dense gradients.
            sparse: The embedding tables with sparse gradients.

        Returns:
            The sum of `losses` over the processes.
        """
        return losses


SINGLE_PROCESS = Processes()


class DistributedProcesses(Processes):
    """The processes that `torchrun` has started.

    Each collective operation begins on gloo, which immediately detects a terminated process. NCCL would block.
    """

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        self._gloo: dist.ProcessGroup | None = dist.new_group(backend="gloo", timeout=_TIMEOUT)

    def destroy_group(self) -> None:
        """Destroy the gloo group and close its connections."""
        dist.destroy_process_group(self._gloo)
        self._gloo = None  # its connections close with the last reference

    def check_equal_values(self, values: Mapping[str, object]) -> None:
        all_values = self._all_gather(values)
        for rank, rank_values in enumerate(all_values):
            if name := next((name for name, value in all_values[0].items() if rank_values.get(name) != value), None):
                raise TrainingError(
                    f"processes 0 and {rank} differ in {name}: all need the same command, trees and output folder"
                )

    def broadcast_value(self, value: _Value) -> _Value:
        return self._all_gather(value)[0]

    def broadcast_weights(self, weights: Sequence[Tensor]) -> None:
        with _wrap_connection_errors():
            dist.barrier(self._gloo)
            for weight in weights:
                dist.broadcast(weight.detach(), 0)

    def all_reduce_gradients(self, losses: Tensor, dense: Sequence[Tensor], sparse: Sequence[Tensor]) -> Tensor:
        """See `Processes`. A weight that no process has used keeps a gradient of None, so that Adam skips it."""
        use_counts = torch.tensor([weight.grad is not None for weight in dense], dtype=torch.int32)
        with _wrap_connection_errors():
            dist.all_reduce(use_counts, group=self._gloo)
            used = [weight for weight, count in zip(dense, use_counts.tolist(), strict=True) if count]
            gradients = (torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in used)
            flat = torch.cat([*(gradient.flatten() for gradient in gradients), losses])
            dist.all_reduce(flat)
            *sums, losses = flat.split([*(weight.numel() for weight in used), len(losses)])
            for weight, gradient in zip(used, sums, strict=True):
                weight.grad = gradient.view_as(weight)
            for table in sparse:
                self._all_reduce_rows(table)
        return losses

    def _all_reduce_rows(self, table: Tensor) -> None:
        """Find the rows of `table` that any process has used, and sum their gradients as one dense matrix."""
        local_gradient = None if table.grad is None else table.grad.coalesce()
        use_counts = torch.zeros(len(table), dtype=torch.int32, device=table.device)
        if local_gradient is not None:
            use_counts[local_gradient.indices()[0]] = 1
        dist.all_reduce(use_counts)
        rows = use_counts.nonzero()[:, 0]
        values = table.new_zeros(len(rows), table.shape[1])
        if local_gradient is not None:
            values[torch.searchsorted(rows, local_gradient.indices()[0])] = local_gradient.values()
        dist.all_reduce(values)
        table.grad = torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)

    def _all_gather(self, value: _Value) -> list[_Value]:
        values: list[Any] = [None] * self.size
        with _wrap_connection_errors():
            dist.all_gather_object(values, value, self._gloo)
        return cast(list[_Value], values)


@contextmanager
def join_process_group(device: str) -> Iterator[Processes]:
    """Join the process group of the run, if there is one. Inside the block, `cuda` means this process's GPU.

    Args:
        device: The value of `--device`.

    Yields:
        The processes of the run.

    Raises:
        UsageError: `device` has an index, or there are fewer GPUs than processes.
        TrainingError: The process group can't be initialized.
    """
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield SINGLE_PROCESS
        return
    require_torch("training in several processes", "accelerate")
    from accelerate import PartialState

    is_cpu, is_first_run = _uses_cpu(device), not dist.is_initialized()
    try:
        state = PartialState(cpu=is_cpu)
        group = DistributedProcesses(state.process_index, state.num_processes)
    except (RuntimeError, ValueError) as error:
        raise TrainingError(f"this process can't join the others: {summarize_exception(error)}") from error
    if is_first_run:
        atexit.register(state.destroy_process_group)
    logger = logging.getLogger("headspan")
    level = logger.level
    logger.setLevel(level if group.is_main else logging.ERROR)
    try:
        yield group
    finally:
        logger.setLevel(level)
        group.destroy_group()


def _uses_cpu(device: str) -> bool:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"each process takes a device of its own, so --device is auto, cpu or cuda, not {device!r}")
    if device == "cpu" or not torch.cuda.is_available():
        return choose_device(device).type == "cpu"
    if (process_count := int(os.environ.get("LOCAL_WORLD_SIZE", "1"))) > (gpu_count := torch.cuda.device_count()):
        raise UsageError(
            f"each process needs a GPU of its own, and this machine has {gpu_count} for {process_count} processes"
        )
    return device == "auto" and not is_usable_gpu(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")


@contextmanager
def _wrap_connection_errors() -> Iterator[None]:
    """Convert the error of a failed collective operation to `TrainingError`."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        message = "another process of this run has stopped, and its own message says why, or it can't be reached"
        raise TrainingError(message) from error
