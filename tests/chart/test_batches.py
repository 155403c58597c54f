"""The batched interface. `tests/crf` compares its results with enumeration and with the PyTorch back end."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from headspan import chart
from headspan.binarization import latent_spans
from headspan.chart import loops
from headspan.chart.batches import compute_marginals, draw_samples, find_best_trees, mask_crossing_spans
from headspan.errors import ChartError

LENGTHS = np.array([17, 1, 8, 2, 7, 16, 9])  # at and around multiples of the block size


@pytest.fixture(params=[False, True], ids=["cky", "eisner-satta"])
def batch(request):
    """Span scores, arc scores or None, and lengths. The padding is NaN. Sentence 2 needs the fallback to log space."""
    scores = np.random.default_rng(0).normal(0, 3, (2, len(LENGTHS), 21, 21))
    scores[:, 2] *= 1000
    for index, length in enumerate(LENGTHS):
        scores[:, index, length + 1 :] = scores[:, index, :, length + 1 :] = np.nan
    return scores[0], scores[1] if request.param else None, LENGTHS


def iterate_sentences(spans, arcs, lengths):
    for index, length in enumerate(lengths):
        cells = np.s_[index, : length + 1, : length + 1]
        yield index, cells, (spans[cells], None if arcs is None else arcs[cells])


def draw_three_samples(spans, arcs, lengths, threads=1):
    generators = [np.random.default_rng(index) for index in range(len(lengths))]
    return draw_samples(spans, arcs, lengths, 3, generators, threads=threads)


@pytest.mark.parametrize("threads", [1, 3])
def test_marginals_do_not_depend_on_the_batch(batch, threads):
    actual = compute_marginals(*batch, threads=threads)
    for index, cells, scores in iterate_sentences(*batch):
        expected = chart.inside_outside(*scores)
        assert actual.log_partitions[index] == expected.log_partition
        assert_array_equal(actual.spans[cells], expected.spans)
        assert actual.spans[index].sum() == pytest.approx(2 * LENGTHS[index] - 1)
        if expected.arcs is not None:
            assert_array_equal(actual.arcs[cells], expected.arcs)
            assert actual.arcs[index].sum() == pytest.approx(LENGTHS[index])


@pytest.mark.parametrize("threads", [1, 3])
def test_best_trees_do_not_depend_on_the_batch(batch, threads):
    best_scores, trees = find_best_trees(*batch, threads=threads)
    for index, _, scores in iterate_sentences(*batch):
        expected_score, expected = chart.best_tree(*scores)
        assert best_scores[index] == expected_score
        assert np.argwhere(trees.to_span_mask()[index]).tolist() == sorted(expected.spans.tolist())
        if expected.governors is not None:
            assert_array_equal(trees.governors[index, : LENGTHS[index]], expected.governors)


@pytest.mark.parametrize("threads", [1, 3])
def test_samples_do_not_depend_on_the_batch(batch, threads):
    trees = draw_three_samples(*batch, threads)
    for index, _, scores in iterate_sentences(*batch):
        for sample, expected in enumerate(chart.sample_trees(*scores, 3, np.random.default_rng(index))):
            assert_array_equal(trees.nodes[index, sample, : len(expected.spans)], expected.spans)
            if expected.governors is not None:
                assert_array_equal(trees.governors[index, sample, : LENGTHS[index]], expected.governors)


@pytest.mark.parametrize("function", [compute_marginals, find_best_trees, draw_three_samples])
@pytest.mark.parametrize(("score", "message"), [(np.nan, "NaN"), (np.inf, r"NaN or \+inf"), (-np.inf, "empty")])
def test_errors_name_the_first_invalid_sentence(batch, function, score, message):
    spans, arcs, lengths = batch
    (spans if arcs is None else arcs)[[4, 6], :, 3] = score
    with pytest.raises(ChartError, match=f"sentence 4 of the batch: .*{message}"):
        function(spans, arcs, lengths, threads=3)


@pytest.mark.parametrize("lengths", [[3], [3, 0], [3, 4], [[3, 3]]])
def test_lengths_are_validated_before_a_kernel_runs(lengths):
    with pytest.raises(ChartError, match="lengths must be 2 word counts from 1 to 3, but is"):
        compute_marginals(np.zeros((2, 4, 4)), None, lengths)


def test_an_empty_batch_gives_empty_results(batch):
    empty_batch = [None if array is None else array[:0] for array in batch]
    assert compute_marginals(*empty_batch).spans.shape == (0, 21, 21)
    assert find_best_trees(*empty_batch)[1].to_span_mask().shape == (0, 21, 21)


def test_other_array_layouts_reuse_the_compiled_loop():
    spans = np.random.default_rng(0).normal(size=(2, 6, 6)).astype(np.float32)
    read_only = spans.astype(np.float64)
    read_only.flags.writeable = False
    for variant in (spans, np.asfortranarray(spans), spans.tolist()):
        assert_array_equal(
            compute_marginals(variant, None, [5, 4]).spans, compute_marginals(read_only, None, [5, 4])[1]
        )
    assert len(loops.compute_cky_marginals.signatures) == 1


@pytest.mark.parametrize("low_score", [-1e9, -1e38, np.finfo(np.float64).min])
def test_very_low_scores_work_as_masks(batch, low_score):
    spans, arcs, lengths = batch
    masked = mask_crossing_spans(spans, np.array([(0, 2, 11), (0, 4, 7), (5, 0, 9)]))
    actual = compute_marginals(np.where(masked == -np.inf, low_score, masked), arcs, lengths)
    assert_allclose(actual.spans, compute_marginals(masked, arcs, lengths).spans, atol=1e-12)


def test_the_loop_over_sentences_releases_the_gil():
    spans, lengths = np.zeros((100, 101, 101)), np.full(100, 100)
    indices, totals, marginals = np.arange(100).repeat(10), np.zeros(100), np.zeros(spans.shape)
    compute_marginals(spans[:1], None, lengths[:1])  # compiles
    is_partly_done = False
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(loops.compute_cky_marginals, indices, spans, lengths, totals, marginals)
        while not future.done():
            is_partly_done |= totals[0] > 0 and totals[-1] == 0
    assert is_partly_done


def test_the_mask_forbids_exactly_the_crossing_spans():
    phrases = [(1, 2, 6), (1, 3, 5), (1, 6, 7), (2, 0, 4)]
    spans = np.zeros((3, 9, 9))
    masked = mask_crossing_spans(spans, np.array(phrases))
    assert not spans.any()
    for sentence, start, end in np.ndindex(spans.shape):
        constituents = [phrase[1:] for phrase in phrases if phrase[0] == sentence]
        is_crossing = any(start < left < end < right or left < start < right < end for left, right in constituents)
        assert (masked[sentence, start, end] == -np.inf) == is_crossing
        assert latent_spans(8, constituents)[start, end] == (start < end and not is_crossing)


def test_the_mask_rejects_a_phrase_outside_the_batch():
    with pytest.raises(ChartError, match="must be from 0 to 1, but one is 2"):
        mask_crossing_spans(np.zeros((2, 5, 5)), np.array([(2, 0, 2)]))
