"""A network's ONNX graphs: one for the encoder, one for the word scorers, and one for each classifier."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from headspan.export import packed_encoder, packed_scorers
from headspan.export.builder import GraphBuilder
from headspan.export.tracing import Tensors, trace_graph
from headspan.models.config import ENCODER_GRAPH, WORDS_GRAPH
from headspan.models.network import Network
from headspan.models.torch_model import TorchModel
from headspan.models.weights import InputQuantizer

_EXAMPLE_LENGTH = 7


class NetworkGraphs:
    """The graphs of a network, which can be written in float32 and in int8.

    Args:
        model: The trained model, on the CPU.

    Attributes:
        weights: The network's float32 weights by name.
    """

    def __init__(self, model: TorchModel) -> None:
        self.weights = {name: weight.numpy() for name, weight in model.network.state_dict().items()}
        with torch.no_grad():
            self._definitions = {ENCODER_GRAPH: _define_encoder(model), **_define_scorers(model.network)}

    def write_files(
        self, directory: Path, quantizers: Mapping[str, InputQuantizer] | None
    ) -> dict[str, tuple[str, ...]]:
        """Write a file for each graph.

        Args:
            directory: The output directory.
            quantizers: The quantizers of the int8 layers by name, or None for float32 graphs.

        Returns:
            The names of each graph's external weights, by file name.
        """
        weight_names = {}
        for file, define_graph in self._definitions.items():
            define_graph(graph := GraphBuilder(self.weights, quantizers))
            (directory / file).write_bytes(graph.serialize_model())
            weight_names[file] = graph.weight_names
        return weight_names


def _define_encoder(model: TorchModel) -> Callable[[GraphBuilder], None]:
    network, layout = model.network, model.config.subwords
    if packed_encoder.supports_packing(network):
        return partial(packed_encoder.build_packed_encoder, network=network)
    ids = torch.full((2, layout.window), layout.unknown)  # shorter rows could let attention skip its sliding window
    inputs = {"ids": ids, "shape_ids": torch.zeros_like(ids)}
    return trace_graph(network, lambda ids, shapes: {"pieces": network.encode(ids, shapes, None)}, inputs, [0, 1])


def _define_scorers(network: Network) -> dict[str, Callable[[GraphBuilder], None]]:
    classifiers = {name: scorer for name, scorer in network.scorers.items() if scorer.pair_table}
    if packed_scorers.supports_packing(network):
        return {WORDS_GRAPH: partial(packed_scorers.build_word_graph, network=network)} | {
            f"{name}.onnx": partial(packed_scorers.build_classifier_graph, network=network, name=name)
            for name in classifiers
        }

    def score_words(words: Tensor) -> Tensors:
        return network.score_words(words, torch.ones_like(words[..., 0], dtype=torch.bool))

    def classify_rows(name: str, *inputs: Tensor) -> Tensors:
        return {name: network.get_submodule(name)(*inputs)}

    words = torch.zeros(1, _EXAMPLE_LENGTH, network.encoder.size)  # attention over words allows no padded batch
    definitions, tables = {WORDS_GRAPH: trace_graph(network, score_words, {"words": words}, [1])}, score_words(words)
    for name, scorer in classifiers.items():
        rows = scorer.create_example_rows(3, _EXAMPLE_LENGTH - 2)
        firsts, seconds = map(torch.from_numpy, scorer.split_rows(rows, rows[:, 0]))
        inputs = {"table": tables[scorer.pair_table][0], "firsts": firsts, "seconds": seconds}
        definitions[f"{name}.onnx"] = trace_graph(network, partial(classify_rows, name), inputs, [0])
    return definitions
