"""Seeded random corpora, and a plain form of a corpus by which tests compare them."""

import random
from dataclasses import fields, replace

import numpy as np

from headspan.columns import MISSING, Strings, to_object_array
from headspan.corpus import Corpus, Origin, RankedTree, Sentence
from headspan.corpus.flat import FlatCorpus
from headspan.trees import UD, Tree, TreeColumns

WORDS = ["the", "dog", "barks", "Größe", "犬", "1/2", "a=b", "&", "<i>", '"', "#", "_", "%", ",", "."]
TAGS = ["DT", "NN", "VBZ", "PRP$", "IN"]
FEATURES = ["Number=Sing", "", "Mood=Ind|PronType=Int,Rel"]
CATEGORIES = ["S", "NP", "VP", "PP", "SBAR"]
FUNCTIONS = [(), (), ("SBJ",), ("LOC", "CLR")]
UNUSUAL_STRINGS = ["caf\udce9", "\ufdd0dce9", "\ud800", "two\nlines", "tab\there", "", "null", "7"]
UNUSUAL_VALUES = [7, -1.5, 2**70, True, [1, "a"], {"key": None}, *UNUSUAL_STRINGS]


def generate_phrase(rng, leaves, create_phrase):
    """Group `leaves` into a random tree, in which `create_phrase(children)` makes each phrase."""
    nodes = list(leaves)
    while len(nodes) > 1 or nodes[0].word is not None:
        start = rng.randrange(len(nodes))
        end = start + rng.choice([1, 2, 2, 3])
        nodes[start:end] = [create_phrase(nodes[start:end])]
    return nodes[0]


def generate_parsed_tree(rng, words, tags):
    def create_phrase(children):
        head_child = rng.randrange(len(children))
        return Tree(rng.choice(CATEGORIES), children, None, head_child, rng.random(), rng.choice(FUNCTIONS))

    leaves = [Tree(tag, word=word) for tag, word in zip(tags, words, strict=True)]
    return Tree("TOP", [generate_phrase(rng, leaves, create_phrase)], head_child=0)


def generate_sentence(rng, start_char, vocabulary, k_best):
    words = tuple(rng.choices(vocabulary, k=rng.randint(1, 8)))
    offsets = tuple((start_char + start, start_char + end) for start, end in Sentence(words).offsets)
    unparsed = Sentence(words, text=" ".join(words), offsets=offsets)
    if rng.random() < 0.1:
        return replace(unparsed, error="the sentence is too long")
    tags = rng.choices(TAGS, k=len(words))
    tree = generate_parsed_tree(rng, words, tags)
    governors = (None, *(rng.randrange(index) for index in range(1, len(words))))
    relations = ("root", *rng.choices(["nsubj", "obj", "nmod:poss"], k=len(words) - 1))
    return replace(
        unparsed,
        tree=tree,
        heads=Sentence.from_tree(tree).heads,
        ud=UD(tuple(rng.choices(["NOUN", "VERB"], k=len(words))), governors, relations),
        lemmas=tuple(word.upper() for word in words) if len(words) % 3 else None,
        features=tuple(FEATURES[len(word) % len(FEATURES)] for word in words) if len(words) % 4 else None,
        pruned=rng.random() < 0.1,
        resplit=rng.random() < 0.1,
        k_best=tuple(
            RankedTree(generate_parsed_tree(rng, words, tags), -rng.random(), -rank / 2) for rank in range(k_best)
        ),
    )


def generate_parses(seed, row_count=8, *, k_best=0, has_unusual_values=False):
    """Generate the parse of a table. Unusual values are lone surrogates and ids and cells of any JSON type."""
    rng = random.Random(seed)
    vocabulary = WORDS + UNUSUAL_STRINGS[:3] * has_unusual_values
    sentences, origins = [], []
    for row in range(row_count):
        cells = {"level": rng.choice(["A1", "B2", "12"]), "author": rng.choice(WORDS)}
        row_id, start_char = f"essay-{row}", 0
        if has_unusual_values:
            row_id = rng.choice(UNUSUAL_VALUES)
            cells |= {"Words": rng.choice([None, *UNUSUAL_VALUES]), "na\udcefve": rng.choice([None, "x"])}
        for index in range(rng.randint(1, 3)):
            sentences.append(generate_sentence(rng, start_char, vocabulary, k_best))
            start_char = sentences[-1].end_char + 1
            flags = dict.fromkeys(["is_row", "has_name", "shares_id"], True)
            flags |= dict.fromkeys(["starts_document", "starts_paragraph"], index == 0)
            origins.append(Origin("essays.csv", row_id, len(sentences), row + 2, cells, **flags))
    return Corpus.from_sentences(sentences, origins, "tiny-model")


