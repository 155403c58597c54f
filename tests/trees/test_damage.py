"""A corrupt tree invalidates only its own record, in every format and layout."""

import itertools
import json
import random
import re
import textwrap

import pytest

from headspan.formats import ReadOptions
from headspan.formats.input_file import InputFile, RowOptions
from headspan.formats.stored_json import open_stored_json
from headspan.trees import clean_trees
from headspan.trees.formats import read_treebank
from headspan.trees.writers import format_brackets
from support import DATA

SHAPES = [
    "(S (NP (DT the) (NN WORD)) (VP (VBZ runs) (PP (IN to) (NP (PRP us)))) (. .))",
    "(NP (NN WORD))",
    "(S (S (VP (VB WORD))) (CC and) (S (VP (VB go))))",
]


def indent_tree(tree, step="  "):
    """Start a new line for each phrase."""

    def start_line(phrase):
        before = tree[: phrase.start()]
        return "\n" + step * (before.count("(") - before.count(")"))

    return re.sub(r" (?=\(\S+ \()", start_line, tree)


def number_words(tree):
    positions = itertools.count()
    return re.sub(r" (?=[^ ()]+\))", lambda _: f" {next(positions)}=", tree)


def load_sample(name, word, first="", last=""):
    """Return a formatter that gives a sample file from `first` to `last`, with `WORD` for `word`."""
    text = (DATA / "treebanks/native" / name).read_text("utf-8")
    sentence = text[text.index(first) : text.rindex(last) + len(last)].strip().replace(word, "WORD")
    return lambda _: sentence


# The header, the formatter of a tree, the separator and the footer.
FORMATS = {
    "one a line": ("", str, "\n", ""),
    "one a line, with roots": ("", "( {} )".format, "\n", ""),
    "one a line, all indented": ("   ", "(TOP {})".format, "\n   ", ""),
    "indented": ("", indent_tree, "\n", ""),
    "indented, with roots": ("", lambda tree: indent_tree(f"(ROOT {tree})", "\t"), "\n\n", ""),
    "indented twice": (" ", lambda tree: textwrap.indent(indent_tree(tree), " ").lstrip(), "\n ", ""),
    "not indented": ("", lambda tree: indent_tree(f"(TOP {tree})", ""), "\n", ""),
    "penn": ("", lambda tree: f"( {indent_tree(tree, '    ')} )", "\n", ""),
    "sgml": ("<DOC>\n<S ID=1>\n", lambda tree: f"( {indent_tree(tree)} )", "\n</S>\n<S ID=2>\n", "</S>\n</DOC>"),
    "corpussearch": ("", lambda tree: f"( {indent_tree(tree)}\n  (ID A,.1))", "\n\n", ""),
    "discbracket": ("", number_words, "\n", ""),
    "jsonl": ("", lambda tree: json.dumps({"tree": tree}), "\n", ""),
    "tiger": (
        "<corpus>\n<s>\n",
        load_sample("tiger.xml", "lange", "<graph", "</graph>"),
        "\n</s><s>\n",
        "</s></corpus>",
    ),
    "alpino": ("<alpino>\n", load_sample("alpino.xml", "lange", "<alpino_ds"), "\n", "</alpino>"),
    "export": ("", load_sample("negra.export", "lange", "#BOS"), "\n", ""),
    "ccg": ("ID=1\n", load_sample("ccg.auto", "Dogs", "(<T"), "\nID=2\n", ""),
    "sinica": ("", load_sample("sinica.txt", "舊"), "\n", ""),
}


def corrupt_record(record, rng):
    index = rng.randrange(len(record))
    bracket = rng.choice([match.start() for match in re.finditer(r"[()<>\t]", record)])
    return rng.choice(
        [
            record[: max(index, len("<alpino_ds "))],
            record[:index] + record[index + rng.randint(1, 8) :],
            record[:bracket] + record[bracket + 1 :],
            record[:index] + rng.choice(["(", ")", " x ", '"', "<", "&", "\udcff"]) + record[index:],
        ]
    )


def read_records(layout, records):
    header, _, separator, footer = FORMATS[layout]
    text = f"{header}{separator.join(records)}\n{footer}"
    if layout == "jsonl":
        source = open_stored_json(InputFile("in", ReadOptions(), text))
        batches = [(batch.corpus.trees, batch.errors) for batch in source.read_batches(RowOptions())]
    else:
        batches = [(batch.trees, batch.errors) for batch in read_treebank([text], "in")]
    return [
        "error" if row in errors else brackets
        for trees, errors in batches
        for row, brackets in enumerate(format_brackets(clean_trees(trees)))
        if row in errors or trees.lengths[row]
    ]


@pytest.mark.parametrize("layout", FORMATS)
def test_a_corrupt_record_does_not_affect_the_others(layout):
    rng, format_tree = random.Random(1), FORMATS[layout][1]
    for _ in range(150):
        records = [format_tree(rng.choice(SHAPES)).replace("WORD", f"w{number}") for number in range(5)]
        expected, index = read_records(layout, records), rng.randrange(5)
        records[index] = corrupt_record(records[index], rng)
        actual = read_records(layout, records)
        assert "error" not in expected
        assert actual[:index] == expected[:index], records
        assert actual[len(actual) - (4 - index) :] == expected[index + 1 :], records
        assert len(actual) >= len(expected), records
        if layout != "not indented":  # there, a phrase of a tree that closed early looks like a tree
            assert len(actual) - actual.count("error") <= len(expected), records
