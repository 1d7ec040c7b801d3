"""While a merge's output loads in the background, a reader answers from the segments that it replaced."""

import copy
import random
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest

from indexer import Index
from indexer.mirror.loader import Loader
from tests.core import support
from tests.core.support import Checkpoint, ids, put, remove, scored
from tests.oracle import Oracle


@pytest.fixture(autouse=True)
def _every_segment_is_large(monkeypatch):
    support.without_background_work(monkeypatch)
    monkeypatch.setattr("indexer.mirror.loader.LARGE_FROM_ENTRIES", 0)


@pytest.fixture
def loads(monkeypatch):
    """Background loads wait in this list until a test calls them."""
    waiting = []

    def submit(_executor, work, *arguments):
        def run():
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*arguments))
                except Exception as error:
                    future.set_exception(error)

        future = Future()
        waiting.append(run)
        return future

    monkeypatch.setattr("indexer.mirror.loader.ThreadPoolExecutor.submit", submit)
    return waiting


@pytest.fixture
def pair(opener, redis_url):
    """A reader that has seen three segments, and a writer."""
    reader, writer = opener(redis_url), opener(redis_url)
    for batch in ([put("a", "one"), put("b", "one")], [put("c", "one")], [put("z", "two")]):
        writer.upsert(batch)
    reader.search("one")
    return reader, writer


def held(reader):
    return len(reader.handle.current().mirror.state.view.parts)


def test_a_search_does_not_wait_for_a_merged_segment(pair, monkeypatch):
    reader, writer = pair
    load, released = Loader._load, threading.Event()
    monkeypatch.setattr(Loader, "_load", lambda *arguments: released.wait(30) and load(*arguments))
    support.merge(writer, 0, 2)
    writer.delete(["b"])
    assert (ids(reader.search("one")), held(reader)) == (["a", "c"], 3)
    released.set()
    reader.handle.current().mirror.close(wait=True)
    writer.delete(["a"])
    assert (ids(reader.search("one")), held(reader)) == (["c"], 2)


def test_closing_ends_the_background_thread(pair, redis_url):
    others = set(threading.enumerate())
    with Index.open(redis_url, pair[0].name) as fresh:
        assert ids(fresh.search("one")) == ["a", "b", "c"]
        assert set(threading.enumerate()) - others
    assert not set(threading.enumerate()) - others


def test_a_search_works_after_the_main_thread_has_ended(pair, redis_url):
    script = f"""
import atexit, indexer.mirror.loader
indexer.mirror.loader.LARGE_FROM_ENTRIES = 0
atexit.register(lambda: print(len(indexer.Index.open({redis_url!r}, {pair[0].name!r}).search("one").hits)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "3\n"


def test_nothing_stands_in_when_the_merge_dropped_a_deletion_that_the_reader_missed(pair, loads):
    reader, writer = pair
    writer.delete(["a"])
    support.merge(writer, 0, 2), support.merge(writer, 2, 3)
    assert (ids(reader.search("one")), held(reader)) == (["b", "c"], 2)


def test_nothing_stands_in_after_a_rollback_that_leaves_the_count_as_it_was(pair, loads, client):
    reader, writer = pair
    checkpoint = Checkpoint(client, writer)
    writer.delete(["a"])
    support.merge(writer, 0, 2), support.merge(writer, 2, 3)
    assert ids(reader.search("one")) == ["b", "c"]
    checkpoint.restore()
    writer.delete(["b"])
    support.merge(writer, 0, 2), support.merge(writer, 2, 3)
    assert ids(reader.search("one")) == ["a", "c"]


def test_random_histories_with_merges_and_rollbacks(opener, redis_url, client, loads):
    stood_in = 0
    for seed in range(12):
        rng, name = random.Random(seed), support.new_name()
        reader, writer = opener(redis_url, name=name), opener(redis_url, name=name)
        writer.upsert([put("0", "one")])
        oracle = Oracle().apply([put("0", "one")])
        saved = Checkpoint(client, writer), copy.deepcopy(oracle)
        for _ in range(150):
            action, doc_id, start = rng.random(), str(rng.randrange(12)), rng.randrange(4)
            if action < 0.35:
                events = [put(doc_id, rng.choice(["one", "two", "one two"])) if action < 0.25 else remove(doc_id)]
                writer.upsert(events), oracle.apply(events)
            elif action < 0.58:
                support.merge(writer, start, start + rng.randint(1, 3))
            elif action < 0.63:
                saved = Checkpoint(client, writer), copy.deepcopy(oracle)
            elif action < 0.68:
                saved[0].restore()
                oracle = copy.deepcopy(saved[1])
            elif action < 0.72:
                while loads:
                    loads.pop()()
            else:
                assert scored(reader.search("one two", 20)) == oracle.rank("one two"), seed
                stored = writer.handle.current().shards[0].sizes().entries
                stood_in += any(part.entry not in stored for part in reader.handle.current().mirror.state.view.parts)
    assert stood_in > 20
