"""Pruning an encoder's layers and feed-forward neurons, to initialize a smaller student."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from headspan.errors import UsageError
from headspan.models.encoders import Encoder


def keep_layers(encoder: Encoder, count: int) -> None:
    """Keep only the lowest layers. The highest are the most specific to pretraining (Sajjad et al. 2023).

    Args:
        encoder: The encoder, which is modified in place.
        count: The number of layers to keep.

    Raises:
        UsageError: If `count` exceeds the number of layers.
    """
    config, layers = encoder.model.config, encoder.layers
    if count > len(layers):
        raise UsageError(f"--encoder-layers can't be {count}, as the encoder has {len(layers)}")
    del layers[count:]
    config.num_hidden_layers = count
    if layer_types := getattr(config, "layer_types", None):
        config.layer_types = layer_types[:count]


@torch.no_grad()
def prune_neurons(encoder: Encoder, count: int, inputs: Iterable[Tensor]) -> None:
    """Keep the feed-forward neurons that contribute most to each layer's output.

    A neuron's importance is the standard deviation of its activation times the norm of its outgoing weights. The mean
    output of the removed neurons is added to the bias.

    Args:
        encoder: The encoder, which is modified in place.
        count: The number of neurons to keep in each layer.
        inputs: Sample piece ids, each of shape [1, piece].

    Raises:
        UsageError: If the encoder lacks BERT's layer structure, or `count` exceeds its feed-forward size.
    """
    try:
        pairs: list[tuple[Any, Any]] = [
            (layer.get_submodule("intermediate.dense"), layer.get_submodule("output.dense")) for layer in encoder.layers
        ]
    except AttributeError:
        raise UsageError("--feed-forward-size needs an encoder with BERT's layers, such as MiniLM or RoBERTa") from None
    if count > (size := encoder.model.config.intermediate_size):
        raise UsageError(f"--feed-forward-size can't be {count}, as the encoder has {size}")
    activations: dict[nn.Module, list[Tensor]] = {down: [] for _, down in pairs}
    with ExitStack() as hooks:
        for down in activations:
            hooks.enter_context(
                down.register_forward_pre_hook(lambda module, args: activations[module].append(args[0][0]))
            )
        for ids in inputs:
            encoder.eval()(ids, None)
    for up, down in pairs:
        deviations, means = torch.std_mean(torch.cat(activations[down]), 0)
        retained, dropped = (deviations * down.weight.norm(dim=0)).argsort(descending=True).tensor_split([count])
        down.bias.add_(down.weight[:, dropped] @ means[dropped])
        up.weight, up.bias, down.weight = map(
            nn.Parameter, (up.weight[retained], up.bias[retained], down.weight[:, retained])
        )
        up.out_features = down.in_features = count
    encoder.model.config.intermediate_size = count
