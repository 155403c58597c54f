"""Stored JSON and CoNLL-U give the corpus that was written, and report a malformed record."""

import json
import re
from dataclasses import replace

import conllu
import pytest

import headspan
from generated_corpora import describe_corpus, generate_parses
from headspan import Corpus, Sentence, Tree, read_corpus, read_trees, write_corpus
from headspan.trees import UD
from support import DATA, TAGGED_TREES

STORE_SUFFIXES = ["jsonl", "json", "conllu", "parquet"]
INPUT_FILES = {
    "essays.csv": 'id,level,essay\ns1,B1,"He came last week.  We left (early).\n\nIt rains."\ns2,A2,\ns2,,Go. Stop.\n',
    "notes.txt": "The café \x1b[1mopens\x1b[0m\nat nine. It’s small.\n\n" + "word " * 12 + "\n\n# 1 is here.\n",
    "page.html": "<p>We go. They stay.<p>It rains.",
    "records.jsonl": '{"id": 7, "text": "Hi. Bye."}\n{oops\n{"tokens": ["a  b", "-LRB-", "_"]}\n{"text": ""}\n',
    "treebank.psd": "( (IP-MAT (NP-SBJ (PRO he)) (VBD left)) (ID DEMO,1.2))\n",
}


@pytest.fixture(scope="module")
def short_parser():
    return headspan.load(max_words=10)


@pytest.fixture
def store_parses(cli, tmp_path, scripted_default_model):
    """Parse two sentences into a store with the given suffix, and return its path."""

    def store(suffix):
        assert cli("parse", "--text", "He came last week. We left.", "-o", tmp_path / f"store.{suffix}").status == 0
        return tmp_path / f"store.{suffix}"

    return store


def describe_without_model(corpus):
    return describe_corpus(replace(corpus, model_name=None, runtime=None))


def list_errors(file):
    return read_corpus(file).sentences.list_values("errors")


@pytest.mark.parametrize("suffix", STORE_SUFFIXES)
@pytest.mark.parametrize("name", [name for name in INPUT_FILES if name != "treebank.psd"])
def test_a_store_gives_the_same_corpus_as_its_text(cli, short_parser, save_file, tmp_path, name, suffix):
    file, store = save_file(name, INPUT_FILES[name]), tmp_path / f"store.{suffix}"
    cli("parse", file, "--max-words", 10, "--shard-size", 20, "-o", store)
    assert describe_without_model(read_corpus(store)) == describe_without_model(read_corpus(file, parser=short_parser))


