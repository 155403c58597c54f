"""Distributions over binary trees. A back end computes values and gradients, and `TreeCRF` derives the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress, cycle
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from headspan.crf import numba_backend, operators
from headspan.crf.backends import BackendName, choose_backend
from headspan.crf.gradients import attach_gradients, attach_hessian
from headspan.crf.operators import Lengths, list_lengths, to_float64
from headspan.errors import ChartError, UsageError


class Parts(NamedTuple):
    """A value for each span and each arc, in the layout of the scores."""

    spans: Tensor
    arcs: Tensor


_Parts = TypeVar("_Parts", Tensor, Parts)


class TreeCRF(ABC, Generic[_Parts]):
    """A batch of distributions over binary trees, in which a tree's probability is proportional to exp(its score).

    Each chart is computed on first use. That raises `ChartError` if a score is NaN or +inf, or no tree is allowed.
    All results but trees are differentiable once. Those of `marginals`, `entropy`, `cross_entropy` and `kl_divergence`
    come from a central difference, whose absolute error is under 1e-9 of the largest gradient that reaches a marginal.
    """

    def __init__(
        self,
        scores: Sequence[Tensor],
        masks: Sequence[Tensor | None],
        lengths: Lengths | None,
        backend: BackendName,
        validate: bool,
    ) -> None:
        _check_shapes(scores, masks)
        batch_size, size = scores[0].shape[:2]
        lengths = [size - 1] * batch_size if lengths is None else lengths
        if torch.compiler.is_compiling():  # the operators check `lengths` and `backend` when they run
            self._lengths: Lengths = torch.as_tensor(lengths)
        else:
            choose_backend(backend, scores[0].device)
            self._lengths = list_lengths(lengths, scores[0].shape)
        self._backend, self._validate, self._has_labels = backend, validate, scores[0].dim() == 4
        dtype = torch.float64 if any(part.dtype == torch.float64 for part in scores) else torch.float32
        self._scores = [_apply_mask(part.to(dtype), mask) for part, mask in zip(scores, masks, strict=True)]
        if self._has_labels:  # a NaN in the padding would spread to the gradient of a reduction over labels
            self._scores = self._mask_padding(self._scores)
        self._chart_results: dict[tuple[str, torch.dtype], list[Tensor]] = {}

    @property
    def log_partition(self) -> Tensor:
        """The logarithm of the sum of exp(score) over all trees, [batch]. Its gradient is the marginals."""
        scores = self._sum_labels(self._scores)
        values, *marginals = self._run_inside_outside(scores)
        return attach_gradients(values, marginals, scores)

    @property
    def max(self) -> Tensor:
        """The best tree's score, [batch]. Its gradient is `argmax`."""
        scores = self._maximize_labels()
        values, *indicators = self._find_argmax(scores)
        return attach_gradients(values, indicators, scores)

    @property
    def marginals(self) -> _Parts:
        """The probability of each part, in the shape of the scores."""
        return self._pack_parts(self._compute_moments(self._scores)[1])

    @property
    def argmax(self) -> _Parts:
        """1 for the parts of the best tree and 0 for the others, in the shape of the scores."""
        indicators = [part.clone() for part in self._find_argmax(self._maximize_labels())[1:]]
        return self._pack_parts(self._choose_labels(indicators, self._scores[0]))

    @property
    def entropy(self) -> Tensor:
        """The entropy in nats, [batch]."""
        return self.cross_entropy(self)

    def cross_entropy(self, other: "TreeCRF[_Parts]") -> Tensor:
        """Return the expectation of `-other.log_prob(tree)` under this distribution, [batch].

        Args:
            other: A distribution of the same class, shape and lengths.

        Returns:
            The cross entropy in nats. It is infinite if `other` forbids a part whose marginal here is not 0.

        Raises:
            UsageError: `other` is over different trees.
        """
        return self._compare_with(other, subtract_entropy=False)

    def kl_divergence(self, other: "TreeCRF[_Parts]") -> Tensor:
        """Return KL(self || other), [batch], which is `cross_entropy(other)` minus `entropy`."""
        return self._compare_with(other, subtract_entropy=True)

    def log_prob(self, tree: _Parts) -> Tensor:
        """Return the log probability of trees.

        Args:
            tree: Indicators as in `argmax`, with any further leading axes, as `sample` and `top_k` give them.

        Returns:
            [..., batch]. A tree with a forbidden part has -inf, and so has one of all zeros, with which `top_k` pads.

        Raises:
            UsageError: `tree` has another shape, or is not one whole tree for each sentence. The second check is
                skipped with `validate=False`, and under `torch.compile`.
        """
        parts = [tree] if isinstance(tree, Tensor) else list(tree)
        expected, actual = [list(part.shape) for part in self._scores], [list(part.shape) for part in parts]
        leading_shape = actual[0][: -len(expected[0])]
        if actual != [leading_shape + shape for shape in expected]:
            raise UsageError(f"a tree must have the scores' shapes, {expected}, after any leading axes, not {actual}")
        if self._validate and not torch.compiler.is_compiling():
            self._check_trees(parts)
        return self._score_trees(parts) - self.log_partition

    def top_k(self, k: int) -> tuple[_Parts, Tensor]:
        """Find the highest-scoring trees. This search runs on the CPU with every back end.

        Args:
            k: The number of trees per sentence.

        Returns:
            Indicators as in `argmax` along a new first axis of size k, the best first; and their scores, [k, batch].
            Where a sentence has fewer than k trees, the indicators are 0 and the scores -inf.

        Raises:
            UsageError: `k` is less than 1.
        """
        _check_count(k)
        spans, *arcs = (part.detach() for part in self._scores)
        spans, *arcs = operators.find_top_trees(
            [spans if self._has_labels else spans[..., None], *arcs], self._lengths, k
        )
        trees = [spans if self._has_labels else spans[..., 0], *arcs]
        return self._pack_parts(trees), self._score_trees(trees)

    def sample(self, k: int = 1, *, generator: torch.Generator | None = None) -> _Parts:
        """Sample trees independently.

        Args:
            k: The number of trees per sentence.
            generator: The source of randomness. By default, PyTorch's global generator.

        Returns:
            Indicators as in `argmax`, along a new first axis of size k.

        Raises:
            UsageError: `k` is less than 1.
        """
        _check_count(k)
        options = {"generator": generator, "device": generator.device} if generator else {"device": "cpu"}
        scores = [part.detach() for part in self._scores]
        seed = torch.randint(2**62, (), **options)
        trees = operators.sample_trees(self._sum_labels(scores), self._lengths, k, seed, self._backend)
        if self._has_labels:  # by the Gumbel-max trick
            uniform = torch.rand(k, *scores[0].shape, **options).clamp(min=1e-20).to(scores[0])
            trees = self._choose_labels(trees, scores[0] - scores[0].amax(-1, keepdim=True) - (-uniform.log()).log())
        return self._pack_parts(trees)

    @abstractmethod
    def _pack_parts(self, parts: list[Tensor]) -> _Parts: ...

    def _run_inside_outside(self, scores: list[Tensor]) -> list[Tensor]:
        """The cache holds no graph, so a result is differentiable whatever the mode in which it was first read."""
        if (key := ("sum", scores[0].dtype)) not in self._chart_results:
            arguments = [part.detach() for part in scores], self._lengths, self._backend, self._validate
            self._chart_results[key] = operators.run_inside_outside(*arguments)
        return self._chart_results[key]

    def _find_argmax(self, scores: list[Tensor]) -> list[Tensor]:
        if (key := ("max", scores[0].dtype)) not in self._chart_results:
            arguments = [part.detach() for part in scores], self._lengths, self._backend, self._validate
            self._chart_results[key] = operators.find_argmax(*arguments)
        return self._chart_results[key]

    def _compute_moments(self, scores: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Return log Z and the marginals, both differentiable, for `self._scores` in any floating-point type."""
        chart_scores = self._sum_labels(scores)
        values, *chart_marginals = self._run_inside_outside(chart_scores)
        marginals = attach_hessian(chart_marginals, chart_scores, self._lengths, self._backend)
        if self._has_labels:
            marginals[0] = marginals[0][..., None] * _fill_forbidden_spans(scores[0])[0].softmax(-1)
        return attach_gradients(values, chart_marginals, chart_scores), marginals

    def _compare_with(self, other: "TreeCRF[_Parts]", *, subtract_entropy: bool) -> Tensor:
        """Log Z and the expected score nearly cancel when scores are large, so this computes in float64."""
        self._check_comparable(other)
        scores = [to_float64(part) for part in self._scores]
        log_partition, marginals = self._compute_moments(scores)
        other_scores, total = scores, log_partition
        if other is not self:
            other_scores = [to_float64(part) for part in other._scores]
            total = other._compute_moments(other_scores)[0]
        total = total - log_partition if subtract_entropy else total
        for marginal, part, other_part in zip(marginals, scores, other_scores, strict=True):
            is_possible = marginal > 0  # which excludes the padding
            if other is not self:
                is_forbidden = is_possible & (other_part == -torch.inf)
                total, is_possible = (
                    total.where(~is_forbidden.flatten(1).any(1), torch.inf),
                    is_possible & ~is_forbidden,
                )
            costs = (part - other_part if subtract_entropy else -other_part).where(is_possible, 0)
            total = total + (marginal * costs).flatten(1).sum(1)
        # Rounding can give a result just below 0, where a clamp alone would also remove its gradient.
        return (total - total.detach().clamp(max=0)).to(self._scores[0].dtype).to(self._scores[0].device)

    def _check_comparable(self, other: "TreeCRF[_Parts]") -> None:
        if not isinstance(other, TreeCRF):
            raise UsageError(f"other must be a {type(self).__name__}, but is a {type(other).__name__}")
        expected, actual = ([list(part.shape) for part in crf._scores] for crf in (self, other))
        if actual != expected:
            raise UsageError(f"the scores of other must have the shapes {expected}, but have {actual}")
        if not torch.compiler.is_compiling() and self._lengths != other._lengths:
            raise UsageError(f"other must have the lengths {self._lengths}, not {other._lengths}")

    def _sum_labels(self, scores: list[Tensor]) -> list[Tensor]:
        if not self._has_labels:
            return scores
        spans, is_allowed = _fill_forbidden_spans(scores[0])
        return [spans.logsumexp(-1).where(is_allowed, -torch.inf), *scores[1:]]

    def _maximize_labels(self) -> list[Tensor]:
        return [self._scores[0].max(-1).values, *self._scores[1:]] if self._has_labels else self._scores

    def _choose_labels(self, trees: list[Tensor], scores: Tensor) -> list[Tensor]:
        """Give each span of the unlabelled `trees` the label that is highest in `scores`."""
        if not self._has_labels:
            return trees
        is_best = torch.arange(scores.shape[-1], device=scores.device) == scores.argmax(-1, keepdim=True)
        return [trees[0][..., None] * is_best, *trees[1:]]

    def _score_trees(self, trees: list[Tensor]) -> Tensor:
        masks = [tree.to(part.device) != 0 for tree, part in zip(trees, self._scores, strict=True)]
        totals = [
            part.where(mask, 0).flatten(1 - part.dim()).sum(-1) for part, mask in zip(self._scores, masks, strict=True)
        ]
        return torch.stack(totals).sum(0).where(masks[0].flatten(1 - self._scores[0].dim()).any(-1), -torch.inf)

    def _check_trees(self, trees: list[Tensor]) -> None:
        """Indicators are a tree if they equal the best tree among those that use only their parts."""
        spans, *arcs = (tree.detach().cpu().double() for tree in trees)
        parts = [part.reshape(-1, *part.shape[-2:]) for part in [spans.sum(-1) if self._has_labels else spans, *arcs]]
        is_tree = parts[0].flatten(1).any(1)
        lengths = list(compress(cycle(map(int, self._lengths)), is_tree.tolist()))
        parts = [part[is_tree] for part in parts]
        try:
            best = numba_backend.find_argmax([part.log() for part in parts], lengths)[1] if lengths else parts
            is_valid = all(torch.equal(part, found.to(part)) for part, found in zip(parts, best, strict=True))
        except ChartError:
            is_valid = False
        if not (is_valid and ((spans == 0) | (spans == 1)).all()):
            raise UsageError(
                "tree must be the 0/1 indicators of one binary tree for each sentence, including the spans of single "
                "words; for a partial annotation, subtract log_partition from that of a CRF with build_span_mask"
            )

    def _mask_padding(self, scores: list[Tensor]) -> list[Tensor]:
        positions = torch.arange(scores[0].shape[1], device=scores[0].device)
        lengths = torch.as_tensor(self._lengths).to(positions.device, non_blocking=positions.is_cuda)
        is_span = (positions[:, None] < positions) & (positions <= lengths[:, None, None])
        return [scores[0].where(is_span[..., None], -torch.inf), *scores[1:]]


class SpanCRF(TreeCRF[Tensor]):
    """Binary trees, scored by their spans, in O(n^3) by CKY (Zhang, Zhou & Li 2020).

    Args:
        spans: [batch, words + 1, words + 1]. `spans[b, i, j]` scores the span from fencepost i to j > i. With a
            further last axis of labels, each span of a tree has one label.
        lengths: The word count of each sentence. By default, all have the maximum.
        span_mask: False forbids a span, as a score of -inf does. It has the shape of `spans`, or lacks the label axis,
            or the batch and label axes.
        backend: The implementation of the charts. `auto` is Triton on a GPU where it runs, and otherwise Numba.
        validate: If false, the Triton back end does not wait for the GPU to check the scores. A sentence that would
            raise `ChartError` then has a `log_partition` and a `max` that are not finite.

    Raises:
        UsageError: A shape, a length or `backend` is invalid.

    Examples:
        >>> SpanCRF(torch.zeros(1, 5, 5), [4]).log_partition.exp().round()  # the five trees over four words
        tensor([5.])
    """

    def __init__(
        self,
        spans: Tensor,
        lengths: Lengths | None = None,
        *,
        span_mask: Tensor | None = None,
        backend: BackendName = "auto",
        validate: bool = True,
    ) -> None:
        super().__init__([spans], [span_mask], lengths, backend, validate)

    def _pack_parts(self, parts: list[Tensor]) -> Tensor:
        return parts[0]


class LexicalizedCRF(TreeCRF[Parts]):
    """Binary trees with a head for each span, scored by spans and arcs, in O(n^4) by Eisner-Satta (Hou & Li 2025).

    Args:
        spans: [batch, words + 1, words + 1], and optionally labels, as for `SpanCRF`.
        arcs: [batch, head, dependent], of the same size. Words count from 1, and the root, 0, has one dependent.
        lengths: The word count of each sentence. By default, all have the maximum.
        span_mask: False forbids a span, as a score of -inf does. It has the shape of `spans`, or lacks the label axis,
            or the batch and label axes.
        arc_mask: The same for arcs.
        backend: The implementation of the charts. `auto` is Triton on a GPU where it runs, and otherwise Numba.
        validate: If false, the Triton back end does not wait for the GPU to check the scores. A sentence that would
            raise `ChartError` then has a `log_partition` and a `max` that are not finite.

    Raises:
        UsageError: A shape, a length or `backend` is invalid.

    Examples:
        >>> crf = LexicalizedCRF(torch.zeros(1, 4, 4), torch.zeros(1, 4, 4), [3])
        >>> crf.log_partition.exp().round()  # two trees, each with two choices of a head child
        tensor([8.])
        >>> crf.marginals.arcs[0, 0]
        tensor([0.0000, 0.3750, 0.2500, 0.3750])
    """

    def __init__(
        self,
        spans: Tensor,
        arcs: Tensor,
        lengths: Lengths | None = None,
        *,
        span_mask: Tensor | None = None,
        arc_mask: Tensor | None = None,
        backend: BackendName = "auto",
        validate: bool = True,
    ) -> None:
        super().__init__([spans, arcs], [span_mask, arc_mask], lengths, backend, validate)

    def _pack_parts(self, parts: list[Tensor]) -> Parts:
        return Parts(*parts)


def _check_shapes(scores: Sequence[Tensor], masks: Sequence[Tensor | None]) -> None:
    shape = scores[0].shape
    is_valid = len(shape) in (3, 4) and 1 < shape[1] == shape[2] and shape[-1] > 0
    if not is_valid or any(part.shape != shape[:3] for part in scores[1:]):
        actual_shapes = " and ".join(str(list(part.shape)) for part in scores)
        raise UsageError(
            f"scores must have the shape [batch, words + 1, words + 1], to which spans may add a label axis, "
            f"but have {actual_shapes}"
        )
    for part, mask in zip(scores, masks, strict=True):
        valid_shapes = [part.shape, (1, *part.shape[1:]), shape[:3], (1, *shape[1:3]), shape[1:3]]
        if mask is not None and not any(mask.shape == valid_shape for valid_shape in valid_shapes):
            raise UsageError(f"a mask must have the scores' shape, {list(part.shape)}, not {list(mask.shape)}")


def _check_count(k: int) -> None:
    if k < 1:
        raise UsageError(f"k must be 1 or more, but is {k}")


def _apply_mask(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Return a copy, so that a later change of `scores` has no effect."""
    if mask is None:
        return scores.clone()
    mask = mask.to(scores.device, torch.bool)
    return scores.where(mask[..., None] if scores.dim() == 4 > mask.dim() else mask, -torch.inf)


def _fill_forbidden_spans(spans: Tensor) -> tuple[Tensor, Tensor]:
    """Give zeros to the spans without any allowed label, whose softmax would be NaN. Also return which have one."""
    is_allowed = (spans != -torch.inf).any(-1)
    return spans.where(is_allowed[..., None], 0), is_allowed
