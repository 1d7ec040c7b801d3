"""Questions to a Kafka cluster, asked without joining any group."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeAlias

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors

from consumers.kafka.clients import open_client, translated
from consumers.kafka.errors import TopicNotFoundError
from consumers.kafka.options import Connection
from indexer import limits
from indexer.errors import AccessDeniedError, UnavailableError
from indexer.store.positions import Partition

Record: TypeAlias = tuple[int, int, bytes | None, bytes | None]
"""Offset, timestamp in ms (-1 if it has none), key and value."""

MESSAGE_BYTES = limits.RECORD_BYTES + 2**20
"""Room for the largest record that a file reader gives."""
READING = {"enable_auto_commit": False, "auto_offset_reset": "none", "isolation_level": "read_committed"}

_log = logging.getLogger("indexer")
_EARLIEST, _LATEST = -2, -1
_PATIENCE_S = 10.0


class Chunk(NamedTuple):
    """Every record of one partition in [start, end). Compaction and transactions leave gaps."""

    partition: Partition
    start: int
    end: int
    records: list[Record]


class Committed(NamedTuple):
    offset: int
    note: str


def address(partition: Partition) -> Any:
    return TopicPartition(partition.topic, partition.number)


def plain(message: Any) -> Record:
    return message.offset, message.timestamp or -1, message.key, message.value


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._admin = open_client(KafkaAdminClient, connection, request_timeout_ms=int(_PATIENCE_S * 1000))
        self._reader: Any = None
        try:
            with translated(connection):
                self.id: str = self._admin.describe_cluster()["cluster_id"] or ""
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._admin.close()
        if self._reader is not None:
            self._reader.close()

    def partitions(self, topics: Collection[str]) -> dict[Partition, str]:
        """Every partition of the topics, with its topic's id. Brokers before Kafka 2.8 give no id."""
        found = {}
        with translated(self.connection):
            for topic in self._admin.describe_topics(list(topics)) if topics else ():
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.UnknownTopicOrPartitionError:
                    others = sorted(each for each in self._admin.list_topics() if not each.startswith("__"))
                    there = f" There: {', '.join(others[:20])}." if others else ""
                    raise TopicNotFoundError(
                        f"Kafka at {self.connection.servers} has no topic {name!r}.{there} "
                        "`indexer produce` creates one."
                    )
                if error is not errors.NoError:
                    raise error(name)
                for each in topic["partitions"]:
                    found[Partition(self.id, name, each["partition_index"])] = str(topic.get("topic_id") or "")
        return dict(sorted(found.items()))

    def ensure_topic(self, name: str, partitions: int | None = None) -> bool:
        """Create a topic that takes our largest documents, if there is none. Returns whether it did."""
        try:
            self.partitions([name])
            return False
        except TopicNotFoundError:
            layout = {"num_partitions": partitions or -1, "configs": {"max.message.bytes": str(MESSAGE_BYTES)}}
        with translated(self.connection):
            try:
                self._admin.create_topics({name: layout}, wait_for_metadata=True)
            except errors.TopicAlreadyExistsError:
                return False
            except (errors.AuthorizationError, errors.PolicyViolationError):
                raise AccessDeniedError(
                    f"There is no topic {name!r}, and this user may not create it. Have it created with "
                    f"`kafka-topics.sh --create --topic {name} --config max.message.bytes={MESSAGE_BYTES}`."
                ) from None
        _log.info("Created the topic %s.", name)
        return True

    def beginnings(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _EARLIEST)

    def ends(self, partitions: Iterable[Partition], *, committed: bool = True) -> dict[Partition, int]:
        """Where each log ends. With `committed`, that is before the first transaction that is still open."""
        return self._offsets(partitions, _LATEST, "read_committed" if committed else "read_uncommitted")

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> dict[Partition, int]:
        """The first offset at or after a time, or the end."""
        ends, found = self.ends(partitions), self._offsets(partitions, max(time_ms, 0))
        return {partition: ends[partition] if offset < 0 else offset for partition, offset in found.items()}

    def _offsets(self, partitions: Iterable[Partition], at: int, level: str = "read_committed") -> dict[Partition, int]:
        wanted = {address(partition): partition for partition in partitions}
        with translated(self.connection):
            found = self._admin.list_partition_offsets(dict.fromkeys(wanted, at), level)
        return {partition: found[key].offset for key, partition in wanted.items()}

    def groups(self) -> list[str]:
        """Those that the user may see."""
        with translated(self.connection):
            return [group["group_id"] for group in self._admin.list_groups()]

    def committed(self, group: str) -> dict[Partition, Committed]:
        offsets = self._ask_coordinator(self._admin.list_group_offsets, group)
        return {
            Partition(self.id, *key): Committed(at.offset, at.metadata or "")
            for key, at in offsets.items()
            if at.offset >= 0
        }

    def member_ids(self, group: str) -> list[str]:
        """The client ids of a group's live members."""
        return [member["client_id"] for member in self._ask_coordinator(self._admin.describe_groups, group)["members"]]

    def may_join(self, group: str) -> bool:
        try:
            self.committed(group)
        except AccessDeniedError:
            return False
        # Brokers tell the rights only on a group that exists.
        return "READ" in (
            self._ask_coordinator(self._admin.describe_groups, group)["authorized_operations"] or ["READ"]
        )

    def _ask_coordinator(self, ask: Any, group: str) -> Any:
        """A new cluster has no coordinator until a moment after it is first asked for one."""
        deadline = time.monotonic() + _PATIENCE_S
        with translated(self.connection):
            while True:
                try:
                    return ask([group])[group]
                except errors.RetriableError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def read(self, partition: Partition, start: int, end: int, step: int = 1000) -> Iterator[list[Record]]:
        """The committed records in [start, end), up to `step` at a time. Finish one reading before the next."""
        if start >= end:
            return
        if self._reader is None:
            self._reader = open_client(KafkaConsumer, self.connection, **READING, fetch_max_wait_ms=10)
        key, deadline = address(partition), time.monotonic() + _PATIENCE_S
        with translated(self.connection):
            self._reader.assign([key])
            self._reader.seek(key, start)
            while start < end:
                polled = self._reader.poll(50, step).get(key, ())
                if records := [plain(message) for message in polled if message.offset < end]:
                    yield records
                if (position := self._reader.position(key, 0) or start) > start:
                    start, deadline = position, time.monotonic() + _PATIENCE_S
                elif time.monotonic() > deadline:
                    raise UnavailableError(f"Kafka at {self.connection.servers} gave no records of {partition}.")
