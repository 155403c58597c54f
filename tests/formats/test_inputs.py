"""An error in one record or file does not affect the others."""

import gzip
import json
import random
import zipfile

import pytest

import headspan
from headspan.files import reading
from headspan.formats import PassageReader, ReadOptions, json_records, records
from headspan.formats.stored_conllu import is_stored_conllu
from headspan.reports import write_table
from headspan.trees.formats import bracketed
from support import DATA, build_conllu

FAULTS = DATA / "faults"
SENTENCES = ["It rains .", "We like the old town .", "Dogs bark .", "She left early .", "The café is shut ."]


def format_tree(words):
    return f"(S {' '.join(f'(NP (NN {word}))' for word in words)})"


RECORDS = {
    "text": ("", lambda words: f"{' '.join(words)}\n\n"),
    "lines": ("", lambda words: f"{' '.join(words)}\n"),
    "tokens": ("", lambda words: f"{' '.join(words)}\n"),
    "trees": ("", lambda words: f"{format_tree(words)}\n"),
    "indented trees": ("", lambda words: f"  {format_tree(words)}\n".replace(" (NP", "\n    (NP")),
    "conllu": ("", lambda words: f"# note = x\n{build_conllu(' '.join(f'{word}/0' for word in words))}"),
    "jsonl": ("", lambda words: json.dumps({"id": words[0], "tokens": words}, ensure_ascii=False) + "\n"),
    "csv": ("id,text,level\n", lambda words: f'{words[0]},"{" ".join(words)}",B1\n'),
    "tsv": ("id\ttext\tlevel\n", lambda words: f"{words[0]}\t{' '.join(words)}\tB1\n"),
    "html": ("", lambda words: f"<p>{' '.join(words)}</p>\n"),
}
NOISE = [b"\xff", b"\xe9", b"\xe2\x82", b"\0", b"\x1b", b"(", b")", b'"', b",", b"\t", b"{", b"\\", b"\xef\xbb\xbf"]


def corrupt_record(record, rng):
    """Insert noise, delete some bytes or truncate `record`. The separator after it is kept."""
    body = record.rstrip(b"\n")
    position = rng.randrange(1, len(body))
    rest = rng.choice([rng.choice(NOISE) + body[position:], body[position + rng.randint(1, 4) :], b""])
    return body[:position] + rest + record[len(body) :]


def list_results(parser, file, input_format):
    sentences = PassageReader(file, ReadOptions(input_format=input_format)).parse(parser)
    return [(sentence.words, sentence.tree, sentence.error, record.columns) for record, sentence in sentences]


@pytest.mark.parametrize("kind", RECORDS)
def test_corruption_of_one_record_does_not_change_the_others(english_parser, save_file, kind):
    (header, write), input_format, rng = RECORDS[kind], kind.split()[-1], random.Random(1)
    encoded_records = [write(sentence.split()).encode() for sentence in SENTENCES]
    clean = list_results(english_parser, save_file("clean", header.encode() + b"".join(encoded_records)), input_format)
    assert [words for words, *_ in clean] == [tuple(sentence.split()) for sentence in SENTENCES]
    for _ in range(60):
        index = rng.randrange(len(encoded_records))
        content = b"".join(
            [
                header.encode(),
                *encoded_records[:index],
                corrupt_record(encoded_records[index], rng),
                *encoded_records[index + 1 :],
            ]
        )
        actual, after = (
            list_results(english_parser, save_file("damaged", content), input_format),
            len(encoded_records) - index - 1,
        )
        assert actual[:index] == clean[:index], content
        assert actual[len(actual) - after :] == clean[index + 1 :], content


@pytest.mark.parametrize("value", [None, 7, [], {"text": 1}, {"tokens": "Hi"}, {"tokens": ["a", ""]}, "\ud800"])
def test_a_bad_item_of_a_json_list_does_not_change_the_others(english_parser, save_file, value):
    clean = list_results(english_parser, save_file("a.json", json.dumps(SENTENCES)), None)
    actual = list_results(
        english_parser, save_file("a.json", json.dumps([SENTENCES[0], value, *SENTENCES[2:]], indent=1)), None
    )
    assert actual.pop(1)[2] is not None
    assert actual == [clean[0], *clean[2:]]


