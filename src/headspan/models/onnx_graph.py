"""One ONNX graph, as a session of ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from headspan.errors import wrap_load_errors

Vectors = NDArray[np.float32]

_LOG_SEVERITY_ERROR = 3
_SLOW_FUSIONS = ["SkipLayerNormFusion"]  # its kernel is not vectorized, and takes four times as long as its parts


class Graph:
    """A session with its weights. It has no thread pool, so it is fork-safe, and threads can share it.

    Args:
        file: The `.onnx` file.
        weights: The graph's external weights by name.

    Attributes:
        input_names: The names of its inputs, in order.
        takes_batches: Whether the first axis of its first input may have a size other than 1.

    Raises:
        ModelError: If the file is missing or corrupt.
    """

    def __init__(self, file: Path, weights: Mapping[str, NDArray[Any]]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # the arena would retain the longest sentence's memory
        options.enable_mem_pattern = False  # it keeps a plan for each input shape, and few calls share a shape
        options.log_severity_level = _LOG_SEVERITY_ERROR
        arrays = [array.astype(np.float32) if array.dtype == np.float16 else array for array in weights.values()]
        self._values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays))
        if weights:
            options.add_external_initializers(list(weights), self._values)
        with wrap_load_errors(file):
            self._session = onnxruntime.InferenceSession(
                file.read_bytes(), options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS
            )
        self.input_names = [value.name for value in self._session.get_inputs()]
        self._output_names = [value.name for value in self._session.get_outputs()]
        self.takes_batches = self._session.get_inputs()[0].shape[0] != 1

    def __call__(self, *inputs: NDArray[Any]) -> dict[str, Vectors]:
        """Run the graph without the GIL, and return its outputs by name. Surplus trailing `inputs` are ignored."""
        outputs = self._session.run(self._output_names, dict(zip(self.input_names, inputs, strict=False)))
        return dict(zip(self._output_names, outputs, strict=True))
