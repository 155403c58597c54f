"""Generated corpora are read back unchanged from every format that claims to keep them.

`test_stored.py` has the same property for parses in JSON and CoNLL-U.
"""

from itertools import pairwise

import pytest

from generated_corpora import describe_corpus, generate_full_corpus, generate_parses, generate_treebank, list_columns
from headspan import read_corpus, write_corpus
from headspan.formats.outputs import OUTPUT_FORMATS
from headspan.trees.crossing import rank_leaves
from headspan.trees.writers import format_discbracket

SEEDS = range(5)
KEEPS_CROSSING = {"brackets": False, "psd": False, "discbracket": True, "export": True, "tiger": True, "parquet": True}


@pytest.fixture
def write_and_read(tmp_path):
    def run(corpus, output_format, **options):
        suffix = (OUTPUT_FORMATS[output_format].suffixes or ".mrg").split()[0]
        write_corpus(corpus, tmp_path / f"corpus{suffix}", **options)
        return read_corpus(tmp_path / f"corpus{suffix}")

    return run


def list_top_phrases(corpus):
    """Return each tree as it is written, with its leaves' positions. Each notation has its own label for the root."""
    return [text.split(" ", 1)[1] for text in format_discbracket(corpus.trees, "as-written")]


def test_every_format_that_keeps_traces_is_tested():
    assert {name for name, spec in OUTPUT_FORMATS.items() if spec.keeps_traces} == set(KEEPS_CROSSING)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("generate", [generate_parses, generate_treebank, generate_full_corpus])
def test_parquet_keeps_everything(write_and_read, generate, seed, caplog):
    caplog.set_level("CRITICAL", "headspan")  # pytest-xdist can't serialize a log record with a lone surrogate
    corpus = generate(seed)
    assert describe_corpus(write_and_read(corpus, "parquet")) == describe_corpus(corpus)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("output_format", [name for name in KEEPS_CROSSING if name != "psd"])
def test_traces_indices_and_crossing_branches_are_kept(write_and_read, output_format, seed):
    corpus = generate_treebank(seed, has_crossing=KEEPS_CROSSING[output_format])
    actual = write_and_read(corpus, output_format, as_written=True)
    if output_format in ("export", "tiger"):  # these list the words in order, and the children in no order
        assert describe_spans(actual) == describe_spans(corpus)
    else:
        assert list_top_phrases(actual) == list_top_phrases(corpus)


def describe_spans(corpus):
    """Return, for each tree, the label, word and leaf positions of every node but the root, in sorted order."""
    trees = corpus.trees
    ranks = rank_leaves(trees).tolist()
    nodes = [
        (label, word or "", sorted(ranks[trees.leaf_offsets[index] : trees.leaf_offsets[trees.ends[index]]]))
        for index, (label, word) in enumerate(zip(trees.labels.to_list(), trees.words.to_list(), strict=True))
    ]
    return [sorted(nodes[start + 1 : end]) for start, end in pairwise(trees.offsets)]


@pytest.mark.parametrize("seed", SEEDS)
def test_corpus_search_format_keeps_traces_and_indices(write_and_read, seed):
    corpus = generate_treebank(seed)
    assert list_top_phrases(write_and_read(corpus, "psd", as_written=True)) == list_top_phrases(corpus)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("output_format", ["export", "tiger"])
def test_lemmas_and_morphology_are_kept(write_and_read, output_format, seed):
    corpus = generate_treebank(seed, has_traces=False, has_annotation=True)
    actual, expected = (
        list_columns(write_and_read(corpus, output_format, as_written=True).trees),
        list_columns(corpus.trees),
    )
    for name in ("words", "lemmas", "features"):
        assert actual[name] == expected[name]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("output_format", ["jsonl", "json", *KEEPS_CROSSING])
def test_clean_trees_are_kept_with_their_function_tags(write_and_read, output_format, seed):
    corpus = generate_treebank(seed)
    actual = write_and_read(corpus, output_format, keep_function_tags=True)
    assert [str(sentence.with_function_tags()) for sentence in actual] == [
        str(sentence.with_function_tags()) for sentence in corpus
    ]
