import json

import pytest
from hypothesis import given

from headspan import Corpus, HeadspanError, Sentence, Tree, write_corpus
from headspan.heads import rules
from headspan.scoring import Score, count_sentence, load_parameters, score_files
from headspan.trees import AnnotatedSentence, clean
from support import DATA, trees

DOG_TREE = "(S (NP (DT The) (NN dog)) (VP (VBD gave) (PRT (RP up))) (. .))"
CATS_TREE = "(S (NP (NNS Cats)) (VP (VBP sleep)))"


def count_brackets(gold, test, params="collins"):
    counts, warning = count_sentence(
        *(Tree.from_string(f"(TOP {tree})") for tree in (gold, test)), load_parameters(params)
    )
    assert warning is None
    return counts.matched, counts.gold, counts.test, counts.crossing


@pytest.fixture
def run_score(cli, tmp_path):
    def run_command(gold, test, *options):
        (tmp_path / "gold").write_text(gold)
        (tmp_path / "test").write_text(test)
        return cli("score", tmp_path / "gold", tmp_path / "test", *options)

    return run_command


@pytest.mark.parametrize(
    ("test", "params", "expected"),
    [
        (DOG_TREE.replace("PRT", "ADVP"), "collins", (4, 4, 4, 0)),
        (DOG_TREE.replace("PRT", "ADVP"), "spmrl", (3, 4, 4, 0)),
        (DOG_TREE.replace(")) (. .)", ") (. .))"), "collins", (4, 4, 4, 0)),
        (DOG_TREE.replace(")) (. .)", ") (. .))"), "spmrl", (3, 4, 4, 0)),
        (DOG_TREE.replace("(. .)", "(NN .)"), "collins", (4, 4, 4, 0)),
        (f"(S {DOG_TREE})", "nk", (4, 4, 5, 0)),
        ("(S (DT The) (NP (NN dog) (VBD gave)) (RP up) (. .))", "collins", (1, 4, 2, 1)),
        (DOG_TREE.replace(" (. .)", ""), "collins", (4, 4, 4, 0)),
    ],
)
def test_bracket_counts(test, params, expected):
    assert count_brackets(DOG_TREE, test, params) == expected


def test_quote_repair_keeps_a_quote_that_one_side_tags_as_a_word():
    gold, test = "(S (NP (NNS dogs)) ('' ') (NN food))", "(S (NP (NNS dogs) (POS ')) (NN food))"
    assert count_brackets(gold, test, "nk") == (1, 2, 2, 0)
    assert count_brackets(gold, test, "collins") == (2, 2, 2, 0)


@given(trees())
def test_a_tree_matches_itself(tree):
    counts, _ = count_sentence(tree, tree, load_parameters("spmrl"))
    assert counts.matched == counts.gold == counts.test == len(tree.phrases())


def test_a_deep_tree_scores_100_against_itself(cli):
    file = DATA / "treebanks/special/many-brackets.mrg"
    assert json.loads(cli("score", file, file, "--json").out)["f1"] == 100


@pytest.mark.parametrize("root", ["", "ROOT", "S1", "VROOT", "TOP"])
def test_roots_never_count(run_score, root):
    result = json.loads(run_score(f"({root} {CATS_TREE})", f"({root} {CATS_TREE.replace('VP', 'X')})", "--json").out)
    assert result["gold"] == 3
    assert result["matched"] == 2
    assert result["sentences"] == 1
    assert result["f1"] == result["precision"] == result["recall"] == pytest.approx(200 / 3)


def test_the_report_names_its_parameters(run_score):
    lines = [line.split() for line in run_score(DOG_TREE, DOG_TREE, "--params", "nk").out.splitlines()]
    assert lines[0][:2] == ["Parameters:", "nk"]
    assert lines[1] == ["F1", "100.00", "100.00"]


@pytest.mark.parametrize(
    "test",
    [
        f"{DOG_TREE}\n\n{DOG_TREE}\n",
        f"{DOG_TREE}\n\n(())\n\n{DOG_TREE}",
        f"{DOG_TREE}\n\n{DOG_TREE}\n\n\n",
        f"{DOG_TREE}(TOP ()){DOG_TREE}",
    ],
)
def test_an_unparsed_sentence_is_charged_and_reported(run_score, test):
    status, out, err = run_score(f"{DOG_TREE}\n{CATS_TREE}\n{DOG_TREE}\n", test, "--json")
    result = json.loads(out)
    assert status == 0
    assert result["matched"] == 8
    assert result["gold"] == 11
    assert result["test"] == 8
    assert result["sentences"] == 3
    assert "gold, line 2: this sentence was not parsed" in err


def test_blank_lines_between_trees_are_ignored(run_score):
    assert (
        json.loads(run_score(f"{DOG_TREE}\n{CATS_TREE}", f"\n{DOG_TREE}\n\n{CATS_TREE}\n\n", "--json").out)["f1"] == 100
    )


def test_a_wrong_tree_counts_though_a_word_differs_in_case(run_score):
    wrong = "(X (NNS cats) (X (VBP sleep)))"
    result = json.loads(run_score(f"{DOG_TREE}\n{CATS_TREE}", f"{DOG_TREE}\n{wrong}", "--json").out)
    assert result["matched"] == 4
    assert result["gold"] == 7
    assert result["test"] == 6
    assert "is scored, though" in result["problems"][0]["cause"]


