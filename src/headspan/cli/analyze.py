"""`headspan analyze`: the head statistics of Hou & Li."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from headspan import analysis, parsing
from headspan.cli import options
from headspan.cli.output import print_result
from headspan.errors import UsageError, require_extra
from headspan.files import DEFAULT_ENCODING, make_directory, write_text
from headspan.reports import write_table
from headspan.trees import read_trees

logger = logging.getLogger(__name__)


def analyze(
    files: options.Treebanks,
    heads: Annotated[str | None, Option(metavar="SOURCE", help="Analyze these heads, on the gold trees.")] = None,
    model: Annotated[str | None, Option(metavar="NAME|DIR", help="Analyze this model's own parses.")] = None,
    reference: Annotated[str | None, Option(metavar="SOURCE", help="The heads to compare them with.")] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="Write an HTML report, JSON and CSV files here.")] = None,
    as_json: options.AsJson = False,
    label_map: options.LabelMap = None,
    alignment: options.Alignment = "tolerant",
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Show head statistics of a model or a head source, against a reference."""
    if not (name := heads or model) or (heads and model):
        raise UsageError("give either --heads or --model")
    if out:
        require_extra("plots", ["matplotlib"], "the report of --out")
    trees = read_trees(files, encoding=encoding, remove_star_leaves=remove_star_leaves)
    settings = {"alignment": alignment, "encoding": encoding, "threads": threads, "device": device}
    analyzed_source = options.load_head_finder(heads, label_map, **settings) or parsing.load(
        name, threads=threads, device=device
    )
    sources: dict[str, analysis.Source] = {Path(name).name or name: analyzed_source}
    if reference_source := options.load_head_finder(reference, None, **settings):
        sources[f"{Path(reference or '').name} (reference)"] = reference_source

    result = analysis.analyze(trees, sources)
    if result.skipped_count:
        logger.warning("%s sentences are skipped, because a source has no arcs for them", f"{result.skipped_count:,}")
    for source in sources.values():
        options.log_warnings([] if isinstance(source, parsing.Parser | list) else source.notes())
    tables = result.build_tables()
    content = {"sentences": result.sentences, "left_out": result.skipped_count}
    records = content | {key: table.to_records() for key, table in tables.items()}
    if out:
        output_directory = make_directory(out)
        write_text(output_directory / "analysis.html", result.to_html())
        write_text(output_directory / "analysis.json", json.dumps(records, indent=2, ensure_ascii=False) + "\n")
        for key in analysis.TITLES:
            if key in tables:
                write_table(output_directory / f"analysis-{key}.csv", tables[key].columns, tables[key].rows)
            else:  # remove a stale file from a previous run
                (output_directory / f"analysis-{key}.csv").unlink(missing_ok=True)
    print_result(records, (f"{analysis.TITLES[key]}\n\n{table}" for key, table in tables.items()), as_json)
