"""The accuracy of the French, Spanish, Dutch and Indonesian models, and of their tokenizers."""

import argparse
import sys
from pathlib import Path
from statistics import mean
from typing import get_args

import headspan
from english import Parses, compute_function_f1, list_tree_pairs, parse_treebank, score_parses
from headspan.parsing import DecoderName
from headspan.reports import Table
from headspan.scoring import load_parameters
from headspan.scoring.calibration import compute_calibration_error
from headspan.scoring.dependencies import UDSentence, score_dependencies
from headspan.trees import compute_governors
from headspan.trees.conllu import read_dependencies
from raw_text import score_tokenization

sys.path.append(str(Path(__file__).parent.parent / "recipes/languages"))
from prepare_language import TREEBANKS, head_finder
from sequoia_ud import map_ud


def compute_head_agreement(parses: Parses, treebank: Path, split: str) -> float:
    """Return UAS, including punctuation, against the heads that the training head source assigns to the gold trees."""
    marked = head_finder(treebank, split).mark(entry.tree for entry, _ in parses)
    pairs = (
        zip(compute_governors(tree), predicted.heads, strict=True)
        for tree, (_, predicted) in zip(marked, parses, strict=True)
    )
    return 100 * mean(gold == predicted for pair in pairs for gold, predicted in pair)


def compute_ud_scores(parses: Parses, file: Path) -> dict[str, float]:
    """Score against the treebank's UD, mapped onto the trees' tokens as in training."""
    sentences = zip(parses, read_dependencies([str(file)], "utf-8"), strict=True)
    pairs = [(predicted, ud) for (entry, predicted), gold in sentences if (ud := map_ud(entry.tree, gold))]
    score = score_dependencies(
        [UDSentence(predicted.words, ud) for predicted, ud in pairs],
        [UDSentence(predicted.words, predicted.ud) for predicted, _ in pairs],
    )
    return {"UPOS": score.upos.f1, "UAS": score.uas.f1, "LAS": score.las.f1, "Sentences whose UD maps": len(pairs)}


def main(data: Path, language: str, model: str | None, split: str, decoder: DecoderName | None) -> None:
    file, parser = (
        data / TREEBANKS[language] / f"{split}.mrg",
        headspan.load(model or f"{language}-base", decoder=decoder),
    )
    parses = parse_treebank(parser, file)
    score = score_parses(parses, load_parameters("spmrl"))
    metrics = {
        "Sentences": len(parses),
        "F1": score.all.f1,
        "Complete matches": score.all.complete_match,
        "Tags": score.all.tag_accuracy,
        "Calibration error": f"{compute_calibration_error(list_tree_pairs(parses)):.3f}",
        "Heads, UAS": compute_head_agreement(parses, file.parent, split),
        **({"Function tags, F1": compute_function_f1(parser, file)} if parser.finds_functions else {}),
        **(compute_ud_scores(parses, file.with_suffix(".conllu")) if parser.finds_ud else {}),
        **dict(zip(["Token F1", "Sentence F1", "with no breaks"], score_tokenization(file, language), strict=True)),
    }
    print(Table([f"{file.parent.name}/{split}", ""], list(metrics.items())))


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("data", type=Path, help=f"the directory that contains {', '.join(TREEBANKS.values())}")
    argument_parser.add_argument("language", choices=TREEBANKS)
    argument_parser.add_argument("--model", help="default: the language's model, such as fr-base")
    argument_parser.add_argument("--split", choices=["dev", "test"], default="test")
    argument_parser.add_argument("--decoder", choices=get_args(DecoderName))
    main(**vars(argument_parser.parse_args()))
