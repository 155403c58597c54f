"""The extension attributes of spaCy's spans and tokens. Those that benepar has keep its names and meanings.

A `Doc` stores its parse as plain data in `user_data`, so that it can be serialized and sent between processes.
"""

from __future__ import annotations

import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span, Token
from spacy.vocab import Vocab

from headspan.corpus.phrases import find_head
from headspan.errors import UsageError
from headspan.migrations import migrate_spacy_parse
from headspan.parsing import Constituent, Sentence
from headspan.trees import get_category

FORMAT_VERSION = 3

_NOUN_PHRASES = ("NP", "sn")  # the second is AnCora's
_POSSESSIVE_TAG = "POS"

_Chunker = Callable[[Doc | Span], Iterable[tuple[int, int, int]]]
"""spaCy's noun chunk iterator, which yields (start, end, label)."""


def get_word_tokens(span: Span) -> list[Token]:
    """Return the tokens of `span` that are not whitespace, which are the words of its tree."""
    return [token for token in span if not token.is_space]


def store_parses(
    doc: Doc,
    results: Iterable[tuple[Span, Sentence]],
    prefix: str,
    *,
    assigned_values: dict[str, list[str]],
    has_noun_chunks: bool,
) -> None:
    """Store the parse of each sentence in `doc.user_data`.

    Args:
        doc: The document.
        results: The span and the parse of each sentence.
        prefix: The prefix of the attribute names and of the key in `user_data`.
        assigned_values: By token attribute, the value that the component set on each token, or an empty string.
        has_noun_chunks: Whether `doc.noun_chunks` is to come from the trees.
    """
    doc.user_data[f"{prefix}headspan"] = {
        "format_version": FORMAT_VERSION,
        "length": len(doc),
        "sentences": [(span.start, span.end, sentence.to_json()) for span, sentence in results],
        "has_noun_chunks": has_noun_chunks,
        "token_starts": [token.idx for token in doc],
        "assigned_values": assigned_values,
    }


def find_foreign_values(doc: Doc, attribute: str, prefix: str) -> list[str]:
    """Return each token's `attribute`, or an empty string where an earlier run of the component set it.

    A token that was merged or split since then has an old token's value, which spaCy may take from a later token.
    """
    values = [str(getattr(token, attribute)) for token in doc]
    if (stored := doc.user_data.get(f"{prefix}headspan")) is None:
        return values
    stored = migrate_spacy_parse(stored)
    starts, assigned = stored["token_starts"], stored["assigned_values"].get(attribute, ())
    indices = {bounds: index for index, bounds in enumerate(pairwise([*starts, len(doc.text)]))}
    all_assigned = set(assigned)
    for token in doc if assigned else ():
        index = indices.get((token.idx, token.idx + len(token.text_with_ws)))
        if values[token.i] in (all_assigned if index is None else [assigned[index]]):
            values[token.i] = ""
    return values


def has_noun_chunks(doc: Doc, prefix: str) -> bool:
    """Return whether the noun chunks of `doc` come from its trees, because no other component set its dependencies."""
    stored = doc.user_data.get(f"{prefix}headspan")
    return stored is not None and bool(migrate_spacy_parse(stored)["has_noun_chunks"])


def register_attributes(prefix: str = "", vocab: Vocab | None = None) -> None:
    """Register the `._.` attributes of spans and tokens.

    `add_pipe` calls this. Call it directly to read stored documents without the pipeline.

    Args:
        prefix: The prefix of the attribute names.
        vocab: If given, the documents of this vocabulary also get `noun_chunks`.

    Raises:
        UsageError: If another package has registered one of the names.
    """
    for container_type in (Span, Token):
        for name in _ATTRIBUTES:
            if container_type.has_extension(prefix + name) and not _is_headspan_extension(
                container_type.get_extension(prefix + name)
            ):
                raise UsageError(
                    f"another package, such as benepar, has the attribute ._.{prefix}{name}: "
                    'give headspan its own names, as in add_pipe("headspan", config={"prefix": "hs_"})'
                )
    for container_type in (Span, Token):
        for name in _ATTRIBUTES:
            container_type.set_extension(prefix + name, getter=partial(_get_attribute, prefix, name), force=True)
    if vocab is not None:
        register_noun_chunker(vocab, prefix)


