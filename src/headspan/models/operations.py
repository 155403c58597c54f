"""Dropout and attention, optimized for training on a CPU."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

_VECTOR_WIDTH = 32


class Dropout(nn.Dropout):
    """Dropout that draws its mask faster on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        return apply_dropout(input, self.p) if self.training else input


def apply_dropout(input: Tensor, probability: float) -> Tensor:
    """Apply dropout with 16 random bits per element. On a CPU, PyTorch's dropout is dominated by random generation.

    Args:
        input: A tensor of any shape.
        probability: The probability of zeroing an element.

    Returns:
        A tensor like `input`, with the remaining elements scaled by 1 / (1 - probability).
    """
    if not 0 < probability < 1 or input.device.type != "cpu":
        return nn.functional.dropout(input, probability)
    bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    last_dropped = max(int(probability * 2**16) - 1, 0) - 2**15
    keep = bits[: input.numel()].view(input.shape).clamp_(last_dropped, last_dropped + 1).sub_(last_dropped)
    return input * keep.to(input.dtype).mul_(1 / (1 - probability))


def to_bfloat16(vectors: Tensor) -> Tensor:
    """Cast `vectors` to bfloat16 under CPU autocast. Otherwise, each layer that reads them would repeat the cast."""
    is_autocast = vectors.device.type == "cpu" and torch.is_autocast_enabled("cpu")
    return vectors.bfloat16() if is_autocast and torch.get_autocast_dtype("cpu") == torch.bfloat16 else vectors


def exclude_cudnn_attention(device: torch.device) -> AbstractContextManager[object]:
    """Return a context in which attention on `device` does not use cuDNN.

    cuDNN builds an execution plan for each new shape, and few batches share a shape.
    """
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends) if device.type == "cuda" else nullcontext()


def compute_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, dropout: float
) -> Tensor:
    """Compute scaled dot-product attention.

    In training on a CPU, PyTorch's implementation is several times slower: with dropout it upcasts to float32, and
    without dropout its backward pass is tuned for long sequences.

    Args:
        query: [batch, head, position, size].
        key: [batch, head, position, size].
        value: [batch, head, position, size].
        mask: Broadcasts to [batch, head, query, key], and is true for the keys that a query may attend to.
        scale: The factor for the dot products.
        dropout: The dropout probability of the attention weights.

    Returns:
        [batch, head, position, size].
    """
    if mask is None and torch.onnx.is_in_onnx_export():  # PyTorch scales both factors, which no runtime fuses
        return (query @ key.transpose(-1, -2) * scale).softmax(-1) @ value
    if not (dropout or query.requires_grad) or query.device.type != "cpu":
        return nn.functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)
    scores = query @ key.contiguous().mT
    bias = torch.zeros(()) if mask is None else torch.where(mask, 0.0, torch.finfo(scores.dtype).min / 2)
    scores = torch.add(bias.to(scores.dtype), scores, alpha=scale)
    if scores.shape[-1] >= _VECTOR_WIDTH:
        weights = scores.softmax(-1)
    else:  # softmax is not vectorized along a last axis this short
        weights = scores.movedim(-1, 0).contiguous().softmax(0).movedim(0, -1).contiguous()
    return apply_dropout(weights, dropout) @ value
