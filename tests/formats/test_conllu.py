import io
import json
import re
import unicodedata
from dataclasses import replace

import conllu
import pytest
from udtools import Validator

from headspan import Sentence, Tree, read_corpus, write_corpus
from headspan.corpus import Corpus, Origin
from headspan.formats import OutputWriter
from headspan.formats.conllu_output import join_blocks
from headspan.trees import UD
from support import DATA
from support import build_conllu as sketch_conllu

TREE = Tree.from_string("(TOP (PP (IN in) (NP (NN town))))").with_heads(lambda phrase: 0)
WITHOUT_UD = Sentence.from_tree(TREE)
WITH_UD = replace(WITHOUT_UD, ud=UD(("ADP", "NOUN"), (1, None), ("case", "root")))
INPUT_BLOCK = """\
# sent_id = s1
# text = intown
# tree = (OLD)
1-2\tintown\t_\t_\t_\t_\t_\t_\t_\tNote=Joined
1\tin\tin\tADV\tRB\tA=B\t0\troot\t0:root\t_
1.1\tis\tbe\tAUX\t_\t_\t_\t_\t1:cop\t_
2\ttown\ttown\tPROPN\tNNP\tNumber=Sing\t1\tobl\t1:obl\tGloss=city
"""


def format_block(sentence, block="", **options):
    corpus = Corpus.from_sentences([sentence], [Origin("a.txt", 1, 2, 1, conllu_block=block)])
    return OutputWriter("conllu", **options).format_batch(corpus)


def remove_layers(text):
    return re.sub(r"# headspan_(?:record|sentence) = .*\n", "", text)


def read_columns(text, *names):
    return [tuple(word[name] for name in names) for word in conllu.parse(text)[0] if isinstance(word["id"], int)]


def list_validator_errors(file):
    """The names of the tests of UD's validator that fail at level 2."""
    Validator(lang="en", level=2, output=(report := io.StringIO())).validate_files([str(file)])
    return set(re.findall(r"\[L\d \w+ ([\w-]+)\]", report.getvalue()))


def test_the_arcs_are_the_models_ud():
    assert format_block(WITH_UD) == (
        "# sent_id = a_txt-2\n# text = in town\n# tree = (TOP (PP (IN in) (NP (NN town))))\n"
        '# headspan_record = {"file":"a.txt","id":1,"sentence":2,"headspan_origin":{"line":1,"flags":[]}}\n'
        '# headspan_sentence = {"start_chars":[0,3],"end_chars":[2,7],"ud":true,"functions":[[],[]],'
        '"head_indices":[0,1],"root":0,"confidences":[null,null],"tree_crc32":3514275195}\n'
        "1\tin\t_\tADP\tIN\t_\t2\tcase\t_\t_\n2\ttown\t_\tNOUN\tNN\t_\t0\troot\t_\t_\n\n"
    )


def test_without_ud_they_follow_the_phrases_heads():
    assert read_columns(format_block(WITHOUT_UD), "upos", "head", "deprel") == [("X", 0, "root"), ("X", 1, "dep")]
    assert read_columns(format_block(WITH_UD, phrase_heads=True), "head", "deprel") == [(0, "root"), (1, "dep")]


def test_a_sentence_that_failed_has_flat_arcs_and_its_error():
    text = format_block(Sentence(("a", "b", "c"), error="too long"))
    assert read_columns(text, "form", "head") == [("a", 0), ("b", 1), ("c", 1)]
    assert "# error = too long\n" in text


def test_only_what_the_model_predicts_is_replaced():
    expected = INPUT_BLOCK.replace("ADV\tRB\tA=B\t0\troot", "ADP\tIN\tA=B\t2\tcase").replace("(OLD)", str(TREE))
    expected = expected.replace("PROPN\tNNP\tNumber=Sing\t1\tobl", "NOUN\tNN\tNumber=Sing\t0\troot")
    assert remove_layers(format_block(WITH_UD, INPUT_BLOCK)) == expected + "\n"
    assert read_columns(format_block(WITHOUT_UD, INPUT_BLOCK), "upos", "deprel") == [("ADV", "root"), ("PROPN", "obl")]


