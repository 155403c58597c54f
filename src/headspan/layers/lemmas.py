"""Lemmas. The network scores edit rules and letter cases, and a lexicon favours the lemmas of the training data."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from rapidfuzz.distance import Prefix

from headspan.columns import Strings, expand_ranges, to_offsets
from headspan.layers.base import (
    ArrayScores,
    DecodedBatch,
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    compute_cross_entropy,
    to_tensor,
)
from headspan.layers.edits import Edit, EditIndex, select_edits
from headspan.layers.lexicon import Lexicon, build_lexicon, index_by_key, merge_lexicons, to_key
from headspan.trees import AnySentence

if TYPE_CHECKING:
    from torch import Tensor

_CASES = ("lower", "capitalized", "other")
_MIN_IRREGULAR_COUNT = 10

# Additions to a candidate's log probability, chosen on the dev sets of English, Dutch and Indonesian.
_LISTED_BONUS = 3  # the lexicon has the lemma for this form, in any case
_SAME_CASE_BONUS = 1  # and in this case
_KNOWN_BONUS = 3  # the lexicon has the lemma for any form

_MAX_CACHED_FORMS = 50_000


class Lemmas(Layer, frozen=True):
    """The output layer that predicts the lemma of each word.

    A word's candidates are the results of the `edits` that apply to it and its lemmas in `lexicon`, in each case.
    A lemma that no edit gives has its own class if it is one of the frequent `irregular_lemmas`. The rest share one.
    """

    name: ClassVar[str] = "lemma"

    edits: tuple[Edit, ...]
    irregular_lemmas: tuple[str, ...]
    lexicon: Lexicon

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence]) -> Self | None:
        """Collect the edits and the lexicon of `examples`. Return None if they have no lemmas."""
        pairs = [
            (word, lemma)
            for example in examples
            for word, lemma in zip(example.words, example.lemmas or (), strict=False)
            if lemma
        ]
        if not pairs:
            return None
        counts = Counter((to_key(word), lemma.lower()) for word, lemma in pairs)
        index = EditIndex(edits := select_edits(counts))
        frequent = (pair for pair, count in counts.items() if count >= _MIN_IRREGULAR_COUNT)
        irregular = {lemma for key, lemma in frequent if lemma not in index.apply_edits(key)}
        return cls(edits=tuple(edits), irregular_lemmas=tuple(sorted(irregular)), lexicon=build_lexicon(pairs))

    def merge_classes(self, other: Self) -> Self:
        return type(self)(
            edits=tuple(sorted({*self.edits, *other.edits})),
            irregular_lemmas=tuple(sorted({*self.irregular_lemmas, *other.irregular_lemmas})),
            lexicon=merge_lexicons(self.lexicon, other.lexicon),
        )

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        return {"Lemmas": [f"{len(self.edits):,} edit rules, and a lexicon of {len(self.lexicon):,} lemmas"]}

    def define_scorers(self) -> dict[str, Scorer]:
        return {
            "lemma_edits": Scorer("word_classes", (*self.edits, *self.irregular_lemmas, "")),
            "lemma_cases": Scorer("word_classes", _CASES),
        }

    @cached_property
    def _candidates(self) -> "_Candidates":
        return _Candidates(self.edits, self.irregular_lemmas, self.lexicon)

    def build_targets(self, example: AnySentence) -> list[tuple[int, int, int, int]]:
        """Return a row of (word, gold case, gold edit, edit) for each edit that applies to a word with a lemma."""
        rows = []
        for index, (word, lemma) in enumerate(zip(example.words, example.lemmas or (), strict=False)):
            if lemma:
                edits = self._candidates.find_edits(to_key(word))
                gold = edits.get(lower := lemma.lower(), self._candidates.classify_irregular(lower))
                rows += [(index, _classify_case(lemma), gold, edit) for edit in sorted({gold, *edits.values()})]
        return rows

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        """The softmax is over the edits that apply, so the network need not learn the spelling of a word."""
        words, word_indices = np.unique(targets[:, :4], axis=0, return_inverse=True)
        is_excluded = np.ones((len(words), scores.tables["lemma_edits"].shape[-1]), bool)
        is_excluded[word_indices.ravel(), targets[:, 4]] = False
        cells = to_tensor(words[:, :2], scores.tables["lemma_edits"]).unbind(1)
        cases, edits = scores.tables["lemma_cases"][cells], scores.tables["lemma_edits"][cells]
        edits = edits.masked_fill(to_tensor(is_excluded, edits), -np.inf)
        return (compute_cross_entropy(cases, words[:, 2]) + compute_cross_entropy(edits, words[:, 3])).sum()

    def decode(self, scores: ArrayScores, parses: DecodedBatch) -> None:
        """Select the candidate of each word for which the sum of the two logits and the bonus is highest."""
        forms = parses.forms.compact()
        lemmas, tables = zip(*map(self._candidates.list_candidates, forms.vocabulary), strict=True)
        offsets = to_offsets(list(map(len, lemmas)))
        counts = np.diff(offsets)[forms.codes]
        words, candidates = np.repeat(np.arange(len(forms)), counts), expand_ranges(offsets[forms.codes], counts)
        edits, cases, bonuses = np.frombuffer(b"".join(tables), np.int32).reshape(-1, 3)[candidates].T
        cells = parses.word_sentences[words], parses.word_positions[words]
        totals = scores.tables["lemma_edits"][*cells, edits] + scores.tables["lemma_cases"][*cells, cases] + bonuses
        best = candidates[np.lexsort((-totals, words))[to_offsets(counts)[:-1]]]
        column = Strings(best.astype(np.int32), list(chain.from_iterable(lemmas)))
        parses.token_columns["lemmas"] = column.compact()


class _Candidates:
    """Finds the candidate lemmas of a form, and caches those of the most recent forms."""

    def __init__(self, edits: tuple[Edit, ...], irregular_lemmas: tuple[str, ...], lexicon: Lexicon) -> None:
        self._arguments = edits, irregular_lemmas, lexicon
        self._edit_index, self._lemmas_by_key = EditIndex(edits), index_by_key(lexicon)
        self._irregular_classes = {lemma: index for index, lemma in enumerate((*irregular_lemmas, ""), len(edits))}
        self._lower_lemmas = set(map(str.lower, lexicon))
        self.list_candidates = lru_cache(_MAX_CACHED_FORMS)(self._list_candidates)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def classify_irregular(self, lower_lemma: str) -> int:
        """Return the class of a lemma that no edit gives."""
        return self._irregular_classes.get(lower_lemma, self._irregular_classes[""])

    def find_edits(self, key: str) -> dict[str, int]:
        """Return the class of each candidate in lower case."""
        classes = self._edit_index.apply_edits(key)
        for lower in map(str.lower, self._lemmas_by_key.get(key, ())):
            if lower not in classes:
                classes[lower] = self.classify_irregular(lower)
        return classes

    def _list_candidates(self, form: str) -> tuple[tuple[str, ...], bytes]:
        """Return the candidates, and the bytes of an int32 array with a row of (edit, case, bonus) for each."""
        listed = self._lemmas_by_key.get(key := to_key(form), ())
        lemmas, rows = list[str](), array("i")
        for lower, edit in self.find_edits(key).items():
            is_known = lower in self._lower_lemmas
            if listed and not is_known:  # its score would trail by the sum of the bonuses
                continue
            spellings = [lemma for lemma in listed if lemma.lower() == lower]
            bonus = _KNOWN_BONUS * is_known + _LISTED_BONUS * bool(spellings)
            for lemma in dict.fromkeys([*spellings, _copy_case(form, lower), lower, lower.capitalize()]):
                lemmas.append(lemma)
                rows.extend((edit, _classify_case(lemma), bonus + _SAME_CASE_BONUS * (lemma in spellings)))
        return tuple(lemmas), rows.tobytes()


def _classify_case(lemma: str) -> int:
    """Return the index in `_CASES` of the letter case of `lemma`."""
    return 0 if lemma == lemma.lower() else 1 if lemma == lemma.capitalize() else 2


def _copy_case(form: str, lemma: str) -> str:
    """Return the lower-case `lemma` with the capitals that `form` has in their common prefix."""
    if (lower := form.lower()) == form:
        return lemma
    if lower == lemma:
        return form
    length = Prefix.similarity(lower, lemma) if len(lower) == len(form) else 0
    return form[:length] + lemma[length:]
