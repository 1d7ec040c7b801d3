"""What a running consumer tells: metrics, a periodic line of counts, and outages."""

import logging
import time
from collections.abc import Mapping
from dataclasses import asdict

from consumers.kafka import metrics
from indexer import times
from indexer.cli.views import summary
from indexer.results import WriteResult
from indexer.store.positions import Partition
from indexer.store.records import Reject

_log = logging.getLogger("indexer")
_LOG_EVERY_S = 10.0
_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 0.1, 2.0


class Reporter:
    def __init__(self, index_name: str) -> None:
        self.total = WriteResult()
        self._name = index_name
        self._events = {outcome: metrics.EVENTS.labels(index_name, outcome) for outcome in WriteResult.__slots__}
        self._delay, self._commit = metrics.DELAY.labels(index_name), metrics.COMMIT.labels(index_name)
        self._waiting = metrics.WAITING.labels(index_name)
        self._recent, self._log_at = WriteResult(), time.monotonic() + _LOG_EVERY_S
        self._rejects_logged_at = -_LOG_EVERY_S
        self._lag: dict[Partition, int] = {}
        self._current_at_ms: dict[Partition, int] = {}
        """A time up to which each partition is known to be indexed."""
        self._outage_began: float | None = None
        self._outage_logged_at = self._backoff_s = 0.0

    def committed(
        self, result: WriteResult, took_s: float, times_ms: Mapping[Partition, int], reject: Reject | None
    ) -> None:
        """`times_ms` holds the timestamp of each partition's first record in the commit."""
        self.total += result
        self._recent += result
        for outcome, counter in self._events.items():
            if count := getattr(result, outcome):
                counter.inc(count)
        if times_ms:
            self._commit.observe(took_s)
            self._delay.observe(max(times.now_ms() - min(times_ms.values()), 0) / 1000)
            self._current_at_ms |= times_ms
        if reject is not None and time.monotonic() - self._rejects_logged_at >= _LOG_EVERY_S:
            self._rejects_logged_at = time.monotonic()
            _log.warning("Kept %s as a reject: %s See `indexer rejects list`.", reject.position, reject.reason)

    def lag(self, records: Mapping[Partition, int]) -> None:
        """The lag of the partitions that this consumer holds now."""
        now_ms = times.now_ms()
        for partition in {*self._lag, *records}:
            behind, labels = records.get(partition, 0), (self._name, partition.topic, partition.number)
            if not behind or partition not in self._current_at_ms:
                self._current_at_ms[partition] = now_ms
            metrics.LAG_RECORDS.labels(*labels).set(behind)
            metrics.LAG_SECONDS.labels(*labels).set(max(now_ms - self._current_at_ms[partition], 0) / 1000)
        self._lag = dict(records)
        if time.monotonic() >= self._log_at:
            self._log_at, recent, self._recent = time.monotonic() + _LOG_EVERY_S, self._recent, WriteResult()
            if recent.events:
                lag = sum(records.values())
                _log.info("%s; lag %s.", summary(recent), f"{lag:,}", extra={**asdict(recent), "lag": lag})

    def sizes(self, rejects: int, segments: int) -> None:
        metrics.REJECTS.labels(self._name).set(rejects)
        metrics.SEGMENTS.labels(self._name).set(segments)

    def outage(self, error: Exception) -> float:
        """Returns how long to wait before trying again."""
        now = time.monotonic()
        if self._outage_began is None:
            self._outage_began, self._outage_logged_at, self._backoff_s = now, -_LOG_EVERY_S, _FIRST_BACKOFF_S / 2
            self._waiting.set(1)
        if now - self._outage_logged_at >= _LOG_EVERY_S:
            self._outage_logged_at = now
            _log.warning("%s The consumer waits and tries again; nothing is lost.", error)
        self._backoff_s = min(2 * self._backoff_s, _LONGEST_BACKOFF_S)
        return self._backoff_s

    def working(self) -> None:
        if self._outage_began is not None:
            _log.info("Consuming again after %.1f s.", time.monotonic() - self._outage_began)
            self._outage_began = None
            self._waiting.set(0)

    def close(self) -> None:
        self._log_at = float("inf")
        self.lag({})
        self._waiting.set(0)
