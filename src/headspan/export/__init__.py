"""Exporting a trained model to run without PyTorch: ONNX graphs, int8 weights, checksums and a model card."""

import json
import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError
from safetensors.numpy import load_file

from headspan.errors import (
    HeadspanError,
    ModelError,
    UsageError,
    format_invalid_value,
    require_torch,
    summarize_exception,
)
from headspan.export.card import ExportScores, render_card
from headspan.export.package import get_package_directory, write_package
from headspan.files import (
    DEFAULT_ENCODING,
    PathName,
    check_output_directory,
    compute_files_checksum,
    make_directory,
    read_lines,
    write_text,
)
from headspan.models import ModelConfig, read_config
from headspan.models.adapters import compute_merged_weights
from headspan.models.catalog import resolve_model_directory
from headspan.models.config import (
    CARD_FILE,
    ENCODER_GRAPH,
    RUN_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    TokenizerChoice,
    replace_model_atomically,
    write_config,
)
from headspan.models.grammar import Grammar
from headspan.models.subwords import Subwords
from headspan.models.weights import SMOOTHING_PREFIX, quantize_weights, save_weights
from headspan.parsing import Parser, evaluate
from headspan.scoring import DEFAULT_PARAMETERS, load_parameters
from headspan.trees import AnnotatedSentence, TreeColumns

if TYPE_CHECKING:
    from headspan.models.onnx_model import OnnxModel

__all__ = ["ExportScores", "add_graphs", "export"]

logger = logging.getLogger(__name__)

_CALIBRATION_FILE = Path(__file__).with_name("sample.txt")
_CALIBRATION_SENTENCES = 200
_MAX_F1_DROP = 0.3  # F1


def export(
    model: PathName,
    out: PathName,
    *,
    dev: Iterable[AnnotatedSentence] = (),
    calibration: Iterable[AnnotatedSentence] = (),
    params: PathName = DEFAULT_PARAMETERS,
    tokenizer: TokenizerChoice = "auto",
    temperature: float | None = None,
    threshold: float | None = None,
    keep_adapter: bool = False,
    package: bool = False,
    encoding: str = DEFAULT_ENCODING,
    overwrite: bool = False,
    threads: int | None = None,
) -> ExportScores | None:
    """Export a trained model to ONNX graphs with int8 weights, and write its model card.

    Args:
        model: The name or directory of a trained or exported model.
        out: The output directory.
        dev: Gold trees on which to score the model before and after export.
        calibration: Trees whose words calibrate the int8 ranges. By default a model with graphs keeps its ranges, and
            any other is calibrated on a bundled multilingual sample.
            They also give a model its grammar, if it has none.
        params: The scoring parameters for `dev`, as a name or a file.
        tokenizer: Replaces the model's tokenizer, unless it is `auto`.
        temperature: Replaces the model's temperature, unless it is None.
        threshold: Replaces the model's confidence threshold for MBR decoding, unless it is None.
        keep_adapter: Whether to keep an adapter unmerged. It stays small and trainable, and users download the encoder.
        package: Whether to make `out` a pip-installable project. The model is named after that directory.
        encoding: The encoding of the `params` file.
        overwrite: Whether to replace an exported model in `out`.
        threads: The number of CPU threads.

    Returns:
        The scores on `dev`, or None if `dev` is empty.

    Raises:
        ModelError: If the model can't be loaded, or its graphs disagree with PyTorch. No model is written.
        UsageError: If an argument is invalid, or `out` is in use.
    """
    require_torch("exporting")
    from headspan.models.torch_model import TorchModel

    source, name = resolve_model_directory(model), Path(out).resolve().name
    parameters, gold = load_parameters(params, encoding=encoding), list(dev)
    overrides: dict[str, Any] = {"temperature": temperature, "threshold": threshold}
    overrides = {key: value for key, value in overrides.items() if value is not None}
    overrides |= {} if tokenizer == "auto" else {"tokenizer": None if tokenizer == "none" else tokenizer}
    config, trees = _override_config(read_config(source), overrides), [entry.tree for entry in calibration]
    if trees and config.loss == "crf" and not config.grammar:
        config = config.model_copy(update={"grammar": Grammar.from_trees(TreeColumns.from_trees(trees))})
    if keep_adapter and not config.adapter:
        raise UsageError(f"--keep-adapter needs a model that was trained with --lora-rank, and {model} has no adapter")

    sentences, scores = [tree.leaves() for tree in trees], None
    directory = get_package_directory(Path(out)) if package else Path(out)
    if make_directory(directory).samefile(source):
        raise UsageError(f"{directory} is the source model, and no exported model; choose another directory")
    check_output_directory(
        directory, "exported model", ENCODER_GRAPH, overwrite=overwrite, conflicting_files=[RUN_FILE]
    )
    with replace_model_atomically(directory) as staged:
        exported = _write_model(source, config, staged, sentences, "onnx", keep_adapter=keep_adapter, threads=threads)
        if gold:
            models = TorchModel.load(source, config, device="cpu", threads=threads), exported
            scores = ExportScores(*(evaluate(Parser(variant, threads=threads), gold, parameters) for variant in models))
            if (f1_drop := scores.before.all.f1 - scores.after.all.f1) > _MAX_F1_DROP:
                logger.warning(
                    "int8 quantization lowers F1 by %.2f; use the trained model for the best accuracy", f1_drop
                )
        write_text(staged / CARD_FILE, render_card(name, exported.config, scores))
    if package:
        write_package(Path(out), exported.config)
    return scores


