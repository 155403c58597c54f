"""The options of a parsing run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, get_args

from headspan.errors import UsageError, check_choice
from headspan.files import PathName
from headspan.formats import OutputFormat, OutputWriter, ReadOptions, get_output_format
from headspan.parsing import DEFAULT_MAX_WORDS, DEFAULT_MODEL, DecoderName

if TYPE_CHECKING:
    from headspan.models import Precision

DEFAULT_SHARD_SIZE = 50_000


@dataclass(frozen=True, kw_only=True)
class ParseOptions(ReadOptions):
    """The options of `headspan parse`, under the same names.

    Attributes:
        output_format: `--format`. By default, the output's suffix selects it.
        shard_size: The number of characters that are parsed together.
        width: The width of the pictures of the format `pretty`.
    """

    model: PathName = DEFAULT_MODEL
    output_format: OutputFormat | None = None
    decoder: DecoderName | None = None
    k_best: int = 0
    keep_function_tags: bool = False
    traces: bool = False
    mark_heads: bool = False
    heads: PathName | None = None
    label_map: PathName | None = None
    max_words: int = DEFAULT_MAX_WORDS
    shard_size: int = DEFAULT_SHARD_SIZE
    width: int | None = None
    threads: int | None = None
    device: str = "auto"
    precision: "Precision" = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("format", self.output_format or "brackets", get_args(OutputFormat))
        if self.k_best and self.output_format not in (None, "jsonl", "json", "parquet"):
            raise UsageError("--k-best needs --format jsonl, json or parquet")
        if self.k_best and self.keep_trees:
            raise UsageError("--k-best lists the model's own trees, so it can't be combined with --keep-trees")
        if self.mark_heads and self.output_format not in (None, "brackets"):
            raise UsageError("--mark-heads needs --format brackets; the other formats show heads without it")
        if self.traces and self.output_format in ("conllu", "csv", "tsv", "xlsx"):
            raise UsageError(f"{self.output_format} has no room for --traces; brackets, pictures, JSON and Parquet do")
        if self.label_map and not self.heads:
            raise UsageError("--label-map has no effect without --heads")

    def resolve_formats(self, files: Iterable[str], output: PathName) -> Self:
        """Return these options with the formats that the suffixes select. `files` of several formats leave it None."""
        formats = set(map(self.get_input_format, files))
        return replace(
            self,
            input_format=formats.pop() if len(formats) == 1 else None,
            is_format_inferred=not self.is_format_given,
            output_format=self.output_format or get_output_format(output),
        )

    @property
    def writer(self) -> OutputWriter:
        """The writer of the output format."""
        return OutputWriter(
            self.output_format or "brackets",
            mark_heads=self.mark_heads,
            width=self.width,
            phrase_heads=self.heads is not None and not self.follow_deps,
            keep_tags=self.keep_tags or self.follow_deps,
            keep_function_tags=self.keep_function_tags,
            traces=self.traces,
        )
