"""The sequence of a training run. The user's input is validated before the encoder loads."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from headspan.errors import FileError, ModelError
from headspan.export import add_graphs
from headspan.models.catalog import is_on_hub, list_installed_models
from headspan.models.devices import choose_device, use_thread_count
from headspan.scoring import Parameters, load_parameters
from headspan.training.checkpoints import BestEpoch, RunDirectory, RunRecord, TrainingState, load_checkpoint
from headspan.training.dataset import Dataset
from headspan.training.display import Display
from headspan.training.distributed import Processes, join_process_group
from headspan.training.inheritance import inherit_settings
from headspan.training.memory import report_out_of_memory
from headspan.training.settings import MAY_CHANGE_ON_RESUME, Settings

if TYPE_CHECKING:
    from headspan.training.trainer import Trainer

logger = logging.getLogger(__name__)

_MAX_UNKNOWN_FRACTION = 0.05


def run_training(settings: Settings, *, resume: bool, overwrite: bool, console: Console | None) -> BestEpoch:
    """Train a model from the first step or from the last checkpoint. `headspan.training.train` has the details.

    Args:
        settings: The user's settings.
        resume: Continue the run in `settings.out`.
        overwrite: Replace the run in `settings.out`.
        console: The destination of progress messages, or None for standard error.

    Returns:
        The best epoch, with its dev scores.

    Raises:
        HeadspanError: If the run can't start or continue.
    """
    run_directory = RunDirectory(settings.out)
    if resume and (record := run_directory.read_record()):
        omitted = record.settings.keys() - settings.model_fields_set - MAY_CHANGE_ON_RESUME
        settings = Settings(
            **settings.model_dump(exclude_unset=True), **{name: record.settings[name] for name in omitted}
        )
    settings = inherit_settings(settings)
    parameters = load_parameters(settings.params, encoding=settings.encoding)
    if not settings.from_:
        _validate_encoder_name(settings.encoder, settings.encoder_revision)
    with join_process_group(settings.device) as processes:
        choose_device(settings.device)
        display = Display(settings, console if processes.is_main else Console(quiet=True, force_terminal=False))
        dataset = Dataset.read(settings, display)
        with run_directory.claim(resume=resume, overwrite=overwrite) if processes.is_main else nullcontext():
            if previous_run := run_directory.read_record() if resume else None:
                previous_run.check_same_run(settings, dataset.checksum)
            shared_settings = settings.model_dump(exclude=set(MAY_CHANGE_ON_RESUME - {"accumulate"}))
            processes.check_equal_values(
                shared_settings | {"their trees or heads": dataset.checksum, "the run that they resume": previous_run}
            )
            if previous_run and previous_run.result:
                display.print_message("This run has already finished.")
                best = previous_run.result
            else:
                display.show_dataset(dataset, parameters)
                with use_thread_count(settings.threads):
                    best = _train_model(settings, dataset, parameters, processes, display, resume=resume)
    if not best.epoch:
        display.print_message(
            f"No epoch was as good on dev as {settings.from_}, with dev F1 {best.f1:.2f}, so {run_directory.path} has "
            f"a copy of that model. The best epoch is in {run_directory.rejected}. More trees or a lower --encoder-lr "
            "and --lr may help, and --new-layers-only adds output layers without changing the others"
        )
        return best
    display.print_message(f"The model of epoch {best.epoch}, with dev F1 {best.f1:.2f}, is in {run_directory.path}")
    return best


def _train_model(
    settings: Settings,
    dataset: Dataset,
    parameters: Parameters,
    processes: Processes,
    display: Display,
    *,
    resume: bool,
) -> BestEpoch:
    from headspan.training.trainer import Trainer, TrainingLoop  # imports PyTorch, which takes seconds

    run_directory = RunDirectory(settings.out)
    previous_run = run_directory.read_record() if resume else None
    pinned_revision = (
        {"encoder_revision": previous_run.encoder_revision} if previous_run and previous_run.encoder_revision else {}
    )
    trainer = Trainer(settings.model_copy(update=pinned_revision), dataset, choose_device(settings.device), processes)
    precision = trainer.precision + " and int8" * trainer.uses_int8
    display.show_model(trainer.model, trainer.processes.size, precision, trainer.new_scorers)
    _warn_of_unknown_pieces(trainer)

    state, has_checkpoint = TrainingState(), resume and run_directory.checkpoint.exists()
    if has_checkpoint:
        with report_out_of_memory(settings, is_loading=True):
            state = load_checkpoint(run_directory.checkpoint, trainer.model.network, trainer.optimizer)
        display.print_message(f"Resuming after step {state.step:,} of {trainer.total_steps:,}")
    elif resume:
        display.print_message(f"There is no checkpoint in {run_directory.path}, so the run starts from its first step")

    revision = adapter.revision if (adapter := trainer.model.config.adapter) else None
    processes.check_equal_values({"their checkpoints": state.step, "the encoder's revision": revision})
    record = RunRecord(settings=settings.anchored(), data_checksum=dataset.checksum, encoder_revision=revision)
    if processes.is_main:
        if not has_checkpoint:
            run_directory.clear()
        run_directory.write_record(record)
    TrainingLoop(trainer, state, parameters, run_directory, display).run()
    if processes.is_main:
        run_directory.write_record(record.model_copy(update={"result": state.result}))
        run_directory.checkpoint.unlink(missing_ok=True)
        if adapter and state.result is state.best:
            try:
                add_graphs(run_directory.path, [example.words for example in dataset.examples])
            except ModelError as error:
                logger.warning("the model will need the torch extra to parse: %s", error)
    best = processes.broadcast_value(state.result)
    assert best is not None
    return best


def _validate_encoder_name(name: str, revision: str | None) -> None:
    """Reject a `name` that is an invalid path or a parser. A name on the hub is validated only when it is loaded."""
    path = Path(name)
    if (name.startswith(".") or path.is_absolute() or path.is_file()) and not path.is_dir():
        raise FileError(name, None, "no such directory; --encoder takes a directory or a name on the hub")
    if RunDirectory(path).record.exists() or name in list_installed_models() or is_on_hub(name):
        raise FileError(name, None, "this is a trained parser, for --from; --encoder takes a Hugging Face encoder")
    if revision and path.is_dir():
        raise FileError(name, None, "this is a directory, but --encoder-revision applies only to an encoder on the hub")


def _warn_of_unknown_pieces(trainer: "Trainer") -> None:
    unknown_fraction = (trainer.batches.pieces.ids == trainer.model.config.subwords.unknown).mean()
    if unknown_fraction > _MAX_UNKNOWN_FRACTION:
        logger.warning(
            "%.1f%% of the subwords are unknown to %s; choose an --encoder that covers this language and script",
            100 * unknown_fraction,
            trainer.settings.encoder,
        )
