"""Ways to look inside an index and to come between it and its store."""

import uuid

import pytest

from indexer import Event, Index
from indexer.store.positions import Partition, Position
from indexer.write.batch import Span

PARTITION = Partition("cluster", "topic", 0)


def new_name():
    return f"t{uuid.uuid4().hex[:12]}"


def put(doc_id, text, **fields):
    return {"id": doc_id, "text": text, **fields}


def remove(doc_id, **fields):
    return {"id": doc_id, "op": "delete", **fields}


def ids(result):
    return [hit.id for hit in result.hits]


def scored(result):
    return [(hit.id, hit.score) for hit in result.hits]


def stored_frequencies(index):
    """The df hashes as a client in any language would read them."""
    total = {}
    for shard in index.handle.reload().shards:
        for term, df in {term: df for page in shard.scan("df") for term, df in page.items()}.items():
            total[term.decode()] = total.get(term.decode(), 0) + int(df)
    return total


def assert_equals_oracle(index, oracle, queries=()):
    stats = index.stats()
    assert (stats.documents, stats.tokens) == (len(oracle.documents), oracle.tokens)
    assert stored_frequencies(index) == oracle.frequencies()
    for query in queries:
        assert scored(index.search(query, 50, plain=True)) == oracle.rank(query)[:50]
    assert index.verify().problems == []


def without_background_work(monkeypatch=None):
    """Merges then happen only when a test asks for one."""
    patch = monkeypatch or pytest.MonkeyPatch()
    patch.setattr("indexer.write.upkeep.Upkeep.wake", lambda _self: None)
    return patch


def merge(index, start=0, stop=None):
    """Merge each shard's segments from `start` to `stop`."""
    for merger in index.handle.current().upkeep.mergers:
        merger.step(lambda segments: range(len(segments))[start:stop] or None)


def stream_batch(stream, start, events):
    batch = stream.batch()
    for offset, event in enumerate(events, start):
        batch.add(Event(event), (PARTITION.source(""), offset))
    batch.spans[PARTITION] = Span(start, start + len(events), "")
    return batch


def open_stream(index):
    stream = index.stream()
    stream.start({PARTITION: Position(0)})
    return stream


def consume(stream, start, events):
    stream.submit(stream_batch(stream, start, events))
    return stream.flush()


def intercept(index: Index, script, action, times=1):
    """The next calls of a script become `action(send)`, where `send()` makes the call and returns its reply."""
    link, run, left = index.handle.link, index.handle.link.run, [times]

    def intercepted(called, *arguments):
        if called.name != script or not left[0]:
            return run(called, *arguments)
        left[0] -= 1
        reply = action(lambda: run(called, *arguments)())
        return lambda: reply

    link.run = intercepted
    link.prepare = lambda *call: lambda: link.run(*call)
    if mirror := vars(index.handle._generation or link).get("mirror"):
        mirror._question = None, None


def before(index, script, work, times=1):
    intercept(index, script, lambda send: (work(), send())[1], times)


def after(index, script, work, times=1):
    intercept(index, script, lambda send: (send(), work())[0], times)


class Checkpoint:
    """The index's keys as they are now, to go back to as Redis does after a crash or a failover."""

    def __init__(self, client, index):
        self._client = client
        self._saved = {
            key: client.hgetall(key) for shard in index.handle.current().shards for key in shard.key.values()
        }

    def restore(self):
        for key, fields in self._saved.items():
            self._client.delete(key)
            self._client.hset(key, mapping=fields)
