"""Initializing a run's model: new scorers over a pretrained encoder, or the compatible weights of a trained model."""

from collections.abc import Callable, Hashable, Sequence
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor, nn

from headspan.errors import UsageError
from headspan.models.adapters import create_adapter_config
from headspan.models.config import ModelConfig, NetworkConfig
from headspan.models.encoders import Encoder, get_dropout_settings, load_pretrained
from headspan.models.grammar import Grammar
from headspan.models.network import Network
from headspan.models.pruning import keep_layers, prune_neurons
from headspan.models.storage import build_network, load_network
from headspan.models.subwords import Subwords
from headspan.models.torch_model import TorchModel
from headspan.text import get_tokenizer_language
from headspan.training.dataset import Dataset
from headspan.training.inheritance import read_source_model
from headspan.training.settings import Settings
from headspan.trees import TreeColumns

_MAX_GRAMMAR_TREES = 100_000  # more would change few probabilities
_PRUNING_SAMPLE_SIZE = 500


def build_initial_model(settings: Settings, dataset: Dataset) -> tuple[TorchModel, list[str]]:
    """Build the model that a run starts with.

    Args:
        settings: The settings of the run, including the inherited ones.
        dataset: The data, which determines the vocabularies.

    Returns:
        The model, on the CPU, and the names of the modules for which the source model has no compatible weights.

    Raises:
        ModelError: If the encoder or the source model can't be loaded.
        UsageError: If a setting exceeds the encoder's size.
    """
    if not settings.from_:
        return _build_from_encoder(settings, dataset), []
    directory, source = read_source_model(settings.from_)
    encoder_config = source.encoder | get_dropout_settings(source.encoder, settings.encoder_dropout)
    trained = load_network(
        directory, source.model_copy(update={"encoder": encoder_config}), merge=not settings.lora_rank
    )
    # Further training does not reduce a model's confidence, so its temperature and threshold are inherited.
    calibration = source.model_dump(include={"temperature", "threshold"})
    model = _assemble_model(settings, dataset, trained.encoder, Subwords.load(directory, source), **calibration)
    adapter = source.adapter.model_copy(update={"shares_tokenizer": False}) if source.adapter else None
    if (grammar := model.config.grammar) and source.grammar:
        grammar = grammar.merge_counts(source.grammar)
    grammar = source.grammar if settings.new_layers_only else grammar
    config = model.config.model_copy(update={"adapter": adapter if settings.lora_rank else None, "grammar": grammar})
    return TorchModel(config, model.subwords, model.network), _copy_scorers(trained, model.network, config)


def _build_from_encoder(settings: Settings, dataset: Dataset) -> TorchModel:
    adapter = None
    if settings.lora_rank:
        adapter = create_adapter_config(
            settings.encoder, settings.encoder_revision, settings.lora_rank, settings.frozen_layers
        )
        settings = settings.model_copy(update={"encoder_revision": adapter.revision})
    pretrained = load_pretrained(settings.encoder, dropout=settings.encoder_dropout, revision=settings.encoder_revision)
    return _assemble_model(settings, dataset, pretrained.encoder, pretrained.subwords, adapter=adapter)


def _assemble_model(
    settings: Settings, dataset: Dataset, encoder: Encoder, subwords: Subwords, **config_fields: Any
) -> TorchModel:
    if settings.encoder_layers:
        keep_layers(encoder, settings.encoder_layers)
    if settings.frozen_layers and settings.frozen_layers >= (layer_count := len(encoder.layers)):
        raise UsageError(
            f"--frozen-layers {settings.frozen_layers} leaves none of the encoder's {layer_count} to adapt"
        )
    if settings.feed_forward_size:
        sample = dataset.examples[:: len(dataset.examples) // _PRUNING_SAMPLE_SIZE + 1]
        inputs = (
            torch.from_numpy(subwords.collate_batch(subwords.split_sentences([example.words])).ids[:1])
            for example in sample
        )
        prune_neurons(encoder, settings.feed_forward_size, inputs)
    if dataset.tokenizer and get_tokenizer_language(dataset.tokenizer).multiwords:
        subwords = Subwords(subwords.tokenizer_json, subwords.config.model_copy(update={"has_multiwords": True}))
    config = ModelConfig(
        tokenizer=dataset.tokenizer,
        mode=settings.mode,
        loss=settings.loss,
        excludes_punctuation=settings.excludes_punctuation,
        paired_parentheses=settings.paired_parentheses,
        layers=dataset.layers,
        grammar=_count_grammar(settings, dataset),
        punctuation=dataset.punctuation,
        subwords=subwords.config,
        network=NetworkConfig(**settings.model_dump(include=set(NetworkConfig.model_fields))),
        encoder=encoder.to_config(),
        training=settings.shareable(),
        versions={package: version(package) for package in ("headspan", "torch", "transformers", "tokenizers")},
        **config_fields,
    )
    torch.manual_seed(settings.seed)
    return TorchModel(config, subwords, build_network(encoder, config))


def _count_grammar(settings: Settings, dataset: Dataset) -> Grammar | None:
    trees = [example.forest.tree for example in dataset.examples if example.forest]
    if settings.loss != "crf" or not (settings.grammar_weight and trees):
        return None
    grammar = Grammar.from_trees(TreeColumns.from_trees(trees[:: len(trees) // _MAX_GRAMMAR_TREES + 1]))
    return grammar.model_copy(update={"weight": settings.grammar_weight})


@torch.no_grad()
def _copy_scorers(source: Network, network: Network, config: ModelConfig) -> list[str]:
    """Copy each module of `source` that differs at most in its classes. Return the names of the other modules."""
    if network.shapes is not None and source.shapes is not None:
        network.shapes.copy_(source.shapes)
    layers_by_scorer = {name: layer for layer in config.layers.iterate_layers() for name in layer.define_scorers()}
    new_modules = []
    for name, module in network.named_children():
        source_module, axes = getattr(source, name, None), getattr(module, "class_axes", {})
        if name == "encoder":
            continue
        if (
            source_module is None
            or type(source_module) is not type(module)
            or _get_parameter_shapes(source_module, axes) != _get_parameter_shapes(module, axes)
        ):
            new_modules.append(name)
            continue
        for key, weight in module.named_parameters():
            if key in axes:
                source_classes, classes = (owner.scorers[name].classes for owner in (source, network))
                _copy_classes(
                    source_module.get_parameter(key),
                    source_classes,
                    weight,
                    classes,
                    axes[key],
                    layers_by_scorer[name].find_nearest_class,
                )
            else:
                weight.copy_(source_module.get_parameter(key))
    return new_modules


def _get_parameter_shapes(module: nn.Module, class_axes: dict[str, int]) -> dict[str, list[int]]:
    """Return the shape of each parameter without its class axis."""
    return {
        key: [size for axis, size in enumerate(weight.shape) if axis != class_axes.get(key)]
        for key, weight in module.named_parameters()
    }


def _copy_classes(
    source_weight: Tensor,
    source_classes: Sequence[Hashable],
    weight: Tensor,
    classes: Sequence[Hashable],
    axis: int,
    find_nearest_class: Callable[[Any], Hashable],
) -> None:
    """Copy the slice of each class along `axis`. Pair them from the end, as the first class may have no slice."""
    source_slices = dict(zip(reversed(source_classes), reversed(source_weight.unbind(axis)), strict=False))
    for class_name, weight_slice in zip(reversed(classes), reversed(weight.unbind(axis)), strict=False):
        if (
            source_slice := source_slices.get(
                class_name if class_name in source_slices else find_nearest_class(class_name)
            )
        ) is not None:
            weight_slice.copy_(source_slice)