@pytest.mark.parametrize("test_tree", ["(S (NP (NNS Rats)) (VP (VBP run)))", "(S (NP (NNS Cats)))"])
def test_a_tree_with_different_words_counts_as_not_parsed(run_score, test_tree):
    result = json.loads(run_score(f"{DOG_TREE}\n{CATS_TREE}", f"{DOG_TREE}\n{test_tree}", "--json").out)
    assert result["matched"] == 4
    assert result["gold"] == 7
    assert result["unparsed"] == result["other_words"] == 1
    assert [problem["line"] for problem in result["problems"]] == [2]


def test_files_with_different_sentences_are_rejected(run_score):
    status, out, err = run_score(DOG_TREE, CATS_TREE)
    assert status == 1
    assert out == ""
    assert "no test tree has its gold tree's words" in err


@pytest.mark.parametrize("placeholder", ["", "(())"])
def test_the_test_file_may_have_a_placeholder_for_a_gold_tree_without_words(run_score, placeholder):
    result = json.loads(
        run_score(
            f"(())\n{DOG_TREE}\n{CATS_TREE}\n{DOG_TREE}\n",
            f"{placeholder}\n{DOG_TREE}\n{CATS_TREE}\n{placeholder}\n",
            "--json",
        ).out
    )
    assert result["matched"] == 7
    assert result["sentences"] == 3
    assert result["unparsed"] == 1
    assert result["other_words"] == 0


@pytest.mark.parametrize("ending", ["", "\n\n"])
def test_misaligned_files_are_rejected(run_score, ending):
    status, out, err = run_score(f"{DOG_TREE}\n{CATS_TREE}\n{DOG_TREE}", f"{DOG_TREE}\n{DOG_TREE}{ending}")
    assert status == 1
    assert out == ""
    assert "gold has 3 trees" in err
    assert err.endswith("gold, line 2\n")


def test_a_parameter_file_may_have_a_bom_and_crlf(tmp_path):
    (tmp_path / "my.prm").write_bytes(b"\xef\xbb\xbfLABELED 0\r\n\r\n# note\r\nDELETE_LABEL\tVP")
    assert count_brackets(CATS_TREE, CATS_TREE.replace("NP", "X"), tmp_path / "my.prm") == (2, 2, 2, 0)


@pytest.mark.parametrize("line", ["DELETE X", "EQ_LABEL A", "CUTOFF_LEN many", "DELETE_LABEL A B"])
def test_an_invalid_parameter_line_is_rejected(tmp_path, line):
    (tmp_path / "my.prm").write_text(f"# first\n{line}\n")
    with pytest.raises(HeadspanError, match=r"my\.prm, line 2"):
        load_parameters(tmp_path / "my.prm")


def test_an_empty_parameter_file_is_rejected(tmp_path):
    (tmp_path / "my.prm").touch()
    with pytest.raises(HeadspanError, match="contains no parameters"):
        load_parameters(tmp_path / "my.prm")


def test_an_unknown_parameter_set_is_rejected():
    with pytest.raises(HeadspanError, match="collins, nk, spmrl"):
        load_parameters("colins")


@pytest.mark.parametrize("suffix", ["mrg", "json", "jsonl", "conllu", "parquet"])
def test_a_failed_sentence_keeps_its_slot_in_every_stored_format(cli, tmp_path, suffix):
    gold, test = tmp_path / "gold.mrg", tmp_path / f"test.{suffix}"
    gold.write_text(f"{CATS_TREE}\n{DOG_TREE}\n{CATS_TREE}\n")
    test_trees = (Tree.from_string(f"(TOP {tree})") for tree in (CATS_TREE, CATS_TREE.replace("NP", "X")))
    parsed = list(map(Sentence.from_tree, rules("collins").mark(test_trees)))
    failed = Sentence(("The", "dog", "gave", "up", "."), error="too long")
    write_corpus(Corpus.from_sentences([parsed[0], failed, parsed[1]]), test)
    score = score_files(gold, test)
    assert (score.all.matched, score.all.gold, score.all.test, score.all.unparsed) == (5, 10, 6, 1)
    assert [problem.line for problem in score.problems] == [2]


@pytest.mark.parametrize("side", ["gold", "test"])
def test_a_malformed_tree_is_an_error(run_score, side):
    texts = dict.fromkeys(["gold", "test"], f"{DOG_TREE}\n{CATS_TREE}\n") | {side: f"{DOG_TREE}\n(S (N a b))\n"}
    status, out, err = run_score(*texts.values())
    assert (status, out) == (1, "")
    assert f"{side}, line 2: " in err


def test_single_sentences_add_up_to_the_score_of_their_files(tmp_path):
    gold, test = [DOG_TREE, CATS_TREE, DOG_TREE], [DOG_TREE.replace("PRT", "X"), "(())", DOG_TREE.replace("dog", "Dog")]
    for name, lines in (("gold", gold), ("test", test)):
        (tmp_path / name).write_text("\n".join(lines))
    expected, actual = score_files(tmp_path / "gold", tmp_path / "test"), Score(load_parameters())
    for line, (gold_text, test_text) in enumerate(zip(gold, test, strict=True), 1):
        gold_tree, test_tree = (clean(Tree.from_string(text)) for text in (gold_text, test_text))
        actual.add(AnnotatedSentence(str(tmp_path / "gold"), line, gold_tree), test_tree)
        assert actual.sentences == expected.sentences[:line]
    assert actual == expected
