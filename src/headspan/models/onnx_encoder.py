"""Running an exported encoder on a batch, and pooling its pieces into word vectors."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from headspan.chart import Indices
from headspan.kernels.compiler import kernel
from headspan.models.onnx_graph import Graph, Vectors
from headspan.models.subwords import EncoderInput

_MAX_CALL_PIECES = 384  # amortizes loading the weights, while the activations fit in the CPU cache

_Run = tuple[int, int, int, int, int]
"""Consecutive rows of equal length: their start and end among a call's pieces, and (row count, row length, -1)."""


def encode_words(encoder: Graph, batch: EncoderInput) -> Vectors:
    """Compute the word vectors of a batch. No row is padded, so its vectors don't depend on the other rows.

    A packed graph takes rows of different lengths in one call. Any other takes rows of equal length, or a single row.

    Args:
        encoder: The encoder's graph.
        batch: The encoder's input.

    Returns:
        [slot, size]: the start token, the words and the end token of each sentence in turn.
    """
    is_packed, outputs, start = "runs" in encoder.input_names, [], 0
    ids, shapes, positions = batch.ids[batch.mask], batch.shapes[batch.mask], batch.mask.nonzero()[1].copy()
    for runs in _plan_calls(batch.mask.sum(1).tolist(), _MAX_CALL_PIECES * encoder.takes_batches, is_packed):
        call = slice(start, start := start + runs[-1][1])
        if is_packed:
            outputs.append(encoder(ids[call], shapes[call], positions[call], np.array(runs))["pieces"])
        else:
            pieces = encoder(ids[call].reshape(runs[0][2:4]), shapes[call].reshape(runs[0][2:4]))["pieces"]
            outputs.append(pieces.reshape(-1, pieces.shape[-1]))
    pieces = outputs[0] if len(outputs) == 1 else np.concatenate(outputs)
    words = np.zeros((len(batch.positions), pieces.shape[1]), np.float32)
    packed_positions = batch.mask.cumsum()[batch.positions] - 1
    return words[: _pool_pieces(pieces, packed_positions, batch.offsets, words)]


def _plan_calls(row_lengths: list[int], max_pieces: int, mixes_lengths: bool) -> Iterator[list[_Run]]:
    """Yield the runs of each call. A call has at most `max_pieces` pieces, or a single row."""
    runs: list[_Run] = []
    for length, (*rows,) in groupby(row_lengths):
        part_count = -(-len(rows) // max(max_pieces // length, 1))
        for row_count in ((len(rows) + part) // part_count for part in range(part_count)):
            if runs and not (mixes_lengths and runs[-1][1] + row_count * length <= max_pieces):
                yield runs
                runs = []
            start = runs[-1][1] if runs else 0
            runs.append((start, start + row_count * length, row_count, length, -1))
    yield runs


@kernel
def _pool_pieces(pieces: Vectors, positions: Indices, offsets: Indices, words: Vectors) -> int:
    """Add the mean of each nonempty slot's `pieces` to the next row of `words`, and return the number of such slots."""
    row = 0
    for slot in range(len(offsets) - 1):
        for index in range(offsets[slot], offsets[slot + 1]):
            weight, piece, word = (
                np.float32(1 / (offsets[slot + 1] - offsets[slot])),
                pieces[positions[index]],
                words[row],
            )
            for column in range(len(piece)):
                word[column] += weight * piece[column]
        row += offsets[slot + 1] > offsets[slot]
    return row
