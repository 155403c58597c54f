import json

import pytest

from headspan import read_corpus
from headspan.corpus.descriptions import describe_treebank, summarize_batch

TREES = """\
(S (NP (NN a) (NN b)) (VP (NN c)))
(S (-NONE- *))
(S (NP (NN a)) (VP (NN b) (NN c)))
(S (NN (NN d)) (NP (NP (NN *pro*))) (VP (NN e)))
"""


def test_a_treebank(cli, tmp_path):
    (file := tmp_path / "trees").write_text(TREES)
    result = json.loads(cli("info", file, "--json").out)
    size = {row["measure"]: row["value"] for row in result["size"]}
    assert [size[key] for key in ("Trees", "Words", "Phrases", "Greatest length")] == [3, 9, 11, 3]
    assert result["labels"][0] == {"label": "NP", "count": 4}
    assert result["tags"] == [{"tag": "NN", "count": 9}]
    assert {row["oddity"]: row["first_places"].replace(f"{file}, ", "") for row in result["oddities"]} == {
        "a tree with no words": "line 2",
        "the words of an earlier tree, with another analysis": "line 3 (and line 1)",
        "a word like *pro*, which --remove-star-leaves removes": "line 4",
        "a phrase whose only child has its label": "line 4",
        "a phrase label that is mostly a tag": "line 4 (NN)",
    }


def test_a_model(cli, get_trained_model):
    for model, expected in (
        ("en-small", ["exported", "yes"]),
        (get_trained_model("con"), ["trained; needs the torch extra", "no"]),
    ):
        properties = {row["property"]: row["value"] for row in json.loads(cli("info", model, "--json").out)["model"]}
        assert [properties["Form"], properties["Finds heads"]] == expected
        assert "NP" in properties["Phrase labels"].split()


def test_an_adapter_names_the_encoder_that_its_size_excludes(cli):
    properties = {row["property"]: row["value"] for row in json.loads(cli("info", "en-base", "--json").out)["model"]}
    assert "roberta-base" in properties["Adapter over"]


def test_the_tables_do_not_depend_on_the_batches(tmp_path):
    (file := tmp_path / "trees.mrg").write_text(TREES * 3)
    corpus = read_corpus(file)
    expected = describe_treebank([summarize_batch(corpus)])
    actual = describe_treebank(summarize_batch(corpus[start : start + 2]) for start in range(0, len(corpus), 2))
    assert list(map(str, actual.values())) == list(map(str, expected.values()))


@pytest.mark.parametrize("options", [("--threads", "2"), ("--workers", "1")])
def test_a_store_has_the_tables_of_its_treebank(cli, tmp_path, options):
    (file := tmp_path / "trees.mrg").write_text(TREES)
    cli("convert", file, "--as-written", "-o", tmp_path / "trees.parquet")
    assert cli("info", tmp_path / "trees.parquet", *options).out == cli("info", file).out != ""
