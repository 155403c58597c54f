import shutil

import pytest

from headspan.training import head_selector
from support import EXAMPLES

TREEBANK = """\
[treebanks.sample]
dependencies = "sample/{split}.conllu"
"""


@pytest.fixture
def data(tmp_path):
    """A data directory that contains the treebank `sample`."""
    (tmp_path / "data/sample").mkdir(parents=True)
    for split, source in {"train": "dev", "dev": "dev", "test": "train"}.items():
        for suffix in (".mrg", ".conllu"):
            shutil.copy(EXAMPLES / f"{source}{suffix}", tmp_path / f"data/sample/{split}{suffix}")
    return tmp_path / "data"


@pytest.fixture
def recipe(tmp_path):
    """A function that writes a recipe from its text, and appends the treebank `sample`."""

    def write_recipe(text):
        (tmp_path / "recipe.toml").write_text(f"{text}\n{TREEBANK}", "utf-8")
        return tmp_path / "recipe.toml"

    return write_recipe


@pytest.fixture
def tiny(encoder, monkeypatch):
    """Command-line options that make any recipe run in seconds."""
    monkeypatch.setattr(head_selector, "_MIN_STEPS", 1)
    monkeypatch.setattr("headspan.training.checkpoints.plot_curves", lambda *_: None)
    monkeypatch.setattr("headspan.analysis.plot_bars", lambda *_: "")
    return ["--jobs", 0, "--device", "cpu", "--threads", 1, "--set", f"encoder={encoder()}", "--set", "precision=fp32"]
