"""The text of trees in each treebank format, made from `TreeColumns` without an object for any node."""

from headspan.trees.writers.brackets import format_brackets, format_discbracket
from headspan.trees.writers.graphs import (
    EXPORT_HEADER,
    TIGER_FOOTER,
    TIGER_HEADER,
    format_export,
    format_tiger,
)

__all__ = [
    "EXPORT_HEADER",
    "TIGER_FOOTER",
    "TIGER_HEADER",
    "format_brackets",
    "format_discbracket",
    "format_export",
    "format_tiger",
]
