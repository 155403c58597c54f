"""AdamW with one learning rate for the encoder and one for the scorers, each with linear warmup and decay."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler
from transformers import get_linear_schedule_with_warmup

from headspan.models.network import Network
from headspan.training.settings import Settings


def get_default_encoder_rate(width: int, *, is_adapter: bool) -> float:
    """Return the encoder's default peak learning rate. The paper's is for BERT; MiniLM and adapters need more.

    Args:
        width: The encoder's hidden size.
        is_adapter: Whether only an adapter is trained.

    Returns:
        The learning rate.
    """
    return 5e-4 if is_adapter else 2e-4 if width <= 512 else 5e-5


class Optimizer:
    """Updates a network's trainable weights.

    The piece embedding table can be half of an encoder's weights, and a batch uses few of its rows. So its gradient
    is sparse, and only those rows are updated.

    Args:
        network: The network, already on its device.
        settings: The learning rates, the warmup fraction and the clipping norm.
        total_steps: The length of the schedule.
    """

    def __init__(self, network: Network, settings: Settings, total_steps: int) -> None:
        self._settings, self._total_steps = settings, total_steps
        self._parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        table = network.encoder.piece_embeddings
        encoder = [
            weight for weight in network.encoder.parameters() if weight.requires_grad and weight is not table.weight
        ]
        scorers = [weight for name, weight in self._parameters.items() if not name.startswith("encoder.")]
        rate = settings.encoder_lr or get_default_encoder_rate(network.encoder.size, is_adapter=settings.lora_rank > 0)
        self.dense_weights = [*encoder, *scorers]
        self.sparse_weights = [table.weight] if table.weight.requires_grad else []
        groups = [{"params": encoder, "lr": rate}, {"params": scorers, "lr": settings.lr}]
        self._optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, weight_decay=0.0, fused=True)]
        if self.sparse_weights:
            table.sparse = True
            self._optimizers.append(torch.optim.SparseAdam([{"params": self.sparse_weights, "lr": rate}]))
        self._schedulers: list[LRScheduler] = []

    def clip_gradients(self) -> Tensor:
        """Scale the gradients in place so that their norm is at most `settings.clip`.

        Returns:
            The norm before clipping, as a scalar on the device.
        """
        gradients = []
        for weight in self._parameters.values():
            if (gradient := weight.grad) is not None:
                if gradient.is_sparse:
                    weight.grad = gradient.coalesce()
                    gradient = weight.grad.values()
                gradients.append(gradient)
        norm = nn.utils.get_total_norm(gradients)
        if not norm.is_cpu or norm > self._settings.clip:
            torch._foreach_mul_(gradients, (self._settings.clip / norm.double()).clamp(max=1).float())
        return norm

    def step(self, steps_done: int) -> None:
        """Update the weights and clear their gradients.

        Args:
            steps_done: The number of completed steps, which determines the learning rates.
        """
        if not self._schedulers or self._schedulers[0].last_epoch != steps_done + 1:
            self._schedulers = [self._create_scheduler(optimizer, steps_done) for optimizer in self._optimizers]
        for optimizer, scheduler in zip(self._optimizers, self._schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()

    def _create_scheduler(self, optimizer: torch.optim.Optimizer, steps_done: int) -> LRScheduler:
        """The schedule is shifted by one step, because its step 0 has a learning rate of 0."""
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])
        warmup_steps = round(self._settings.warmup * self._total_steps)
        scheduler: LRScheduler = get_linear_schedule_with_warmup(
            optimizer, warmup_steps + 1, self._total_steps + 1, last_epoch=steps_done
        )
        return scheduler

    def state_dict(self) -> dict[str, Tensor]:
        """Return Adam's step counts and moments, with keys of the form `<weight name>/<field>`."""
        return {
            f"{name}/{field}": torch.as_tensor(value)
            for optimizer in self._optimizers
            for name, weight in self._parameters.items()
            for field, value in optimizer.state.get(weight, {}).items()
        }

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """Restore the optimizer's state.

        Args:
            tensors: A result of `state_dict`, from any device.

        Raises:
            KeyError: A key names a weight that the network does not train.
        """
        states: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        for key, tensor in tensors.items():
            name, field = key.split("/")
            weight = self._parameters[name]
            # SparseAdam counts its steps in a plain integer.
            states[weight][field] = tensor.to(weight.device, copy=True) if tensor.is_floating_point() else int(tensor)
        for optimizer in self._optimizers:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            optimizer.state.update({weight: states[weight] for weight in weights if weight in states})
