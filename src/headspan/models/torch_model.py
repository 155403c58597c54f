"""A model that runs on PyTorch, on a CPU or a GPU."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from headspan.binarization import Mask
from headspan.crf import numba_backend
from headspan.crf.backends import Backend, choose_backend
from headspan.crf.transfers import copy_to_device, copy_to_host
from headspan.errors import UsageError
from headspan.layers import ArrayScores, NetworkScores
from headspan.layers.base import Rows
from headspan.models.config import ModelConfig
from headspan.models.devices import choose_device, choose_inference_precision, is_out_of_memory, use_thread_count
from headspan.models.network import Network
from headspan.models.runtimes import FORKED_GPU_MESSAGE
from headspan.models.scorers import BiaffineClassifier
from headspan.models.storage import load_network, save_model
from headspan.models.subwords import PieceColumns, Subwords, plan_batches

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_CPU_BATCH_PIECES, GPU_BATCH_PIECES = 512, 16_384  # a CPU is fastest on a batch that fits in its cache
_CPU_BIAFFINE_PAIRS, _GPU_BIAFFINE_PAIRS = 256, 8192  # `BiaffineClassifier` holds a matrix for each pair
_MIN_GPU_CHART_WORDS = 500  # the host finishes a smaller batch within the latency of the kernels
MAX_GPU_CHART_LENGTH = 64  # a sentence has one program, so a longer one would leave the rest of the GPU idle

_LAUNCH_LOCK = Lock()  # the choice of attention back ends is process-wide


@dataclass(eq=False)
class TorchModel:
    """A network with its tokenizer.

    On a GPU, several threads may score concurrently, and each call of the decoder waits for one transfer.

    Attributes:
        threads: PyTorch's thread count while scoring on a CPU, or None to keep the current one.
        directory: If set, the model can be pickled, and unpickling loads it from there.
        precision: That of the matrix products while scoring: `fp32`, `bf16`, `fp16` or `auto`.
    """

    config: ModelConfig
    subwords: Subwords
    network: Network
    threads: int | None = None
    directory: Path | None = None
    precision: str = "auto"
    _max_batch_pieces: int = field(default=GPU_BATCH_PIECES, init=False)
    _process_id: int = field(default_factory=os.getpid, init=False)

    @classmethod
    def load(
        cls,
        directory: Path,
        config: ModelConfig,
        *,
        device: str = "auto",
        threads: int | None = None,
        precision: str = "auto",
    ) -> Self:
        """Load a model for inference.

        Args:
            directory: The model directory.
            config: Its configuration.
            device: A device name, or `auto`.
            threads: See the attribute.
            precision: See the attribute. The weights of the linear layers are held in it.

        Returns:
            The model, in evaluation mode.

        Raises:
            ModelError: A file of the model is missing or corrupt.
            UsageError: The device can't be used, or has too little memory.
        """
        target, subwords = choose_device(device), Subwords.load(directory, config)
        network, precision = load_network(directory, config).eval(), choose_inference_precision(precision, target)
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                layer.to(_DTYPES[precision])
        if _run_unless_out_of_memory(partial(network.to, target)) is None:
            raise UsageError(f"{target} has too little free memory for the model: free some, or give --device cpu")
        return cls(config, subwords, network, threads, directory.absolute(), precision)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.directory is None:
            raise TypeError("a model under training can't be pickled: load it from its directory")
        load = partial(TorchModel.load, device=str(self.network.device), threads=self.threads, precision=self.precision)
        return load, (self.directory, self.config)

    @property
    def is_single_threaded(self) -> bool:
        """See `Model`. On a GPU, the other threads decode while one waits for its scores."""
        return not self._is_on_cpu

    @property
    def runtime(self) -> str:
        """See `Model`."""
        return f"torch-{self._resolved_precision}-{self.network.device.type}"

    def save(self, directory: Path) -> None:
        """Write the configuration, tokenizer and weights to `directory`, replacing any model there."""
        save_model(directory, self.config, self.subwords, self.network)

    def plan_batches(self, sentences: PieceColumns) -> list[list[int]]:
        """Group `sentences` by length, and return the sentence indices of each batch."""
        batch_pieces = _CPU_BATCH_PIECES if self._is_on_cpu else GPU_BATCH_PIECES
        return plan_batches(sentences, min(batch_pieces, self._max_batch_pieces))

    def score(self, sentences: PieceColumns, allowed_arcs: Mask | None = None) -> Iterator[ArrayScores]:
        """See `Model`. A batch for which the device lacks the memory is halved, and later batches are planned smaller.

        Raises:
            UsageError: If one sentence needs too much memory, or a forked process uses its parent's GPU.
        """
        if not self._is_on_cpu and os.getpid() != self._process_id:
            raise UsageError(FORKED_GPU_MESSAGE)
        if scores := _run_unless_out_of_memory(partial(self._score_batch, sentences, allowed_arcs)):
            yield scores
            return
        if len(sentences) == 1:
            raise self._create_memory_error(sentences.word_counts[0])
        if (batch_pieces := len(sentences) * int(sentences.row_sizes.max()) // 2) < self._max_batch_pieces:
            self._max_batch_pieces = batch_pieces
            logger.warning("%s ran out of memory, so batches shrink to %d subwords", self.network.device, batch_pieces)
        for half in slice(len(sentences) // 2), slice(len(sentences) // 2, None):
            size = (part := sentences[half]).word_counts.max() + 1
            yield from self.score(part, None if allowed_arcs is None else allowed_arcs[half, :size, :size])

    def _score_batch(self, sentences: PieceColumns, allowed_arcs: Mask | None) -> ArrayScores:
        batch, lengths = self.subwords.collate_batch(sentences), sentences.word_counts.tolist()
        with self._use_inference_mode():
            scores = self.network(batch, lengths)
            tables = {name: table for name, table in scores.tables.items() if name not in ("fenceposts", "vectors")}
            if allowed_arcs is not None and "spans" in tables and self.config.loss == "crf":
                tables |= self._compute_marginals(tables, allowed_arcs, lengths)
        arrays = dict(zip(tables, copy_to_host(list(tables.values())), strict=True))
        return NetworkScores(lengths, arrays, partial(self._classify_rows, scores))

    def _compute_marginals(
        self, tables: dict[str, Tensor], allowed_arcs: Mask, lengths: list[int]
    ) -> dict[str, Tensor]:
        """Return the table `span_marginals`, or no table if the host's chart is faster."""
        if sum(lengths) < _MIN_GPU_CHART_WORDS or self._chart_backend is numba_backend:
            return {}
        lengths = [length if length <= MAX_GPU_CHART_LENGTH else 1 for length in lengths]
        cells = np.s_[:, : max(lengths) + 1, : max(lengths) + 1]
        scores = [tables["spans"][cells] / self.config.temperature]
        if self.config.finds_heads:
            is_forbidden = copy_to_device(~allowed_arcs[cells], self.network.device)
            scores.append((tables["arcs"][cells] / self.config.temperature).masked_fill(is_forbidden, -torch.inf))
        marginals = torch.zeros_like(tables["spans"])
        marginals[cells] = self._chart_backend.inside_outside(scores, lengths)[1][0]
        return {"span_marginals": marginals}

    def _classify_rows(self, scores: NetworkScores[Tensor], name: str, rows: Rows) -> NDArray[np.float32]:
        def classify_and_copy() -> NDArray[np.float32]:
            part_count = 1
            if isinstance(self.network.get_submodule(name), BiaffineClassifier):
                part_count += len(rows) // (_CPU_BIAFFINE_PAIRS if self._is_on_cpu else _GPU_BIAFFINE_PAIRS)
            with self._use_inference_mode():
                logits = torch.cat([scores.classify(name, part) for part in np.array_split(rows, part_count)])
            return copy_to_host([logits])[0]

        if (logits := _run_unless_out_of_memory(classify_and_copy)) is not None:
            return logits
        if len(rows) <= 1:
            raise self._create_memory_error(max(scores.lengths))
        return np.concatenate([self._classify_rows(scores, name, half) for half in np.array_split(rows, 2)])

    def _create_memory_error(self, length: int) -> UsageError:
        return UsageError(
            f"{self.network.device} ran out of memory on a sentence of {length:,} words: "
            "free some memory, lower --max-words, or choose another --device"
        )

    @property
    def _is_on_cpu(self) -> bool:
        return self.network.device.type == "cpu"

    @property
    def _resolved_precision(self) -> str:
        return choose_inference_precision(self.precision, self.network.device)

    @cached_property
    def _chart_backend(self) -> Backend:
        return choose_backend("auto", self.network.device, validate=False)

    @contextmanager
    def _use_inference_mode(self) -> Iterator[None]:
        """Disable autograd, and set the precision. Set the thread count of a CPU, or lock a GPU."""
        device, dtype = self.network.device, _DTYPES[self._resolved_precision]
        with (
            use_thread_count(self.threads) if self._is_on_cpu else _LAUNCH_LOCK,
            torch.inference_mode(),
            nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype),
        ):
            yield


def _run_unless_out_of_memory(function: Callable[[], _Result]) -> _Result | None:
    """Return the result of `function`, or None if an allocation fails. The exception then releases its tensors."""
    try:
        return function()
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    torch.cuda.empty_cache()
    return None
