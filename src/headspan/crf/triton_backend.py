"""The `triton` back end, which allocates the buffers of `triton_kernels` and launches them. Scores stay on the GPU."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
import triton
from torch import Tensor

from headspan.crf import triton_kernels
from headspan.crf.checks import check_values
from headspan.crf.transfers import copy_to_device
from headspan.errors import UsageError

TILES = {True: {"lanes": 512, "step": 4, "num_warps": 16}, False: {"lanes": 32, "step": 16, "num_warps": 4}}
"""The tile sizes that the kernels are compiled for, by whether the chart has arcs."""

_MAX_TREES_PER_PROGRAM = 64
_MIN_LANES = 64  # each larger power of two is compiled separately


@dataclass(frozen=True)
class TritonBackend:
    """Implements `backends.Backend`. With `validate` false, it neither waits for the GPU nor raises `ChartError`."""

    validate: bool = True

    def inside_outside(self, scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
        """See `Backend.inside_outside`."""
        chart = _Chart(scores, lengths, maximize=False)
        marginals = chart.compute_marginals()
        return self._check_values(chart), marginals

    def find_argmax(self, scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
        """See `Backend.find_argmax`."""
        chart = _Chart(scores, lengths, maximize=True)
        indicators = [part[0] for part in chart.backtrack_trees(1, seed=0)]
        return self._check_values(chart), indicators

    def sample(
        self, scores: Sequence[Tensor], lengths: list[int], count: int, generator: torch.Generator | None
    ) -> list[Tensor]:
        """See `Backend.sample`."""
        seed = torch.randint(2**32, 2**62, (), generator=generator, device=generator.device if generator else "cpu")
        chart = _Chart(scores, lengths, maximize=False)
        self._check_values(chart)
        return chart.backtrack_trees(count, int(seed))

    def _check_values(self, chart: "_Chart") -> Tensor:
        if self.validate:
            check_values(chart.values)
        return chart.values


class _Chart:
    """The inside chart of a batch, which the constructor computes."""

    def __init__(self, scores: Sequence[Tensor], lengths: list[int], *, maximize: bool) -> None:
        self._part_count, self._maximize, lexicalized = len(scores), maximize, len(scores) == 2
        self._spans = scores[0].contiguous()
        self._arcs = scores[1].mT.contiguous() if lexicalized else self._spans
        device, max_length, batch_size = self._spans.device, max(lengths), len(lengths)
        self._lengths = copy_to_device(np.array(lengths, np.int32), device)
        item_count = max_length * (max_length + 1) // 2 * (max_length + 1 if lexicalized else 1)
        self._layout = {"size": self._spans.shape[1], "items": item_count, "lexicalized": lexicalized}

        self._options = TILES[lexicalized]
        self._chart, self.values = self._spans.new_empty(batch_size, item_count), self._spans.new_empty(batch_size)
        arguments = self._spans, self._arcs, self._lengths, self._chart, self.values
        self._launch_kernel(triton_kernels.compute_inside, 1, *arguments, maximize=maximize, **self._options)

    def compute_marginals(self) -> list[Tensor]:
        """Run the outside pass."""
        spans, arcs = torch.zeros_like(self._spans), torch.zeros_like(self._spans)
        inputs = self._spans, self._arcs, self._lengths, self._chart
        outputs = torch.empty_like(self._chart), spans, arcs
        self._launch_kernel(triton_kernels.compute_outside, 1, *inputs, *outputs, **self._options)
        return [spans, arcs.mT][: self._part_count]

    def backtrack_trees(self, count: int, seed: int) -> list[Tensor]:
        """Return the indicators of `count` best or sampled trees, each part as [count, batch, size, size]."""
        batch_size, size, _ = self._spans.shape
        indicators = [self._spans.new_zeros(batch_size, count, size, size) for _ in range(self._part_count)]
        nodes = self._lengths.new_zeros(batch_size, count, 2 * size, 3)
        trees, lanes = min(triton.next_power_of_2(count), _MAX_TREES_PER_PROGRAM), triton.next_power_of_2(size)
        tiles = {"trees": trees, "lanes": max(lanes, _MIN_LANES), "num_warps": 1 if trees == 1 else 4}
        arguments = self._arcs, self._lengths, self._chart, nodes, indicators[0], indicators[-1], seed, count
        program_count = triton.cdiv(count, trees)
        self._launch_kernel(triton_kernels.backtrack_trees, program_count, *arguments, maximize=self._maximize, **tiles)
        return [part.transpose(0, 1) for part in indicators]

    def _launch_kernel(
        self, kernel: triton.JITFunction, program_count: int, *arguments: object, **options: object
    ) -> None:
        """Launch `program_count` programs per sentence. Triton uses the current device, not that of the tensors."""
        with torch.cuda.device(self._spans.device) if self._spans.is_cuda else nullcontext():
            kernel[len(self._spans), program_count](*arguments, **self._layout, **options)


def probe_device(device: torch.device) -> None:
    """Compile and run the CKY kernel on one short sentence, and check its result.

    Args:
        device: The device to test.

    Raises:
        UsageError: `device` is not a GPU, or the result is wrong. Errors of Triton and its compiler propagate.
    """
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        raise UsageError("it needs scores on a CUDA device")
    scores = torch.zeros(1, 5, 5, dtype=torch.float32, device=device)
    tree_count = _Chart([scores], [4], maximize=False).values.exp().item()
    if not math.isclose(tree_count, 5, rel_tol=1e-3):
        raise UsageError(f"the trial kernel counted {tree_count} trees over 4 words, expected 5")
