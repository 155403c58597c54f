import json
import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import headspan
from headspan.models import read_config
from headspan.training import Settings, read_settings, train
from headspan.training.dataset import Dataset
from headspan.training.inheritance import inherit_settings
from headspan.training.initial_model import build_initial_model
from headspan.training.optimizer import Optimizer
from support import BERKELEY, DATA, FEW_TREES, collect_scores

WORDS = ["The", "old", "dog", "barks", "loudly", "at", "night", "."]
NEW_TREES = FEW_TREES.replace("ADVP", "AAP").replace("(RB ", "(ADV ")  # shifts the other labels' indices


@pytest.fixture
def continuation_settings(tmp_path):
    (trees := tmp_path / "new.mrg").write_text(NEW_TREES)

    def settings(source, **changes):
        data = {"train": [trees] * 6, "dev": trees, "keep_dev_overlap": True, "out": tmp_path / "new", "from_": source}
        return Settings(**(data | {"batch_size": 25, "device": "cpu", "precision": "fp32", "threads": 1} | changes))

    return settings


@pytest.fixture(scope="module")
def adapter(tiny_settings, tmp_path_factory):
    train(tiny_settings(out := tmp_path_factory.mktemp("adapter"), lora_rank=4, heads="collins", epochs=3))
    return out


@pytest.fixture(scope="module")
def berkeley(tiny_settings, few_trees, tmp_path_factory):
    train(tiny_settings(out := tmp_path_factory.mktemp("berkeley"), train=few_trees, heads="collins", **BERKELEY))
    return out


def build_model(settings):
    settings = inherit_settings(settings)
    return build_initial_model(settings, Dataset.read(settings))


def compute_class_scores(model):
    model.network.eval()
    (scores,), scorers = collect_scores(model, [WORDS]), model.config.layers.scorers
    rows = [*scores["labels"][2].tolist(), *scores["tags"][0].tolist()]
    return dict(zip([*scorers["labels"].classes, *scorers["tags"].classes], rows, strict=True))


@pytest.mark.parametrize("kind", ["full", "adapter", "merged", "berkeley", "with new arcs", "without arcs"])
def test_known_labels_and_tags_keep_their_scores(kind, continuation_settings, get_trained_model, adapter, berkeley):
    source, changes = {
        "full": (get_trained_model(), {}),
        "adapter": (adapter, {}),
        "merged": (adapter, {"lora_rank": 0}),
        "berkeley": (berkeley, {}),
        "with new arcs": (get_trained_model("con"), {"mode": "lex-latent"}),
        "without arcs": (adapter, {"mode": "con"}),
    }[kind]
    model, _ = build_model(continuation_settings(source, **changes))
    before, after = compute_class_scores(headspan.load(source).model), compute_class_scores(model)
    assert after.keys() - before.keys() == {("AAP",), "ADV"}
    assert {name: after[name] for name in before} == pytest.approx(before, abs=1e-3)
    assert model.network.encoder.piece_embeddings.weight.requires_grad == (model.config.adapter is None)


def test_an_adapter_learns_new_labels_keeps_its_heads_and_resumes(
    cli, continuation_settings, adapter, tmp_path, monkeypatch
):
    changes, step = {"epochs": 3, "lr": 0.01, "dropout": 0.05, "checkpoint_seconds": 0}, Optimizer.step
    train(settings := continuation_settings(adapter, **changes))
    old, new = (headspan.load(directory).parse_tokens(WORDS) for directory in (adapter, settings.out))
    assert str(new) == NEW_TREES.splitlines()[0]
    assert new.heads == old.heads
    assert read_config(tmp_path / "new").adapter == read_config(adapter).adapter

    with monkeypatch.context() as patch:
        patch.setattr(
            Optimizer, "step", lambda self, step_index: sys.exit() if step_index == 5 else step(self, step_index)
        )
        with pytest.raises(SystemExit):
            train(continuation_settings(adapter, out=tmp_path / "stopped", **changes))
    assert "Resuming after step 5" in cli("train", "--out", tmp_path / "stopped", "--resume").err
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("new", "stopped")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_the_source_s_settings_become_the_defaults(
    continuation_settings, get_trained_model, adapter, berkeley, tmp_path
):
    def get_inherited(source, **changes):
        settings = inherit_settings(continuation_settings(source, **changes))
        return settings.mode, settings.loss, settings.label_size, settings.lora_rank, settings.heads

    assert get_inherited(get_trained_model()) == ("lex-latent", "crf", 48, 0, None)
    assert get_inherited(adapter) == ("lex-latent", "crf", 48, 4, str(adapter))
    assert get_inherited(adapter, content_prior=1) == ("lex-latent", "crf", 48, 4, None)
    assert get_inherited(adapter, mode="con-latent") == ("con-latent", "crf", 48, 4, None)
    assert get_inherited(berkeley) == ("con", "margin", 128, 0, "collins")
    (tmp_path / "run.toml").write_text(f"from = '{adapter}'\ntrain = 'a'\nout = 'b'")
    assert inherit_settings(read_settings(tmp_path / "run.toml")).lora_rank == 4


