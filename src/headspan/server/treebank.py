"""The files of a treebank under review: its trees, its review notes, and its accepted trees.

Each file is replaced atomically, and only if no other program has modified it since it was last read or written.
"""

import hashlib
import io
import json
import logging
import os
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from glob import escape
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from headspan.errors import FileError, HeadspanError, format_validation_error, summarize_exception
from headspan.files import check_writable, read_versioned_json, replace_atomically
from headspan.files.reading import normalize_line
from headspan.server.edits import SpanConstraint
from headspan.trees import Tree
from headspan.trees.brackets import find_trees
from headspan.trees.tree import read_brackets

logger = logging.getLogger(__name__)

NOTES_FORMAT_VERSION = 1

_SOURCE_PATTERNS = {"-LRB-": r"(?:-LRB-|\()", "-RRB-": r"(?:-RRB-|\))"}  # as in `(-LRB- ()`
_NORMALIZED_PART = re.compile(r"(\s+|-LRB-|-RRB-)")
_LOCK_TIMEOUT_SECONDS = 10


class ConflictError(HeadspanError):
    """A change was made against an outdated revision of the treebank."""


@dataclass(frozen=True, eq=False)
class TreeEntry:
    """One tree of a file, with its review state.

    Attributes:
        text: The tree exactly as the file has it.
        trailing_text: The white space and comments between it and the next tree.
        constraints: The constraints from its edits.
        is_accepted: Whether the annotator has accepted it.
    """

    text: str
    trailing_text: str = "\n"
    constraints: tuple[SpanConstraint, ...] = ()
    is_accepted: bool = False

    def to_tree(self) -> Tree:
        """Return the tree as it is written. For several entries, `read_entry_trees` is faster."""
        return read_entry_trees([self])[0]

    @cached_property
    def checksum(self) -> str:
        """A digest of `text`, which identifies the tree in the review notes."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def read_entry_trees(entries: Sequence[TreeEntry]) -> list[Tree]:
    """Return the tree of each of `entries` as it is written, scanning them together."""
    lines = io.StringIO("\n".join(entry.text for entry in entries), newline="")
    return [tree for _, tree in read_brackets(map(normalize_line, lines), "the treebank") if tree]


class _ReviewNote(NamedTuple):
    """The review state of one tree. It is stored as a JSON array, so the order of the fields is fixed."""

    tree_index: int
    checksum: str
    is_accepted: bool
    constraints: tuple[SpanConstraint, ...]


class _Replacement(NamedTuple):
    start: int
    old: Sequence[TreeEntry]
    new: Sequence[TreeEntry]


class _WatchedFile:
    """A file, with its `content` at the last read or write. That is None if the file does not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = self._read_content()

    def _read_content(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise FileError(self.path, None, f"can't be read: {summarize_exception(error)}") from None

    def has_changed(self) -> bool:
        return self._read_content() != self.content

    def write(self, content: bytes) -> None:
        if content == (self.content or b""):
            return
        with replace_atomically(self.path) as partial_file:
            partial_file.write_bytes(content)
        self.content = content
        with suppress(OSError):  # make the rename durable, on systems that can sync a directory
            directory_descriptor = os.open(self.path.resolve().parent, os.O_RDONLY)
            try:
                os.fsync(directory_descriptor)
            finally:
                os.close(directory_descriptor)


class TreebankFile:
    """An editable UTF-8 file of bracketed trees.

    Args:
        path: The file.

    Attributes:
        entries: Its trees. A change replaces the list, and never modifies it.
        revision: A random string that changes whenever `entries` does.
        newline: Its line ending.
        accepted_path: The file to which the accepted trees are copied.
        notes_path: The file that stores the review state.

    Raises:
        FileError: The file is unreadable, malformed or without trees, or its notes are corrupt.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.accepted_path = path, path.with_name(f"{path.stem}.accepted{path.suffix}")
        self.notes_path = path.with_name(f".{path.name}.review.json")
        self._read_files()

    def _read_files(self) -> None:
        trees, notes, accepted = map(_WatchedFile, (self.path, self.notes_path, self.accepted_path))
        if trees.content is None:
            raise FileError(self.path, None, "no such file")
        header, entries = _split_entries(trees.content, self.path)
        self.entries = _apply_notes(entries, self.notes_path) if notes.content else entries
        self._header, self._tree_file, self._notes_file, self._accepted_file = header, trees, notes, accepted
        self.newline = _detect_newline(trees.content.decode())
        self.revision = secrets.token_hex(8)
        self._undo_stack: list[_Replacement] = []
        self._redo_stack: list[_Replacement] = []
        if (accepted.content or b"") != self._format_accepted_trees():
            self._rebuild_accepted_file()

    def _rebuild_accepted_file(self) -> None:
        """Rewrite the file of accepted trees. Its old content is backed up, as a user may have edited it."""
        if self._accepted_file.content:
            backup_path = self.accepted_path.with_name(f"{self.accepted_path.name}.{time.time_ns()}~")
            _WatchedFile(backup_path).write(self._accepted_file.content)
            logger.warning(
                "%s differs from the accepted trees, so it was backed up as %s", self.accepted_path, backup_path
            )
        self._accepted_file.write(self._format_accepted_trees())

    @property
    def content(self) -> bytes | None:
        """The bytes of the file of trees, as of the last read or write."""
        return self._tree_file.content

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    def refresh(self) -> None:
        """Reload the files if another program has modified them. That clears the undo history."""
        if self._find_changed_file():
            self._read_files()

    def check_revision(self, revision: str) -> None:
        """Raise `ConflictError` unless `revision` is the current one."""
        if revision != self.revision:
            raise ConflictError("the trees were changed in another tab or program, so this change was not made")

    def replace_entries(self, start: int, count: int, entries: Sequence[TreeEntry]) -> None:
        """Replace consecutive entries, and write the files before returning.

        Args:
            start: The index of the first entry to replace.
            count: The number of entries to replace.
            entries: The new entries.

        Raises:
            ConflictError: Another program has modified one of the files.
            FileError: A file can't be written.
        """
        self._save_files(change := _Replacement(start, self.entries[start : start + count], entries))
        self._undo_stack.append(change)
        self._redo_stack.clear()

    def undo(self) -> int:
        """Revert the last change, and return the index of its sentence. Raises `ConflictError` if there is none."""
        return self._revert_change(self._undo_stack, self._redo_stack)

    def redo(self) -> int:
        """Reapply the last undone change, and return the index of its sentence. It raises as `undo` does."""
        return self._revert_change(self._redo_stack, self._undo_stack)

    def _revert_change(self, source: list[_Replacement], target: list[_Replacement]) -> int:
        if not source:
            raise ConflictError(f"there is no change to {'undo' if source is self._undo_stack else 'redo'}")
        start, old, new = source[-1]
        self._save_files(change := _Replacement(start, new, old))
        source.pop()
        target.append(change)
        return start

    def _find_changed_file(self) -> Path | None:
        return next(
            (file.path for file in (self._tree_file, self._notes_file, self._accepted_file) if file.has_changed()), None
        )

    def _save_files(self, change: _Replacement) -> None:
        """Write the notes first, including those of the replaced trees, so that they stay valid after a crash."""
        start, old, new = change
        entries = [*self.entries[:start], *new, *self.entries[start + len(old) :]]
        is_rewritten = [entry.text for entry in old] != [entry.text for entry in new]
        notes = {"notes": _collect_notes(entries), "replaced": _collect_notes(old, start) if is_rewritten else []}
        for path in [self.path] * is_rewritten + [self.accepted_path]:
            check_writable(path)
        try:
            with FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=_LOCK_TIMEOUT_SECONDS):
                if changed := self._find_changed_file():
                    raise ConflictError(f"another program has changed {changed.name}, so this change was not made")
                self._remove_partial_files()
                self._notes_file.write(json.dumps({"format_version": NOTES_FORMAT_VERSION, **notes}).encode())
                self._tree_file.write(
                    "".join([self._header, *(entry.text + entry.trailing_text for entry in entries)]).encode()
                )
                self.entries, self.revision = entries, secrets.token_hex(8)
                self._accepted_file.write(self._format_accepted_trees())
        except OSError as error:
            raise FileError(self.path, None, f"can't be saved: {summarize_exception(error)}") from None

    def _remove_partial_files(self) -> None:
        """Delete the temporary files of a server that was killed while saving."""
        for path in map(Path.resolve, (self.path, self.notes_path, self.accepted_path)):
            for partial_file in path.parent.glob(f".{escape(path.name)}.[0-9]*.partial"):
                partial_file.unlink()

    def _format_accepted_trees(self) -> bytes:
        return "".join(entry.text + self.newline for entry in self.entries if entry.is_accepted).encode()


def _split_entries(content: bytes, path: Path) -> tuple[str, list[TreeEntry]]:
    """Return the text before the first tree, and the entries. Their concatenation equals `content`."""
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        raise FileError(path, content.count(b"\n", 0, error.start) + 1, "this is not UTF-8 text") from None
    if not (extents := list(_find_extents(text, path))):
        raise FileError(path, None, "the file holds no trees")
    starts = [start for start, _ in extents[1:]] + [len(text)]
    entries = [TreeEntry(text[start:end], text[end:after]) for (start, end), after in zip(extents, starts, strict=True)]
    return text[: extents[0][0]], entries


def _find_extents(text: str, path: Path) -> Iterator[tuple[int, int]]:
    """Yield the start and end in `text` of each tree that the bracket reader finds."""
    lines = list(io.StringIO(text, newline=""))
    line_starts, end = [0, *accumulate(map(len, lines))], 0
    newline = _detect_newline(text)
    for result in find_trees(map(normalize_line, lines), str(path)):
        if isinstance(result, FileError):
            raise result
        line, tree_text = result[0], result[1].strip()
        if not tree_text:
            continue
        bounds = max(end, line_starts[line - 1]), line_starts[line + tree_text.count("\n")]
        literal = tree_text.replace("\n", newline)
        if text.startswith(literal, start := text.find("(", *bounds)):
            end = start + len(literal)
        elif match := _compile_source_pattern(tree_text).search(text, *bounds):
            start, end = match.span()
        else:
            raise FileError(path, line, "this tree has markup between its brackets; remove it with headspan convert")
        yield start, end


def _compile_source_pattern(tree_text: str) -> re.Pattern[str]:
    """Compile a pattern for the source of `tree_text`, whose spaces and bare parentheses the reader has normalized."""
    parts = _NORMALIZED_PART.split(tree_text)
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = (_SOURCE_PATTERNS.get(part, r"[\s\ufeff]+") for part in parts[1::2])
    return re.compile("".join(parts))


def _detect_newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _collect_notes(entries: Sequence[TreeEntry], first_index: int = 0) -> list[_ReviewNote]:
    return [
        _ReviewNote(index, entry.checksum, entry.is_accepted, entry.constraints)
        for index, entry in enumerate(entries, first_index)
        if entry.is_accepted or entry.constraints
    ]


def _apply_notes(entries: list[TreeEntry], path: Path) -> list[TreeEntry]:
    """Apply each note to the nearest tree with its checksum, as another program may have added or removed trees."""
    content: dict[str, Any] = read_versioned_json(path, NOTES_FORMAT_VERSION)
    try:
        notes, replaced = (
            TypeAdapter(list[_ReviewNote]).validate_python(content.get(key)) for key in ("notes", "replaced")
        )
    except ValidationError as error:
        raise FileError(path, None, f"the file is corrupt: {format_validation_error(error)}") from None
    indices_by_checksum: dict[str, set[int]] = {}
    for index, entry in enumerate(entries):
        indices_by_checksum.setdefault(entry.checksum, set()).add(index)

    def is_at_stored_index(note: _ReviewNote) -> bool:
        return note.tree_index in indices_by_checksum.get(note.checksum, ())

    for note in sorted([*notes, *filter(is_at_stored_index, replaced)], key=is_at_stored_index, reverse=True):
        if unused_indices := indices_by_checksum.get(note.checksum):
            index = note.tree_index
            if index not in unused_indices:
                index = min(unused_indices, key=lambda candidate: abs(candidate - note.tree_index))
            unused_indices.remove(index)
            entries[index] = replace(entries[index], constraints=note.constraints, is_accepted=note.is_accepted)
    return entries
