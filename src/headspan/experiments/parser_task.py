"""The `parse` task: train a parser, and compute every measure that a report can request."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headspan.analysis import analyze
from headspan.corpus import Corpus
from headspan.experiments.cells import DEPENDENCIES
from headspan.experiments.hardware import describe_hardware
from headspan.experiments.inputs import CellInputs, split_finder_class
from headspan.experiments.measures import REFERENCE
from headspan.experiments.records import PackedCounts, SplitScores, TaskResult
from headspan.files import read_lines, write_text
from headspan.formats import OutputWriter
from headspan.heads import DependencyHeads
from headspan.models import Precision
from headspan.parsing import Parser, Sentence, load
from headspan.reports import to_percentage
from headspan.scoring import Counts, Parameters, load_parameters
from headspan.scoring.brackets import FlatTrees
from headspan.scoring.counting import compare_trees
from headspan.scoring.dropins import JpEvalb
from headspan.scoring.punctuation import PunctuationScore
from headspan.training import Settings, train
from headspan.training.checkpoints import RunDirectory
from headspan.training.dev_overlap import to_sentence_key
from headspan.trees import Tree, TreeColumns, write_trees


def _build_training_settings(inputs: CellInputs) -> Settings:
    cell, environment = inputs.cell, inputs.environment
    values: dict[str, Any] = {split: inputs.get_file(split, "trees") for split in ("train", "dev")}
    if (heads := cell.heads.get("heads")) and split_finder_class(heads.source)[1]:
        # Settings must be serializable, so the heads from a Python finder are passed in a file.
        values |= {"train": inputs.work_directory / "marked.mrg", "heads": "marked", "label_map": None}
        write_trees(inputs.load_finder(heads, "train").mark(inputs.load_trees("train")), values["train"], heads=True)
    elif heads:
        values["heads"] = inputs.resolve_source(heads, "train")
        values |= {"alignment": cell.options["alignment"]} if heads.source == DEPENDENCIES else {}
    return Settings(
        **(cell.settings | values | {"keep_dev_overlap": True}),  # a published split stays as it is
        out=environment.get_model_directory(cell),
        device=environment.device,
        threads=environment.threads,
    )


def run_parser_task(inputs: CellInputs, output_directory: Path) -> TaskResult:
    """Train a cell's parser, resuming an interrupted run, and score it on dev and test.

    Args:
        inputs: The cell and its data.
        output_directory: The directory for predictions.

    Returns:
        The training statistics and the scores by split.
    """
    from headspan.models.devices import choose_device, choose_precision

    settings = _build_training_settings(inputs)
    run_directory = RunDirectory(settings.out)
    previous_run = run_directory.read_record()
    can_resume = bool(previous_run and (previous_run.result or run_directory.checkpoint.exists()))
    best = train(settings, resume=can_resume, overwrite=not can_resume)
    log = [json.loads(line) for line in read_lines(run_directory.log)]
    epochs = [record for record in log if record["event"] == "epoch"]

    # Both papers use Viterbi decoding, which is also the only decoder for the margin loss.
    precision: Precision = "fp32" if settings.precision == "fp32" else "auto"
    parser = load(
        settings.out, decoder="viterbi", threads=settings.threads, device=settings.device, precision=precision
    )
    parameters, device = load_parameters(settings.params), choose_device(settings.device)
    return TaskResult(
        hardware=describe_hardware(device),
        precision=choose_precision(settings.precision, device),
        training={
            "steps": epochs[-1]["step"],
            "best_epoch": best.epoch,
            "dev_f1": [round(record["dev"]["f1"], 2) for record in epochs],
            "overlap": {split: _count_overlap(inputs, split) for split in inputs.splits},
        },
        scores={split: _score_parser(parser, inputs, split, parameters, output_directory) for split in inputs.splits},
    )


def _count_overlap(inputs: CellInputs, split: str) -> tuple[int, int]:
    """Return how many sentences of `split` are among the training trees, and how many it has in all."""
    train_keys = {to_sentence_key(tree.leaves()) for tree in inputs.load_trees("train")}
    keys = [to_sentence_key(tree.leaves()) for tree in inputs.load_trees(split)]
    return sum(key in train_keys for key in keys), len(keys)


def _score_parser(
    parser: Parser, inputs: CellInputs, split: str, parameters: Parameters, output_directory: Path
) -> SplitScores:
    gold, start_time = inputs.load_trees(split), time.perf_counter()
    parses = _parse_with_gold_tags(parser, gold)
    scores = SplitScores(figures={"speed": round(len(gold) / (time.perf_counter() - start_time), 1)})

    trees = [parse.tree for parse in parses]
    write_trees(trees, output_directory / f"{split}.mrg")
    scores.tallies["brackets"] = _count_brackets(gold, trees, parameters)
    scores.tallies["jp-evalb"] = _count_jp_evalb(gold, trees)
    if punctuation := inputs.cell.options["marks"]:
        scores.tallies |= _count_punctuation(gold, trees, punctuation)
    if parser.model.config.loss == "crf":
        mbr_trees = [
            parse.tree
            for parse in _parse_with_gold_tags(Parser(parser.model, decoder="mbr", threads=parser.threads), gold)
        ]
        write_trees(mbr_trees, output_directory / f"{split}.mbr.mrg")
        scores.tallies["mbr"] = _count_brackets(gold, mbr_trees, parameters)
    if parser.finds_heads:
        arcs = OutputWriter("conllu", phrase_heads=True).format_batch(Corpus.from_sentences(parses))
        write_text(output_directory / f"{split}.conllu", arcs)
    if f"{split}.{DEPENDENCIES}" in inputs.cell.files:
        page = output_directory / "analysis.html" if split == "test" else None
        _add_attachment_scores(scores, gold, parses, inputs.load_dependencies(split), page)
    return scores


def _parse_with_gold_tags(parser: Parser, gold: Sequence[Tree]) -> list[Sentence]:
    """Parse the words of `gold` with their gold tags, as the papers do."""
    return list(parser.parse_requests(parser.request(tree.leaves(), tags=tree.tags()) for tree in gold))


def _count_brackets(gold: Sequence[Tree], predicted: Sequence[Tree | None], parameters: Parameters) -> PackedCounts:
    counts = compare_trees(FlatTrees.from_trees(gold), FlatTrees.from_trees(predicted), parameters).counts
    rows = map(Counts.from_row, counts.tolist())
    return PackedCounts.from_rows([(row.matched, row.gold, row.test) for row in rows])


def _count_jp_evalb(gold: Sequence[Tree], predicted: Sequence[Tree | None]) -> PackedCounts:
    """Count as JP-EVALB does. All phrases of a sentence that was not parsed are missed."""
    parsed_gold = [gold_tree for gold_tree, tree in zip(gold, predicted, strict=True) if tree]
    sides = (TreeColumns.from_trees(side, include_functions=False) for side in (parsed_gold, filter(None, predicted)))
    rows = iter(JpEvalb().score_trees(*sides).rows[["matched", "gold", "test"]].tolist())
    pairs = zip(gold, predicted, strict=True)
    return PackedCounts.from_rows(
        [next(rows) if tree else (0, len(gold_tree.phrases()), 0) for gold_tree, tree in pairs]
    )


def _count_punctuation(
    gold: Sequence[Tree], predicted: Sequence[Tree | None], punctuation: str
) -> dict[str, PackedCounts]:
    sides = FlatTrees.from_trees(gold), FlatTrees.from_trees(predicted)
    symbols, counts = PunctuationScore(punctuation).count_sentences(*sides)
    return {"marks": PackedCounts.from_rows(counts.tolist(), symbols)} if symbols else {}


def _add_attachment_scores(
    scores: SplitScores, gold: list[Tree], parses: list[Sentence], reference: DependencyHeads, page: Path | None
) -> None:
    """Add attachment scores to `scores`. Headwords are treebank text, so they are written only to `page`."""
    analysis = analyze(gold, {"parser": parses, REFERENCE: reference})
    with_punctuation = analysis.agreement["all"]
    for kind, measure in (("directed", "uas"), ("undirected", "uuas")):
        scores.tallies[kind] = PackedCounts.from_rows(
            [(counts[kind], counts["words"], counts["words"]) for counts in analysis.by_sentence]
        )
        scores.figures[f"{measure}-with-marks"] = round(
            to_percentage(with_punctuation[kind], with_punctuation["words"]), 2
        )
    if page:
        scores.breakdowns, scores.reference = (profile.compute_percentages() for profile in analysis.profiles.values())
        write_text(page, analysis.to_html())
