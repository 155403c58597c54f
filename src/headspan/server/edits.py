"""The edits of the workbench, and the constraints that they impose on later parses of the sentence."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field, NonNegativeInt

from headspan.corpus.sentence import Request
from headspan.errors import UsageError
from headspan.parsing import Parser, Sentence
from headspan.parsing.options import Constraint
from headspan.server.draft import Bracket, Draft
from headspan.server.schemas import RequestBody
from headspan.text import MAX_TOKEN_LENGTH
from headspan.trees import Span, get_category
from headspan.trees.labels import EMPTY_TAG, WRAPPER_LABELS

UNKNOWN_LABEL, UNKNOWN_TAG = "X", "XX"


def _validate_label(label: str) -> str:
    if not label.isprintable() or {"(", ")", " "} & set(label):
        raise ValueError(f"a label must have no spaces, parentheses or control characters, but got {label!r}")
    if get_category(label) in (EMPTY_TAG, *WRAPPER_LABELS):
        raise ValueError(f"the label {label!r} is reserved for roots or empty elements; choose another")
    return label


def _validate_token(token: str) -> str:
    if not token.strip() or not token.replace("\xa0", " ").translate({0x200C: None, 0x200D: None}).isprintable():
        raise ValueError(f"a token must be printable and not blank, but got {token!r}")
    return token


LabelText = Annotated[str, Field(max_length=100), AfterValidator(_validate_label)]
TokenText = Annotated[str, Field(max_length=MAX_TOKEN_LENGTH), AfterValidator(_validate_token)]


class SpanConstraint(NamedTuple):
    """A required or forbidden bracket, or a span whose labels are fixed. A `label` of None matches any label."""

    kind: Literal["required", "forbidden", "fixed"]
    start: int
    end: int
    label: str | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end


class ConstraintEdit(RequestBody):
    """Require or forbid a bracket, or remove the constraints within a span."""

    kind: Literal["require", "forbid", "release"]
    start: NonNegativeInt
    end: NonNegativeInt
    label: LabelText | None = None


class LabelEdit(RequestBody):
    """Relabel a node, or insert a unary phrase above it."""

    kind: Literal["relabel", "wrap"]
    node: int
    label: LabelText


class NodeEdit(RequestBody):
    """Mark a node as the head child of its parent, or remove a phrase."""

    kind: Literal["head", "remove"]
    node: int


class TokenEdit(RequestBody):
    """Replace the tokens of a span, to split, join or respell them."""

    kind: Literal["retokenize"]
    start: NonNegativeInt
    end: NonNegativeInt
    tokens: list[TokenText] = Field(min_length=1, max_length=100)


class SplitEdit(RequestBody):
    """Start a new sentence at the word `start`."""

    kind: Literal["split"]
    start: NonNegativeInt


class SentenceEdit(RequestBody):
    """Append the next sentence to this one, or only reparse this one."""

    kind: Literal["join", "parse"]


Edit = Annotated[
    ConstraintEdit | LabelEdit | NodeEdit | TokenEdit | SplitEdit | SentenceEdit, Field(discriminator="kind")
]


@dataclass
class Annotation:
    """The draft of a sentence, with the constraints from its earlier edits."""

    draft: Draft
    constraints: list[SpanConstraint] = field(default_factory=list)

    def add_constraint(self, new: SpanConstraint) -> None:
        """Add the constraint `new`, and remove those that it contradicts or supersedes."""

        def is_compatible(old: SpanConstraint) -> bool:
            if old.span == new.span:
                return old.kind == new.kind == "forbidden" and old != new and new.label is not None
            return new.kind == "forbidden" or old.kind == "forbidden" or not _spans_cross(old.span, new.span)

        self.constraints = [*filter(is_compatible, self.constraints), new]

    def fix_labels(self, span: Span) -> None:
        """Fix the current labels of `span`. If it has none, forbid it."""
        self.add_constraint(SpanConstraint("fixed" if span in self.draft.compute_chains() else "forbidden", *span))

    def map_constraints(self, map_boundary: Callable[[int], int | None]) -> None:
        """Apply `map_boundary` to both ends of each constraint, and drop those for which it returns None."""
        mapped = [
            (constraint, map_boundary(constraint.start), map_boundary(constraint.end))
            for constraint in self.constraints
        ]
        self.constraints = [
            constraint._replace(start=start, end=end)
            for constraint, start, end in mapped
            if start is not None and end is not None
        ]


class TreeEditor:
    """Applies edits, and reparses sentences under their constraints.

    Args:
        parser: The parser whose labels and requests are used.
        parse: Parses one request, for example through a queue. By default `parser` is called directly.
    """

    def __init__(self, parser: Parser, parse: Callable[[Request], Sentence] | None = None) -> None:
        self.parser, self._parse = parser, parse or (lambda request: next(parser.parse_requests([request])))
        self.labels: Collection[str] = {label for chain in parser.model.config.labels for label in chain}
        self._cache: tuple[object, Sentence] | None = None

    def apply_edit(self, edit: Edit, annotations: Sequence[Annotation], *, reparse: bool = True) -> list[Annotation]:
        """Apply one edit.

        Args:
            edit: The edit.
            annotations: The sentence, followed for a join by the next one. They are modified in place.
            reparse: Whether to reparse the sentence after a change of its brackets or words.

        Returns:
            The sentences that replace `annotations`: two after a split, and otherwise one.

        Raises:
            UsageError: The span or node of `edit` is invalid for this sentence.
        """
        annotation = annotations[0]
        match edit:
            case LabelEdit() | NodeEdit():
                self._apply_node_edit(edit, annotation)
                return [annotation]
            case ConstraintEdit():
                self._apply_constraint_edit(edit, annotation)
            case TokenEdit():
                self._apply_token_edit(edit, annotation)
            case SplitEdit():
                return [
                    self.reparse_with_constraints(half) if reparse else half
                    for half in _split_sentence(annotation, edit.start)
                ]
            case SentenceEdit(kind="join"):
                word_offset, next_annotation = len(annotation.draft.leaves), annotations[1]
                next_annotation.map_constraints(lambda position: position + word_offset)
                annotation.constraints += next_annotation.constraints
                annotation.draft.extend(next_annotation.draft)
        return [self.reparse_with_constraints(annotation) if reparse or edit.kind == "parse" else annotation]

    def parse_annotation(self, annotation: Annotation) -> Sentence:
        """Parse the words of `annotation` under its constraints. The result has an `error` if there are too many."""
        words, chains = annotation.draft.words, annotation.draft.compute_chains()
        required, forbidden = list[Constraint](), list[Constraint]()
        for kind, start, end, label in annotation.constraints:
            label = chains.get((start, end), [None])[0] if kind == "fixed" else label and get_category(label)
            if label in self.labels or kind != "forbidden" or label is None:
                bracket = (start, end, label) if label and label in self.labels else (start, end)
                (forbidden if kind == "forbidden" else required).append(bracket)
        cached, key = self._cache, (words, required, forbidden)
        if cached is None or cached[0] != key:  # an edit and the view of its result share one parse
            self._cache = cached = key, self._parse(self.parser.request(words, required=required, forbidden=forbidden))
        return cached[1]

    def reparse_with_constraints(self, annotation: Annotation) -> Annotation:
        """Replace the phrases of `annotation` by those of its constrained parse, unless the parse fails."""
        if (tree := self.parse_annotation(annotation).tree) is not None:
            chains = annotation.draft.compute_chains()
            fixed = {
                constraint.span: chains.get(constraint.span, [])
                for constraint in annotation.constraints
                if constraint.kind == "fixed"
            }
            annotation.draft.rebracket({**tree.with_function_tags().chains(), **fixed})
        return annotation

    def _apply_constraint_edit(self, edit: ConstraintEdit, annotation: Annotation) -> None:
        """Record the constraint, and make the smallest change to the draft that satisfies it."""
        span, chains = _validate_span(edit.start, edit.end, annotation.draft), annotation.draft.compute_chains()
        edit_category, chain = edit.label and get_category(edit.label), chains.get(span, [])
        if edit.kind == "release":
            annotation.constraints = [
                constraint
                for constraint in annotation.constraints
                if not (span[0] <= constraint.start and constraint.end <= span[1])
            ]
        elif edit.kind == "forbid":
            annotation.add_constraint(SpanConstraint("forbidden", *span, edit_category))
            annotation.draft.rebracket(
                chains | {span: [label for label in chain if edit_category and label != edit_category]}
            )
        else:
            annotation.add_constraint(
                SpanConstraint(
                    "required" if not edit_category or edit_category in self.labels else "fixed", *span, edit_category
                )
            )
            if edit_category and edit_category not in chain:
                chain = [edit_category]
            elif not chain:
                tree = self.parse_annotation(annotation).tree
                chain = list(tree.with_function_tags().chains()[span]) if tree else [UNKNOWN_LABEL]
            annotation.draft.rebracket(
                {other: chains[other] for other in chains if not _spans_cross(other, span)} | {span: chain}
            )
            if edit.label and edit.label != edit_category:
                phrases = (phrase for phrase in annotation.draft.phrases if phrase.span == span)
                next(phrase for phrase in phrases if get_category(phrase.label) == edit_category).relabel(edit.label)

    def _apply_node_edit(self, edit: LabelEdit | NodeEdit, annotation: Annotation) -> None:
        bracket = _get_node(edit.node, annotation.draft)
        match edit:
            case LabelEdit(kind="relabel"):
                bracket.relabel(edit.label)
            case LabelEdit(kind="wrap"):
                annotation.draft.wrap_node(bracket, edit.label)
            case NodeEdit(kind="head"):
                if (parent := annotation.draft.compute_parents()[bracket]) is None:
                    raise UsageError(f"{bracket.label} is the top node, so it has no parent to be the head of")
                annotation.draft.mark_head(bracket)
                annotation.fix_labels(parent.span)
            case NodeEdit(kind="remove"):
                if bracket.word is not None:
                    raise UsageError(f"{bracket.label} is a tag, which can't be removed; choose a phrase")
                annotation.draft.remove_phrase(bracket)
        if bracket.word is None or edit.kind == "wrap":
            annotation.fix_labels(bracket.span)

    def _apply_token_edit(self, edit: TokenEdit, annotation: Annotation) -> None:
        start, end = _validate_span(edit.start, edit.end, annotation.draft)
        length_change = len(edit.tokens) - (end - start)
        annotation.draft.replace_words(start, end, edit.tokens)
        annotation.map_constraints(
            lambda position: position if position <= start else position + length_change if position >= end else None
        )
        if length_change:
            for leaf, tag in list(zip(annotation.draft.leaves, self.parse_annotation(annotation).tags, strict=False))[
                start : end + length_change
            ]:
                leaf.relabel(tag)


def _split_sentence(annotation: Annotation, position: int) -> list[Annotation]:
    word_count = len(annotation.draft.leaves)
    if not 0 < position < word_count:
        raise UsageError(
            f"a new sentence can start at any word but the first; got start={position} for {word_count} words"
        )
    first, second = annotation, deepcopy(annotation)
    first.draft.restrict_words(0, position)
    second.draft.restrict_words(position, word_count)
    first.map_constraints(lambda boundary: boundary if boundary <= position else None)
    second.map_constraints(lambda boundary: boundary - position if boundary >= position else None)
    return [first, second]


def _spans_cross(left: Span, right: Span) -> bool:
    return left[0] < right[0] < left[1] < right[1] or right[0] < left[0] < right[1] < left[1]


def _validate_span(start: int, end: int, draft: Draft) -> Span:
    if not start < end <= len(draft.leaves):
        raise UsageError(
            f"the span [{start}, {end}) is empty or out of range: the sentence has {len(draft.leaves)} words"
        )
    return start, end


def _get_node(index: int, draft: Draft) -> Bracket:
    if index not in draft.nodes_by_index:
        raise UsageError(f"node {index} is the root, a trace or out of range; choose a phrase or a word")
    return draft.nodes_by_index[index]
