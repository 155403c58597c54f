"""Checking that a corpus has the labels and words that a pattern names, so that a count of 0 is never a silent typo."""

import logging
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import Protocol
from unicodedata import is_normalized, normalize

import numpy as np

from headspan.patterns.bundled import list_bundled_names
from headspan.patterns.errors import RunawayError
from headspan.patterns.search_space import SearchSpace
from headspan.patterns.syntax import Term, to_basic_category
from headspan.trees import LabelView
from headspan.trees.labels import EMPTY_TAG, WRAPPER_LABELS, get_category
from headspan.trees.penn_tags import PENN_TAGS, is_penn_tag

logger = logging.getLogger(__name__)

FUNCTION_TAG = re.compile(r"\b(?:ADV|BNF|CLF|CLR|DIR|DTV|EXT|LGS|LOC|MNR|NOM|PRD|SBJ|TMP|TPC|VOC)\b|[A-Z]-[A-Z]{3}\b")

_MAX_TERMS_SHOWN = 8
_MIN_SIMILARITY = 0.8
_SUFFIX_SAMPLE_NODES = 250
_SUFFIXED_WORD = re.compile(r"[^/_|@]+[/_|@].")
_QUOTES = "\"'`“”\u2018\u2019"
_PENN_LABELS = (PENN_TAGS - {EMPTY_TAG}).union(
    """ADJP ADVP CONJP FRAG INTJ LST NAC NML NP NX PP PRN PRT QP RRC S SBAR SBARQ SINV SQ UCP VP WHADJP WHADVP WHNP WHPP
    X""".split()  # noqa: SIM905
)
_UD_RELATIONS = frozenset(
    """acl advcl advmod amod appos aux auxpass ccomp conj cop csubj det dobj expl iobj nmod nsubj nsubjpass nummod obj
    obl parataxis pobj punct relcl xcomp""".split()  # noqa: SIM905
)
_PATTERNS_BY_SYNONYM = {
    **dict.fromkeys(["dative", "ditransitive", "iobj"], "double-object"),
    **dict.fromkeys(["auxpass", "nsubjpass"], "passive"),
    **dict.fromkeys(["dobj", "obj", "transitive"], "object"),
    **dict.fromkeys(["acl", "relative", "relcl"], "relative-clause"),
    **dict.fromkeys(["conj", "conjunction"], "coordination"),
    "advcl": "adverbial-clause",
    "appos": "apposition",
    "ccomp": "complement-clause",
    "expl": "existential",
    "nsubj": "subject",
}


@dataclass
class Observation:
    """What some trees have of a pattern's terms. It is small and picklable.

    Attributes:
        tree_count: The number of trees.
        found_terms: The terms that some node matches.
        labels: All labels, unless every term was found.
        root_labels: The label of the first root in each batch.
        similar_words: The words that share their first letter with a term that was not found.
        suffixed_word: An example, if most words of some batch have a suffix as in `was/1.3`.
    """

    tree_count: int = 0
    found_terms: set[Term] = field(default_factory=set)
    labels: set[str] = field(default_factory=set)
    root_labels: set[str] = field(default_factory=set)
    similar_words: set[str] = field(default_factory=set)
    suffixed_word: str | None = None


class TermSource(Protocol):
    """The part of a `Pattern` that the check reads."""

    text: str
    english_name: str | None

    @property
    def term_tests(self) -> Mapping[Term, Callable[[str], object]]: ...