@pytest.mark.parametrize("value", [None, 7.5, "=1/0", "#N/A", "a " * 2000, "\x1b"])
def test_an_unusual_cell_of_a_workbook_does_not_change_the_others(english_parser, tmp_path, value):
    write_table(tmp_path / "a.xlsx", ["n", "text"], enumerate(SENTENCES))
    write_table(tmp_path / "b.xlsx", ["n", "text"], enumerate([SENTENCES[0], value, *SENTENCES[2:]]))
    clean, actual = (list_results(english_parser, tmp_path / name, None) for name in ("a.xlsx", "b.xlsx"))
    assert [actual[0], *actual[-3:]] == [clean[0], *clean[2:]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("badbyte.txt", "line 3: this is not utf-8 text; if it is text at all, name its encoding with --encoding"),
        ("badbyte.jsonl", "line 2: this is not utf-8 text"),
        ("badtree.mrg", "line 2: the "),
    ],
)
def test_a_bad_record_has_an_output_entry(cli, name, message):
    status, out, err = cli("parse", FAULTS / name)
    assert status == 1
    assert [bool(line) for line in out.splitlines()] == [True, False, True]
    assert message in err


def test_a_bad_byte_in_running_text_fails_only_its_sentence(parse_to_records, save_file):
    first, second, third = parse_to_records(save_file("a.txt", b"It rains. The caf\xe9 is shut. We go."))
    assert first["tree"] and third["tree"]  # noqa: PT018
    assert second["text"] == "The caf\ufffd is shut."
    assert second["tree"] is None


@pytest.mark.parametrize(
    ("arguments", "count"), [(["utf16.txt"], 1), (["catbom.jsonl"], 2), (["catbom.tok", "--input-format", "tokens"], 2)]
)
def test_a_byte_order_mark_is_no_part_of_a_word(parse_to_records, monkeypatch, arguments, count):
    monkeypatch.chdir(FAULTS)
    words = [[token["text"] for token in sentence["tokens"]] for sentence in parse_to_records(*arguments)]
    assert words == [["It", "rains", "."]] * count


def test_each_file_of_a_directory_is_read_as_what_it_is(cli, parse_to_records, save_file, tmp_path):
    save_file("a.MRG", "(S (NN It) (VB rains))")
    save_file("b.conllu", build_conllu("It/2 rains/0"))
    save_file("c.jsonl.gz", gzip.compress(b'{"tokens": ["It", "rains"]}'))
    save_file("d.json", '{"text": "It rains"}')
    save_file("e.tsv", "name\ttext\nAda\tIt rains")
    save_file("f.htm", "<p>It <b>rains")
    save_file("g", "It rains")
    sentences = parse_to_records(tmp_path)
    assert [sentence["text"] for sentence in sentences] == ["It rains"] * 7
    assert [sentence["name"] for sentence in sentences] == [None] * 4 + ["Ada", None, None]
    assert cli("parse", tmp_path).err == ""


def test_xml_is_read_in_the_encoding_that_it_declares(parse_to_records, save_file):
    nodes = '<node cat="top" begin="0" end="1"><node pt="n" word="café" begin="0" end="1"/></node>'
    page = f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<alpino_ds>{nodes}</alpino_ds>'
    assert [sentence["text"] for sentence in parse_to_records(save_file("a.xml", page.encode("latin-1")))] == ["café"]


def test_a_stream_of_lines_is_read_lazily():
    lines = iter(["\ufeffIt rains\r\n", "We go\n"])
    assert next(PassageReader.from_text(lines, ReadOptions(input_format="tokens")).read_passages()).text == "It rains\n"
    assert list(lines) == ["We go\n"]


def test_a_given_format_overrides_the_suffix(parse_to_records, save_file):
    (sentence,) = parse_to_records(save_file("a.csv", "Yes,no"), "--input-format", "text")
    assert sentence["text"] == "Yes,no"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"%PDF-1.7\nIt rains.\n", "this is a PDF"),
        ("a.csv", b"%PDF-1.7\nIt rains.\n", "this is a PDF"),
        ("a.html", b"%PDF-1.7\nIt rains.\n", "this is a PDF"),
        ("a.jsonl", bytes(range(256)), "not utf-8 text"),
        ("a.txt", b"PK\3\4", "this is a ZIP archive"),
        ("a.zip", b"PK\3\4", "headspan reads no .zip files; unpack it first"),
        ("a.TEX", b"It rains.", "headspan reads no .tex files"),
        ("a.odt", b"PK\3\4", "save it as DOCX"),
        ("a.ods", b"PK\3\4", "can't be read as ODS"),
        ("a.docx", b"It rains.", "can't be read as DOCX"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "has a password"),
        ("a.json", b"[\n1,\n]", "this is not JSON"),
    ],
)
def test_a_file_of_another_kind_is_refused(cli, save_file, name, content, message):
    status, out, err = cli("parse", save_file(name, content))
    assert status == 1
    assert out == ""
    assert name in err
    assert message in err


