"""verify, rejects, backup, restore and rebuild."""

import random
import threading

import pytest
import redis

from indexer import Event, Index, errors
from indexer.store.records import Reject
from tests.core import support
from tests.core.support import PARTITION, assert_equals_oracle, ids, put, remove
from tests.oracle import Oracle


@pytest.mark.parametrize(
    ("key", "harm", "problem"),
    [
        ("df", lambda c, k: c.hincrby(k, "fox", 1), "df of 'fox' is 3, and 2"),
        ("df", lambda c, k: c.hdel(k, "red"), "df of 'red' is 0, and 1"),
        ("df", lambda c, k: c.hset(k, "ghost", 0), "counter of 'ghost'"),
        ("meta", lambda c, k: c.hincrby(k, "documents", 1), "counts 3 documents"),
        ("meta", lambda c, k: c.hincrby(k, "tokens", 1), "total length"),
        ("docs", lambda c, k: c.hdel(k, "a"), "'a' is in a segment"),
        ("docs", lambda c, k: c.hset(k, "a", c.hget(k, "a").replace(b"red", b"rad")), "'a' is not indexed"),
        ("blobs", lambda c, k: c.hset(k, "stray:0", "x"), "2 chunks"),
        ("blobs", lambda c, k: c.hset(k, max(c.hkeys(k)), "x"), "damaged"),
    ],
)
def test_verify_notices(opener, redis_url, client, key, harm, problem):
    index = opener(redis_url)
    index.upsert([put("a", "red fox"), put("b", "fox")])
    assert index.verify().ok
    harm(client, index.handle.current().shards[0].key[key])
    report = index.verify()
    assert not report.ok and problem in " ".join(report.problems)


def test_a_retry_indexes_what_fits_and_never_overwrites_a_newer_write(make):
    index, source = make(), PARTITION.source("")
    stream = support.open_stream(index)
    batch = support.stream_batch(stream, 0, [put("older", "before")])
    for offset, name in enumerate(["older", "newer", "deleted", "new", "direct"], 1):
        batch.reject(
            Reject(f"topic/0@{offset}", "bad", f'{{"id":"{name}","text":"retried"}}'.encode(), origin=(source, offset))
        )
    batch.reject(Reject("topic/0@6", "not JSON", b"\xff\xfe", origin=(source, 6)))
    batch.spans[PARTITION] = batch.spans[PARTITION]._replace(end=7)
    stream.submit(batch), stream.flush()
    support.consume(stream, 7, [put("newer", "after"), remove("deleted")])
    index.upsert([put("direct", "after")])
    result = index.retry_rejects()
    assert ids(index.search("retried")) == ["new", "older"]
    assert (result.written.stale, result.remaining) == (3, 2)
    assert [(r.position, r.value[:2]) for r in index.rejects()] == [("topic/0@5", b'{"'), ("topic/0@6", b"\xff\xfe")]
    assert (index.clear_rejects(["topic/0@5"]), index.clear_rejects(), index.status().rejects) == (1, 1, 0)


def test_a_rebuild_with_another_mapping_lets_rejects_in(make):
    index = make([put("a", "one")])
    index.upsert([{"id": "b", "body": "two"}], keep_rejects=True)
    index.rebuild(text_fields=["text", "body"])
    assert (index.retry_rejects().remaining, ids(index.search("one two"))) == (0, ["a", "b"])


def filled(index):
    stream = support.open_stream(index)
    log = [put(i, f"w{i % 7} 颱風 " + "long " * (i * 20), v=1) for i in range(30)] + [remove(3, v=5)]
    support.consume(stream, 0, log)
    index.upsert([{"id": "bad"}], keep_rejects=True)
    return Oracle().apply(log)


@pytest.mark.parametrize("shards", [None, 3])
def test_a_backup_restores_to_another_store_and_shard_count(make, opener, store, tmp_path, shards):
    source = make(version_field="v", scoring="bm25")
    filled(source)
    assert source.backup(tmp_path / "file").documents == 29
    copy = opener(store)
    assert copy.restore(tmp_path / "file", shards=shards).offsets == {"topic/0": 31}
    assert copy.settings == source.settings.model_copy(update={"shards": shards or 1})
    assert copy.search("w1 台风", 30, documents=True) == source.search("w1 台风", 30, documents=True)
    assert copy.search(sort="newest") == source.search(sort="newest")
    assert (copy.rejects(), copy.verify().ok) == (source.rejects(), True)
    assert copy.upsert([put(3, "back", v=4)]).stale == 1
    assert support.consume(copy.stream(), 31, [put("next", "x", v=1)]).added == 1


def test_replay_makes_a_backup_taken_under_writes_exact(opener, redis_url, tmp_path):
    index, rng = opener(redis_url, shards=4), random.Random(4)
    stream, log = support.open_stream(index), []

    def write(*_):
        events = [rng.choice([put(i, f"w{rng.randrange(9)}"), remove(i)]) for i in rng.sample(range(60), 30)]
        support.consume(stream, len(log), events)
        log.extend(events)

    write()
    index.backup(tmp_path / "file", on_progress=write)
    copy = opener(tmp_path / "copy")
    resume = copy.restore(tmp_path / "file", shards=1).offsets["topic/0"]
    assert resume == 30 < len(log)
    support.consume(copy.stream(), resume, log[resume:])
    assert_equals_oracle(copy, Oracle().apply(log), ["w1 w2"])


