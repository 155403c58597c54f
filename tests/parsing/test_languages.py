"""A non-English model through each parsing interface. French is used because its multiwords are the hardest case."""

import json

import pytest
import spacy
from fastapi.testclient import TestClient

import headspan
from headspan import Sentence, Tree
from headspan.server import AccessPolicy, ModelRegistry, create_app
from headspan.training import train

TREE = (
    "(TOP (SENT (VN (CLS Il) (V part)) (Ssub (CS parce_qu') (Sint (VN (CLS il) (V voit)) (NP (DET l') (NC eau))))"
    " (PONCT .)))"
)
TEXT = "Il part parce  qu’il voit l’eau."
TOKENS = ["Il", "part", "parce  qu’", "il", "voit", "l’", "eau", "."]


@pytest.fixture(scope="module")
def model(tiny_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("french")
    (trees := directory / "trees.mrg").write_text(TREE + "\n")
    train(tiny_settings(directory / "model", train=[trees] * 40, dev=trees, epochs=3, language="fr"))
    return directory / "model"


def test_a_multiword_needs_no_underscore_and_keeps_its_offsets(model):
    (sentence,) = headspan.load(model).parse(TEXT)
    assert [TEXT[token.start_char : token.end_char] for token in sentence.tokens] == TOKENS
    assert str(sentence).replace("’", "'") == TREE
    assert Sentence.from_json(sentence.to_json()).to_dict() == sentence.to_dict()


def test_commands_use_the_model_tokenizer(cli, model, tmp_path):
    (file := tmp_path / "texte.txt").write_text(f"{TEXT} {TEXT}", "utf-8")
    assert cli("parse", file, "--model", model).out.replace("’", "'") == f"{TREE}\n" * 2
    rows = [line.split("\t") for line in cli("parse", file, "--model", model, "--format", "conllu").out.splitlines()]
    assert [row[1] for row in rows if row[0] == "3"] == ["parce qu’"] * 2
    matches = cli("search", "NP", file, "--model", model, "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["text"] for line in matches] == ["l’eau"] * 2


def test_the_server_searches_french_and_rejects_english_patterns(model):
    app = create_app(ModelRegistry({"french": lambda: headspan.load(model)}), AccessPolicy("token", False))
    with TestClient(app, "http://localhost", headers={"Authorization": "Bearer token"}) as client:
        (match,) = client.post("/search", json={"text": TEXT, "pattern": "NP"}).json()["matches"]
        error_response = client.post("/search", json={"text": TEXT, "pattern": "passive"})
    assert match["text"] == "l’eau"
    assert error_response.is_client_error
    assert "English" in error_response.text


def test_spacy_tokenization_is_preserved(model):
    nlp = spacy.blank("fr")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("headspan", config={"model": str(model)})
    (sentence,) = nlp("Il part parce qu'il voit l'eau.").sents
    assert sentence._.labels == ("SENT",)
    assert Tree.from_string(sentence._.parse_string).leaves()[2:5] == ["parce", "qu'", "il"]
