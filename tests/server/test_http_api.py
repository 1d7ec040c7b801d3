"""Every route answers as the library does."""

import base64
import io
import json
from urllib.parse import quote

import numpy as np
import pytest

from indexer import Index
from indexer.results import as_json
from indexer.store.positions import Partition, Position

DOCUMENTS = [
    {"id": "a1", "text": "颱風警報 storm warning issued", "lang": "zh", "views": 12},
    {"id": "a2", "text": "storm storm over the harbour", "lang": "en", "views": 3},
    {"id": "a3", "text": "a calm harbour", "lang": "en", "views": 40},
]


@pytest.fixture
def index(index_name):
    with Index.open(None, index_name, tag_fields=["lang"], number_fields=["views"]) as index:
        index.upsert(DOCUMENTS)
        yield index


def as_sent(result):
    return json.loads(json.dumps(as_json(result)))


def test_reads_give_the_librarys_json(api, index):
    options = {"highlight": True, "explain": True, "documents": True, "count": True, "scoring": "bm25"}
    filters = ["lang=en", "views<10"]
    searched = index.search("storm harbour", 1, filters=filters, facets=["lang"], **options)
    asked = {"q": "storm harbour", "k": 1, "filter": filters, "facet": ["lang"], **options}
    assert [hit.id for hit in searched.hits] == ["a2"]
    assert api.ok("POST", "search", json=asked).keys() == as_sent(searched).keys()
    assert api.ok("GET", "search", params=asked)["hits"] == as_sent(searched.hits)
    for route, parameters, expected in [
        ("search", {"q": "台风", "k": "", "scoring": ""}, index.search("台风")),
        ("search", {"q": "storm harbour", "all": "true"}, index.search("storm harbour", require_all=True)),
        ("stats", {"term": ["storm", "颱風"]}, index.stats(["storm", "颱風"])),
        ("analyze", {"text": "Storm 颱風"}, {"terms": index.analyze("Storm 颱風")}),
        ("keywords", {"id": "a2", "stop_word": "the"}, index.keywords("a2", stop_words=["the"])),
        ("similar", {"text": "calm storm", "filter": "lang=en"}, index.similar(text="calm storm", filters=["lang=en"])),
        ("suggest", {"q": "har"}, index.suggest("har")),
        ("trending", {"window": "1h", "at": "2020-01-01T00:00Z"}, index.trending("1h", "2020-01-01T00:00Z")),
        ("documents", {"id": ["a3", "none"]}, {"documents": [DOCUMENTS[2], None]}),
        ("status", {}, None),
    ]:
        assert api.ok("GET", route, params=parameters) == as_sent(expected or index.status()), route
    for route, body, expected in [
        ("searches", {"queries": ["storm", "calm"]}, {"results": index.search_many(["storm", "calm"])}),
        ("keywords", {"ids": ["a1", "a3"]}, {"results": index.keywords_many(["a1", "a3"])}),
        ("similar", {"id": "a2"}, index.similar("a2")),
        ("analyze", {"text": "a b"}, {"terms": ["a", "b"]}),
        ("vectors", {"texts": ["calm"], "weighting": "sklearn"}, index.vectors(["calm"], "sklearn").plain()),
        ("verify", None, index.verify()),
    ]:
        assert api.ok("POST", route, json=body) == as_sent(expected), route


def test_a_cursor_gives_the_next_page(api, index):
    first = api.ok("GET", "search", params={"q": "storm", "k": 1})
    assert [first["hits"][0]["id"], *api.ids("storm", k=1, cursor=first["cursor"])] == ["a2", "a1"]


def test_an_index_is_created_listed_and_dropped(api, index_name):
    assert api.ok("PUT", "", json={"stem": "english"})["settings"]["stem"] == "english"
    assert api.ok("PUT", "")["settings"] == api.ok("GET", "")["settings"]
    assert api.put("", json={"stem": "french"}).status_code == 409
    assert api.ok("GET", "/v1/indexes")["indexes"] == [{"name": index_name}]
    api.ok("DELETE", "")
    assert api.get("search?q=x").json()["code"] == "index_not_found"


def test_a_write_makes_anew_an_index_that_another_process_dropped(api, index):
    assert api.ids("calm") == ["a3"]
    index.drop()
    assert api.ok("POST", "documents", json=[{"id": "b", "text": "calm"}])["added"] == 1
    assert api.ids("calm") == ["b"]


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(DOCUMENTS, indent=2).encode(),
        "\n".join(map(json.dumps, DOCUMENTS)).encode(),
        "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in DOCUMENTS).encode("utf-8-sig") + b"\r\n",
    ],
    ids=["array", "lines", "as saved on Windows"],
)
def test_documents_come_as_an_array_or_as_lines(api, body):
    assert api.ok("POST", "documents", data=body)["added"] == 3
    assert api.ok("GET", "documents/a1") == DOCUMENTS[0]
    assert api.ok("POST", "documents", json={"id": "a1", "op": "delete"})["deleted"] == 1


@pytest.mark.parametrize("doc_id", ["a/b/c", "/", "50% off?#&+", "颱風\n<b>", "x/search"])
def test_an_id_may_hold_anything(api, doc_id):
    api.ok("POST", "documents", json=[{"id": doc_id, "text": "x"}])
    for safe in ("", "/"):
        assert api.ok("GET", f"/v1/indexes/{api.index}/documents/{quote(doc_id, safe)}")["id"] == doc_id
    assert api.ok("DELETE", f"documents/{quote(doc_id, '')}")["deleted"] == 1
    assert api.get(f"documents/{quote(doc_id, '')}").json()["code"] == "document_not_found"
    assert api.ok("DELETE", "documents", params={"id": doc_id})["missing"] == 1


