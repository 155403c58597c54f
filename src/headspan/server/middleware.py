"""The checks on every request: authorization, the number of concurrent requests, and the size of the body."""

import asyncio
import hashlib
import ipaddress
import logging
import secrets
import traceback
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headspan.server.cancellation import run_until_disconnect
from headspan.server.responses import RETRY_AFTER_HEADER, create_error_response

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2_000_000
MAX_CONCURRENT_REQUESTS = 128
"""Only requests with a body count."""
BODY_TIMEOUT_SECONDS = 30

FILE_PREFIX, STATIC_PREFIX = "/file", "/static"

_SECURITY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class AccessPolicy:
    """The rules for authorizing a request.

    Attributes:
        token: The secret that the routes under `FILE_PREFIX` require.
        is_public: Whether the server listens beyond loopback, in which case every route requires `token`.
    """

    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    is_public: bool = False

    @property
    def cookie(self) -> tuple[str, str]:
        """The name and value of the cookie that authorizes only the static files.

        The value is a digest of the token, because a browser sends a host's cookies to all of its ports.
        """
        digest = hashlib.sha256(self.token.encode()).hexdigest()
        return f"headspan-{digest[:8]}", digest[8:]

    def check_request(self, request: Request) -> None:
        """Authorize `request`.

        Raises:
            HTTPException: 403 for a foreign `Host` or `Origin`, or 401 for a missing or wrong token.
        """
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        if not self.is_public and not is_loopback(_strip_port(host)):  # prevents DNS rebinding
            raise HTTPException(403, f"the Host header must be localhost or a loopback address, but is {host!r}")
        if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(
                403, f"the Origin header must match the Host {host!r}, but is {request.headers['origin']!r}"
            )
        if path.startswith(f"{STATIC_PREFIX}/") and _equals_secret(
            request.cookies.get(self.cookie[0], ""), self.cookie[1]
        ):
            return
        if (self.is_public or path.startswith(FILE_PREFIX)) and not self._has_token(request):
            message = (
                "the token is missing or wrong: open the address that the server printed, "
                "or send Authorization: Bearer TOKEN"
            )
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _has_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return _equals_secret(
            token if scheme.lower() == "bearer" else request.query_params.get("token", ""), self.token
        )


def _strip_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdecimal() else host).removeprefix("[").removesuffix("]")


def _equals_secret(candidate: str, secret: str) -> bool:
    return secrets.compare_digest(candidate.encode(errors="replace"), secret.encode())


class AccessMiddleware:
    """ASGI middleware that enforces `access` and the request limits, and logs exceptions without users' text."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app, self._access, self._in_flight_count = app, access, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*MutableHeaders(scope=message).raw, *_SECURITY_HEADERS]
            await send(message)

        try:
            self._access.check_request(request := Request(scope, receive))
            if request.method in ("GET", "HEAD"):
                await run_until_disconnect(self._app, scope, b"", receive, send_with_headers)
            else:
                await self._handle_with_body(request, send_with_headers)
        except ClientDisconnect:
            pass
        except HTTPException as error:
            response = create_error_response(error.status_code, error.detail, dict(error.headers or {}))
            await response(scope, receive, send_with_headers)
        except Exception as error:
            frames = "; ".join(
                f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
            )
            logger.error(
                "a request failed with %s, at %s", type(error).__name__, frames
            )  # str(error) may contain the user's text
            message = f"the server failed with {type(error).__name__}; see its log for the stack trace"
            await create_error_response(500, message)(scope, receive, send_with_headers)

    async def _handle_with_body(self, request: Request, send: Send) -> None:
        if self._in_flight_count >= MAX_CONCURRENT_REQUESTS:
            raise HTTPException(
                503, f"the server is busy with {MAX_CONCURRENT_REQUESTS} requests; try again", RETRY_AFTER_HEADER
            )
        self._in_flight_count += 1
        try:
            await run_until_disconnect(self._app, request.scope, await _read_body(request), request.receive, send)
        finally:
            self._in_flight_count -= 1


async def _read_body(request: Request) -> bytes:
    size_error = HTTPException(
        413, f"the limit for a request is {MAX_BODY_BYTES:,} bytes; headspan parse takes larger input"
    )
    if (content_length := request.headers.get("content-length", "")).isdecimal() and int(
        content_length
    ) > MAX_BODY_BYTES:
        raise size_error
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                if len(body) + len(chunk) > MAX_BODY_BYTES:
                    raise size_error
                body += chunk
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {BODY_TIMEOUT_SECONDS} seconds") from None
    return bytes(body)