def test_given_tags_can_be_kept():
    assert read_columns(format_block(WITH_UD, INPUT_BLOCK, keep_tags=True), "upos", "xpos") == [
        ("ADV", "RB"),
        ("PROPN", "NNP"),
    ]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_blank_records_go_with_the_next_block_or_else_the_last(size):
    blank, block = format_block(Sentence(())), format_block(WITH_UD)
    parts = [blank, block, blank, block, blank]
    joined = "".join(join_blocks("".join(parts[start : start + size]) for start in range(0, 5, size)))
    assert joined == blank + block + blank.replace("blank_record", "blank_record_after") + blank + block


def test_the_inputs_ids_are_kept(cli):
    sentences = conllu.parse(cli("parse", DATA / "faults/intid.jsonl", "--format", "conllu").out)
    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["1", "3", "2", "4"]


def test_an_id_that_ud_forbids_is_kept_in_a_comment(cli, save_file):
    (sentence,) = conllu.parse(
        cli("parse", save_file("a.jsonl", '{"id": "a/b c", "text": "Hi"}'), "--format", "conllu").out
    )
    assert sentence.metadata["sent_id"] == "a_b_c"
    assert sentence.metadata["id"] == "a/b c"


@pytest.mark.usefixtures("scripted_default_model")
def test_lemmas_comments_and_spacing_are_kept(cli):
    out = cli("parse", DATA / "faults/meta.conllu", "--format", "conllu").out
    assert out.startswith("# sent_id = s1\n# text = It rains.\n# speaker = A\n# tree = (TOP ")
    assert read_columns(out, "lemma", "misc") == [("it", None), ("rain", {"SpaceAfter": "No"}), (".", None)]


def test_a_colour_code_between_two_words_is_no_space(cli, save_file):
    out = cli("parse", save_file("log.txt", "It \x1b[1mrains\x1b[0m."), "--format", "conllu").out
    assert read_columns(out, "form", "misc") == [("It", None), ("rains", {"SpaceAfter": "No"}), (".", None)]


def test_no_form_from_raw_text_has_a_space(cli):
    forms = [form for (form,) in read_columns(cli("parse", DATA / "faults/hyph.txt", "--format", "conllu").out, "form")]
    assert "example" in forms
    assert " " not in "".join(forms)


def test_the_validator_rejects_a_missing_upos(save_file):
    assert list_validator_errors(save_file("a.conllu", format_block(WITH_UD).replace("ADP", "_"))) == {"unknown-upos"}


def test_a_model_with_ud_writes_it(cli, parse_to_records, layered_model):
    arguments = "--text", "The old dog barks loudly at night.", "--model", layered_model
    (sentence,) = parse_to_records(*arguments)
    heads = [0 if token["ud_head"] is None else token["ud_head"] + 1 for token in sentence["tokens"]]
    expected = [(token["upos"], head, token["deprel"]) for token, head in zip(sentence["tokens"], heads, strict=True)]
    assert read_columns(cli("parse", *arguments, "--format", "conllu").out, "upos", "head", "deprel") == expected
    assert len({relation for *_, relation in expected}) > 2


@pytest.mark.parametrize("is_bundled", [False, True])
@pytest.mark.parametrize("name", ["text.jsonl", "faults/essays.csv", "faults/badtree.mrg", "office/essay.docx"])
def test_the_output_is_valid_ud(cli, layered_model, tmp_path, name, is_bundled):
    cli("parse", DATA / name, "--model", "en-small" if is_bundled else layered_model, "-o", tmp_path / "a.conllu")
    own_characters = {"invalid-utf"}  # the cases have a U+FFFD
    assert list_validator_errors(tmp_path / "a.conllu") == (own_characters if name == "text.jsonl" else set())


def test_every_case_has_an_output_entry(cli):
    out = cli("parse", DATA / "text.jsonl", "--format", "conllu").out
    ids = [json.loads(line)["id"] for line in (DATA / "text.jsonl").read_text("utf-8").splitlines()]
    assert (
        list(dict.fromkeys(re.findall(r'^# (?:sent_id = |blank_record = \{"id": ")(t\d+)', out, re.MULTILINE))) == ids
    )


