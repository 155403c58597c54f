"""Bundled data tables, which users can replace with files. Each line is a row of whitespace-separated fields."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, PathName, read_lines

_TRAILING_COMMENT = re.compile(r" #+ ?[A-Z]?[a-z]{2}")


class DataFileRow(NamedTuple):
    """The fields of one line of a table, with its location for error messages."""

    file: str
    line: int
    fields: list[str]

    def make_error(self, message: str) -> FileError:
        """Return a `FileError` with `message` at this row's location."""
        return FileError(self.file, self.line, message)


@dataclass(frozen=True)
class BundledTables:
    """The bundled tables of one `kind`: the `.txt` files in `directory`, named by their stems."""

    kind: str
    directory: Path

    @property
    def names(self) -> list[str]:
        return sorted(file.stem for file in self.directory.glob("*.txt"))

    def read(self, table: PathName, encoding: str = DEFAULT_ENCODING) -> list[DataFileRow]:
        """Read a table, skipping blank lines and lines that start with `#`.

        Args:
            table: The name of a bundled table, or the path of a file.
            encoding: The encoding of a file that is not bundled.

        Returns:
            The rows.

        Raises:
            FileError: If the table is missing or empty, or a row has a trailing comment.
        """
        file = self.directory / f"{table}.txt" if table in self.names else Path(table)
        if not file.exists():
            raise FileError(table, None, f"no such file, and no bundled {self.kind}: those are {', '.join(self.names)}")
        lines = enumerate(map(str.split, read_lines(file, None if table in self.names else encoding)), 1)
        rows = [
            DataFileRow(str(file), line_number, fields)
            for line_number, fields in lines
            if fields and fields[0][0] != "#"
        ]
        for row in rows:
            if _TRAILING_COMMENT.search(" ".join(row.fields)):
                raise row.make_error("a comment needs a line of its own, since # is a label too")
        if not rows:
            raise FileError(file, None, f"this {self.kind} is empty")
        return rows
