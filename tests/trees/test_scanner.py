"""The scanner, and the agreement of reading in blocks with reading line by line."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headspan.trees import TreeColumns, build_trees, formats
from headspan.trees.formats import bracketed, read_treebank
from headspan.trees.scanner import scan_brackets
from support import trees

RECORDS = ["(TOP (S (NN é) (VB b)))\n", "( (S\n    (NP (NN a))\n    (VB b)))\n", "(S (NN a)) (S (NN b))\n", "\n"]
RECORDS += ["# a comment\n", "<S ID=1>\n", "/* (S (NN hidden)) */\n"]
MALFORMED = [
    "(TOP (S (NN a))\n",
    "(TOP (S (NN a))))\n",
    "(TOP (S a (NN b)))\n",
    "(TOP (NN \udcff))\n",
    "(S (NN a)) # x\n",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(trees(), max_size=4))
def test_scanning_inverts_writing(kernel_mode, expected):
    scan = scan_brackets("".join(f"{tree}\n" for tree in expected))
    assert build_trees(scan.trees, "as-written") == expected
    assert scan.trees.sizes.tolist() == TreeColumns.from_trees(expected).sizes.tolist()
    assert [scan.get_text(row) for row in range(len(expected))] == list(map(str, expected))
    assert scan.lines.tolist() == list(range(len(expected)))


def read_rows(text):
    rows = []
    for batch in read_treebank((text[start : start + 7] for start in range(0, len(text), 7)), "file"):
        for row, tree in enumerate(build_trees(batch.trees, "as-written")):
            rows.append((batch.lines[row], "error" if row in batch.errors else str(tree)))
    return rows


@pytest.mark.parametrize("seed", range(20))
def test_blocks_give_what_lines_give(seed, monkeypatch):
    rng = random.Random(seed)
    records = rng.choices(RECORDS[: rng.randint(3, len(RECORDS))], k=30)
    text = "".join([*records, rng.choice(["", *MALFORMED]), RECORDS[0]]).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    in_one_block = read_rows(text)
    for module in formats, bracketed:
        monkeypatch.setattr(module, "BLOCK_SIZE", 50)
    in_small_blocks = read_rows(text)
    monkeypatch.setattr(bracketed, "_is_sound", lambda scan: False)
    assert in_one_block == in_small_blocks == read_rows(text)
    assert len(in_one_block) > 10
