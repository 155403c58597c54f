"""A model whose scores come from `data/scripted_parses.txt`, for tests of logic that assert a tree.

The real tokenizer and decoder run on its scores, and no change to a shipped model affects them.
As a script, this file runs `headspan` with this model as the default.
"""

import sys
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest import mock

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.normalizers import Strip

from headspan.binarization.forests import fill_crossing_spans
from headspan.cli import main
from headspan.layers import FunctionTags, Labels, Layers, NetworkScores, Tags, UniversalDependencies
from headspan.layers.labels import identify_brackets
from headspan.models import load_model, read_config
from headspan.models.grammar import Grammar
from headspan.models.subwords import Subwords, plan_batches
from headspan.parsing import DEFAULT_MODEL
from headspan.trees import Punctuation, Tree, TreeColumns, clean, compute_governors, get_function_tags, normalize_form
from support import DATA

SCRIPTED_COMMAND = (sys.executable, __file__)
ALTERNATIVE_SCORE = -1.0  # the first tree's spans, arcs and labels score 0
UNSCRIPTED_SCORE = -10.0


class ScriptedParse(NamedTuple):
    """A sentence's tree followed by its alternatives, and the (UPOS, head, relation) of each word."""

    trees: list[Tree]
    dependencies: list[tuple[str, int, str]]


def read_tree(text):
    return clean(Tree.from_string(text)).with_heads(lambda phrase: phrase.head_child or 0)


def read_scripted_parses(file):
    """Read the blocks of `file`, whose first block is a comment that describes the format."""
    parses = []
    for block in file.read_text("utf-8").split("\n\n")[1:]:
        *trees, dependencies = block.splitlines()
        rows = [item.split("/") for item in dependencies.split()]
        parses.append(ScriptedParse([*map(read_tree, trees)], [(tag, int(head), name) for tag, head, name in rows]))
    return parses


def build_fallback_parse(length):
    """Build the parse of a sentence that is not scripted: an NP of one word, and a flat VP of any other words."""
    predicate = f"(VP {'(XX word)' * (length - 1)})" if length > 1 else ""
    dependencies = [("X", min(word, 2), "dep" if word else "root") for word in range(length)]
    return ScriptedParse([read_tree(f"(S (NP (XX word)) {predicate})")], dependencies)


def list_function_classes(tree):
    """Return (start, end, class of `FunctionTags`) for each function tag in `tree`."""
    return [
        (*span, (*bracket, tag))
        for span, chain in tree.with_function_tags().chains().items()
        for bracket, label in zip(identify_brackets(chain), chain, strict=True)
        for tag in get_function_tags(label)
    ]


def build_layers(parses):
    """Collect the classes in `parses`. Each phrase label is also a chain by itself, so that it can be required."""
    trees = [tree for parse in parses for tree in parse.trees]
    chains = {chain for tree in trees for chain in tree.chains().values()}
    function_classes = [key for tree in trees for *_, key in list_function_classes(tree)]
    upos, _, relations = zip(*(row for parse in parses for row in parse.dependencies), strict=True)
    return Layers(
        labels=Labels(
            chains=sorted({(), *chains, *((label,) for chain in chains for label in chain)}), single_top=True
        ),
        tags=Tags(tags=sorted({tag for tree in trees for tag in tree.tags()})),
        functions=FunctionTags(classes=list(dict.fromkeys(function_classes))),
        ud=UniversalDependencies(upos=sorted(set(upos)), relations=sorted(set(relations) - {"root"})),
    )


