"""The files of a model directory, and `config.json`, which defines the model apart from its weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from headspan.binarization import MODES, Mask, ModeName, punctuation_arcs
from headspan.errors import FileError, ModelError, format_validation_error, wrap_load_errors
from headspan.files import read_lines, read_versioned_json, strip_directories, write_text
from headspan.layers import Layers
from headspan.migrations import migrate_model_config
from headspan.models.grammar import Grammar
from headspan.text import Language, TokenizerName, get_tokenizer_language, list_tokenizer_names
from headspan.trees import Chain, Punctuation

FORMAT_VERSION = 4

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
ENCODER_GRAPH, WORDS_GRAPH = "encoder.onnx", "words.onnx"
ENCODER_PATH_FILE = "encoder-folder.txt"
CARD_FILE = "README.md"
RUN_FILE = "run.json"

SELECTOR_FILE = "selector.json"
SELECTOR_WEIGHTS_FILE = "selector.safetensors"
LOOKUP_FILE = "lookup.json"

CHECKSUM_PREFIX = "sha256:"

Architecture = Literal["additive", "biaffine", "berkeley"]
Precision = Literal["auto", "bf16", "fp32"]
LossName = Literal["crf", "margin"]


def _make_tokenizer_validator(*extra_choices: str) -> AfterValidator:
    def validate_name(name: str) -> str:
        if name not in (choices := [*extra_choices, *list_tokenizer_names()]):
            raise ValueError(f"choose from {', '.join(choices)}")
        return name

    return AfterValidator(validate_name)


TokenizerChoice = Annotated[str, _make_tokenizer_validator("auto", "none")]

_FileName = Annotated[str, Field(pattern=r"^\w+\.(onnx|json|safetensors)$")]


class SubwordConfig(BaseModel, frozen=True):
    """How the subword pieces of a sentence are arranged as the encoder's input.

    Attributes:
        start: The id of the start token.
        end: The id of the end token.
        padding: The id of the padding token.
        unknown: The id of the unknown token.
        window: The maximum number of pieces in an input row.
        max_word_pieces: The number of pieces after which a word is truncated.
        has_multiwords: Encode a treebank's `parce_que` as the "parce que" of raw text.
        unspaced_first_word: Encode the first word without a leading space, as in pretraining. With the space, RoBERTa's
            lower layers represent that word poorly unless they are fine-tuned.
    """

    start: int
    end: int
    padding: int
    unknown: int
    window: PositiveInt
    max_word_pieces: PositiveInt
    has_multiwords: bool = False
    unspaced_first_word: bool = False


class NetworkConfig(BaseModel, frozen=True):
    """The architecture, sizes and dropout rates of the network above the encoder."""

    architecture: Architecture
    attention_layers: int = 2
    attention_size: PositiveInt = 1024
    span_size: PositiveInt
    arc_size: PositiveInt
    label_size: PositiveInt
    classifier_size: PositiveInt = 128
    dropout: float
    encoder_dropout: float
    word_shapes: bool = False


class AdapterConfig(BaseModel, frozen=True):
    """A LoRA adapter, and the pretrained encoder that it was trained on.

    Attributes:
        encoder: A name on the hub, or a directory.
        revision: The commit on the hub, or the checksum of the directory's weights.
        rank: The rank of the updates.
        alpha: The updates are scaled by `alpha / rank`.
        frozen_layers: The number of lowest layers that have no update.
        shares_tokenizer: Whether the tokenizer file is read from the encoder's directory.
    """

    encoder: str
    revision: str
    rank: PositiveInt
    alpha: PositiveInt
    frozen_layers: NonNegativeInt = 0
    shares_tokenizer: bool = False

    @property
    def scale(self) -> float:
        return self.alpha / self.rank

    @property
    def is_local(self) -> bool:
        return self.revision.startswith(CHECKSUM_PREFIX)


class ModelConfig(BaseModel, frozen=True, extra="forbid"):
    """The content of a model's `config.json`.

    Attributes:
        tokenizer: The tokenizer that splits raw text as the treebank is split. If None, the input must be tokenized.
        paired_parentheses: Whether a phrase must contain both parentheses of a pair or neither.
        temperature: The divisor of all scores.
        threshold: The confidence above which the `mbr` decoder keeps a bracket.
        grammar: The grammar of the training trees, for the `grammar` decoder.
        adapter: If set, the directory does not contain the pretrained encoder's weights.
        training: The training settings. They don't affect parsing.
        versions: The versions of the packages that made the model. They don't affect parsing.
        checksums: The SHA-256 of each exported file.
        graphs: For each ONNX file, the names of the weights that are stored outside it.
    """

    format_version: int = FORMAT_VERSION
    runtime: Literal["torch", "onnx"] = "torch"
    tokenizer: Annotated[TokenizerName, _make_tokenizer_validator()] | None = None
    mode: ModeName
    loss: LossName = "crf"
    excludes_punctuation: bool = True
    paired_parentheses: bool = False
    temperature: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    threshold: float = Field(default=0.5, gt=0, lt=1)
    layers: Layers
    punctuation: Punctuation
    subwords: SubwordConfig
    network: NetworkConfig
    encoder: dict[str, Any]
    adapter: AdapterConfig | None = None
    training: dict[str, Any]
    versions: dict[str, str]
    checksums: dict[_FileName, str] = {}
    graphs: dict[_FileName, tuple[str, ...]] = {}
    grammar: Grammar | None = None

    @property
    def labels(self) -> tuple[Chain, ...]:
        return self.layers.labels.chains

    @property
    def tags(self) -> tuple[str, ...]:
        return self.layers.tags.tags

    @property
    def language(self) -> Language | None:
        """The language of the tokenizer, or None if there is no tokenizer."""
        return get_tokenizer_language(self.tokenizer) if self.tokenizer else None

    @property
    def finds_heads(self) -> bool:
        return MODES[self.mode].lexicalized

    @property
    def has_float_weights(self) -> bool:
        """Whether the directory has the unquantized trained weights. Exporting keeps those only for an adapter."""
        return self.runtime == "torch" or self.adapter is not None

    @property
    def summary(self) -> str:
        return f"{self.mode}, {self.network.architecture}, {self.loss} loss"

    @property
    def files(self) -> list[str]:
        """The names of the model's files other than `config.json`."""
        tokenizer = [] if self.adapter and self.adapter.shares_tokenizer else [TOKENIZER_FILE]
        weights = [WEIGHTS_FILE] if self.has_float_weights or any(self.graphs.values()) else []
        return [*tokenizer, *weights, *self.graphs]

    def compute_allowed_arcs(self, sentences: Sequence[Sequence[str]]) -> Mask:
        """Compute the arcs that any tree may use, in both training and parsing.

        Args:
            sentences: The words of each sentence.

        Returns:
            A mask of shape [sentence, head, dependent], where 0 is the root and words count from 1.
        """
        width, excludes = max(map(len, sentences)), self.excludes_punctuation
        rows = ([excludes and word in self.punctuation for word in words] for words in sentences)
        return punctuation_arcs([row + [True] * (width - len(row)) for row in rows])


