"""Shared test helpers: paths, random trees, tiny encoders and exhaustive enumeration of trees."""

import itertools
import random
from functools import cache
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from headspan import Tree
from headspan.layers import Labels, Layers, NetworkScores, Tags
from headspan.models.subwords import Subwords

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
EXAMPLES = ROOT / "examples"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERKELEY = {"architecture": "berkeley", "attention_size": 64, "attention_layers": 1, "label_size": 128, "lr": 0.004}

FEW_TREES = """\
(TOP (S (NP (DT The) (JJ old) (NN dog)) (VP (VBZ barks) (ADVP (RB loudly)) (PP (IN at) (NP (NN night)))) (. .)))
(TOP (S (NP (PRP She)) (VP (VBD tried) (S (VP (TO to) (VP (VB mend) (NP (DT the) (NN net)))))) (. .)))
(TOP (S (NP (NNS Apples)) (VP (VBP grow))) (: ;) (S (NP (NP (NNS pears))) (VP (VBP fall))))
(TOP (PRN (, ,) (: ;) (. .)))
(TOP (UH Hello))
"""


TAGGED_TREES = FEW_TREES.replace("(S (NP (", "(S (NP-SBJ-1 (").replace("(PP ", "(PP-TMP ")
FEW_DEPENDENCIES = [
    "The/DET/3/det old/ADJ/3/amod dog/NOUN/4/nsubj barks/VERB/0/root loudly/ADV/4/advmod at/ADP/7/case "
    "night/NOUN/4/obl ./PUNCT/4/punct",
    "She/PRON/2/nsubj tried/VERB/0/root to/PART/4/mark mend/VERB/2/xcomp the/DET/6/det net/NOUN/4/obj ./PUNCT/2/punct",
    "Apples/NOUN/2/nsubj fall/VERB/0/root",
]
"""The dependencies of the first two trees, and of a sentence that has no tree."""


MORPHOLOGY = {
    "The": ("the", "Definite=Def"),
    "the": ("the", "Definite=Def"),
    "barks": ("bark", "Number=Sing|Tense=Pres"),
    "She": ("she", "Case=Nom"),
    "tried": ("try", "Tense=Past"),
    "Apples": ("apple", "Number=Plur"),
}
"""The lemma and features of words in `FEW_DEPENDENCIES`. Any other word is its own lemma, and has no features."""


def build_ud_conllu(specifications=FEW_DEPENDENCIES, morphology=None):
    """Build CoNLL-U text from specifications of the form "word/UPOS/head/relation ..."."""

    def format_row(number, word, upos, head, relation):
        lemma, features = morphology.get(word, (word, "_")) if morphology else ("_", "_")
        return f"{number}\t{word}\t{lemma}\t{upos}\t_\t{features}\t{head}\t{relation}\t_\t_\n"

    return "".join(
        "".join(format_row(number, *item.split("/")) for number, item in enumerate(specification.split(), 1)) + "\n"
        for specification in specifications
    )


def collect_scores(model, sentences):
    """Return all of the network's scores for each sentence, by scorer name."""
    sentence_scores = []
    for scores in model.score(model.subwords.split_sentences(sentences)):
        for index, length in enumerate(scores.lengths):
            pairs = np.insert(np.transpose(np.triu_indices(length + 1, 1)), 0, index, 1)
            score_tables = {
                name: scores.tables[name][index] for name in scores.tables.keys() - {"fenceposts", "vectors"}
            }
            score_tables = {
                name: table[:length]
                if name in ("tags", "upos", "lemma_edits", "lemma_cases", "features")
                else table[: length + 1, : length + 1]
                for name, table in score_tables.items()
            }
            classifiers = (name for name, scorer in model.config.layers.scorers.items() if scorer.pair_table)
            sentence_scores.append(score_tables | {name: scores.classify(name, pairs) for name in classifiers})
    return sentence_scores


class RandomModel:
    """A model with fixed random scores for any sentence of one `length`, and with the given chains of labels."""

    is_single_threaded, runtime = True, "random"

    def __init__(self, config, length, seed, chains, *, single_top=False, **overrides):
        layers = Layers(labels=Labels(chains=chains, single_top=single_top), tags=Tags(tags=("X",)))
        self.config, self.length = (
            config.model_copy(update={"layers": layers, "tokenizer": None, "grammar": None, **overrides}),
            length,
        )
        self.subwords = Subwords(Tokenizer(WordLevel({"?": 0}, "?")).to_str(), config.subwords)
        generator = np.random.default_rng(seed)
        self.spans, self.arcs = generator.normal(0, 2, (2, length + 1, length + 1))
        self._logits = np.log(generator.dirichlet([0.4] * len(chains), (length + 1, length + 1)))
        self.labels = np.exp(self._logits)
        if single_top:
            self.labels[0, length] = [0, *self.labels[0, length, 1:] / self.labels[0, length, 1:].sum()]

    def plan_batches(self, sentences):
        return [list(range(len(sentences)))]

    def score(self, sentences, allowed_arcs=None):
        score_tables = {"spans": self.spans, "arcs": self.arcs, "tags": np.zeros((self.length, 1))}
        tables = {name: np.array([table] * len(sentences)) for name, table in score_tables.items()}
        yield NetworkScores(
            [self.length] * len(sentences), tables, lambda _, rows: self._logits[rows[:, 1], rows[:, 2]]
        )

    def compute_tree_probabilities(self, punctuation):
        """Return each binary tree's probability, by (spans, arcs), if `punctuation` heads only punctuation."""
        weights = {
            (spans, arcs): np.exp(sum(self.spans[span] for span in spans) + sum(self.arcs[arc] for arc in arcs))
            for spans, arcs in enumerate_trees(self.length, self.config.finds_heads)
            if not any(
                (head or word) in punctuation and word not in punctuation - {(head or word)} for head, word in arcs
            )
        }
        total = sum(weights.values())
        return {tree: weight / total for tree, weight in weights.items()}


