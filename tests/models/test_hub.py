import json
import shutil

import pytest

import headspan
from headspan.models import hub
from support import DATA

FORMATS = DATA / "formats"
FIRST, SECOND = "1" * 40, "2" * 40


def test_a_published_model_loads_by_revision_and_only_its_files_are_requested(publish_to_hub_cache, monkeypatch):
    requests, fetch = [], hub.fetch_file

    def record_request(repository, file, revision):
        requests.append((file, revision))
        return fetch(repository, file, revision)

    monkeypatch.setattr(hub, "fetch_file", record_request)
    publish_to_hub_cache(FORMATS / "exported-1", "owner/parser", FIRST)
    (publish_to_hub_cache(FORMATS / "model-1", "owner/parser", SECOND) / "pytorch_model.bin").write_text("never read")
    assert headspan.load("hf:owner/parser").model.config.runtime == "torch"
    assert requests == [("config.json", None), ("tokenizer.json", SECOND), ("model.safetensors", SECOND)]
    assert headspan.load(f"hf:owner/parser@{FIRST}").model.config.runtime == "onnx"

    requests.clear()
    with pytest.raises(headspan.HeadspanError, match="no such model directory"):
        headspan.load("owner/parser")
    assert requests == []


def test_every_command_takes_a_published_model(cli, publish_to_hub_cache, tmp_path):
    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    publish_to_hub_cache(FORMATS / "adapter-2", "owner/parser")
    name, trees = "hf:owner/parser@main", FORMATS / "trees.mrg"
    assert cli("parse", "--model", name, "--text", "Hello").out.startswith("(TOP")
    assert "lex-latent" in cli("info", name).out
    marked = [cli("heads", "mark", trees, "--heads", source) for source in (name, FORMATS / "adapter-2")]
    assert marked[0].status == 0
    assert marked[0].out == marked[1].out
    training = "train", "--from", name, "--heads", name, "--train", trees, "--epochs", 1, "--out", tmp_path / "new"
    assert cli(*training).status == 0
    assert "already finished" in cli("train", "--out", tmp_path / "new", "--resume").err
    assert cli("export", tmp_path / "new", "--out", tmp_path / "light").status == 0
    assert f"Continued from  {name}" in (tmp_path / "light/README.md").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf:parser", "is named hf:owner/name"),
        ("hf:owner/parser@", "is named hf:owner/name"),
        ("hf:owner/absent", "its config.json is not in the cache, and the Hugging Face hub can't be reached"),
        ("hf:owner/parser@v2", "--revision v2"),
        ("hf:owner/parser", "its model.safetensors is not in the cache"),
        ("hf:owner/encoder", "headspan did not write this file"),
    ],
)
def test_the_error_names_the_missing_resource(cli, publish_to_hub_cache, name, message):
    publish_to_hub_cache(FORMATS / "encoder", "owner/encoder")
    (publish_to_hub_cache(FORMATS / "model-1", "owner/parser") / "model.safetensors").unlink()
    status, _, err = cli("parse", "--model", name, "--text", "Hello")
    assert status == 1
    assert message in err


def test_a_configuration_can_name_no_code_to_load(tmp_path):
    file = shutil.copytree(FORMATS / "model-1", tmp_path / "model") / "config.json"
    config = json.loads(file.read_text())
    config["encoder"] |= {"auto_map": {"AutoModel": "absent.Model"}, "attn_implementation": "absent"}
    file.write_text(json.dumps(config))
    assert "auto_map" not in headspan.load(file.parent).model.network.encoder.to_config()
