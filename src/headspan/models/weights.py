"""Saving, verifying and quantizing weights as NumPy arrays, without PyTorch."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save_file

from headspan.errors import ModelError, wrap_load_errors
from headspan.files import compute_files_checksum, replace_atomically
from headspan.models.config import CONFIG_FILE, ModelConfig

Weights = dict[str, NDArray[Any]]

SMOOTHING_PREFIX = "smoothing/"
"""The key prefix of a linear layer's smoothing factors, which scale each input channel into the int8 range."""

# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which full-range weights would overflow.
_MAX_MATMUL_VALUE, _MAX_EMBEDDING_VALUE = 63, 127
_BLOCK_ROWS = 256


class InputQuantizer(NamedTuple):
    """How an int8 linear layer converts its input to uint8: `round(input * smoothing / step) + zero_point`.

    Attributes:
        smoothing: [channel], less than 1 for the outlier channels.
        step: The difference between two adjacent levels.
        zero_point: The level that represents 0.
    """

    smoothing: NDArray[np.float32]
    step: float
    zero_point: int

    @property
    def factors(self) -> NDArray[np.float32]:
        """The [channel] factors of the input, by which the layer's weights are divided."""
        return self.smoothing / np.float32(self.step)


def save_weights(weights: Mapping[str, NDArray[Any]], file: Path, metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically.

    Args:
        weights: The arrays by name.
        file: The path of the file.
        metadata: The entries of the file's header.

    Raises:
        FileError: If the file can't be written.
    """
    with replace_atomically(file) as path:
        path.touch()
        mode = path.stat().st_mode
        try:
            save_file({name: np.asarray(weight, order="C") for name, weight in weights.items()}, path, metadata)
        except SafetensorError as error:  # for example, the disk is full
            raise OSError(str(error)) from error
        path.chmod(mode)  # safetensors sets mode 0600, which would keep other users from loading the model


def verify_files(directory: Path, config: ModelConfig) -> None:
    """Verify the files of an exported model.

    Args:
        directory: The model directory.
        config: The configuration with the expected `checksums`.

    Raises:
        ModelError: If a file is missing, or has another checksum.
    """
    for name, checksum in config.checksums.items():
        with wrap_load_errors(directory / name) as file:
            file.stat()
        if (actual := compute_files_checksum([file])) != checksum:
            raise ModelError(
                f"{file} is corrupt, or is from another model: "
                f"its checksum is {actual[:12]}, but {CONFIG_FILE} lists {checksum[:12]}"
            )


def quantize_weights(
    names: Iterable[str], read_weight: Callable[[str], NDArray[Any]], smoothing: Mapping[str, NDArray[Any]]
) -> Weights:
    """Convert trained weights to the form that the ONNX graphs use.

    Args:
        names: The graphs' weight names. `LAYER.int8` and `LAYER.scales` replace `LAYER.weight`, with one scale per
            output of a linear layer or per row of an embedding table.
        read_weight: A function from a name to the trained weight.
        smoothing: The [input] factors of each linear layer, under `smoothing/LAYER`. An embedding table has none.

    Returns:
        The weights by name. A linear layer's int8 matrix is [input, output]. Other float32 matrices become float16.
    """
    weights = {}
    for name in names:
        layer, _, part = name.rpartition(".")
        if part == "int8":
            factors, matrix = smoothing.get(SMOOTHING_PREFIX + layer), read_weight(f"{layer}.weight")
            rounded, scales = (
                _quantize_matrix(matrix, _MAX_EMBEDDING_VALUE)
                if factors is None
                else _quantize_matrix(matrix / factors, _MAX_MATMUL_VALUE)
            )
            weights[name], weights[f"{layer}.scales"] = rounded if factors is None else rounded.T.copy(), scales
        elif part != "scales":
            weight = read_weight(name)
            weights[name] = weight.astype(np.float16) if weight.ndim > 1 and weight.dtype == np.float32 else weight
    return weights


def _quantize_matrix(matrix: NDArray[Any], max_value: int) -> tuple[NDArray[np.int8], NDArray[Any]]:
    """Return `matrix` in int8, and each row's scale. Work in blocks, as an embedding table may take nearly 1 GB."""
    scales = np.maximum(np.maximum(matrix.max(1), -matrix.min(1)), 1e-12) / np.float32(max_value)
    rounded = np.empty(matrix.shape, np.int8)
    for rows in (slice(first, first + _BLOCK_ROWS) for first in range(0, len(matrix), _BLOCK_ROWS)):
        rounded[rows] = np.rint(matrix[rows] / scales[rows, None])
    return rounded, scales
