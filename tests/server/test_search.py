"""The server's searches give the answers of `headspan search`, within their limits."""

import json

import pytest

from headspan.server import TreebankReview, api, bounded_search, responses, review
from headspan.server.treebank import TreebankFile

TEXT = "She gave him a book (a novel).\n\nThe bridge was built in May. It will rain."
TABLE = "key,label,text\na,x,She gave him a book. It rained.\nb,y,The bridge was built in May.\n"
TAGGED_TREES = (
    "# a comment\n"
    "( (S (NP-SBJ-1-HD (DT The) (NN ferry))\n"
    "     (VP (VBD was) (VP (VBN sold) (NP (-NONE- *-1))))) )\n"
    "\n"
    "(S (NP-SBJ (PRP It)) (VP-HD (VBD rained))) (NP (-NONE- *))\n"
    "(NP (-LRB- () (NN café) (-RRB- )))\n"
)
BARE_TREE = "(TOP (S (NP (PRP It)) (VP (VBD rained))))\n"
QUERIES = [
    ({"pattern": "NP=phrase < __=child"}, []),
    ({"pattern": "passive"}, []),
    ({"pattern": "NP-SBJ", "keep_function_tags": True}, ["--keep-function-tags"]),
    ({"pattern": "S|VP <# __=head"}, []),
    ({"pattern": "S|VP <# __=head", "heads": "stored"}, ["--heads", "stored"]),
]


@pytest.fixture(autouse=True)
def use_small_slices(monkeypatch, tmp_path):
    monkeypatch.setattr(bounded_search, "_FIRST_SLICE_SENTENCES", 1)
    monkeypatch.setattr(bounded_search, "_SLICE_SENTENCES", 2)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def open_file(create_client, tmp_path):
    def create_file_client(text):
        (file := tmp_path / "trees.mrg").write_text(text, "utf-8")
        return create_client(TreebankReview(TreebankFile(file)))

    return create_file_client


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("body", "options"), [*QUERIES, ({"pattern": "NP", "min_confidence": 0.9}, ["--min-confidence", 0.9])]
)
def test_the_api_gives_the_matches_of_the_command(client, cli, body, options):
    expected = parse_json_lines(cli("search", body["pattern"], "--text", TEXT, "--format", "jsonl", *options).out)
    assert expected
    matches = client.post("/search", json={"text": TEXT, **body}).json()["matches"]
    assert matches == [match | {"file": "text"} for match in expected]


@pytest.mark.parametrize("output_format", ["jsonl", "csv"])
@pytest.mark.parametrize("pattern", ["NP=key", "WHNP"])
def test_an_uploaded_table_gives_the_ids_and_columns_of_the_command(client, cli, tmp_path, pattern, output_format):
    (tmp_path / "rows.csv").write_text(TABLE)
    assert cli("search", pattern, "rows.csv", "-o", output := tmp_path / f"out.{output_format}").status == 0
    text_id = client.post("/page/uploads?name=rows.csv", content=TABLE).json()["id"]
    response = client.post(f"/page/texts/{text_id}/search", json={"pattern": pattern, "download": output_format})
    assert response.content == output.read_bytes()


@pytest.mark.parametrize(("body", "options"), QUERIES)
def test_the_open_file_gives_the_matches_of_the_command(open_file, cli, body, options):
    response = open_file(TAGGED_TREES).post("/file/search", json={"download": "jsonl", **body})
    expected = parse_json_lines(cli("search", body["pattern"], "trees.mrg", "--format", "jsonl", *options).out)
    assert expected
    assert parse_json_lines(response.text) == expected


@pytest.mark.parametrize(
    ("body", "options"),
    [QUERIES[2], QUERIES[4], ({"pattern": "NP", "min_confidence": 0.5}, ["--min-confidence", 0.5])],
)
def test_a_missing_layer_is_refused_with_the_message_of_the_command(open_file, cli, body, options):
    response = open_file(BARE_TREE).post("/file/search", json=body)
    result = cli("search", body["pattern"], "trees.mrg", *options)
    assert (response.status_code, result.status) == (422, 1)
    assert response.json()["error"] in " ".join(result.err.split())


def test_pages_continue_across_slices_and_index_the_entries(open_file):
    client = open_file(BARE_TREE * 2 + "\n" + BARE_TREE * 58)  # the command numbers the blank line as a sentence
    pages = [client.post("/file/search", json={"pattern": "NP", "offset": offset}).json() for offset in (0, 50, 60)]
    assert [[hit["index"] for hit in page["hits"]] for page in pages] == [[*range(50)], [*range(50, 60)], []]
    assert (pages[0]["count"], pages[0]["sentences"], pages[0]["mostFrequent"]) == (60, 60, [["it", 60]])


