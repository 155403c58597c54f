"""Constituency trees: the `Tree` type, and reading, cleaning and writing treebanks."""

from importlib import import_module
from typing import TYPE_CHECKING

from headspan.trees.annotated import AnnotatedSentence, AnySentence
from headspan.trees.cleaning import clean, clean_trees
from headspan.trees.columns import TreeColumns
from headspan.trees.dependencies import UD, Governors, compute_governors
from headspan.trees.escapes import normalize_form, unescape
from headspan.trees.labels import ROOT_LABEL, LabelView, get_category, get_function_tags
from headspan.trees.punctuation import Punctuation
from headspan.trees.scanner import MAX_DEPTH
from headspan.trees.tree import Chain, Span, Tree, build_trees
from headspan.trees.treebanks import write_trees

if TYPE_CHECKING:
    from headspan.formats import read_entries, read_trees

__all__ = [
    "MAX_DEPTH",
    "ROOT_LABEL",
    "UD",
    "AnnotatedSentence",
    "AnySentence",
    "Chain",
    "Governors",
    "LabelView",
    "Punctuation",
    "Span",
    "Tree",
    "TreeColumns",
    "build_trees",
    "clean",
    "clean_trees",
    "compute_governors",
    "get_category",
    "get_function_tags",
    "normalize_form",
    "read_entries",
    "read_trees",
    "unescape",
    "write_trees",
]


def __getattr__(name: str) -> object:
    """Load the readers on first use. They belong to `headspan.formats`, which imports this package."""
    if name in ("read_entries", "read_trees"):
        return getattr(import_module("headspan.formats"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
