"""Parsing a pattern's text into its syntax tree, by recursive descent.

pattern      described ("|" described)*
described    node [conditions]
node         "(" described ")" | description
conditions   conjunction ("|" conjunction)*
conjunction  condition (["&"] condition)*
condition    ("!" | "?") condition | "[" conditions "]" | "(" conditions ")" | relation node
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from headspan.errors import format_unknown_name
from headspan.patterns.errors import PatternError
from headspan.patterns.java_regex import RegexSyntaxError
from headspan.patterns.regexes import Regex
from headspan.patterns.relations import CHAIN_KINDS, MAX_ORDINAL, ORDINAL_KINDS, RELATIONS, STEP_DOWN, Relation
from headspan.patterns.syntax import (
    And,
    Condition,
    Description,
    LabelDescription,
    Maybe,
    NodePattern,
    Not,
    Or,
    Related,
    Root,
    SameLabel,
    SameNode,
)

MAX_NESTING = 50

_BASE_REGEX_SIZE, _REGEX_SIZE_PER_CHARACTER = 40_000, 5  # a long list of words under (?i) still fits
_CHILDREN = "<..."
_OPERATORS = sorted([*RELATIONS, *CHAIN_KINDS, _CHILDREN, "<<<-", ">-"], key=len, reverse=True)
_NOT_IN_NAME = r"\s()\[\]/@!#%&=?<>~.,$:"
_TOKEN = re.compile(
    rf"""(?P<relation>{"|".join(map(re.escape, _OPERATORS))})
    |(?P<regex>/(?:\\/|[^/\n\r])*/)
    |(?P<number>[0-9]+)
    |(?P<name>[^{_NOT_IN_NAME}_|{{}};][^{_NOT_IN_NAME}]*)
    |(?P<symbol>__|_ROOT_|\S)""",
    re.VERBOSE,
)
_GROUPS = {"(": ")", "[": "]"}


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


class PatternParser:
    """Parses one pattern into `alternatives`, and collects the `names` that it gives to nodes, in order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_Token(str(match.lastgroup), match[0], match.start()) for match in _TOKEN.finditer(text)]
        self._tokens.append(_Token("end", "", len(text.rstrip())))
        self._token_index = self._nesting = self._negations = 0
        self._remaining_regex_size = _BASE_REGEX_SIZE + _REGEX_SIZE_PER_CHARACTER * len(text)
        self._declared: set[str] = set()
        self.names: dict[str, None] = {}
        self.warnings: list[str] = []
        self.labels: set[str] = set()
        """The labels and words that it spells out."""
        self.alternatives = [self._parse_described()]
        while self._accept_token("|"):
            self._declared = set()
            self.alternatives.append(self._parse_described())
        if self._next_token.kind != "end":
            raise self._create_unexpected_error("a relation, such as <")

    def _parse_described(self) -> NodePattern:
        node = self._parse_node()
        if not self._starts_condition():
            return node
        condition = self._parse_conditions()
        return replace(node, condition=And((node.condition, condition)) if node.condition else condition)

    def _parse_node(self) -> NodePattern:
        if (opening := self._accept_token("(")) is None:
            description = self._parse_description()
            return NodePattern(description, None if isinstance(description, SameNode) else self._parse_new_name())
        with self._enter_group(opening, ")"):
            return self._parse_described()

    def _parse_description(self) -> Description:
        negation, basic = self._accept_token("!"), bool(self._accept_token("@"))
        if reference := self._accept_token("=") or self._accept_token("~"):
            name = self._expect_token("name", "the name of a node")
            if name.text not in self._declared:
                raise self._create_error(
                    name, f"{format_unknown_name('earlier node named', name.text, self._declared)}"
                )
            if negation:
                self._add_warning(
                    negation, f"! has no effect before {reference.text}{name.text}; put it before the relation"
                )
            return SameNode(name.text) if reference.text == "=" else SameLabel(name.text, basic)
        if self._accept_token("_ROOT_"):
            return Root(bool(negation))
        text = self._parse_label_text()
        return LabelDescription(text, bool(negation), basic, tuple(self._parse_variables(text)))

    def _parse_label_text(self) -> frozenset[str] | Regex | None:
        if self._accept_token("__"):
            return None
        if self._next_token.kind == "regex":
            token = self._take_token()
            try:
                expression = Regex(token.text[1:-1], self._remaining_regex_size)
            except RegexSyntaxError as error:
                raise self._create_error(token, f"this regular expression can't be used: {error}") from None
            self._remaining_regex_size -= expression.size
            return expression
        token = self._expect_token("name", "a label, a word, a /regular expression/ or __")
        if token.text.endswith("|"):
            self._add_warning(
                token, f"the | in {token.text} is read as part of the label; for 'or', put a space before it"
            )
        names = frozenset(filter(None, token.text.split("|")))
        self.labels |= names
        return names

    def _parse_variables(self, text: object) -> Iterator[tuple[int, str]]:
        while sign := self._accept_token("#"):
            if not isinstance(text, Regex):
                raise self._create_error(sign, "only a regular expression can bind a variable")
            number = self._expect_token("number", "the number of a group")
            if float(number.text) > text.groups:
                raise self._create_error(number, f"the regular expression has no group {number.text}")
            if not self._accept_token("%"):
                raise self._create_unexpected_error("% and the name of a variable")
            yield int(float(number.text)), self._expect_token("name", "the name of a variable").text

    def _parse_new_name(self) -> str | None:
        if not self._accept_token("="):
            return None
        name = self._expect_token("name", "a name for the node")
        if self._negations:
            raise self._create_error(name, "a node in a negated condition is never found, so it can't have a name")
        if name.text in self._declared:
            raise self._create_error(name, f"an earlier node is named {name.text!r} too")
        self._declared.add(name.text)
        self.names[name.text] = None
        return name.text

    def _parse_conditions(self) -> Condition:
        before = self._declared.copy()
        parts = [self._parse_conjunction()]
        while self._next_token.text == "|" and self._starts_condition(1):
            self._take_token()
            in_other_branches, self._declared = self._declared, before.copy()
            parts.append(self._parse_conjunction())
            self._declared |= in_other_branches
        return Or(tuple(parts)) if len(parts) > 1 else parts[0]

    def _parse_conjunction(self) -> Condition:
        parts = [self._parse_condition()]
        while self._accept_token("&") or self._starts_condition():
            parts.append(self._parse_condition())
        return And(tuple(parts)) if len(parts) > 1 else parts[0]

    def _starts_condition(self, lookahead: int = 0) -> bool:
        """After a `|`, brackets and `!` may open a whole pattern too, so what follows them decides."""
        index = self._token_index + lookahead
        while lookahead and self._tokens[index].text in ("!", "("):
            index += 1
        return self._tokens[index].kind == "relation" or self._tokens[index].text in ("!", "?", *_GROUPS)

    def _parse_condition(self) -> Condition:
        if self._next_token.text in _GROUPS:
            with self._enter_group(opening := self._take_token(), _GROUPS[opening.text]):
                return self._parse_conditions()
        if not (prefix := self._accept_token("!") or self._accept_token("?")):
            return self._parse_related()
        is_negation = prefix.text == "!"
        self._negations += is_negation
        with self._enter_group(prefix):
            part = self._parse_condition()
        self._negations -= is_negation
        if isinstance(part, Maybe if is_negation else Not):
            raise self._create_error(prefix, "a condition can't be both negated and optional")
        if isinstance(part, Not):
            self._add_warning(prefix, "this ! has no effect, since two negations of one condition do not cancel")
        return part if isinstance(part, Not | Maybe) else Not(part) if is_negation else Maybe(part)

    def _parse_related(self) -> Condition:
        operator = self._expect_token("relation", "a relation, such as <")
        if operator.text == _CHILDREN:
            return self._parse_children()
        if operator.text in CHAIN_KINDS:
            link = self._parse_link()
            return Related(Relation(CHAIN_KINDS[operator.text]), self._parse_node(), link)
        return Related(self._parse_relation(operator), self._parse_node())

    def _parse_relation(self, operator: _Token) -> Relation:
        stem = operator.text.removesuffix("-")
        if stem in ORDINAL_KINDS and (self._next_token.kind == "number" or operator.text not in RELATIONS):
            number = self._expect_token("number", "a number")
            if not 0 < float(number.text) < MAX_ORDINAL:
                raise self._create_error(number, "positions count from 1, or back from -1")
            if self._next_token.text in ("", ")", "]"):
                message = f"a number here is a child's position; for the word, write /^{number.text}$/"
                raise self._create_error(number, message)
            ordinal = int(float(number.text))  # `int` refuses thousands of digits, even leading zeros
            return Relation(ORDINAL_KINDS[stem], ordinal if stem == operator.text else -ordinal)
        return RELATIONS[operator.text]

    def _parse_link(self) -> LabelDescription:
        if self._next_token.text not in _GROUPS:
            negated = bool(self._accept_token("!"))
            if self._next_token.kind != "regex":
                raise self._create_unexpected_error("the label of the nodes on the way, in brackets, as in <+(VP)")
            return LabelDescription(self._parse_label_text(), negated)
        with self._enter_group(opening := self._take_token(), _GROUPS[opening.text]):
            negated, basic = bool(self._accept_token("!")), bool(self._accept_token("@"))
            return LabelDescription(self._parse_label_text(), negated, basic)

    def _parse_children(self) -> Condition:
        if (opening := self._accept_token("{")) is None:
            raise self._create_unexpected_error("the children in braces, as in <... { DT ; NN }")
        with self._enter_group(opening, "}"):
            children = [self._parse_node()]
            while self._accept_token(";"):
                children.append(self._parse_node())
        conditions = [Related(Relation(STEP_DOWN, ordinal), child) for ordinal, child in enumerate(children, 1)]
        return And((*conditions, Not(Related(Relation(STEP_DOWN, len(children) + 1), NodePattern(LabelDescription())))))

    @contextmanager
    def _enter_group(self, opening: _Token, closing: str | None = None) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise self._create_error(opening, f"the pattern is nested more than {MAX_NESTING} deep")
        yield
        self._nesting -= 1
        if closing and not self._accept_token(closing):
            if self._next_token.kind == "end" and closing != "}":
                raise self._create_error(opening, f"this {opening.text} is never closed")
            raise self._create_unexpected_error(
                "; or }, with a space before it" if closing == "}" else f"a relation or {closing}"
            )

    @property
    def _next_token(self) -> _Token:
        return self._tokens[self._token_index]

    def _take_token(self) -> _Token:
        self._token_index += 1
        return self._tokens[self._token_index - 1]

    def _accept_token(self, text: str) -> _Token | None:
        return self._take_token() if self._next_token.text == text else None

    def _expect_token(self, kind: str, expected: str) -> _Token:
        if self._next_token.kind != kind:
            raise self._create_unexpected_error(expected)
        return self._take_token()

    def _create_unexpected_error(self, expected: str) -> PatternError:
        token, last = self._next_token, self._tokens[self._token_index - 1]
        if token.text == "/":
            return self._create_error(token, "this regular expression has no closing /")
        message = f"expected {expected}, but {'the pattern ends' if token.kind == 'end' else f'found {token.text!r}'}"
        if token.text == "|":
            message += "; for either of two labels, write DT|NN without spaces"
        elif token.kind == "number" or (last.text in ("$", ".", ",", ":") and token.text in ("", ")", "]")):
            message += r"; a label with $ . , : or a first digit needs a regular expression, as in /^PRP\$$/"
        return self._create_error(token, message)

    def _create_error(self, token: _Token, message: str) -> PatternError:
        return PatternError(self._text, token.position, message)

    def _add_warning(self, token: _Token, message: str) -> None:
        self.warnings.append(f"the pattern, at character {token.position + 1}: as in Tregex, {message}")
