"""The settings of a training run. The command-line flags and the TOML keys are generated from these fields."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from headspan.binarization import DEFAULT_INVENTORY, INVENTORIES, MODES, ModeName, Style
from headspan.binarization.priors import PREFERENCES
from headspan.errors import UsageError, format_invalid_value, format_unknown_name
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, PathName, strip_directories
from headspan.files.toml import TomlFile, to_snake_case
from headspan.heads import LABEL_MAPS, Alignment
from headspan.models.catalog import is_on_hub, list_installed_models
from headspan.models.config import Architecture, LossName, TokenizerChoice
from headspan.models.grammar import DEFAULT_GRAMMAR_WEIGHT
from headspan.parsing.loading import list_head_source_names
from headspan.scoring import DEFAULT_PARAMETERS, PARAMETER_SETS
from headspan.text import load_language

PriorWeight = float | Literal["hard"]

PRIORS = ("head_bonus", "punctuation_prior", "content_prior", "phrase_prior")

MAY_CHANGE_ON_RESUME = frozenset(
    {"train", "dev", "deps", "dev_deps", "text", "heads", "out"}
    | {"threads", "device", "precision", "accumulate", "checkpoint_seconds", "skip_checkpoints"}
)
"""The paths of the data and the head source may change, because the data checksum covers their content."""

ARCHITECTURES: dict[Architecture, dict[str, Any]] = {
    "additive": {},
    "biaffine": {"span_size": 500, "arc_size": 500, "label_size": 100, "dropout": 0.33},
    "berkeley": {"span_size": 500, "arc_size": 500, "dropout": 0.2, "mode": "con", "loss": "margin"},
}
"""The defaults that each architecture overrides. Those of `biaffine` are from Hou & Li's Table 11."""

_DEFAULT_HEAD_BONUS = 3.0
_MAX_PRIOR_WEIGHT = 10_000
_PREREQUISITES = {
    "head_bonus": "heads",
    "label_map": "heads",
    "alignment": "heads",
    "function_word_tags": "content_prior",
    "preferences": "phrase_prior",
    "unseen_labels": "from_",
    "new_layers_only": "from_",
    "text": "teacher",
    "frozen_layers": "lora_rank",
}


@dataclass(frozen=True)
class PathSetting:
    """Marks a setting whose value is a path unless it is one of `names`. `metavar` is its placeholder in `--help`."""

    metavar: str
    names: Callable[[], Iterable[str]] = lambda: [STANDARD_STREAM]


def expand_home(value: object) -> object:
    """Expand a leading `~`, which no shell has expanded in a TOML file.

    `Path.expanduser` would drop a leading `./`, which distinguishes a directory from a model's name.

    Args:
        value: The unvalidated value of a setting.

    Returns:
        The expanded path as a string, or `value` itself if it is not a path.
    """
    return os.path.expanduser(value) if isinstance(value, str | os.PathLike) else value  # noqa: PTH111


def _to_strength(value: object) -> object:
    if value == "hard":
        return value
    with suppress(ValueError):
        if 0 <= (weight := float(str(value))) <= _MAX_PRIOR_WEIGHT:
            return weight
    raise ValueError(f"give a weight from 0 to {_MAX_PRIOR_WEIGHT:,}, or hard")


def _get_language_code(name: str) -> str:
    return load_language(name).code


_Strength = Annotated[PriorWeight, BeforeValidator(_to_strength)]
_Tags = Annotated[str, BeforeValidator(lambda value: " ".join(map(str, value)) if isinstance(value, list) else value)]
_Path = Annotated[str, BeforeValidator(expand_home), Field(min_length=1)]
_Files = Annotated[
    list[_Path],
    BeforeValidator(lambda value: [value] if isinstance(value, str | os.PathLike) else value),
    PathSetting("FILE"),
]
_Model = Annotated[_Path | None, PathSetting("MODEL", list_installed_models)]


