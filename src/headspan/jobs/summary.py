"""The counts and messages of a shard, and of a whole run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from headspan.errors import FileError
from headspan.files import PathName, is_standard_output
from headspan.formats.input_batch import Message, log_messages


@dataclass(frozen=True)
class ShardReport:
    """The counts and log messages of one shard. The field names are keys in stored shards."""

    sentences: int = 0
    words: int = 0
    messages: tuple[Message, ...] = ()
    blank: int = 0

    def __add__(self, other: Self) -> "ShardReport":
        counts = self.sentences + other.sentences, self.words + other.words
        return ShardReport(*counts, self.messages + other.messages, self.blank + other.blank)


@dataclass
class Summary:
    """The counts of a parsing run.

    Attributes:
        sentences: All sentences, including those that failed or are blank.
        words: The words of all sentences.
        failed: The sentences with an error.
        unreadable: The names of the files that could not be read.
        shards: All shards.
        reused: The shards that were taken from an unfinished run.
        blank: The records without a word.
    """

    sentences: int = 0
    words: int = 0
    failed: int = 0
    unreadable: tuple[str, ...] = ()
    shards: int = 0
    reused: int = 0
    blank: int = 0

    @property
    def is_clean(self) -> bool:
        """Whether every file was read, and every sentence parsed."""
        return not (self.failed or self.unreadable)

    def add_report(self, report: ShardReport) -> None:
        """Add one shard's `report` to the counts, and log its messages."""
        self.shards += 1
        self.sentences += report.sentences
        self.words += report.words
        self.blank += report.blank
        self.failed += log_messages(report.messages)

    def check_may_replace(self, output: PathName) -> None:
        """Raise `FileError` if `output` has content, and would be replaced by nothing but errors."""
        if self.is_clean or self.sentences > self.failed + self.blank or is_standard_output(output):
            return
        if Path(output).is_file() and Path(output).stat().st_size:
            raise FileError(output, None, "no sentence could be parsed, so this file is left as it was")
