"""Tests of the bundled recipes."""

import re
import shutil

import pytest

from headspan.experiments import RecipeFile, StudyPlan
from support import EXAMPLES, ROOT

RECIPES = ROOT / "recipes"
DERIVATION = """\
ID=1 PARSER=GOLD NUMPARSE=1
(<T S 0 2> (<T S 1 2> (<L NP DT DT The NP>) (<T S 0 2> (<L N NN NN cat N>) (<T S 0 2> (<L S VBD VBD climbed S>) \
(<T NP 0 2> (<L NP DT DT a NP>) (<T N 1 2> (<L N JJ JJ tall N>) (<L N NN NN tree N>) ) ) ) ) ) (<L . . . . .>) )
"""


def write_placeholder_data(recipe, directory):
    """Write the example dev data as every input file. All treebanks then share their cells, which run once."""
    for cell in StudyPlan(RecipeFile(recipe), str, seeds=[1]).cells:
        for target in (directory / file for file in cell.files.values()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(
                DERIVATION if target.suffix == ".auto" else (EXAMPLES / f"dev{target.suffix}").read_text()
            )
    return directory


@pytest.mark.parametrize(
    ("name", "sizes", "rows"),
    [
        (
            "hou-li",
            ["span-size=8", "arc-size=8"],
            [r"polish \| latent-8 \| 1 \| [\d.]+ \| [\d.]+ \| 96.17", r"Root distance \| [\d.]+ \| 9.6 \| 3.5 \| 8.9"],
        ),
        (
            "qi",
            ["attention-size=32", "attention-layers=1"],
            [
                r"sinica \| from-ctb \| 1 \| [\d.]+ \| [\d.]+ \| 79.03",
                r"rules \| no need \| 83.33 \| 76.07 \| 1 \| 1858",
            ],
        ),
    ],
)
def test_paper_recipe_runs_on_placeholder_data(cli, tiny, tmp_path, monkeypatch, name, sizes, rows):
    monkeypatch.setattr("headspan.experiments.report.plot_intervals", lambda *_: "<svg/>")
    recipe = RECIPES / f"{name}.toml"
    overrides = [word for override in ("epochs=1", "label-size=8", "params=nk", *sizes) for word in ("--set", override)]
    options = "--data", write_placeholder_data(recipe, tmp_path / "data"), "--out", tmp_path / "out", "--seed", 1
    status, out, err = cli("study", recipe, *options, *tiny, *overrides)
    assert status == 0, err
    assert bool(re.match(r"Cells: \d+ done\.", out)), err
    report = (tmp_path / "out/report.md").read_text("utf-8")
    assert [f"## {study.title}\n" in report for study in RecipeFile(recipe).recipe.studies.values()].count(False) == 0
    assert [row for row in rows if not re.search(row, report)] == [], report


def test_hou_li_recipe_has_the_published_settings():
    grid = StudyPlan(RecipeFile(RECIPES / "hou-li.toml"), str, studies=["table-1"]).grid
    cells = {grid_key.treebank: cells[1].settings for grid_key, cells in grid.items()}
    assert [settings["epochs"] for settings in cells.values()] == [10, 10, 15, 15, 15, 100, 100, 100]
    assert {(settings["tag_weight"], settings["encoder_lr"]) for settings in cells.values()} == {(0, 5e-5)}


def test_the_manuals_new_condition_trains(cli, tiny, tmp_path):
    (addition,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/how-to/studies.md").read_text("utf-8"), re.DOTALL)
    shutil.copy(EXAMPLES / "widest.py", tmp_path)
    (tmp_path / "study.toml").write_text(f"{(EXAMPLES / 'study.toml').read_text()}\n{addition}")
    options = "--data", EXAMPLES, "--out", tmp_path / "out", "--study", "parsing", "--set", "epochs=1"
    assert cli("study", tmp_path / "study.toml", *options, *tiny).out.startswith("Cells: 2 done.")


def test_results_page_is_reproduced_from_stored_cells(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("headspan.experiments.report.plot_intervals", lambda *_: "<svg/>")
    out = shutil.copytree(ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("predictions", "work"))
    page = out / "README.md"
    assert cli("study", RECIPES / "open.toml", "--out", out, "--report-only", "--page", page).status == 0
    assert page.read_text("utf-8") == (ROOT / "results/README.md").read_text("utf-8")
