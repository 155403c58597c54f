"""JSON records to parse, as a table: one field has the text or the tokens, and the others are columns."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from headspan.corpus import Origin
from headspan.errors import FileError, UsageError, format_location, format_unknown_name
from headspan.formats.input_file import InputFile
from headspan.formats.json_records import decode_json, detect_json_lines, load_json_list
from headspan.formats.names import TEXT_NAMES, normalize_name
from headspan.formats.passages import Passage, find_decode_error, split_lines
from headspan.formats.stored import select_columns
from headspan.text import TokenizerName

if TYPE_CHECKING:
    from headspan.formats.options import ReadOptions

logger = logging.getLogger(__name__)

_SAMPLE_RECORD_COUNT = 1000  # records of a regular file whose fields are its columns
_CONSTRAINT_KEYS = ("tags", "required", "forbidden")
_INPUT_KEYS = ("id", "text", "tokens", "tree", *_CONSTRAINT_KEYS)  # what `records` reads


class _Record(NamedTuple):
    """The `inputs` of a record, under `_INPUT_KEYS`, and its other fields."""

    inputs: dict[str, Any]
    columns: dict[str, Any]
    warning: str | None = None


def list_json_columns(file: InputFile) -> Iterable[str]:
    """Return the columns of the first records. A pipe is not read past its first record."""
    names: dict[str, Any] = {}
    start = Passage(0, Origin(file.name, line=1))
    with suppress(FileError):  # it is reported when the file is read
        passages = _split_records(file, file.peek_lines(), start)
        for passage in islice(passages, _SAMPLE_RECORD_COUNT if file.is_regular else 1):
            names |= _select_fields(passage, file.options)[0].origin.columns
    return names


def read_json(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each line of JSON lines, or for each item of a list, numbered as if each had a line."""
    logged_warnings = set[str]()
    for record in _split_records(file, file.read_lines(), start):
        passage, warning = _select_fields(record, file.options)
        if warning and warning not in logged_warnings:
            logged_warnings.add(warning)
            logger.warning("%s: %s", format_location(file.name, passage.origin.line), warning)
        yield passage


def _split_records(file: InputFile, lines: Iterable[str], start: Passage) -> Iterator[Passage]:
    is_json_lines, lines = (True, lines) if file.input_format == "jsonl" else detect_json_lines(lines)
    if is_json_lines:
        yield from (passage for passage in split_lines(lines, start) if passage.error or passage.text.strip())
        return
    for number, value in enumerate(load_json_list(lines, file.name), 1):
        record = {file.options.text_column or "text": value} if isinstance(value, str) else value
        yield start.move_to(number, text=json.dumps(record, ensure_ascii=False))


def _select_fields(passage: Passage, options: ReadOptions) -> tuple[Passage, str | None]:
    """Return `passage` with its columns, and with only its inputs as text. The second item is a warning."""
    if passage.error or find_decode_error(passage.text, options.encoding):
        return passage, None
    try:
        if not isinstance(fields := decode_json(passage.text), dict):
            return passage, None
        inputs, columns, warning = _divide_fields(fields, options)
    except UsageError as error:
        return passage._replace(error=str(error)), None
    is_unchanged = all(inputs.get(key, ...) is fields.get(key, ...) for key in _INPUT_KEYS)
    text = passage.text if is_unchanged else json.dumps(inputs)
    return passage._replace(origin=passage.origin._replace(columns=columns), text=text), warning


def _divide_fields(fields: dict[str, Any], options: ReadOptions) -> _Record:
    if "constituents" in fields and not options.names_columns:  # the output of `parse`
        return _Record(fields, select_columns(fields))
    id_key = _find_key(fields, options.id_column or "id")
    if options.id_column and id_key is None:
        raise UsageError(format_unknown_name("field", options.id_column, list(fields)))
    keys, warning = {"id": id_key}, None
    key = _find_key(fields, options.text_column) if options.text_column else _choose_input_key(fields)
    if key is None:
        names = ", ".join(map(json.dumps, islice(fields, 20))) or "none"
        expected = (
            json.dumps(options.text_column) if options.text_column else 'a string as "text" or a list as "tokens"'
        )
        raise UsageError(f"this record needs {expected}; name the field with --text-column (its fields are {names})")
    if isinstance(fields[key], list) or key in ("tokens", "tree"):
        keys |= {"tree" if key == "tree" else "tokens": key, **{name: name for name in _CONSTRAINT_KEYS}}
    else:  # brackets stay inputs, so that they are refused and not ignored
        keys |= {"text": key, **{name: name for name in _CONSTRAINT_KEYS[1:] if isinstance(fields.get(name), list)}}
    has_both = isinstance(fields.get("text"), str) and _is_string_list(fields.get("tokens"))
    if has_both and not options.text_column and not any(keys.get(name) in fields for name in _CONSTRAINT_KEYS):
        other = "text" if key == "tokens" else "tokens"
        warning = f'"{key}" is parsed, though "{other}" could be meant; --text-column chooses between them'
    inputs = {name: fields[key] for name, key in keys.items() if key is not None and key in fields}
    used_keys = {*keys.values(), "text" if key in ("tokens", "tree") else None}
    return _Record(inputs, {name: cell for name, cell in fields.items() if name not in used_keys}, warning)


def _choose_input_key(fields: dict[str, Any]) -> str | None:
    """Choose `tokens` unless they are not the words of `text`, or else `tree`, `text` or another of `TEXT_NAMES`."""
    text, tokens = fields.get("text"), fields.get("tokens")
    if isinstance(tokens, list) and (not isinstance(text, str) or _are_tokens_of(text, fields)):
        return "tokens"
    if isinstance(tree := fields.get("tree"), str) and tree.lstrip().startswith("("):
        return "tree"
    keys = [key for key, value in fields.items() if isinstance(value, str) and normalize_name(key) in TEXT_NAMES]
    return "text" if isinstance(text, str) else keys[0] if len(keys) == 1 else None


def _are_tokens_of(text: str, fields: dict[str, Any]) -> bool:
    """Return whether the record's tokens spell `text`, or have constraints that refer to them."""
    words: list[Any] = [token.get("text") if isinstance(token, dict) else token for token in fields["tokens"]]
    if not _is_string_list(words):
        return False
    has_tags = _is_string_list(tags := fields.get("tags")) and len(tags or ()) == len(words)
    has_brackets = any(isinstance(fields.get(name), list) for name in _CONSTRAINT_KEYS[1:])
    return has_tags or has_brackets or "".join("".join(words).split()) == "".join(text.split())


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _find_key(fields: dict[str, Any], name: str) -> str | None:
    """Return the key that is `name`, as the columns of a table are compared."""
    return (
        name if name in fields else next((key for key in fields if normalize_name(key) == normalize_name(name)), None)
    )
