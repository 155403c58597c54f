"""Adding layers to given trees."""

import json

import pytest

import headspan
from headspan import HeadspanError, Tree
from headspan.trees import clean, compute_governors

pytestmark = pytest.mark.usefixtures("scripted_default_model")

# No parser would choose these brackets, and the second tree has a label and a tag that no model knows.
BARE_TREES = [
    "(TOP (S (NP (DT The) (JJ old)) (VP (NN dog) (VBZ barks)) (. .)))",
    "(TOP (ZZ (NP (NP (PRP She))) (VP (YY left) (-LRB- -LRB-))))",
]


@pytest.fixture
def keep_trees(cli, tmp_path):
    def run(trees, *options):
        (tmp_path / "in.mrg").write_text("\n".join(trees))
        cli("parse", tmp_path / "in.mrg", "--keep-trees", "-o", tmp_path / "out.jsonl", *options)
        return list(headspan.read_corpus(tmp_path / "out.jsonl"))

    return run


def test_bare_trees_get_function_tags_heads_and_dependencies_that_agree_with_them(keep_trees):
    sentences = keep_trees([*BARE_TREES, "(TOP (S (NP (PRP She)) (VP (VBD left)) (. .)))"])
    assert [str(sentence.tree) for sentence in sentences[:2]] == BARE_TREES
    assert sentences[1].words == ("She", "left", "(")
    assert sentences[2].constituents[1].functions == ("SBJ",)
    for sentence in sentences:
        for phrase in sentence.constituents:
            words = range(phrase.start, phrase.end)
            assert phrase.head_index in words
            assert phrase.confidence is None
            assert sum(sentence.ud.governors[word] not in words for word in words) == 1


def test_a_treebank_keeps_its_function_tags_and_marked_heads(keep_trees):
    first, second = keep_trees(
        ["(S (NP-TMP (DT-HD The) (NN dog)) (VP (VBZ barks)) (. .))", "(S (NP (PRP She)) (VP (VBD left)) (. .))"]
    )
    assert (first.constituents[1].functions, first.constituents[1].head_word) == (("TMP",), "The")
    assert first.heads == compute_governors(first.tree)
    assert second.constituents[1].functions == ()


def test_a_tree_that_is_too_long_fails_alone(cli, tmp_path):
    (tmp_path / "in.mrg").write_text("\n".join(BARE_TREES))
    output = cli("parse", tmp_path / "in.mrg", "--keep-trees", "--max-words", 4, "--format", "jsonl").out
    first, second = map(json.loads, output.splitlines())
    assert "the limit is 4" in first["error"]
    assert second["tree"] == BARE_TREES[1]


def test_tokens_without_a_tree_are_refused(parser):
    corpus = headspan.Corpus.from_sentences([headspan.Sentence(("a", "b"), Tree.from_string("(TOP (X a))"))])
    with pytest.raises(HeadspanError, match="keep_trees needs a tree"):
        parser.annotate_corpus(corpus, keep_trees=True)


@pytest.mark.parametrize("suffix", ["jsonl", "conllu", "parquet"])
def test_stored_trees_are_kept(cli, tmp_path, suffix):
    (tmp_path / "in.txt").write_text(BARE_TREES[0])
    cli("parse", tmp_path / "in.txt", "--keep-trees", "-o", store := tmp_path / f"store.{suffix}")
    assert str(clean(Tree.from_string(cli("parse", store, "--keep-trees").out))) == BARE_TREES[0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("in.jsonl", [], "needs trees, and this file has none"),
        ("in.csv", [], "the input's format is csv"),
        ("in.mrg", ["--k-best", 2, "--format", "jsonl"], "can't be combined"),
        ("in.conllu", ["--follow-deps"], "give only one"),
    ],
)
def test_input_without_trees_and_conflicting_options_are_refused(cli, tmp_path, name, options, message):
    (tmp_path / name).write_text('{"text": "It rains."}\n')
    status, _, err = cli("parse", tmp_path / name, "--keep-trees", *options)
    assert status != 0
    assert message in err