def register_noun_chunker(vocab: Vocab, prefix: str, nlp: Language | None = None) -> None:
    """Make the trees give `noun_chunks`. A `Doc` from another process or a `DocBin` gets its chunker from `vocab`.

    Args:
        vocab: The vocabulary of the documents.
        prefix: The prefix of the attribute names.
        nlp: The pipeline. If it has another dependency parser, a document without a parse uses spaCy's own chunker.
    """
    vocab.get_noun_chunks = _NounChunker(prefix, vocab.get_noun_chunks, nlp)  # type: ignore[assignment, arg-type]


def _is_headspan_extension(extension: tuple[object, ...]) -> bool:
    _default, _method, getter, _setter = extension
    return isinstance(getter, partial) and getter.func is _get_attribute


def _get_attribute(prefix: str, name: str, item: Span | Token) -> object:
    span = item if isinstance(item, Span) else item.doc[item.i : item.i + 1]
    return _ATTRIBUTES[name](_WordRange.find(span, prefix))


class _NounChunker:
    """Yields the base NPs of the trees, or uses `previous_chunker` if another component set the dependencies."""

    def __init__(self, prefix: str, previous_chunker: _Chunker | None, nlp: Language | None) -> None:
        self._prefix, self._previous_chunker = prefix, previous_chunker
        self._pipeline, self._had_other_parser = nlp and weakref.ref(nlp), False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pipeline": None, "_had_other_parser": self._has_other_parser()}

    def __call__(self, part: Doc | Span) -> Iterable[tuple[int, int, int]]:
        doc, has_parse = part.doc, f"{self._prefix}headspan" in part.doc.user_data
        # spaCy's chunker would find only a few chunks in our relations, such as the subjects.
        has_other_arcs = not has_noun_chunks(doc, self._prefix) if has_parse else self._has_other_parser()
        if self._previous_chunker and has_other_arcs:
            return self._previous_chunker(part)
        label, chunks = doc.vocab.strings.add("NP"), list[tuple[int, int, int]]()
        for entry in _get_stored_parse(doc, self._prefix)["sentences"]:
            span, sentence = _load_sentence(doc, *entry)
            words = get_word_tokens(span)
            phrases = _find_base_noun_phrases(sentence)
            chunks += [(words[phrase.start].i, words[phrase.end - 1].i + 1, label) for phrase in phrases]
        return iter(chunks)

    def _has_other_parser(self) -> bool:
        if not (self._pipeline and (nlp := self._pipeline())):
            return self._had_other_parser
        metas = map(nlp.get_pipe_meta, nlp.pipe_names)
        return any("token.dep" in meta.assigns and meta.factory != "headspan" for meta in metas)


def _find_base_noun_phrases(sentence: Sentence) -> Iterator[Constituent]:
    """Yield the NPs that contain no other NP except a possessor, as in "my aunt's parrot" (Collins 1999)."""
    phrases = [phrase for phrase in sentence.constituents if get_category(phrase.label) in _NOUN_PHRASES]
    tags, next_start = sentence.tags, 0
    for index, phrase in enumerate(phrases):
        inner = [other for other in phrases[index + 1 :] if other.end <= phrase.end]
        if phrase.start >= next_start and all(tags[other.end - 1] == _POSSESSIVE_TAG for other in inner):
            next_start = phrase.end
            yield phrase


