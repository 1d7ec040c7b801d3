"""Answers and errors as they go on the wire."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from starlette.responses import FileResponse

from indexer import errors
from indexer.results import json_fields

Headers = Sequence[tuple[bytes, bytes]]

BINARY = "application/octet-stream"
NO_SNIFFING = (b"x-content-type-options", b"nosniff")
JSON_HEADERS = ((b"content-type", b"application/json"), (b"cache-control", b"no-store"), NO_SNIFFING)

_log = logging.getLogger("indexer.server")
_ADVICE = {
    401: [(b"www-authenticate", b"Bearer")],
    429: [(b"retry-after", b"1")],
    503: [(b"retry-after", b"1")],
}
# A subclass comes before its base.
_STATUSES: dict[type[Exception], tuple[int, str]] = {
    errors.SettingsMismatchError: (409, "settings_differ"),
    errors.LimitError: (400, "over_limit"),
    errors.UsageError: (400, "bad_request"),
    errors.BadRecordError: (422, "bad_records"),
    errors.IndexNotFoundError: (404, "index_not_found"),
    errors.DocumentNotFoundError: (404, "document_not_found"),
    errors.WaitTimeoutError: (408, "wait_timed_out"),
    errors.RejectsFullError: (409, "rejects_full"),
    errors.FormatVersionError: (409, "format_version"),
    errors.OutOfMemoryError: (503, "store_full"),
    errors.UnavailableError: (503, "unavailable"),
    errors.UnsafeServerError: (503, "store_unsafe"),
    errors.AccessDeniedError: (503, "store_refused"),
    errors.DamagedIndexError: (500, "index_damaged"),
    errors.IndexerError: (500, "failed"),
}


class HttpError(Exception):
    """A refusal that has no counterpart in the library."""

    def __init__(self, status: int, code: str, message: str, headers: Headers = ()) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers


def overloaded(what: str) -> HttpError:
    return HttpError(429, "overloaded", f"The server has too many {what} in hand. Nothing was done; try again shortly.")


@dataclasses.dataclass(slots=True)
class Error:
    error: str
    """The cause and the way out, for people."""
    code: str
    """For programs."""


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Headers = JSON_HEADERS


def json_reply(value: Any, status: int = 200, headers: Headers = JSON_HEADERS) -> Reply:
    """The same JSON as `as_json` gives, without first copying the value."""
    return Reply(status, orjson.dumps(value, json_fields, orjson.OPT_PASSTHROUGH_DATACLASS), headers)


def attachment(file: Path, name: str) -> FileResponse:
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff", "accept-ranges": "none"}
    return FileResponse(file, headers=headers, media_type=BINARY, filename=name)


def error_reply(error: Exception) -> Reply:
    message, extra = str(error), error.headers if isinstance(error, HttpError) else ()
    if isinstance(error, HttpError):
        status, code = error.status, error.code
    elif isinstance(error, errors.IndexerError):
        status, code = next(answer for kind, answer in _STATUSES.items() if isinstance(error, kind))
    else:
        _log.error("A request failed.", exc_info=error)
        status, code, message = 500, "failed", "The server failed. Its log has the details."
    body = Error(message.encode(errors="backslashreplace").decode(), code)
    return json_reply(body, status, [*JSON_HEADERS, *_ADVICE.get(status, ()), *extra])
