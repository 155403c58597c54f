"""Expanding a recipe to its cells, with their input files, prerequisite selectors and execution order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from headspan.binarization import INVENTORIES, MODES
from headspan.binarization.priors import PREFERENCES
from headspan.errors import HeadspanError, UsageError, check_choice, format_unknown_name
from headspan.experiments.cells import (
    DEPENDENCIES,
    IDENTITY_SETTINGS,
    LOOKUP,
    SELECTOR,
    STUDY_DEFAULTS,
    Cell,
    CellIdentity,
    CellTask,
    HeadsIdentity,
    ResolvedHeadSource,
)
from headspan.experiments.checksums import compute_checksum
from headspan.experiments.inputs import split_finder_class
from headspan.experiments.measures import Task
from headspan.experiments.recipes import SPLIT, HeadSource, RecipeFile
from headspan.files.toml import Key
from headspan.heads import LABEL_MAPS
from headspan.parsing.loading import list_head_source_names
from headspan.scoring import PARAMETER_SETS
from headspan.training import Settings

_ROLES = ("heads", "against")
_SCORED_SPLITS = ("dev", "test")
_SOURCES = (DEPENDENCIES, SELECTOR, LOOKUP, *list_head_source_names())
_TABLE_SETTINGS = ("params", "inventory", "preferences", "label_map", "rules")
_BUNDLED_NAMES = {*PARAMETER_SETS, *INVENTORIES.names, *PREFERENCES.names, *LABEL_MAPS.names, *list_head_source_names()}
_RESERVED_SETTINGS = {
    **dict.fromkeys(["train", "dev", "alignment"], "set it with the treebank's keys"),
    **dict.fromkeys(["out", "threads", "device"], "set it with a command-line option"),
    **dict.fromkeys(["encoding", "skip_bad", "remove_star_leaves"], "prepare the files with `headspan convert`"),
    **dict.fromkeys(["from", "from_"], "each parser starts from its encoder"),
    "seed": "list the seeds at the top of the recipe",
}
_TASK_KEYS = {
    "heads": ["heads"],
    "binarize": ["heads", "against", "punctuation_style", "inventory"],
    "ccg": ["heads", "punctuation_style", "inventory"],
}


class GridKey(NamedTuple):
    """The coordinates of a cell in the grid, excluding its seed."""

    study: str
    treebank: str
    condition: str


class StudyPlan:
    """The cells of a recipe, by study, treebank, condition and seed.

    Args:
        file: The recipe.
        checksum: Maps a path relative to the data directory to its checksum.
        seeds: The seeds to plan, or empty for the recipe's.
        studies: The studies to plan, or empty for all.
        treebanks: The treebanks to plan, or empty for all.
        overrides: Settings that replace those of every parser.

    Attributes:
        grid: The cell for each grid key and seed. It omits conditions whose head source the treebank lacks.

    Raises:
        HeadspanError: If a name or setting is invalid, or the selection contains no cell.
    """

    def __init__(
        self,
        file: RecipeFile,
        checksum: Callable[[str], str],
        *,
        seeds: Sequence[int] = (),
        studies: Sequence[str] = (),
        treebanks: Sequence[str] = (),
        overrides: Mapping[str, Any] = {},
    ) -> None:
        self.file, self.recipe = file, file.recipe
        self.seeds = list(dict.fromkeys(seeds or self.recipe.seeds))
        self._factory, self._overrides = _CellFactory(file, checksum), overrides
        for name in studies:
            check_choice("study", name, self.recipe.studies)
        for name in treebanks:
            check_choice("treebank", name, self.recipe.treebanks)

        self.grid: dict[GridKey, dict[int, Cell]] = {}
        for name, study in self.recipe.studies.items():
            for treebank, condition in product(study.treebanks, study.conditions):
                if name in (studies or [name]) and treebank in (treebanks or [treebank]):
                    self._add_cells(GridKey(name, treebank, condition))
        if not self.grid:
            raise UsageError("no cell matches both --study and --treebank")

    @property
    def cells(self) -> list[Cell]:
        """The distinct cells in execution order: all first seeds, then the headline conditions, then the rest."""
        first_seed, *other_seeds = self.seeds
        headlines = [
            grid_key for grid_key in self.grid if grid_key.condition in self.recipe.studies[grid_key.study].headline
        ]
        rounds = [product(self.grid, [first_seed]), product(headlines, other_seeds), product(self.grid, other_seeds)]
        order: list[Cell] = []
        for pairs in rounds:
            cells = [self.grid[grid_key][seed] for grid_key, seed in pairs]
            prerequisites = [
                prerequisite for cell in cells if cell.identity.task == "parse" for prerequisite in cell.prerequisites
            ]
            order += [*prerequisites, *(member for cell in cells for member in (*cell.prerequisites, cell))]
        return list(dict.fromkeys(order))

    def _add_cells(self, grid_key: GridKey) -> None:
        values = {name: value for _, table in self._iter_setting_tables(grid_key) for name, value in table.items()}
        if not self._factory.is_applicable(grid_key.treebank, values):
            return
        label, task = (
            f"{grid_key.treebank}.{grid_key.study}.{grid_key.condition}",
            self.recipe.studies[grid_key.study].task,
        )
        try:
            self.grid[grid_key] = {
                seed: self._factory.create_cell(label, task, grid_key.treebank, values, seed) for seed in self.seeds
            }
        except UsageError as error:
            raise self._locate_error(grid_key, error) from None

    def _iter_setting_tables(self, grid_key: GridKey) -> Iterator[tuple[Key | None, Mapping[str, Any]]]:
        """Yield the recipe key and content of each table that applies to `grid_key`, in increasing precedence."""
        study = self.recipe.studies[grid_key.study]
        if study.task == "parse":
            yield ("settings",), self.recipe.settings
            yield ("treebanks", grid_key.treebank, "settings"), self.recipe.treebanks[grid_key.treebank].settings
        yield ("studies", grid_key.study, "settings"), study.settings
        yield ("studies", grid_key.study, "conditions", grid_key.condition), study.conditions[grid_key.condition]
        if study.task == "parse":
            yield None, self._overrides

    def _locate_error(self, grid_key: GridKey, error: UsageError) -> HeadspanError:
        """Attach the recipe line of the invalid value to `error`, unless the value came from `--set`."""
        name = getattr(error, "name", None)
        keys = [key and (*key, str(name)) for key, table in self._iter_setting_tables(grid_key) if name in table]
        key = keys[-1] if keys else ("studies", grid_key.study, "conditions", grid_key.condition)
        return self.file.make_error(key, f"for {grid_key.condition} on {grid_key.treebank}, {error}") if key else error


class _CellFactory:
    """Creates cells from the values of conditions. Equal identities share one `Cell` instance."""

    def __init__(self, file: RecipeFile, checksum: Callable[[str], str]) -> None:
        self._recipe, self._directory, self._checksum = file.recipe, file.path.parent, checksum
        self._cells: dict[str, Cell] = {}
        self._compute_fingerprint = cache(_compute_fingerprint)

    def is_applicable(self, treebank: str, values: Mapping[str, Any]) -> bool:
        """Return False if `values` name a head source that only treebanks other than `treebank` define."""
        aliases = {alias for other in self._recipe.treebanks.values() for alias in other.heads}
        unavailable = aliases - {*self._recipe.treebanks[treebank].heads, *_SOURCES}
        return all(str(values.get(role)) not in unavailable for role in _ROLES)

    def create_cell(self, label: str, task: Task, name: str, overrides: Mapping[str, Any], seed: int) -> Cell:
        """Create the cell of one condition.

        Args:
            label: The cell's label, without the seed.
            task: The study's task.
            name: The name of the treebank.
            overrides: The condition's settings and head sources.
            seed: The seed, which a deterministic cell ignores.

        Returns:
            The cell.

        Raises:
            UsageError: If a key or value of `overrides` is invalid.
        """
        _check_keys(task, overrides)
        treebank, settings = self._recipe.treebanks[name], {}
        heads = {role: self._resolve_heads(name, overrides[role], seed) for role in _ROLES if role in overrides}
        values = {key: value for key, value in overrides.items() if key not in _ROLES}
        uses_arcs = any(source.source == DEPENDENCIES for source in heads.values())

        if task == "parse":
            settings = self._resolve_settings(values, heads.get("heads"), seed)
            finds_heads = bool(treebank.dependencies) and MODES[settings["mode"]].lexicalized
            splits = {
                "trees": ("train", *_SCORED_SPLITS),
                DEPENDENCIES: ("train",) * uses_arcs + _SCORED_SPLITS * finds_heads,
            }
            options = {"marks": treebank.marks}
        elif task == "heads":
            splits, options = {"trees": _SCORED_SPLITS, DEPENDENCIES: _SCORED_SPLITS}, {}
        else:
            scored_splits = _SCORED_SPLITS if task == "binarize" else ("test",)
            splits = {
                "trees": scored_splits,
                DEPENDENCIES: scored_splits * uses_arcs,
                "derivations": scored_splits * (task == "ccg"),
            }
            validated = _validate_settings({"punctuation_style": "aware", "mode": "con"} | values)
            options = {
                "punctuation_style": validated.punctuation_style,
                "inventory": self._resolve_path(validated.inventory),
            }
        is_random = task == "parse" or any(source.selector for source in heads.values())
        return self._intern_cell(label, task, seed if is_random else None, name, splits, options, heads, settings)

    def _resolve_settings(self, values: dict[str, Any], heads: ResolvedHeadSource | None, seed: int) -> dict[str, Any]:
        source = {"heads": heads.source, "label_map": heads.label_map} if heads else {}
        settings = _validate_settings(values | source | {"seed": seed}).model_dump(
            exclude={*_RESERVED_SETTINGS, "heads"} - {"seed"}
        )
        paths = [name for name in _TABLE_SETTINGS if settings.get(name)]
        paths += ["encoder"] if settings["encoder"].startswith(".") else []  # other values may be hub names
        return settings | {name: self._resolve_path(settings[name]) for name in paths}

    def _resolve_heads(self, treebank: str, name: object, seed: int) -> ResolvedHeadSource:
        if not isinstance(name, str):
            raise _RecipeKeyError(
                "heads", "a head source is a name, not a table; define the table under the treebank's heads"
            )
        aliases = self._recipe.treebanks[treebank].heads
        head_source = aliases.get(name) or HeadSource(source=name)
        label_map = head_source.label_map and self._resolve_path(head_source.label_map)
        if head_source.source in (SELECTOR, LOOKUP):
            selector = self._create_selector_cell(head_source.trained_on or treebank, head_source.training_map, seed)
            return ResolvedHeadSource(head_source.source, label_map, selector)
        if head_source.trained_on or head_source.training_map:
            raise _RecipeKeyError(
                "heads", f"{head_source.source} is not learned, so it takes no trained-on or training-map"
            )
        if head_source.source in _SOURCES:
            return ResolvedHeadSource(head_source.source, label_map)
        file, finder = split_finder_class(head_source.source)
        if not Path(path := self._resolve_path(file)).exists():
            raise _RecipeKeyError("heads", format_unknown_name("file or head source", file, [*aliases, *_SOURCES]))
        return ResolvedHeadSource(f"{path}:{finder}" if finder else path, label_map)

    def _create_selector_cell(self, treebank: str, label_map: str | None, seed: int) -> Cell:
        options = {
            "epochs": self._recipe.selector_epochs,
            "rules": self._resolve_path(self._recipe.treebanks[treebank].lookup_rules),
            "label_map": label_map and self._resolve_path(label_map),
        }
        label = ".".join([treebank, SELECTOR, *([Path(label_map).stem] if label_map else [])])
        return self._intern_cell(
            label, "selector", seed, treebank, {"trees": ["train"], DEPENDENCIES: ["train"]}, options
        )

    def _intern_cell(
        self,
        label: str,
        task: CellTask,
        seed: int | None,
        name: str,
        splits: Mapping[str, Sequence[str]],
        options: dict[str, Any],
        heads: Mapping[str, ResolvedHeadSource] = {},
        settings: Mapping[str, Any] = {},
    ) -> Cell:
        """Build a cell, or return an existing equal one. `splits` lists the splits that it reads, by file kind."""
        treebank, files = self._recipe.treebanks[name], self._resolve_files(name, splits)
        alignment = {"alignment": treebank.alignment} if splits[DEPENDENCIES] else {}
        options = options | {"most": treebank.most} | alignment
        identity = CellIdentity(
            task=task,
            seed=seed,
            data={role: self._checksum(file) for role, file in files.items()},
            options=self._fingerprint_paths(options),
            heads={role: self._build_heads_identity(source) for role, source in heads.items()},
            settings=self._fingerprint_paths({name: settings[name] for name in IDENTITY_SETTINGS if name in settings}),
        )
        cell = Cell(label if seed is None else f"{label}.{seed}", identity, files, options, dict(heads), dict(settings))
        return self._cells.setdefault(cell.key, cell)

    def _resolve_files(self, name: str, splits: Mapping[str, Sequence[str]]) -> dict[str, str]:
        treebank, files = self._recipe.treebanks[name], dict[str, str]()
        renamed = {str(split): other for split, other in treebank.splits.items()}
        for kind, split_names in splits.items():
            pattern = getattr(treebank, kind) or (f"{name}/{SPLIT}.mrg" if kind == "trees" else "")
            if split_names and not pattern:
                raise UsageError(f"the treebank {name} needs the key {kind}")
            files |= {f"{split}.{kind}": pattern.replace(SPLIT, renamed.get(split, split)) for split in split_names}
        return files

    def _build_heads_identity(self, heads: ResolvedHeadSource) -> HeadsIdentity:
        file, finder = split_finder_class(heads.source)
        return HeadsIdentity(
            source=self._compute_fingerprint(file) + (f":{finder}" if finder else ""),
            label_map=heads.label_map and self._compute_fingerprint(heads.label_map),
            selector=heads.selector.identity if heads.selector else None,
        )

    def _fingerprint_paths(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {
            name: self._compute_fingerprint(values[name]) for name in (*_TABLE_SETTINGS, "encoder") if values.get(name)
        }

    def _resolve_path(self, name: str) -> str:
        """Resolve `name` against the recipe's directory, then the working directory. Other names are unchanged."""
        paths = () if name in _BUNDLED_NAMES else (self._directory / name, Path(name))
        return next((str(path.resolve()) for path in paths if path.exists()), name)


