"""`convert` and the other commands that write treebanks."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from generated_corpora import generate_treebank
from headspan import read_corpus, write_corpus
from headspan.columns import Strings
from headspan.trees import TreeColumns
from headspan.trees.crossing import rank_leaves
from support import DATA, EXAMPLES

NATIVE = DATA / "treebanks/native"
CROSSING = "(ROOT (S (VP (PP (PROAV 0=Damit)) (VVPP 2=gerechnet)) (VAFIN 1=hat) (PIS 3=niemand)))\n"
PENN = "( (S (NP-SBJ-1 (PRP It)) (VP=2 (VBD was) (VP-HD (VBN seen) (NP (-NONE- *-1)))) (. .)))\n"
CORPUS_SEARCH = """\
( (CODE <P_1>) (ID DEMO,12.33))
( (IP-MAT (CODE {TEXT:he_sayd}) (NP-SBJ-1 (PRO-N he-he)) (VBD said-say) (NUM 0) (CP-THT (C 0) \
(IP-SUB (NP-SBJ *T*-1) (NP-PRN {COM:unclear}) (NP (-NONE- *)) (VBD e-mailed-e-mail))) (. .-.)) (ID DEMO,12.34))
"""
EXPORT = """\
%% word\tlemma\ttag\tmorph\tedge\tparent
#FORMAT 4
#BOS s7
Brot\tBrot\tNN\tAcc.Sg\tOA\t500
hat\thaben\tVAFIN\t3.Sg\tHD\t501
(\t--\t$(\t--\t--\t0
gekauft\tkaufen\tVVPP\t--\tHD\t500
#500\t--\tVP\t--\tOC\t501
#501\t--\tS\t--\t--\t0
#EOS s7
"""


@pytest.fixture
def convert(cli, tmp_path):
    """Convert text through files with each of the suffixes, and return the last one's text and all warnings."""

    def run(text, *suffixes, options=()):
        (source := tmp_path / f"0{suffixes[0]}").write_text(text, "utf-8")
        warnings = ""
        for step, suffix in enumerate(suffixes[1:], 1):
            result = cli("convert", source, "-o", source := tmp_path / f"{step}{suffix}", *options)
            assert result.status == 0, result.err
            warnings += result.err
        return source.read_text("utf-8"), warnings

    return run


def describe_nodes(trees: TreeColumns):
    """Return the nodes of each tree with the positions of their words, regardless of the order of sisters."""
    positions, columns = rank_leaves(trees).tolist(), [trees.labels, trees.words, trees.lemmas, trees.features]
    rows = zip(*((column or Strings.repeat(None, len(trees.sizes))).to_list() for column in columns), strict=True)
    return sorted(
        (sentence, sorted(positions[trees.leaf_offsets[node] : trees.leaf_offsets[end]]), repr(row))
        for node, (sentence, end, row) in enumerate(zip(trees.sentence_indices.tolist(), trees.ends, rows, strict=True))
    )


@pytest.mark.parametrize("suffix", [".export", ".xml", ".discbracket", ".parquet", ".export.gz"])
def test_crossing_branches_are_kept(convert, suffix):
    actual = convert(CROSSING, ".discbracket", suffix, ".discbracket")
    assert actual == (CROSSING.replace("ROOT", "TOP"), "")


@pytest.mark.parametrize("options", [(), ("--as-written",)])
def test_brackets_raise_crossing_branches_with_a_warning(convert, options):
    text, warnings = convert(CROSSING + "(S (ITJ 0=Ja))\n", ".discbracket", ".mrg", options=options)
    assert "(S (VP (PP (PROAV Damit))) (VAFIN hat) (VVPP gerechnet) (PIS niemand))" in text
    assert warnings == "warning: 1 of 2 trees had crossing branches, which were raised\n"


@pytest.mark.parametrize("suffix", [".export", ".xml", ".parquet"])
def test_export_keeps_ids_edges_lemmas_and_morphology(convert, suffix):
    assert convert(EXPORT, ".export", suffix, ".export") == (EXPORT, "")


def test_tiger_xml_has_the_standard_elements(convert):
    graph = ElementTree.fromstring(convert(EXPORT, ".export", ".xml")[0]).find("body/s[@id='s7']/graph")
    assert graph.find("terminals/t").attrib == {
        "id": "s7_1",
        "word": "Brot",
        "lemma": "Brot",
        "pos": "NN",
        "morph": "Acc.Sg",
    }
    assert {
        (phrase.get("id"), phrase.get("cat")): [(edge.get("label"), edge.get("idref")) for edge in phrase]
        for phrase in graph.iter("nt")
    } == {
        ("s7_500", "VP"): [("OA", "s7_1"), ("HD", "s7_4")],
        ("s7_501", "S"): [("OC", "s7_500"), ("HD", "s7_2")],
        (graph.get("root"), "VROOT"): [("--", "s7_501"), ("--", "s7_3")],
    }


def test_brackets_as_written_keep_word_edges_and_name_what_they_omit(convert):
    text, warnings = convert(EXPORT, ".export", ".discbracket", options=["--as-written"])
    assert text == "(TOP (S (VP-OC (NN-OA 0=Brot) (VVPP-HD 3=gekauft)) (VAFIN-HD 1=hat)) ($LRB 2=-LRB-) (ID 4=s7))\n"
    assert [line.split(";")[0] for line in warnings.splitlines()] == [
        f"warning: the format discbracket cannot hold the {name}" for name in ("lemmas", "morphology")
    ]
    expected = re.sub(r"(?m)^([^#%\t]+)\t\S+\t(\S+)\t\S+", r"\1\t--\t\2\t--", EXPORT)
    assert convert(text, ".discbracket", ".export", options=["--as-written"]) == (expected, "")


@pytest.mark.parametrize("suffix", [".mrg", ".psd", ".discbracket", ".export", ".xml", ".parquet"])
def test_as_written_keeps_traces_and_indices(convert, suffix):
    text, warnings = convert(PENN, ".mrg", suffix, ".psd", options=["--as-written"])
    numbered_id = {".export": " (ID 1)", ".xml": " (ID s1)"}.get(suffix, "")  # every sentence has an id there
    assert (text, warnings) == (PENN.replace("))\n", f"){numbered_id})\n"), "")


@pytest.mark.parametrize("suffix", [".mrg", ".psd", ".export", ".xml", ".parquet"])
def test_corpus_search_as_written_loses_nothing(convert, suffix):
    assert convert(CORPUS_SEARCH, ".psd", suffix, ".psd", options=["--as-written"]) == (CORPUS_SEARCH, "")


def test_corpus_search_is_cleaned_by_default_and_keeps_its_ids(convert):
    tree = "(IP (NP (PRO he)) (VBD said) (NUM 0) (CP (IP (VBD e-mailed))) (. .))"
    assert convert(CORPUS_SEARCH, ".psd", ".mrg") == (f"(TOP {tree})\n", "")
    assert convert(CORPUS_SEARCH, ".psd", ".psd") == (f"( {tree} (ID DEMO,12.34))\n", "")


@pytest.mark.parametrize(
    ("suffix", "pattern"), [(".export", r"#BOS (\d+)\n[^@]*?#EOS \1\n"), (".xml", r'<s id="s(\d+)">')]
)
def test_sentences_without_ids_are_numbered_across_files(cli, tmp_path, suffix, pattern):
    for name in "ab":
        (tmp_path / f"{name}.mrg").write_text(PENN * 2)
    cli("convert", tmp_path / "*.mrg", "-o", output := tmp_path / f"out{suffix}")
    assert re.findall(pattern, output.read_text("utf-8")) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("suffix", [".export", ".xml"])
def test_words_that_look_like_syntax_read_back(convert, suffix):
    words = ["#500", "#BOS", "#EOS", "%%", "#", "a\xa0b", "\xa0", '<&">', "-LRB-", "--", "</graph>", "<!--"]
    text = f"(TOP (S {' '.join(f'(NN {word})' for word in words)}))\n"
    assert convert(text, ".mrg", suffix, ".mrg") == (text, "")


@pytest.mark.parametrize("suffix", [".export", ".xml"])
def test_a_sentence_of_more_than_500_words_reads_back(convert, suffix):
    text = f"(TOP (S{' (NP (NN a))' * 600}))\n"
    assert convert(text, ".mrg", suffix, ".mrg") == (text, "")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("suffix", [".mrg", ".discbracket", ".export", ".xml"])
def test_generated_treebanks_read_back_equal(tmp_path, suffix, seed):
    corpus = generate_treebank(seed, has_crossing=suffix != ".mrg", has_annotation=suffix in (".export", ".xml"))
    write_corpus(corpus, file := tmp_path / f"out{suffix}", as_written=True)
    actual = read_corpus(file).trees
    assert describe_nodes(actual) == describe_nodes(corpus.trees)
    if corpus.trees.edges:
        actual_edges, expected_edges = (
            replace(trees, features=trees.edges.where(trees.is_leaf)) for trees in (actual, corpus.trees)
        )
        assert describe_nodes(actual_edges) == describe_nodes(expected_edges)


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".conllu", ".parquet", ".export", ".xml", ".discbracket"])
def test_convert_and_info_read_what_parse_writes(cli, tmp_path, suffix):
    arguments = "parse", "--text", "The kettle boiled. We left."
    stored = tmp_path / f"parses{suffix}"
    assert cli(*arguments, "-o", stored).status == 0
    assert cli("convert", stored) == (0, cli(*arguments, "--format", "brackets").out, "")
    size = {row["measure"]: row["value"] for row in json.loads(cli("info", stored, "--json").out)["size"]}
    assert (size["Trees"], size["Words"]) == (2, 7)
    assert suffix != ".parquet" or size["Model"] == "en-small"


