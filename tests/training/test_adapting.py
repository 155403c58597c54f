"""Any model can be adapted, and the result is never worse on dev than its source."""

import pytest
from safetensors.numpy import load_file

import headspan
from headspan.export import export
from headspan.training import Settings, train
from headspan.training.checkpoints import BestEpoch
from headspan.training.display import DevScores
from support import FEW_TREES

WORDS = ["She", "tried", "to", "mend", "the", "net", "."]


@pytest.fixture
def adapt_settings(few_trees, tmp_path):
    """Settings for training on other labels, so that every epoch is worse on `few_trees` than its source."""
    (trees := tmp_path / "other.mrg").write_text(FEW_TREES.replace("(NP", "(PP").replace("(VP", "(ADVP"))
    defaults = {"train": [trees] * 6, "dev": few_trees, "keep_dev_overlap": True, "out": tmp_path / "out"}
    defaults |= {"batch_size": 25, "lr": 0.01, "epochs": 1, "threads": 1, "device": "cpu", "precision": "fp32"}
    return lambda source, **changes: Settings(from_=source, **defaults | changes)


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_source_that_is_better_on_dev_is_the_result(adapt_settings, get_trained_model, tmp_path, capsys, is_exported):
    source = get_trained_model()
    if is_exported:
        export(source, source := tmp_path / "exported")
    best = train(settings := adapt_settings(source))
    assert (best.epoch, best.f1) == (0, 100)
    assert "No epoch was as good on dev" in capsys.readouterr().err
    expected, actual, rejected = (
        headspan.load(directory).parse_tokens(WORDS)
        for directory in (source, settings.out, tmp_path / "out/best-epoch")
    )
    assert actual.to_dict() == expected.to_dict()
    assert rejected.find("PP")
    assert train(settings, resume=True) == best


def test_a_later_epoch_that_reaches_the_source_replaces_it(adapt_settings, get_trained_model, tmp_path, monkeypatch):
    scores = [90, 80, 91, 85]
    monkeypatch.setattr(DevScores, "to_epoch", lambda _, epoch: BestEpoch(epoch=epoch, f1=scores[epoch]))
    assert train(adapt_settings(get_trained_model(), epochs=3)).epoch == 2
    assert headspan.load(tmp_path / "out").parse_tokens(WORDS).find("PP")
    assert not (tmp_path / "out/best-epoch").exists()


def test_a_smaller_model_need_not_reach_its_source(adapt_settings, get_trained_model):
    assert train(adapt_settings(get_trained_model(), feed_forward_size=8)).epoch == 1


def test_a_new_layer_does_not_make_up_for_worse_trees():
    assert not BestEpoch(epoch=1, f1=87.4, lemma=97).is_at_least(BestEpoch(epoch=0, f1=87.97))


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_new_layers_only_changes_no_other_weight(adapt_settings, tiny_settings, morphology_data, tmp_path, lora_rank):
    train(tiny_settings(source := tmp_path / "source", lora_rank=lora_rank, epochs=1))
    settings = adapt_settings(source, new_layers_only=True, deps=morphology_data["deps"], epochs=2)
    train(settings)
    old, new = (load_file(directory / "model.safetensors") for directory in (source, tmp_path / "out"))
    assert all((new[name] == weight).all() for name, weight in old.items() if not name.startswith("smoothing"))
    expected, actual = (headspan.load(directory).parse_tokens(WORDS) for directory in (source, settings.out))
    assert actual.to_dict()["constituents"] == expected.to_dict()["constituents"]
    assert (actual.tokens[1].lemma, actual.tokens[1].feats) == ("try", {"Tense": "Past"})


@pytest.mark.parametrize(
    ("changes", "message"), [({}, "nothing to train"), ({"label_size": 7}, "--label-size can't change")]
)
def test_new_layers_only_needs_new_layers_and_no_other_change(adapt_settings, get_trained_model, changes, message):
    with pytest.raises(headspan.HeadspanError, match=message):
        train(adapt_settings(get_trained_model(), new_layers_only=True, **changes))
