"""Downloading individual files from the Hugging Face hub into the hub's standard cache."""

import re
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from headspan.errors import FileError, ModelError, summarize_exception
from headspan.models.config import CONFIG_FILE, read_config

_MODEL_NAME = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>\S+))?")
_COMMIT = re.compile("[0-9a-f]{40}")
_PROBE_COUNT, _PROBE_TIMEOUT_SECONDS, _PROBE_PAUSE_SECONDS = 2, 3.0, 0.25
_CONNECTION_ERRORS = ("ConnectError", "ConnectTimeout", "ProxyError")  # by name, as the HTTP package varies by release
_REASONS_BY_STATUS = {
    401: "rejected the access token; run `hf auth login`",
    403: "or a proxy denied access; check the permissions of your access token",
    429: "limits the rate of requests; try again later, or run `hf auth login` for a higher limit",
}


def fetch_model(name: str) -> Path:
    """Download the files that a model's configuration lists, all from one commit.

    Args:
        name: `owner/name[@revision]`.

    Returns:
        The model's directory in the cache.

    Raises:
        ModelError: If the name or the configuration is invalid, or a file can't be downloaded.
    """
    if not (match := _MODEL_NAME.fullmatch(name)):
        raise ModelError(f"hf:{name}: a model on the hub is named hf:owner/name, or hf:owner/name@revision")
    directory = fetch_file(match["repository"], CONFIG_FILE, match["revision"]).parent
    try:
        config = read_config(directory)
    except FileError as error:
        raise ModelError(f"hf:{name} can't be loaded because of its {CONFIG_FILE}: {error.reason}") from None
    for file in config.files:
        fetch_file(match["repository"], file, directory.name)
    return directory


def fetch_file(repository: str, file: str, revision: str | None = None) -> Path:
    """Download a file unless it is cached.

    Args:
        repository: `owner/name`.
        file: The file name in the repository.
        revision: A branch, tag or commit. With a commit, a cached file needs no network access.

    Returns:
        The path in the cache. The name of its parent directory is the commit.

    Raises:
        ModelError: If the file is not cached and can't be downloaded.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    connection_error = None
    try:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(cached, str) and _COMMIT.fullmatch(revision or ""):
            return Path(cached)
        connection_error = _find_connection_error(repository, file, revision)
        return Path(hf_hub_download(repository, file, revision=revision, local_files_only=bool(connection_error)))
    except Exception as error:  # an invalid name, a lost connection and a full disk raise unrelated types
        reason = _describe_error(error, file, revision)
    if connection_error:
        command = f"hf download {repository} {file}" + (f" --revision {revision}" if revision else "")
        reason = (
            f"its {file} is not in the cache, and the Hugging Face hub can't be reached ({connection_error}). "
            f"Run this once with a network, or run `{command}` elsewhere and copy that cache"
        )
    raise ModelError(f"{repository} can't be downloaded: {reason}")


def _describe_error(error: Exception, file: str, revision: str | None) -> str:
    from huggingface_hub import constants, errors

    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(error.__cause__, Exception):
        error = error.__cause__  # the failure of the request
    match error:
        case errors.GatedRepoError():
            return "it is gated: accept its conditions on its page on the Hugging Face hub, and run `hf auth login`"
        case errors.DisabledRepoError():
            return "it has been disabled on the Hugging Face hub"
        case errors.RevisionNotFoundError():
            return f"it has no revision {revision}"
        case errors.RepositoryNotFoundError():
            return "the Hugging Face hub has no such model, or shows it only after `hf auth login`"
        case errors.RemoteEntryNotFoundError():
            return f"it has no {file}"
        case errors.HfHubHTTPError():
            status = error.response.status_code
            default = "has a server error; try again later" if status >= 500 else "refused the request"
            return f"the Hugging Face hub {_REASONS_BY_STATUS.get(status, default)} (HTTP {status})"
        case errors.FileMetadataError():
            return f"the reply from {constants.ENDPOINT} is not the hub's; check for a proxy or a network's login page"
        case OSError(errno=int()):
            return f"the cache {constants.HF_HUB_CACHE} can't be written: {summarize_exception(error)}; see HF_HOME"
        case errors.HFValidationError():
            return summarize_exception(error)
    return f"the transfer of {file} failed with {type(error).__name__}: {summarize_exception(error)}"


def _find_connection_error(repository: str, file: str, revision: str | None) -> str | None:
    """Return why no connection to the hub can be opened, or None if one can.

    Offline, the library would retry for over 20 seconds. Whatever goes wrong after the connection is open, such as a
    slow or dropped reply, is left to those retries.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    url, results = hf_hub_url(repository, file, revision=revision), SimpleQueue[Exception | None]()

    def request_metadata() -> None:
        try:
            get_hf_file_metadata(url, timeout=_PROBE_TIMEOUT_SECONDS)
        except Exception as error:
            results.put(error if type(error).__name__ in _CONNECTION_ERRORS else None)
        else:
            results.put(None)

    reason = f"no connection in {_PROBE_COUNT * _PROBE_TIMEOUT_SECONDS:g} s"
    for _ in range(_PROBE_COUNT):
        Thread(target=request_metadata, daemon=True).start()  # the request's timeout does not cover a DNS lookup
        with suppress(Empty):
            if (error := results.get(timeout=1.25 * _PROBE_TIMEOUT_SECONDS)) is None:
                return None
            reason = summarize_exception(error)
            time.sleep(_PROBE_PAUSE_SECONDS)
    return reason