def test_the_file_is_read_again_only_after_a_tree_changes(open_file, monkeypatch, tmp_path):
    client, paths, open_corpus = open_file(BARE_TREE), [], review.open_corpus
    monkeypatch.setattr(
        review, "open_corpus", lambda path, *rest, **options: paths.append(path) or open_corpus(path, *rest, **options)
    )

    def count_matches():
        return client.post("/file/search", json={"pattern": "NP"}).json()["count"]

    assert count_matches() == 1
    body = {"revision": client.get("/file").json()["revision"], "action": "accept"}
    assert client.post("/file/sentences/0", json=body).is_success
    assert (count_matches(), len(paths)) == (1, 1)
    (tmp_path / "trees.mrg").write_text(BARE_TREE * 2)
    assert (count_matches(), len(paths)) == (2, 2)


def test_an_input_without_sentences_has_no_matches(client):
    assert client.post("/search", json={"text": "", "pattern": "NP"}).json()["matches"] == []


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [(api, "MAX_LISTED_MATCHES", 2, "2 matches"), (bounded_search, "SEARCH_TIMEOUT_SECONDS", -1, "seconds")],
)
def test_a_search_beyond_a_limit_gives_413(client, monkeypatch, module, limit, value, message):
    monkeypatch.setattr(module, limit, value)
    response = client.post("/search", json={"text": TEXT, "pattern": "NP"})
    assert response.status_code == 413
    assert message in response.json()["error"]


@pytest.mark.parametrize(("body", "options"), [*QUERIES, ({"pattern": "-NONE-", "as_written": True}, ["--as-written"])])
def test_trees_give_the_matches_of_the_command(create_client, cli, tmp_path, body, options):
    (tmp_path / "trees").write_text(TAGGED_TREES, "utf-8")
    expected = parse_json_lines(cli("search", "--format", "jsonl", *options, "--", body["pattern"], "trees").out)
    assert expected
    assert (
        create_client(parser=None).post("/search", json={"trees": TAGGED_TREES, **body}).json()["matches"] == expected
    )


@pytest.mark.parametrize(("trees", "count"), [([BARE_TREE.strip()] * 3, 3), ([], 0), ("", 0)])
def test_trees_may_be_a_list_or_empty(client, trees, count):
    content = client.post("/search", json={"trees": trees, "pattern": "NP"}).json()
    assert (len(content["matches"]), content["sentences"], content["failed"]) == (count, count, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"trees": [BARE_TREE.strip(), "(S (NP"]}, "trees, line 2"),
        ({"trees": "It rained."}, "trees, line 1"),
        ({"trees": BARE_TREE, "text": "Hi"}, "give either"),
        ({"trees": BARE_TREE, "model": "ours"}, "no effect"),
    ],
)
def test_invalid_trees_give_422(client, body, message):
    response = client.post("/search", json=body | {"pattern": "NP"})
    assert response.status_code == 422
    assert message in response.json()["error"]


@pytest.mark.parametrize("pattern", ["S > ROOT", "iobj", "NP !!< PRP", "NP < PRP"])
def test_the_warnings_are_those_of_the_command(open_file, cli, pattern):
    client = open_file(BARE_TREE * 3)
    expected = [line.removeprefix("warning: ") for line in cli("search", pattern, "trees.mrg").err.splitlines()]
    assert len(expected) == (pattern != "NP < PRP")
    assert client.post("/file/search", json={"pattern": pattern}).json()["warnings"] == expected
    assert client.post("/search", json={"pattern": pattern, "text": "It rained."}).json()["warnings"] == expected


def test_a_small_request_for_a_huge_response_gives_413(client):
    word = "x" * 1000
    tree = f"(S {f'(NN {word})' * 120})"
    response = client.post("/search", json={"trees": tree, "pattern": "NN $ NN"})
    assert response.status_code == 413
    assert "50,000,000 bytes" in response.json()["error"]


def test_every_kind_of_response_is_limited(client, monkeypatch):
    path = f"/page/texts/{client.post('/page/texts', json={'text': TEXT}).json()['id']}"
    monkeypatch.setattr(responses, "MAX_RESPONSE_BYTES", 500)
    for response in [
        client.post("/parse", json={"text": TEXT}),
        client.post("/search", json={"text": TEXT, "pattern": "NP"}),
        client.get(f"{path}/sentences"),
        client.get(f"{path}/download?suffix=jsonl"),
        client.post(f"{path}/search", json={"pattern": "NP"}),
        client.post(f"{path}/search", json={"pattern": "NP", "download": "html"}),
    ]:
        assert response.status_code == 413, response.url


def test_trees_in_the_text_field_are_refused(client):
    response = client.post("/search", json={"text": BARE_TREE, "pattern": "NP"})
    assert response.status_code == 422
    assert 'give them as "trees"' in response.json()["error"]
    assert client.post("/search", json={"text": "(It rained.) We left.", "pattern": "NP"}).json()["matches"]


def test_missing_confidences_are_reported_with_the_field_name(client):
    response = client.post("/search", json={"trees": BARE_TREE, "pattern": "NP", "min_confidence": 0.5})
    assert "min_confidence" in response.json()["error"]
