import pytest
import torch

import headspan
from headspan import HeadspanError, Parser
from headspan.models.encoders import load_pretrained
from headspan.models.pruning import keep_layers, prune_neurons
from headspan.training import train
from headspan.training.dataset import Dataset
from support import FEW_TREES, build_encoder

TEXT = "The old dog barks loudly at night. She tried to mend the net.\n\nApples fall\nApples fall\n"


@pytest.fixture
def student_settings(tiny_settings, layered_model, tmp_path, monkeypatch):
    """Settings whose only gold trees are the last three, so that all else must come from the teacher."""
    monkeypatch.setenv("HEADSPAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "text").write_text(TEXT)
    (tmp_path / "trees").write_text("".join(FEW_TREES.splitlines(keepends=True)[2:]))
    data = {"train": tmp_path / "trees", "teacher": layered_model, "text": tmp_path / "text"}
    return lambda **changes: tiny_settings(tmp_path / "student", **data | changes)


def test_a_smaller_student_learns_every_layer_from_the_teacher(student_settings, layered_model, tmp_path):
    encoder = build_encoder("bert", tmp_path / "encoder", layers=2)
    train(
        settings := student_settings(
            encoder=encoder, encoder_layers=1, feed_forward_size=8, heads="left", epochs=45, warmup=0.0
        )
    )
    words = headspan.Tree.from_string(FEW_TREES.splitlines()[0]).leaves()
    teacher, learned = (
        headspan.load(directory, keep_function_tags=True) for directory in (layered_model, settings.out)
    )
    expected, actual = teacher.parse_tokens(words), learned.parse_tokens(words)
    assert actual.tree.to_string(heads=True) == expected.tree.to_string(heads=True)
    assert actual.ud == expected.ud
    assert [learned.model.config.encoder[key] for key in ("num_hidden_layers", "intermediate_size")] == [1, 8]


def test_the_teacher_adds_missing_annotation_to_gold_trees(student_settings):
    examples = Dataset.read(student_settings()).examples
    assert len(examples) == 3 + 3
    assert all(example.ud and example.functions is not None for example in examples)


def test_cached_parses_are_reused_unless_corrupt(student_settings, tmp_path, monkeypatch):
    first = Dataset.read(student_settings())
    with monkeypatch.context() as patch:
        patch.delattr(Parser, "parse_tokens_many")
        assert Dataset.read(student_settings(seed=2)).examples == first.examples
    for file in (tmp_path / "cache/parses").iterdir():
        file.write_bytes(file.read_bytes()[:-30])
    assert Dataset.read(student_settings()).examples == first.examples


def test_a_treebank_that_is_given_twice_is_not_parsed_again(student_settings, tmp_path, monkeypatch):
    once = Dataset.read(student_settings()).examples
    monkeypatch.delattr(Parser, "parse_tokens_many")
    assert Dataset.read(student_settings(train=[tmp_path / "trees"] * 2)).examples == once[:3] + once


def test_only_their_owner_can_read_cached_parses(student_settings, tmp_path):
    Dataset.read(student_settings())
    assert (tmp_path / "cache/parses").stat().st_mode & 0o077 == 0


def test_constant_neurons_are_pruned_first_and_folded_into_the_bias(encoder):
    model, ids = load_pretrained(str(encoder()), dropout=0).encoder.eval(), torch.arange(5, 29)[None]
    up = model.get_submodule("model.encoder.layer.0.intermediate.dense")
    up.weight.data[::2], up.bias.data[::2] = 0, 3
    before = model(ids, None)
    prune_neurons(model, 16, [ids])
    assert up.weight.shape == (16, 32)
    torch.testing.assert_close(model(ids, None), before)


def test_encoder_layers_cannot_exceed_the_layer_count(encoder):
    with pytest.raises(HeadspanError, match="can't be 2, as the encoder has 1"):
        keep_layers(load_pretrained(str(encoder()), dropout=0).encoder, 2)
