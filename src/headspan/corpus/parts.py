"""The parts of a `Sentence`: its tokens, its constituents, and the matches of a pattern in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from headspan.trees import Tree, get_function_tags

if TYPE_CHECKING:
    from headspan.corpus.sentence import Sentence


@dataclass(frozen=True, slots=True)
class Token:
    """A word of a sentence, with its annotation.

    Attributes:
        text: The word.
        tag: Its part-of-speech tag, or None if the sentence has no tree.
        head: The index of its governor, derived from the phrases' heads. None for the root word, and for all tokens
            if the model predicts no arcs.
        start_char: The offset of its first character in the input.
        end_char: The offset just after its last character.
        upos: Its universal part-of-speech tag, or None if the model predicts no Universal Dependencies (UD).
        deprel: Its UD relation, or None if the model predicts no UD.
        ud_head: The index of its UD governor. None for the root word, and if the model predicts no UD.
        lemma: Its dictionary form, such as `give` for `gave`, or None if the model predicts no lemmas.
        feats: Its UD features by name, such as `{"Tense": "Past"}`, or None if the model predicts no features.
    """

    text: str
    tag: str | None
    head: int | None
    start_char: int
    end_char: int
    upos: str | None = None
    deprel: str | None = None
    ud_head: int | None = None
    lemma: str | None = None
    feats: dict[str, str] | None = field(default=None, hash=False)


@dataclass(frozen=True, slots=True)
class Constituent:
    """A phrase of a sentence.

    Attributes:
        label: The phrase label, such as `NP`.
        start: The index of its first word.
        end: The index just after its last word. It equals `start` only for a trace's antecedent that is empty itself.
        confidence: The model's probability that the phrase is correct, or None if no model predicted it.
        head_index: The index of its head word in the sentence, or None if the sentence has no heads.
        tree: Its subtree.
    """

    label: str
    start: int
    end: int
    confidence: float | None
    head_index: int | None
    tree: Tree = field(repr=False, compare=False)
    _sentence: Sentence = field(repr=False, compare=False)
    _index: int = field(repr=False)
    _parent: int | None = field(repr=False)

    @property
    def functions(self) -> tuple[str, ...]:
        """Its function tags, such as `("SBJ",)`. There are none if the model has not learned any."""
        return self.tree.functions or get_function_tags(self.label)

    @property
    def start_char(self) -> int:
        """The offset of its first character in the input."""
        tokens = self._sentence.tokens
        return tokens[self.start].start_char if self.start < len(tokens) else tokens[-1].end_char

    @property
    def end_char(self) -> int:
        """The offset just after its last character in the input."""
        return self._sentence.tokens[self.end - 1].end_char if self.start < self.end else self.start_char

    @property
    def text(self) -> str:
        """Its words as they are written in the input."""
        sentence_start = self._sentence.start_char
        return self._sentence.text[self.start_char - sentence_start : self.end_char - sentence_start]

    @property
    def tokens(self) -> list[Token]:
        """The tokens that it covers."""
        return self._sentence.tokens[self.start : self.end]

    @property
    def head_word(self) -> str | None:
        """The word that heads it, or None if the parser finds no heads."""
        return None if self.head_index is None else self._sentence.words[self.head_index]

    @property
    def parent(self) -> Constituent | None:
        """The phrase directly above it, or None for a top phrase."""
        return None if self._parent is None else self._sentence.constituents[self._parent]

    @property
    def children(self) -> list[Constituent]:
        """The phrases directly below this one."""
        return [other for other in self._sentence.constituents[self._index :] if other._parent == self._index]

    def __repr__(self) -> str:
        return f"<{self.label} {self.text!r}, words {self.start}:{self.end}>"

    def to_dict(self) -> dict[str, Any]:
        """Convert the phrase to JSON-compatible data.

        Returns:
            Its fields by name. `parent` is an index into the sentence's `constituents`, or None.
        """
        names = ("label", "text", "start", "end", "start_char", "end_char", "confidence", "head_index", "head_word")
        return {name: getattr(self, name) for name in names} | {"parent": self._parent, "functions": [*self.functions]}


@dataclass(frozen=True)
class SentenceMatch:
    """One match of a pattern in a sentence. `match["name"]` returns one of the `named` nodes.

    Attributes:
        node: The node that the pattern's first description matched: a `Constituent` for a phrase, a `Token` for a
            tag or a word, and the `Sentence` itself for `TOP`.
        named: The nodes that the pattern names, by name.
        start: The index of the first word of `node`.
        end: The index just after its last word.
        confidence: The minimum confidence of all matched phrases, or None if none has a confidence.
    """

    node: Constituent | Token | Sentence
    named: dict[str, Constituent | Token | Sentence]
    start: int
    end: int
    confidence: float | None

    @property
    def text(self) -> str:
        """The words of the match as they are written in the input."""
        return self.node.text

    @property
    def start_char(self) -> int:
        """The offset of its first character in the input."""
        return self.node.start_char

    @property
    def end_char(self) -> int:
        """The offset just after its last character in the input."""
        return self.node.end_char

    def __getitem__(self, name: str) -> Constituent | Token | Sentence:
        return self.named[name]
