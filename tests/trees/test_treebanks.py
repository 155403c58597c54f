import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import HeadspanError, Tree, read_trees, write_trees
from headspan.trees import MAX_DEPTH, Punctuation, clean, clean_trees
from headspan.trees.formats import read_treebank
from headspan.trees.labels import get_category
from headspan.trees.tree import read_brackets
from headspan.trees.writers import format_brackets
from support import DATA, trees

CASES = DATA / "treebanks"
ENCODINGS = {"chinese-gb18030": "gb18030", "french-latin1": "latin-1"}


@pytest.mark.parametrize("file", sorted((CASES / "same").iterdir()), ids=lambda file: file.name)
def test_every_way_to_save_the_same_trees(cli, file):
    assert cli("convert", file) == (0, (CASES / "same/clean.mrg").read_text("utf-8"), "")


@pytest.mark.parametrize("file", sorted((CASES / "special").glob("*.mrg")), ids=lambda file: file.stem)
def test_special_trees(cli, file):
    result = cli("convert", file, "--encoding", ENCODINGS.get(file.stem, "utf-8"))
    warning = f"warning: {file}, line 2: this tree has no words, and is left out\n" * (file.stem == "trace-only-tree")
    assert result == (0, file.with_suffix(".expected").read_text("utf-8"), warning)


@pytest.mark.parametrize("name", ENCODINGS)
def test_other_encodings_are_never_guessed(cli, name):
    status, out, err = cli("convert", CASES / f"special/{name}.mrg")
    assert status == 1
    assert out == ""
    assert f"{name}.mrg, line 1" in err
    assert "--encoding" in err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing-close-tree2.mrg", ", line 2: the tree starting here is never closed"),
        ("extra-close-tree2.mrg", ", line 2: there is a closing bracket too many"),
        ("stray-word-tree2.mrg", ", line 2: the word 'x' has no part-of-speech tag"),
        ("truncated.mrg", ", line 3: the file ends inside this tree"),
        ("dependencies.conllu", ", line 3: this looks like CoNLL-U"),
        ("plain-text.txt", ", line 1: this is not a tree"),
        ("empty.mrg", ": the file holds no trees"),
    ],
)
def test_bad_files(cli, tmp_path, name, message):
    status, _, err = cli("convert", CASES / "bad" / name, "-o", tmp_path / "out")
    assert status == 1
    assert err.startswith(f"error: {CASES / 'bad' / name}{message}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (NN a)\n(S (NN b))", "line 1: .* never closed: it has to end before line 2"),
        ("(TOP (S (NN a))\n(TOP (S (NN b))))", "line 1: .* never closed"),
        ("(S\n (NP the dog))", "line 2: 'the' and 'dog' are two words"),
        ("(S (NP the (NN dog)))", "the word 'the' has no part-of-speech tag"),
        ("(S ((NN a)))", "has no label"),
        ("(S (NN dog)\n (VP (barks)))", "line 2: 'barks' stands alone"),
        ("(S (NN 狗) (VV\u3000叫))", "stands alone"),
        ("(PRN (-LRB- ( ) (NN a))", "has no label"),
    ],
)
def test_malformed_trees(text, message):
    with pytest.raises(HeadspanError, match=message):
        list(read_brackets(text.split("\n"), "file"))


@pytest.mark.parametrize(
    "text",
    [
        "(\n(NP\n(DT a)\n(SYM \\)\n)\n)",
        "(ROOT ( (NP\u00a0 \u00a0 (DT a)\u00a0(SYM \\))))",
        "\ufeff(NP-SBJ;* (DT-HD a) (SYM \\))",
    ],
)
def test_irregular_layouts(text):
    assert str(clean(Tree.from_string(text))) == "(TOP (NP (DT a) (SYM \\)))"


@pytest.mark.parametrize("label", ["#", "--", "-", ";", "=", "-NONE-", "$,", "$-LRB-", "ADVP|PRT", "P+D", "N‧的"])
def test_labels_that_have_no_function_tag(label):
    assert get_category(label) == get_category(f"{label}##a=b-c##") == label


