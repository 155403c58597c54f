"""A cell is one run. Its identity contains every input that determines its result, and nothing machine-specific."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from headspan.experiments.measures import Task
from headspan.training.settings import MAY_CHANGE_ON_RESUME, Settings

CellTask = Task | Literal["selector"]

DEPENDENCIES, SELECTOR, LOOKUP = "dependencies", "selector", "lookup"
"""The head sources that are derived from a recipe's treebanks."""

IDENTITY_SETTINGS = [name for name in Settings.model_fields if name not in MAY_CHANGE_ON_RESUME or name == "precision"]

STUDY_DEFAULTS: dict[str, Any] = {
    "architecture": "biaffine",
    "function_weight": 0.0,
    "trace_weight": 0.0,
    "grammar_weight": 0.0,
}
"""Default settings of a study: the architecture and layers of the papers that it compares with."""

_MAX_NAME_LENGTH = 80


class HeadsIdentity(BaseModel, frozen=True):
    """The machine-independent form of a `ResolvedHeadSource`."""

    source: str
    label_map: str | None = None
    selector: "CellIdentity | None" = None


class CellIdentity(BaseModel, frozen=True):
    """The inputs that determine a cell's result.

    `data` maps each file's role to its checksum. Other files are identified by name and checksum, never by path. Field,
    option and setting names are stored in records and hashed into `key`, so they must not be renamed.
    """

    task: CellTask
    seed: int | None
    data: dict[str, str]
    options: dict[str, Any]
    heads: dict[str, HeadsIdentity]
    settings: dict[str, Any]

    @property
    def key(self) -> str:
        """The hash of the identity.

        Settings missing from `self.settings` take their defaults, so a new setting does not invalidate stored results.
        """
        content = self.model_dump()
        if self.settings:
            content["settings"] = Settings.model_construct(**STUDY_DEFAULTS | self.settings).model_dump(
                include=set(IDENTITY_SETTINGS)
            )
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class ResolvedHeadSource:
    """A head source with resolved paths. `selector` is the cell that trains it, if it is learned."""

    source: str
    label_map: str | None = None
    selector: "Cell | None" = None


@dataclass(frozen=True, eq=False)
class Cell:
    """One run: its identity, and the same values with resolved paths.

    `files` maps roles such as `dev.trees` to paths relative to the data directory.
    """

    label: str
    identity: CellIdentity
    files: dict[str, str]
    options: dict[str, Any]
    heads: dict[str, ResolvedHeadSource]
    settings: dict[str, Any]

    @cached_property
    def key(self) -> str:
        return self.identity.key

    @property
    def name(self) -> str:
        return f"{to_file_name(self.label)}.{self.key}"

    @property
    def prerequisites(self) -> Iterator["Cell"]:
        return (heads.selector for heads in self.heads.values() if heads.selector)


def to_file_name(label: str) -> str:
    """Convert a label to a safe file name.

    Args:
        label: Any text.

    Returns:
        The truncated label, with unsafe characters and a leading dot replaced by hyphens.
    """
    return re.sub(r"[^\w.]|^\.", "-", label[:_MAX_NAME_LENGTH])
