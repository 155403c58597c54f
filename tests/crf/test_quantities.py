"""Labels, derived quantities and their gradients, against enumeration."""

import itertools
import math
from importlib.util import find_spec

import pytest
import torch
from torch.testing import assert_close

from headspan.binarization import latent_spans
from headspan.crf import LexicalizedCRF, Parts, SpanCRF, build_arc_mask, build_span_mask
from headspan.errors import ChartError, UsageError
from support import enumerate_trees

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # where Triton interprets its kernels
NEEDS_TRITON = pytest.mark.skipif(find_spec("triton") is None, reason="no Triton")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")  # its interpreter takes log(0) in NumPy


KINDS = ["cky", "cky-labelled", "eisner-satta", "eisner-satta-labelled"]
# Labels never reach a back end, so they are left out for Triton, whose interpreter is slow.
ON_EVERY_BACKEND = pytest.mark.parametrize(
    ("draw_scores", "backend"),
    [
        *itertools.product(KINDS, ["numba", "torch"]),
        *(pytest.param(kind, "triton", marks=NEEDS_TRITON) for kind in KINDS[::2]),
    ],
    indirect=["draw_scores"],
)


@pytest.fixture(params=KINDS)
def draw_scores(request):
    """Draw the scores of one kind of CRF."""
    generator = torch.Generator().manual_seed(0)

    def draw_tensors(lengths, deviation=1.0):
        shape = [len(lengths), *[max(lengths, default=2) + 1] * 2]
        shapes = [[*shape, 2] if "labelled" in request.param else shape, *[shape] * ("satta" in request.param)]
        tensors = (torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes)
        return [(tensor * deviation).to(DEVICE).requires_grad_() for tensor in tensors]

    return draw_tensors


def build_crf(scores, lengths=None, **options):
    return (SpanCRF if len(scores) == 1 else LexicalizedCRF)(*scores, lengths, **options)


def pack_parts(parts):
    return parts[0] if len(parts) == 1 else Parts(*parts)


def flatten_parts(parts, axis_count=1):
    """Join spans and arcs into one vector after the first `axis_count` axes."""
    return torch.cat([part.flatten(axis_count) for part in ([parts] if torch.is_tensor(parts) else parts)], -1)


def enumerate_indicators(scores, length):
    """[tree, flattened parts], for one sentence."""
    has_labels, rows = scores[0].dim() == 4, []
    for spans, arcs in enumerate_trees(length, lexicalized=len(scores) == 2):
        for labels in itertools.product(range(2), repeat=len(spans) * has_labels):
            parts = [torch.zeros(part.shape[1:], dtype=torch.float64) for part in scores]
            parts[0][*zip(*spans, strict=True), *[labels] * has_labels] = 1
            for arc in arcs:
                parts[1][arc] = 1
            rows.append(flatten_parts(parts, 0))
    return torch.stack(rows).to(DEVICE)


def score_trees(indicators, scores, index):
    return flatten_parts(scores)[index].where(indicators == 1, 0).sum(1)


def compute_quantities(scores, other_scores, lengths, tree, backend):
    crf, other = (build_crf(parts, lengths, backend=backend) for parts in (scores, other_scores))
    return {
        "log_partition": crf.log_partition,
        "marginals": flatten_parts(crf.marginals),
        "entropy": crf.entropy,
        "cross_entropy": crf.cross_entropy(other),
        "kl_divergence": crf.kl_divergence(other),
        "log_prob": crf.log_prob(tree),
    }


def enumerate_quantity(name, indicators, totals, other_totals):
    log_p, log_q = totals.log_softmax(0), other_totals.log_softmax(0)
    return {
        "log_partition": totals.logsumexp(0),
        "marginals": log_p.exp() @ indicators,
        "entropy": -log_p.exp() @ log_p,
        "cross_entropy": -log_p.exp() @ log_q,
        "kl_divergence": log_p.exp() @ (log_p - log_q),
        "log_prob": log_p.max(),
    }[name]


@ON_EVERY_BACKEND
def test_values_and_gradients_equal_enumeration(draw_scores, backend):
    lengths, deviation = [3] if backend == "triton" and DEVICE == "cpu" else [3, 1, 4], 3
    scores, other_scores = draw_scores(lengths, deviation), draw_scores(lengths, deviation)
    tree, indicators = build_crf(scores, lengths).argmax, [enumerate_indicators(scores, length) for length in lengths]
    for name, actual in compute_quantities(scores, other_scores, lengths, tree, backend).items():
        expected = torch.stack(
            [
                enumerate_quantity(name, rows, score_trees(rows, scores, index), score_trees(rows, other_scores, index))
                for index, rows in enumerate(indicators)
            ]
        )
        assert_close(actual, expected, rtol=0, atol=1e-10)
        weights = torch.linspace(-1, 2, expected.numel()).sin().view_as(expected).to(expected)
        gradients = (
            torch.autograd.grad(value, [*scores, *other_scores], weights, retain_graph=True, materialize_grads=True)
            for value in (actual, expected)
        )
        assert_close(*gradients, rtol=0, atol=1e-8)