def test_unseen_labels_stay_only_within_one_scheme(continuation_settings, get_trained_model, tmp_path):
    def read_tags(**changes):
        return Dataset.read(inherit_settings(continuation_settings(get_trained_model(), **changes))).layers.tags.tags

    (other := tmp_path / "other.mrg").write_text("(IP (NN a) (VV b) (PU c))\n")
    assert "RB" in read_tags()
    assert "RB" not in read_tags(unseen_labels="drop")
    assert read_tags(train=other) == (("NN", "PU", "VV"))
    assert "RB" in read_tags(train=other, unseen_labels="keep")


def test_the_command_reports_what_it_inherited(cli, get_trained_model, tmp_path):
    source, trees = shutil.copytree(get_trained_model(), tmp_path / "source"), tmp_path / "new.mrg"
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(json.dumps(config | {"temperature": 2}))
    trees.write_text(NEW_TREES)
    err = cli(
        "train",
        "--from",
        source,
        "--train",
        trees,
        "--dev",
        trees,
        "--keep-dev-overlap",
        "--out",
        tmp_path / "new",
        "--epochs",
        1,
    ).err
    assert all(part in err for part in ("new: AAP ADV", "and kept: ADVP RB", "Before training   dev F1 9"))
    assert read_config(tmp_path / "new").temperature == 2


def test_invalid_source_models_and_options_are_rejected(cli, get_trained_model, adapter, few_trees, tmp_path):
    for options, message in [
        (["--from", "owner/name"], "no such model directory"),
        (["--from", adapter, "--encoder", "other"], "--encoder can't change with --from"),
        (["--from", adapter, "--lora-rank", 8], "has an adapter of rank 4"),
        (["--from", get_trained_model(), "--lora-rank", 8], "has a fully fine-tuned encoder"),
        (["--from", adapter, "--out", adapter, "--overwrite"], "which the run starts from"),
        (["--unseen-labels", "drop"], "no effect without --from"),
        (["--encoder", "en-small"], "for --from"),
    ]:
        status, _, err = cli("train", "--train", few_trees, "--out", tmp_path / "out", *options)
        assert status == 1
        assert message in err
        assert not (tmp_path / "out").exists()


def test_a_model_of_format_1_can_be_continued(continuation_settings):
    models = (
        build_model(continuation_settings(source := DATA / "formats/model-1"))[0],
        headspan.load(source).model,
    )
    np.testing.assert_allclose(*(collect_scores(model, [WORDS])[0]["arcs"] for model in models))


@pytest.mark.parametrize(
    ("changes", "new"),
    [({}, []), ({"span_size": 7}, ["spans"]), ({"architecture": "biaffine", "arc_size": 24}, ["spans", "labels"])],
)
def test_an_incompatible_scorer_is_reinitialized(continuation_settings, get_trained_model, changes, new):
    assert build_model(continuation_settings(get_trained_model(), **changes))[1] == new


def test_layers_are_added_to_a_model(continuation_settings, get_trained_model, annotated_data):
    best = train(settings := continuation_settings(get_trained_model(), **annotated_data, epochs=4, lr=0.01))
    assert best.f1 == 100
    assert best.las == 100
    assert headspan.load(settings.out).parse_tokens(WORDS).find("NP")[0].functions == ("SBJ",)


def test_layers_that_the_new_trees_lack_are_kept(continuation_settings, layered_model):
    train(settings := continuation_settings(layered_model, epochs=3, lr=0.01))
    old, new = (headspan.load(directory).parse_tokens(WORDS) for directory in (layered_model, settings.out))
    assert new.ud == old.ud
    assert new.find("NP")[0].functions == ("SBJ",)


def test_a_weight_of_zero_drops_a_layer(continuation_settings, layered_model):
    layers = build_model(continuation_settings(layered_model, ud_weight=0.0))[0].config.layers
    assert [layer.name for layer in layers.iterate_layers()] == ["label", "tag", "function"]
