"""`headspan train`, whose flags are the fields of `Settings`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from typer import Option

from headspan import training
from headspan.errors import UsageError
from headspan.training.checkpoints import RunDirectory
from headspan.training.settings import PRIORS, format_flag, get_path_settings

_METAVARS = {
    "encoder": "NAME",
    **{name: annotation.metavar for name, annotation in get_path_settings().items()},
    **dict.fromkeys(PRIORS, "WEIGHT|hard"),
}


def _add_setting_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each setting. Each defaults to None, to distinguish the flags that the user passed."""
    types, flags = get_type_hints(training.Settings) | dict.fromkeys(PRIORS, str), []
    for name, field in training.Settings.model_fields.items():
        default = "" if field.is_required() or not field.default else f"  [default: {field.default}]"
        option = Option(format_flag(name), help=f"{field.description}{default}", metavar=_METAVARS.get(name))
        annotation = Annotated[types[name] | None, option]  # type: ignore[valid-type]
        flags.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    *command_parameters, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*flags, *command_parameters])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*flags, *command_parameters)}
    return command


@_add_setting_flags
def train(
    *,
    config: Annotated[
        list[str] | None, Option(metavar="FILE", help="Settings as TOML. A later file overrides it, and so do flags.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, with its settings.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    **flags: Any,
) -> None:
    """Train a parser on a treebank."""
    overrides = {name: value for name, value in flags.items() if value is not None}

    def read_previous_settings(out: str) -> dict[str, Any]:
        record = RunDirectory(out).read_record()
        if record is None and "train" not in overrides and not config:
            raise UsageError(f"there is no run to resume in {out}")
        return record.settings if record else {}

    settings = training.read_settings(
        *config or (), overrides=overrides, earlier=read_previous_settings if resume else None
    )
    training.train(settings, resume=resume, overwrite=overwrite)
