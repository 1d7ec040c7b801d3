"""Writing and searching from Python, beside Tantivy, bm25s and OpenSearch."""

import gc
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import redis

from benchmarks import corpus, queries
from benchmarks.corpus import Document
from benchmarks.engines import load
from benchmarks.engines.bm25s import Bm25s
from benchmarks.engines.opensearch import OpenSearch
from benchmarks.engines.ours import Ours
from benchmarks.engines.tantivy import Tantivy
from benchmarks.exhaustive import Exhaustive
from benchmarks.lab import US, Lab, longest_call_ms
from benchmarks.measure import mean_us, seconds
from deploy.servers import RedisServer

_CHANGES = 200_000
_BUCKETS = 10_000


class _Engines(NamedTuple):
    ours: Ours
    server: RedisServer
    tantivy: Tantivy
    opensearch: OpenSearch


def _write(lab: Lab, engines: _Engines, events: list[Document]) -> dict[str, float]:
    """Events a second for each, merges included."""
    times = {
        US: seconds(partial(load, engines.ours, events)),
        "Tantivy": seconds(partial(load, engines.tantivy, events)),
    }
    with lab.opensearch.awake():
        times["OpenSearch"] = seconds(partial(load, engines.opensearch, events))
    return {name: len(events) / elapsed for name, elapsed in times.items()}


def _best(rates: list[dict[str, float]]) -> dict[str, float]:
    return {engine: max(each[engine] for each in rates) for engine in rates[0]}


@contextmanager
def _loaded(lab: Lab, name: str, documents: list[Document], chinese: bool = False) -> Iterator[_Engines]:
    """Load fresh engines twice, record each one's better rate, and yield the second set."""
    rates, in_one_call = list[dict[str, float]](), list[float]()
    for last in (False, True):
        with lab.ours() as (ours, _):
            in_one_call.append(len(documents) / (seconds(partial(ours.write, documents)) + seconds(ours.finish)))
        with lab.opensearch.awake():
            opensearch = OpenSearch(lab.opensearch.port, lab.name(), chinese)
        with lab.ours() as (ours, server):
            engines = _Engines(ours, server, lab.tantivy(chinese), opensearch)
            rates.append(_write(lab, engines, documents))
            if last:
                best = _best(rates)
                lab.record(f"Upsert {name} in one call", "documents/s", {**best, US: max(in_one_call)}, 1.2, 2)
                lab.record(f"Upsert {name}, 5,000 a call", "documents/s", best, 1.2, 2)
                lab.record(f"Longest Redis call while upserting {name}", "ms", longest_call_ms(server))
                yield engines
        with lab.opensearch.awake():
            opensearch.drop()


def _search(
    lab: Lab,
    name: str,
    engines: tuple[Ours, Tantivy],
    documents: list[Document],
    sets: dict[str, list[str]],
    variants: Sequence[tuple[str, int, float | None, float | None]] = (("tfidf", 10, 1, 2), ("bm25", 10, 1, 2)),
) -> None:
    """`variants` are scoring, k, floor and target."""
    (ours, tantivy), bm25s, exhaustive = engines, Bm25s(), Exhaustive(engines[0].index, documents)
    load(bm25s, documents)
    gc.freeze()  # or each collection would scan the other engines' objects
    for scoring, k, floor, target in variants:
        for kind, texts in sets.items():
            calls = {
                US: partial(ours.search, k=k, scoring=scoring, plain=kind == "questions"),
                "Tantivy": partial(tantivy.search, k=k),
                "bm25s": partial(bm25s.search, k=k),
            }
            label = f"Search {name}, `{kind}`, `{scoring}`" + (f", k = {k}" if k != 10 else "")
            lab.record(label, "µs", mean_us(calls, texts), floor, target)
            exhaustive.check(texts, scoring, k)


def _corpus(lab: Lab, name: str, documents: list[Document], sets: dict[str, list[str]], chinese: bool = False) -> None:
    with _loaded(lab, name, documents, chinese) as engines:
        _search(lab, name, (engines.ours, engines.tantivy), documents, sets)
        kind, texts = next(iter(sets.items()))
        _without_waiting(lab, f"{name}, `{kind}`", engines, texts)
        starts = [text[: 1 + i % 2] for i, text in enumerate(texts[:100])]
        lab.record(
            f"`suggest` on {name}, 1 or 2 characters",
            "ms",
            mean_us({US: engines.ours.index.suggest}, starts)[US] / 1000,
        )


