import pytest
import torch

import headspan
import transfer_scorers
from headspan.models import read_config
from headspan.models.torch_model import TorchModel


def test_transferred_scorers_undo_a_linear_change_of_the_vectors(
    layered_model, encoder, few_trees, tmp_path, monkeypatch
):
    monkeypatch.setattr(transfer_scorers, "PENALTY", 1e-9)
    get_trained_model = TorchModel.load(layered_model, read_config(layered_model), device="cpu")
    new = transfer_scorers.create_model(get_trained_model, str(encoder("bert")), layers=1, frozen_layers=0, rank=2)
    new.save(tmp_path)
    assert headspan.load(tmp_path).finds_ud

    size = get_trained_model.network.encoder.size
    monkeypatch.setattr(
        new.network, "encode", lambda *inputs: get_trained_model.network.encode(*inputs) * torch.arange(1, size + 1) + 1
    )
    sentences = [tree.leaves() for tree in headspan.read_trees(few_trees)]
    transfer_scorers.transfer_scorers(get_trained_model, new, sentences)
    expected, actual = (headspan.Parser(model).parse_tokens(sentences[0]) for model in (get_trained_model, new))
    assert (actual.tree, actual.heads) == (expected.tree, expected.heads)
    assert [token.deprel for token in actual.tokens] == [token.deprel for token in expected.tokens]
    expected, actual = (
        next(model.score(model.subwords.split_sentences(sentences[:1]))).tables for model in (get_trained_model, new)
    )
    assert actual == {name: pytest.approx(table, abs=1e-3) for name, table in expected.items()}
