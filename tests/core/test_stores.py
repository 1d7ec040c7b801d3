"""Ways to reach a store, and what happens when it fails."""

import gc
import random
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from deploy.servers import RedisServer
from indexer import Index, errors
from tests.core.support import ids, put


@pytest.mark.parametrize(
    "url",
    ["redis://u:hunter2@127.0.0.1:{port}", "redis://u:hun/ter2@127.0.0.1:{port}", "http://u:hunter2@127.0.0.1:{port}"],
)
def test_errors_name_the_server_and_never_the_password(url):
    with RedisServer() as server:
        server.stop()
        with pytest.raises(errors.IndexerError, match="URL") as caught:
            Index.open(url.format(port=server.port)).search("x")
    assert "ter2" not in str(caught.value) and caught.value.__cause__ is None


def test_a_url_without_its_scheme_does_not_become_a_folder():
    with pytest.raises(errors.UsageError, match="redis://"):
        Index.open("localhost:6379")


def test_acl_users(opener):
    rules = "~indexer:* +@hash +@scripting +exists +unlink +time"
    with RedisServer(
        f"user writer on >secret {rules}", "user reader on >secret %R~indexer:* +@read +@scripting"
    ) as server:
        writer, reader, stranger = (
            opener(f"redis://{login}@127.0.0.1:{server.port}")
            for login in ("writer:secret", "reader:secret", "reader:wrong")
        )
        writer.upsert([put("a", "fox")])
        assert reader.search("fox", documents=True).hits[0].document == put("a", "fox")
        assert writer.status().servers[0].survives_restart is None
        for refused in (lambda: reader.upsert([put("b", "x")]), lambda: stranger.search("fox")):
            with pytest.raises(errors.AccessDeniedError):
                refused()


def test_an_open_index_outlives_a_restart(opener):
    with RedisServer(aof=True) as server:
        index = opener(server.url)
        index.upsert([put("a", "fox")])
        assert index.status().servers[0].survives_restart
        server.stop()
        with pytest.raises(errors.UnavailableError):
            index.search("fox")
        server.start()
        index.upsert([put("b", "fox")])
        assert ids(index.search("fox")) == ["a", "b"]


def test_an_evicting_server_is_refused_and_a_full_one_still_searches_and_deletes(opener):
    with RedisServer("maxmemory-policy allkeys-lru") as server:
        index = opener(server.url)
        with pytest.raises(errors.UnsafeServerError, match="noeviction"):
            index.upsert([put("a", "short")])
        server.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
        index.upsert([put("a", "short"), put("b", "short")])
        assert index.status().servers[0].survives_restart is False
        server.call("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(errors.OutOfMemoryError):
            index.upsert([put("a", "long " * 1000)])
        assert (index.delete(["b"]).deleted, ids(index.search("short long")), index.verify().ok) == (1, ["a"], True)
        index.drop()
        assert server.call("DBSIZE") == 0


def test_the_embedded_store_keeps_acknowledged_writes_through_kill_and_is_shared(opener, tmp_path):
    code = """
import itertools, sys
from indexer import Index
index = Index.open(sys.argv[1])
for i in itertools.count():
    index.upsert([{"id": i, "text": f"fox w{i}"}])
    print(i, flush=True)
"""
    index = opener(tmp_path, name="default")
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdout=subprocess.PIPE) as child:
        for _ in range(60):
            acknowledged = int(child.stdout.readline())
            assert ids(index.search(f"w{acknowledged}")) == [str(acknowledged)]
        child.send_signal(signal.SIGKILL)
        acknowledged = max([acknowledged, *map(int, child.stdout.read().split())])
    assert index.stats().documents > acknowledged and index.verify().ok


def test_memory_follows_the_live_documents_not_the_history(redis_url, monkeypatch):
    """Sizes, not times: Redis's bytes for the index, and the searcher's arrays with the cache turned off."""
    monkeypatch.setattr("indexer.mirror.loader.LARGE_FROM_ENTRIES", float("inf"))
    rng, client = random.Random(6), redis.Redis.from_url(redis_url)

    def sizes(name, rounds):
        gc.collect()
        start = tracemalloc.get_traced_memory()[0]
        with Index.open(redis_url, name) as reader:
            with Index.open(redis_url, name) as writer:
                for round_ in rounds:
                    order = rng.sample(range(1500), 1500)
                    for first in range(0, 1500, 500):
                        words = (f"r{round_:02}w{rng.randrange(3000)}" for _ in range(10**6))
                        writer.upsert(
                            [put(i, " ".join(next(words) for _ in range(12))) for i in order[first : first + 500]]
                        )
                        reader.search("x")
            reader.search("x")
            gc.collect()
            stored = sum(client.memory_usage(key, samples=0) for key in reader.handle.current().shards[0].key.values())
            return stored, tracemalloc.get_traced_memory()[0] - start

    tracemalloc.start()
    try:
        sizes("warm-up", [0])
        fresh, rewritten = sizes("fresh", [20]), sizes("rewritten", range(21))
    finally:
        tracemalloc.stop()
    assert rewritten[0] <= 1.5 * fresh[0] and rewritten[1] <= 1.5 * fresh[1]


def test_tls_unix_sockets_and_passwords_with_reserved_characters(opener):
    with RedisServer(tls=True, unix_socket=True, user=("mei", "p@ss/w:rd#")) as server:
        opener(server.tls_url).upsert([put("a", "fox")])
        assert ids(opener(server.unix_url).search("fox")) == ["a"]
        assert "rd" not in repr(opener(server.unix_url)).replace(str(server.folder), "")
        with pytest.raises(errors.UnavailableError, match="certificate"):
            opener(server.tls_url.partition("?")[0]).search("fox")


def test_a_large_embedded_store_says_once_how_to_move(make, monkeypatch, caplog):
    index = make([put("a", "fox")])
    monkeypatch.setattr("indexer.store.embedded._LARGE_BYTES", 0)
    assert "indexer restore" not in caplog.text
    index.upsert([put("b", "fox")]), index.upsert([put("c", "fox")])
    assert caplog.text.count("indexer restore") == 1


def test_several_may_open_a_new_embedded_store_at_once(tmp_path):
    def names(folder, barrier):
        barrier.wait()
        return Index.names(folder)

    with ThreadPoolExecutor(4) as pool:
        for number in range(60):
            assert list(pool.map(names, [tmp_path / str(number)] * 4, [threading.Barrier(4)] * 4)) == [[]] * 4
