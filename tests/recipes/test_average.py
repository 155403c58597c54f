import numpy as np
import pytest
from safetensors.numpy import load_file

import headspan
from average import average_models
from headspan.models import read_config
from headspan.training import Settings, train


def test_the_mean_of_two_stages_is_a_model(get_trained_model, few_trees, tmp_path):
    train(
        Settings(
            from_=str(get_trained_model()),
            train=few_trees,
            dev=few_trees,
            keep_dev_overlap=True,
            out=tmp_path / "second",
            epochs=1,
            threads=1,
        )
    )
    average_models([get_trained_model(), tmp_path / "second"], tmp_path / "mean")
    first, second, mean = (
        load_file(directory / "model.safetensors")["spans.weight"]
        for directory in (get_trained_model(), tmp_path / "second", tmp_path / "mean")
    )
    assert not np.allclose(first, second)
    assert mean == pytest.approx((first + second) / 2)
    assert headspan.load(tmp_path / "mean").parse_tokens(["Dogs", "bark"]).words == ("Dogs", "bark")


def test_a_label_that_a_later_stage_adds_keeps_its_weights(get_trained_model, few_trees, tmp_path):
    (trees := tmp_path / "new.mrg").write_text(few_trees.read_text() + "(TOP (S (AP (NNS Dogs)) (VP (VBP bark))))\n")
    train(
        Settings(
            from_=str(get_trained_model()),
            train=trees,
            dev=trees,
            keep_dev_overlap=True,
            out=tmp_path / "second",
            epochs=1,
            threads=1,
        )
    )
    average_models([get_trained_model(), tmp_path / "second"], tmp_path / "mean")

    def load_biases_by_chain(directory):
        biases = load_file(directory / "model.safetensors")["labels.output.bias"]
        return dict(zip(read_config(directory).layers.labels.chains, biases, strict=True))

    first, second, mean = map(load_biases_by_chain, (get_trained_model(), tmp_path / "second", tmp_path / "mean"))
    assert second.keys() - first.keys() == {("AP",)}
    assert mean == pytest.approx({chain: (first.get(chain, bias) + bias) / 2 for chain, bias in second.items()})


def test_models_with_different_labels_are_rejected(get_trained_model, layered_model, tmp_path):
    with pytest.raises(SystemExit, match="different labels"):
        average_models([get_trained_model(), layered_model], tmp_path)
