"""Debezium change events: envelopes, and rows flattened by `ExtractNewRecordState`."""

import base64
import hashlib
import uuid
from typing import Any

from consumers.formats import mongodb
from consumers.formats.diagnosis import not_an_object
from consumers.formats.log_positions import Source, log_position, natural
from consumers.formats.payloads import Payloads
from indexer.errors import BadRecordError, IndexerError
from indexer.event import Event

UNAVAILABLE_MARKER = "__debezium_unavailable_value"


class TruncateError(IndexerError):
    """The source table was truncated, and the policy is to stop. The record is not a reject."""


class _RowEvent(Event):
    __slots__ = ()
    op_is_data = True


class DebeziumDecoder:
    def __init__(self, payloads: Payloads, stop_on_truncate: bool) -> None:
        self._payloads = payloads
        self._stop_on_truncate = stop_on_truncate
        forms = _marker_forms(UNAVAILABLE_MARKER)
        self._marker_texts = frozenset(form for form in forms if isinstance(form, str))
        self._marker_containers = [form for form in forms if not isinstance(form, str)]

    def __call__(self, key: bytes | None, value: bytes | None) -> Event | None:
        record = None if value is None else self._payloads.row(value)
        if record is None:
            return Event(None, mongodb.parse_key(self._payloads.required_key(key), is_mongodb=False), True)
        if _is_envelope(record):
            op, source = record["op"], record.get("source")
            source = source if isinstance(source, dict) else {}
            row = record.get("before" if op == "d" else "after")
        elif _is_bookkeeping(record):
            return None
        else:
            row, source = record, _flattened_source(record)
            op = row.pop("__op", None)
            if row.pop("__deleted", None) in ("true", True):
                op = "d"
        if op == "t" and self._stop_on_truncate:
            raise _truncate_error(source)
        if op in ("t", "m"):  # "m" is a message that an application wrote to Postgres's log
            return None
        if op not in ("c", "u", "d", "r", None):
            raise BadRecordError(f"Unknown Debezium operation {str(op)[:20]!r}. Expected c, u, d, r or t.")
        return self._change(op, row, source, key)

    def _change(self, op: str | None, row: Any, source: Source, raw_key: bytes | None) -> Event:
        is_mongodb = source.get("connector") == "mongodb"
        if isinstance(row, str) and is_mongodb:
            row = mongodb.parse_document(row)
        if row is None and op != "d":
            advice = " Set the connector's capture.mode to change_streams_update_full." if is_mongodb else ""
            raise BadRecordError(f"The Debezium event has no row in 'after'.{advice}")
        if row is not None and not isinstance(row, dict):
            raise BadRecordError(not_an_object(row))
        key = self._payloads.optional_key(raw_key) if row else self._payloads.required_key(raw_key)
        event = _RowEvent(row, mongodb.parse_key(key, is_mongodb=is_mongodb), delete=op == "d")
        event.timestamp_ms = natural(source.get("ts_ms")) or None  # Old MySQL snapshots say 0.
        # A snapshot's position is not its row's: a transaction that was open during the snapshot
        # arrives later with a lower one. So a snapshot row has no version, and always applies.
        if op in ("c", "u", "d"):
            event.version = log_position(source)
        if row:
            unchanged = tuple(name for name, value in row.items() if self._is_marker(value))
            for name in unchanged:
                del row[name]
            if event.delete and isinstance(event.key, dict):
                row.update(event.key)  # `before` holds dummy values outside the replica identity.
            event.unchanged = () if event.delete else unchanged
        return event

    def _is_marker(self, value: Any) -> bool:
        if type(value) is str:
            return value in self._marker_texts
        return type(value) in (list, dict) and value in self._marker_containers


def _marker_forms(marker: str) -> list[Any]:
    """The marker as Debezium writes it for text, binary, array, hstore and UUID array columns."""
    raw = marker.encode()
    encoded = base64.b64encode(raw).decode()
    texts = [marker, encoded, base64.urlsafe_b64encode(raw).decode(), raw.hex()]
    name_uuid = uuid.UUID(bytes=hashlib.md5(raw, usedforsecurity=False).digest(), version=3)
    hstore = [{marker: marker}, f'{{"{marker}":"{marker}"}}']
    return [*texts, [marker], [encoded], list(raw), [str(name_uuid)], *hstore]


def _is_envelope(record: dict[str, Any]) -> bool:
    if "op" not in record or "__op" in record:
        return False
    if "before" in record or "after" in record:
        return True
    return isinstance(record.get("source"), dict) and record["op"] in ("c", "u", "d", "r", "t", "m")


def _is_bookkeeping(record: dict[str, Any]) -> bool:
    """A heartbeat, a schema change or a transaction boundary."""
    if len(record) == 1:
        return "ts_ms" in record
    if "ddl" in record or "tableChanges" in record:
        return "source" in record or "position" in record
    return record.get("status") in ("BEGIN", "END") and "event_count" in record


def _flattened_source(row: dict[str, Any]) -> Source:
    """The `source` fields that `add.fields` copied into the row, as `__lsn` or `__source_lsn`."""
    return {
        name.removeprefix("__").removeprefix("source_"): value
        for name, value in row.items()
        if name.startswith("__") and name != "__ts_ms"  # That one is the connector's clock.
    }


def _truncate_error(source: Source) -> TruncateError:
    table = ".".join(str(source[part])[:128] for part in ("db", "schema", "table") if source.get(part))
    return TruncateError(
        f"The source table {repr(table) + ' ' if table else ''}was truncated, and the event does not say "
        "which documents to delete. To keep them, pass --on-truncate ignore. To lose them too, "
        "build a new index from the offset after this record."
    )
