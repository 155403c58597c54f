import json
import subprocess
import sys

import conllu
import pytest

from headspan import Sentence, read_trees
from support import FEW_TREES

TREE = FEW_TREES.splitlines()[0]
TEXT = "The old dog barks loudly at night ."
CONLLU = "# sent_id = s7\n1-2\tTheold\n" + "".join(
    f"{i}\t{w}" + "\t_" * 8 + "\n" for i, w in enumerate(TEXT.split(), 1)
)
INPUTS = {
    "tokens": (f" {TEXT}\t\n", 1),
    "trees": (f"\n{TREE}\n", 2),
    "jsonl": (json.dumps({"id": "s7", "tokens": TEXT.split()}) + "\n\n", "s7"),
    "conllu": (f"{CONLLU}8.1\tgap\n", "s7"),
}


@pytest.fixture
def parse(cli, get_trained_model, tmp_path):
    def run_parse(content, *options):
        (tmp_path / "in").write_text(content, "utf-8", newline="")
        return cli("parse", tmp_path / "in", "--model", get_trained_model(), "--input-format", "tokens", *options)

    return run_parse


@pytest.mark.parametrize("is_windows", [False, True])
@pytest.mark.parametrize("input_format", INPUTS)
def test_input_formats(parse, tmp_path, input_format, is_windows):
    content, name = INPUTS[input_format]
    content = "\ufeff" + content.replace("\n", "\r\n").rstrip() if is_windows else content
    record = json.loads(parse(content, "--input-format", input_format, "--format", "jsonl").out)
    assert record["file"] == str(tmp_path / "in")
    assert record["id"] == name
    assert record["tree"] == TREE
    assert {"label": "NP", "text": "The old dog", "parent": 0}.items() <= record["constituents"][1].items()
    assert record["constituents"][1]["head_word"] in TEXT.split()[:3]


def test_a_no_break_space_joins_tokens_with_one_warning(parse):
    status, out, err = parse("2\u00a01/2 cups\n" * 2)
    assert status == 0
    assert out.count(" 2\u00a01/2)") == 2
    assert err.count("is one token") == err.count("line 1") == 1


@pytest.mark.parametrize("input_format", ["trees", "jsonl", "conllu"])
def test_another_format_taken_for_tokens_gets_a_hint(parse, input_format):
    assert parse(INPUTS[input_format][0]).err.count(f"needs --input-format {input_format}") == 1


def test_lines_still_match_when_sentences_are_empty_or_too_long(parse):
    status, out, err = parse(f"{TEXT}\n\n{TEXT} {TEXT}\n{TEXT}\n", "--max-words", 10)
    assert status == 1
    assert out == f"{TREE}\n\n\n{TREE}\n"
    assert "in, line 3: the sentence has 16 words" in err


@pytest.mark.parametrize("output_format", ["jsonl", "conllu"])
@pytest.mark.parametrize("line", ["{oops", "[1]", '{"text": 1}', '{"tokens": "Hi"}', '{"tokens": ["\\ud800"]}'])
def test_a_bad_record_is_reported_and_the_rest_go_on(parse, line, output_format):
    status, out, err = parse(f"{line}\n{INPUTS['jsonl'][0]}", "--input-format", "jsonl", "--format", output_format)
    assert status == 1
    assert "in, line 1: " in err
    assert out.index("error") < out.index(TREE)


@pytest.mark.parametrize(
    ("content", "message"), [(TEXT, "line 1: this is not CoNLL-U"), (CONLLU * 2, "line 13: word 1")]
)
def test_bad_conllu(parse, content, message):
    status, _, err = parse(content, "--input-format", "conllu")
    assert status == 1
    assert message in err


def test_conllu_output_reads_back(parse, parser):
    tokens = ["The", "a\tb", "dog", "#", "."]
    out = parse(json.dumps({"tokens": tokens}), "--input-format", "jsonl", "--format", "conllu").out
    (sentence,) = conllu.parse(out)
    assert [token["form"] for token in sentence] == ["The", "a b", "dog", "#", "."]
    assert [token["head"] - 1 if token["head"] else None for token in sentence] == list(
        parser.parse_tokens(tokens).heads
    )


