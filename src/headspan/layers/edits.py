"""Edit rules, which turn a word form into its lemma by replacing a prefix and a suffix. All strings are lower case."""

from collections import Counter
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

_MIN_STEM_LENGTH = 3  # for an edit of the prefix; a shorter common substring is a coincidence, as in `went` and `gone`
_MIN_FORM_COUNT = 2
_MIN_PRECISION = 0.02  # among the forms to which an edit applies; misspellings give edits that are rarely correct


class Edit(NamedTuple):
    """A rule that applies to any form with `old_prefix` and `old_suffix`, and replaces those."""

    old_prefix: str
    new_prefix: str
    old_suffix: str
    new_suffix: str


def derive_edit(form: str, lemma: str) -> Edit:
    """Return the edit that keeps the longest common substring of `form` and `lemma`.

    Examples:
        >>> derive_edit("gemacht", "machen")
        Edit(old_prefix='ge', new_prefix='', old_suffix='t', new_suffix='en')
    """
    if form.startswith(lemma):
        return Edit("", "", form[len(lemma) :], "")
    start, lemma_start, length = SequenceMatcher(None, form, lemma, autojunk=False).find_longest_match()
    if length < _MIN_STEM_LENGTH and (start or lemma_start):
        start = lemma_start = length = 0
    return Edit(form[:start], lemma[:lemma_start], form[start + length :], lemma[lemma_start + length :])


class EditIndex:
    """Finds the `edits` that apply to a form, with a lookup for each length of affix."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self._edits_by_suffix: dict[str, list[tuple[int, str, str, str]]] = {}
        for index, (old_prefix, new_prefix, old_suffix, new_suffix) in enumerate(edits):
            self._edits_by_suffix.setdefault(old_suffix, []).append((index, old_prefix, new_prefix, new_suffix))
        self._max_suffix_length = max(map(len, self._edits_by_suffix), default=0)

    def apply_edits(self, form: str) -> dict[str, int]:
        """Return each nonempty lemma that an edit makes of `form`, with the index of the shortest such edit."""
        lemmas: dict[str, int] = {}
        for end in range(len(form), max(len(form) - self._max_suffix_length, 0) - 1, -1):
            for index, old_prefix, new_prefix, new_suffix in self._edits_by_suffix.get(form[end:], ()):
                if form.startswith(old_prefix, 0, end):
                    lemmas.setdefault(new_prefix + form[len(old_prefix) : end] + new_suffix, index)
        lemmas.pop("", None)
        return lemmas


def select_edits(pairs: Collection[tuple[str, str]]) -> list[Edit]:
    """Return the identity and the productive edits of the distinct (form, lemma) `pairs`, sorted."""
    form_counts = Counter(derive_edit(*pair) for pair in pairs)
    repeated = [edit for edit, count in form_counts.items() if count >= _MIN_FORM_COUNT]
    index, forms = EditIndex(repeated), {form for form, _ in pairs}
    applications = Counter(repeated[number] for form in forms for number in index.apply_edits(form).values())
    productive = (edit for edit in repeated if form_counts[edit] >= _MIN_PRECISION * applications[edit])
    return sorted({Edit("", "", "", ""), *productive})
