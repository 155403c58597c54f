"""Training a parser or a head selector on a treebank."""

from typing import TYPE_CHECKING

from headspan.errors import require_torch
from headspan.export import export
from headspan.training.head_selector import train_selector
from headspan.training.settings import Settings, read_settings

if TYPE_CHECKING:
    from rich.console import Console

    from headspan.training.checkpoints import BestEpoch

__all__ = ["Settings", "export", "read_settings", "train", "train_selector"]


def train(
    settings: Settings, *, resume: bool = False, overwrite: bool = False, console: "Console | None" = None
) -> "BestEpoch":
    """Train a parser, and store the model with the best dev score in `settings.out`.

    Args:
        settings: The data, the model and the hyperparameters. `settings.out` must be empty unless `resume` or
            `overwrite` is set.
        resume: Continue the run in `settings.out` from its last checkpoint. Omitted settings are the run's.
        overwrite: Replace the run in `settings.out`.
        console: The destination of progress messages. The default is standard error.

    Returns:
        The best epoch, with its dev scores. It is 0 if none was as good as `settings.from_`, which is then stored.

    Raises:
        HeadspanError: If PyTorch is missing, the settings or the data are invalid, the output directory is in use, or
            the loss is not finite.
    """
    require_torch("training", "matplotlib")
    from headspan.training.run import run_training

    return run_training(settings, resume=resume, overwrite=overwrite, console=console)
