"""The kernels behind `Subwords.collate_batch`. They are apart, so that importing `subwords` does not load Numba."""

import numpy as np
from numpy.typing import NDArray

from headspan.columns import Int32Array
from headspan.kernels.compiler import kernel


@kernel
def fill_windows(
    piece_offsets: Int32Array,
    piece_ids: Int32Array,
    piece_shapes: Int32Array,
    row_counts: Int32Array,
    step: int,
    start_id: int,
    end_id: int,
    ids: NDArray[np.int64],
    shapes: NDArray[np.int64],
    mask: NDArray[np.bool_],
    positions: NDArray[np.int64],
) -> None:
    """Write the last four arrays of `EncoderInput`. Windows start `step` apart, and each outputs its central pieces."""
    width, row = ids.shape[1], 0
    for sentence in range(len(row_counts)):
        first, length = piece_offsets[sentence], piece_offsets[sentence + 1] - piece_offsets[sentence]
        size, origin, output_count = min(length, width - 2), first + 2 * sentence + 1, 0
        positions[origin - 1] = row * width
        for window in range(row_counts[sentence]):
            start, next_start = min(window * step, length - size), min((window + 1) * step, length - size)
            ids[row, 0], ids[row, size + 1], mask[row, 0], mask[row, size + 1] = start_id, end_id, True, True
            for column in range(1, size + 1):
                piece = first + start + column - 1
                ids[row, column], shapes[row, column], mask[row, column] = piece_ids[piece], piece_shapes[piece], True
            while output_count < (length if start == next_start else (start + size + next_start) // 2):
                positions[origin + output_count] = row * width + 1 + output_count - start
                output_count += 1
            row += 1
        positions[origin + length] = positions[origin + length - 1] + 1


@kernel
def fill_word_offsets(piece_offsets: Int32Array, shapes: Int32Array, slots: int, offsets: NDArray[np.int64]) -> None:
    """Write `EncoderInput.offsets`."""
    offsets[0] = 0
    for sentence in range(len(piece_offsets) - 1):
        slot, end = sentence * slots + 1, piece_offsets[sentence + 1] + 2 * sentence + 1
        for piece in range(piece_offsets[sentence], piece_offsets[sentence + 1]):
            if shapes[piece] & 1:
                offsets[slot] = piece + 2 * sentence + 1
                slot += 1
        offsets[slot] = end
        for padding_slot in range(slot + 1, (sentence + 1) * slots + 1):
            offsets[padding_slot] = end + 1
