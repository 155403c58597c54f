"""Punctuation inventories: which tokens delimit groups, and on which side (Qi et al., section 2)."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from headspan.datafiles import BundledTables, DataFileRow
from headspan.files import DEFAULT_ENCODING, PathName
from headspan.trees import Tree, unescape

Side = Literal["left", "right"]
Unit = tuple[Tree, Side | None]
"""A subtree, and its side if it is punctuation."""

INVENTORIES = BundledTables("punctuation inventory", Path(__file__).with_name("inventories"))
DEFAULT_INVENTORY = "general"

_FORM_KINDS = ("left", "right", "paired")
_TAG_KINDS = ("left-tags", "right-tags", "word-tags")
_ESCAPED_BRACKETS = ("-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-")


class Inventory:
    """The punctuation of a language, with the side of a group that each token delimits.

    A `left` token opens the group that follows it, and a `right` token closes the group that precedes it. A `paired`
    token may do either.

    Args:
        rows: Each has a kind, such as `left` or `right-tags`, and then tokens or tags.

    Raises:
        FileError: A row is malformed, or lists an item under a second kind.
    """

    def __init__(self, rows: Iterable[DataFileRow]) -> None:
        self._forms: dict[str, str] = {}
        self._tags: dict[str, str] = {}
        for row in rows:
            kind, *items = row.fields
            if kind not in (*_FORM_KINDS, *_TAG_KINDS) or not items:
                expected = f"one of {', '.join(_FORM_KINDS + _TAG_KINDS)}, and then its items"
                raise row.make_error(f"a line of an inventory needs {expected}, but is {' '.join(row.fields)[:60]!r}")
            kinds = self._forms if kind in _FORM_KINDS else self._tags
            for item in items:
                if kinds.setdefault(item, kind) != kind:
                    raise row.make_error(f"{item} is already listed under {kinds[item]}")
        for escaped in _ESCAPED_BRACKETS:
            if unescape(escaped) in self._forms:
                self._forms.setdefault(escaped, self._forms[unescape(escaped)])

    def sides(self, preterminals: Sequence[Tree]) -> list[Side | None]:
        """Determine the side of each word of a sentence.

        The tag of a paired token determines its side, if the inventory lists the tag. Otherwise the token is `right` if
        the same form is open or no word follows, and else `left`.

        Args:
            preterminals: The tagged words.

        Returns:
            The side of each word, or None for a word that is not punctuation.
        """
        sides: list[Side | None] = [None] * len(preterminals)
        open_forms: set[str | None] = set()
        for index, leaf in enumerate(preterminals):
            if leaf.word not in self._forms or (tag_kind := self._tags.get(leaf.label)) == "word-tags":
                continue
            is_opening = (kind := self._forms[leaf.word]) == "left"
            if kind == "paired":
                has_later_word = any(later.word not in self._forms for later in preterminals[index + 1 :])
                is_opening = tag_kind == "left-tags" if tag_kind else leaf.word not in open_forms and has_later_word
                (open_forms.add if is_opening else open_forms.discard)(leaf.word)
            sides[index] = "left" if is_opening else "right"
        return sides


def inventory(table: PathName = DEFAULT_INVENTORY, encoding: str = DEFAULT_ENCODING) -> Inventory:
    """Load a punctuation inventory.

    Args:
        table: The name of a bundled inventory, or the path of a file.
        encoding: The encoding of the file.

    Returns:
        The inventory.

    Raises:
        HeadspanError: The file is missing or malformed.
    """
    return Inventory(INVENTORIES.read(table, encoding))


def find_nearest_word(head: int, is_punctuation: Sequence[object]) -> int:
    """Find the child nearest to the head that is not punctuation.

    Args:
        head: The index of the head child.
        is_punctuation: A true value for each child that is punctuation.

    Returns:
        The child's index: the left one in a tie, and `head` if all children are punctuation.
    """
    if not is_punctuation[head]:
        return head
    words = (index for index, flag in enumerate(is_punctuation) if not flag)
    return min(words, key=lambda index: abs(index - head), default=head)
