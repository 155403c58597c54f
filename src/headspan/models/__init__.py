"""Models: their configuration, their subword tokenizer, and the network that computes scores from words.

Importing this package does not import PyTorch.
"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol, get_args

from headspan.errors import check_choice, require_torch
from headspan.files import PathName
from headspan.models.catalog import resolve_model_directory
from headspan.models.config import FORMAT_VERSION, ModelConfig, Precision, read_config
from headspan.models.runtimes import log_automatic_device, should_use_graphs

if TYPE_CHECKING:
    from headspan.binarization import Mask
    from headspan.layers import ArrayScores
    from headspan.models.subwords import PieceColumns, Subwords

__all__ = ["FORMAT_VERSION", "Model", "ModelConfig", "Precision", "load_model", "read_config"]

# Disable ONNX Runtime's telemetry. It reads the variable when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Model(Protocol):
    """The interface that a parser uses, implemented on PyTorch and on ONNX Runtime."""

    @property
    def config(self) -> ModelConfig: ...

    @property
    def subwords(self) -> "Subwords": ...

    @property
    def is_single_threaded(self) -> bool:
        """Whether a call to `score` uses one thread, so that several batches should be scored concurrently."""

    @property
    def runtime(self) -> str:
        """The library, precision and kind of device, such as `onnx-int8-cpu`. Trees differ slightly between them."""

    def plan_batches(self, sentences: "PieceColumns") -> list[list[int]]:
        """Group the indices of `sentences` into batches of an efficient size."""

    def score(self, sentences: "PieceColumns", allowed_arcs: "Mask | None" = None) -> Iterator["ArrayScores"]:
        """Score one batch of `sentences`. Yield the scores of the whole batch, or of consecutive parts of it.

        Given `allowed_arcs` [batch, head, dependent], a model on a GPU may add the table `span_marginals`: the
        marginals under that mask and the temperature. A sentence that it skips has 0 for its whole span.
        """


def load_model(
    model: PathName, *, device: str = "auto", threads: int | None = None, precision: Precision = "auto"
) -> Model:
    """Load a model on the runtime that suits its files and the device.

    Args:
        model: An installed model's name, a model directory, or `hf:owner/name[@revision]`.
        device: `auto`, `cpu`, `cuda`, `cuda:1` and so on.
        threads: The number of PyTorch's CPU threads.
        precision: `auto`, or `bf16` or `fp32`, which run any model in PyTorch.

    Returns:
        The model.

    Raises:
        ModelError: If the model is missing or corrupt.
        UsageError: If the device is unavailable, or the model needs PyTorch and that is not installed.
    """
    check_choice("precision", precision, get_args(Precision))
    config = read_config(directory := resolve_model_directory(model))
    if should_use_graphs(config, device, precision):
        from headspan.models.onnx_model import OnnxModel

        return OnnxModel(directory, config)
    option = f"the device {device!r}" if precision == "auto" else f"the precision {precision!r}"
    require_torch(option if config.graphs else "a model that is not exported")
    from headspan.models.torch_model import TorchModel

    loaded = TorchModel.load(directory, config, device=device, threads=threads, precision=precision)
    if device == "auto":
        log_automatic_device(str(loaded.network.device), loaded.precision)
    return loaded
