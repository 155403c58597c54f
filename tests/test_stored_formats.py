"""Files that earlier releases stored must load completely. The samples are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.torch import load_file
from torch.testing import assert_close

import headspan
from headspan.server.treebank import TreebankFile
from headspan.training import trainer
from headspan.training.checkpoints import BestEpoch, save_checkpoint
from support import DATA

FORMATS = DATA / "formats"


def check_recorded_parse(directory, tolerance, record="model-1"):
    expected = json.loads((FORMATS / f"{record}.expected.json").read_text())
    sentence = headspan.load(directory).parse_tokens(expected["words"])
    assert str(sentence) == expected["tree"]
    assert list(sentence.heads) == expected["heads"]
    confidences = [phrase.confidence for phrase in sentence.constituents]
    assert confidences == pytest.approx(expected["confidences"], abs=tolerance)
    return sentence


def test_a_model_of_format_1():
    check_recorded_parse(FORMATS / "model-1", 1e-5)


def test_an_exported_model_of_format_1():
    check_recorded_parse(FORMATS / "exported-1", 0.02)


def test_an_adapter_of_format_2(publish_to_hub_cache):
    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    check_recorded_parse(FORMATS / "adapter-2", 1e-5, "adapter-2")


def test_an_adapter_of_format_2_keeps_its_weights_when_exported(cli, publish_to_hub_cache, tmp_path, monkeypatch):
    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    monkeypatch.setenv("HEADSPAN_CACHE", str(tmp_path / "cache"))
    assert cli("export", FORMATS / "adapter-2", "--out", tmp_path / "kept", "--keep-adapter").status == 0
    check_recorded_parse(tmp_path / "kept", 0.03, "adapter-2")


@pytest.mark.parametrize(("name", "tolerance"), [("model-3", 1e-5), ("exported-3", 0.03), ("adapter-3", 0.03)])
def test_a_model_of_format_3_with_all_four_layers(publish_to_hub_cache, name, tolerance):
    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    record = name.replace("exported", "model")
    sentence = check_recorded_parse(FORMATS / name, tolerance, record)
    expected = json.loads((FORMATS / f"{record}.expected.json").read_text())
    assert str(sentence.with_function_tags()) == expected["with_function_tags"]
    assert list(map(list, sentence.ud)) == expected["ud"]


def test_a_run_of_format_2_produces_the_recorded_model(cli, publish_to_hub_cache, tmp_path, monkeypatch):
    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    monkeypatch.chdir(shutil.copytree(FORMATS, tmp_path / "formats"))
    assert "Resuming after step" in cli("train", "--out", "run-2", "--resume").err
    check_recorded_parse("run-2", 0.01, "adapter-3")


def test_a_run_of_format_1_restores_all_tensors_and_produces_the_recorded_model(cli, tmp_path, monkeypatch):
    saved = []

    def save_and_record(file, *parts):
        save_checkpoint(file, *parts)
        saved.append({name: tensor.clone() for name, tensor in load_file(file).items()})

    monkeypatch.setattr(trainer, "save_checkpoint", save_and_record)
    monkeypatch.chdir(shutil.copytree(FORMATS, tmp_path / "formats"))
    status, _, err = cli("train", "--out", "run-1", "--resume")
    assert status == 0
    assert "Resuming after step 197 of 200" in err
    assert_close(saved[0], load_file(FORMATS / "run-1/checkpoint.safetensors"), rtol=0, atol=0)
    check_recorded_parse("run-1", 1e-3)


def read_checkpoint_state(file):
    with safe_open(file, "np") as checkpoint:
        return json.loads(checkpoint.metadata()["state"])


@pytest.mark.parametrize("name", ["run-1", "run-2"])
def test_a_released_checkpoint_resumes_with_its_statistics(cli, publish_to_hub_cache, tmp_path, monkeypatch, name):
    """Unknown keys of the state are ignored, so renaming one would silently reset its value."""
    states = []

    def save_and_record(file, *arguments):
        save_checkpoint(file, *arguments)
        states.append(read_checkpoint_state(file))

    publish_to_hub_cache(FORMATS / "encoder", "samples/encoder")
    monkeypatch.setattr(trainer, "save_checkpoint", save_and_record)
    monkeypatch.chdir(shutil.copytree(FORMATS, tmp_path / "formats"))
    assert cli("train", "--out", name, "--resume").status == 0

    # The first checkpoint is written before the first update, so it repeats the state that was loaded.
    expected = read_checkpoint_state(FORMATS / name / "checkpoint.safetensors")
    assert expected["tally"]["words"] > 0
    assert states[0] == expected | {"best": dict.fromkeys(BestEpoch.model_fields) | expected["best"], "source": None}
    log = [json.loads(line) for line in Path(name, "log.jsonl").read_text().splitlines()]
    assert log[: len(expected["log"])] == expected["log"]
    assert log[-1]["words_per_second"] * log[-1]["seconds"] > expected["tally"]["words"]


@pytest.mark.parametrize("source", ["selector-1", "selector-1/lookup.json"])
def test_a_selector_and_its_lookup_table_of_format_1(source):
    finder = headspan.head_finder(FORMATS / source)
    heads = {"S NP VP .": 1, "NP DT JJ NN": 2, "VP VBD NP": 0, "PP IN NP": 0}
    assert {
        local_tree: finder.head_child(local_tree.split()[0], local_tree.split()[1:]) for local_tree in heads
    } == heads
    assert finder.notes() == []


def test_a_review_of_format_1(tmp_path):
    first, second = TreebankFile(shutil.copytree(FORMATS / "review-1", tmp_path / "review") / "trees.mrg").entries
    assert first.is_accepted
    assert first.constraints == (())
    assert not second.is_accepted
    assert second.constraints == ((("required", 0, 1, "NP"),))


def test_a_berkeley_model_of_format_1():
    expected = json.loads((FORMATS / "model-1.expected.json").read_text())
    assert str(headspan.load(FORMATS / "berkeley-1").parse_tokens(expected["words"])) == expected["tree"]
