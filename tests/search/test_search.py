import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from headspan import Sentence, Tree, read_corpus
from headspan.patterns import regexes
from headspan.trees import MAX_DEPTH
from scripted_model import SCRIPTED_COMMAND
from support import DATA, EXAMPLES

pytestmark = pytest.mark.usefixtures("scripted_default_model")

TREES = """\
( (S (NP-SBJ-1 (DT The) (NN net)) (VP (VBD was) (VP (VBN mended) (NP (-NONE- *-1)))) (. .)))
( (S (NP-SBJ (PRP We)) (VP (VBD sold) (NP (DT the) (NN fish) (NN net))) (. .)))
"""
ESSAYS = 'id,level,verb,essay\na,A2,x,"The net was mended. It  was\nsold."\nb,B1,y,\nc,A2,=z,Dogs bark.\n'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mrg").write_text(TREES)
    (tmp_path / "essays.csv").write_text(ESSAYS)
    return tmp_path


def parse_rows(result):
    return list(csv.DictReader(io.StringIO(result.out)))


def run_search(*arguments, stdin):
    command = [*SCRIPTED_COMMAND, "search", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=300)


def format_stored_parses(*confidences):
    phrases = (Tree("NP", [Tree("NN", word="rain")], confidence=value, functions=("SBJ",)) for value in confidences)
    return "".join(f"{Sentence.from_tree(Tree('TOP', [phrase])).to_json()}\n" for phrase in phrases)


def test_matches_are_shown_in_their_sentences(cli):
    assert cli("search", "NP < DT", "a.mrg").out.splitlines() == [
        "a.mrg, sentence 1: [The net] was mended .",
        "a.mrg, sentence 2: We sold [the fish net] .",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["NP"], 3),
        (["NP < NN"], 3),
        (["NP < NN", "--distinct"], 2),
        (["NP-SBJ", "--keep-function-tags"], 2),
        (["NP-SBJ", "--as-written"], 1),
        (["NP < -NONE-", "--as-written"], 1),
        (["passive"], 1),
        (["subject"], 2),
        (["VP <# VBD"], 2),
        (["VP <# VBD", "--heads", "right"], 0),
    ],
)
def test_counts(cli, arguments, expected):
    assert cli("search", *arguments, "a.mrg", "--count") == (0, f"{expected}\n", "")


def test_the_counts_are_those_of_tregex(cli):
    cases = [json.loads(line) for line in (DATA / "tregex/cases.jsonl").read_text("utf-8").splitlines()]
    results = [
        cli("search", "--as-written", "--count", "--", case["pattern"], DATA / "tregex/trees.mrg") for case in cases
    ]
    assert [result.out for result in results] == ["" if case.get("error") else f"{case['count']}\n" for case in cases]


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("NP-SBJ", "--keep-function-tags"),
        ("/SBJ/", "--keep-function-tags"),
        ("ROOT < S", "_ROOT_"),
        ("NP < -NONE-", "--as-written"),
        ("pasive", "'passive'"),
    ],
)
def test_a_pattern_that_cannot_find_what_it_means_gets_a_hint(cli, pattern, hint):
    result = cli("search", pattern, "a.mrg", "--count")
    assert result.out == "0\n"
    assert hint in result.err


def test_counts_by_the_words_of_a_named_node(cli):
    def counts(*flags):
        rows = parse_rows(cli("search", "NP < DT=article", "a.mrg", "--by", "article", "--format", "csv", *flags))
        return {row["article"]: int(row["matches"]) for row in rows}

    assert counts() == {"The": 1, "the": 1}
    assert counts("--lowercase") == {"the": 2}


def test_counts_by_file_keep_a_file_without_matches(cli, working_directory):
    (working_directory / "b.mrg.gz").write_bytes(gzip.compress(b"(TOP (UH Hi))"))
    (working_directory / "c.txt").touch()
    result = cli("search", "passive", "a.mrg", "b.mrg.gz", "c.txt", "--by", "file", "--format", "csv")
    assert result.out.splitlines() == [
        "file,matches,sentences,words,per_1000_words,failed",
        "a.mrg,1,2,9,111.1111,0",
        "b.mrg.gz,0,1,1,0.0,0",
        "c.txt,0,0,0,,0",
    ]


