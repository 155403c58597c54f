"""What the writer and the reader of stored CoNLL-U share: the spelling of cells and comments, and the checksum."""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterable

from headspan.files import escape_controls
from headspan.formats.names import RECORD_COMMENT, SENTENCE_COMMENT
from headspan.trees import UD
from headspan.trees.conllu import DEPREL, DEPS, FORM, HEAD, ID, UPOS

PARSE_COMMENT = re.compile(rf"#\s*(?:tree|error|{RECORD_COMMENT}|{SENTENCE_COMMENT})\s*=")

_BLANK_RECORD_COMMENT = re.compile(r"#\s*blank_record(?:_after)?\s*=")
_EMPTY_NODE = re.compile(r"^\d+\.\d+\t.*\n?", re.MULTILINE)
_DEPS_CELL = re.compile(rf"^(\d+\t(?:[^\t\n]*\t){{{DEPS - 1}}})[^\t\n]+", re.MULTILINE)
_SPACES = re.compile(r"\s{2,}|[\t-\r\x1c-\x1f\x85\u2028\u2029]")
_UNSAFE_IN_JSON = re.compile(r"\s(?=\s)|[\x85\u2028\u2029]")
_NOT_ASCII = re.compile("[^\0-\x7f]+")

_dump_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def normalize_line(text: str) -> str:
    """Return `text` in NFC, which CoNLL-U requires, with its control characters and lone surrogates escaped."""
    return unicodedata.normalize("NFC", _escape_unprintable(text))


def normalize_cell(text: str) -> str:
    """Return `text` as a cell or as the value of a comment. Common readers take two spaces for a tab."""
    return normalize_line((text if _is_plain(text) else _SPACES.sub(" ", text)).strip())


def format_json_value(content: object, *, is_compact: bool = True) -> str:
    """Format `content` for a comment, without loss: characters that `normalize_cell` would change are escaped."""
    text = _dump_compact_json(content) if is_compact else json.dumps(content, ensure_ascii=False)
    if not _is_plain(text):
        text = _escape_unprintable(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text))
    if unicodedata.is_normalized("NFC", text):
        return text
    return _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], text)


def _is_plain(text: str) -> bool:
    """Return whether `text` has no control character, and no white space other than single spaces."""
    return text.isprintable() and "  " not in text


def _escape_unprintable(text: str) -> str:
    return text if text.isprintable() else escape_controls(text).encode(errors="backslashreplace").decode()


def decode_rows(rows: Iterable[list[str]], *, has_ud: bool) -> tuple[tuple[str, ...], UD | None]:
    """Return the forms of the syntactic words among `rows`, and their dependencies if `has_ud`."""
    rows = [row for row in rows if row[ID].isdigit()]
    words = tuple([row[FORM] for row in rows])
    if not has_ud:
        return words, None
    governors = tuple([int(row[HEAD]) - 1 if int(row[HEAD]) else None for row in rows])
    return words, UD(tuple([row[UPOS] for row in rows]), governors, tuple([row[DEPREL] for row in rows]))


def compute_tree_checksum(brackets: str) -> int:
    """Return the checksum by which a reader detects that `# tree` was edited after the layers were stored."""
    return zlib.crc32(brackets.encode())


def remove_stored_comments(block: str) -> str:
    """Return `block` without the comments in which the writer stores parses and blank records."""
    lines = block.rstrip("\n").split("\n")
    return "".join(
        f"{line}\n" for line in lines if not (PARSE_COMMENT.match(line) or _BLANK_RECORD_COMMENT.match(line))
    )


def remove_enhanced_graph(block: str) -> str:
    """Return `block` without its DEPS and its empty nodes, which extend arcs that a parse is about to replace."""
    return _DEPS_CELL.sub(r"\1_", _EMPTY_NODE.sub("", block))
