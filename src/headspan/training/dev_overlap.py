"""Keeping the dev sentences out of the training data."""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from headspan.trees import AnySentence, normalize_form
from headspan.trees.dependencies import iterate_tokens

_SEPARATORS = str.maketrans("", "", " _")


def to_sentence_key(words: Iterable[str]) -> str:
    """Return the characters of a sentence, which depend neither on its tokenization nor on a treebank's escapes."""
    return "".join(map(normalize_form, words)).translate(_SEPARATORS)


class DevFilter:
    """Recognizes the dev sentences among the training data, and counts them by their source.

    Args:
        dev: The dev sentences, with trees or with dependencies.
    """

    def __init__(self, dev: Iterable[AnySentence]) -> None:
        self._keys = {key for sentence in dev for key in _list_keys(sentence)}
        self.counts = Counter[str]()

    def is_new_text(self, words: Sequence[str]) -> bool:
        """Return whether the `words` of raw text are no dev sentence. Count them under `--text` if they are one."""
        self.counts["--text"] += (is_dev := to_sentence_key(words) in self._keys)
        return not is_dev

    def remove_dev(self, sentences: Sequence[AnySentence], flag: str) -> list[AnySentence]:
        """Return the `sentences` that are not in dev. Count the others under the `flag` that names their files."""
        retained = [sentence for sentence in sentences if self._keys.isdisjoint(_list_keys(sentence))]
        self.counts[flag] += len(sentences) - len(retained)
        return retained

    def format_counts(self) -> str:
        """Return the count of each source that has dev sentences, or "" if none has."""
        return ", ".join(f"{count:,} in {flag}" for flag, count in self.counts.items() if count)


def select_holdout(keys: Sequence[Hashable], seed: int) -> list[int]:
    """Select a random tenth of the distinct `keys`, rounded up. Return the index of each one's first occurrence."""
    first_indices = sorted({key: index for index, key in reversed(list(enumerate(keys)))}.values())
    return sorted(random.Random(seed).sample(first_indices, -(-len(first_indices) // 10)))


def _list_keys(sentence: AnySentence) -> list[str]:
    """Return the key of the words, and that of the tokens if they differ, as `du` does from `de le`."""
    keys = [to_sentence_key(sentence.words)]
    if sentence.multiword:
        keys.append(to_sentence_key(form for form, _ in iterate_tokens(sentence.words, sentence.multiword)))
    return keys
