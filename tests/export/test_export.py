import json
import pickle
import shutil
import sys
import tomllib
from importlib.metadata import Distribution

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file

import headspan
from headspan import HeadspanError
from headspan.models import catalog, load_model, read_config
from headspan.models.operations import compute_attention
from headspan.models.torch_model import TorchModel
from headspan.models.weights import quantize_weights
from headspan.parsing.distribution import TreeDistribution
from headspan.parsing.words import WordColumns
from headspan.training import export, train
from headspan.trees import read_entries
from support import BERKELEY, DATA, FEW_TREES, build_encoder, collect_scores

WORDS = ["The", "old", "dog", "barks", "loudly", "at", "night", "."]
KINDS = {
    "bert": {"word_shapes": True},
    "roberta": {"architecture": "biaffine"},
    "xlm-roberta": {"mode": "con"},
    "modernbert": {},
    "berkeley": BERKELEY,
}


@pytest.fixture(scope="module")
def exported(get_trained_model, tmp_path_factory):
    export(get_trained_model(), out := tmp_path_factory.mktemp("light"))
    return out


@pytest.mark.parametrize("kind", KINDS)
def test_export_preserves_scores_for_any_length_and_batch(kind, tiny_settings, encoder, annotated_data, tmp_path):
    family = "bert" if kind == "berkeley" else kind
    train(tiny_settings(tmp_path / "full", encoder=encoder(family), epochs=1, **KINDS[kind], **annotated_data))
    export(tmp_path / "full", tmp_path / "light")
    sentences = [WORDS[:1], WORDS, WORDS[::-1], WORDS * 9]  # the last is past the encoder's window
    full, quantized = (headspan.load(tmp_path / name).model for name in ("full", "light"))
    for words, before, after in zip(
        sentences, collect_scores(full, sentences), collect_scores(quantized, sentences), strict=True
    ):
        (unbatched,) = collect_scores(quantized, [words])
        for name, expected in before.items():
            assert np.abs(after[name] - expected).mean() <= 0.1 * max(np.abs(expected).mean(), 1), name
            np.testing.assert_array_equal(after[name], unbatched[name], name)


@pytest.fixture(scope="module")
def sliding_window_model(tiny_settings, tmp_path_factory):
    """A ModernBERT whose second layer attends to 12 pieces on each side."""
    directory = build_encoder(
        "modernbert", tmp_path_factory.mktemp("encoder"), layers=2, local_attention=24, initializer_range=0.5
    )
    train(tiny_settings(out := tmp_path_factory.mktemp("sliding"), encoder=directory, epochs=1))
    return out


def test_export_works_if_only_onnxruntime_gpu_is_installed(get_trained_model, tmp_path, monkeypatch):
    def find_distribution(name, find=Distribution.from_name):
        return find("onnxruntime-gpu" if name == "onnxruntime" else name)

    source_directory = get_trained_model()
    monkeypatch.setattr(Distribution, "from_name", find_distribution)
    export(source_directory, tmp_path / "model")
    assert headspan.load(tmp_path / "model").model.config.versions["onnxruntime"] == onnxruntime.__version__


def test_export_preserves_sliding_window_attention(sliding_window_model, tmp_path):
    export(sliding_window_model, tmp_path)
    before, after = (
        collect_scores(headspan.load(directory).model, [WORDS * 5])[0]["tags"]
        for directory in (sliding_window_model, tmp_path)
    )
    assert np.abs(after - before).mean() < 0.15 * np.abs(before).mean()