@pytest.mark.parametrize("flags", [["--keep-function-tags"], ["--heads", "right"]])
def test_conllu_and_json_agree_under_options_that_change_the_columns(cli, save_file, tmp_path, flags):
    file = save_file("essays.csv", INPUT_FILES["essays.csv"])
    for name in "a.conllu", "a.jsonl":
        assert cli("parse", file, *flags, "-o", tmp_path / name).status == 0
    assert describe_corpus(read_corpus(tmp_path / "a.conllu")) == describe_corpus(read_corpus(tmp_path / "a.jsonl"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("suffix", STORE_SUFFIXES)
def test_a_generated_corpus_is_read_back_unchanged(tmp_path, suffix, seed):
    corpus = generate_parses(seed, k_best=0 if suffix == "conllu" else 2)
    write_corpus(corpus, tmp_path / f"store.{suffix}")
    assert describe_without_model(read_corpus(tmp_path / f"store.{suffix}")) == describe_without_model(corpus)


def test_conllu_input_keeps_its_annotation_through_a_conversion(cli, tmp_path):
    cli("parse", DATA / "faults/meta.conllu", "-o", tmp_path / "a.conllu")
    write_corpus(read_corpus(tmp_path / "a.conllu"), tmp_path / "b.conllu")
    assert (tmp_path / "b.conllu").read_text("utf-8") == (tmp_path / "a.conllu").read_text("utf-8")


def test_parsing_our_conllu_again_replaces_its_stored_layers(cli, store_parses):
    out = cli("parse", store_parses("conllu"), "--format", "conllu").out
    assert out.count("# headspan_sentence") == out.count("# headspan_record") == out.count("# tree") == 2


@pytest.mark.parametrize("suffix", ["jsonl", "json"])
def test_released_json_opens(suffix):
    corpus = read_corpus(DATA / f"formats/parses-1.{suffix}")
    assert [(origin.file, origin.id, origin.number, origin.starts_document) for origin in corpus.origins] == [
        ("essays.csv", 1, 1, True),
        ("essays.csv", 1, 2, False),
        ("essays.csv", 2, 3, True),
        ("essays.csv", 3, 4, True),
        ("note.txt", 1, 1, True),
    ]
    assert [origin.columns["level"] for origin in corpus.origins] == ["B1", "B1", "A2", "B2", None]
    assert corpus.sentences.is_failed.tolist() == [False, False, False, True, False]
    assert [phrase.functions for phrase in corpus[0].constituents] == [(), ("SBJ",), (), ("TMP",)]
    assert corpus[0].heads == (1, None, 3, 1, 1)
    assert corpus.sentences.lacks_function_tags is corpus.sentences.lacks_heads is None


def test_released_conllu_opens_and_lacks_function_tags_and_heads():
    corpus = read_corpus(DATA / "formats/parses-1.conllu")
    assert corpus.sentences.list_ids() == ["essays_csv-1", "essays_csv-2", "essays_csv-4", "note_txt-1"]
    assert corpus.sentences.is_failed.tolist() == [False, False, True, False]
    assert list(read_trees(DATA / "formats/parses-1.conllu")) == list(read_trees(DATA / "formats/parses-1.jsonl"))
    assert corpus.sentences.lacks_function_tags.tolist() == corpus.sentences.lacks_heads.tolist() == [1, 1, 0, 1]


def test_leaves_keep_the_spelling_of_the_tree_string(save_file, tmp_path):
    brackets = "(TOP (S (`` ``) (NP (-LRB- -LRB-) (CD 1\\/2) (-RRB- -RRB-)) ('' '')))"
    write_corpus(read_corpus(save_file("a.mrg", brackets)), tmp_path / "a.jsonl")
    (tree,) = read_trees(tmp_path / "a.jsonl")
    assert tree.leaves() == ["``", "-LRB-", "1\\/2", "-RRB-", "''"]


def test_a_record_with_a_tree_is_not_parsed_again(english_parser, save_file):
    record = {"id": "g1", "genre": "news", "tokens": ["We", "left"], "tree": "(TOP (XP (PRP We) (VBD left)))"}
    corpus = read_corpus(save_file("gold.jsonl", json.dumps(record)), parser=english_parser)
    assert str(corpus[0]) == record["tree"]
    assert (corpus.origins[0].id, corpus.origins[0].columns) == ("g1", {"genre": "news"})


def test_parse_takes_the_words_of_a_record_that_has_only_a_tree(parse_to_records, save_file):
    (record,) = parse_to_records(save_file("gold.jsonl", '{"tree": "(XP (PRP We) (-NONE- *) (VBD left))"}'))
    assert [token["text"] for token in record["tokens"]] == ["We", "left"]


@pytest.mark.parametrize("dump_options", [{}, {"indent": 2}, {"indent": 1, "sort_keys": True}])
def test_a_json_list_in_any_layout_gives_the_same_corpus(store_parses, save_file, dump_options):
    store = store_parses("json")
    saved_again = save_file("again.json", json.dumps(json.loads(store.read_text("utf-8")), **dump_options))
    assert describe_corpus(read_corpus(saved_again)) == describe_corpus(read_corpus(store))


def test_a_root_that_pandas_converted_to_a_float_is_read(store_parses, save_file):
    store = store_parses("jsonl")
    converted = save_file("a.jsonl", store.read_text("utf-8").replace('"root": 1,', '"root": 1.0,'))
    assert [sentence.heads for sentence in read_corpus(converted)] == [(1, None, 3, 1, 1), (1, None, 1)]


def test_a_stray_first_line_does_not_make_a_store_text(store_parses, save_file):
    file = save_file("a.jsonl", "// my parses\n" + store_parses("jsonl").read_text("utf-8"))
    assert [error and "not JSON" in error for error in list_errors(file)] == [True, None, None]


@pytest.mark.parametrize("suffix", STORE_SUFFIXES)
def test_the_store_of_an_empty_input_is_an_empty_corpus(tmp_path, suffix):
    write_corpus(Corpus.from_trees([]), tmp_path / f"store.{suffix}")
    assert len(read_corpus(tmp_path / f"store.{suffix}")) == 0


def test_a_filtered_store_still_separates_its_documents(cli, save_file, tmp_path):
    cli("parse", save_file("a.csv", "text\nGo now. Stop it.\nRun now. Sit down.\n"), "-o", tmp_path / "a.jsonl")
    lines = (tmp_path / "a.jsonl").read_text("utf-8").splitlines(keepends=True)
    assert read_corpus(save_file("b.jsonl", "".join(lines[1::2]))).sentences.starts_document.tolist() == [True, True]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tree": "(TOP (S (NP (PRP He)))"}, "ends inside this tree"),
        ({"tree": "(X (Y a)) (X (Y b))"}, "holds 2 trees"),
        ({"tree": "(TOP (X (Y a)))"}, "the tree has 1 words, but the record has 5 tokens"),
        ({"tree": "(TOP (S (NP (A a) (A a)) (VP (A a) (NP (A a))) (. .)))"}, "phrases differ from the constituents"),
        ({"tree": None}, 'neither a "tree" nor an "error"'),
        ({"tokens": [1]}, "a field has the wrong type"),
        ({"root": "1"}, "a field has the wrong type"),
        ({"constituents": [{}]}, "lacks the field 'confidence'"),
        ({"text": "He came last we\u0301ek."}, "the text has 19 characters, but its tokens' offsets span 18"),
        ({"headspan_origin": 3}, "must be an object"),
    ],
)
def test_a_malformed_json_record_fails_alone(store_parses, save_file, caplog, changes, message):
    first, second = store_parses("jsonl").read_text("utf-8").splitlines()
    file = save_file("a.jsonl", "\n".join([second, json.dumps(json.loads(first) | changes), second]))
    before, error, after = list_errors(file)
    assert (before, after) == (None, None)
    assert message in error
    assert f"a.jsonl, line 2: {error}" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"\(NP \(JJ", "(ADVP (JJ", "`# tree` has changed"),
        (r"# tree .*\n", "", "has no `# tree` comment"),
        (r"3\tlast.*\n", "", "don't match its tokens"),
        (r'"start_chars"', '"other"', "is malformed"),
        (r"\}\n1\t", "\n1\t", "not JSON"),
    ],
)
def test_a_malformed_conllu_block_fails_alone(store_parses, save_file, pattern, replacement, message):
    text = re.sub(pattern, replacement, store_parses("conllu").read_text("utf-8"), count=1)
    error, other = list_errors(save_file("a.conllu", text))
    assert message in error
    assert other is None