class _RecipeKeyError(UsageError):
    """An invalid recipe key. As in a setting's error, `name` is used to find the line in the recipe."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def _validate_settings(values: Mapping[str, Any]) -> Settings:
    return Settings(**STUDY_DEFAULTS | dict(values), train="unused", out="unused")


def _check_keys(task: Task, values: Mapping[str, Any]) -> None:
    for name in values:
        if task == "parse" and name in _RESERVED_SETTINGS:
            raise _RecipeKeyError(name, f"a study can't set {name}: {_RESERVED_SETTINGS[name]}")
        if task == "parse" and name in ("label_map", "against"):
            raise _RecipeKeyError(name, f"a parser takes no {name}; a treebank's heads may have a label-map")
        if task != "parse" and name not in _TASK_KEYS[task]:
            raise _RecipeKeyError(name, format_unknown_name(f"key, in the task {task},", name, _TASK_KEYS[task]))
    if missing := [role for role in _ROLES if role in _TASK_KEYS.get(task, []) and role not in values]:
        raise UsageError(f"the task {task} needs {missing[0]}")


def _compute_fingerprint(name: str) -> str:
    """Return `name@checksum` for a local file or directory. A bundled or hub name is returned unchanged."""
    path = Path(name)
    return f"{path.name}@{compute_checksum(path)}" if path.is_absolute() and path.exists() else name
