"""What must hold during a run and after it."""

import math
import threading
import time
import traceback

from indexer import Index
from indexer.errors import UnavailableError
from indexer.store.manifest import Entry
from tests.chaos.workload import EVERYWHERE, HALVES


class Reader(threading.Thread):
    """Searches throughout. An outage may refuse it, but any answer must be of whole commits."""

    def __init__(self, url, name):
        super().__init__(daemon=True)
        self._index, self._done = Index.open(url, name), threading.Event()
        self.answers, self.problems = 0, []

    def run(self):
        with self._index:
            while not self._done.wait(0.03):
                try:
                    self._read()
                    self.answers += 1
                except UnavailableError:
                    pass
                except Exception:
                    self.problems.append(f"The reader failed: {traceback.format_exc()}")

    def finish(self):
        self._done.set()
        self.join()

    def _read(self):
        stats = self._index.stats([EVERYWHERE, *HALVES])
        assert stats.documents == stats.terms[EVERYWHERE].df == sum(stats.terms[half].df for half in HALVES), stats
        whole, *halves = self._index.search_many([EVERYWHERE, *HALVES], 20, count=True)
        totals = [result.total for result in (whole, *halves)]
        assert whole.documents == totals[0] == totals[1] + totals[2], (whole.documents, totals)
        assert len({hit.id for hit in whole.hits}) == min(20, whole.documents), whole.hits


def differences(index, workload):
    oracle, stats = workload.oracle, index.stats()
    if (stats.documents, stats.tokens) != (len(oracle.documents), oracle.tokens):
        yield f"N and length are {stats.documents}, {stats.tokens}; expected {len(oracle.documents)}, {oracle.tokens}."
    stored = [document and document["text"] for document in index.get_many(oracle.documents)]
    if wrong := [i for (i, d), text in zip(oracle.documents.items(), stored, strict=True) if [text] != d.texts]:
        yield f"{len(wrong)} documents differ from the oracle's, such as {wrong[:5]}."
    frequencies = {}
    for shard in index.handle.current().shards:
        for term, df in _whole(shard, "df").items():
            frequencies[term.decode()] = frequencies.get(term.decode(), 0) + int(df)
    if wrong := frequencies.items() ^ oracle.frequencies().items():
        yield f"{len(wrong)} df values differ from the oracle's, such as {sorted(wrong)[:5]}."
    for query, scoring in zip(workload.queries(12), ["tfidf", "bm25"] * 6, strict=True):
        hits, expected = index.search(query, plain=True, scoring=scoring).hits, oracle.rank(query, scoring)
        scores = dict(expected)
        if len(hits) != len(expected[:10]) or not all(
            math.isclose(hit.score, score, abs_tol=1e-9) and math.isclose(scores.get(hit.id, -1), score, abs_tol=1e-9)
            for hit, (_, score) in zip(hits, expected, strict=False)
        ):
            yield f"The search for {query!r} differs from the oracle's."
    if sorted(reject.value for reject in index.rejects()) != sorted(workload.bad_values):
        yield "The rejects are not exactly the bad records."
    yield from index.verify().problems


def orphans(index, masters, lease_s):
    """Bytes that nothing names, once a dead merge's lease has run out and a writer has been by."""
    shards = index.handle.current().shards
    if any(_whole(shard, "claims") for shard in shards):
        time.sleep(lease_s)
    index.tidy()
    for shard in shards:
        entries = [Entry.parse(*pair) for pair in _whole(shard, "manifest").items()]
        named = {field for e in entries for field in [*e.chunk_fields, *[e.kills_field] * bool(e.summary.kills)]}
        if strays := (_whole(shard, "blobs").keys() ^ named) | _whole(shard, "claims").keys():
            yield f"Orphaned or missing in {shard.key['blobs'].decode()}: {sorted(strays)[:5]}."
    keys = {"indexer:catalog", *(key.decode() for shard in shards for key in shard.key.values())}
    if strays := {key for master in masters for key in master.call("KEYS", "*")} - keys:
        yield f"Orphaned keys: {sorted(strays)[:5]}."


def _whole(shard, key):
    return {field: value for page in shard.scan(key) for field, value in page.items()}