def test_a_graph_that_is_wrong_for_long_inputs_is_not_written(sliding_window_model, tmp_path, monkeypatch):
    def attend_without_mask(query, key, value, mask, *others):
        return compute_attention(query, key, value, None if torch.onnx.is_in_onnx_export() else mask, *others)

    monkeypatch.setattr("headspan.models.encoders.compute_attention", attend_without_mask)
    with pytest.raises(HeadspanError, match="the ONNX output spans differs from PyTorch's"):
        export(sliding_window_model, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_model_whose_int8_weights_are_wrong_is_not_written(get_trained_model, tmp_path, monkeypatch):
    def quantize_reversed(names, weight_of, smoothing):
        return quantize_weights(names, lambda name: weight_of(name)[::-1], smoothing)

    monkeypatch.setattr(sys.modules["headspan.export"], "quantize_weights", quantize_reversed)
    with pytest.raises(HeadspanError, match="int8 scores differ from PyTorch's: relative error"):
        export(get_trained_model(), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_int8_weights_use_reduced_range_for_processors_without_vnni(exported):
    weights = load_file(exported / "model.safetensors").items()
    assert {np.abs(weight).max() for name, weight in weights if name.endswith(".int8") and "embed" not in name} == {63}


def test_an_exported_model_gives_all_four_layers_and_can_be_pickled(layered_model, annotated_data, tmp_path):
    export(layered_model, tmp_path, calibration=read_entries(annotated_data["dev"]))
    get_trained_model, quantized = (
        pickle.loads(pickle.dumps(headspan.load(directory))).parse_tokens(WORDS)
        for directory in (layered_model, tmp_path)
    )
    assert quantized.with_function_tags().tree == get_trained_model.with_function_tags().tree
    assert quantized.ud == get_trained_model.ud


@pytest.mark.parametrize("source", ["new", "format 3"])
def test_an_exported_model_loads_into_pytorch(exported, source):
    directory = exported if source == "new" else DATA / "formats/exported-3"
    models = load_model(directory), TorchModel.load(directory, read_config(directory), device="cpu")
    (expected,), (actual,) = (collect_scores(model, [WORDS]) for model in models)
    for name in expected:
        assert (actual[name] - expected[name]).std() < 0.05 * expected[name].std(), name


def test_an_export_with_embedded_weights_is_refused_as_a_source(tmp_path):
    with pytest.raises(HeadspanError, match="an export of format 1 can't be loaded into PyTorch"):
        export(DATA / "formats/exported-1", tmp_path)


def test_a_second_export_keeps_the_int8_weights(exported, tmp_path):
    export(exported, tmp_path)
    expected, actual = (load_file(directory / "model.safetensors") for directory in (exported, tmp_path))
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], 1e-6, err_msg=name)
    assert str(headspan.load(tmp_path).parse_tokens(WORDS)) == FEW_TREES.splitlines()[0]


def test_training_continues_from_an_exported_model(cli, exported, few_trees, tmp_path):
    data = "--train", few_trees, "--dev", few_trees, "--keep-dev-overlap", "--epochs", 1
    assert "Before training   dev F1 100" in cli("train", "--from", exported, *data, "--out", tmp_path).err
    assert read_config(tmp_path).runtime == "torch"


def test_a_package_is_found_through_its_entry_point(cli, get_trained_model, tmp_path, monkeypatch):
    assert "must be like fr-base" in cli("export", get_trained_model(), "--out", tmp_path / "My model", "--package").err
    cli("export", get_trained_model(), "--out", project := tmp_path / "xx-tiny", "--package")
    metadata = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    ((group, entry_points),) = metadata["entry-points"].items()
    (installed := project / "headspan_xx_tiny-1.0.0.dist-info").mkdir()  # as pip would leave it
    (installed / "METADATA").write_text(f"Name: {metadata['name']}\nVersion: 1.0.0\nLicense-Expression: MIT\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\nxx-tiny = {entry_points['xx-tiny']}\n")
    monkeypatch.syspath_prepend(project)
    monkeypatch.setattr(catalog, "load_catalog", catalog.load_catalog.__wrapped__)
    monkeypatch.setattr("headspan.models.descriptions.load_catalog", catalog.load_catalog)
    listed = {row["model"]: row for row in json.loads(cli("models", "--json").out)["models"]}
    assert listed["xx-tiny"]["state"] == "installed"
    assert listed["xx-tiny"]["licence"] == "MIT"
    assert str(headspan.load("xx-tiny").parse_tokens(WORDS)) == FEW_TREES.splitlines()[0]


