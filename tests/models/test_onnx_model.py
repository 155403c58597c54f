"""Tests of batching on ONNX Runtime, with the default model's packed graphs and with an export of format 3."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from headspan.models import load_model
from headspan.models.onnx_graph import Graph
from support import DATA, collect_scores

WORDS = "The old dog , which nobody had fed , barked unmistakably loudly at night .".split()  # noqa: SIM905


def record_encoder_shapes(model, sentences, monkeypatch):
    shapes, run_graph = [], Graph.__call__

    def run_and_record(graph, *inputs):
        outputs = run_graph(graph, *inputs)
        shapes.extend([inputs[0].shape] * ("pieces" in outputs))
        return outputs

    monkeypatch.setattr(Graph, "__call__", run_and_record)
    collect_scores(model, sentences)
    return shapes


def test_sentences_of_different_lengths_share_an_encoder_call(english_parser, monkeypatch):
    sentences = [["a"] * length for length in (2, 5, 5, 1)]
    assert record_encoder_shapes(english_parser.model, sentences, monkeypatch) == [(4 + 7 + 7 + 3,)]


def test_an_export_of_format_3_batches_equal_lengths(monkeypatch):
    model, sentences = load_model(DATA / "formats/exported-3"), [["."] * length for length in (2, 5, 5, 1)]
    assert record_encoder_shapes(model, sentences, monkeypatch) == [(1, 4), (2, 7), (1, 3)]


@pytest.mark.parametrize("thread_count", [1, 3])
def test_scores_are_identical_alone_and_in_any_batch(english_parser, thread_count):
    model, sentences = english_parser.model, [WORDS[:1], WORDS, WORDS[::-1], WORDS[:4], WORDS * 5, WORDS[3:]]
    expected = [collect_scores(model, [words])[0] for words in sentences]
    batches = [[0, 1, 2, 3, 4, 5], [4, 0], [2, 1], [5, 3, 3]]
    with ThreadPoolExecutor(thread_count) as pool:
        results = pool.map(lambda batch: collect_scores(model, [sentences[index] for index in batch]), batches)
    for batch, actual in zip(batches, results, strict=True):
        np.testing.assert_equal(actual, [expected[index] for index in batch])
