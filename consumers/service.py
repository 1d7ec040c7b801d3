"""What the server asks of Kafka. It is pickled for the worker processes, and connects there on first use."""

import logging
import threading
from dataclasses import dataclass

from consumers.kafka import Cluster, Connection, lag_in
from indexer.index import Index
from indexer.server.config import PartitionLag

_lock = threading.Lock()
_clusters: dict[str, Cluster] = {}


@dataclass(frozen=True)
class LagProbe:
    connection: Connection

    def __call__(self, index: Index) -> list[PartitionLag]:
        """For every topic that the index has offsets in."""
        # kafka-python logs each attempt to connect, and the caller is told of a failure anyway.
        logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
        servers = self.connection.servers
        with _lock:
            cluster = _clusters.pop(servers, None) or Cluster(self.connection)
            try:
                rows = lag_in(index, cluster).partitions
            except BaseException:
                cluster.close()
                raise
            _clusters[servers] = cluster
        return [PartitionLag(row.topic, row.partition, row.records, row.seconds, row.problem) for row in rows]
