"""Recovering floating-point weights from an exported model, so that it loads into PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors.numpy import load_file

from headspan.errors import ModelError, wrap_load_errors
from headspan.models.config import WEIGHTS_FILE, ModelConfig
from headspan.models.weights import InputQuantizer, Weights


def read_quantizers(directory: Path, config: ModelConfig) -> dict[str, InputQuantizer]:
    """Read the calibrated input range of each int8 linear layer from a model's graphs.

    Args:
        directory: The model directory.
        config: The model's configuration.

    Returns:
        The quantizers, by the layers' names in the network.

    Raises:
        ModelError: If a graph is missing or corrupt.
    """
    quantizers: dict[str, InputQuantizer] = {}
    for name in config.graphs:
        with wrap_load_errors(directory / name) as file:
            quantizers |= _find_quantizers(onnx.load_from_string(file.read_bytes()).graph)
    return quantizers


def _find_quantizers(graph: onnx.GraphProto) -> dict[str, InputQuantizer]:
    """Match `MatMulIntegerToFloat(QuantizeLinear(Mul(input, smoothing)), LAYER.int8)`, in which `Mul` is optional."""
    producers = {output: node for node in graph.node for output in node.output}
    shapes = {weight.name: weight.dims for weight in graph.initializer}

    def read_constant(name: str) -> NDArray[Any]:
        is_constant = name in producers and producers[name].op_type == "Constant"
        return onnx.numpy_helper.to_array(producers[name].attribute[0].t) if is_constant else np.empty(0)

    quantizers: dict[str, InputQuantizer] = {}
    for node in graph.node:
        if node.op_type == "MatMulIntegerToFloat":
            vectors, step, zero_point = producers[node.input[0]].input
            source, smoothing = producers.get(vectors), np.ones(shapes[node.input[1]][0], np.float32)
            if source and source.op_type == "Mul" and read_constant(source.input[1]).shape == smoothing.shape:
                smoothing = read_constant(source.input[1])
            quantizers[node.input[1].removesuffix(".int8")] = InputQuantizer(
                smoothing, read_constant(step).item(), read_constant(zero_point).item()
            )
    return quantizers


def load_dequantized_weights(directory: Path, config: ModelConfig) -> Weights:
    """Load the int8 weights of an exported model as float32. They keep the rounding error of the export.

    Args:
        directory: The model directory.
        config: The configuration of an exported model without an adapter.

    Returns:
        The weights, by their names in the network.

    Raises:
        ModelError: If a file is missing or corrupt, or the graphs embed their weights.
    """
    if WEIGHTS_FILE not in config.files:
        raise ModelError(
            f"{directory}: an export of format {config.format_version} can't be loaded into PyTorch, as its weights "
            "are embedded in its graphs: use the directory that `headspan train` wrote"
        )
    quantizers = read_quantizers(directory, config)
    with wrap_load_errors(directory / WEIGHTS_FILE) as file:
        return _dequantize_weights(load_file(file), quantizers)


def _dequantize_weights(stored: Weights, quantizers: Mapping[str, InputQuantizer]) -> Weights:
    """Invert `quantize_weights`. An int8 matrix without a quantizer is an embedding table."""
    weights = {}
    for name, weight in stored.items():
        layer, _, part = name.rpartition(".")
        if part == "int8":
            matrix = weight.T * quantizers[layer].factors if layer in quantizers else weight
            weights[f"{layer}.weight"] = matrix * stored[f"{layer}.scales"][:, None]
        elif part != "scales":
            weights[name] = weight.astype(np.float32)
    return weights
