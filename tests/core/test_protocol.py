"""One test for each rule of the commit, merge and read protocol, on real Redis."""

import os
import random
import threading
import time

import pytest

from indexer import Index, errors
from indexer.store.positions import Position
from indexer.store.records import Reject
from tests.core import support
from tests.core.support import PARTITION, Checkpoint, after, assert_equals_oracle, before, ids, intercept, put, remove
from tests.oracle import Oracle


@pytest.fixture(autouse=True)
def _no_background_work(monkeypatch):
    support.without_background_work(monkeypatch)


@pytest.fixture
def pair(opener, redis_url):
    return opener(redis_url), opener(redis_url)


def expect(index, *documents):
    assert_equals_oracle(index, Oracle().apply(documents), ["one two three four"])


def chunk_count(index):
    return index.handle.current().shards[0].sizes().fields["blobs"]


def die(*_):
    raise errors.UnavailableError("the connection broke")


def test_a_sequence_number_reused_after_a_rollback_is_not_mistaken_for_the_old_record(pair, client):
    ours, theirs = pair
    ours.upsert([put("z", "four")])
    checkpoint = Checkpoint(client, ours)
    ours.upsert([put("a", "one")])
    before(ours, "commit", lambda: (checkpoint.restore(), theirs.upsert([put("a", "two")])))
    ours.upsert([put("a", "three")])
    expect(ours, put("z", "four"), put("a", "three"))


def test_a_commit_sent_twice_applies_once_even_after_another_writer_undid_it(pair):
    ours, theirs = pair
    ours.upsert([put("z", "four")])
    intercept(ours, "commit", lambda send: (send(), theirs.delete(["a"]), send())[2])
    assert ours.upsert([put("a", "one")]).added == 1
    expect(ours, put("z", "four"))


def test_a_swap_sent_twice_succeeds_and_keeps_its_output(pair):
    index, _ = pair
    index.upsert([put("a", "one")]), index.upsert([put("b", "two")])
    replies = []
    intercept(index, "swap", lambda send: replies.extend([send(), send()]) or replies[-1])
    support.merge(index)
    assert (replies, index.status().segments) == ([1, 1], 1)
    expect(index, put("a", "one"), put("b", "two"))


@pytest.mark.parametrize("script", ["claim", "upload", "swap"])
def test_a_merge_is_refused_when_a_delete_that_it_applied_is_rolled_back(pair, client, script):
    index, _ = pair
    index.upsert([put("a", "one"), put("b", "two")]), index.upsert([put("c", "three")])
    checkpoint = Checkpoint(client, index)
    index.delete(["a"])
    before(index, script, checkpoint.restore)
    support.merge(index, 0, 2)
    assert (index.status().segments, chunk_count(index)) == (2, 2)
    expect(index, put("a", "one"), put("b", "two"), put("c", "three"))


def test_a_merge_that_leaves_nothing_is_refused_when_its_deletes_are_rolled_back(pair, client):
    index, _ = pair
    index.upsert([put("a", "one")])
    checkpoint = Checkpoint(client, index)
    index.delete(["a"])
    before(index, "swap", checkpoint.restore)
    support.merge(index, 0, 1)
    expect(index, put("a", "one"))


def test_a_merge_is_refused_when_a_chunk_is_missing(pair, client):
    index, _ = pair
    index.upsert([put("a", "one")]), index.upsert([put("b", "two")])
    key = index.handle.current().shards[0].key["blobs"]
    inputs = set(client.hkeys(key))
    before(index, "swap", lambda: client.hdel(key, *set(client.hkeys(key)) - inputs))
    support.merge(index)
    assert index.status().segments == 2
    expect(index, put("a", "one"), put("b", "two"))


def test_two_merges_of_the_same_segments_do_not_double_them(pair, monkeypatch):
    ours, theirs = pair
    ours.upsert([put("a", "one")]), theirs.upsert([put("b", "two")])
    monkeypatch.setattr("indexer.write.merger.LEASE_MS", 0)
    before(ours, "swap", lambda: support.merge(theirs))
    support.merge(ours)
    assert (ours.status().segments, chunk_count(ours)) == (1, 1)
    expect(ours, put("a", "one"), put("b", "two"))


def test_a_delete_during_a_merge_survives_the_swap(pair):
    ours, theirs = pair
    ours.upsert([put("a", "one"), put("c", "three")]), ours.upsert([put("b", "two")])
    before(ours, "swap", lambda: theirs.delete(["a"]))
    support.merge(ours)
    expect(ours, put("b", "two"), put("c", "three"))


