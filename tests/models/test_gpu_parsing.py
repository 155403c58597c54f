"""Parsing on CUDA with the default model, which is stored in int8."""

import warnings

import numpy as np
import pytest
import torch

import headspan
from support import EXAMPLES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def sentences():
    """More words than the minimum for marginals on the GPU."""
    return [tree.leaves() for tree in headspan.read_trees(EXAMPLES / "train.mrg")] * 2


def test_float32_gives_the_trees_of_the_cpu(sentences):
    parsers = (headspan.load(device=device, precision="fp32", threads=2) for device in ("cpu", "cuda"))
    expected, actual = (list(parser.parse_tokens_many(sentences)) for parser in parsers)
    assert [parse.tree for parse in actual] == [parse.tree for parse in expected]
    confidences = (
        [phrase.confidence for parse in parses for phrase in parse.constituents] for parses in (actual, expected)
    )
    np.testing.assert_allclose(*confidences, atol=0.01)


def test_16_bits_give_most_trees_of_the_int8_graphs_without_implicit_synchronization(english_parser, sentences):
    parser = headspan.load(device="cuda", threads=2)
    actual = list(parser.parse_tokens_many(sentences))
    expected = english_parser.parse_tokens_many(sentences)
    assert parser.model.runtime in ("torch-bf16-cuda", "torch-fp16-cuda")
    assert np.mean([left.tree == right.tree for left, right in zip(actual, expected, strict=True)]) > 0.7
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            list(parser.parse_tokens_many(sentences))
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert [str(warning.message) for warning in caught if "called a synchronizing" in str(warning.message)] == []
