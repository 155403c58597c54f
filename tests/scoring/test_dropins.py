import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import Tree
from headspan.scoring import alignment
from headspan.scoring.brackets import FlatTrees
from headspan.scoring.dropins import lines as line_reader
from headspan.scoring.dropins.lines import parse_line, read_line_batches
from headspan.scoring.dropins.reports import EvalbReport, create_rows
from support import trees

DOG_TREE = "(TOP (S (NP-SBJ (DT The) (NN dog)) (VP (VBD gave) (PRT (RP up))) (. .)))\n"
CATS_TREE = "(TOP (S (NP (NNS Cats)) (VP (VBP sleep))))\n"


@pytest.fixture
def run_scorer(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(command, gold, test, *flags):
        for name, text in (("gold", gold), ("test", test)):
            (tmp_path / name).write_text(text, "utf-8", newline="")
        result = cli(command, "gold", "test", *flags)
        assert sorted(file.name for file in tmp_path.iterdir()) == ["gold", "test"]
        return result

    return run_command


def get_rows(result):
    return json.loads(result.out)["rows"]


@given(trees())
def test_a_line_parses_to_the_nodes_of_its_tree(tree):
    line, nodes = parse_line(str(tree)), [node for node, _, _ in tree.spans()]
    assert line.labels == [node.label for node in nodes]
    assert line.words == [node.word for node in nodes]
    assert line.sizes == [len(node.spans()) for node in nodes]


@pytest.mark.parametrize("space", ["  ", "\t", " \t "])
def test_white_space_changes_nothing(space):
    spaced = DOG_TREE.replace(" ", space).replace(")", f"{space})")
    assert parse_line(spaced) == parse_line(DOG_TREE)


@pytest.mark.parametrize("word", ["sentence", "sentense", "sentences"])
def test_similar_sentences_are_compared_a_few_times_each(monkeypatch, word):
    compared, is_similar = [], alignment._is_similar
    monkeypatch.setattr(alignment, "_is_similar", lambda *pair: compared.append(pair) or is_similar(*pair))
    gold = [*(["this", "is", "sentence", f"{number:04}"] for number in range(1000)), ["one", "end"], ["last"]]
    test = [*(["thus", "is", word, f"{number:04}"] for number in range(1000)), ["far", "off"], ["last"]]
    sides = ([Tree("S", [Tree("N", word=form) for form in forms]) for forms in side] for side in (gold, test))
    [(gold_offsets, _)] = alignment.align_sentences(*([FlatTrees.from_trees(side).words] for side in sides))
    assert (gold_offsets[0], gold_offsets[-1]) == (0, len(gold))
    assert np.all(np.diff(gold_offsets) > 0)
    assert len(compared) < 20_000


def parse_or_get_error(text):
    try:
        return tuple(parse_line(text))
    except ValueError as error:
        return str(error)


@given(st.text("() ab\t", max_size=30))
def test_any_line_is_parsed_or_rejected(text):
    line = parse_or_get_error(text)
    assert isinstance(line, str) or len(line[0]) == text.count("(") == text.count(")")


FRAGMENTS = ["(S ", "(", "( ", "(TOP", ")", " )", "(N a)", "(N a)", "( N a)", "(N\xa0 é)", "a", "\t", "\n"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join), st.sampled_from(["{}", "(S {})", "( {} )"]))
def test_the_scanner_reads_only_the_lines_on_which_it_agrees(tmp_path_factory, text, template):
    file, text = tmp_path_factory.getbasetemp() / "lines", f"{DOG_TREE}{template.format(text)}\n{CATS_TREE}"
    file.write_text(text, "utf-8")
    actual = []
    for batch in read_line_batches(file, "utf-8"):
        for index, error in enumerate(batch.errors.to_list()):
            tree = batch.trees[index : index + 1]
            actual.append(error or (tree.labels.to_list(), tree.words.to_list(), tree.sizes.tolist()))
    assert actual == list(map(parse_or_get_error, text.split("\n")[:-1]))


@pytest.mark.parametrize("command", ["evalb", "evalb-spmrl", "jp-evalb"])
def test_the_report_does_not_depend_on_the_block_length(run_scorer, monkeypatch, command):
    gold = (DOG_TREE + CATS_TREE) * 1500
    test = (DOG_TREE.replace("(NP-SBJ", "(X") + CATS_TREE.replace("(NP", "(NP-SBJ-1")) * 1500
    expected = run_scorer(command, gold + "\n" * 70_000, test, "--json")
    monkeypatch.setattr(line_reader, "_BLOCK_LENGTH", 1)
    assert run_scorer(command, gold + "\n" * 70_000, test, "--json") == expected
    assert [row[4] - row[3] for row in get_rows(expected)] == [1, 0] * 1500


@pytest.mark.parametrize("command", ["evalb", "evalb-spmrl", "jp-evalb"])
@pytest.mark.parametrize(
    ("word", "message"), [("\0", "this is not utf-8 text"), ("w" * 10_000_000, "the limit is")], ids=["null", "long"]
)
def test_an_unreadable_line_is_an_error(run_scorer, command, word, message):
    status, out, err = run_scorer(command, CATS_TREE * 200, f"{CATS_TREE * 150}(N {word})\n{CATS_TREE * 49}")
    assert (status, out) == (1, "")
    assert "test, line 151: " in err
    assert message in err


