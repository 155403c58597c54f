"""The options for reading input files."""

from dataclasses import dataclass
from typing import Literal, get_args

from headspan.errors import UsageError, check_choice
from headspan.files import DEFAULT_ENCODING, PathName, get_format_suffix
from headspan.formats.input_formats import FORMATS_BY_SUFFIX, INPUT_FORMATS, InputFormat

Quoting = Literal["csv", "none"]

_MAX_HEADER_ROW = 1000


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read the input. The names are those of the options of `headspan parse`.

    Attributes:
        input_format: The format of all files. By default, each file's suffix selects its format.
        encoding: The encoding of text files. Stored parses are always UTF-8.
        text_column: The column of a table to parse.
        id_column: The column that names a table's rows.
        separator: The character between the cells of a CSV or TSV file. The word `tab` stands for a tab.
        quoting: `csv` if quotes enclose cells of such a file, or `none` if they are text.
        header_row: The line of a table's header, from 1, or 0 if it has none.
        keep_tags: Whether the part-of-speech tags of trees or CoNLL-U are kept when their words are parsed.
        keep_trees: Whether the input's trees are kept, so that the model only adds its other layers to them.
        follow_deps: Whether parses must agree with the dependencies of CoNLL-U input.
        remove_star_leaves: Whether leaves that start with `*` are empty elements, as in Keyaki.
        is_format_inferred: Whether `input_format` was filled in from the suffixes, and not by the user.
    """

    input_format: InputFormat | None = None
    encoding: str = DEFAULT_ENCODING
    text_column: str | None = None
    id_column: str | None = None
    separator: str | None = None
    quoting: Quoting | None = None
    header_row: int | None = None
    keep_tags: bool = False
    keep_trees: bool = False
    follow_deps: bool = False
    remove_star_leaves: bool = False
    is_format_inferred: bool = False

    def __post_init__(self) -> None:
        check_choice("format", self.input_format or "text", INPUT_FORMATS)
        if self.keep_trees and self.follow_deps:
            raise UsageError("--keep-trees keeps the input's brackets and --follow-deps finds new ones: give only one")
        if self.text_column == "" or self.id_column == "":
            raise UsageError("the name of a column can't be empty")
        check_choice("quoting", self.quoting or "csv", get_args(Quoting))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n '):
            raise UsageError(f"the separator must be `tab` or one character such as ';', but is {self.separator!r}")
        if self.header_row is not None and not 0 <= self.header_row <= _MAX_HEADER_ROW:
            raise UsageError(f"the header row must be from 0 to {_MAX_HEADER_ROW}, but is {self.header_row}")

    @property
    def is_format_given(self) -> bool:
        """Whether the user has named the format."""
        return self.input_format is not None and not self.is_format_inferred

    @property
    def describes_table(self) -> bool:
        """Whether any option for tables is given, which makes a file of an unknown suffix a table."""
        return bool(self.names_columns or self.separator or self.quoting or self.header_row is not None)

    @property
    def names_columns(self) -> bool:
        """Whether a column is named."""
        return bool(self.text_column or self.id_column)

    def get_input_format(self, file: PathName) -> InputFormat:
        """Return `input_format`, or else the format of the suffix of `file`. Other options decide the default."""
        suffix = get_format_suffix(file)
        has_trees = self.keep_trees or suffix.endswith("_conll")
        default: InputFormat = "trees" if has_trees else "csv" if self.describes_table else "text"
        return self.input_format or FORMATS_BY_SUFFIX.get(suffix, default)

    @staticmethod
    def has_row_suffix(file: PathName) -> bool:
        """Return whether the suffix of `file` is that of a format in which each record is a document."""
        return INPUT_FORMATS[FORMATS_BY_SUFFIX.get(get_format_suffix(file), "text")].has_rows
