"""Membership of a consumer group, and the records that have been fetched but not yet taken."""

import contextlib
from collections import deque
from collections.abc import Mapping
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, errors

from consumers.kafka.batches import deliver_whole_batches, unpack, wake_for_fetched_records
from consumers.kafka.clients import open_client, translate, translated
from consumers.kafka.cluster import READING, Chunk, Record, address
from consumers.kafka.options import Connection
from indexer.store.positions import Partition

# kafka-python throws away a join that completes between two polls, so a poll is never short. It returns as
# soon as there are records.
_POLL_MS = 150
_CHUNK_RECORDS = 1_000
_CLOSE_MS = 2_000
_TUNING = {
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 500,
    "max_poll_interval_ms": 120_000,
    "metadata_max_age_ms": 3_000,  # how late a new partition is noticed
    # A poll takes all that was fetched, so that the next fetch runs while we work.
    "max_poll_records": 2**30,
    "max_partition_fetch_bytes": 4 * 2**20,
    "fetch_max_bytes": 16 * 2**20,
    "fetch_max_wait_ms": 250,
}


class OutOfLogError(Exception):
    """A position is not in the log. The argument maps partitions to where their log diverged, if it did."""


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Newly assigned partitions stay paused until `seek`. For one thread."""

    def __init__(self, connection: Connection, cluster_id: str, topics: list[str], group: str, client_id: str) -> None:
        self._connection, self._cluster_id = connection, cluster_id
        self._consumer = open_client(
            KafkaConsumer, connection, **READING, **_TUNING, group_id=group, client_id=client_id
        )
        deliver_whole_batches(self._consumer)
        wake_for_fetched_records(self._consumer)
        self._consumer.subscribe(topics, listener=self)
        self.joined = False
        self.placed = False
        """Whether `seek` has been called since the last rebalance or `pause`."""
        self._next: dict[Partition, int] = {}
        self._fetched: deque[tuple[Partition, deque[Any]]] = deque()
        self._unread: deque[Chunk] = deque()

    # These two run on kafka-python's thread, while ours waits in `poll`.

    def on_partitions_revoked(self, _revoked: object) -> None:
        self.joined = self.placed = False
        # A join that new metadata caused, and that completes between two polls, is otherwise neither used nor
        # repeated: kafka-python sees that its metadata is current again, and the member stays without partitions.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        for key in assigned:
            self._consumer.seek(key, 0)  # or the group's own offsets would be looked up
            self._consumer.pause(key)
        self.joined, self.placed = True, False

    @property
    def partitions(self) -> list[Partition]:
        return sorted(Partition(self._cluster_id, *key) for key in self._consumer.assignment())

    @property
    def has_backlog(self) -> bool:
        return bool(self._unread or self._fetched)

    def pause(self) -> None:
        self._consumer.pause(*self._consumer.assignment())
        self._fetched.clear()
        self._unread.clear()
        self.placed = False

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self.pause()
        for partition, offset in offsets.items():
            self._consumer.seek(address(partition), offset)
            self._consumer.resume(address(partition))
        self._next, self.placed = dict(offsets), True

    def poll(self) -> bool:
        """Wait briefly for records. Returns whether any came. After an error, `seek` again."""
        try:
            polled = self._consumer.poll(_POLL_MS)
        except errors.LogTruncationError as error:
            ends = {Partition(self._cluster_id, *key): at and at.offset for key, at in error.divergent_offsets.items()}
            raise OutOfLogError(ends) from None
        except errors.OffsetOutOfRangeError:
            raise OutOfLogError({}) from None
        except errors.KafkaError as error:
            raise translate(error, self._connection) from None
        if self.placed:
            self._fetched.extend((Partition(self._cluster_id, *key), deque(some)) for key, some in polled.items())
        return self.placed and bool(polled)

    def note_gaps(self) -> None:
        """Queue the offsets that were passed without a record, such as transaction markers at a log's end."""
        if self.placed and not self.has_backlog:
            with translated(self._connection):
                for partition, start in self._next.items():
                    if (end := self._consumer.position(address(partition), 0) or 0) > start:
                        self._unread.append(Chunk(partition, start, end, []))
                        self._next[partition] = end

    def take(self) -> Chunk | None:
        if not (self.placed and self.has_backlog):
            return None
        if self._unread:
            return self._unread.popleft()
        partition, messages = self._fetched[0]
        start, records = self._next[partition], list[Record]()
        end = start
        while messages and len(records) < _CHUNK_RECORDS:
            message = messages.popleft()
            records += unpack(message)
            end = message.offset + 1
        if not messages:
            self._fetched.popleft()
        if records and records[0][0] < start:  # a fetch begins with the whole batch that holds its offset
            records = [record for record in records if record[0] >= start]
        self._next[partition] = end
        return Chunk(partition, start, end, records)

    def put_back(self, chunk: Chunk) -> None:
        self._unread.appendleft(chunk)

    def end_of(self, partition: Partition) -> int | None:
        """Where the log ended at the last fetch."""
        end: int | None = self._consumer.highwater(address(partition))
        return end

    def mirror(self, offsets: Mapping[Partition, int], note: str, wait: bool = False) -> None:
        """Copy offsets to the group, for lag tools. A copy that fails is made good by the next."""
        commit = {address(partition): OffsetAndMetadata(offset, note) for partition, offset in offsets.items()}
        if commit and self.joined:
            with contextlib.suppress(errors.KafkaError):
                if wait:
                    self._consumer.commit(commit, _CLOSE_MS)
                else:
                    self._consumer.commit_async(commit)

    def close(self) -> None:
        with contextlib.suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=_CLOSE_MS)
