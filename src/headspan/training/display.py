"""The console output of a training run."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.console import Console

from headspan.reports.progress import ProgressLine
from headspan.scoring import Parameters, Score
from headspan.scoring.dependencies import DependencyScore
from headspan.training.checkpoints import BestEpoch
from headspan.training.dataset import Dataset
from headspan.training.settings import Settings

if TYPE_CHECKING:
    from headspan.models.torch_model import TorchModel


class DevScores(NamedTuple):
    """The scores of one epoch on the dev trees, and on the dev dependencies if there are any."""

    trees: Score
    ud: DependencyScore | None

    def __str__(self) -> str:
        metrics = {"LAS": self.ud.las, "lemmas": self.ud.lemma, "features": self.ud.feats} if self.ud else {}
        metrics["traces"] = self.trees.traces.antecedent if self.trees.traces else None
        others = "".join(f"  {title} {metric.f1:.2f}" for title, metric in metrics.items() if metric)
        return f"dev F1 {self.trees.all.f1:.2f}  tags {self.trees.all.tag_accuracy:.2f}{others}"

    def to_epoch(self, epoch: int) -> BestEpoch:
        """Return the scores by which the model of `epoch` is compared with the others."""
        ud = {name: metric.f1 for name in ("las", "lemma", "feats") if (metric := getattr(self.ud, name, None))}
        traces = self.trees.traces
        return BestEpoch(
            epoch=epoch, f1=self.trees.all.f1, antecedent_f1=traces.antecedent.f1 if traces else None, **ud
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the scores under their keys in the log."""
        return {"dev": self.trees.to_dict(), **({"dev_deps": self.ud.to_dict()} if self.ud else {})}


class Display(ProgressLine):
    """The notes, progress bar and epoch lines of a training run."""

    def __init__(self, settings: Settings, console: Console | None) -> None:
        super().__init__(console)
        self._settings = settings
        self._first_step = self._total_steps = 0

    def show_note(self, title: str, line: str) -> None:
        """Print `line` with `title` in a column before it."""
        self.print_message(f"{title:<18}{line}")

    def show_dataset(self, dataset: Dataset, parameters: Parameters) -> None:
        """Print the notes of `dataset`, and which words the scoring `parameters` ignore."""
        settings = self._settings
        for note in dataset.notes:
            self.show_note(*note)
        if dataset.layers.functions:
            (tags,) = dataset.layers.functions.get_vocabularies().values()
            self.show_note("Function tags", f"{' '.join(tags)}  (--function-weight)")
        self.show_note("Punctuation tags", f"{' '.join(dataset.punctuation.tags) or 'none'}  (--punctuation-tags)")
        self.show_note("Raw text", f"{dataset.tokenizer or 'none fits, so the model will need tokens'}  (--language)")
        deleted = " ".join(tag for tag in dataset.layers.tags.tags if tag in parameters.deleted_labels)
        scoring_note = f"words tagged {deleted} don't count" if deleted else "every word counts, punctuation too"
        self.show_note("Dev scoring", f"{parameters.name}: {scoring_note}  (--params)")
        if settings.from_:
            heads_note = ", whose heads guide the new ones  (--heads, --head-bonus)" * (
                settings.heads == settings.from_
            )
            self.show_note("Continuing from", f"{settings.from_}{heads_note}")

    def show_model(self, model: "TorchModel", processes: int, precision: str, new_scorers: list[str]) -> None:
        """Print the model's summary, its device and `precision`, the count of `processes`, and the `new_scorers`."""
        config, device = model.config, model.network.device
        location = f"{device}" if processes == 1 else f"{device.type} in {processes} processes,"
        self.show_note("Model", f"{config.summary}, over {self._settings.encoder}, on {location} in {precision}")
        if config.adapter:
            self.show_note(
                "Adapter", f"rank {config.adapter.rank}, for the encoder's revision {config.adapter.revision}"
            )
        if new_scorers:
            self.show_note("New scorers", " ".join(new_scorers))

    def show_progress(self, first_step: int, total_steps: int) -> AbstractContextManager[None]:
        """Return a context that shows a progress bar from `first_step` to `total_steps`."""
        self._first_step, self._total_steps = first_step, total_steps
        return self.show_bar(total_steps, first_step)

    def show_step(self, epoch: int, step: int, metrics: dict[str, float]) -> None:
        """Update the progress bar after `step` steps, with the `metrics` of the current `epoch`."""
        status = (
            f"loss {metrics['loss']:.3f}  {metrics['words_per_second']:,.0f} words/s  {self._format_time_left(step)}"
        )
        self.update(step, f"{self._format_title(epoch)}  step {step:,}/{self._total_steps:,}  {status}")

    def show_epoch(self, epoch: int, metrics: dict[str, float], dev: DevScores, is_best: bool) -> None:
        """Print the loss in `metrics` and the `dev` scores of a finished `epoch`."""
        time_left = self._format_time_left(self._total_steps * epoch // self._settings.epochs)
        self.print_message(
            f"{self._format_title(epoch)}  loss {metrics['loss']:.3f}  {dev}  {time_left}{'  best so far' * is_best}"
        )

    def _format_title(self, epoch: int) -> str:
        return f"Epoch {epoch}/{self._settings.epochs}"

    def _format_time_left(self, step: int) -> str:
        return self.format_time_remaining(step - self._first_step, self._total_steps - step)
