"""The size, speed and tag accuracy of some models and of a spaCy pipeline, measured in one run on one core."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import mean

import headspan
from common import describe_machine, measure_interleaved, time_call, use_one_core
from headspan.models.catalog import resolve_model_directory
from headspan.reports import Table
from headspan.trees import unescape
from parsing import ROUND_COUNT, Sentences, load_warm_parser

SENTENCE_COUNT = 500

Tagger = Callable[[Sentences], list[list[str]]]
"""Runs the full model on the sentences, and returns their tags."""


def load_headspan_tagger(model: str) -> tuple[Tagger, Path]:
    parser = load_warm_parser(model)
    return lambda sentences: [
        sentence.tags for sentence in parser.parse_tokens_many(sentences)
    ], resolve_model_directory(model)


def load_spacy_tagger(pipeline: str) -> tuple[Tagger, Path]:
    """Load only the tagger and dependency parser of `pipeline`, which predicts no phrases."""
    import spacy
    from spacy.tokens import Doc

    nlp = spacy.load(pipeline, enable=["tok2vec", "tagger", "parser"])

    def tag_sentences(sentences: Sentences) -> list[list[str]]:
        docs = (Doc(nlp.vocab, list(map(unescape, words))) for words in sentences)
        return [[token.tag_ for token in doc] for doc in nlp.pipe(docs)]

    return tag_sentences, nlp.path


def compare_models(treebank: Path, models: list[str], spacy: str | None) -> Table:
    trees = list(headspan.read_trees(treebank))
    trees = trees[:: max(1, len(trees) // SENTENCE_COUNT)]
    sentences, gold = [tree.leaves() for tree in trees], [tag for tree in trees for tag in tree.tags()]
    taggers = {model: load_headspan_tagger(model) for model in models} | (
        {"spaCy": load_spacy_tagger(spacy)} if spacy else {}
    )
    times = measure_interleaved([partial(time_call, tag, sentences) for tag, _ in taggers.values()], ROUND_COUNT)
    rows = []
    for (name, (tag, directory)), seconds in zip(taggers.items(), times, strict=True):
        megabytes = sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()) / 1e6
        accuracy = 100 * mean(map(str.__eq__, gold, chain.from_iterable(tag(sentences))))
        rows.append([name, megabytes, round(len(gold) / seconds), times[0] / seconds, accuracy])
    return Table(["Model", "MB", "Words a second", "Times as fast as the first", "Tag accuracy"], rows)


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("treebank", type=Path, help=f"trees, of which about {SENTENCE_COUNT} are parsed")
    argument_parser.add_argument("models", nargs="+")
    argument_parser.add_argument("--spacy", metavar="PIPELINE", help="a name or a directory, such as en_core_web_sm")
    use_one_core()
    print(describe_machine(), compare_models(**vars(argument_parser.parse_args())), sep="\n\n")
