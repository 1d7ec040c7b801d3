"""Everything else that users call, on a small index and on the full corpus."""

import csv
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks import queries, similar_recall
from benchmarks.corpus import Document
from benchmarks.engines import load
from benchmarks.engines.ours import Ours
from benchmarks.lab import US, Lab, longest_call_ms, run
from benchmarks.measure import mean_us, seconds
from deploy.servers import RedisServer
from deploy.servers.process import HOST
from indexer import Index

_START_MS = 1_798_848_000_000
_SPAN_MS = 24 * 3_600_000


def _each_ms(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    return mean_us({US: call}, inputs)[US] / 1000


def _once_each_ms(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    return seconds(lambda: [call(each) for each in inputs]) / len(inputs) * 1000


def one_shot_s(lab: Lab, url: str, warm: bool) -> float:
    """The best of three. Without `warm`, this machine has no segment cached."""

    def once() -> float:
        if not warm:
            shutil.rmtree(lab.folder / "cache", ignore_errors=True)
        return seconds(partial(run, url, "search", "kernel memory barrier", "--json"))

    return min(once() for _ in range(3))


def _toolkit(lab: Lab, size: str, index: Index, documents: list[Document], full: bool) -> None:
    sample = random.Random(4).sample(documents, 200)
    words = [word for word in queries.drawn(documents, 1) if len(word) > 3]
    misspelled = [word[:2] + "q" + word[2:] for word in words]
    timed = [
        ("`keywords` of a passage", lambda d: index.keywords(text=d["text"]), sample, 1),
        ("`suggest`, 1 to 4 letters", index.suggest, [word[: 1 + i % 4] for i, word in enumerate(words)], 2),
        ("`suggest`, a misspelled word", index.suggest, misspelled, 2),
        ("`similar`", lambda d: index.similar(d["id"]), sample, 10),
        ("`trending`, 15 minutes of 24 hours", partial(index.trending, "15m"), [_START_MS + _SPAN_MS], 200),
        ("`trending`, 2 hours of 24", partial(index.trending, "2h"), [_START_MS + _SPAN_MS], 200),
        ("`get`", lambda d: index.get(d["id"]), sample, None),
        ("Search with documents and snippets", partial(index.search, documents=True, highlight=True), words, None),
    ]
    for label, call, inputs, floor in timed:
        lab.record(f"{label}, {size}", "ms", _each_ms(call, inputs), floor if full else None)


def _bulk(lab: Lab, size: str, index: Index, url: str, documents: list[Document]) -> None:
    file = lab.folder / "scratch"
    for label, work in [
        ("`export`", partial(index.export, file.with_suffix(".npz"))),
        ("`verify`", index.verify),
        ("`backup`", partial(index.backup, file)),
        ("`restore`", partial(index.restore, file, replace=True)),
        ("`rebuild`", index.rebuild),
    ]:
        lab.record(f"{label}, {size}", "s", seconds(work))
    with file.with_suffix(".csv").open("w", newline="", encoding="utf-8") as output:
        csv.writer(output).writerows([("id", "text"), *((d["id"], d["text"]) for d in documents)])
    index.drop()
    lab.record(f"`indexer ingest` of CSV, {size}", "s", seconds(partial(run, url, "ingest", file.with_suffix(".csv"))))


def _single_writes(lab: Lab, size: str, index: Index, documents: list[Document]) -> None:
    extra = [{**document, "id": f"extra{i}"} for i, document in enumerate(documents[:1_000])]
    lab.record(f"One upsert at a time, {size}", "ms", _once_each_ms(lambda d: index.upsert([d]), extra))
    lab.record(f"One delete at a time, {size}", "ms", _once_each_ms(lambda d: index.delete([d["id"]]), extra))


def _after_a_merge(lab: Lab, ours: Ours, documents: list[Document]) -> None:
    """The worst case: a merge that replaces a segment of the greatest size."""
    ours.search("kernel")
    gone = [document["id"] for document in documents[:20_000]]
    lab.record("Bulk deletes", "documents/s", len(gone) / seconds(partial(ours.index.delete, gone)))
    ours.finish()
    lab.record("First search after a large merge", "ms", seconds(partial(ours.search, "kernel")) * 1000)


def _stalls(lab: Lab, index: Index, server: RedisServer) -> None:
    """How long Redis answers no one while a generation is replaced, and while a cluster moves a shard."""
    longest_call_ms(server)
    index.rebuild()
    lab.record("Longest Redis call during a rebuild and its drop", "ms", longest_call_ms(server))
    with RedisServer() as other:
        key = index.handle.current().shards[0].key["docs"].decode()
        move = partial(server.call, "MIGRATE", HOST, other.port, key, 0, 60_000, "COPY")
        lab.record("Migrating the passages' `docs` hash", "s", seconds(move))


def _compile_s(lab: Lab) -> float:
    code = "from indexer.native.jit import load_kernels; load_kernels()"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(lab.folder / lab.name())}
    return seconds(partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True))


def operations(lab: Lab) -> None:
    for documents, full in ((lab.passages[:5_000], False), (lab.passages, True)):
        size, step = f"{len(documents):,} passages", _SPAN_MS / len(documents)
        with lab.ours(time_field="at") as (ours, server):
            load(ours, [{**document, "at": _START_MS + int(i * step)} for i, document in enumerate(documents, 1)])
            _toolkit(lab, size, ours.index, documents, full)
            limits = (1.5, 0.7) if full else ()
            lab.record(f"One-shot `indexer search`, {size}", "s", one_shot_s(lab, server.url, warm=True), *limits)
            if full:
                lab.record("The same with no segment cached", "s", one_shot_s(lab, server.url, warm=False))
                lab.record("Recall at 10 of `similar`", "%", 100 * similar_recall.similar_recall(ours.index).recall)
                _after_a_merge(lab, ours, documents)
                load(ours, documents[:20_000])
                _stalls(lab, ours.index, server)
            _single_writes(lab, size, ours.index, documents)
            _bulk(lab, size, ours.index, server.url, documents)
        embedded = Ours(str(lab.folder / lab.name()), "bench")
        with embedded.index:
            lab.record(
                f"Embedded store: upsert, {size}",
                "documents/s",
                len(documents) / seconds(partial(load, embedded, documents)),
            )
            lab.record(
                f"Embedded store: search `three`, {size}", "ms", _each_ms(embedded.search, queries.drawn(documents, 3))
            )
            _single_writes(lab, f"embedded, {size}", embedded.index, documents)
    lab.record("Compiling every kernel of the index", "s", _compile_s(lab), 20)
    lab.record("`indexer --help`", "s", min(seconds(partial(run, "", "--help")) for _ in range(3)), 0.3)
