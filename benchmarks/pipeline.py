"""From raw text to a file, against spaCy and an earlier commit, and the cost of each output format (Linux).

Each version runs `headspan parse` in a warm process, and the time of the same command on one sentence is subtracted as
start-up. Runs are interleaved, and each figure is the best of its rounds. Only the rows about threads are wall time.
"""

import argparse
import gzip
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import accumulate, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import headspan
from common import CORES, describe_machine, use_one_core
from environments import Peer, start_worker
from headspan.formats import OutputFormat
from headspan.reports import Table

ROUND_COUNT = 3
CHARACTER_COUNT = 400_000  # eight shards, which two threads can share evenly
CALL_COUNT = 400
K_BEST_SHARE = 5  # `--k-best` runs on every fifth paragraph
MODEL = str(Path(__file__).parent.parent / "models/en-tiny/headspan_en_tiny")
SPACY_MODEL = "en_core_web_sm"
_MAX_FORMAT_SECONDS = 0.5


def read_paragraphs(files: list[Path], character_count: int) -> list[str]:
    """Return the first lines of each of `files`, which may be gzipped, with `character_count` characters in all."""
    paragraphs = []
    for file in files:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as stream:
            lines = stream.readlines(character_count // len(files))
        paragraphs += filter(None, map(str.strip, lines))
    return limit_paragraphs(paragraphs, character_count)


def limit_paragraphs(paragraphs: list[str], character_count: int = CHARACTER_COUNT) -> list[str]:
    """Return the first `paragraphs` that have at most `character_count` characters, with their separators."""
    totals = takewhile(character_count.__ge__, accumulate(len(paragraph) + 2 for paragraph in paragraphs))
    return paragraphs[: len(list(totals))]


def measure_pipeline(
    paragraphs: list[str],
    directory: Path,
    *,
    model: str = MODEL,
    spacy_model: str = SPACY_MODEL,
    baseline: tuple[Path, str] | None = None,
    round_count: int = ROUND_COUNT,
) -> dict[str, Table]:
    """Return the tables by title. `baseline` is the `src` directory of another commit, with the model for it."""
    texts = {"all": paragraphs, "part": paragraphs[::K_BEST_SHARE], "start": ["It works."]}
    for name, content in texts.items():
        (directory / name).write_text("\n\n".join(content), "utf-8")
    with ExitStack() as stack:
        workers = {"this": stack.enter_context(start_worker(sys.executable, "headspan_jobs.py", model))}
        if baseline:
            path = os.pathsep.join([str(baseline[0]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
            worker = start_worker(sys.executable, "headspan_jobs.py", baseline[1], PYTHONPATH=path.rstrip(os.pathsep))
            workers["baseline"] = stack.enter_context(worker)
        spacy = stack.enter_context(start_worker(sys.executable, "spacy_pipeline.py", spacy_model))
        spacy(str(directory / "start"))
        for name, worker in workers.items():  # this compiles the kernels
            _run_parse(worker, directory, "all" if name == "this" else "part", _get_suffix(name))
        _run_parse(workers["this"], directory, "part", "jsonl", "--k-best", "5")
        corpus = headspan.read_corpus(directory / "all.parquet")
        sentences = [sentence.text for sentence in corpus[:: max(len(corpus) // CALL_COUNT, 1)]]
        best: dict[tuple[str, str], float] = defaultdict(lambda: float("inf"))
        for _ in range(round_count):
            best["spacy", "cpu"] = min(best["spacy", "cpu"], spacy(str(directory / "all")))
            for name, worker in workers.items():
                for measure, seconds in _measure_round(name, worker, directory, sentences):
                    best[name, measure] = min(best[name, measure], seconds)
    word_count = len(corpus.tokens.forms)
    return {
        f"From raw text to a file: {'en-tiny' if model == MODEL else model} on {word_count:,} words": _build_table(
            dict(best), list(workers), word_count
        ),
        "The cost of each output format": measure_formats(corpus, directory),
    }


def _get_suffix(version: str) -> str:
    return "parquet" if version == "this" else "jsonl"


def _run_parse(
    worker: Peer, directory: Path, text: str, suffix: str, *flags: str, threads: int = 1
) -> dict[str, float]:
    return worker("command", CORES[:threads], [str(directory / text), "-o", f"{directory / text}.{suffix}", *flags])


def _measure_round(version: str, worker: Peer, directory: Path, sentences: list[str]) -> Iterator[tuple[str, float]]:
    """Yield each measure's name with its seconds."""

    def measure_job(text: str, suffix: str, *flags: str, threads: int = 1) -> dict[str, float]:
        start, whole = (
            _run_parse(worker, directory, name, suffix, *flags, threads=threads) for name in ("start", text)
        )
        return {name: whole[name] - start[name] for name in whole}

    yield from measure_job("all", _get_suffix(version)).items()
    if len(CORES) > 1:
        yield "two threads", measure_job("all", _get_suffix(version), threads=2)["wall"]
    yield "call", worker("calls", CORES[:1], sentences) / len(sentences)
    if version == "this":
        for suffix in "jsonl", "parquet":
            yield f"plain {suffix}", measure_job("part", suffix)["cpu"]
            yield f"k-best {suffix}", measure_job("part", suffix, "--k-best", "5")["cpu"]


def _build_table(seconds: dict[tuple[str, str], float], versions: Iterable[str], word_count: int) -> Table:
    def compute_column(version: str) -> dict[str, float]:
        own = {measure: value for (name, measure), value in seconds.items() if name == version}
        column = {
            "The whole job, µs a word": 1e6 * own["cpu"] / word_count,
            "Outside the encoder, µs a word": 1e6 * own["outside"] / word_count,
            "spaCy without `ner`, which writes nothing, µs a word": 1e6 * seconds["spacy", "cpu"] / word_count,
            "Times as fast as spaCy": seconds["spacy", "cpu"] / own["cpu"],
            "One sentence a call, ms": 1000 * own["call"],
        }
        if "two threads" in own:
            column["Two threads, times as fast as one"] = own["wall"] / own["two threads"]
        for suffix in ("jsonl", "parquet") if version == "this" else ():
            column[f"`--k-best 5` to .{suffix}, times the time"] = own[f"k-best {suffix}"] / own[f"plain {suffix}"]
        return column

    current, *others = map(compute_column, versions)
    if not others:
        return Table(["Measure", "To Parquet"], list(map(list, current.items())))
    rows = [
        [name, value, *([others[0][name], value / others[0][name]] if name in others[0] else ["", ""])]
        for name, value in current.items()
    ]
    return Table(["Measure", "This, to Parquet", "The baseline, to JSON lines", "Ratio"], rows)


def measure_formats(corpus: headspan.Corpus, directory: Path) -> Table:
    """Time `write_corpus` in each format, on as many sentences of `corpus` as take about `_MAX_FORMAT_SECONDS`."""

    def measure_format(output_format: OutputFormat, sentence_count: int) -> tuple[float, float]:
        sample = corpus[:sentence_count]  # a new object, which has cached nothing
        start_time = time.process_time()
        headspan.write_corpus(sample, file := directory / "output", output_format=output_format)
        seconds, word_count = time.process_time() - start_time, len(sample.tokens.forms)
        return seconds / word_count, file.stat().st_size / word_count

    rows, words_per_sentence = [], len(corpus.tokens.forms) / len(corpus)
    measure_format("jsonl", len(corpus))  # this loads the compiled kernels
    for output_format in get_args(OutputFormat):
        estimate, _ = min(measure_format(output_format, 100) for _ in range(2))
        sentence_count = max(int(_MAX_FORMAT_SECONDS / estimate / words_per_sentence), 100)
        seconds, size = min(measure_format(output_format, sentence_count) for _ in range(2))
        rows.append([f"`{output_format}`", 1e6 * seconds, round(size)])
    return Table(["Format", "µs a word", "Bytes a word"], sorted(rows, key=lambda row: row[1]))


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("files", nargs="+", type=Path, help="English text with a paragraph on each line")
    argument_parser.add_argument("--characters", type=int, default=CHARACTER_COUNT, help="how much of it is used")
    argument_parser.add_argument("--model", default=MODEL)
    argument_parser.add_argument("--spacy", default=SPACY_MODEL, help="the name or directory of spaCy's pipeline")
    argument_parser.add_argument("--baseline", type=Path, metavar="SRC", help="the src directory of another commit")
    argument_parser.add_argument("--baseline-model", help="the directory of that commit's model; by default --model")
    argument_parser.add_argument("--rounds", type=int, default=ROUND_COUNT)
    arguments = argument_parser.parse_args()
    use_one_core()
    with TemporaryDirectory() as temporary_directory:
        tables = measure_pipeline(
            read_paragraphs(arguments.files, arguments.characters),
            Path(temporary_directory),
            model=arguments.model,
            spacy_model=arguments.spacy,
            baseline=arguments.baseline and (arguments.baseline, arguments.baseline_model or arguments.model),
            round_count=arguments.rounds,
        )
    print(describe_machine(), *(f"{title}\n{table}" for title, table in tables.items()), sep="\n\n")
