"""Every request here goes to an application in this process: the names in headers are never looked up."""

import pytest


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:8000", "[::1]:8000", "[::1]"])
def test_a_loopback_host_needs_no_token(create_client, host):
    assert create_client(token=None).get("/health", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", ""])
def test_a_foreign_host_is_refused(client, host):
    response = client.get("/health", headers={"Host": host})
    assert response.status_code == 403
    assert "Host" in response.json()["error"]


@pytest.mark.parametrize(
    ("origin", "status"),
    [("http://localhost", 200), ("http://other.test", 403), ("http://localhost:3000", 403), ("null", 403)],
)
@pytest.mark.parametrize("is_public", [False, True])
def test_only_the_same_origin_is_allowed(create_client, origin, status, is_public):
    response = create_client(is_public=is_public).post("/parse", json={"text": "Hi"}, headers={"Origin": origin})
    assert response.status_code == status


@pytest.mark.parametrize("path", ["/", "/health", "/openapi.json", "/static/main.js", "/parse", "/nothing"])
@pytest.mark.parametrize("token", [None, "wrong"])
def test_a_public_server_needs_the_token_for_everything(create_client, path, token):
    assert create_client(token=token, is_public=True).get(path).status_code == 401


def test_a_public_server_accepts_any_host_with_the_token(create_client):
    assert create_client(is_public=True).get("/health", headers={"Host": "parser.test"}).status_code == 200


def test_a_failure_is_logged_without_the_text(create_client, caplog):
    class FailingParser:
        def request(self, tokens):
            raise KeyError(tokens[0])

    response = create_client(parser=FailingParser()).post("/parse", json={"tokens": ["confidential"]})
    assert response.status_code == 500
    assert "KeyError" in response.json()["error"]
    assert "KeyError" in caplog.text
    assert "confidential" not in caplog.text
