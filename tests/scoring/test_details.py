"""Alignment, breakdowns and comparisons."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import Tree
from headspan.scoring import Score, load_parameters
from headspan.scoring.alignment import align_words
from headspan.scoring.significance import compare_systems
from headspan.scoring.units import find_units
from headspan.trees import AnnotatedSentence
from support import DATA, FEW_TREES, trees

GOLD = "(S (NP (N Salt) (, ,) (N oil) (, ,) (N rice)) (VP (V sell)) (. .))\n"
CATS = "(S (NP (N Cats)) (VP (V sleep)))\n"


@pytest.fixture
def run_json(cli, tmp_path):
    def run_command(command, texts, *options):
        for index, text in enumerate(texts):
            (tmp_path / str(index)).write_text(text, "utf-8")
        result = cli(*command.split(), *(tmp_path / str(index) for index in range(len(texts))), *options, "--json")
        return json.loads(result.out) if result.status == 0 else result.err

    return run_command


@given(trees(), st.sampled_from(["collins", "nk", "spmrl"]), st.booleans())
def test_a_tree_with_a_counted_bracket_scores_100_against_itself(tree, params, align):
    score = Score(load_parameters(params))
    score.add(AnnotatedSentence("in", 1, tree), tree, align=align)
    assert score.all.f1 == (100 if score.all.gold else 0)


def split_at(sequence, boundaries):
    return [sequence[start:end] for start, end in itertools.pairwise([0, *sorted(boundaries), len(sequence)])]


@given(st.sets(st.integers(1, 11)), st.sets(st.integers(1, 11)))
def test_units_and_groups_end_at_the_shared_boundaries(left, right):
    gold, test = split_at("thequickfxsy", left), split_at("thequickfxsy", right)
    expected = split_at("thequickfxsy", left & right)
    units = list(find_units([[part] for part in gold], [[part] for part in test]))
    for side, (parts, groups) in enumerate(zip((gold, test), align_words(gold, test), strict=True)):
        assert ["".join(parts[index] for index in unit[side]) for unit in units] == expected
        pairs = list(zip(parts, groups, strict=True))
        assert ["".join(part for part, group in pairs if group == index) for index in range(len(expected))] == expected


def test_aligned_scores(run_json):
    gold = "(S (NP (N tugboat)) (VP (V sank)) (. .))\n" + GOLD + CATS + CATS
    test = "(S (NP (N tug) (N boat)) (X (V sank) (N .)))\n" + f"(S {CATS} {CATS})"
    assert "--align" in run_json("score", [gold, test])
    result = run_json("score", [gold, test], "--align")
    assert [result[key] for key in ("sentences", "unparsed", "matched", "gold", "test")] == [3, 1, 8, 12, 10]
    assert result["words"] - result["correct_tags"] == 5
    assert result["problems"][0]["line"] == 2
    assert "gold lacks the text of test's tree 2" in run_json("score", [CATS + CATS, CATS + GOLD + CATS], "--align")


def format_flat_trees(*sentences):
    return "".join(f"(S {' '.join(f'(N {word})' for word in sentence.split())})\n" for sentence in sentences)


@pytest.mark.parametrize(
    ("gold", "test", "warnings"),
    [
        (["It rose by 10 percent", "It rose by 11 percent"], ["It rose by 11 percent"], {1: "not parsed"}),
        (["Yes", "We saw the long bridge", "End"], ["We saw teh long bridge", "End"], {1: "not parsed", 2: "spells"}),
        (["I did n't see Acme Corp. Ltd"], ["I didn't see Acme Corp.", "Ltd"], {}),
        (["One", "We left early", "Two"], ["One", "Nothing alike", "Two"], {2: "counts as not parsed"}),
    ],
)
def test_every_dropped_or_changed_aligned_sentence_is_reported(run_json, gold, test, warnings):
    problems = run_json("score", [format_flat_trees(*gold), format_flat_trees(*test)], "--align")["problems"]
    assert [problem["line"] for problem in problems] == list(warnings)
    assert all(warnings[problem["line"]] in problem["cause"] for problem in problems)


def test_unrelated_texts_get_no_aligned_score(run_json):
    assert "no test tree has" in run_json(
        "score", [format_flat_trees("We left", "It rained"), format_flat_trees("Cats sleep", "So do I")], "--align"
    )


def test_by_mark_counts_different_tokens_as_not_parsed(run_json):
    result = run_json(
        "score", [format_flat_trees("a b , cd"), format_flat_trees("ab , c d")], "--align", "--by-mark", "all"
    )
    assert result["by_mark"]["marks"][","]["f1"] == 0
    assert "by mark" in result["problems"][0]["cause"]


def test_function_tags_have_no_order_and_keep_equal_labels_equal(run_json):
    texts = ["(S (ADVP-DIR (N a)) (PP-LOC-CLR (N b)))", "(S (PRT-DIR (N a)) (PP-CLR-LOC (N b)))"]
    assert run_json("score", texts, "--keep-function-tags")["f1"] == 100


def test_a_parameter_file_with_comments_in_another_encoding(run_json, tmp_path):
    (tmp_path / "prm").write_text("DELETE_LABEL #\nDELETE_LABEL VP # à part\nEQ_LABEL X # # note", "latin-1")
    assert run_json("score", [CATS, CATS], "--params", tmp_path / "prm", "--encoding", "latin-1")["gold"] == 2


def test_breakdowns(run_json):
    test = CATS + GOLD.replace("(NP (N Salt) (, ,) (N oil)", "(X (X (N Salt) (, ,) (N oil))")
    result = run_json("score", [CATS + GOLD, test], "--by-label", "--by-length", "--by-mark", "english", "--worst", 5)
    labels = {row["label"]: (row["gold"], row["test"], row["recall"]) for row in result["by_label"]}
    assert labels == {"NP": (2, 1, 50), "S": (2, 2, 100), "VP": (2, 2, 100), "X": (0, 2, 0)}
    assert [(row["words"], row["sentences"], row["f1"]) for row in result["by_length"]] == [("1-10", 2, result["f1"])]
    assert [(row["line"], row["wrong_brackets"]) for row in result["worst"]] == [(2, 3)]
    comma, period = 200 * 2 / 9, 100
    assert result["by_mark"].pop("marks")[","] == {"matched": 2, "gold": 4, "test": 5, "f1": pytest.approx(comma)}
    expected = {"pooled": 200 * 3 / 11, "weighted": (4 * comma + period) / 5, "macro": (comma + period) / 2}
    assert result["by_mark"] == pytest.approx(expected)


def test_function_tags_count_only_on_request(run_json):
    texts = [CATS.replace("NP", "NP-SBJ-1").replace("VP", "VP-PRD"), CATS.replace("NP", "NP-SBJ=2")]
    assert [run_json("score", texts, *flags)["matched"] for flags in ([], ["--keep-function-tags"])] == [3, 2]


def test_the_least_probable_tree_is_the_one_with_an_error(run_json, get_trained_model):
    lines = FEW_TREES.splitlines()
    wrong = lines[0].replace("(NP (DT The) (JJ old)", "(DT The) (NP (JJ old)")
    result = run_json(
        "evaluate", ["\n".join([*lines, wrong, "(ZZ (N a))"])], "--model", get_trained_model(), "--least-probable", 1
    )
    assert [(row["line"], row["unknown_labels"]) for row in result["least_probable"]] == [(6, None), (7, "ZZ")]


def build_score(errors):
    gold, score = Tree.from_string(f"(TOP {CATS})"), Score(load_parameters())
    for line, count in enumerate(errors):
        score.add(
            AnnotatedSentence("in", line, gold),
            Tree.from_string(str(gold).replace("P (", "X (", count + 1).replace("TOX", "TOP")),
        )
    return score


def test_the_p_value_matches_an_exhaustive_permutation_test():
    first, second = [2, 1, 1, 2, 0, 1, 0, 2], [0, 0, 1, 1, 1, 0, 0, 0]
    gains = [left - right for left, right in zip(first, second, strict=True)]
    swaps = [abs(sum(signed)) for signed in itertools.product(*((gain, -gain) for gain in gains))]
    result = compare_systems(build_score(first), build_score(second), samples=4000)
    assert result.p_value == pytest.approx(sum(swap >= sum(gains) for swap in swaps) / len(swaps), abs=0.02)
    assert result.low < result.difference == pytest.approx(100 * sum(gains) / 24)
    assert result.high - result.low == pytest.approx(2 * 1.96 * 100 / 3 * (7.5 / 8 / 8) ** 0.5, rel=0.15)


def test_a_system_does_not_differ_from_itself(run_json):
    result = run_json("compare systems", [GOLD + CATS, *[GOLD + CATS.replace("NP", "X")] * 2], "--samples", 100)
    assert [result[key] for key in ("difference", "low", "high", "p_value")] == [0, 0, 0, 1]


def test_agreement_of_two_binarizations(run_json):
    inner = "(NP (@NP (N x) (N y)) (N z))"
    left, right = f"(S (@S (@S (N a) (N b)) (N c)) {inner})", f"(S (@S (N a) (@S (N b) (N c))) {inner})"
    result = run_json("compare binarizations", [left + CATS, right + CATS])
    assert [result[key] for key in ("f1", "spine_identity", "wide_spine_identity")] == [87.5, 80, 50]
    assert result["group_f1"] == pytest.approx(200 / 3)
    assert "0, line 1: this tree is not binary" in run_json("compare binarizations", [GOLD, GOLD])


def test_ccg_comparison_ignores_labels_and_type_raising(run_json):
    derivation = (DATA / "treebanks/native/ccg.auto").read_text()
    result = run_json("compare ccg", [CATS + "(S (NP (NNS Dogs)) (VP (VBP chase) (NP (PRP us))))", derivation])
    assert [result[key] for key in ("sentences", "trees", "recall", "precision")] == [1, 2, 100, 75]
