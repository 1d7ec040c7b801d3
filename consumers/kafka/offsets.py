"""Where an index stands in its topics, and moving it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from consumers.kafka.cluster import Cluster
from consumers.kafka.continuity import require_same_topics
from consumers.kafka.errors import LogMismatchError, TopicNotFoundError
from consumers.kafka.options import Connection, ConsumerOptions, as_connection
from indexer import times
from indexer.errors import UsageError
from indexer.index import Index
from indexer.store.positions import Partition, Position


@dataclass(slots=True)
class PartitionLag:
    topic: str
    partition: int
    offset: int | None
    """The next offset to index. None if this partition has never been consumed."""
    beginning: int
    end: int
    records: int
    """Offsets still to read. Transaction markers and compacted records count."""
    seconds: float
    """The age of the oldest record that is not indexed."""
    problem: str | None = None


@dataclass(slots=True)
class Lag:
    records: int
    seconds: float
    partitions: list[PartitionLag]
    notes: list[str] | None = None


@dataclass(slots=True)
class Move:
    topic: str
    partition: int
    before: int | None
    after: int


def lag(index: Index, options: ConsumerOptions | Connection | str, topics: Sequence[str] = ()) -> Lag:
    """How far the index is behind these topics: by default those of `options`, or else all that it has consumed."""
    if isinstance(options, ConsumerOptions):
        return lag(index, options.connection, topics or options.topic_names)
    with Cluster(as_connection(options)) as cluster:
        return lag_in(index, cluster, topics)


def lag_in(index: Index, cluster: Cluster, topics: Sequence[str] = ()) -> Lag:
    """Like `lag`, on a connection that is kept open."""
    stored, topic_ids, notes = index.positions(), dict[Partition, str](), list[str]()
    for topic in topics or sorted({partition.topic for partition in stored if partition.cluster == cluster.id}):
        try:
            topic_ids |= cluster.partitions([topic])
        except TopicNotFoundError:
            if topics:
                raise
            notes.append(f"The topic {topic} no longer exists.")
    if elsewhere := sorted({partition.topic for partition in stored if partition.cluster != cluster.id}):
        notes.append(f"The index also has offsets of {', '.join(elsewhere)} in another Kafka cluster.")
    beginnings, ends, rows = cluster.beginnings(topic_ids), cluster.ends(topic_ids), []
    for partition, topic_id in topic_ids.items():
        beginning, end, at = beginnings[partition], ends[partition], stored.get(partition)
        offset, problem = at.next_offset if at else beginning, None
        try:
            require_same_topics(stored, {partition: topic_id}, index.name)
        except LogMismatchError:
            offset, problem = beginning, "the topic was recreated"
        if offset < beginning:
            offset, problem = beginning, f"offsets {offset} to {beginning - 1} are lost"
        oldest = next(cluster.read(partition, offset, end, 1), None)
        seconds = max(times.now_ms() - oldest[0][1], 0) / 1000 if oldest and oldest[0][1] > 0 else 0.0
        next_offset = at.next_offset if at else None
        rows.append(PartitionLag(*partition[1:], next_offset, beginning, end, max(end - offset, 0), seconds, problem))
    return Lag(sum(row.records for row in rows), max((row.seconds for row in rows), default=0.0), rows, notes or None)


def move_offsets(
    index: Index,
    kafka: Connection | str,
    topics: Sequence[str],
    to: str | int | datetime,
    *,
    partitions: Collection[int] = (),
) -> list[Move]:
    """Move the stored offsets to `earliest`, `latest`, an offset, or a time such as `now-1h`.

    No document changes. Running consumers follow within a second.
    """
    zone, before = index.settings.time_zone, index.positions()
    with Cluster(as_connection(kafka)) as cluster:
        topic_ids = cluster.partitions(topics)
        if unknown := set(partitions).difference(partition.number for partition in topic_ids):
            raise UsageError(f"There is no partition {min(unknown)} in {', '.join(topics)}.")
        chosen = [partition for partition in topic_ids if not partitions or partition.number in partitions]
        targets = _targets(cluster, chosen, to, zone)
    index.stream().move({partition: Position(offset, topic_ids[partition]) for partition, offset in targets.items()})
    return [Move(*p[1:], before[p].next_offset if p in before else None, offset) for p, offset in targets.items()]


def _targets(
    cluster: Cluster, partitions: list[Partition], to: str | int | datetime, zone: str | None
) -> dict[Partition, int]:
    beginnings, ends, word = cluster.beginnings(partitions), cluster.ends(partitions), str(to).strip().lower()
    if word in ("earliest", "latest"):
        return beginnings if word == "earliest" else ends
    if word.lstrip("-").isdecimal() and len(word) < 20:
        offset = int(word)
        if outside := next((p for p in partitions if not beginnings[p] <= offset <= ends[p]), None):
            raise UsageError(
                f"Offset {offset} is outside {outside}, which runs from {beginnings[outside]} to {ends[outside]}. "
                "Choose partitions with --partition, and write a time in ISO 8601."
            )
        return dict.fromkeys(partitions, offset)
    assumptions: list[str] = []
    try:
        time_ms = times.query_instant_ms(to, times.now_ms(), zone, None, assumptions)
    except UsageError:
        raise UsageError(
            "--to takes earliest, latest, an offset, or a time such as now-1h or 2027-01-02T15:04Z."
        ) from None
    if assumptions:
        raise UsageError(f"The time {to} has no zone. Add an offset such as Z or +08:00.")
    return cluster.offsets_at(partitions, time_ms)
