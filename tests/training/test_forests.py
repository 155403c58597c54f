"""Each forest, as training builds it, against the set of trees that defines it; and the losses against enumeration."""

import json
import math

import numpy as np
import pytest
import torch

from headspan import HeadspanError
from headspan.training.dataset import Dataset
from headspan.training.objectives import Chart, compute_crf_loss, compute_losses, compute_margin_loss
from headspan.training.trainer import Trainer
from support import BERKELEY, FEW_TREES, build_conllu, enumerate_trees

TREE = "(VP (VB put) (NP (DT a) (NN pot)) (, ,) (RB down) (. .))"
PHRASES = {(0, 6), (1, 3)}
PUNCTUATION, WORDS = {4, 6}, {1, 2, 3, 5}


@pytest.fixture
def build(tiny_settings, tmp_path):
    def build_trainer_and_batch(tree=TREE, **changes):
        (tmp_path / "tree").write_text(tree)
        settings = tiny_settings(tmp_path, train=tmp_path / "tree", **changes)
        trainer = Trainer(settings, dataset := Dataset.read(settings), torch.device("cpu"))
        return trainer, trainer.batches.build_batch([0]), [line for title, line in dataset.notes if title == "Forests"]

    return build_trainer_and_batch


def enumerate_possible_trees(trainer, batch):
    trees = enumerate_trees(batch.lengths[0], trainer.model.config.finds_heads)
    allowed = set(map(tuple, batch.forests.possible_arcs[0].nonzero().tolist()))
    return [(spans, arcs) for spans, arcs in trees if arcs <= allowed]


def enumerate_forest(trainer, batch, _=None):
    """Each tree of the forest, with what the priors add to its score."""
    allowed, priors = set(map(tuple, batch.forests.spans[0].nonzero().tolist())), batch.forests.arcs[0].numpy()
    scores = {
        tree: sum(priors[arc] for arc in tree[1])
        for tree in enumerate_possible_trees(trainer, batch)
        if tree[0] <= allowed
    }
    return {tree: score for tree, score in scores.items() if score > -math.inf}


def enumerate_trees_with_spans(spans, lexicalized=True):
    return [tree for tree in enumerate_trees(6, lexicalized) if tree[0] >= PHRASES | spans]


def build_arcs(*heads):
    return frozenset(zip(heads, range(1, 7), strict=True))


def count_punctuation_heads(arcs):
    return sum((head in PUNCTUATION and word in WORDS) or (head == 0 and word in PUNCTUATION) for head, word in arcs)


LEFT, RIGHT, AWARE = {(0, 3), (0, 4), (0, 5)}, {(1, 6), (3, 6), (4, 6)}, {(0, 5), (1, 4)}


@pytest.mark.parametrize(
    ("settings", "groups", "heads"),
    [
        ({"mode": "con"}, LEFT, None),
        ({"mode": "con", "heads": "right"}, RIGHT, None),
        ({"mode": "con", "heads": "right", "punctuation_style": "aware"}, AWARE | {(1, 5)}, None),
        ({"mode": "con", "heads": "right", "punctuation_style": "raised"}, AWARE | {(1, 5)}, None),
        ({"mode": "con-latent"}, set(), None),
        ({"mode": "con-latent", "punctuation_style": "aware"}, AWARE, None),
        ({"mode": "lex-left"}, LEFT, (0, 1, 2, 1, 1, 1)),
        ({"mode": "lex-right"}, RIGHT, (6, 3, 6, 6, 6, 0)),
        ({"mode": "lex-head", "heads": "collins"}, LEFT, (0, 3, 1, 1, 1, 1)),
        ({"mode": "lex-head", "heads": "collins", "punctuation_style": "aware"}, AWARE | {(0, 4)}, (0, 3, 1, 3, 1, 1)),
        ({"mode": "lex-latent", "heads": "collins", "head_bonus": "hard"}, set(), (0, 3, 1, 1, 1, 1)),
    ],
    ids=str,
)
def test_forests_with_no_choice_of_heads(build, settings, groups, heads):
    arcs = build_arcs(*heads) if heads else frozenset()
    assert (
        enumerate_forest(*build(**settings))
        == {tree: 0 for tree in enumerate_trees_with_spans(groups, bool(heads)) if tree[1] == arcs}
        != {}
    )


