"""The parsing speed of `en-small`: against peers with the same encoder, by stage, and by configuration."""

import json
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import headspan
from common import CORES, ENCODER, Comparison, Stopwatch, measure_command, measure_interleaved, time_call, use_two_cores
from environments import SCRIPTS, ensure_peer_python, start_peer
from headspan.models.catalog import resolve_model_directory
from headspan.models.onnx_model import OnnxModel
from headspan.models.subwords import Subwords
from headspan.parsing import decoder, distribution, phrases
from headspan.parsing.distribution import TreeDistribution
from headspan.reports import Table

ROUND_COUNT = 3
PEERS = {"SuPar": "supar", "benepar": "benepar"}
PEER_BATCH_SIZES = [250, 500, 1000, 2000]  # words or subwords
Sentences = list[list[str]]


@cache
def load_warm_parser(model: str | Path = "en-small", threads: int = 1) -> headspan.Parser:
    parser = headspan.load(model, threads=threads)
    parse_sentences(parser, [["It", "works", "."], ["word"] * 110])
    return parser


def parse_sentences(parser: headspan.Parser, sentences: Sentences) -> list[str]:
    return [str(sentence) for sentence in parser.parse_tokens_many(sentences)]


def time_single_thread(sentences: Sentences) -> float:
    return time_call(parse_sentences, load_warm_parser(), sentences)


def compare_with_peers(sentences: Sentences, trees: Path) -> Iterator[Comparison]:
    for name, peer in PEERS.items():
        with start_peer(peer, f"{peer}_parser.py", ENCODER, trees) as time_peer:
            batch_size = min(PEER_BATCH_SIZES, key=partial(time_peer, sentences[::4]))
            times = measure_interleaved(
                [partial(time_single_thread, sentences), partial(time_peer, sentences, batch_size)], ROUND_COUNT
            )
        yield Comparison(
            "Parsing",
            f"{name}, batches of {batch_size:,}",
            "ms a sentence",
            *(1000 * seconds / len(sentences) for seconds in times),
        )


def compare_startup(trees: Path) -> Iterator[Comparison]:
    """Measure a new process that loads its model and parses one sentence. The first round fills the caches."""
    headspan_command = [sys.executable, "-m", "headspan", "parse", "--text", "It works."]
    for name, peer in PEERS.items():
        commands = headspan_command, [ensure_peer_python(peer), SCRIPTS / f"{peer}_parser.py", ENCODER, trees]
        seconds = measure_interleaved(
            [partial(lambda command: measure_command(command)[0], command) for command in commands], ROUND_COUNT
        )
        yield Comparison("Start-up and one sentence", name, "s", *seconds)
        yield Comparison("Memory for that", name, "MB", *(measure_command(command)[1] for command in commands))


def profile_stages(sentences: Sentences) -> Table:
    parser = load_warm_parser()
    stages = {
        "Encoder": [(OnnxModel, "_encode")],
        "Span, arc and tag scores": [(OnnxModel, "_score_packed_words")],
        "Label scores": [(TreeDistribution, "compute_label_logits")],
        "Subwords": [(Subwords, "split_tokens")],
        "Inside-outside": [(distribution, "compute_marginals")],
        "Viterbi, for brackets and for heads": [(phrases, "find_best_trees"), (decoder, "find_governors")],
        "The labelled chart": [(phrases, "list_surviving_chains"), (phrases, "find_best_labelled_trees")],
        "Building objects": [(headspan.Corpus, "_build_sentences")],
        "Writing trees": [(headspan.Sentence, "__str__")],
    }
    stopwatches = {name: Stopwatch() for name in stages}
    with ExitStack() as patches:
        for name, targets in stages.items():
            for owner, attribute in targets:
                patches.enter_context(patch.object(owner, attribute, stopwatches[name].wrap(getattr(owner, attribute))))
        total = time_call(parse_sentences, parser, sentences)
    seconds = {name: stopwatch.seconds for name, stopwatch in stopwatches.items()}
    seconds["The rest: masks, and other layers"] = total - sum(seconds.values())
    rows = [
        [name, 1000 * stage_seconds / len(sentences), 100 * stage_seconds / total]
        for name, stage_seconds in seconds.items()
    ]
    return Table(["Part", "ms a sentence", "%"], rows)


def compare_configurations(sentences: Sentences, directory: Path) -> Table:
    rate = len(sentences) / measure_interleaved([partial(time_single_thread, sentences)], ROUND_COUNT)[0]
    rows = [["Words a second, on one thread", rate * sum(map(len, sentences)) / len(sentences)]]
    without_arcs = load_warm_parser(_create_unlexicalized_model(directory / "unlexicalized"))
    with_heads, without_heads = measure_interleaved(
        [partial(time_call, parse_sentences, parser, sentences) for parser in (load_warm_parser(), without_arcs)], 5
    )
    rows.append(["Time over that of the same model without arcs, %", 100 * (with_heads / without_heads - 1)])
    if len(CORES) > 1:
        with use_two_cores(), ProcessPoolExecutor(2, get_context("spawn")) as pool:
            timers = [
                partial(time_call, parse_sentences, load_warm_parser(threads=threads), sentences) for threads in (1, 2)
            ]
            one_thread, two_threads, two_processes = measure_interleaved(
                [*timers, lambda: max(pool.map(time_single_thread, [sentences] * 2)) / 2], 5
            )
        rows += [
            ["Two threads, times as fast as one", one_thread / two_threads],
            ["Two separate processes, which is the limit", one_thread / two_processes],
        ]
    peaks = []
    for copy_count in 1, 10:
        (file := directory / "tokens.txt").write_text(
            "".join(" ".join(words) + "\n" for words in sentences) * copy_count, "utf-8"
        )
        peaks.append(measure_command([sys.executable, "-m", "headspan", "parse", file, "--input-format", "tokens"])[1])
    rows += [["Peak memory, MB", peaks[0]], ["The same for ten times the sentences", peaks[1]]]
    return Table(["Measure", "Result"], rows)


def _create_unlexicalized_model(directory: Path) -> Path:
    """Copy en-small to `directory` as a `con-latent` model, which does not use its arcs."""
    shutil.copytree(resolve_model_directory("en-small"), directory)
    config = directory / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text("utf-8")) | {"mode": "con-latent"}), "utf-8")
    return directory
