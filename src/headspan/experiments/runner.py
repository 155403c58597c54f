"""Running the pending cells of a plan, and validating their inputs for a dry run."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from headspan import heads
from headspan.binarization import inventory
from headspan.errors import UsageError, require_torch
from headspan.experiments.cells import DEPENDENCIES, Cell
from headspan.experiments.inputs import CellInputs, RunEnvironment
from headspan.experiments.plan import StudyPlan
from headspan.experiments.records import CellRecord, ResultStore
from headspan.experiments.tasks import make_record, run_cell
from headspan.files import lock_directory, make_directory, write_text
from headspan.models.config import SELECTOR_FILE
from headspan.models.runtimes import assign_gpu
from headspan.scoring import load_parameters
from headspan.trees import read_trees

CellCompletion = tuple[Cell, CellRecord, str]
"""A cell, its record, and the error message, which is empty on success."""


def find_pending_cells(plan: StudyPlan, results: ResultStore, environment: RunEnvironment) -> list[Cell]:
    """Find the cells that must run.

    Args:
        plan: The planned cells.
        results: The stored records.
        environment: Locates the models of selectors.

    Returns:
        In execution order, the new and failed cells, and the finished selectors that they need whose model is missing.
    """
    unfinished = {cell for cell in plan.cells if results.get_status(cell) != "done"}
    required_selectors = {selector for cell in unfinished for selector in cell.prerequisites}
    missing_selectors = {
        selector
        for selector in required_selectors
        if not (environment.get_model_directory(selector) / SELECTOR_FILE).exists()
    }
    return [cell for cell in plan.cells if cell in unfinished | missing_selectors]


def run_cells(
    cells: list[Cell], results: ResultStore, environment: RunEnvironment, jobs: int
) -> Iterator[CellCompletion]:
    """Run cells in order, each after its prerequisites.

    Args:
        cells: The cells to run.
        results: The store that receives the records.
        environment: The directories and compute resources.
        jobs: The number of worker processes, or 0 to run in this process.

    Yields:
        Each completed cell, after its record is saved. A failure does not stop the other cells.

    Raises:
        UsageError: If PyTorch is not installed, or another study has locked the work directory.
    """
    queued, unfinished, failed = list(cells), set(cells), set[Cell]()
    with _lock_work_directory(environment), closing(_WorkerPool(jobs, environment)) as workers:
        while unfinished:
            finished: list[CellCompletion] = []
            for cell in [cell for cell in queued if unfinished.isdisjoint(cell.prerequisites)]:
                if not failed.isdisjoint(cell.prerequisites):
                    queued.remove(cell)
                    finished.append((cell, make_record(cell, time.perf_counter(), error="no selector"), "no selector"))
                elif workers.has_capacity:
                    queued.remove(cell)
                    workers.start(cell)
            for cell, record, message in finished or workers.collect():
                results.save(cell, record)
                unfinished.remove(cell)
                failed |= {cell} if record.error else set()
                yield cell, record, message


class _WorkerPool:
    """Runs cells in up to `process_count` processes, or in this process if that is 0.

    Each process has a separate executor, because a crash breaks the whole executor.
    """

    def __init__(self, process_count: int, environment: RunEnvironment) -> None:
        self._process_count, self._environment = process_count, environment
        self._context = multiprocessing.get_context("spawn")  # CUDA is not fork-safe
        self._pipe_reader, self._pipe_writer = self._context.Pipe(duplex=False)
        self._process_indices: dict[Executor, int] = {}
        self._idle: list[Executor] = []
        self._busy: dict[Future[tuple[CellRecord, str]], tuple[Executor, Cell, float]] = {}
        self._finished: list[CellCompletion] = []

    @property
    def has_capacity(self) -> bool:
        return len(self._busy) + len(self._finished) < max(self._process_count, 1)

    def start(self, cell: Cell) -> None:
        """Submit `cell` to an idle or new process. Without worker processes, run it synchronously."""
        if not self._process_count:
            self._finished.append((cell, *run_cell(cell, self._environment)))
            return
        pool = self._idle.pop() if self._idle else self._start_process()
        try:
            self._busy[pool.submit(_run_cell_and_free_memory, cell, self._environment)] = (
                pool,
                cell,
                time.perf_counter(),
            )
        except BrokenExecutor:  # the idle process was killed
            self.start(cell)

    def _start_process(self) -> Executor:
        """Create an executor with the lowest process index that is free, so that it takes over a failed one's GPU."""
        used_indices = {self._process_indices[pool] for pool, _, _ in self._busy.values()}
        index = min(set(range(self._process_count)) - used_indices)
        arguments = self._pipe_reader, index, self._environment.device
        self._process_indices[pool := ProcessPoolExecutor(1, self._context, _initialize_worker, arguments)] = index
        return pool

    def collect(self) -> Iterator[CellCompletion]:
        """Yield the completed cells, blocking until one completes if any is running."""
        while self._finished:
            yield self._finished.pop()
        for future in wait(self._busy, return_when=FIRST_COMPLETED).done:
            pool, cell, start_time = self._busy.pop(future)
            try:
                record, message = future.result()
            except BrokenExecutor:
                record, message = make_record(cell, start_time, error="crash"), "its process crashed, or was killed"
            if record.error:
                pool.shutdown()  # a CUDA error persists for the life of the process
            else:
                self._idle.append(pool)
            yield cell, record, message

    def close(self) -> None:
        """Terminate all worker processes."""
        self._pipe_writer.close()
        for pool in [*self._idle, *(pool for pool, _, _ in self._busy.values())]:
            pool.shutdown()


