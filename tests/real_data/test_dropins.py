"""The drop-in scorers against the recorded output of the original scorers."""

import json
import re

import pytest

COMMANDS = {"evalb": "evalb", "spmrl": "evalb-spmrl", "jp": "jp-evalb"}


def build_command(directory, case, run):
    files, params = [case / "gold.mrg", case / "test.mrg"], [directory / run["prm"]] if run["prm"] else []
    if run["tool"] == "jp":
        return ["jp-evalb", *files, *run["flags"], *params]
    return [COMMANDS[run["tool"]], *(["-p", *params] if params else []), *run["flags"], *files]


def iterate_runs(real_data_directory, tool):
    directory = real_data_directory / "conformance/scoring"
    for file in sorted(directory.glob("*/expected.json")):
        for name, run in json.loads(file.read_text("utf-8"))["runs"].items():
            if run["tool"] == tool:
                yield f"{file.parent.name} {name}", build_command(directory, file.parent, run), run


def has_meaningless_counts(name):
    return name.startswith("35") or (name.startswith("32") and " jp/" in name)


@pytest.mark.parametrize("tool", COMMANDS)
def test_results_match_every_recorded_run(real_data_directory, cli, tool):
    compared_count = 0
    for name, arguments, run in iterate_runs(real_data_directory, tool):
        status, out, err = cli(*arguments, "--json")
        if run["outcome"] == "crashed" or has_meaningless_counts(name):
            assert (status, bool(out)) == (0, True) or err.startswith("error: "), name
            continue
        actual = json.loads(out)
        assert status == (run["outcome"] == "aborted"), name
        for key in run.keys() & {"rows", "all", "cutoff", "error_events"}:
            assert actual[key] == run[key], (name, key)
        if "compact" in run:
            cells = re.findall(r"(\w+): +([\d.]+)", cli(*arguments).out.splitlines()[-1])
            assert {key: float(value) for key, value in cells} == run["compact"]
        compared_count += 1
    assert compared_count > 70


@pytest.mark.parametrize(("tool", "params"), [("evalb", "collins"), ("spmrl", "spmrl"), ("jp", None)])
def test_reports_match_character_for_character(real_data_directory, cli, tool, params):
    directory = real_data_directory / "conformance/scoring"
    case = directory / "02_missing_extra_relabelled"
    lines = cli(
        *build_command(directory, case, {"tool": tool, "prm": params and f"{params}.prm", "flags": []})
    ).out.splitlines()
    assert (lines[1:-1] if tool == "jp" else lines) == (case / f"report_{tool}.txt").read_text().splitlines()


@pytest.mark.parametrize("name", ["34_punctuation_conditioned", "large_1_brackets"])
def test_punctuation_conditioned_f1(real_data_directory, cli, name):
    case = real_data_directory / "conformance/scoring" / name
    out = cli("score", case / "gold.mrg", case / "test.mrg", "--by-mark", "english", "--json").out
    actual = json.loads(out, parse_float=lambda text: round(float(text), 2))["by_mark"]
    assert actual == json.loads((case / "expected.json").read_text())["derived_punctuation_f1"]


def test_score_finds_every_split_and_merged_sentence(real_data_directory, cli):
    case = real_data_directory / "conformance/scoring/large_3_alignment"
    result = json.loads(cli("score", case / "gold.mrg", case / "test.mrg", "--align", "--json").out)
    assert result["sentences"] == 300 - 22
    assert result["problems"] == []
    assert result["f1"] > 90


def test_the_sample_of_evalb_gives_its_report(real_data_directory, cli):
    sample = real_data_directory / "conformance/evalb_sample/sample"
    actual = cli("evalb", "-p", *(sample.with_suffix(suffix) for suffix in (".prm", ".gld", ".tst"))).out.splitlines()
    expected = sample.with_suffix(".rsl").read_text().splitlines()
    # That report is from an early EVALB: it has no F1, words in rows that don't count, and a wrong total of crossings.
    expected = [f"{row[:54]}      0{row[61:]}" if re.match(r" +\d+ +\d+ +[12] ", row) else row for row in expected]
    actual = [row for row in actual if "FMeasure" not in row]
    totals_index = expected.index("=== Summary ===") - 1
    assert actual.pop(totals_index).split() == expected.pop(totals_index).replace(" 16 ", " 1 ").split()
    assert actual == expected


@pytest.mark.parametrize(
    ("domain", "f1"), [("dialogue", 85.56), ("forum", 86.33), ("law", 91.50), ("literature", 84.96), ("review", 83.87)]
)
def test_published_scores_are_reproduced(real_data_directory, cli, domain, f1):
    directory, name = real_data_directory / "treebanks/en_mctb", f"test_{domain}.mrg"
    files = real_data_directory / "conformance/scoring/nk.prm", directory / name, directory / "peer_inorder_bert" / name
    assert json.loads(cli("evalb", "-p", *files, "--json").out)["all"]["f1"] == f1


def test_discontinuous_brackets_of_the_fault_case_differ(real_data_directory, cli):
    files = (real_data_directory / f"cases/faults/crossing-{name}.discbracket" for name in "ab")
    assert round(json.loads(cli("score", *files, "--json").out)["f1"], 2) == 66.67
