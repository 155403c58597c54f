"""The NeGra export format (Brants 1997), in version 3 and, with lemmas, in version 4."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from headspan.errors import FileError
from headspan.trees.formats.graphs import GraphNode, build_graph_tree
from headspan.trees.formats.results import TreeRecord, TreeResult, catch_file_error
from headspan.trees.labels import NO_VALUE
from headspan.trees.layout import remove_comments

_MIN_FIELD_COUNT = 5
_PHRASE = re.compile(r"#(\d{3,})")
_START = re.compile(r"#BOS\s+\d")
_FIELD = re.compile(r"\S+", re.ASCII)
_WORD_LINE = re.compile(r"#[BE]OS(?:\t[^\t]+){4}\t\d+\s*")  # a word that looks like a keyword, as we write it

_Row = tuple[int, list[str]]
"""A line's number and fields."""


def read_export(lines: Iterable[str], file: str) -> Iterator[TreeResult]:
    """Read each sentence among `lines`, or an error that names `file` if it is malformed."""
    first_line, sentence_id, rows = 0, None, list[_Row]()
    for number, line in remove_comments(lines, file, "%% ", _START):
        fields = _split_fields(line)
        keyword = fields[0] if fields and not (first_line and _WORD_LINE.fullmatch(line)) else None
        if keyword == "#BOS":
            if first_line:
                yield FileError(file, first_line, f"this sentence has no #EOS: another begins on line {number}")
            first_line, sentence_id, rows = number, fields[1] if len(fields) > 1 else None, []
        elif keyword == "#EOS" and first_line:
            yield catch_file_error(_read_sentence, rows, sentence_id, file, first_line)
            first_line = 0
        elif keyword == "#EOS":
            yield FileError(file, number, "the sentence that ends here has no #BOS")
        elif first_line and fields:
            rows.append((number, fields))
    if first_line:
        yield FileError(file, first_line, "the file ends inside this sentence")


def _split_fields(line: str) -> list[str]:
    """Split a word's line at its first tab, if it has tabs, so that the word may contain a space."""
    if line.count("\t") >= _MIN_FIELD_COUNT - 1 and not line.startswith("#"):
        word, rest = line.split("\t", 1)
        return [word.strip(" "), *_split_before_comment(rest)]
    return _split_before_comment(line)


def _split_before_comment(text: str) -> list[str]:
    return list(takewhile(lambda field: not field.startswith("%%"), _FIELD.findall(text)))


def _read_sentence(rows: list[_Row], sentence_id: str | None, file: str, first_line: int) -> TreeRecord:
    if short_row := next((row for row in rows if len(row[1]) < _MIN_FIELD_COUNT), None):
        expected = "a line of the export format needs a word, tag, morphology, edge and parent"
        raise FileError(file, short_row[0], f"{expected}, but this has {len(short_row[1])} fields")
    # Secondary edges come in pairs, so an odd count means that there is no lemma.
    rows = [(number, [fields[0], NO_VALUE, *fields[1:]] if len(fields) % 2 else fields) for number, fields in rows]
    parent_names = {fields[5] for _, fields in rows}
    # Words come first, and one may look like a phrase, as #2016 does.
    last_lines = {fields[0]: number for number, fields in rows}
    phrases, nodes, word_count = {"0": GraphNode("")}, [], 0
    for number, (name, lemma, label, features, edge, *_) in rows:
        is_phrase = _PHRASE.fullmatch(name) and name[1:] in parent_names
        if is_phrase and number == last_lines[name]:
            node = phrases[name[1:]] = GraphNode(label, edge, features=features)
        elif is_phrase and len(phrases) > 1:
            raise FileError(file, last_lines[name], f"there is already a phrase {name}")
        else:
            node, word_count = GraphNode(label, edge, name, word_count, lemma, features), word_count + 1
        nodes.append(node)
    for node, (number, fields) in zip(nodes, rows, strict=True):
        if fields[5] not in phrases:
            raise FileError(file, number, f"the parent {fields[5]} is no phrase of this sentence")
        phrases[fields[5]].children.append(node)
    return TreeRecord(first_line, build_graph_tree(phrases["0"].children, word_count, file, first_line), sentence_id)
