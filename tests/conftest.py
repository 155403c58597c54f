import math
import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import huggingface_hub.constants
import hypothesis
import pytest
import torch

import headspan
from headspan import kernels
from headspan.cli import main
from headspan.kernels.compiler import NOTICE
from headspan.training import Settings, train, train_selector
from scripted_model import replace_default_model
from support import EXAMPLES, FEW_TREES, MORPHOLOGY, TAGGED_TREES, build_encoder, build_ud_conllu

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
NOTICE.was_logged = True  # otherwise the notice appears in the output of the first test that compiles
os.environ.setdefault("TRITON_INTERPRET", str(int(not torch.cuda.is_available())))
torch.set_num_threads(1)  # the models are too small to gain from more


@pytest.fixture(scope="session", autouse=True)
def _isolated_cache(tmp_path_factory):
    """Keep merged adapters and teachers' parses out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADSPAN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["interpreted", "compiled"])
def kernel_mode(request, monkeypatch):
    """Run a test twice: with every lazy kernel in the interpreter, and with every one compiled."""
    monkeypatch.setattr(kernels._InterpreterBudget, "seconds", math.inf if request.param == "interpreted" else 0)


@pytest.fixture(scope="session")
def real_data_directory():
    if not os.environ.get("HEADSPAN_TEST_DATA"):
        pytest.skip("HEADSPAN_TEST_DATA does not name a directory of real treebanks")
    return Path(os.environ["HEADSPAN_TEST_DATA"])


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The directory of a tiny encoder, by family."""
    return cache(lambda family="bert": build_encoder(family, tmp_path_factory.mktemp(family)))


@pytest.fixture
def publish_to_hub_cache(tmp_path, monkeypatch):
    """Copy a directory into an empty hub cache, as the latest commit of a repository. The hub client is offline."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def publish_directory(directory, repository, revision="1" * 40):
        root = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        (root / "refs").mkdir(parents=True, exist_ok=True)
        (root / "refs/main").write_text(revision)
        return shutil.copytree(directory, root / "snapshots" / revision)

    return publish_directory


@pytest.fixture(scope="session")
def few_trees(tmp_path_factory):
    file = tmp_path_factory.mktemp("trees") / "few.mrg"
    file.write_text(FEW_TREES)
    return file


@pytest.fixture(scope="session")
def tiny_settings(encoder, few_trees):
    """Settings under which a tiny model memorizes `FEW_TREES`."""

    def build_settings(out, **overrides):
        sizes = {"label_size": 48, "classifier_size": 32, "dropout": 0, "encoder_dropout": 0}
        sizes |= {} if overrides.get("architecture") == "berkeley" else {"span_size": 24, "arc_size": 24}
        rates = {"lr": 0.01, "encoder_lr": 0.005, "epochs": 2, "batch_size": 25, "threads": 1, "device": "cpu"}
        data = {"train": [few_trees] * 12, "dev": few_trees, "encoder": encoder(), "out": out}
        return Settings(**(sizes | rates | data | {"precision": "fp32", "keep_dev_overlap": True} | overrides))

    return build_settings


@pytest.fixture(scope="session")
def get_trained_model(tiny_settings, tmp_path_factory):
    """The directory of a model that is trained on `FEW_TREES`, by mode."""

    @cache
    def train_model(mode):
        out = tmp_path_factory.mktemp(mode)
        train(tiny_settings(out, mode=mode, epochs=3))
        return out

    return lambda mode="lex-latent": train_model(mode)


@pytest.fixture(scope="session")
def annotated_data(tmp_path_factory):
    """Settings for training on `TAGGED_TREES` and their dependencies."""
    directory = tmp_path_factory.mktemp("annotated")
    (trees := directory / "tagged.mrg").write_text(TAGGED_TREES)
    (deps := directory / "few.conllu").write_text(build_ud_conllu())
    return {"train": [trees] * 12, "dev": trees, "deps": [deps] * 12, "dev_deps": deps}


@pytest.fixture(scope="session")
def layered_model(tiny_settings, annotated_data, tmp_path_factory):
    """The directory of a model with function tags and UD."""
    train(tiny_settings(out := tmp_path_factory.mktemp("layered"), epochs=4, tokenizer="english", **annotated_data))
    return out


@pytest.fixture(scope="session")
def morphology_data(annotated_data, tmp_path_factory):
    """`annotated_data`, with lemmas and features in its dependencies."""
    (deps := tmp_path_factory.mktemp("morphology") / "few.conllu").write_text(build_ud_conllu(morphology=MORPHOLOGY))
    return annotated_data | {"deps": [deps] * 12, "dev_deps": deps}


@pytest.fixture(scope="session")
def parser(get_trained_model):
    return headspan.load(get_trained_model())


@pytest.fixture(scope="session")
def english_parser():
    """The shipped default model. A test of logic that asserts a tree, a tag or a confidence uses `scripted_parser`."""
    return headspan.load()


@pytest.fixture(scope="session")
def scripted_parser():
    """A parser that gives the trees in `data/scripted_parses.txt`."""
    with replace_default_model():
        return headspan.load()


@pytest.fixture
def scripted_default_model():
    """Make the model of `scripted_parser` the default of `cli` and `headspan.load`, in this process."""
    with replace_default_model():
        yield


@pytest.fixture(scope="session")
def selector(tmp_path_factory):
    """The directory of a head selector that is trained on the sample treebank."""
    out, dependencies = tmp_path_factory.mktemp("selector"), headspan.heads.DependencyHeads(EXAMPLES / "train.conllu")
    train_selector(headspan.read_trees(EXAMPLES / "train.mrg"), dependencies, out)
    return out


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the program. Any exception that would be a traceback fails the test."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Result(exit_info.value.code, *capsys.readouterr())

    return run_command
