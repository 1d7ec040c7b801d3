"""The consumer's steps: find our place, fetch, fill a batch, commit it, and look around once a second.

The offsets in the index are the only truth. Any error voids our place, and the next step reads it again.
"""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from consumers.kafka import continuity
from consumers.kafka.cluster import Chunk, Cluster
from consumers.kafka.errors import TopicNotFoundError
from consumers.kafka.filling import Filler
from consumers.kafka.guard import Guard
from consumers.kafka.keywords import KeywordPublisher
from consumers.kafka.lineage import Lineage, client_id_of, group_of, note_of
from consumers.kafka.member import Member, OutOfLogError
from consumers.kafka.options import ConsumerOptions
from consumers.kafka.reporting import Reporter
from indexer.errors import IndexerError, IndexNotFoundError, StaleOffsetsError, UnavailableError
from indexer.index import Index
from indexer.native.jit import load_kernels
from indexer.results import WriteResult
from indexer.store.positions import Partition, Position
from indexer.write.batch import Batch, Span

_log = logging.getLogger("indexer")
_LOOK_EVERY_S = 1.0
_SIZES_EVERY_S = 5.0
# How long the rejects of a topic that has never fitted are held back while more records keep coming.
_HOLD_S = 2.0
# After a batch this large more is surely waiting, so the next is built while Redis commits this one.
_BEHIND_EVENTS = 1_000


@dataclass(slots=True)
class _Load:
    batch: Batch
    times_ms: dict[Partition, int] = field(default_factory=dict)
    halt: IndexerError | None = None
    """To be raised once the batch is in."""
    sent_at: float = 0.0