class Settings(BaseModel):
    """The data, the model and the hyperparameters of a training run. Each field has a description.

    If `from_` is set, `train` replaces the defaults with the source model's settings.

    Raises:
        UsageError: If a value is invalid, or settings conflict.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    train: _Files = Field(min_length=1, description="Training trees: a file, directory or quoted glob. May repeat.")
    dev: _Files = Field([], description="Trees to choose the best epoch on. Default: a tenth of the training trees.")
    deps: _Files = Field([], description="CoNLL-U of any sentences, to learn UD, lemmas and features. May repeat.")
    dev_deps: _Files = Field([], description="CoNLL-U whose scores count with F1 in choosing the best epoch.")
    keep_dev_overlap: bool = Field(
        False, description="Train on sentences that are in dev too, as a published split may. Dev scores then flatter."
    )
    out: Annotated[_Path, PathSetting("DIR")] = Field(
        description="The directory for the model, the log and the checkpoint."
    )
    encoding: str = Field(DEFAULT_ENCODING, description="The text encoding of the treebanks and tables.")
    remove_star_leaves: bool = Field(False, description="Take leaves that start with * for empty elements.")
    keep_function_tags: bool = Field(False, description="Make function tags part of the labels, and score them.")
    skip_bad: bool = Field(False, description="Leave out malformed trees, with a warning for each.")
    max_words: int = Field(150, ge=1, description="Leave out training sentences with more words.")
    punctuation_tags: _Tags | None = Field(
        None, description="The punctuation tags, with spaces between. Default: found from the training trees."
    )
    paired_parentheses: bool = Field(False, description="Let the model never split a pair of parentheses.")
    language: Annotated[str, AfterValidator(_get_language_code)] | None = Field(
        None, description="The trees' language, such as fr, for tokenizing raw text. Default: English, if it is."
    )
    tokenizer: TokenizerChoice = Field(
        "auto", description="auto takes the one that fits the language and trees. Or none, english or english-ptb."
    )
    params: Annotated[_Path, PathSetting("NAME|FILE", lambda: PARAMETER_SETS)] = Field(
        DEFAULT_PARAMETERS, description="How dev is scored: collins, nk, spmrl or an EVALB file."
    )

    from_: _Model = Field(None, description="A trained model to continue from. Its settings become the defaults.")
    unseen_labels: Literal["auto", "keep", "drop"] = Field(
        "auto", description="Labels and tags that only --from has. auto keeps them if it has most of the trees' labels."
    )
    new_layers_only: bool = Field(
        False, description="Train only the output layers that --from lacks. Its other output does not change."
    )
    teacher: _Model = Field(None, description="A model that parses --text, and adds the layers that a sentence lacks.")
    text: _Files = Field([], description="Raw text for the teacher, in which each line is a paragraph. May repeat.")
    encoder: _Path = Field(
        "google-bert/bert-base-multilingual-cased", description="A Hugging Face name, or a directory."
    )
    encoder_revision: str | None = Field(
        None, min_length=1, description="The encoder's branch, tag or commit on the hub."
    )
    encoder_layers: int | None = Field(None, ge=1, description="Keep only this many of the lowest encoder layers.")
    feed_forward_size: int | None = Field(None, ge=1, description="Keep this many neurons per feed-forward layer.")
    lora_rank: int = Field(0, ge=0, description="Freeze the encoder, and train an adapter of this rank. Try 16.")
    frozen_layers: int = Field(0, ge=0, description="The number of lowest layers without an adapter. Saves time.")

    mode: ModeName = Field("lex-latent", description="The forest that a gold tree becomes.")
    heads: Annotated[_Path | None, PathSetting("SOURCE", lambda: [*list_head_source_names(), STANDARD_STREAM])] = Field(
        None, description="The head source of con, lex-head or --head-bonus. Default for con: left."
    )
    label_map: Annotated[_Path | None, PathSetting("NAME|FILE", lambda: LABEL_MAPS.names)] = Field(
        None, description="Translate labels for the head source: a bundled map or a file."
    )
    alignment: Alignment = Field("tolerant", description="How the words of CoNLL-U heads are matched to the trees'.")
    punctuation_style: Style = Field("plain", description="aware groups at punctuation, in a latent forest too.")
    inventory: Annotated[_Path, PathSetting("NAME|FILE", lambda: INVENTORIES.names)] = Field(
        DEFAULT_INVENTORY, description="The punctuation of aware and raised: a language or a file."
    )
    head_bonus: _Strength | None = Field(None, description="The bonus for the arcs of --heads. Default: 3.")
    punctuation_prior: _Strength | None = Field(
        None, description="The penalty for punctuation as a head. Default: hard."
    )
    content_prior: _Strength | None = Field(None, description="The preference for content words as heads.")
    function_word_tags: _Tags | None = Field(
        None, description="The tags of function words, with spaces between. Default: those of the common tag sets."
    )
    phrase_prior: _Strength | None = Field(None, description="The preference for the heads in --preferences.")
    preferences: Annotated[_Path, PathSetting("NAME|FILE", lambda: PREFERENCES.names)] = Field(
        "penn", description="Which children should head which phrases: penn, or a file."
    )
    prior_fade: float | None = Field(
        None, gt=0, le=1, description="The fraction of the steps over which the priors' weights fall to 0."
    )

    loss: LossName = Field("crf", description="The objective.")
    samples: int | None = Field(None, ge=1, description="Trees drawn from a forest for the margin. Default: exact.")
    architecture: Architecture = Field(
        "additive", description="The scorers. biaffine is Hou & Li's and berkeley Qi et al.'s, with their own defaults."
    )
    attention_layers: int = Field(2, ge=0, description="The layers of berkeley's partitioned self-attention.")
    attention_size: int = Field(1024, ge=32, multiple_of=32, description="The width of those attention layers.")
    span_size: int = Field(160, ge=1, description="The width of the span scorer.")
    arc_size: int = Field(128, ge=1, description="The width of the arc scorers.")
    label_size: int = Field(256, ge=1, description="The width of the label scorer.")
    classifier_size: int = Field(128, ge=1, description="The width of the scorers of function tags and relations.")
    word_shapes: bool = Field(False, description="Show the encoder each word's case. For uncased encoders.")
    min_chain_count: int = Field(1, ge=1, description="Learn a rarer unary chain as its outermost label.")
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout in the scorers.")
    encoder_dropout: float = Field(0.1, ge=0, lt=1, description="Dropout in the encoder and on its output.")

    epochs: int = Field(10, ge=1, description="Passes over the training sentences.")
    batch_size: int = Field(1000, ge=1, description="Subwords in a batch, padding included, over all processes.")
    accumulate: int = Field(1, ge=1, description="Split each batch into this many parts, to use less memory.")
    lr: float = Field(1e-3, gt=0, description="The scorers' peak learning rate.")
    encoder_lr: float | None = Field(
        None,
        gt=0,
        description="The encoder's peak rate. Default: 5e-4 for an adapter, 2e-4 up to a width of 512, and else 5e-5.",
    )
    warmup: float = Field(0.1, ge=0, le=1, description="The fraction of the steps over which the rates rise.")
    clip: float = Field(5.0, gt=0, description="The maximum gradient norm.")
    tag_weight: float = Field(1.0, ge=0, description="The weight of the tagging loss.")
    function_weight: float = Field(1.0, ge=0, description="The weight of the function tag loss. 0 omits the layer.")
    trace_weight: float = Field(1.0, ge=0, description="The weight of the trace loss. 0 omits the layer.")
    ud_weight: float = Field(1.0, ge=0, description="The weight of the UD loss. 0 omits the layer.")
    grammar_weight: float = Field(
        DEFAULT_GRAMMAR_WEIGHT,
        ge=0,
        allow_inf_nan=False,
        description="The weight of the counted grammar in decoding. 0 omits it.",
    )
    lemma_weight: float = Field(1.0, ge=0, description="The weight of the lemma loss. 0 omits the layer.")
    feature_weight: float = Field(1.0, ge=0, description="The weight of the UD feature loss. 0 omits the layer.")
    seed: int = Field(1, ge=0, lt=2**32, description="The seed of all random choices.")

    device: str = Field("auto", description="cpu, cuda, cuda:1 and so on. auto takes CUDA where there is one.")
    precision: Literal["auto", "bf16", "fp32"] = Field(
        "auto", description="auto takes bf16 where the hardware has it, and on a CPU int8 for a frozen encoder."
    )
    threads: int | None = Field(None, ge=1, description="CPU threads. Default: one per core.")
    checkpoint_seconds: float = Field(120, ge=0, description="The time between checkpoints within an epoch.")
    skip_checkpoints: bool = Field(False, description="Write no checkpoints. Faster, but the run can't resume.")

    def __init__(self, **values: Any) -> None:
        defaults = {} if values.get("from_") else get_architecture_defaults(values.get("architecture"))
        try:
            super().__init__(**(defaults | values))
        except ValidationError as error:
            raise SettingError(error) from None
        if self.is_complete and (reason := next(self._find_conflicts(), None)):
            raise UsageError(reason)

    @property
    def is_complete(self) -> bool:
        """Whether no setting remains to be inherited from a source model."""
        return not self.from_ or self.model_fields_set >= type(self).model_fields.keys()

    @property
    def excludes_punctuation(self) -> bool:
        """Whether punctuation is never a head. This hard prior is part of the model, so it also applies in parsing."""
        return self.mode == "lex-latent" and self.punctuation_prior in (None, "hard")

    @property
    def prior_weights(self) -> dict[str, PriorWeight | None]:
        """The weight of each of the `PRIORS`. In lex-latent, setting `heads` gives `head_bonus` a default."""
        weights = {prior: getattr(self, prior) for prior in PRIORS}
        has_default = self.mode == "lex-latent" and self.heads and self.head_bonus is None
        return weights | {"head_bonus": _DEFAULT_HEAD_BONUS} if has_default else weights

    def anchored(self) -> dict[str, Any]:
        """Return the settings with absolute paths, which are valid from any working directory."""
        return self._dump_with_paths(lambda path: str(Path(path).resolve()))

    def shareable(self) -> dict[str, Any]:
        """Return the settings for a model's `config.json`: without `out`, and with paths reduced to base names."""
        values = self._dump_with_paths(lambda path: strip_directories(str(Path(path).resolve())))
        return {name: value for name, value in values.items() if name != "out"}

    def _dump_with_paths(self, transform: Callable[[str], str]) -> dict[str, Any]:
        values = self.model_dump()
        for name, annotation in get_path_settings().items():
            value, names = values[name], {None, *annotation.names()}
            paths = value if isinstance(value, list) else [value]
            transformed = [path if path in names or is_on_hub(path) else transform(path) for path in paths]
            values[name] = transformed if isinstance(value, list) else transformed[0]
        if Path(self.encoder).is_absolute() or (Path(self.encoder).is_dir() and not self.from_):
            values["encoder"] = transform(self.encoder)
        return values

    def _find_conflicts(self) -> Iterator[str]:
        """Yield an error message for each combination of settings that is invalid or has no effect."""
        name, mode, is_berkeley = self.mode, MODES[self.mode], self.architecture == "berkeley"
        defaults = get_default_settings() | get_architecture_defaults(self.architecture)
        changed = {key for key, value in defaults.items() if getattr(self, key) != value}

        if is_berkeley and mode.lexicalized:
            yield f"the berkeley architecture scores no arcs, so it can't train as {name}: use con or con-latent"
        if not is_berkeley and changed & {"attention_layers", "attention_size"}:
            yield "--attention-layers and --attention-size belong to --architecture berkeley"
        if is_berkeley and changed & ({"span_size"} if self.deps else {"span_size", "arc_size"}):
            yield "--span-size and --arc-size belong to --architecture additive or biaffine"
        if is_berkeley and mode.latent and self.punctuation_style == "aware":
            yield "aware changes nothing for berkeley as con-latent, which gives all binarizations one score: use con"

        if name == "lex-head" and not self.heads:
            yield "lex-head trains on given heads: name a rule set, a CoNLL-U file or a selector with --heads"
        if self.heads and not mode.takes_heads and mode.lexicalized:
            yield f"{name} takes no --heads, as they are always the {mode.default_heads}most children: use lex-head"
        if self.heads and not mode.takes_heads:
            yield f"{name} takes no --heads, as it has no heads: use con"
        if self.punctuation_style == "raised" and mode.latent:
            yield f"raised is one way to binarize, and {name} trains on all at once: use plain or aware"
        if self.punctuation_style == "plain" and "inventory" in changed:
            yield "--inventory has no effect with --punctuation-style plain, which takes punctuation for ordinary words"

        for prior in PRIORS:
            if prior in changed and name != "lex-latent":
                yield f"{format_flag(prior)} guides a choice of heads, which only lex-latent makes, and not {name}"
        if self.prior_fade and not any(isinstance(weight, float) and weight for weight in self.prior_weights.values()):
            yield "--prior-fade finds no prior with a weight: give one, such as --heads or --phrase-prior 3"
        for key, prerequisite in _PREREQUISITES.items():
            if key in changed and prerequisite not in changed:
                yield f"{format_flag(key)} has no effect without {format_flag(prerequisite)}"
        if self.language and self.tokenizer != "auto":
            yield "--language chooses the tokenizer, so give only one of --language and --tokenizer"
        if (self.deps or self.dev_deps) and not self.ud_weight:
            yield "--deps and --dev-deps have no effect with --ud-weight 0"
        if self.new_layers_only and (self.encoder_layers or self.feed_forward_size):
            yield "--new-layers-only keeps the encoder as it is, so omit --encoder-layers and --feed-forward-size"
        if self.lora_rank and self.feed_forward_size:
            yield "an adapter needs whole layers: --feed-forward-size needs --lora-rank 0"

        if self.samples and self.loss != "margin":
            yield "--samples belongs to --loss margin: the CRF loss sums over the whole forest"
        if self.samples and not mode.latent:
            yield f"--samples draws trees from a forest, and that of {name} has only one"
        if self.samples and is_berkeley:
            yield "--samples changes nothing for the berkeley architecture, which gives all trees of a forest one score"


