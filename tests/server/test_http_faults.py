"""Slow calls, overload, and a Redis that stops."""

import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from deploy.servers import RedisServer, wait_until
from indexer import Index
from indexer.server import indexes

DOCUMENT = [{"id": "a", "text": "quick slow"}]


@pytest.fixture
def gate(monkeypatch):
    """Searches for "slow" stand still until the gate is set."""
    gate, search = threading.Event(), Index.search
    gate.held = []

    def held_search(self, query, *arguments, **options):
        if query == "slow":
            gate.held.append(query)
            gate.wait()
        return search(self, query, *arguments, **options)

    monkeypatch.setattr(Index, "search", held_search)
    yield gate
    gate.set()


def status_of(api, method, path, **options):
    with api.another() as client:
        return client.request(method, path, **options).status_code


@pytest.mark.parametrize(("count", "more"), [(1, ""), (20, ""), (40, "&wait_for=t/0@0&timeout=0")])
def test_slow_and_waiting_searches_hold_up_nothing(api, gate, count, more):
    api.ok("POST", "documents", json=DOCUMENT)
    with ThreadPoolExecutor(count) as pool:
        slow = [pool.submit(status_of, api, "GET", f"search?q=slow{more}") for _ in range(count)]
        try:
            wait_until(lambda: len(gate.held) == count, "the slow searches to begin")
            assert api.ids("quick") == ["a"]
            assert api.ok("POST", "documents", json=DOCUMENT)["replaced"] == 1
            assert api.ok("GET", "/healthz") == {"status": "ok"}
            assert not any(each.done() for each in slow)
        finally:
            gate.set()
    assert {each.result() for each in slow} == {408 if more else 200}
    assert api.ids("quick") == ["a"]


def test_overload_is_refused_and_passes(api, gate):
    api.ok("POST", "documents", json=DOCUMENT)
    with ThreadPoolExecutor(69) as pool:  # the lane of large reads holds 68
        calls = [pool.submit(status_of, api, "GET", "search?q=slow&k=1000") for _ in range(69)]
        try:
            assert next(as_completed(calls, 60)).result() == 429
            assert api.ids("quick") == ["a"]
        finally:
            gate.set()
    assert sorted(each.result() for each in calls) == [200] * 68 + [429]


def test_answers_reach_the_right_caller_while_the_loop_changes_threads(api, monkeypatch):
    api.ok("POST", "documents", json=[{"id": str(i), "text": f"w{i}"} for i in range(200)])
    search, pause = Index.search, threading.Event().wait
    monkeypatch.setattr(Index, "search", lambda ix, q, k, **o: pause(int(q[1:]) % 10 / 1000) or search(ix, q, k, **o))

    def found(numbers):
        with api.another() as client:
            return [client.ids(f"w{i}") for i in numbers] == [[str(i)] for i in numbers]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(found, [range(i, 200, 8) for i in range(8)]))


def test_redis_down_or_hung_gives_503_and_the_server_recovers(serve):
    with RedisServer(aof=True) as redis:
        redis.stop()
        api = serve(f"{redis.url}?socket_timeout=0.5")
        assert api.get("/readyz").status_code == 503
        redis.start()
        api.await_ready()  # with no index yet
        api.ok("POST", "documents", json=DOCUMENT)
        for fail, mend in (
            (redis.stop, redis.start),
            (lambda: os.kill(redis.pid, signal.SIGSTOP), lambda: os.kill(redis.pid, signal.SIGCONT)),
        ):
            fail()
            for response in (api.get("search?q=quick"), api.post("documents", json=DOCUMENT), api.get("/readyz")):
                assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert api.get("/healthz").ok
            assert "indexer_store_up 0.0" in api.get("/metrics").text
            mend()
            assert api.ids("quick") == ["a"]
            assert api.get("/readyz").ok


def test_not_ready_until_kernels_and_segments_are_loaded(serve, monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr(Index, "warm", lambda self: loaded.wait())
    api = serve()
    assert api.get("/readyz").json()["code"] == "starting"
    loaded.set()
    api.await_ready()


def test_open_indexes_and_metric_labels_stay_bounded(api, monkeypatch):
    monkeypatch.setattr(indexes, "OPEN_INDEXES", 3)
    for i in range(10):
        api.ok("POST", f"/v1/indexes/many-{i}/documents", json=DOCUMENT)
        assert api.ok("GET", f"/v1/indexes/many-{i}/search?q=quick")["documents"] == 1
        assert api.get(f"/v1/indexes/many-absent-{i}/search").status_code == 404
        assert api.get(f"/many-absent-{i}").status_code == 404

    def still_open():
        gc.collect()
        return sum(type(each) is Index and each.name.startswith("many-") for each in gc.get_objects())

    wait_until(lambda: still_open() == 3, "the thread that warms up, or one that answered, to let go", 20)
    assert api.ok("GET", "/v1/indexes/many-0/stats")["documents"] == 1
    metrics = api.get("/metrics").text
    assert 'indexer_http_request_seconds_count{route="search",status="404"} 10.0' in metrics
    assert 'indexer_index_documents{index="many-0"} 1.0' in metrics
    assert "absent" not in metrics
