"""What Tregex 4.5.10 answers."""

import json

import pytest

from headspan import Pattern, read_trees
from headspan.patterns import PatternError
from headspan.patterns.index import Index
from support import DATA

CASES = [json.loads(line) for line in (DATA / "tregex/cases.jsonl").read_text("utf-8").splitlines()]
VALID_CASES = [pytest.param(case, id=case["pattern"]) for case in CASES if "error" not in case]
TREES = list(read_trees(DATA / "tregex/trees.mrg", clean=False))


@pytest.mark.parametrize("case", VALID_CASES)
def test_counts_and_nodes(case, kernel_mode):
    pattern = Pattern(case["pattern"])
    actual = [(number, match.node.number) for number, tree in enumerate(TREES) for match in pattern.matches(tree)]
    assert len(actual) == case["count"]
    assert [list(node) for node in dict.fromkeys(actual)] == case["nodes"]
    assert [(number, match.node.number) for number, match in Index(TREES).search(pattern)] == actual


@pytest.mark.parametrize("case", VALID_CASES)
def test_the_drop_in(case, cli):
    assert cli("tregex", "-C", case["pattern"], DATA / "tregex/trees.mrg").out == f"{case['count']}\n"
    codes = cli("tregex", "-x", "-o", case["pattern"], DATA / "tregex/trees.mrg").out
    assert codes.split() == [f"{tree + 1}:{node + 1}" for tree, node in case["nodes"]]


@pytest.mark.parametrize("text", [case["pattern"] for case in CASES if "error" in case])
def test_malformed_patterns(text):
    with pytest.raises(PatternError):
        Pattern(text)
