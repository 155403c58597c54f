"""The time and peak memory of `headspan parse`, with a cold and a warm cache, up to 1,000 words (Unix)."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import measure_command
from headspan import read_trees
from headspan.reports import Table

SAMPLE_TREEBANK = Path(__file__).parent.parent / "examples/train.mrg"
MAX_WORD_COUNT = 1000


def main() -> None:
    leaves = [leaf for tree in read_trees(SAMPLE_TREEBANK) for leaf in tree.preterminals()]
    prose = ["and" if leaf.label == "." else leaf.word for leaf in leaves] * 4
    nouns = random.Random(1).choices([leaf.word for leaf in leaves if leaf.label == "NN"], k=MAX_WORD_COUNT)
    sentence = "The old ferry crosses the river twice a day."
    cases = [
        ("One sentence, first call", sentence, "text"),
        ("One sentence", sentence, "text"),
        ("1,000 words, first call", " ".join(prose[:MAX_WORD_COUNT]), "tokens"),
        ("1,000 words", " ".join(prose[:MAX_WORD_COUNT]), "tokens"),
        ("1,000 nouns in a list", " ".join(nouns), "tokens"),
    ]
    with TemporaryDirectory() as cache_directory:
        rows = [
            (
                name,
                *measure_command(
                    [sys.executable, "-m", "headspan", "parse", "--text", text, "--input-format", input_format],
                    NUMBA_CACHE_DIR=cache_directory,
                ),
            )
            for name, text, input_format in cases
        ]
    print(Table(["Command", "Seconds", "MB"], rows))


if __name__ == "__main__":
    main()