@ON_EVERY_BACKEND
def test_gradcheck(draw_scores, backend):
    parts = [*draw_scores([3]), *draw_scores([3])]
    count, tree = len(parts) // 2, build_crf(parts[: len(parts) // 2]).argmax

    def compute_values(vector):
        chunks = vector.split([part.numel() for part in parts])
        scores = [chunk.view_as(part) for chunk, part in zip(chunks, parts, strict=True)]
        return flatten_parts(compute_quantities(scores[:count], scores[count:], [3], tree, backend).values(), 0)

    vector = flatten_parts(parts, 0).detach().requires_grad_()
    is_slow = backend != "numba"  # then the check takes one random direction, and not each input
    assert torch.autograd.gradcheck(compute_values, vector, fast_mode=is_slow, check_undefined_grad=not is_slow)


@pytest.mark.parametrize("low", [-math.inf, -1e9])
def test_forbidden_parts_and_padding_do_not_affect_gradients(draw_scores, low):
    scores, clean = draw_scores([3, 4]), []
    for part in scores:
        clean.append(part[:1, :4, :4].detach().clone().requires_grad_())
        clean[-1].data[0, 1, 3] = -math.inf
        part.data[0, 1, 3], part.data[0, 4], part.data[0, :, 4] = low, math.nan, math.nan
    actual = torch.autograd.grad(build_crf(scores, [3, 4]).entropy[0], scores)
    expected = torch.autograd.grad(build_crf(clean).entropy, clean)
    assert all(part.isfinite().all() for part in actual)
    assert_close([part[:1, :4, :4] for part in actual], list(expected), rtol=0, atol=1e-8)


def test_the_divergence_from_a_restricted_forest(draw_scores):
    scores = draw_scores([4, 4])
    whole, restricted = build_crf(scores), build_crf(scores, span_mask=build_span_mask([4, 4], [[(1, 3)], []]))
    assert_close(restricted.kl_divergence(whole), whole.log_partition - restricted.log_partition)
    assert whole.kl_divergence(restricted).tolist() == [math.inf, 0]
    assert whole.cross_entropy(restricted)[0] == math.inf
    assert all(part.isfinite().all() for part in torch.autograd.grad(whole.kl_divergence(restricted)[1], scores))


def test_top_k_lists_every_tree_in_order(draw_scores):
    lengths = [3, 1, 4]
    scores = draw_scores(lengths)
    scores[0].data[:, 1, 4] = -math.inf
    crf = build_crf(scores, lengths)
    trees, totals = crf.top_k(70)
    for index, length in enumerate(lengths):
        indicators = enumerate_indicators(scores, length)
        expected, order = score_trees(indicators, scores, index).sort(descending=True)
        count = min(70, int(expected.isfinite().sum()))
        assert_close(totals[:count, index], expected[:count])
        assert torch.equal(flatten_parts(trees, 2)[:count, index], indicators[order[:count]])
        assert (totals[count:, index] == -math.inf).all()
        assert not flatten_parts(trees, 2)[count:, index].any()
    assert_close(crf.log_prob(trees), totals - crf.log_partition)
    assert torch.equal(flatten_parts(crf.argmax), flatten_parts(trees, 2)[0])
    assert_close(flatten_parts(torch.autograd.grad(crf.max.sum(), scores)), flatten_parts(crf.argmax))


def test_top_k_gives_distinct_trees_among_ties():
    trees, totals = LexicalizedCRF(torch.zeros(1, 5, 5), torch.zeros(1, 5, 5)).top_k(41)
    assert totals[:, 0].tolist() == [0] * 40 + [-math.inf]
    assert len(flatten_parts(trees).unique(dim=0)) == 41
    with pytest.raises(ChartError, match="NaN"):
        SpanCRF(torch.full((1, 3, 3), math.nan)).top_k(2)


def test_samples_have_the_frequencies_of_the_marginals(draw_scores):
    crf = build_crf(draw_scores([3, 2]), [3, 2])
    samples = crf.sample(3000, generator=torch.Generator().manual_seed(0))
    assert_close(flatten_parts(samples, 2).mean(0), flatten_parts(crf.marginals), rtol=0, atol=0.03)
    assert_close(-crf.log_prob(samples).mean(0), crf.entropy, rtol=0, atol=0.1)


def test_log_prob_refuses_what_is_no_tree(draw_scores):
    crf = build_crf(draw_scores([3]))
    tree = crf.argmax
    for part, value in itertools.product(range(1 + isinstance(tree, Parts)), [0, 1]):
        parts = [tensor.clone() for tensor in ([tree] if torch.is_tensor(tree) else tree)]
        parts[part][0, :, 3] = value  # no span or arc that ends at the last word, or all of them
        with pytest.raises(UsageError, match="one binary tree"):
            crf.log_prob(pack_parts(parts))
    with pytest.raises(UsageError, match="shapes"):
        crf.log_prob(torch.zeros(4, 4))


