import itertools

import numpy as np
import pytest
from hypothesis import given

from headspan.binarization import MODES, punctuation_arcs
from support import enumerate_trees, headed_trees, trees


def collect_allowed_cells(mask):
    return set(map(tuple, np.argwhere(mask).tolist()))


@given(trees(max_leaves=4).filter(lambda tree: len(tree.leaves()) <= 6))
def test_the_latent_forest_is_every_binary_tree_that_has_the_gold_phrases(tree):
    mask = collect_allowed_cells(MODES["con-latent"].target(tree).spans())
    for spans, _ in enumerate_trees(len(tree.leaves()), lexicalized=False):
        assert (spans <= mask) == (spans >= set(tree.chains()))


@pytest.mark.parametrize("style", ["plain", "aware"])
@given(tree=headed_trees())
def test_a_binarization_is_one_tree_of_the_latent_forest(style, tree):
    spans = collect_allowed_cells(MODES["con"].target(tree, style).spans())
    assert len(spans) == 2 * len(tree.leaves()) - 1
    assert set(tree.chains()) <= spans <= collect_allowed_cells(MODES["con-latent"].target(tree, style).spans())
    assert not any(a < c < b < d for (a, b), (c, d) in itertools.product(spans, spans))


@pytest.mark.parametrize("is_punctuation", list(itertools.product([False, True], repeat=4)))
def test_punctuation_governs_only_punctuation_and_every_bracketing_has_a_tree(is_punctuation):
    mask, left = collect_allowed_cells(punctuation_arcs(is_punctuation)), set()
    for spans, arcs in enumerate_trees(4, lexicalized=True):
        heads = {(i, j): word for i, j in spans for head, word in arcs if i < word <= j and not i < head <= j}
        is_valid = all(all(is_punctuation[i:j]) for (i, j), word in heads.items() if is_punctuation[word - 1])
        assert (arcs <= mask) == is_valid
        left |= {spans} if is_valid else set()
    assert len(left) == 5
