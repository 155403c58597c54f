"""The named models: bundled in the wheel, installed as packages, or on the Hugging Face hub."""

import os
import tomllib
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from headspan.errors import ModelError
from headspan.files import PathName
from headspan.models.config import CONFIG_FILE

ENTRY_POINT_GROUP = "headspan_models"
"""An entry point of this group has a model's name, and points to the Python package that is its directory."""

_BUNDLED_DIRECTORY = Path(__file__).parent.parent / "bundled"
_HUB_PREFIX = "hf:"


class CatalogEntry(NamedTuple):
    """The metadata of a named model. If it is installed, `directory` is set; otherwise `install` is the command."""

    summary: str
    licence: str
    directory: Path | None = None
    megabytes: float | None = None
    install: str | None = None


@cache
def load_catalog() -> dict[str, CatalogEntry]:
    """Return every installed or installable model by name. No package is imported, or can replace a bundled model."""
    catalog_data = tomllib.loads((_BUNDLED_DIRECTORY / "catalog.toml").read_text("utf-8"))
    entries = {name: CatalogEntry(**fields) for name, fields in catalog_data.items()}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        if entry_point.dist and (spec := find_spec(entry_point.module)) and spec.origin:
            metadata = entry_point.dist.metadata.json
            licence = metadata.get("license_expression") or metadata.get("license") or "not stated"
            entries[entry_point.name] = CatalogEntry(
                str(metadata.get("summary", "")), str(licence), Path(spec.origin).parent
            )
    bundled = (file.parent for file in _BUNDLED_DIRECTORY.glob(f"*/{CONFIG_FILE}"))
    return entries | {
        directory.name: CatalogEntry(**catalog_data[directory.name], directory=directory) for directory in bundled
    }


def list_installed_models() -> list[str]:
    """Return the sorted names of the bundled models and those of installed packages."""
    return sorted(name for name, entry in load_catalog().items() if entry.directory)


def get_cache_directory() -> Path:
    """Return the directory for data that is slow to compute from a model. `HEADSPAN_CACHE` overrides it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("HEADSPAN_CACHE") or user_cache_path("headspan"))


def is_on_hub(model: PathName) -> bool:
    """Return whether `model` is a string that starts with `hf:`."""
    return isinstance(model, str) and model.startswith(_HUB_PREFIX)


def is_model(name: PathName) -> bool:
    """Return whether `name` is in the catalog, is on the hub, or is a directory with a `config.json`."""
    return name in load_catalog() or is_on_hub(name) or Path(name, CONFIG_FILE).exists()


def resolve_model_directory(model: PathName) -> Path:
    """Resolve a model's name to its directory. Only a name that starts with `hf:` is downloaded.

    Args:
        model: An installed model's name, a directory, or `hf:owner/name[@revision]`. An installed model takes
            precedence over a directory of the same name, unless the path starts with `./`.

    Returns:
        The directory.

    Raises:
        ModelError: If the model does not exist, is not installed, or can't be downloaded.
    """
    entry = load_catalog().get(model) if isinstance(model, str) else None
    if entry and entry.directory:
        return entry.directory
    if is_on_hub(model):
        from headspan.models.hub import fetch_model

        return fetch_model(str(model).removeprefix(_HUB_PREFIX))
    if Path(model).is_dir():
        return Path(model)
    if entry:
        raise ModelError(f"the model {model} is not installed: run `{entry.install}`")
    raise ModelError(
        f"{model}: no such model directory; the installed models are {', '.join(list_installed_models())}, "
        f"and one on the Hugging Face hub is named {_HUB_PREFIX}owner/name"
    )
