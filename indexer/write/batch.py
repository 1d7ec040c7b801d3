"""What is committed together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from indexer import times
from indexer.event import Event
from indexer.store.positions import Partition
from indexer.store.records import Origin, Reject
from indexer.write.change import Change
from indexer.write.mapping import Mapper

# Redis answers no one while it commits. These keep a commit to some tens of milliseconds.
MAX_EVENTS = 10_000
MAX_TEXT_BYTES = 4 * 2**20


class Span(NamedTuple):
    """The offsets [start, end) of one partition, all of whose records are in the batch."""

    start: int
    end: int
    topic_id: str


@dataclass(slots=True)
class Batch:
    mapper: Mapper
    changes: list[Change] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    cleared_rejects: list[Reject] = field(default_factory=list)
    spans: dict[Partition, Span] = field(default_factory=dict)
    size_bytes: int = 0

    def __len__(self) -> int:
        return len(self.changes) + len(self.rejects)

    def add(self, item: Mapping[str, Any] | Event, origin: Origin | None = None, place: str = "") -> Change:
        """Raises BadRecordError, and then leaves the batch as it was."""
        return self.append(self.mapper.change(item, origin, place))

    def append(self, change: Change) -> Change:
        self.changes.append(change)
        text = change.text or b""
        # Other scripts count double: indexed by character and by pair, they have far more terms a byte.
        self.size_bytes += max(len(change.body), len(text) if text.isascii() else 2 * len(text))
        return change

    def reject(self, reject: Reject) -> None:
        self.rejects.append(reject._replace(rejected_ms=reject.rejected_ms or times.now_ms()))
        self.size_bytes += len(reject.value or b"")

    @property
    def full(self) -> bool:
        """Stop adding once this holds: a segment has room for only so many documents."""
        return self.size_bytes >= MAX_TEXT_BYTES or len(self.changes) + len(self.rejects) >= MAX_EVENTS
