"""Int8 matrix products for frozen linear layers, which dominate the CPU time of training an adapter.

Each row is quantized with a separate scale, in the forward and the backward pass (SwitchBack: Wortsman et al. 2023).
The few outlier channels stay in floating point (LLM.int8: Dettmers et al. 2022).
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from headspan.kernels.compiler import kernel

_OUTLIER_CHANNEL_COUNT = 7
_ZERO_POINT = 128


class FrozenInt8:
    """A linear layer's frozen weights, packed for int8 products."""

    def __init__(self, linear: nn.Linear) -> None:
        self._weight = linear.weight
        self._bias = linear.weight.new_zeros(linear.out_features) if linear.bias is None else linear.bias
        self._forward, self._backward = _PackedMatrix(linear.weight), _PackedMatrix(linear.weight.T)

    def __call__(self, rows: Tensor, low_rank: Tensor, up: Tensor) -> Tensor:
        """Compute `linear(rows) + low_rank @ up.T`. The bias and the outlier channels join the second product.

        Args:
            rows: [row, input], the layer's input.
            low_rank: [row, rank], the input after LoRA's down-projection.
            up: [output, rank], LoRA's up-projection.

        Returns:
            [row, output], with the dtype of `low_rank`.
        """
        outliers = (
            rows.detach()[:: len(rows) // 64 + 1].abs().amax(0).topk(min(_OUTLIER_CHANNEL_COUNT, rows.shape[1])).indices
        )
        float_inputs = nn.functional.pad(rows.detach()[:, outliers], (0, 1), value=1.0).to(low_rank.dtype)
        weights = torch.cat([up, self._weight[:, outliers], self._bias[:, None]], 1).to(low_rank.dtype)
        product: Tensor = _FrozenInt8Product.apply(rows, outliers, low_rank.dtype, self._forward, self._backward)  # type: ignore[no-untyped-call]
        return product.addmm_(torch.cat([low_rank, float_inputs], 1), weights.T)


class _PackedMatrix:
    """Weights as [output, input], packed for oneDNN."""

    def __init__(self, weight: Tensor) -> None:
        # Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which full-range weights would overflow.
        max_value = 127 if torch.cpu.get_capabilities().get("avx512_vnni") else 63
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / max_value
        rounded = (weight / self._scales[:, None]).round().to(torch.int8).contiguous()
        self._packed, self._zeros = torch.ops.onednn.qlinear_prepack(rounded, None), torch.zeros(len(weight)).long()

    def multiply(self, rows: Tensor, dtype: torch.dtype, skipped_channels: Tensor | None = None) -> Tensor:
        """Return `rows @ weight.T` as [row, output], treating the input channels in `skipped_channels` as zero."""
        channel_mask = np.ones(rows.shape[1], np.float32)
        channel_mask[[] if skipped_channels is None else skipped_channels.numpy()] = 0
        quantized, scales = map(
            torch.from_numpy, _quantize_rows(rows.float().contiguous().numpy(force=True), channel_mask)
        )
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            quantized, 1.0, _ZERO_POINT, self._packed, self._scales, self._zeros, None, 1.0, 0, dtype, "none", [], ""
        )
        return product.mul_(scales.to(dtype))


class _FrozenInt8Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        rows: Tensor,
        skipped_channels: Tensor,
        dtype: torch.dtype,
        forward: _PackedMatrix,
        backward: _PackedMatrix,
    ) -> Tensor:
        context.matrix = backward
        return forward.multiply(rows, dtype, skipped_channels)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return context.matrix.multiply(gradient, gradient.dtype), None, None, None, None


@kernel
def _quantize_rows(
    rows: NDArray[np.float32], channel_mask: NDArray[np.float32]
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Return `rows` as uint8 [row, channel], and their scales [row, 1]. `channel_mask` zeroes skipped channels."""
    quantized, scales = np.empty(rows.shape, np.uint8), np.empty((len(rows), 1), np.float32)
    masked = np.empty(rows.shape[1], np.float32)
    bits = masked.view(np.int32)  # integer order equals magnitude order, and an integer maximum vectorizes
    for index in range(len(rows)):
        row, output_row, max_bits = rows[index], quantized[index], np.int32(0)
        for channel in range(len(row)):
            masked[channel] = row[channel] * channel_mask[channel]
        for channel in range(len(row)):
            max_bits = max(max_bits, np.int32(bits[channel] & np.int32(0x7FFFFFFF)))
        scales[index, 0] = max(np.int32(max_bits).view(np.float32) / np.float32(127), np.float32(1e-30))
        factor = np.float32(1) / scales[index, 0]
        for channel in range(len(row)):
            output_row[channel] = np.uint8(np.int32(masked[channel] * factor + np.float32(_ZERO_POINT + 0.5)))
    return quantized, scales
