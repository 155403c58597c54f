"""An English model's missing and extra brackets by kind. Each bracket is assigned to the first kind that matches."""

import argparse
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import headspan
from english import PARAMETERS, Bracket, parse_treebank
from headspan.reports import Table
from headspan.scoring import load_parameters
from headspan.scoring.calibration import iterate_scored_phrases
from headspan.trees import Tree

EDGE_TAGS = {"-LRB-", "-RRB-", "CODE", "SU"}
DISPUTED_LABELS = {"EDITED", "LST", "NAC", "NX", "PRN", "REF", "X"}
KINDS = (
    (EDGE := "Right but for a parenthesis or markup"),
    (DISPUTED := f"A label that treebanks use differently: {' '.join(sorted(DISPUTED_LABELS))}"),
    (LABEL := "Right span, other label"),
    (UNARY := "A unary or one-word phrase"),
    (GROUP := "A grouping that the other tree leaves flat"),
    (CROSSING := "Crosses the other tree: attachment and scope"),
)


def count_brackets(tree: Tree, tags: list[str], deleted: Collection[str]) -> Counter[Bracket]:
    scored_brackets = (bracket for _, bracket in iterate_scored_phrases(tree, tags, deleted))
    return Counter(("ADVP" if label == "PRT" else label, start, end) for label, start, end in scored_brackets)


def classify_errors(gold: Counter[Bracket], test: Counter[Bracket]) -> Iterator[str]:
    for counts, other_counts in (gold, test), (test, gold):
        spans, unmatched = (
            {bracket[1:] for bracket in bracket_counts} for bracket_counts in (other_counts, other_counts - counts)
        )
        for label, start, end in (counts - other_counts).elements():
            if label in DISPUTED_LABELS:
                yield DISPUTED
            elif (start, end) in unmatched:
                yield LABEL
            elif (start, end) in spans or end - start == 1:
                yield UNARY
            else:
                is_crossing = any(left < start < right < end or start < left < end < right for left, right in spans)
                yield CROSSING if is_crossing else GROUP


def compute_f1_losses(parser: headspan.Parser, file: Path) -> list[float]:
    """Return the F1 points lost to each of `KINDS`. They sum to 100 minus F1."""
    deleted = load_parameters(PARAMETERS).deleted_labels
    errors: Counter[str] = Counter()
    total = 0
    for entry, sentence in parse_treebank(parser, file):
        trees, tags = (entry.tree, sentence.tree), entry.tree.tags()
        gold, test = (count_brackets(tree, tags, deleted) for tree in trees)
        kinds = list(classify_errors(*(count_brackets(tree, tags, deleted | EDGE_TAGS) for tree in trees)))
        errors.update(kinds)
        errors[EDGE] += (gold - test).total() + (test - gold).total() - len(kinds)
        total += gold.total() + test.total()
    return [100 * errors[kind] / total for kind in KINDS]


def main(files: list[Path], model: str) -> None:
    parser = headspan.load(model)
    columns = [compute_f1_losses(parser, file) for file in files]
    rows = [*map(list, zip(KINDS, *columns, strict=True)), ["All", *map(sum, columns)]]
    print(Table(["F1 points lost to", *(f"{file.parent.name}/{file.stem}" for file in files)], rows))


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("files", type=Path, nargs="+")
    argument_parser.add_argument("--model", default="en-small")
    main(**vars(argument_parser.parse_args()))
