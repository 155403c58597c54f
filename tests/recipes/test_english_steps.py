"""The steps of the English recipes that read and write files."""

import shutil
from pathlib import Path

import pytest

from assemble import assemble_splits
from calibrate import TEMPERATURES, calibrate_model
from headspan.models import read_config
from headspan.training import read_settings
from headspan.trees import read_trees
from support import FEW_TREES, ROOT

RECIPES = ROOT / "recipes/english"


@pytest.mark.parametrize("name", ["en-tiny", "en-small", "en-base", "en-large"])
def test_a_recipe_is_valid_and_starts_from_its_release(name):
    settings = read_settings(RECIPES / "common.toml", RECIPES / f"{name}.toml")
    assert (settings.from_, settings.out) == (f"build/released/{name}", f"build/{name}")


def test_a_model_that_is_always_right_gets_the_lowest_temperature(get_trained_model, few_trees, tmp_path):
    directory = shutil.copytree(get_trained_model(), tmp_path / "model")
    calibrate_model(directory, few_trees)
    assert read_config(directory).temperature == min(TEMPERATURES)


def test_a_model_that_is_confidently_wrong_gets_the_highest_temperature(get_trained_model, tmp_path):
    directory = shutil.copytree(get_trained_model(), tmp_path / "model")
    (dev_file := tmp_path / "dev.mrg").write_text(FEW_TREES.replace("(NP", "(X").replace("(VP", "(X"))
    calibrate_model(directory, dev_file)
    assert read_config(directory).temperature == max(TEMPERATURES)


def test_documents_are_joined_in_the_listed_order_and_counted(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.mrg").write_text(f"( (S (NP-SBJ (-NONE- *))\n (VB {name})))\n")
    (listing := tmp_path / "splits.tsv").write_text("split\tdocument\tsentences\ndev\tblog/b\t1\ndev\tspam/a\t1\n")
    assemble_splits(listing, tmp_path, out := Path(tmp_path, "out"))
    assert [tree.leaves() for tree in read_trees(out / "dev.mrg", clean=False)] == [["*", "b"], ["*", "a"]]
    assert (out / "dev.docs.tsv").read_text().splitlines()[2] == "spam/a\t2\t1"
    listing.write_text(listing.read_text().replace("a\t1", "a\t2"))
    with pytest.raises(SystemExit, match="has 1 trees, expected 2"):
        assemble_splits(listing, tmp_path, out)
