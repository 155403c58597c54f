"""The errors of a training run that has run out of memory, each naming the options that help."""

from collections.abc import Iterator
from contextlib import contextmanager

from headspan.errors import TrainingError
from headspan.models.devices import is_out_of_memory
from headspan.training.settings import Settings


@contextmanager
def report_out_of_memory(settings: Settings, *, is_loading: bool) -> Iterator[None]:
    """Convert a failed allocation, even one that a loader has reported as a corrupt file.

    Args:
        settings: The settings of the run.
        is_loading: Whether the block loads weights or optimizer state, whose size does not depend on the batch.

    Raises:
        TrainingError: The block ran out of memory.
    """
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        model_options = "a smaller --encoder" if settings.lora_rank else "--lora-rank 16 or a smaller --encoder"
        if is_loading:
            message = (
                "out of memory while loading the weights and the optimizer state; no file was changed. "
                f"Free memory or choose another --device, or start a new run with {model_options}"
            )
        else:
            message = (
                f"out of memory in training with --batch-size {settings.batch_size} and --accumulate "
                f"{settings.accumulate}. Add --resume --accumulate {2 * settings.accumulate} to continue with "
                f"micro-batches of half the size, or start a new run with a lower --max-words, {model_options}"
            )
        raise TrainingError(message) from error
