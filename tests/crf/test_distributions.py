"""One contract for both structures and all back ends."""

import math
from collections import Counter
from importlib.util import find_spec

import pytest
import torch
from torch.testing import assert_close

from headspan.crf import LexicalizedCRF, SpanCRF
from headspan.errors import ChartError, UsageError
from support import enumerate_trees, sample_bracketing

DEVIATIONS = [1, 10, 100, 300, 1000]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # where Triton interprets its kernels
NEEDS_TRITON = pytest.mark.skipif(find_spec("triton") is None, reason="no Triton")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")  # its interpreter takes log(0) in NumPy


@pytest.fixture(autouse=True)
def _set_default_device():
    with torch.device(DEVICE):
        yield


@pytest.fixture(params=[False, True], ids=["cky", "eisner-satta"])
def lexicalized(request):
    return request.param


@pytest.fixture(params=["numba", "torch", pytest.param("triton", marks=NEEDS_TRITON)])
def backend(request):
    return request.param


def build_crf(scores, lengths=None, **options):
    return (SpanCRF if len(scores) == 1 else LexicalizedCRF)(*scores, lengths, **options)


def stack_parts(parts):
    return parts[None] if isinstance(parts, torch.Tensor) else torch.stack(parts)


def generate_scores(lengths, lexicalized, deviation=1, forbidden=0.0, seed=0):
    """[part, batch, n + 1, n + 1], with a fraction of the parts forbidden, but never those of one random tree."""
    generator = torch.Generator(DEVICE).manual_seed(seed)
    shape = (2, len(lengths), max(lengths) + 1, max(lengths) + 1)
    keep = torch.rand(shape, generator=generator) >= forbidden
    for index, length in enumerate(lengths):
        keep[1, index, 0, 1] = True
        for start, end in (spans := sample_bracketing(length, seed + index)):
            keep[0, index, start, end] = True
            split = max((j for i, j in spans if i == start and j < end), default=start)
            keep[1, index, start + 1, split + 1] = True
    scores = torch.randn(shape, generator=generator, dtype=torch.float64) * deviation
    return scores.where(keep, -torch.inf)[: 1 + lexicalized]


def enumerate_scored_trees(scores, length):
    """Each tree's indicators and score, for one sentence's [part, n + 1, n + 1]."""
    trees = enumerate_trees(length, lexicalized=len(scores) == 2)
    indicators = torch.zeros(len(trees), *scores.shape, dtype=torch.float64)
    cells = [(index, part, *cell) for index, tree in enumerate(trees) for part in (0, 1) for cell in tree[part]]
    indicators[tuple(torch.tensor(cells).T)] = 1
    return indicators, scores.where(indicators == 1, 0).sum((1, 2, 3))


@pytest.mark.parametrize("forbidden", [0, 0.3, 0.7])
@pytest.mark.parametrize("deviation", DEVIATIONS)
def test_short_sentences_equal_enumeration(lexicalized, backend, deviation, forbidden):
    lengths = [5, 1, 6, 2, 3, 4]
    if backend == "triton" and DEVICE == "cpu":  # the interpreter is slow, so each case takes one length
        lengths = [lengths[DEVIATIONS.index(deviation)]]
    scores = generate_scores(lengths, lexicalized, deviation, forbidden, seed=deviation)
    crf = build_crf(scores, lengths, backend=backend)
    for index, length in enumerate(lengths):
        indicators, totals = enumerate_scored_trees(scores[:, index], length)
        probabilities = totals.softmax(0)
        assert_close(crf.log_partition[index], totals.logsumexp(0), rtol=1e-12, atol=1e-12)
        assert_close(
            stack_parts(crf.marginals)[:, index], torch.tensordot(probabilities, indicators, 1), rtol=0, atol=1e-10
        )
        assert_close(crf.max[index], totals.max())
        assert torch.equal(stack_parts(crf.argmax)[:, index], indicators[totals.argmax()])
        assert_close(crf.entropy[index], torch.special.entr(probabilities).sum())


