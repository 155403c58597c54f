"""Average the weights of successive training stages.

This retains what a later stage learned, and overfits its treebanks less (WiSE-FT: Wortsman et al. 2022).
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from headspan.models.config import TOKENIZER_FILE, WEIGHTS_FILE, ModelConfig, read_config, write_config
from headspan.models.weights import SMOOTHING_PREFIX, Weights, save_weights


def average_models(models: list[Path], out: Path) -> None:
    """Write a model with the mean weights and the last model's settings. It has no ONNX graphs.

    Args:
        models: The directories of the stages, earliest first.
        out: The output directory.

    Raises:
        SystemExit: If the last model lacks a scorer or class of an earlier one.
    """
    last_config, last_weights = read_config(models[-1]), load_file(models[-1] / WEIGHTS_FILE)
    weights = [*(_load_aligned_weights(model, last_config, last_weights) for model in models[:-1]), last_weights]
    means = {
        name: np.mean([stage[name] for stage in weights], axis=0, dtype=np.float32).astype(weight.dtype)
        for name, weight in weights[-1].items()
        if not name.startswith(SMOOTHING_PREFIX)
    }
    out.mkdir(parents=True, exist_ok=True)
    save_weights(means, out / WEIGHTS_FILE)
    shutil.copy(models[-1] / TOKENIZER_FILE, out)
    write_config(out, last_config.model_copy(update={"runtime": "torch", "graphs": {}, "checksums": {}}))


def _load_aligned_weights(model: Path, last_config: ModelConfig, last_weights: Weights) -> Weights:
    """Load the weights of `model`, taking those of classes that were added later from `last_weights`."""
    weights = load_file(model / WEIGHTS_FILE)
    scorers, last_scorers = read_config(model).layers.scorers, last_config.layers.scorers
    if scorers.keys() != last_scorers.keys() or any(
        not {*scorers[name].classes} <= {*last_scorers[name].classes} for name in scorers
    ):
        raise SystemExit("these models have different labels, so their weights don't correspond")
    for name, last_weight in last_weights.items():
        if name in weights and (weight := weights[name]).shape != last_weight.shape:
            scorer, (axis,) = name.partition(".")[0], np.flatnonzero(np.not_equal(weight.shape, last_weight.shape))
            # Indices are negative, because the first class may have no weights.
            classes = last_scorers[scorer].classes
            indices = [classes.index(label) - len(classes) for label in scorers[scorer].classes[-weight.shape[axis] :]]
            weights[name] = last_weight.copy()
            weights[name].swapaxes(0, axis)[indices] = weight.swapaxes(0, axis)
    return weights


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "models", type=Path, nargs="+", help="the directories of trained models, earliest first"
    )
    argument_parser.add_argument("--out", type=Path, required=True)
    average_models(**vars(argument_parser.parse_args()))