def test_two_blocks_without_a_blank_line_are_an_error(store_parses, save_file):
    text = store_parses("conllu").read_text("utf-8").replace("\n\n", "\n")
    assert "a blank line must end each sentence" in list_errors(save_file("a.conllu", text))[0]


def test_kept_tags_of_a_treebank_are_the_xpos_column(cli, save_file):
    file = save_file("a.mrg", "(TOP (S (NP (DT The) (ZZ kettle)) (VP (VBD boiled)) (. .)))")
    (sentence,) = conllu.parse(cli("parse", file, "--keep-tags", "--format", "conllu").out)
    assert [token["xpos"] for token in sentence] == ["DT", "ZZ", "VBD", "."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "The shop is shut. Try later.\n\nWe open at nine."),
        ("a.csv", 'text\n"The shop is shut. Try later.\n\nWe open at nine."'),
        ("a.html", "<p>The shop is shut. Try later.<p>We open at nine."),
        ("a.jsonl", json.dumps({"text": "The shop is shut. Try later.\n\nWe open at nine."})),
    ],
)
def test_each_paragraph_starts_with_newpar(cli, save_file, name, content):
    sentences = conllu.parse(cli("parse", save_file(name, content), "--format", "conllu").out)
    assert ["newpar" in sentence.metadata for sentence in sentences] == [True, False, True]


