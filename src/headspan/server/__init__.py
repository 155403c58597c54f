"""`headspan serve`: the HTTP API of the parser, and the browser workbench. It requires the `server` extra."""

from headspan.server.app import create_app
from headspan.server.listener import create_listener, format_url, run_server
from headspan.server.loading import open_treebank
from headspan.server.middleware import AccessPolicy
from headspan.server.models import ModelRegistry
from headspan.server.review import TreebankReview

__all__ = [
    "AccessPolicy",
    "ModelRegistry",
    "TreebankReview",
    "create_app",
    "create_listener",
    "format_url",
    "open_treebank",
    "run_server",
]