@pytest.mark.parametrize(
    ("file_heads", "style", "groups", "expected_heads", "is_counted"),
    [
        ((0, 3, 1, 5, 1, 1), "plain", {(0, 3), (3, 5), (0, 5)}, (0, 3, 1, 5, 1, 1), False),
        ((0, 3, 1, 5, 1, 1), "aware", AWARE | {(0, 4)}, (0, 3, 1, 3, 1, 1), False),
        ((0, 3, 1, 1, 3, 1), "plain", LEFT, (0, 3, 1, 1, 1, 1), True),
    ],
)
def test_lex_head_keeps_a_file_s_arcs_where_they_fit(
    build, tmp_path, file_heads, style, groups, expected_heads, is_counted
):
    words = ["put", "a", "pot", ",", "down", "."]
    (tmp_path / "deps").write_text(
        build_conllu(" ".join(f"{word}/{head}" for word, head in zip(words, file_heads, strict=True)))
    )
    trainer, batch, notes = build(mode="lex-head", heads=tmp_path / "deps", punctuation_style=style)
    assert list(enumerate_forest(trainer, batch)) == [
        tree for tree in enumerate_trees_with_spans(groups) if tree[1] == build_arcs(*expected_heads)
    ]
    assert any("1 of 1 sentences: arcs cross" in note for note in notes) == is_counted


VIOLATION_COUNTERS = {
    "punctuation_prior": count_punctuation_heads,
    "content_prior": lambda arcs: sum(head == 2 and word in WORDS for head, word in arcs),
    "phrase_prior": lambda arcs: sum((head > 1 and word == 1) or (head, word) == (2, 3) for head, word in arcs),
    "head_bonus": lambda arcs: len(arcs - build_arcs(0, 3, 1, 1, 1, 1)),
}


@pytest.mark.parametrize("style", ["plain", "aware"])
@pytest.mark.parametrize("strength", [2.0, "hard"])
@pytest.mark.parametrize("prior", VIOLATION_COUNTERS)
def test_the_priors_of_lex_latent(build, prior, strength, style):
    count_violations = VIOLATION_COUNTERS[prior]
    settings = {prior: strength, "punctuation_style": style} | ({"heads": "collins"} if prior == "head_bonus" else {})
    if (prior, style) == ("head_bonus", "aware"):
        count_violations = lambda arcs: len(arcs - build_arcs(0, 3, 1, 3, 1, 1))  # noqa: E731
    trees = enumerate_trees_with_spans(AWARE if style == "aware" else set())
    trees = [tree for tree in trees if prior == "punctuation_prior" or not count_punctuation_heads(tree[1])]
    expected = {
        tree: -2 * count_violations(tree[1]) for tree in trees if strength != "hard" or not count_violations(tree[1])
    }
    assert enumerate_forest(*build(**settings)) == expected != {}


def test_only_the_hard_punctuation_prior_is_part_of_the_model(build):
    assert [
        len(enumerate_possible_trees(*build(punctuation_prior=value)[:2])) == 42 * 32 for value in ("hard", 1, 0)
    ] == [0, 1, 1]


def test_a_hard_prior_that_would_empty_a_forest_is_relaxed_and_counted(build):
    trainer, batch, notes = build("(S (NN dog) (VB go) (. .))", heads="right", head_bonus="hard")
    assert notes == ["1 of 1 forests: the hard priors leave no tree, and are relaxed"]
    assert len({arcs for _, arcs in enumerate_forest(trainer, batch)}) == 1


