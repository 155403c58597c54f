"""Lemmas and features, from the training files to the parses."""

import json
import pickle

import numpy as np
import pytest
import spacy

import headspan
from headspan.columns import Strings
from headspan.layers import DecodedBatch, Features, Lemmas, NetworkScores
from headspan.layers.edits import EditIndex, derive_edit
from headspan.training import export, train
from headspan.training.dataset import Dataset
from headspan.trees import AnnotatedSentence
from support import FEW_DEPENDENCIES, MORPHOLOGY, build_ud_conllu

TEXT = "She tried to mend the net."
LEMMAS = ["she", "try", "to", "mend", "the", "net", "."]


def build_sentence(specification):
    forms, lemmas = zip(*(item.split("/") for item in specification.split()), strict=True)
    return AnnotatedSentence("", 0, None, forms=forms, lemmas=lemmas)


def decode_words(layer, words, **logits):
    """Decode one sentence. `logits` has, by scorer, the logit of each class that is not 0 for every word."""
    tables = {
        name: np.tile([logits.get(name, {}).get(value, 0.0) for value in scorer.classes], (1, len(words), 1))
        for name, scorer in layer.define_scorers().items()
    }
    forests = np.zeros((1, len(words) + 1, len(words) + 1))
    parses = DecodedBatch(np.array([0]), np.array([len(words)]), Strings.from_values(words), forests, None, None, None)
    layer.decode(NetworkScores([len(words)], tables, None), parses)
    [column] = parses.token_columns.values()
    return column.to_list()


@pytest.fixture(scope="module")
def lemmas():
    pairs = "dogs/dog cats/cat walked/walk jumped/jump liked/like faded/fade hope/hope went/go mcdonald/McDonald (/("
    return Lemmas.from_examples([build_sentence(pairs)])


@pytest.fixture(scope="module")
def morphology_model(tiny_settings, morphology_data, tmp_path_factory):
    train(tiny_settings(out := tmp_path_factory.mktemp("model"), epochs=4, tokenizer="english", **morphology_data))
    return out


@pytest.mark.parametrize(
    ("form", "lemma", "other_form", "other_lemma"),
    [
        ("tried", "try", "cried", "cry"),
        ("gemacht", "machen", "gesagt", "sagen"),
        ("menulis", "tulis", "menari", "tari"),
        ("кошки", "кошка", "книги", "книга"),
        ("我们", "我", "他们", "他"),
    ],
)
def test_an_edit_applies_to_other_forms(form, lemma, other_form, other_lemma):
    index = EditIndex([derive_edit(form, lemma)])
    assert (index.apply_edits(form), index.apply_edits(other_form)) == ({lemma: 0}, {other_lemma: 0})
    assert index.apply_edits("x") == {}


def test_a_new_word_gets_the_best_edit_that_applies(lemmas):
    logits = {"lemma_edits": {("", "", "s", ""): 2, ("", "", "ed", ""): 1}, "lemma_cases": {"lower": 1}}
    assert decode_words(lemmas, ["Boats", "talked", "s", "İs"], **logits) == ["boat", "talk", "s", "İ".lower()]


def test_a_name_keeps_its_capitals(lemmas):
    logits = {"lemma_edits": {("", "", "s", ""): 2}, "lemma_cases": {"other": 2, "capitalized": 1}}
    assert decode_words(lemmas, ["iPhones", "NASA", "Paris"], **logits) == ["iPhone", "NASA", "Pari"]


def test_the_lexicon_outweighs_a_small_difference_in_scores(lemmas):
    words, logits = ["went", "hoped", "MCDONALD", "-LRB-"], {"lemma_edits": {("", "", "ed", ""): 1}}
    assert decode_words(lemmas, words, **logits) == ["go", "hope", "McDonald", "("]
    assert decode_words(pickle.loads(pickle.dumps(lemmas)), words, **logits) == ["go", "hope", "McDonald", "("]


def test_the_lexicon_omits_the_rare_misspellings_of_a_form():
    layer = Lemmas.from_examples([build_sentence("to/to " * 99 + "to/too teh/the")])
    assert layer.lexicon == {"the": "teh", "to": "to"}


def test_features_prefer_those_that_the_form_had():
    layer = Features.from_examples([AnnotatedSentence("", 0, None, forms=("dogs", "."), features=("Number=Plur", ""))])
    assert decode_words(layer, ["Dogs", "cats"], features={"": 1}) == ["Number=Plur", ""]
    assert decode_words(layer, ["Dogs"], features={"": 5}) == [""]


@pytest.mark.parametrize("is_exported", [False, True])
def test_tokens_have_the_learned_lemmas_and_features(morphology_model, tmp_path, is_exported):
    if is_exported:
        export(morphology_model, tmp_path)
    parser = headspan.load(tmp_path if is_exported else morphology_model)
    [sentence] = parser.parse(TEXT)
    assert [token.lemma for token in sentence.tokens] == LEMMAS
    assert [token.feats for token in sentence.tokens[:3]] == [{"Case": "Nom"}, {"Tense": "Past"}, {}]
    assert list(parser.parse_corpus([TEXT])) == [sentence] == [headspan.Sentence.from_json(sentence.to_json())]


def test_tokens_have_none_without_the_layers(parser):
    assert {(token.lemma, token.feats) for token in parser.parse_tokens(["Hello"]).tokens} == {(None, None)}


def test_the_spacy_component_sets_lemmas_and_morphology(morphology_model):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("headspan", config={"model": str(morphology_model)})
    doc = nlp(TEXT.replace(" net", "\nnet"))
    assert [token.lemma_ for token in doc] == [*LEMMAS[:5], "\n", *LEMMAS[5:]]
    assert [str(token.morph) for token in doc[:3]] == ["Case=Nom", "Tense=Past", ""]


@pytest.mark.parametrize("flags", [[], ["--raw"]])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"dog": ("Dog", "Typo=Yes"), "old": ("_", "Degree=Pos"), "at": ("at", "Case=Loc")}, [87.5, 75]),
        (None, [None, None]),
    ],
)
def test_evaluate_scores_lemmas_and_universal_features(cli, morphology_model, tmp_path, flags, changes, expected):
    (gold := tmp_path / "gold.conllu").write_text(
        build_ud_conllu(FEW_DEPENDENCIES[:1], changes and MORPHOLOGY | changes)
    )
    result = json.loads(cli("evaluate", gold, "--model", morphology_model, "--json", *flags).out)
    assert [result["lemma"], result["feats"]] == expected


def test_a_weight_of_zero_omits_a_layer(tiny_settings, morphology_data, tmp_path):
    layers = Dataset.read(tiny_settings(tmp_path, lemma_weight=0.0, **morphology_data)).layers
    assert (layers.lemmas, bool(layers.features)) == (None, True)


@pytest.mark.parametrize("role", ["teacher", "from_"])
def test_another_model_annotates_the_trees_and_lends_its_lexicon(tiny_settings, morphology_model, tmp_path, role):
    expected = headspan.load(morphology_model).model.config.layers
    for _ in range(2):  # the second read is from the teacher's cache
        dataset = Dataset.read(tiny_settings(tmp_path, **{role: morphology_model}))
        assert (dataset.layers.lemmas, dataset.layers.features) == (expected.lemmas, expected.features)
        example = next(example for example in dataset.examples if example.words[0] == "She")
        assert (list(example.lemmas), example.features[1]) == (LEMMAS, "Tense=Past")