class CoverageCheck:
    """Tracks, over any number of batches, the terms of a pattern that no node matches.

    A bundled pattern names rare labels on purpose, so for it only the suffixes of words are checked.

    Args:
        pattern: The pattern.
        view: The form in which the search sees labels.
        pattern_names: The named patterns to suggest. By default they are the bundled ones.
    """

    def __init__(self, pattern: TermSource, view: LabelView, pattern_names: Collection[str] = ()) -> None:
        self._pattern, self._view, self._pattern_names = pattern, view, pattern_names
        self._missing_terms = [] if pattern.english_name else list(pattern.term_tests)
        self._total = Observation()

    def observe_trees(self, space: SearchSpace) -> Observation:
        """Look in `space` for the terms that are still missing. Any thread or worker may call this."""
        observation, terms = Observation(int(np.count_nonzero(space.trees.lengths))), self._missing_terms
        if not observation.tree_count:
            return observation
        if terms:
            labels = space.list_used_labels()
            observation.found_terms = {term for term in terms if self._is_term_used(term, labels, space)}
            if missing_terms := [term for term in terms if term not in observation.found_terms]:
                observation.labels, observation.root_labels = set(labels), {space.get_string(space.nodes.codes[0])}
                initials = {term.text.strip(_QUOTES)[:1] for term in missing_terms if not term.is_regex} - {""}
                initials |= {normalize("NFD", initial)[0] for initial in initials}
                initials |= {normalize("NFC", term.text)[:1] for term in missing_terms if not term.is_regex} - {""}
                observation.similar_words = set(space.list_used_words({*initials, *map(str.swapcase, initials)}))
        if self._pattern.english_name or len(observation.found_terms) < len(terms):
            observation.suffixed_word = _find_suffixed_word(space)
        return observation

    def add_observation(self, observation: Observation) -> None:
        """Record the result of `observe_trees` for one batch."""
        self._missing_terms = [term for term in self._missing_terms if term not in observation.found_terms]
        self._total.tree_count += observation.tree_count
        self._total.labels |= observation.labels
        self._total.root_labels |= observation.root_labels
        self._total.similar_words |= observation.similar_words
        self._total.suffixed_word = self._total.suffixed_word or observation.suffixed_word

    def add_trees(self, space: SearchSpace) -> None:
        """Observe and record one batch."""
        self.add_observation(self.observe_trees(space))

    def ignore_penn_labels(self) -> None:
        """Do not report the Penn Treebank's own labels and tags, most of which any single tree lacks."""
        self._missing_terms = [
            term
            for term in self._missing_terms
            if not (term.is_regex and any(map(self._pattern.term_tests[term], _PENN_LABELS)))
            and (get_category(term.text) if self._view == "function-tags" else term.text) not in _PENN_LABELS
        ]

    def format_warning(self, subject: str = "the corpus") -> str | None:
        """Return one message about all terms that `subject` lacks, with what may be meant, or None if it lacks none."""
        terms, example = list(dict.fromkeys(term.text for term in self._missing_terms)), self._total.suffixed_word
        if not self._total.tree_count or not (terms or (example and self._pattern.english_name)):
            return None
        descriptions = [self._describe_term(text) for text in terms[:_MAX_TERMS_SHOWN]]
        descriptions += [f"{len(terms) - len(descriptions):,} more"] * (len(terms) > len(descriptions))
        parts = [f"{subject} has no label or word {', '.join(descriptions)}"] if terms else []
        if example:
            parts.append(f"the words have suffixes, as in {example!r}, so a pattern that names plain words misses them")
        return "; ".join(parts)

    def log_warning(self, subject: str = "the corpus") -> bool:
        """Log the result of `format_warning`, and return whether there was one."""
        if message := self.format_warning(subject):
            logger.warning("%s", message)
        return bool(message)

    def _is_term_used(self, term: Term, labels: list[str], space: SearchSpace) -> bool:
        test, prefixes = self._pattern.term_tests[term], None if term.is_regex else [term.text]
        with suppress(RunawayError):  # on a word that the search itself never tested
            return any(map(test, labels)) or any(map(test, space.list_used_words(prefixes)))
        return True

    def _describe_term(self, text: str) -> str:
        name, hint = f"that matches {text}" if text.startswith("/") else repr(text), self._find_hint(text)
        return f"{name} ({hint})" if hint else name

    def _find_hint(self, text: str) -> str | None:
        labels, words = sorted(self._total.labels), sorted(self._total.similar_words)
        if EMPTY_TAG in text and self._view != "as-written":
            return "a pattern sees empty elements only with --as-written"
        if self._view == "bare" and text not in _PENN_LABELS and FUNCTION_TAG.search(text):
            return "labels have no function tags without --keep-function-tags"
        if text.startswith("/"):
            return None
        if text in WRAPPER_LABELS:
            return f"the root is {min(self._total.root_labels) or 'unlabelled'} here; _ROOT_ stands for any root"
        if text in ("*", "_", "**"):
            return "__ stands for any node"
        if (unquoted := text.strip(_QUOTES)) and unquoted != text and text[0] in _QUOTES and text[-1] in _QUOTES:
            return f"quotes are read as part of the word; write {unquoted} without them"
        if "*" in text[1:] and text[0].isalnum():
            return f"* is no wildcard; write a regular expression, such as /^{text.partition('*')[0]}/"
        if examples := [label for label in labels if to_basic_category(label) == text]:
            return f"write @{text} to match {examples[0]}"
        composed = normalize("NFC", text)
        if variants := [
            string for string in chain(labels, words) if text != string and normalize("NFC", string) == composed
        ]:
            form = "composed (NFC)" if is_normalized("NFC", variants[0]) else "decomposed (NFD)"
            return f"Unicode normalization matters; here it is {form}, as {variants[0]!a}"
        if variants := [string for string in chain(labels, words) if string.lower() == text.lower()]:
            return f"letter case matters; did you mean {variants[0]!r}?"
        if hint := self._suggest_pattern(text):
            return hint
        if text in _PENN_LABELS and any(map(is_penn_tag, labels)):
            return None  # a valid label that these trees happen to lack
        similar = get_close_matches(text, labels, 1) or get_close_matches(text, words, 1)
        if similar:
            return f"did you mean {similar[0]!r}?"
        return "nor is it a named pattern; see --list-patterns" if text == self._pattern.text.lower() else None

    def _suggest_pattern(self, text: str) -> str | None:
        """Explain a dependency relation, or find the named pattern that `text` may stand for."""
        names = self._pattern_names or list_bundled_names()
        is_whole_pattern, name = text == self._pattern.text.strip(), _PATTERNS_BY_SYNONYM.get(text.lower())
        name = name or next(iter(get_close_matches(text.lower(), names, 1, _MIN_SIMILARITY)), None)
        suggestion = f"did you mean the named pattern {name!r}?" if name else ""
        if text in _UD_RELATIONS:
            return f"it is a dependency relation, and patterns see only the tree; {suggestion}".removesuffix("; ")
        return suggestion if is_whole_pattern else None


def _find_suffixed_word(space: SearchSpace) -> str | None:
    """Return an example if nearly all of the first words have a suffix, such as an alignment index or a lemma."""
    codes = space.nodes.codes[:_SUFFIX_SAMPLE_NODES]
    words = [word for word in space.list_words(codes[codes >= space.nodes.first_word_code]) if word[:1].isalpha()]
    suffixed = list(filter(_SUFFIXED_WORD.match, words))
    return suffixed[0] if len(suffixed) > max(1, 0.8 * len(words)) else None
