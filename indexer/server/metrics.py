"""Prometheus metrics. Labels are route names, statuses and a bounded number of indexes, never a caller's text."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from indexer.admin.results import Status

_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_INDEX_GAUGES = {
    "documents": "Live documents.",
    "segments": "Segments in the store.",
    "rejects": "Rejects that wait to be retried or cleared.",
}


class _StoreCollector:
    def __init__(self, statuses: Sequence[Status] | None) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("indexer_store_up", "Whether the store answers.", self._statuses is not None)
        statuses = self._statuses or []
        for name, meaning in _INDEX_GAUGES.items():
            family = GaugeMetricFamily(f"indexer_index_{name}", meaning, labels=["index"])
            for status in statuses:
                family.add_metric([status.name], getattr(status, name))
            yield family
        servers = [server for status in statuses for server in status.servers]
        if shares := [(s.memory_bytes or 0) / s.max_memory_bytes for s in servers if s.max_memory_bytes]:
            yield GaugeMetricFamily("indexer_store_memory_ratio", "Share of maxmemory in use, at most.", max(shares))
        if known := [server.survives_restart for server in servers if server.survives_restart is not None]:
            yield GaugeMetricFamily("indexer_store_durable", "Whether the store survives a restart.", all(known))


class Metrics:
    def __init__(self, host_metrics: Path | None) -> None:
        """In a worker process, `host_metrics` is where its parent leaves its own metrics, such as a consumer's."""
        self._host_metrics = host_metrics
        self._registry = CollectorRegistry()
        self._seconds = Histogram(
            "indexer_http_request_seconds",
            "Time from a request's head to its answer.",
            ["route", "status"],
            buckets=_BUCKETS_S,
            registry=None if host_metrics else self._registry,
        )
        if host_metrics:
            MultiProcessCollector(self._registry, str(host_metrics.parent))  # type: ignore[no-untyped-call]
        self._series: dict[tuple[str, int], Histogram] = {}

    def observe(self, route: str, status: int, seconds: float) -> None:
        if (series := self._series.get((route, status))) is None:
            series = self._series[route, status] = self._seconds.labels(route, status)
        series.observe(seconds)

    def render(self, statuses: Sequence[Status] | None) -> bytes:
        """`statuses` is None when the store does not answer."""
        text = generate_latest(self._registry) + generate_latest(_StoreCollector(statuses))
        if self._host_metrics is None:
            return text + generate_latest(REGISTRY)
        with contextlib.suppress(FileNotFoundError):
            text += self._host_metrics.read_bytes()
        return text
