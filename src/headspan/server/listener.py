"""Binding a socket, and running the application on it."""

import logging
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from headspan.errors import UsageError, summarize_exception
from headspan.server.middleware import AccessPolicy


def create_listener(host: str, port: int) -> socket.socket:
    """Create a listening TCP socket.

    Args:
        host: The IPv4 or IPv6 address, or the host name, to bind.
        port: The port, or 0 for any free one.

    Returns:
        The socket.

    Raises:
        UsageError: The address can't be bound.
    """
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise UsageError(
            f"can't listen on {host}, port {port}: {summarize_exception(error)}; see --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Nagle's algorithm delays a body by 40 ms
    return listener


def format_url(listener: socket.socket, access: AccessPolicy) -> str:
    """Return the URL of the workbench on `listener`, with the token of `access`."""
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}/?token={access.token}"


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener` until SIGINT or SIGTERM, and then finish the requests in flight."""
    logging.getLogger("headspan").setLevel(logging.CRITICAL)  # the readers' warnings quote their input
    logging.getLogger("headspan.server").setLevel(logging.WARNING)
    config = uvicorn.Config(app, log_level="error", access_log=False, server_header=False, ws="none", lifespan="off")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
