"""Counting a pattern's matches by file, by column, or by the words and labels of their nodes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headspan.columns import Int32Array
from headspan.corpus import Corpus, Hit, Matches
from headspan.errors import UsageError, check_choice
from headspan.patterns import Pattern, as_pattern
from headspan.patterns.search_space import HeadSource
from headspan.search.groups import RunSums, get_key, sum_groups, sum_runs
from headspan.trees import LabelView, get_category
from headspan.trees.labels import EMPTY_TAG
from headspan.trees.punctuation import is_unicode_punctuation

_FIRST_NODE = "match"
_NODE_FIELDS = ("text", "label")


class NodeKey(NamedTuple):
    """The `text` or the `label` of the node with a `name`, or of a match's first node if that is None."""

    name: str | None
    field: str


class Query(NamedTuple):
    """A pattern with the options of `Corpus.search`. Each method takes one batch, and can run in another process."""

    pattern: Pattern
    min_confidence: float = 0.0
    view: LabelView = "bare"
    heads: HeadSource = None

    def find_matches(self, corpus: Corpus) -> Matches:
        """Return the matches in `corpus`."""
        return corpus.collect_matches([self.pattern], self.view, min_confidence=self.min_confidence, heads=self.heads)

    def count_matches(self, corpus: Corpus) -> Int32Array:
        """Return `[sentence_count]`, the number of matches in each sentence of `corpus`."""
        space = corpus.get_search_space(self.view)
        return self.pattern.run(space, min_confidence=self.min_confidence, heads=self.heads, count_only=True).counts

    def count_in_runs(self, corpus: Corpus, by: Sequence[str]) -> list[RunSums]:
        """Return the matches, sentences, words and failed sentences of the runs that agree in the keys `by`."""
        trees = corpus.get_search_space(self.view).trees
        is_word = trees.words.apply(lambda word: not is_unicode_punctuation(word))
        word_counts = trees.count_by_sentence(is_word & trees.labels.apply(lambda tag: get_category(tag) != EMPTY_TAG))
        values = self.count_matches(corpus), trees.lengths > 0, word_counts, corpus.sentences.is_failed
        return sum_runs(corpus, np.stack(values, axis=1, dtype=np.int64), by)

    def count_by_keys(self, corpus: Corpus, keys: Sequence[NodeKey | str], lowercase: bool) -> Counter[tuple[Any, ...]]:
        """Return how many matches in `corpus` have each tuple of values of `keys`."""
        return _count_values(self.find_matches(corpus), keys, lowercase)


def resolve_keys(by: Iterable[str], node_names: Sequence[str], column_names: Sequence[str]) -> list[NodeKey | str]:
    """Look up the keys of `--by`.

    Args:
        by: Each is `file`, `id`, a column, `match`, `label` or a node's name, or `NODE.text` or `NODE.label`.
        node_names: The names that the pattern gives to nodes.
        column_names: The input's columns, with `input_` before those that clash.

    Returns:
        A `NodeKey` for each key that is a node's, and the name of each other.

    Raises:
        UsageError: A key is unknown, or could mean both a node and a column of the input.
    """
    nodes: dict[str, str | None] = {_FIRST_NODE: None} | {name: name for name in node_names}
    short_keys = {"label": NodeKey(None, "label")} | {key: NodeKey(name, "text") for key, name in nodes.items()}
    long_keys = {f"{key}.{field}": NodeKey(name, field) for key, name in nodes.items() for field in _NODE_FIELDS}
    keys: list[NodeKey | str] = []
    for key in by:
        if key in short_keys and (column := f"input_{key}") in column_names:
            name, field = short_keys[key]
            raise UsageError(
                f"--by {key} could mean the match's {'label' if field == 'label' else 'words'} or the input's column; "
                f"write --by {name or _FIRST_NODE}.{field} for the first, or --by {column} for the second"
            )
        if key in column_names or key not in long_keys:
            check_choice("column or named node", key, ["file", "id", *column_names, *short_keys])
        keys.append(key if key in column_names else (short_keys | long_keys).get(key, key))
    return keys


def format_count_rows(runs: Iterable[RunSums], by: Sequence[str]) -> list[list[Any]]:
    """Turn the results of `Query.count_in_runs` into the rows that `count_in_documents` describes."""
    rows = []
    for group, sums in sum_groups(runs, by).items():
        match_count, sentence_count, word_count, failed_count = sums.tolist()
        rate = round(1000 * match_count / word_count, 4) if word_count else None
        rows.append([*group, match_count, sentence_count, word_count, rate, failed_count])
    return rows


def count_in_documents(
    pattern: Pattern | str, corpus: Corpus, by: Sequence[str] = (), *, min_confidence: float = 0.0
) -> list[list[Any]]:
    """Count the matches of a pattern in each group of sentences, including the groups that have none.

    Args:
        pattern: A pattern, or the name of a bundled one.
        corpus: The sentences.
        by: The keys that define a group: `file`, `id` or columns. With none, there is one group.
        min_confidence: The confidence below which a match is left out.

    Returns:
        For each group its values of `by`, and then its matches, sentences, words without punctuation, matches per
        1,000 words, and failed sentences.

    Raises:
        UsageError: A key is unknown, or as for `Corpus.search`.
    """
    pattern, keys = as_pattern(pattern), [by] if isinstance(by, str) else by
    for key in keys:
        check_choice("column", key, ["file", "id", *corpus.column_names])
    query = Query(pattern, min_confidence, pattern.select_view())
    rows = format_count_rows(query.count_in_runs(corpus, keys), keys)
    pattern.check_coverage(corpus.get_search_space(query.view))
    return rows


def count_hits(matches: Matches, by: Sequence[str], *, lowercase: bool = False) -> list[list[Any]]:
    """Count the matches that have each set of values.

    Args:
        matches: The result of a search.
        by: The keys, as for `search --by`.
        lowercase: Whether words that differ only in letter case count as one.

    Returns:
        A row for each set of values, with its count at the end, and the commonest first.

    Raises:
        UsageError: A key is unknown or ambiguous.
    """
    counts = _count_values(
        matches, resolve_keys([by] if isinstance(by, str) else by, matches.names, matches.column_names), lowercase
    )
    return [[*values, count] for values, count in counts.most_common()]


def _count_values(hits: Iterable[Hit], keys: Sequence[NodeKey | str], lowercase: bool) -> Counter[tuple[Any, ...]]:
    def get_value(hit: Hit, key: NodeKey | str) -> object:
        if isinstance(key, str):
            return get_key(hit.origin, key)
        if (node := hit.match.node if key.name is None else hit.match.named.get(key.name)) is None:
            return None
        if key.field == "label":
            return node.label
        words = " ".join(hit.context(node)[1].split())
        return words.lower() if lowercase else words

    return Counter(tuple(get_value(hit, key) for key in keys) for hit in hits)
