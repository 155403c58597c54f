from xml.etree import ElementTree

import pytest

from headspan import Tree, drawing

LOW_ATTACHMENT = "(TOP (VP (VB see) (NP (NP (NNS men)) (PP (IN with) (NP (NNS hats))))))"
HIGH_ATTACHMENT = "(TOP (VP (VB see) (NP (NNS men)) (PP-MNR (IN with) (NP (NN hats)))))"


def find_differing_labels(first, second, **options):
    figures = drawing.differences(Tree.from_string(first), Tree.from_string(second), **options)
    return [
        [node.label for index, node in enumerate(figure.tree.nodes()) if index in figure.differing]
        for figure in figures
    ]


def test_unmatched_phrases_and_tags_are_marked():
    assert find_differing_labels(LOW_ATTACHMENT, HIGH_ATTACHMENT) == [["NP", "NNS"], ["NN"]]


def test_function_tags_count_on_request():
    assert find_differing_labels(LOW_ATTACHMENT, HIGH_ATTACHMENT, function_tags=True) == [
        ["NP", "PP", "NNS"],
        ["PP-MNR", "NN"],
    ]


def test_duplicate_brackets_are_matched_one_to_one():
    assert find_differing_labels("(NP (NP (NN a)))", "(TOP (NP (NN a)))") == [["NP"], []]


@pytest.fixture
def files(tmp_path):
    def write_files(*texts):
        for name, text in zip("ab", texts, strict=True):
            (tmp_path / f"{name}.mrg").write_text(text)
        return tmp_path / "a.mrg", "--against", tmp_path / "b.mrg"

    return write_files


@pytest.mark.parametrize(
    ("style", "marker"), [("text", "*N"), ("svg", "differing"), ("html", "differing"), ("latex", "draw=red")]
)
def test_the_command_marks_differences(cli, files, style, marker):
    drawn = cli(
        "draw",
        *files(f"{LOW_ATTACHMENT}\n{LOW_ATTACHMENT}\n", f"{LOW_ATTACHMENT}\n{HIGH_ATTACHMENT}\n"),
        "--format",
        style,
    ).out
    assert drawn.count(marker) == 3
    assert drawn.count("b.mrg, line 1: the same") == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (
            LOW_ATTACHMENT.replace("men", "boys"),
            "b.mrg, line 1: the trees have different words: word 2 is 'men' in one",
        ),
        (f"{LOW_ATTACHMENT}\n{LOW_ATTACHMENT}", "b.mrg, line 2: the other trees end before this one"),
    ],
)
def test_trees_with_different_words_are_rejected(cli, files, other, message):
    result = cli("draw", *files(LOW_ATTACHMENT, other))
    assert result.status == 1
    assert message in result.err


def test_arcs_are_nested_and_words_are_escaped():
    svg = ElementTree.fromstring(drawing.draw_arcs(["<a>", "b", "c"], "XYZ", (2, 2, None), ["x&y", "amod", "root"]))
    heights = {text.text: int(text.get("y")) for text in svg.findall(".//{*}text")}
    assert heights["root"] < heights["x&y"] < heights["amod"] < heights["<a>"]