class ScriptedModel:
    """An implementation of `Model` with heads, function tags and UD. Each word of `parses` is one subword piece."""

    is_single_threaded, runtime = True, "scripted"

    def __init__(self, parses):
        all_parses = [*parses, build_fallback_parse(1), build_fallback_parse(2)]
        trees, config = [parse.trees[0] for parse in all_parses], read_config(DATA / "formats/exported-3")
        self.config = config.model_copy(
            update={
                "tokenizer": "english",
                "layers": build_layers(all_parses),
                "punctuation": Punctuation.learn(trees),
                "grammar": Grammar.from_trees(TreeColumns.from_trees(trees)),
                "subwords": config.subwords.model_copy(update={"unknown": 0}),
            }
        )
        words = dict.fromkeys(["<unknown>", *(normalize_form(word) for tree in trees for word in tree.leaves())])
        tokenizer = Tokenizer(WordLevel({word: index for index, word in enumerate(words)}, "<unknown>"))
        tokenizer.normalizer = Strip()  # `Subwords` puts a space before each word
        self.subwords = Subwords(tokenizer.to_str(), self.config.subwords)
        self._parses_by_ids = {
            self.subwords.split_sentences([parse.trees[0].leaves()]).ids.tobytes(): parse for parse in parses
        }

    def plan_batches(self, sentences):
        return plan_batches(sentences, 256)

    def score(self, sentences, allowed_arcs=None):
        parses = [
            self._parses_by_ids.get(ids.tobytes()) or build_fallback_parse(len(ids))
            for ids in np.split(sentences.ids, sentences.offsets[1:-1])
        ]
        scorers, width = self.config.layers.scorers, int(sentences.lengths.max())
        shapes = dict.fromkeys(["spans", "arcs", "ud_arcs"], (width + 1, width + 1))
        shapes |= {name: (width, len(scorers[name].classes)) for name in ("tags", "upos")}
        tables = {name: np.full((len(parses), *shape), UNSCRIPTED_SCORE, np.float32) for name, shape in shapes.items()}
        pair_scores = {"labels": {}, "functions": {}, "relations": {}}
        for index, parse in enumerate(parses):
            self._score_trees(index, parse.trees, tables, pair_scores)
            self._score_words(index, parse, tables, pair_scores)

        def classify_rows(name, rows):
            logits = np.full((len(rows), len(scorers[name].classes)), UNSCRIPTED_SCORE, np.float32)
            if name == "labels":
                logits[:, 0] = 0  # the empty chain
            for row_index, row in enumerate(rows.tolist()):
                for key, score in pair_scores[name].get(tuple(row), {}).items():
                    logits[row_index, scorers[name].classes.index(key)] = score
            return logits

        yield NetworkScores(sentences.lengths.tolist(), tables, classify_rows)

    @staticmethod
    def _score_trees(index, trees, tables, pair_scores):
        """Write the scores of `trees` for the sentence `index`. `pair_scores` is indexed by [scorer][row][class]."""
        chain_maps = [tree.chains() for tree in trees]
        for rank in reversed(range(len(trees))):  # the first tree overwrites the scores of its alternatives
            score = ALTERNATIVE_SCORE if rank else 0
            is_compatible = np.ones((1, *tables["spans"].shape[1:]), np.bool_)
            fill_crossing_spans(is_compatible, [(0, *span) for span in chain_maps[rank]], False)
            tables["spans"][index, is_compatible[0]] = score
            for word, governor in enumerate(compute_governors(trees[rank]), 1):
                tables["arcs"][index, 0 if governor is None else governor + 1, word] = score
            for span in {span for chains in chain_maps for span in chains}:
                chain_scores = pair_scores["labels"].setdefault((index, *span), {(): UNSCRIPTED_SCORE})
                if is_compatible[0, *span]:
                    chain_scores[chain_maps[rank].get(span, ())] = score
            for start, end, key in list_function_classes(trees[rank]):
                pair_scores["functions"].setdefault((index, start, end), {})[key] = 1

    def _score_words(self, index, parse, tables, pair_scores):
        """Write the scores of the tags and the dependencies of `parse`, for the sentence `index`."""
        for word, (tag, (upos, head, relation)) in enumerate(
            zip(parse.trees[0].tags(), parse.dependencies, strict=True)
        ):
            tables["tags"][index, word, self.config.tags.index(tag)] = 0
            tables["upos"][index, word, self.config.layers.ud.upos.index(upos)] = 0
            tables["ud_arcs"][index, head, word + 1] = 0
            if head:
                pair_scores["relations"][index, head, word + 1] = {relation: 0}


@cache
def load_scripted_model():
    return ScriptedModel(read_scripted_parses(DATA / "scripted_parses.txt"))


@contextmanager
def replace_default_model():
    """Make the name of the default model load the scripted model in this process. Other models load as usual."""

    def load_replaced_model(model, **options):
        return load_scripted_model() if model == DEFAULT_MODEL else load_model(model, **options)

    with mock.patch("headspan.parsing.loading.load_model", load_replaced_model):
        yield


if __name__ == "__main__":
    with replace_default_model():
        main()
