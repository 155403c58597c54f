"""`headspan study`: a grid of experiments."""

import logging
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from headspan.cli import options
from headspan.cli.output import print_result
from headspan.errors import UsageError
from headspan.reports import Table, escape_unprintable

if TYPE_CHECKING:
    from headspan.experiments import ResultStore, RunEnvironment, StudyPlan

logger = logging.getLogger(__name__)


def study(
    recipe: Annotated[str, Argument(help="A TOML file of treebanks, conditions and seeds.")],
    data: Annotated[str | None, Option(metavar="DIR", help="The directory that contains the treebanks.")] = None,
    out: Annotated[
        str | None, Option(metavar="DIR", help="For records and reports. Default: the recipe's name.")
    ] = None,
    work: Annotated[str | None, Option(metavar="DIR", help="For models in training. Default: work, in --out.")] = None,
    jobs: Annotated[int, Option(min=0, help="Worker processes. 0 runs the cells in this process.")] = 1,
    studies: Annotated[list[str] | None, Option("--study", metavar="NAME", help="Only this. May repeat.")] = None,
    treebanks: Annotated[list[str] | None, Option("--treebank", metavar="NAME", help="Only this. May repeat.")] = None,
    seeds: Annotated[list[int] | None, Option("--seed", min=0, max=2**32 - 1, help="Only this. May repeat.")] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting for every parser. May repeat.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cells and check the data, and run none.")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Regenerate the report. Needs no --data.")] = False,
    page: Annotated[str | None, Option(metavar="FILE", help="Also put the report into this Markdown page.")] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Leave the trained parsers in --work.")] = False,
    threads: Annotated[int | None, Option(min=1, help="CPU threads of a cell. Default: the cores over --jobs.")] = None,
    device: options.Device = "auto",
) -> None:
    """Run a grid of experiments, and report on it. A finished cell is never run again."""
    from headspan import experiments
    from headspan.chart import available_threads

    if dry_run and report_only:
        raise UsageError("--dry-run and --report-only exclude each other")
    if data is None and not report_only:
        raise UsageError("--data is required, except with --report-only: pass the treebank directory")
    file = experiments.RecipeFile(recipe)
    results = experiments.ResultStore(out or file.path.stem)
    if page:
        experiments.read_page_preamble(Path(page))
    if report_only and not results.checksums:
        raise UsageError(f"{results.directory} contains no results; pass the results directory with --out")
    checksums = experiments.ChecksumCache(None if data is None else Path(data), results.checksums)
    filters = {"studies": studies or (), "treebanks": treebanks or (), "seeds": seeds or ()}
    plan = experiments.StudyPlan(file, checksums, overrides=dict(map(_parse_override, overrides or [])), **filters)  # type: ignore[arg-type]
    environment = experiments.RunEnvironment(
        data=Path(data or "").absolute(),
        work=Path(work or results.directory / "work").absolute(),
        predictions=results.predictions.absolute(),
        device=device,
        threads=threads or max(1, available_threads() // max(jobs, 1)),
        keep_models=keep_models,
    )
    if dry_run:
        return _print_dry_run(plan, results, environment)
    if not report_only:
        results.add_checksums(checksums.by_file)
        _run_pending_cells(plan, results, environment, jobs)
    report = experiments.StudyReport(plan, results)
    print_result({}, [f"{report.summary} The report is {report.write(Path(page) if page else None)}"], False)
    if not report_only and "failed" in map(results.get_status, plan.cells):
        raise Exit(1)
    return None


def _parse_override(override: str) -> tuple[str, Any]:
    """Parse `KEY=VALUE`. The value is parsed as TOML, or kept as a string if that fails."""
    name, equals, value = override.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, as in epochs=1, and not {override!r}")
    try:
        return name.replace("-", "_"), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.replace("-", "_"), value


def _print_dry_run(plan: "StudyPlan", results: "ResultStore", environment: "RunEnvironment") -> None:
    from headspan.experiments import find_pending_cells, validate_inputs

    files = Table(["File", "Sentences in use", ""], sorted(validate_inputs(plan, environment)))
    cells = Table(
        ["Cell", "Task", "Status"], [[cell.name, cell.identity.task, results.get_status(cell)] for cell in plan.cells]
    )
    print_result(
        {},
        [cells, files, f"{len(find_pending_cells(plan, results, environment))} of {len(plan.cells)} cells would run."],
        False,
    )


def _run_pending_cells(plan: "StudyPlan", results: "ResultStore", environment: "RunEnvironment", jobs: int) -> None:
    from headspan.experiments import find_pending_cells, run_cells

    cells = find_pending_cells(plan, results, environment)
    for number, (cell, record, message) in enumerate(run_cells(cells, results, environment, jobs), 1):
        status = "failed" if record.error else "done"
        print(
            escape_unprintable(f"{number}/{len(cells)} {cell.name} {status} in {record.seconds:.0f} s"), file=sys.stderr
        )
        if record.error:
            logger.error("%s: %s", cell.label, message)
