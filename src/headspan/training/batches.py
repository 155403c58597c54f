"""Collation of examples into batches: the encoder's input, the gold forests, and each layer's targets."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from headspan.binarization import Mask
from headspan.binarization.priors import Prior, compute_prior_scores
from headspan.crf.transfers import copy_to_device
from headspan.layers.base import Rows
from headspan.models.subwords import EncoderInput, group_by_size
from headspan.models.torch_model import TorchModel
from headspan.trees import AnySentence

_MAX_CACHE_BYTES = 2**29  # about 100,000 sentences; the arrays of the rest are recomputed in each epoch


class Forests(NamedTuple):
    """The gold forests of a batch. `sentences` has the batch index of each sentence that has a gold tree."""

    sentences: list[int]
    lengths: list[int]
    possible_arcs: Tensor  # [forest, head, dependent]: the arcs that any tree may use
    spans: Tensor  # [forest, start, end]: the spans that the gold forest may use
    arcs: Tensor  # [forest, head, dependent]: the priors' addition to the gold forest's arc scores
    span_rows: Rows  # (forest, start, end) of each true cell of `spans`, on the host


@dataclass(frozen=True)
class Batch:
    """The sentences of one micro-batch. `targets` has the rows of each annotated layer, by the layer's name."""

    input: EncoderInput
    lengths: list[int]
    forests: Forests | None
    targets: dict[str, Rows]


class _SentenceArrays(NamedTuple):
    """One sentence's part of a `Batch`."""

    forest: tuple[Mask, NDArray[np.float32]] | None
    targets: dict[str, NDArray[np.int32]]


class _HostForests(NamedTuple):
    """The fields of `Forests`, before its three `tables` are copied to the device."""

    sentences: list[int]
    lengths: list[int]
    tables: tuple[Mask, Mask, NDArray[np.float32]]
    span_rows: Rows


class Batches:
    """The batches of all epochs. They depend only on the seed, so a resumed run gets the same ones.

    Args:
        examples: The training sentences.
        priors: The priors on the arcs of a gold forest.
        model: The model, for its tokenizer, layers and device.
        batch_size: The maximum number of subwords in a batch, padding included.
        seed: The seed of the batch order.
    """

    def __init__(
        self, examples: Sequence[AnySentence], priors: Sequence[Prior], model: TorchModel, *, batch_size: int, seed: int
    ) -> None:
        self._examples, self._priors, self._model = examples, priors, model
        self._batch_size, self._seed = batch_size, seed
        self._executor = ThreadPoolExecutor(1, "headspan-prefetch")  # starts its thread on first use
        self._prefetched: dict[tuple[tuple[int, ...], float], Future[tuple[Batch, _HostForests | None]]] = {}
        self.pieces = model.subwords.split_sentences([example.words for example in examples])
        self._sizes = self.pieces.row_sizes.tolist()
        self._cache = list(self._generate_cached_arrays())
        self.steps_per_epoch = len(self.plan_epoch(0))

    def plan_epoch(self, epoch: int) -> list[list[int]]:
        """Group the examples by length, breaking ties at random, and shuffle the groups.

        Args:
            epoch: The epoch, counted from 0.

        Returns:
            The example indices of each batch.
        """
        random = np.random.default_rng([self._seed, epoch])
        order = sorted(random.permutation(len(self._sizes)).tolist(), key=self._sizes.__getitem__)
        batches = group_by_size(self._sizes, order, self._batch_size)
        return [batches[index] for index in random.permutation(len(batches))]

    def prefetch(self, batches: Sequence[Sequence[int]], prior_scale: float) -> None:
        """Start collating batches in a background thread, for later calls of `build` with the same arguments.

        Batches from an earlier call that have not been built are discarded.

        Args:
            batches: The example indices of each batch.
            prior_scale: As for `build`.
        """
        keys = [(tuple(indices), prior_scale) for indices in batches]
        self._prefetched = {key: self._executor.submit(self._collate_batch, *key) for key in keys}

    def build_batch(self, indices: Sequence[int], prior_scale: float = 1.0) -> Batch:
        """Collate a batch, without waiting for the device.

        Args:
            indices: The indices of its examples.
            prior_scale: The factor for the weights of all priors that are not hard.

        Returns:
            The batch, with its forests on the model's device.
        """
        future = self._prefetched.pop((tuple(indices), prior_scale), None)
        batch, forests = future.result() if future else self._collate_batch(indices, prior_scale)
        if forests is None:
            return batch
        arc_mask, span_mask, priors = (copy_to_device(table, self._model.network.device) for table in forests.tables)
        return replace(
            batch, forests=Forests(forests.sentences, forests.lengths, arc_mask, span_mask, priors, forests.span_rows)
        )

    def _collate_batch(self, indices: Sequence[int], prior_scale: float) -> tuple[Batch, _HostForests | None]:
        """Return the batch without its forests, and the forests on the host. This makes no PyTorch call."""
        pieces, cache = self.pieces[np.array(indices)], self._cache
        arrays = [
            cache[index] if index < len(cache) else self._compute_arrays(self._examples[index]) for index in indices
        ]
        targets = {}
        for layer in self._model.config.layers.iterate_layers():
            if parts := {
                batch_index: sentence_arrays.targets[layer.name]
                for batch_index, sentence_arrays in enumerate(arrays)
                if layer.name in sentence_arrays.targets
            }:
                batch_indices = np.repeat(list(parts), list(map(len, parts.values())))
                targets[layer.name] = np.column_stack([batch_indices, np.concatenate(list(parts.values()))])
        forests = self._collate_forests([self._examples[index].words for index in indices], arrays, prior_scale)
        return Batch(self._model.subwords.collate_batch(pieces), pieces.word_counts.tolist(), None, targets), forests

    def _collate_forests(
        self, sentences: list[tuple[str, ...]], arrays: list[_SentenceArrays], prior_scale: float
    ) -> _HostForests | None:
        charts = {index: forest for index, (forest, _) in enumerate(arrays) if forest}
        if not charts:
            return None
        possible = self._model.config.compute_allowed_arcs([sentences[batch_index] for batch_index in charts])
        spans, arcs = np.zeros_like(possible), np.zeros(possible.shape, np.float32)
        for row, chart in enumerate(charts.values()):
            cells = np.s_[row, : len(chart[0]), : len(chart[0])]
            spans[cells], arcs[cells] = chart
        arcs[np.isfinite(arcs)] *= prior_scale
        lengths = [len(sentences[batch_index]) for batch_index in charts]
        return _HostForests(list(charts), lengths, (possible, spans, arcs), np.argwhere(spans))

    def _generate_cached_arrays(self) -> Iterator[_SentenceArrays]:
        """Yield the arrays of the first examples, up to `_MAX_CACHE_BYTES`. Computing them takes as long as a GPU step.

        They are allocated before the first step. Interleaved with a step's tensors, they would fragment the heap.
        """
        byte_count = 0
        for arrays in map(self._compute_arrays, self._examples):
            byte_count += sum(array.nbytes for array in (*(arrays.forest or ()), *arrays.targets.values()))
            if byte_count > _MAX_CACHE_BYTES:
                return
            yield arrays

    def _compute_arrays(self, example: AnySentence) -> _SentenceArrays:
        layers = self._model.config.layers.iterate_layers()
        targets = {layer.name: np.array(rows, np.int32) for layer in layers if (rows := layer.build_targets(example))}
        gold = example.forest
        forest = (gold.spans(), compute_prior_scores(gold, self._priors).astype(np.float32)) if gold else None
        return _SentenceArrays(forest, targets)
