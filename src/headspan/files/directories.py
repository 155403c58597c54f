"""Creating, checking and locking output directories."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from headspan.errors import FileError, HeadspanError, UsageError, summarize_exception
from headspan.files.names import PathName


def make_directory(directory: PathName) -> Path:
    """Create a directory and its parents, if they are missing.

    Args:
        directory: The path to create.

    Returns:
        The same path.

    Raises:
        FileError: If it can't be created.
    """
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(directory, None, f"can't be the output directory: {summarize_exception(error)}") from None
    return Path(directory)


def list_visible_names(directory: Path) -> set[str]:
    """List a directory.

    Args:
        directory: The directory, which need not exist.

    Returns:
        The names of its entries, excluding hidden ones such as the lock file.
    """
    return {file.name for file in directory.glob("[!.]*")}


def check_output_directory(
    directory: Path,
    output_kind: str,
    marker_file: str,
    *,
    overwrite: bool,
    partial_files: Collection[str] = (),
    conflicting_files: Collection[str] = (),
    hint: str = "--overwrite replaces it",
) -> None:
    """Check that writing to `directory` destroys no unrelated file, and no previous output unless `overwrite` is set.

    Args:
        directory: The output directory. It may be missing or empty. Hidden files are ignored.
        output_kind: The name of the output in error messages, such as "training run".
        marker_file: The file whose presence identifies a previous output of this kind.
        overwrite: Whether a previous output may be replaced.
        partial_files: The files that an interrupted write can leave without `marker_file`.
        conflicting_files: The files that identify another kind of output, even if `marker_file` is present.
        hint: The text that tells the user how to replace a previous output.

    Raises:
        UsageError: If `directory` contains unrelated files, or a previous output and `overwrite` is false.
    """
    names = list_visible_names(directory)
    if unrelated := names.intersection(conflicting_files) if marker_file in names else names.difference(partial_files):
        raise UsageError(
            f"{directory} is in use: it contains files of no {output_kind}, such as {min(unrelated)}; "
            "choose an empty or new directory"
        )
    if marker_file in names and not overwrite:
        raise UsageError(f"{directory} is in use: it contains a previous {output_kind}; {hint}")


@contextmanager
def lock_directory(directory: Path, busy_error: HeadspanError) -> Iterator[None]:
    """Hold an exclusive lock on a directory, and delete the temporary files that a killed writer left in it.

    Args:
        directory: The directory to lock.
        busy_error: The exception to raise if another process holds the lock.

    Raises:
        FileError: If the lock file can't be created.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(directory / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise busy_error from None
    except OSError as error:
        raise FileError(directory, None, f"can't be written: {summarize_exception(error)}") from None
    try:
        for partial in directory.glob(".*.partial"):
            partial.unlink()
        yield
    finally:
        lock.release()
