"""The standard splits of the licensed treebanks, from the directories in which they are distributed."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, PathName, find_files, make_directory
from headspan.formats.loading import read_trees
from headspan.reports import Table, TableCell
from headspan.trees import write_trees

logger = logging.getLogger(__name__)

TreebankName = Literal["ptb", "ctb", "spmrl", "ftb"]

_SPLITS = ("train", "dev", "test")
_TREE_COUNTS = {  # Hou & Li, Table 10
    "ptb": (39_832, 1_700, 2_416),
    "ctb": (17_544, 352, 348),
    "french": (14_759, 1_235, 2_541),
    "german": (40_472, 5_000, 5_000),
    "korean": (23_010, 2_066, 2_287),
    "hungarian": (8_146, 1_051, 1_009),
    "basque": (7_577, 948, 946),
    "polish": (6_578, 821, 822),
}
_SPMRL_FILE = re.compile(r"(train|train5k|dev|test)\.(\w+)\.gold\.ptb")

_SplitKey = tuple[str, str] | None
"""The corpus and the split that a file belongs to, or None if it is in no split."""


def _create_number_classifier(corpus: str, pattern: str, **ranges: list[range]) -> Callable[[str], _SplitKey]:
    def classify_file(name: str) -> _SplitKey:
        number = int(match[1]) if (match := re.fullmatch(pattern, name)) else None
        return next(((corpus, split) for split, parts in ranges.items() if any(number in part for part in parts)), None)

    return classify_file


def _classify_spmrl_file(name: str) -> _SplitKey:
    return (match[2], match[1]) if (match := _SPMRL_FILE.fullmatch(name)) else None


def _classify_ftb_file(name: str) -> _SplitKey:
    return key if (key := _classify_spmrl_file(name)) and key[0] == "french" else None


_LAYOUTS: dict[TreebankName, tuple[Callable[[str], _SplitKey], str]] = {
    "ptb": (
        _create_number_classifier(
            "ptb", r"wsj_(\d\d)\d\d\.mrg", train=[range(2, 22)], dev=[range(22, 23)], test=[range(23, 24)]
        ),
        "wsj_0201.mrg",
    ),
    "ctb": (
        _create_number_classifier(
            "ctb",
            r"chtb_(\d+)\.fid",
            train=[range(1, 271), range(440, 1152)],
            dev=[range(301, 326)],
            test=[range(271, 301)],
        ),
        "chtb_001.fid",
    ),
    "spmrl": (_classify_spmrl_file, "train.German.gold.ptb"),
    "ftb": (_classify_ftb_file, "train.French.gold.ptb"),
}


def write_splits(
    treebank: TreebankName,
    directory: PathName,
    output_directory: PathName,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    overwrite: bool = False,
) -> Table:
    """Write `train.mrg`, `dev.mrg` and `test.mrg`, cleaned but with function tags and marked heads.

    Args:
        treebank: The treebank's name.
        directory: The user's copy of the treebank.
        output_directory: Receives the files. Each language of SPMRL gets a subdirectory.
        encoding: The encoding of the treebank. The default is GB18030 for CTB 5.1, and otherwise UTF-8.
        skip_bad: Whether to omit malformed trees with a warning.
        overwrite: Whether to replace existing output files.

    Returns:
        The number of trees in each output file, beside the published number.

    Raises:
        FileError: A split has no file, a file is duplicated or malformed, or an output file exists.
    """
    encoding = encoding or ("gb18030" if treebank == "ctb" else DEFAULT_ENCODING)
    sources = _find_split_files(treebank, directory)
    targets = {key: Path(output_directory, key[0] if treebank == "spmrl" else "", f"{key[1]}.mrg") for key in sources}
    if not overwrite and (existing := next((target for target in targets.values() if target.exists()), None)):
        raise FileError(existing, None, "this file exists; --overwrite replaces it")
    rows: list[list[TableCell]] = []
    for (corpus, split), files in sources.items():
        trees = list(read_trees(files, encoding=encoding, keep_function_tags=True, skip_bad=skip_bad))
        target = targets[corpus, split]
        make_directory(target.parent)
        write_trees(trees, target, heads=True)
        expected_count = _TREE_COUNTS[corpus][_SPLITS.index(split)] if corpus in _TREE_COUNTS else None
        if expected_count not in (None, len(trees)):
            logger.warning("%s has %s trees, where Hou & Li have %s", target, f"{len(trees):,}", f"{expected_count:,}")
        rows.append([str(target), len(trees), expected_count or ""])
    return Table(["File", "Trees", "In Hou & Li"], rows)


def _find_split_files(treebank: TreebankName, directory: PathName) -> dict[tuple[str, str], list[str]]:
    """Return the files of each corpus and split, in the order of their numbers."""
    classify_file, example = _LAYOUTS[treebank]
    files_by_split: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for file in find_files(directory):
        name = Path(file).name.lower().removesuffix(".gz")
        if (key := classify_file(name)) and (duplicate := files_by_split[key].setdefault(name, file)) != file:
            raise FileError(file, None, f"there is also {duplicate}; name a directory that holds only one copy")
    if not files_by_split:
        raise FileError(directory, None, f"there is no file such as {example} below this directory")
    sources = {}
    for corpus in sorted({corpus for corpus, _ in files_by_split}):
        for split in _SPLITS:
            files = (
                files_by_split[corpus, split] or files_by_split[corpus, f"{split}5k"]
            )  # Hebrew and Swedish have only the small set
            if not files:
                raise FileError(
                    directory, None, f"there is no file of the {split} split of {corpus} below this directory"
                )
            sources[corpus, split] = [files[name] for name in sorted(files, key=lambda name: (len(name), name))]
    return sources
