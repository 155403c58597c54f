"""The `torch` back end: the reference implementation of both charts, in batched PyTorch on any device.

Only the inside pass is implemented. Its gradient is the marginals, the best tree or a sample, depending on the
reduction over alternatives.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from headspan.crf.checks import check_values

Reduction = Callable[[Tensor], Tensor]
"""Reduces the last axis, which lists alternatives."""

_FORBIDDEN = -1e30  # replaces -inf, whose gradients would be NaN


def compute_cky_inside(reduce: Reduction, lengths: Tensor, spans: Tensor) -> Tensor:
    """Run the inside pass over binary trees that are scored by their spans.

    Args:
        reduce: The reduction over alternatives.
        lengths: The word counts, [batch].
        spans: [batch, start, end].

    Returns:
        The reduction over all trees of each sentence, [batch].
    """
    n = spans.shape[1] - 1
    items = {1: spans.diagonal(1, 1, 2)}  # items[width][batch, start]
    for width in range(2, n + 1):
        count = n - width + 1
        splits = [items[left][:, :count] + items[width - left][:, left:] for left in range(1, width)]
        items[width] = spans.diagonal(width, 1, 2) + reduce(torch.stack(splits, -1))
    return _gather_sentence_items(items, lengths)


def compute_eisner_satta_inside(reduce: Reduction, lengths: Tensor, spans: Tensor, arcs: Tensor) -> Tensor:
    """Run the inside pass over binary trees with heads: Hou & Li's Algorithm 1.

    An item is headed for the words inside its span, and hooked for the root and the other words.

    Args:
        reduce: The reduction over alternatives.
        lengths: The word counts, [batch].
        spans: [batch, start, end].
        arcs: [batch, head, dependent].

    Returns:
        The reduction over all trees of each sentence, [batch].
    """
    n = spans.shape[1] - 1
    items: dict[int, Tensor] = {}  # items[width][batch, start, word]
    for width in range(1, n + 1):
        count = n - width + 1
        words = torch.arange(1, n + 1, device=spans.device).unfold(0, width, 1)  # [start, word inside]
        inside = words.expand(len(spans), -1, -1)

        # COMPLETE: one half is headed by the word, and the other is hooked to it.
        headed = spans.diagonal(width, 1, 2)[..., None]
        if width > 1:
            splits = [items[left][:, :count] + items[width - left][:, left:] for left in range(1, width)]
            headed = headed + reduce(torch.stack([split.gather(2, inside) for split in splits], -1))

        # ATTACH: the span's head takes a governor.
        hooked = reduce(headed[:, :, None, :] + arcs[:, :, words].transpose(1, 2))
        items[width] = hooked.scatter(2, inside, headed)
    return _gather_sentence_items(items, lengths)[:, 0]


def _gather_sentence_items(items: dict[int, Tensor], lengths: Tensor) -> Tensor:
    prefixes = torch.stack([item[:, 0] for item in items.values()], 1)
    return prefixes[torch.arange(len(lengths)), lengths - 1]


def inside_outside(scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
    """See `Backend.inside_outside`."""
    return _compute_values_and_gradients(lambda alternatives: alternatives.logsumexp(-1), scores, lengths)


def find_argmax(scores: Sequence[Tensor], lengths: list[int]) -> tuple[Tensor, list[Tensor]]:
    """See `Backend.find_argmax`."""
    return _compute_values_and_gradients(lambda alternatives: alternatives.max(-1).values, scores, lengths)


def sample(scores: Sequence[Tensor], lengths: list[int], count: int, generator: torch.Generator | None) -> list[Tensor]:
    """See `Backend.sample`."""

    def reduce_scores(alternatives: Tensor) -> Tensor:
        """Return the log-sum-exp, with the gradient of one alternative sampled by the Gumbel-max trick."""
        noise = -torch.empty_like(alternatives).exponential_(generator=generator).log()
        sampled = alternatives.gather(-1, (alternatives + noise).argmax(-1, keepdim=True)).squeeze(-1)
        return alternatives.detach().logsumexp(-1) + (sampled - sampled.detach())

    samples = [_compute_values_and_gradients(reduce_scores, scores, lengths)[1] for _ in range(count)]
    return [torch.stack(part) for part in zip(*samples, strict=True)]


def _mask_padding(scores: Sequence[Tensor], lengths: Tensor) -> list[Tensor]:
    """Return the scores with -inf in each cell that is not a span or an arc of its sentence."""
    positions = torch.arange(scores[0].shape[1], device=lengths.device)
    rows, columns = positions[:, None], positions
    is_in_sentence = torch.maximum(rows, columns) <= lengths[:, None, None]
    masks = rows < columns, (rows != columns) & (columns > 0)
    return [part.where(is_in_sentence & mask, -torch.inf) for part, mask in zip(scores, masks, strict=False)]


@torch.inference_mode(False)
@torch.enable_grad()
def _compute_values_and_gradients(
    reduce: Reduction, scores: Sequence[Tensor], lengths: list[int]
) -> tuple[Tensor, list[Tensor]]:
    counts = torch.tensor(lengths, device=scores[0].device)
    scores = _mask_padding(scores, counts)
    leaves = [part.clamp(min=_FORBIDDEN).requires_grad_() for part in scores]
    algorithm: Callable[..., Tensor] = compute_cky_inside if len(leaves) == 1 else compute_eisner_satta_inside
    values = algorithm(reduce, counts, *leaves)
    is_valid = (torch.stack(scores, 1) < torch.inf).flatten(1).all(1)
    check_values(values.detach().masked_fill(values < _FORBIDDEN / 2, -torch.inf).where(is_valid, torch.nan))
    return values.detach(), list(torch.autograd.grad(values.sum(), leaves))
