"""The Berkeley Neural Parser's network (Kitaev & Klein 2018; Kitaev, Cao & Klein 2019), which Qi et al. train.

Its self-attention is partitioned: half of each vector is content and half is position, and no weight mixes the two.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from headspan.layers import Scorer
from headspan.models.network import Network, to_fenceposts
from headspan.models.operations import Dropout, compute_attention

_ATTENTION_HEADS = 8
_MAX_POSITIONS = 512  # later positions share the last embedding


class _PartitionedLinear(nn.Module):
    """A separate linear map for content and for position: [..., 2, input_size] to [..., 2, size]."""

    def __init__(self, input_size: int, size: int, *, bias: bool = True) -> None:
        super().__init__()
        self.content, self.position = (nn.Linear(input_size, size, bias=bias) for _ in range(2))

    def forward(self, halves: Tensor) -> Tensor:
        content, position = halves.unbind(-2)
        return torch.stack([self.content(content), self.position(position)], -2)


class PartitionedLayer(nn.Module):
    """A Transformer layer in which content and position interact only in the attention weights and the layer norms."""

    def __init__(self, half_size: int, dropout: float) -> None:
        super().__init__()
        self.queries_keys_values = _PartitionedLinear(half_size, 3 * half_size // 2, bias=False)
        self.attention_output = _PartitionedLinear(half_size // 2, half_size, bias=False)
        self.feed_forward = nn.Sequential(
            _PartitionedLinear(half_size, 2 * half_size),
            nn.ReLU(),
            Dropout(dropout / 2),
            _PartitionedLinear(2 * half_size, half_size),
        )
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm([2, half_size]), nn.LayerNorm([2, half_size])
        self.dropout = Dropout(dropout)

    def forward(self, halves: Tensor, word_mask: Tensor) -> Tensor:
        """Apply self-attention and the feed-forward network.

        Args:
            halves: [batch, word, 2, half_size], the content and position vectors.
            word_mask: [batch, word], False for padding.

        Returns:
            The new vectors, with the shape of `halves`.
        """
        # [batch, word, half, role, head, size] to three of [batch, head, word, both halves]
        projections = self.queries_keys_values(halves).unflatten(-1, (3, _ATTENTION_HEADS, -1))
        query, key, value = projections.permute(3, 0, 4, 1, 2, 5).flatten(-2)
        dropout = self.dropout.p * self.training
        attended = compute_attention(query, key, value, word_mask[:, None, None], query.shape[-1] ** -0.5, dropout)
        attended = attended.unflatten(-1, (2, -1)).permute(0, 2, 3, 1, 4).flatten(-2)
        halves = self.attention_norm(halves + self.dropout(self.attention_output(attended)))
        output: Tensor = self.feed_forward_norm(halves + self.dropout(self.feed_forward(halves)))
        return output


class BerkeleyNetwork(Network):
    """A labelled chart: a span has a score for each label chain and each `@X`, and no unlabelled score."""

    def add_architecture_modules(self) -> None:
        sizes, half_size = self.sizes, self.sizes.attention_size // 2
        self.word_size, self.fencepost_size = sizes.attention_size, sizes.label_size
        self.content = nn.Sequential(nn.Linear(self.encoder.size, half_size, bias=False), Dropout(sizes.dropout))
        self.positions = nn.Embedding(_MAX_POSITIONS, half_size)
        self.input_norm = nn.LayerNorm([2, half_size])
        self.layers = nn.ModuleList(PartitionedLayer(half_size, sizes.dropout) for _ in range(sizes.attention_layers))
        self.span_input = nn.Linear(self.word_size, self.fencepost_size, bias=False)

    def make_scorer(self, name: str, scorer: Scorer) -> nn.Module:
        hidden, class_count = self.sizes.label_size, len(scorer.classes)
        if name == "labels":
            return _SpanClassifier(*_build_classifier(hidden, class_count - 1))
        if scorer.kind == "word_classes":
            return _Tagger(nn.Linear(self.word_size, hidden), _build_classifier(hidden, class_count))
        return super().make_scorer(name, scorer)

    def score_words(self, words: Tensor, word_mask: Tensor) -> dict[str, Tensor]:
        content = self.content(words).float()
        positions = self.positions(torch.arange(words.shape[1], device=words.device).clamp(max=_MAX_POSITIONS - 1))
        halves = self.input_norm(torch.stack([content, positions.expand_as(content)], -2))
        for layer in self.layers:
            halves = layer(halves, word_mask)
        vectors = halves.flatten(-2)
        # A span is the difference of its fenceposts, so its first linear map can be taken before the subtraction.
        return self.compute_tables(
            vectors, self.span_input(to_fenceposts(vectors[..., 0::2], vectors[..., 1::2])).float()
        )


class _SpanClassifier(nn.Sequential):
    """Scores the labels of spans. The first label is the empty one, which has no weights and always scores 0."""

    class_axes: ClassVar = {"2.weight": 0, "2.bias": 0}

    def __init__(self, norm: nn.Module, *modules: nn.Module) -> None:
        super().__init__(norm, *modules)
        self.bias = nn.Parameter(torch.zeros_like(norm.get_parameter("bias")))

    def forward(self, fenceposts: Tensor, starts: Tensor, ends: Tensor) -> Tensor:  # type: ignore[override]
        hidden = fenceposts.index_select(0, ends) - fenceposts.index_select(0, starts) + self.bias
        return nn.functional.pad(super().forward(hidden), (1, 0))  # type: ignore[no-untyped-call]


class _Tagger(nn.Sequential):
    class_axes: ClassVar = {"1.2.weight": 0, "1.2.bias": 0}


def _build_classifier(size: int, class_count: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(size), nn.ReLU(), nn.Linear(size, class_count))
