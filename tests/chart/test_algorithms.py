import numpy as np
import pytest

from headspan import chart
from headspan.binarization import latent_spans
from headspan.chart import loops
from headspan.errors import ChartError
from headspan.kernels.compiler import kernel


def draw_scores(length, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, (2, length + 1, length + 1))


def compute_scaling_error(spans, arcs):
    totals, errors, marginals = np.zeros(1), np.zeros(1), np.zeros((2, 1, *spans.shape))
    lengths = np.array([len(spans) - 1])
    loops.compute_scaled_marginals(np.arange(1), spans[None], arcs[None], lengths, totals, *marginals, errors)
    assert np.isfinite(totals[0])
    return errors[0]


def test_scores_with_the_deviation_of_a_trained_model_need_no_fallback():
    assert compute_scaling_error(*draw_scores(60, 12)) < 1e-30


def test_the_fallback_recovers_a_head_whose_scaled_items_underflow():
    """No score is extreme, but word 20 loses 800 nats as the head of the first half, and gains 1200 in the second."""
    spans = np.where(latent_spans(51, [(0, end) for end in range(21, 52)] + [(i, 21) for i in range(20)]), 0, -np.inf)
    arcs = np.full((52, 52), -40.0)
    arcs[np.arange(1, 21), np.arange(2, 22)] = arcs[21, 22:] = 0
    assert compute_scaling_error(spans, arcs) > 1e-3
    best, tree = chart.best_tree(spans, arcs)
    result = chart.inside_outside(spans, arcs)
    assert tree.governors[20] == 0
    assert result.log_partition == pytest.approx(best)
    assert result.arcs[0, 21] == pytest.approx(1)


@pytest.mark.parametrize("deviation", [0, 5])
def test_pruning_keeps_few_spans_and_one_complete_tree_of_the_forest(deviation):
    spans, arcs = draw_scores(120, deviation)
    spans[~latent_spans(120, [(10, 70)])] = -np.inf
    pruned = chart.prune(spans)
    assert np.isfinite(pruned).sum() <= 6 * 120
    assert chart.best_tree(pruned)[0] == pytest.approx(chart.best_tree(spans)[0])
    assert [10, 70] in chart.best_tree(pruned, arcs)[1].spans.tolist()


@pytest.mark.parametrize(("spans", "arcs"), [((3, 4), None), ((1, 1), None), ((4, 4), (3, 3))])
def test_shapes_are_checked_before_a_kernel_runs(spans, arcs):
    with pytest.raises(ChartError, match="shape"):
        chart.inside_outside(np.zeros(spans), arcs and np.zeros(arcs))


def test_kernels_compile_without_a_writable_cache():
    fileless_function = eval(
        "lambda number: number + 1"
    )  # Numba refuses to cache it, as it does in a read-only install
    assert kernel(fileless_function)(1) == 2


def test_map_in_threads_returns_the_single_threaded_results_in_order():
    def compute_log_partitions(threads):
        return chart.map_in_threads(
            lambda n: chart.inside_outside(*draw_scores(n, 3)).log_partition, range(30, 0, -1), threads
        )

    assert compute_log_partitions(4) == compute_log_partitions(1)
