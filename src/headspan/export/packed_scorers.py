"""The scorers' graphs over the packed words of a batch. Every node treats each row separately.

The word graph projects each word once for each scorer. The runtime multiplies a `Biaffine`'s two projections for each
sentence, and a pair classifier's graph combines the projections of the requested pairs.
"""

import numpy as np
from torch import nn

from headspan.export.builder import GraphBuilder
from headspan.models.network import Network
from headspan.models.scorers import MLP_SLOPE, Additive, Biaffine, BiaffineClassifier, FeatureClassifier, Tagger

_MODULE_TYPES = {Additive, Biaffine, BiaffineClassifier, FeatureClassifier, Tagger}


def supports_packing(network: Network) -> bool:
    """Return whether this module can build every scorer of `network`."""
    modules = map(network.get_submodule, network.scorers)
    return type(network) is Network and {*map(type, modules)} <= _MODULE_TYPES


def build_word_graph(graph: GraphBuilder, network: Network) -> None:
    """Add the word scorers of `network` to the empty `graph`.

    The input `words` [row, size] has the start token, the words and the end token of each sentence, and `word_rows`
    [sentence, word] indexes its words. A tagger's output is [sentence, word, class]. A scorer of pairs has the outputs
    `NAME.first` and `NAME.second`, in which a fencepost has the row of the token before it.
    """
    words = graph.add_input("words", np.float32, ["row", network.word_size])
    word_rows = graph.add_input("word_rows", np.int64, ["sentence", "word"])
    fenceposts = _add_fenceposts(graph, words, network.word_size)
    for name in ("spans", *network.scorers):
        module = network.get_submodule(name)
        if isinstance(module, Tagger):
            graph.add_output(name, graph.add_node("Gather", graph.add_linear(name, words), word_rows))
        elif not isinstance(module, FeatureClassifier):
            has_spans = name == "spans" or network.scorers[name].kind == "span_classes"
            first, second = _add_projections(graph, name, module, fenceposts if has_spans else words)
            graph.add_output(f"{name}.first", first)
            graph.add_output(f"{name}.second", second)


def _add_fenceposts(graph: GraphBuilder, words: str, size: int) -> str:
    """Compute `to_fenceposts` with a single copy: fencepost k joins the halves 2k and 2k + 3 of `words`."""
    halves, last_axis = graph.add_node("Reshape", words, graph.add_constant([-1, size // 2])), graph.add_constant([-1])
    half_count, two = graph.add_node("Squeeze", graph.add_node("Shape", halves, end=1)), graph.add_constant(2)
    later_halves = graph.add_node("Unsqueeze", graph.add_node("Range", two, half_count, two), last_axis)
    pairs = graph.add_node("Gather", halves, graph.add_node("Add", later_halves, graph.add_constant([-2, 1])))
    return graph.add_node("Flatten", pairs)


def _add_projections(graph: GraphBuilder, name: str, module: nn.Module, vectors: str) -> list[str]:
    if isinstance(module, Additive):
        return [graph.add_linear(f"{name}.{role}", vectors) for role in ("first", "second")]
    first, second = (
        graph.add_node("LeakyRelu", graph.add_linear(f"{name}.{role}.linear", vectors), alpha=MLP_SLOPE)
        for role in ("first", "second")
    )
    return [first if isinstance(module, BiaffineClassifier) else _add_biaffine_weight(graph, name, first), second]


def _add_biaffine_weight(graph: GraphBuilder, name: str, vectors: str) -> str:
    """Multiply `vectors` [row, size], extended by the MLP's constant 1, by the weight: [row, class * (size + 1)]."""
    weight = graph.add_node("Flatten", graph.add_weight(f"{name}.weight"))
    return graph.add_node("Gemm", vectors, graph.add_slice(weight, 0, 0, -1), graph.add_slice(weight, 0, -1))


def build_classifier_graph(graph: GraphBuilder, network: Network, name: str) -> None:
    """Add the classifier `name` of `network` to the empty `graph`.

    Its inputs are the classifier's two outputs of the word graph, or that graph's `words` if it has none, and then the
    result of `Scorer.split_rows`. Its output is [row, class].
    """
    if isinstance(module := network.get_submodule(name), FeatureClassifier):
        _add_feature_classifier(graph, name)
    else:
        _add_pair_classifier(graph, name, module)


def _add_feature_classifier(graph: GraphBuilder, name: str) -> None:
    tables = graph.add_input("vectors", np.float32, ["slot", "size"]), graph.add_weight(f"{name}.symbols")
    terms = []
    for role, table in zip(("words", "features"), tables, strict=True):
        rows = graph.add_node("Gather", table, graph.add_input(role, np.int64, ["row", f"{role}_count"]))
        terms.append(graph.add_linear(f"{name}.{role}", graph.add_node("Flatten", rows)))
    graph.add_output(name, graph.add_linear(f"{name}.output", graph.add_node("Relu", graph.add_node("Add", *terms))))


def _add_pair_classifier(graph: GraphBuilder, name: str, module: nn.Module) -> None:
    first, second = (graph.add_input(role, np.float32, ["row", "size"]) for role in ("first", "second"))
    firsts, seconds = (graph.add_input(role, np.int64, ["pair"]) for role in ("firsts", "seconds"))
    second = graph.add_node("Gather", second, seconds)
    if isinstance(module, Additive):
        hidden = graph.add_node("Add", graph.add_node("Gather", first, firsts), second)
        graph.add_output(name, graph.add_linear(f"{name}.output", graph.add_node("Relu", hidden)))
        return
    # The costly product with the weight is taken once for each distinct first row.
    unique_firsts, _, inverse = graph.add_multiple_output_node("Unique", 3, firsts)
    projected = _add_biaffine_weight(graph, name, graph.add_node("Gather", first, unique_firsts))
    shape = graph.add_constant([-1, *module.get_parameter("weight").shape[1:]])
    matrices = graph.add_node("Gather", graph.add_node("Reshape", projected, shape), inverse)
    second = graph.add_node("Pad", second, graph.add_constant([0, 0, 0, 1]), graph.add_constant(1, np.float32))
    last_axis = graph.add_constant([-1])
    product = graph.add_node("MatMul", matrices, graph.add_node("Unsqueeze", second, last_axis))
    graph.add_output(name, graph.add_node("Squeeze", product, last_axis))