def test_a_failed_sentence_keeps_its_entry_only_in_the_formats_of_parse(cli, tmp_path):
    cli("parse", "--text", "The kettle boiled over. We left.", "--max-words", "3", "-o", tmp_path / "a.jsonl")
    cli("convert", tmp_path / "a.jsonl", "-o", tmp_path / "b.parquet")
    assert [sentence.error is None for sentence in read_corpus(tmp_path / "b.parquet")] == [False, True]
    assert cli("convert", tmp_path / "b.parquet").out.count("\n") == 1


def test_a_format_without_traces_refuses_as_written(cli, tmp_path):
    status, _, err = cli("convert", NATIVE / "negra.export", "--as-written", "-o", tmp_path / "out.jsonl")
    assert status != 0
    assert "jsonl can't hold trees as they are written" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".export", ".xml", ".discbracket", ".psd", ".parquet"])
@pytest.mark.parametrize(
    "command",
    [("binarize", "--heads", "collins", "--mark-heads"), ("heads", "mark", "--heads", "collins"), ("debinarize",)],
    ids=lambda command: command[0],
)
def test_other_commands_write_the_format_of_the_suffix(cli, tmp_path, command, suffix):
    cli(*command, EXAMPLES / "dev.mrg", "-o", output := tmp_path / f"out{suffix}")
    options = [] if command == ("debinarize",) else ["--mark-heads"]
    assert cli("convert", output, *options).out == cli(*command, EXAMPLES / "dev.mrg").out
    signatures = {".export": b"%%", ".xml": b"<?xml", ".discbracket": b"(TOP", ".psd": b"( (", ".parquet": b"PAR1"}
    assert output.read_bytes().startswith(signatures[suffix])
