"""The models in `models/`, each of which is a Python project."""

import tomllib

import pytest

import everyday
import headspan
from headspan.export.package import get_package_directory
from headspan.models.catalog import load_catalog
from support import ROOT

MAX_MEGABYTES = {"en-tiny": 17, "en-large": 15, "fr-base": 8, "es-base": 8, "nl-base": 8, "id-base": 8}


def test_the_catalog_offers_each_package():
    assert (
        {file.parent.name for file in ROOT.glob("models/*/pyproject.toml")} == set(MAX_MEGABYTES) <= set(load_catalog())
    )


@pytest.mark.parametrize("name", MAX_MEGABYTES)
def test_a_package_is_small_and_as_the_catalog_lists_it(name):
    directory, entry = get_package_directory(ROOT / "models" / name), load_catalog()[name]
    project = tomllib.loads((directory.parent / "pyproject.toml").read_text())["project"]
    megabytes = sum(file.stat().st_size for file in directory.iterdir() if file.is_file()) / 1e6
    assert megabytes <= MAX_MEGABYTES[name]
    assert entry.directory or entry.megabytes == pytest.approx(megabytes, abs=0.1)
    assert (entry.summary, entry.licence) == (project["description"], project["license"])
    assert project["entry-points"]["headspan_models"] == {name: directory.name}


@pytest.fixture(scope="module")
def tiny():
    return headspan.load(get_package_directory(ROOT / "models/en-tiny"))


def test_en_tiny_has_all_four_layers(tiny):
    (sentence,) = tiny.parse("The old ferry crosses the river.")
    assert [(phrase.head_word, phrase.functions) for phrase in sentence.find("NP")] == [
        ("ferry", ("SBJ",)),
        ("river", ()),
    ]
    assert [token.deprel for token in sentence.tokens] == ["det", "amod", "nsubj", "root", "det", "obj", "punct"]


def test_en_tiny_on_everyday_sentences(tiny):
    mistakes = everyday.find_parse_errors(tiny)
    assert len(mistakes) <= 11, mistakes