def test_bad_records_are_listed_and_kept_while_the_rest_are_written(api):
    lines = [b'{"id":"a","text":"x"}', b'{"id":', b"", b"\xff\xfe", b"null", b'{"id":"c","body":"x"}']
    body = b"\n".join([*lines, b'{"id":"b","text":"x"}'])
    for _ in range(2):
        response = api.post("documents", data=body)
        assert response.status_code == 207
        assert [each["record"] for each in response.json()["rejects"]] == [2, 4, 5, 6]
    assert sorted(api.ids("x")) == ["a", "b"]
    assert api.ok("GET", "rejects")["total"] == 4
    position = response.json()["rejects"][1]["position"]
    (kept,) = api.ok("GET", "rejects", params={"position": position})["rejects"]
    assert base64.b64decode(kept["value_base64"]) == b"\xff\xfe"

    api.ok("POST", "rebuild", json={"text_fields": ["text", "body"]})
    assert api.ok("POST", "rejects/retry")["remaining"] == 3
    assert sorted(api.ids("x")) == ["a", "b", "c"]
    assert api.ok("DELETE", "rejects", params={"position": position}) == {"cleared": 1}
    assert api.ok("DELETE", "rejects") == {"cleared": 2}


def test_a_body_with_nothing_good_in_it_is_an_error(api):
    for body in (b"", b'{"id":', b'[\n{"id":"a","text":"x"}\n', "[]".encode("utf-16"), b"[" * 5000 + b"]" * 5000):
        assert api.post("documents", data=body).status_code == 400
    assert api.post("documents", json=[{"id": "a"}]).status_code == 422
    assert api.ok("GET", "/v1/indexes")["indexes"] == []
    api.ok("PUT", "")
    response = api.post("documents", json=[{"id": "a"}])
    assert (response.status_code, response.json()["rejects"][0]["record"]) == (422, 1)
    assert "no text field" in response.json()["error"]


def test_a_downloaded_backup_restores_and_a_damaged_one_changes_nothing(api, index):
    backup = api.get("backup")
    assert backup.headers["content-disposition"] == f'attachment; filename="{index.name}.backup"'
    assert api.ok("POST", "/v1/indexes/copy/restore?shards=2", data=backup.content)["documents"] == 3
    assert api.ok("GET", "/v1/indexes/copy/search?q=storm")["hits"] == api.ok("GET", "search?q=storm")["hits"]
    assert api.post("restore", data=backup.content).status_code == 400
    for damaged in (backup.content[:-9], b"no backup"):
        response = api.post("restore?replace=true", data=damaged)
        assert response.status_code == 400
        assert response.json()["error"].startswith("The upload is")
    assert api.ids("calm") == ["a3"]


def test_export_downloads_the_matrix(api, index):
    exported = np.load(io.BytesIO(api.get("export?weighting=sklearn").content))
    assert exported["data"].tolist() == index.matrix("sklearn").data.tolist()


def test_a_search_says_and_awaits_offsets(api, index):
    index.stream().start({Partition("cluster", "news", 0): Position(8)})
    assert api.ok("GET", "offsets") == {"offsets": {"news/0": 8}}
    assert api.ok("GET", "search?q=calm&wait_for=news/0@7")["offsets"] == {"news/0": 8}
    response = api.get("search?q=calm&wait_for=news/0@8&wait_for=news/0@2&timeout=0.05")
    assert (response.status_code, response.json()["code"]) == (408, "wait_timed_out")


def test_a_long_wait_asks_the_store_seldom(api, index, monkeypatch):
    asked = []
    monkeypatch.setattr(Index, "positions", lambda self: asked.append(1) or {})
    assert api.get("offsets?wait_for=news/0@0&timeout=0.4").status_code == 408
    assert 1 <= len(asked) < 60


def test_status_counts_writes_that_leave_the_number_of_documents_alone(api, index):
    before = api.ok("GET", "status")["shards"][0]["sequence"]
    index.upsert(DOCUMENTS[:2])
    index.tidy()
    assert api.ok("GET", "status")["shards"][0]["sequence"] == before + 2


@pytest.mark.parametrize(
    ("method", "path", "status", "said"),
    [
        ("GET", "search?q=a&filters=lang%3Den", 400, "Unknown parameter 'filters'"),
        ("GET", "search?q=a&q=b", 400, "twice"),
        ("GET", "search?q=%FF", 400, "UTF-8"),
        ("GET", "search?q=a&k=10001", 400, "10000"),
        ("GET", "search?q=a&scoring=best", 400, "bm25"),
        ("GET", "search?filter=colour%3Dred", 400, "does not declare"),
        ("GET", "backup?file=/etc/passwd", 400, "Unknown parameter"),
        ("GET", "keywords?id=none", 404, "no document"),
        ("GET", "/v1/indexes/a%2Fb/stats", 400, "cannot name an index"),
        ("GET", "/page/../config.py", 404, "openapi.json"),
        ("PUT", "search", 405, "GET, POST"),
    ],
)
def test_errors_are_json_that_names_the_cause(api, index, method, path, status, said):
    response = api.request(method, path)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    assert said in response.json()["error"]


def test_a_bug_is_logged_and_not_shown(api, index, monkeypatch, caplog):
    monkeypatch.setattr(Index, "stats", lambda *_, **__: {}["inner detail"])
    response = api.get("stats")
    assert response.status_code == 500
    assert "inner detail" not in response.text
    assert "inner detail" in caplog.text
    assert api.ids("calm") == ["a3"]
