"""Kafka: consume topics into an index, produce to them, and see or move the index's offsets.

options = ConsumerOptions("localhost:9092", "news", until_caught_up=True)
with Index.open("redis://localhost:6379", name="news") as index:
    result = Consumer(index, options).run()
"""

from consumers.kafka.cluster import Cluster
from consumers.kafka.consumer import Consumer
from consumers.kafka.errors import LogMismatchError, TopicNotFoundError, WrongMappingError
from consumers.kafka.filling import decode_reject
from consumers.kafka.offsets import Lag, Move, PartitionLag, lag, lag_in, move_offsets
from consumers.kafka.options import Connection, ConsumerOptions
from consumers.kafka.producing import Produced, produce

__all__ = [
    "Cluster",
    "Connection",
    "Consumer",
    "ConsumerOptions",
    "Lag",
    "LogMismatchError",
    "Move",
    "PartitionLag",
    "Produced",
    "TopicNotFoundError",
    "WrongMappingError",
    "decode_reject",
    "lag",
    "lag_in",
    "move_offsets",
    "produce",
]
