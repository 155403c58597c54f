"""The compiled loops over sentences behind `headspan.chart.batches`, which documents the arrays.

Each loop processes the sentences in `indices` and writes to preallocated arrays, so threads can share a batch. A loop
never raises. It reports an invalid sentence in `totals[sentence]`, which is otherwise log Z or the best score: NaN
means that a score is NaN or +inf, and -inf that there is no tree.

Numba removes the branches for sampling where `draws` is None, so a program that never samples does not compile them.
"""

import numpy as np

from headspan.chart import cky, eisner_satta, scaled
from headspan.chart.arrays import Floats, Indices
from headspan.chart.lanes import allocate_aligned
from headspan.kernels.compiler import inner_kernel, kernel


@kernel
def compute_cky_marginals(indices: Indices, spans: Floats, lengths: Indices, totals: Floats, marginals: Floats) -> None:
    """Write log Z to `totals`, and the span marginals to the zeros in `marginals`."""
    for index in indices:
        sentence_spans, totals[index] = _copy_scores(spans[index], lengths[index], False)
        if totals[index] == 0:
            totals[index] = cky.run_inside_outside(sentence_spans, marginals[index])


@kernel
def compute_scaled_marginals(
    indices: Indices,
    spans: Floats,
    arcs: Floats,
    lengths: Indices,
    totals: Floats,
    span_marginals: Floats,
    arc_marginals: Floats,
    errors: Floats,
) -> None:
    """Write log Z to `totals`, the marginals to their zeroed arrays, and the relative error bound of Z to `errors`."""
    for index in indices:
        sentence_spans, sentence_arcs, rows, totals[index] = _prepare_sentence(spans, arcs, lengths, index)
        if totals[index] == 0:
            totals[index], errors[index] = scaled.run_inside_outside(
                sentence_spans, sentence_arcs, rows, span_marginals[index], arc_marginals[index]
            )


@kernel
def compute_log_space_marginals(
    indices: Indices,
    spans: Floats,
    arcs: Floats,
    lengths: Indices,
    totals: Floats,
    span_marginals: Floats,
    arc_marginals: Floats,
) -> None:
    """Repeat `compute_scaled_marginals` in log space, for sentences that it found valid."""
    for index in indices:
        sentence_spans, sentence_arcs, rows, _ = _prepare_sentence(spans, arcs, lengths, index)
        totals[index], chart = eisner_satta.fill_inside_chart(sentence_spans, sentence_arcs, rows)
        if np.isfinite(totals[index]):
            eisner_satta.run_outside(chart, sentence_arcs, rows, span_marginals[index], arc_marginals[index])


@kernel
def extract_cky_trees(
    indices: Indices, spans: Floats, lengths: Indices, draws: Floats | None, totals: Floats, nodes: Indices
) -> None:
    """Write to `nodes[sentence, sample]` the best tree, or the tree that `draws[sentence, sample]` selects."""
    for index in indices:
        sentence_spans, totals[index] = _copy_scores(spans[index], lengths[index], False)
        if totals[index] == 0:
            chart = cky.fill_chart(sentence_spans, draws is None)
            totals[index] = chart[0, -1]
            for sample in range(nodes.shape[1]):
                cky.backtrack_tree(chart, None if draws is None else draws[index, sample], nodes[index, sample])


@kernel
def extract_lexicalized_trees(
    indices: Indices,
    spans: Floats,
    arcs: Floats,
    lengths: Indices,
    draws: Floats | None,
    totals: Floats,
    nodes: Indices,
    governors: Indices,
) -> None:
    """Do what `extract_cky_trees` does with Eisner-Satta, and also write `governors[sentence, sample]`."""
    for index in indices:
        sentence_spans, sentence_arcs, rows, totals[index] = _prepare_sentence(spans, arcs, lengths, index)
        if totals[index] != 0:
            continue
        if draws is None:
            totals[index], chart = eisner_satta.fill_viterbi_chart(sentence_spans, sentence_arcs, rows)
        else:
            totals[index], chart = eisner_satta.fill_inside_chart(sentence_spans, sentence_arcs, rows)
        if np.isfinite(totals[index]):  # otherwise backtracking could reach a span that has no row
            for sample in range(nodes.shape[1]):
                sample_draws = None if draws is None else draws[index, sample]
                eisner_satta.backtrack_tree(
                    chart, sentence_arcs, rows, sample_draws, nodes[index, sample], governors[index, sample]
                )


@inner_kernel
def _prepare_sentence(
    spans: Floats, arcs: Floats, lengths: Indices, index: int
) -> tuple[Floats, Floats, Indices, float]:
    """Return one sentence's span scores, arc scores and chart rows, and a status: 0 if valid, or else NaN or -inf."""
    sentence_spans, span_status = _copy_scores(spans[index], lengths[index], False)
    sentence_arcs, arc_status = _copy_scores(arcs[index], lengths[index], True)
    rows = eisner_satta.assign_rows(sentence_spans)
    row_status = -np.inf if rows[0, -1] == eisner_satta.NO_ROW else 0.0
    return sentence_spans, sentence_arcs, rows, span_status + arc_status + row_status


@inner_kernel
def _copy_scores(padded: Floats, length: int, are_arcs: bool) -> tuple[Floats, float]:
    """Return one sentence's scores with -inf in the unused cells and padding, and a status: 0 if valid, or else NaN."""
    scores, status = allocate_aligned(length + 1, length + 1, -np.inf), 0.0
    for row in range(length + 1):
        for column in range(length + 1):
            if column > row or (are_arcs and 0 < column < row):
                scores[row, column] = padded[row, column]
                if not padded[row, column] < np.inf:
                    status = np.nan
    return scores, status