def build_random_chart(trainer, seed):
    spans, arcs = torch.randn(2, 1, 7, 7, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    chart = Chart(spans, spans, arcs if trainer.model.config.finds_heads else None)
    span_scores, arc_scores = spans[0].numpy(), arcs[0].numpy()
    return chart, lambda tree: sum(span_scores[span] for span in tree[0]) + sum(arc_scores[arc] for arc in tree[1])


MODES = [{"mode": "con"}, {"mode": "con-latent"}, {"mode": "lex-right"}, {}, {"content_prior": 1.5}]


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_the_crf_loss(build, settings):
    trainer, batch, _ = build(**settings)
    chart, score = build_random_chart(trainer, 0)
    forest_scores = [score(tree) + prior for tree, prior in enumerate_forest(trainer, batch).items()]
    expected = np.logaddexp.reduce(list(map(score, enumerate_possible_trees(trainer, batch)))) - np.logaddexp.reduce(
        forest_scores
    )
    assert compute_crf_loss(chart, batch.forests)[0].item() == pytest.approx(expected)


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_the_exact_margin_loss_is_the_enumerated_mean_and_samples_approach_it(build, settings):
    trainer, batch, _ = build(**settings)
    (chart, score), gold = build_random_chart(trainer, 1), enumerate_forest(trainer, batch)
    weights, scores = np.exp(list(gold.values())), np.array(list(map(score, gold)))

    def compute_mean_violation(tree):
        costs = [len(tree[0] - spans) + len(tree[1] - arcs) for spans, arcs in gold]
        return np.average(score(tree) + np.array(costs) - scores, weights=weights)

    expected = max(0, *map(compute_mean_violation, enumerate_possible_trees(trainer, batch)))
    assert compute_margin_loss(chart, batch.forests)[0].item() == pytest.approx(expected)
    torch.manual_seed(0)
    assert compute_margin_loss(chart, batch.forests, 2000)[0].item() == pytest.approx(expected, abs=0.25)
    assert set((4 * compute_margin_loss(chart, batch.forests, 4)[1]).unique().tolist()) <= {0, 1, 2, 3, 4}


def test_the_hinge_is_zero_once_the_margin_is_met(build):
    _, batch, _ = build(mode="con")
    spans = 1.5 * batch.forests.spans
    assert (
        compute_margin_loss(Chart(spans, spans), batch.forests)[0]
        == 0
        < compute_margin_loss(Chart(spans / 2, spans / 2), batch.forests)[0]
    )


@pytest.mark.parametrize("loss", ["crf", "margin"])
@pytest.mark.parametrize("mode", ["con", "con-latent"])
def test_the_losses_of_a_labelled_chart(build, mode, loss):
    trainer, batch, _ = build(architecture="berkeley", attention_size=32, mode=mode, loss=loss)
    network, config = trainer.model.network, trainer.model.config
    classes, cells = [*config.labels, *config.layers.labels.groups], [(i, j) for i in range(6) for j in range(i + 1, 7)]
    rows = network(batch.input, batch.lengths).classify("labels", np.array([(0, *cell) for cell in cells]))
    scores = dict(zip(cells, rows.detach().double().numpy(), strict=True))
    gold = {(0, 6): ("VP",), (1, 3): ("NP",)} | (dict.fromkeys(LEFT, "@VP") if mode == "con" else {})
    is_gold = {cell: np.array([label == gold.get(cell, ()) for label in classes]) for cell in cells}
    assert all(row[0] == 0 for row in scores.values())

    forest_scores = [
        sum(scores[cell] @ is_gold[cell] for cell in spans) for spans, _ in enumerate_trees_with_spans(set(gold), False)
    ]
    trees = [spans for spans, _ in enumerate_trees(6, False)]
    if loss == "crf":
        all_tree_scores = [sum(np.logaddexp.reduce(scores[cell]) for cell in spans) for spans in trees]
        expected = np.logaddexp.reduce(all_tree_scores) - np.logaddexp.reduce(forest_scores)
    else:
        expected = max(sum(max(scores[cell] + ~is_gold[cell]) for cell in spans) for spans in trees) - forest_scores[0]
    assert compute_losses(trainer.model, batch)["bracket"].item() == pytest.approx(expected, rel=1e-4)


BINARY = "(TOP (S (NP (PRP She)) (@S (VP (VBD left)) (. .))))\n"


def test_binarized_trees_among_others_are_refused(tiny_settings, tmp_path):
    (tmp_path / "mixed").write_text(FEW_TREES + BINARY)
    with pytest.raises(HeadspanError, match="mixed, line 6: this tree is binarized"):
        Dataset.read(tiny_settings(tmp_path, train=tmp_path / "mixed"))


def test_the_groups_of_binarized_gold_trees_do_not_count_unseen(cli, get_trained_model, tmp_path):
    (gold := tmp_path / "gold").write_text(BINARY)
    assert json.loads(cli("evaluate", gold, "--model", get_trained_model(), "--json").out)["gold"] == 3
    assert "the gold trees are binarized" in cli("score", gold, gold).err


def test_preferences_for_another_treebank_get_a_warning(tiny_settings, tmp_path, caplog):
    (tmp_path / "french").write_text("(SENT (NP (DET le) (NC chien)) (VN (V dort)))\n")
    Dataset.read(tiny_settings(tmp_path, train=tmp_path / "french", phrase_prior=1))
    assert "penn seems meant for another treebank" in caplog.text


@pytest.mark.parametrize(
    "changes",
    [
        BERKELEY | {"mode": "con-latent", "punctuation_style": "aware"},
        BERKELEY | {"span_size": 8},
        {"heads": "collins", "alignment": "exact"},
    ],
)
def test_a_setting_with_no_effect_is_refused(tiny_settings, tmp_path, changes):
    with pytest.raises(HeadspanError, match=r"changes nothing|belong to|no effect"):
        Dataset.read(tiny_settings(tmp_path, **changes))


def test_a_prior_fades_with_the_steps_and_a_hard_one_stays(build, monkeypatch):
    trainer, first, _ = build(heads="left", head_bonus=4, content_prior="hard", prior_fade=0.5, epochs=8)
    recorded_arcs = []
    monkeypatch.setattr(
        "headspan.training.trainer.compute_losses",
        lambda model, batch, samples: recorded_arcs.append(batch.forests.arcs) or compute_losses(model, batch, samples),
    )
    for step in 0, 1, 4, 7:
        trainer.compute_gradients([0], step)
    assert [set(arcs.unique().tolist()) for arcs in recorded_arcs] == [
        {0, -weight, -math.inf} for weight in (4, 3, 0, 0)
    ]
    assert all(torch.equal(arcs.isinf(), first.forests.arcs.isinf()) for arcs in recorded_arcs)