def add_graphs(directory: Path, sentences: Sequence[Sequence[str]]) -> None:
    """Add ONNX graphs to a trained adapter, so that it also runs where PyTorch is not installed.

    Args:
        directory: The directory of the adapter, which is updated in place.
        sentences: Tokenized sentences that calibrate the int8 ranges.

    Raises:
        ModelError: If the graphs disagree with PyTorch.
    """
    with replace_model_atomically(directory) as staged:
        _write_model(directory, read_config(directory), staged, sentences, "torch", keep_adapter=True, threads=None)


def _write_model(
    source: Path,
    config: ModelConfig,
    directory: Path,
    sentences: Sequence[Sequence[str]],
    runtime: str,
    *,
    keep_adapter: bool,
    threads: int | None,
) -> "OnnxModel":
    """Write the exported form of `source` to `directory`, validate it against PyTorch, and return it."""
    from headspan.export.calibration import calibrate_quantizers
    from headspan.export.graphs import NetworkGraphs
    from headspan.export.validation import validate_float_graphs, validate_int8_graphs
    from headspan.models.dequantization import read_quantizers
    from headspan.models.onnx_model import OnnxModel
    from headspan.models.torch_model import TorchModel

    model = TorchModel.load(source, config, device="cpu", threads=threads)
    keeps_ranges = bool(config.graphs) and not sentences
    sentences = sentences or [line.split() for line in read_lines(_CALIBRATION_FILE)]
    sample = random.Random(0).sample(sentences, min(len(sentences), _CALIBRATION_SENTENCES))
    quantizers = read_quantizers(source, config) if keeps_ranges else calibrate_quantizers(model, sample)
    smoothing = {SMOOTHING_PREFIX + layer: quantizer.factors for layer, quantizer in quantizers.items()}
    with _wrap_export_errors(source):
        network_graphs = NetworkGraphs(model)
        validate_float_graphs(model, network_graphs, directory)
        graphs = network_graphs.write_files(directory, quantizers)

    tokenizer, adapter = json.dumps(json.loads(model.subwords.tokenizer_json), ensure_ascii=False), None
    if config.adapter and keep_adapter:
        adapter_weights = {
            name: weight
            for name, weight in load_file(source / WEIGHTS_FILE).items()
            if not name.startswith(SMOOTHING_PREFIX)
        }
        save_weights(adapter_weights | smoothing, directory / WEIGHTS_FILE)
        is_larger = len(tokenizer) > (directory / WEIGHTS_FILE).stat().st_size
        adapter = config.adapter.model_copy(update={"shares_tokenizer": runtime == "onnx" and is_larger})
    else:
        names = {name for names in graphs.values() for name in names}
        save_weights(quantize_weights(names, network_graphs.weights.__getitem__, smoothing), directory / WEIGHTS_FILE)
    # The distribution that provides the module may have another name, such as onnxruntime-gpu.
    versions = config.versions | {name: import_module(name).__version__ for name in ("onnx", "onnxruntime")}
    config = config.model_copy(update={"runtime": runtime, "adapter": adapter, "graphs": graphs, "versions": versions})
    if adapter and adapter.shares_tokenizer and not _tokenizes_identically(model.subwords, directory, config, sample):
        config = config.model_copy(update={"adapter": adapter.model_copy(update={"shares_tokenizer": False})})
    if TOKENIZER_FILE in config.files:
        write_text(directory / TOKENIZER_FILE, tokenizer)
    config = config.model_copy(
        update={"checksums": {name: compute_files_checksum([directory / name]) for name in config.files}}
    )
    write_config(directory, config)
    exported = OnnxModel(directory, config, compute_merged_weights(directory, config) if adapter else None)
    with _wrap_export_errors(source):
        validate_int8_graphs(model, exported, sample)
    return exported


@contextmanager
def _wrap_export_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # PyTorch's exporter and ONNX Runtime raise library-specific exceptions
        raise ModelError(f"{source} can't be exported: {summarize_exception(error)}") from error


def _tokenizes_identically(
    subwords: Subwords, directory: Path, config: ModelConfig, sentences: Sequence[Sequence[str]]
) -> bool:
    """Return whether the encoder's tokenizer file splits `sentences` as `subwords` does."""
    try:
        expected, actual = (
            subwords.split_sentences(sentences),
            Subwords.load(directory, config).split_sentences(sentences),
        )
    except HeadspanError:
        return False
    return np.array_equal(expected.ids, actual.ids) and np.array_equal(expected.shapes, actual.shapes)


def _override_config(config: ModelConfig, overrides: dict[str, Any]) -> ModelConfig:
    try:
        return ModelConfig.model_validate(dict(config) | overrides)
    except ValidationError as error:
        details = error.errors()[0]
        raise UsageError(f"the {details['loc'][0]} {format_invalid_value(details)}") from None
