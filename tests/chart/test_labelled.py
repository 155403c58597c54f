"""The labelled chart against enumeration."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest

from headspan.chart.labelled import BOUNDARY, Candidates, find_best_labelled_trees

SYMBOL_COUNT = 4


def are_crossing(first, second):
    return first[0] < second[0] < first[1] < second[1] or second[0] < first[0] < second[1] < first[1]


def generate_sentence(generator, has_required):
    """Return word symbols, and candidates as (start, end, score, child symbol, parent symbol, is_required)."""
    length = generator.integers(1, 6)
    spans, required = list(combinations(range(length + 1), 2)), []
    for index in generator.permutation(len(spans))[: 2 * has_required]:
        if not any(are_crossing(spans[index], other) for other in required):
            required.append(spans[index])
    allowed = [span for span in spans if not any(are_crossing(span, other) for other in required)]
    chosen = required + [allowed[index] for index in generator.integers(len(allowed), size=generator.integers(9))]
    candidates = [
        (*span, generator.normal(), *generator.integers(1, SYMBOL_COUNT, 2), span in required)
        for span in sorted(chosen, key=lambda span: (span[1], -span[0]))
    ]
    return generator.integers(1, SYMBOL_COUNT, length), candidates


def enumerate_trees(words, candidates, transitions):
    """Return the score of each tree, by its candidates' indices in preorder."""
    scores, required = {}, {candidate[:2] for candidate in candidates if candidate[-1]}
    for flags in product([False, True], repeat=len(candidates)):
        tree = sorted(np.flatnonzero(flags).tolist(), key=lambda index: (candidates[index][0], -candidates[index][1]))
        spans = [candidates[index][:2] for index in tree]
        if required <= set(spans) and not any(a == b or are_crossing(a, b) for a, b in combinations(spans, 2)):
            symbols, score = dict(enumerate(words)), 0
            root = (0, len(words), 0, BOUNDARY, BOUNDARY, False)
            for start, end, own_score, symbol, parent, _ in [*(candidates[index] for index in tree[::-1]), root]:
                children = [BOUNDARY, *(symbols.pop(word) for word in range(start, end) if word in symbols), BOUNDARY]
                score += own_score + sum(transitions[parent, *pair] for pair in pairwise(children))
                symbols[start] = symbol
            scores[tuple(tree)] = score
    return scores


@pytest.mark.parametrize("k", [1, 4, 300])
@pytest.mark.parametrize("has_required", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_k_best_trees_equal_those_of_enumeration(seed, has_required, k):
    generator = np.random.default_rng(seed)
    transitions = generator.normal(size=(SYMBOL_COUNT,) * 3)
    sentences = [generate_sentence(generator, has_required) for _ in range(8)]
    rows = np.array([(index, *row) for index, (_, candidates) in enumerate(sentences) for row in candidates])
    batch = Candidates(rows[:, :3].astype(int), rows[:, 3].copy(), rows[:, 4:6].astype(int), rows[:, 6] > 0)
    words, lengths = np.concatenate([words for words, _ in sentences]), [len(words) for words, _ in sentences]
    trees = find_best_labelled_trees(batch, words, np.array(lengths), transitions, k)

    for index, sentence in enumerate(sentences):
        expected, first_candidate = enumerate_trees(*sentence, transitions), np.searchsorted(rows[:, 0], index)
        actual = {
            tuple(trees.phrases[trees.phrases[:, 0] == tree, 1] - first_candidate): trees.scores[tree]
            for tree in np.flatnonzero(trees.sentences == index)
        }
        assert list(actual.values()) == pytest.approx(sorted(expected.values(), reverse=True)[:k])
        assert actual == pytest.approx({tree: expected[tree] for tree in actual})
