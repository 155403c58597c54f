import shutil
import sys
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

import headspan
from headspan import HeadspanError
from headspan.models import read_config
from headspan.models.devices import has_int8
from headspan.models.lora import LoRALinear, train_in_int8
from headspan.models.storage import load_network
from headspan.training import Settings, export, train
from headspan.training.optimizer import Optimizer
from support import build_encoder, collect_scores

WORDS = ["The", "old", "dog", "barks", "."]
FIRST, SECOND = "1" * 40, "2" * 40


@pytest.fixture(scope="module")
def two_layers(tiny_settings, tmp_path_factory):
    encoder = build_encoder("bert", tmp_path_factory.mktemp("encoder"), layers=2)
    return partial(tiny_settings, encoder=encoder, lora_rank=4, epochs=1)


def change_weights(directory):
    weights = load_file(directory / "model.safetensors")
    save_file({name: weight + 0.1 for name, weight in weights.items()}, directory / "model.safetensors")


def compute_span_scores(model):
    return collect_scores(headspan.load(model).model, [WORDS])[0]["spans"]


def test_an_adapter_learns_is_stored_without_its_encoder_and_merges(tiny_settings, encoder, few_trees, tmp_path):
    train(tiny_settings(tmp_path, encoder=encoder("modernbert"), lora_rank=4, epochs=4))
    parser, gold = headspan.load(tmp_path), list(headspan.read_trees(few_trees))
    assert [sentence.tree for sentence in parser.parse_tokens_many(tree.leaves() for tree in gold)] == gold

    stored, merged = load_file(tmp_path / "model.safetensors"), parser.model.network
    weights = {name: weight for name, weight in stored.items() if not name.startswith("smoothing/")}
    linear = [name for name, layer in merged.encoder.named_modules() if isinstance(layer, torch.nn.Linear)]
    adapted = {f"encoder.{name}.lora_{matrix}" for name in linear for matrix in "AB"}
    assert {name for name in weights if name.startswith("encoder.")} == adapted
    assert all(weight.dtype == torch.float16 and weight.any() for weight in weights.values())

    unmerged = load_network(tmp_path, read_config(tmp_path), merge=False).eval()
    batch = parser.model.subwords.collate_batch(parser.model.subwords.split_sentences([WORDS]))
    assert_close(
        *(network(batch, [len(WORDS)]).tables["spans"] for network in (merged, unmerged)), rtol=1e-4, atol=1e-4
    )
    with pytest.raises(HeadspanError, match="merged"):
        parser.model.save(tmp_path)


def test_an_adapter_of_the_lower_layers_is_exported_and_continued(two_layers, few_trees, tmp_path):
    train(two_layers(tmp_path / "run", encoder_layers=1))
    export(tmp_path / "run", tmp_path / "light", keep_adapter=True)
    assert not any(".layer.1." in name for name in load_file(tmp_path / "light/model.safetensors"))
    np.testing.assert_allclose(compute_span_scores(tmp_path / "light"), compute_span_scores(tmp_path / "run"), atol=0.5)

    train(
        Settings(
            from_=tmp_path / "light",
            train=few_trees,
            dev=few_trees,
            keep_dev_overlap=True,
            out=tmp_path / "more",
            epochs=1,
            threads=1,
        )
    )
    assert read_config(tmp_path / "more").encoder["num_hidden_layers"] == 1


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_frozen_layers_have_no_update_in_a_run_or_its_continuation(two_layers, few_trees, tmp_path, precision):
    train(two_layers(tmp_path / "run", frozen_layers=1, precision=precision))
    export(tmp_path / "run", tmp_path / "light", keep_adapter=True)
    np.testing.assert_allclose(compute_span_scores(tmp_path / "light"), compute_span_scores(tmp_path / "run"), atol=0.5)

    continuation = {
        "from_": tmp_path / "light",
        "train": few_trees,
        "dev": few_trees,
        "keep_dev_overlap": True,
        "epochs": 1,
        "threads": 1,
    }
    train(Settings(**continuation, out=tmp_path / "more"))
    updates = {
        name: weight for name, weight in load_file(tmp_path / "more/model.safetensors").items() if "lora_B" in name
    }
    assert {name.split(".")[4] for name, update in updates.items() if update.any()} == {"1"}
    assert len(updates) == 6
    with pytest.raises(HeadspanError, match="--frozen-layers can't change with --from"):
        train(Settings(**continuation, out=tmp_path / "other", frozen_layers=0))
    train(Settings(**continuation, out=tmp_path / "whole", lora_rank=0))
    assert read_config(tmp_path / "whole").adapter is None


