"""Tests on directories with the layout of the licensed treebanks, and one synthetic tree a file."""

import pytest

from headspan import read_trees


@pytest.fixture
def run_split(cli, tmp_path):
    def run(name, files, *options, encoding="utf-8", template="{}"):
        for file in files:
            (path := tmp_path / "in" / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(template.format(f"( (S (NP-SBJ-1 (N {path.name})) (V 桥)) )\n"), encoding)
        return cli("split", name, tmp_path / "in", "--out", tmp_path / "out", *options)

    return run


def read_first_words(directory):
    return [[tree.leaves()[0] for tree in read_trees(directory / f"{name}.mrg")] for name in ("train", "dev", "test")]


def test_ptb(run_split, tmp_path):
    files = [f"parsed/mrg/wsj/{number[:2]}/wsj_{number}.mrg" for number in ("0199", "0200", "2172", "2200", "2400")]
    status, _, err = run_split("ptb", [*files, "PARSED/MRG/WSJ/23/WSJ_2399.MRG", "parsed/prd/wsj/23/wsj_2300.prd"])
    assert read_first_words(tmp_path / "out") == [["wsj_0200.mrg", "wsj_2172.mrg"], ["wsj_2200.mrg"], ["WSJ_2399.MRG"]]
    assert status == 0
    assert "train.mrg has 2 trees, where Hou & Li have 39,832" in err
    assert "(NP-SBJ " in (tmp_path / "out/dev.mrg").read_text("utf-8")
    assert "--overwrite" in run_split("ptb", []).err
    assert "only one copy" in run_split("ptb", ["copy/wsj_2200.mrg"], "--overwrite").err


def test_ctb(run_split, tmp_path):
    files = [f"data/bracketed/chtb_{number:03}.fid" for number in (1, 270, 271, 300, 301, 325, 400, 440, 1151)]
    run_split("ctb", files, encoding="gb18030", template="<DOC>\n<S ID=1>\n{}</S>\n</DOC>\n")
    numbers = [[int(name[5:-4]) for name in names] for names in read_first_words(tmp_path / "out")]
    assert numbers == [[1, 270, 440, 1151], [301, 325], [271, 300]]


def test_spmrl_and_ftb(run_split, tmp_path):
    parts = {"French": ["train", "train5k", "dev", "test"], "Hebrew": ["train5k", "dev", "test"]}
    files = [
        f"{language.upper()}_SPMRL/{kind}/ptb/{part}/{part}.{language}.{kind}.ptb"
        for language, names in parts.items()
        for part in names
        for kind in ("gold", "pred")
    ]
    assert run_split("spmrl", files).err.count("where Hou & Li have") == 3
    assert read_first_words(tmp_path / "out/hebrew")[0] == ["train5k.Hebrew.gold.ptb"]
    run_split("ftb", [])
    assert read_first_words(tmp_path / "out") == read_first_words(tmp_path / "out/french")
    assert read_first_words(tmp_path / "out")[0] == ["train.French.gold.ptb"]


def test_a_directory_with_missing_files_is_rejected(run_split):
    assert "no file such as chtb_001.fid" in run_split("ctb", ["wsj_0201.mrg"]).err
    assert "no file of the dev split of ptb" in run_split("ptb", []).err
