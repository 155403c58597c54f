"""The accuracy of an English model: brackets, tags, heads, confidences, function tags and Universal Dependencies."""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import get_args

import conllu
import numpy as np

import headspan
from headspan.parsing import DecoderName, evaluate
from headspan.parsing.constraints import PARENTHESES, find_parenthesis_pairs
from headspan.parsing.ud_evaluation import evaluate_ud
from headspan.reports import Table
from headspan.scoring import Parameters, Score, load_parameters, score_files
from headspan.scoring.calibration import compute_calibration_error
from headspan.scoring.significance import compare_systems
from headspan.trees import AnnotatedSentence, Tree, get_category, get_function_tags, read_entries
from headspan.trees.conllu import read_dependencies

PARAMETERS = Path(__file__).parent.parent / "recipes/english/nk-without-nml.prm"
PUNCTUATION_TAGS = {"``", "''", ",", ".", ":"}

Bracket = tuple[str, int, int]

Parses = list[tuple[AnnotatedSentence, headspan.Sentence]]
"""Gold trees, each with the parse of its words."""


def read_masc_documents(file: Path) -> dict[str, list[AnnotatedSentence]]:
    """Read the trees of a split of MASC, by their document's path, whose directory is its genre."""
    entries = list(read_entries(file))
    index = csv.DictReader(file.with_suffix(".docs.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    return {row["document"]: entries[int(row["first_line"]) - 1 :][: int(row["sentences"])] for row in index}


def parse_treebank(parser: headspan.Parser, file: Path) -> Parses:
    gold = list(read_entries(file))
    return list(zip(gold, parser.parse_tokens_many(entry.tree.leaves() for entry in gold), strict=True))


def list_tree_pairs(parses: Parses) -> list[tuple[Tree, Tree | None]]:
    return [(entry.tree, sentence.tree) for entry, sentence in parses]


def score_parses(parses: Parses, parameters: Parameters) -> Score:
    score = Score(parameters)
    for entry, sentence in parses:
        score.add(entry, sentence.tree)
    return score


def compare_with_peer(scores: dict[Path, Score], peer: Path) -> Table:
    """Run the paired significance test against the trees in the directory `peer`, per file and pooled."""
    rows = []
    for name, files in {**{file.stem: [file] for file in scores}, "pooled": list(scores)}.items():
        parameters = scores[files[0]].parameters
        peer_score = score_files(files, [peer / file.name for file in files], parameters)
        headspan_score = Score(
            parameters, sentences=[sentence for file in files for sentence in scores[file].sentences]
        )
        result = compare_systems(peer_score, headspan_score)
        rows.append(
            [
                name,
                result.first_f1,
                result.second_f1,
                result.difference,
                result.low,
                result.high,
                f"{result.p_value:.4f}",
            ]
        )
    return Table(["Trees", peer.name, "headspan", "Difference", "95% from", "to", "p"], rows)


def compute_attachment_score(parser: headspan.Parser, file: Path) -> float:
    gold = conllu.parse(file.read_text("utf-8"))
    parses = parser.parse_tokens_many([word["form"] for word in words] for words in gold)
    return 100 * mean(
        word["head"] == (0 if head is None else head + 1)
        for words, sentence in zip(gold, parses, strict=True)
        for word, head in zip(words, sentence.heads, strict=True)
        if word["xpos"] not in PUNCTUATION_TAGS
    )


def compute_function_f1(parser: headspan.Parser, file: Path) -> float:
    """Return the F1 of function tags over the brackets that both trees have (Blaheta & Charniak 2000)."""
    matched = total = 0
    gold = [entry.tree for entry in read_entries(file, keep_function_tags=True)]
    for tree, sentence in zip(gold, parser.parse_tokens_many(tree.leaves() for tree in gold), strict=True):
        gold_tags, predicted_tags = (
            {
                (get_category(node.label), *span): set(get_function_tags(node.full_label))
                for node, *span in compared_tree.phrases()[::-1]
            }
            for compared_tree in (tree, sentence.tree)
        )
        for bracket in gold_tags.keys() & predicted_tags.keys():
            matched += 2 * len(gold_tags[bracket] & predicted_tags[bracket])
            total += len(gold_tags[bracket]) + len(predicted_tags[bracket])
    return 100 * matched / total


def find_pairs(words: Sequence[str]) -> list[tuple[int, int]]:
    parentheses = np.array([PARENTHESES.get(word, 0) for word in words], np.int8)
    return find_parenthesis_pairs(parentheses, np.array([0, len(words)], np.int32)).get(0, [])


def count_split_parentheses(parser: headspan.Parser, data: Path) -> str:
    """Count the dev sentences of MASC and EWT in which a phrase contains only one parenthesis of a pair."""
    sentences = [entry.tree.leaves() for entry in read_entries(data / "en_masc/dev.mrg")]
    sentences += [sentence.words for sentence in read_dependencies([str(data / "en_ewt/dev.conllu")], "utf-8")]
    are_split = [
        any(
            (phrase.start <= start < phrase.end) != (phrase.start < end <= phrase.end)
            for start, end in find_pairs(parse.words)
            for phrase in parse.constituents
        )
        for parse in parser.parse_tokens_many(words for words in sentences if find_pairs(words))
    ]
    return f"{sum(are_split)} of {len(are_split)}"


def main(data: Path, model: str, split: str, decoder: DecoderName | None) -> None:
    parser, parameters = headspan.load(model, decoder=decoder), load_parameters(PARAMETERS)
    files = [data / f"en_{name}/{split}.mrg" for name in ("masc", "wsj_sample")]
    domains = sorted(data.glob(f"en_mctb/{split}_*.mrg"))
    rows, scores = [], {}
    for file in [*files, *domains]:
        parses = parse_treebank(parser, file)
        scores[file] = score = score_parses(parses, parameters)
        errors = (
            f"{compute_calibration_error(list_tree_pairs(parses), parameters.deleted_labels):.4f}",
            f"{compute_calibration_error(list_tree_pairs(parses)):.4f}",
        )
        name, totals = f"{file.parent.name}/{file.stem}", score.all
        rows.append([name, totals.f1, totals.complete_match, totals.tag_accuracy, *errors])
    print(Table(["Trees", "F1", "Complete matches", "Tags", "Calibration error", "with nothing deleted"], rows))
    if domains:
        print(f"\nMean F1 of the MCTB domains: {mean(row[1] for row in rows[len(files) :]):.2f}\n")
        print(
            compare_with_peer({file: scores[file] for file in domains}, data / "en_mctb/peer_inorder_bert"), end="\n\n"
        )
    print(f"UAS: {compute_attachment_score(parser, data / f'en_wsj_sample/{split}.sd.conllu'):.2f}\n")
    if split == "dev":
        print(f"Sentences with a split pair of parentheses: {count_split_parentheses(parser, data)}\n")
    if parser.finds_functions:
        print(f"Function tags on MASC, F1: {compute_function_f1(parser, files[0]):.2f}\n")
    if parser.finds_ud:
        results = {name: evaluate_ud(parser, data / f"en_{name}/{split}.conllu") for name in ("ewt", "gum")}
        titles = {"upos": "UPOS", "feats": "Features", "lemma": "Lemmas", "uas": "UAS", "las": "LAS"}
        results["ewt, from raw text"] = evaluate_ud(parser, data / f"en_ewt/{split}.conllu", raw=True)
        rows = [[name, *(result.to_dict()[key] or "" for key in titles)] for name, result in results.items()]
        print(Table(["UD", *titles.values()], rows))
    if parser.finds_traces:
        traces = evaluate(parser, headspan.read_corpus(files[0]), parameters, traces=True).traces
        print(f"Traces on MASC: empty_f1 {traces.empty.f1:.2f}, antecedent_f1 {traces.antecedent.f1:.2f}")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "data", type=Path, help="the directory that contains en_masc, en_mctb, en_wsj_sample, en_ewt and en_gum"
    )
    argument_parser.add_argument("--model", default="en-small")
    argument_parser.add_argument("--split", choices=["dev", "test"], default="test")
    argument_parser.add_argument("--decoder", choices=get_args(DecoderName))
    main(**vars(argument_parser.parse_args()))
