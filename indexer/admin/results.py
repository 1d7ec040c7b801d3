"""What the operations answer with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from indexer.results import WriteResult

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the documents done and the documents in all."""


def no_progress(_done: int, _total: int) -> None:
    """The progress callback of a caller who gave none."""


@dataclass(slots=True)
class ShardStatus:
    documents: int
    terms: int
    segments: int
    segment_bytes: int
    dead_documents: int
    """Replaced or deleted, out of every counter, and waiting for a merge."""
    remembered_deletes: int
    sequence: int
    """Grows by one for each document written, and for each commit that only deletes. A rebuild starts it anew."""


@dataclass(slots=True)
class ServerStatus:
    """None is what the server does not let us read."""

    memory_bytes: int | None
    """Of the whole server, or the size of the embedded store's files."""
    max_memory_bytes: int | None
    eviction_policy: str | None
    replicas: int | None
    survives_restart: bool | None
    durability: str
    """The same in words."""


@dataclass(slots=True)
class Status:
    name: str
    store: str
    documents: int
    tokens: int
    segments: int
    rejects: int
    offsets: dict[str, int]
    shards: list[ShardStatus]
    servers: list[ServerStatus]
    settings: dict[str, Any]


@dataclass(slots=True)
class Verification:
    ok: bool
    documents: int
    terms: int
    problems: list[str]
    """The first few of each kind."""


@dataclass(slots=True)
class RetryResult:
    written: WriteResult
    """What the rejects that now fit did. `stale` counts those that a newer write had overtaken."""
    remaining: int


@dataclass(slots=True)
class Copied:
    """The outcome of a backup, a restore or a rebuild."""

    documents: int
    shards: int
    offsets: dict[str, int]
    file_bytes: int | None = None