@pytest.mark.parametrize(
    ("sketch", "phrase"),
    [
        ("I/2 saw/0 the/4 man/2 with/7 the/7 lamp/4", "the man with the lamp"),
        ("I/2 saw/0 the/4 man/2 with/7 the/7 lamp/2", "the man"),
    ],
)
@pytest.mark.usefixtures("scripted_default_model")
def test_trees_follow_the_given_dependencies(parse_to_records, save_file, sketch, phrase):
    (sentence,) = parse_to_records(save_file("a.conllu", sketch_conllu(sketch)), "--follow-deps")
    assert (
        next(record["text"] for record in sentence["constituents"] if (record["label"], record["start"]) == ("NP", 2))
        == phrase
    )
    assert [token["ud_head"] for token in sentence["tokens"]] == [1, None, 3, 1, 6, 6, int(sketch[-1]) - 1]


@pytest.mark.usefixtures("scripted_default_model")
def test_followed_dependencies_come_out_as_they_went_in(cli, save_file):
    out = cli(
        "parse", save_file("a.conllu", INPUT_BLOCK), "--follow-deps", "--format", "conllu", "--heads", "right"
    ).out
    assert re.sub(r"tree = \(TOP.*", "tree = (OLD)", remove_layers(out)) == INPUT_BLOCK + "\n"


@pytest.mark.parametrize("suffix", ["conllu", "parquet"])
@pytest.mark.usefixtures("scripted_default_model")
def test_new_arcs_remove_deps_and_empty_nodes(cli, save_file, tmp_path, suffix):
    cli("parse", save_file("a.conllu", INPUT_BLOCK), "-o", tmp_path / f"b.{suffix}")
    cli("convert", tmp_path / f"b.{suffix}", "-o", tmp_path / "c.conllu")
    rows = [line.split("\t") for line in (tmp_path / "c.conllu").read_text("utf-8").splitlines() if "\t" in line]
    assert [(row[0], row[2], row[8], row[9]) for row in rows] == [
        ("1-2", "_", "_", "Note=Joined"),
        ("1", "in", "_", "_"),
        ("2", "town", "_", "Gloss=city"),
    ]


@pytest.mark.parametrize("block", ["", "# note = e\u0301\n1\tcafe\u0301\tcafe\u0301\n2\t\u212b\t\u212b\n"])
def test_the_file_is_in_nfc_and_reads_back_unchanged(tmp_path, block):
    words = ("cafe\u0301", "\u212b")
    tree = Tree("NP", [Tree("NN", word=word) for word in words], head_child=0)
    sentence = replace(Sentence.from_tree(tree), ud=UD(("NOUN", "NOUN"), (None, 0), ("root", "dep")), lemmas=words)
    origin = Origin("e\u0301.csv", "e\u0301", 1, 1, {"e\u0301": "\n\u0303 e\u0301"}, has_name=True, conllu_block=block)
    write_corpus(Corpus.from_sentences([sentence], [origin]), file := tmp_path / "a.conllu")
    assert unicodedata.is_normalized("NFC", file.read_text("utf-8"))
    assert read_columns(file.read_text("utf-8"), "form", "lemma") == [("caf\xe9",) * 2, ("\xc5",) * 2]
    assert list_validator_errors(file) == set()
    actual = read_corpus(file)
    assert (actual[0], actual.origins[0][:5]) == (sentence, origin[:5])


def test_a_block_with_bad_heads_fails_alone(cli, save_file):
    file = save_file("a.conllu", sketch_conllu("a/_") + sketch_conllu("It/2 rains/0") + sketch_conllu("a/2 b/1"))
    status, out, err = cli("parse", file, "--follow-deps")
    assert status == 1
    assert [bool(line) for line in out.splitlines()] == [False, True, False]
    assert "line 1: column 7 must be the head" in err
    assert "line 6: the heads from this word lead into a cycle" in err


def test_only_conllu_has_dependencies_to_follow(cli):
    assert "--follow-deps needs CoNLL-U" in cli("parse", "--text", "Hi", "--follow-deps").err
