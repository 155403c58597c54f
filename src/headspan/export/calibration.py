"""Calibrating the static int8 range of each linear layer's input on sample sentences.

A few activation channels are outliers that would use most of the int8 range. They are divided by the square root of
their magnitude, and the corresponding weights are multiplied by it (SmoothQuant: Xiao et al. 2023).
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from headspan.models.torch_model import TorchModel
from headspan.models.weights import InputQuantizer
from headspan.parsing import Parser

_LEVELS = 255
_QUANTILE = 0.99  # over per-sentence ranges; the maximum would reduce the resolution for all sentences
_HEADROOM = 1.5  # range multiplier for the scorers, where no later layer compensates for clipping
_OUTLIER_RATIO = 6  # relative to the median channel; without outliers, smoothing only adds latency


def calibrate_quantizers(model: TorchModel, sentences: Sequence[Sequence[str]]) -> dict[str, InputQuantizer]:
    """Choose the int8 range of each linear layer that parsing uses.

    Args:
        model: The trained model.
        sentences: Tokenized sentences.

    Returns:
        The quantizers, by the layers' names in the network.
    """
    quantizers: dict[str, InputQuantizer] = {}
    for names, ranges in _measure_input_ranges(model, sentences).items():
        headroom = 1 if names[0].startswith("encoder.") else _HEADROOM
        quantizers |= dict.fromkeys(names, _fit_quantizer(ranges * headroom))
    return quantizers


def _measure_input_ranges(
    model: TorchModel, sentences: Sequence[Sequence[str]]
) -> dict[tuple[str, ...], NDArray[np.float32]]:
    """Measure the input of each group of linear layers that share one input tensor.

    Each array has shape [call, 2, channel]: the magnitudes of the most negative and most positive values.
    """
    layers: dict[nn.Module, str] = {
        layer: name for name, layer in model.network.named_modules() if isinstance(layer, nn.Linear)
    }
    ranges, first_consumer = defaultdict(list), dict[str, str]()
    last: list[Any] = [None, None]

    def record_range(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0] is not last[0]:
            last[:] = inputs[0], layers[layer]
            if inputs[0].numel():
                minimum, maximum = inputs[0].flatten(0, -2).aminmax(dim=0)
                ranges[last[1]].append(torch.stack([-minimum, maximum]).relu().numpy())
        first_consumer[layers[layer]] = last[1]

    parser = Parser(model, threads=1)
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record_range))
        for words in sentences:
            parser.parse_tokens(words)
    return {
        tuple(name for name in first_consumer if first_consumer[name] == first): np.array(observations)
        for first, observations in ranges.items()
    }


def _fit_quantizer(ranges: NDArray[np.float32]) -> InputQuantizer:
    """Fit a quantizer to the negative and positive magnitudes in `ranges`, of shape [call, 2, channel]."""
    magnitudes = ranges.max((0, 1))
    magnitudes = np.maximum(magnitudes / max(np.median(magnitudes), magnitudes.mean() / 2, 1e-6), 1)
    smoothing = magnitudes**-0.5 if magnitudes.max() > _OUTLIER_RATIO else np.ones_like(magnitudes)
    below, above = np.quantile((ranges * smoothing).max(2), _QUANTILE, axis=0).tolist()
    step = max(below + above, 1e-6) / _LEVELS
    return InputQuantizer(smoothing, step, round(below / step))
