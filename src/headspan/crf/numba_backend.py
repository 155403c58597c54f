"""The `numba` back end: `headspan.chart.batches` on tensors, with as many threads as PyTorch uses.

The public functions implement `headspan.crf.backends.Backend`, which documents their arguments and results.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from headspan.chart import Floats
from headspan.chart.batches import BatchTrees, compute_marginals, draw_samples, find_best_trees


def inside_outside(scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
    """Return each sentence's log Z, and the marginals of the spans and arcs."""
    log_partitions, *marginals = compute_marginals(*_to_arrays(scores), lengths, threads=torch.get_num_threads())
    return torch.from_numpy(log_partitions), [torch.from_numpy(part) for part in marginals if part is not None]


def find_argmax(scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
    """Return the score of each sentence's best tree, and the indicators of its spans and arcs."""
    best_scores, trees = find_best_trees(*_to_arrays(scores), lengths, threads=torch.get_num_threads())
    return torch.from_numpy(best_scores), _to_indicators(trees, lengths)


def sample(scores: Sequence[Tensor], lengths: list[int], count: int, generator: torch.Generator | None) -> list[Tensor]:
    """Return the indicators of `count` sampled trees for each sentence, along a new first axis."""
    device = generator.device if generator else "cpu"
    seeds = torch.randint(2**62, (len(lengths),), generator=generator, device=device).tolist()
    generators = [np.random.default_rng(seed) for seed in seeds]
    nodes, governors = draw_samples(*_to_arrays(scores), lengths, count, generators, threads=torch.get_num_threads())
    trees = BatchTrees(nodes.swapaxes(0, 1), None if governors is None else governors.swapaxes(0, 1))
    return _to_indicators(trees, lengths)


def _to_arrays(scores: Sequence[Tensor]) -> tuple[Floats, Floats | None]:
    spans, *arcs = (part.numpy(force=True) for part in scores)
    return spans, arcs[0] if arcs else None


def _to_indicators(trees: BatchTrees, lengths: list[int]) -> list[Tensor]:
    """Return 1 for each span and each arc of `trees`, whose last leading axis is the batch."""
    masks = [trees.to_span_mask()]
    if trees.governors is not None:
        arc_mask = np.zeros(masks[0].shape, np.bool_)
        is_word = np.arange(trees.governors.shape[-1]) < np.array(lengths)[:, None]
        np.put_along_axis(arc_mask[..., 1:], trees.governors[..., None, :], is_word[:, None], axis=-2)
        masks.append(arc_mask)
    return [torch.from_numpy(mask).float() for mask in masks]
