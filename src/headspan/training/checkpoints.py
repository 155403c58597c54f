"""The files that a run stores beside its model: the run record, the log and the checkpoint.

A checkpoint is one safetensors file with the trained weights, the optimizer's moments, and the training state in its
header. The field names of the pydantic models here are keys in those files.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from headspan.errors import FileError, TrainingError, format_validation_error, summarize_exception
from headspan.files import (
    PathName,
    check_output_directory,
    lock_directory,
    make_directory,
    read_versioned_json,
    write_text,
)
from headspan.migrations import migrate_run_record, migrate_weight_names
from headspan.models.config import RUN_FILE, WEIGHTS_FILE, ModelConfig, replace_model_atomically, write_config
from headspan.models.weights import save_weights
from headspan.reports import plot_curves
from headspan.training.settings import MAY_CHANGE_ON_RESUME, Settings, get_default_settings

if TYPE_CHECKING:
    from torch import Tensor

    from headspan.models.network import Network
    from headspan.training.optimizer import Optimizer

FORMAT_VERSION = 3
"""The version of both `run.json` and the checkpoint."""


class BestEpoch(BaseModel, frozen=True):
    """The epoch with the best dev score, counted from 1, and its scores. Epoch 0 is the source model of `--from`.

    A score is None if the dev data or the model lacks that annotation.
    """

    epoch: int
    f1: float
    las: float | None = None
    lemma: float | None = None
    feats: float | None = None
    antecedent_f1: float | None = None

    def is_at_least(self, other: "BestEpoch | None") -> bool:
        """Return whether the sum of the scores that both have is at least that of `other`, or `other` is None."""
        if other is None:
            return True
        scores, other_scores = (epoch.model_dump(exclude={"epoch"}, exclude_none=True) for epoch in (self, other))
        return bool(sum(score - other_scores[name] for name, score in scores.items() if name in other_scores) >= 0)


class EpochStats(BaseModel):
    """Running totals over the completed steps of the current epoch."""

    words: int = 0
    seconds: float = 0.0
    losses: dict[str, float] = {}

    def add_step(self, words: int, seconds: float, losses: dict[str, float]) -> None:
        """Accumulate one step.

        Args:
            words: The number of words in the batch.
            seconds: The duration of the step.
            losses: The summed loss of each layer, by name.
        """
        self.words += words
        self.seconds += seconds
        self.losses = {name: self.losses.get(name, 0.0) + loss for name, loss in losses.items()}

    def compute_metrics(self) -> dict[str, float]:
        """Return the metrics for the log: the losses per word, the duration and the throughput."""
        losses = {f"{name}_loss": loss / self.words for name, loss in self.losses.items()}
        speed = {"seconds": self.seconds, "words_per_second": self.words / self.seconds}
        return {"loss": sum(losses.values()), **losses, **speed}


class TrainingState(BaseModel):
    """The progress of a run. Resuming needs only this, the weights and the optimizer's moments.

    Attributes:
        step: The number of completed steps.
        tally: The totals of the current epoch. Released checkpoints use this key, and an unknown key is ignored.
        best: The best trained epoch so far.
        source: The scores of the source model, if the run's result must be at least as good.
        log: The records of `log.jsonl`.
    """

    step: int = 0
    tally: EpochStats = EpochStats()
    best: BestEpoch | None = None
    source: BestEpoch | None = None
    log: list[dict[str, Any]] = []

    @property
    def result(self) -> BestEpoch | None:
        """The model that is in the run's directory: `best`, unless `source` is better."""
        return self.best if self.best and self.best.is_at_least(self.source) else self.source


class RunRecord(BaseModel, frozen=True):
    """The content of `run.json`. `encoder_revision` is set for an adapter, and `result` once the run has finished."""

    format_version: int = FORMAT_VERSION
    settings: dict[str, Any]
    data_checksum: str
    encoder_revision: str | None = None
    result: BestEpoch | None = None

    def check_same_run(self, settings: Settings, data_checksum: str) -> None:
        """Verify that a run can resume with the current settings and data.

        Args:
            settings: The current settings.
            data_checksum: The checksum of the current data.

        Raises:
            TrainingError: If the data differs, or a setting that is not in `MAY_CHANGE_ON_RESUME`.
        """
        current, run = settings.anchored(), f"the run in {settings.out}"
        for name, expected in Settings(**self.settings).anchored().items():
            if name not in MAY_CHANGE_ON_RESUME and (actual := current[name]) != expected:
                raise TrainingError(f"{run} has {name} = {expected!r}, so it can't resume with {actual!r}")
        if data_checksum != self.data_checksum:
            raise TrainingError(
                f"{run} began with other trees or heads: the data checksum is {data_checksum[:12]}, "
                f"expected {self.data_checksum[:12]}; restore the data, or start again with --overwrite"
            )