def test_conllu_output_needs_heads(cli, get_trained_model):
    status, out, err = cli(
        "parse", "--text", TEXT, "--model", get_trained_model("con"), "--input-format", "tokens", "--format", "conllu"
    )
    assert status == 1
    assert out == ""
    assert "trained as con finds none" in err


def test_evaluate_equals_parse_then_score(cli, get_trained_model, tmp_path):
    gold = tmp_path / "gold"
    gold.write_text(FEW_TREES.replace("ADVP", "X").replace("(. .)", "(NN .)"))
    cli("parse", gold, "--input-format", "trees", "--model", get_trained_model(), "-o", tmp_path / "test")
    result = json.loads(cli("evaluate", gold, "--model", get_trained_model(), "--json").out)
    assert result == json.loads(cli("score", gold, tmp_path / "test", "--json").out)
    assert result["sentences"] == 5
    assert result["gold"] - result["matched"] == 1
    assert result["words"] - result["correct_tags"] == 3


def test_pipes_carry_utf8_whatever_the_locale(get_trained_model):
    command = [sys.executable, "-m", "headspan", "parse", "--model", get_trained_model(), "--input-format", "tokens"]
    for _ in range(2):  # the first run may compile kernels, and say so
        result = subprocess.run(
            command, input="图书馆\n".encode(), capture_output=True, env={"PYTHONIOENCODING": "ascii"}
        )
    assert result.returncode == 0
    assert result.stderr == b""
    assert " 图书馆)" in result.stdout.decode()


def test_marked_brackets_carry_the_parsers_heads(parse, parser, cli, get_trained_model, tmp_path):
    parse(TEXT, "--mark-heads", "-o", tmp_path / "marked")
    (tree,) = read_trees(tmp_path / "marked")
    cli("heads", "mark", tmp_path / "marked", "--heads", "marked", "-o", tmp_path / "heads.conllu")
    (sentence,) = conllu.parse((tmp_path / "heads.conllu").read_text())
    parsed = parser.parse_tokens(TEXT.split())
    assert tree == parsed.tree
    assert [phrase.head_index for phrase in Sentence.from_tree(tree).constituents] == [
        phrase.head_index for phrase in parsed.constituents
    ]
    assert [token["head"] for token in sentence].index(0) == parsed.heads.index(None)
    assert "--mark-heads needs --format brackets" in parse(TEXT, "--mark-heads", "-o", tmp_path / "a.csv").err
    assert "--mark-heads needs heads" in parse(TEXT, "--mark-heads", "--model", get_trained_model("con")).err


def test_parses_in_jsonl_are_a_treebank_too(parse, cli, tmp_path):
    gold, lines = tmp_path / "gold", f"{TEXT}\n{TEXT} {TEXT}\n{TEXT}\n"
    gold.write_text(parse(lines).out)
    for name in "test.mrg", "test.jsonl":
        parse(lines, "--max-words", 10, "-o", tmp_path / name)
    scores = [json.loads(cli("score", gold, tmp_path / name, "--json").out) for name in ("test.mrg", "test.jsonl")]
    assert scores[0] == scores[1]
    assert scores[0]["precision"] == 100
    assert len(scores[0]["problems"]) == 1
    pictures = [cli("draw", tmp_path / "test.jsonl", *flags).out for flags in ([], ["--input-format", "jsonl"])]
    assert pictures[0] == pictures[1] != cli("draw", tmp_path / "test.mrg").out


@pytest.mark.parametrize("command", ["", "parse", "heads mark", "evalb"])
def test_the_short_flag_for_help(cli, command):
    assert cli(*command.split(), "-h").out == cli(*command.split(), "--help").out != ""


def test_a_flag_or_command_that_would_do_nothing_says_so(cli, few_trees, tmp_path):
    assert "marks no heads" in cli("convert", few_trees, "--mark-heads").err
    assert cli("binarize", few_trees, "--heads", "left", "--mark-heads", "-o", tmp_path / "binary").err == ""
    assert cli("convert", tmp_path / "binary", "--mark-heads").err == ""
    assert cli("binarize", tmp_path / "binary", "--heads", "left").err.count("binary, line 1: this tree is binar") == 1