def test_a_damaged_backup_changes_nothing(make, tmp_path):
    index, file = make([put("a", "old")]), tmp_path / "file"
    index.backup(file)
    index.upsert([put("a", "new")])
    whole = file.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(0, len(whole), 997)]
    for damaged in (*flipped, whole[:-1], whole[:40], whole + b"\n", b""):
        file.write_bytes(damaged)
        with pytest.raises(errors.IndexerError, match=r"damaged|not a backup"):
            index.restore(file, replace=True)
    file.write_bytes(whole)
    with pytest.raises(errors.UsageError, match="--replace"):
        index.restore(file)
    assert index.get("a") == put("a", "new")
    index.restore(file, replace=True)
    assert index.get("a") == put("a", "old")


def keys_of(url, index):
    with redis.Redis.from_url(url) as client:
        return set(client.keys(f"indexer:{index.name}:*"))


def test_a_rebuild_under_steady_writes_and_searches_equals_the_oracle(opener, redis_url):
    operator, writer, reader = (opener(redis_url) for _ in range(3))
    oracle, rng, done, problems = Oracle(), random.Random(5), threading.Event(), []

    def write(size=20):
        events = [
            remove(i) if rng.random() < 0.2 else put(i, f"x w{rng.randrange(50)}")
            for i in rng.sample(range(6000), size)
        ]
        writer.upsert(events)
        oracle.apply(events)

    def read():
        result = reader.search("x", count=True, documents=True)
        assert result.total == result.documents > 3000

    def repeat(work):
        try:
            while not done.is_set():
                work()
        except Exception as error:
            problems.append(error)

    write(6000)
    threads = [threading.Thread(target=repeat, args=(work,)) for work in (write, read)]
    for thread in threads:
        thread.start()
    try:
        for shards in (3, 2):
            assert operator.rebuild(shards=shards).shards == shards
        assert operator.verify().problems == []
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert problems == []
    assert_equals_oracle(reader, oracle, ["w1 w7"])
    assert keys_of(redis_url, operator) == {key for s in operator.handle.current().shards for key in s.key.values()}


def test_a_rebuild_changes_the_analyzer_and_filters_for_open_handles(opener, redis_url):
    operator, reader = opener(redis_url), opener(redis_url)
    operator.upsert([put("a", "running", lang="en")])
    assert ids(reader.search("runs")) == []
    operator.rebuild(stem="english", tag_fields=["lang"])
    assert ids(reader.search("runs", filters=["lang=en"])) == ["a"]


def test_a_rebuild_that_cannot_map_a_document_changes_nothing(opener, redis_url):
    index = opener(redis_url)
    index.upsert([put("a", "x", views="many")])
    keys = keys_of(redis_url, index)
    with pytest.raises(errors.UsageError, match="Document 'a' does not fit"):
        index.rebuild(number_fields=["views"])
    assert (keys_of(redis_url, index), index.upsert([put("b", "x")]).added) == (keys, 1)


def test_writers_take_the_index_back_from_a_rebuild_that_stalls_while_switching(opener, redis_url, monkeypatch):
    operator, writer = opener(redis_url), opener(redis_url)
    writer.upsert([put("a", "x")])
    monkeypatch.setattr("indexer.admin.rebuild.SEAL_LEASE_MS", 300)
    switch = operator.handle.catalog.switch
    monkeypatch.setattr(
        operator.handle.catalog, "switch", lambda *pair: writer.upsert([put("b", "x")]) and switch(*pair)
    )
    with pytest.raises(errors.IndexerError, match="run it again"):
        operator.rebuild(shards=2)
    assert (ids(operator.search("x")), operator.settings.shards) == (["a", "b"], 1)


def test_drop_removes_every_key_and_other_handles_notice(opener, redis_url):
    index, other = opener(redis_url, shards=2), opener(redis_url)
    index.upsert([Event(put("a", "x"))])
    assert index.name in Index.names(redis_url) and other.search("x").hits
    index.drop()
    assert keys_of(redis_url, index) == set() and index.name not in Index.names(redis_url)
    with pytest.raises(errors.IndexNotFoundError):
        other.search("x")


@pytest.mark.parametrize("keep_rejects", [False, True])
def test_a_writer_opened_before_a_rebuild_maps_with_the_new_settings(opener, redis_url, keep_rejects):
    operator, writer = opener(redis_url), opener(redis_url)
    writer.upsert([put("a", "x")])
    operator.rebuild(text_fields=["text", "body"])
    result = writer.upsert([{"id": "b", "body": "x"}, put("c", "x")], keep_rejects=keep_rejects)
    assert (result.added, result.events, ids(operator.search("x"))) == (2, 2, ["a", "b", "c"])
