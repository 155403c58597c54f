"""The models of other languages. Their encoder is downloaded, so only runs with real data parse with them."""

import itertools

import pytest

import headspan
from headspan.export.package import get_package_directory
from headspan.models import read_config
from headspan.parsing import evaluate
from headspan.scoring import load_parameters
from headspan.trees import read_entries
from prepare_language import TREEBANKS
from support import ROOT

CASES = {  # a text, one of its phrases with its function tags and head, and the minimum F1
    "fr": ("Le vieux bac est parti parce qu'il pleuvait.", ("NP", "Le vieux bac", ("SUJ",), "bac"), 86),
    "es": ("¿Por qué cruza el río el viejo barco?", ("sn", "el viejo barco", ("SUJ",), "barco"), 82),
    "nl": ("De oude veerboot vaart 's avonds niet.", ("NP", "De oude veerboot", ("su",), "veerboot"), 78),
    "id": ("Kapal tua itu membawa anak-anaknya.", ("NP", "Kapal tua itu", (), "Kapal"), 84),
}


def get_model_directory(language):
    return get_package_directory(ROOT / f"models/{language}-base")


def test_all_languages_share_one_encoder_revision():
    adapters = [read_config(get_model_directory(language)).adapter for language in TREEBANKS]
    assert len({(adapter.encoder, adapter.revision) for adapter in adapters}) == 1


@pytest.mark.parametrize("language", TREEBANKS)
def test_raw_text_and_dev_trees(real_data_directory, language):
    parser, (text, expected_phrase, min_f1) = headspan.load(get_model_directory(language)), CASES[language]
    (sentence,) = parser.parse(text)
    assert expected_phrase in [
        (constituent.label, constituent.text, constituent.functions, constituent.head_word)
        for constituent in sentence.constituents
    ]
    assert parser.finds_ud == (language == "fr")
    gold = list(itertools.islice(read_entries(real_data_directory / "treebanks" / TREEBANKS[language] / "dev.mrg"), 60))
    assert evaluate(parser, gold, load_parameters("spmrl")).all.f1 > min_f1
