"""Language-specific word lists for tokenization and sentence splitting, read from `languages/`."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from unicodedata import normalize

from headspan.datafiles import BundledTables
from headspan.errors import UsageError, format_unknown_name

Words = frozenset[str]

_LANGUAGE_FILES = BundledTables("language", Path(__file__).with_name("languages"))
_EMPTY: Words = frozenset()


@dataclass(frozen=True)
class Language:
    """A language's ISO `code` and word lists. The fields are the keys of its file: see docs/how-to/languages.md."""

    name: str
    code: str
    function_words: Words = _EMPTY

    titles: Words = _EMPTY
    abbreviations: Words = _EMPTY
    closing_abbreviations: Words = _EMPTY
    references: Words = _EMPTY
    shortenings: Words = _EMPTY
    extensions: Words = _EMPTY
    domains: Words = _EMPTY
    exclaiming_names: Words = _EMPTY

    joiners: Words = _EMPTY
    thousands: Words = _EMPTY
    prefixes: Words = _EMPTY
    suffixes: Words = _EMPTY
    whole_words: Words = _EMPTY
    conjunctions: Words = _EMPTY
    proclitics: Words = _EMPTY
    clitics: Words = _EMPTY
    endings: Words = _EMPTY
    units: Words = _EMPTY
    fused: Words = _EMPTY
    fused_before: Words = _EMPTY
    complements: Words = _EMPTY
    clipped: Words = _EMPTY
    multiwords: Words = _EMPTY

    stops: Words = _EMPTY
    opening_marks: Words = _EMPTY
    closing_marks: Words = _EMPTY

    linking: Words = _EMPTY
    starters: Words = _EMPTY
    capitalized: Words = _EMPTY
    subjects: Words = _EMPTY
    run_on: Words = _EMPTY
    openers: Words = _EMPTY
    auxiliaries: Words = _EMPTY
    interrogatives: Words = _EMPTY
    numbered: Words = _EMPTY
    greetings: Words = _EMPTY
    farewells: Words = _EMPTY
    speech_verbs: Words = _EMPTY


@cache
def load_bundled_languages() -> dict[str, Language]:
    """Return the bundled languages by name."""
    return {name: _read_language(name) for name in _LANGUAGE_FILES.names}


def load_language(name: str) -> Language:
    """Load a bundled language.

    Args:
        name: Its English name or ISO code, in any case.

    Returns:
        The language.

    Raises:
        UsageError: If no bundled language matches `name`.
    """
    for language in load_bundled_languages().values():
        if name.lower() in (language.name, language.code):
            return language
    choices = ", ".join(f"{language.code} ({language.name.title()})" for language in load_bundled_languages().values())
    raise UsageError(f"there is no language {name!r}; headspan can tokenize the raw text of {choices}")


def _read_language(name: str) -> Language:
    lists = {field.name: _EMPTY for field in fields(Language)[1:]}
    for row in _LANGUAGE_FILES.read(name):
        field, *words = row.fields
        if field not in lists:
            raise row.make_error(format_unknown_name("field", field, lists))
        decomposed = [normalize("NFD", word) for word in words]  # input text may use combining accents
        lists[field] = lists[field].union(*map(_expand_braces, words + decomposed))
    (code,) = lists.pop("code")
    return Language(name, code, **lists)


def _expand_braces(word: str) -> list[str]:
    """Expand a word that ends in a brace-enclosed list of alternatives.

    >>> _expand_braces("lors_{de,du}")
    ['lors_de', 'lors_du']
    """
    start, brace, endings = word.partition("{")
    return [start + ending for ending in endings.removesuffix("}").split(",")] if brace else [word]
