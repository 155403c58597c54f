"""Descriptions of models, for `headspan info`, `headspan models` and model cards."""

from pathlib import Path

from headspan.models.catalog import load_catalog
from headspan.models.config import WEIGHTS_FILE, ModelConfig, read_config
from headspan.reports import Table


def describe_training(config: ModelConfig) -> dict[str, str]:
    """Return how the model of `config` was trained, as text by title. Empty values are omitted."""
    training = config.training
    fields = {
        "Encoder": training.get("encoder"),
        "Continued from": training.get("from_"),
        "Training trees": ", ".join(dict.fromkeys(training.get("train", []))),
        "Dependencies": ", ".join(dict.fromkeys(training.get("deps", []))),
        "Mode": config.summary,
        "Epochs": training.get("epochs"),
        "Finds heads": "yes" if config.finds_heads else "no",
        "Language": config.language and config.language.name.title(),
        "Tokenizer": config.tokenizer or "none: it needs tokens",
    }
    return {name: str(value) for name, value in fields.items() if value}


def describe_vocabularies(config: ModelConfig) -> dict[str, str]:
    """Return the classes of each layer in `config`, joined by spaces, by title."""
    titled = (pair for layer in config.layers.iterate_layers() for pair in layer.get_vocabularies().items())
    return {name: " ".join(items) for name, items in titled if items}


def describe_model(directory: Path) -> dict[str, Table]:
    """Describe a model for `headspan info`.

    Args:
        directory: The model directory.

    Returns:
        A table of properties and values, under the key `model`.

    Raises:
        HeadspanError: If the configuration can't be read.
    """
    config = read_config(directory)
    fields = {
        "Form": "exported" if config.runtime == "onnx" else "trained" + "; needs the torch extra" * (not config.graphs),
        "Size": f"{_measure_megabytes(directory):.1f} MB",
        **({"Adapter over": f"{config.adapter.encoder}, which is not in that size"} if config.adapter else {}),
        "Format version": str(config.format_version),
        **describe_training(config),
        **describe_vocabularies(config),
        "Made with": ", ".join(f"{package} {version}" for package, version in config.versions.items()),
    }
    return {"model": Table(["Property", "Value"], list(fields.items()))}


def describe_catalog() -> Table:
    """Return a table with the installation state, size, licence and summary of each named model."""
    rows = [
        (
            name,
            "installed" if entry.directory else f"{entry.install}",
            _measure_megabytes(entry.directory) if entry.directory else entry.megabytes or "",
            entry.licence,
            entry.summary,
        )
        for name, entry in load_catalog().items()
    ]
    return Table(["Model", "State", "MB", "Licence", "Summary"], rows)


def _measure_megabytes(directory: Path) -> float:
    files = [file for file in directory.iterdir() if file.suffix in (".onnx", ".json") or file.name == WEIGHTS_FILE]
    return round(sum(file.stat().st_size for file in files) / 1e6, 1)
