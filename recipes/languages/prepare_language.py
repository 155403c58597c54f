"""Write the data of the French, Spanish, Dutch or Indonesian model: trees with heads marked, and for French, UD."""

import argparse
import random
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

from headspan.formats.conllu_output import format_ud
from headspan.heads import DependencyHeads, HeadFinder, rules
from headspan.trees import Tree, read_trees, write_trees
from headspan.trees.conllu import read_dependencies
from sequoia_ud import map_ud

TREEBANKS = {"fr": "fr_sequoia", "es": "es_ancora", "nl": "nl_alpino", "id": "id_icon"}

DEV_WORDS = 5_000
"""The approximate size of the dev sample, which selects the best epoch. It saves minutes per evaluation."""

LOWER, NO_STOP, OTHER_QUOTES = 0.02, 0.06, 0.4
"""The probability of each augmentation for informal text."""

SPLIT_MULTIWORDS = 0.25
"""The probability that a French sentence has `parce` and `que` for `parce_que`, as another tokenizer would give."""

_QUOTES = {"fr": "«»", "es": "«»", "nl": "„”", "id": "''"}


def prepare_language(language: str, data: Path, out: Path) -> None:
    """Write `train.mrg` and `dev.mrg`, and for French `train.conllu` and `dev.conllu`.

    Args:
        language: A key of `TREEBANKS`.
        data: The directory that contains the treebank.
        out: The output directory.
    """
    out.mkdir(parents=True, exist_ok=True)
    treebank, draw_uniform = data / TREEBANKS[language], random.Random(1).random
    gold = head_finder(treebank).mark(_read_trees(treebank / "train.mrg"))
    if language == "fr":
        gold = (_split_multiwords(tree) if draw_uniform() < SPLIT_MULTIWORDS else tree for tree in gold)
    pairs = [(tree, _augment_tree(tree, _QUOTES[language], draw_uniform)) for tree in gold]
    write_trees((augmented for _, augmented in pairs), out / "train.mrg", heads=True)
    dev = list(_read_trees(treebank / "dev.mrg"))
    step = round(sum(len(tree.leaves()) for tree in dev) / DEV_WORDS)
    write_trees(dev[::step], out / "dev.mrg")
    if language == "fr":
        _write_ud(pairs, treebank / "train.conllu", out / "train.conllu")
        _write_ud([(tree, tree) for tree in dev], treebank / "dev.conllu", out / "dev.conllu", step)


def _read_trees(file: Path) -> Iterator[Tree]:
    """Read trees, removing the annotator's note that follows `::` in one label of Sequoia."""
    for tree in read_trees(file, keep_function_tags=True):
        yield tree.rebuild(lambda node, children: Tree(node.label.partition("::")[0], children))


def head_finder(treebank: Path, split: str = "train") -> HeadFinder:
    """Load the head finder of a treebank.

    Args:
        treebank: The treebank's directory.
        split: The split whose dependencies are used, if it has no rule table.

    Returns:
        Head rules, or for Alpino the heads from its dependencies.
    """
    table = Path(__file__).with_name(f"{treebank.name.partition('_')[2]}-heads.txt")
    return rules(table) if table.exists() else DependencyHeads(treebank / f"{split}.conllu")


def _split_multiwords(tree: Tree) -> Tree:
    """Split each multiword into siblings with its tag. If it was the head, its first word is."""

    def convert_node(node: Tree, children: list[list[Tree]]) -> list[Tree]:
        if node.word:
            words = node.word.split("_") if node.word[0].isalpha() else [node.word]
            return [Tree(node.label, word=word) for word in words]
        head_child = sum(map(len, children[: node.head_child]))
        return [node.with_children([word for child in children for word in child], head_child)]

    return tree.fold(convert_node)[0]


def _augment_tree(tree: Tree, quotes: str, draw_uniform: Callable[[], float]) -> Tree:
    is_lower, last = draw_uniform() < LOWER, tree.preterminals()[-1]
    dropped = last if last.word == "." and draw_uniform() < (0.6 if is_lower else NO_STOP) else None
    quote_characters = cycle(quotes if draw_uniform() < OTHER_QUOTES and tree.leaves().count('"') % 2 == 0 else '"')

    def convert_node(node: Tree, children: list[Tree]) -> Tree:
        if node.word == '"':
            return Tree(node.label, word=next(quote_characters))
        if node.word:
            return Tree(node.label, word=node.word.lower()) if is_lower and node.word[0].isalpha() else node
        drops_last_child = node.children[-1] is dropped and node.head_child != len(children) - 1
        return node.with_children(children[:-1] if drops_last_child else children, node.head_child)

    return tree.fold(convert_node)


def _write_ud(pairs: list[tuple[Tree, Tree]], source: Path, file: Path, step: int = 1) -> None:
    """Write the dependencies of each pair's gold tree, with the words of its augmented tree."""
    sentences = zip(pairs, read_dependencies([str(source)], "utf-8"), strict=True)
    mapped = [(augmented, map_ud(gold, sentence)) for (gold, augmented), sentence in sentences]
    file.write_text("".join(format_ud(tree, ud) for tree, ud in mapped[::step] if ud), "utf-8")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("language", choices=TREEBANKS)
    argument_parser.add_argument("data", type=Path, help=f"the directory that contains {', '.join(TREEBANKS.values())}")
    argument_parser.add_argument("out", type=Path)
    prepare_language(**vars(argument_parser.parse_args()))