def generate_treebank(seed, tree_count=12, *, has_traces=True, has_crossing=False, has_annotation=False):
    """Generate trees as a treebank writes them. Annotation is the edge labels, lemmas and features of TIGER."""
    rng = random.Random(seed)

    def create_phrase(children):
        index = rng.choice([[], [], ["1"]]) if has_traces else []
        return Tree("-".join([rng.choice(CATEGORIES), *rng.choice(FUNCTIONS), *index]), children)

    def generate_tree():
        leaves = [Tree(rng.choice(TAGS), word=word) for word in rng.choices(WORDS, k=rng.randint(1, 8))]
        for _ in range(rng.randint(0, 2) * has_traces):
            leaves.insert(rng.randint(0, len(leaves)), Tree("-NONE-", word=rng.choice(["*T*-1", "0", "*PRO*"])))
        return Tree("TOP", [generate_phrase(rng, leaves, create_phrase)])

    corpus = Corpus.from_trees([generate_tree() for _ in range(tree_count)], "treebank.mrg")
    trees, columns = corpus.trees, {}
    if has_crossing:
        columns["positions"] = np.full(len(trees.sizes), MISSING, np.int32)
        orders = [rng.sample(range(count), count) for count in trees.leaf_counts.tolist()]
        columns["positions"][trees.is_leaf] = np.concatenate(orders)
    if has_annotation:
        for name, values in {"edges": ["SB", "OA"], "lemmas": WORDS, "features": ["Nom.Sg", "3.Pl"]}.items():
            columns[name] = Strings.from_values(rng.choice(values) if is_leaf else None for is_leaf in trees.is_leaf)
    return replace(corpus, trees=replace(trees, **columns))


def generate_full_corpus(seed):
    """Generate a corpus of parses and treebank trees, in which every column has values and missing values."""
    treebank = generate_treebank(seed, has_crossing=True, has_annotation=True)
    flags = np.ones(len(treebank), bool)
    blocks = to_object_array(f"1\t{index}\n" for index in range(len(treebank)))
    sentences = replace(
        treebank.sentences, conllu_blocks=blocks, lacks_heads=flags, lacks_function_tags=flags, is_unordered=flags
    )
    parts = [
        generate_parses(seed, 20, k_best=2, has_unusual_values=True),
        replace(treebank, sentences=sentences, remove_star_leaves=True),
        Corpus.from_sentences([Sentence(()), Sentence((), error="caf\udce9 can't be read")]),
        generate_treebank(seed + 1),
    ]
    return Corpus.concatenate(replace(part, model_name="tiny-model", runtime="onnx-int8-cpu") for part in parts)


def list_columns(columns):
    """Return the columns that have any value, as lists in which every missing value is None."""
    lists = {}
    for field in (field for field in fields(columns) if field.compare):
        column = getattr(columns, field.name)
        if isinstance(column, Strings):
            lists[field.name] = column.to_list()
        elif column is not None:
            missing = {"b": False, "i": MISSING}.get(column.dtype.kind)
            lists[field.name] = [None if value == missing or value != value else value for value in column.tolist()]
    return {name: values for name, values in lists.items() if any(value is not None for value in values)}


def describe_corpus(corpus):
    """Return everything that `corpus` holds as plain data, which is equal for equivalent corpora."""
    description = {field.name: getattr(corpus, field.name) for field in fields(corpus)}
    description |= {name: list_columns(description[name]) for name in ("sentences", "trees")}
    description["tokens"] = corpus.tokens and list_columns(replace(corpus.tokens, heads=None))
    description["heads"] = FlatCorpus(corpus).governors.tolist()  # whether they are stored or derived
    description["sentences"]["ids"] = list(map(repr, corpus.sentences.list_ids()))  # True is not 1
    description["sentences"]["k_best"] = [  # trees are equal without regard to heads and confidences
        [(scores, list_columns(TreeColumns.from_trees([tree]))) for tree, *scores in k_best]
        for k_best in corpus.sentences.list_values("k_best", ())
    ]
    return description
