"""Building an ONNX graph whose weights are stored outside it, and whose linear layers are float32 or int8."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper

from headspan.models.weights import InputQuantizer, Weights

OPSET = 18
_IR_VERSION = 10  # the latest that the oldest supported ONNX Runtime reads
_RUNTIME_DOMAIN = "com.microsoft"


class GraphBuilder:
    """Collects the nodes of one graph. A value is referred to by its name, which the `add_` methods return.

    Args:
        weights: The network's float32 weights by name. Only their shapes are stored in the graph.
        quantizers: The quantizer of each int8 linear layer, by the layer's name. If None, the whole graph is float32.
    """

    def __init__(self, weights: Weights, quantizers: Mapping[str, InputQuantizer] | None) -> None:
        self._weights, self._quantizers = weights, quantizers
        self._graph, self._value_names = onnx.GraphProto(name="graph"), map("v{}".format, count())
        self._initializers: dict[str, TensorProto] = {}
        self._quantized_inputs: dict[tuple[object, ...], str] = {}

    @property
    def weight_names(self) -> tuple[str, ...]:
        """The names of the external weights that the graph uses."""
        return tuple(self._initializers)

    def add_input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        """Declare the next input. A string in `shape` names an axis of any size."""
        self._graph.input.append(helper.make_tensor_value_info(name, _to_element_type(dtype), shape))
        return name

    def add_output(self, name: str, value: str) -> None:
        """Declare the float32 `value` as the next output, under `name`."""
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node with one output. An `operator` outside the standard domain is written as `DOMAIN.NAME`."""
        return self.add_multiple_output_node(operator, 1, *inputs, **attributes)[0]

    def add_multiple_output_node(self, operator: str, output_count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node as `add_node` does, and return its first `output_count` outputs."""
        (domain, _, name), outputs = operator.rpartition("."), [next(self._value_names) for _ in range(output_count)]
        self._graph.node.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return outputs

    def add_constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        """Add a small array that is stored in the graph."""
        return self.add_node("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def add_weight(self, name: str, shape: Sequence[int] | None = None, dtype: DTypeLike = np.float32) -> str:
        """Refer to an external weight. The default `shape` is that of the network's weight of this `name`."""
        self._initializers[name] = TensorProto(
            name=name,
            data_type=_to_element_type(dtype),
            dims=self._weights[name].shape if shape is None else shape,
            data_location=TensorProto.EXTERNAL,
            external_data=[onnx.StringStringEntryProto(key="location", value="weights")],
        )
        return name

    def add_slice(self, value: str, axis: int, start: int, end: int = 2**62) -> str:
        """Add `value[start:end]` along `axis`."""
        return self.add_node("Slice", value, *(self.add_constant([index]) for index in (start, end, axis)))

    def add_linear(self, layer: str, vectors: str) -> str:
        """Apply the network's `nn.Linear` named `layer` to `vectors` [..., channel]."""
        bias = [self.add_weight(f"{layer}.bias")] if f"{layer}.bias" in self._weights else []
        if not self._quantizers or layer not in self._quantizers:
            product = self.add_node("MatMul", vectors, self.add_node("Transpose", self.add_weight(f"{layer}.weight")))
            return self.add_node("Add", product, *bias) if bias else product
        quantizer, (output_size, input_size) = self._quantizers[layer], self._weights[f"{layer}.weight"].shape
        return self.add_node(
            f"{_RUNTIME_DOMAIN}.MatMulIntegerToFloat",
            self._add_quantization(vectors, quantizer),
            self.add_weight(f"{layer}.int8", (input_size, output_size), np.int8),
            self.add_constant(1, np.float32),
            self.add_weight(f"{layer}.scales", (output_size,)),
            self.add_constant(quantizer.zero_point, np.uint8),
            self.add_constant(0, np.int8),
            *bias,
        )

    def _add_quantization(self, vectors: str, quantizer: InputQuantizer) -> str:
        """Quantize `vectors`, once for all layers with an equal `quantizer`. `read_quantizers` matches these nodes."""
        key = vectors, quantizer.smoothing.tobytes(), quantizer.step, quantizer.zero_point
        if key not in self._quantized_inputs:
            if quantizer.smoothing.min() < 1:
                vectors = self.add_node("Mul", vectors, self.add_constant(quantizer.smoothing, np.float32))
            levels = self.add_constant(quantizer.step, np.float32), self.add_constant(quantizer.zero_point, np.uint8)
            self._quantized_inputs[key] = self.add_node("QuantizeLinear", vectors, *levels)
        return self._quantized_inputs[key]

    def add_piece_embeddings(self, layer: str, ids: str) -> str:
        """Look up `ids` in the network's `nn.Embedding` named `layer`, whose table is int8 in an int8 graph."""
        if self._quantizers is None:
            return self.add_node("Gather", self.add_weight(f"{layer}.weight"), ids)
        shape = self._weights[f"{layer}.weight"].shape
        rows = self.add_node("Gather", self.add_weight(f"{layer}.int8", shape, np.int8), ids)
        scales = self.add_node("Gather", self.add_weight(f"{layer}.scales", shape[:1]), ids)
        column = self.add_node("Unsqueeze", scales, self.add_constant([-1]))
        return self.add_node("Mul", self.add_node("Cast", rows, to=TensorProto.FLOAT), column)

    def copy_node(self, node: onnx.NodeProto) -> None:
        """Add a `node` of another graph, without its name and its metadata, which has local paths."""
        self._graph.node.add(
            op_type=node.op_type, domain=node.domain, input=node.input, output=node.output, attribute=node.attribute
        )

    @contextmanager
    def open_subgraph(self) -> Iterator[onnx.GraphProto]:
        """Add the nodes in the block to a new graph, for `If` or `Loop`. They may read the enclosing graph's values."""
        enclosing_graph, self._graph = self._graph, onnx.GraphProto(name=next(self._value_names))
        yield self._graph
        self._graph = enclosing_graph

    def serialize_model(self) -> bytes:
        """Return the content of the graph's `.onnx` file."""
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)
        model.graph.initializer.extend(self._initializers.values())
        return bytes(model.SerializeToString())


def _to_element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
