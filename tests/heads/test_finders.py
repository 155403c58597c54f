"""Every head source through the same commands."""

import json
import shutil
from collections import Counter

import pytest
from hypothesis import given

import headspan
from headspan import HeadspanError, Tree, heads
from headspan.trees import clean, compute_governors
from support import EXAMPLES, build_conllu, headed_trees


def list_head_children(trees):
    return [node.head_child for tree in trees for node in tree.nodes() if len(node.children) > 1]


@pytest.mark.parametrize("name", ["left", "right", "marked", "negra", "deps", "selector", "lookup", "parser"])
def test_each_source_marks_converts_and_binarizes(cli, name, selector, get_trained_model, tmp_path):
    paths = {"deps": EXAMPLES / "train.conllu", "selector": selector, "lookup": selector / "lookup.json"}
    common = [EXAMPLES / "train.mrg", "--heads", source := (paths | {"parser": get_trained_model()}).get(name, name)]
    trees = list(headspan.read_trees(common[0]))
    expected = list(headspan.head_finder(source).mark(trees))
    assert expected == trees
    assert None not in list_head_children(expected)

    for output_format, reader in [("brackets", "marked"), ("conllu", tmp_path / "conllu")]:
        assert cli("heads", "mark", *common, "--format", output_format, "-o", tmp_path / output_format).status == 0
        finder = headspan.head_finder(reader)
        assert list_head_children(finder.mark(headspan.read_trees(tmp_path / "brackets"))) == list_head_children(
            expected
        )
        assert finder.notes() == []
    assert cli("binarize", *common, "-o", tmp_path / "binary").status == 0
    assert (
        cli("debinarize", tmp_path / "binary").out == cli("convert", common[0]).out != (tmp_path / "binary").read_text()
    )


@given(headed_trees())
def test_head_annotations_round_trip_through_a_file(tree):
    repeated = clean(Tree.from_string(tree.to_string(heads=True)))
    assert repeated == tree
    assert list_head_children([repeated]) == list_head_children([tree])


def test_a_head_annotation_is_read_next_to_function_tags_and_empty_elements():
    tree = clean(Tree.from_string("( (S (NP (-NONE- *)) (RB now) (VP-PRD-HD (VB go) (. !))))"))
    finder = heads.MarkedHeads()
    assert list_head_children(finder.mark([tree])) == [1, 0]
    assert finder.fallbacks == {"VP": 1}


def test_latent_heads_of_parsed_trees_equal_the_parsed_heads(parser, get_trained_model, few_trees):
    sentences = list(parser.parse_tokens_many(tree.leaves() for tree in headspan.read_trees(few_trees)))
    marked = headspan.head_finder(get_trained_model()).mark(headspan.read_trees(few_trees))
    assert list_head_children(marked) == list_head_children(sentence.tree for sentence in sentences)
    with pytest.raises(HeadspanError, match="trained as con finds no heads"):
        headspan.head_finder(get_trained_model("con"))


def test_a_source_gives_heads_to_a_model_without_arcs(cli, get_trained_model):
    command = [
        "parse",
        "--model",
        get_trained_model("con"),
        "--text",
        "The old dog barks loudly at night .",
        "--format",
        "conllu",
    ]
    assert "--heads can supply them" in cli(*command).err
    rows = [line.split("\t") for line in cli(*command, "--heads", "collins").out.splitlines() if "\t" in line]
    assert [int(row[6]) for row in rows] == [3, 3, 4, 0, 4, 4, 6, 4]
    assert "can't be those of new parses" in cli(*command, "--heads", EXAMPLES / "dev.conllu").err
    sentence = headspan.load(get_trained_model("con"), heads=heads.LEFTMOST).parse_tokens(["Apples", "grow"])
    assert sentence.heads == ((None, 0))
    assert sentence.constituents[0].confidence > 0


def test_the_lookup_table(tmp_path):
    counts = {("NP", ("DT", "NN")): Counter({1: 1, 0: 2}), ("VP", ("NP", "VB")): Counter({1: 2, 0: 2})}
    heads.Lookup.learn(counts, heads.rules("collins")).save(tmp_path / "table")
    finder = headspan.head_finder(tmp_path / "table")
    assert [finder.head_child(parent, row) for parent, row in [*counts, ("NP", ("JJ", "NN"))]] == [0, 0, 1]
    assert finder.fallbacks == {"NP": 1}
    (tmp_path / "table").write_text('{"format_version": 1}')
    with pytest.raises(HeadspanError, match="expected a lookup table"):
        headspan.head_finder(tmp_path / "table")


