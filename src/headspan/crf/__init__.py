"""Tree CRFs as batched PyTorch distributions, for use in any model."""

from headspan.errors import require_torch

require_torch("headspan.crf")

from headspan.crf.distributions import LexicalizedCRF, Parts, SpanCRF, TreeCRF  # noqa: E402
from headspan.crf.masks import build_arc_mask, build_span_mask  # noqa: E402

__all__ = ["LexicalizedCRF", "Parts", "SpanCRF", "TreeCRF", "build_arc_mask", "build_span_mask"]
