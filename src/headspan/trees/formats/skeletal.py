"""The Penn Treebank's `.prd` files, whose trees have phrases but no part-of-speech tags."""

import re
from collections.abc import Iterable, Iterator

from headspan.files import OverlongLine
from headspan.trees.penn_tags import is_penn_tag

SKELETAL_SUFFIX = ".prd"

_ITEM = re.compile(r"\([^\s()]*+|\)|[^\s()]++", re.ASCII)
_UNKNOWN_TAG = "XX"
_PUNCTUATION_TAGS = {
    **{mark: mark for mark in (".", ",", ":", "``", "''", "$", "#", "-LRB-", "-RRB-")},
    "?": ".",
    "!": ".",
    ";": ":",
    "--": ":",
    "...": ":",
    "`": "``",
}


def add_missing_tags(lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines` with a preterminal around each word that has none. Only punctuation and traces get a real tag."""
    open_labels: list[str] = []

    def tag_item(match: re.Match[str]) -> str:
        item = match[0]
        if item.startswith("("):
            open_labels.append(item[1:])
        elif item == ")":
            del open_labels[-1:]
        elif open_labels and not is_penn_tag(open_labels[-1]):
            is_empty = item.startswith("*") or (item == "0" and open_labels[-1].startswith(("SBAR", "WH")))
            return f"({'-NONE-' if is_empty else _PUNCTUATION_TAGS.get(item, _UNKNOWN_TAG)} {item})"
        return item

    for line in lines:
        if line.startswith("("):  # a new tree, even if the previous one is unclosed
            open_labels.clear()
        is_tree_line = (open_labels or line.lstrip().startswith("(")) and not isinstance(line, OverlongLine)
        yield _ITEM.sub(tag_item, line) if is_tree_line else line
