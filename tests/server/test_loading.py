"""Opening a file: the extents of its trees, and the copy of an input that can't be edited in place."""

import gzip

import pytest

import headspan
from headspan import read_trees
from headspan.errors import FileError
from headspan.formats import ReadOptions
from headspan.server import open_treebank
from headspan.server.treebank import TreebankFile, read_entry_trees

TREE = "(S (NP (PRP It)) (VP (VBD rained)))"
INDENTED = "( (S (NP (NN café))\n     (VP (VBD closed))) )"


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        ("{} {}\n\n{}", [TREE, TREE, INDENTED]),
        ("\ufeff{}\r\n{}\r{}\n", [INDENTED.replace("\n", "\r\n"), INDENTED.replace("\n", "\r"), INDENTED]),
        ("/* (NP (NN old))\n(NP (NN older)) */ {}\n# :-(\n{}\n", [TREE, INDENTED]),
        ("<S ID=1>{}</S>\n<S ID=2>\n{}\n</S>\n", [TREE, INDENTED]),
        ("{}\n{}\n", ["(NP (-LRB- () (NN a) (-RRB- )) (-RRB- -RRB-))", "(NP (DT a)\u3000(NN b))"]),
    ],
)
def test_each_entry_has_the_exact_text_of_its_tree(tmp_path, template, texts):
    (file := tmp_path / "trees.mrg").write_bytes(template.format(*texts).encode())
    entries = TreebankFile(file).entries
    assert [entry.text for entry in entries] == texts
    assert read_entry_trees(entries) == list(read_trees(file, clean=False))


def test_a_malformed_tree_is_reported_with_its_line(tmp_path):
    (file := tmp_path / "trees.mrg").write_text(f"{TREE}\n(S (NN a b))\n")
    with pytest.raises(FileError) as error:
        open_treebank(file, ReadOptions(), headspan.load)
    assert error.value.line == 2
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("name", "content", "opened_name"),
    [
        ("a.mrg", f"{TREE}\n".encode(), "a.mrg"),
        ("a.txt", f"{TREE}\n".encode(), "a.txt"),
        ("a.mrg.gz", gzip.compress(f"\n{TREE}\n".encode(), mtime=0), "a.mrg.gz.mrg"),
        ("a.discbracket", b"(S (NP (PRP 0=It)) (VP (VBD 1=rained)))\n", "a.discbracket.mrg"),
    ],
    ids=["brackets", "unknown-suffix", "gzip", "dialect"],
)
def test_only_plain_brackets_are_edited_in_place(tmp_path, name, content, opened_name):
    (file := tmp_path / name).write_bytes(content)
    treebank = open_treebank(file, ReadOptions(), headspan.load)
    assert (treebank.path.name, [entry.text for entry in treebank.entries]) == (opened_name, [TREE])


def test_text_is_parsed_and_a_sentence_that_is_too_long_gets_a_flat_tree(tmp_path):
    (file := tmp_path / "a.txt").write_text("It rained\nThe (old) ferry sank\n")
    parser = headspan.load(max_words=3)
    parsed, flat = open_treebank(file, ReadOptions(input_format="lines"), lambda: parser).entries
    assert parsed.text == str(parser.parse_tokens(["It", "rained"]).with_function_tags())
    assert flat.text == "(TOP (X (XX The) (XX -LRB-) (XX old) (XX -RRB-) (XX ferry) (XX sank)))"
