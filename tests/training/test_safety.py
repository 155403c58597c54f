import shutil
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from headspan import HeadspanError
from headspan.training import train, trainer
from headspan.training.checkpoints import RunDirectory
from support import DATA

KILL_AT_STEP = """
import json, os, signal, sys
from headspan.training import Settings, train
from headspan.training.optimizer import Optimizer

step = Optimizer.step
Optimizer.step = lambda self, index: os.kill(os.getpid(), signal.SIGKILL) if index == 6 else step(self, index)
train(Settings(**json.loads(sys.argv[1])))
"""


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir() if file.name != ".lock"}


@pytest.fixture
def noisy_settings(tiny_settings, few_trees):
    """Twelve steps in three epochs, with dropout, and a checkpoint at each."""
    changes = {"train": few_trees, "epochs": 3, "batch_size": 15, "checkpoint_seconds": 0}
    changes |= {"dropout": 0.3, "encoder_dropout": 0.1}
    return lambda out, **overrides: tiny_settings(out, **(changes | overrides))


def test_a_run_killed_in_mid_epoch_resumes_to_the_same_weights(cli, noisy_settings, tmp_path):
    uninterrupted, killed = tmp_path / "alone", tmp_path / "killed"
    assert train(noisy_settings(uninterrupted)).epoch == 3
    result = subprocess.run([sys.executable, "-c", KILL_AT_STEP, noisy_settings(killed).model_dump_json()])
    assert result.returncode == -signal.SIGKILL

    status, _, err = cli("train", "--out", killed, "--resume")
    assert status == 0
    assert "Resuming after step 6 of 12" in err
    assert read_files(killed)["model.safetensors"] == read_files(uninterrupted)["model.safetensors"]
    assert read_files(killed)["learning-curve.png"] == read_files(uninterrupted)["learning-curve.png"]
    assert "already finished" in cli("train", "--out", killed, "--resume").err


@pytest.mark.parametrize(("weight_name", "last_step"), [("tags.weight", 6), ("tags.weight", 8), ("spans.weight", 6)])
def test_a_nan_stops_the_run_and_keeps_a_checkpoint_that_resumes(
    noisy_settings, tmp_path, monkeypatch, weight_name, last_step
):
    step = trainer.Optimizer.step

    def inject_nan(self, step_index):
        step(self, step_index)
        if step_index + 1 == last_step:
            self._parameters[weight_name].data.fill_(torch.nan)

    with monkeypatch.context() as patch:
        patch.setattr(trainer.Optimizer, "step", inject_nan)
        with pytest.raises(HeadspanError, match=rf"NaN or infinite after {last_step} steps.*checkpoint is kept"):
            train(noisy_settings(tmp_path))
    for name in ("checkpoint", "model"):
        assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / f"{name}.safetensors").values())

    with pytest.raises(HeadspanError, match="has epochs = 3, so it can't resume with 4"):
        train(noisy_settings(tmp_path, epochs=4), resume=True)
    with pytest.raises(HeadspanError, match="began with other trees"):
        train(noisy_settings(tmp_path, dev=DATA / "treebanks/same/clean.mrg"), resume=True)
    checkpoint = (file := tmp_path / "checkpoint.safetensors").read_bytes()
    file.write_bytes(checkpoint[:-10])
    with pytest.raises(HeadspanError, match=r"checkpoint\.safetensors is corrupt"):
        train(noisy_settings(tmp_path), resume=True)
    file.unlink()
    with pytest.raises(HeadspanError, match=r"checkpoint\.safetensors is missing"):
        train(noisy_settings(tmp_path), resume=True)
    file.write_bytes(checkpoint)
    assert train(noisy_settings(tmp_path), resume=True).epoch == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dev", "gone.mrg"], "gone.mrg: no such file"),
        (["--dev", DATA / "treebanks/bad/truncated.mrg"], "truncated.mrg, line 3"),
        (["--config", "gone.toml"], "gone.toml: can't be read"),
        (["--epochs", 0], "'epochs' can't be 0"),
        (["--params", "colins"], "parameter sets"),
        (["--device", "abacus"], "can't be used"),
        (["--encoder", "./gone"], "no such directory"),
        (["--encoder", "used/notes"], "no such directory"),
        (["--encoder", "finished"], "this is a trained parser"),
        (["--out", "foreign", "--overwrite"], "headspan did not write this file"),
        (["--out", "used"], "used is in use"),
        (["--out", "used", "--overwrite"], "used is in use"),
        (["--out", "used/notes"], "can't be the output directory"),
        (["--out", "finished"], "--overwrite replaces it"),
    ],
)
def test_invalid_options_are_reported_before_the_encoder_loads(
    cli, few_trees, get_trained_model, tmp_path, monkeypatch, options, message
):
    shutil.copytree(get_trained_model(), tmp_path / "finished")
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes").write_text("mine")
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign/run.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trainer, "build_initial_model", lambda *_, **__: pytest.fail("the encoder was loaded"))
    status, _, err = cli("train", "--train", few_trees, "--out", "new", *options)
    assert status == 1
    assert message in err
    assert read_files(tmp_path / "used") == {"notes": b"mine"}
    assert read_files(tmp_path / "finished") == read_files(get_trained_model())


