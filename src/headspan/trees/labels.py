"""The parts of a treebank's label: its category, function tags, indices, features and head mark."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

ROOT_LABEL = "TOP"
HEAD_MARK = "-HD"
GROUP_PREFIX = "@"
"""Starts the label of a node that binarizing adds, as in `@NP`."""

WRAPPER_LABELS = frozenset({"", ROOT_LABEL, "ROOT", "S1", "VROOT"})
"""What treebanks call the node above a sentence, which is no phrase."""

VIRTUAL_ROOT = "VROOT"
"""The wrapper of TIGER-XML and of the export format."""

EMPTY_TAG = "-NONE-"
ID_TAG = "ID"
"""The tag of the leaf with which CorpusSearch names a sentence."""

NO_VALUE = "--"
"""An empty field in TIGER-XML and in the export format."""

LabelView = Literal["bare", "function-tags", "as-written"]
"""How a pattern or a writer sees the label `NP-SBJ-1`: as `NP`, as `NP-SBJ`, or unchanged."""

# A label of NLTK's binarization (NP|<JJ-NN>), a bracket's name (-LRB-), punctuation (--), or all before the first
# function tag, index or Keyaki `;` annotation.
_CATEGORY = re.compile(r"[^<]++(?<=.[|^])<.*>[^-=;{]*|\$?-[A-Z]+-|\W+$|.[^-=;{]*|")
_HEAD_TAGS = ("HD", "hd", "Head")  # as TIGER, Alpino and Sinica spell it
_MARKS_HEAD = re.compile(rf"(?<=.)-(?:{'|'.join(_HEAD_TAGS)})(?:$|[-=]|##)")
_FEATURES = re.compile(r"(?<=.)##.*")


class Label(NamedTuple):
    """A treebank's label, taken apart.

    Attributes:
        category: The label without function tags, indices or `##features##`.
        functions: The function tags. An index or the mark of a head is none.
        coindex: The number that links the node to its traces, as in `NP-1`, or None.
        is_head: Whether the label says that its node is the head child, as `VP-HD` does.
    """

    category: str
    functions: tuple[str, ...]
    coindex: str | None
    is_head: bool


@lru_cache(maxsize=20_000)
def parse_label(text: str) -> Label:
    """Take the label `text` apart.

    >>> parse_label("PP-LOC-CLR-2")
    Label(category='PP', functions=('LOC', 'CLR'), coindex='2', is_head=False)
    """
    match = _CATEGORY.match(_FEATURES.sub("", text.strip().removesuffix(HEAD_MARK) or text))
    category = match[0] if match else text
    suffix = re.split(r"[;{]", _FEATURES.sub("", text.strip()).removeprefix(category))[0]
    functions = tuple(tag for tag in re.split("[-=]", suffix) if tag and not tag.isdigit() and tag not in _HEAD_TAGS)
    coindex = next((tag for part in suffix.split("-") if (tag := part.partition("=")[0]).isdigit()), None)
    return Label(category, functions, coindex, _MARKS_HEAD.search(text) is not None)


def get_category(label: str) -> str:
    """Return `label` without function tags, indices or `##features##`.

    >>> [get_category(label) for label in ("NP-SBJ-1", "PP=2", "NC##g=m##", "-LRB-", "PRP$")]
    ['NP', 'PP', 'NC', '-LRB-', 'PRP$']
    """
    return parse_label(label).category


def with_function_tags(label: str) -> str:
    """Return `label` without indices, features and the mark of a head.

    >>> [with_function_tags(label) for label in ("NP-SBJ-1", "PP-LOC-CLR=2", "VP-HD", "NP-SUJ##g=m##")]
    ['NP-SBJ', 'PP-LOC-CLR', 'VP', 'NP-SUJ']
    """
    parts = parse_label(label)
    return "-".join((parts.category, *parts.functions))


def get_function_tags(label: str) -> tuple[str, ...]:
    """Return the function tags in `label`.

    >>> get_function_tags("PP-LOC-CLR=2"), get_function_tags("VP-HD")
    (('LOC', 'CLR'), ())
    """
    return parse_label(label).functions


def append_edge(label: str, edge: str) -> str:
    """Return `label` with the edge label `edge` as its function tag or index, unless `edge` is empty.

    >>> [append_edge("NP", edge) for edge in ("SBJ-1", "=2", "--")]
    ['NP-SBJ-1', 'NP=2', 'NP']
    """
    return label if not edge.strip("-") else f"{label}{'' if edge.startswith(('=', ';', '{', '##')) else '-'}{edge}"


def is_head_label(label: str) -> bool:
    """Return whether `label` says that its node is the head child, as `VP-HD` does."""
    return parse_label(label).is_head
