"""LoRA (Hu et al. 2022): a frozen encoder in which each linear layer learns an update of low rank."""

import torch
from torch import Tensor, nn

from headspan.models.config import AdapterConfig
from headspan.models.encoders import Encoder
from headspan.models.frozen_int8 import FrozenInt8


class LoRALinear(nn.Module):
    """A frozen linear layer plus the update `scale * lora_B @ lora_A`, initially zero. Rank 0 means no update."""

    def __init__(self, frozen: nn.Linear, rank: int, scale: float) -> None:
        super().__init__()
        self.frozen, self.scale, bound = frozen, scale, frozen.in_features**-0.5
        self.lora_A = nn.Parameter(torch.empty(rank, frozen.in_features).uniform_(-bound, bound), rank > 0)
        self.lora_B = nn.Parameter(torch.zeros(frozen.out_features, rank), rank > 0)
        self.int8: FrozenInt8 | None = None

    def forward(self, vectors: Tensor) -> Tensor:
        rows = vectors.flatten(0, -2)
        low_rank: Tensor = rows @ (self.scale * self.lora_A).T
        if self.int8 and self.training:
            updated = self.int8(rows, low_rank, self.lora_B)
        else:
            updated = torch.addmm(self.frozen(rows), low_rank, self.lora_B.T)
        return updated.view(*vectors.shape[:-1], -1)

    @torch.no_grad()
    def merge_weights(self) -> nn.Linear:
        """Add the update to the frozen layer's weight in place, and return that layer."""
        self.frozen.weight += self.scale * self.lora_B @ self.lora_A
        return self.frozen


def add_adapter(encoder: Encoder, adapter: AdapterConfig) -> None:
    """Freeze an encoder, and wrap each of its linear layers in a `LoRALinear`.

    Args:
        encoder: The encoder, which is modified in place.
        adapter: The rank and scale. The lowest `frozen_layers` layers get rank 0, so backpropagation stops above them.
    """
    unadapted_modules = set(encoder.layers[: adapter.frozen_layers].modules()) if adapter.frozen_layers else set()
    for name, layer in list(encoder.requires_grad_(False).named_modules()):
        if isinstance(layer, nn.Linear):
            encoder.set_submodule(
                name, LoRALinear(layer, 0 if layer in unadapted_modules else adapter.rank, adapter.scale)
            )


def train_in_int8(encoder: nn.Module) -> None:
    """Make the frozen layers of `encoder` use int8 products in training mode. Evaluation mode is unaffected."""
    for layer in encoder.modules():
        if isinstance(layer, LoRALinear):
            layer.int8 = FrozenInt8(layer.frozen)


def merge_adapter(encoder: nn.Module) -> None:
    """Add the updates to the weights of `encoder` in place, remove the `LoRALinear` wrappers, and unfreeze it."""
    for name, layer in list(encoder.named_modules()):
        if isinstance(layer, LoRALinear):
            encoder.set_submodule(name, layer.merge_weights())
    encoder.requires_grad_()
