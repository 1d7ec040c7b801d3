"""What a source hands to the index: one decoded record, before the field mapping is applied."""

from dataclasses import dataclass
from typing import Any, ClassVar

import orjson
import xxhash

from indexer import limits
from indexer.errors import BadRecordError, UsageError


@dataclass(slots=True)
class Event:
    """A document with what its source knows about it. A plain dict stands for `Event(fields=that dict)`."""

    op_is_data: ClassVar[bool] = False
    """For a source that says outside the row what a change is: a field named `op` is then an ordinary one."""

    fields: dict[str, Any] | None
    """The row, as JSON values. None deletes the key's document."""

    key: Any = None
    """The decoded message key (text, integer or object). It stands in for a missing id."""

    delete: bool = False
    """Delete the document that `fields` or `key` identifies."""

    version: int | None = None
    """The source's log position, from 0 to 2**128 - 1. The index's version field takes precedence."""

    unchanged: tuple[str, ...] = ()
    """Top-level fields that are absent from `fields` and keep their stored values."""

    fallback_id: str | None = None
    """The id to use when neither `fields` nor `key` has one."""

    timestamp_ms: int | None = None
    """The event's time when the index declares no time field, or the document lacks it."""


def content_digest(fields: dict[str, Any]) -> str:
    """The start of the id of a row that has none. A change to it would double such rows on their next ingest."""
    return xxhash.xxh3_128_hexdigest(orjson.dumps(fields, str, orjson.OPT_SORT_KEYS))


def encode_id(doc_id: str) -> bytes:
    if not 0 < len(doc_id) <= limits.ID_CHARACTERS:
        raise BadRecordError(f"An id must have 1 to {limits.ID_CHARACTERS} characters, not {len(doc_id):,}.")
    if "\0" not in doc_id:
        try:
            return doc_id.encode()
        except UnicodeEncodeError:
            pass
    raise BadRecordError(f"The id {doc_id!r} holds a NUL or half a surrogate pair. Remove it.")


def id_bytes(doc_id: str | int) -> bytes:
    """An id that a caller passed, as it is stored."""
    if isinstance(doc_id, bool) or not (isinstance(doc_id, str) or hasattr(doc_id, "__index__")):
        raise UsageError(f"An id is text or an integer, not {type(doc_id).__name__}.")
    try:
        return encode_id(str(doc_id))
    except BadRecordError as error:
        raise UsageError(str(error)) from None
