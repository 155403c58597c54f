import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from rich.cells import cell_len

from headspan import HeadspanError, Sentence, Tree, drawing
from headspan.drawing.nodes import list_display_nodes
from support import EXAMPLES, headed_trees


def make_leaf(tag, word):
    return Tree(tag, word=word)


SUBJECT = Tree("NP", [make_leaf("DT", "The"), make_leaf("NN", "dog")], head_child=1, confidence=0.99)
TREE = Tree(
    "S", [SUBJECT, Tree("VP", [make_leaf("VBZ", "barks")], head_child=0, confidence=0.6), make_leaf(".", ".")], None, 1
)
SPECIAL_WORDS = [
    "<script>alert(1)</script>",
    "a&b",
    "\\input{x}",
    "]",
    "$x_1^2$",
    "50%",
    "\x1b[2J",
    "\u202eab",
    "\ufffe",
    "[red]",
]


def test_text():
    assert drawing.draw(TREE).splitlines() == [
        "            S",
        "      ┌─────╂─────┐",
        "      NP  VP 60%  │",
        " ┌────┨     ┃     │",
        " DT   NN   VBZ    .",
        "The  dog  barks   .",
    ]


def test_a_tree_too_wide_becomes_an_outline():
    assert drawing.draw(TREE, width=10).splitlines() == [
        "S",
        "├─ NP",
        "│  ├─ DT  The",
        "│  ┕━ NN  dog",
        "┝━ VP 60%",
        "│  ┕━ VBZ  barks",
        "└─ .  .",
    ]


@given(headed_trees(words=["a", "图书馆", "👍", "extraordinarily"]))
def test_words_are_aligned_with_their_tags(tree):
    *_, tags, words = drawing.draw(tree).splitlines()
    assert tags.split() == tree.tags()
    assert words.split() == tree.leaves()
    tag_cells, word_cells = (
        [cell_len(line[: match.start()]) + (cell_len(match[0]) - 1) // 2 for match in re.finditer(r"\S+", line)]
        for line in (tags, words)
    )
    assert tag_cells == word_cells


def test_svg_marks_heads_and_low_confidence():
    lines = ElementTree.fromstring(drawing.draw(TREE, "svg")).findall(".//{*}polyline")
    strokes = [(float(line.get("stroke-width")) > 1, "stroke-dasharray" in line.attrib) for line in lines]
    assert strokes == [(False, False), (False, False), (True, False), (True, True), (True, False), (False, False)]


def test_latex():
    assert drawing.draw(Tree("TOP", [TREE.children[1]]), "latex").splitlines()[1:-1] == [
        r"[{VP 60\%}, edge={dashed}",
        r"  [{VBZ}, edge={very thick} [{barks}, tier=word, edge=thin]]]",
    ]


def test_words_are_escaped():
    tree = Tree("<b>", [make_leaf("X", word) for word in SPECIAL_WORDS])
    displayed = [node.word for node in list_display_nodes(tree)[1:]]
    assert displayed[:6] == SPECIAL_WORDS[:6]
    assert displayed[6:9] == [r"\x1b[2J", r"\u202eab", r"\ufffe"]
    assert drawing.draw(tree).splitlines()[-1].split() == displayed
    assert [text.text for text in ElementTree.fromstring(drawing.draw(tree, "svg")).findall(".//{*}text")][
        2::2
    ] == displayed
    assert not re.search("<script|src=|https?://(?!www.w3.org/2000/svg)", drawing.draw(tree, "html"))
    for escaped in r"{\textbackslash{}input\{x\}}", "{]}", r"{\$x\_1\textasciicircum{}2\$}", r"{50\%}":
        assert escaped in drawing.draw(tree, "latex")


@pytest.mark.parametrize("style", ["text", "svg", "latex", "html"])
def test_deep_tree_does_not_overflow_the_stack(style):
    assert "deep" in drawing.draw(Tree.from_string("(X " * 1500 + "deep" + ")" * 1500), style)


def test_unknown_style_is_rejected():
    with pytest.raises(HeadspanError, match="choose from"):
        drawing.draw(TREE, "png")


def test_the_command_draws_treebanks_and_takes_the_style_from_the_suffix(cli, tmp_path):
    assert "┃" not in cli("draw", EXAMPLES / "dev.mrg").out
    assert "┃" in cli("draw", EXAMPLES / "dev.mrg", "--heads", "collins").out
    assert "draws no .png" in cli("draw", EXAMPLES / "dev.mrg", "-o", tmp_path / "a.png").err
    for name, part in {"a.html": "<figure", "a.tex": r"\begin{forest}", "a.svg": "<g transform"}.items():
        assert cli("draw", EXAMPLES / "dev.mrg", "-o", tmp_path / name).status == 0
        assert (tmp_path / name).read_text("utf-8").count(part) == 8


def test_stored_and_new_parses_give_the_same_drawing(cli, tmp_path):
    text, file = "I saw her duck with a lamp. It rained.", tmp_path / "parses.jsonl"
    cli("parse", "--text", text, "--format", "jsonl", "-o", file)
    stored = cli("draw", file, "--input-format", "jsonl", "--format", "svg")
    assert stored == cli("draw", "--text", text, "--format", "svg")
    assert "<title>" in stored.out
    file.write_text('\n{"text": "Hi"}\n')
    assert 'parses.jsonl, line 2: this line of JSON has no "tree"' in cli("draw", file, "--input-format", "jsonl").err


def test_parses_in_a_json_list_are_drawn(cli, tmp_path):
    cli("parse", "--text", "Dogs bark.", "-o", tmp_path / "a.json")
    assert cli("draw", tmp_path / "a.json") == cli("draw", "--text", "Dogs bark.")


@pytest.mark.parametrize("style", ["text", "svg", "latex", "html"])
def test_function_tags_show(style):
    subject = Tree("NP", [Tree("PRP", word="It")], functions=("SBJ",))
    assert "NP-SBJ" in drawing.draw(Tree("S", [subject]), style).replace("-{}", "-")


def test_the_command_shows_the_function_tags_of_parses_and_on_request_of_treebanks(cli, tmp_path):
    tree = Tree("TOP", [Tree("NP", [Tree("PRP", word="It")], functions=("SBJ",))])
    (tmp_path / "a.jsonl").write_text(Sentence.from_tree(tree).to_json())
    (tmp_path / "a.mrg").write_text("(TOP (NP-SBJ-1 (PRP It)))")
    assert cli("draw", tmp_path / "a.jsonl", "--heads", "collins").out.split()[0] == "NP-SBJ"
    assert cli("draw", tmp_path / "a.mrg", "--keep-function-tags").out.split()[0] == "NP-SBJ"
    assert cli("draw", tmp_path / "a.mrg").out.split()[0] == "NP"


@pytest.mark.parametrize(
    ("style", "fragments"),
    [
        ("text", ["a<b, 3\n", "[VP]", "VBD=verb"]),
        ("svg", ["a&lt;b, 3", 'rx="6"', "VBD=verb"]),
        ("latex", ["% a<b, 3\n", "{VP}, draw", "VBD=verb"]),
        ("html", ["a&lt;b, 3", "It <mark>rained</mark>"]),
    ],
)
def test_figure_shows_highlight_names_and_title(style, fragments):
    tree = Tree.from_string("(TOP (S (NP (PRP It)) (VP (VBD rained))))")
    output = drawing.draw(drawing.Figure(tree, highlighted=4, names={5: "verb"}, title="a<b, 3"), style)
    assert [fragment for fragment in fragments if fragment not in output] == []