@pytest.mark.parametrize("other", [SpanCRF(torch.zeros(1, 4, 4), [2]), SpanCRF(torch.zeros(1, 4, 4, 2)), None])
def test_only_distributions_over_the_same_trees_are_compared(other):
    with pytest.raises(UsageError, match="other must"):
        SpanCRF(torch.zeros(1, 4, 4)).kl_divergence(other)


@ON_EVERY_BACKEND
def test_results_read_under_inference_mode_stay_differentiable(draw_scores, backend):
    scores = draw_scores([3])
    crf = build_crf(scores, backend=backend)
    with torch.inference_mode():
        assert not any(value.requires_grad for value in (flatten_parts(crf.marginals), crf.entropy, crf.max))
    actual, expected = (
        torch.autograd.grad(each.log_partition + each.entropy + each.max, scores) for each in (crf, build_crf(scores))
    )
    assert_close(actual, expected)


@ON_EVERY_BACKEND
def test_an_empty_batch(draw_scores, backend):
    scores = draw_scores([])
    crf = build_crf(scores, [], backend=backend)
    (crf.log_partition + crf.entropy + crf.max + crf.log_prob(crf.argmax)).sum().backward()
    assert scores[0].grad.shape == scores[0].shape
    assert flatten_parts(crf.sample(2), 2).shape[:2] == crf.top_k(2)[1].shape == (2, 0)


def test_compiling_has_no_graph_break():
    def compute_loss(spans, arcs, lengths):
        crf, other = LexicalizedCRF(spans, arcs, lengths), LexicalizedCRF(spans * 2, arcs, [3, 2])
        total = crf.log_partition + crf.entropy + crf.kl_divergence(other) + crf.max + crf.log_prob(other.argmax)
        sampled_span_count = SpanCRF(arcs, lengths).sample(2).sum()
        return total.sum() + crf.marginals.arcs.square().sum() + crf.top_k(2)[1].sum() + sampled_span_count

    generator = torch.Generator().manual_seed(0)
    scores = [torch.randn(shape, generator=generator, requires_grad=True) for shape in ([2, 4, 4, 2], [2, 4, 4])]
    compiled = torch.compile(compute_loss, fullgraph=True, backend="aot_eager")
    actual, expected = (function(*scores, torch.tensor([3, 2])) for function in (compiled, compute_loss))
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, scores), torch.autograd.grad(expected, scores))


@pytest.mark.parametrize("other_label", [None, 0])
def test_the_masks_allow_exactly_the_trees_with_the_annotation(other_label):
    scores = [torch.zeros(2, 6, 6, 2, dtype=torch.float64), torch.zeros(2, 6, 6, dtype=torch.float64)]
    spans = [[(1, 3, 1), (0, 3)], [(0, 1, 0), (0, 1, 1)]]
    span_mask = build_span_mask(torch.tensor([4, 1]), spans, label_count=2, other_label=other_label, max_length=5)
    arc_mask = build_arc_mask([[None, 3, None, 0], [None]], max_length=5)
    trees = [
        spans
        for spans, arcs in enumerate_trees(4, lexicalized=True)
        if {(1, 3), (0, 3)} <= set(spans) and {(3, 2), (0, 4)} <= set(arcs)
    ]
    crf = LexicalizedCRF(*scores, [4, 1], span_mask=span_mask, arc_mask=arc_mask)
    assert crf.log_partition.exp().tolist() == pytest.approx([len(trees) * (2**6 if other_label is None else 2), 2])


@pytest.mark.parametrize(
    ("build_mask", "message"),
    [
        (lambda: latent_spans(4, [(2, 9)]), r"span \(2, 9\)"),
        (lambda: latent_spans(4, [(3, 1)]), r"span \(3, 1\)"),
        (lambda: build_span_mask([2, 4], [[], [(-1, 2)]]), r"sentence 1 .* span \(-1, 2\)"),
        (lambda: build_span_mask([4], [[(0, 2), (1, 3)]]), r"\(0, 2\) crosses"),
        (lambda: build_span_mask([4], [[(0, 2, 3)]], label_count=3), "is 3, which is out of range"),
        (lambda: build_span_mask([4], [[(0, 2, 0)]]), "label_count=None"),
        (lambda: build_span_mask([4], []), "each of the 1 sentences"),
        (lambda: build_span_mask([4], [[]], max_length=3), "max_length=3"),
        (lambda: build_arc_mask([[0, 2]]), "word 2 has the governor 2"),
    ],
)
def test_an_invalid_annotation_is_named(build_mask, message):
    with pytest.raises(UsageError, match=message):
        build_mask()
