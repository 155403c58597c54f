"""`headspan draw`: pictures of trees."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Annotated, Literal

import numpy as np
from typer import Argument, Exit, Option

from headspan import drawing, parsing
from headspan.cli import options
from headspan.corpus import Corpus
from headspan.errors import UsageError, format_location
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, get_format_suffix, open_output
from headspan.formats import InputFormat, ReadOptions, open_corpus
from headspan.heads import HeadFinder
from headspan.trees import Tree, build_trees

logger = logging.getLogger(__name__)

_STYLES_BY_SUFFIX: dict[str, drawing.Style] = {".svg": "svg", ".tex": "latex", ".html": "html", ".htm": "html"}

_LocatedTree = tuple[str, Tree | None]
"""A file and line, and the tree there. A sentence that failed has none."""


def draw(
    files: Annotated[list[str] | None, Argument(help="Files, directories or globs. Default: standard input.")] = None,
    text: Annotated[str | None, Option(help="Parse this, and draw it instead of a file.")] = None,
    against: Annotated[
        str | None, Option(metavar="FILE", help="Other trees of the same sentences: mark the brackets that differ.")
    ] = None,
    input_format: Annotated[
        Literal["trees", "jsonl"] | None,
        Option(help="jsonl is what parse writes, with heads and confidences. Default: by the content."),
    ] = None,
    style: Annotated[
        drawing.Style | None, Option("--format", help="Default: by the suffix of --output, or else text.")
    ] = None,
    output: options.Output = STANDARD_STREAM,
    keep_function_tags: Annotated[
        bool, Option("--keep-function-tags", help="Show a treebank's function tags. Those of parses always show.")
    ] = False,
    traces: Annotated[
        bool, Option("--traces", help="Show empty elements, with an arrow from each antecedent to its trace.")
    ] = False,
    heads: options.OtherHeads = None,
    label_map: options.LabelMap = None,
    model: options.Model = parsing.DEFAULT_MODEL,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Draw trees as terminal text, SVG, LaTeX or an HTML page."""
    sources = options.select_sources(files, text)
    if text is not None and (not text.strip() or text.lstrip().startswith(("(TOP ", "(S (", "( (", "(ROOT "))):
        raise UsageError("--text takes a sentence to parse; trees come from a file or standard input")
    options.check_output(output, sources, against, heads, label_map)
    if (suffix := get_format_suffix(output)) in (".png", ".jpg", ".jpeg", ".gif", ".pdf", ".eps"):
        raise UsageError(f"headspan draws no {suffix} files: write .svg, which a browser or Inkscape can convert")
    style = style or _STYLES_BY_SUFFIX.get(suffix, "text")
    if text is None and model != parsing.DEFAULT_MODEL:
        raise UsageError("--model has no effect without --text")
    if traces and (against or heads):
        raise UsageError("--traces can't be combined with --against or --heads, which work on trees without traces")
    finder = options.load_head_finder(heads, label_map, encoding=encoding, threads=threads, device=device)
    errors: list[str] = []

    def read_located_trees(sources: list[str], input_format: InputFormat | None = None) -> Iterator[_LocatedTree]:
        read_options = ReadOptions(input_format=input_format, encoding=encoding, remove_star_leaves=remove_star_leaves)
        reader = open_corpus(sources, read_options, tree_view="continuous", on_error="raise", keep_origins=False)
        for corpus in reader:
            files, lines = corpus.sentences.files.to_list(), corpus.sentences.lines.tolist()
            rows = zip(
                map(format_location, files, lines),
                _build_trees(corpus, keep_function_tags, traces),
                corpus.sentences.list_values("errors"),
                strict=True,
            )
            yield from _report_failures(rows, errors)

    if text is None:
        located = read_located_trees(sources, input_format)
    else:
        parser = parsing.load(model, threads=threads, device=device)
        if traces:
            parser.require_traces()
        rows = (
            ("--text", sentence.tree_with_traces if traces else sentence.tree, sentence.error)
            for sentence in parser.parse(text)
        )
        located = _report_failures(rows, errors)
    figures: Iterable[Tree | drawing.Figure]
    if against is None:
        trees = (tree for _, tree in located if tree)
        figures = finder.mark(trees) if finder else trees
    else:
        figures = _compare_trees(located, read_located_trees([against]), finder, keep_function_tags)

    with open_output(output) as stream:
        stream.writelines(drawing.draw_many(figures, style, width=options.get_terminal_width(output)))
    options.log_warnings(finder.notes() if finder else [])
    raise Exit(1 if errors else 0)


def _build_trees(corpus: Corpus, keep_function_tags: bool, traces: bool) -> list[Tree | None]:
    """Build the trees to draw. A parse always shows its function tags, and a treebank's tree only if asked."""
    is_parse = np.zeros(len(corpus), bool) if corpus.tokens is None else corpus.tokens.lengths > 0
    parses = (sentence.tree_with_traces if traces else sentence.tree for sentence in corpus[is_parse])
    if traces:
        trees = corpus.traced_trees[~is_parse].write_indices("function-tags" if keep_function_tags else "bare")
    else:
        trees = corpus.continuous_trees[~is_parse]
        trees = trees if keep_function_tags else replace(trees, labels=trees.view_labels("bare"))
    others = iter(build_trees(trees, "as-written" if traces else "function-tags"))
    return [next(parses if has_tokens else others) for has_tokens in is_parse.tolist()]


def _report_failures(rows: Iterable[tuple[str, Tree | None, str | None]], errors: list[str]) -> Iterator[_LocatedTree]:
    """Log the error of each row that has one, and append it to `errors`. Blank rows are skipped."""
    for location, tree, error in rows:
        if error:
            errors.append(error)
            logger.error("%s: there is no tree to draw: %s", location, error)
        if tree or error:
            yield location, tree


def _compare_trees(
    first_trees: Iterable[_LocatedTree],
    second_trees: Iterable[_LocatedTree],
    finder: HeadFinder | None,
    function_tags: bool,
) -> Iterator[drawing.Figure]:
    """Yield a figure of both trees of each sentence, or a single figure if their brackets are the same."""
    for first, second in zip_longest(first_trees, second_trees):
        if first is None or second is None:
            raise UsageError(f"{(first or second)[0]}: the other trees end before this one")
        locations, trees = (first[0], second[0]), [tree for _, tree in (first, second) if tree]
        if len(trees) == 2:
            try:
                figures = drawing.differences(*(finder.mark(trees) if finder else trees), function_tags=function_tags)
            except UsageError as error:
                raise UsageError(f"{' and '.join(locations)}: {error}") from None
            if any(figure.differing for figure in figures):
                yield from (replace(figure, title=title) for figure, title in zip(figures, locations, strict=True))
            else:
                yield replace(figures[0], title=f"{' and '.join(locations)}: the same")
