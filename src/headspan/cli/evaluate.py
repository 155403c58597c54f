"""`headspan evaluate`: score a model on a treebank or on CoNLL-U files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headspan import parsing
from headspan.cli import options, score
from headspan.cli.output import print_result
from headspan.corpus import Corpus
from headspan.errors import UsageError
from headspan.files import DEFAULT_ENCODING, find_files
from headspan.formats.loading import read_tree_batches
from headspan.parsing.evaluation import find_least_probable_trees
from headspan.parsing.ud_evaluation import evaluate_ud
from headspan.scoring import DEFAULT_PARAMETERS, load_parameters


def evaluate(
    trees: Annotated[list[str], Argument(help="Gold trees or CoNLL-U: files, directories or globs; - for stdin.")],
    model: options.Model = parsing.DEFAULT_MODEL,
    raw: Annotated[bool, Option("--raw", help="Parse the text of CoNLL-U, and not its words.")] = False,
    params: options.Params = DEFAULT_PARAMETERS,
    by_label: score.ByLabel = False,
    by_length: score.ByLength = False,
    by_mark: score.ByMark = None,
    worst: score.Worst = 0,
    traces: score.Traces = False,
    least_probable: Annotated[
        int, Option(min=0, metavar="N", help="List the N gold trees of the lowest probability.", show_default=False)
    ] = 0,
    as_json: options.AsJson = False,
    decoder: options.Decoder = None,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    keep_function_tags: options.KeepFunctionTags = False,
    max_words: options.MaxWords = parsing.DEFAULT_MAX_WORDS,
    threads: options.Threads = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Parse a treebank's words, and score the result: brackets for trees, and UD with lemmas for CoNLL-U."""
    files = find_files(trees)
    if raw or any(".conllu" in Path(file).suffixes for file in files):
        if by_label or by_length or by_mark or worst or least_probable or traces or keep_function_tags:
            raise UsageError(
                "--by-label, --by-length, --by-mark, --worst, --least-probable, --traces and --keep-function-tags "
                "are for trees and not for CoNLL-U"
            )
        parser = parsing.load(
            model, decoder=decoder, max_words=max_words, threads=threads, device=device, precision=precision
        )
        ud_score = evaluate_ud(parser, files, raw=raw, encoding=encoding)
        print_result(ud_score.to_dict(), [ud_score.to_table()], as_json)
        return
    parameters = load_parameters(params, encoding=encoding)
    batches = read_tree_batches(
        files, tree_view="cleaned", encoding=encoding, remove_star_leaves=remove_star_leaves, keep_origins=False
    )
    gold = Corpus.concatenate(batches)
    parser = parsing.load(
        model, decoder=decoder, max_words=max_words, threads=threads, device=device, precision=precision
    )
    extra_tables = {"least_probable": find_least_probable_trees(parser, gold, least_probable)} if least_probable else {}
    result = parsing.evaluate(
        parser, gold, parameters, marks=by_mark, keep_function_tags=keep_function_tags, traces=traces
    )
    score.print_score(result, score.build_breakdowns(result, by_label, by_length, worst) | extra_tables, as_json)