def _without_waiting(lab: Lab, name: str, engines: _Engines, texts: list[str]) -> None:
    """Where a search's time goes: the round trip with no search, and searches that share one round trip."""
    with redis.Redis.from_url(engines.server.url) as client:
        lab.record("A bare redis-py PING, for comparison", "µs", mean_us({US: lambda _: client.ping()}, texts)[US])
    together = mean_us({US: engines.ours.index.search_many}, [texts])[US] / len(texts)
    lab.record(f"Search {name}, each of one `search_many`", "µs", together)


def passages(lab: Lab) -> None:
    documents = lab.passages
    with _loaded(lab, "passages", documents) as engines:
        ours, server, tantivy, _ = engines
        megabytes, pair = int(server.info("memory")["used_memory"]) / 1e6, {US: ours.search, "Tantivy": tantivy.search}
        lab.record("Redis memory, text and positions included", "MB", megabytes, 200, 140)
        lab.record("Tantivy's files, for comparison", "MB", tantivy.size_bytes() / 1e6)
        variants = (("tfidf", 10, 1.5, 3), ("bm25", 10, 1, 2), ("tfidf", 100, 1, 2))
        _search(lab, "passages", (ours, tantivy), documents, queries.english(documents), variants)
        unusual = {
            "200 words": queries.drawn(documents, 200, 20),
            "2,000 words": queries.drawn(documents, 2_000, 2),
            "commonest words": ["the of a and to in", "the", "of the"],
        }
        _search(lab, "passages", (ours, tantivy), documents, unusual, [("tfidf", 10, None, None)])
        for kind in ("intersection", "phrase", "negated"):
            if texts := queries.logged(kind):
                lab.record(f"Search passages, `{kind}`", "µs", mean_us(pair, texts), 1, 2)
        prefixes = [f"{word[:4]}*" for word in queries.drawn(documents, 1) if len(word) > 4]
        lab.record("Search passages, a prefix of four letters", "µs", mean_us({US: ours.search}, prefixes)[US])
        if texts := queries.logged("intersection"):
            _without_waiting(lab, "passages, `intersection`", engines, texts)
        rates = _best([_write(lab, engines, corpus.changes(documents, _CHANGES, turn)) for turn in range(2)])
        lab.record("Stream of 50% updates and 10% deletes", "events/s", rates, 1, 2)
        lab.record("Search `three` after that stream", "µs", mean_us(pair, queries.drawn(documents, 3)))


def filters(lab: Lab) -> None:
    rng, tantivy = random.Random(3), lab.tantivy()
    shares = {"50%": 5_000, "1%": 100, "0.01%": 1}
    buckets = [rng.randrange(_BUCKETS) for _ in lab.passages]
    documents = [
        {**document, "bucket": bucket, "tag": [share for share, below in shares.items() if bucket < below]}
        for document, bucket in zip(lab.passages, buckets, strict=True)
    ]
    texts = queries.logged("union") or queries.drawn(lab.passages, 3)
    with lab.ours(number_fields="bucket", tag_fields="tag") as (ours, _):
        load(ours, documents)
        load(tantivy, documents)
        for share, below in shares.items():
            for kind, expression, theirs in (
                ("range", f"bucket<{below}", {"below": below}),
                ("tag", f"tag={share}", {"tag": share}),
            ):
                calls = {US: partial(ours.search, filters=[expression]), "Tantivy": partial(tantivy.search, **theirs)}
                lab.record(f"Search under a {kind} filter that passes {share}", "µs", mean_us(calls, texts), 1, 2)


def long(lab: Lab) -> None:
    _corpus(lab, "long documents", corpus.long_documents(), queries.english(lab.passages))


def chinese(lab: Lab) -> None:
    documents = corpus.chinese()
    _corpus(lab, "Chinese", documents, queries.chinese(documents), chinese=True)


def small(lab: Lab) -> None:
    documents, tantivy = lab.passages[:5_000], lab.tantivy()
    with lab.ours() as (ours, _):
        load(ours, documents)
        load(tantivy, documents)
        _search(
            lab, "5,000 passages", (ours, tantivy), documents, queries.english(documents), [("tfidf", 10, None, None)]
        )
