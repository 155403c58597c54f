"""Running one cell of any task."""

import shutil
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import asdict
from pathlib import Path

from headspan.binarization import binarize
from headspan.errors import HeadspanError
from headspan.experiments.cells import Cell, CellTask
from headspan.experiments.hardware import describe_hardware, get_package_versions
from headspan.experiments.inputs import CellInputs, RunEnvironment
from headspan.experiments.parser_task import run_parser_task
from headspan.experiments.records import CellRecord, PackedCounts, SplitScores, TaskResult
from headspan.files import make_directory
from headspan.heads import HeadScore
from headspan.scoring.binary_trees import compare_binarizations, compare_with_ccg
from headspan.training import train_selector
from headspan.trees import AnnotatedSentence, read_entries, write_trees

LOG_FILE = "log.txt"

_MAX_PARENT_LABELS = 10


def run_cell(cell: Cell, environment: RunEnvironment) -> tuple[CellRecord, str]:
    """Run a cell, redirecting its standard error to a log file in its predictions directory.

    Args:
        cell: The cell to run.
        environment: The directories and compute resources.

    Returns:
        The record and the error message, which is empty on success. An exception in the task gives a failed record.
    """
    inputs, start_time = CellInputs(cell, environment), time.perf_counter()
    output_directory = make_directory(environment.predictions / cell.name)
    with (
        (output_directory / LOG_FILE).open("a", encoding="utf-8", errors="backslashreplace") as log,
        redirect_stderr(log),
    ):
        try:
            make_directory(inputs.work_directory)
            outcome = _TASKS[cell.identity.task](inputs, output_directory)
        except Exception as error:  # a failed cell must not abort the study
            traceback.print_exc()
            message = str(error) if isinstance(error, HeadspanError) else repr(error)
            return make_record(cell, start_time, error=type(error).__name__), message
    if cell.identity.task != "selector" and not (
        environment.keep_models and environment.get_model_directory(cell).exists()
    ):
        shutil.rmtree(inputs.work_directory, ignore_errors=True)
    return make_record(cell, start_time, outcome=outcome), ""


def make_record(
    cell: Cell, start_time: float, *, outcome: TaskResult | None = None, error: str | None = None
) -> CellRecord:
    """Create the record of a cell that has just ended.

    Args:
        cell: The cell.
        start_time: The value of `time.perf_counter()` when it started.
        outcome: Its result, on success.
        error: The error type, on failure.

    Returns:
        The record.
    """
    seconds = round(time.perf_counter() - start_time, 1)
    return CellRecord(
        label=cell.label,
        identity=cell.identity,
        versions=get_package_versions(),
        seconds=seconds,
        outcome=outcome,
        error=error,
    )


def _run_selector_task(inputs: CellInputs, _: Path) -> TaskResult:
    cell, environment, dependencies = inputs.cell, inputs.environment, inputs.load_dependencies("train")
    options = {name: cell.options[name] for name in ("rules", "label_map", "epochs")}
    options["seed"] = cell.identity.seed
    trees = inputs.load_trees("train")
    train_selector(
        trees,
        dependencies,
        environment.get_model_directory(cell),
        threads=environment.threads,
        overwrite=True,
        **options,
    )
    return TaskResult(hardware=describe_hardware(), precision="fp32", training=vars(dependencies.coverage))


def _run_heads_task(inputs: CellInputs, output_directory: Path) -> TaskResult:
    outcome = TaskResult(hardware=describe_hardware())
    for split in inputs.splits:
        trees, dependencies = inputs.load_trees(split), inputs.load_dependencies(split)
        marked = list(inputs.load_finder(inputs.cell.heads["heads"], split).mark(trees))
        write_trees(marked, output_directory / f"{split}.mrg", heads=True)
        total_score, phrases, branching = HeadScore(), [], []
        for gold, predicted in zip(dependencies.gold(trees), marked, strict=True):
            total_score.add(gold, predicted)
            (sentence_score := HeadScore()).add(gold, predicted)
            branching.append(
                counts := [
                    sentence_score.correct.total(),
                    sentence_score.branching.total(),
                    sentence_score.branching.total(),
                ]
            )
            phrases.append([count + sentence_score.unary for count in counts])
        parents = {
            label: round(total_score.accuracy_under(label), 2)
            for label, _ in total_score.branching.most_common(_MAX_PARENT_LABELS)
        }
        outcome.scores[split] = SplitScores(
            tallies={"phrases": PackedCounts.from_rows(phrases), "branching": PackedCounts.from_rows(branching)},
            figures=vars(dependencies.coverage),
            breakdowns={"parents": parents},
        )
    return outcome


def _run_binarization_task(inputs: CellInputs, output_directory: Path) -> TaskResult:
    """Compare a binarization with another binarization, or with CCG derivations."""
    outcome, options = TaskResult(hardware=describe_hardware()), inputs.cell.options
    for split in inputs.splits:
        trees, binarizations = inputs.load_trees(split), list[list[AnnotatedSentence]]()
        for role, heads in inputs.cell.heads.items():
            marked, file = inputs.load_finder(heads, split).mark(trees), output_directory / f"{split}.{role}.mrg"
            write_trees((binarize(tree, options["punctuation_style"], options["inventory"]) for tree in marked), file)
            binarizations.append(list(read_entries(file)))
        if inputs.cell.identity.task == "ccg":
            metrics = asdict(compare_with_ccg(binarizations[0], read_entries(inputs.get_file(split, "derivations"))))
        else:
            metrics = asdict(compare_binarizations(*binarizations))
        outcome.scores[split] = SplitScores(
            figures={name.replace("_", "-"): round(metrics[name], 2) for name in metrics}
        )
    return outcome


_TASKS: dict[CellTask, Callable[[CellInputs, Path], TaskResult]] = {
    "parse": run_parser_task,
    "selector": _run_selector_task,
    "heads": _run_heads_task,
    "binarize": _run_binarization_task,
    "ccg": _run_binarization_task,
}
