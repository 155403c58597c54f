"""Eisner-Satta and CKY as fused GPU kernels, in log space. `headspan.chart.eisner_satta` states the deduction rules.

A pass over a batch is one launch, with one program per sentence. Each of the `lanes` computes one item, and reduces
`step` alternatives per iteration. No score is added atomically, so results are reproducible bit for bit.

A span has an item for the root, which is word 0, and for each word from 1 to n. In CKY it has only one.
`spans[start, end]` and `arcs[dependent, head]` are `size` by `size` for each sentence. Padding cells are ignored.
"""

import triton
import triton.language as tl

NEG_INF = tl.constexpr(float("-inf"))


@triton.jit
def _get_item_index(start: tl.tensor, end: tl.tensor, word: tl.tensor, words: tl.tensor) -> tl.tensor:
    return (end * (end - 1) // 2 + start) * words + word


@triton.jit
def _accumulate_scores(
    best: tl.tensor, total: tl.tensor, scores: tl.tensor, maximize: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Reduce `scores[step, lanes]` into the running log-sum-exp `best + log(total)`, or the running maximum."""
    top = tl.maximum(best, tl.max(scores, 0, keep_dims=True))
    if not maximize:
        shift = tl.where(top == NEG_INF, 0.0, top)
        total = total * tl.exp(best - shift) + tl.sum(tl.exp(scores - shift), 0, keep_dims=True)
    return top, total


@triton.jit
def _backpropagate_marginals(
    chart: tl.tensor, item_marginals: tl.tensor, item: tl.tensor, scores: tl.tensor, is_valid: tl.tensor
) -> tl.tensor:
    """Sum, for each lane, the marginal of each parent `item` times the posterior of the alternative in `scores`."""
    marginal = tl.load(item_marginals + item, is_valid, 0.0)
    parts = marginal * tl.exp(scores - tl.load(chart + item, is_valid, 0.0))
    return tl.sum(tl.where(marginal > 0, parts, 0.0), 0, keep_dims=True)


@triton.jit(do_not_specialize=["size", "items"])
def compute_inside(
    spans: tl.tensor,
    arcs: tl.tensor,
    lengths: tl.tensor,
    chart: tl.tensor,
    values: tl.tensor,
    size: tl.tensor,
    items: tl.tensor,
    lexicalized: tl.constexpr,
    maximize: tl.constexpr,
    lanes: tl.constexpr,
    step: tl.constexpr,
) -> None:
    """Fill `chart`, and write log Z or the best tree's score to `values`: NaN if a score is NaN or +inf."""
    sentence = tl.program_id(0).to(tl.int64)
    spans, arcs, chart = spans + sentence * size * size, arcs + sentence * size * size, chart + sentence * items
    n = tl.load(lengths + sentence)
    words = n + 1 if lexicalized else 1
    lane, alternative = tl.arange(0, lanes)[None, :], tl.arange(0, step)[:, None]
    neg_inf = tl.full([1, lanes], NEG_INF, chart.dtype.element_ty)

    for width in range(1, n + 1):
        heads = width if lexicalized else 1
        for first in range(0, (n - width + 1) * heads, lanes):  # COMPLETE
            start = (first + lane) // heads
            end, head = start + width, start + 1 + (first + lane) % heads if lexicalized else 0
            best, total = tl.where(width > 1, neg_inf, 0.0), tl.zeros_like(neg_inf) + 1
            for offset in range(1, width, step):
                split = start + offset + alternative
                is_valid = (end <= n) & (split < end)
                left = tl.load(chart + _get_item_index(start, split, head, words), is_valid, NEG_INF)
                right = tl.load(chart + _get_item_index(split, end, head, words), is_valid, NEG_INF)
                best, total = _accumulate_scores(best, total, left + right, maximize)
            score = best + tl.log(total) + tl.load(spans + start * size + end, end <= n)
            tl.store(chart + _get_item_index(start, end, head, words), score, end <= n)
        tl.debug_barrier()

        if lexicalized:
            for first in range(0, (n - width + 1) * (words - width), lanes):  # ATTACH
                start, other = (first + lane) // (words - width), (first + lane) % (words - width)
                end, head = start + width, tl.where(other <= start, other, other + width)
                best, total = neg_inf, tl.zeros_like(neg_inf) + 1
                for offset in range(0, width, step):
                    dependent = start + 1 + offset + alternative
                    is_valid = (end <= n) & (dependent <= end)
                    headed = tl.load(chart + _get_item_index(start, end, dependent, words), is_valid, NEG_INF)
                    arc = tl.load(arcs + dependent * size + head, is_valid, NEG_INF)
                    best, total = _accumulate_scores(best, total, headed + arc, maximize)
                tl.store(chart + _get_item_index(start, end, head, words), best + tl.log(total), end <= n)
            tl.debug_barrier()

    error_counts = tl.zeros([1, lanes], tl.int32)
    for first in range(0, (n + 1) * (n + 1), lanes):  # a maximum can discard a NaN, so test the scores themselves
        row, column = (first + lane) // (n + 1), (first + lane) % (n + 1)
        is_valid_score = tl.load(spans + row * size + column, row < column, 0.0) < -NEG_INF
        if lexicalized:
            is_arc = (row > 0) & (row <= n) & (row != column)
            is_valid_score &= tl.load(arcs + row * size + column, is_arc, 0.0) < -NEG_INF
        error_counts += tl.where(is_valid_score, 0, 1)
    tl.store(values + sentence, tl.load(chart + _get_item_index(0, n, 0, words)))
    tl.debug_barrier()
    tl.store(values + sentence, float("nan"), tl.sum(error_counts) > 0)


@triton.jit(do_not_specialize=["size", "items"])
def compute_outside(
    spans: tl.tensor,
    arcs: tl.tensor,
    lengths: tl.tensor,
    chart: tl.tensor,
    item_marginals: tl.tensor,
    span_marginals: tl.tensor,
    arc_marginals: tl.tensor,
    size: tl.tensor,
    items: tl.tensor,
    lexicalized: tl.constexpr,
    lanes: tl.constexpr,
    step: tl.constexpr,
) -> None:
    """Fill `item_marginals` from the widest span down, and sum them into `span_marginals` and `arc_marginals`.

    These two arrays must be 0.
    """
    sentence = tl.program_id(0).to(tl.int64)
    origin = sentence * size * size
    spans, arcs, chart, item_marginals = (
        spans + origin,
        arcs + origin,
        chart + sentence * items,
        item_marginals + sentence * items,
    )
    n = tl.load(lengths + sentence)
    words = n + 1 if lexicalized else 1
    lane, alternative = tl.arange(0, lanes)[None, :], tl.arange(0, step)[:, None]
    zeros = tl.zeros([1, lanes], chart.dtype.element_ty)

    for width_index in range(n):
        width = n - width_index
        for first in range(0, (width_index + 1) * words, lanes):  # COMPLETE: from each parent span
            start, word = (first + lane) // words, (first + lane) % words
            end = start + width
            inside_score = tl.load(chart + _get_item_index(start, end, word, words), end <= n, NEG_INF)
            total = tl.where((width_index == 0) & (word == 0), 1.0, zeros)
            for offset in range(0, width_index, step):
                is_before = offset + alternative < start
                far_fencepost = tl.where(is_before, offset + alternative, offset + alternative + width + 1)
                low, high = tl.minimum(far_fencepost, start), tl.maximum(far_fencepost, end)
                is_valid = (inside_score > NEG_INF) & (far_fencepost <= n)
                if lexicalized:
                    is_valid &= (low < word) & (word <= high)
                sibling = _get_item_index(tl.minimum(far_fencepost, end), tl.maximum(far_fencepost, start), word, words)
                scores = (
                    inside_score
                    + tl.load(chart + sibling, is_valid, NEG_INF)
                    + tl.load(spans + low * size + high, is_valid, 0.0)
                )
                total += _backpropagate_marginals(
                    chart, item_marginals, _get_item_index(low, high, word, words), scores, is_valid
                )
            tl.store(item_marginals + _get_item_index(start, end, word, words), total, end <= n)
            if not lexicalized:
                tl.store(span_marginals + origin + start * size + end, total, end <= n)
        tl.debug_barrier()

        if lexicalized:
            for first in range(0, (width_index + 1) * width, lanes):  # ATTACH: from each of the span's governors
                start = (first + lane) // width
                end, dependent = start + width, start + 1 + (first + lane) % width
                inside_score = tl.load(chart + _get_item_index(start, end, dependent, words), end <= n, NEG_INF)
                total = tl.load(item_marginals + _get_item_index(start, end, dependent, words), end <= n, 0.0)
                for offset in range(0, words - width, step):
                    head = tl.where(offset + alternative <= start, offset + alternative, offset + alternative + width)
                    is_valid = (inside_score > NEG_INF) & (head <= n)
                    scores = inside_score + tl.load(arcs + dependent * size + head, is_valid, NEG_INF)
                    total += _backpropagate_marginals(
                        chart, item_marginals, _get_item_index(start, end, head, words), scores, is_valid
                    )
                tl.store(item_marginals + _get_item_index(start, end, dependent, words), total, end <= n)

            for first in range(0, n * words, lanes):  # the same terms, summed by arc
                dependent, head = 1 + (first + lane) // words, (first + lane) % words
                cell = dependent * size + head
                arc = tl.load(arcs + cell, dependent <= n, NEG_INF)
                total = tl.load(arc_marginals + origin + cell, dependent <= n, 0.0)
                for offset in range(0, tl.minimum(width, width_index + 1), step):
                    starts = tl.maximum(dependent - width, 0) + offset + alternative
                    ends = starts + width
                    is_valid = (arc > NEG_INF) & (starts < dependent) & (ends <= n) & ((head <= starts) | (head > ends))
                    scores = tl.load(chart + _get_item_index(starts, ends, dependent, words), is_valid, NEG_INF) + arc
                    total += _backpropagate_marginals(
                        chart, item_marginals, _get_item_index(starts, ends, head, words), scores, is_valid
                    )
                tl.store(arc_marginals + origin + cell, total, dependent <= n)
            tl.debug_barrier()

    if lexicalized:
        for first in range(0, n * words, lanes):  # a span's marginal is that of its headed items
            start, end, total = (first + lane) // words, (first + lane) % words, zeros
            for offset in range(0, n, step):
                heads = start + 1 + offset + alternative
                total += tl.sum(
                    tl.load(item_marginals + _get_item_index(start, end, heads, words), heads <= end, 0.0),
                    0,
                    keep_dims=True,
                )
            tl.store(span_marginals + origin + start * size + end, total, start < end)


@triton.jit
def _select_alternative(scores: tl.tensor, seed: tl.tensor, counter: tl.tensor, maximize: tl.constexpr) -> tl.tensor:
    """Return the argmax of each row of `scores`, or an index sampled with the Gumbel-max trick."""
    if not maximize:
        uniform = tl.maximum(tl.rand(seed, counter), 1e-10)
        scores = scores - tl.max(scores, 1, keep_dims=True) - tl.log(-tl.log(uniform))
    return tl.argmax(scores, 1)[:, None]


@triton.jit(do_not_specialize=["seed", "count", "size", "items"])
def backtrack_trees(
    arcs: tl.tensor,
    lengths: tl.tensor,
    chart: tl.tensor,
    nodes: tl.tensor,
    chosen_spans: tl.tensor,
    chosen_arcs: tl.tensor,
    seed: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    items: tl.tensor,
    lexicalized: tl.constexpr,
    maximize: tl.constexpr,
    trees: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    """Choose `count` trees from the top down, `trees` at a time, and set their parts to 1 in arrays of zeros.

    `nodes[sentence, tree]` is a queue of zeros, for rows of (start, end, word). `lanes` must cover a whole sentence.
    """
    sentence = tl.program_id(0).to(tl.int64)
    arcs, chart = arcs + sentence * size * size, chart + sentence * items
    n = tl.load(lengths + sentence)
    words = n + 1 if lexicalized else 1
    tree, lane = tl.program_id(1) * trees + tl.arange(0, trees)[:, None], tl.arange(0, lanes)[None, :]
    is_active, tree_index = tree < count, sentence * count + tree
    queue, queue_length = nodes + tree_index * size * 6, tl.full([trees, 1], 1, tl.int32)

    for node in range(2 * n - 1):
        start, head = tl.load(queue + 3 * node, is_active, 0), tl.load(queue + 3 * node + 2, is_active, 0)
        end = tl.where(node == 0, n, tl.load(queue + 3 * node + 1, is_active, 0))
        tl.store(chosen_spans + (tree_index * size + start) * size + end, 1.0, is_active)
        word, node_seed = start + 1 + lane, seed + (sentence * size * 2 + node) * 2
        if lexicalized:  # ATTACH
            is_hooked, is_valid = is_active & ((head <= start) | (head > end)), word <= end
            headed = tl.load(chart + _get_item_index(start, end, word, words), is_valid, NEG_INF)
            scores = headed + tl.load(arcs + word * size + head, is_valid, NEG_INF)
            dependent = tl.minimum(
                start + 1 + _select_alternative(scores, node_seed, tree * lanes + lane, maximize), end
            )
            tl.store(chosen_arcs + (tree_index * size + head) * size + dependent, 1.0, is_hooked)
            head = tl.where(is_hooked, dependent, head)

        left = tl.load(chart + _get_item_index(start, word, head, words), word < end, NEG_INF)  # COMPLETE
        right = tl.load(chart + _get_item_index(word, end, head, words), word < end, NEG_INF)
        split = start + 1 + _select_alternative(left + right, node_seed + 1, tree * lanes + lane, maximize)
        split = tl.minimum(split, end - 1)  # with NaN scores any lane may win, and indices must stay in bounds
        has_children, queue_tail = is_active & (end - start > 1), queue + 3 * queue_length
        for field in tl.static_range(6):
            tl.store(queue_tail + field, (start, split, head, split, end, head)[field], has_children)
        queue_length += tl.where(has_children, 2, 0)
        tl.debug_barrier()
