"""Listing, retrying and clearing the records that could not be indexed."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import orjson

from indexer.admin.results import RetryResult
from indexer.errors import BadRecordError, UsageError
from indexer.event import Event
from indexer.generation import Generation
from indexer.results import WriteResult
from indexer.store.records import Record, Reject

if TYPE_CHECKING:
    from indexer.write.change import Change, Current

Decode = Callable[[Reject], Event | None]
"""Raises BadRecordError if the reject is still bad. None means that it holds nothing to index."""


def listing(generation: Generation) -> list[Reject]:
    """Oldest first."""
    stored = {field: raw for page in generation.shards[0].scan("rejects", 100) for field, raw in page.items()}
    rejects = map(Reject.decode, stored.values())
    return sorted(rejects, key=lambda r: (r.rejected_ms, r.origin or (), len(r.position), r.position))


def clear(generation: Generation, positions: Collection[str] | None) -> int:
    rejects = listing(generation)
    if positions is not None:
        wanted = {positions} if isinstance(positions, str) else set(positions)
        if unknown := wanted.difference(reject.position for reject in rejects):
            raise UsageError(f"No reject is at {min(unknown)!r}. `indexer rejects list` shows their positions.")
        rejects = [reject for reject in rejects if reject.position in wanted]
    _settle(generation, cleared=rejects)
    return len(rejects)


def decode_json(reject: Reject) -> Event:
    """Reads what `Index.upsert` rejected."""
    if reject.format != "json" or reject.key is not None or reject.value is None:
        raise BadRecordError(reject.reason)
    try:
        fields = orjson.loads(reject.value)
    except ValueError:
        raise BadRecordError(reject.reason) from None
    if not isinstance(fields, dict):
        raise BadRecordError(reject.reason)
    return Event(fields, fallback_id=reject.fallback_id, timestamp_ms=reject.timestamp_ms)


class _Attempt:
    """A reject that now fits. It is written only if it is newer than what its id holds."""

    def __init__(self, reject: Reject, change: "Change") -> None:
        self.reject, self.change, self.in_doubt = reject, change, False
        change.condition, change.written_ms = self._is_newer, reject.rejected_ms
        if change.time_ms is None:
            change.time_ms = reject.rejected_ms

    def _is_newer(self, current: "Current") -> bool:
        from indexer.write.change import outranks

        ours, self.in_doubt = self.reject.origin, False
        if current is None:
            return True
        if self.change.version is not None and current.version not in (None, self.change.version):
            return outranks(self.change, current)
        if ours is not None and current.origin is not None and ours[0] == current.origin[0]:
            return ours[1] > current.origin[1]
        self.in_doubt = isinstance(current, Record) and current.written_ms >= self.reject.rejected_ms
        return not self.in_doubt


def retry(generation: Generation, decode: Decode) -> RetryResult:
    """Documents are committed before their rejects are cleared, so a crash between the two loses nothing."""
    written, attempts, cleared, kept = WriteResult(), list[_Attempt](), list[Reject](), list[Reject]()
    with generation.writer() as writer:
        batch = writer.batch()
        for reject in listing(generation):
            try:
                if (event := decode(reject)) is None:
                    cleared.append(reject)
                else:
                    attempts.append(_Attempt(reject, batch.add(event, reject.origin)))
            except BadRecordError as error:
                kept.append(reject._replace(reason=str(error)))
            if batch.full:
                written += writer.commit(batch)
                batch = writer.batch()
        written += writer.commit(batch)
    for attempt in attempts:
        if attempt.in_doubt:  # only clocks say which is newer, so both are kept
            reason = f"It fits now, but {attempt.change.id.decode()!r} was written again since. Clear it, or resend it."
            kept.append(attempt.reject._replace(reason=reason))
        else:
            cleared.append(attempt.reject)
    _settle(generation, cleared, kept)
    return RetryResult(written, len(kept))


def _settle(generation: Generation, cleared: Sequence[Reject], kept: Sequence[Reject] = ()) -> None:
    with generation.writer() as writer:
        batch = writer.batch()
        batch.cleared_rejects += cleared
        for reject in kept:
            batch.reject(reject)
            if batch.full:
                writer.commit(batch)
                batch = writer.batch()
        writer.commit(batch)
