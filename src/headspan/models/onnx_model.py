"""An exported model, which runs on ONNX Runtime with no PyTorch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from headspan.binarization import Mask
from headspan.chart import Indices
from headspan.columns import to_offsets
from headspan.errors import wrap_load_errors
from headspan.kernels.compiler import kernel
from headspan.layers import ArrayScores, NetworkScores
from headspan.models.adapters import load_cached_weights
from headspan.models.config import ENCODER_GRAPH, WEIGHTS_FILE, WORDS_GRAPH, ModelConfig
from headspan.models.onnx_encoder import encode_words
from headspan.models.onnx_graph import Graph, Vectors
from headspan.models.runtimes import GRAPH_RUNTIME
from headspan.models.subwords import PieceColumns, Subwords, plan_batches
from headspan.models.weights import Weights, verify_files

_MAX_BATCH_PIECES = 1024  # amortizes the overhead of the decoder's calls


class OnnxModel:
    """An exported model: one graph for the encoder, one for the word scorers, and one for each classifier.

    A sentence's scores must not depend on its batch. So the int8 ranges are static, and no sum includes padding.

    Args:
        directory: The model directory.
        config: The model's configuration.
        weights: The graphs' weights. The default is to read them from the directory, or from an adapter's cache.
        subwords: The subword tokenizer. The default is to load it.

    Raises:
        ModelError: If a file is missing, is corrupt or belongs to another model.
    """

    is_single_threaded = True
    runtime = GRAPH_RUNTIME

    def __init__(
        self, directory: Path, config: ModelConfig, weights: Weights | None = None, subwords: Subwords | None = None
    ) -> None:
        verify_files(directory, config)
        self.config, self._directory, self._scorers = config, directory.absolute(), config.layers.scorers
        weights = weights or _read_weights(directory, config)
        self.subwords = subwords or Subwords.load(directory, config)
        self._biaffine_names = ["spans", *["arcs"] * config.finds_heads]
        self._biaffine_names += [name for name, scorer in self._scorers.items() if scorer.kind == "arcs"]
        with wrap_load_errors(directory):
            self._graphs = {
                file: Graph(directory / file, {name: weights[name] for name in names})
                for file, names in config.graphs.items()
            }
            self._validate_output_sizes()

    def __reduce__(self) -> tuple[object, ...]:
        return OnnxModel, (self._directory, self.config)

    def plan_batches(self, sentences: PieceColumns) -> list[list[int]]:
        """Group the indices of `sentences` into batches, longest first, so that threads finish together."""
        return plan_batches(sentences, _MAX_BATCH_PIECES)[::-1]

    def score(self, sentences: PieceColumns, allowed_arcs: Mask | None = None) -> Iterator[ArrayScores]:
        """Score `sentences`. Yield one result, or one per sentence if the word graph can't take batches."""
        words, lengths = self._encode(sentences), sentences.word_counts.astype(np.int64)
        word_graph, starts = self._graphs[WORDS_GRAPH], (lengths + 2).cumsum() - (lengths + 2)
        if "word_rows" in word_graph.input_names:
            yield self._score_packed_words(words, starts, lengths)
        elif word_graph.takes_batches:
            rows = starts[:, None] + np.arange(lengths.max() + 2)
            yield self._score_padded_words(words.take(rows, 0, mode="clip"), lengths.tolist())
        else:
            for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
                yield self._score_padded_words(words[None, start : start + length + 2], [length])

    def _encode(self, sentences: PieceColumns) -> Vectors:
        return encode_words(self._graphs[ENCODER_GRAPH], self.subwords.collate_batch(sentences))

    def _score_packed_words(self, words: Vectors, starts: Indices, lengths: Indices) -> ArrayScores:
        """Run the graphs of `export.packed_scorers`. `starts` has the row of each sentence's start token in `words`."""
        length_list = lengths.tolist()
        width = max(length_list) + 1
        word_rows = np.minimum(starts[:, None] + np.arange(1, width), len(words) - 1)
        outputs = self._graphs[WORDS_GRAPH](words, word_rows)
        tables = {name: outputs[name] for name in self._scorers if name in outputs}
        for name in self._biaffine_names:
            tables[name] = np.zeros((len(lengths), width, width), np.float32)
            _multiply_pairs(outputs.pop(f"{name}.first"), outputs.pop(f"{name}.second"), starts, lengths, tables[name])

        def classify_rows(name: str, rows: Indices) -> Vectors:
            inputs = [outputs[f"{name}.first"], outputs[f"{name}.second"]] if f"{name}.first" in outputs else [words]
            return self._graphs[f"{name}.onnx"](*inputs, *self._scorers[name].split_rows(rows, starts[rows[:, 0]]))[
                name
            ]

        return NetworkScores(length_list, tables, classify_rows)

    def _score_padded_words(self, words: Vectors, lengths: list[int]) -> ArrayScores:
        """Run traced graphs on `words` [sentence, slot, size]."""
        tables = self._graphs[WORDS_GRAPH](words)

        def classify_rows(name: str, rows: Indices) -> Vectors:
            first = rows[:, 0].min()  # the graph projects its whole input, so pass only the requested sentences
            table = tables[self._scorers[name].pair_table][first : rows[:, 0].max() + 1]
            indices = self._scorers[name].split_rows(rows, (rows[:, 0] - first) * table.shape[1])
            return self._graphs[f"{name}.onnx"](table.reshape(-1, table.shape[-1]), *indices)[name]

        return NetworkScores(lengths, tables, classify_rows)

    def _validate_output_sizes(self) -> None:
        last_piece = np.array([self.subwords.vocabulary_size - 1], np.int32)
        scores = next(self.score(PieceColumns(to_offsets([1]), last_piece, np.ones_like(last_piece))))
        for name, scorer in self._scorers.items():
            logits = (
                scores.classify(name, scorer.create_example_rows(1, 1)) if scorer.pair_table else scores.tables[name]
            )
            if scorer.classes and logits.shape[-1] != len(scorer.classes):
                actual, expected = logits.shape[-1], len(scorer.classes)
                raise ValueError(f"scorer {name} has {actual} outputs, but config.json lists {expected} classes")


def _read_weights(directory: Path, config: ModelConfig) -> Weights:
    if config.adapter:
        return load_cached_weights(directory, config)
    with wrap_load_errors(directory / WEIGHTS_FILE) as file:
        return load_file(file) if any(config.graphs.values()) else {}


@kernel
def _multiply_pairs(firsts: Vectors, seconds: Vectors, starts: Indices, lengths: Indices, scores: Vectors) -> None:
    """Write the biaffine `scores` [sentence, first, second]. A row of `firsts` has one more column, for a constant 1.

    A matrix product of padded sentences would order its sums by the width of the batch.
    """
    size = seconds.shape[1]
    for sentence in range(len(starts)):
        for row in range(lengths[sentence] + 1):
            first = firsts[starts[sentence] + row]
            for column in range(lengths[sentence] + 1):
                second, total = seconds[starts[sentence] + column], np.float32(0)
                for channel in range(size):
                    total += first[channel] * second[channel]
                scores[sentence, row, column] = total + first[size]