class SettingError(UsageError):
    """An unknown, missing or invalid setting. `name` is used to find its line in a TOML file."""

    def __init__(self, error: ValidationError) -> None:
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        self.name = str(details["loc"][0])
        if details["type"] == "extra_forbidden":
            message = format_unknown_name("setting", self.name, Settings.model_fields)
        elif details["type"] == "missing":
            message = f"the setting {self.name!r} is required: give it as --{self.name}, or in the file of --config"
        else:
            message = f"the setting {self.name!r} {format_invalid_value(details)}"
        super().__init__(message)


def read_settings(
    *files: PathName,
    overrides: Mapping[str, Any] = {},
    earlier: Callable[[str], Mapping[str, Any]] | None = None,
) -> Settings:
    """Read settings from TOML files.

    Args:
        *files: TOML files, whose keys are the flags' names with `-` or `_`. A later file overrides an earlier one.
        overrides: Values by field name, which override the files.
        earlier: A function from an output directory to the settings of its run, which replace the defaults.

    Returns:
        The validated settings.

    Raises:
        FileError: If a file can't be read, or has an invalid setting.
        UsageError: If an override is invalid, a required setting is missing, or settings conflict.
    """
    toml_files = [TomlFile(file, overrides.get("encoding", DEFAULT_ENCODING)) for file in files]
    locations = {
        "from_" if key == "from" else to_snake_case(key): (toml, key) for toml in toml_files for key in toml.content
    }
    values = {**{name: toml.content[key] for name, (toml, key) in locations.items()}, **overrides}
    output_directory = expand_home(values.get("out"))
    try:
        return Settings(
            **{**(earlier(output_directory) if earlier and isinstance(output_directory, str) else {}), **values}
        )
    except SettingError as error:
        if error.name in locations.keys() - overrides.keys():
            toml, key = locations[error.name]
            raise toml.make_error([key], str(error)) from None
        raise


def get_default_settings() -> dict[str, Any]:
    """Return the default of each optional setting."""
    return {name: field.default for name, field in Settings.model_fields.items() if not field.is_required()}


def get_architecture_defaults(architecture: object) -> dict[str, Any]:
    """Return the defaults that `architecture` overrides, or an empty dictionary if the value is invalid."""
    return next((defaults for name, defaults in ARCHITECTURES.items() if name == architecture), {})


def get_path_settings() -> dict[str, PathSetting]:
    """Return the `PathSetting` of each setting that is a path."""
    fields = Settings.model_fields.items()
    return {
        name: annotation
        for name, field in fields
        for annotation in field.metadata
        if isinstance(annotation, PathSetting)
    }


def format_flag(setting: str) -> str:
    """Return the command-line flag of `setting`, such as `--encoder-lr` for `encoder_lr`."""
    return f"--{setting.rstrip('_').replace('_', '-')}"