def write_config(directory: Path, config: ModelConfig) -> None:
    """Write `config.json`. Users share that file, so a local encoder's path goes into `encoder-folder.txt` instead.

    Args:
        directory: The model directory.
        config: The configuration, which is written in the current format.

    Raises:
        FileError: If a file can't be written.
    """
    adapter = config.adapter
    if adapter and adapter.is_local:
        write_text(directory / ENCODER_PATH_FILE, f"{adapter.encoder}\n")
        adapter = adapter.model_copy(update={"encoder": strip_directories(adapter.encoder)})
    stored = config.model_copy(update={"format_version": FORMAT_VERSION, "adapter": adapter})
    write_text(directory / CONFIG_FILE, stored.model_dump_json(indent=1) + "\n")


def read_config(directory: Path) -> ModelConfig:
    """Read a model's configuration, in any released format.

    Args:
        directory: The model directory.

    Returns:
        The configuration.

    Raises:
        ModelError: If the directory or `config.json` is missing, or the configuration is invalid.
        FileError: If `config.json` is not JSON, has no `format_version`, or has a later one.
    """
    file = directory / CONFIG_FILE
    if not directory.is_dir():
        raise ModelError(f"{directory}: no such model directory")
    if not file.exists():
        raise ModelError(f"{directory}: this is not a model directory, as it has no {CONFIG_FILE}")
    content = read_versioned_json(file, FORMAT_VERSION)
    with wrap_load_errors(file):
        content = migrate_model_config(content)
    try:
        config = ModelConfig.model_validate(content)
    except ValidationError as error:
        raise ModelError(f"{file} is corrupt: {format_validation_error(error)}") from None
    if config.adapter and (directory / ENCODER_PATH_FILE).exists() and not Path(config.adapter.encoder).is_absolute():
        path = "".join(read_lines(directory / ENCODER_PATH_FILE, "utf-8-sig")).strip()
        return config.model_copy(update={"adapter": config.adapter.model_copy(update={"encoder": path})})
    return config


@contextmanager
def replace_model_atomically(directory: Path) -> Iterator[Path]:
    """Replace the model in a directory if the context exits without an error.

    `config.json` is moved last, so a directory that has this file never mixes the files of two models.

    Args:
        directory: The model directory, which must exist.

    Yields:
        A temporary directory in which to write the new model.

    Raises:
        FileError: If `directory` can't be written.
    """
    try:
        with TemporaryDirectory(prefix=".model-", dir=directory) as name:
            yield (staging_directory := Path(name))
            old_config, new_config = directory / CONFIG_FILE, staging_directory / CONFIG_FILE
            if old_config.exists() and old_config.read_bytes() != new_config.read_bytes():
                old_config.unlink()
            for stale_file in [*directory.glob("*.onnx"), directory / ENCODER_PATH_FILE, directory / TOKENIZER_FILE]:
                if not (staging_directory / stale_file.name).exists():
                    stale_file.unlink(missing_ok=True)
            for file in sorted(staging_directory.iterdir(), key=lambda file: file == new_config):
                file.replace(directory / file.name)
    except OSError as error:
        raise FileError(directory, None, f"the model can't be written here: {error.strerror}") from None
