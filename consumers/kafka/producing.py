"""Sending documents to a topic."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import orjson
from kafka import KafkaProducer, errors

from consumers.formats.payloads import KEY_SYNTAX_BYTES
from consumers.formats.values import get_path
from consumers.kafka.clients import open_client, translate
from consumers.kafka.cluster import MESSAGE_BYTES, Cluster
from consumers.kafka.options import Connection, as_connection, check_topic
from indexer.errors import BadRecordError, IndexerError
from indexer.event import Event

# kafka-python has no limit of its own on what waits to be sent.
_WAITING_BYTES = 16 * 2**20
_WAITING_OVERHEAD_BYTES = 500
_TUNING = {
    "compression_type": "lz4",
    "batch_size": 256 * 2**10,
    "max_request_size": MESSAGE_BYTES,
    "request_timeout_ms": 15_000,
    "delivery_timeout_ms": 45_000,
    "max_block_ms": 15_000,
}


@dataclass(slots=True)
class Produced:
    topic: str
    sent: int
    offsets: dict[str, int]
    """The last offset written to each `topic/partition`. It is what a search's `wait_for` takes."""


class Sender:
    """A record that Kafka refuses raises from a later `send`, or from `flush`."""

    def __init__(self, connection: Connection, topic: str, linger_ms: int) -> None:
        self._connection, self._topic = connection, topic
        self._producer = open_client(KafkaProducer, connection, **_TUNING, linger_ms=linger_ms)
        self._waiting: deque[tuple[Any, int, str]] = deque()
        self._waiting_bytes = 0
        self.acknowledged = 0
        self.last_offsets: dict[int, int] = {}

    def send(self, key: bytes | None, value: bytes | None, label: str) -> None:
        size = len(value or b"") + _WAITING_OVERHEAD_BYTES
        try:
            self._waiting.append((self._producer.send(self._topic, value, key), size, label))
        except errors.KafkaError as error:
            raise self._failure(error, label) from None
        self._waiting_bytes += size
        if self._waiting_bytes > _WAITING_BYTES:
            self._settle(_WAITING_BYTES // 2)

    def flush(self) -> None:
        self._producer.flush()
        self._settle(0)

    def close(self) -> None:
        self._producer.close(timeout=1)

    def _settle(self, down_to_bytes: int) -> None:
        while self._waiting_bytes > down_to_bytes:
            future, size, label = self._waiting.popleft()
            self._waiting_bytes -= size
            try:
                written = future.value if future.succeeded() else future.get()
            except errors.KafkaError as error:
                self._waiting.clear()
                self._waiting_bytes = 0
                raise self._failure(error, label) from None
            self.last_offsets[written.partition] = written.offset
            self.acknowledged += 1

    def _failure(self, error: Exception, label: str) -> IndexerError:
        if isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
            return IndexerError(
                f"{label} is larger than the topic {self._topic} takes. Raise its limit with `kafka-configs.sh "
                f"--alter --topic {self._topic} --add-config max.message.bytes={MESSAGE_BYTES}`, and send again."
            )
        return translate(error, self._connection)


def key_of_id(doc_id: str) -> bytes:
    """A key that decodes to exactly this id."""
    key = doc_id.encode()
    return orjson.dumps(doc_id) if key[:1] and key[0] in KEY_SYNTAX_BYTES else key


def _key(event: Event, id_fields: Sequence[str]) -> bytes | None:
    parts = {path: get_path(event.fields or {}, path) for path in id_fields}
    if parts and None not in parts.values():
        key = parts if len(parts) > 1 else parts[id_fields[0]]
    elif (key := event.fallback_id if event.key is None else event.key) is None:
        return None
    return key_of_id(key) if isinstance(key, str) else orjson.dumps(key)


def produce(
    kafka: Connection | str,
    topic: str,
    documents: Iterable[Mapping[str, Any] | Event],
    *,
    id_fields: Sequence[str] = ("id",),
    partitions: int | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Produced:
    """Send documents as JSON, keyed by id, and wait until Kafka has them all.

    An event without the id fields is keyed by its key or its fallback id. A missing topic is created, with
    `partitions` or the broker's default. Whatever `documents` raises comes after those before it are sent.
    """
    from indexer.write.schema import to_json

    connection = as_connection(kafka)
    with Cluster(connection) as cluster:
        cluster.ensure_topic(check_topic(topic), partitions)
    with closing(Sender(connection, topic, linger_ms=20)) as sender:
        try:
            for number, item in enumerate(documents, 1):
                event = item if isinstance(item, Event) else Event(dict(item))
                label = getattr(event, "position", None) or f"Document {number:,}"
                try:
                    value = None if event.delete or event.fields is None else to_json(event.fields)
                except BadRecordError as error:
                    raise BadRecordError(f"{label}: {error}") from None
                if (key := _key(event, id_fields)) is None and value is None:
                    raise BadRecordError(f"{label} is a delete without an id.")
                sender.send(key, value, label)
                if on_progress is not None and not number % 1000:
                    on_progress(number)
        except IndexerError:
            sender.flush()
            raise
        sender.flush()
    offsets = {f"{topic}/{number}": offset for number, offset in sorted(sender.last_offsets.items())}
    return Produced(topic, sender.acknowledged, offsets)