@given(trees(), st.data())
def test_corrupted_input_gives_trees_that_read_back_or_a_headspan_error(tree, data):
    text = str(tree)
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.text("() \n#x<", max_size=3)) + text[start + data.draw(st.integers(0, 4)) :]
    parsed_trees = []
    with contextlib.suppress(HeadspanError):
        parsed_trees += (clean(tree) for _, tree in read_brackets(text.split("\n"), "file") if tree)
    assert all(Tree.from_string(str(tree)) == tree for tree in parsed_trees if tree)


@given(trees(words=("dog", "*pro*", "0")), st.sampled_from(["NP-SBJ-1", "NP-HD", "ROOT", "-NONE-"]), st.booleans())
def test_cleaning_columns_equals_cleaning_a_tree(tree, label, flag):
    text = str(tree).replace("(NP", f"({label}").replace("(VB", "(-NONE-").replace("(NN", "(NN-X")
    (batch,) = read_treebank([text], "in")
    actual = format_brackets(
        clean_trees(batch.trees, remove_star_leaves=flag), "function-tags" if flag else "bare", heads=True
    )
    expected = clean(Tree.from_string(text), remove_star_leaves=flag, keep_function_tags=flag)
    assert actual == [expected.to_string(heads=True) if expected else ""]


def test_the_deepest_tree_is_read_written_and_scored(cli, tmp_path):
    text = "(TOP " + "(S (N a) " * (MAX_DEPTH - 2) + "(S (N a))" + ")" * (MAX_DEPTH - 1) + "\n"
    (tmp_path / "a").write_text(text)
    assert cli("convert", tmp_path / "a").out == text
    assert json.loads(cli("score", tmp_path / "a", tmp_path / "a", "--json").out)["matched"] == MAX_DEPTH - 1
    (tmp_path / "a").write_text(f"( {text})")
    assert "line 1: this tree is more than 2,000 levels deep" in cli("convert", tmp_path / "a").err


def test_reading_streams_and_cleans_only_if_asked():
    first = next(read_trees(CASES / "bad/truncated.mrg"))
    assert first.leaves()[:2] == ["The", "café"]
    assert "-NONE-" in next(read_trees(CASES / "same/traces-function-tags.mrg", clean=False)).tags()


def test_an_input_is_never_the_output(cli, tmp_path):
    for name in ("a.mrg", "a.mrg~"):
        (tmp_path / name).write_text("(NN a)")
    assert cli("convert", tmp_path, "-o", tmp_path / "all.mrg").status == 0
    assert "among the input files" in cli("convert", tmp_path, "-o", tmp_path / "all.mrg").err
    assert (tmp_path / "all.mrg").read_text() == "(TOP (NN a))\n"


def test_a_treebank_without_any_word(cli, tmp_path):
    (tmp_path / "a").write_text("(())")
    assert cli("score", tmp_path / "a", tmp_path / "a").err.endswith("a: no tree has any words\n")


def test_a_missing_tree_is_written_as_an_empty_line(tmp_path):
    write_trees([None, Tree("NN", word="a")], tmp_path / "out")
    assert (tmp_path / "out").read_text() == "\n(NN a)\n"


def test_star_leaves_are_removed_only_by_the_option_that_the_warning_names(cli, tmp_path):
    (tmp_path / "a").write_text("(IP (NP-SBJ *pro*) (NP *) (VB ran))\n" * 2)
    status, out, err = cli("convert", tmp_path / "a")
    assert status == 0
    assert out == "(TOP (IP (NP *pro*) (NP *) (VB ran)))\n" * 2
    assert err.count("--remove-star-leaves") == 1
    assert cli("convert", tmp_path / "a", "--remove-star-leaves") == (0, "(TOP (IP (VB ran)))\n" * 2, "")


def test_punctuation_is_learned_from_the_trees():
    tree = Tree.from_string("(S (-LRB- -LRB-) (CD 5) (NN %) ($ $) (# #) (POS ') (POS 's) (`` ``) (. .))")
    punctuation = Punctuation.learn([tree])
    assert punctuation.tags == ("-LRB-", ".", "``")
    words = ["(", "-LRB-", "``", '"', ".", "。", "%", "$", "#", "'", "dog"]
    assert [word for word in words if word in punctuation] == words[:6]
    assert "%" in Punctuation.learn([tree], ["NN"])
    assert "." not in Punctuation.learn([tree], [])
