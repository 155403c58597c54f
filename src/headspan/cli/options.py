"""The options that several commands share."""

import logging
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Literal

from typer import Argument, Option

from headspan import heads, parsing
from headspan.errors import FileError, UsageError
from headspan.files import STANDARD_STREAM, check_not_input, check_writable, find_files

logger = logging.getLogger(__name__)

Treebanks = Annotated[list[str], Argument(help="Treebank files, directories or globs; - is standard input.")]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The text encoding of all input files.")]
RemoveStarLeaves = Annotated[
    bool, Option("--remove-star-leaves", help="Take leaves that start with * for empty elements, as in Keyaki.")
]
KeepFunctionTags = Annotated[bool, Option("--keep-function-tags", help="Keep function tags, as in NP-SBJ.")]
MarkHeads = Annotated[bool, Option("--mark-heads", help="End the label of each head child in -HD.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out malformed trees, with a warning for each.")]

Model = Annotated[
    str, Option("--model", metavar="MODEL", help="A bundled model, a directory, or hf:owner/name[@revision].")
]
Decoder = Annotated[
    parsing.DecoderName | None,
    Option(
        help="grammar: likely brackets that fit together as in the treebank. mbr: the most likely brackets. "
        "viterbi: the best derivation. Default: the first that the model supports."
    ),
]
MaxWords = Annotated[int, Option(min=1, help="A sentence with more words gets an error instead of a tree.")]
Threads = Annotated[int | None, Option(min=1, help="CPU threads. Default: one a core.")]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="Run on a local Dask cluster of N processes, one thread each.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Device = Annotated[
    str, Option(help="cpu, cuda, cuda:1 and so on. auto takes a working GPU, except for an int8 export.")
]
Precision = Annotated[
    Literal["auto", "bf16", "fp32"],
    Option(help="auto is int8 on a CPU if the model is exported, and 16 bits on a GPU. The others need PyTorch."),
]

Params = Annotated[str, Option(metavar="NAME|FILE", help="collins, nk, spmrl, or an EVALB parameter file.")]
AsJson = Annotated[bool, Option("--json", help="Write JSON instead of tables.")]

_RULES = ", ".join(heads.RULE_SETS.names)
_SOURCES = f"left, right, marked, {_RULES}, a rule table, CoNLL-U files, a selector's directory, or a parser."
_MAPS = f"Translate labels for the head source: {', '.join(heads.LABEL_MAPS.names)} (all model-made), or a file."
Heads = Annotated[str, Option("--heads", metavar="SOURCE", help=_SOURCES)]
OtherHeads = Annotated[
    str | None, Option("--heads", metavar="SOURCE", help="Find the heads anew, as by a rule set or a selector.")
]
LabelMap = Annotated[str | None, Option(metavar="NAME|FILE", help=_MAPS)]
Alignment = Annotated[
    heads.Alignment, Option(help="exact: a dependency tree must have the same words. tolerant: the same text.")
]


def select_sources(files: list[str] | None, text: str | None) -> list[str]:
    """Return the sources of a command that takes either `files` or `text`. The default is standard input."""
    if files and text is not None:
        raise UsageError("give either files or --text, not both")
    for file in files or []:
        if " " in file and not os.path.lexists(file) and not {"/", "\\", "*"} & set(file):
            raise FileError(file, None, "no such file or folder; text itself goes after --text")
    return (files or [STANDARD_STREAM]) if text is None else []


def get_terminal_width(output: str) -> int | None:
    """Return the terminal's width in columns, or None if `output` is not a terminal."""
    return (
        shutil.get_terminal_size().columns if output == STANDARD_STREAM and sys.stdout and sys.stdout.isatty() else None
    )


def load_head_finder(source: str | None, label_map: str | None, **settings: Any) -> heads.HeadFinder | None:
    """Load the head finder that --heads and --label-map specify, or return None without a `source`."""
    if label_map and not source:
        raise UsageError("--label-map has no effect without --heads")
    return parsing.head_finder(source, label_map=label_map, **settings) if source else None


def check_output(output: str, files: list[str], *tables: str | None) -> None:
    """Raise `FileError` if `output` can't be written, or is among `files` or those that the values `tables` name."""
    option_files = []
    for table in filter(None, tables):
        with suppress(FileError):  # the value is the name of a bundled resource
            option_files += find_files(table)
    check_not_input(output, [*files, *option_files])
    check_writable(output)


def log_warnings(notes: Iterable[str]) -> None:
    """Log each of `notes` as a warning."""
    for note in notes:
        logger.warning("%s", note)
