"""The labelled chart: the exact k best treebank trees over a few candidate phrases.

A tree is any set of candidates that don't cross, with at most one for each span. Its score is the sum of the
candidates' scores and of `transitions[parent, previous child, child]` over the children of the root and of each phrase.
So a phrase may have any number of children, and nothing is binarized.

An *item* is a word, a candidate or the root. Within a parent P, the two deduction rules are

    EXTEND     prefix[c] = inside[c] + max over b that ends where c starts of (prefix[b] + transitions[P, b, c])
    COMPLETE   inside[P] = score[P] + max over c that ends where P ends of (prefix[c] + transitions[P, c, BOUNDARY])

Each entry is a sorted list of k scores. A *state* is `item * k + rank`, an index into such lists.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.chart.arrays import Floats, Indices
from headspan.kernels.compiler import inline_kernel, inner_kernel, kernel

BOUNDARY = 0
"""The symbol before a first child and after a last one. As a parent, it is the root."""

_NONE = -1
_START, _END, _SYMBOL, _CANDIDATE = range(4)  # the columns of an item


class Candidates(NamedTuple):
    """The phrases from which trees are built, sorted by sentence, then by end, and then by descending start.

    Attributes:
        spans: Rows of (sentence, start, end), [candidate, 3].
        scores: [candidate].
        symbols: Rows of (symbol as a child, symbol as a parent), [candidate, 2]. They differ for a unary chain.
        is_required: Whether every tree has a phrase over the span, [candidate]. No candidate may cross such a span.
    """

    spans: Indices
    scores: Floats
    symbols: Indices
    is_required: NDArray[np.bool_]


class LabelledTrees(NamedTuple):
    """The trees of a batch, sorted by sentence and then by descending score.

    Attributes:
        sentences: The sentence of each tree, [tree].
        scores: [tree].
        phrases: Rows of (tree, candidate) in preorder, [phrase, 2].
    """

    sentences: Indices
    scores: Floats
    phrases: Indices


def find_best_labelled_trees(
    candidates: Candidates, word_symbols: Indices, lengths: Indices, transitions: Floats, k: int = 1
) -> LabelledTrees:
    """Find the `k` trees with the highest scores for each sentence, or all of its trees if it has fewer.

    No bounds are checked. A sentence's first tree does not depend on `k`, or on the rest of the batch.

    Args:
        candidates: The possible phrases.
        word_symbols: The symbol of each word of all sentences, [word].
        lengths: Word counts, [batch].
        transitions: Finite scores, [parent, previous child, child].
        k: The number of trees for each sentence.

    Returns:
        The trees.
    """
    scores, phrases = np.empty((len(lengths), k)), np.empty((2 * len(word_symbols) * k, 2), np.int64)
    phrase_count = _decode_batch(*candidates, word_symbols, lengths, transitions, scores, phrases)
    exists = scores > -np.inf
    return LabelledTrees(exists.nonzero()[0], scores[exists], phrases[:phrase_count])


@kernel
def _decode_batch(
    spans: Indices,
    scores: Floats,
    symbols: Indices,
    is_required: NDArray[np.bool_],
    word_symbols: Indices,
    lengths: Indices,
    transitions: Floats,
    tree_scores: Floats,
    phrases: Indices,
) -> int:
    """Write `tree_scores[sentence, rank]`, with -inf where there is no tree, and `phrases`. Return their count."""
    k, last, first_word, tree_count, phrase_count = tree_scores.shape[1], 0, 0, 0, 0
    for sentence in range(len(lengths)):
        n, first = lengths[sentence], last
        while last < len(spans) and spans[last, 0] == sentence:
            last += 1
        items, offsets, max_widths = _list_items(spans, symbols, is_required, first, last, word_symbols, first_word, n)
        inside, child_offsets, children = _fill_chart(items, offsets, max_widths, scores, symbols, transitions, k)
        first_word, stack = first_word + n, np.empty(n + 1, np.int64)
        for rank in range(k):
            stack[0], depth = (len(items) - 1) * k + rank, 1
            tree_scores[sentence, rank] = inside[stack[0]]
            if inside[stack[0]] == -np.inf:
                continue
            while depth:
                depth -= 1
                state = stack[depth]
                if items[state // k, _CANDIDATE] != _NONE:
                    phrases[phrase_count, 0], phrases[phrase_count, 1] = tree_count, items[state // k, _CANDIDATE]
                    phrase_count += 1
                for index in range(child_offsets[state], child_offsets[state + 1]):
                    stack[depth] = children[index]
                    depth += 1
            tree_count += 1
    return phrase_count


@inner_kernel
def _list_items(
    spans: Indices,
    symbols: Indices,
    is_required: NDArray[np.bool_],
    first: int,
    last: int,
    word_symbols: Indices,
    first_word: int,
    n: int,
) -> tuple[Indices, Indices, Indices]:
    """List the items of the sentence that has the candidates from `first` to `last`, and `n` words from `first_word`.

    Returns:
        The items, children before their parents, [item, 4]. The index of the first item that ends at each fencepost,
        [n + 2]. The maximum width of each item's parent, which keeps a parent from omitting a required phrase, [item].
    """
    items, offsets = np.empty((n + last - first + 1, 4), np.int64), np.empty(n + 2, np.int64)
    item, candidate = 0, first
    for end in range(1, n + 1):
        offsets[end] = item
        items[item, _START], items[item, _END] = end - 1, end
        items[item, _SYMBOL], items[item, _CANDIDATE] = word_symbols[first_word + end - 1], _NONE
        item += 1
        while candidate < last and spans[candidate, 2] == end:
            items[item, _START], items[item, _END] = spans[candidate, 1], end
            items[item, _SYMBOL], items[item, _CANDIDATE] = symbols[candidate, 0], candidate
            item, candidate = item + 1, candidate + 1
    offsets[n + 1] = item
    items[item, _START], items[item, _END], items[item, _SYMBOL], items[item, _CANDIDATE] = 0, n, BOUNDARY, _NONE

    max_widths = np.empty(len(items), np.int64)
    for item in range(len(items)):
        max_widths[item], candidate = n + 1, items[item, _CANDIDATE]
        if candidate != _NONE and is_required[candidate]:
            start, end = items[item, _START], items[item, _END]
            for other in range(offsets[start + 1], item):
                if _can_contain(items, item, other):
                    max_widths[other] = min(max_widths[other], end - start)
    return items, offsets, max_widths


@inner_kernel
def _fill_chart(
    items: Indices,
    offsets: Indices,
    max_widths: Indices,
    scores: Floats,
    symbols: Indices,
    transitions: Floats,
    k: int,
) -> tuple[Floats, Indices, Indices]:
    """Return each state's inside score, and its child states from right to left, as offsets into one array."""
    root, total_width = len(items) - 1, 0
    for item in range(len(items)):
        total_width += items[item, _END] - items[item, _START]
    inside, child_offsets = np.empty(len(items) * k), np.empty(len(items) * k + 1, np.int64)
    children, child_count = np.empty(total_width * k, np.int64), 0
    # A prefix links to the prefix before it, and to its own last child. The root's rows hold the list being merged.
    prefixes, links, merged = np.empty(len(items) * k), np.empty((len(items) * k, 2), np.int64), root * k

    for item in range(len(items)):
        start, end, candidate = items[item, _START], items[item, _END], items[item, _CANDIDATE]
        if candidate == _NONE and item != root:
            for state in range(item * k, item * k + k):
                inside[state], child_offsets[state] = -np.inf if state > item * k else 0.0, child_count
            continue
        parent, width = (BOUNDARY, end + 1) if item == root else (symbols[candidate, 1], end - start)

        for child in range(offsets[start + 1], item + 1):  # the item itself stands for the boundary after its children
            for state in range(child * k, child * k + k):
                prefixes[state] = -np.inf
            if child < item and not ((item == root or _can_contain(items, item, child)) and width <= max_widths[child]):
                continue
            position, symbol = (items[child, _START], items[child, _SYMBOL]) if child < item else (end, BOUNDARY)
            for state in range(merged, merged + k):
                prefixes[state] = -np.inf
            if position == start:
                _insert_score(prefixes, links, merged, k, transitions[parent, BOUNDARY, symbol], _NONE, _NONE)
            else:
                for previous in range(offsets[position], min(offsets[position + 1], item)):
                    transition = transitions[parent, items[previous, _SYMBOL], symbol]
                    for state in range(previous * k, previous * k + k):
                        if not _insert_score(prefixes, links, merged, k, prefixes[state] + transition, state, _NONE):
                            break
            for before in range(merged, merged + k if child < item else merged):  # EXTEND
                for state in range(child * k, child * k + k):
                    score = prefixes[before] + inside[state]
                    if not _insert_score(prefixes, links, child * k, k, score, links[before, 0], state):
                        break

        for rank in range(k):  # COMPLETE
            inside[item * k + rank] = prefixes[merged + rank] + (0.0 if item == root else scores[candidate])
            child_offsets[item * k + rank] = child_count
            state = links[merged + rank, 0] if prefixes[merged + rank] > -np.inf else _NONE
            while state != _NONE:
                children[child_count], state = links[state, 1], links[state, 0]
                child_count += 1
    child_offsets[-1] = child_count
    return inside, child_offsets, children


@inline_kernel
def _can_contain(items: Indices, phrase: int, item: int) -> bool:
    """Return whether `item`, which precedes `phrase` and ends inside it, is a word or a narrower phrase within it."""
    start = items[phrase, _START]
    is_same_span = items[item, _START] == start and items[item, _END] == items[phrase, _END]
    return bool(items[item, _START] >= start and (items[item, _CANDIDATE] == _NONE or not is_same_span))


@inline_kernel
def _insert_score(scores: Floats, links: Indices, first: int, k: int, score: float, previous: int, child: int) -> bool:
    """Insert `score` with its two links into the sorted list of `k` from `first`. Return whether it was high enough."""
    index = first + k - 1
    if not score > scores[index]:
        return False
    while index > first and score > scores[index - 1]:
        scores[index], links[index, 0], links[index, 1] = scores[index - 1], links[index - 1, 0], links[index - 1, 1]
        index -= 1
    scores[index], links[index, 0], links[index, 1] = score, previous, child
    return True
