"""Inputs and arguments of the wrong kind, whose errors name the cause and the cure."""

import gzip

import pandas as pd
import pytest

from headspan import read_corpus, read_trees
from headspan.errors import FileError, UsageError
from support import DATA


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"(S (NN rain))"), r"this is gzip data, .* ends in \.gz"),
        ((DATA / "formats/corpus-1.parquet").read_bytes(), r"this is Parquet data, .* ends in \.parquet"),
    ],
    ids=["gzip", "parquet"],
)
def test_binary_format_on_standard_input_is_named(save_file, monkeypatch, content, message):
    with save_file("input", content).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        with pytest.raises(FileError, match=message):
            read_corpus("-")


def test_conllu_without_trees_has_to_be_parsed(save_file):
    file = save_file("ud.conllu", "1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n\n")
    with pytest.raises(FileError, match=r"looks like CoNLL-U, not bracketed trees; .*`headspan parse FILE"):
        list(read_trees(file))


@pytest.mark.parametrize(
    ("sources", "type_name"), [(pd.DataFrame({"text": ["Go."]}), "DataFrame"), ([None], "NoneType")]
)
def test_source_must_be_a_path(sources, type_name):
    with pytest.raises(UsageError, match=f"sources must be a path or a list of paths, not a {type_name}"):
        read_corpus(sources)


def test_parser_must_not_be_a_model_name(save_file):
    with pytest.raises(UsageError, match=r"not a str; pass parser=headspan.load\('en-small'\)"):
        read_corpus(save_file("a.txt", "Go."), parser="en-small")


def test_parse_many_names_the_item_that_is_no_text(english_parser):
    with pytest.raises(UsageError, match=r"^the text at index 1 must be a string, but is nan$"):
        list(english_parser.parse_many(["Hello.", float("nan")]))


@pytest.mark.parametrize("command", ["parse", "convert"])
@pytest.mark.parametrize("name", ["loop.jsonl", "x" * 300 + ".mrg"], ids=["loop", "long"])
def test_an_unresolvable_path_is_reported(cli, save_file, tmp_path, command, name):
    (tmp_path / "loop.jsonl").symlink_to("loop.jsonl")
    output_result = cli(command, save_file("a.mrg", "(S (NN Rain))"), "-o", tmp_path / name)
    assert (output_result.status, cli(command, tmp_path / name).status) == (1, 1)
    assert "can't be written" in " ".join(output_result.err.split())
