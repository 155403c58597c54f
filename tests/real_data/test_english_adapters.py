"""en-base and en-large. Their encoders are downloaded, so only runs with real data parse with them."""

import itertools

import pytest

import everyday
import headspan
from headspan.export.package import get_package_directory
from headspan.models import read_config
from headspan.models.catalog import resolve_model_directory
from headspan.parsing import evaluate
from headspan.scoring import load_parameters
from headspan.trees import read_entries
from support import ROOT

MODEL_DIRECTORIES = {
    "base": resolve_model_directory("en-base"),
    "large": get_package_directory(ROOT / "models/en-large"),
}
MAX_ERROR_COUNTS = {"base": 6, "large": 5}


def test_the_bundled_adapter_is_small():
    assert sum(file.stat().st_size for file in MODEL_DIRECTORIES["base"].iterdir()) <= 21_000_000


@pytest.mark.parametrize("size", MODEL_DIRECTORIES)
def test_it_names_its_encoder_and_no_local_path(size):
    config = read_config(MODEL_DIRECTORIES[size])
    assert config.adapter.encoder == f"FacebookAI/roberta-{size}"
    assert len(config.adapter.revision) == 40
    assert set(config.training["train"]) == {"masc.mrg", "craft.mrg", "ewt.mrg"}
    assert config.training["heads"] == "marked"


@pytest.mark.parametrize("size", MODEL_DIRECTORIES)
def test_everyday_sentences(real_data_directory, size):
    errors = everyday.find_parse_errors(headspan.load(MODEL_DIRECTORIES[size]))
    assert len(errors) <= MAX_ERROR_COUNTS[size], errors


@pytest.mark.parametrize("size", MODEL_DIRECTORIES)
def test_f1_exceeds_that_of_the_small_model(real_data_directory, english_parser, size):
    gold = list(itertools.islice(read_entries(real_data_directory / "treebanks/en_wsj_sample/dev.mrg"), 60))
    small_f1, adapter_f1 = (
        evaluate(parser, gold, load_parameters("nk")).all.f1
        for parser in (english_parser, headspan.load(MODEL_DIRECTORIES[size]))
    )
    assert adapter_f1 > small_f1 > 80
