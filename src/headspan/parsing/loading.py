"""Resolving names: a model's name to a parser, and a head source's name to a head finder.

The two depend on each other, because a parser can use a head finder and can also be one.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from headspan import heads
from headspan.errors import FileError, UsageError, require_torch
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, PathName, find_files, read_lines, strip_directories
from headspan.heads import Alignment, HeadFinder
from headspan.models import Precision, load_model
from headspan.models.catalog import is_model, list_installed_models
from headspan.parsing.latent_heads import LatentHeads
from headspan.parsing.options import DEFAULT_MAX_WORDS, DEFAULT_MODEL, DecoderName
from headspan.parsing.parser import Parser

_DEPENDENCY_FILE = re.compile(r"\.conll|\.dp$", re.IGNORECASE)
_BUILTIN_FINDERS: dict[str, Callable[[], HeadFinder]] = {
    "left": lambda: heads.LEFTMOST,
    "right": lambda: heads.RIGHTMOST,
    "marked": heads.MarkedHeads,
}


def load(
    model: PathName = DEFAULT_MODEL,
    *,
    decoder: DecoderName | None = None,
    heads: HeadFinder | PathName | None = None,
    max_words: int = DEFAULT_MAX_WORDS,
    threads: int | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    keep_function_tags: bool = False,
) -> Parser:
    """Load a parser.

    A model on the hub, and an adapter's encoder, are downloaded once. No pickle is read, and no remote code is run.

    Args:
        model: An installed model's name, a model directory, or `hf:owner/name[@revision]`.
        decoder: `grammar`, `mbr` or `viterbi`. The default is the first of these that the model supports.
        heads: A head finder, or any source that `head_finder` accepts, to use instead of the model's heads.
        max_words: The maximum sentence length. A longer sentence gets an error instead of a tree.
        threads: The number of CPU threads. The default is one per core.
        device: `auto`, `cpu`, `cuda`, `cuda:1` and so on.
        precision: `bf16` or `fp32` runs the model in PyTorch at that precision. `auto` is int8 for an exported model on
            a CPU, `fp32` for any other there, and `bf16` on a GPU, or `fp16` on an older one.
        keep_function_tags: Include function tags in the labels, as in `NP-SBJ`.

    Returns:
        The parser.

    Raises:
        ModelError: If the model is missing or corrupt.
        UsageError: If an argument is invalid.

    Examples:
        >>> print(load().parse("It rained.")[0].tree)
        (TOP (S (NP (PRP It)) (VP (VBD rained)) (. .)))
    """
    finder = None if heads is None else head_finder(heads, threads=threads, device=device)
    return Parser(
        load_model(model, device=device, threads=threads, precision=precision),
        decoder=decoder,
        heads=finder,
        max_words=max_words,
        threads=threads,
        keep_function_tags=keep_function_tags,
        model_name=strip_directories(str(Path(model).absolute() if Path(model).is_dir() else model)),
    )


def list_head_source_names() -> list[str]:
    """Return the head sources that are names rather than paths."""
    return [*_BUILTIN_FINDERS, *heads.RULE_SETS.names, *list_installed_models()]


def head_finder(
    source: PathName | HeadFinder,
    *,
    label_map: PathName | None = None,
    alignment: Alignment = "tolerant",
    encoding: str = DEFAULT_ENCODING,
    threads: int | None = None,
    device: str = "auto",
) -> HeadFinder:
    """Open a head source.

    Args:
        source: `left`, `right`, `marked`, a rule set's name or file, CoNLL-U files, a selector's directory, a lookup
            table, a model, or a head finder.
        label_map: A label map's name or file, which translates labels for rules, a selector or a lookup table.
        alignment: How the words of CoNLL-U files are matched to the trees' words.
        encoding: The encoding of the rule, CoNLL-U and label map files.
        threads: The number of CPU threads of a model.
        device: The device of a model.

    Returns:
        The head finder.

    Raises:
        FileError: If `source` is not a known name or a valid file.
        ModelError: If a model or selector is corrupt.
        UsageError: If `source` has another type, or `label_map` is set for a source that does not use labels.
    """
    if isinstance(source, HeadFinder):
        finder = source
    elif isinstance(source, str | os.PathLike):
        finder = _open_head_source(source, alignment, encoding, threads, device)
    else:
        raise UsageError(
            f"a head source is one name or path, but is {source!r}; a directory or glob gives several files"
        )
    if label_map is None:
        return finder
    if not isinstance(finder, heads.LocalFinder):
        raise UsageError(f"a label map is for rules, selectors and lookup tables; {source} does not use labels")
    return heads.Transferred(finder, heads.label_map(label_map, encoding))


def _open_head_source(
    source: PathName, alignment: Alignment, encoding: str, threads: int | None, device: str
) -> HeadFinder:
    from headspan.models.config import CONFIG_FILE, LOOKUP_FILE, SELECTOR_FILE, SELECTOR_WEIGHTS_FILE, WEIGHTS_FILE

    if source in _BUILTIN_FINDERS:
        return _BUILTIN_FINDERS[str(source)]()
    if source in heads.RULE_SETS.names:
        return heads.rules(source)
    if Path(source).name in (SELECTOR_FILE, SELECTOR_WEIGHTS_FILE, CONFIG_FILE, WEIGHTS_FILE):
        raise FileError(source, None, "this is one file of a model; pass its directory")
    if Path(source, SELECTOR_FILE).exists():
        require_torch("a learned selector")
        from headspan.models.selector import Selector

        return Selector.load(source)
    if Path(source).name == LOOKUP_FILE:
        return heads.Lookup.load(source)
    if is_model(source):
        return LatentHeads(load(source, threads=threads, device=device))
    try:
        file, *other_files = find_files(source)
    except FileError as error:
        raise FileError(
            source, None, f"{error.reason}; the named head sources are {', '.join(list_head_source_names())}"
        ) from None

    # A pipe can be read only once, so it is assumed to be CoNLL-U.
    if (
        not other_files
        and file != STANDARD_STREAM
        and Path(file).is_file()
        and not _DEPENDENCY_FILE.search(Path(file).name)
    ):
        rows = (line.strip() for line in read_lines(file, encoding))
        first_character = next((row[0] for row in rows if row and row[0] != "#"), "")
        if first_character == "{":
            return heads.Lookup.load(file)
        if first_character == "(":
            raise FileError(
                file, None, "this file contains trees; to use a treebank's head marks, pass the source `marked`"
            )
        if not first_character.isdigit():
            return heads.rules(file, encoding)
    return heads.DependencyHeads(source, alignment=alignment, encoding=encoding)
