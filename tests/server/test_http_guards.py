"""Tokens, other sites' pages, and requests past a limit."""

import http.client
import json
import socket

import pytest

from indexer.errors import IndexerError, UsageError
from indexer.server import Config, Server, config, protocol
from indexer.server.api import ROUTES
from indexer.server.guard import Access, Guard
from indexer.server.replies import HttpError

DOCUMENT = [{"id": "a", "text": "x"}]
OPEN_PATHS = {"/healthz", "/readyz", "/openapi.json", "/"}
READING_POSTS = {"search", "searches", "analyze", "keywords", "similar", "vectors", "verify"}


def exchange(api, *pieces):
    """The status and JSON of the answer to raw bytes."""
    with socket.create_connection(api.address, timeout=30) as connection:
        for piece in pieces:
            connection.sendall(piece)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.loads(response.read())


@pytest.mark.parametrize(
    "options",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"token": "t", "read_token": "t"}, {"token": "颱風"}],
)
def test_an_unsafe_setup_is_refused_before_anything_listens(options):
    with pytest.raises(UsageError, match=r"(?i)token"):
        Config(**options)


def test_tokens_come_from_the_environment_and_are_not_shown(monkeypatch):
    monkeypatch.setenv("INDEXER_TOKEN", "writer-secret\n")
    monkeypatch.setenv("INDEXER_READ_TOKEN", "reader-secret")
    assert (Config().token, Config().read_token) == ("writer-secret", "reader-secret")
    assert "secret" not in repr(Config())


def test_every_route_asks_for_the_right_token(serve):
    api = serve(token="writer", read_token="reader")
    api.ok("POST", "documents", json=DOCUMENT)
    for route in ROUTES.all:
        path = route.path.format(name=api.index, id="a")
        if path in OPEN_PATHS or path.startswith("/page/"):
            assert api.get(path, headers={"Authorization": None}).status_code in (200, 503)
            continue
        for wrong in (None, "Bearer writers", "Bearer ", "Basic writer"):
            response = api.request(route.method, path, headers={"Authorization": wrong})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
        reads = route.method == "GET" or (route.method == "POST" and path.rpartition("/")[2] in READING_POSTS)
        status = api.request(route.method, path, headers={"Authorization": "bearer reader"}).status_code
        assert status in ((200, 400) if reads else (403,)), path
    assert api.ids("x") == ["a"]


def test_a_read_token_alone_lets_nobody_write(serve):
    api = serve(read_token="reader")
    assert api.post("documents", json=DOCUMENT).status_code == 401
    assert api.post("documents", json=DOCUMENT, headers={"Authorization": "Bearer reader"}).status_code == 403


def test_other_sites_can_neither_read_nor_write(serve):
    api = serve(allowed_hosts=("search.example",))
    port = api.address[1]
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"rebound.example:{port}", "Origin": f"http://rebound.example:{port}"},
        {"Host": "127.0.0.1.rebound.example"},
    ):
        for response in (api.post("documents", json=DOCUMENT, headers=headers), api.get("stats", headers=headers)):
            assert response.status_code == 403, headers
            assert "access-control-allow-origin" not in response.headers
    for headers in (
        {"Origin": api.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": f"LOCALHOST:{port}"},
        {"Host": f"[::1]:{port}"},
        {"Host": "search.example"},
        {"Origin": "https://search.example"},
    ):
        assert api.ok("GET", "/v1/indexes", headers=headers)["indexes"] == []
    assert api.get("/?from=link", headers={"Sec-Fetch-Site": "cross-site"}).ok


def test_off_loopback_any_name_is_ours_unless_names_are_listed():
    headers = {b"host": b"indexer:8080", b"authorization": b"Bearer t"}
    Guard(Config(host="0.0.0.0", token="t")).check(headers, Access.WRITE)
    with pytest.raises(HttpError, match="--allow-host"):
        Guard(Config(host="0.0.0.0", token="t", allowed_hosts=("search.example",))).check(headers, Access.WRITE)


def test_a_body_past_a_limit_is_refused(serve, monkeypatch):
    api = serve(restore_bytes=10)
    head = b"POST /v1/indexes/a/documents HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
    assert exchange(api, head % (config.BODY_BYTES + 1))[0] == 413
    assert api.post("restore", data=bytes(11)).status_code == 413
    assert api.post("documents", data=b"{}\n" * (config.RECORDS + 1)).status_code == 413
    assert api.post("documents", data=b"[" + b"[]," * 2_100_000 + b"[]]").status_code == 413
    assert api.post("searches", json={"queries": ["a"] * 11, "k": 10_000}).status_code == 400
    assert api.post("documents", data=b"x", headers={"Content-Encoding": "gzip"}).status_code == 415
    monkeypatch.setattr(config, "BODY_BYTES", 100)
    assert api.post("documents", data=iter([b" " * 60] * 3)).status_code == 413


def test_a_book_fits(api):
    assert api.ok("POST", "documents", json={"id": "book", "text": "so, it goes on " * 700_000})["added"] == 1


def test_bodies_share_a_budget_and_a_stalled_one_gives_its_share_back(api, monkeypatch):
    monkeypatch.setattr(config, "BODY_BYTES_AT_ONCE", 1000)
    monkeypatch.setattr(config, "BODY_IDLE_S", 0.05)
    assert api.post("documents", data=b" " * 1001).status_code == 429
    head = b"POST /v1/indexes/a/documents HTTP/1.1\r\nContent-Length: 2000\r\n\r\n"
    assert exchange(api, head + b" " * 999)[0] == 408
    monkeypatch.undo()
    monkeypatch.setattr(config, "BODY_BYTES_AT_ONCE", 1000)
    assert api.ok("POST", "documents", json=DOCUMENT)["added"] == 1


def test_a_bad_or_huge_head_is_refused_in_json(api):
    assert api.get("search", params={"q": "x" * 70_000}).status_code == 431
    status, answer = exchange(api, b"GET /a b c\r\n\r\n")
    assert (status, answer["code"]) == (400, "bad_request")
    with pytest.raises(ConnectionError):
        exchange(api, b"GET / HTTP/1.1\r\nX: ", *[b"x" * 2**20] * 64)


def test_chinese_may_be_typed_into_a_url_as_it_is(api):
    assert exchange(api, "GET /v1/indexes/a/analyze?text=貓%20x HTTP/1.1\r\n\r\n".encode()) == (
        200,
        {"terms": ["猫", "x"]},
    )


def test_connections_past_the_limit_are_refused(api, monkeypatch):
    monkeypatch.setattr(protocol, "CONNECTIONS", 1)
    api.ok("GET", "/healthz")
    assert exchange(api)[0] == 503


@pytest.mark.parametrize("workers", [None, 2])
def test_a_port_in_use_is_refused(api, workers):
    with pytest.raises(IndexerError, match="--port"), Server(None, Config(port=api.address[1]), workers=workers):
        pass
