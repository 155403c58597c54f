"""The reader of CoNLL-U that has a `# tree` comment in each block, as `formats.conllu` writes it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from string import whitespace
from typing import Any

from headspan.corpus import Sentence
from headspan.errors import FileError, UsageError
from headspan.files import UNDECODABLE, format_encoding_error
from headspan.formats.conllu import compute_tree_checksum, decode_rows, remove_stored_comments
from headspan.formats.input_file import InputFile, TreeStream
from headspan.formats.json_records import decode_json
from headspan.formats.names import HEAD_CHILDREN_KEY, ORIGIN_KEY, RECORD_COMMENT, SENTENCE_COMMENT
from headspan.formats.stored import (
    PhraseLayers,
    StoredRecord,
    check_origin_fields,
    check_sentence,
    collect_batches,
    select_columns,
)
from headspan.trees import UD
from headspan.trees.conllu import FEATS, ID, LEMMA

_STORED_COMMENT = re.compile(
    rf"^#\s*+(?:tree\s*+=\s*+\(|(?:{RECORD_COMMENT}|blank_record)\s*+=)|\A\s*+(?:#.*+\n)*?# error = ", re.MULTILINE
)
_CONLLU_PREFIX = re.compile(r"\s*(?:#|\d[\d.-]*\t)")
_NEW_DOCUMENT = re.compile(r"^# newdoc id = (.*)", re.MULTILINE)


def is_stored_conllu(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` is CoNLL-U with trees in its comments."""
    return bool(_CONLLU_PREFIX.match(prefix) and _STORED_COMMENT.search(prefix))


def open_stored_conllu(file: InputFile) -> TreeStream:
    """Open CoNLL-U with trees. It is UTF-8, whatever the encoding of the other inputs is."""
    first = StoredRecord.from_error(1, "")
    with suppress(FileError):  # it is reported when the file is read
        first = next((record for record in _read_records(file.peek_lines(None)) if record.fields), first)
    fields, document = first.fields or {}, _NEW_DOCUMENT.search(first.conllu_block)
    return TreeStream(
        lambda _: collect_batches(_read_records(file.read_lines(encoding=None)), file),
        list(select_columns(fields)),
        str(fields["file"]) if "file" in fields else document[1] if document else None,
    )


def _read_records(lines: Iterable[str]) -> Iterator[StoredRecord]:
    for is_block, run in groupby(enumerate(lines, 1), lambda pair: bool(pair[1].strip())):
        if is_block:
            numbers, block = zip(*run, strict=True)
            pairs = (line[1:].split("=", 1) for line in block if line.startswith("#") and "=" in line)
            comments = [(key.strip(whitespace), value.strip(whitespace)) for key, value in pairs]
            # The blank records of earlier releases have no origin, and their neighbours have no columns.
            blanks = [(key, value) for key, value in comments if key.startswith("blank_record") and ORIGIN_KEY in value]
            yield from (_decode_blank(value, numbers[0]) for key, value in blanks if key == "blank_record")
            yield _decode_block("".join(block), comments, numbers[0])
            yield from (_decode_blank(value, numbers[0]) for key, value in blanks if key == "blank_record_after")


def _decode_blank(comment: str, line: int) -> StoredRecord:
    try:
        return StoredRecord(line, check_origin_fields(decode_json(comment)), Sentence(()))
    except UsageError as error:
        return StoredRecord.from_error(line, f"`# blank_record` is malformed: {error}")


def _decode_block(block: str, comment_pairs: list[tuple[str, str]], line: int) -> StoredRecord:
    try:
        if not block.isascii() and UNDECODABLE.search(block):
            raise UsageError(format_encoding_error(None))
        if (tree_count := sum(key == "tree" for key, _ in comment_pairs)) > 1:
            raise UsageError(f"this block has {tree_count} `# tree` comments; a blank line must end each sentence")
        comments = dict(comment_pairs)
        if not comments.get("tree") and not comments.get("error"):
            raise UsageError("this sentence has no `# tree` comment")
        fields = {"id": comments.get("id") or comments.get("sent_id")}
        if RECORD_COMMENT in comments:
            fields = check_origin_fields(decode_json(comments[RECORD_COMMENT]))
        if SENTENCE_COMMENT in comments:
            return _decode_layers(block, comments, fields, line)
        sentence = Sentence((), error=None if comments.get("tree") else comments["error"])
        return StoredRecord(line, fields, sentence, comments.get("tree", ""), None, remove_stored_comments(block))
    except UsageError as error:
        return StoredRecord.from_error(line, str(error))


def _decode_layers(block: str, comments: Mapping[str, str], fields: dict[str, Any], line: int) -> StoredRecord:
    """Decode a block that has `SENTENCE_COMMENT`, whose values override those of the other lines."""
    rows = [text.split("\t") for text in block.split("\n") if text[:1].isdigit()]
    word_rows = [row for row in rows if row[ID].isdigit()]
    try:
        stored = decode_json(comments[SENTENCE_COMMENT])
        if (brackets := comments.get("tree", "")) and stored["tree_crc32"] != compute_tree_checksum(brackets):
            raise UsageError(
                f"`# tree` has changed since `# {SENTENCE_COMMENT}` was written; delete that comment to read the tree "
                "without its function tags, heads and confidences"
            )
        words, ud = decode_rows(rows, has_ud=stored["ud"] is True)
        sentence = Sentence(
            tuple(stored.get("words", words)),
            heads=tuple(stored["heads"]) if "heads" in stored else None,
            error=stored.get("error", comments.get("error")),
            text=stored.get("text", comments.get("text", "")),
            offsets=tuple(zip(stored["start_chars"], stored["end_chars"], strict=True)),
            pruned=stored.get("pruned", False),
            resplit=stored.get("resplit", False),
            ud=UD(*map(tuple, stored["ud"])) if isinstance(stored["ud"], list) else ud,
            lemmas=_decode_column(stored.get("lemmas"), word_rows, LEMMA, blank="_"),
            features=_decode_column(stored.get("feats"), word_rows, FEATS, blank=""),
        )
        layers = None
        if brackets:
            confidences, functions = list(stored["confidences"]), list(stored["functions"])
            head_indices, head_children = list(stored["head_indices"]), stored.get(HEAD_CHILDREN_KEY)
            layers = PhraseLayers(confidences, functions, head_indices, stored["root"], head_children=head_children)
        input_block = remove_stored_comments(block) if stored.get("has_input_block") else ""
        return StoredRecord(
            line, fields, check_sentence(sentence), str(stored.get("tree", brackets)), layers, input_block
        )
    except UsageError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise UsageError(f"`# {SENTENCE_COMMENT}` is malformed, or does not match the lines of the words") from None


def _decode_column(stored: Any, word_rows: list[list[str]], column: int, *, blank: str) -> tuple[str, ...] | None:
    """Return the cells of `column`, with `blank` for `_`, if `stored` is true, and `stored` itself if it is a list."""
    if stored is True:
        return tuple([blank if row[column] == "_" else row[column] for row in word_rows])
    return tuple(stored) if stored else None