def test_counts_by_a_column(cli):
    rows = parse_rows(cli("search", "passive", "essays.csv", "--by", "level", "--format", "csv"))
    assert {row["level"]: row["matches"] for row in rows} == {"A2": "2", "B1": "0"}


def test_a_table_has_the_named_nodes_and_the_inputs_columns(cli):
    first, second = parse_rows(cli("search", "passive", "essays.csv", "--format", "csv"))
    assert second["before"] == "It was"
    assert second["match"] == "sold"
    assert second["after"] == "."
    assert first["verb"] == "mended"
    assert first["input_verb"] == "x"
    assert first["agent"] == ""
    assert first["id"] == "a"
    assert 0.5 < float(first["confidence"]) <= 1


def test_a_node_may_have_the_name_of_a_column(cli):
    row = parse_rows(cli("search", "VP < VBN=label", "a.mrg", "--format", "csv"))[0]
    assert row["label"] == "VP"
    assert row["node_label"] == "mended"


def test_offsets_point_into_the_file(cli, working_directory):
    text = "Café!\r\n\r\nThe old\r\nferry sank."
    (working_directory / "a.txt").write_bytes(text.encode())
    hit = json.loads(cli("search", "NP < JJ=adjective", "a.txt", "--format", "jsonl").out)
    adjective = hit["named"]["adjective"]
    assert text[hit["start_char"] : hit["end_char"]] == hit["text"] == "The old\r\nferry"
    assert text[adjective["start_char"] : adjective["end_char"]] == "old"


@pytest.mark.parametrize("suffix", ["jsonl", "json"])
@pytest.mark.parametrize("command", [["search", "passive"], ["search", "NP", "--by", "id"], ["complexity"]])
def test_stored_parses_give_what_their_source_gives(cli, command, suffix):
    cli("parse", "essays.csv", "-o", f"parses.{suffix}")
    expected = cli(*command, "essays.csv", "--format", "csv")
    assert cli(*command, f"parses.{suffix}", "--format", "csv") == expected


def test_the_trees_that_conllu_stores_are_not_parsed_anew(cli, working_directory):
    row = "1\tDogs\t_\tX\tODD\t_\t0\troot\t_\t_\n\n"
    (working_directory / "a.conllu").write_text(f"# tree = (TOP (XP (ODD Dogs)))\n{row}# error = too long\n{row}")
    result = cli("search", "XP < ODD", "a.conllu", "--count")
    assert result.out == "1\n"
    assert "a.conllu, line 4: too long" in result.err


def test_low_confidence_matches_can_be_left_out(cli, working_directory):
    (working_directory / "a.jsonl").write_text(format_stored_parses(0.95, 0.5, 0.9))
    assert cli("search", "NP", "a.jsonl", "--count", "--min-confidence", "0.9").out == "2\n"
    assert cli("search", "NP-SBJ", "a.jsonl", "--count", "--keep-function-tags").out == "3\n"


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("out.txt", "[The net] was"),
        ("out.mrg", "(NP (DT The) (NN net))\n"),
        ("out.html", "<mark>The net</mark>"),
        ("out.svg", "DT=article"),
        ("out.tex", "{NP}, draw"),
        ("out.tsv", "\tThe net\t"),
        ("out.json", '[\n{"file": "a.mrg"'),
    ],
)
def test_the_format_goes_by_the_suffix(cli, working_directory, file, expected):
    cli("search", "NP < DT=article", "a.mrg", "-o", file, "--limit", "1")
    assert expected in (working_directory / file).read_text()
    assert "fish" not in (working_directory / file).read_text()


def test_words_stay_text(cli, working_directory):
    (working_directory / "a.mrg").write_text("(TOP (NP (NN =1+1) (NN \x1b[2J)))")
    cli("search", "NP", "a.mrg", "-o", "out.xlsx")
    assert "f" not in {cell.data_type for row in load_workbook("out.xlsx").active for cell in row}
    assert parse_rows(cli("search", "NP", "a.mrg", "--format", "csv"))[0]["match"].startswith("'=1+1")
    assert "\x1b" not in cli("search", "NP", "a.mrg").out


