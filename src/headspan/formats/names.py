"""The names that the output formats reserve, and the renaming of input columns that collide with them."""

from collections.abc import Collection, Iterable

from headspan.corpus import Sentence
from headspan.corpus.columns import prefix_column_names

PHRASE_COLUMNS = (
    *("file", "id", "sentence", "label", "text", "start_char", "end_char", "head_word", "parent_label"),
    *("child_labels", "confidence", "sentence_text", "error", "functions"),
)
"""The columns of the CSV, TSV and XLSX output, which has a row for each phrase."""

TEXT_NAMES = ("text", "sentence", "essay", "utterance", "response", "answer")
"""The names by which the text column of an input is recognized."""

ORIGIN_KEY = "headspan_origin"
"""The key of a JSON record that holds the line and the flags of its `Origin`."""
HEAD_CHILDREN_KEY = "head_children"
"""The key of a JSON record, and of `SENTENCE_COMMENT`, that holds the heads of a tree in which only some are marked."""
RECORD_COMMENT = "headspan_record"
"""The CoNLL-U comment that holds a sentence's origin, as JSON."""
SENTENCE_COMMENT = "headspan_sentence"
"""The CoNLL-U comment that holds the offsets, function tags, heads and confidences, as JSON."""

_COMMENT_NAMES = ("sent_id", "newdoc", "newpar", "blank_record", "blank_record_after", RECORD_COMMENT, SENTENCE_COMMENT)
RESERVED_NAMES = (*PHRASE_COLUMNS, *Sentence(()).to_dict(), "k_best", HEAD_CHILDREN_KEY, ORIGIN_KEY, *_COMMENT_NAMES)
"""The names that some output format uses."""


def map_column_names(columns: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """Map each input column to its name in the output.

    Args:
        columns: The names in the input.
        reserved: Names to avoid, in addition to `RESERVED_NAMES`.

    Returns:
        The same name, or one with the prefix `input_` if the name is reserved in any letter case.
    """
    return prefix_column_names(columns, (*RESERVED_NAMES, *reserved))


def normalize_name(name: str) -> str:
    """Return the form in which column names are compared, which ignores letter case and spacing."""
    return " ".join(name.casefold().split())