def test_what_a_dead_merge_uploaded_is_cleared_after_its_lease(pair, monkeypatch):
    ours, theirs = pair
    ours.upsert([put("a", "one")]), theirs.upsert([put("b", "two")])
    monkeypatch.setattr("indexer.write.merger.LEASE_MS", 0)
    after(ours, "upload", lambda: (intercept(ours, "release", die), die()))
    with pytest.raises(errors.UnavailableError):
        support.merge(ours)
    assert chunk_count(ours) == 3
    theirs.tidy()
    assert chunk_count(ours) == 2


def test_a_reader_forgets_deletions_that_were_rolled_back(pair, client):
    reader, writer = pair
    writer.upsert([put("a", "one"), put("b", "one")])
    checkpoint = Checkpoint(client, writer)
    writer.delete(["a"])
    assert ids(reader.search("one")) == ["b"]
    checkpoint.restore()
    writer.delete(["b"])  # the same number of commits, and the same N
    assert ids(reader.search("one")) == ["a"]


def test_a_segment_that_vanishes_under_a_reader_restarts_the_query(pair):
    reader, writer = pair
    writer.upsert([put("a", "one")]), writer.upsert([put("b", "one")])
    reader.stats()
    after(reader, "read", lambda: support.merge(writer))
    assert ids(reader.search("one")) == ["a", "b"]


def test_a_plain_query_is_one_round_trip_and_writes_nothing(pair, client):
    index, _ = pair
    index.upsert([put("a", "one")])
    index.search("one")
    link, calls = index.handle.link, []
    start, link._start = link._start, lambda *arguments: calls.append(arguments[2]) or start(*arguments)
    index.search("one two")
    index.upsert([put("b", "two")])
    del calls[1:]
    assert ids(index.search("two")) == ["b"]
    assert [(script.name, script.writes) for script in calls] == [("read", False)] * 2


def test_a_waiting_request_shares_only_a_round_trip_that_began_after_it(pair):
    reader, writer = pair
    writer.upsert([put("a", "one")])
    early, arrivals = time.perf_counter(), []
    after(reader, "read", lambda: (writer.upsert([put("b", "one")]), arrivals.append(time.perf_counter())))
    reader.search("one")
    assert ids(reader.search("one", began_at=early)) == ["a"]
    assert ids(reader.search("one", began_at=arrivals[0])) == ["a", "b"]
    writer.delete(["a"])
    assert ids(reader.search("one", began_at=early, offsets=True)) == ["b"]


def test_a_ranking_made_ahead_of_the_reply_is_dropped_when_the_counters_moved(pair, client):
    reader, writer = pair
    writer.upsert([put("a", "one"), put("b", "two")])
    reader.search("one"), reader.search("one")
    before(reader, "read", lambda: writer.upsert([put("b", "one two")]))
    hits = reader.search("one", explain=True).hits
    stored = int(client.hget(reader.handle.current().shards[0].key["df"], "one"))
    assert [(hit.id, hit.score, hit.explain[0].df) for hit in hits] == [("a", 0, stored), ("b", 0, stored)]


def test_a_refused_query_leaves_its_connection_in_use(pair, client):
    index, _ = pair
    index.upsert([put("a", "one")])
    index.close()
    index.search("one")
    opened = []
    topology = index.handle.link._topology
    open_connection, topology.open = topology.open, lambda address: opened.append(address) or open_connection(address)
    with pytest.raises(errors.UsageError):
        index.search("one", filters=["colour=red"])
    assert (ids(index.search("one")), opened) == (["a"], [])


