"""The result of parsing one sentence."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from headspan import drawing
from headspan.corpus.parts import Constituent, SentenceMatch, Token
from headspan.corpus.phrases import Phrases, build_tree, find_head
from headspan.corpus.traces import Trace, TraceAnnotation, parse_trace_annotation
from headspan.errors import UsageError
from headspan.patterns import Match, MatchedNode, Pattern, as_pattern
from headspan.patterns.matches import build_matches
from headspan.patterns.search_space import HeadSource, SearchSpace
from headspan.trees import (
    ROOT_LABEL,
    UD,
    Governors,
    Span,
    Tree,
    TreeColumns,
    build_trees,
    compute_governors,
    get_category,
    get_function_tags,
)
from headspan.trees.conllu import format_features, parse_features
from headspan.trees.escapes import NO_BREAK_SPACE, join_multiword
from headspan.trees.nltk_trees import from_nltk, to_nltk
from headspan.trees.traces import restore_traces

if TYPE_CHECKING:
    from headspan.parsing.constraints import Constraints


class RankedTree(NamedTuple):
    """One of a sentence's k best trees.

    Attributes:
        tree: The tree.
        log_probability: The logarithm of its `probability`, which can underflow for a long sentence.
        score: Its score in the labelled chart, which orders the list. A stored list may have none.
    """

    tree: Tree
    log_probability: float
    score: float | None = None

    @property
    def probability(self) -> float:
        """The tree's probability, given its words."""
        return math.exp(self.log_probability)


