import csv
import json
from collections import Counter

import pytest

from headspan import Tree, read_trees
from headspan.search.complexity import COUNTS, MEASURES, Complexity
from headspan.trees import MAX_DEPTH
from support import DATA, EXAMPLES

TREES = DATA / "tregex/trees.mrg"
EXPECTED = list(csv.DictReader((DATA / "tregex/complexity.tsv").read_text().splitlines(), delimiter="\t"))


def measure_trees(*trees, rules="l2sca"):
    text = Complexity(rules)
    for tree in trees:
        text.add(tree)
    return text.to_dict()


@pytest.mark.parametrize("rules", ["l2sca", "paper"])
def test_the_nine_counts(rules):
    actual = [measure_trees(tree, rules=rules) for tree in read_trees(TREES, clean=False)]
    expected = [{name: int(row.get(f"{name}_{rules}", row[name])) for name in COUNTS} for row in EXPECTED]
    assert [{name: row[name] for name in COUNTS} for row in actual] == expected


@pytest.mark.parametrize(("rules", "clauses"), [("l2sca", 3056), ("paper", 2777)])
def test_the_clauses_of_masc(real_data_directory, rules, clauses):
    assert measure_trees(*read_trees(real_data_directory / "treebanks/en_masc/dev.mrg"), rules=rules)["C"] == clauses


def test_a_trees_own_heads_are_ignored():
    tree = Tree.from_string("(TOP (S (NP (PRP It)) (VP (MD may) (VP (VB rain)))))")
    assert measure_trees(tree.with_heads(lambda phrase: len(phrase.children) - 1))["C"] == 1


def test_the_shape_of_a_tree():
    actual = measure_trees(
        Tree.from_string("(S (NP (DT The) (JJ old) (NN dog)) (, ,) (VP (VBD bit) (NP (PRP me))) (. .))")
    )
    assert actual["depth"] == 3
    assert actual["yngve"] == (3 + 2 + 1 + 1 + 0) / 5
    assert actual["frazier"] == (2.5 + 0 + 0 + 1 + 1) / 5
    assert actual["dependency_distance"] == (2 + 1 + 1 + 1) / 4


def test_a_ratio_without_a_denominator_is_zero():
    assert measure_trees(Tree.from_string("(NP (NN Rain))"))["MLC"] == 0


def test_the_command_gives_a_row_for_each_file_and_a_total(cli):
    result = json.loads(cli("complexity", TREES, EXAMPLES / "dev.mrg", "--json").out)
    assert [row["S"] for row in result["rows"]] == [26, 8]
    assert result["total"] == measure_trees(*read_trees([TREES, EXAMPLES / "dev.mrg"]))


@pytest.mark.parametrize("rules", ["l2sca", "paper"])
@pytest.mark.parametrize("count", COUNTS)
def test_each_count_can_be_listed(cli, count, rules):
    hits = json.loads(cli("complexity", TREES, "--list", count, "--rules", rules, "--json").out)
    expected = {number: int(row.get(f"{count}_{rules}", row[count])) for number, row in enumerate(EXPECTED, 1)}
    assert Counter(hit["sentence"] for hit in hits) == Counter(expected)


@pytest.fixture
def essays(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,level,depth,essay\na,A2,1,Dogs bark. Cats sleep.\na,B1,2,It rains.\nb,B1,3,\n"
        "c,A2,4,We left. This sentence has far too many words.\n"
    )
    return tmp_path / "a.csv"


def select_columns(result, *columns):
    return [" ".join(row[column] for column in columns) for row in csv.DictReader(result.out.splitlines())]


@pytest.mark.usefixtures("scripted_default_model")
def test_each_row_of_a_table_keeps_its_position_and_its_columns(cli, essays):
    result = cli("complexity", essays, "--format", "csv")
    assert select_columns(result, "id", "input_depth", "S") == ["a 1 2", "a 2 1", "b 3 0", "c 4 2", "  5"]


@pytest.mark.usefixtures("scripted_default_model")
def test_rows_can_be_grouped(cli, essays):
    result = cli("complexity", essays, "--by", "level", "--format", "csv")
    assert select_columns(result, "level", "S") == ["A2 4", "B1 1", "total 5"]


@pytest.mark.usefixtures("scripted_default_model")
def test_a_failed_sentence_is_reported_and_counts_in_no_ratio(cli, essays):
    result = cli("complexity", essays, "--max-words", "4", "--format", "csv")
    assert select_columns(result, "S", "MLS", "failed")[-2:] == ["1 2.0 1", "4 2.0 1"]
    assert "a.csv, line 5" in result.err
    assert result.status == 1


def test_text_shows_every_measure(cli):
    assert set(MEASURES) <= set(cli("complexity", TREES).out.split())


@pytest.mark.parametrize("label", ["NP", "S", "VP", "SBAR"])
def test_the_deepest_tree(label):
    tree = Tree.from_string("(TOP " + f"({label} (NN x) " * (MAX_DEPTH - 2) + ")" * (MAX_DEPTH - 1))
    assert measure_trees(tree)["depth"] == MAX_DEPTH - 2