@pytest.mark.parametrize("replayed_in", [1, 2, 40])
def test_a_crash_between_two_shards_loses_and_doubles_nothing(opener, redis_url, replayed_in):
    index = opener(redis_url, shards=3)
    log = [put(f"d{i % 15}", ["one", "two", "three"][i % 3] + " four" * (i // 15)) for i in range(40)]
    stream = support.open_stream(index)
    after(index, "commit", lambda: intercept(index, "commit", die))
    with pytest.raises(errors.UnavailableError):
        support.consume(stream, 0, log[:30])
    assert [shard.positions()[PARTITION].next_offset for shard in stream.generation.shards] == [30, 0, 0]
    assert stream.positions() == {PARTITION: Position(0)}
    step = len(log) // replayed_in
    results = [support.consume(stream, start, log[start : start + step]) for start in range(0, len(log), step)]
    assert 10 <= sum(result.events for result in results) < len(log)
    assert [shard.positions()[PARTITION].next_offset for shard in stream.generation.shards] == [40] * 3
    expect(index, *log)


@pytest.mark.parametrize("later", [put("a", "two"), remove("a")])
def test_a_batch_is_refused_when_another_consumer_moved_the_offset(pair, later):
    frozen, successor = map(support.open_stream, pair)
    before(pair[0], "commit", lambda: support.consume(successor, 0, [put("a", "one"), later]))
    with pytest.raises(errors.StaleOffsetsError):
        support.consume(frozen, 0, [put("a", "one")])
    expect(pair[0], later)


def test_a_batch_is_refused_when_the_offset_went_back(pair, client):
    index, _ = pair
    stream = support.open_stream(index)
    checkpoint = Checkpoint(client, index)
    support.consume(stream, 0, [put("a", "one")])
    checkpoint.restore()
    with pytest.raises(errors.StaleOffsetsError):
        support.consume(stream, 1, [put("b", "two")])
    assert stream.positions() == {PARTITION: Position(0)}


def test_a_batch_built_for_a_dropped_index_does_not_land_in_its_successor(pair):
    ours, theirs = pair
    stream = support.open_stream(ours)
    before(ours, "commit", lambda: (theirs.drop(), theirs.upsert([put("b", "two")])))
    with pytest.raises(errors.IndexNotFoundError):
        support.consume(stream, 0, [put("a", "one")])
    expect(theirs, put("b", "two"))


def test_a_refused_commit_changes_nothing(pair, client, monkeypatch):
    index, _ = pair
    monkeypatch.setattr("indexer.limits.REJECTS", 2)
    index.upsert([put("a", "one"), Reject("p1", "bad", b"1"), Reject("p2", "bad", b"2")])
    keys = index.handle.current().shards[0].key.values()
    state = [client.hgetall(key) for key in keys]
    with pytest.raises(errors.RejectsFullError, match="rejects list"):
        index.upsert([put("b", "two"), Reject("p3", "bad", b"3")])
    assert [client.hgetall(key) for key in keys] == state


def test_a_delete_subtracts_what_was_added_when_the_stemmer_has_changed(opener, redis_url, monkeypatch):
    index = opener(redis_url, stem="english")
    index.upsert([put("a", "running dogs"), put("b", "running"), put("c", "dog")])
    monkeypatch.setattr(index.handle.current().analyzer, "_stems", lambda terms: terms)
    index.delete(["a", "c"])
    assert support.stored_frequencies(index) == {"run": 1}
    assert index.stats().tokens == 1


@pytest.mark.parametrize("key", ["meta", "df", "manifest", "blobs", "docs"])
def test_an_evicted_key_is_never_served_as_an_empty_index(pair, client, key):
    index, fresh = pair
    index.upsert([put("a", "one")])
    client.delete(index.handle.current().shards[0].key[key])
    for call in (lambda: fresh.search("one", documents=True), lambda: index.upsert([put("b", "two")])):
        with pytest.raises(errors.DamagedIndexError, match="evicted"):
            call()


def test_another_format_version_is_refused_on_open(pair, client):
    index, fresh = pair
    index.upsert([put("a", "one")])
    entry = client.hget("indexer:catalog", index.name)
    client.hset("indexer:catalog", index.name, entry.replace(b'"format":1', b'"format":2'))
    with pytest.raises(errors.FormatVersionError, match="format 2"):
        fresh.search("one")
    client.hset("indexer:catalog", index.name, entry)


def test_threads_share_an_index_and_never_see_half_a_commit(opener, store, monkeypatch):
    monkeypatch.undo()
    index, problems = opener(store), []
    index.upsert([put(f"{side}{i}", "pair") for side in "ab" for i in range(5)])

    def work(seed):
        rng = random.Random(seed)
        try:
            for _ in range(40):
                i, text = rng.randrange(5), rng.choice(["pair", "other", None])
                index.upsert([put(f"{side}{i}", text) if text else remove(f"{side}{i}") for side in "ab"])
                found = ids(index.search("pair", 20))
                assert {i[1:] for i in found if i[0] == "a"} == {i[1:] for i in found if i[0] == "b"}
        except Exception as error:
            problems.append(error)

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert problems == []
    assert index.verify().ok


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_writes_as_a_writer_of_its_own(redis_url):
    with Index.open(redis_url, support.new_name()) as index:
        index.upsert([put("a", "one")])
        if (child := os.fork()) == 0:
            try:
                index.upsert([put("b", "two")])
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        index.upsert([put("c", "three")])
        expect(index, put("a", "one"), put("b", "two"), put("c", "three"))
