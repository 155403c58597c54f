"""The losses (Hou & Li, 4.3 and B.2). They depend on the forests, and not on the training mode."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headspan.crf import LexicalizedCRF, SpanCRF
from headspan.crf.transfers import copy_to_device
from headspan.layers import Labels, NetworkScores
from headspan.layers.base import Rows
from headspan.models.config import LossName
from headspan.models.torch_model import TorchModel
from headspan.training.batches import Batch, Forests

BRACKET_LOSS = "bracket"


class Chart(NamedTuple):
    """Scores as [forest, size, size]. `gold_spans` score the gold forest, and equal `spans` unless `is_labelled`."""

    spans: Tensor
    gold_spans: Tensor
    arcs: Tensor | None = None
    is_labelled: bool = False


def compute_losses(model: TorchModel, batch: Batch, samples: int | None = None) -> dict[str, Tensor]:
    """Run the network on a batch and compute its losses.

    Args:
        model: The model under training.
        batch: The input and the targets.
        samples: The number of forest trees sampled for the margin loss, or None for the exact mean.

    Returns:
        A scalar for the brackets and for each layer, by name, summed over the sentences that have its annotation.
    """
    scores, targets, losses = model.network(batch.input, batch.lengths), dict(batch.targets), {}
    if forests := batch.forests:
        sentences, size = copy_to_device(np.array(forests.sentences), model.network.device), max(forests.lengths) + 1
        if "spans" in scores.tables:
            spans = scores.tables["spans"][:, :size, :size].index_select(0, sentences)
            arcs = scores.tables.get("arcs")
            chart = Chart(spans, spans, None if arcs is None else arcs[:, :size, :size].index_select(0, sentences))
        else:
            gold = Labels.build_label_chart(targets.pop(Labels.name), (len(batch.lengths), size, size))
            chart = _build_labelled_chart(scores, forests, gold[forests.sentences], model.config.loss)
        is_crf = model.config.loss == "crf"
        losses[BRACKET_LOSS], marginals = (
            compute_crf_loss(chart, forests) if is_crf else compute_margin_loss(chart, forests, samples)
        )
        posteriors = marginals.new_zeros(len(batch.lengths), size, size).index_copy_(0, sentences, marginals)
        rows = np.column_stack([np.take(forests.sentences, forests.span_rows[:, 0]), forests.span_rows[:, 1:]])
        scores = replace(scores, posteriors=posteriors, forest_spans=rows)
    layers = (layer for layer in model.config.layers.iterate_layers() if layer.name in targets)
    return losses | {layer.name: layer.compute_loss(scores, targets[layer.name]) for layer in layers}


def compute_crf_loss(chart: Chart, forests: Forests) -> tuple[Tensor, Tensor]:
    """Compute log Z(all trees) - log Z(gold forest).

    Args:
        chart: The scores.
        forests: The gold forests.

    Returns:
        The summed loss, and each span's posterior in the gold forest, [forest, start, end], which has no gradient.
    """
    # Both distributions are one batch, so that a GPU computes them concurrently.
    spans = torch.cat([chart.spans, chart.gold_spans.where(forests.spans, -torch.inf)])
    arcs = None if chart.arcs is None else torch.cat([chart.arcs, chart.arcs + forests.arcs])
    crf = _build_crf(spans, arcs, forests.lengths * 2, arc_mask=forests.possible_arcs.repeat(2, 1, 1))
    all_trees, forest = crf.log_partition.chunk(2)
    return (all_trees - forest).sum(), _to_part_list(crf.marginals)[0].detach()[len(forests.lengths) :]


def compute_margin_loss(chart: Chart, forests: Forests, samples: int | None = None) -> tuple[Tensor, Tensor]:
    """Compute the hinge loss between the best tree, with its mean Hamming cost added, and the forest's mean score.

    Score and cost are both linear in a tree's parts, so only the mean of the forest's indicators is needed.

    Args:
        chart: The scores.
        forests: The gold forests.
        samples: The number of sampled trees to average, as in the paper. None uses the exact mean.

    Returns:
        The summed loss, and the forest's mean span indicators, [forest, start, end].
    """
    zeros = torch.zeros_like(chart.spans)
    priors = None if chart.arcs is None else zeros + forests.arcs
    forest = _build_crf(zeros, priors, forests.lengths, span_mask=forests.spans, arc_mask=forests.possible_arcs)
    spans, *arcs = (
        [part.mean(0) for part in _to_part_list(forest.sample(samples))] if samples else _to_part_list(forest.marginals)
    )

    # A part costs the fraction of the forest's trees that lack it. A labelled chart already has its costs.
    cost_augmented_spans = chart.spans if chart.is_labelled else chart.spans + 1 - spans
    cost_augmented_arcs, gold = None, (chart.gold_spans * spans).sum((1, 2))
    if chart.arcs is not None:
        cost_augmented_arcs, gold = chart.arcs + 1 - arcs[0], gold + (chart.arcs * arcs[0]).sum((1, 2))
    crf = _build_crf(cost_augmented_spans, cost_augmented_arcs, forests.lengths, arc_mask=forests.possible_arcs)
    return (crf.max - gold).relu().sum(), spans


def _build_labelled_chart(scores: NetworkScores[Tensor], forests: Forests, gold: Rows, loss: LossName) -> Chart:
    """Reduce each span's label scores to one. In the hinge loss, a wrong label costs 1 (Stern et al. 2017)."""
    ends = np.arange(gold.shape[1])
    is_span = (ends[:, None] < ends) & (ends <= np.array(forests.lengths)[:, None, None])
    cells = np.argwhere(is_span)
    logits = scores.classify("labels", np.column_stack([np.take(forests.sentences, cells[:, 0]), cells[:, 1:]]))
    gold_labels = copy_to_device(gold[is_span][:, None], logits.device)
    if loss == "crf":
        span_scores = logits.logsumexp(1)
    else:
        span_scores = (logits + torch.ones_like(logits).scatter_(1, gold_labels, 0.0)).max(1).values
    indices = copy_to_device(np.flatnonzero(is_span), logits.device)
    spans, gold_spans = (
        logits.new_zeros(gold.size).index_copy(0, indices, values).view(gold.shape)
        for values in (span_scores, logits.gather(1, gold_labels)[:, 0])
    )
    return Chart(spans, gold_spans, is_labelled=True)


def _build_crf(
    spans: Tensor, arcs: Tensor | None, lengths: list[int], *, arc_mask: Tensor, span_mask: Tensor | None = None
) -> SpanCRF | LexicalizedCRF:
    """Validation would wait for the GPU. Invalid scores give a loss that is not finite, which the trainer detects."""
    if arcs is None:
        return SpanCRF(spans, lengths, span_mask=span_mask, validate=False)
    return LexicalizedCRF(spans, arcs, lengths, span_mask=span_mask, arc_mask=arc_mask, validate=False)


def _to_part_list(parts: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [parts] if isinstance(parts, Tensor) else list(parts)
