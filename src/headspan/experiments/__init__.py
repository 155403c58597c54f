"""Experiment grids of treebanks, conditions and seeds. A recipe expands to cells, whose records form the report."""

from headspan.experiments.cells import Cell
from headspan.experiments.checksums import ChecksumCache
from headspan.experiments.inputs import RunEnvironment
from headspan.experiments.plan import GridKey, StudyPlan
from headspan.experiments.recipes import Recipe, RecipeFile
from headspan.experiments.records import CellRecord, ResultStore
from headspan.experiments.report import StudyReport, read_page_preamble
from headspan.experiments.runner import find_pending_cells, run_cells, validate_inputs

__all__ = [
    "Cell",
    "CellRecord",
    "ChecksumCache",
    "GridKey",
    "Recipe",
    "RecipeFile",
    "ResultStore",
    "RunEnvironment",
    "StudyPlan",
    "StudyReport",
    "find_pending_cells",
    "read_page_preamble",
    "run_cells",
    "validate_inputs",
]
