import contextlib
import logging
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headspan import HeadspanError, Tree, read_trees
from support import DATA

NATIVE = DATA / "treebanks/native"
GERMAN = (
    """(TOP (S (PROAV Darüber) (VMFIN-HD muss) (PIS man) ($LRB ") (VP-OC (ADV lange) (VVINF-HD reden))) ($. .))\n"""
)
EXPECTED = {
    "tiger.xml": GERMAN,
    "alpino.xml": GERMAN,
    "negra.export": GERMAN,
    "sinica.txt": "(TOP (S (NP-agent (Nh 我們)) (VC-HD 修) (NP-goal (VH 舊) (Na-HD 橋)) (PERIODCATEGORY 。)))\n",
    "ccg.auto": "(TOP (S[dcl] (S/<S\\NP> (NP (NNS Dogs))) (S[dcl]\\NP-HD (VBP-HD chase) (PRP us))))\n",
    "parses.jsonl": "(TOP (S (NP-SBJ (NNS Cafés)) (VP-HD (VBP open))))\n",
    "ctb.fid": "(TOP (IP (NP-SBJ (NN 桥)) (VP (VV 修好))))\n(TOP (NP (NN 完)))\n",
}
TEXTS = {name: (NATIVE / name).read_text("utf-8") for name in EXPECTED}
KEEP_OPTIONS = "--keep-function-tags", "--mark-heads"


def read_text(text, **options):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("in").write_text(text, "utf-8")
        return list(read_trees("in", **options))


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_however_it_is_saved(cli, tmp_path, name):
    text, file = TEXTS[name], tmp_path / "file"
    for saved in text, f"\ufeff{text}".replace("\n", "\r\n"), "\n" + text.replace("\n", "\n\n"), text.rstrip():
        file.write_text(saved, "utf-8", newline="")
        status, out, err = cli("convert", file, *KEEP_OPTIONS)
        assert status == 0
        assert out == EXPECTED[name]
        assert ("1 of 1 trees had crossing branches" in err) == (out == GERMAN)
    file.write_text(text, "utf-16")
    assert cli("convert", file, *KEEP_OPTIONS, "--encoding", "utf-16").out == EXPECTED[name]
    assert cli("convert", file, *KEEP_OPTIONS).out == EXPECTED[name]
    file.write_text(EXPECTED[name], "utf-8")
    assert cli("convert", file, *KEEP_OPTIONS).out == EXPECTED[name]


@pytest.mark.parametrize(
    ("name", "old", "word"),
    [
        ("negra.export", "man\t", "#2016"),
        ("negra.export", "man\t", "%%"),
        ("negra.export", "man\t", "New York"),
        ("sinica.txt", "舊", "10:30"),
    ],
)
def test_an_unusual_word_is_kept(name, old, word):
    (tree,) = read_text(TEXTS[name].replace(old, old.replace(old.strip(), word)))
    assert word.replace(" ", "\xa0") in tree.leaves()


@pytest.mark.parametrize("name", ["negra.export", "sinica.txt", "ccg.auto", "ctb.fid"])
def test_joined_files(name):
    text = TEXTS[name].removeprefix("%% word tag morph edge parent\n#FORMAT 3\n")
    assert read_text(f"{text}\ufeff{text}") == read_text(text) * 2


@pytest.mark.parametrize("header", ["# S(a:b) note", "//source(http://x)", "/* a\n(b) */", "<DOCID>X (rev)</DOCID>"])
def test_a_header_is_no_tree(header):
    assert read_text(f"{header}\n{GERMAN}") == read_text(GERMAN)


@pytest.mark.parametrize("expected", sorted(DATA.glob("treebanks/formats/*.expected")), ids=lambda file: file.stem)
def test_each_dialect_needs_no_option(cli, expected):
    (file,) = set(expected.parent.glob(f"{expected.stem}.*")) - {expected}
    assert cli("convert", file).out == expected.read_text("utf-8")


def test_in_corpus_search_a_numeral_zero_stays_and_markup_alone_is_no_sentence():
    text = "( (CODE <P_1>) (ID A,.1))\n( (IP (C 0) (NUM 0) (N well-known) (VB is)) (ID A,.2))"
    assert [tree.leaves() for tree in read_text(text)] == [["0", "well-known", "is"]]


def test_a_discbracket_file_of_one_word():
    assert read_text("(S (ITJ 0=Ja))") == read_text("(S (ITJ Ja))")


def test_words_that_only_look_like_a_dialect_stay():
    (tree,) = read_text("(S (C 0) (CODE x) (SYM 0=a) (JJ well-known))")
    assert tree.leaves() == ["0", "x", "0=a", "well-known"]


