"""The masks that restrict a batch of tree CRFs to the trees that agree with a partial annotation."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from headspan.binarization import latent_spans
from headspan.columns import BoolArray
from headspan.errors import UsageError


def build_span_mask(
    lengths: Tensor | Sequence[int],
    spans: Sequence[Iterable[Sequence[int]]],
    *,
    label_count: int | None = None,
    other_label: int | None = None,
    max_length: int | None = None,
) -> Tensor:
    """Build the `span_mask` that allows exactly the binary trees that have all annotated spans (Fu et al. 2021).

    Args:
        lengths: The word count of each sentence.
        spans: For each sentence, its annotated `(start, end)` or `(start, end, label)`. A span that is listed with
            several labels may have any of them.
        label_count: The size of the scores' label axis, if they have one.
        other_label: The label of all spans that are not annotated. By default they may have any label.
        max_length: The number of words that the scores are padded to. By default it is the greatest length.

    Returns:
        A mask on the CPU, [batch, words + 1, words + 1], followed by the label axis if there is one.

    Raises:
        UsageError: A span or a label is out of range, or two spans of a sentence cross.

    Examples:
        >>> build_span_mask([3], [[(0, 2)]])[0].nonzero().tolist()
        [[0, 1], [0, 2], [0, 3], [1, 2], [2, 3]]
    """
    counts = [int(length) for length in lengths]
    size = _get_padded_size(counts, max_length)
    if len(spans) != len(counts):
        raise UsageError(f"spans must have an entry for each of the {len(counts)} sentences, but has {len(spans)}")
    other_labels = _select_labels([] if other_label is None else [other_label], label_count, "other_label")
    mask = np.zeros((len(counts), size, size, label_count or 1), np.bool_)
    for index, (length, annotated) in enumerate(zip(counts, spans, strict=True)):
        location, labels_by_span = f"sentence {index} of the batch", dict[tuple[int, int], list[int]]()
        for start, end, *labels in annotated:
            labels_by_span.setdefault((int(start), int(end)), []).extend(map(int, labels))
        try:
            is_allowed = latent_spans(length, labels_by_span)
        except UsageError as error:
            raise UsageError(f"{location}: {error}") from None
        mask[index, : length + 1, : length + 1] = is_allowed[..., None] & other_labels
        for span, labels in labels_by_span.items():
            if not is_allowed[span]:
                raise UsageError(f"{location}: the span {span} crosses another, so no tree has both")
            mask[index, *span] = _select_labels(labels, label_count, f"{location}: the label of the span {span}")
    return torch.from_numpy(mask if label_count else mask[..., 0])


def build_arc_mask(governors: Sequence[Sequence[int | None]], *, max_length: int | None = None) -> Tensor:
    """Build the `arc_mask` that allows exactly the trees that have all annotated arcs.

    Args:
        governors: For each word of each sentence, its governor counted from 1, 0 for the root, or None if unknown.
        max_length: The number of words that the scores are padded to. By default it is the greatest length.

    Returns:
        A mask on the CPU, [batch, words + 1, words + 1].

    Raises:
        UsageError: A governor is out of range, or is the word itself.

    Examples:
        >>> build_arc_mask([[2, None]])[0].nonzero().tolist()
        [[0, 2], [1, 2], [2, 1]]
    """
    size = _get_padded_size(list(map(len, governors)), max_length)
    mask = np.zeros((len(governors), size, size), np.bool_)
    for index, sentence in enumerate(governors):
        for word, governor in enumerate(sentence, 1):
            if governor is not None and (governor == word or not 0 <= governor <= len(sentence)):
                expected = f"None, or from 0 to {len(sentence)} and not the word itself"
                raise UsageError(
                    f"sentence {index} of the batch: word {word} has the governor {governor}; expected {expected}"
                )
            mask[index, slice(len(sentence) + 1) if governor is None else governor, word] = True
            mask[index, word, word] = False
    return torch.from_numpy(mask)


def _get_padded_size(lengths: list[int], max_length: int | None) -> int:
    if any(length < 1 or (max_length is not None and length > max_length) for length in lengths):
        raise UsageError(f"each sentence needs from 1 to max_length={max_length} words, but the lengths are {lengths}")
    return 1 + (max_length or max(lengths, default=1))


def _select_labels(labels: list[int], label_count: int | None, description: str) -> BoolArray:
    """Return a mask over the label axis that allows `labels`, or all labels if there are none."""
    if invalid := [label for label in labels if not 0 <= label < (label_count or 0)]:
        raise UsageError(f"{description} is {invalid[0]}, which is out of range for label_count={label_count}")
    return np.isin(np.arange(label_count or 1), labels) | (not labels)
