"""Edits through the file routes, and their effect on the files."""

import random
from collections import Counter

import pytest

from headspan import Tree, read_trees
from headspan.server import TreebankReview
from headspan.server.draft import Draft
from headspan.server.treebank import TreebankFile

SAW = "(TOP (S (NP (PRP She)) (VP (VBD saw) (NP (DT the) (NN man)) (PP (IN with) (NP (DT a) (NN dog)))) (. .)))"
TRACED = (
    "( (S (NP-SBJ-1 (DT The) (JJ old) (NN ferry))\r\n"
    "     (VP (VBD was) (VP (VBN sold) (NP (-NONE- *-1)) (PP-TMP (IN in) (NP (NNP May))))) (. .)) )"
)
RAINED = "(TOP   (S (NP (PRP It))\t(VP (VBD rained))))"
TREEBANK = f"\ufeff*x* Copyright *x*\r\n{SAW}\r\n\r\n{TRACED}\r\n# a comment\r\n{RAINED}"


class EditorClient:
    """A client of the file routes that tracks the revision, as a browser tab does."""

    def __init__(self, client, file):
        self.client, self.file = client, file
        self.revision = client.get("/file").json()["revision"]

    def post(self, index, action, **options):
        body = {"revision": self.revision, "action": action, **options}
        response = self.client.post(f"/file/sentences/{index}", json=body)
        self.revision = response.json()["file"]["revision"] if response.is_success else self.revision
        return response

    def edit(self, index, kind, reparse=False, **fields):
        response = self.post(index, {"kind": kind, **fields}, reparse=reparse)
        assert response.is_success, response.json()
        return response.json()["sentence"]

    def find_node(self, index, label, start):
        nodes = self.client.get(f"/file/sentences/{index}").json()["sentence"]["nodes"]
        return next(node["number"] for node in nodes if (node["label"], node["start"]) == (label, start))

    def read_tree(self, index):
        return str(list(read_trees(self.file, clean=False))[index])


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "trees.mrg").write_bytes(TREEBANK.encode())
    return file


@pytest.fixture
def open_editor(create_client, file):
    return lambda: EditorClient(create_client(TreebankReview(TreebankFile(file))), file)


@pytest.fixture
def editor(open_editor):
    return open_editor()


@pytest.mark.parametrize("path", ["/file", "/file/sentences", "/file/sentences/0", "/file/next"])
def test_the_file_needs_the_token(create_client, file, path):
    assert create_client(TreebankReview(TreebankFile(file)), token=None).get(path).status_code == 401


def test_a_required_bracket_reparses_the_sentence_and_other_trees_keep_their_bytes(editor, file):
    editor.edit(0, "require", start=2, end=7, reparse=True)
    assert next(iter(read_trees(file))).chains()[2, 7] == ("NP",)
    before, after = TREEBANK.encode().split(SAW.encode())
    assert file.read_bytes().startswith(before)
    assert file.read_bytes().endswith(after)


def test_all_constraints_of_a_sentence_hold_together_even_after_a_restart(editor, open_editor, file):
    editor.edit(0, "forbid", start=2, end=4, reparse=True)
    open_editor().edit(0, "require", start=0, end=2, label="FRAG", reparse=True)
    chains = next(iter(read_trees(file))).chains()
    assert (2, 4) not in chains
    assert "FRAG" in chains[0, 2]


def test_an_edit_keeps_traces_and_indices(editor):
    editor.edit(1, "require", start=1, end=3, label="NML", reparse=True)
    assert "(NP-SBJ-1 (DT The) (NML (JJ old) (NN ferry)))" in editor.read_tree(1)
    assert "(VBN sold) (NP (-NONE- *-1)) (PP-TMP" in editor.read_tree(1)


def test_a_label_unknown_to_the_model_persists_after_reparsing(editor):
    editor.edit(1, "relabel", node=editor.find_node(1, "NP-SBJ-1", 0), label="DP-THEME")
    editor.edit(1, "relabel", node=editor.find_node(1, "JJ", 1), label="ADJ")
    editor.edit(1, "parse")
    assert "(DP-THEME-1 (DT The) (ADJ old) (NN ferry))" in editor.read_tree(1)


def test_heads_and_unary_nodes(editor, file):
    editor.edit(2, "head", node=editor.find_node(2, "NP", 0))
    editor.edit(2, "wrap", node=editor.find_node(2, "VBD", 1), label="V")
    editor.edit(2, "remove", node=editor.find_node(2, "VP", 1))
    assert editor.read_tree(2) == "(TOP (S (NP-HD (PRP It)) (V (VBD rained))))"


def test_tokens_and_sentences_are_split_and_joined(editor, file):
    editor.edit(0, "retokenize", start=2, end=4, tokens=["(them)"])
    editor.edit(0, "split", start=3)
    editor.edit(2, "join")
    assert [" ".join(tree.leaves()) for tree in read_trees(file)] == [
        "She saw -LRB-them-RRB-",
        "with a dog .",
        "The old ferry was sold in May . It rained",
    ]
    assert "# a comment" in file.read_text()