def test_a_corpussearch_id_is_the_id_of_the_sentence_and_of_its_parse(parse_to_records, save_file):
    file = save_file("a.psd", INPUT_FILES["treebank.psd"])
    assert read_corpus(file).sentences.list_ids() == [parse_to_records(file)[0]["id"]] == ["DEMO,1.2"]


def test_write_corpus_options(save_file, tmp_path):
    written = "(TOP (S (NP-SBJ-1 (PRP It)) (VP-HD (VBD-HD rained) (NP (-NONE- *-1)))))"
    corpus, target = read_corpus(save_file("a.mrg", written)), tmp_path / "out.mrg"
    expected_by_option = {
        "as_written": written,
        "keep_function_tags": "(TOP (S (NP-SBJ (PRP It)) (VP (VBD rained))))",
        "mark_heads": "(TOP (S (NP (PRP It)) (VP-HD (VBD rained))))",
    }
    for option, expected in expected_by_option.items():
        write_corpus(corpus, target, **{option: True})
        assert target.read_text() == f"{expected}\n"


def test_write_corpus_refuses_what_the_format_cannot_hold(save_file, tmp_path):
    corpus = read_corpus(save_file("a.mrg", TAGGED_TREES))
    with pytest.raises(headspan.HeadspanError, match="jsonl can't hold trees as they are written"):
        write_corpus(corpus, tmp_path / "out.jsonl", as_written=True)
    with pytest.raises(headspan.HeadspanError, match="CoNLL-U needs heads"):
        write_corpus(corpus, tmp_path / "out.conllu")
    with pytest.raises(headspan.HeadspanError, match="takes a Corpus, not a list"):
        write_corpus(list(corpus), tmp_path / "out.mrg")
    assert [file.name for file in tmp_path.iterdir()] == ["a.mrg"]


def test_a_table_of_corpora_with_different_columns_is_aligned(english_parser, save_file, tmp_path):
    files = save_file("a.csv", "age,text\n9,It rains."), save_file("b.csv", "town,text\nLeeds,We go.")
    corpus = Corpus.concatenate(read_corpus(file, parser=english_parser) for file in files)
    write_corpus(corpus, tmp_path / "out.csv")
    header, *rows = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert [line.split(",")[-2:] for line in (header, rows[0], rows[-1])] == [["age", "town"], ["9", ""], ["", "Leeds"]]


FLAT_PHRASE = Tree.from_string("(TOP (NP (JJ New) (NN York) (NN taxis)))").with_heads(
    lambda node: len(node.children) - 1
)


@pytest.mark.parametrize("suffix", ["jsonl", "conllu", "parquet"])
@pytest.mark.parametrize("ud", [None, UD(("ADJ", "NOUN", "NOUN"), (2, 2, None), ("amod", "compound", "root"))])
def test_arcs_within_a_flat_phrase_are_kept(tmp_path, suffix, ud):
    sentences = [replace(Sentence.from_tree(FLAT_PHRASE), heads=heads, ud=ud) for heads in [(1, 2, None), (2, 2, None)]]
    corpus = Corpus.concatenate([Corpus.from_trees([FLAT_PHRASE]), Corpus.from_sentences(sentences)])
    write_corpus(corpus, file := tmp_path / f"a.{suffix}")
    assert list(read_corpus(file)) == [Sentence.from_tree(FLAT_PHRASE), *sentences]
    if suffix == "conllu" and ud is None:
        assert "1\tNew\t_\tX\tJJ\t_\t2\tdep" in file.read_text("utf-8")


@pytest.mark.parametrize("suffix", ["jsonl", "conllu", "parquet"])
@pytest.mark.parametrize("heads", [(1, 0, None), (7, 2, None)])
def test_stored_arcs_that_form_no_tree_are_refused(tmp_path, suffix, heads):
    corpus = Corpus.from_sentences([replace(Sentence.from_tree(FLAT_PHRASE), heads=heads)])
    write_corpus(corpus, file := tmp_path / f"a.{suffix}")
    with pytest.raises(headspan.HeadspanError, match="heads"):
        list(read_trees(file) if suffix != "parquet" else read_corpus(file))
