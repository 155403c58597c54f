"""Commands that must work, or fail with a clear error, without the torch extra."""

import subprocess
import sys

import pytest

from support import EXAMPLES


def run_without_packages(packages, *arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({packages})); from headspan.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "file_count", "expected"),
    [
        ("convert", 1, "(TOP (S"),
        ("score", 2, "100.00"),
        ("evalb", 2, "100.00"),
        ("jp-evalb", 2, "100.00"),
        ("info", 1, "Trees"),
    ],
)
def test_reading_and_scoring_need_no_large_dependencies(command, file_count, expected):
    result = run_without_packages(
        ["torch", "transformers", "numba", "matplotlib"], command, *[EXAMPLES / "dev.mrg"] * file_count
    )
    assert result.returncode == 0
    assert expected in result.stdout


def test_heads_and_binarization_need_no_large_dependencies(selector):
    trees, deps = EXAMPLES / "dev.mrg", EXAMPLES / "dev.conllu"
    for arguments, expected in [
        (["heads", "mark", trees, "--heads", selector / "lookup.json", "--format", "conllu"], "\troot\t"),
        (["heads", "evaluate", trees, "--deps", deps, "--heads", "modcollins"], "100.00"),
        (["binarize", trees, "--heads", deps], "(@S "),
        (["debinarize", trees], "(TOP (S"),
        (["binarize", trees, "--heads", selector], "[torch]"),
    ]:
        result = run_without_packages(["torch", "transformers", "numba", "matplotlib"], *arguments)
        assert result.returncode == (expected == "[torch]")
        assert expected in result.stdout + result.stderr


def test_analysis_needs_no_pytorch(tmp_path):
    arguments = "analyze", EXAMPLES / "dev.mrg", "--model", "en-small", "--out", tmp_path
    assert run_without_packages(["torch", "transformers"], *arguments).returncode == 0


def test_only_the_analysis_report_needs_the_plots_extra(tmp_path):
    arguments = "analyze", EXAMPLES / "dev.mrg", "--heads", "collins"
    assert run_without_packages(["matplotlib"], *arguments).returncode == 0
    result = run_without_packages(["matplotlib"], *arguments, "--out", tmp_path)
    assert result.returncode == 1
    assert 'needs matplotlib: install the plots extra, as in pip install ".[plots]"' in result.stderr


def test_onnx_runtimes_telemetry_is_off(tmp_path):
    command = [sys.executable, "-c", "import headspan; headspan.load()"]
    subprocess.run(command, env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []  # telemetry would store an identifier there


def test_the_bundled_model_needs_no_pytorch():
    result = run_without_packages(
        ["torch", "transformers", "onnx", "spacy", "matplotlib"], "parse", "--text", "It rained."
    )
    assert result.returncode == 0
    assert result.stdout == "(TOP (S (NP (PRP It)) (VP (VBD rained)) (. .)))\n"


def test_training_and_parsing_name_the_extra(get_trained_model, tmp_path):
    training = ["train", "--train", EXAMPLES / "dev.mrg", "--out", tmp_path]
    for arguments in (training, ["parse", "--model", get_trained_model()]):
        result = run_without_packages(["torch", "transformers"], *arguments)
        assert result.returncode == 1
        assert result.stderr.startswith("error: ")
        assert "[torch]" in result.stderr