def test_undo_restores_every_byte_and_redo_the_edit(editor, file):
    editor.edit(1, "join")
    edited = file.read_bytes()
    editor.post(0, "undo")
    assert file.read_bytes() == TREEBANK.encode()
    editor.post(0, "redo")
    assert file.read_bytes() == edited


def test_accepted_trees_go_into_a_file_that_trains(cli, editor, open_editor, get_trained_model, tmp_path):
    editor.edit(1, "head", node=editor.find_node(1, "JJ", 1))
    editor.post(1, "accept")
    editor.post(0, "accept")
    assert open_editor().client.get("/file/next").json() == {"index": 2}
    accepted = tmp_path / "trees.accepted.mrg"
    assert [tree.leaves()[0] for tree in read_trees(accepted)] == ["She", "The"]
    result = cli(
        "train",
        "--from",
        get_trained_model(),
        "--train",
        accepted,
        "--dev",
        accepted,
        "--keep-dev-overlap",
        "--out",
        tmp_path / "model",
        "--epochs",
        1,
    )
    assert result.status == 0, result.err


def test_the_tree_with_the_most_expected_errors_comes_first(editor):
    editor.edit(1, "require", start=2, end=4, label="ADJP")
    editor.edit(1, "require", start=4, end=6, label="SBAR")
    assert editor.client.post("/file/ranking").json() == {"remaining": 0}
    assert editor.client.get("/file/next?order=expected-errors").json() == {"index": 1}


def test_a_second_tab_overwrites_nothing(editor, file):
    other = EditorClient(editor.client, file)
    editor.edit(0, "split", start=2)
    edited = file.read_bytes()
    assert other.post(0, {"kind": "join"}).status_code == 409
    assert file.read_bytes() == edited


def test_an_external_change_is_detected_and_preserved(editor, file):
    editor.post(2, "accept")
    file.write_text(changed := f"{RAINED}\n{SAW}\n")
    assert "another program has changed trees.mrg" in editor.post(0, {"kind": "join"}).json()["error"]
    assert file.read_text() == changed
    assert editor.client.get("/file/sentences/0").json()["sentence"]["isAccepted"]


def test_a_search_sees_the_last_edit(editor):
    def count_matches():
        return editor.client.post("/file/search", json={"pattern": "NP < PP"}).json()["count"]

    assert count_matches() == 0
    editor.edit(0, "require", start=2, end=7, label="NP")
    assert count_matches() == 1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"kind": "require", "start": 1, "end": 9}, "has 2 words"),
        ({"kind": "relabel", "node": 1, "label": "N P"}, "no spaces"),
        ({"kind": "relabel", "node": 99, "label": "NP"}, "choose a phrase"),
        ({"kind": "split", "start": 0}, "any word but the first"),
        ({"kind": "join"}, "the last sentence"),
        ("undo", "no change to undo"),
    ],
)
def test_an_invalid_edit_is_rejected(editor, file, action, message):
    assert message in editor.post(2, action).json()["error"]
    assert file.read_bytes() == TREEBANK.encode()


def test_a_draft_round_trips():
    for text in (SAW, TRACED, RAINED, "(S (NP (-NONE- *)) (VB Go))", "( (NN a) (NN b))"):
        assert Draft.from_tree(tree := Tree.from_string(text)).to_tree() == tree


def create_random_edit(rng, sentence):
    start = rng.randrange(length := len(sentence["words"]))
    span, node = {"start": start, "end": rng.randint(start + 1, length)}, rng.choice(sentence["nodes"])["number"]
    return rng.choice(
        [{"kind": kind, **span} for kind in ("require", "forbid", "release")]
        + [{"kind": kind, "node": node, "label": rng.choice(["NP", "ZP-LOC"])} for kind in ("relabel", "wrap")]
        + [{"kind": kind, "node": node} for kind in ("head", "remove")]
        + [{"kind": "require", "label": "VP", **span}, {"kind": "split", "start": start}, {"kind": "join"}]
    )


@pytest.mark.parametrize("seed", range(6))
def test_no_run_of_edits_loses_a_word_or_a_trace_and_all_can_be_undone(editor, file, seed):
    def count_leaves():
        return Counter(word.partition("-")[0] for tree in read_trees(file, clean=False) for word in tree.leaves())

    rng, expected = random.Random(seed), count_leaves()
    for _ in range(25):
        index = rng.randrange(editor.client.get("/file").json()["count"])
        action = create_random_edit(rng, editor.client.get(f"/file/sentences/{index}").json()["sentence"])
        assert editor.post(index, action, reparse=rng.random() < 0.5).status_code in (200, 422), action
        assert count_leaves() == expected, action
    while editor.post(0, "undo").is_success:
        pass
    assert file.read_bytes() == TREEBANK.encode()
