"""The settings and vocabularies that a run inherits from the source model that `--from` names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headspan.binarization import MODES
from headspan.errors import UsageError
from headspan.layers import Layers
from headspan.models import ModelConfig, read_config
from headspan.models.catalog import resolve_model_directory
from headspan.models.config import NetworkConfig
from headspan.parsing.loading import list_head_source_names
from headspan.training.settings import Settings, format_flag, get_architecture_defaults, get_default_settings
from headspan.trees import get_category

_FINE_TUNING_DEFAULTS = {"batch_size": 500}
_HEAD_CHOICE_PRIORS = ("content_prior", "phrase_prior")


def read_source_model(model: str) -> tuple[Path, ModelConfig]:
    """Locate the model that a run continues from.

    Args:
        model: The value of `--from`.

    Returns:
        The model's directory and configuration.

    Raises:
        ModelError: If the model is missing, or its configuration is invalid.
    """
    config = read_config(directory := resolve_model_directory(model))
    return directory, config


def inherit_settings(settings: Settings) -> Settings:
    """Use the source model's settings as the defaults of a run.

    Args:
        settings: The user's settings.

    Returns:
        The complete settings, or `settings` itself if `from_` is None.

    Raises:
        UsageError: If a setting is incompatible with the source model, or `out` is its directory.
    """
    if not (model := settings.from_):
        return settings
    directory, source = read_source_model(model)
    overrides = settings.model_dump(include=settings.model_fields_set)
    settings = Settings(**get_default_settings() | _get_inherited_settings(model, source, overrides) | overrides)
    if directory.resolve() == Path(settings.out).resolve():
        raise UsageError(f"--out would replace {model}, which the run starts from: choose another directory")
    for name, value in _get_encoder_settings(source).items():
        if getattr(settings, name) != value:
            raise UsageError(f"{format_flag(name)} can't change with --from, and {model} has {value!r}")
    if settings.new_layers_only:
        inherited = _get_inherited_settings(model, source, {})
        for name in ("mode", "loss", "lora_rank", "paired_parentheses", *NetworkConfig.model_fields):
            if not name.endswith("dropout") and getattr(settings, name) != inherited[name]:
                raise UsageError(
                    f"{format_flag(name)} can't change with --new-layers-only, and {model} has {inherited[name]!r}"
                )
    if settings.lora_rank and not source.adapter:
        raise UsageError(f"--lora-rank must be 0 with --from {model}, which has a fully fine-tuned encoder")
    if source.adapter and settings.lora_rank not in (0, source.adapter.rank):
        raise UsageError(
            f"{model} has an adapter of rank {source.adapter.rank}: keep that, or train all weights with --lora-rank 0"
        )
    if source.adapter and settings.lora_rank and settings.frozen_layers != source.adapter.frozen_layers:
        raise UsageError(f"--frozen-layers can't change with --from, and {model} has {source.adapter.frozen_layers}")
    return settings


def is_adaptation(settings: Settings, source: ModelConfig) -> bool:
    """Return whether the run trains the weights of `source` further, and keeps its size and its kind of output.

    Only then can the source model stand in for a result that is worse than it.
    """
    if settings.new_layers_only or settings.encoder_layers or settings.feed_forward_size:
        return False
    return (settings.mode, settings.architecture) == (source.mode, source.network.architecture)


def _get_inherited_settings(model: str, source: ModelConfig, overrides: Mapping[str, Any]) -> dict[str, Any]:
    values = _FINE_TUNING_DEFAULTS | _get_encoder_settings(source) | {"mode": source.mode, "loss": source.loss}
    values |= {"lora_rank": source.adapter.rank if source.adapter else 0}
    if source.adapter and overrides.get("lora_rank") != 0:
        values |= {"frozen_layers": source.adapter.frozen_layers}
    values |= {"paired_parentheses": source.paired_parentheses}
    if overrides.get("architecture", source.network.architecture) == source.network.architecture:
        values |= source.network.model_dump()
    else:
        values |= source.network.model_dump(include={"encoder_dropout", "word_shapes"})
        values |= get_architecture_defaults(overrides["architecture"])
    if overrides.get("mode", values["mode"]) != source.mode:
        return values
    source_settings = source.training
    values |= {
        name: source_settings[name] for name in ("punctuation_style", "punctuation_prior") if name in source_settings
    }
    if not source.finds_heads:
        is_portable = source_settings.get("heads") in set(list_head_source_names()) - {"marked"}
        return values | ({"heads": source_settings["heads"]} if is_portable else {})
    # Supervised heads would drift if left latent, so the source model becomes the head source for the new trees.
    had_head_supervision = MODES[source.mode].takes_heads and any(
        source_settings.get(name) for name in ("heads", *_HEAD_CHOICE_PRIORS)
    )
    return values | (
        {"heads": model}
        if had_head_supervision and not any(map(overrides.get, (*_HEAD_CHOICE_PRIORS, "new_layers_only")))
        else {}
    )


def _get_encoder_settings(source: ModelConfig) -> dict[str, Any]:
    if source.adapter:
        return {"encoder": source.adapter.encoder, "encoder_revision": source.adapter.revision}
    return {"encoder": source.training.get("encoder", "unknown"), "encoder_revision": None}


def compare_label_sets(layers: Layers, source: Layers, settings: Settings) -> tuple[bool, list[str]]:
    """Decide whether to keep the labels and tags that only the source model has.

    A small treebank lacks many labels and tags of its annotation scheme, and the model should retain those. So `auto`
    keeps them if the source model has more than half of the treebank's labels and tags.

    Args:
        layers: The layers learned from the training data.
        source: The layers of the source model.
        settings: The run's settings, for `unseen_labels`.

    Returns:
        The decision, and messages that list the new and the unseen labels and tags.
    """
    data_labels, source_labels = (
        {*map(get_category, candidate.labels.phrase_labels), *candidate.tags.tags} for candidate in (layers, source)
    )
    is_same_scheme = len(data_labels & source_labels) > len(data_labels) / 2
    keeps_unseen = is_same_scheme if settings.unseen_labels == "auto" else settings.unseen_labels == "keep"
    new, unseen = " ".join(sorted(data_labels - source_labels)), " ".join(sorted(source_labels - data_labels))
    notes = [f"new: {new}"] * bool(new)
    if unseen:
        notes.append(f"not in these trees, and {'kept' if keeps_unseen else 'dropped'}: {unseen}  (--unseen-labels)")
    return keeps_unseen, notes
