import csv
import gzip
import json
from typing import get_args
from xml.etree import ElementTree

import pytest
from openpyxl import load_workbook

import headspan
from generated_corpora import generate_full_corpus, generate_parses
from headspan import Sentence, Tree
from headspan.corpus import Corpus
from headspan.formats import OutputFormat, OutputWriter, PassageReader, outputs
from support import DATA

ESSAYS = DATA / "faults/essays.csv"
SUBJECT = Sentence.from_tree(Tree("S", [Tree("NP", [Tree("PRP", word="It")], functions=("SBJ", "TPC"))]))


def read_table(file):
    if file.suffix == ".xlsx":
        header, *rows = load_workbook(file).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    lines = file.read_text("utf-8-sig").splitlines()
    return list(csv.DictReader(lines, delimiter="," if file.suffix == ".csv" else "\t"))


def format_sentence(sentence, output_format):
    return OutputWriter(output_format).format_batch(Corpus.from_sentences([sentence]))


def test_function_tags_stand_beside_bare_labels():
    content = json.loads(format_sentence(SUBJECT, "jsonl"))
    assert [phrase["functions"] for phrase in content["constituents"]] == [[], ["SBJ", "TPC"]]
    assert content["tree"] == format_sentence(SUBJECT, "brackets").strip() == "(TOP (S (NP (PRP It))))"
    assert format_sentence(SUBJECT, "csv").endswith(",It,,SBJ TPC\r\n")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keep_function_tags", [False, True])
def test_json_from_columns_equals_that_of_each_sentence(seed, keep_function_tags):
    corpus = generate_full_corpus(seed)
    lines = OutputWriter("jsonl", keep_function_tags=keep_function_tags).format_batch(corpus).splitlines()
    for line, sentence in zip(lines, corpus, strict=True):
        expected = (sentence.with_function_tags() if keep_function_tags else sentence).to_json()
        assert f", {expected[1:-1]}, " in line


@pytest.mark.parametrize("seed", range(3))
def test_rows_from_columns_equal_the_constituents(seed):
    corpus = generate_full_corpus(seed)
    expected = [
        (
            *(phrase.label, phrase.text, phrase.start_char, phrase.end_char, phrase.head_word),
            phrase.parent and phrase.parent.label,
            " ".join(child.label for child in phrase.tree.children),
            phrase.confidence and round(phrase.confidence, 4),
            sentence.text,
        )
        for sentence in corpus
        for phrase in sentence.constituents
    ]
    assert [tuple(row.values())[3:12] for row in headspan.to_rows(corpus) if row["label"]] == expected


@pytest.mark.parametrize("suffix", ["mrg", "export", "json", "conllu", "csv"])
def test_the_output_does_not_depend_on_the_slice_size(tmp_path, monkeypatch, suffix):
    corpus = generate_parses(0)
    headspan.write_corpus(corpus, tmp_path / f"whole.{suffix}")
    monkeypatch.setattr(outputs, "_SLICE_NODE_COUNT", 25)
    headspan.write_corpus(corpus, tmp_path / f"sliced.{suffix}")
    assert (tmp_path / f"sliced.{suffix}").read_bytes() == (tmp_path / f"whole.{suffix}").read_bytes()


@pytest.mark.parametrize("output_format", ["brackets", "jsonl", "conllu", "csv"])
def test_a_parse_keeps_the_suffixes_of_given_tags(output_format):
    sentence = Sentence.from_tree(Tree("NP", [Tree("NN-HL", word="Rain")], head_child=0))
    assert "NN-HL" in format_sentence(sentence, output_format)


def test_function_tags_go_into_the_labels_on_request(cli, parse_to_records, layered_model):
    arguments = "--text", "The old dog barks loudly at night.", "--model", layered_model
    bare, kept = (cli("parse", *arguments, *flags) for flags in ([], ["--keep-function-tags"]))
    assert bare.out.startswith("(TOP (S (NP (DT The)")
    assert kept.out.startswith("(TOP (S (NP-SBJ (DT The)")
    assert kept.err == ""
    for flags in [], ["--keep-function-tags"]:
        assert parse_to_records(*arguments, *flags)[0]["constituents"][1]["functions"] == ["SBJ"]


def test_a_model_without_function_tags_says_so(cli):
    flags = "--input-format", "tokens", "--model", DATA / "formats/exported-1", "--keep-function-tags"
    assert "this model has learned none" in cli("parse", "--text", "Hi", *flags).err


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_table_has_a_row_for_each_phrase_and_for_an_empty_record(cli, parse_to_records, tmp_path, suffix):
    assert cli("parse", ESSAYS, "-o", tmp_path / f"a.{suffix}").status == 0
    sentences = parse_to_records(ESSAYS)
    expected = [
        (record["student"], phrase["text"])
        for record in sentences
        for phrase in record["constituents"] or [{"text": ""}]
    ]
    assert [(row["student"], row["text"] or "") for row in read_table(tmp_path / f"a.{suffix}")] == expected


