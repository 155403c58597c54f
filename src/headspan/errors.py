"""The exceptions that headspan raises. Each message can be shown to a user unchanged."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

_MAX_REASON_LENGTH = 300
_MAX_LISTED_CHOICES = 40


class HeadspanError(Exception):
    """The base class of all errors caused by invalid input, invalid settings or a corrupt model."""

    def list_lines(self) -> list[str]:
        """Return the lines to show. A line break within one comes from the user's input, and is to be escaped."""
        return [str(self)]


class FileError(HeadspanError):
    """A file can't be read or written, or its content is invalid. `line` is 1-based, or None if unknown."""

    def __init__(self, file: object, line: int | None, reason: str) -> None:
        super().__init__(str(file), line, reason)
        self.file, self.line, self.reason = str(file), line, reason

    def __str__(self) -> str:
        return f"{format_location(self.file, self.line)}: {self.reason}"


class UsageError(HeadspanError, ValueError):
    """An argument or setting is invalid."""


class ChartError(HeadspanError, ValueError):
    """Scores define no distribution over trees: a score is NaN or infinite, or every tree is masked."""


class ModelError(HeadspanError):
    """A model or encoder can't be loaded."""


class TrainingError(HeadspanError):
    """A training run can't start or continue."""


class ClusterError(HeadspanError):
    """A cluster is unreachable, or its workers can't run the job."""


def format_location(file: str, line: int | None) -> str:
    """Format a file location for a message.

    Args:
        file: The name of the file.
        line: The 1-based line number, or None.

    Returns:
        `FILE, line N`, or only the file's name.
    """
    name = file.encode("utf-8", "backslashreplace").decode()  # surrogate escapes in a name can't be logged
    return name if line is None else f"{name}, line {line}"


def summarize_exception(error: BaseException) -> str:
    """Summarize an exception from another library.

    Args:
        error: The exception.

    Returns:
        Its `strerror`, or its message truncated to one line.
    """
    return getattr(error, "strerror", None) or " ".join(str(error).split())[:_MAX_REASON_LENGTH]


def format_validation_error(error: "ValidationError") -> str:
    """Format the first validation error of a stored file.

    Args:
        error: The error from pydantic.

    Returns:
        The dotted key of the invalid value, and the message.
    """
    details = error.errors()[0]
    return f"{'.'.join(map(str, details['loc']))}: {details['msg']}"


def format_invalid_value(details: "ErrorDetails") -> str:
    """Format the part of a message that follows the name of an invalid value.

    Args:
        details: One entry of `ValidationError.errors()`.

    Returns:
        Text of the form `can't be VALUE: reason`.
    """
    message = details["msg"].removeprefix("Value error, ")
    return f"can't be {details['input']!r}: {message[:1].lower()}{message[1:]}"


def format_unknown_name(kind: str, name: object, choices: Collection[str]) -> str:
    """Format the message for a name that is not a valid choice.

    Args:
        kind: The noun for the name, such as "setting".
        name: The invalid name.
        choices: The valid names.

    Returns:
        The message, with the closest match or, if there are few, all choices.
    """
    message = f"there is no {kind} {name!r}"
    if similar := get_close_matches(str(name), choices, 1):
        return f"{message}; did you mean {similar[0]!r}?"
    return f"{message}; choose from {', '.join(choices)}" if 0 < len(choices) <= _MAX_LISTED_CHOICES else message


def check_choice(kind: str, name: object, choices: Collection[str]) -> None:
    """Check that a name is a valid choice.

    Args:
        kind: The noun for the name in the error message.
        name: The name to check.
        choices: The valid names.

    Raises:
        UsageError: If `name` is not in `choices`.
    """
    if name not in choices:
        raise UsageError(format_unknown_name(kind, name, choices))


@contextmanager
def wrap_load_errors(file: Path) -> Iterator[Path]:
    """Convert any exception in the block to a `ModelError`. Some loaders raise the base `Exception`.

    Args:
        file: The model file that the block loads.

    Yields:
        `file`.

    Raises:
        ModelError: If the block raises.
    """
    try:
        yield file
    except Exception as error:
        reason = summarize_exception(error) if file.exists() else "there is no such file"
        raise ModelError(f"{file} can't be loaded, so the model is corrupt: {reason}") from error


def require_torch(purpose: str, *other_packages: str) -> None:
    """Check that the `torch` extra is installed, before importing from it.

    Args:
        purpose: The operation that needs it, for the error message.
        *other_packages: Further required packages of that extra.

    Raises:
        UsageError: If a package is missing. The message has the installation command.
    """
    require_extra("torch", ("torch", "transformers", *other_packages), purpose)


def require_extra(extra: str, packages: Iterable[str], purpose: str) -> None:
    """Check that an optional extra is installed.

    Args:
        extra: The name of the extra.
        packages: The import names of its required packages.
        purpose: The operation that needs it, for the error message.

    Raises:
        UsageError: If a package is missing. The message has the installation command.
    """
    for package in packages:
        if find_spec(package) is None:
            raise UsageError(f'{purpose} needs {package}: install the {extra} extra, as in pip install ".[{extra}]"')
