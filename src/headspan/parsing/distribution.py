"""A model's distribution over the trees of a batch, after its temperature, its restrictions and any constraints."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from headspan.binarization import Mask
from headspan.binarization.forests import fill_crossing_spans
from headspan.caching import cached_property
from headspan.chart import Floats, Indices
from headspan.chart.batches import BatchMarginals, compute_marginals
from headspan.chart.pruning import prune_long_sentences
from headspan.layers import ArrayScores
from headspan.models import ModelConfig
from headspan.parsing.constraints import Constraints, find_parenthesis_pairs
from headspan.parsing.words import WordColumns
from headspan.trees import Span

_AVOIDANCE_PENALTY = 3.0  # on dev, 0.5 F1 better than 0 or infinity, as binarization may need such a span
_SPAN_CHUNK_SIZE = 1 << 15  # scoring all spans of a very long sentence in one call takes gigabytes
_MARGINAL_TOLERANCE = 1e-3  # of the whole sentence's marginal, in float32
_ANY_CHAIN, _NO_PHRASE = range(2)  # the first two masks of allowed chains


class TreeDistribution:
    """The probabilities that a model gives to the trees of a batch of sentences.

    A binary tree's probability is proportional to the exponential of its span and arc scores. Each of its spans then
    has an independent distribution over chains of labels.

    The arcs that the model excludes are forbidden. Depending on `config`, so are a sentence without a top phrase, and a
    phrase that splits a pair of parentheses.

    Args:
        config: The model's configuration.
        words: The sentences.
        scores: The model's scores for those sentences.
        constraints: The constraints of some sentences, by batch index. They take precedence over the parentheses.
        threads: The maximum number of threads for the marginals.

    Attributes:
        lengths: Word counts, [batch].
        unconstrained_spans: Span scores without constraints or parentheses, [batch, n + 1, n + 1].
        arcs: Arc scores of the same shape, or None if the model finds no heads.
    """

    def __init__(
        self,
        config: ModelConfig,
        words: WordColumns,
        scores: ArrayScores,
        constraints: Mapping[int, Constraints] = {},
        threads: int = 1,
    ) -> None:
        self.config, self.words, self.scores, self.lengths = config, words, scores, words.lengths.astype(np.int64)
        self._constraints, self._threads = constraints, threads
        self.unconstrained_spans = (
            self._apply_temperature(scores.tables["spans"]) if "spans" in scores.tables else self._fold_labels()
        )
        self.arcs = None
        if config.finds_heads:
            self.arcs = self._apply_temperature(scores.tables["arcs"])
            np.putmask(self.arcs, ~words.allowed_arcs, -np.inf)

    @property
    def spans(self) -> Floats:
        """Span scores after the constraints and the parentheses, [batch, n + 1, n + 1]."""
        return self._constrained[0]

    @cached_property
    def pruned_spans(self) -> Floats:
        """The span scores for the chart. With arcs, those of long sentences are pruned."""
        return self.spans if self.arcs is None else prune_long_sentences(self.spans, self.lengths)

    @cached_property
    def marginals(self) -> BatchMarginals:
        """Log Z and the marginals over `pruned_spans`."""
        return compute_marginals(self.pruned_spans, self.arcs, self.lengths, threads=self._threads)

    @cached_property
    def span_marginals(self) -> Floats:
        """The span marginals. If the model has computed them, only the sentences that need it are computed here."""
        if "span_marginals" not in self.scores.tables:
            return self.marginals.spans
        marginals, mask_ids = self.scores.tables["span_marginals"].astype(np.float64), self._constrained[1]
        is_valid = np.abs(marginals[np.arange(len(marginals)), 0, self.lengths] - 1) < _MARGINAL_TOLERANCE
        is_valid[list(self._constraints)] = False
        if mask_ids is not None:
            is_valid &= ~mask_ids.any((1, 2))
        if len(rows := np.flatnonzero(~is_valid)):
            arcs = None if self.arcs is None else self.arcs[rows]
            marginals[rows] = compute_marginals(self.pruned_spans[rows], arcs, self.lengths[rows]).spans
        return marginals

    def compute_label_logits(self, spans: Indices) -> NDArray[np.float32]:
        """Score the chains of labels of some spans.

        Args:
            spans: Rows of (sentence, start, end), [span, 3].

        Returns:
            Logits after the temperature, [span, chain]. A row's maximum is 0, and a forbidden chain has -inf.
        """
        logits, (_, mask_ids, masks) = self._compute_chain_logits(spans), self._constrained
        if mask_ids is not None:
            rows = np.flatnonzero(span_mask_ids := mask_ids[tuple(spans.T)])
            logits[rows] = np.where(masks[span_mask_ids[rows]], logits[rows], -np.inf)
        if self.config.layers.labels.single_top:
            rows = np.flatnonzero(spans[:, 2] - spans[:, 1] == self.lengths[spans[:, 0]])
            logits[rows[logits[rows, 1:].max(1, initial=-np.inf) > -np.inf], 0] = -np.inf  # unless all are forbidden
        logits -= logits.max(1, keepdims=True)
        return logits

    def _apply_temperature(self, scores: NDArray[np.float32]) -> Floats:
        tempered: Floats = np.divide(scores, self.config.temperature, dtype=np.float64)
        return tempered

    def _compute_chain_logits(self, spans: Indices) -> NDArray[np.float32]:
        """Return logits, [span, chain]. Merging the `@X` labels into the empty chain debinarizes the parse."""
        chunks = [self.scores.classify("labels", chunk) for chunk in _split_into_chunks(spans)]
        logits = (chunks[0] if len(chunks) == 1 else np.concatenate(chunks)) / self.config.temperature
        if logits.shape[1] == (count := len(self.config.labels)):
            return logits
        logits[:, 0] = self._merge_label_scores(np.hstack([logits[:, :1], logits[:, count:]]))
        return logits[:, :count].copy()

    def _fold_labels(self) -> Floats:
        """Compute span scores from label scores, for a model that has no separate span scorer."""
        ends = np.arange(self.lengths.max() + 1)
        is_span = (ends[:, None] < ends) & (ends <= self.lengths[:, None, None])
        spans = np.zeros(is_span.shape)
        for chunk in _split_into_chunks(np.argwhere(is_span)):
            spans[tuple(chunk.T)] = self._merge_label_scores(self._compute_chain_logits(chunk))
        return spans

    def _merge_label_scores(self, logits: NDArray[np.float32]) -> Floats:
        """Reduce `logits[span, label]` over the labels: by log-sum-exp for a CRF, and by maximum for a margin model."""
        return compute_log_sum_exp(logits) if self.config.loss == "crf" else logits.max(1)

    @cached_property
    def _constrained(self) -> tuple[Floats, NDArray[np.int32] | None, Mask]:
        """The span scores, each span's index into the masks or None, and the masks of allowed chains, [mask, chain]."""
        pairs = (
            find_parenthesis_pairs(self.words.parentheses, self.words.offsets) if self.config.paired_parentheses else {}
        )
        if not (pairs or self._constraints):
            return self.unconstrained_spans, None, np.empty((0, 0), np.bool_)
        spans, chains = self.unconstrained_spans.copy(), np.arange(len(self.config.labels))
        mask_ids, masks = np.full(spans.shape, _ANY_CHAIN, np.int32), [chains >= 0, chains == 0]
        for index in {*pairs, *self._constraints}:
            constraints = self._constraints.get(index)
            required = set[Span](constraints.required if constraints else ())
            for span, mask in constraints.chains.items() if constraints else ():
                mask_ids[index, *span] = len(masks)
                masks.append(mask)
            for start, end in pairs.get(index, ()):
                # A pair is a span of the binary tree. Inside it, a span with only one parenthesis is not a phrase.
                if all((first <= start < last) == (first < end <= last) for first, last in required):
                    required.add((start, end))
                    mask_ids[index, start, start + 1 : end] = mask_ids[index, start + 1 : end, end] = _NO_PHRASE
            fill_crossing_spans(spans, [(index, *span) for span in required], -np.inf)
            if constraints and constraints.avoided is not None:
                starts, ends = constraints.avoided.nonzero()
                spans[index, starts, ends] -= _AVOIDANCE_PENALTY
                kept_ids = {span: mask_ids[index, *span] for span in constraints.required}
                mask_ids[index, starts, ends] = _NO_PHRASE
                for span, mask_id in kept_ids.items():
                    mask_ids[index, *span] = mask_id

        allowed_chains = np.array(masks)
        if len(rows := np.argwhere((mask_ids != _ANY_CHAIN) & (spans > -np.inf))):
            cells, logits = tuple(rows.T), self._compute_chain_logits(rows)
            allowed_logits = np.where(allowed_chains[mask_ids[cells]], logits, -np.inf)
            spans[cells] += compute_log_sum_exp(allowed_logits) - compute_log_sum_exp(logits)
        return spans, mask_ids, allowed_chains


def compute_log_sum_exp(logits: NDArray[np.float32]) -> Floats:
    """Reduce `logits[row, class]` to [row], in float64. Each row must have a finite value."""
    maxima = logits.max(1)
    totals: Floats = np.log(np.exp(logits - maxima[:, None]).sum(1, dtype=np.float64)) + maxima
    return totals


def _split_into_chunks(spans: Indices) -> list[Indices]:
    return [spans[first : first + _SPAN_CHUNK_SIZE] for first in range(0, len(spans), _SPAN_CHUNK_SIZE)]
