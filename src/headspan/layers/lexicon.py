"""A lexicon: the values, such as lemmas, that each word form has in the training data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from headspan.trees import normalize_form

Lexicon = dict[str, str]
"""For each value, the keys of the forms that have it, joined by tabs. This form is small, and loads quickly."""

_SEPARATOR = "\t"
_MIN_FRACTION = 0.02  # of a form's occurrences; a rarer value is mostly a misspelling of another word


def to_key(form: str) -> str:
    """Return the spelling under which a lexicon lists `form`."""
    return normalize_form(form).lower()


def build_lexicon(pairs: Iterable[tuple[str, str]]) -> Lexicon:
    """Build the lexicon of the training words, which are `pairs` of a form and its value."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (form, value), count in Counter(pairs).items():
        counts[to_key(form)][value] += count
    return _group_entries(
        (key, value)
        for key, values in counts.items()
        for value, count in values.items()
        if count >= _MIN_FRACTION * values.total()
    )


def merge_lexicons(first: Lexicon, second: Lexicon) -> Lexicon:
    """Return the lexicon that has the entries of both."""
    return _group_entries([*iterate_entries(first), *iterate_entries(second)])


def iterate_entries(lexicon: Lexicon) -> Iterator[tuple[str, str]]:
    """Yield each (key, value)."""
    return ((key, value) for value, keys in lexicon.items() for key in keys.split(_SEPARATOR))


def index_by_key(lexicon: Lexicon) -> dict[str, tuple[str, ...]]:
    """Return the values of each key."""
    index: dict[str, tuple[str, ...]] = {}
    for key, value in iterate_entries(lexicon):
        index[key] = (*index.get(key, ()), value)
    return index


def _group_entries(entries: Iterable[tuple[str, str]]) -> Lexicon:
    keys_by_value = defaultdict(set)
    for key, value in entries:
        keys_by_value[value].add(key)
    return {value: _SEPARATOR.join(sorted(keys)) for value, keys in sorted(keys_by_value.items())}
