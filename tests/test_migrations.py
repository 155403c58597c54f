"""The transformations alone. `test_stored_formats.py` opens the released samples through their loaders."""

import json

import pytest

from headspan import migrations
from support import DATA


def read_sample(name):
    return json.loads((DATA / "formats" / name).read_text())


@pytest.mark.parametrize(
    ("migrate", "old_name", "current_name"),
    [
        (migrations.migrate_model_config, "exported-1/config.json", "exported-3/config.json"),
        (migrations.migrate_model_config, "adapter-2/config.json", "adapter-3/config.json"),
        (migrations.migrate_run_record, "run-1/run.json", "run-3/run.json"),
    ],
)
def test_a_migration_modifies_neither_its_input_nor_the_current_format(migrate, old_name, current_name):
    old = read_sample(old_name)
    assert migrate(old) != old
    assert old == read_sample(old_name)
    assert migrate(read_sample(current_name)) == read_sample(current_name)


def test_a_model_without_an_architecture_is_biaffine():
    config = read_sample("model-1/config.json")
    assert "architecture" not in config["network"]
    assert migrations.migrate_model_config(config)["network"]["architecture"] == "biaffine"


@pytest.mark.parametrize(("encoder", "expected"), [("/home/me/bert", "bert"), ("owner/bert", "owner/bert")])
def test_an_old_model_loses_its_local_paths(encoder, expected):
    training = {"train": ["C:\\data\\a.mrg"], "out": "/home/me", "from_": "hf:owner/parser", "encoder": encoder}
    migrated = migrations.migrate_model_config(read_sample("model-1/config.json") | {"training": training})
    assert migrated["training"] == {"train": ["a.mrg"], "from_": "hf:owner/parser", "encoder": expected}


def test_an_old_modernbert_export_gets_a_window_within_its_local_attention():
    config = read_sample("exported-1/config.json")
    config["encoder"]["local_attention"] = 8
    assert migrations.migrate_model_config(config)["subwords"]["window"] == 5


def test_weights_are_renamed_in_models_and_checkpoints():
    expected = {
        "span_bias": "labels.bias",
        "optimizer/span_bias/exp_avg": "optimizer/labels.bias/exp_avg",
        "network/encoder.query.lora_A.default.weight": "network/encoder.query.lora_A",
        "tags.weight": "tags.weight",
    }
    assert migrations.migrate_weight_names(expected) == {name: name for name in expected.values()}


def test_a_spacy_parse_of_format_1_has_no_noun_chunks():
    assert migrations.migrate_spacy_parse({"format_version": 1})["has_noun_chunks"] is False
    assert migrations.migrate_spacy_parse({"format_version": 2, "has_noun_chunks": True})["has_noun_chunks"] is True
