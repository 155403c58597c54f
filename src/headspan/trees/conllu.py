"""Reading CoNLL-U. Existing libraries report no line numbers in errors, and don't preserve lines."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from headspan.errors import FileError
from headspan.files import get_display_name, read_lines
from headspan.trees.annotated import AnnotatedSentence
from headspan.trees.dependencies import UD, Governors, compute_depths

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

_WORD_ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")
_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=\s*(.*\S)")
_THREE_COLUMNS = re.compile(r"([^\t]+)\t([^\t\d]+)\t(\d+)")


@dataclass
class Block:
    """The rows of one CoNLL-U sentence: the line number and columns of each syntactic word. Empty nodes are skipped."""

    file: str
    line: int
    name: str | None = None
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    multiword: dict[int, tuple[str, int]] = field(default_factory=dict)
    """The form and word count of each multiword token, by the index of its first word."""

    @property
    def words(self) -> list[str]:
        return [columns[FORM] for _, columns in self.rows]

    def read_column(self, index: int) -> list[str | None]:
        """Return each word's value in the column `index`, counted from 0, with None for `_` or a missing value."""
        values = ("".join(columns[index : index + 1]).strip() for _, columns in self.rows)
        return [None if value in ("", "_") else value for value in values]

    def read_tags(self) -> list[str]:
        """Return each word's XPOS, or its UPOS if it has none. Raise `FileError` if a word has neither."""
        tags = []
        for line, columns in self.rows:
            if not (
                available_tags := [tag for tag in map(str.strip, columns[UPOS : XPOS + 1]) if tag not in ("", "_")]
            ):
                raise FileError(self.file, line, "this word has no tag in column 4 or 5")
            tags.append(available_tags[-1])
        return tags

    def read_governors(self) -> Governors:
        """Return each word's governor. Raise `FileError` if a head is missing, out of range or part of a cycle."""
        governors = []
        for line, columns in self.rows:
            head = columns[HEAD].strip() if len(columns) > HEAD else ""
            if not (head.isascii() and head.isdigit() and len(head) < 10 and int(head) <= len(self.rows)):
                message = f"column 7 must be the head, a number from 0 to {len(self.rows)}, but is {head or 'missing'}"
                raise FileError(self.file, line, message)
            governors.append(int(head) - 1 if int(head) else None)
        if -1 in (depth := compute_depths(governors)):
            raise FileError(self.file, self.rows[depth.index(-1)][0], "the heads from this word lead into a cycle")
        return tuple(governors)

    def read_ud(self) -> UD:
        """Return the dependencies, with `dep` or `root` for a missing relation. Raise as `governors` does."""
        governors = self.read_governors()
        arcs = zip(governors, self.read_column(DEPREL), strict=True)
        relations = tuple(relation or get_default_relation(governor) for governor, relation in arcs)
        return UD(tuple(self.read_column(UPOS)), governors, relations)

    def to_sentence(self, ud: UD) -> AnnotatedSentence[None]:
        """Return the sentence with the dependencies `ud`. Its lemmas, or features, are None if all of them are `_`."""
        lemmas, features = self.read_column(LEMMA), self.read_column(FEATS)
        return AnnotatedSentence(
            self.file,
            self.line,
            None,
            forms=tuple(self.words),
            tags=self.read_column(XPOS),
            ud=ud,
            multiword=self.multiword,
            lemmas=tuple(lemmas) if any(lemmas) else None,
            features=tuple(value or "" for value in features) if any(features) else None,
        )


def read_blocks(lines: Iterable[str], file: str) -> Iterator[Block]:
    """Split CoNLL-U into sentences.

    Args:
        lines: The lines of the file.
        file: The file name, for locations.

    Yields:
        Each sentence that has at least one word.

    Raises:
        FileError: If a line is not CoNLL-U, or the word IDs are not consecutive.
    """
    block = None
    for line_number, line in enumerate(chain(lines, [""]), 1):
        line = line.removeprefix("\ufeff")  # concatenated files contain byte-order marks
        if not line.strip():
            if block and block.rows:
                yield block
            block = None
            continue
        block = block or Block(file, line_number)
        if line.startswith("#"):
            block.name = match[1] if (match := _SENTENCE_ID.match(line)) else block.name
            continue
        columns = line.rstrip("\n").split("\t")
        if len(columns) < 2 or not (index := _WORD_ID.fullmatch(columns[0].strip())):
            raise FileError(file, line_number, "this is not CoNLL-U: a line needs a word's number, a tab and the word")
        word_id, expected = int(index[1]), len(block.rows) + 1
        if index[2] == "-":
            block.multiword[word_id - 1] = columns[FORM], max(int(index[3]) - word_id + 1, 1)
        elif not index[2]:
            if word_id != expected:
                message = f"word {word_id} found, expected word {expected}; a blank line ends each sentence"
                raise FileError(file, line_number, message)
            block.rows.append((line_number, columns))


def read_dependencies(files: Iterable[str], encoding: str) -> Iterator[AnnotatedSentence[None]]:
    """Read dependency trees from CoNLL-U files or NLTK's `.dp` files.

    Args:
        files: The paths of the files.
        encoding: The encoding of the files.

    Yields:
        Each sentence with its `tags`, `ud`, `lemmas`, `features` and `multiword`.

    Raises:
        FileError: If a file can't be read or is malformed.
    """
    for file in files:
        for block in read_blocks(_expand_to_ten_columns(read_lines(file, encoding)), get_display_name(file)):
            relations = tuple(relation or "" for relation in block.read_column(DEPREL))
            yield block.to_sentence(UD(tuple(block.read_column(UPOS)), block.read_governors(), relations))


def _expand_to_ten_columns(lines: Iterable[str]) -> Iterator[str]:
    """Convert the rows of NLTK's `.dp` format (word, tag, head) to CoNLL-U, and pass other lines through."""
    number = 0
    for line in lines:
        if match := _THREE_COLUMNS.fullmatch(line.rstrip()):
            number += 1
            yield "\t".join([str(number), match[1], "_", "_", match[2], "_", match[3], "_", "_", "_"])
        else:
            number = 0
            yield line


def find_sentence_id(lines: Iterable[str]) -> str | None:
    """Return the `sent_id` in a sentence's `lines`, or None. The other lines are not validated."""
    return next((match[1] for match in map(_SENTENCE_ID.match, lines) if match), None)


def get_default_relation(governor: int | None) -> str:
    """Return the relation of an unlabelled arc: `root` if `governor` is None, and else `dep`."""
    return "root" if governor is None else "dep"


def parse_features(text: str) -> dict[str, str]:
    """Split the value of a FEATS column, in which "" means no features.

    Examples:
        >>> parse_features("Mood=Ind|Tense=Past")
        {'Mood': 'Ind', 'Tense': 'Past'}
    """
    pairs = (feature.partition("=") for feature in text.split("|") if feature)
    return {name: value for name, _, value in pairs}


def format_features(features: Mapping[str, str]) -> str:
    """Invert `parse_features`."""
    return "|".join(f"{name}={value}" if value else name for name, value in features.items())