def test_numbers_are_numbers_in_a_workbook_but_ids_keep_their_zeros(cli, tmp_path):
    cli("parse", DATA / "office/essays.xlsx", "-o", tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx")[0].items() >= {"start_char": 0, "mark": 3.5, "student": "007"}.items()


@pytest.mark.parametrize("text", ["", "It rains. We go."])
def test_json_is_one_list(cli, parse_to_records, save_file, tmp_path, text):
    cli("parse", file := save_file("a.txt", text), "-o", tmp_path / "a.json.gz", "--shard-size", 1)
    assert json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes())) == parse_to_records(file)
    assert (
        len(headspan.read_corpus(tmp_path / "a.json.gz"))
        == len(parse_to_records(tmp_path / "a.json.gz"))
        == text.count(".")
    )


@pytest.mark.parametrize(
    ("suffix", "marker"), [("html", "<!doctype html>"), ("svg", "<svg"), ("tex", "\\begin{forest}")]
)
def test_pictures_show_a_failed_sentence(cli, tmp_path, suffix, marker):
    cli("parse", "--text", "It rains. We all like the rain.", "--max-words", 3, "-o", tmp_path / f"a.{suffix}")
    content = (tmp_path / f"a.{suffix}").read_text("utf-8")
    assert marker in content.lower()
    assert content.index("rains") < content.index("the sentence has 6 words")


def test_an_svg_file_is_one_picture(cli, tmp_path):
    cli("parse", ESSAYS, "-o", tmp_path / "a.svg")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "a.xls"], "but it does write .xlsx"),
        (["-o", "a.pdf"], ".html"),
        (["--format", "xlsx"], "a file of its own"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    assert message in cli("parse", "--text", "Hi", *flags).err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", [["parse"], ["search", "NP"], ["complexity"], ["draw"]])
def test_an_unwritable_output_is_refused_before_the_model_is_loaded(cli, tmp_path, command):
    err = cli(*command, "--text", "Hi", "--model", tmp_path / "no-model", "-o", tmp_path / "missing/out").err
    assert "out: can't be written: No such file" in err


def test_a_treebank_is_written_as_its_suffix_says(cli, few_trees, tmp_path):
    cli("convert", few_trees, "-o", tmp_path / "a.csv")
    assert (
        read_table(tmp_path / "a.csv")[1].items() >= {"file": str(few_trees), "id": "1", "text": "The old dog"}.items()
    )
    cli("binarize", few_trees, "--heads", "left", "-o", tmp_path / "a.jsonl")
    assert cli("debinarize", tmp_path / "a.jsonl").out == few_trees.read_text()
    assert "heads mark" in cli("convert", few_trees, "-o", tmp_path / "a.conllu").err


@pytest.mark.parametrize("output_format", sorted(set(get_args(OutputFormat)) - {"xlsx", "parquet"}))
def test_no_escape_code_is_written(cli, save_file, tmp_path, output_format):
    files = DATA / "faults/esc.tok", save_file("\x1b[2J.tok", "a \x9b2J \x07"), save_file("\x1b[1m.tok", b"\xff")
    flags = "--input-format", "tokens", "--format", output_format
    _, out, err = cli("parse", *files, *flags)
    cli("parse", *files, *flags, "-o", tmp_path / "out")
    assert "2J" in out
    assert not {"\x1b", "\x9b", "\x07"} & set(out + err + (tmp_path / "out").read_text("utf-8"))


@pytest.mark.parametrize("contents", [[b"%PDF-"], [b"%PDF-", b"\0" * 9], [b"caf\xe9\n\nth\xe9"]])
def test_the_old_output_stays_when_no_input_could_be_read(cli, save_file, contents):
    files, out = [save_file(str(index), content) for index, content in enumerate(contents)], save_file("out", "old")
    assert cli("parse", *files, "-o", out).status == 1
    assert out.read_text() == "old"


def test_rows_for_pandas(english_parser, cli, tmp_path):
    cli("parse", ESSAYS, "-o", tmp_path / "a.csv")
    rows = headspan.to_rows(PassageReader(ESSAYS).parse(english_parser))
    as_text = [{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows]
    assert as_text == read_table(tmp_path / "a.csv")


def test_rows_count_the_texts_and_their_sentences(english_parser):
    rows = headspan.to_rows(english_parser.parse_many(["It rains. We go.", "", "Hi."]))
    assert list(dict.fromkeys((row["id"], row["sentence"]) for row in rows)) == [(1, 1), (1, 2), (2, 3), (3, 4)]
    assert headspan.to_rows(SUBJECT) == headspan.to_rows([SUBJECT])
    with pytest.raises(headspan.HeadspanError, match="takes parsed sentences"):
        headspan.to_rows(["It rains."])
