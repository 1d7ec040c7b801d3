"""The consumer's Prometheus metrics. They are plain counters, gauges and histograms in the default registry,
so they also work in prometheus_client's multiprocess mode. Rates are `rate(indexer_consumer_events_total[1m])`.
"""

import contextlib
from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from indexer.errors import UsageError

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_INDEX, _PARTITION = ["index"], ["index", "topic", "partition"]


def _gauge(name: str, meaning: str, labels: list[str]) -> Gauge:
    return Gauge(name, meaning, labels, multiprocess_mode="livemax")


EVENTS = Counter(
    "indexer_consumer_events_total",
    "Records consumed, by outcome: added, replaced, deleted, missing, stale, expired or rejected.",
    ["index", "outcome"],
)
DELAY = Histogram(
    "indexer_consumer_delay_seconds",
    "From the Kafka timestamp of a commit's first record until it is searchable.",
    _INDEX,
    buckets=_SECONDS,
)
COMMIT = Histogram(
    "indexer_consumer_commit_seconds", "Time to analyze a batch and commit it.", _INDEX, buckets=_SECONDS
)
# A consumer that gives a partition up reports 0 for it, so the highest value is its owner's.
LAG_RECORDS = _gauge("indexer_consumer_lag_records", "Offsets between the index and the end of the log.", _PARTITION)
LAG_SECONDS = _gauge("indexer_consumer_lag_seconds", "How far in time the index is behind the log.", _PARTITION)
REJECTS = _gauge("indexer_consumer_rejects", "Rejects that the index keeps. At 10,000 the consumer stops.", _INDEX)
SEGMENTS = _gauge("indexer_consumer_segments", "Live segments of the index.", _INDEX)
WAITING = _gauge("indexer_consumer_waiting", "1 while an outage or a full Redis is being waited out.", _INDEX)


@contextlib.contextmanager
def serving(port: int, host: str = "127.0.0.1") -> Iterator[int]:
    """Answer scrapes at a port, or at a free one if it is 0. Yields the port."""
    try:
        server, _thread = start_http_server(port, host)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot serve metrics at {host}:{port} ({error}). Choose another --metrics-port.") from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
