"""Sending each document's keywords to a topic, at least once.

Keywords are taken after the commit, so that the counters include the document. The group's offsets in Kafka
move only after the keywords are acknowledged, so whatever lies between them and the index's is owed.
"""

from collections.abc import Callable, Iterable, Mapping

import orjson

from consumers.formats import TruncateError
from consumers.kafka.cluster import Chunk, Cluster
from consumers.kafka.filling import Filler
from consumers.kafka.producing import Sender, key_of_id
from indexer.index import Index
from indexer.results import as_json
from indexer.store.positions import Partition, Position
from indexer.write.batch import Batch
from indexer.write.change import Change


class KeywordPublisher:
    def __init__(self, index: Index, cluster: Cluster, topic: str, count: int, group: str) -> None:
        cluster.ensure_topic(topic)
        self._index, self._cluster, self._count, self._group = index, cluster, count, group
        self._sender = Sender(cluster.connection, topic, linger_ms=0)
        self._published: dict[Partition, int] = {}

    def close(self) -> None:
        self._sender.close()

    def publish(self, batch: Batch, filler: Filler) -> None:
        """The batch must have been committed."""
        self._send(batch.changes, filler)
        self._published |= {partition: span.end for partition, span in batch.spans.items()}

    def catch_up(self, stored: Mapping[Partition, Position], filler: Filler, stopping: Callable[[], bool]) -> bool:
        """Send what a crash or an outage left owing before these positions. Returns whether that is done."""
        owing = [partition for partition, at in stored.items() if self._published.get(partition) != at.next_offset]
        committed, beginnings = self._cluster.committed(self._group), self._cluster.beginnings(owing)
        for partition in owing:
            end, topic_id = stored[partition]
            mirrored = committed[partition].offset if partition in committed else 0
            start = max(mirrored, self._published.get(partition, 0), beginnings[partition])
            for records in self._cluster.read(partition, start, end):
                if stopping():
                    return False
                rest = records
                while rest:
                    batch = Batch(filler.mapper)
                    taken, error = filler.fill(batch, Chunk(partition, start, end, rest), topic_id)
                    if error is not None and not isinstance(error, TruncateError):
                        raise error
                    self._send(batch.changes, filler)
                    rest = rest[taken + (error is not None) :]
                self._published[partition] = records[-1][0] + 1
            self._published[partition] = end
        return True

    def _send(self, changes: Iterable[Change], filler: Filler) -> None:
        """What is sent describes the stored document, so a stale or partial event cannot mislead."""
        ids = list(dict.fromkeys(change.id.decode() for change in changes))
        documents = {i: document for i, document in zip(ids, self._index.get_many(ids), strict=True) if document}
        texts = ["\n".join(filler.mapper.texts(document)) for document in documents.values()]
        found = dict(
            zip(documents, self._index.keywords_many(texts=texts, k=self._count) if texts else (), strict=True)
        )
        for doc_id in ids:
            value = orjson.dumps({"id": doc_id, **as_json(found[doc_id])}) if doc_id in found else None
            self._sender.send(key_of_id(doc_id), value, f"The keywords of {doc_id!r}")
        self._sender.flush()
