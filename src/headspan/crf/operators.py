"""The charts as PyTorch operators in the namespace `headspan`, so that `torch.compile` keeps them in one graph.

All take `scores`, which are the spans and any arcs as in `backends.Backend`, and `lengths`, [batch]. Their results have
the type and device of the scores. They are not differentiable: `gradients` connects them to autograd.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from headspan.chart.k_best import iterate_best_trees
from headspan.crf import numba_backend
from headspan.crf.backends import BackendName, choose_backend
from headspan.errors import UsageError

DIFFERENCE_STEP = 1e-5
"""The largest change of a score in a central difference. It balances the errors of truncation and of rounding."""

Lengths = Tensor | Sequence[int]
"""The word count of each sentence. Under `torch.compile`, an operator needs a tensor."""

_Function = TypeVar("_Function", bound=Callable[..., list[Tensor]])


def _register_operator(
    parameters: str, allocate_outputs: Callable[..., list[Tensor]]
) -> Callable[[_Function], _Function]:
    """Register a function as an operator.

    Args:
        parameters: The schema of its parameters after `scores` and `lengths`.
        allocate_outputs: Takes the same arguments, and returns zeros in the shape of the results.
    """

    def register_function(function: _Function) -> _Function:
        def run_function(scores: list[Tensor], *arguments: Any) -> list[Tensor]:
            if not len(scores[0]):
                return allocate_outputs(scores, *arguments)
            return [result.to(scores[0].dtype).to(scores[0].device) for result in function(scores, *arguments)]

        def run_operator(*arguments: Any) -> list[Tensor]:
            return [result.contiguous() for result in run_function(*arguments)]

        name, schema = f"headspan::{function.__name__}", f"(Tensor[] scores, Tensor lengths, {parameters}) -> Tensor[]"
        operator = torch.library.custom_op(name, run_operator, mutates_args=(), schema=schema)
        operator.register_fake(allocate_outputs)

        def dispatch_call(*arguments: Any) -> list[Tensor]:
            # Calling an operator imports the compiler, which takes seconds.
            return cast(list[Tensor], (operator if torch.compiler.is_compiling() else run_function)(*arguments))

        return cast(_Function, dispatch_call)

    return register_function


def _allocate_parts(scores: list[Tensor], *arguments: object) -> list[Tensor]:
    return [part.new_zeros(part.shape) for part in scores]


def _allocate_values_and_parts(scores: list[Tensor], *arguments: object) -> list[Tensor]:
    return [scores[0].new_zeros(scores[0].shape[0]), *_allocate_parts(scores)]


def _allocate_trees(scores: list[Tensor], lengths: Lengths, count: int, *arguments: object) -> list[Tensor]:
    return [part.new_zeros(count, *part.shape) for part in scores]


def list_lengths(lengths: Lengths, shape: Sequence[int]) -> list[int]:
    """Return `lengths` as integers. Raise `UsageError` unless they fit scores of this `shape`."""
    counts = np.asarray(lengths.tolist() if isinstance(lengths, Tensor) else lengths)
    if counts.shape != tuple(shape[:1]) or ((counts < 1) | (counts >= shape[1]) | (counts % 1 != 0)).any():
        raise UsageError(f"lengths must be {shape[0]} word counts from 1 to {shape[1] - 1}, but are {counts.tolist()}")
    return list(map(int, counts))


@_register_operator("str backend, bool validate", _allocate_values_and_parts)
def run_inside_outside(scores: list[Tensor], lengths: Lengths, backend: str, validate: bool) -> list[Tensor]:
    """Return the log partitions, [batch], followed by the marginals of each part."""
    charts = choose_backend(cast(BackendName, backend), scores[0].device, validate=validate)
    log_partitions, marginals = charts.inside_outside(scores, list_lengths(lengths, scores[0].shape))
    return [log_partitions, *marginals]


@_register_operator("str backend, bool validate", _allocate_values_and_parts)
def find_argmax(scores: list[Tensor], lengths: Lengths, backend: str, validate: bool) -> list[Tensor]:
    """Return the best trees' scores, [batch], followed by their indicators for each part."""
    charts = choose_backend(cast(BackendName, backend), scores[0].device, validate=validate)
    best_scores, indicators = charts.find_argmax(scores, list_lengths(lengths, scores[0].shape))
    return [best_scores, *indicators]


@_register_operator("int count, Tensor seed, str backend", _allocate_trees)
def sample_trees(scores: list[Tensor], lengths: Lengths, count: int, seed: Tensor, backend: str) -> list[Tensor]:
    """Return the indicators of `count` samples, along a new first axis. They depend only on the scalar `seed`."""
    charts = choose_backend(cast(BackendName, backend), scores[0].device)
    generator = torch.Generator("cpu" if charts is numba_backend else scores[0].device).manual_seed(int(seed))
    return charts.sample(scores, list_lengths(lengths, scores[0].shape), count, generator)


@_register_operator("int count", _allocate_trees)
def find_top_trees(scores: list[Tensor], lengths: Lengths, count: int) -> list[Tensor]:
    """Return the indicators of the `count` best trees, along a new first axis. Here the spans have a label axis."""
    counts = list_lengths(lengths, scores[0].shape)
    spans, *arcs = (part.cpu().double() for part in scores)
    numba_backend.find_argmax([spans.amax(-1), *arcs], counts)  # it raises for invalid scores
    indicators = [np.zeros((count, *part.shape), np.bool_) for part in scores]
    for index, length in enumerate(counts):
        arrays = [part[index, : length + 1, : length + 1].numpy(force=True) for part in (spans, *arcs)]
        for rank, tree in enumerate(islice(iterate_best_trees(arrays[0], arrays[1] if arcs else None), count)):
            for part, cells in zip(indicators, tree, strict=False):
                part[rank, index][tuple(np.array(cells).T)] = True
    return list(map(torch.from_numpy, indicators))


@_register_operator("Tensor[] vectors, str backend", _allocate_parts)
def multiply_hessian(scores: list[Tensor], lengths: Lengths, vectors: list[Tensor], backend: str) -> list[Tensor]:
    """Return the product of each sentence's Hessian of log Z with `vectors`, which are in the shape of the scores.

    It is the derivative of the marginals in the direction of `vectors`, by a central difference in float64.
    """
    scores, vectors = list(map(to_float64, scores)), list(map(to_float64, vectors))
    charts = choose_backend(cast(BackendName, backend), scores[0].device, validate=False)
    norms = torch.stack([vector.abs().amax((1, 2), keepdim=True) for vector in vectors]).amax(0)
    is_finite = norms.isfinite()  # a gradient that overflowed must stay visible, and must not reach the charts
    norms = norms.where(norms > 0, 1)
    steps = [(vector / norms).where(is_finite, 0) * DIFFERENCE_STEP for vector in vectors]
    counts = list_lengths(lengths, scores[0].shape)
    upper, lower = (
        charts.inside_outside([part.add(step, alpha=sign) for part, step in zip(scores, steps, strict=True)], counts)[1]
        for sign in (1, -1)
    )
    factors = norms.where(is_finite, torch.nan) / (2 * DIFFERENCE_STEP)
    return [(high - low).to(factors.device) * factors for high, low in zip(upper, lower, strict=True)]


def to_float64(tensor: Tensor) -> Tensor:
    """Convert `tensor` to float64. Apple's GPU lacks that type, so its tensors move to the CPU."""
    return (tensor.cpu() if tensor.device.type == "mps" else tensor).double()
