"""Loading a cell's trees, dependencies and head finders."""

import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from headspan.errors import FileError, HeadspanError
from headspan.experiments.cells import DEPENDENCIES, LOOKUP, Cell, ResolvedHeadSource
from headspan.files import read_lines, write_text
from headspan.heads import DependencyHeads, HeadFinder
from headspan.models.config import LOOKUP_FILE
from headspan.parsing import head_finder
from headspan.trees import Tree, read_trees, write_trees

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class RunEnvironment:
    """The directories and compute resources for running cells. They are not part of a cell's identity."""

    data: Path
    work: Path
    predictions: Path
    device: str = "auto"
    threads: int | None = None
    keep_models: bool = False

    def get_model_directory(self, cell: Cell) -> Path:
        """Return the directory in which `cell` saves its model."""
        return self.work / cell.name / "model"


@dataclass(frozen=True)
class CellInputs:
    """Loads the inputs of `cell` from the directories of `environment`."""

    cell: Cell
    environment: RunEnvironment

    @property
    def work_directory(self) -> Path:
        return self.environment.work / self.cell.name

    @property
    def splits(self) -> list[str]:
        return [split for split in ("dev", "test") if f"{split}.trees" in self.cell.files]

    def get_file(self, split: str, kind: str) -> Path:
        """Return the path of a data file.

        If the treebank sets `most`, a sample of that many sentences is written to the work directory on first use.

        Args:
            split: `train`, `dev` or `test`.
            kind: `trees`, `dependencies` or `derivations`.

        Returns:
            The path of the original file, or of the sample.
        """
        full_file, max_count = self.environment.data / self.cell.files[f"{split}.{kind}"], self.cell.options["most"]
        if max_count is None or kind not in ("trees", DEPENDENCIES):
            return full_file
        sample_file = self.work_directory / f"{split}.{'mrg' if kind == 'trees' else 'conllu'}"
        if not sample_file.exists() and kind == "trees":
            write_trees(_sample_evenly(list(read_trees(full_file, clean=False)), max_count), sample_file)
        elif not sample_file.exists():
            blocks = ["".join(lines) for is_blank, lines in groupby(read_lines(full_file), str.isspace) if not is_blank]
            write_text(sample_file, "\n".join(_sample_evenly(blocks, max_count)))
        return sample_file

    def load_trees(self, split: str) -> list[Tree]:
        """Read the trees of `split`, with function tags if the cell's settings keep them."""
        keep_function_tags = self.cell.settings.get("keep_function_tags", False)
        return list(read_trees(self.get_file(split, "trees"), keep_function_tags=keep_function_tags))

    def load_dependencies(self, split: str) -> DependencyHeads:
        """Return a head finder over the gold dependencies of `split`."""
        return DependencyHeads(self.get_file(split, DEPENDENCIES), alignment=self.cell.options["alignment"])

    def resolve_source(self, heads: ResolvedHeadSource, split: str) -> str:
        """Return the `--heads` argument that selects `heads` for `split`."""
        if heads.selector:
            return str(
                self.environment.get_model_directory(heads.selector) / (LOOKUP_FILE if heads.source == LOOKUP else "")
            )
        return str(self.get_file(split, DEPENDENCIES)) if heads.source == DEPENDENCIES else heads.source

    def load_finder(self, heads: ResolvedHeadSource, split: str) -> HeadFinder:
        """Load a head finder.

        Args:
            heads: The head source.
            split: The split whose trees the finder will mark.

        Returns:
            The head finder.

        Raises:
            HeadspanError: If the source can't be loaded.
        """
        file, name = split_finder_class(heads.source)
        return head_finder(
            _instantiate_finder(file, name) if name else self.resolve_source(heads, split),
            label_map=heads.label_map,
            alignment=self.cell.options.get("alignment", "tolerant"),
            threads=self.environment.threads,
            device=self.environment.device,
        )


def split_finder_class(source: str) -> tuple[str, str | None]:
    """Split a head source such as `finders.py:Longest` into its file and class name.

    Args:
        source: Any head source.

    Returns:
        The file and class name, or `source` and None if it names no Python class.
    """
    file, _, name = source.rpartition(":")
    return (file, name) if file.endswith(".py") else (source, None)


def _instantiate_finder(file: str, name: str) -> HeadFinder:
    try:
        namespace = runpy.run_path(file)
        finder = namespace[name]() if name in namespace else None
    except HeadspanError:
        raise
    except Exception as error:  # user code can raise any exception
        raise FileError(file, getattr(error, "lineno", None), f"{name} can't be instantiated: {error!r}") from error
    if not isinstance(finder, HeadFinder):
        raise FileError(file, None, f"there is no class {name} with the methods mark and notes")
    return finder


def _sample_evenly(items: Sequence[_Item], max_count: int) -> list[_Item]:
    """Select up to `max_count` evenly spaced items. A prefix would cover only the first documents."""
    count = min(max_count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
