"""Trying connections, permissions and a mapping before anything is written."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

from consumers.files import BadRow, FileEvent
from consumers.formats import TruncateError
from consumers.kafka.advice import wrong_mapping
from consumers.kafka.cluster import Chunk, Cluster
from consumers.kafka.consumer import check_decoding
from consumers.kafka.continuity import require_continuity
from consumers.kafka.errors import WrongMappingError
from consumers.kafka.filling import Filler
from consumers.kafka.lineage import group_of
from consumers.kafka.options import Connection, ConsumerOptions
from indexer import times
from indexer.errors import AccessDeniedError, BadRecordError, IndexerError, SettingsMismatchError
from indexer.generation import Generation
from indexer.index import Index
from indexer.store.catalog import refuse_eviction
from indexer.store.link import Script
from indexer.store.records import Reject
from indexer.write.batch import Batch
from indexer.write.change import Change
from indexer.write.mapping import Mapper

RECORDS = 10
_DENIED = Script("denied", writes=False, prelude=False)


@dataclass(slots=True)
class Probe:
    name: str
    ok: bool
    detail: str


@dataclass(slots=True)
class Preview:
    position: str
    action: str
    """upsert, delete, reject, skip (it holds nothing to index) or stop."""
    id: str | None = None
    texts: list[str] | None = None
    time: str | None = None
    document: dict[str, Any] | None = None
    reason: str | None = None


@dataclass(slots=True)
class Checked:
    ok: bool = True
    """Every probe passed, and not every record would be rejected."""
    probes: list[Probe] = field(default_factory=list)
    records: list[Preview] = field(default_factory=list)

    def probe(self, name: str, attempt: Callable[[], str]) -> bool:
        try:
            self.probes.append(Probe(name, True, attempt()))
        except SettingsMismatchError:
            raise
        except IndexerError as error:
            self.probes.append(Probe(name, False, str(error)))
            self.ok = False
        return self.probes[-1].ok


class Check:
    """Each method adds to `result`. Nothing is written to the store or to Kafka, and no group is joined."""

    def __init__(self, index: Index) -> None:
        self.result = Checked()
        self.misfit: WrongMappingError | None = None
        """Set if every record that was tried is rejected."""
        self._index = index
        self._generation: Generation = index.handle.draft()
        self._exists = False
        self.result.probe("store", self._probe_store)
        self.settings = self._generation.settings

    def _probe_store(self) -> str:
        link, found = self._index.handle.link, self._index.handle.find()
        self._generation, self._exists = found or self._generation, found is not None
        for shard in () if link.embedded else self._generation.shards:
            refuse_eviction(shard)
            if denied := link.run(_DENIED, [shard.key["meta"]], ())():
                raise AccessDeniedError(f"The user of {link.description} may not run {b', '.join(denied).decode()}.")
        state = "exists" if found else "does not exist yet, and the first write creates it"
        return f"{link.description} can be read and written; index {self._index.name!r} {state}."

    def kafka(self, connection: Connection, options: ConsumerOptions | None = None) -> None:
        """Try the cluster and, with `options`, the topics, the group, the registry and the first records."""
        opened: list[Cluster] = []

        def connect() -> str:
            opened.append(Cluster(connection))
            return f"{connection.servers} answers, as cluster {opened[0].id}."

        if not self.result.probe("kafka", connect):
            return
        with opened[0] as cluster:
            if options is None:
                return
            self.result.probe("group", lambda: self._probe_group(cluster, options))
            if not options.schema_registry or self.result.probe("registry", lambda: _probe_registry(options)):
                self.result.probe("topics", lambda: self._probe_topics(cluster, options))

    def _probe_group(self, cluster: Cluster, options: ConsumerOptions) -> str:
        group = group_of(self._generation.definition, options)
        name = group if options.group or self._exists else group.rpartition("-")[0] + "-..."
        if not cluster.may_join(group):
            raise AccessDeniedError(f"The user may not join the group {name}. Grant it Read, or pass another --group.")
        return f"{name} may be joined."

    def _probe_topics(self, cluster: Cluster, options: ConsumerOptions) -> str:
        topic_ids, filler = cluster.partitions(options.topic_names), Filler(options, self.settings)
        beginnings, ends = cluster.beginnings(topic_ids), cluster.ends(topic_ids)
        filled = [partition for partition in topic_ids if beginnings[partition] < ends[partition]]
        filled = sorted(filled, key=lambda partition: partition.number)[:RECORDS]
        heads = [[(p, record) for record in next(cluster.read(p, beginnings[p], ends[p], RECORDS), [])] for p in filled]
        rejects: list[Reject] = []
        for partition, record in islice(filter(None, (each for row in zip_longest(*heads) for each in row)), RECORDS):
            batch, position = Batch(filler.mapper), f"{partition}@{record[0]}"
            _, halt = filler.fill(batch, Chunk(partition, record[0], record[0] + 1, [record]), topic_ids[partition])
            if halt is not None and not isinstance(halt, TruncateError):
                raise halt
            rejects += batch.rejects
            if batch.changes:
                self.result.records.append(_preview(position, batch.changes[0], filler.mapper))
            else:
                action = "reject" if batch.rejects else "stop" if halt else "skip"
                reason = batch.rejects[0].reason if batch.rejects else halt and str(halt)
                self.result.records.append(Preview(position, action, reason=reason or None))
        if self._nothing_fits():
            self.misfit = wrong_mapping(", ".join(options.topic_names), rejects, filler)
        if self._exists:
            require_continuity(cluster, self._index.positions(), topic_ids, self._index.name)
        offsets = sum(ends.values()) - sum(beginnings.values())
        return f"{', '.join(options.topic_names)}: {offsets:,} offsets in {len(topic_ids):,} partition(s)."

    def files(self, rows: Callable[[], Iterable[FileEvent | BadRow]]) -> None:
        def previews(samples: list[dict[str, Any]]) -> Iterator[Preview]:
            mapper = self._generation.mapper
            for row in islice(rows(), RECORDS):
                try:
                    if isinstance(row, BadRow):
                        raise BadRecordError(row.reason)
                    samples.append(row.fields or {})
                    yield _preview(row.position, mapper.change(row), mapper)
                except BadRecordError as error:
                    yield Preview(row.position, "reject", reason=str(error))

        def probe() -> str:
            samples: list[dict[str, Any]] = []
            self.result.records.extend(previews(samples))
            if self._nothing_fits():
                self.misfit = WrongMappingError("Every record that was tried is rejected.")
                self.misfit.rows, self.misfit.reason = samples, self.result.records[0].reason or ""
            return "They can be read."

        self.result.probe("files", probe)

    def _nothing_fits(self) -> bool:
        actions = {record.action for record in self.result.records}
        hopeless = "reject" in actions and "upsert" not in actions
        self.result.ok &= not hopeless
        return hopeless


def _probe_registry(options: ConsumerOptions) -> str:
    check_decoding(options)
    return "It answers."


def _preview(position: str, change: Change, mapper: Mapper) -> Preview:
    if change.text is None:
        return Preview(position, "delete", change.id.decode())
    document = mapper.document(change.id, change)
    time = None if change.time_ms is None else times.format_instant(change.time_ms)
    return Preview(position, "upsert", change.id.decode(), mapper.texts(document), time, document)
