"""Comparing the scores of a model's graphs with those of PyTorch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headspan.columns import to_offsets
from headspan.export.graphs import NetworkGraphs
from headspan.models import Model
from headspan.models.onnx_model import OnnxModel
from headspan.models.subwords import PieceColumns
from headspan.models.torch_model import TorchModel

_FLOAT_TOLERANCE = 0.01  # relative to an output's standard deviation; rounding error is 100 times smaller
_MAX_INT8_ERROR = 0.3  # relative to the standard deviation of the scores; int8 typically gives 0.06
_INT8_SENTENCE_COUNT = 20
_ROW_COUNT = 5


def validate_float_graphs(model: TorchModel, graphs: NetworkGraphs, directory: Path) -> None:
    """Check every output of the float32 graphs on random pieces, in a mixed batch and in the longest row.

    Args:
        model: The trained model.
        graphs: Its graphs.
        directory: The directory in which to write the float32 graphs.

    Raises:
        ValueError: If an output differs from PyTorch's.
    """
    config = model.config.model_copy(update={"graphs": graphs.write_files(directory, None), "checksums": {}})
    exported = OnnxModel(directory, config, graphs.weights, model.subwords)
    for piece_counts in ([1, 9, 9, 20], [config.subwords.window - 2]):
        pieces = _create_random_pieces(model, piece_counts)
        for (name, expected), (_, actual) in zip(*(_iterate_scores(m, pieces) for m in (model, exported)), strict=True):
            tolerance = _FLOAT_TOLERANCE * expected.std() + 1e-4
            if actual.shape != expected.shape or not np.allclose(actual, expected, 1e-3, tolerance):
                raise ValueError(f"the ONNX output {name} differs from PyTorch's for rows of {piece_counts} pieces")


def validate_int8_graphs(model: TorchModel, exported: OnnxModel, sentences: Sequence[Sequence[str]]) -> None:
    """Check the span scores of the int8 graphs, or their tag scores if they have no span scorer.

    Args:
        model: The trained model.
        exported: Its exported form.
        sentences: Tokenized sentences.

    Raises:
        ValueError: If the error is too large for quantization to explain.
    """
    pieces = model.subwords.split_sentences(sentences[:_INT8_SENTENCE_COUNT])
    name = "spans" if hasattr(model.network, "spans") else "tags"
    expected, actual = (
        np.concatenate([scores.ravel() for key, scores in _iterate_scores(variant, pieces) if key == name])
        for variant in (model, exported)
    )
    if not (error := (actual - expected).std()) <= _MAX_INT8_ERROR * expected.std():
        raise ValueError(
            f"int8 scores differ from PyTorch's: relative error {error / max(expected.std(), 1e-12):.2f} "
            f"exceeds the tolerance {_MAX_INT8_ERROR}"
        )


def _create_random_pieces(model: Model, piece_counts: list[int]) -> PieceColumns:
    """Create sentences in which each word has three pieces, except possibly the last."""
    layout, shapes = model.config.subwords, np.concatenate([np.resize([3, 4, 4], count) for count in piece_counts])
    ids = np.random.default_rng(0).integers(model.subwords.vocabulary_size, size=len(shapes), dtype=np.int32)
    ids[ids == layout.padding] = layout.unknown
    return PieceColumns(to_offsets(piece_counts), ids, shapes.astype(np.int32))


def _iterate_scores(model: Model, pieces: PieceColumns) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield the name and the scores of each scorer for each sentence, without padding."""
    scorers = model.config.layers.scorers
    for scores in model.score(pieces):
        for index, length in enumerate(scores.lengths):
            if "spans" in scores.tables:
                yield "spans", scores.tables["spans"][index][np.triu_indices(length + 1, 1)]
            if "arcs" in scores.tables:
                yield "arcs", scores.tables["arcs"][index, : length + 1, : length + 1]
            for name, scorer in scorers.items():
                if scorer.pair_table:
                    rows = scorer.create_example_rows(_ROW_COUNT, length)
                    rows[:, 0] = index
                    yield name, scores.classify(name, rows)
                elif scorer.kind == "arcs":
                    yield name, scores.tables[name][index, : length + 1, : length + 1]
                else:
                    yield name, scores.tables[name][index, :length]