def test_an_unknown_declared_encoding_is_named(cli, tmp_path):
    (tmp_path / "a").write_text(TEXTS["tiger.xml"].replace("ISO-8859-1", "Western"), "latin-1")
    assert "a, line 1: the declaration has an unknown encoding: Western" in cli("convert", tmp_path / "a").err


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("ctb.fid", "#2 (S (NN c))"),
        ("ctb.fid", "/* old:\n(S (NN c)) */"),
        ("ctb.fid", "<!-- (S (NN c)) -->"),
        ("tiger.xml", "<!-- <graph root='a'></graph> -->"),
        ("negra.export", "%% #BOS 2"),
        ("ccg.auto", "# (<L N NNS NNS Dogs N>)"),
        ("sinica.txt", "# NP(Head:Na:橋)"),
    ],
)
def test_a_tree_in_a_comment_is_skipped_with_a_warning(name, comment, caplog):
    assert read_text(f"{TEXTS[name]}{comment}\n") == read_text(TEXTS[name])
    assert caplog.text.count("a tree in a comment is left out (lines with such trees: 1)") == 1


def test_a_tree_after_a_comment_is_read():
    assert read_text("/* note */ (S (NN b))\n/* a */ /* b\n*/(S (NN c))") == read_text("(S (NN b))\n(S (NN c))")


@pytest.mark.parametrize("start", ["/*", "/~*", "<!--"])
def test_a_comment_that_is_never_closed_is_an_error_that_can_be_skipped(start):
    text = f"(S (NN a))\n{start} a note\n(S (NN b))\n(S (NN c))\n"
    with pytest.raises(HeadspanError, match=r"in, line 2: the comment .* is never closed"):
        read_text(text)
    assert len(read_text(text, skip_bad=True)) == 3


@pytest.mark.parametrize("bad", ["(S (NN c)))", "(S (NN c)", "S (NN c))"])
def test_skipping_ignores_irregular_indentation(bad):
    text = f" (S (NN a))\n(S (NN b))\n {bad}\n    (S (NN d))\n (S (NN e))\n(S (NN f))\n"
    assert [tree.leaves()[0] for tree in read_text(text, skip_bad=True)] == list("abdef")


@pytest.mark.parametrize(("name", "word"), [("ctb.fid", "桥"), ("alpino.xml", "lange"), ("negra.export", "lange")])
def test_a_bad_byte_invalidates_only_its_tree(tmp_path, caplog, name, word):
    good = TEXTS[name].encode()
    (tmp_path / "a").write_bytes(good + good.replace(word.encode(), b"\xe9") + good)
    assert len(list(read_trees(tmp_path / "a", skip_bad=True))) == 3 * len(read_text(TEXTS[name])) - 1
    assert caplog.text.count("--encoding") == 1


def test_a_line_past_the_limit_is_an_error_even_between_sentences(tmp_path, monkeypatch):
    monkeypatch.setattr("headspan.files.reading.MAX_LINE_LENGTH", 200)
    (tmp_path / "a").write_text(TEXTS["alpino.xml"] + TEXTS["alpino.xml"].replace("\n", ""), "utf-8")
    with pytest.raises(HeadspanError, match="line 18: this line has"):
        list(read_trees(tmp_path / "a"))


def test_a_label_keeps_its_hyphen_and_features():
    (tree,) = read_text(TEXTS["negra.export"].replace("\tVP", "\tR-SIMPX").replace("PIS", "N(ev)"))
    assert tree.chains()[4, 6] == (("R_SIMPX",))
    assert tree.tags()[2] == "N[ev]"


def test_a_broken_file_among_many_can_be_skipped(tmp_path):
    for name, text in {"a": TEXTS["alpino.xml"][:300], "b": "", "c": TEXTS["alpino.xml"]}.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert list(read_trees(tmp_path, skip_bad=True)) == read_text(GERMAN)


@pytest.mark.parametrize(
    "definition", ['SYSTEM "tiger.dtd"', '[<!ENTITY uuml SYSTEM "a.txt">]', '[<!ENTITY uuml "u">]']
)
def test_an_entity_is_neither_dropped_nor_expanded(definition):
    text = TEXTS["tiger.xml"].replace("<corpus", f"<!DOCTYPE corpus {definition}><corpus").replace("ü", "&uuml;")
    with pytest.raises(HeadspanError, match="line 7: the entity &uuml;"):
        read_text(text)


