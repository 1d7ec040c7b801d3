"""Committing batches. The next batch is built while the store commits the last."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from indexer import limits
from indexer.errors import RejectsFullError, StaleOffsetsError, UnavailableError
from indexer.mirror.source import SegmentGoneError
from indexer.results import WriteResult
from indexer.store.link import Pending, replies_to
from indexer.store.positions import Partition, Position
from indexer.store.shard import Commit, Lookup, Shard, ShardSealedError, shard_of
from indexer.write.batch import Batch
from indexer.write.change import Change
from indexer.write.draft import Draft, Tools

_MAX_ATTEMPTS = 200


@dataclass(slots=True)
class _Flight:
    batch: Batch
    drafts: list[Draft]
    """Those that have yet to be committed."""
    sent: list[tuple[Draft, Pending, WriteResult]] = field(default_factory=list)
    result: WriteResult = field(default_factory=WriteResult)
    remember_deletes: bool = False


class Writer:
    """One thread at a time may use it. After an error nothing is in flight, and it can be used again."""

    def __init__(self, tools: Tools, shards: Sequence[Shard], on_commit: Callable[[], None]) -> None:
        self._tools, self._shards, self._on_commit = tools, shards, on_commit
        self._id = secrets.token_hex(10)
        self._number = 0
        self._flight: _Flight | None = None

    def batch(self) -> Batch:
        return Batch(self._tools.mapper)

    def commit(self, batch: Batch) -> WriteResult:
        self.submit(batch)
        return self.flush()

    def submit(self, batch: Batch) -> WriteResult:
        """Send a batch without waiting for it. Returns the result of the one before, which is now committed."""
        previous, self._flight = self._flight, None
        flight = _Flight(batch, self._drafts(batch))
        result = self._land(previous)
        self._send(flight)
        self._flight = flight
        return result

    def flush(self) -> WriteResult:
        flight, self._flight = self._flight, None
        return self._land(flight)

    def store_positions(self, positions: dict[Partition, Position], overwrite: bool) -> None:
        names = [partition.encode() for partition in positions]
        for shard in self._shards:
            found = shard.lookup((), names)()
            stored = zip(names, found.offsets, positions.values(), strict=True)
            moves = [(name, (raw or b"").decode(), to.encode()) for name, raw, to in stored if overwrite or not raw]
            reply = self._start(shard, Commit(found, moves), replicated=overwrite)() if moves else "done"
            if reply == "sealed":
                raise ShardSealedError
            if reply == "offsets":
                raise StaleOffsetsError("A consumer moved the offsets meanwhile.")

    def _start(self, shard: Shard, commit: Commit, replicated: bool) -> Pending:
        self._number += 1
        return shard.commit(commit, self._id, self._number, replicated)

    def _drafts(self, batch: Batch) -> list[Draft]:
        """Step 1: analyze, outside any lock or transaction."""
        shares: list[list[Change]] = [batch.changes]
        if len(self._shards) > 1:
            shares = [[] for _ in self._shards]
            for change in batch.changes:
                shares[shard_of(change.id, len(shares))].append(change)
        # Every shard follows the offsets, and shard 0 knows the rejects, whether or not it gets a document.
        return [
            Draft(self._tools, shard, share)
            for shard, share in zip(self._shards, shares, strict=True)
            if share or batch.spans or shard is self._shards[0]
        ]

    def _send(self, flight: _Flight) -> None:
        """Steps 2 and 3: read what the batch replaces, then start the script that checks it and writes."""
        batch, drafts, flight.drafts = flight.batch, flight.drafts, []
        partitions = [partition.encode() for partition in batch.spans]
        lookups = replies_to([draft.shard.lookup(draft.ids, partitions) for draft in drafts])
        if any(found.seal for found in lookups):
            raise ShardSealedError
        _check_offsets(batch, lookups, all_shards=len(drafts) == len(self._shards))
        # While a reject may be retried, a delete must be remembered, or the retry would undo it.
        flight.remember_deletes |= bool(batch.rejects) or lookups[0].has_rejects
        for draft, found in zip(drafts, lookups, strict=True):
            try:
                commit, result = self._plan(flight, draft, found)
            except SegmentGoneError:
                flight.drafts.append(draft)
                continue
            if commit.written_ids or commit.removed_ids or commit.offsets or commit.edits:
                # Kafka can replay what a failover loses. Nothing can replay a direct write.
                flight.sent.append((draft, self._start(draft.shard, commit, replicated=not batch.spans), result))
            else:
                flight.result += result

    def _plan(self, flight: _Flight, draft: Draft, found: Lookup) -> tuple[Commit, WriteResult]:
        batch, moves, covered = flight.batch, [], {}
        for (partition, span), raw in zip(batch.spans.items(), found.offsets, strict=True):
            assert raw is not None
            stored = Position.decode(raw).next_offset
            if stored > span.start:
                covered[partition.source(span.topic_id)] = stored
            if stored < span.end:
                moves.append((partition.encode(), raw.decode(), Position(span.end, span.topic_id).encode()))
        changes, rejects = draft.changes, batch.rejects
        if covered:  # a crash between two shards' commits left this one ahead
            changes = [c for c in changes if c.origin is None or c.origin[1] >= covered.get(c.origin[0], 0)]
            rejects = [r for r in rejects if r.origin is None or r.origin[1] >= covered.get(r.origin[0], 0)]
        commit, result = draft.plan(changes, found, flight.remember_deletes)
        commit.offsets = moves
        if draft.shard is self._shards[0] and (rejects or batch.cleared_rejects):
            cleared = {reject.field: None for reject in batch.cleared_rejects}
            commit.edits["rejects"] = {**cleared, **{reject.field: reject.encode() for reject in rejects}}
            result.rejected = len(rejects)
        return commit, result

    def _land(self, flight: _Flight | None) -> WriteResult:
        """Step 4: wait for each shard, and plan again for those where another writer came between."""
        if flight is None:
            return WriteResult()
        for _ in range(_MAX_ATTEMPTS):
            replies = [(draft, pending(), result) for draft, pending, result in flight.sent]
            flight.sent = []
            self._on_commit()
            for draft, reply, result in replies:
                if reply in ("done", "repeat"):
                    flight.result += result
                elif reply == "sealed":
                    raise ShardSealedError
                elif reply == "rejects":
                    raise RejectsFullError(
                        f"The index keeps at most {limits.REJECTS:,} rejects of {limits.REJECT_BYTES >> 20} MiB "
                        "in all, and none is ever dropped. See `indexer rejects list`, then retry or clear them."
                    )
                else:
                    flight.drafts.append(draft)
            if not flight.drafts:
                return flight.result
            self._send(flight)
        raise UnavailableError(
            "Other writers keep changing these documents. Try again; if it lasts, run `indexer verify`."
        )


def _check_offsets(batch: Batch, lookups: Sequence[Lookup], all_shards: bool) -> None:
    """A batch starts where the shard that is furthest behind stands. This is all the fencing there is."""
    for i, (partition, span) in enumerate(batch.spans.items()):
        stored = [Position.decode(found.offsets[i] or b"-1") for found in lookups]
        lowest = min(stored)
        in_place = lowest.next_offset == span.start or (lowest.next_offset > span.start and not all_shards)
        if not in_place or any(position.topic_id != span.topic_id for position in stored):
            raise StaleOffsetsError(
                f"The batch starts at offset {span.start} of {partition}, but the index is at {lowest.next_offset}."
            )
