"""An index's field mapping: which id, text, columns and stored document an event stands for."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from indexer import limits, times
from indexer.analysis.analyzer import prepare, prepare_document, tag_term
from indexer.errors import BadRecordError, UsageError
from indexer.event import Event, encode_id
from indexer.settings import ID_FROM_KEY, ID_FROM_OFFSET, Settings
from indexer.store import records
from indexer.store.records import Origin, Record
from indexer.write import schema
from indexer.write.change import Change, Current
from indexer.write.paths import ABSENT, leaves, nests_deeper, pluck, project

_NO_SOURCE = Event(None)
_UPSERT_OPS = ("upsert", "put", "index", "insert", "create", "update", "replace", "add", "")
_DEFAULT_OP_FIELD = Settings.model_fields["op_field"].default
_VERSION_SCALE = 10**9


class Mapper:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._id_paths = [path for path in settings.id_fields if path not in (ID_FROM_KEY, ID_FROM_OFFSET)]
        fields: list[tuple[str, schema.Kind]] = []

        def declare(kind: schema.Kind, *paths: str | None) -> list[str]:
            start = len(fields)
            fields.extend((path, kind) for path in paths if path)
            return [str(number) for number in range(start, len(fields))]

        self._ids = declare(schema.ID, *self._id_paths)
        self._versions = declare(schema.VERSION, settings.version_field)
        self._identity = schema.Schema(fields)
        self._texts = declare(schema.TEXT, *settings.text_fields)
        self._tags = declare(schema.TAG, *settings.tag_fields)
        self._numbers = declare(schema.NUMBER, *settings.number_fields)
        self._times = declare(schema.TIME, settings.time_field)
        self._schema = schema.Schema(fields)
        self._op = settings.op_field
        self._single_id = self._ids[0] if len(self._ids) == 1 else ""
        self._single_text = self._texts[0] if len(self._texts) == 1 and not self._tags else ""
        self._stored_paths = settings.store_fields and (*settings.declared_fields, *settings.store_fields)
        can_be_text_only = self._single_id and settings.id_fields != settings.text_fields
        self._id_and_text = (settings.id_fields[0], settings.text_fields[0]) if can_be_text_only else (ABSENT,) * 2

    def change(self, item: "Mapping[str, Any] | Event", origin: Origin | None = None, place: str = "") -> Change:
        """`place` is the id when ids come from offsets. Raises BadRecordError."""
        fields: Any
        event, fields = (item, item.fields) if isinstance(item, Event) else (_NO_SOURCE, item)
        deletes = event.delete or (fields is None and event is not _NO_SOURCE)
        if type(fields) is not dict:
            if not deletes and not isinstance(fields, Mapping):
                raise BadRecordError(f"A document must be an object, not {type(fields).__name__}.")
            fields = dict(fields or {})
        if (
            self._op
            and (self._op in fields or "." in self._op)
            and not (event.op_is_data and self._op == _DEFAULT_OP_FIELD)
        ):
            deletes = self._is_delete(pluck(fields, self._op)) or deletes
            fields = {name: value for name, value in fields.items() if name != self._op}
        row = (self._identity if deletes else self._schema).row(fields)
        doc_id = row.get(self._single_id)
        if type(doc_id) is not str:
            doc_id = self._identify(row, fields, event, place)
        if deletes:
            return Change(encode_id(doc_id), origin=origin, version=self._version(row, event, required=False))
        return self._upsert(encode_id(doc_id), fields, row, event, origin)

    def copy(self, doc_id: bytes, record: Record | None, written_under: Settings) -> Change:
        """A change that makes the id what it is in another generation. Raises BadRecordError."""
        if record is None:
            return Change(doc_id, condition=lambda _: True, forget=True)
        comparable = written_under.version_field == self._settings.version_field
        event = Event(None, version=record.version if comparable else None, timestamp_ms=record.time_ms)
        change = Change(doc_id, origin=record.origin, version=event.version)
        if record.live:
            fields = record.document(doc_id, written_under)
            change = self._upsert(doc_id, fields, self._schema.row(fields), event, record.origin)
        change.condition, change.written_ms = lambda _: True, record.written_ms
        return change

    def complete(self, change: Change, current: Current) -> Change:
        """Fill in the fields that an event left unchanged."""
        event = change.incomplete
        assert event is not None and event.fields is not None
        before = self.document(change.id, current) if current is not None and current.live else {}
        fields = {**{name: before[name] for name in event.unchanged if name in before}, **event.fields}
        if all(pluck(fields, path) is ABSENT for path in self._settings.text_fields):
            fields[self._settings.text_fields[0]] = None
        row, event = self._schema.row(fields), replace(event, unchanged=())
        return self._upsert(change.id, fields, row, event, change.origin, size_limit=math.inf)

    def document(self, doc_id: bytes, source: Change | Record) -> dict[str, Any]:
        return records.document(doc_id, source.flags, source.body, self._settings)

    def analyzed_text(self, doc_id: bytes, record: Record) -> bytes:
        """What the analyzer read when the record was written."""
        if record.flags & records.TEXT_ONLY and self._single_text:
            return prepare(records.unpack(record.flags, record.body).decode())
        return self._text(self._schema.row(self.document(doc_id, record)))

    def texts(self, document: dict[str, Any]) -> list[str]:
        return self._text_values(self._schema.row(document))

    def _upsert(
        self,
        doc_id: bytes,
        fields: dict[str, Any],
        row: dict[str, Any],
        event: Event,
        origin: Origin | None,
        size_limit: float = limits.DOCUMENT_BYTES,
    ) -> Change:
        text = row.get(self._single_text)
        if type(text) is not str and not event.unchanged and not any(key in row for key in self._texts):
            raise BadRecordError(
                f"It has no text field ({', '.join(self._settings.text_fields)}), only {_fields_of(fields)}. "
                "Name the right one with --text-field."
            )
        if self._stored_paths:
            fields = project(fields, self._stored_paths)
        body, flags = self._body(fields, text)
        if len(body) > size_limit:
            raise BadRecordError(
                f"The document has {len(body):,} bytes, and the limit is {limits.DOCUMENT_BYTES:,}. Split it."
            )
        analyzed = self._text(row) if type(text) is not str else body if flags and text.isascii() else prepare(text)
        if len(body) >= records.COMPRESS_FROM_BYTES:
            body, flags = records.codecs.compress(body), flags | records.COMPRESSED
        change = Change(doc_id, analyzed, body, flags, origin, event.timestamp_ms, event.version)
        if self._numbers:
            change.numbers = [row.get(key) for key in self._numbers]
        if self._times and (value := row.get(self._times[0])) not in (None, ""):
            change.time_ms = self._instant_us(value, self._settings.time_field) // 1000
        if self._versions:
            change.version = self._version(row, event, required=True)
        if event.unchanged:
            change.incomplete = replace(event, fields=fields)
        return change

    def _body(self, fields: dict[str, Any], text: Any) -> tuple[bytes, int]:
        id_path, text_path = self._id_and_text
        if len(fields) == 2 and type(text) is str and type(fields.get(id_path)) is str and text_path in fields:
            try:
                return text.encode(), records.TEXT_ONLY
            except UnicodeEncodeError:
                pass  # to_json gives the reason
        body = schema.to_json(fields)
        if body.count(b"{") + body.count(b"[") > limits.NESTING and nests_deeper(fields, limits.NESTING):
            raise BadRecordError(f"The document is nested more than {limits.NESTING} deep. Flatten it.")
        return body, 0

    def _text_values(self, row: dict[str, Any]) -> list[str]:
        return [text for key in self._texts for text in _as_list(row.get(key)) if text]

    def _text(self, row: dict[str, Any]) -> bytes:
        tags = [
            tag_term(number, tag_text(value))
            for number, key in enumerate(self._tags)
            for value in _as_list(row.get(key))
            if value is not None
        ]
        return prepare_document(self._text_values(row), tags)

    def _is_delete(self, op: Any) -> bool:
        word = "" if op is None or op is ABSENT else str(op).strip().lower()
        if word != "delete" and word not in _UPSERT_OPS:
            raise BadRecordError(
                f'The field {self._op!r} must be "upsert" or "delete", not {word[:40]!r}. '
                "If it is just data, create the index with --op-field ''; for Debezium use --format debezium."
            )
        return word == "delete"

    def _identify(self, row: dict[str, Any], fields: dict[str, Any], event: Event, place: str) -> str:
        parts: list[Any] = [row.get(key) for key in self._ids] or [None]
        if self._settings.id_fields == (ID_FROM_OFFSET,):
            parts = [place or None]
        elif None in parts and isinstance(event.key, dict):
            named = [event.key.get(path, event.key.get(path.rpartition(".")[2])) for path in self._id_paths]
            parts = named if named and None not in named else list(event.key.values()) or [None]
        elif None in parts:
            parts = [event.key]
        if parts == [None]:
            parts = [event.fallback_id]
        if None in parts:
            seen = f"it has {_fields_of(fields)} and no key" if fields else "it has neither a value nor a key"
            raise BadRecordError(
                f"It has no id ({', '.join(self._settings.id_fields)}): {seen}. Name the right one with --id-field."
            )
        if not all(type(part) in (str, int) for part in parts):
            raise BadRecordError(f"The key {str(event.key)[:60]} is not text or an integer, so it is no id.")
        if len(parts) == 1:
            return str(parts[0])
        return ":".join(str(part).replace("\\", "\\\\").replace(":", "\\:") for part in parts)

    def _instant_us(self, value: Any, path: str | None) -> int:
        try:
            return times.instant_us(value, self._settings.time_zone, self._settings.time_unit)
        except UsageError as error:
            raise BadRecordError(f"In the field {path!r}: {error}") from None

    def _version(self, row: dict[str, Any], event: Event, required: bool) -> int | None:
        """Numbers and times share one scale, with nine decimal places."""
        if not self._versions:
            return event.version
        path, value = self._settings.version_field, row.get(self._versions[0])
        if value is None or value == "":
            if required:
                raise BadRecordError(f"It has no version in {path!r}, the index's --version-field.")
            return None
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            number = Decimal(self._instant_us(value, path)) / 10**6
        if not (number.is_finite() and 0 <= number < 2**64):
            raise BadRecordError(f"The version in {path!r} must be from 0 to 2**64, not {str(value)[:40]}.")
        return int(number) * _VERSION_SCALE + int(number % 1 * _VERSION_SCALE)


def tag_text(value: str | float | bool) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fields_of(fields: dict[str, Any]) -> str:
    paths = [path[:60] for path, _ in leaves(fields)]
    return ", ".join(paths[:20]) + (", ..." if len(paths) > 20 else "") if paths else "no fields"
