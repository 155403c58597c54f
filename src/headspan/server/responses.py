"""HTTP responses: JSON, errors, and file downloads."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from fastapi import Response
from starlette.exceptions import HTTPException

from headspan.server.cancellation import check_connection

MAX_RESPONSE_BYTES = 50_000_000
RETRY_AFTER_HEADER = {"Retry-After": "1"}

_Item = TypeVar("_Item")
_encode_json = json.JSONEncoder(separators=(",", ":")).encode
_ITEMS_PER_SIZE_CHECK = 16


class JsonResponse(Response):
    """JSON in ASCII, which can encode a lone surrogate. It bypasses FastAPI's slow response validation.

    An iterator, as the content or as a value of it, becomes a list. It is consumed only while the response is within
    `MAX_RESPONSE_BYTES` and the client is connected.
    """

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        body = bytearray()
        for chunk in _iterate_json_chunks(content):
            body += chunk.encode()
            check_response_size(len(body))
        return bytes(body)


def _iterate_json_chunks(content: Any) -> Iterator[str]:
    if isinstance(content, Iterator):
        yield "["
        yield from ("," * bool(index) + _encode_json(item) for index, item in enumerate(content))
        yield "]"
    elif isinstance(content, dict) and any(isinstance(value, Iterator) for value in content.values()):
        for index, (key, value) in enumerate(content.items()):
            yield f"{',' if index else '{'}{_encode_json(key)}:"
            yield from _iterate_json_chunks(value)
        yield "}"
    else:
        yield _encode_json(content)


def check_response_size(byte_count: int) -> None:
    """Check a response that is being built, and that will have at least `byte_count` bytes.

    Raises:
        HTTPException: 413 if `byte_count` exceeds `MAX_RESPONSE_BYTES`.
        ClientDisconnect: The client has gone.
    """
    check_connection()
    if byte_count > MAX_RESPONSE_BYTES:
        message = f"the response would exceed the limit of {MAX_RESPONSE_BYTES:,} bytes"
        raise HTTPException(413, f"{message}; send less input or a stricter pattern, or use the command line")


def create_error_response(
    status: int, message: str, headers: dict[str, str] | None = None, **details: object
) -> JsonResponse:
    """Return a response with `status` and `headers`, whose body has `message` as its `error`, and any `details`."""
    return JsonResponse({"error": message, **details}, status, headers)


def create_download_response(
    name: str, items: Iterable[_Item], write: Callable[[Iterable[_Item], Path], object]
) -> Response:
    """Create an attachment.

    Args:
        name: Its file name, in ASCII.
        items: Its content.
        write: Writes the items to a given temporary path.

    Returns:
        The response.

    Raises:
        HTTPException: 413 as soon as the file exceeds `MAX_RESPONSE_BYTES`.
    """
    with TemporaryDirectory(prefix="headspan-") as directory:
        write(_limit_directory_size(items, Path(directory)), file := Path(directory, name))
        check_response_size(file.stat().st_size)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(file.read_bytes(), media_type="application/octet-stream", headers=headers)


def _limit_directory_size(items: Iterable[_Item], directory: Path) -> Iterator[_Item]:
    for index, item in enumerate(items):
        if index % _ITEMS_PER_SIZE_CHECK == 0:
            check_response_size(sum(file.stat().st_size for file in directory.iterdir()))
        yield item