def test_without_a_head_the_longest_block_stays():
    (tree,) = read_text(TEXTS["negra.export"].replace("HD\t500", "NK\t500"))
    assert tree.chains()[4, 6] == ("VP",)
    (tree,) = read_text(TEXTS["negra.export"].replace("HD\t500", "NK\t500").replace("OP\t500", "HD\t500"))
    assert tree.chains() == {(0, 6): ("S",), (0, 1): ("VP",)}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("tiger.xml", 'idref="s1_3"', 'idref="s1_9"', "line 5: the node 's1_9' is missing"),
        ("tiger.xml", 'idref="s1_3"', 'idref="s1_1"', "line 5: the node 's1_1' has two parents"),
        ("tiger.xml", 'idref="s1_5"', 'idref="s1_502"', "line 5: this is no tree"),
        ("tiger.xml", "</terminals>", "", "line 19: this is not well-formed XML"),
        ("tiger.xml", "</corpus>", "", "line 22: the file ends here"),
        ("alpino.xml", "alpino_ds", "other", "line 1: this looks like XML"),
        ("alpino.xml", 'begin="4"', 'begin="5"', "line 2: this is no tree"),
        ("alpino.xml", 'pt="PIS"', "", "line 2: .* no part-of-speech tag"),
        ("negra.export", "OC\t501", "OC\t509", "line 11: the parent 509"),
        ("negra.export", "#BOS", "#BOX", "line 13: the sentence that ends here has no #BOS"),
        ("negra.export", "#EOS 1", "", "line 3: the file ends inside"),
        ("sinica.txt", "VH:舊", "舊", "line 1: 'property:舊' is not a role"),
        ("sinica.txt", "橋))", "橋)", "line 1: the brackets"),
        ("parses.jsonl", "null}", "null", "line 2: this line is not JSON"),
        ("parses.jsonl", '"tree": null', '"text": "Hi"', 'line 2: this line of JSON has no "tree"'),
        ("parses.jsonl", "null", '""', "line 2: .* holds 0 trees"),
        ("parses.jsonl", "null", '"(S (N a)"', "line 2: .* ends inside this tree"),
        ("ccg.auto", "us NP>) ) )", "us NP>) )", "line 2: the brackets"),
    ],
)
def test_an_error_names_its_line(name, old, new, message):
    with pytest.raises(HeadspanError, match=f"in, {message}"):
        read_text(TEXTS[name].replace(old, new))


@pytest.mark.parametrize("bad", ["(S (NP a b))", "(S (NP (N a)", "(S (N a)))", "(S x (N a))"])
@pytest.mark.parametrize("layout", ["{}", "( {} )", "( (X\n    {}) )", "(X\n  {})"])
def test_a_bad_tree_can_be_skipped(bad, layout, caplog):
    trees = [layout.format(tree) + "\n" for tree in ("(S (N one))", bad, "(S (N two))")]
    assert [tree.leaves() for tree in read_text("".join(trees), skip_bad=True)] == [["one"], ["two"]]
    assert caplog.text.count("left out") == 1


def test_skipping_in_another_format_and_with_nothing_left(tmp_path, caplog):
    assert len(read_text(TEXTS["sinica.txt"].replace("橋))", "橋)") + TEXTS["sinica.txt"], skip_bad=True)) == 1
    (tmp_path / "bad").write_text("(S a b)")
    with pytest.raises(HeadspanError, match="no good tree"):
        list(read_trees(tmp_path / "bad", skip_bad=True))


@settings(max_examples=600)
@given(st.data(), st.sampled_from([*TEXTS.values(), GERMAN]), st.booleans())
def test_corrupted_input_gives_trees_or_a_clear_error(data, text, skip_bad):
    for _ in range(data.draw(st.integers(1, 3))):
        start, source = (data.draw(st.integers(0, len(text))) for _ in range(2))
        deleted_length, length = (data.draw(st.integers(0, 12)) for _ in range(2))
        text = text[:start] + text[source : source + length] + text[start + deleted_length :]
    logging.disable()
    try:
        trees = read_text(text, skip_bad=skip_bad)
    except HeadspanError as error:
        trees = [] if str(error).startswith("in") else None
    finally:
        logging.disable(logging.NOTSET)
    assert [Tree.from_string(str(tree)).leaves() for tree in trees] == [tree.leaves() for tree in trees]


@pytest.mark.parametrize(
    "text",
    [
        "S(" + "a:X(" * 3000 + "a:b:c" + ")" * 3001,
        "(<T X 0 1> " * 3000,
        "<alpino_ds>" + '<node cat="x">' * 3000 + "</node>" * 3000 + "</alpino_ds>",
        "#BOS 1\n#500 X -- -- 0\n" + "".join(f"#{501 + n} X -- -- {500 + n}\n" for n in range(3000)) + "#EOS 1",
    ],
    ids=["sinica", "ccg", "xml", "export"],
)
def test_too_deep(text):
    with pytest.raises(HeadspanError, match="more than 2,000 levels deep"):
        read_text(text)
