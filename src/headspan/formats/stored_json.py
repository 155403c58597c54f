"""The reader of JSON records that have a `tree`: the output of `headspan parse`, or that of another program."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from headspan.corpus import Sentence
from headspan.corpus.sentence import decode_morphology
from headspan.errors import FileError, UsageError
from headspan.files import UNDECODABLE, OverlongLine, format_encoding_error
from headspan.formats.input_file import InputFile, TreeStream
from headspan.formats.json_records import decode_json, load_json_list
from headspan.formats.names import HEAD_CHILDREN_KEY
from headspan.formats.stored import (
    PhraseLayers,
    StoredRecord,
    check_origin_fields,
    check_sentence,
    check_types,
    collect_batches,
    select_columns,
)
from headspan.trees import UD

_JSON_PREFIX = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_TREE_KEY = re.compile(r'"tree"\s*:\s*"\s*\(')
_CONSTITUENTS_KEY = re.compile(r'"constituents"\s*:\s*\[')
_PARSE_LINE = re.compile(r'^\{".*"constituents": ?\[', re.MULTILINE)
_PARSER_INPUT_KEYS = ("tags", "required", "forbidden")


def is_json(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` holds JSON objects."""
    return _JSON_PREFIX.match(prefix) is not None


def is_stored_json(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` holds JSON objects with trees."""
    if "".join(prefix[:100].split()) == "[]":  # the output for an empty input
        return True
    if is_json(prefix):
        return bool(_TREE_KEY.search(prefix) or _CONSTITUENTS_KEY.search(prefix))
    return _PARSE_LINE.search(prefix) is not None  # or a stray first line would have the parses parsed again


def open_stored_json(file: InputFile) -> TreeStream:
    """Open JSON lines, or a JSON list, whose records have a `tree`."""
    # headspan writes UTF-8, whatever the encoding of the other inputs is.
    first_line = next((line for line in file.peek_lines() if line.strip("[ \t\n")), "")
    encoding = None if _CONSTITUENTS_KEY.search(first_line) else file.options.encoding
    fields: Mapping[str, Any] = {}
    with suppress(FileError):  # it is reported when the file is read
        records = _read_records(file.peek_lines(encoding), file.name, encoding)
        fields = next((record.fields for record in records if record.fields), {})
    return TreeStream(
        lambda _: collect_batches(_read_records(file.read_lines(encoding=encoding), file.name, encoding), file),
        list(select_columns(fields)),
        str(fields["file"]) if "file" in fields else None,
    )


def _read_records(lines: Iterable[str], file: str, encoding: str | None) -> Iterator[StoredRecord]:
    """Stream a file that has a record on each line, even inside a list. Load any other file at once."""
    lines, peeked = iter(lines), [""]
    for line in lines:
        peeked.append(line)
        if line.strip("[ \t\n"):
            break
    lines = chain(peeked[1:], lines)
    if _is_multiline_json(peeked[-1].strip()):
        for number, content in enumerate(load_json_list(_check_encoding(lines, file, encoding), file), 1):
            yield _decode_record(content, number)
        return
    for number, line in enumerate(lines, 1):
        try:
            if not line.isascii() and UNDECODABLE.search(line):
                raise UsageError(
                    line.error_message if isinstance(line, OverlongLine) else format_encoding_error(encoding)
                )
            text = line.strip().removeprefix("[").rstrip(",]").lstrip(",")
            contents = decode_json(f"[{text}]")
        except UsageError as error:
            yield StoredRecord.from_error(number, str(error))
        else:
            yield from (_decode_record(content, number) for content in contents)


def _is_multiline_json(first_line: str) -> bool:
    """Return whether the first record continues on the next line, as it does in indented JSON."""
    return first_line.lstrip("[ ") == "{" or (first_line.endswith(",") and "}" not in first_line)


def _check_encoding(lines: Iterable[str], file: str, encoding: str | None) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if not isinstance(line, OverlongLine) and UNDECODABLE.search(line):
            raise FileError(file, number, format_encoding_error(encoding))
        yield line


def _decode_record(content: object, line: int) -> StoredRecord:
    try:
        fields = check_origin_fields(content)
        if "constituents" in fields:
            return _decode_parse(fields, line)
        if "tree" not in fields:
            raise UsageError('this line of JSON has no "tree"')
        fields = {name: value for name, value in fields.items() if name not in _PARSER_INPUT_KEYS}
        if fields["tree"] is None:
            return StoredRecord(line, fields, Sentence((), error=str(fields.get("error") or 'its "tree" is null')))
        return StoredRecord(line, fields, Sentence(()), str(fields["tree"]).strip() or "null")
    except UsageError as error:
        return StoredRecord.from_error(line, str(error))


def _decode_parse(content: dict[str, Any], line: int) -> StoredRecord:
    """Decode the form of `Sentence.to_dict`, without building an object for any token or phrase."""
    try:
        sentence, brackets, phrases = decode_tokens(content), content["tree"], content["constituents"]
        check_types([brackets, content.get("tree_with_traces")], str, type(None))
        layers = PhraseLayers(
            [phrase["confidence"] for phrase in phrases],
            [phrase.get("functions", ()) for phrase in phrases],
            [phrase["head_index"] for phrase in phrases],
            content["root"],
            [(phrase["start"], phrase["end"]) for phrase in phrases],
            content.get(HEAD_CHILDREN_KEY),
            content.get("tree_with_traces") or "",
        )
    except (LookupError, TypeError, AttributeError) as error:
        reason = f"it lacks the field {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise UsageError(f"this is no sentence as headspan writes them: {reason}") from None
    if not (brackets := (brackets or "").strip()) and sentence.words and not sentence.error:
        raise UsageError('this record has tokens, but neither a "tree" nor an "error"')
    fields = {name: value for name, value in content.items() if name not in ("tokens", "constituents")}
    return StoredRecord(line, fields, sentence, brackets, layers if brackets else None)


def decode_tokens(content: Mapping[str, Any]) -> Sentence:
    """Return the sentence of a record of `headspan parse`, without its tree.

    Raises:
        UsageError: A field has the wrong type.
        KeyError: A field is missing.
    """
    tokens, ud = content["tokens"], None
    if any(token.get("deprel") for token in tokens):
        ud = UD(*(tuple([token[name] for token in tokens]) for name in ("upos", "ud_head", "deprel")))
    heads = tuple([token.get("head") for token in tokens])
    if float in set(map(type, heads)):  # pandas converts a column with nulls to floats
        heads = tuple([int(head) if isinstance(head, float) and head.is_integer() else head for head in heads])
    return check_sentence(
        Sentence(
            tuple([token["text"] for token in tokens]),
            heads=heads if heads.count(None) < len(heads) else None,
            offsets=tuple([(token["start_char"], token["end_char"]) for token in tokens]),
            k_best=Sentence.from_dict(content).k_best if content.get("k_best") else (),
            ud=ud,
            **decode_morphology(tokens),
            **{name: content[name] for name in ("text", "pruned", "resplit", "error")},
        )
    )