class Pipeline:
    def __init__(
        self,
        index: Index,
        options: ConsumerOptions,
        cluster: Cluster,
        lineage: Lineage,
        reporter: Reporter,
        stopping: Callable[[], bool],
        closing: contextlib.ExitStack,
    ) -> None:
        self._index, self._options, self._cluster = index, options, cluster
        self._lineage, self._reporter, self._stopping = lineage, reporter, stopping
        self._stream = index.stream()
        self._filler = Filler(options, self._stream.generation.settings)
        self._topic_ids = cluster.partitions(options.topic_names)
        self._stored = self._stream.positions()
        """As last read, and then as our own commits have moved them."""
        continuity.require_continuity(cluster, self._stored, self._topic_ids, index.name)
        consumed = {partition.topic for partition, at in self._stored.items() if at.next_offset}
        self._guard = None if options.accept_rejects else Guard(consumed if index.stats().documents else ())
        self._targets = cluster.ends(self._topic_ids) if options.until_caught_up else None
        self._flight: _Load | None = None
        self._look_at = self._sizes_at = self._placed_at = 0.0
        self._vanished = self._mirrored = False
        definition = self._stream.generation.definition
        self.group = group_of(definition, options)
        lineage.refuse_shared_group(definition)
        self._publisher = None
        if options.keywords_topic:
            self._publisher = KeywordPublisher(
                index, cluster, options.keywords_topic, options.keywords_count, self.group
            )
            closing.callback(self._publisher.close)
        load_kernels()  # before joining, so that neither the group nor the first record waits for them
        self.member = Member(cluster.connection, cluster.id, options.topic_names, self.group, client_id_of(definition))
        closing.callback(self.member.close)

    def step(self) -> bool:
        """Do a fraction of a second's work. Returns whether the consumer has caught up, if it is to stop then."""
        try:
            if self._vanished:
                self._lineage.revive(self._stream.generation.definition, self._stored)
                self._vanished = False
            return self._step()
        except StaleOffsetsError as error:
            _log.info("%s Reading on from the stored offsets.", error)
        except IndexNotFoundError:
            if self._vanished:
                raise
            self._vanished = True
        except (UnavailableError, TopicNotFoundError):
            self._lose_place()
            raise
        self._lose_place()
        return False

    def wait(self) -> None:
        """During an outage, stay in the group and keep the lag current. It takes a fraction of a second."""
        with contextlib.suppress(IndexerError, OutOfLogError):
            self.member.poll()
            self._report_lag(self._cluster.ends(self.member.partitions))

    def finish(self) -> None:
        with contextlib.suppress(UnavailableError, StaleOffsetsError):
            self._flush()
        self._mirror(wait=True)

    def _step(self) -> bool:
        member = self.member
        if not member.placed:
            self._flush()
            if member.joined:
                self._find_place()
        if time.monotonic() >= self._look_at:
            self._look_around()
        if not member.has_backlog and not self._poll():
            self._flush()
            member.note_gaps()
        if member.placed and member.has_backlog:
            self._commit(self._fill())
        # Finding our place only reads, so it does not show that a full Redis has room again.
        if member.placed and time.monotonic() > self._placed_at + _LOOK_EVERY_S:
            self._reporter.working()
        return self._caught_up()

    def _poll(self) -> bool:
        try:
            return self.member.poll()
        except OutOfLogError as signal:
            diverged = signal.args[0]
        self._flush()
        topic_ids, stored = self._cluster.partitions(self._options.topic_names), self._stream.positions()
        continuity.require_continuity(self._cluster, stored, topic_ids, self._index.name)
        for partition, end in diverged.items():
            if partition in stored and (end is None or stored[partition].next_offset > end):
                raise continuity.cut_short(partition, stored[partition].next_offset, end, self._index.name)
        raise StaleOffsetsError("Our position is no longer in Kafka's log.")

    def _fill(self) -> _Load:
        self._follow_settings()
        load, hold_until = _Load(self._stream.batch()), time.monotonic() + _HOLD_S
        while not (load.batch.full or load.halt):
            if chunk := self.member.take():
                if self._add(load, chunk):
                    break
            elif not (self._guard and self._guard.undecided and time.monotonic() < hold_until and self._poll()):
                break
        if self._guard and (topic := self._guard.verdict()):
            self._guard.cut(load.batch, topic)
            load.halt = self._guard.error(topic, self._filler)
        return load

    def _add(self, load: _Load, chunk: Chunk) -> bool:
        """Returns whether the guard has seen enough."""
        batch, (partition, start, end, records) = load.batch, chunk
        topic_id, changes, rejects = self._stored[partition].topic_id, len(batch.changes), len(batch.rejects)
        taken, load.halt = self._filler.fill(batch, chunk, topic_id)
        if taken < len(records):
            end = records[taken][0]
            self.member.put_back(Chunk(partition, end, chunk.end, records[taken:]))
        batch.spans[partition] = Span(
            batch.spans[partition].start if partition in batch.spans else start, end, topic_id
        )
        if taken and records[0][1] > 0:
            load.times_ms.setdefault(partition, records[0][1])
        return self._guard is not None and self._guard.see(partition, batch.changes[changes:], batch.rejects[rejects:])

    def _commit(self, load: _Load) -> None:
        load.sent_at = time.monotonic()
        result = self._stream.submit(load.batch)
        previous, self._flight = self._flight, load
        self._landed(previous, result)
        if load.halt or self._publisher or not (self.member.has_backlog or len(load.batch) >= _BEHIND_EVENTS):
            self._flush()
        if not self._mirrored:  # at once, because it is also the only record outside the store that the index existed
            self._mirror()
        if load.halt:
            raise load.halt

    def _flush(self) -> None:
        load, self._flight = self._flight, None
        if load is not None:
            self._landed(load, self._stream.flush())

    def _landed(self, load: _Load | None, result: WriteResult) -> None:
        if load is not None:
            batch = load.batch
            self._stored |= {partition: Position(span.end, span.topic_id) for partition, span in batch.spans.items()}
            reject = batch.rejects[0] if batch.rejects else None
            self._reporter.committed(result, time.monotonic() - load.sent_at, load.times_ms, reject)
            if reject is not None:
                self._sizes_at = 0.0
            if self._publisher:
                self._publisher.publish(batch, self._filler)

    def _lose_place(self) -> None:
        # The error may have come from Kafka, with a commit still on its way.
        with contextlib.suppress(IndexerError):
            self._flush()
        self.member.pause()

    def _find_place(self) -> None:
        partitions, known = self.member.partitions, self._stored
        self._topic_ids = self._cluster.partitions(self._options.topic_names)
        stored = self._stream.positions()
        if new := [partition for partition in partitions if partition not in stored]:
            # Offsets that the store had and has lost must not silently skip to where the log now begins.
            continuity.require_in_log(self._cluster, {p: 0 for p in new if p in known}, self._index.name)
            starts = self._cluster.beginnings(new)
            self._stream.start({p: Position(starts[p], self._topic_ids.get(p, "")) for p in new})
            stored = self._stream.positions()
            if not all(partition in stored for partition in new):
                raise StaleOffsetsError("The store lost the offsets that it had just been given.")
        self._stored = known | stored
        continuity.require_same_topics(stored, self._topic_ids, self._index.name)
        self._follow_settings()
        if self._guard:
            self._guard.rewind()
        ours = {partition: stored[partition] for partition in partitions}
        if self._publisher is None or self._publisher.catch_up(ours, self._filler, self._stopping):
            self.member.seek({partition: at.next_offset for partition, at in ours.items()})
            self._placed_at = time.monotonic()

    def _follow_settings(self) -> None:
        """Any call to the stream may have moved it to a rebuilt generation, which can map records otherwise."""
        if self._filler.settings is not self._stream.generation.settings:
            self._filler = Filler(self._options, self._stream.generation.settings)

    def _look_around(self) -> None:
        """Even on a quiet topic, the store may have gone back in time or the topic been recreated."""
        self._flush()
        life, stored = self._lineage.store_life(), self._stream.positions()
        self._lineage.survived(life)
        ours = self.member.partitions if self.member.placed else []
        if moved := next((partition for partition in ours if stored.get(partition) != self._stored[partition]), None):
            raise StaleOffsetsError(f"The stored offset of {moved} has changed.")
        self._stored |= stored
        self._topic_ids = self._cluster.partitions(self._options.topic_names)
        continuity.require_same_topics(stored, self._topic_ids, self._index.name)
        self.member.note_gaps()
        self._mirror()
        self._report_lag({partition: end for partition in ours if (end := self.member.end_of(partition)) is not None})
        if time.monotonic() >= self._sizes_at:
            status, self._sizes_at = self._index.status(), time.monotonic() + _SIZES_EVERY_S
            self._reporter.sizes(status.rejects, status.segments)
        self._look_at = time.monotonic() + _LOOK_EVERY_S

    def _caught_up(self) -> bool:
        if self._targets is None or not self.member.placed:
            return False
        ours = self.member.partitions
        if any(self._stored[partition].next_offset < self._targets.get(partition, 0) for partition in ours):
            return False
        self._flush()
        stored = self._stream.positions()  # other members may hold the rest
        return all(stored[p].next_offset >= end if p in stored else not end for p, end in self._targets.items())

    def _mirror(self, wait: bool = False) -> None:
        # An index that may yet be discarded leaves no trace in Kafka, where it would look like a lost one.
        if self.member.placed and (wait or self._reporter.total.added or not self._lineage.created):
            offsets = {partition: self._stored[partition].next_offset for partition in self.member.partitions}
            self.member.mirror(offsets, note_of(self._stream.generation.settings), wait)
            self._mirrored = any(offsets.values())

    def _report_lag(self, ends: dict[Partition, int]) -> None:
        stored = self._stored
        self._reporter.lag({p: max(end - stored[p].next_offset, 0) for p, end in ends.items() if p in stored})
