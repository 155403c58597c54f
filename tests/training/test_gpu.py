"""Training on CUDA, which the other tests leave alone."""

import pytest
import torch

import headspan
from headspan.training import train
from support import BERKELEY, FEW_TREES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

KINDS = {
    "lex-latent": {},
    "con": {"mode": "con"},
    "margin": {"loss": "margin", "samples": 4},
    "berkeley": BERKELEY,
    "adapter": {"lora_rank": 8},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_learns_on_the_gpu_and_parses_on_the_cpu(kind, tiny_settings, tmp_path):
    best = train(tiny_settings(tmp_path, device="cuda", precision="auto", epochs=6, **KINDS[kind]))
    gold = headspan.Tree.from_string(FEW_TREES.splitlines()[0])
    assert best.f1 == 100
    assert headspan.load(tmp_path, device="cpu").parse_tokens(gold.leaves()).tree == gold
