"""The accuracy of word and sentence splitting, and how its time scales on highly repetitive text."""

import argparse
import io
import time
from pathlib import Path

from headspan.parsing.ud_evaluation import join_paragraphs, read_gold_ud
from headspan.reports import Table
from headspan.scoring.dependencies import UDSentence, score_dependencies
from headspan.text import Segment, Tokenizer, split_sentences

REPEATED_UNITS = [
    "It rains. ",
    "a-",
    "1.",
    "a.",
    "a@",
    "a/",
    "a'",
    "_a",
    "(",
    "[1] ",
    "1. ",
    ". ",
    ":) ",
    "a-\n",
    "A\n",
    "www.",
]
CHARACTER_COUNT = 30_000


def split_text(text: str) -> list[Segment]:
    return list(split_sentences(io.StringIO(text, newline=""), Tokenizer("english"), max_words=1000))


def score_file(file: Path) -> list[float]:
    gold = list(read_gold_ud(file))
    predicted = [UDSentence(segment.words) for paragraph in join_paragraphs(gold) for segment in split_text(paragraph)]
    score = score_dependencies(
        [UDSentence(sentence.words, sentence.ud, sentence.multiword) for sentence in gold], predicted
    )
    return [score.words.f1, score.sentences.f1]


def time_splitting(text: str) -> float:
    start_time = time.process_time()
    split_text(text)
    return time.process_time() - start_time


def main(files: list[Path]) -> None:
    print(Table(["Raw text", "Word F1", "Sentence F1"], [[file.name, *score_file(file)] for file in files]), end="\n\n")
    times = {
        unit: [time_splitting(unit * (size // len(unit))) for size in (CHARACTER_COUNT, 10 * CHARACTER_COUNT)]
        for unit in REPEATED_UNITS
    }
    rows = [
        [repr(unit), small_seconds, large_seconds, large_seconds / small_seconds]
        for unit, (small_seconds, large_seconds) in times.items()
    ]
    print(
        Table(["Repeated unit", f"Seconds for {CHARACTER_COUNT:,} characters", "For ten times as many", "Ratio"], rows)
    )


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("files", type=Path, nargs="+", help="CoNLL-U files that keep their raw text")
    main(**vars(argument_parser.parse_args()))
