"""Two trees of one sentence, with the brackets that differ highlighted."""

from collections import Counter
from itertools import zip_longest

from headspan.drawing.nodes import Figure
from headspan.errors import UsageError
from headspan.trees import Tree, get_category, normalize_form
from headspan.trees.labels import with_function_tags

_Bracket = tuple[int, int, str, bool]
"""The start, end and label of a node, and whether it is a preterminal."""


def differences(first: Tree, second: Tree, *, function_tags: bool = False) -> tuple[Figure, Figure]:
    """Find the phrases and tags in which two trees of one sentence differ. Heads are ignored.

    Args:
        first: A clean tree.
        second: A clean tree over the same words.
        function_tags: Whether labels that differ only in function tags count as different.

    Returns:
        A figure for each tree, whose `differing` nodes are those that the other tree lacks.

    Raises:
        UsageError: If the trees have different words.
    """
    for number, words in enumerate(zip_longest(first.leaves(), second.leaves(), fillvalue=""), 1):
        if normalize_form(words[0]) != normalize_form(words[1]):
            first_word, second_word = (repr(word) if word else "missing" for word in words)
            raise UsageError(
                f"the trees have different words: word {number} is {first_word} in one, and {second_word} in the other"
            )
    first_brackets, second_brackets = _collect_brackets(first, function_tags), _collect_brackets(second, function_tags)
    return Figure(first, differing=_find_unmatched(first_brackets, second_brackets)), Figure(
        second, differing=_find_unmatched(second_brackets, first_brackets)
    )


def _collect_brackets(tree: Tree, function_tags: bool) -> dict[int, _Bracket]:
    normalize_label = with_function_tags if function_tags else get_category
    spans = list(enumerate(tree.spans()))[tree.is_wrapper :]
    return {
        index: (start, end, normalize_label(node.full_label), node.is_preterminal)
        for index, (node, start, end) in spans
    }


def _find_unmatched(brackets: dict[int, _Bracket], others: dict[int, _Bracket]) -> frozenset[int]:
    """Return the indices of the `brackets` missing from `others`. Duplicates are matched one to one."""
    remaining_counts, unmatched = Counter(others.values()), set()
    for index, bracket in brackets.items():
        remaining_counts[bracket] -= 1
        if remaining_counts[bracket] < 0:
            unmatched.add(index)
    return frozenset(unmatched)
