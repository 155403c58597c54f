"""The syntax tree of a pattern, which `grammar` builds from its text."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from headspan.patterns.regexes import Regex
from headspan.patterns.relations import Relation

_MAX_CACHED_LABELS = 200_000
_MARKERS = r"\-=|#^~_\["
_BASIC_CATEGORY = re.compile(rf"(?:([{_MARKERS}])[^{_MARKERS}]+\1|.?)[^{_MARKERS}]*", re.DOTALL)


def to_basic_category(label: str) -> str:
    """Return what `@` tests: `label` up to its first marker. A leading marker protects its partner, as in `-LRB-`."""
    match = _BASIC_CATEGORY.match(label)
    return match[0] if match else label


class Term(NamedTuple):
    """A label, a word or a `/regular expression/`, as a pattern spells it. `is_basic` says that it follows `@`."""

    text: str
    is_basic: bool

    @property
    def is_regex(self) -> bool:
        return self.text.startswith("/")


@dataclass(frozen=True)
class LabelDescription:
    """A description of a node by its label.

    `NP|VP`, `/^V/`, or with no `text` at all `__`. Each of the `variables` is a group's number and a name.
    """

    text: frozenset[str] | Regex | None = None
    negated: bool = False
    basic: bool = False
    variables: tuple[tuple[int, str], ...] = ()

    def create_test(self) -> Callable[[str], bool]:
        """Return a function that tests whether a label matches this description, ignoring `variables`."""
        if isinstance(self.text, Regex):
            return lru_cache(maxsize=_MAX_CACHED_LABELS)(partial(self._matches_regex, self.text))
        names, negated = self.text, self.negated
        if names is None:
            return lambda _: not negated
        if self.basic:  # most words fail the quick test of the prefix
            prefixes = tuple(names)
            return lambda label: (label.startswith(prefixes) and to_basic_category(label) in names) != negated
        return (lambda label: label not in names) if negated else names.__contains__

    def _matches_regex(self, expression: Regex, label: str) -> bool:
        return bool(expression.search(to_basic_category(label) if self.basic else label)) != self.negated


@dataclass(frozen=True)
class Root:
    """The description `_ROOT_`, which matches a tree's root."""

    negated: bool


@dataclass(frozen=True)
class SameNode:
    """The description `=name`, which matches the node of that name."""

    name: str


@dataclass(frozen=True)
class SameLabel:
    """The description `~name`, which matches any node with the label of that one."""

    name: str
    basic: bool


Description = LabelDescription | Root | SameNode | SameLabel


@dataclass(frozen=True)
class NodePattern:
    """A node's description, its name, and the condition that it must meet."""

    description: Description
    name: str | None = None
    condition: Condition | None = None


@dataclass(frozen=True)
class Related:
    """The condition that a node stands in a relation to one that matches the `target`.

    For a chain such as `<+(VP)`, `link` describes the nodes on the way.
    """

    relation: Relation
    target: NodePattern
    link: LabelDescription | None = None


@dataclass(frozen=True)
class And:
    """The condition that all parts hold."""

    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Or:
    """The condition that any part holds."""

    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Not:
    """The condition that its part does not hold."""

    part: Condition


@dataclass(frozen=True)
class Maybe:
    """A condition that always holds, and names nodes if its part does."""

    part: Condition


Condition = Related | And | Or | Not | Maybe