@pytest.mark.parametrize("forbidden", [0, 0.4])
@pytest.mark.parametrize("deviation", DEVIATIONS)
def test_the_back_ends_agree_on_longer_sentences(lexicalized, deviation, forbidden):
    lengths = [33, 8, 9, 16, 23]  # at and around the kernels' block size
    scores = generate_scores(lengths, lexicalized, deviation, forbidden, seed=deviation)
    numba_crf, torch_crf = build_crf(scores, lengths, backend="numba"), build_crf(scores, lengths, backend="torch")
    for name in ("log_partition", "marginals", "max", "argmax", "entropy"):
        assert_close(
            getattr(numba_crf, name), getattr(torch_crf, name), rtol=1e-11, atol=1e-6 if name == "entropy" else 1e-9
        )


@NEEDS_TRITON
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-3)])
def test_the_gpu_kernels_agree_with_the_cpus_over_several_tiles(lexicalized, dtype, tolerance):
    lengths = [150, 64, 65, 1, 33, *range(2, 60)] if DEVICE == "cuda" else [34 if dtype == torch.float64 else 10, 3]
    scores = generate_scores(lengths, lexicalized, deviation=5, forbidden=0.2).to(dtype)
    triton_crf, auto_crf, reference = (build_crf(scores, lengths, backend=name) for name in ("triton", "auto", "numba"))
    for name in ("log_partition", "marginals", "max", "argmax"):
        assert_close(getattr(triton_crf, name), getattr(reference, name), rtol=0, atol=tolerance)
    assert torch.equal(
        stack_parts(auto_crf.marginals), stack_parts((triton_crf if DEVICE == "cuda" else reference).marginals)
    )


@NEEDS_TRITON
@pytest.mark.parametrize("score", [torch.nan, torch.inf, -torch.inf])
def test_without_validation_only_the_invalid_sentence_is_not_finite(lexicalized, score):
    scores = generate_scores([4, 4, 4], lexicalized)
    expected = build_crf(scores, backend="numba")
    scores[-1, 1, :, 4] = score
    crf = build_crf(scores, backend="triton", validate=False)
    assert crf.log_partition.isfinite().tolist() == crf.max.isfinite().tolist() == [True, False, True]
    assert_close(stack_parts(crf.argmax)[:, ::2], stack_parts(expected.argmax)[:, ::2])


@pytest.mark.parametrize("length", [1, 2, 7, 20])
def test_zero_scores_count_the_trees(lexicalized, backend, length):
    count = math.comb(2 * length - 2, length - 1) // length * 2 ** ((length - 1) * lexicalized)
    crf = build_crf(torch.zeros(1 + lexicalized, 1, length + 1, length + 1, dtype=torch.float64), backend=backend)
    assert crf.log_partition.item() == pytest.approx(math.log(count))
    assert crf.entropy.item() == pytest.approx(math.log(count))
    assert stack_parts(crf.argmax).sum((1, 2, 3)).tolist() == [2 * length - 1, length][: 1 + lexicalized]


