import json
import threading

import pytest
import torch
from safetensors.torch import load_file

import headspan
from headspan.training import train, trainer
from headspan.training.batches import Batches
from headspan.training.dataset import Dataset
from headspan.trees import compute_governors
from support import BERKELEY, EXAMPLES, TAGGED_TREES


def read_epoch_records(directory):
    records = map(json.loads, (directory / "log.jsonl").read_text().splitlines())
    return [record for record in records if record["event"] == "epoch"]


@pytest.mark.parametrize("decoder", ["mbr", "viterbi"])
@pytest.mark.parametrize("mode", ["lex-latent", "con", "con-latent"])
def test_a_tiny_model_overfits(cli, get_trained_model, few_trees, mode, decoder):
    result = cli(
        "evaluate", few_trees, "--model", get_trained_model(mode), "--decoder", decoder, "--params", "spmrl", "--json"
    )
    assert json.loads(result.out)["f1"] == 100
    assert json.loads(result.out)["tag_accuracy"] == 100


VARIANTS = [
    *({"mode": mode, "loss": loss} for mode in ("lex-left", "lex-right") for loss in ("crf", "margin")),
    *({"mode": "lex-head", "heads": "collins", "loss": loss} for loss in ("crf", "margin")),
    *({"mode": mode, "loss": "margin"} for mode in ("con", "con-latent", "lex-latent")),
    {"loss": "margin", "samples": 4},
    {"architecture": "biaffine"},
    {"mode": "con", "heads": "collins", "punctuation_style": "aware"},
    {"punctuation_style": "aware", "content_prior": "hard", "phrase_prior": 1},
    *(BERKELEY | {"mode": mode, "loss": loss} for mode in ("con", "con-latent") for loss in ("crf", "margin")),
]


@pytest.mark.parametrize("changes", VARIANTS, ids=lambda changes: "-".join(map(str, changes.values())))
def test_a_tiny_model_overfits_with_every_other_forest_loss_and_architecture(
    tiny_settings, few_trees, tmp_path, changes
):
    train(settings := tiny_settings(tmp_path, epochs=7 if "architecture" in changes else 4, params="spmrl", **changes))
    gold = list(headspan.read_trees(few_trees))
    sentences = list(headspan.load(tmp_path).parse_tokens_many(tree.leaves() for tree in gold))
    assert [sentence.tree for sentence in sentences] == gold
    assert (sentences[0].constituents[0].confidence is None) == (settings.loss == "margin")
    if settings.mode in ("lex-left", "lex-right", "lex-head"):
        finder = headspan.head_finder(settings.heads or settings.mode.removeprefix("lex-"))
        assert [sentence.heads for sentence in sentences] == list(map(compute_governors, finder.mark(gold)))
    if settings.loss == "margin":
        with pytest.raises(headspan.HeadspanError, match="mbr needs probabilities"):
            headspan.load(tmp_path, decoder="mbr")


def test_a_bonus_teaches_a_finder_s_heads(tiny_settings, few_trees, tmp_path):
    train(tiny_settings(tmp_path, epochs=4, heads="collins"))
    tree = next(headspan.heads.rules("collins").mark(headspan.read_trees(few_trees)))
    assert headspan.load(tmp_path).parse_tokens(tree.leaves()).heads == compute_governors(tree)


def test_given_binary_trees_train_with_their_labels_and_parse_debinarized(cli, tiny_settings, few_trees, tmp_path):
    cli("binarize", few_trees, "--heads", "collins", "-o", binary := tmp_path / "binary")
    given = tiny_settings(tmp_path / "model", train=[binary] * 12, dev=binary, epochs=7, **BERKELEY)
    made = tiny_settings(tmp_path, heads="collins", punctuation_style="aware", **BERKELEY)
    assert Dataset.read(given).checksum == Dataset.read(made).checksum
    assert train(given).f1 == 100
    parser, gold = headspan.load(given.out), list(headspan.read_trees(few_trees))
    assert parser.model.config.layers.labels.groups == ("@NP", "@PRN", "@S", "@TOP", "@VP")
    assert [sentence.tree for sentence in parser.parse_tokens_many(tree.leaves() for tree in gold)] == gold
    assert parser.parse_tokens(["dog"] * 520).tree.leaves() == ["dog"] * 520
    assert [example.forest.tree for example in Dataset.read(tiny_settings(tmp_path, train=binary)).examples] == gold


def test_heads_from_a_file_stay_with_their_trees_when_some_are_left_out(tiny_settings, tmp_path):
    data = {"train": EXAMPLES / "train.mrg", "dev": [], "max_words": 7, "mode": "lex-head"}
    by_file, by_rules = (
        Dataset.read(tiny_settings(tmp_path, heads=source, **data))
        for source in (EXAMPLES / "train.conllu", "modcollins")
    )
    assert "over 7 words left out" in dict(by_file.notes)["Training trees"]
    assert by_file.checksum == by_rules.checksum
    assert by_file.checksum != Dataset.read(tiny_settings(tmp_path, heads="left", **data)).checksum


