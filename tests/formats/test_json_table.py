"""JSON records to parse are a table."""

import json

import pytest

import headspan

TEXT, WORDS = "The dog barked.", ["The", "dog", "barked", "."]


@pytest.fixture
def save_records(save_file):
    return lambda *records: save_file("a.jsonl", "\n".join(map(json.dumps, records)))


def list_words(record):
    return [token["text"] for token in record["tokens"]]


@pytest.mark.parametrize("command", [["complexity"], ["search", "NP"]])
def test_fields_are_columns_as_in_a_table(cli, save_file, save_records, command):
    records = [{"text": TEXT, "source": "human"}, {"text": "It rains on the town.", "source": "model"}]
    table = save_file("a.csv", "text,source\n" + "\n".join(",".join(record.values()) for record in records))
    expected = cli(*command, table, "--by", "source")
    assert "human" in expected.out
    assert cli(*command, save_records(*records), "--by", "source") == expected
    assert cli(*command, save_file("a.json", json.dumps(records, indent=1)), "--by", "source") == expected


def test_any_field_can_be_the_text_or_the_id(parse_to_records, save_records):
    file = save_records({"key": "k1", "Body": TEXT, "text": "Not this.", "id": 5})
    (record,) = parse_to_records(file, "--text-column", "body", "--id-column", "key")
    assert (record["id"], record["text"], record["input_text"], record["input_id"]) == ("k1", TEXT, "Not this.", 5)


def test_a_record_without_text_lists_its_fields(parse_to_records, save_records):
    first, second = parse_to_records(save_records({"sentence": TEXT}, {"body": TEXT, "n": 1}))
    assert list_words(first) == WORDS
    assert '--text-column (its fields are "body", "n")' in second["error"]


@pytest.mark.parametrize(
    "field",
    [
        {"tokens": 5},
        {"tokens": None},
        {"tags": ["news"]},
        {"tokens": ["The", "Ġdog", "Ġbark", "ed", "."]},
        {"tokens": [4, 9]},
    ],
)
def test_fields_that_are_no_tokens_of_the_text_are_columns(parse_to_records, save_records, field):
    (record,) = parse_to_records(save_records({"text": TEXT, **field}))
    assert list_words(record) == WORDS
    assert [record.get("input_tokens", record.get("tags"))] == list(field.values())


def test_a_message_says_when_both_text_and_tokens_could_be_meant(cli, parse_to_records, save_records):
    file = save_records({"text": "Thedog barked.", "tokens": WORDS})
    assert 'line 1: "tokens" is parsed, though "text" could be meant; --text-column' in cli("parse", file).err
    assert list_words(parse_to_records(file, "--text-column", "tokens")[0]) == WORDS
    assert list_words(parse_to_records(file, "--text-column", "text")[0])[0] == "Thedog"


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "conllu", "csv"])
def test_fields_of_any_type_reach_each_output(cli, save_records, tmp_path, suffix):
    file = save_records({"text": TEXT, "meta": {"topic": ["pets"]}}, {"text": TEXT, "meta": 2.5, "late": True})
    assert cli("parse", file, "-o", output := tmp_path / f"out.{suffix}") == (0, "", "")
    if suffix == "csv":
        assert "pets" in output.read_text(encoding="utf-8-sig")
    else:
        assert "pets" in str(headspan.read_corpus(output).origins[0].columns["meta"])
        assert "pets" in cli("search", "NP", output, "--by", "meta").out


def test_a_field_after_the_sample_is_kept_with_a_warning(cli, save_records, monkeypatch):
    monkeypatch.setattr("headspan.formats.json_table._SAMPLE_RECORD_COUNT", 1)
    _, out, err = cli("parse", save_records({"text": TEXT}, {"text": TEXT, "label": "b"}), "--format", "jsonl")
    assert json.loads(out.splitlines()[1])["input_label"] == "b"
    assert "line 2: tables lack the column 'label'" in err
