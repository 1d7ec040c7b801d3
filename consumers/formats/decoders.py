"""Choose the decoder of a topic's format."""

from collections.abc import Callable
from typing import Any

import orjson

from consumers.formats.debezium import DebeziumDecoder
from consumers.formats.payloads import KEY_SYNTAX_BYTES, Payloads
from consumers.formats.values import set_path
from indexer.errors import UsageError
from indexer.event import Event

FORMATS = ("json", "debezium", "text")
TRUNCATE_POLICIES = ("stop", "ignore")

Decoder = Callable[[bytes | None, bytes | None], Event | None]
"""Takes a record's key and value. None means that the record holds nothing to index."""


def decoder(
    format: str,
    *,
    text_field: str,
    schema_registry: str | None = None,
    on_truncate: str = "stop",
) -> Decoder:
    """Build a decoder. No server is contacted until a record needs a schema.

    The decoder raises `BadRecordError` for a bad record. Its two other errors are not the record's
    fault, so the offset must not move: `UnavailableError` (the registry) and `TruncateError`.
    """
    if format not in FORMATS:
        raise UsageError(f"Unknown --format {format!r}. Topics can be {', '.join(FORMATS)}.")
    if on_truncate not in TRUNCATE_POLICIES:
        raise UsageError(f"Unknown --on-truncate {on_truncate!r}. Choose {' or '.join(TRUNCATE_POLICIES)}.")
    registry = None
    if schema_registry is not None:
        from consumers.formats.registry import Registry  # urllib is slow to import

        registry = Registry(schema_registry)
    payloads = Payloads(registry)
    if format == "debezium":
        return DebeziumDecoder(payloads, on_truncate == "stop")
    return _json_decoder(payloads) if format == "json" else _text_decoder(payloads, text_field)


def _json_decoder(payloads: Payloads) -> Decoder:
    loads = orjson.loads

    def decode(key: bytes | None, value: bytes | None) -> Event:
        if value is None:
            return payloads.tombstone(key)
        # The usual record, a bare object under a text key or none, takes no further Python call.
        try:
            row = loads(value)
            if type(row) is dict and "payload" not in row:
                if not key:
                    return Event(row)
                if key[0] not in KEY_SYNTAX_BYTES:
                    return Event(row, key.decode())
                return Event(row, payloads.optional_key(key))
        except (orjson.JSONDecodeError, UnicodeDecodeError):
            pass
        row = payloads.row(value)
        return payloads.tombstone(key) if row is None else Event(row, payloads.optional_key(key))

    return decode


def _text_decoder(payloads: Payloads, text_field: str) -> Decoder:
    def decode(key: bytes | None, value: bytes | None) -> Event:
        if value is None:
            return payloads.tombstone(key)
        fields: dict[str, Any] = {}
        set_path(fields, text_field, payloads.text(value))
        return Event(fields, payloads.optional_key(key))

    return decode