@dataclass(frozen=True)
class Sentence:
    """A parsed sentence. It has either a `tree` or an `error`, unless the input was empty.

    Attributes:
        words: The input words, unchanged.
        tree: The parse tree.
        heads: The index of each word's governor, or None if the model predicts no arcs.
        pruned: Whether the sentence was too long for the exact chart.
        error: The reason why the sentence has no tree.
        text: The sentence's substring of the input. For tokenized input, it is the words joined by spaces.
        offsets: The start and end of each word in the input, in characters.
        resplit: Whether this is one line of a longer sentence that was split again.
        k_best: The best trees by descending `score`, if they were requested.
        ud: The Universal Dependencies of the words, or None if the model predicts none.
        lemmas: The lemma of each word, or None if the model predicts none.
        features: The UD features of each word, such as `Mood=Ind|Tense=Past` or "", or None if the model predicts none.
        trace_annotation: The stored form of `traces` and `tree_with_traces`, or None if the sentence has no traces.
        source_lacks: For a sentence of a `Corpus`, whether its file has no function tags at all, and whether it has no
            heads. `search` then refuses the same patterns as the corpus does.
    """

    words: tuple[str, ...]
    tree: Tree | None = None
    heads: Governors | None = None
    pruned: bool = False
    error: str | None = None
    text: str = ""
    offsets: tuple[Span, ...] = field(default=(), repr=False)
    resplit: bool = False
    k_best: tuple[RankedTree, ...] = field(default=(), repr=False)
    ud: UD | None = field(default=None, repr=False)
    lemmas: tuple[str | None, ...] | None = field(default=None, repr=False)
    features: tuple[str | None, ...] | None = field(default=None, repr=False)
    trace_annotation: TraceAnnotation | None = field(default=None, repr=False)
    source_lacks: tuple[bool, bool] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not self.offsets:
            starts = accumulate((len(word) + 1 for word in self.words), initial=0)
            offsets = tuple((start, start + len(word)) for start, word in zip(starts, self.words, strict=False))
            object.__setattr__(self, "offsets", offsets)
            object.__setattr__(self, "text", " ".join(self.words))

    @property
    def start_char(self) -> int:
        """The offset of its first character in the input."""
        return self.offsets[0][0] if self.offsets else 0

    @property
    def end_char(self) -> int:
        """The offset just after its last character in the input."""
        return self.start_char + len(self.text)

    @cached_property
    def tokens(self) -> list[Token]:
        """Each word with its tag, its governor and its character offsets."""
        missing_values = [None] * len(self.words)
        starts, ends = ([span[side] for span in self.offsets] for side in (0, 1))
        tags, heads, lemmas = (values or missing_values for values in (self.tags, self.heads, self.lemmas))
        ud = (self.ud.upos, self.ud.relations, self.ud.governors) if self.ud else (missing_values,) * 3
        feats = [None if text is None else parse_features(text) for text in self.features or missing_values]
        return list(map(Token, self.words, tags, heads, starts, ends, *ud, lemmas, feats))

    @property
    def tags(self) -> list[str]:
        """Each word's part-of-speech tag."""
        return self.tree.tags() if self.tree else []

    @property
    def dependencies(self) -> list[tuple[Token, Token]]:
        """Each arc as (governor, dependent). The root word has no governor, and so no arc."""
        return [(self.tokens[token.head], token) for token in self.tokens if token.head is not None]

    @cached_property
    def constituents(self) -> list[Constituent]:
        """The phrases in preorder, without the `TOP` at the root."""
        constituents: list[Constituent] = []
        ancestors: list[int] = []
        for index, (node, start, end) in enumerate(self.tree.phrases() if self.tree else []):
            while ancestors and constituents[ancestors[-1]].end < end:
                ancestors.pop()
            head = find_head(self.heads, start, end) if self.heads else None
            parent = ancestors[-1] if ancestors else None
            constituents.append(Constituent(node.label, start, end, node.confidence, head, node, self, index, parent))
            ancestors.append(index)
        return constituents

    @cached_property
    def traces(self) -> list[Trace]:
        """The empty elements from left to right. There are none if the model or the treebank has no traces."""
        return self.trace_annotation.build_traces(self) if self.trace_annotation else []

    @cached_property
    def tree_with_traces(self) -> Tree | None:
        """The tree in the Penn style, with empty elements, and with function tags and indices in its labels."""
        if self.tree is None or self.trace_annotation is None:
            return self.tree and self.tree.with_function_tags()
        trees = restore_traces(TreeColumns.from_trees([self.tree]), [self.trace_annotation.brackets])
        return build_trees(trees, "as-written")[0]

    def find(self, *labels: str) -> list[Constituent]:
        """Find phrases by label.

        Args:
            *labels: Labels such as `NP`, which also matches `NP-SBJ`.

        Returns:
            The phrases that have any of the labels, in preorder.

        Raises:
            UsageError: A label is not a string.
        """
        if not all(isinstance(label, str) for label in labels):
            raise UsageError(
                f'labels must be strings, not {labels!r}; pass each as a separate argument, as in find("NP", "VP")'
            )
        return [
            phrase for phrase in self.constituents if phrase.label in labels or get_category(phrase.label) in labels
        ]

    def search(
        self,
        pattern: Pattern | str,
        *,
        min_confidence: float = 0.0,
        keep_function_tags: bool = False,
        heads: HeadSource = None,
    ) -> list[SentenceMatch]:
        """Find the matches of a pattern. For many sentences, `Corpus.search` is faster.

        Args:
            pattern: A pattern in Tregex's language, such as `NP < PP`, or a name, such as `passive`.
            min_confidence: The minimum confidence of a match.
            keep_function_tags: Whether the pattern is matched against labels such as `NP-SBJ`.
            heads: The heads that head relations follow, as for `Corpus.search`.

        Returns:
            The matches, whose nodes are this sentence's constituents and tokens.

        Raises:
            UsageError: The sentence failed to parse, or the pattern is invalid as for `Corpus.search`.
        """
        pattern = as_pattern(pattern)
        if self.tree is None and self.error is None:
            return []
        columns = TreeColumns.from_trees([self._require_tree()])
        view = pattern.select_view(keep_function_tags)
        no_tags, no_heads = np.array([self.source_lacks or (False, not columns.is_head.any())]).T
        space = SearchSpace(columns, view, lacks_function_tags=no_tags, lacks_heads=no_heads)
        arrays = pattern.run(space, min_confidence=min_confidence, heads=heads)
        pattern.check_tree_coverage(space)
        return list(map(self._convert_match, build_matches(space, arrays, pattern.names)))

    def _convert_match(self, match: Match) -> SentenceMatch:
        node, named = match.node, {name: self._convert_node(node) for name, node in match.named.items()}
        return SentenceMatch(self._convert_node(node), named, node.start, node.end, match.confidence)

    def _convert_node(self, node: MatchedNode) -> Constituent | Token | Self:
        if node.space.trees.is_leaf[node.subtree_index]:
            return self.tokens[node.start]
        index = node.subtree_index - node.start - self._require_tree().is_wrapper  # the number of preceding phrases
        return self if index < 0 else self.constituents[index]

    def with_function_tags(self) -> Self:
        """Move the function tags into the labels, in `tree` and in `k_best`.

        Returns:
            A copy of the sentence with labels such as `NP-SBJ`.
        """
        k_best = tuple(ranked._replace(tree=ranked.tree.with_function_tags()) for ranked in self.k_best)
        return replace(self, tree=self.tree and self.tree.with_function_tags(), k_best=k_best)

    def draw(self, style: drawing.Style = "text", *, width: int | None = None, traces: bool = False) -> str:
        """Draw the tree.

        Args:
            style: `text`, `svg`, `latex` or `html`.
            width: For `text`, the maximum number of columns. A wider tree is drawn as an indented outline.
            traces: Whether to draw the empty elements, with an arrow from each antecedent to its trace.

        Returns:
            The drawing.

        Raises:
            UsageError: The sentence has no tree, or `style` is unknown.
        """
        return drawing.draw((traces and self.tree_with_traces) or self._require_tree(), style, width=width)

    def _repr_svg_(self) -> str | None:
        return self.draw("svg") if self.tree else None

    def to_nltk(self) -> Any:
        """Convert the tree for NLTK.

        Returns:
            An `nltk.Tree`, which does not store heads or confidences.

        Raises:
            UsageError: The sentence has no tree, or NLTK is not installed.
        """
        return to_nltk(self._require_tree())

    @classmethod
    def from_nltk(cls, tree: Any) -> Self:
        """Create a sentence from an NLTK tree.

        Args:
            tree: An `nltk.Tree` with a tag over each word.

        Returns:
            The sentence, as from `from_tree`.

        Raises:
            UsageError: A word has no tag, or a phrase has no children.
        """
        return cls.from_tree(from_nltk(tree))

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        """Create a sentence from an existing tree, such as a treebank's.

        Args:
            tree: The tree. A `TOP` root is added if it has none.

        Returns:
            The sentence. It has `heads` if every phrase with several children has a head child.
        """
        unmarked = [node for node in tree.nodes() if node.children and node.head_child is None]
        if unmarked and all(len(node.children) == 1 for node in unmarked) and len(tree.leaves()) > 1:
            tree, unmarked = tree.with_heads(lambda phrase: phrase.head_child or 0), []
        has_heads = not unmarked
        if not tree.is_wrapper:
            tree = Tree(ROOT_LABEL, [tree], head_child=0 if has_heads else None)
        return cls(tuple(tree.leaves()), tree, compute_governors(tree) if has_heads else None)

    def to_dict(self) -> dict[str, Any]:
        """Convert the sentence to JSON-compatible data.

        Returns:
            The text, tree, tokens, constituents, traces and flags by name. A `parent` is an index into `constituents`.
        """
        content = {
            "text": self.text,
            "start_char": self.start_char,
            "end_char": self.end_char,
            "tree": self.tree and str(self.tree),
            "tokens": [{name: getattr(token, name) for name in _TOKEN_FIELDS} for token in self.tokens],
            "root": self.heads.index(None) if self.heads else None,
            "constituents": [constituent.to_dict() for constituent in self.constituents],
            "traces": self.trace_annotation.to_dicts() if self.trace_annotation else [],
            "tree_with_traces": self.trace_annotation and self.trace_annotation.brackets,
            "pruned": self.pruned,
            "resplit": self.resplit,
            "error": self.error,
        }
        return content | ({"k_best": list(map(_serialize_ranked_tree, self.k_best))} if self.k_best else {})

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Restore a sentence from JSON-compatible data.

        Args:
            content: The result of `to_dict`.

        Returns:
            The sentence.

        Raises:
            UsageError: A field is missing, or the fields are inconsistent.
        """
        try:
            tokens = [Token(**token) for token in content["tokens"]]
            heads = None if content["root"] is None else tuple(token.head for token in tokens)
            to_leaf_word = str if NO_BREAK_SPACE in (content.get("tree") or NO_BREAK_SPACE) else join_multiword
            leaves = [Tree(token.tag, word=to_leaf_word(token.text)) for token in tokens if token.tag]
            tree = _deserialize_tree(leaves, content["constituents"], heads) if leaves else None
            return cls(
                words=tuple(token.text for token in tokens),
                tree=tree,
                heads=heads,
                offsets=tuple((token.start_char, token.end_char) for token in tokens),
                k_best=tuple(_deserialize_ranked_tree(leaves, ranked) for ranked in content.get("k_best", ())),
                ud=_collect_ud(tokens),
                trace_annotation=parse_trace_annotation(content.get("tree_with_traces"), tree),
                **decode_morphology(content["tokens"]),
                **{name: content[name] for name in ("text", "pruned", "resplit", "error")},
            )
        except (LookupError, TypeError, AttributeError, StopIteration) as error:
            reason = (
                f"it lacks the field {error}"
                if isinstance(error, KeyError)
                else "its fields are inconsistent or have the wrong types"
            )
            raise UsageError(f"this is no sentence as headspan writes them: {reason}") from None

    def to_json(self) -> str:
        """Serialize the sentence.

        Returns:
            One line of JSON, from which `from_json` restores an equal sentence.
        """
        return json.dumps(self.to_dict(), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Deserialize a sentence.

        Args:
            text: The result of `to_json`, or a line of `--format jsonl`.

        Returns:
            The sentence.

        Raises:
            UsageError: `text` is not valid JSON, or does not describe a sentence.
        """
        try:
            return cls.from_dict(json.loads(text))
        except json.JSONDecodeError as error:
            raise UsageError(f"this is not JSON: {error}") from None

    def _require_tree(self) -> Tree:
        if self.tree is None:
            raise UsageError(f"this sentence has no tree: {self.error or 'it is empty'}")
        return self.tree

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __str__(self) -> str:
        return str(self.tree or "")


