import pytest

from headspan import HeadspanError
from headspan.training import Settings, read_settings


def test_the_defaults_of_biaffine_are_the_paper_s():
    settings = Settings(train="trees", out="model", architecture="biaffine")
    assert settings.span_size == 500
    assert settings.arc_size == 500
    assert settings.label_size == 100
    assert settings.encoder_dropout == 0.1
    assert settings.dropout == 0.33
    assert settings.lr == 1e-3
    assert settings.batch_size == 1000


def test_overrides_take_precedence_over_a_file_with_bom_and_crlf(tmp_path):
    text = "\ufefftrain = 'a'\r\nout = 'b'\r\nencoder-lr = 1e-4\r\nepochs = 3\r\npunctuation_tags = [',', '.']"
    (tmp_path / "run.toml").write_bytes(text.encode())
    settings = read_settings(tmp_path / "run.toml", overrides={"epochs": 5})
    assert settings == Settings(train=["a"], out="b", encoder_lr=1e-4, epochs=5, punctuation_tags=", .")


def test_a_later_file_overrides_an_earlier_one_and_an_error_names_its_file(tmp_path, cli):
    common, stage = tmp_path / "common.toml", tmp_path / "stage.toml"
    common.write_text("train = 'a'\nencoder-lr = 1e-4\nepochs = 0.5")
    stage.write_text("out = 'b'\nencoder_lr = 2e-4")
    settings = read_settings(common, stage, overrides={"epochs": 5})
    assert settings == Settings(train=["a"], out="b", encoder_lr=2e-4, epochs=5)
    assert "common.toml, line 3: the setting 'epochs'" in cli("train", "--config", common, "--config", stage).err


def test_the_home_directory_is_expanded(monkeypatch):
    monkeypatch.setenv("HOME", "/people/me")
    settings = Settings(train="~/trees", out="~/model", encoder="./bert")
    assert settings.train == ["/people/me/trees"]
    assert settings.out == "/people/me/model"
    assert settings.encoder == "./bert"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("epoch = 3", "line 2: there is no setting 'epoch'; did you mean 'epochs'"),
        ("[model]", "line 2: there is no setting 'model'"),
        ("encoder-lr = -1", "line 2: the setting 'encoder_lr' can't be -1"),
        ("lr = nan", "line 2: the setting 'lr' can't be nan"),
        ("epochs = true", "line 2: the setting 'epochs' can't be True"),
        ("mode = 'lex'", "line 2: .* 'con' or 'con-latent'"),
        ("epochs: 3", "line 2: this is not valid TOML"),
        ("content-prior = 'soft'", "line 2: .* can't be 'soft': give a weight from 0 to 10,000, or hard"),
        ("content-prior = -1", "line 2: .* give a weight"),
    ],
)
def test_bad_settings(tmp_path, line, message):
    (tmp_path / "run.toml").write_text(f"train = 'a'\n{line}\n")
    with pytest.raises(HeadspanError, match=message):
        read_settings(tmp_path / "run.toml", overrides={"out": "b"})


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--architecture berkeley --mode lex-latent", "scores no arcs"),
        ("--attention-layers 4", "belong to --architecture berkeley"),
        ("--mode lex-head", "name a rule set"),
        ("--mode lex-left --heads collins", "always the leftmost"),
        ("--mode con-latent --heads collins", "it has no heads"),
        ("--punctuation-style raised", "raised is one way to binarize"),
        ("--inventory french", "no effect with --punctuation-style plain"),
        ("--mode lex-right --punctuation-prior hard", "only lex-latent"),
        ("--mode con --heads collins --head-bonus 2", "only lex-latent"),
        ("--head-bonus 2", "no effect without --heads"),
        ("--function-word-tags DT", "no effect without --content-prior"),
        ("--text notes", "no effect without --teacher"),
        ("--deps gold --ud-weight 0", "no effect with --ud-weight 0"),
        ("--frozen-layers 1", "no effect without --lora-rank"),
        ("--lora-rank 4 --feed-forward-size 2", "needs whole layers"),
        ("--language klingon", "no language 'klingon'; headspan can tokenize the raw text of nl (Dutch), en"),
        ("--language fr --tokenizer english", "give only one of"),
        ("--prior-fade 0.5", "no prior with a weight"),
        ("--samples 4", "belongs to --loss margin"),
        ("--loss margin --mode con --samples 4", "has only one"),
        ("--architecture berkeley --mode con-latent --samples 4", "one score"),
        ("--content-prior 1 --function-word-tags XX", "list them with --function-word-tags"),
        ("--phrase-prior 1", "penn has no phrase of this treebank"),
    ],
)
def test_conflicting_settings_are_rejected_before_the_encoder_loads(cli, tmp_path, flags, reason):
    (tmp_path / "trees").write_text("".join(f"(X (A a) (B {word}))\n" for word in "bcd"))
    status, _, err = cli("train", "--train", tmp_path / "trees", "--out", tmp_path / "out", *flags.split())
    assert status == 1
    assert reason in err
    assert not (tmp_path / "out").exists()


def test_berkeley_has_separate_defaults():
    settings = Settings(train="trees", out="model", architecture="berkeley", dropout=0.5)
    assert settings.mode == "con"
    assert settings.loss == "margin"
    assert settings.label_size == 256
    assert settings.dropout == 0.5


def test_settings_are_plain_data_that_open_no_model():
    assert Settings(train="trees", out="model", from_="hf:owner/absent").from_ == "hf:owner/absent"


def test_shareable_contains_no_directory(tmp_path):
    paths = {name: tmp_path / name for name in ("train", "deps", "text", "teacher", "heads", "params", "encoder")}
    record = Settings(out=tmp_path, **paths).shareable()
    assert str(tmp_path) not in str(record)
    assert record["deps"] == ["deps"]
