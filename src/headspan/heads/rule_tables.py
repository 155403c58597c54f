"""Head percolation tables (Collins 1999), read from data files. The format is in docs/how-to/heads.md."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from headspan.datafiles import BundledTables, DataFileRow
from headspan.files import DEFAULT_ENCODING, PathName
from headspan.heads.finders import LocalFinder

RULE_SETS = BundledTables("rule table", Path(__file__).with_name("rule_sets"))

_ANY_PARENT = "*"
_SETTINGS = {"%cut": "- = # ^ ~ |", "%conjunctions": "", "%punctuation": "", "%edge-skips-punctuation": None}
_KINDS = ("rank", "any", "not", "edge")


class _Search(NamedTuple):
    side: str
    kind: str
    labels: list[str]

    def get_order(self, count: int) -> range:
        return range(count) if self.side == "left" else range(count - 1, -1, -1)

    def find(self, children: list[str]) -> int | None:
        order = self.get_order(len(children))
        if self.kind == "rank":
            present_labels = filter(children.__contains__, self.labels)
            return next((index for label in present_labels for index in order if children[index] == label), None)
        return next((index for index in order if (children[index] in self.labels) != (self.kind == "not")), None)


class RuleTable(LocalFinder):
    """A head finder that follows a table of rules.

    A parent's searches run in order. If none finds a child, the head is the child at which the last search began.

    Args:
        name: The name of the table, for messages.
        rows: The rules and settings.

    Raises:
        FileError: A row is malformed.

    Examples:
        >>> rules("collins").head_child("NP", ["DT", "NN"])
        1
    """

    def __init__(self, name: str, rows: Iterable[DataFileRow]) -> None:
        super().__init__()
        self.name, self.rows = name, list(rows)
        self._settings = {key: value.split() for key, value in _SETTINGS.items() if value is not None}
        self._searches: dict[str, list[_Search]] = {}
        self._stripped_labels: dict[str, str] = {}
        for row in self.rows:
            (self._add_setting if row.fields[0].startswith("%") else self._add_search)(row)
        self._fallback = self._searches.pop(_ANY_PARENT, [_Search("left", "not", self._settings["%punctuation"])])

    def check_labels(self) -> None:
        """Raise `FileError` if a rule names a child label that `%cut` makes impossible to match."""
        for row in self.rows:
            labels = [] if row.fields[0].startswith("%") else row.fields[3:]
            if invalid_label := next((label for label in labels if self._strip_label(label) != label), None):
                raise row.make_error(
                    f"{invalid_label} can never match, "
                    f"as a child's label is truncated to {self._strip_label(invalid_label)} (see %cut)"
                )

    def _add_setting(self, row: DataFileRow) -> None:
        name, *values = row.fields
        if name not in _SETTINGS:
            raise row.make_error(f"there is no setting {name}; a rule table has {', '.join(_SETTINGS)}")
        self._settings[name] = values

    def _add_search(self, row: DataFileRow) -> None:
        parents, *fields = row.fields
        if len(fields) < 2 or fields[0] not in ("left", "right") or fields[1] not in _KINDS:
            raise row.make_error(
                f"a line of a rule table needs a parent, then left or right, then one of {', '.join(_KINDS)}, "
                f"as in 'NP right any NN NNS'; this begins {' '.join(row.fields[:3])[:60]!r}"
            )
        search = _Search(fields[0], fields[1], fields[2:])
        if (search.kind == "edge") == bool(search.labels):
            raise row.make_error("edge takes no labels" if search.labels else f"{search.kind} needs labels to look for")
        for parent in parents.split("|"):
            searches = self._searches.setdefault(parent, [])
            if searches and searches[-1].kind == "edge":
                raise row.make_error(
                    f"this rule can never apply, as {parent} already has an edge rule, which always matches"
                )
            searches.append(search)

    def choose(self, parent: str, children: tuple[str, ...]) -> tuple[int, bool]:
        searches = self._searches.get(parent) or self._searches.get(self._strip_label(parent).removeprefix("@"))
        return self._run_searches(searches or self._fallback, children), searches is None

    def describe_fallback(self) -> str:
        rule = "; ".join(" ".join([side, kind, *labels]) for side, kind, labels in self._fallback)
        return f"no rule in {self.name}, so its fallback, {'left edge' if rule == 'left not' else rule}"

    def _run_searches(self, searches: list[_Search], children: tuple[str, ...]) -> int:
        labels = [self._strip_label(child) for child in children]
        last = searches[-1]
        if "%edge-skips-punctuation" in self._settings:
            searches = [*searches, _Search(last.side, "not", self._settings["%punctuation"])]
        for search in searches:
            if (head := search.find(labels)) is not None:
                return self._move_to_first_conjunct(head, labels, children)
        return last.get_order(len(labels))[0]

    def _move_to_first_conjunct(self, head: int, labels: list[str], children: tuple[str, ...]) -> int:
        follows_conjunction = head >= 2 and labels[head - 1] in self._settings["%conjunctions"]
        return head - 2 if follows_conjunction and children[head - 2] not in self._settings["%punctuation"] else head

    def _strip_label(self, label: str) -> str:
        """Truncate `label` at its first `%cut` character. A label such as `-LRB-` keeps both enclosing characters."""
        if label in self._stripped_labels:
            return self._stripped_labels[label]
        closing_index = label.find(label[:1], 2)
        ends = (
            index for index, char in enumerate(label) if char in self._settings["%cut"] and 0 < index != closing_index
        )
        return self._stripped_labels.setdefault(label, label[: next(ends, None)])


def rules(table: PathName, encoding: str = DEFAULT_ENCODING) -> RuleTable:
    """Load a table of head rules.

    Args:
        table: The name of a bundled rule set, or the path of a file.
        encoding: The encoding of the file.

    Returns:
        The head finder.

    Raises:
        HeadspanError: The file is missing or malformed.
    """
    finder = RuleTable(str(table), RULE_SETS.read(table, encoding))
    finder.check_labels()
    return finder