def trees(words=("dog", "barks", ".", ",", "-LRB-", '"', "é", "#", "*", "\\"), max_leaves=8):
    """Return a Hypothesis strategy for random cleaned trees."""
    leaves = st.builds(Tree, st.sampled_from(["NN", "VB", ".", "$,"]), word=st.sampled_from(words))
    labels = st.sampled_from(["NP", "VP", "A+B", "@X", "\\@X", "A@B"])
    nodes = st.recursive(
        leaves,
        lambda children: st.builds(Tree, labels, st.lists(children, min_size=1, max_size=4)),
        max_leaves=max_leaves,
    )
    return st.builds(Tree, st.just("TOP"), st.lists(nodes, min_size=1, max_size=2))


@st.composite
def headed_trees(draw, **options):
    return draw(trees(**options)).with_heads(lambda phrase: draw(st.integers(0, len(phrase.children) - 1)))


def build_conllu(specification):
    """Build a CoNLL-U sentence from "word/head ...", where "2=du" makes the next two words one token."""
    lines, number = [], 1
    for item in specification.split(" "):
        if item[1:2] == "=":
            lines.append(f"{number}-{number + int(item[0]) - 1}\t{item[2:]}" + "\t_" * 8)
        else:
            word, head = item.rsplit("/", 1)
            lines.append(f"{number}\t{word}\t_\t_\t_\t_\t{head}\tdep\t_\t_")
            number += 1
    return "\n".join(lines) + "\n\n"


@cache
def enumerate_derivations(start, end):
    """Enumerate the lexicalized binary trees over a span, as (head, spans, arcs), with words counted from 1."""
    if end - start == 1:
        return [(end, frozenset({(start, end)}), frozenset())]
    return [
        (head, left_spans | right_spans | {(start, end)}, left_arcs | right_arcs | {(head, dependent)})
        for split in range(start + 1, end)
        for left, left_spans, left_arcs in enumerate_derivations(start, split)
        for right, right_spans, right_arcs in enumerate_derivations(split, end)
        for head, dependent in ((left, right), (right, left))
    ]


def enumerate_trees(length, lexicalized):
    """Enumerate the binary trees of a sentence, as (spans, arcs)."""
    if lexicalized:
        return [(spans, arcs | {(0, head)}) for head, spans, arcs in enumerate_derivations(0, length)]
    return list(dict.fromkeys((spans, frozenset()) for _, spans, _ in enumerate_derivations(0, length)))


def sample_bracketing(length, seed):
    """Return the spans of one random binary tree."""
    generator, spans, pending = random.Random(seed), [], [(0, length)]
    while pending:
        spans.append(span := pending.pop())
        if span[1] - span[0] > 1:
            pending += itertools.pairwise([span[0], generator.randrange(span[0] + 1, span[1]), span[1]])
    return spans


def build_encoder(family, directory, size=32, layers=1, **options):
    """Save a random encoder with the family's architecture and kind of tokenizer, and a window of 46 or 48 pieces."""
    import tokenizers
    import torch
    import transformers

    text = [" ".join(Tree.from_string(line).leaves()) for line in FEW_TREES.splitlines()]
    text += (EXAMPLES / "sentences.txt").read_text().splitlines()
    characters = sorted(set("".join(text) + "abcdefghijklmnopqrstuvwxyz0123456789[]<>/()\"'") - {" "})
    words = sorted({word for line in text for word in line.split()})
    roles = ["cls_token", "pad_token", "sep_token", "unk_token"]
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"] if family.endswith("bert") else ["<s>", "<pad>", "</s>", "<unk>"]

    if family == "bert":
        pieces = dict.fromkeys([*special, *characters, *(f"##{character}" for character in characters), *words])
        model = tokenizers.models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]")
        tokenizer = tokenizers.Tokenizer(model)
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    elif family == "xlm-roberta":
        pieces = [*special, "▁", *characters, *(f"▁{word}" for word in words)]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], 3))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    else:
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator([f" {line}" for line in text], 500, 1, False, special)
        tokenizer = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    tokenizer.enable_truncation(8)  # MiniLM's file truncates and pads too
    tokenizer.enable_padding(length=8)

    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=size,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=size,
        max_position_embeddings=50,
        **ids,
        **options,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **dict(zip(roles, special, strict=True)))
    wrapped.save_pretrained(directory)
    return directory