def test_freezing_all_layers_is_rejected(two_layers, tmp_path):
    with pytest.raises(HeadspanError, match="--frozen-layers 2 leaves none of the encoder's 2 to adapt"):
        train(two_layers(tmp_path, frozen_layers=2))


def test_an_adapter_pins_its_encoder_revision(cli, tiny_settings, encoder, publish_to_hub_cache, tmp_path, monkeypatch):
    first, step = publish_to_hub_cache(encoder(), "owner/encoder", FIRST), Optimizer.step
    uninterrupted, stopped = (
        tiny_settings(tmp_path / name, encoder="owner/encoder", lora_rank=2, epochs=1, checkpoint_seconds=0)
        for name in ("alone", "stopped")
    )
    train(uninterrupted)
    with monkeypatch.context() as patch:
        patch.setattr(
            Optimizer, "step", lambda self, step_index: sys.exit() if step_index == 5 else step(self, step_index)
        )
        with pytest.raises(SystemExit):
            train(stopped)
    assert not any("frozen" in name for name in load_file(tmp_path / "stopped/checkpoint.safetensors"))

    before = compute_span_scores(uninterrupted.out)
    change_weights(publish_to_hub_cache(encoder(), "owner/encoder", SECOND))
    train(stopped, resume=True)
    assert read_config(tmp_path / "stopped").adapter.revision == FIRST
    np.testing.assert_array_equal(compute_span_scores(stopped.out), before)
    assert cli("parse", "--model", uninterrupted.out, "--text", "Hello").err == ""

    shutil.rmtree(first)
    status, _, err = cli("parse", "--model", uninterrupted.out, "--text", "Hello")
    assert status == 1
    assert "needs its encoder" in err
    assert f"hf download owner/encoder model.safetensors --revision {FIRST}" in err


def test_an_adapter_over_a_local_encoder_needs_it_until_it_is_exported(tiny_settings, encoder, tmp_path):
    directory, model = shutil.copytree(encoder("roberta"), tmp_path / "encoder"), tmp_path / "model"
    train(tiny_settings(model, encoder=directory, lora_rank=2, epochs=1))
    export(model, tmp_path / "light")
    before = compute_span_scores(model)
    change_weights(directory)
    with pytest.raises(HeadspanError, match=r"have the checksum sha256:.*, expected sha256:"):
        headspan.load(model)
    shutil.rmtree(directory)
    with pytest.raises(HeadspanError, match="encoder: no such directory"):
        headspan.load(model)

    assert np.abs(compute_span_scores(tmp_path / "light") - before).mean() < 0.05 * np.abs(before).mean()
    for written in model, tmp_path / "light":
        assert str(tmp_path) not in (written / "config.json").read_text()


needs_int8 = pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="this processor has no fast int8")


@needs_int8
def test_int8_gives_nearly_the_outputs_and_gradients_of_float32_despite_an_outlier():
    torch.manual_seed(0)
    layer = LoRALinear(torch.nn.Linear(96, 64).requires_grad_(False), rank=4, scale=1.0)
    torch.nn.init.normal_(layer.lora_B, std=0.01)
    vectors, upstream = torch.randn(2, 9, 96), torch.randn(2, 9, 64)
    vectors[..., 5] += 300

    def compute_outputs():
        output = layer(inputs := vectors.clone().requires_grad_())
        return output - output.mean((0, 1)), *torch.autograd.grad(
            output, [inputs, layer.lora_A, layer.lora_B], upstream
        )

    exact = compute_outputs()
    train_in_int8(layer)
    errors = [
        ((actual - expected).norm() / expected.norm()).item()
        for actual, expected in zip(compute_outputs(), exact, strict=True)
    ]
    assert 1e-4 < max(errors) < 0.03


@needs_int8
def test_an_adapter_learns_in_int8(tiny_settings, tmp_path, capsys):
    assert train(tiny_settings(tmp_path, lora_rank=4, epochs=4, precision="auto")).f1 == 100
    assert "and int8" in capsys.readouterr().err
