"""Writing and fetching documents."""

from dataclasses import dataclass, field
from typing import Any

import orjson
import xxhash
from pydantic import Field

from indexer.errors import DocumentNotFoundError, IndexNotFoundError, UsageError
from indexer.event import Event
from indexer.index import Index
from indexer.results import WriteResult, json_fields
from indexer.server import bodies, config
from indexer.server.guard import Access
from indexer.server.replies import HttpError
from indexer.server.routing import INDEX, Arguments, Routes
from indexer.server.service import Service
from indexer.store.records import Reject

routes = Routes()


class Ids(Arguments):
    id: list[str] = Field(min_length=1, max_length=config.BATCH)


@dataclass(slots=True)
class Documents:
    documents: list[dict[str, Any] | None]
    """In the order asked, with null for an id that has no document."""


@dataclass(slots=True)
class BadRecord:
    record: int
    """Its line in JSON Lines, or its place in an array, counted from 1."""
    reason: str
    position: str
    """Where it is kept among the index's rejects."""


@dataclass(slots=True)
class Written(WriteResult):
    rejects: list[BadRecord] = field(default_factory=list)
    error: str | None = None
    """Given, with `code`, when every record was rejected."""
    code: str | None = None

    @property
    def http_status(self) -> int:
        return 422 if self.error else 207 if self.rejected else 200


@dataclass(slots=True)
class _Record(Event):
    position: str = ""
    """What `Index.upsert` keeps it under if it is rejected."""


@routes.add("POST", f"{INDEX}/documents", Access.WRITE, "writes", statuses=(200, 207))
def upsert(service: Service, index: Index, raw: bytes) -> Written:
    """Add, replace or delete documents, given as a JSON array or as JSON Lines. They are searchable on return.

    The first write creates the index. A bad record is kept as a reject and listed, the others are written, and the
    status is 207, or 422 if all are bad. Sending the same body again is safe.
    """
    records, rejects = _records(raw), dict[str, BadRecord]()

    def note(reject: Reject) -> None:
        rejects[reject.position] = BadRecord(int(reject.position.rpartition(":")[2]), reject.reason, reject.position)

    try:
        result = index.upsert(records, keep_rejects=True, on_reject=note)
    except IndexNotFoundError:  # another process dropped the index that this worker had open, so this is a first write
        service.indexes.forget(index.name)
        result = service.indexes.get(index.name).upsert(records, keep_rejects=True, on_reject=note)
    written = Written(**json_fields(result), rejects=list(rejects.values()))
    if records and written.rejected == len(records):
        first = written.rejects[0]
        written.error = f"Every record was kept as a reject. Record {first.record}: {first.reason}"
        written.code = "bad_records"
    return written


@routes.add("GET", f"{INDEX}/documents/{{id}}")
def get(index: Index, doc_id: str) -> dict[str, Any]:
    """The stored document. The id may hold slashes."""
    if (document := index.get(doc_id)) is None:
        raise DocumentNotFoundError(f"Index {index.name!r} has no document with the id {doc_id!r}.")
    return document


@routes.add("DELETE", f"{INDEX}/documents/{{id}}", Access.WRITE, "writes")
def delete(index: Index, doc_id: str) -> WriteResult:
    """Delete a document. If there was none, `missing` is 1."""
    return index.delete([doc_id])


@routes.add("GET", f"{INDEX}/documents")
def get_many(index: Index, query: Ids) -> Documents:
    """Several stored documents."""
    return Documents(index.get_many(query.id))


@routes.add("DELETE", f"{INDEX}/documents", Access.WRITE, "writes")
def delete_many(index: Index, query: Ids) -> WriteResult:
    """Delete several documents."""
    return index.delete(query.id)


def _records(body: bytes) -> list[Event | Reject]:
    """Positions name the body by its hash, so sending it twice keeps each reject once."""
    if not body or body.isspace():
        raise UsageError("The body is empty. Send a JSON array of documents, or one document on each line.")
    bodies.check_values(body)
    source = f"http:{xxhash.xxh3_64_hexdigest(body)}"
    try:
        whole = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        _check_count(body.count(b"\n", 0, -1) + 1)
        lines = enumerate(body.split(b"\n"), 1)
        records = [_line(line, f"{source}:{number}") for number, line in lines if line.strip()]
        # Some lines of a broken array may parse alone, but they were not meant as JSON Lines.
        if body.lstrip().startswith(b"[") or all(isinstance(record, Reject) for record in records):
            raise bodies.not_json(error) from None
        return records
    values = whole if isinstance(whole, list) else [whole]
    _check_count(len(values))
    return [_record(value, f"{source}:{number}") for number, value in enumerate(values, 1)]


def _line(line: bytes, position: str) -> Event | Reject:
    try:
        return _record(orjson.loads(line), position)
    except orjson.JSONDecodeError as error:
        return Reject(position, f"The line is not JSON in UTF-8: {error.msg} at column {error.colno}.", line)


def _record(value: Any, position: str) -> Event | Reject:
    if type(value) is dict:
        return _Record(value, position=position)
    try:
        return Reject(position, "A document must be a JSON object.", orjson.dumps(value))
    except TypeError:
        raise UsageError("The body holds arrays nested hundreds deep, so nothing was done. Send objects.") from None


def _check_count(records: int) -> None:
    if records > config.RECORDS:
        raise HttpError(413, "over_limit", f"A body may hold {config.RECORDS:,} records. Split it.")
