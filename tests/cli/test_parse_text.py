"""Raw text through the bundled model."""

import csv
import io
import json

import conllu
import pytest


def load_records(out):
    return [json.loads(line) for line in out.splitlines()]


def test_offsets_point_into_the_file_as_it_is(cli, tmp_path):
    text = "Opening hours\r\n\r\nThe café opens\r\nat nine. It’s small.\r\n"
    (tmp_path / "a.txt").write_text(text, "utf-8-sig", newline="")
    for input_format, lines in {"text": [1, 3, 4], "lines": [1, 2, 3, 4]}.items():
        sentences = load_records(
            cli("parse", tmp_path / "a.txt", "--input-format", input_format, "--format", "jsonl").out
        )
        assert [sentence["id"] for sentence in sentences] == lines
        parts = [part for sentence in sentences for part in sentence["tokens"] + sentence["constituents"]]
        assert [text[part["start_char"] : part["end_char"]] for part in parts] == [part["text"] for part in parts]


def test_a_file_that_cannot_be_read_does_not_stop_the_directory(cli, tmp_path):
    contents = {
        "a": b"Dogs bark.",
        "b": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "c": b"",
        "d": b"\0" * 99,
        "e": b"Cats purr.",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    status, out, err = cli("parse", tmp_path, "--format", "jsonl")
    assert status == 1
    assert [sentence["text"] for sentence in load_records(out)] == ["Dogs bark.", "Cats purr."]
    assert [line.split(": ")[1] for line in err.splitlines()] == [f"{tmp_path / name}, line 1" for name in "bd"]


def test_a_long_sentence_is_split_at_its_lines_or_refused(cli):
    status, out, err = cli("parse", "--text", "red and green\nor blue and black\n" + "x " * 6, "--max-words", 5)
    assert status == 1
    assert [bool(line) for line in out.splitlines()] == [True, True, False]
    assert err.count("each of its lines") == err.count("line 3: the sentence has 6 words") == 1


@pytest.mark.usefixtures("scripted_default_model")
def test_a_spreadsheet_finds_each_np_with_a_pp_child(cli):
    table = list(
        csv.DictReader(io.StringIO(cli("parse", "--text", "The mayor of the\ntown left.", "--format", "csv").out))
    )
    matches = [row for row in table if row["label"] == "NP" and "PP" in row["child_labels"].split()]
    assert [(row["text"], row["head_word"], row["parent_label"], row["end_char"]) for row in matches] == [
        ("The mayor of the town", "mayor", "S", "21")
    ]


@pytest.mark.parametrize("text", ["=SUM(A1) is the total.", "+1 for that.", "@bob is here.", "- one, two"])
def test_no_cell_is_a_formula(cli, text):
    _, *table = csv.reader(io.StringIO(cli("parse", f"--text={text}", "--format", "csv").out))
    assert f"'{text}" in table[0]
    assert not any(cell.startswith(tuple("=+-@")) for row in table for cell in row)


def test_conllu_gives_the_text_back(cli):
    (sentence,) = conllu.parse(cli("parse", "--text", "We can't go,\nyet.", "--format", "conllu").out)
    spaced = "".join(word["form"] + ("" if word["misc"] else " ") for word in sentence)
    assert spaced.strip() == sentence.metadata["text"] == "We can't go, yet."


def test_the_suffix_chooses_the_format_and_output_can_be_parsed_again(cli, tmp_path):
    cli("parse", "--text", "It rained. We left.", "-o", tmp_path / "a.jsonl")
    again = cli("parse", tmp_path / "a.jsonl", "--input-format", "jsonl")
    assert again == cli("parse", "--text", "It rained. We left.")


def test_the_sentences_of_a_directory_have_ids_of_their_own(cli, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("It rained. We left.")
    (tmp_path / "c").symlink_to(tmp_path / "gone")
    status, out, err = cli("parse", tmp_path, "--format", "conllu")
    assert len({sentence.metadata["sent_id"] for sentence in conllu.parse(out)}) == 4
    assert status == 1
    assert out.count("# newdoc id") == 2
    assert "c: can't be read" in err


def test_json_lines_bring_their_own_tags_and_brackets(cli):
    line = {"id": 7, "tokens": ["old", "men", "and", "women"], "tags": list("ABCD"), "required": [[1, 4, "NP"]]}
    text = "\n".join(map(json.dumps, [line, {"id": "x", "text": "Hi. Bye."}, line | {"forbidden": [[1, 4]]}]))
    status, out, _ = cli("parse", "--text", text, "--input-format", "jsonl", "--format", "jsonl", "--k-best", 2)
    first, *others = load_records(out)
    assert status == 1
    assert [record["id"] for record in others] == ["x", "x", 7]
    assert len(first["k_best"]) == 2
    assert [token["tag"] for token in first["tokens"]] == list("ABCD")
    assert {"label": "NP", "text": "men and women"} in [
        {key: phrase[key] for key in ("label", "text")} for phrase in first["constituents"]
    ]
    assert "contradicts" in others[-1]["error"]


def test_the_tags_of_trees_can_be_kept(cli):
    assert "(ZZ Dogs)" in cli("parse", "--text", "(S (ZZ Dogs) (V bark))", "--input-format", "trees", "--keep-tags").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k-best", 2], "needs --format jsonl"),
        (["--keep-tags"], "trees and conllu"),
        (["--model", "en-huge"], "the installed models are en-base, en-small"),
        (["--device", "cuda:99"], "the device 'cuda:99' can't be used"),
    ],
)
def test_options_that_cannot_work(cli, options, message):
    status, out, err = cli("parse", "--text", "Hi", *options)
    assert status == 1
    assert out == ""
    assert message in err
