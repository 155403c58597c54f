"""Significance tests for the F1 difference between two systems on the same sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.errors import UsageError
from headspan.scoring.results import Score

DEFAULT_SAMPLES = 10_000

CountArray = NDArray[np.int64]
"""The matched, gold and predicted counts, of shape [sentence, group, 3]. For an accuracy, the last two are equal."""

_BATCH_SIZE = 100  # bootstrap samples per matrix product


@dataclass(frozen=True)
class Difference:
    """The second system's F1 minus the first's, with its 95% confidence interval from `low` to `high`."""

    sentences: int
    first_f1: float
    second_f1: float
    difference: float
    low: float
    high: float
    p_value: float


def compare_systems(first: Score, second: Score, *, samples: int = DEFAULT_SAMPLES, seed: int = 1) -> Difference:
    """Test whether two systems differ in F1 on the same sentences.

    Args:
        first: The score of the baseline system.
        second: The score of the other system.
        samples: The number of bootstrap samples, and of random permutations.
        seed: The seed of the random number generator.

    Returns:
        The F1 of `second` minus that of `first`. The interval is from a paired bootstrap, and the two-sided p-value
        from approximate randomization (Noreen 1989).

    Raises:
        UsageError: If the two scores are not over the same gold sentences.
    """
    locations = [[(sentence.file, sentence.line) for sentence in score.sentences] for score in (first, second)]
    if locations[0] != locations[1]:
        raise UsageError("the two scores must be over the same gold sentences")
    systems = ([sentence.counts for sentence in score.sentences] for score in (second, first))
    # [system, sentence, group, 3]
    counts = np.array([[[(row.matched, row.gold, row.test)] for row in system] for system in systems], float)
    totals, rng, sentence_count = counts.sum(1), np.random.default_rng(seed), counts.shape[1]
    second_f1, first_f1 = compute_macro_f1(totals).tolist()
    observed, swap_changes = second_f1 - first_f1, counts[::-1] - counts

    resampled, extreme_count = [], 0
    for batch_size in _split_into_batches(samples):
        draws = [(_draw_weights(rng, sentence_count), rng.integers(2, size=sentence_count)) for _ in range(batch_size)]
        weights, swaps = map(np.array, zip(*draws, strict=True))
        resampled.append(_compute_f1_difference(_sum_sentences(counts, weights)))
        permuted = _compute_f1_difference(totals + _sum_sentences(swap_changes, swaps))
        extreme_count += int(np.count_nonzero(abs(permuted) >= abs(observed) - 1e-9))
    low, high = _compute_interval(np.concatenate(resampled))
    return Difference(sentence_count, first_f1, second_f1, observed, low, high, (extreme_count + 1) / (samples + 1))


class Gain(NamedTuple):
    """A mean difference, with its 95% confidence interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


def compare_runs(pairs: Sequence[tuple[CountArray, CountArray]], *, samples: int = DEFAULT_SAMPLES) -> Gain:
    """Estimate the mean F1 difference between two conditions, over sentences and training seeds.

    Each bootstrap sample uses the same sentences for all runs, and adds the error of the mean over seeds. That error
    is drawn from Student's t distribution, because resampling three seeds would greatly underestimate it. With one
    pair, the interval covers only the variance over sentences.

    Args:
        pairs: For each training seed, the counts of the two conditions, each of shape [sentence, group, 3].
        samples: The number of bootstrap samples.

    Returns:
        The F1 of the first condition minus that of the second.
    """
    counts = np.array(pairs, float)  # [seed, system, sentence, group, 3]
    by_seed = _compute_f1_difference(counts.sum(2))
    batches = _draw_cached_weights(counts.shape[2], samples)
    resampled = np.concatenate([_compute_f1_difference(_sum_sentences(counts, batch)).mean(1) for batch in batches])
    if len(pairs) > 1:
        standard_error = by_seed.std(ddof=1) / np.sqrt(len(pairs))
        resampled += standard_error * np.random.default_rng(0).standard_t(len(pairs) - 1, samples)
    tail_count = int(min(np.count_nonzero(resampled <= 0), np.count_nonzero(resampled >= 0)))
    return Gain(float(by_seed.mean()), *_compute_interval(resampled), min(1.0, 2 * (tail_count + 1) / (samples + 1)))


def compute_macro_f1(totals: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute the mean F1 over the groups that occur in gold.

    Args:
        totals: The matched, gold and predicted counts, of shape [..., group, 3].

    Returns:
        Percentages of shape [...].
    """
    matched, gold, predicted = np.moveaxis(totals, -1, 0)
    group_f1 = 200 * matched / np.maximum(gold + predicted, 1)
    mean_f1: NDArray[np.float64] = group_f1.sum(-1) / np.maximum((gold > 0).sum(-1), 1)
    return mean_f1


def _draw_weights(rng: np.random.Generator, sentence_count: int) -> NDArray[np.uint8]:
    """Draw one bootstrap sample, as the number of occurrences of each sentence."""
    return np.bincount(rng.integers(sentence_count, size=sentence_count), minlength=sentence_count).astype(np.uint8)


@lru_cache(maxsize=4)
def _draw_cached_weights(sentence_count: int, samples: int) -> list[NDArray[np.uint8]]:
    """Draw batches of shape [sample, sentence] with a fixed seed. The comparisons of a report reuse them."""
    rng = np.random.default_rng(1)
    return [
        np.array([_draw_weights(rng, sentence_count) for _ in range(size)]) for size in _split_into_batches(samples)
    ]


def _split_into_batches(samples: int) -> list[int]:
    """Return batch sizes that sum to `samples`."""
    return [min(_BATCH_SIZE, samples - start) for start in range(0, samples, _BATCH_SIZE)]


def _sum_sentences(counts: NDArray[np.float64], weights: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Sum `counts` [..., sentence, group, 3] with `weights` [sample, sentence], giving [sample, ..., group, 3]."""
    return np.tensordot(weights, counts, (1, -3))


def _compute_f1_difference(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract the F1 of system 1 from that of system 0, for `totals` of shape [..., system, group, 3]."""
    f1 = compute_macro_f1(totals)
    return f1[..., 0] - f1[..., 1]


def _compute_interval(resampled: NDArray[np.float64]) -> tuple[float, float]:
    """Return the 95% percentile interval."""
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high