def test_a_file_that_is_truncated_gives_its_complete_lines(cli, save_file):
    content = gzip.compress("".join(f"Line {number}\n" for number in range(500)).encode())
    status, out, err = cli("parse", save_file("a.gz", content[:-200]), "--input-format", "lines")
    assert status == 1
    assert 100 < len(out.splitlines()) < 500
    assert "a.gz: can't be read" in err


@pytest.mark.parametrize("kind", [kind for kind in RECORDS if kind not in ("html", "indented trees")])
def test_a_line_past_the_limit_fails_its_record(english_parser, save_file, monkeypatch, kind):
    monkeypatch.setattr(reading, "MAX_LINE_LENGTH", 100)
    monkeypatch.setattr(bracketed, "MAX_LINE_LENGTH", 100)
    header, write = RECORDS[kind]
    content = header + "".join(map(write, [["Hi"], ["a" * 101], ["Bye"]]))
    first, second, third = list_results(english_parser, save_file("a", content), kind)
    assert first[0] == (("Hi",))
    assert third[0] == (("Bye",))
    assert "characters, and the limit is 100" in second[2]


@pytest.mark.parametrize("kind", ["lines", "tokens", "jsonl"])
def test_the_words_of_a_huge_sentence_are_not_kept(save_file, monkeypatch, kind):
    monkeypatch.setattr(records, "MAX_RECORD_WORDS", 20)
    ((words, _, error, _),) = list_results(
        headspan.load(max_words=5), save_file("a", RECORDS[kind][1](["a"] * 21)), kind
    )
    assert words == ()
    assert "over 20 words, and the limit is 5" in error


def test_a_json_list_past_the_limit_is_refused(cli, save_file, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_JSON", 50)
    assert (
        "the limit for JSON is 50 characters" in cli("parse", save_file("a.json", json.dumps(SENTENCES, indent=1))).err
    )


@pytest.mark.parametrize(
    ("suffix", "part", "megabytes", "message"),
    [
        ("docx", b"<p/>", 51, "it unpacks to 51 MB, and the limit for DOCX is 50 MB"),
        ("xlsx", b"<c/>", 101, "it unpacks to over 100 times its size"),
        ("xlsx", b"text", 11, "a cell or paragraph is past the limit of 5 MB"),
    ],
)
def test_an_archive_past_a_limit_is_refused(cli, tmp_path, suffix, part, megabytes, message):
    with zipfile.ZipFile(file := tmp_path / f"a.{suffix}", "w", zipfile.ZIP_DEFLATED, compresslevel=6) as archive:
        archive.writestr("media/picture.png", b"<a>" + part * (megabytes * 250_000))
    assert message in cli("parse", file).err


def test_a_given_format_overrides_the_refusal_of_a_suffix(parse_to_records, save_file):
    assert parse_to_records(save_file("a.tex", "It rains."), "--input-format", "text")[0]["text"] == "It rains."


def test_system_files_in_a_directory_are_left_out(read_passages, save_file, tmp_path):
    (tmp_path / "__MACOSX").mkdir()
    for name in "desktop.ini", "Thumbs.db", "__MACOSX/a.txt", "a.txt":
        save_file(name, "It rains.")
    assert [passage.origin.file for passage in read_passages(tmp_path)] == [str(tmp_path / "a.txt")]


@pytest.mark.usefixtures("scripted_default_model")
def test_hashtags_are_not_taken_for_conllu_comments(cli):
    assert len(cli("search", "VP < VBN", FAULTS / "hashtags.txt", "--format", "jsonl").out.splitlines()) == 1
    assert not is_stored_conllu((FAULTS / "hashtags.txt").read_text() * 100)


@pytest.mark.parametrize(("stream", "arguments"), [("stdin", []), ("stdout", [FAULTS / "one.psd"])])
@pytest.mark.parametrize("command", [["search", "NP", "--count"], ["parse"]], ids=["search", "parse"])
def test_a_closed_standard_stream_gets_a_message(cli, monkeypatch, stream, arguments, command):
    with monkeypatch.context() as patch:
        patch.setattr(f"sys.{stream}", None)
        status, _, err = cli(*command, *arguments)
    assert status == 1
    assert "it is closed" in err
