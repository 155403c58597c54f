import json
import threading
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

import headspan
from headspan.errors import ChartError
from headspan.server import AccessPolicy, ModelRegistry, batcher, create_app, middleware, schemas

TEXT = "The old ferry crosses the river.\n\nIt was built by “Ann” (a welder)."
TOKENS = ["She", "saw", "the", "man", "with", "the", "telescope", "."]


def list_brackets(response):
    return [
        (constituent["start"], constituent["end"], constituent["label"])
        for constituent in response.json()["sentences"][0]["constituents"]
    ]


def test_health(client):
    expected = {"status": "ok", "version": headspan.__version__, "model": "ours", "models": ["ours"], "queued_words": 0}
    assert client.get("/health").json() == expected


def test_each_sentence_is_a_line_of_jsonl(client, cli):
    lines = cli("parse", "--text", TEXT, "--format", "jsonl").out.splitlines()
    sentences = client.post("/parse", json={"text": TEXT}).json()["sentences"]
    assert sentences == [json.loads(line) | {"file": "text"} for line in lines]
    assert len(sentences) == 2


def test_the_schemas_have_every_field(create_client, client, english_parser):
    response = create_client(parser=english_parser).post("/parse", json={"tokens": TOKENS, "k_best": 2})
    (sentence,) = response.json()["sentences"]
    (match,) = client.post("/search", json={"text": "It rained.", "pattern": "VP"}).json()["matches"]
    assert schemas.SentenceSchema(**sentence).model_dump() == sentence
    assert schemas.MatchSchema(**match).model_dump() == match


def test_tokens_of_one_sentence_or_of_many(client, scripted_parser):
    single, multiple = (
        client.post("/parse", json={"tokens": tokens}).json() for tokens in (TOKENS, [["Hi"], [], TOKENS])
    )
    assert single["sentences"][0]["tree"] == str(scripted_parser.parse_tokens(TOKENS))
    assert [sentence["tree"] for sentence in multiple["sentences"]][1:] == [None, single["sentences"][0]["tree"]]


def test_text_that_is_not_split(client):
    assert len(client.post("/parse", json={"text": "It rained. We left.", "split": False}).json()["sentences"]) == 1


def test_constraints(client):
    assert (2, 7, "NP") in list_brackets(client.post("/parse", json={"tokens": TOKENS, "required": [[2, 7, "NP"]]}))
    assert (2, 4, "NP") not in list_brackets(client.post("/parse", json={"tokens": TOKENS, "forbidden": [[2, 4]]}))


def test_the_k_best_trees(client, scripted_parser):
    (sentence,) = client.post("/parse", json={"tokens": TOKENS, "k_best": 3}).json()["sentences"]
    expected = [str(ranked.tree) for ranked in scripted_parser.parse_tokens(TOKENS, k_best=3).k_best]
    assert [ranked["tree"] for ranked in sentence["k_best"]] == expected


def test_search(client):
    result = client.post("/search", json={"text": TEXT, "pattern": "passive"}).json()
    assert [(match["sentence"], match["named"]["verb"]["text"]) for match in result["matches"]] == [(2, "built")]
    assert result["sentences"] == 2


def test_a_failed_sentence_keeps_its_index(client):
    sentences = client.post("/parse", json={"tokens": [["a"] * 1001, ["Hi"]]}).json()["sentences"]
    assert "1,001 words" in sentences[0]["error"]
    assert sentences[1]["tree"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, 'either "text" or "tokens"'),
        ({"text": "a", "tokens": ["a"]}, 'either "text" or "tokens"'),
        ({"txet": "a"}, "txet: Extra inputs"),
        ({"text": 3}, "text: Input should be a valid string"),
        ({"text": "a", "k_best": 51}, "k_best: "),
        ({"text": "a", "required": [[0, 1]]}, '"required" requires the "tokens"'),
        ({"tokens": TOKENS, "required": [[0, 3], [2, 4]]}, "cross"),
        ({"tokens": TOKENS, "required": [[0, 3, "ZP"]]}, "no label"),
        ({"tokens": TOKENS, "tags": ["NN"]}, "one tag"),
        ({"text": "a", "model": "other"}, "there is no model 'other'"),
    ],
)
def test_an_invalid_request_gets_a_specific_message(client, body, message):
    response = client.post("/parse", json=body)
    assert response.status_code == 422
    assert message in response.json()["error"]


