"""Packaging an exported model as a Python project, which headspan discovers through an entry point."""

import re
from importlib.metadata import version
from pathlib import Path

from headspan.errors import UsageError
from headspan.files import write_text
from headspan.models import ModelConfig
from headspan.models.catalog import ENTRY_POINT_GROUP
from headspan.models.config import CARD_FILE

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "headspan-{name}"
version = "1.0.0"
description = "A parser for headspan: {summary}"
readme = "{module}/{card}"
# license = "Its SPDX name, such as CC-BY-4.0"
dependencies = ["headspan>={headspan}"]

[project.entry-points.{group}]
{name} = "{module}"

[tool.hatch.build]
only-include = ["{module}"]
ignore-vcs = true
"""


def get_package_directory(project: Path) -> Path:
    """Return the directory for the model's files in a project.

    Args:
        project: The project directory, whose name becomes the model's name.

    Returns:
        The directory of the import package.

    Raises:
        UsageError: If the name is not lower-case letters and digits joined by hyphens.
    """
    if not re.fullmatch(r"[a-z\d]+(-[a-z\d]+)*", name := project.resolve().name):
        raise UsageError(f"with --package, the name of the --out directory must be like fr-base, not {name!r}")
    return project / f"headspan_{name.replace('-', '_')}"


def write_package(project: Path, config: ModelConfig) -> None:
    """Write `__init__.py`, and `pyproject.toml` unless it exists.

    Args:
        project: The project directory.
        config: The configuration of the exported model.
    """
    directory, name = get_package_directory(project), project.resolve().name
    write_text(directory / "__init__.py", f'"""The directory of the model {name}, for `headspan.load`."""\n')
    if not (file := project / "pyproject.toml").exists():
        metadata = {"summary": config.summary, "headspan": version("headspan"), "group": ENTRY_POINT_GROUP}
        write_text(file, _PROJECT.format(name=name, module=directory.name, card=CARD_FILE, **metadata))
