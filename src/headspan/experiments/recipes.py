"""The schema of recipe files, which docs/reference/recipes.md documents. Field names are the keys in those files."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from headspan.errors import FileError, format_invalid_value, format_unknown_name
from headspan.experiments.measures import BREAKDOWNS, MEASURES, REFERENCE, Task
from headspan.files import PathName
from headspan.files.toml import Key, TomlFile, to_snake_case
from headspan.heads import Alignment
from headspan.training.head_selector import DEFAULT_SELECTOR_EPOCHS

SPLIT = "{split}"


def _validate_split_pattern(pattern: str) -> str:
    if SPLIT not in pattern:
        raise ValueError(f"the pattern must contain {SPLIT} in place of train, dev or test")
    return pattern


def _to_source_table(source: object) -> object:
    return {"source": source} if isinstance(source, str) else source


_Values = Annotated[dict[str, Any], AfterValidator(lambda table: {to_snake_case(key): table[key] for key in table})]
_Pattern = Annotated[str, AfterValidator(_validate_split_pattern)]
_Pair = Annotated[list[str], Field(min_length=2, max_length=2)]


class _RecipeTable(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        populate_by_name=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class HeadSource(_RecipeTable):
    """A head source that a treebank defines for its conditions.

    A selector or lookup table is trained on the treebank `trained_on`, after applying the label map `training_map`.
    """

    source: str
    label_map: str | None = None
    trained_on: str | None = None
    training_map: str | None = None


class TreebankSpec(_RecipeTable):
    """The file patterns of a treebank, and the options shared by all its cells."""

    trees: _Pattern | None = None
    dependencies: _Pattern | None = None
    derivations: str | None = None
    splits: dict[Literal["train", "dev", "test"], str] = {}
    most: int | None = Field(None, ge=1)
    alignment: Alignment = "tolerant"
    marks: str | None = None
    lookup_rules: str = "collins"
    heads: dict[str, Annotated[HeadSource, BeforeValidator(_to_source_table)]] = {}
    settings: _Values = {}


class Claim(_RecipeTable):
    """A paper's claim that the first of `conditions` scores higher than the second, on some or all treebanks."""

    says: str
    conditions: _Pair
    measure: str | None = None
    treebanks: list[str] | None = None


class Study(_RecipeTable):
    """One grid of treebanks and conditions, and the contents of its report.

    `published` is indexed by measure, condition and treebank. For a breakdown, it has one value per row.
    """

    title: str | None = None
    text: str = ""
    task: Task = "parse"
    treebanks: list[str] = Field(min_length=1)
    settings: _Values = {}
    conditions: dict[str, _Values] = Field(min_length=1)
    measures: list[str] | None = None
    breakdowns: list[str] = []
    curves: bool = False
    compare: list[_Pair] | None = None
    headline: list[str] = []
    claims: list[Claim] = []
    published: dict[str, dict[str, dict[str, float | dict[str, float]]]] = {}

    @property
    def measure_names(self) -> list[str]:
        return self.measures or list(MEASURES[self.task])[:1]

    @property
    def pairs(self) -> list[list[str]]:
        first, *others = self.conditions
        return [[other, first] for other in others] if self.compare is None else self.compare


class Recipe(_RecipeTable):
    """The top level of a recipe: treebanks, studies, seeds and shared settings."""

    title: str | None = None
    text: str = ""
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field([1], min_length=1)
    selector_epochs: int = Field(DEFAULT_SELECTOR_EPOCHS, ge=1)
    settings: _Values = {}
    treebanks: dict[str, TreebankSpec]
    studies: dict[str, Study] = Field(min_length=1)


class RecipeFile(TomlFile):
    """A parsed and validated recipe file.

    Args:
        file: The path of the TOML file.

    Raises:
        FileError: If the file is invalid. The message names the line.
    """

    def __init__(self, file: PathName) -> None:
        super().__init__(file)
        try:
            self.recipe = Recipe.model_validate(self.content)
        except ValidationError as error:
            raise self._convert_error(error) from None
        for key, kind, name, choices in _iter_references(self.recipe):
            if name not in choices:
                raise self.make_error(key, format_unknown_name(kind, name, choices))

    def _convert_error(self, error: ValidationError) -> FileError:
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        key = details["loc"]
        name = ".".join(part for part in key if isinstance(part, str) and part != "float")
        if details["type"] == "extra_forbidden":
            table_types: list[type[_RecipeTable]] = [Recipe, Study, TreebankSpec, Claim, HeadSource]
            keys = {str(field.alias) for table in table_types for field in table.model_fields.values()} - {key[-1]}
            similar = difflib.get_close_matches(str(key[-1]), sorted(keys), 1, 0.75)
            hint = f"did you mean {similar[0]!r}?" if similar else "a training setting goes under settings"
            return self.make_error(key, f"{name} is no key of a recipe; {hint}")
        if details["type"] == "missing":
            return self.make_error(key, f"{name} is required")
        return self.make_error(key, f"{name} {format_invalid_value(details)}")


def _iter_references(recipe: Recipe) -> Iterator[tuple[Key, str, str, list[str]]]:
    """Yield the key, kind, value and valid choices of each name that `recipe` refers to."""
    for name, treebank in recipe.treebanks.items():
        for alias, source in treebank.heads.items():
            if source.trained_on:
                yield ("treebanks", name, "heads", alias), "treebank", source.trained_on, list(recipe.treebanks)

    for name, study in recipe.studies.items():
        conditions, measures, breakdowns = list(study.conditions), list(MEASURES[study.task]), BREAKDOWNS[study.task]
        uses: list[tuple[Key, str, Sequence[str], list[str]]] = [
            (["treebanks"], "treebank", study.treebanks, list(recipe.treebanks)),
            (["measures"], "measure", study.measure_names, measures),
            (["breakdowns"], "breakdown", study.breakdowns, list(breakdowns)),
            (["compare"], "condition", [item for pair in study.pairs for item in pair], conditions),
            (["headline"], "condition", study.headline, conditions),
        ]
        for index, claim in enumerate(study.claims):
            uses.append((["claims", index, "conditions"], "condition", claim.conditions, conditions))
            uses.append((["claims", index, "measure"], "measure", [claim.measure or study.measure_names[0]], measures))
            uses.append((["claims", index, "treebanks"], "treebank", claim.treebanks or [], study.treebanks))
        for measure, by_condition in study.published.items():
            uses.append((["published", measure], "measure", [measure], [*measures, *breakdowns]))
            for condition, by_treebank in by_condition.items():
                uses.append((["published", measure, condition], "condition", [condition], [*conditions, REFERENCE]))
                uses.append((["published", measure, condition], "treebank", list(by_treebank), study.treebanks))
        yield from (
            (("studies", name, *key), kind, item, choices) for key, kind, used, choices in uses for item in used
        )
