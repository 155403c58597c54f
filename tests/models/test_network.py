import json
import shutil

import pytest
import torch
import transformers
from torch.testing import assert_close

import headspan
from headspan.models.berkeley import PartitionedLayer
from headspan.models.devices import choose_device, has_bfloat16
from headspan.models.encoders import load_pretrained
from headspan.models.operations import Dropout
from headspan.models.scorers import BiaffineClassifier
from headspan.training import train
from support import BERKELEY, EXAMPLES, collect_scores


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "modernbert"])
def test_each_family_trains_and_loads_without_its_encoder_directory(
    family, encoder, tiny_settings, tmp_path, few_trees
):
    shutil.copytree(encoder(family), tmp_path / "encoder")
    train(tiny_settings(tmp_path / "model", encoder=tmp_path / "encoder", epochs=3))
    shutil.rmtree(tmp_path / "encoder")
    parser, gold = headspan.load(tmp_path / "model"), list(headspan.read_trees(few_trees))
    assert [sentence.tree for sentence in parser.parse_tokens_many(tree.leaves() for tree in gold)] == gold
    assert parser.parse_tokens(["dog"] * 90).tree.leaves() == ["dog"] * 90


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "modernbert"])
def test_patched_attention_equals_the_reference(family, encoder):
    patched = load_pretrained(str(encoder(family)), dropout=1e-9).encoder
    reference = transformers.AutoModel.from_pretrained(encoder(family), attn_implementation="eager")
    ids, mask = torch.arange(5, 29).view(2, 12), torch.arange(12) < torch.tensor([[12], [5]])
    assert patched.model.config._attn_implementation == "headspan"
    torch.manual_seed(0)  # even this rate drops one value in 65,536
    for is_training in (True, False):
        assert_close(patched.train(is_training)(ids, mask)[mask], reference(ids, mask).last_hidden_state[mask])


def test_no_weight_of_a_partitioned_layer_mixes_content_and_position():
    layer = PartitionedLayer(16, 0.0)
    layer.attention_norm = layer.feed_forward_norm = torch.nn.Identity()
    halves, word_mask = (
        torch.randn(1, 1, 2, 16),
        torch.ones(1, 1, dtype=torch.bool),
    )  # with one word, the attention weight is always 1
    before, after = layer(halves, word_mask), layer(halves * torch.tensor([[2], [1]]), word_mask)
    assert [torch.allclose(before[..., half, :], after[..., half, :]) for half in (0, 1)] == [False, True]


@pytest.mark.parametrize("architecture", ["additive", "biaffine", "berkeley"])
def test_scores_do_not_depend_on_the_batch(tiny_settings, tmp_path, architecture):
    train(
        tiny_settings(
            tmp_path, epochs=1, **(BERKELEY if architecture == "berkeley" else {"architecture": architecture})
        )
    )
    parser = headspan.load(tmp_path)
    sentence = ["The", "dog", "barks"]
    (unbatched,), (_, batched) = (
        collect_scores(parser.model, [sentence]),
        collect_scores(parser.model, [["xqz"] * 30, sentence]),
    )
    assert_close(unbatched, batched, rtol=1e-4, atol=1e-4)


def test_scoring_chosen_pairs_equals_scoring_all():
    torch.manual_seed(0)
    layer, vectors = BiaffineClassifier(6, 5, 0.0, classes=3), torch.randn(7, 6)
    torch.nn.init.normal_(layer.weight)
    firsts, seconds = torch.tensor([[0, 0, 0, 2, 5, 5], [1, 4, 6, 3, 6, 0]])
    dense = torch.einsum("id,dlk,jk->ijl", layer.first(vectors), layer.weight, layer.second(vectors))
    assert_close(layer(vectors, firsts, seconds), dense[firsts, seconds])


@pytest.mark.parametrize("rate", [0.1, 0.33])
def test_dropout_drops_its_fraction_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(ones := torch.ones(333, 301))
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(Dropout(rate).eval()(ones), ones)


@pytest.mark.parametrize(("flags", "expected"), [({"avx2": True}, False), ({"avx512_bf16": True}, True)])
def test_bfloat16_only_where_the_processor_has_it(monkeypatch, flags, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert has_bfloat16(torch.device("cpu")) is expected


@pytest.mark.parametrize("name", ["abacus", "cuda:99"])
def test_an_unavailable_device_is_rejected(name):
    with pytest.raises(headspan.HeadspanError, match=f"the device '{name}' can't be used"):
        choose_device(name)


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors", "tokenizer.json"])
def test_an_encoder_directory_that_lacks_a_file(encoder, tmp_path, missing):
    shutil.copytree(encoder(), tmp_path / "encoder", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(headspan.HeadspanError, match=r"the encoder .* can't be loaded"):
        load_pretrained(str(tmp_path / "encoder"), dropout=0)


@pytest.mark.parametrize("corruption", ["truncated", "deleted"])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_corrupt_model_error_names_the_file(get_trained_model, tmp_path, name, corruption):
    file = shutil.copytree(get_trained_model(), tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[:200]) if corruption == "truncated" else file.unlink()
    with pytest.raises(headspan.HeadspanError, match=name):
        headspan.load(tmp_path / "model")


def test_directories_without_a_supported_model_are_rejected(get_trained_model, encoder, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    for directory, message in [
        (tmp_path, "upgrade"),
        (encoder(), "did not write"),
        ("owner/name", "no such model directory"),
    ]:
        with pytest.raises(headspan.HeadspanError, match=message):
            headspan.load(directory)


def test_an_encoder_with_only_a_sentencepiece_model_loads(tmp_path):
    import sentencepiece

    lines = (EXAMPLES / "sentences.txt").read_text().splitlines()
    with (tmp_path / "sentencepiece.bpe.model").open("wb") as file:
        options = {"vocab_size": 90, "hard_vocab_limit": False, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=file, **options)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.XLMRobertaModel(transformers.XLMRobertaConfig(vocab_size=100, **sizes)).save_pretrained(tmp_path)
    subwords = load_pretrained(str(tmp_path), dropout=0).subwords
    assert subwords.config.unknown not in subwords.split_sentences([lines[0].split()]).ids


def test_no_remote_conversion_of_an_encoder_is_requested(encoder, publish_to_hub_cache, tmp_path, monkeypatch):
    directory = shutil.copytree(encoder(), tmp_path / "encoder")
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    publish_to_hub_cache(directory, "owner/encoder")
    requests = []
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *args, **_: requests.append(args))
    with pytest.raises(headspan.HeadspanError, match="can't be loaded"):
        load_pretrained("owner/encoder", dropout=0)
    assert requests == []
