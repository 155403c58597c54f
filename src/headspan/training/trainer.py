"""The training step, and the training loop with its dev evaluation, checkpoints and log."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from headspan.corpus import Corpus
from headspan.errors import ChartError, TrainingError
from headspan.files import make_directory
from headspan.models.devices import choose_precision, has_int8, limit_kernel_caches
from headspan.models.lora import train_in_int8
from headspan.parsing import Parser, evaluate, load
from headspan.parsing.ud_evaluation import score_ud
from headspan.scoring import Parameters
from headspan.training.batches import Batches
from headspan.training.checkpoints import BestEpoch, EpochStats, RunDirectory, TrainingState, save_checkpoint
from headspan.training.dataset import Dataset
from headspan.training.display import DevScores, Display
from headspan.training.distributed import SINGLE_PROCESS, Processes
from headspan.training.inheritance import is_adaptation, read_source_model
from headspan.training.initial_model import build_initial_model
from headspan.training.memory import report_out_of_memory
from headspan.training.objectives import BRACKET_LOSS, compute_losses
from headspan.training.optimizer import Optimizer
from headspan.training.settings import Settings
from headspan.trees import Tree
from headspan.trees.labels import EMPTY_TAG

_LOG_INTERVAL_STEPS = 50


class StepResult(NamedTuple):
    """The word count of a batch, and its `metrics` on the device: the gradient norm, then each weighted loss."""

    word_count: int
    metrics: torch.Tensor


class Trainer:
    """A model with its batches and its optimizer.

    Args:
        settings: The settings of the run.
        dataset: The training examples and the dev sets.
        device: The device to train on.
        processes: The processes that train this model together.

    Raises:
        TrainingError: The model does not fit in memory.
    """

    def __init__(
        self, settings: Settings, dataset: Dataset, device: torch.device, processes: Processes = SINGLE_PROCESS
    ) -> None:
        self.settings, self.dataset, self.processes = settings, dataset, processes
        with report_out_of_memory(settings, is_loading=True):
            self.model, self.new_scorers = build_initial_model(settings, dataset)
            self.model.network.to(device).train()
        self._frozen_weights = [
            weight.requires_grad_(False)
            for name, weight in self.model.network.named_parameters()
            if settings.new_layers_only and weight.requires_grad and name.partition(".")[0] not in self.new_scorers
        ]
        self.batches = Batches(
            dataset.examples, dataset.priors, self.model, batch_size=settings.batch_size, seed=settings.seed
        )
        self.plan_epoch = lru_cache(maxsize=1)(self.batches.plan_epoch)
        self.uses_prefetching = device.type != "cpu"  # on a CPU, the backward pass leaves no core idle
        self.total_steps = settings.epochs * self.batches.steps_per_epoch
        self.optimizer = Optimizer(self.model.network, settings, self.total_steps)
        processes.broadcast_weights([*self.optimizer.dense_weights, *self.optimizer.sparse_weights])
        names = [BRACKET_LOSS, *(layer.name for layer in dataset.layers.iterate_layers())]
        if settings.new_layers_only:
            layers = dataset.layers.iterate_layers()
            names = [layer.name for layer in layers if layer.define_scorers().keys() <= set(self.new_scorers)]
        self.loss_weights = {name: getattr(settings, f"{name}_weight", 1.0) for name in names}
        self.precision = choose_precision(settings.precision, device)
        self.model.precision = "fp32" if settings.precision == "fp32" else "auto"  # of the scores on dev
        self.uses_int8 = settings.precision == "auto" and settings.lora_rank > 0 and has_int8(device)
        if self.uses_int8:
            train_in_int8(self.model.network.encoder)
        if self.precision == "bf16" or self.uses_int8:
            limit_kernel_caches()

    def compute_gradients(self, sentences: Sequence[int], step: int) -> StepResult:
        """Add the clipped gradients of one batch to the weights, without waiting for the device.

        The batch is split into `settings.accumulate` micro-batches per process. Some are empty if the batch is small.

        Args:
            sentences: The indices of the batch's examples.
            step: The number of completed steps, which determines the dropout masks and the weight of fading priors.

        Returns:
            The word count and the metrics, summed over all processes. The caller must check that they are finite.
        """
        processes, optimizer = self.processes, self.optimizer
        word_count = int(self.batches.pieces.word_counts[list(sentences)].sum())
        losses = torch.zeros(len(self.loss_weights), device=self.model.network.device)
        micro_batches = self._split_batch(sentences)
        for index, micro_batch in micro_batches.items():
            # Each micro-batch is seeded, so a checkpoint needs no random generator state.
            torch.manual_seed(np.random.SeedSequence([self.settings.seed, step, index]).generate_state(1)[0])
            weighted_losses = self._compute_weighted_losses(micro_batch, step)
            if self.uses_prefetching and index == max(micro_batches):
                self._prefetch_step(step + 1)  # the backward pass releases the GIL
            if weighted_losses.requires_grad:  # with `new_layers_only`, a micro-batch may have no target
                (weighted_losses.sum() / word_count).backward()
            losses += weighted_losses.detach()
        losses = processes.all_reduce_gradients(losses, optimizer.dense_weights, optimizer.sparse_weights)
        return StepResult(word_count, torch.cat([optimizer.clip_gradients()[None], losses]))

    def score_dev(self, parameters: Parameters, parser: Parser | None = None) -> DevScores:
        """Parse and score the dev sets. This leaves the network in evaluation mode.

        Args:
            parameters: The bracket scoring parameters.
            parser: The parser to score. The default has the model under training.

        Returns:
            The scores of the trees, and of the dependencies if there are any.
        """
        self.model.network.eval()
        parser, dataset = parser or Parser(self.model, threads=self.settings.threads), self.dataset
        traced = [sentence.traces.brackets for sentence in dataset.dev if sentence.traces]
        has_traces = parser.finds_traces and len(traced) == len(dataset.dev) and f"({EMPTY_TAG} " in "".join(traced)
        gold = Corpus.from_trees(map(Tree.from_string, traced)) if has_traces else dataset.dev
        trees = evaluate(
            parser, gold, parameters, keep_function_tags=self.settings.keep_function_tags, traces=has_traces
        )
        return DevScores(trees, score_ud(parser, dataset.dev_deps) if dataset.dev_deps and parser.finds_ud else None)

    def save_model(self, directory: Path) -> None:
        """Save the model in `directory`, with the weights that only this run has frozen."""
        for weight in self._frozen_weights:
            weight.requires_grad_(True)
        self.model.save(make_directory(directory))
        for weight in self._frozen_weights:
            weight.requires_grad_(False)

    def _split_batch(self, sentences: Sequence[int]) -> dict[int, Sequence[int]]:
        """Return this process's nonempty micro-batches, by their index among those of all processes."""
        count = self.processes.size * self.settings.accumulate
        indices = range(self.processes.rank, min(count, len(sentences)), self.processes.size)
        return {index: sentences[index::count] for index in indices}

    def _prefetch_step(self, step: int) -> None:
        epoch, index = divmod(step, self.batches.steps_per_epoch)
        micro_batches = self._split_batch(self.plan_epoch(epoch)[index])
        self.batches.prefetch(list(micro_batches.values()), self._get_prior_scale(step))

    def _get_prior_scale(self, step: int) -> float:
        fade = self.settings.prior_fade
        return max(0.0, 1 - step / (fade * self.total_steps)) if fade else 1.0

    def _compute_weighted_losses(self, sentences: Sequence[int], step: int) -> torch.Tensor:
        """Run the forward pass on one micro-batch, and return its weighted losses, [loss]."""
        network, batch = self.model.network, self.batches.build_batch(sentences, self._get_prior_scale(step))
        if BRACKET_LOSS not in self.loss_weights:
            targets = {name: rows for name, rows in batch.targets.items() if name in self.loss_weights}
            batch = replace(batch, forests=None, targets=targets)
        if not network.training:
            network.train()
        with torch.autocast(network.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            losses = compute_losses(self.model, batch, self.settings.samples)
        zero = torch.zeros((), device=network.device)
        return torch.stack([weight * losses.get(name, zero) for name, weight in self.loss_weights.items()])


class TrainingLoop:
    """The training loop from `state` to the last step. Only the main process evaluates, saves and logs."""

    def __init__(
        self,
        trainer: Trainer,
        state: TrainingState,
        parameters: Parameters,
        run_directory: RunDirectory,
        display: Display,
    ) -> None:
        self._trainer, self._state, self._run_directory, self._display = trainer, state, run_directory, display
        self._parameters, self._is_main = parameters, trainer.processes.is_main
        self._unread_results: list[StepResult] = []
        self._unread_seconds = 0.0
        self._next_checkpoint_time = 0.0  # immediately, so that a saved model always has a checkpoint

    def run(self) -> None:
        """Run the remaining steps, and update `state` in place.

        Raises:
            TrainingError: A loss or a weight is not finite, or memory has run out.
        """
        state, trainer, per_epoch = self._state, self._trainer, self._trainer.batches.steps_per_epoch
        if self._is_main and trainer.settings.from_ and state.step == 0:
            self._score_source(trainer.settings.from_)
        try:
            with (
                self._display.show_progress(state.step, trainer.total_steps),
                report_out_of_memory(trainer.settings, is_loading=False),
            ):
                for epoch in range(state.step // per_epoch, trainer.settings.epochs):
                    for sentences in trainer.plan_epoch(epoch)[state.step % per_epoch :]:
                        self._run_step(sentences, epoch + 1)
                    self._read_results()
                    if self._is_main:
                        self._end_epoch(epoch + 1)
        except (ChartError, FloatingPointError) as error:
            checkpoint_note = "; the last good checkpoint is kept" if self._run_directory.checkpoint.exists() else ""
            raise TrainingError(
                f"the loss became NaN or infinite after {state.step:,} steps, so training stopped{checkpoint_note}. "
                "A new run with a lower --encoder-lr or --lr, or with --precision fp32, may help"
            ) from error
        except KeyboardInterrupt:
            self._display.print_message("Stopped. To go on from the last checkpoint, add --resume to the same command")
            raise

    def _score_source(self, model: str) -> None:
        """Score the source model as it parses for its users, or the initial model if that is of another kind."""
        settings, (directory, config) = self._trainer.settings, read_source_model(model)
        source = load(directory, threads=settings.threads) if is_adaptation(settings, config) else None
        if not settings.new_layers_only:
            dev = self._trainer.score_dev(self._parameters, source)
            self._state.source = dev.to_epoch(0) if source else None
            self._display.show_note("Before training", str(dev))

    def _run_step(self, sentences: list[int], epoch: int) -> None:
        state, trainer = self._state, self._trainer
        started = time.perf_counter()
        result = trainer.compute_gradients(sentences, state.step)

        # The checkpoint is saved before the update, when the weights are known to give a finite loss.
        if self._is_main and time.monotonic() >= self._next_checkpoint_time and not trainer.settings.skip_checkpoints:
            self._read_results()
            if not result.metrics.isfinite().all():
                raise FloatingPointError
            save_checkpoint(self._run_directory.checkpoint, trainer.model.network, trainer.optimizer, state)
            self._next_checkpoint_time = time.monotonic() + trainer.settings.checkpoint_seconds

        trainer.optimizer.step(state.step)
        state.step += 1
        self._unread_results.append(result)
        self._unread_seconds += time.perf_counter() - started
        is_logged = state.step % _LOG_INTERVAL_STEPS == 0
        if is_logged or result.metrics.is_cpu or not state.tally.words:
            self._read_results()
        self._display.show_step(epoch, state.step, state.tally.compute_metrics())
        if self._is_main and is_logged:
            self._append_log_record(event="step", epoch=epoch, step=state.step, **state.tally.compute_metrics())

    def _read_results(self) -> None:
        """Wait for the device, and add the unread steps to the epoch's statistics.

        If a loss or a gradient norm is not finite, set `state.step` to that step and raise `FloatingPointError`.
        """
        if not (results := self._unread_results):
            return
        started = time.perf_counter()
        rows = torch.stack([result.metrics for result in results]).tolist()
        seconds_per_step = (self._unread_seconds + time.perf_counter() - started) / len(results)
        self._unread_results, self._unread_seconds = [], 0.0
        for index, (result, (norm, *losses)) in enumerate(zip(results, rows, strict=True)):
            if not math.isfinite(norm + sum(losses)):
                self._state.step -= len(results) - index
                raise FloatingPointError
            named_losses = dict(zip(self._trainer.loss_weights, losses, strict=True))
            self._state.tally.add_step(result.word_count, seconds_per_step, named_losses)

    def _end_epoch(self, epoch: int) -> None:
        """Evaluate on dev, save the model if it is the best so far, and log the epoch."""
        state, model = self._state, self._trainer.model
        if not all(weight.isfinite().all() for weight in model.network.parameters() if weight.requires_grad):
            raise FloatingPointError  # no loss has checked the epoch's last update
        dev = self._trainer.score_dev(self._parameters)
        is_best = self._save_if_best(dev.to_epoch(epoch))

        metrics = state.tally.compute_metrics()
        self._append_log_record(event="epoch", epoch=epoch, step=state.step, **metrics, **dev.to_dict(), best=is_best)
        self._run_directory.plot_learning_curve(state.log)
        self._display.show_epoch(epoch, metrics, dev, is_best)
        state.tally = EpochStats()
        self._next_checkpoint_time = 0.0

    def _save_if_best(self, result: BestEpoch) -> bool:
        """Save the model if no trained one has been better. Return whether it is now the run's result."""
        state, run_directory = self._state, self._run_directory
        is_accepted, was_accepted = (
            epoch is not None and epoch.is_at_least(state.source) for epoch in (result, state.best)
        )
        if not (result.is_at_least(state.best) if is_accepted == was_accepted else is_accepted):
            return False
        state.best = result
        if is_accepted:
            self._trainer.save_model(run_directory.path)
            run_directory.remove_rejected()
        else:
            self._trainer.save_model(run_directory.rejected)
            run_directory.copy_model(*read_source_model(str(self._trainer.settings.from_)))
        return is_accepted

    def _append_log_record(self, **metrics: Any) -> None:
        self._state.log.append(metrics)
        self._run_directory.write_log(self._state.log)