def test_an_interrupted_run_resumes_from_another_working_directory(cli, encoder, few_trees, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copytree(encoder(), tmp_path / "encoder")
    shutil.copy(few_trees, tmp_path / "trees")
    (tmp_path / "run.toml").write_text(f"out = '{tmp_path / 'out'}'")
    monkeypatch.chdir(tmp_path)
    assert "there is no run to resume in out" in cli("train", "--out", "out", "--resume").err
    with monkeypatch.context() as patch:
        patch.setattr(trainer.Optimizer, "step", interrupt)
        status, _, err = cli(
            "train", "--config", "run.toml", "--train", "trees", "--encoder", "./encoder", "--epochs", 1
        )
    assert status == 130
    assert "add --resume" in err
    monkeypatch.chdir(tmp_path / "out")
    status, _, err = cli("train", "--config", "../run.toml", "--resume")
    assert status == 0
    assert "Resuming after step 0 of 1" in err


def test_two_runs_cannot_share_a_directory(noisy_settings, tmp_path):
    with (
        RunDirectory(tmp_path).claim(resume=False, overwrite=False),
        pytest.raises(HeadspanError, match="another process"),
    ):
        train(noisy_settings(tmp_path), resume=True)


def test_overwriting_waits_for_a_working_encoder_and_preserves_other_files(noisy_settings, get_trained_model, tmp_path):
    directory = shutil.copytree(get_trained_model(), tmp_path / "model")
    (directory / "notes").write_text("mine")
    before = read_files(directory)
    with pytest.raises(HeadspanError, match="can't be loaded"):
        train(noisy_settings(directory, encoder=DATA), overwrite=True)
    assert read_files(directory) == before
    train(noisy_settings(directory, epochs=1), overwrite=True)
    assert {name for name, content in read_files(directory).items() if content == before[name]} == {
        "notes",
        "tokenizer.json",
    }


def test_overwriting_keeps_the_old_model_until_there_is_a_new_one(
    noisy_settings, get_trained_model, tmp_path, monkeypatch
):
    directory = shutil.copytree(get_trained_model(), tmp_path / "model")
    monkeypatch.setattr(trainer.Optimizer, "step", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        train(noisy_settings(directory), overwrite=True)
    for name in "config.json", "model.safetensors", "tokenizer.json":
        assert read_files(directory)[name] == read_files(get_trained_model())[name]


def test_a_model_s_configuration_names_no_local_directory(layered_model, tmp_path):
    assert str(tmp_path.parent) not in (layered_model / "config.json").read_text()
