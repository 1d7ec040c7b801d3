"""Whether Kafka's log goes on from the stored offsets. Gaps from compaction and transactions are no loss."""

from collections.abc import Mapping

from consumers.kafka.cluster import Cluster
from consumers.kafka.errors import LogMismatchError
from indexer.store.positions import Partition, Position

_ANEW = "For exactly what the topic holds now, consume it into a new --index."


def require_continuity(
    cluster: Cluster, stored: Mapping[Partition, Position], topic_ids: Mapping[Partition, str], name: str
) -> None:
    require_same_topics(stored, topic_ids, name)
    require_in_log(cluster, {p: at.next_offset for p, at in stored.items() if p in topic_ids}, name)


def require_same_topics(stored: Mapping[Partition, Position], topic_ids: Mapping[Partition, str], name: str) -> None:
    for partition, topic_id in topic_ids.items():
        at = stored.get(partition)
        if at is not None and at.topic_id and topic_id and at.topic_id != topic_id:
            raise LogMismatchError(
                f"The topic {partition.topic} was deleted and recreated: its id is {topic_id}, and the stored offsets "
                f"belong to {at.topic_id}. To keep the documents and read the new topic from its start, run "
                f"`indexer offsets --index {name} --topic {partition.topic} --to earliest`. {_ANEW}"
            )


def require_in_log(cluster: Cluster, offsets: Mapping[Partition, int], name: str) -> None:
    """`offsets` must have been read before this call, or another consumer could have moved them past the end."""
    beginnings, ends = cluster.beginnings(offsets), cluster.ends(offsets, committed=False)
    for partition, offset in offsets.items():
        if offset < beginnings[partition]:
            raise LogMismatchError(
                f"Offsets {offset} to {beginnings[partition] - 1} of {partition} are lost: Kafka removed them before "
                f"they were indexed, and the log now begins at {beginnings[partition]}. Restore a newer backup, or go "
                f"on without them: `{_move(name, partition, 'earliest')}`."
            )
        if offset > ends[partition]:
            raise cut_short(partition, offset, ends[partition], name)


def cut_short(partition: Partition, offset: int, end: int | None, name: str) -> LogMismatchError:
    return LogMismatchError(
        f"The index has read {partition} up to offset {offset}, but Kafka's log agrees with that only up to "
        f"{'an earlier offset' if end is None else end}: the topic was recreated, or a failover truncated it. To "
        f"keep the documents and read it again, run `{_move(name, partition, 'earliest')}`. {_ANEW}"
    )


def _move(name: str, partition: Partition, to: str) -> str:
    return f"indexer offsets --index {name} --topic {partition.topic} --partition {partition.number} --to {to}"