def test_the_output_directory_contains_the_model_log_and_plot(get_trained_model):
    names = {file.name for file in get_trained_model().iterdir()} - {".lock"}
    assert names == {
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "run.json",
        "log.jsonl",
        "learning-curve.png",
    }
    assert len({(get_trained_model() / name).stat().st_mode for name in names}) == 1
    first, _, last = read_epoch_records(get_trained_model())
    assert first["loss"] > 5 * last["loss"]
    assert last["dev"]["f1"] == 100
    assert (get_trained_model() / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_best_model_is_kept_and_not_the_last(tiny_settings, tmp_path, monkeypatch):
    weights, evaluate = [], trainer.evaluate

    def evaluate_with_falling_score(parser, dev, parameters, **options):
        weights.append(parser.model.network.tags.weight.clone())
        score = evaluate(parser, dev, parameters)
        score.all = type(score.all)(matched=10 - len(weights), gold=10, test=10)
        return score

    monkeypatch.setattr(trainer, "evaluate", evaluate_with_falling_score)
    assert train(tiny_settings(tmp_path)).epoch == 1
    saved = load_file(tmp_path / "model.safetensors")["tags.weight"]
    assert [torch.equal(saved, weight) for weight in weights] == [True, False]


@pytest.mark.parametrize("changes", [{"epochs": 3}, BERKELEY | {"epochs": 7}], ids=["additive", "berkeley"])
def test_training_in_bfloat16_learns_too(tiny_settings, tmp_path, changes):
    assert train(tiny_settings(tmp_path, precision="bf16", **changes)).f1 == 100


def test_without_dev_a_seeded_tenth_is_held_out(tiny_settings, tmp_path):
    def split_dataset(seed):
        dataset = Dataset.read(tiny_settings(tmp_path, train=EXAMPLES / "train.mrg", dev=[], seed=seed))
        return [example.forest.tree for example in dataset.examples], [entry.tree for entry in dataset.dev]

    train_trees, dev_trees = split_dataset(1)
    assert len(train_trees) == 36
    assert len(dev_trees) == 4
    assert len({*train_trees, *dev_trees}) == 40
    assert split_dataset(1) == (train_trees, dev_trees) != split_dataset(2)


def test_the_dataset_summary_is_printed_before_training(cli, encoder, few_trees, tmp_path):
    (tmp_path / "chinese").write_text("(IP (NN 图书馆) (VV 开门) (PU 。))\n" * 2, "utf-8")
    common = [
        "train",
        "--encoder",
        encoder(),
        "--epochs",
        1,
        "--dev",
        few_trees,
        "--train",
        few_trees,
        "--keep-dev-overlap",
    ]
    err = cli(*common, "--out", tmp_path / "a", "--max-words", 7).err
    assert "4 with 16 words; 1 over 7 words left out" in err
    assert "Punctuation tags  , . :  (" in err
    assert "collins: words tagged , . : don't count" in err
    assert "left  best so far" in err
    assert "unknown" not in err

    options = ["--train", tmp_path / "chinese", "--punctuation-tags", "PU ,", "--params", "spmrl"]
    err = cli(*common, "--out", tmp_path / "b", *options).err
    assert "Punctuation tags  , PU  (" in err
    assert "spmrl: every word counts" in err
    assert "% of the subwords are unknown" in err
    assert "。" in headspan.load(tmp_path / "b").model.config.punctuation.marks


def test_function_tags_are_learned_and_scored_as_part_of_the_labels(tiny_settings, selector, cli, tmp_path):
    (gold := tmp_path / "gold").write_text(TAGGED_TREES)
    settings = {"train": [gold] * 12, "dev": gold, "keep_function_tags": True, "heads": selector, "epochs": 4}
    assert train(tiny_settings(tmp_path / "model", **settings)).f1 == 100
    parser, tree = headspan.load(tmp_path / "model"), next(headspan.read_trees(gold, keep_function_tags=True))
    sentence = parser.parse_tokens(tree.leaves())
    assert sentence.tree == tree
    assert [phrase.label for phrase in sentence.find("NP")] == ["NP-SBJ", "NP"]
    assert parser.probability(tree) > parser.probability(str(tree).replace("-SBJ", "")) > 0
    gold.write_text(TAGGED_TREES.replace("-TMP", "-LOC"))
    arguments = "evaluate", gold, "--model", tmp_path / "model", "--json"
    bare, tagged = (json.loads(cli(*arguments, *flags).out) for flags in ([], ["--keep-function-tags"]))
    assert bare["f1"] == 100
    assert tagged["gold"] - tagged["matched"] == 1


def test_prefetched_batches_give_the_same_losses(tiny_settings, tmp_path, monkeypatch):
    settings = tiny_settings(tmp_path, accumulate=2, heads="left", prior_fade=0.9)
    dataset, is_main_thread = Dataset.read(settings), []

    def run_steps(uses_prefetching):
        model_trainer, metrics = trainer.Trainer(settings, dataset, torch.device("cpu")), []
        model_trainer.uses_prefetching = uses_prefetching
        for step, sentences in enumerate(model_trainer.batches.plan_epoch(0) + model_trainer.batches.plan_epoch(1)):
            metrics.append(model_trainer.compute_gradients(sentences, step).metrics.tolist())
            model_trainer.optimizer.step(step)
        return metrics

    def collate_and_record(*arguments, collate=Batches._collate_batch):
        is_main_thread.append(threading.current_thread() is threading.main_thread())
        return collate(*arguments)

    expected = run_steps(False)
    monkeypatch.setattr(Batches, "_collate_batch", collate_and_record)
    assert run_steps(True) == expected
    assert is_main_thread[0]
    assert not any(is_main_thread[settings.accumulate :])  # only the first step is not prefetched
