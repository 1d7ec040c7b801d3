"""A validated upsert or delete, and how a run of them folds over the stored records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from indexer.event import Event
from indexer.results import WriteResult
from indexer.store.records import Origin, Record

Current: TypeAlias = "Change | Record | None"
"""What an id stands for just before a change: an earlier change of the batch, or its stored record."""


@dataclass(slots=True, eq=False)
class Change:
    id: bytes
    text: bytes | None = None
    """What the analyzer reads. None makes this a delete."""
    body: bytes = b""
    flags: int = 0
    origin: Origin | None = None
    time_ms: int | None = None
    """None is the time of the commit."""
    version: int | None = None
    numbers: Sequence[float | None] = ()
    incomplete: Event | None = None
    """The event, if it leaves some fields as they are stored."""
    condition: Callable[[Current], bool] | None = None
    """Decides in place of the versions whether the change applies."""
    written_ms: int | None = None
    """Set when a record is copied, and so keeps its age."""
    forget: bool = False
    """A delete that leaves no tombstone."""

    @property
    def live(self) -> bool:
        return self.text is not None


def outranks(change: Change, current: "Change | Record") -> bool:
    """At equal versions the later change wins, except that a delete stays: replays must not undo it."""
    if change.version is None or current.version is None:
        return True
    return change.version > current.version or (change.version == current.version and current.live)


def fold(
    changes: Sequence[Change],
    stored: Mapping[bytes, Record],
    complete: Callable[[Change, Current], Change],
    expired_until_ms: int | None,
) -> tuple[dict[bytes, Change], WriteResult]:
    """The last effective change of each id, and counts as if each change had been committed alone."""
    final: dict[bytes, Change] = {}
    result = WriteResult()
    for change in changes:
        current = final.get(change.id) or stored.get(change.id)
        if change.condition is not None:
            applies = change.condition(current)
        else:
            applies = current is None or outranks(change, current)
        if not applies:
            result.stale += 1
            continue
        was_live = current is not None and current.live
        if change.incomplete is not None:
            change = complete(change, current)
        if change.text is None:
            result.deleted += was_live
            result.missing += not was_live
            if change.version is None and current is not None and current.version is not None:
                change = replace(change, version=current.version)
        elif expired_until_ms is not None and change.time_ms is not None and change.time_ms <= expired_until_ms:
            result.expired += 1
            change = Change(change.id, origin=change.origin, version=change.version)
        elif was_live:
            result.replaced += 1
        else:
            result.added += 1
        final[change.id] = change
    return final, result
