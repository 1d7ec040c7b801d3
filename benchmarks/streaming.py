"""From Kafka to searchable, beside OpenSearch fed from the same topic."""

import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, cycle

import orjson
from kafka import KafkaAdminClient, KafkaProducer

from benchmarks import queries
from benchmarks.engines.opensearch import OpenSearch
from benchmarks.engines.ours import Ours
from benchmarks.lab import US, Lab, command, longest_call_ms, running
from benchmarks.measure import percentile
from deploy.servers import KafkaBroker, wait_until

Search = Callable[[str], Sequence[object]]

_FEEDERS = [sys.executable, "-m", "benchmarks.feeders"]
_LOAD_S, _SETTLE_S = 20, 4
_QUERY_PAUSE_S = 0.005


def _fill(lab: Lab, broker: KafkaBroker, topics: Sequence[str]) -> None:
    admin = KafkaAdminClient(bootstrap_servers=broker.address)
    admin.create_topics({topic: {"num_partitions": 6, "replication_factor": 1} for topic in topics})
    admin.close()
    producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=50, batch_size=256_000)
    for document in lab.passages:
        producer.send(topics[0], orjson.dumps(document), str(document["id"]).encode())
    producer.close()


def _follow(process: "subprocess.Popen[bytes]", on_line: Callable[[bytes], None]) -> None:
    """Hand over each line that a process prints, then an empty one."""

    def read() -> None:
        for line in chain(process.stdout or (), [b""]):
            on_line(line)

    threading.Thread(target=read, daemon=True).start()


def _rate(count: Callable[[], int], total: int, finish: Callable[[], None]) -> float:
    """From the first batch in, which leaves out start-up and joining the group, until merges are done."""
    wait_until(count, "the first batch")
    first, started = count(), time.perf_counter()
    wait_until(lambda: count() >= total, "the last batch", 600)
    finish()
    return (total - first) / (time.perf_counter() - started)


def _latencies(search: Search, texts: list[str], going: Callable[[], bool]) -> list[float]:
    """Milliseconds, for queries a few milliseconds apart."""
    found = []
    for text in cycle(texts):
        started = time.perf_counter()
        search(text)
        found.append((time.perf_counter() - started) * 1000)
        time.sleep(_QUERY_PAUSE_S)
        if not going():
            break
    return found


def _under_load(broker: KafkaBroker, topic: str, search: Search, texts: list[str]) -> tuple[float, float]:
    """The p99 of searches, then in a second run the p99 from produce to searchable."""
    pacer = [*_FEEDERS, "pace", broker.address, topic, str(_LOAD_S + _SETTLE_S)]
    with running(pacer) as process:
        assert process.stdout is not None
        process.stdout.readline()
        deadline = time.monotonic() + _SETTLE_S
        _latencies(search, texts, lambda: time.monotonic() < deadline)
        latencies = _latencies(search, texts, lambda: process.poll() is None)
    delays, probes = [], queue.Queue[bytes]()
    with running(pacer) as process:
        _follow(process, probes.put)
        while line := probes.get():
            word, sent = line.decode().split()
            while not search(word):
                time.sleep(0.001)
            delays.append((time.monotonic() - float(sent)) * 1000)
    return percentile(latencies, 0.99), percentile(delays[len(delays) * _SETTLE_S // (_LOAD_S + _SETTLE_S) :], 0.99)


def _catch_up(lab: Lab, broker: KafkaBroker, texts: list[str]) -> None:
    with lab.ours() as (ours, server), running(_consume(server.url, broker, "searched")):
        wait_until(partial(_documents, ours), "the first batch")
        latencies = _latencies(ours.search, texts, lambda: _documents(ours) < len(lab.passages))
        lab.record("Search during a flat-out catch-up, median", "ms", percentile(latencies, 0.5))
        lab.record("Search during a flat-out catch-up, p99", "ms", percentile(latencies, 0.99))
        lab.record("Longest Redis call during a catch-up", "ms", longest_call_ms(server))


def _documents(ours: Ours) -> int:
    return ours.index.stats().documents


def _consume(url: str, broker: KafkaBroker, group: str, *topics: str) -> list[str]:
    named = [part for topic in ("corpus", *topics) for part in ("--topic", topic)]
    return command(url, "consume", "--kafka", broker.address, "--group", group, *named)


def _ours(lab: Lab, broker: KafkaBroker, texts: list[str]) -> tuple[float, float, float]:
    with lab.ours() as (ours, server), running(_consume(server.url, broker, "timed", "live-ours")):
        rate = _rate(partial(_documents, ours), len(lab.passages), ours.finish)
        return rate, *_under_load(broker, "live-ours", ours.search, texts)


def _theirs(lab: Lab, broker: KafkaBroker, texts: list[str]) -> tuple[float, float, float]:
    with lab.opensearch.awake():
        peer, totals = OpenSearch(lab.opensearch.port, lab.name()), [b"0"]
        with running(
            [*_FEEDERS, "load", broker.address, "corpus,live-theirs", str(lab.opensearch.port), peer.name]
        ) as loader:
            _follow(loader, totals.append)
            rate = _rate(lambda: int(totals[-1] or 0), len(lab.passages), peer.finish)
            for text in texts * 10:  # warms its search path
                peer.search(text)
            return rate, *_under_load(broker, "live-theirs", peer.search, texts)


def kafka(lab: Lab) -> None:
    texts = queries.drawn(lab.passages, 3)
    with KafkaBroker(full_jit=True) as broker:
        _fill(lab, broker, ["corpus", "live-ours", "live-theirs"])
        _catch_up(lab, broker, texts)  # it also warms the broker
        their_rate, their_p99, their_delay = _theirs(lab, broker, texts)
        our_rate, our_p99, our_delay = _ours(lab, broker, texts)
    lab.record("Kafka to searchable", "documents/s", {US: our_rate, "OpenSearch": their_rate}, 1, 2)
    lab.record("Produce to searchable at 2,000 events/s, p99", "ms", our_delay, 100, 20)
    lab.record("OpenSearch's produce to searchable, for comparison", "ms", their_delay)
    lab.record("Search p99 at 2,000 events/s", "ms", {US: our_p99, "OpenSearch": their_p99}, 1, 3)
