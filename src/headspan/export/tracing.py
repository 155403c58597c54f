"""Graphs from the exporter of PyTorch, for the architectures that have no packed graph."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import onnx
import torch
from torch import Tensor, nn

from headspan.export.builder import OPSET, GraphBuilder
from headspan.models.network import Network

_PLACEHOLDER_DOMAIN = "headspan"
_WEIGHT_PREFIX = "network."

Tensors = Mapping[str, Tensor]


def trace_graph(
    network: Network, function: Callable[..., Tensors], inputs: Tensors, dynamic_axes: Sequence[int]
) -> Callable[[GraphBuilder], None]:
    """Trace a part of a network once, for both its float32 graph and its int8 graph.

    Args:
        network: The network whose weights `function` uses.
        function: Maps the input tensors, in order, to the outputs by name.
        inputs: Example inputs by name. Each dynamic axis must have a size of 2 or more.
        dynamic_axes: The axes that may have any size, in every input.

    Returns:
        A function that adds the graph to an empty builder.
    """
    output_names = list(function(*inputs.values()))
    with _use_placeholders(network), _silence_exporter():
        program = torch.onnx.export(
            _FunctionModule(network, function).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=(tuple(dict.fromkeys(dynamic_axes, torch.export.Dim.AUTO) for _ in inputs),),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # constant folding would merge and rename the weights
            verbose=False,
        )
    assert program
    weight_names = {_WEIGHT_PREFIX + name for name in network.state_dict()} & program.model.graph.initializers.keys()
    for name in weight_names:  # a protocol buffer can't hold more than 2 GB
        program.model.graph.initializers.pop(name)
    return partial(_copy_graph, program.model_proto.graph, sorted(weight_names), output_names)


def _copy_graph(traced: onnx.GraphProto, weight_names: list[str], output_names: list[str], graph: GraphBuilder) -> None:
    def add_alias(alias: str, value: str) -> None:
        graph.copy_node(onnx.helper.make_node("Identity", [value], [alias]))

    for value in traced.input:
        tensor_type = value.type.tensor_type
        shape = [axis.dim_value or f"{value.name}_{index}" for index, axis in enumerate(tensor_type.shape.dim)]
        graph.add_input(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type), shape)
    for name in sorted({name for node in traced.node for name in node.input}.intersection(weight_names)):
        add_alias(name, graph.add_weight(name.removeprefix(_WEIGHT_PREFIX)))
    for constant in traced.initializer:
        add_alias(constant.name, graph.add_node("Constant", value=constant))
    for node in traced.node:
        if node.domain == _PLACEHOLDER_DOMAIN:
            add_layer = graph.add_linear if node.op_type == "Linear" else graph.add_piece_embeddings
            add_alias(node.output[0], add_layer(node.attribute[0].s.decode(), node.input[0]))
        else:
            graph.copy_node(node)
    for name, value in zip(output_names, traced.output, strict=True):
        graph.add_output(name, value.name)


class _FunctionModule(nn.Module):
    def __init__(self, network: Network, function: Callable[..., Tensors]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._function(*inputs).values())


@contextmanager
def _use_placeholders(network: Network) -> Iterator[None]:
    """Trace each layer that has an int8 form as one node with the layer's name, which `_copy_graph` replaces."""

    def add_placeholder(name: str, layer: nn.Linear | nn.Embedding, inputs: Tensor) -> Tensor:
        if isinstance(layer, nn.Linear):
            operator, shape = "Linear", (*inputs.shape[:-1], layer.out_features)
        else:
            operator, shape = "Embedding", (*inputs.shape, layer.embedding_dim)
        return torch.onnx.ops.symbolic(
            f"{_PLACEHOLDER_DOMAIN}::{operator}", [inputs], {"layer": name}, dtype=torch.float32, shape=shape, version=1
        )

    layers = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) or layer is network.encoder.piece_embeddings
    }
    for name, layer in layers.items():
        layer.forward = partial(add_placeholder, name, layer)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers.values():
            del layer.forward


@contextmanager
def _silence_exporter() -> Iterator[None]:
    """Hide the exporter's warnings about PyTorch's internals and absent packages. Its graphs are validated instead."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
