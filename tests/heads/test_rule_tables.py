import pytest

import headspan
from headspan import HeadspanError, Tree, heads


@pytest.mark.parametrize(
    ("table", "local_tree", "head"),
    [
        ("collins", "NP DT NN", 1),
        ("collins", "NP NN CC NN", 0),
        ("collins", "NP NN , NN CC NN", 2),
        ("collins", "NP NN , CC NN", 3),
        ("collins", "PP IN IN NP", 1),
        ("collins", "VP VP VBZ", 1),  # rank goes by the list, and not by position
        ("collins", "FRAG NP CC NP .", 3),
        ("modcollins", "FRAG NP CC NP .", 0),
        ("modcollins", "FRAG -LRB- . ,", 2),
        ("collins", "@NP-SBJ-1 NP=2 PP-LOC", 0),
        ("collins", "S @VP NP", 1),
        ("chinese", "IP NP ADVP PU", 1),
        ("negra", "-- PP NP", 0),
    ],
)
def test_the_bundled_rules(table, local_tree, head):
    parent, *children = local_tree.split()
    finder = headspan.heads.rules(table)
    assert finder.head_child(parent, children) == head
    assert finder.notes() == []


def test_a_parent_without_a_rule_gets_the_fallback_and_is_counted():
    finder = heads.rules("collins")
    tree = Tree.from_string("(NP (NML (JJ a) (NN b) (, ,)) (NML (JJ c) (NN d) (, ,)) (REF (CD 1)))")
    (marked,) = finder.mark([tree])
    assert [child.head_child for child in marked.children] == [1, 1, 0]
    assert finder.fallbacks == {"NML": 2}
    assert finder.notes()[0].startswith("2 phrases (NML 2): no rule in collins, so its fallback, right not")


def test_a_custom_table_with_a_byte_order_mark_and_crlf(tmp_path):
    text = "\ufeff# mine\r\n\r\nA|B\tright any # x\r\nA left edge  \r\n%conjunctions and\r\n"
    (tmp_path / "mine.txt").write_bytes(text.encode())
    finder = headspan.head_finder(tmp_path / "mine.txt")
    cases = {"A x # y": 1, "A y z": 0, "B y z": 1, "B y and x": 0, "C y z": 0}
    assert {case: finder.head_child(case[0], case.split()[1:]) for case in cases} == cases
    assert finder.notes() == [f"1 phrase (C 1): no rule in {tmp_path / 'mine.txt'}, so its fallback, left edge"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("NP", "needs a parent, then left or right"),
        ("NP up any NN", "needs a parent, then left or right"),
        ("NP left NN NNS", "one of rank, any, not, edge"),
        ("NP left rank", "rank needs labels"),
        ("NP left edge NN", "edge takes no labels"),
        ("VP left any VB", "can never apply"),
        ("%shift CC", "no setting %shift"),
    ],
)
def test_a_malformed_table(cli, few_trees, tmp_path, line, message):
    (tmp_path / "rules").write_text(f"VP left edge\n\n{line}\n")
    status, out, err = cli("heads", "mark", few_trees, "--heads", tmp_path / "rules")
    assert status == 1
    assert out == ""
    assert "rules, line 3: " in err
    assert message in err


def test_missing_and_empty_sources_are_rejected(tmp_path):
    (tmp_path / "empty").write_text("# nothing\n")
    with pytest.raises(HeadspanError, match="is empty"):
        headspan.head_finder(tmp_path / "empty")
    for open_source in (headspan.head_finder, heads.rules):
        with pytest.raises(HeadspanError, match=r"colins: no such file.*collins, french"):
            open_source("colins")
