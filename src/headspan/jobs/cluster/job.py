"""A parsing job, and the fingerprint by which a worker or a resumed run checks that it would give the same output."""

import os
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Self

from headspan.files import PathName, compute_files_checksum, list_visible_names
from headspan.heads import LABEL_MAPS
from headspan.jobs.options import ParseOptions
from headspan.models.catalog import is_model, list_installed_models, resolve_model_directory
from headspan.models.config import ModelConfig, read_config
from headspan.parsing.loading import list_head_source_names

_UNFINGERPRINTED_OPTIONS = ("threads", "is_format_inferred", "device", "precision")  # see `ParseJob.runtime`
_MODEL_SUFFIXES = (".json", ".onnx", ".safetensors")
_TRAINING_FILES = ("run.json", "checkpoint.safetensors")
_DISPLAY_NAMES = {"headspan": "version of headspan", "model": "model", "output_format": "--format"}


@dataclass(frozen=True)
class ParseJob:
    """The options of a run, with a fingerprint of everything that determines its output.

    The client loads no model, so `runtime` is None until the first worker reports it. All others must then have it.
    """

    options: ParseOptions
    fingerprint: tuple[tuple[str, object], ...]
    runtime: str | None = field(default=None, compare=False)

    @classmethod
    def from_options(cls, options: ParseOptions) -> Self:
        """Create the job. Paths become absolute for the workers, and enter the fingerprint by their content."""
        options = replace(
            options,
            model=_resolve_local_path(options.model, list_installed_models()) or options.model,
            heads=_resolve_local_path(options.heads, list_head_source_names()) or options.heads,
            label_map=_resolve_local_path(options.label_map, LABEL_MAPS.names) or options.label_map,
            threads=options.threads or 1,
        )
        settings = {name: value for name, value in asdict(options).items() if name not in _UNFINGERPRINTED_OPTIONS}
        settings |= {"headspan": version("headspan"), "model": resolve_model_directory(options.model)}
        if options.heads and is_model(options.heads):
            settings["heads"] = resolve_model_directory(options.heads)
        return cls(options, tuple((name, _hash_if_path(value)) for name, value in settings.items()))

    @property
    def model_config(self) -> ModelConfig:
        """The model's configuration. The client does not load the model itself."""
        return read_config(resolve_model_directory(self.options.model))

    def find_difference(self, fingerprint: Mapping[str, object]) -> str | None:
        """Return the name of the first entry that differs in `fingerprint`. An absent option has its default."""
        other = {**asdict(ParseOptions()), **fingerprint}
        name = next((name for name, value in self.fingerprint if other.get(name) != value), None)
        return name and _DISPLAY_NAMES.get(name, f"--{name.replace('_', '-')}")


def _resolve_local_path(name: PathName | None, bundled: Collection[str]) -> Path | None:
    return Path(name).absolute() if name and name not in bundled and Path(name).exists() else None


def _hash_if_path(value: object) -> object:
    if not isinstance(value, os.PathLike):
        return value
    path = Path(value)
    return compute_files_checksum(_list_model_files(path) if path.is_dir() else [path])


def _list_model_files(directory: Path) -> list[Path]:
    files = (directory / name for name in sorted(list_visible_names(directory)) if name not in _TRAINING_FILES)
    return [file for file in files if file.suffix in _MODEL_SUFFIXES]
