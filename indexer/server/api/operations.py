"""Indexes, their status and rejects, backups and rebuilds."""

import base64
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field
from starlette.responses import FileResponse

from indexer import limits, times
from indexer.admin.results import Copied, RetryResult, Status, Verification
from indexer.errors import DamagedIndexError, FormatVersionError, IndexerError, UsageError
from indexer.index import Index
from indexer.server.config import PartitionLag
from indexer.server.guard import Access
from indexer.server.replies import BINARY, attachment
from indexer.server.routing import INDEX, Arguments, Routes
from indexer.server.service import Service
from indexer.settings import Settings
from indexer.store.records import Reject

routes = Routes()

_REJECT_BYTES_SHOWN = 4_096


class Page(Arguments):
    limit: int = Field(100, ge=0, le=limits.REJECTS)
    newest: bool = False
    """Begin with the newest, not the oldest."""
    position: list[str] = Field(default_factory=list)
    """List only the rejects at these positions, and give them whole."""


class Positions(Arguments):
    position: list[str] = Field(default_factory=list)
    """A reject to forget. With none, all are forgotten."""


class Restoring(Arguments):
    replace: bool = False
    """Replace the index if it exists."""
    shards: int | None = Field(None, ge=1, le=limits.SHARDS)
    """By default as many as the backup had."""


@dataclass(slots=True)
class Listed:
    name: str


@dataclass(slots=True)
class Listing:
    indexes: list[Listed]
    default: str
    """The server's `--index`."""


@dataclass(slots=True)
class Described:
    index: str
    settings: dict[str, object]


@dataclass(slots=True)
class Dropped:
    dropped: str


@dataclass(slots=True)
class Lag:
    partitions: list[PartitionLag] | None = None
    """Left out when the server was not told where Kafka is."""


@dataclass(slots=True)
class ShownReject:
    position: str
    reason: str
    time: str
    bytes: int
    value: str | None
    """As text, with bytes that are not UTF-8 escaped. Only the first 4,096 bytes, unless asked for by position."""
    key: str | None
    value_base64: str | None = None
    """Exactly as it came, when asked for by position."""


@dataclass(slots=True)
class Rejects:
    rejects: list[ShownReject]
    total: int


@dataclass(slots=True)
class Cleared:
    cleared: int


@routes.add("GET", "/v1/indexes")
def list_indexes(service: Service) -> Listing:
    """The names of the store's indexes."""
    return Listing([Listed(name) for name in service.indexes.catalog.names()], service.config.index)


@routes.add("PUT", INDEX, Access.WRITE, "writes")
def create(service: Service, name: str, body: Settings) -> Described:
    """Create an index. If it exists, the given settings must agree with it."""
    with service.indexes.transient(name, body) as index:
        index.handle.ensure()
        return describe(index)


@routes.add("GET", INDEX)
def describe(index: Index) -> Described:
    """An index's settings."""
    return Described(index.name, index.settings.model_dump())


@routes.add("DELETE", INDEX, Access.WRITE, "writes")
def drop(service: Service, index: Index) -> Dropped:
    """Remove an index with all its documents, offsets and rejects."""
    index.drop()
    service.indexes.forget(index.name)
    return Dropped(index.name)


@routes.add("GET", f"{INDEX}/status")
def status(index: Index) -> Status:
    """Sizes, rejects, offsets, and whether the store would survive a restart."""
    return index.status()


@routes.add("GET", f"{INDEX}/lag", lane="kafka")
def lag(service: Service, index: Index) -> Lag:
    """How far the index is behind each Kafka partition."""
    index.handle.current()
    return Lag(service.config.lag(index) if service.config.lag else None)


@routes.add("GET", f"{INDEX}/rejects", lane="batches")
def rejects(index: Index, query: Page) -> Rejects:
    """The records that could not be indexed."""
    every, wanted = index.rejects(), set(query.position)
    chosen = [reject for reject in every if not wanted or reject.position in wanted][:: -1 if query.newest else 1]
    return Rejects([_shown(reject, whole=bool(wanted)) for reject in chosen[: query.limit]], len(every))


@routes.add("POST", f"{INDEX}/rejects/retry", Access.WRITE, "jobs")
def retry_rejects(service: Service, index: Index) -> RetryResult:
    """Index the rejects that fit now. None overwrites a newer document."""
    decoder = service.config.decoder
    return index.retry_rejects(decoder(index.settings) if decoder else None)


@routes.add("DELETE", f"{INDEX}/rejects", Access.WRITE, "writes")
def clear_rejects(index: Index, query: Positions) -> Cleared:
    """Forget rejects."""
    return Cleared(index.clear_rejects(query.position or None))


@routes.add("POST", f"{INDEX}/verify", lane="jobs")
def verify(index: Index) -> Verification:
    """Recount every counter from the stored documents. It writes nothing."""
    return index.verify()


@routes.add("GET", f"{INDEX}/backup", lane="jobs", media_type=BINARY)
def backup(index: Index, download: Path) -> FileResponse:
    """One file with the settings, documents, versions, rejects and offsets."""
    index.backup(download)
    return attachment(download, f"{index.name}.backup")


@routes.add("POST", f"{INDEX}/restore", Access.WRITE, "jobs")
def restore(index: Index, query: Restoring, upload: Path) -> Copied:
    """Make the index what the uploaded backup holds. Until that has wholly succeeded, nothing changes."""
    try:
        return index.restore(upload, shards=query.shards, replace=query.replace)
    except (UsageError, DamagedIndexError, FormatVersionError) as error:
        raise _blame_upload(error, upload) from None


@routes.add("POST", f"{INDEX}/rebuild", Access.WRITE, "jobs")
def rebuild(index: Index, body: Settings) -> Copied:
    """Index the stored documents again with the given settings changed, while reading and writing go on."""
    return index.rebuild(**body.model_dump(exclude_unset=True))


def _blame_upload(error: IndexerError, upload: Path) -> IndexerError:
    """A fault of the file is the caller's, and the file's place on the server is not their business."""
    return UsageError(str(error).replace(str(upload), "The upload")) if str(upload) in str(error) else error


def _shown(reject: Reject, whole: bool) -> ShownReject:
    value, key = (
        None if raw is None else raw[: None if whole else _REJECT_BYTES_SHOWN].decode(errors="backslashreplace")
        for raw in (reject.value, reject.key)
    )
    exact = base64.b64encode(reject.value).decode() if whole and reject.value is not None else None
    time = times.format_instant(reject.rejected_ms)
    return ShownReject(reject.position, reject.reason, time, len(reject.value or b""), value, key, exact)
