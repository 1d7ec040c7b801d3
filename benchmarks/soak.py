"""Writes and searches together through `indexer serve --workers 2`, failing on any error or on growing memory.

python -m benchmarks.soak --minutes 10
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlencode

import psutil

from benchmarks.http_load import Call, run_load
from deploy.servers import RedisServer, wait_until

INDEX = "/v1/indexes/soak"
IDS = 20_000
EVENTS_PER_WRITE = 50
ROUNDS = 30
GROWTH_ALLOWED = 1.10
SLACK_MB = 8
"""A merge in progress holds this much, whatever the index's size."""


class Round(NamedTuple):
    second: int
    searches: int
    events: int
    errors: int
    search_p99_ms: float
    server_mb: float
    redis_mb: float


class Traffic:
    """Words follow Zipf's law, and each document also has one never seen before, so that counters come and go."""

    def __init__(self) -> None:
        self._random = random.Random(1)
        self._words = [f"w{rank}" for rank in range(30_000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def words(self, count: int) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=count))

    def event(self, doc_id: int) -> dict[str, Any]:
        if self._random.random() < 0.15:
            return {"id": doc_id, "op": "delete"}
        return {"id": doc_id, "text": f"{self.words(25)} x{self._random.getrandbits(48):x}", "lang": f"l{doc_id % 5}"}

    def writes(self) -> list[Call]:
        ids = self._random.sample(range(IDS), IDS)
        batches = [ids[start : start + EVENTS_PER_WRITE] for start in range(0, IDS, EVENTS_PER_WRITE)]
        return [("POST", f"{INDEX}/documents", json.dumps(list(map(self.event, batch)))) for batch in batches]

    def searches(self) -> list[Call]:
        kinds: list[dict[str, str]] = [{}, {}, {"scoring": "bm25"}, {"filter": "lang=l1"}, {"highlight": "true"}]
        queries = [{"q": self.words(1 + number % 4), **kinds[number % len(kinds)]} for number in range(2_000)]
        return [("GET", f"{INDEX}/search?{urlencode(query)}", None) for query in queries]


def call(url: str, method: str, path: str, body: bytes | str | None = None) -> Any:
    request = urllib.request.Request(url + path, body.encode() if isinstance(body, str) else body, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
        return json.load(response)


@contextmanager
def serving(redis_url: str) -> Iterator[tuple[str, list[psutil.Process]]]:
    """The server's URL and processes."""
    command = [str(Path(sys.executable).with_name("indexer")), "serve", "--workers=2", "--port=0", "--redis", redis_url]
    ours = {name: value for name, value in os.environ.items() if not name.startswith("INDEXER_")}
    with (
        TemporaryDirectory() as cache,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ours | {"INDEXER_CACHE": cache}) as server,
    ):
        try:
            assert server.stdout is not None
            url, parent = server.stdout.readline().split()[-1], psutil.Process(server.pid)
            wait_until(lambda: call(url, "GET", "/readyz"), "the server to be ready", timeout_s=180)
            yield url, [parent, *parent.children()]
        finally:
            server.terminate()


def soak(url: str, processes: list[psutil.Process], redis: RedisServer, seconds: float) -> Iterator[Round]:
    traffic, started = Traffic(), time.monotonic()
    length = max(1, round(seconds / ROUNDS))
    call(url, "PUT", INDEX, '{"tag_fields": ["lang"]}')
    for write in traffic.writes():
        call(url, *write)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(max(4, round(seconds / length))):
            calls, connections = (traffic.searches(), traffic.writes()), (8, 2)
            searched, written = pool.map(partial(run_load, url, seconds=length), calls, connections)
            yield Round(
                round(time.monotonic() - started),
                searched.requests,
                written.requests * EVENTS_PER_WRITE,
                searched.errors + written.errors,
                searched.p99_ms,
                sum(process.memory_info().rss for process in processes) / 1e6,  # raises if a worker has died
                int(redis.info("memory")["used_memory"]) / 1e6,
            )


def faults(rounds: list[Round]) -> Iterator[str]:
    """The first quarter is warm-up. Memory is flat if the last quarter's median is near the second's."""
    if errors := sum(each.errors for each in rounds):
        yield f"{errors:,} requests failed."
    if not all(each.searches and each.events for each in rounds):
        yield "A round got no answers."
    quarter = len(rounds) // 4
    for name in ("server_mb", "redis_mb"):
        values = [getattr(each, name) for each in rounds]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        if late > early * GROWTH_ALLOWED + SLACK_MB:
            yield f"{name} grew from {early:.0f} to {late:.0f}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds, rounds = parser.parse_args().minutes * 60, []
    with RedisServer() as redis, serving(redis.url) as (url, processes):
        print(*(f"{name:>14}" for name in Round._fields))
        for each in soak(url, processes, redis, seconds):
            rounds.append(each)
            print(*(f"{round(value, 1):>14,}" for value in each), flush=True)
        problems = [*faults(rounds), *call(url, "POST", f"{INDEX}/verify")["problems"]]
    searches, events = sum(each.searches for each in rounds), sum(each.events for each in rounds)
    print(*problems or [f"{searches:,} searches and {events:,} events: no errors, flat memory, verified."], sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
