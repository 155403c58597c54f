"""`headspan serve`: the HTTP API and the workbench."""

import os
import re
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headspan import parsing
from headspan.cli import options
from headspan.cli.parse import HeaderRow, InputFormatOption, QuotingOption, Separator, TextColumn
from headspan.errors import UsageError, require_extra
from headspan.files import DEFAULT_ENCODING
from headspan.formats import ReadOptions

_TOKEN_VARIABLE, _MIN_TOKEN_LENGTH = "HEADSPAN_TOKEN", 16


def serve(
    file: Annotated[Path | None, Argument(help="Trees to correct, or text whose parses to correct.")] = None,
    model: options.Model = parsing.DEFAULT_MODEL,
    host: Annotated[
        str, Option(help="The address to listen on. Except on loopback, every route needs the token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    input_format: InputFormatOption = None,
    text_column: TextColumn = None,
    separator: Separator = None,
    quoting: QuotingOption = None,
    header_row: HeaderRow = None,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    max_words: options.MaxWords = parsing.DEFAULT_MAX_WORDS,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Serve the parser over HTTP, with a page on which to parse, search and correct trees.

    The address that is printed has a random token. The environment variable HEADSPAN_TOKEN sets a fixed one.
    """
    require_extra("server", ("fastapi", "uvicorn"), "serve")
    from headspan import server
    from headspan.models.catalog import list_installed_models
    from headspan.server.middleware import is_loopback

    token = _read_fixed_token()
    load_parser = cache(partial(parsing.load, max_words=max_words, threads=threads, device=device))
    name = Path(model).resolve().name if Path(model).is_dir() else model  # clients must not see the path
    loaders = {name: partial(load_parser, model)}
    loaders |= {other: partial(load_parser, other) for other in list_installed_models() if other != name}
    with server.create_listener(host, port) as listener:
        is_public = not is_loopback(listener.getsockname()[0])
        access = server.AccessPolicy(token, is_public) if token else server.AccessPolicy(is_public=is_public)
        load_parser(model).parse_tokens(["Ready", "."])  # warm up the compiled chart kernels
        review = None
        if file:
            reading = ReadOptions(
                input_format=input_format,
                text_column=text_column,
                separator=separator,
                quoting=quoting,
                header_row=header_row,
                encoding=encoding,
            )
            treebank = server.open_treebank(file, reading, loaders[name])
            review = server.TreebankReview(treebank, remove_star_leaves=remove_star_leaves)
        app = server.create_app(server.ModelRegistry(loaders), access, review)
        print(f"Open {server.format_url(listener, access)}\nCtrl+C stops the server.", flush=True)
        if review:
            print(f"Corrections go into {treebank.path}, and accepted trees into {treebank.accepted_path}.", flush=True)
        server.run_server(app, listener)


def _read_fixed_token() -> str | None:
    token = os.environ.get(_TOKEN_VARIABLE)
    if token is not None and not re.fullmatch(rf"[\w-]{{{_MIN_TOKEN_LENGTH},}}", token, re.ASCII):
        raise UsageError(
            f"{_TOKEN_VARIABLE} must have {_MIN_TOKEN_LENGTH} or more characters, each a letter, a digit, - or _"
        )
    return token