def test_samples_follow_the_distribution(lexicalized, backend, monkeypatch):
    if backend == "triton" and DEVICE == "cpu":  # the interpreter's cost grows with the program count
        monkeypatch.setattr("headspan.crf.triton_backend._MAX_TREES_PER_PROGRAM", 1024)
    scores = generate_scores([4], lexicalized, forbidden=0.15, seed=3)
    indicators, totals = enumerate_scored_trees(scores[:, 0], 4)
    copies = 2 if backend == "triton" else 500  # whichever is faster for the back end
    crf = build_crf(scores.expand(-1, copies, -1, -1), backend=backend)
    samples = stack_parts(crf.sample(4000 // copies, generator=torch.Generator(DEVICE).manual_seed(0)))
    counts = Counter(tuple(tree) for tree in samples.movedim(0, 2).flatten(2).flatten(0, 1).tolist())
    frequencies = torch.tensor(
        [counts[tuple(tree)] / 4000 for tree in indicators.flatten(1).tolist()], dtype=torch.float64
    )
    assert frequencies[totals > -torch.inf].sum().item() == pytest.approx(1)
    assert_close(frequencies, totals.softmax(0), rtol=0, atol=0.025)
    assert torch.equal(
        samples, stack_parts(crf.sample(4000 // copies, generator=torch.Generator(DEVICE).manual_seed(0)))
    )


@pytest.mark.parametrize(("value", "gradient"), [("log_partition", "marginals"), ("max", "argmax")])
def test_gradients(lexicalized, backend, value, gradient):
    scores = generate_scores([5, 3], lexicalized, forbidden=0.3).float().requires_grad_()
    crf, weights = build_crf(scores, [5, 3], backend=backend), torch.tensor([2.0, -1.0])
    expected = stack_parts(getattr(crf, gradient)) * weights[:, None, None]
    with torch.no_grad():  # reading the value or modifying a result must not change the gradient
        getattr(crf, value)
        getattr(crf, gradient)[0].zero_()
    (getattr(crf, value) @ weights).backward()
    assert_close(scores.grad, expected)


def test_masks_equal_minus_infinity_and_padding_is_ignored(lexicalized, backend):
    scores = generate_scores([6, 3], lexicalized, forbidden=0.3)
    masks = dict(zip(["span_mask", "arc_mask"], scores.isfinite(), strict=False))
    scores_with_nan = scores.nan_to_num(neginf=torch.nan)
    scores_with_nan[:, 1, 4:] = scores_with_nan[:, :, :, 0] = torch.nan
    before = scores_with_nan.clone()
    with torch.inference_mode():
        assert_close(
            build_crf(scores_with_nan, [6, 3], backend=backend, **masks).marginals, build_crf(scores, [6, 3]).marginals
        )
    assert_close(scores_with_nan, before, equal_nan=True)


@pytest.mark.parametrize("low", [-1e4, -1e9, torch.finfo(torch.float32).min])
def test_large_negative_scores_work_as_masks(lexicalized, backend, low):
    scores = generate_scores([9], lexicalized, forbidden=0.4).float()
    assert_close(
        build_crf(scores.clamp(min=low), backend=backend).marginals, build_crf(scores).marginals, rtol=0, atol=1e-5
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_low_precision_scores_give_float32(lexicalized, backend, dtype):
    scores = generate_scores([7], lexicalized).to(dtype)
    assert_close(build_crf(scores, backend=backend).log_partition, build_crf(scores.double()).log_partition.float())


@pytest.mark.parametrize("result", ["log_partition", "argmax"])
@pytest.mark.parametrize(("score", "message"), [(torch.nan, "NaN"), (torch.inf, "NaN or .inf"), (-torch.inf, "empty")])
def test_scores_that_define_no_distribution(lexicalized, backend, result, score, message):
    scores = generate_scores([4, 4], lexicalized)
    scores[-1, 1, :, 4] = score
    with pytest.raises(ChartError, match=f"sentence 1 of the batch: .*{message}"):
        getattr(build_crf(scores, backend=backend), result)


@pytest.mark.parametrize(
    ("shape", "lengths"), [((4, 4), None), ((1, 4, 5), None), ((1, 4, 4), [4]), ((1, 4, 4), [0]), ((2, 4, 4), [3])]
)
def test_wrong_shapes_and_lengths(shape, lengths):
    with pytest.raises(UsageError):
        SpanCRF(torch.zeros(shape), lengths)


def test_a_mask_of_the_wrong_shape():
    with pytest.raises(UsageError, match="mask"):
        SpanCRF(torch.zeros(2, 4, 4), span_mask=torch.ones(2, 3, 3))


def test_second_derivatives_are_refused_and_not_silently_zero():
    spans = torch.zeros(1, 4, 4, requires_grad=True)
    with pytest.raises(UsageError, match="second derivatives"):
        torch.autograd.grad(SpanCRF(spans).log_partition.sum(), spans, create_graph=True)
