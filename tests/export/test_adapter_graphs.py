"""Tests of adapters without PyTorch: the encoder is merged once, into a cache that recovers from corruption."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headspan
from headspan.models import adapters
from headspan.models.onnx_model import OnnxModel
from headspan.training import export, train
from support import FEW_TREES

WORDS = ["The", "old", "dog", "barks", "loudly", "at", "night", "."]
TREE = FEW_TREES.splitlines()[0]
WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, transformers=None); import headspan;"
PARSE = f"print(headspan.load(sys.argv[1]).parse_tokens({WORDS}))"
KILL_WHILE_WRITING = (
    "import os, pathlib, headspan.models.weights as w;"
    "w.save_file = lambda _, path, __: (pathlib.Path(path).write_text('half'), os.kill(os.getpid(), 9));"
)


@pytest.fixture(scope="module")
def trained_adapter(tiny_settings, tmp_path_factory):
    train(tiny_settings(out := tmp_path_factory.mktemp("adapter"), lora_rank=4, epochs=4))
    return out


@pytest.fixture(scope="module")
def adapter(trained_adapter, tmp_path_factory):
    export(trained_adapter, out := tmp_path_factory.mktemp("exported"), keep_adapter=True)
    return out


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSPAN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def merges(monkeypatch):
    calls, merge = [], adapters.compute_merged_weights
    monkeypatch.setattr(
        adapters, "compute_merged_weights", lambda *arguments: calls.append(arguments) or merge(*arguments)
    )
    return calls


def parse_with(model):
    return str(headspan.load(model).parse_tokens(WORDS))


def test_a_trained_adapter_parses_without_pytorch_even_after_a_kill_during_the_first_start(trained_adapter, cache):
    killed = subprocess.run([sys.executable, "-c", WITHOUT_TORCH + KILL_WHILE_WRITING + PARSE, trained_adapter])
    assert killed.returncode == -9
    assert (
        subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH + PARSE, trained_adapter], text=True)
        == f"{TREE}\n"
    )
    assert [file.name for file in cache.glob("adapters/*/*")] == ["model.safetensors"]


def test_an_exported_adapter_runs_on_graphs_and_can_be_pickled(adapter):
    parser = pickle.loads(pickle.dumps(headspan.load(adapter, device="cpu")))
    assert isinstance(parser.model, OnnxModel)
    assert str(parser.parse_tokens(WORDS)) == TREE


def test_an_exported_adapter_can_still_be_trained(cli, adapter, few_trees, tmp_path):
    data = "--train", few_trees, "--dev", few_trees, "--keep-dev-overlap", "--epochs", 1
    assert "Before training   dev F1 100" in cli("train", "--from", adapter, *data, "--out", tmp_path / "new").err


def test_concurrent_loads_merge_once(adapter, merges):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(parse_with, [adapter] * 2)) == [TREE] * 2
    assert len(merges) == 1


def test_corrupt_cache_is_rebuilt(adapter, cache, merges):
    parse_with(adapter)
    (file,) = cache.glob("adapters/*/model.safetensors")
    file.write_bytes(file.read_bytes()[:-500] + bytes(500))
    assert [parse_with(adapter), parse_with(adapter)] == [TREE] * 2
    assert len(merges) == 2


def test_unwritable_cache_warns_and_parses(adapter, cache, caplog):
    cache.write_text("a file, in which not even root can make a folder")
    assert parse_with(adapter) == TREE
    assert "the cache can't be written" in caplog.text


def test_keep_adapter_requires_an_adapter(cli, get_trained_model, tmp_path):
    assert "--lora-rank" in cli("export", get_trained_model(), "--out", tmp_path / "out", "--keep-adapter").err