class Request(NamedTuple):
    """A sentence to parse, with the caller's part-of-speech `tags` and `constraints`, if any."""

    sentence: Sentence
    tags: Sequence[str] | None = None
    constraints: Constraints | None = None


_TOKEN_FIELDS = [field.name for field in fields(Token)]


def decode_morphology(tokens: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the fields `lemmas` and `features` of the sentence whose `to_dict` has these `tokens`."""
    lemmas = tuple([token.get("lemma") for token in tokens])
    features = tuple([None if (feats := token.get("feats")) is None else _join_features(feats) for token in tokens])
    return {"lemmas": drop_if_missing(lemmas), "features": drop_if_missing(features)}


def _join_features(feats: Mapping[str, str | None]) -> str:
    """Programs that infer one schema for all tokens, such as DuckDB, add the features of the others as nulls."""
    return format_features({name: value for name, value in feats.items() if value is not None})


def drop_if_missing(values: Sequence[str | None]) -> tuple[str | None, ...] | None:
    """Return `values` as a tuple, or None if all of them are None."""
    return None if values.count(None) == len(values) else tuple(values)


def _collect_ud(tokens: list[Token]) -> UD | None:
    if not any(token.deprel for token in tokens):
        return None
    return UD(*zip(*((token.upos, token.ud_head, token.deprel) for token in tokens), strict=True))


def _serialize_ranked_tree(ranked: RankedTree) -> dict[str, Any]:
    sentence = Sentence.from_tree(ranked.tree)
    names = ("label", "start", "end", "confidence", "functions")
    return {
        "tree": str(ranked.tree),
        "score": ranked.score,
        "probability": ranked.probability,
        "log_probability": ranked.log_probability,
        "heads": sentence.heads and list(sentence.heads),
        "constituents": [{name: getattr(phrase, name) for name in names} for phrase in sentence.constituents],
    }


def _deserialize_ranked_tree(leaves: list[Tree], content: Mapping[str, Any]) -> RankedTree:
    return RankedTree(
        _deserialize_tree(leaves, content["constituents"], content["heads"]),
        content["log_probability"],
        content.get("score"),
    )


def _deserialize_tree(leaves: list[Tree], constituents: list[dict[str, Any]], heads: Governors | None) -> Tree:
    phrases: Phrases = {}
    for phrase in constituents:
        functions = () if get_function_tags(label := phrase["label"]) else tuple(phrase.get("functions", ()))
        phrases.setdefault((phrase["start"], phrase["end"]), []).append((label, phrase["confidence"], functions))
    return build_tree(leaves, phrases, heads)
