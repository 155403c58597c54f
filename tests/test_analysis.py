import csv
import json
import re

import pytest

from support import EXAMPLES, build_conllu

TREE = "(S (NP (DT The) (NN dog)) (VP (VBD ate) (NP (NN rice))) (. .))\n"


def test_tables_match_known_counts(cli, tmp_path):
    (tmp_path / "trees").write_text(TREE + TREE)
    (tmp_path / "deps").write_text(
        build_conllu("The/2 dog/3 ate/0 rice/3 ./3") + build_conllu("The/2 dog/3 ate/0 ice/3")
    )
    arguments = tmp_path / "trees", "--heads", "left", "--reference", tmp_path / "deps", "--alignment", "exact"
    result = json.loads(cli("analyze", *arguments, "--json").out)
    rows = {key: [tuple(row.values()) for row in table] for key, table in result.items() if isinstance(table, list)}
    assert result["sentences"] == 1
    assert result["left_out"] == 1
    assert rows["attachment"] == [("all", 5, 20, 40), ("no punctuation", 4, 25, 50)]
    assert rows["arcs"] == [("left", 0, 100, 2, 1), ("deps (reference)", 50, 50, 1.25, 3)]
    assert rows["heads"][:2] == [("left", "NP", "DT", 1, 50), ("left", "NP", "NN", 1, 50)]
    assert ("deps (reference)", "NP", "dog rice") in rows["headwords"]
    assert ("deps (reference)", "ROOT", "VBD", 1, 20) in rows["dependencies"]


def test_binarized_and_original_trees_give_the_same_analysis(cli, tmp_path):
    cli("binarize", EXAMPLES / "dev.mrg", "--heads", "right", "-o", tmp_path / "binary")
    assert cli("analyze", tmp_path / "binary", "--heads", "collins") == cli(
        "analyze", EXAMPLES / "dev.mrg", "--heads", "collins"
    )


def test_analysis_of_model_predictions(cli, get_trained_model):
    arguments = "analyze", EXAMPLES / "dev.mrg", "--reference", EXAMPLES / "dev.conllu", "--json"
    assert json.loads(cli(*arguments, "--model", "en-small").out)["attachment"][1]["uas"] > 70
    assert "finds no heads" in cli(*arguments, "--model", get_trained_model("con")).err
    assert "either --heads or --model" in cli(*arguments).err


@pytest.mark.parametrize("word", ["<script>", "=1+1", "$x_1$", "$\\frac$", "[red]", "\x1b[2J"])
def test_words_and_labels_are_escaped(cli, tmp_path, word):
    (tmp_path / "trees").write_text(f"(S ({word} {word}) (N a))")
    status, out, _ = cli("analyze", tmp_path / "trees", "--heads", "left", "--out", tmp_path / "out")
    assert status == 0
    assert word.replace("\x1b", "\\x1b") in out
    assert "\x1b" not in out
    page = (tmp_path / "out/analysis.html").read_text("utf-8")
    assert page.count("<svg") == 2
    assert re.search("<script|\x1b", page) is None
    assert word.replace("<", "&lt;").replace(">", "&gt;").replace("\x1b", "\\x1b") in page
    with (tmp_path / "out/analysis-headwords.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1][2] == ("'=1+1" if word == "=1+1" else word.replace("\x1b", "\\u001b"))
