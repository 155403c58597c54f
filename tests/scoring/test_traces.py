import json

import pytest

from headspan.errors import UsageError
from headspan.scoring import score_files

GOLD = """\
(S (NP-SBJ-1 (PRP She)) (VP (VBD told) (NP-2 (PRP us)) (S (NP-SBJ (-NONE- *PRO*-2)) (VP (TO to) (VB go)))))
(NP (NP (NN rope)) (SBAR (WHNP-1 (-NONE- 0)) (S (NP (PRP we)) (VP (VBD cut) (NP (-NONE- *T*-1))))))
"""


@pytest.fixture
def save_pair(tmp_path):
    def save_files(test, gold=GOLD):
        (tmp_path / "gold.mrg").write_text(gold)
        (tmp_path / "test.mrg").write_text(test)
        return tmp_path / "gold.mrg", tmp_path / "test.mrg"

    return save_files


@pytest.mark.parametrize(
    ("old", "new", "empty", "antecedent"),
    [
        ("-1", "-8", (3, 3, 3), (3, 3, 3)),
        ("(NP-SBJ (-NONE-", "(ADVP (-NONE-", (3, 3, 3), (3, 3, 3)),
        ("NP-2", "NP-OBJ-2", (3, 3, 3), (3, 3, 3)),
        ("*PRO*-2", "*PRO*-1", (3, 3, 3), (2, 3, 3)),
        ("*PRO*-2", "*PRO*", (3, 3, 3), (2, 3, 3)),
        ("WHNP-1", "WHADVP-1", (3, 3, 3), (2, 3, 3)),
        ("*PRO*-2", "*-2", (2, 3, 3), (2, 3, 3)),
        ("(VBD cut) (NP (-NONE- *T*-1))", "(NP (-NONE- *T*-1)) (VBD cut)", (2, 3, 3), (2, 3, 3)),
        ("(WHNP-1 (-NONE- 0))", "(WHNP-1 (-NONE- 0)) (-NONE- 0)", (3, 3, 4), (3, 3, 4)),
        (GOLD.splitlines()[1], "", (1, 3, 1), (1, 3, 1)),
        ("(NN rope)", "(DT a) (JJ long) (NN net)", (1, 3, 1), (1, 3, 1)),
    ],
)
def test_an_item_is_its_kind_and_position_and_then_its_antecedent(save_pair, old, new, empty, antecedent):
    score = score_files(*save_pair(GOLD.replace(old, new)), traces=True).traces
    assert (score.empty, score.antecedent) == (empty, antecedent)


def test_the_command_adds_the_scores_only_on_request(cli, save_pair):
    files = save_pair(GOLD.replace("*PRO*-2", "*PRO*-1"))
    plain, result = (json.loads(cli("score", *files, "--json", *flags).out) for flags in ([], ["--traces"]))
    assert "empty_f1" not in plain
    assert result.items() >= plain.items()
    assert (result["empty_f1"], result["antecedent_f1"]) == (100, pytest.approx(66.67, abs=0.01))
    assert result["by_trace_kind"]["*PRO*"]["antecedent_f1"] == 0
    assert "Antecedent F1" in cli("score", *files, "--traces").out


def test_trees_without_traces_are_explained(cli, save_pair):
    plain, traced = "(S (VB Go))\n", "(S (NP (-NONE- *)) (VB Go))\n"
    with pytest.raises(UsageError, match="needs gold trees with empty elements"):
        score_files(*save_pair(traced, plain), traces=True)
    with pytest.raises(UsageError, match="--align"):
        score_files(*save_pair(GOLD), traces=True, align=True)
    warnings = cli("score", *save_pair(plain, traced), "--traces").err
    assert "only with --traces" in warnings
    assert "the gold trees have no indices" in warnings
