"""Cursors. One carries the statistics of its first page, so later pages rank as that one did while IDF moves."""

import base64
import zlib
from typing import Annotated, NamedTuple

import orjson
from pydantic import Field, TypeAdapter

from indexer.errors import UsageError
from indexer.query.request import Request

_Count = Annotated[int, Field(ge=0, lt=2**53)]


class Cursor(NamedTuple):
    fingerprint: int
    now_ms: _Count
    """What `now` meant in the filters."""
    documents: _Count
    tokens: _Count
    frequencies: list[_Count]
    tier: Annotated[int, Field(ge=0, le=1)]
    """1 once the documents that hold the whole run are used up."""
    key: float
    id: str

    def encode(self) -> str:
        return base64.urlsafe_b64encode(orjson.dumps(tuple(self))).decode().rstrip("=")


def fingerprint(request: Request, scoring: str) -> int:
    parts = (request.query, scoring, request.plain, request.require_all, request.sort, *request.filters)
    return zlib.crc32(ascii(parts).encode())


def decode(request: Request, scoring: str) -> Cursor:
    try:
        cursor = TypeAdapter(Cursor).validate_json(base64.urlsafe_b64decode(f"{request.cursor}==="))
    except ValueError:
        raise mismatch() from None
    if cursor.fingerprint != fingerprint(request, scoring) or max(cursor.frequencies, default=0) > cursor.documents:
        raise mismatch()
    return cursor


def mismatch() -> UsageError:
    return UsageError("The cursor is not from this query. Repeat the query and options that gave it, or leave it out.")
