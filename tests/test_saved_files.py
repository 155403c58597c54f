"""Every kind of file that headspan reads, as editors on other systems save it."""

import pytest

from headspan.training import read_settings
from support import build_conllu

TREE = "(S (NP (DT é) (NN b)) (É (VB c) (X «) (NN d)))\n"
KINDS = {
    "trees": (TREE * 2, "convert {file}"),
    "conllu": (build_conllu("é/2 b/3 c/0 «/3 d/3"), "heads mark {trees} --heads {file}"),
    "text": ("The café opens.\n\nIt closes at five.\n", "parse {file}"),
    "parameters": ("# é\nLABELED 1\nDELETE_LABEL É\n", "score {trees} {trees} --params {file}"),
    "drop-in parameters": ("DELETE_LABEL É\nCUTOFF_LEN 3\n", "evalb -p {file} {trees} {trees} --json"),
    "rules": ("S right any É\nÉ right edge\n", "heads mark {trees} --heads {file}"),
    "label map": ("phrase VP É\ntag NN X\n", "heads mark {trees} --heads collins --label-map {file}"),
    "inventory": ("left «\nright .\n", "binarize {trees} --heads left --inventory {file}"),
}


def list_saved_variants(text, *, has_rows=True):
    spaced = text.replace("\n", "\n\n") if has_rows else f"{text}\n\n"
    return [f"\ufeff{text}", text.replace("\n", "\r\n"), f"\n{spaced}", text.rstrip()]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_file(cli, tmp_path, kind):
    text, command = KINDS[kind]
    files = {"file": tmp_path / "file", "trees": tmp_path / "trees"}

    def run_command(content, encoding="utf-8", *flags, trees_encoding="utf-8"):
        files["file"].write_text(content, encoding, newline="")
        files["trees"].write_text(TREE, trees_encoding)
        return cli(*(argument.format(**files) for argument in command.split()), *flags)

    expected = run_command(text)
    assert expected.status == 0
    assert bool(expected.out)
    assert [run_command(variant) for variant in list_saved_variants(text, has_rows=kind != "conllu")] == [expected] * 4
    for encoding in "cp1252", "utf-16":
        assert run_command(text, encoding, "--encoding", encoding, trees_encoding=encoding) == expected
    assert run_command(text, "utf-16") == expected
    assert f"{files['file']}, line 1: this is not utf-8 text" in run_command(text, "cp1252").err.replace(
        "line 2", "line 1"
    )


def test_settings(tmp_path):
    text, file = 'train = "é.mrg"\nout = "model"\nepochs = 3\n', tmp_path / "run.toml"
    for variant, encoding in [*((variant, "utf-8") for variant in list_saved_variants(text)), (text, "utf-16")]:
        file.write_text(variant, encoding, newline="")
        settings = read_settings(file, overrides={"encoding": encoding} if encoding != "utf-8" else {})
        assert settings.train == ["é.mrg"]
        assert settings.epochs == 3