def test_a_body_that_is_not_json(client):
    response = client.post("/parse", content='{"text": ', headers={"Content-Type": "application/json"})
    assert "not JSON" in response.json()["error"]
    assert "Content-Type" in client.post("/parse", data={"text": "Hi"}).json()["error"]


def test_a_malformed_pattern_has_its_position(client):
    response = client.post("/search", json={"text": "Hi.", "pattern": "NP < (PP"})
    assert response.status_code == 422
    assert response.json()["position"] >= 5


def test_limits_give_413(client):
    assert client.post("/parse", json={"text": " " * middleware.MAX_BODY_BYTES}).status_code == 413
    assert client.post("/parse", content=iter([b" " * middleware.MAX_BODY_BYTES, b" "])).status_code == 413
    assert client.post("/parse", json={"tokens": [["a"] * 1000] * 51}).status_code == 413
    assert client.post("/parse", json={"text": "It is. " * 400, "k_best": 50}).status_code == 413


class BlockingParser:
    """A parser that blocks until `release` is set, and which fails on the word "bad"."""

    def __init__(self, parser):
        self.request, self._parse, self.batch_sizes = parser.request, parser.parse_requests, []
        self.release, self.is_waiting = threading.Event(), threading.Event()

    def parse_requests(self, requests, k_best):
        self.batch_sizes.append(len(requests))
        self.is_waiting.set()
        assert self.release.wait(60)
        if any("bad" in request.sentence.words for request in requests):
            raise ChartError("every tree is forbidden")
        return self._parse(requests, k_best=k_best)


def send_while_blocked(client, parser, words, while_blocked=lambda: None):
    """Send a request for each word: the first blocks the parser, and the others queue behind it."""
    with ThreadPoolExecutor(len(words)) as pool:
        futures = [pool.submit(client.post, "/parse", json={"tokens": words[:1]})]
        assert parser.is_waiting.wait(60)
        futures += [pool.submit(client.post, "/parse", json={"tokens": [word]}) for word in words[1:]]
        try:
            assert any(client.get("/health").json()["queued_words"] == len(words) for _ in range(10_000))
            while_blocked()
        finally:
            parser.release.set()
        return [future.result() for future in futures]


def test_concurrent_requests_share_a_batch(create_client, scripted_parser):
    parser, words = BlockingParser(scripted_parser), ["one", "two", "three", "four"]
    responses = send_while_blocked(create_client(parser=parser), parser, words)
    assert [response.json()["sentences"][0]["text"] for response in responses] == words
    assert parser.batch_sizes == [1, 3]


def test_a_request_that_fails_does_not_fail_its_batch(create_client, scripted_parser):
    responses = send_while_blocked(
        create_client(parser=(parser := BlockingParser(scripted_parser))), parser, ["one", "two", "bad", "four"]
    )
    assert [response.status_code for response in responses] == [200, 200, 422, 200]


@pytest.mark.parametrize(("module", "limit"), [(middleware, "MAX_CONCURRENT_REQUESTS"), (batcher, "MAX_QUEUED_WORDS")])
def test_overload_gives_503_and_then_recovers(create_client, scripted_parser, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    client, rejected = create_client(parser=(parser := BlockingParser(scripted_parser))), []
    admitted = send_while_blocked(
        client, parser, [*"abc"], lambda: rejected.append(client.post("/parse", json={"tokens": ["d"]}))
    )
    assert rejected[0].status_code == 503
    assert rejected[0].headers["Retry-After"] == "1"
    assert {response.status_code for response in admitted} == {200}
    assert client.post("/parse", json={"tokens": ["d"]}).status_code == 200


@pytest.mark.parametrize("path", ["/parse", "/search"])
def test_responses_conform_to_the_openapi_schema(english_parser, path):
    """It calls the application in this process, under a made-up host's name, as a public server allows."""
    app = create_app(ModelRegistry({"ours": lambda: english_parser}), AccessPolicy("token", is_public=True))
    operation = schemathesis.openapi.from_asgi("/openapi.json?token=token", app)[path]["POST"]
    conformance_checks = [
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    statuses = set()

    @hypothesis.settings(suppress_health_check=list(hypothesis.HealthCheck), max_examples=100)
    @hypothesis.given(hypothesis.strategies.one_of(map(operation.as_strategy, schemathesis.GenerationMode)))
    def check_case(case):
        response = case.call(headers={"Authorization": "Bearer token"})
        case.validate_response(response, checks=[not_a_server_error, *conformance_checks])
        statuses.add(response.status_code)

    check_case()
    assert {200, 422} <= statuses
