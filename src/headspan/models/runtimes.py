"""Choosing between ONNX Runtime and PyTorch, and sharing GPUs among processes, without needlessly importing PyTorch."""

import logging
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from headspan.models.config import ModelConfig

logger = logging.getLogger(__name__)

GRAPH_RUNTIME = "onnx-int8-cpu"
FORKED_GPU_MESSAGE = (
    "a forked process can't use its parent's GPU: call multiprocessing.set_start_method('spawn') first, "
    "or use one process, or the device 'cpu'"
)

_ROCM_DEVICE = Path("/dev/kfd")
_VISIBLE_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"  # ROCm reads it too


def should_use_graphs(config: ModelConfig, device: str, precision: str) -> bool:
    """Return whether a model runs its int8 graphs on the CPU, and not its network in PyTorch.

    The choice never depends on the input. Where there is a GPU that `auto` does not take, the reason is logged.

    Args:
        config: The model's configuration.
        device: `auto`, or the name of a device.
        precision: `auto`, or a floating-point precision, which needs PyTorch.
    """
    if not config.graphs or device not in ("auto", "cpu") or precision != "auto":
        return False
    has_torch, may_use_gpu = _has_torch(), device == "auto" and has_gpu_driver()
    if may_use_gpu and not config.adapter:
        logger.info("the device is the CPU, for which this model is exported; --device cuda selects the GPU")
    elif may_use_gpu and not has_torch:
        logger.info("the device is the CPU, because a GPU needs the torch extra")
    if not (config.adapter and has_torch):
        return True
    if config.runtime == "onnx" and may_use_gpu:
        from headspan.models.devices import choose_device

        if choose_device("auto").type == "cuda":
            return False
        logger.info("the device is the CPU, because PyTorch can use no GPU")
    return config.runtime == "onnx"


def log_automatic_device(device: str, precision: str) -> None:
    """Log why `auto` chose `device` for PyTorch, unless the machine has no GPU."""
    if device != "cpu":
        logger.info(
            "the device is %s, in %s, because a trial kernel ran on it; --device cpu avoids it", device, precision
        )
    elif has_gpu_driver():
        logger.info("the device is the CPU, because PyTorch can use no GPU")


def assign_gpu(process_index: int, device: str, config: ModelConfig | None = None) -> None:
    """Let a new worker process see only one of the visible GPUs. It must not have used CUDA yet.

    Args:
        process_index: The worker's index on its machine. With more workers than GPUs, they take the GPUs in turn.
        device: The value of `--device`. Nothing changes unless it is `auto` or `cuda`.
        config: The only model that the worker runs, if that is known.
    """
    stays_on_cpu = device == "auto" and config is not None and not config.has_float_weights
    if device not in ("auto", "cuda") or stays_on_cpu or not (has_gpu_driver() and _has_torch()):
        return
    if (visible_gpus := os.environ.get(_VISIBLE_GPUS_VARIABLE)) is None:
        import torch

        visible_gpus = ",".join(map(str, range(torch.cuda.device_count())))  # this does not initialize CUDA
    if visible_gpus:
        gpus = visible_gpus.split(",")
        os.environ[_VISIBLE_GPUS_VARIABLE] = gpus[process_index % len(gpus)]


def _has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def has_gpu_driver() -> bool:
    """Return whether NVIDIA's tool or ROCm's kernel driver is present. Asking PyTorch would take seconds."""
    return bool(shutil.which("nvidia-smi")) or _ROCM_DEVICE.exists()
