"""Patterns that have names, such as `passive`. The bundled file, named.toml, describes its own format."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from headspan.errors import HeadspanError, UsageError, format_unknown_name
from headspan.files import PathName
from headspan.files.toml import TomlFile
from headspan.patterns.bundled import ABBREVIATIONS_TABLE, load_bundled_file
from headspan.patterns.pattern import Pattern
from headspan.patterns.search_space import SearchSpace
from headspan.trees import Tree

_ABBREVIATION = re.compile(r"(?<!\\[pPxN])\{([a-z][a-z-]*)\}")
_KEY_TYPES = {"pattern": str, "description": str, "function-tags": bool, "matches": list, "misses": list}
_TYPE_NAMES = {str: "text in quotes", bool: "true or false", list: "a list of trees in quotes"}


@dataclass(frozen=True)
class NamedPattern:
    """A construction's pattern, with trees that it must match, and `misses` that it must not."""

    name: str
    text: str
    description: str = ""
    sees_function_tags: bool = False
    matches: tuple[str, ...] = ()
    misses: tuple[str, ...] = ()
    is_bundled: bool = False

    @cached_property
    def pattern(self) -> Pattern:
        """It matches a node once at most, so that its count is that of the construction."""
        pattern = Pattern(self.text, distinct=True)
        pattern.sees_function_tags = self.sees_function_tags
        pattern.english_name = self.name if self.is_bundled else None
        return pattern

    def check(self) -> None:
        """Raise an error if the pattern is malformed or an example fails."""
        pattern = self.pattern
        for examples, must_match in (self.matches, True), (self.misses, False):
            for example in examples:
                trees = [Tree.from_string(str(example))]
                space = SearchSpace.from_trees(trees, include_functions=self.sees_function_tags)
                if pattern.run(space, count_only=True).counts.any() != must_match:
                    raise UsageError(f"the pattern {'misses' if must_match else 'matches'} its example {example}")


def named_patterns(*files: PathName) -> dict[str, NamedPattern]:
    """Load the bundled patterns and those in `files`.

    Args:
        *files: TOML files of patterns, whose examples are checked. A later pattern replaces an earlier one of its name.

    Returns:
        The patterns by name.

    Raises:
        FileError: A file can't be read, or has a malformed pattern or a failing example.
    """
    patterns: dict[str, NamedPattern] = {}
    abbreviations: dict[str, str] = {}
    for file in load_bundled_file(), *map(TomlFile, files):
        for name, entry in file.content.items():
            if not isinstance(entry, dict):
                raise file.make_error([name], f"{name} stands before any [name] of a pattern")
        abbreviations |= file.content.get(ABBREVIATIONS_TABLE, {})
        for name in [name for name in file.content if name != ABBREVIATIONS_TABLE]:
            try:
                patterns[name] = _create_named_pattern(
                    name, file.content[name], abbreviations, file is load_bundled_file()
                )
                if not patterns[name].is_bundled:
                    patterns[name].check()
            except HeadspanError as error:
                raise file.make_error([name], f"{name}: {error.list_lines()[0]}") from None
    return patterns


@lru_cache(maxsize=64)
def as_pattern(pattern: Pattern | str) -> Pattern:
    """Return the bundled pattern named `pattern`, or else compile it. A malformed one raises `PatternError`."""
    if isinstance(pattern, Pattern):
        return pattern
    return named.pattern if (named := named_patterns().get(pattern)) else Pattern(pattern)


def _create_named_pattern(
    name: str, entry: dict[str, Any], abbreviations: dict[str, str], is_bundled: bool
) -> NamedPattern:
    for key, value in entry.items():
        if key not in _KEY_TYPES:
            raise UsageError(format_unknown_name("key", key, _KEY_TYPES))
        if not isinstance(value, _KEY_TYPES[key]):
            raise UsageError(f"{key} must be {_TYPE_NAMES[_KEY_TYPES[key]]}")
    if "pattern" not in entry:
        raise UsageError("it has no pattern")

    def expand_abbreviation(use: re.Match[str]) -> str:
        if use[1] not in abbreviations:
            raise UsageError(format_unknown_name("abbreviation", use[1], abbreviations))
        return str(abbreviations[use[1]])

    return NamedPattern(
        name,
        _ABBREVIATION.sub(expand_abbreviation, entry["pattern"].strip()),
        entry.get("description", ""),
        entry.get("function-tags", False),
        tuple(entry.get("matches", ())),
        tuple(entry.get("misses", ())),
        is_bundled,
    )
