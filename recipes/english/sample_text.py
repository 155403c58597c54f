"""Sample text for the teacher to parse: the same number of words from the start of each genre's file."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from headspan.files import read_lines


def read_first_lines(file: Path, max_words: int) -> Iterator[str]:
    """Yield the first lines of `file`, up to a total of `max_words` words."""
    for line in read_lines(file):
        if (max_words := max_words - len(line.split())) < 0:
            return
        yield line


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "directory", type=Path, help="of .txt or .txt.gz files, whose lines are shuffled paragraphs"
    )
    argument_parser.add_argument("out", type=Path)
    argument_parser.add_argument("--words", type=int, required=True, help="from each file")
    arguments = argument_parser.parse_args()
    arguments.out.mkdir(parents=True)
    for source in arguments.directory.glob("*.txt*"):
        (arguments.out / source.name.removesuffix(".gz")).write_text(
            "".join(read_first_lines(source, arguments.words)), "utf-8"
        )
