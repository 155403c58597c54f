"""OntoNotes' columns, Penn files without tags, trees inside SGML, and other tools' labels."""

import pytest

from headspan import read_trees
from headspan.errors import FileError
from headspan.trees.labels import parse_label
from support import DATA

KETTLE = "(TOP (S (NP (DT The) (NN kettle)) (VP (VBD boiled)) (. .)))"
ONTONOTES = (DATA / "faults/doc.v4_gold_conll").read_text()


@pytest.fixture
def read_brackets(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, newline="")
        return [tree.to_string() for tree in read_trees(tmp_path / name, **options)]

    return read


@pytest.mark.parametrize("name", ["a.v4_gold_conll", "a.conll", "a.txt"])
@pytest.mark.parametrize("text", [ONTONOTES * 2, "\ufeff" + ONTONOTES.replace("  ", "\t").replace("\n", "\r\n") * 2])
def test_ontonotes_columns_give_the_gold_tree(read_brackets, name, text):
    assert read_brackets(name, text) == [KETTLE] * 2


@pytest.mark.usefixtures("scripted_default_model")
def test_ontonotes_is_not_parsed_as_english(cli):
    assert cli("search", "_ROOT_", DATA / "faults/doc.v4_gold_conll", "--count", "--format", "csv").status == 0
    assert cli("parse", DATA / "faults/doc.v4_gold_conll").out.count("(NN kettle)") == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("(VP*)", "VP", "line 12: the sixth column must be"), ("*))", "*)", "line 10: the pieces in the sixth column")],
)
def test_a_malformed_sentence_of_ontonotes_fails_alone(read_brackets, old, new, message):
    text = ONTONOTES + "\n" + ONTONOTES.replace(old, new) + ONTONOTES
    with pytest.raises(FileError, match=message):
        read_brackets("a.gold_conll", text)
    assert read_brackets("a.gold_conll", text, skip_bad=True) == [KETTLE] * 2


def test_a_skeletal_tree_can_be_searched(cli):
    assert cli("tregex", "-C", "NP", DATA / "faults/skeleton.prd").out == "1\n"


def test_words_without_tags_get_a_placeholder(read_brackets):
    text = "*x* Copyright (C) 1990 *x*\n( (S (NP-SBJ *)\n     (VP say (SBAR 0 (NP (CD 2) cups)))) ?)\n"
    assert read_brackets("a.prd", text) == ["(TOP (S (VP (XX say) (SBAR (NP (CD 2) (XX cups))))) (. ?))"]


@pytest.mark.parametrize(
    "template",
    [
        "<TEXT>\n{0}\n{0}\n</TEXT>",
        "<seg id=a1>\n{0}\n</seg>\n<seg id=a2>{0}</seg>",
        '<DOC title="Tea (hot) > coffee">\n<HEADLINE>News (AP)</HEADLINE>\n<p n="(1)"><s>{0}</s></p>\n{0}\n</DOC>',
        "<TEXT><seg id=a1>{0}</seg>\n<seg id=a2> {0} </seg></TEXT>",
    ],
    ids=range(4),
)
@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0" encoding="UTF-8"?>\n'])
def test_trees_inside_any_sgml(read_brackets, caplog, declaration, template):
    assert read_brackets("a.mrg", declaration + template.format(KETTLE)) == [KETTLE] * 2
    assert not caplog.text


def test_the_labels_of_nltks_binarization_stay_whole():
    (tree,) = read_trees(file := DATA / "faults/nltk-cnf.mrg")
    assert tree.to_string() == file.read_text().strip()
    assert not any(node.functions for node in tree.nodes())
    assert parse_label("NP-SBJ|<JJ-NN>^<S-TOP>-HD") == ("NP-SBJ|<JJ-NN>^<S-TOP>", (), None, True)


def test_a_corpussearch_comment_outside_a_code_node_is_no_word():
    (tree,) = read_trees(DATA / "faults/comment-leaf.psd")
    assert tree.leaves() == ["we", "bought", "these", "tools", "."]
