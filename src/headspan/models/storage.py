"""Loading and saving a network's weights: all of them, or only those of an adapter and the scorers."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from headspan.errors import ModelError, wrap_load_errors
from headspan.files import write_text
from headspan.migrations import migrate_weight_names
from headspan.models.adapters import resolve_encoder_directory
from headspan.models.berkeley import BerkeleyNetwork
from headspan.models.config import (
    CONFIG_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    ModelConfig,
    replace_model_atomically,
    write_config,
)
from headspan.models.dequantization import load_dequantized_weights
from headspan.models.encoders import Encoder
from headspan.models.lora import add_adapter, merge_adapter
from headspan.models.network import Network
from headspan.models.subwords import Subwords
from headspan.models.weights import SMOOTHING_PREFIX, save_weights, verify_files


def build_network(encoder: Encoder, config: ModelConfig) -> Network:
    """Build a network with newly initialized scorers.

    Args:
        encoder: The encoder. If `config.adapter` is set, a new adapter is added to it in place.
        config: The model's configuration.

    Returns:
        The network.
    """
    if config.adapter:
        add_adapter(encoder, config.adapter)
    return (BerkeleyNetwork if config.network.architecture == "berkeley" else Network)(encoder, config)


def load_network(directory: Path, config: ModelConfig, *, merge: bool = True) -> Network:
    """Load a stored network. The int8 weights of an exported model are converted to float32.

    Args:
        directory: The model directory.
        config: The model's configuration.
        merge: Merge an adapter into the encoder. Inference is then faster, but the adapter can't be trained or saved.

    Returns:
        The network, on the CPU.

    Raises:
        ModelError: If a file or an adapter's encoder is missing or corrupt.
    """
    verify_files(directory, config)
    pretrained = config.adapter and resolve_encoder_directory(config.adapter)
    with torch.random.fork_rng(devices=[]), wrap_load_errors(directory / CONFIG_FILE):  # preserves the RNG state
        encoder = (
            Encoder.from_directory(pretrained, config.encoder) if pretrained else Encoder.from_config(config.encoder)
        )
        network = build_network(encoder, config)
    dequantized = {} if config.has_float_weights else load_dequantized_weights(directory, config)
    with wrap_load_errors(directory / WEIGHTS_FILE) as file:
        weights = {name: torch.tensor(array) for name, array in dequantized.items()}
        load_trained_weights(network, weights or migrate_weight_names(load_file(file)))
    if config.adapter and merge:
        merge_adapter(encoder)
    return network


def save_model(directory: Path, config: ModelConfig, subwords: Subwords, network: Network) -> None:
    """Save a trained model, replacing the one in a directory.

    Args:
        directory: The model directory, which must exist.
        config: The model's configuration.
        subwords: The subword tokenizer.
        network: The network. If it has an adapter, its trained weights are stored as float16.

    Raises:
        ModelError: If the adapter has been merged into the encoder.
        FileError: If `directory` can't be written.
    """
    weights = get_trained_weights(network)
    if config.adapter:
        if any(name.startswith("encoder.") and ".lora_" not in name for name in weights):
            raise ModelError(
                "this model's adapter is merged into its encoder, so it can't be saved: copy its directory"
            )
        weights = {name: weight.half() for name, weight in weights.items()}
    with replace_model_atomically(directory) as staging_directory:
        save_weights(
            {name: weight.numpy(force=True) for name, weight in weights.items()}, staging_directory / WEIGHTS_FILE
        )
        write_text(staging_directory / TOKENIZER_FILE, subwords.tokenizer_json)
        write_config(staging_directory, config)


def get_trained_weights(network: Network) -> dict[str, Tensor]:
    """Return the detached weights of `network` by name, without those of a frozen encoder."""
    is_frozen = not network.encoder.piece_embeddings.weight.requires_grad
    weights = network.state_dict(keep_vars=True)
    return {name: weight.detach() for name, weight in weights.items() if weight.requires_grad or not is_frozen}


def load_trained_weights(network: Network, stored: Mapping[str, Tensor]) -> None:
    """Copy stored weights into a network.

    Args:
        network: The network, which is modified in place.
        stored: The weights by name. Smoothing factors are ignored.

    Raises:
        ValueError: If a weight is missing or unexpected.
        RuntimeError: If a weight has the wrong shape.
    """
    weights = {name: weight for name, weight in stored.items() if not name.startswith(SMOOTHING_PREFIX)}
    if mismatched := sorted(weights.keys() ^ get_trained_weights(network).keys()):
        raise ValueError(f"the weight {mismatched[0]} is {'unexpected' if mismatched[0] in weights else 'missing'}")
    network.load_state_dict(weights, strict=False)
