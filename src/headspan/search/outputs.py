"""Hits and counts in each output format. All are written as they come, except `svg` and `parquet`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal, cast, get_args

from headspan import drawing, formats
from headspan.corpus import Hit
from headspan.corpus.matches import list_table_header
from headspan.errors import UsageError
from headspan.files import PathName, escape_controls, open_output
from headspan.formats.outputs import get_output_format
from headspan.reports import TABLE_FORMATS, Table, escape_unprintable, write_table
from headspan.search.complexity import COUNTS, MEASURES, RATIOS, SHAPES, Complexity, Rules

CountFormat = Literal["text", "jsonl", "json", "csv", "tsv", "xlsx", "parquet"]
Format = Literal[CountFormat, "brackets", "pretty", "html", "svg", "latex"]

_PAGE_SIZE = 1000  # rows that share their widths in a table of text


def select_format(output: PathName) -> Format:
    """Return the format that a file's suffix names, or else text."""
    if (suffix_format := get_output_format(output)) not in get_args(Format):
        raise UsageError(f"{suffix_format} holds sentences, and not matches or counts; write .jsonl, .csv or .xlsx")
    is_treebank = formats.ReadOptions().get_input_format(output) == "trees"
    return "text" if suffix_format == "brackets" and not is_treebank else cast(Format, suffix_format)


def to_count_format(output_format: Format) -> CountFormat:
    """Return `output_format`, or raise `UsageError` if it can't hold a table of counts."""
    if output_format not in get_args(CountFormat):
        raise UsageError(f"counts can't be written as {output_format}; choose from {', '.join(get_args(CountFormat))}")
    return cast(CountFormat, output_format)


def write_hits(
    hits: Iterable[Hit],
    target: PathName,
    output_format: Format,
    *,
    names: tuple[str, ...] = (),
    columns: tuple[str, ...] = (),
    width: int | None = None,
) -> None:
    """Write the hits of a search in any of its formats.

    A table has a column for each of the nodes' `names` and of the input's `columns`. `width` is a terminal's.
    """
    match output_format:
        case "csv" | "tsv" | "xlsx" | "parquet":
            rows = (hit.to_row(names, columns) for hit in hits)
            _write_rows(target, list_table_header(names, columns), rows, output_format)
        case "text":
            _write_chunks(target, (f"{escape_unprintable(_format_in_context(hit))}\n" for hit in hits))
        case "brackets":
            _write_chunks(target, (f"{escape_controls(str(hit.match.node.tree))}\n" for hit in hits))
        case "jsonl" | "json":
            _write_chunks(target, _format_json(map(Hit.to_dict, hits), output_format))
        case _:
            style = "text" if output_format == "pretty" else output_format
            _write_chunks(target, drawing.draw_many(map(Hit.figure, hits), style, width=width))


def _write_rows(
    target: PathName,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    table_format: Literal["csv", "tsv", "xlsx", "parquet"],
) -> None:
    if table_format == "parquet":
        from headspan.formats.parquet.tables import write_parquet_rows

        write_parquet_rows(target, header, rows)
    else:
        write_table(target, header, rows, table_format)


def _format_in_context(hit: Hit) -> str:
    return f"{hit.origin.format_location()}: {' '.join('{}[{}]{}'.format(*hit.context()).split())}"


def write_counts(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    target: PathName,
    output_format: CountFormat,
    *,
    panels: Sequence[Sequence[str]] = (),
) -> None:
    """Write a table of counts.

    As text, a wide table is split into `panels`, each of which names its columns.
    """
    if output_format in TABLE_FORMATS or output_format == "parquet":
        _write_rows(target, header, rows, output_format)
    elif output_format == "text":
        _write_chunks(target, _format_pages(header, iter(rows), panels or [header]))
    else:
        _write_chunks(target, _format_json((dict(zip(header, row, strict=True)) for row in rows), output_format))


def write_measures(
    keys: Sequence[str],
    groups: Iterable[tuple[Sequence[object], Complexity]],
    target: PathName,
    output_format: CountFormat,
    rules: Rules,
) -> None:
    """Write a row for each group, after its values of `keys`, and one for the total."""
    total, header = Complexity(rules), [*keys, *MEASURES]

    def iterate_rows() -> Iterator[list[object]]:
        nonlocal total
        for values, measures in groups:
            total += measures
            yield [*values, *measures.to_dict().values()]

    def iterate_json_chunks() -> Iterator[str]:
        yield f'{{"rules": "{rules}", "rows": '
        yield from _format_json_list(dict(zip(header, row, strict=True)) for row in iterate_rows())
        yield f', "total": {json.dumps(total.to_dict())}}}\n'

    def iterate_rows_with_total() -> Iterator[list[object]]:
        yield from iterate_rows()
        yield ["total", *[None] * len(keys[1:]), *total.to_dict().values()]

    if output_format == "json":
        _write_chunks(target, iterate_json_chunks())
    else:
        panels = [[*keys, *COUNTS, "failed"], [*keys[:2], *RATIOS], [*keys[:2], *SHAPES]]
        write_counts(header, iterate_rows_with_total(), target, output_format, panels=panels)


def _format_pages(
    header: Sequence[str], rows: Iterator[Sequence[Any]], panels: Sequence[Sequence[str]]
) -> Iterator[str]:
    gap = ""
    while (page := list(islice(rows, _PAGE_SIZE))) or not gap:
        records = [dict(zip(header, row, strict=True)) for row in page]
        for panel in panels:
            visible_names = [
                name for name in panel if name != "id" or any(record[name] is not None for record in records)
            ]
            cells = [[_format_text_cell(name, record[name]) for name in visible_names] for record in records]
            yield f"{gap}{Table(visible_names, cells)}\n"
            gap = "\n"


def _format_text_cell(name: str, value: Any) -> Any:
    return "" if value is None else str(value) if name == "id" else value


def _format_json_list(records: Iterable[object]) -> Iterator[str]:
    yield "["
    yield from (
        f"{',' * bool(index)}\n{formats.format_json_line(record).rstrip()}" for index, record in enumerate(records)
    )
    yield "\n]"


def _format_json(records: Iterable[object], output_format: Format) -> Iterator[str]:
    yield from map(formats.format_json_line, records) if output_format == "jsonl" else _format_json_list(records)
    yield "\n" * (output_format == "json")


def _write_chunks(target: PathName, chunks: Iterable[str]) -> None:
    with open_output(target) as stream:
        stream.writelines(chunks)
