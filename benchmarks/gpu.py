"""Time parsing, training and the Triton charts on a GPU. It downloads nothing, so some encoders are random."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from rich.console import Console

import baseline_chart
import headspan
from headspan.chart import available_threads
from headspan.crf import LexicalizedCRF
from headspan.jobs import ParseOptions, parse_files
from headspan.models import Model, load_model, read_config
from headspan.models.catalog import resolve_model_directory
from headspan.models.encoders import Encoder
from headspan.reports import Table
from headspan.training import Settings, train
from pipeline import read_paragraphs

DEVICE = "cuda"
BATCH_SHAPES = [(40, 25), (20, 50), (10, 100)]  # (sentence count, words per sentence)
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
BERT_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
CHARACTER_COUNT, SENTENCE_COUNT, TRAINING_TREE_COUNT = 2_000_000, 8000, 1200
WARM_UP_SHARE = 10

Rows = Iterator[tuple[str, float]]


def measure_seconds(function: Callable[[], object], repeat_count: int) -> float:
    """Return the median wall time of `repeat_count` calls, after one warm-up call."""
    times = []
    for _ in range(repeat_count + 1):
        torch.cuda.synchronize()
        started = time.perf_counter()
        function()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def load_stand_in(sizes: dict[str, int]) -> Model:
    """Load en-small, and make each batch also run a random encoder of `sizes`. So the decoder gets realistic scores."""
    model = load_model("en-small", device=DEVICE)
    with torch.device(DEVICE):
        encoder = Encoder.from_config({"model_type": "bert", **sizes}).eval()
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.to(model.network.tags.weight.dtype)

    def run_encoder(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        encoder(*inputs[:2])

    model.network.encoder.register_forward_pre_hook(run_encoder)
    return model


def measure_job(model: Model, paragraphs: list[str]) -> float:
    """Return the words a second of `parse` from raw text to Parquet, after a run on a part of the text."""
    with TemporaryDirectory() as directory, patch("headspan.parsing.loading.load_model", return_value=model):
        for content in paragraphs[::WARM_UP_SHARE], paragraphs:
            (text := Path(directory, "text.txt")).write_text("\n\n".join(content), "utf-8")
            started = time.perf_counter()
            summary = parse_files(text, Path(directory, "out.parquet"), ParseOptions())
        return summary.words / (time.perf_counter() - started)


def measure_parsing(trees: list[headspan.Tree], text_files: list[Path]) -> Rows:
    if text_files:
        paragraphs = read_paragraphs(text_files, CHARACTER_COUNT)
    else:
        paragraphs = [sentence.text for sentence in headspan.Corpus.from_trees(trees)]
        paragraphs = list(islice(cycle(paragraphs), CHARACTER_COUNT * len(paragraphs) // sum(map(len, paragraphs))))
    adapter = read_config(resolve_model_directory("en-base")).adapter
    if isinstance(try_to_load_from_cache(adapter.encoder, "model.safetensors", revision=adapter.revision), str):
        name, model = "en-base", load_model("en-base", device=DEVICE)
    else:
        name, model = "A stand-in of en-base's size", load_stand_in(BERT_BASE)
    yield f"{name}, {model.runtime}: words a second from raw text to Parquet", measure_job(model, paragraphs)
    rate = measure_job(load_model("en-small", device="cpu"), paragraphs)
    yield f"en-small on {available_threads()} cores with no GPU: the same", rate

    parser = headspan.Parser(load_stand_in(BERT_LARGE))
    corpus = headspan.Corpus.from_sentences(
        parser.request(tree.leaves()).sentence for tree in islice(cycle(trees), SENTENCE_COUNT)
    )
    seconds = measure_seconds(partial(parser.annotate_corpus, corpus), 1)
    yield "A stand-in of BERT-large's size: sentences a second from tokens to a Corpus", SENTENCE_COUNT / seconds


def save_random_encoder(sizes: dict[str, int], directory: Path) -> None:
    """Save a BERT with random weights and en-small's tokenizer."""
    tokens = {f"{name}_token": f"[{name.upper()}]" for name in ("cls", "sep", "pad", "unk")}
    tokenizer_file = resolve_model_directory("en-small") / "tokenizer.json"
    transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file), **tokens).save_pretrained(directory)
    with torch.device(DEVICE):
        transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(directory)


def measure_training(trees: list[headspan.Tree]) -> Rows:
    """Report the speeds that `train` logs. They cover whole steps, but not dev scoring or saving the model."""
    for name, sizes in ("MiniLM", MINILM), ("BERT-large", BERT_LARGE):
        with TemporaryDirectory() as directory:
            paths = {key: Path(directory, key) for key in ("train", "dev", "encoder", "out")}
            save_random_encoder(sizes, paths["encoder"])
            headspan.write_trees(trees[:10], paths["dev"])
            headspan.write_trees(trees[10:TRAINING_TREE_COUNT], paths["train"])
            settings = Settings(**paths, batch_size=1000, epochs=2, device=DEVICE, skip_checkpoints=True)
            train(settings, console=Console(quiet=True))
            records = map(json.loads, (paths["out"] / "log.jsonl").read_text().splitlines())
            *_, rate = (record["words_per_second"] for record in records if record["event"] == "epoch")
        yield f"Training {name} in batches of 1,000, second epoch: words a second", rate


def compute_marginals(scores: torch.Tensor, backend: str) -> torch.Tensor:
    return torch.stack(LexicalizedCRF(*scores, backend=backend).marginals)


def run_baseline(scores: torch.Tensor) -> object:
    leaves = [part.clone().requires_grad_() for part in scores]
    with torch.device(DEVICE):
        return torch.autograd.grad(baseline_chart.inside(*leaves).sum(), leaves)


def measure_charts() -> Rows:
    for sentence_count, length in BATCH_SHAPES:
        scores = torch.randn(2, sentence_count, length + 1, length + 1, device=DEVICE)
        expected = compute_marginals(scores[:, :2], "numba")
        torch.testing.assert_close(compute_marginals(scores[:, :2], "triton"), expected, atol=1e-2, rtol=0)
        seconds = measure_seconds(partial(compute_marginals, scores, "triton"), 10)
        name = f"Eisner-Satta's marginals, {sentence_count} sentences of {length} words"
        yield f"{name}: ms", 1000 * seconds
        yield f"{name}: times as fast as the baseline", measure_seconds(partial(run_baseline, scores), 3) / seconds


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("treebank", type=Path, help="English trees to train on and to parse")
    argument_parser.add_argument("--text", nargs="*", type=Path, default=[], help="by default, the trees' words repeat")
    arguments = argument_parser.parse_args()
    treebank = list(islice(headspan.read_trees(arguments.treebank), SENTENCE_COUNT))
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for rows in measure_parsing(treebank, arguments.text), measure_training(treebank), measure_charts():
        print(f"\n{Table(['Measure', 'Result'], list(rows))}", flush=True)
