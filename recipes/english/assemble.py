"""Join the documents of MASC's or CRAFT's own release into the splits that `splits/` lists."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

from headspan.trees import Tree, read_trees, write_trees


def assemble_splits(listing: Path, release: Path, out: Path) -> None:
    """Write `SPLIT.mrg`, `SPLIT.docs.tsv` and, if the release has dependencies, `SPLIT.conllu`.

    Args:
        listing: A table of the split, name and sentence count of each document.
        release: A directory that has each document as a `.mrg` or `.tree` file, at any depth.
        out: The output directory.

    Raises:
        SystemExit: If a document is missing, or has another number of sentences.
    """
    files = {file.stem: file for suffix in ("mrg", "tree") for file in sorted(release.rglob(f"*.{suffix}"))}
    dependency_files = {file.stem: file for file in sorted(release.rglob("*.conllu"))}
    splits = defaultdict(list)
    for row in csv.DictReader(listing.read_text("utf-8").splitlines(), delimiter="\t"):
        splits[row["split"]].append((row["document"], int(row["sentences"])))
    out.mkdir(parents=True, exist_ok=True)
    for split, documents in splits.items():
        trees, index, dependencies = list[Tree](), ["document\tfirst_line\tsentences\n"], list[str]()
        for document, expected in documents:
            if (name := document.rpartition("/")[2]) not in files:
                raise SystemExit(f"{release} has no file {name}.mrg or {name}.tree")
            if len(document_trees := list(read_trees(files[name], clean=False))) != expected:
                raise SystemExit(f"{files[name]} has {len(document_trees):,} trees, expected {expected:,}")
            index.append(f"{document}\t{len(trees) + 1}\t{expected}\n")
            trees += document_trees
            if name in dependency_files:
                dependencies.append(dependency_files[name].read_text("utf-8").strip("\n") + "\n\n")
        write_trees(trees, out / f"{split}.mrg")
        (out / f"{split}.docs.tsv").write_text("".join(index), "utf-8")
        if dependencies:
            (out / f"{split}.conllu").write_text("".join(dependencies), "utf-8")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpus", choices=["en_masc", "en_craft"])
    argument_parser.add_argument("release", type=Path, help="the directory of the corpus's files")
    argument_parser.add_argument("data", type=Path, help="the directory in which the corpus gets a subdirectory")
    arguments = argument_parser.parse_args()
    table = Path(__file__).with_name("splits") / f"{arguments.corpus}.tsv"
    assemble_splits(table, arguments.release, arguments.data / arguments.corpus)