def _initialize_worker(pipe_reader: Connection, process_index: int, device: str) -> None:
    """Give this worker a GPU, and make it exit when the parent's end of the pipe closes, as it does on SIGKILL too."""

    def exit_on_pipe_close() -> None:
        multiprocessing.connection.wait([pipe_reader])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles interrupts
    threading.Thread(target=exit_on_pipe_close, daemon=True).start()
    assign_gpu(process_index, device)


def _run_cell_and_free_memory(cell: Cell, environment: RunEnvironment) -> tuple[CellRecord, str]:
    result = run_cell(cell, environment)
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    return result


def _lock_work_directory(environment: RunEnvironment) -> AbstractContextManager[None]:
    require_torch("running a study", "matplotlib")
    for directory in (environment.work, environment.predictions):
        if not directory.exists():  # both will contain treebank text, which usually can't be redistributed
            write_text(make_directory(directory) / ".gitignore", "*\n")
    return lock_directory(environment.work, UsageError(f"{environment.work} is in use: another study is running in it"))


def validate_inputs(plan: StudyPlan, environment: RunEnvironment) -> Iterator[tuple[str, int, str]]:
    """Read every data file and table that the cells use.

    Args:
        plan: The planned cells.
        environment: Locates the data. Its work directory is not modified.

    Yields:
        Each data file, the number of its sentences in use, and a warning or an empty string.

    Raises:
        HeadspanError: If an input is missing or invalid.
    """
    seen: set[object] = set()
    with TemporaryDirectory() as work:
        for cell in plan.cells:
            inputs = CellInputs(cell, replace(environment, work=Path(work)))
            make_directory(inputs.work_directory)
            _validate_tables(inputs)
            for role, file in cell.files.items():
                split, kind = role.split(".")
                alignment = cell.options["alignment"] if kind == DEPENDENCIES else None
                if (usage_key := (file, cell.files[f"{split}.trees"], cell.options["most"], alignment)) not in seen:
                    seen.add(usage_key)
                    yield file, *_count_sentences(inputs, split, kind)


def _validate_tables(inputs: CellInputs) -> None:
    values = inputs.cell.options | inputs.cell.settings
    loaders = {"params": load_parameters, "inventory": inventory, "rules": heads.rules, "label_map": heads.label_map}
    for name, load_table in loaders.items():
        if values.get(name):
            load_table(values[name])  # type: ignore[operator]
    for source in inputs.cell.heads.values():
        if source.label_map:
            heads.label_map(source.label_map)
        if not source.selector and source.source != DEPENDENCIES:
            inputs.load_finder(source, "test")


def _count_sentences(inputs: CellInputs, split: str, kind: str) -> tuple[int, str]:
    if kind != DEPENDENCIES:
        return sum(1 for _ in read_trees(inputs.get_file(split, kind))), ""
    dependencies = inputs.load_dependencies(split)
    count = sum(1 for _ in dependencies.gold(inputs.load_trees(split)))
    unaligned = dependencies.coverage.unaligned_sentences
    return count, f"{unaligned:,} don't align with their trees" if unaligned else ""
