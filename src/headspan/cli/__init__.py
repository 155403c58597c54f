"""The `headspan` program: one module a command."""

import atexit
import gc
import logging
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import headspan
from headspan.cli.examples import EXAMPLES_BY_SECTION, format_example
from headspan.errors import HeadspanError
from headspan.reports import escape_unprintable

_COMMANDS = {name: arguments for commands in EXAMPLES_BY_SECTION.values() for name, arguments in commands.items()}

# A command's module has a function of its name, or an `app`. Only the one that runs is imported.
_MODULES_BY_COMMAND = {"debinarize": "binarize", "evalb": "dropins", "evalb-spmrl": "dropins", "jp-evalb": "dropins"}
_COMMANDS_WITHOUT_ARGUMENTS = {"parse", "draw", "complexity", "serve", "models"}
_COMMANDS_WITH_RAW_FLAGS = {"evalb", "evalb-spmrl", "tregex"}
_STREAMING_COMMANDS = {"search", "complexity", "tregex", "evalb", "evalb-spmrl", "jp-evalb"}


class _CommandGroupByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in EXAMPLES_BY_SECTION.items():
            with formatter.section(job):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])


def _create_app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandGroupByJob,
        callback=_handle_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = import_module(f"{__name__}.{_MODULES_BY_COMMAND.get(name, name)}")
        epilog = format_example(f"{name} {_COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, epilog=epilog)
            continue
        settings = module.SETTINGS if name in _COMMANDS_WITH_RAW_FLAGS else None
        add_command = app.command(
            name, no_args_is_help=name not in _COMMANDS_WITHOUT_ARGUMENTS, context_settings=settings, epilog=epilog
        )
        add_command(getattr(module, name.replace("-", "_")))
    return app


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"headspan {headspan.__version__}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A constituency parser that also finds each phrase's head."""


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Standard error is looked up each time, since a progress bar replaces it while it shows.
        print(f"{record.levelname.lower()}: {escape_unprintable(record.getMessage())}", file=sys.stderr)


def _reduce_garbage_collection() -> None:
    """Raise the collector's threshold, since streaming commands allocate many objects but no reference cycles."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv`, and exit. A `HeadspanError` is logged, with status 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        if _STREAMING_COMMANDS.intersection(arguments[:1]):
            _reduce_garbage_collection()
    app = _create_app(arguments[:1] if arguments and arguments[0] in _COMMANDS else _COMMANDS)
    logger, handler = logging.getLogger("headspan"), _StandardErrorHandler()
    logger.addHandler(handler)
    logging.getLogger("headspan.models.runtimes").setLevel(logging.INFO)  # the device that `auto` chose
    try:
        app(arguments, prog_name="headspan", windows_expand_args=False)  # or Click would expand `*` and `$`
    except HeadspanError as error:
        message, *other_lines = error.list_lines()
        logger.error("%s", message)
        for line in other_lines:
            print(escape_unprintable(line), file=sys.stderr)
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