def test_command_scores_both_models_and_stores_no_local_path(cli, get_trained_model, few_trees, tmp_path):
    (params := tmp_path / "mine.prm").write_text("LABELED 1")
    status, out, err = cli(
        "export", get_trained_model(), "--out", tmp_path / "light", "--dev", few_trees, "--params", params
    )
    assert status == 0
    assert err == ""
    assert out.count("100.00") == 4
    card = (tmp_path / "light/README.md").read_text("utf-8")
    assert all(part in card for part in ("Exported", "ADVP", "few.mrg"))
    for file in (tmp_path / "light").iterdir():
        for directory in tmp_path.parent, headspan.__path__[0]:
            assert str(directory).encode() not in file.read_bytes()
    assert str(headspan.load(tmp_path / "light").parse_tokens(WORDS)) == FEW_TREES.splitlines()[0]


def test_a_temperature_divides_every_score(cli, get_trained_model, exported, tmp_path):
    assert "temperature can't be 0" in cli("export", get_trained_model(), "--out", tmp_path, "--temperature", 0).err
    cli("export", get_trained_model(), "--out", tmp_path, "--temperature", 2, "--threshold", 0.4)
    default_model, tempered_model = (headspan.load(directory).model for directory in (exported, tmp_path))
    original, tempered = (
        TreeDistribution(
            model.config,
            WordColumns.from_sentences([WORDS], model.config),
            next(model.score(model.subwords.split_sentences([WORDS]))),
        )
        for model in (default_model, tempered_model)
    )
    np.testing.assert_allclose(tempered.spans, original.spans / 2)
    np.testing.assert_allclose(tempered.arcs, original.arcs / 2)
    span = np.array([[0, 1, 3]])
    np.testing.assert_allclose(tempered.compute_label_logits(span), original.compute_label_logits(span) / 2, rtol=1e-7)


def test_existing_output_requires_overwrite(cli, get_trained_model, exported, tmp_path):
    copy = shutil.copytree(exported, tmp_path / "copy")
    assert "--overwrite" in cli("export", get_trained_model(), "--out", copy).err
    assert "no exported model" in cli("export", get_trained_model(), "--out", get_trained_model(), "--overwrite").err
    assert cli("export", get_trained_model(), "--out", copy, "--overwrite", "--tokenizer", "none").status == 0
    assert json.loads((copy / "config.json").read_text())["tokenizer"] is None
    assert "needs tokens" in cli("parse", "--model", copy, "--text", "桥已经修好了。").err


@pytest.mark.parametrize("name", ["encoder.onnx", "words.onnx", "labels.onnx"])
def test_file_of_another_model_is_detected(exported, tmp_path, name):
    shutil.copy(DATA / "formats/exported-1" / name, shutil.copytree(exported, tmp_path / "copy"))
    with pytest.raises(HeadspanError, match="or is from another model"):
        headspan.load(tmp_path / "copy")


@pytest.mark.parametrize(
    "name", ["encoder.onnx", "words.onnx", "labels.onnx", "model.safetensors", "tokenizer.json", "config.json"]
)
@pytest.mark.parametrize("byte_count", [None, 0, 200])
def test_error_names_the_corrupt_file(exported, tmp_path, name, byte_count):
    file = shutil.copytree(exported, tmp_path / "copy") / name
    if byte_count is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:byte_count])
    with pytest.raises(HeadspanError, match=name):
        headspan.load(file.parent)


def test_bit_flip_in_weights_is_detected(exported, tmp_path):
    content = bytearray((file := shutil.copytree(exported, tmp_path / "copy") / "model.safetensors").read_bytes())
    content[-100] ^= 1
    file.write_bytes(content)
    with pytest.raises(HeadspanError, match=r"model\.safetensors is corrupt"):
        headspan.load(file.parent)