@dataclass(frozen=True)
class _WordRange:
    """A word, a phrase or a sentence, with all the labels over it. `start` and `end` are word indices in `sentence`."""

    sentence_span: Span
    sentence: Sentence
    start: int
    end: int

    @classmethod
    def find(cls, span: Span, prefix: str) -> _WordRange:
        """Convert `span` to a word range. Raise `UsageError` unless it is a constituent of a parsed sentence."""
        sentence_span, sentence = _find_sentence(span, prefix)
        word_indices = [
            index for index, word in enumerate(get_word_tokens(sentence_span)) if span.start <= word.i < span.end
        ]
        word_range = cls(
            sentence_span, sentence, *((word_indices[0], word_indices[-1] + 1) if word_indices else (0, 0))
        )
        if word_indices and sentence.error:
            raise UsageError(f"the sentence at token {sentence_span.start} has no tree: {sentence.error}")
        is_in_one_sentence = len(word_indices) == len(get_word_tokens(span))
        is_constituent = len(word_indices) < 2 or word_range.is_sentence or word_range.phrases
        if not (is_in_one_sentence and is_constituent):
            raise UsageError(f"the span from token {span.start} up to {span.end} is not a constituent")
        return word_range

    @property
    def is_sentence(self) -> bool:
        return self.end - self.start == len(self.sentence.words)

    @property
    def phrases(self) -> list[Constituent]:
        return [phrase for phrase in self.sentence.constituents if (phrase.start, phrase.end) == (self.start, self.end)]

    def get_parse_string(self) -> str:
        if self.start == self.end or self.sentence.tree is None:
            return ""
        if self.phrases:
            return str(self.phrases[0].tree)
        return str(self.sentence.tree if self.end - self.start > 1 else self.sentence.tree.preterminals()[self.start])

    def get_constituents(self) -> Iterator[Span]:
        """Return this constituent and its descendants, in preorder."""
        return (
            self._to_span(start, end) for start, end in self._list_ranges() if self.start <= start and end <= self.end
        )

    def get_children(self) -> Iterator[Span]:
        next_start = self.start
        for start, end in self._list_ranges():
            if start == next_start and end <= self.end and (start, end) != (self.start, self.end):
                next_start = end
                yield self._to_span(start, end)

    def get_parent(self) -> Span | None:
        enclosing = [(start, end) for start, end in self._list_ranges() if start <= self.start < self.end <= end]
        return self._to_span(*enclosing[-2]) if len(enclosing) > 1 else None

    def get_head(self) -> Token | None:
        if self.start == self.end or self.sentence.heads is None:
            return None
        return get_word_tokens(self.sentence_span)[find_head(self.sentence.heads, self.start, self.end)]

    def get_governor(self) -> Token | None:
        if self.start == self.end or (heads := self.sentence.heads) is None:
            return None
        governor = heads[find_head(heads, self.start, self.end)]
        return None if governor is None else get_word_tokens(self.sentence_span)[governor]

    def _list_ranges(self) -> list[tuple[int, int]]:
        spans = self.sentence.tree.spans() if self.sentence.tree else []
        return list(dict.fromkeys((start, end) for _, start, end in spans))

    def _to_span(self, start: int, end: int) -> Span:
        if end - start == len(self.sentence.words):
            return self.sentence_span
        words = get_word_tokens(self.sentence_span)
        return self.sentence_span.doc[words[start].i : words[end - 1].i + 1]


_ATTRIBUTES: dict[str, Callable[[_WordRange], object]] = {
    "labels": lambda word_range: tuple(phrase.label for phrase in word_range.phrases),
    "functions": lambda word_range: tuple(
        dict.fromkeys(tag for phrase in word_range.phrases for tag in phrase.functions)
    ),
    "parse_string": _WordRange.get_parse_string,
    "constituents": _WordRange.get_constituents,
    "children": _WordRange.get_children,
    "parent": _WordRange.get_parent,
    "head": _WordRange.get_head,
    "governor": _WordRange.get_governor,
    "confidence": lambda word_range: word_range.phrases[0].confidence if word_range.phrases else None,
}

_read_sentence = lru_cache(maxsize=64)(Sentence.from_json)


def _get_stored_parse(doc: Doc, prefix: str) -> dict[str, Any]:
    stored: dict[str, Any] | None = doc.user_data.get(f"{prefix}headspan")
    if stored is None:
        raise UsageError("this Doc has no parse: run the headspan component, and give DocBin store_user_data=True")
    if stored["format_version"] > FORMAT_VERSION:
        version = stored["format_version"]
        raise UsageError(f"this Doc's parse has format {version}, expected at most {FORMAT_VERSION}: upgrade headspan")
    if stored["length"] != len(doc):
        raise UsageError(
            f"this Doc's tokens have changed since it was parsed: it has {len(doc)}, expected {stored['length']}; "
            "parse it again after merging or copying"
        )
    return migrate_spacy_parse(stored)


def _find_sentence(span: Span, prefix: str) -> tuple[Span, Sentence]:
    stored = _get_stored_parse(span.doc, prefix)
    first = next(iter(get_word_tokens(span)), None)
    index = bisect_right(stored["sentences"], span.start if first is None else first.i, key=itemgetter(0)) - 1
    if index < 0:
        return span, Sentence(())
    return _load_sentence(span.doc, *stored["sentences"][index])


def _load_sentence(doc: Doc, start: int, end: int, content: str) -> tuple[Span, Sentence]:
    """Return a stored sentence with its span. Raise `UsageError` if the span no longer has that sentence's words."""
    span, sentence = doc[start:end], _read_sentence(content)
    if tuple(token.text for token in get_word_tokens(span)) != sentence.words:
        raise UsageError(
            f"this Doc's tokens have changed since it was parsed, between tokens {start} and {end}; parse it again"
        )
    return span, sentence
