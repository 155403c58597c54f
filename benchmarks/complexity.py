"""The correlation of each complexity measure between a model's parses and the gold trees, over MASC's documents."""

import argparse
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from statistics import correlation

import headspan
from english import read_masc_documents
from headspan.reports import Table
from headspan.search import Complexity
from headspan.search.complexity import RATIOS, SHAPES
from headspan.trees import Tree


def measure_documents(trees: Iterable[Tree | None], documents: Sequence[str]) -> list[Complexity]:
    complexities = {document: Complexity() for document in documents}
    for tree, document in zip(trees, documents, strict=True):
        if tree is None:
            raise SystemExit("a sentence has no parse")
        complexities[document].add(tree)
    return list(complexities.values())


def main(data: Path, models: list[str], split: str) -> None:
    entries_by_document = read_masc_documents(data / f"en_masc/{split}.mrg")
    entries = [entry for document_entries in entries_by_document.values() for entry in document_entries]
    documents = [name for name, document_entries in entries_by_document.items() for _ in document_entries]
    results = [measure_documents((entry.tree for entry in entries), documents)]
    for model in models:
        parses = headspan.load(model).parse_tokens_many(entry.tree.leaves() for entry in entries)
        results.append(measure_documents((sentence.tree for sentence in parses), documents))

    rows = []
    for measure in RATIOS | SHAPES:
        gold, *predicted = ([complexity.to_dict()[measure] for complexity in result] for result in results)
        gold_total, *totals = (reduce(add, result).to_dict()[measure] for result in results)
        rows.append([measure, gold_total])
        for values, total in zip(predicted, totals, strict=True):
            rows[-1] += [total, f"{correlation(gold, values):.3f}"]
    print(f"{len(results[0])} documents\n")
    print(Table(["Measure", "Gold", *(header for model in models for header in (model, "r"))], rows).to_markdown())


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("data", type=Path, help="the directory that contains en_masc")
    argument_parser.add_argument("--models", nargs="+", default=["en-small", "en-base"])
    argument_parser.add_argument("--split", choices=["dev", "test"], default="test")
    main(**vars(argument_parser.parse_args()))
