import pytest

TREES = """\
(ROOT (S (NP-SBJ (DT The) (NN cat) (CC and) (NN dog)) (VP (VBD ate) (NP (CD 1\\/2)) (RB now) (-LRB- -LRB-))))
( (NP (NML (JJ red) (NN barn)) (NN door)))
"""


@pytest.fixture
def treebank(tmp_path):
    (tmp_path / "a.mrg").write_text(TREES)
    return tmp_path / "a.mrg"


def test_matches_are_indented_as_in_the_penn_treebank(cli, treebank):
    result = cli("tregex", "S", treebank)
    assert result.out.splitlines() == [
        "(S",
        "  (NP-SBJ (DT The) (NN cat)",
        "    (CC and)",
        "    (NN dog))",
        "  (VP (VBD ate)",
        "    (NP (CD 1/2))",
        "    (RB now) (-LRB- -LRB-)))",
        "",
    ]
    assert result.err == "There were 1 matches in total.\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-C", "@NP < NN"], "3\n"),
        (["-C", "-o", "@NP < NN"], "2\n"),
        (["-C", "-q", "NN"], "2\n"),
        (["-s", "-n", "NML"], "2: (NML (JJ red) (NN barn))\n"),
        (["-t", "NML"], "red/JJ barn/NN\n\n"),
        (["-t", "-s", "-u", "NML"], "NML\n"),
        (["-s", "-h", "b", "-h", "a", "JJ=a $+ (NN < __=b)"], "barn\n(JJ red)\n"),
        (["-s", "-w", "-h", "a", "JJ=a"], "( (NP (NML (JJ red) (NN barn)) (NN door)))\n"),
        (["-u", "-W", "NN > NP-SBJ"], "Matching tree:\nROOT\nNN\nNN\n"),
        (["-u", "-v", "NML"], "ROOT\n"),
        (["-x", "NML"], "2:3\n"),
        (["-C", "-LRB-"], "1\n"),
        (["-C", "-LRB- > VP"], "1\n"),
        (["NML", "-C"], "1\n"),
        (["-extract", "2:3"], "(NML (JJ red) (NN barn))\n"),
        (["-u", "-hf", "edu.stanford.nlp.trees.ModCollinsHeadFinder", "__ ># NML"], "NN\n"),
    ],
)
def test_flags(cli, treebank, arguments, expected):
    assert cli("tregex", *arguments, treebank).out == expected


def test_flags_that_name_files(cli, treebank, tmp_path):
    (tmp_path / "pattern").write_text("NOMINAL\n  < JJ\n")
    (tmp_path / "macros").write_text("# mine\nNOMINAL\tNML|NX\n")
    result = cli(
        "tregex", "-f", "-C", "-e", "mrg", "-i", tmp_path / "pattern", "-macros", tmp_path / "macros", tmp_path
    )
    assert result.out == f"# {treebank}\n1\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-trf", "x", "NP"], "-trf is left out"),
        (["-T", "NP"], "-T is left out"),
        (["-hf", "SemanticHeadFinder", "NP"], "-hf SemanticHeadFinder is left out"),
        (["-z", "NP"], "no flag '-z'"),
        (["-h", "x", "NP"], "no node named 'x'"),
        (["-extract", "9:1"], "no node 9:1"),
        (["NP <"], "at character 5"),
    ],
)
def test_refusals(cli, treebank, arguments, message):
    result = cli("tregex", *arguments, treebank)
    assert result.status == 1
    assert message in result.err
