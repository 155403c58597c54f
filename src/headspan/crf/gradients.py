"""Connecting the results of `operators` to autograd."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from headspan.crf import operators
from headspan.errors import UsageError


def attach_gradients(values: Tensor, gradients: Sequence[Tensor], scores: Sequence[Tensor]) -> Tensor:
    """Return a copy of `values`, [batch], whose gradients with respect to `scores` are `gradients`."""
    if not _needs_gradients(scores):
        return values.clone()
    return cast(Tensor, _PrecomputedGradient.apply(values, *map(_to_savable, gradients), *scores))  # type: ignore[no-untyped-call]


def attach_hessian(
    marginals: Sequence[Tensor], scores: Sequence[Tensor], lengths: operators.Lengths, backend: str
) -> list[Tensor]:
    """Return copies of the `marginals` of `scores`, whose Jacobian is the Hessian of log Z."""
    if not _needs_gradients(scores):
        return [part.clone() for part in marginals]
    return list(_Marginals.apply(backend, lengths, *map(_to_savable, marginals), *scores))  # type: ignore[no-untyped-call]


def _needs_gradients(scores: Sequence[Tensor]) -> bool:
    return torch.is_grad_enabled() and any(part.requires_grad for part in scores)


def _to_savable(tensor: Tensor) -> Tensor:
    """Autograd can't save a result that was cached under `inference_mode`, but it can save a copy."""
    return tensor.clone() if not torch.compiler.is_compiling() and tensor.is_inference() else tensor


def _refuse_double_backward() -> None:
    if not torch.compiler.is_compiling() and torch.is_grad_enabled():
        raise UsageError(
            "the charts' gradients have no second derivatives, so create_graph=True can't pass through them; "
            "in place of the gradient of log_partition, use marginals, which is differentiable"
        )


class _PrecomputedGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, *gradients_and_scores: Tensor) -> Tensor:
        context.save_for_backward(*gradients_and_scores[: len(gradients_and_scores) // 2])
        return values.clone()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_double_backward()
        gradients = [upstream[:, None, None] * gradient for gradient in context.saved_tensors]
        return None, *[None] * len(gradients), *gradients


class _Marginals(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, backend: str, lengths: operators.Lengths, *marginals_and_scores: Tensor
    ) -> tuple[Tensor, ...]:
        context.backend, context.lengths = backend, lengths
        context.save_for_backward(*marginals_and_scores)
        return tuple(part.clone() for part in marginals_and_scores[: len(marginals_and_scores) // 2])

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_double_backward()
        tensors, count = list(context.saved_tensors), len(upstream)
        # An impossible part adds nothing to the product, but a huge component there, such as a score of -1e9 in the
        # entropy, would shrink the step of all others.
        vectors = [vector.where(marginal > 0, 0) for vector, marginal in zip(upstream, tensors, strict=False)]
        products = operators.multiply_hessian(tensors[count:], context.lengths, vectors, context.backend)
        return None, None, *[None] * count, *products
