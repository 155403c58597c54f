"""Scores of trees with crossing branches."""

import json
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import kernels
from headspan.scoring import score_files

DISCONTINUOUS = "(ROOT (S (VP (PP (PROAV 0=Damit)) (VVPP 2=gerechnet)) (VAFIN 1=hat) (PIS 3=niemand)))"
CONTINUOUS = "(ROOT (S (VP (PP (PROAV 0=Damit))) (VAFIN 1=hat) (VVPP 2=gerechnet) (PIS 3=niemand)))"
LOOSE_PUNCTUATION = "(ROOT (S (NP (N 0=salt) (N 2=oil)) (V 3=sell)) ($, 1=,) ($. 4=.))"


@pytest.fixture
def run_score(cli, tmp_path):
    def run_command(gold, test, *options):
        for name, text in (("gold", gold), ("test", test)):
            (tmp_path / name).write_text(f"{text}\n")
        result = cli("score", tmp_path / "gold", tmp_path / "test", *options, "--json")
        return json.loads(result.out), result.err

    return run_command


def test_brackets_with_different_positions_do_not_match(run_score):
    result, err = run_score(DISCONTINUOUS, CONTINUOUS)
    assert round(result["f1"], 2) == 66.67
    assert "gold has discontinuous brackets (1 in all)" in err
    assert "test has discontinuous brackets (1 in all)" in run_score(CONTINUOUS, DISCONTINUOUS)[1]


def test_the_order_of_children_does_not_matter(run_score):
    reordered = "(ROOT (S (PIS 3=niemand) (VAFIN 1=hat) (VP (VVPP 2=gerechnet) (PP (PROAV 0=Damit)))))"
    result, err = run_score(DISCONTINUOUS, reordered)
    assert (result["f1"], result["tag_accuracy"], err) == (100, 100, "")


def test_punctuation_below_the_root_is_no_gap(run_score):
    parse = "(TOP (S (NP (N salt) ($, ,) (N oil)) (V sell)) ($. .))"
    result, err = run_score(LOOSE_PUNCTUATION, parse, "--params", "spmrl")
    assert (result["f1"], result["words"], err) == (100, 5, "")


def test_attached_punctuation_is_a_gap_unless_it_is_deleted(run_score):
    gold, parse = "(ROOT (S (NP (N 0=salt) (N 2=oil)) (, 1=,) (V 3=sell)))", "(S (NP (N salt) (, ,) (N oil)) (V sell))"
    assert [run_score(gold, parse, "--params", name)[0]["matched"] for name in ("spmrl", "collins")] == [1, 2]
    by_mark = run_score(gold, parse, "--by-mark", ",")[0]["by_mark"]["marks"][","]
    assert (by_mark["matched"], by_mark["gold"], by_mark["test"]) == (1, 1, 2)


def test_aligned_sentences_keep_their_gaps(run_score):
    gold = f"(ROOT (X (N 0=Nun)))\n{DISCONTINUOUS}"
    test = "(ROOT (X (N 0=Nun)) (S (VP (PP (A 1=Da) (B 2=mit)) (VVPP 4=gerechnet)) (VAFIN 3=hat) (PIS 5=niemand)))"
    result, _ = run_score(gold, test, "--align")
    assert (result["sentences"], result["matched"], result["f1"]) == (1, 4, 100)


@pytest.mark.parametrize("params", ["collins", "spmrl"])
def test_evaluate_agrees_with_score(cli, tmp_path, get_trained_model, params):
    gold, parses = tmp_path / "gold.discbracket", tmp_path / "parses.mrg"
    gold.write_text(f"{DISCONTINUOUS}\n{LOOSE_PUNCTUATION}\n")
    assert cli("parse", gold, "--model", get_trained_model(), "-o", parses).status == 0
    options = "--params", params, "--by-label", "--by-mark", "all", "--json"
    evaluated = cli("evaluate", gold, "--model", get_trained_model(), *options)
    assert evaluated == cli("score", gold, parses, *options)
    assert "gold has discontinuous brackets (1 in all)" in evaluated.err


@st.composite
def draw_tree(draw, tags):
    """Draw a tree in discbracket notation, and the label and the word positions of each of its phrases."""
    nodes, phrases = [(f"({tag} {position}=w{position})", {position}) for position, tag in enumerate(tags)], []
    for _ in range(draw(st.integers(1, 6))):
        indices, label = draw(st.sets(st.integers(0, len(nodes) - 1), min_size=1)), draw(st.sampled_from("AB"))
        children = [nodes.pop(index) for index in sorted(indices, reverse=True)]
        positions = set().union(*(positions for _, positions in children))
        nodes.append((f"({label} {' '.join(text for text, _ in children)})", positions))
        phrases.append((label, frozenset(position for position in positions if tags[position] != ",")))
    return f"(ROOT {' '.join(text for text, _ in nodes)})\n", [phrase for phrase in phrases if phrase[1]]


@pytest.mark.parametrize("interpreter_seconds", [math.inf, 0], ids=["interpreted", "compiled"])
@given(
    data=st.data(), sentences=st.lists(st.lists(st.sampled_from("NN,"), min_size=1, max_size=7), min_size=1, max_size=3)
)
def test_counts_follow_the_definition_on_sets(tmp_path_factory, interpreter_seconds, data, sentences):
    gold, test = ([data.draw(draw_tree(tags)) for tags in sentences] for _ in range(2))
    files = [tmp_path_factory.getbasetemp() / f"{name}.discbracket" for name in ("gold", "test")]
    for file, side in zip(files, (gold, test), strict=True):
        file.write_text("".join(text for text, _ in side))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels._InterpreterBudget, "seconds", interpreter_seconds)
        score = score_files(*files)
    for sentence, (_, gold_phrases), (_, test_phrases) in zip(score.sentences, gold, test, strict=True):
        counts = sentence.counts
        assert (counts.gold, counts.test) == (len(gold_phrases), len(test_phrases))
        assert counts.matched == (Counter(gold_phrases) & Counter(test_phrases)).total()
        assert counts.crossing == sum(
            any(left & right and left - right and right - left for _, left in gold_phrases) for _, right in test_phrases
        )