class RunDirectory:
    """A run's output directory, with the paths of its record, checkpoint, log and learning curve."""

    def __init__(self, path: PathName) -> None:
        self.path = Path(path)
        self.record = self.path / RUN_FILE
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.log = self.path / "log.jsonl"
        self.rejected = self.path / "best-epoch"  # the best trained model, while the source model is better
        self.curve = self.path / "learning-curve.png"

    def read_record(self) -> RunRecord | None:
        """Read `run.json`.

        Returns:
            The record, with defaults for the settings that it lacks, or None if there is no file.

        Raises:
            FileError: If the file is corrupt, or has a later format.
        """
        if not self.record.exists():
            return None
        try:
            record = RunRecord.model_validate(migrate_run_record(read_versioned_json(self.record, FORMAT_VERSION)))
        except ValidationError as error:
            raise FileError(self.record, None, f"the file is corrupt: {format_validation_error(error)}") from None
        return record.model_copy(update={"settings": get_default_settings() | record.settings})

    def write_record(self, record: RunRecord) -> None:
        """Write `record` to `run.json` atomically."""
        write_text(self.record, record.model_dump_json(indent=1) + "\n")

    @contextmanager
    def claim(self, *, resume: bool, overwrite: bool) -> Iterator[None]:
        """Create the directory, and lock it against other processes until the context exits.

        Args:
            resume: Accept an existing run, to continue it.
            overwrite: Accept an existing run, to replace it.

        Raises:
            HeadspanError: If the directory is locked, has unrelated files, or has a run that the arguments don't allow.
        """
        if resume and overwrite:
            raise TrainingError("--resume and --overwrite exclude each other")
        check_output_directory(
            make_directory(self.path), "training run", RUN_FILE, overwrite=True
        )  # before .lock exists
        with lock_directory(self.path, TrainingError(f"{self.path} is in use: another process is training in it")):
            hint = "--resume continues it, and --overwrite replaces it"
            check_output_directory(self.path, "training run", RUN_FILE, overwrite=resume or overwrite, hint=hint)
            record = self.read_record()
            has_model = (self.path / WEIGHTS_FILE).exists()
            if resume and record and not record.result and has_model and not self.checkpoint.exists():
                raise TrainingError(f"{self.checkpoint} is missing; --overwrite starts again, and replaces the model")
            yield

    def clear(self) -> None:
        """Delete the previous run's checkpoint, log and learning curve. Its model stays until the new run saves one."""
        for file in (self.checkpoint, self.log, self.curve):
            file.unlink(missing_ok=True)
        self.remove_rejected()

    def remove_rejected(self) -> None:
        """Delete the trained model that was worse than the source model, if there is one."""
        shutil.rmtree(self.rejected, ignore_errors=True)

    def copy_model(self, directory: Path, config: ModelConfig) -> None:
        """Replace the run's model by the files of the one in `directory`, which has `config`."""
        with replace_model_atomically(self.path) as staging_directory:
            for name in config.files:
                shutil.copyfile(directory / name, staging_directory / name)
            write_config(staging_directory, config)

    def write_log(self, records: list[dict[str, Any]]) -> None:
        """Replace `log.jsonl` with `records`, one per line."""
        write_text(self.log, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))

    def plot_learning_curve(self, records: list[dict[str, Any]]) -> None:
        """Plot the training loss and the dev F1 of each epoch in the log's `records`."""
        epochs = [record for record in records if record["event"] == "epoch"]
        curves = {
            "Training loss per word": [(record["epoch"], record["loss"]) for record in epochs],
            "Dev F1": [(record["epoch"], record["dev"]["f1"]) for record in epochs],
        }
        plot_curves(self.curve, "Epoch", curves)


def save_checkpoint(file: Path, network: "Network", optimizer: "Optimizer", state: TrainingState) -> None:
    """Write a checkpoint atomically.

    Args:
        file: The path of the checkpoint.
        network: The network. A frozen encoder's weights are not stored.
        optimizer: The optimizer.
        state: The progress of the run.

    Raises:
        FileError: If the file can't be written.
    """
    from headspan.models.storage import get_trained_weights

    parts = {"network": get_trained_weights(network), "optimizer": optimizer.state_dict()}
    arrays = {
        f"{part}/{name}": tensor.numpy(force=True)
        for part, tensors in parts.items()
        for name, tensor in tensors.items()
    }
    save_weights(arrays, file, {"format_version": str(FORMAT_VERSION), "state": state.model_dump_json()})


def load_checkpoint(file: Path, network: "Network", optimizer: "Optimizer") -> TrainingState:
    """Restore a network and an optimizer in place.

    Args:
        file: The path of the checkpoint.
        network: A network with the architecture of the stored one.
        optimizer: The optimizer of `network`.

    Returns:
        The progress of the run.

    Raises:
        TrainingError: If the file is corrupt, has a later format, or does not match `network`.
    """
    from headspan.models.storage import load_trained_weights

    try:
        with safe_open(file, "pt") as checkpoint:
            header = checkpoint.metadata() or {}
            if (version := int(header["format_version"])) > FORMAT_VERSION:
                raise TrainingError(f"{file} has format {version}, expected at most {FORMAT_VERSION}: upgrade headspan")
            tensors = migrate_weight_names({key: checkpoint.get_tensor(key) for key in checkpoint.keys()})  # noqa: SIM118

            def pop_tensors(prefix: str) -> "dict[str, Tensor]":
                return {key.removeprefix(prefix): tensors.pop(key) for key in list(tensors) if key.startswith(prefix)}

            load_trained_weights(network, pop_tensors("network/"))
            optimizer.load_state_dict(pop_tensors("optimizer/"))
            return TrainingState.model_validate_json(header["state"])
    except (SafetensorError, OSError, KeyError, ValueError, RuntimeError) as error:
        raise TrainingError(
            f"{file} is corrupt, or was made with another encoder: {summarize_exception(error)}"
        ) from error
