"""Locating an adapter's pretrained encoder, and merging the two into int8 weights without PyTorch."""

import hashlib
import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from headspan.errors import FileError, ModelError, summarize_exception, wrap_load_errors
from headspan.files import compute_files_checksum
from headspan.migrations import migrate_weight_names
from headspan.models import hub
from headspan.models.catalog import get_cache_directory
from headspan.models.config import (
    CHECKSUM_PREFIX,
    CONFIG_FILE,
    ENCODER_PATH_FILE,
    WEIGHTS_FILE,
    AdapterConfig,
    ModelConfig,
)
from headspan.models.weights import Weights, quantize_weights, save_weights

logger = logging.getLogger(__name__)

_LORA_ALPHA = 32  # updates are scaled by alpha / rank, so one learning rate suits all ranks
_ENCODER_PREFIX = "encoder.model."


def create_adapter_config(encoder: str, revision: str | None, rank: int, frozen_layers: int) -> AdapterConfig:
    """Configure an adapter that is pinned to the current weights of an encoder.

    Args:
        encoder: A name on the Hugging Face hub, or a directory.
        revision: A branch, tag or commit on the hub, or a directory's checksum. The default is the current one.
        rank: The rank of the LoRA updates.
        frozen_layers: The number of lowest layers that get no update.

    Returns:
        The configuration.

    Raises:
        ModelError: If the encoder can't be found or downloaded.
    """
    if Path(encoder).is_dir():
        encoder, revision = str(Path(encoder).resolve()), revision or _hash_weight_files(Path(encoder))
    else:
        revision = hub.fetch_file(encoder, CONFIG_FILE, revision).parent.name
    adapter = AdapterConfig(
        encoder=encoder, revision=revision, rank=rank, alpha=_LORA_ALPHA, frozen_layers=frozen_layers
    )
    resolve_encoder_directory(adapter)  # fail before training if the model could not be loaded afterwards
    return adapter


def resolve_encoder_directory(adapter: AdapterConfig, file: str = WEIGHTS_FILE) -> Path:
    """Find the encoder that an adapter was trained on, at the pinned revision.

    Args:
        adapter: The adapter's configuration.
        file: The file to download if the encoder is on the hub.

    Returns:
        The encoder's directory.

    Raises:
        ModelError: If the encoder is missing, can't be downloaded, or has other weights.
    """
    try:
        if not adapter.is_local:
            return hub.fetch_file(adapter.encoder, file, adapter.revision).parent
        if not (directory := Path(adapter.encoder)).is_dir():
            raise ModelError(
                f"{directory}: no such directory; write the encoder's path to the model's {ENCODER_PATH_FILE}"
            )
        if (actual := _hash_weight_files(directory)) != adapter.revision:
            raise ModelError(f"the weights in {directory} have the checksum {actual}, expected {adapter.revision}")
    except ModelError as error:
        raise ModelError(f"the model is an adapter, and needs its encoder: {error}") from error
    return directory


def load_cached_weights(directory: Path, config: ModelConfig) -> Weights:
    """Load the merged weights of an adapter's graphs from the user's cache, computing them on first use.

    The cached file is written atomically and verified on each load. A corrupt file is recomputed.

    Args:
        directory: The adapter's directory.
        config: The adapter's configuration.

    Returns:
        The weights, by the names that the graphs use.

    Raises:
        ModelError: If the encoder is missing or corrupt.
    """
    from filelock import FileLock

    assert config.adapter
    key = hashlib.sha256(repr((config.adapter.revision, config.checksums, config.graphs)).encode()).hexdigest()
    cache_directory = get_cache_directory() / "adapters" / key[:32]
    if weights := _read_cache(cache_directory / WEIGHTS_FILE):
        return weights
    with ExitStack() as stack:
        with suppress(OSError):  # an unwritable cache fails again below, where it is reported
            cache_directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(cache_directory.with_suffix(".lock")))
            if weights := _read_cache(cache_directory / WEIGHTS_FILE):  # written by another process
                return weights
            for stale_file in cache_directory.iterdir():
                stale_file.unlink()
        weights = compute_merged_weights(directory, config)
        try:
            save_weights(weights, cache_directory / WEIGHTS_FILE, {"checksum": _hash_weights(weights)})
        except (OSError, FileError) as error:
            logger.warning(
                "each start takes longer, as the cache can't be written (HEADSPAN_CACHE): %s",
                summarize_exception(error),
            )
    return weights


def compute_merged_weights(directory: Path, config: ModelConfig) -> Weights:
    """Add the LoRA updates to the encoder's weights, and quantize those and the scorers' weights to int8.

    Args:
        directory: The adapter's directory.
        config: The adapter's configuration.

    Returns:
        The weights, by the names that the graphs use.

    Raises:
        ModelError: If the encoder is missing or corrupt.
    """
    from headspan.reports.progress import ProgressLine

    assert config.adapter
    scale, encoder_directory = np.float32(config.adapter.scale), resolve_encoder_directory(config.adapter)
    adapter_weights = migrate_weight_names(load_file(directory / WEIGHTS_FILE))
    adapter_weights = {name: weight.astype(np.float32) for name, weight in adapter_weights.items()}
    names, progress = sorted({name for names in config.graphs.values() for name in names}), ProgressLine(None)
    with wrap_load_errors(encoder_directory), progress.show_bar(len(names)):
        # A stored name may have a prefix such as `bert.`, and a layer norm may use `gamma` and `beta`.
        encoder_index = {
            name.replace(".gamma", ".weight").replace(".beta", ".bias"): (file, key)
            for file in encoder_directory.glob("*.safetensors")
            for key in safe_open(file, "numpy").keys()  # noqa: SIM118
            for name in (key, key.partition(".")[2])
        }

        def read_merged_weight(name: str) -> NDArray[Any]:
            if name in adapter_weights:
                return adapter_weights[name]
            file, key = encoder_index[name.removeprefix(_ENCODER_PREFIX)]
            with safe_open(file, "numpy") as weights:  # closing the file releases the pages that were read
                weight: NDArray[np.float32] = weights.get_tensor(key).astype(np.float32, copy=False)
            if (lora_a_name := f"{name.removesuffix('.weight')}.lora_A") in adapter_weights:
                weight += (
                    scale * adapter_weights[lora_a_name.replace("lora_A", "lora_B")] @ adapter_weights[lora_a_name]
                )
            return weight

        merged: Weights = {}
        for index, name in enumerate(names):
            progress.update(index, f"Making the int8 encoder, which later runs reuse: {index / len(names):.0%}")
            merged |= quantize_weights([name], read_merged_weight, adapter_weights)
        return merged


def _read_cache(file: Path) -> Weights | None:
    with suppress(OSError, SafetensorError), safe_open(file, "numpy") as stored:
        weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if stored.metadata() == {"checksum": _hash_weights(weights)}:
            return weights
    return None


def _hash_weights(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name, weight in sorted(weights.items()):
        digest.update(f"{name}{weight.dtype}{weight.shape}".encode())
        digest.update(np.ascontiguousarray(weight).data)
    return digest.hexdigest()


def _hash_weight_files(directory: Path) -> str:
    return CHECKSUM_PREFIX + compute_files_checksum(sorted(directory.glob("*.safetensors")))