@pytest.mark.parametrize("first_id", [1, 9998, 120_034])
def test_rows_have_the_format_of_evalb_whatever_their_widths(first_id):
    rows, report = create_rows(first_id, np.array([0, 7, 12_345], np.int32)), EvalbReport(40)
    for name, values in {
        "matched": [0, 2, 999],
        "gold": [0, 3, 1001],
        "test": [0, 8, 999],
        "words": [0, 7, 12_345],
    }.items():
        rows[name] = values
    report.add_rows(rows)
    assert report.format_rows().splitlines() == [
        f"{first_id:4}    0    0    0.00   0.00     0      0    0      0      0     0     0.00",
        f"{first_id + 1:4}    7    0   66.67  25.00     2      3    8      0      7     0     0.00",
        f"{first_id + 2:4}  12345    0   99.80 100.00   999    1001  999      0   12345     0     0.00",
    ]


def test_the_report_has_a_row_and_two_summaries(run_scorer):
    lines = run_scorer("evalb", DOG_TREE, DOG_TREE.replace("(VP", "(X"), "-p", "collins").out.splitlines()
    assert lines[3] == "   1    5    0   75.00  75.00     3      4    4      0      4     4   100.00"
    assert lines.count("Bracketing FMeasure       =  75.00") == 2


@pytest.mark.parametrize("command", ["evalb", "evalb-spmrl", "jp-evalb"])
def test_a_bom_crlf_and_trailing_blank_lines_change_nothing(run_scorer, command):
    expected = run_scorer(command, DOG_TREE + CATS_TREE, DOG_TREE + CATS_TREE, "--json")
    assert (
        run_scorer(
            command,
            "\ufeff" + (DOG_TREE + CATS_TREE).replace("\n", "\r\n") + "\r\n",
            (DOG_TREE + CATS_TREE).rstrip(),
            "--json",
        )
        == expected
    )
    assert run_scorer(command, f"{DOG_TREE}{CATS_TREE}\n \n", f"{DOG_TREE}{CATS_TREE}\n", "--json") == expected


@pytest.mark.parametrize(("flags", "cutoff"), [("-c 3 -p spmrl", 70), ("-p spmrl -c3", 3)])
def test_a_later_flag_overrides_an_earlier(run_scorer, flags, cutoff):
    assert (
        json.loads(run_scorer("evalb", DOG_TREE, DOG_TREE, *flags.split(), "--json").out)["cutoff"]["max_len"] == cutoff
    )


def test_one_error_more_than_the_limit_is_tolerated(run_scorer):
    assert run_scorer("evalb", DOG_TREE * 2, CATS_TREE * 2, "-e", 1).status == 0
    status, out, err = run_scorer("evalb", DOG_TREE * 3, CATS_TREE * 3, "-e", 1)
    assert status == 1
    assert len(out.splitlines()) == 5
    assert "test, line 3: gold has 5 words" in err


def test_a_malformed_line_is_an_error_row(run_scorer):
    result = run_scorer("evalb", DOG_TREE + CATS_TREE, DOG_TREE[:-2] + "\n" + CATS_TREE, "--json")
    assert [row[2] for row in get_rows(result)] == [1, 0]
    assert "test, line 1: a bracket is never closed" in result.err


def test_sentences_have_no_size_limit(run_scorer):
    line = "(TOP " + f"(X (N {'w' * 500}) " * 1500 + ")" * 1501
    for command in "evalb", "evalb-spmrl", "jp-evalb":
        assert json.loads(run_scorer(command, line, line, "--json").out)["all"]["f1"] == 100


@pytest.mark.parametrize(
    ("command", "gold", "test", "flags", "expected", "warning"),
    [
        ("evalb", "( (X (N a)))", "( (Y (N a)))", [], [[1, 1, 0, 1, 2, 2, 0, 1, 1]], "a root"),
        (
            "evalb-spmrl",
            "(X (N a))",
            "(X (N a) (N b))",
            [],
            [[1, 1, 0, *[0] * 6], [1, 1, 0, 0, 1, 1, 0, 1, 1]],
            "again",
        ),
        ("evalb-spmrl", CATS_TREE, "\n", ["-X", "-p", "spmrl"], [[1, 2, 3, 0, 23, 0, 0, 2, 0]], "-X charges"),
        ("jp-evalb", "(X (X (N a)))", "(X (X (N a)))", [], [[1, 1, 0, 1, 2, 2, 0, 1, 1]], "only once"),
    ],
)
def test_a_quirk_is_kept_with_a_warning(run_scorer, command, gold, test, flags, expected, warning):
    result = run_scorer(command, gold, test, *flags, "--json")
    assert get_rows(result) == expected
    assert warning in result.err


def test_jp_evalb_aligns_even_at_the_end_of_a_file(run_scorer):
    gold = CATS_TREE + "(TOP (S (NP (N tugboat)) (VP (V sank))) (S (N Why)))"
    test = CATS_TREE + "(TOP (S (NP (N tug) (N boat)) (VP (V sank))))\n(TOP (S (N Why)))"
    assert [row[3:6] for row in get_rows(run_scorer("jp-evalb", gold, test, "--json"))] == [[3, 3, 3], [4, 4, 4]]
    assert [row[3:6] for row in get_rows(run_scorer("jp-evalb", DOG_TREE + CATS_TREE, DOG_TREE + "\n", "--json"))] == [
        [4, 4, 4],
        [0, 3, 0],
    ]
    assert "continues at sentence 2" in run_scorer("jp-evalb", gold, CATS_TREE).err
