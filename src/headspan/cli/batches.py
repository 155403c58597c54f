"""What `search` and `complexity` share: opening a corpus, running a function on its batches, and the exit status."""

import logging
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, tee
from typing import Any, Generic, NamedTuple, TypeVar

from typer import Exit

from headspan import formats, jobs, parsing
from headspan.corpus import Corpus
from headspan.errors import UsageError
from headspan.heads import HeadFinder, LocalFinder
from headspan.patterns.coverage import CoverageCheck, Observation
from headspan.trees import LabelView, TreeColumns, build_trees

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")


class _BatchResult(NamedTuple, Generic[_Result]):
    value: _Result
    sentence_count: int
    failed_count: int
    observation: Observation | None


class BatchRunner:
    """The input of one command.

    Args:
        sources: The files, directories or globs.
        read_options: How to read them.
        load_options: The arguments of `headspan.load`. The parser is loaded only if some input is text.
        text: The value of `--text`.
        reserved: The column names that the command's output uses.
        layers: The layers that the command needs from a store, or None for all.
        view: The form in which the command sees the trees.
        head_finder: What finds the heads anew.
        workers: The value of `--workers`.
        scheduler: The value of `--scheduler`.
        coverage: The check that is given every batch, and that logs its warning after the last.
        shows_progress: Whether the terminal shows nothing else while the command runs.

    Attributes:
        column_names: The input's own columns.
        head_source: `head_finder` if it can run on each batch alone. Otherwise its heads are stored in the batches.
    """

    def __init__(
        self,
        sources: list[str],
        read_options: formats.ReadOptions,
        load_options: dict[str, Any],
        *,
        text: str | None,
        reserved: Collection[str],
        layers: set[str] | None,
        view: LabelView = "bare",
        head_finder: HeadFinder | None = None,
        workers: int | None,
        scheduler: str | None,
        coverage: CoverageCheck | None = None,
        shows_progress: bool,
    ) -> None:
        self._reader = formats.open_corpus(
            sources,
            read_options,
            text=text,
            load_parser=partial(_load_parser, **load_options),
            reserved=reserved,
            layers=layers,
            tree_view="as-written" if view == "as-written" else "continuous",
        )
        if load_options["model"] != parsing.DEFAULT_MODEL and not self._reader.needs_parser:
            raise UsageError("--model has no effect, since these are trees already; `headspan parse` parses them anew")
        self.column_names = self._reader.column_names
        self.head_source = head_finder if isinstance(head_finder, LocalFinder) else None
        self._stream_finder = None if self.head_source else head_finder
        if self._stream_finder and (workers or scheduler):
            raise UsageError("with --workers or --scheduler, --heads must be stored, a rule set or a lookup table")
        self._view, self._coverage, self._failed_count = view, coverage, 0
        self._parallelism: dict[str, Any] = {
            "threads": load_options["threads"],
            "workers": workers,
            "scheduler": scheduler,
        }
        self._shows_progress = shows_progress and self._reader.needs_parser and sys.stderr.isatty()

    def map(self, function: Callable[[Corpus], _Result]) -> Iterator[_Result]:
        """Yield the result of `function`, which must be picklable, for each batch in order."""
        task = partial(_run_on_batch, function, self._coverage, self._view)
        results: Iterable[_BatchResult[_Result]]
        if self._stream_finder:
            results = map(task, _mark_heads(self._reader, self._stream_finder, self._view))
        else:
            results = jobs.map_batches(task, self._reader, **self._parallelism)
        for result in _show_progress(results) if self._shows_progress else results:
            self._failed_count += result.failed_count
            if self._coverage and result.observation:
                self._coverage.add_observation(result.observation)
            yield result.value
        if self._coverage:
            self._coverage.log_warning()

    def finish(self) -> None:
        """Exit with status 1 if a sentence or a file failed."""
        if self._failed_count:
            logger.error("%s of the sentences or files failed, so the results lack them", f"{self._failed_count:,}")
            raise Exit(1)


def _load_parser(**options: Any) -> "parsing.Parser":
    return parsing.load(**options)  # which is imported only now


def _run_on_batch(
    function: Callable[[Corpus], _Result], coverage: CoverageCheck | None, view: LabelView, corpus: Corpus
) -> _BatchResult[_Result]:
    value = function(corpus)
    observation = coverage.observe_trees(corpus.get_search_space(view)) if coverage else None
    return _BatchResult(value, len(corpus), int(corpus.sentences.is_failed.sum()), observation)


def _mark_heads(batches: Iterable[Corpus], finder: HeadFinder, view: LabelView) -> Iterator[Corpus]:
    """Store the heads of a `finder` that must see all trees as one stream, such as one that reads a CoNLL-U file."""
    batches, lookahead = tee(batches)
    marked = finder.mark(
        tree for corpus in lookahead for tree in build_trees(corpus.get_search_space(view).trees, view) if tree
    )
    for corpus in batches:
        trees = corpus.get_search_space(view).trees
        head_nodes = TreeColumns.from_trees(islice(marked, int((trees.lengths > 0).sum()))).head_nodes
        yield replace(corpus, trees=trees.with_heads(head_nodes), sentences=replace(corpus.sentences, lacks_heads=None))
    next(marked, None)  # the finder checks its own input at the end


def _show_progress(results: Iterable[_BatchResult[_Result]]) -> Iterator[_BatchResult[_Result]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.completed:,.0f} sentences", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("")
        for result in results:
            progress.advance(task, result.sentence_count)
            yield result
