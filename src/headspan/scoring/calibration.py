"""How well the confidences of phrases predict whether they are correct."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate

import numpy as np

from headspan.trees import Tree

_BIN_COUNT = 10


def iterate_scored_phrases(
    tree: Tree, tags: list[str], deleted: Collection[str]
) -> Iterator[tuple[Tree, tuple[str, int, int]]]:
    """Yield each phrase that is scored, with its bracket over the words whose gold `tags` are not `deleted`."""
    word_offsets = list(accumulate((tag not in deleted for tag in tags), initial=0))
    for node, start, end in tree.phrases():
        if node.label not in deleted and word_offsets[start] < word_offsets[end]:
            yield node, (node.label, word_offsets[start], word_offsets[end])


def compute_calibration_error(pairs: Iterable[tuple[Tree, Tree | None]], deleted: Collection[str] = ()) -> float:
    """Compute the expected calibration error of the brackets, in ten bins of equal width.

    Args:
        pairs: Each gold tree with the parse of its words, or with None if it has no parse.
        deleted: The labels of the phrases and the tags of the words that don't count.

    Returns:
        The mean difference between a bracket's confidence and the precision of its bin.
    """
    confidences, is_correct = list[float](), list[bool]()
    for gold, predicted in pairs:
        tags = gold.tags()
        gold_counts = Counter(bracket for _, bracket in iterate_scored_phrases(gold, tags, deleted))
        for phrase, bracket in iterate_scored_phrases(predicted, tags, deleted) if predicted else ():
            confidences.append(phrase.confidence or 0.0)
            is_correct.append(gold_counts[bracket] > 0)
            gold_counts[bracket] -= 1
    bins = np.minimum(np.multiply(confidences, _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, np.subtract(confidences, is_correct))).sum() / len(is_correct))