def test_the_selector_learns_and_is_reported_beside_the_lookup_table(cli, selector):
    command = ["heads", "evaluate", EXAMPLES / "train.mrg", "--deps", EXAMPLES / "train.conllu", "--heads", selector]
    report = json.loads(cli(*command, "--json").out)
    assert report["branching_accuracy"] == report["lookup"]["branching_accuracy"] == 100
    assert cli(*command).out.split()[3:5] == ["selector", "lookup"]

    finder = headspan.head_finder(selector)
    assert finder.head_child("NP", ["DT", *["JJ"] * 3, "NN"]) == 4  # in no training tree
    assert finder.head_child("NP", ["NEW"] * 40) < 40
    assert finder.fallbacks == {"NP": 1}


def test_the_selector_directory_is_validated(cli, selector, tmp_path):
    command = ["heads", "train", "--train", EXAMPLES / "train.mrg", "--deps", EXAMPLES / "train.conllu", "--out"]
    copy = shutil.copytree(selector, tmp_path / "copy")
    assert "--overwrite replaces" in cli(*command, copy).err
    assert "files of no selector" in cli(*command, tmp_path, "--overwrite").err
    (copy / "selector.safetensors").write_bytes(b"cut")
    assert "selector.safetensors can't be loaded" in cli("heads", "mark", EXAMPLES / "dev.mrg", "--heads", copy).err
    assert "in 40 of 40 sentences" in cli(*command, copy, "--overwrite").out
    assert (copy / "selector.safetensors").read_bytes() == (selector / "selector.safetensors").read_bytes()


def test_transfer(selector):
    tree = Tree.from_string("(TOP (SENT (NP (DET le) (NC chat)) (VN (V dort)) (PONCT .)))")
    assert str(heads.label_map("ftb-ptb").apply(tree)) == "(TOP (S (NP (DT le) (NN chat)) (VP (VBZ dort)) (, .)))"
    for source in ("collins", selector):
        (marked,) = headspan.head_finder(source, label_map="ftb-ptb").mark([tree])
        assert marked == tree
        assert compute_governors(marked) == ((1, 2, None, 2))
    with pytest.raises(HeadspanError, match="does not use labels"):
        headspan.head_finder("left", label_map="ftb-ptb")


def test_label_maps(tmp_path):
    tree = Tree.from_string("(VP‧的 (N‧的 (Nca a) (Nv1[+ASP] b)) (Nab (VH11 c) (COMMACATEGORY d)))")
    assert str(heads.label_map("sinica-ctb").apply(tree)) == "(CP (DNP (NR a) (NN b)) (NP (VA c) (PU d)))"
    for name in heads.LABEL_MAPS.names:
        assert "Model-made" in (heads.LABEL_MAPS.directory / f"{name}.txt").read_text("utf-8")
    (tmp_path / "map").write_text("tag NN N*\nNC NN\n")
    with pytest.raises(HeadspanError, match="map, line 2: a line of a label map needs"):
        heads.label_map(tmp_path / "map")


def test_the_output_may_not_replace_the_head_source(cli, tmp_path):
    deps = shutil.copy(EXAMPLES / "dev.conllu", tmp_path)
    assert "among the input files" in cli("heads", "mark", EXAMPLES / "dev.mrg", "--heads", deps, "-o", deps).err


@pytest.mark.parametrize("label", ["VP-HD", "VP-HD-1", "VP-HD=2", "VP-HD##mood=ind##", "VP-PRD-HD"])
def test_a_head_mark_is_found_among_other_annotations(label):
    assert clean(Tree.from_string(f"(S (NP-HDR (N a)) ({label} (V b)))")).children[0].head_child == 1


def test_labels_that_a_map_does_not_list_are_reported():
    finder = headspan.head_finder("collins", label_map="ftb-ptb")
    list(finder.mark([Tree.from_string("(SENT (NC chien) (ZZ x))")]))
    assert finder.notes() == ["the label map has only its * for these labels: ZZ"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"NP right any NN  # nouns first", "line 1: a comment needs a line of its own"),
        (b"\nS left any NP-SBJ", "line 2: NP-SBJ can never match"),
        (b"NP right any \xe9", "not utf-8 text; .* --encoding"),
        (b"(S (N a))", "pass the source `marked`"),
    ],
)
def test_an_invalid_head_source_file_is_rejected(tmp_path, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(HeadspanError, match=message):
        headspan.head_finder(tmp_path / "table")


def test_the_output_may_not_replace_a_globbed_head_source(cli, tmp_path):
    file = shutil.copy(EXAMPLES / "dev.conllu", tmp_path)
    result = cli("heads", "mark", EXAMPLES / "dev.mrg", "--heads", tmp_path / "*.conllu", "-o", file)
    assert result.status == 1
    assert "among the input files" in result.err


def test_accuracy_is_an_error_if_no_sentence_aligns(cli, tmp_path):
    (tmp_path / "trees").write_text("(S (N parce_que) (V oui))")
    (tmp_path / "deps").write_text(build_conllu("parce/3 que/1 oui/0"))
    arguments = tmp_path / "trees", "--deps", tmp_path / "deps", "--heads", "left", "--alignment", "exact"
    assert "nothing to score: 1 of 1 sentences" in cli("heads", "evaluate", *arguments).err