def test_trees_are_known_whatever_the_suffix(cli, working_directory):
    (working_directory / "a.txt").write_text(f"# a comment\n{TREES}")
    (working_directory / "b.txt").write_text("((door opens)) (See (Smith 2001) for more.)")
    (working_directory / "c.jsonl").write_text('{"tree": "(S (XP (NN cold) (NN rain)))"}')
    (working_directory / "d.txt").write_text("( (sentence (sn (np Ana)) (grup.verb (vm canta))))")
    assert cli("search", "NP-SBJ", "a.txt", "--keep-function-tags", "--count").out == "2\n"
    assert cli("search", "Smith", "b.txt", "--count").out == "1\n"
    assert cli("search", "XP", "c.jsonl", "--count").out == "1\n"
    assert cli("search", "sn", "d.txt", "--count").out == "1\n"


@pytest.mark.parametrize(
    "file", sorted([*DATA.glob("treebanks/native/*"), *DATA.glob("treebanks/same/*")]), ids=lambda file: file.name
)
def test_every_kind_of_treebank_is_read_and_not_parsed(cli, working_directory, file):
    (working_directory / "trees").write_bytes(file.read_bytes())
    assert cli("search", "_ROOT_", "trees", "--format", "brackets").out == cli("convert", file).out


def test_a_malformed_tree_costs_only_itself(cli, working_directory):
    (working_directory / "a.mrg").write_text(f"(TOP (NP two bare words))\n{TREES}")
    result = cli("search", "PRP", "a.mrg")
    assert result.out == "a.mrg, sentence 3: [We] sold the fish net .\n"
    assert "a.mrg, line 1" in result.err
    assert result.status == 1


@pytest.mark.parametrize(
    ("content", "count"),
    [(TREES, 3), (format_stored_parses(1, 1), 2), ("Dogs bark.", 1)],
    ids=["trees", "parses", "text"],
)
def test_standard_input(content, count):
    assert int(run_search("NP", "--count", stdin=content.encode()).stdout) == count


def test_damaged_standard_input():
    assert b"standard input, line 3" in run_search("NP", stdin=TREES.encode() + b"(NP (NN caf\xe9))").stderr


