"""Removing documents past the index's retention, and deletes that need not be remembered any longer."""

import math

from indexer import times
from indexer.mirror.mirror import Mirror
from indexer.store.records import Record
from indexer.store.shard import Shard
from indexer.write.batch import MAX_EVENTS
from indexer.write.change import Change, Current
from indexer.write.writer import Writer

# Deletes are small, but each one's old text is read and analyzed.
_PER_COMMIT = MAX_EVENTS // 4


def expire_documents(mirror: Mirror, writer: Writer, retain_ms: int) -> int:
    cutoff = times.now_ms() - retain_ms

    def still_overdue(current: Current) -> bool:
        return isinstance(current, Record) and current.live and current.time_ms <= cutoff

    removed = 0
    for part in mirror.stored().view.between(-math.inf, cutoff).parts:
        ids = part.segment.ids.take(part.documents()).tolist()
        for start in range(0, len(ids), _PER_COMMIT):
            batch = writer.batch()
            batch.changes = [Change(i, condition=still_overdue) for i in ids[start : start + _PER_COMMIT]]
            removed += writer.commit(batch).deleted
    return removed


def expire_tombstones(shard: Shard, writer: Writer, remember_ms: int, cursor: bytes) -> bytes:
    """Go on scanning from a cursor for as long as that finds work. Returns where to go on next time."""
    cutoff = times.now_ms() - remember_ms

    def still_overdue(current: Current) -> bool:
        return isinstance(current, Record) and not current.live and current.written_ms <= cutoff

    while True:
        cursor, page = shard.page("tombstones", cursor, _PER_COMMIT)
        batch = writer.batch()
        batch.changes = [Change(i, condition=still_overdue, forget=True) for i, at in page.items() if int(at) <= cutoff]
        if batch.changes:
            writer.commit(batch)
        if cursor == b"0" or not batch.changes:
            return cursor
