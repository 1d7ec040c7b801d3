"""Turn the bytes of a key or a value into JSON values, whatever the topic's format."""

import codecs
from typing import TYPE_CHECKING, Any

import orjson

from consumers.formats.diagnosis import foreign_format, not_an_object
from indexer.errors import BadRecordError
from indexer.event import Event

if TYPE_CHECKING:
    from consumers.formats.registry import Registry

FRAME_HEADER_BYTES = 5  # a zero byte and a 32-bit schema id
# A key that starts with any other byte is plain text.
KEY_SYNTAX_BYTES = b'\0{"'


def _is_framed(data: bytes) -> bool:
    return len(data) >= FRAME_HEADER_BYTES and data[0] == 0


def _unwrap(value: Any) -> Any:
    """Remove Kafka Connect's `schema`/`payload` wrapper, if there is one."""
    if type(value) is dict and len(value) == 2 and "payload" in value and "schema" in value:
        schema = value["schema"]
        if schema is None or isinstance(schema, dict):
            return value["payload"]
    return value


class Payloads:
    """Every method raises `BadRecordError` for bad bytes, and `UnavailableError` if the registry is down."""

    def __init__(self, registry: "Registry | None") -> None:
        self._registry = registry

    def row(self, data: bytes) -> dict[str, Any] | None:
        """A value as an object. None is a tombstone inside Connect's wrapper."""
        value = self._framed(data) if _is_framed(data) else parse_json(data)
        row = _unwrap(value)
        if type(row) is dict or (row is None and value is not None):
            return row
        raise BadRecordError(not_an_object(row))

    def text(self, data: bytes) -> str:
        if _is_framed(data):
            if isinstance(text := self._framed(data), str):
                return text
            raise BadRecordError("The record's schema is not a string. Pass --format json.")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            reason = f"The record is not UTF-8 text (byte {error.start + 1} is invalid). Produce UTF-8."
            raise BadRecordError(foreign_format(data) or reason) from None

    def required_key(self, data: bytes | None) -> Any:
        """The key of a delete, which has nothing else to name its document."""
        key = self._key(data) if data else None
        if key is None:
            raise BadRecordError("The record deletes a document, but has no key to say which.")
        return key

    def optional_key(self, data: bytes | None) -> Any:
        """The key, or None if it cannot be decoded: the value may well carry the id."""
        try:
            return self._key(data) if data else None
        except BadRecordError:
            return None

    def tombstone(self, key: bytes | None) -> Event:
        return Event(None, self.required_key(key), delete=True)

    def _key(self, data: bytes) -> Any:
        if _is_framed(data):
            return self._framed(data)
        if data[0] in KEY_SYNTAX_BYTES:
            try:
                return _unwrap(orjson.loads(data))
            except orjson.JSONDecodeError:
                pass  # Text may start with a brace too, as a GUID does.
        try:
            if data[0] != 0:  # A leading zero is a binary number, though it would decode.
                return data.decode()
        except UnicodeDecodeError:
            pass
        raise BadRecordError("The record's key is binary. Produce keys as UTF-8 text, JSON or registry Avro.")

    def _framed(self, data: bytes) -> Any:
        schema_id = int.from_bytes(data[1:FRAME_HEADER_BYTES])
        if self._registry is None:
            raise BadRecordError(
                f"The record seems to be framed for a Schema Registry (schema id {schema_id}). "
                "Pass --schema-registry URL."
            )
        return self._registry.decode(schema_id, data[FRAME_HEADER_BYTES:])


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        reason = f"The record is not valid JSON: {error.msg} at character {error.pos + 1}."
        if not data.lstrip().startswith((b"{", b"[")):
            reason += " For a topic of plain text, pass --format text."
        raise BadRecordError(foreign_format(data) or reason) from None
