import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan import Tree
from headspan.columns import MISSING, Strings, to_offsets
from headspan.trees import TreeColumns, build_trees
from headspan.trees.writers import format_brackets, joining
from support import headed_trees

AS_WRITTEN = "( (S-TPC=2 (NP-SBJ-1 (-NONE- *T*-1)) (VP-HD (VB-X-HD a) (NP (N b) (N##x## c)))) (ID A,1))"


@pytest.fixture(params=[0, 1e9], ids=["compiled", "interpreted"], autouse=True, scope="module")
def _select_kernel_mode(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("headspan.kernels._InterpreterBudget.seconds", request.param)
        yield


@pytest.mark.parametrize("heads", [False, True])
@pytest.mark.parametrize("view", ["bare", "function-tags", "as-written"])
@given(trees=st.lists(st.none() | headed_trees(words=("a", "(", "x y", "é", "\n", "\0", "\udce9")), max_size=4))
def test_brackets_equal_those_of_tree_objects(trees, view, heads):
    columns = TreeColumns.from_trees([*trees, Tree.from_string(AS_WRITTEN), Tree("NN", word="a"), Tree("TOP")])
    expected = [tree.to_string(heads=heads) if tree else "" for tree in build_trees(columns, view)]
    assert format_brackets(columns, view, heads=heads) == expected


@pytest.mark.parametrize("trees", [[], [None, None]])
def test_brackets_without_any_node(trees):
    assert format_brackets(TreeColumns.from_trees(trees), heads=True) == [""] * len(trees)


@pytest.mark.parametrize("max_gathered_bytes", [0, 1000])
def test_join_rows_equals_joining_strings(monkeypatch, max_gathered_bytes):
    monkeypatch.setattr(joining, "_MAX_GATHERED_BYTES", max_gathered_bytes)
    words = Strings.from_values(["\u72ac", None, "", "caf\udce9\U0001f600", "a"])
    columns = [words, "=", np.array([0, 10, MISSING, 2**63 - 1, 99]), "/", np.array([1, 0, 3, MISSING, 3])]
    assert joining.join_items(columns, to_offsets([0, 3, 0, 2, 0]), ", ") == [
        "",
        "\u72ac=0/1, =10/0, =/3",
        "",
        f"caf\udce9\U0001f600={2**63 - 1}/, a=99/3",
        "",
    ]
