"""Write the data of the English models: MASC, CRAFT and EWT in one convention, with heads marked."""

import argparse
import random
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import headspan
from augmentation import TrainingSentence, augment_sentences
from conventions import harmonize_tree
from empty_elements import restore_empty_elements
from head_corrections import correct_heads
from headspan.corpus import Corpus
from headspan.formats.conllu_output import format_ud
from headspan.heads import DependencyHeads
from headspan.training import train_selector
from headspan.training.dev_overlap import to_sentence_key
from headspan.trees import Tree, TreeColumns, build_trees, read_trees, write_trees
from headspan.trees.conllu import read_dependencies
from parentheses import pair_parentheses

CRAFT_FRACTION = 0.15
"""The fraction of CRAFT's sentences to use. It is a tenth of the training words, so biomedical text does not dominate.
"""


def prepare_trees(data: Path, out: Path) -> None:
    """Write the dev files, the head selector, `craft.mrg` and `masc.mrg`. Only MASC has function tags and traces.

    Args:
        data: The directory that contains `en_masc`, `en_craft` and `en_ewt`.
        out: The output directory.
    """
    out.mkdir(parents=True, exist_ok=True)
    write_trees(_read_masc(data / "en_masc/dev.mrg"), out / "dev.mrg")
    shutil.copyfile(data / "en_ewt/dev.conllu", out / "dev.conllu")
    craft = list(filter(None, map(harmonize_tree, read_trees(data / "en_craft/train.mrg"))))
    train_selector(craft, DependencyHeads(data / "en_craft/train.conllu"), out / "selector", overwrite=True)
    sample = random.Random(3).sample(craft, round(CRAFT_FRACTION * len(craft)))
    _write_augmented(map(TrainingSentence, map(pair_parentheses, sample)), out / "craft.mrg")
    _write_augmented(map(TrainingSentence, _read_masc(data / "en_masc/train.mrg")), out / "masc.mrg")


def prepare_ewt(data: Path, out: Path, model: str) -> None:
    """Write `ewt.mrg` and `ewt.conllu`. The trees are parses constrained by the gold tags and arcs.

    Args:
        data: The directory that contains `en_ewt`.
        out: The output directory of `prepare_trees`.
        model: The name or directory of the parser.
    """
    parser, gold = headspan.load(model), list(read_dependencies([str(data / "en_ewt/train.conllu")], "utf-8"))
    requests = (parser.request(sentence.words, tags=sentence.tags, follow=sentence.governors) for sentence in gold)
    predicted = [
        TrainingSentence(pair_parentheses(harmonize_tree(parse.tree)), sentence.ud, sentence.lemmas, sentence.features)
        for sentence, parse in zip(gold, parser.parse_requests(requests), strict=True)
    ]
    blocks = (format_ud(*sentence) for sentence in _write_augmented(predicted, out / "ewt.mrg"))
    (out / "ewt.conllu").write_text("".join(blocks), "utf-8")


def _read_masc(file: Path) -> Iterator[Tree]:
    for sentence in headspan.read_corpus(file):
        if sentence.tree and (tree := harmonize_tree(sentence.tree.with_function_tags())):
            yield restore_empty_elements(pair_parentheses(tree), sentence.tree_with_traces)


def _write_augmented(sentences: Iterable[TrainingSentence], file: Path) -> list[TrainingSentence]:
    """Write the trees with their heads. Dev sentences are left out first, as `train` would not know a changed one."""
    dev = [tree.leaves() for tree in read_trees(file.parent / "dev.mrg")]
    dev += [sentence.words for sentence in read_dependencies([str(file.parent / "dev.conllu")], "utf-8")]
    dev_keys, sentences = set(map(to_sentence_key, dev)), list(sentences)
    retained = [sentence for sentence in sentences if to_sentence_key(sentence.words) not in dev_keys]
    print(f"{file.name}: {len(sentences) - len(retained):,} of {len(sentences):,} sentences repeat a dev sentence")

    augmented = list(augment_sentences(retained, seed=1))
    traced = Corpus.from_trees(sentence.tree for sentence in augmented).traced_trees
    selector = headspan.head_finder(file.parent / "selector", label_map=Path(__file__).with_name("masc-craft.txt"))
    marked = map(correct_heads, selector.mark(build_trees(traced.remove_traces(), "function-tags")))
    trees = traced.copy_traces(TreeColumns.from_trees(marked)).write_indices("function-tags")
    write_trees(build_trees(trees, "as-written"), file, heads=True)
    return augmented


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("data", type=Path, help="the directory that contains en_masc, en_craft and en_ewt")
    argument_parser.add_argument("out", type=Path)
    argument_parser.add_argument(
        "--ewt", metavar="MODEL", help="the second step: the model that predicts EWT's phrases"
    )
    arguments = argument_parser.parse_args()
    if arguments.ewt:
        prepare_ewt(arguments.data, arguments.out, arguments.ewt)
    else:
        prepare_trees(arguments.data, arguments.out)
