"""The ASGI application: its routers, its middleware, and the conversion of errors to JSON."""

import mimetypes

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

import headspan
from headspan.errors import HeadspanError, ModelError
from headspan.patterns import PatternError
from headspan.server.api import create_api_router
from headspan.server.file_routes import create_file_router
from headspan.server.middleware import STATIC_PREFIX, AccessMiddleware, AccessPolicy
from headspan.server.models import ModelRegistry
from headspan.server.page_routes import STATIC_DIRECTORY, create_page_router
from headspan.server.responses import JsonResponse, create_error_response
from headspan.server.review import TreebankReview
from headspan.server.treebank import ConflictError


def create_app(models: ModelRegistry, access: AccessPolicy, review: TreebankReview | None = None) -> ASGIApp:
    """Create the application.

    Args:
        models: The parsers to serve.
        access: The rules for authorizing requests.
        review: The treebank to correct, if any.

    Returns:
        The ASGI application.
    """
    app = FastAPI(
        title="headspan",
        version=str(headspan.__version__),
        summary="Constituency parsing with heads, and searching with tree patterns.",
        docs_url=None,  # both documentation pages load scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "logs": False},  # they would record the token and users' text
        exception_handlers=dict.fromkeys([HeadspanError, HTTPException, RequestValidationError], _handle_error),
    )
    app.add_middleware(AccessMiddleware, access=access)
    app.include_router(create_api_router(models))
    app.include_router(create_page_router(models, access, has_file=review is not None))
    if review:
        app.include_router(create_file_router(review, models))
    mimetypes.add_type("text/javascript", ".js")  # browsers reject modules of the type that Windows may set
    app.mount(STATIC_PREFIX, StaticFiles(directory=STATIC_DIRECTORY))
    return app


async def _handle_error(request: Request, error: Exception) -> JsonResponse:
    match error:
        case HTTPException():
            return create_error_response(error.status_code, error.detail, dict(error.headers or {}))
        case RequestValidationError():
            return create_error_response(422, _format_request_error(request, error))
        case ConflictError():
            return create_error_response(409, str(error))
        case PatternError():
            return create_error_response(422, error.cause, position=error.position)
    return create_error_response(503 if isinstance(error, ModelError) else 422, str(error))


def _format_request_error(request: Request, error: RequestValidationError) -> str:
    detail = error.errors()[0]
    if detail["type"] == "json_invalid":
        return f"the body is not JSON: {detail['ctx']['error']}, at character {detail['loc'][1] + 1}"
    if detail["loc"] == ("body",) and "json" not in request.headers.get("content-type", ""):
        return "the body must be JSON, sent with Content-Type: application/json"
    field = ".".join(str(part) for part in detail["loc"][1:] if "[" not in str(part))  # omit type names
    return f"{field or 'the body'}: {detail['msg'].removeprefix('Value error, ')}"