def test_a_users_own_patterns(cli, working_directory):
    (working_directory / "mine.toml").write_text('[compound]\npattern = "NP < (NN $+ NN)"\ndescription = "Two nouns"\n')
    assert cli("search", "compound", "a.mrg", "--patterns", "mine.toml", "--count").out == "1\n"
    assert "Two nouns" in cli("search", "--list-patterns", "--patterns", "mine.toml").out
    assert cli("search", "--list-patterns", "wh-question").out == "@SBARQ < /^WH/=wh\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.mrg", b"(S (NN a)", "bad.mrg, line 1"),
        ("bad.docx", b"no archive", "bad.docx"),
        ("bad.txt", b"caf\xe9", "bad.txt, line 1"),
        ("bad.jsonl", json.dumps(json.loads(format_stored_parses(1)) | {"text": None}).encode(), "wrong type"),
        ("bad.jsonl", format_stored_parses("high").encode(), "wrong type"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_what_fails_is_reported_and_does_not_stop_the_rest(cli, working_directory, name, content, message):
    (working_directory / name).write_bytes(content)
    result = cli("search", "NP", name, "a.mrg", "--by", "file", "--format", "csv")
    assert [(row["matches"], row["failed"]) for row in parse_rows(result)] == [("0", "1"), ("3", "0")]
    assert message in result.err
    assert result.status == 1


def test_a_bad_line_of_stored_parses_costs_only_itself(cli, working_directory):
    (working_directory / "bad.jsonl").write_text(format_stored_parses(1) + "{")
    result = cli("search", "NP", "bad.jsonl", "a.mrg", "--by", "file", "--format", "csv")
    assert [(row["matches"], row["failed"]) for row in parse_rows(result)] == [("1", "1"), ("3", "0")]
    assert "bad.jsonl, line 2" in result.err
    assert result.status == 1


def test_indented_parses_are_read_and_not_parsed_anew(cli, working_directory):
    (working_directory / "a.json").write_text(json.dumps([json.loads(format_stored_parses(0.25))], indent=2))
    assert json.loads(cli("search", "NP", "a.json", "--format", "jsonl").out)["confidence"] == 0.25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["NP <", "a.mrg"], "at character 5"),
        (["NP", "a.mrg", "--by", "level"], "no column or named node 'level'"),
        (["NP", "a.mrg", "--count", "--limit", "1"], "cut a count short"),
        (["NP", "a.mrg", "--count", "--format", "svg"], "can't be written as svg"),
        (["NP", "a.mrg", "--min-confidence", "0.5"], "no confidences"),
        (["NP", "a.mrg", "--model", "en-base"], "trees already"),
        (["NP", "a.mrg", "-o", "a.mrg"], "among the input"),
        (["NP", "a.mrg", "-o", "out.pdf"], "no .pdf"),
        (["a.mrg"], "pattern comes first"),
        (["__ " + ": __ " * 20 + "<< nothing", "a.mrg"], "a.mrg, sentence 1: the pattern was stopped"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(cli, arguments, message):
    result = cli("search", *arguments)
    assert result.status == 1
    assert message in result.err


def test_a_runaway_regular_expression_leaves_an_old_output_alone(cli, working_directory, monkeypatch):
    monkeypatch.setattr(regexes, "TIMEOUT_SECONDS", 0.02)
    (working_directory / "a.mrg").write_text(f"(TOP (NN a))\n(TOP (NN {'a' * 80}!))")
    (working_directory / "out.csv").write_text("old")
    assert "a.mrg, sentence 2: the regular expression" in cli("search", "/^(a|aa)+$/", "a.mrg", "-o", "out.csv").err
    assert (working_directory / "out.csv").read_text() == "old"


@pytest.mark.parametrize("output_format", ["text", "brackets", "jsonl", "csv", "pretty", "html", "latex"])
def test_the_deepest_tree(cli, working_directory, output_format):
    (working_directory / "a.mrg").write_text(
        "(TOP (S " + "(NP " * (MAX_DEPTH - 3) + "(NN bottom)" + ")" * (MAX_DEPTH - 1)
    )
    assert "bottom" in cli("search", "S <<# bottom", "a.mrg", "--format", output_format).out


@pytest.mark.parametrize("command", [["search", "NP"], ["search", "NP", "--by", "file"], ["complexity"]])
def test_memory_does_not_grow_with_the_corpus(cli, working_directory, command, monkeypatch):
    monkeypatch.setattr("headspan.kernels._InterpreterBudget.seconds", 0)  # or Numba might load during a measurement
    monkeypatch.setattr("headspan.trees.formats.BLOCK_SIZE", 10_000)
    monkeypatch.setattr("headspan.trees.formats.bracketed.BLOCK_SIZE", 10_000)
    monkeypatch.setattr("headspan.formats.corpus_reader._MIN_BATCH_NODES", 1)
    monkeypatch.setattr("headspan.files.reading._CHUNK_SIZE", 4096)

    def measure_peak(copies):
        (working_directory / "a.mrg").write_text((EXAMPLES / "train.mrg").read_text() * copies)
        tracemalloc.start()
        assert cli(*command, "a.mrg", "-o", "out.csv", "--threads", "1").status == 0
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert cli(*command, "a.mrg", "-o", "out.csv").status == 0
    assert measure_peak(60) < 1.5 * measure_peak(15)


def test_a_small_treebank_is_searched_without_numba_or_a_model():
    script = "import sys; from headspan.cli import main\ntry: main(['search', 'NP', 'a.mrg', '--count'])\n"
    script += "finally: print(*{'arro3', 'numba', 'onnxruntime', 'torch'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split() == ["3"]


@pytest.mark.parametrize("pattern", ["NP < DT=determiner", "SBARQ"])
def test_parquet_has_the_table_of_matches(cli, pattern):
    assert cli("search", pattern, "a.mrg", "-o", "matches.parquet").status == 0
    assert pq.read_table("matches.parquet").equals(pa.table(read_corpus("a.mrg").search(pattern).to_arrow()))


def test_parquet_has_the_table_of_counts(cli):
    cli("search", "NP", "a.mrg", "--by", "match", "-o", "counts.parquet")
    assert pq.read_table("counts.parquet").to_pydict() == {
        "match": ["The net", "We", "the fish net"],
        "matches": [1] * 3,
    }
    assert "needs a file" in cli("search", "NP", "a.mrg", "--format", "parquet").err
