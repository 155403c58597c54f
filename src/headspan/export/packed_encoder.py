"""The graph of a BERT-style encoder over packed sentences, which are concatenated without padding.

Only attention combines pieces, and it runs separately on each run of consecutive rows of equal length. So a row's
arithmetic is exactly the same in any call. With padding and a mask, the order of its sums would depend on the call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from headspan.export.builder import GraphBuilder
from headspan.models.network import Network

_ROBERTA_FAMILIES = {"roberta", "xlm-roberta", "camembert"}  # their positions start after the padding token's id
_EMBEDDINGS, _LAYERS = "encoder.model.embeddings", "encoder.model.encoder.layer"


def supports_packing(network: Network) -> bool:
    """Return whether the encoder of `network` has the architecture that `build_packed_encoder` builds."""
    config = network.encoder.model.config
    return config.model_type in {"bert", *_ROBERTA_FAMILIES} and config.hidden_act == "gelu" and not config.is_decoder


def build_packed_encoder(graph: GraphBuilder, network: Network) -> None:
    """Add the encoder of `network` to the empty `graph`.

    Its inputs are `ids`, `shape_ids` and `positions`, each [piece], and `runs`. A row of `runs` has the run's start and
    end among the pieces, and then its shape: (row count, row length, -1). The output `pieces` is [piece, size].
    """
    config: Any = network.encoder.model.config
    ids, shape_ids, positions = (
        graph.add_input(name, np.int64, ["piece"]) for name in ("ids", "shape_ids", "positions")
    )
    attention = _PackedAttention(graph, graph.add_input("runs", np.int64, ["run", 5]), config)

    def add_and_normalize(module: str, left: str, right: str) -> str:
        weights = (graph.add_weight(f"{module}.LayerNorm.{part}") for part in ("weight", "bias"))
        total = graph.add_node("Add", left, right)
        return graph.add_node("LayerNormalization", total, *weights, epsilon=config.layer_norm_eps)

    def look_up(table: str, indices: str) -> str:
        return graph.add_node("Gather", graph.add_weight(table), indices)

    vectors = graph.add_piece_embeddings(f"{_EMBEDDINGS}.word_embeddings", ids)
    if network.shapes is not None:
        vectors = graph.add_node("Add", vectors, look_up("shapes", shape_ids))
    if config.model_type in _ROBERTA_FAMILIES:
        positions = graph.add_node("Add", positions, graph.add_constant(config.pad_token_id + 1))
    token_type = look_up(f"{_EMBEDDINGS}.token_type_embeddings.weight", graph.add_constant(0))
    vectors = graph.add_node("Add", vectors, token_type)
    vectors = add_and_normalize(_EMBEDDINGS, vectors, look_up(f"{_EMBEDDINGS}.position_embeddings.weight", positions))
    for layer in (f"{_LAYERS}.{index}" for index in range(config.num_hidden_layers)):
        roles = [graph.add_linear(f"{layer}.attention.self.{role}", vectors) for role in ("query", "key", "value")]
        attended = graph.add_linear(f"{layer}.attention.output.dense", attention.add_layer(roles))
        vectors = add_and_normalize(f"{layer}.attention.output", attended, vectors)
        hidden = graph.add_node("com.microsoft.Gelu", graph.add_linear(f"{layer}.intermediate.dense", vectors))
        vectors = add_and_normalize(f"{layer}.output", graph.add_linear(f"{layer}.output.dense", hidden), vectors)
    graph.add_output("pieces", vectors)


class _PackedAttention:
    """Attention within each row. A loop over the `runs` copies its slices, so a call with a single run avoids it."""

    def __init__(self, graph: GraphBuilder, runs: str, config: Any) -> None:
        self._graph, self._runs, self._head_count = graph, runs, config.num_attention_heads
        self._run_count = graph.add_node("Shape", runs, end=1)
        self._is_single_run = graph.add_node("Equal", self._run_count, graph.add_constant(1))
        self._packed_shape = graph.add_constant([-1, config.hidden_size])
        *_, self._first_shape = self._read_run(graph.add_constant(0))

    def add_layer(self, roles: Sequence[str]) -> str:
        """Return the attended values for the queries, keys and values in `roles`. All are [piece, size]."""
        graph = self._graph
        with graph.open_subgraph() as single_run:
            single_run.output.add(name=self._attend(roles, self._first_shape))
        with graph.open_subgraph() as multiple_runs:
            with graph.open_subgraph() as body:
                index, condition, outputs = (f"{body.name}_{name}" for name in ("index", "condition", "outputs"))
                graph.add_input(index, np.int64, [])
                graph.add_input(condition, np.bool_, [])
                body.input.append(onnx.helper.make_tensor_sequence_value_info(outputs, onnx.TensorProto.FLOAT, None))
                start, end, shape = self._read_run(index)
                attended = self._attend([graph.add_node("Slice", role, start, end) for role in roles], shape)
                body.output.add(name=graph.add_node("Identity", condition))
                body.output.add(name=graph.add_node("SequenceInsert", outputs, attended))
            sequence = graph.add_node("Loop", self._run_count, "", graph.add_node("SequenceEmpty"), body=body)
            multiple_runs.output.add(name=graph.add_node("ConcatFromSequence", sequence, axis=0))
        return graph.add_node("If", self._is_single_run, then_branch=single_run, else_branch=multiple_runs)

    def _read_run(self, index: str) -> list[str]:
        """Return the start, the end and the shape of the run at `index`."""
        row = self._graph.add_node("Gather", self._runs, index)
        return self._graph.add_multiple_output_node("Split", 3, row, self._graph.add_constant([1, 1, 3]))

    def _attend(self, roles: Sequence[str], shape: str) -> str:
        rows = (self._graph.add_node("Reshape", role, shape) for role in roles)
        attended = self._graph.add_node("com.microsoft.MultiHeadAttention", *rows, num_heads=self._head_count)
        return self._graph.add_node("Reshape", attended, self._packed_shape)
