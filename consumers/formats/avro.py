"""Avro records as JSON values."""

import base64
import datetime
import decimal
import io
import math
from collections.abc import Iterator
from typing import Any

import fastavro
import orjson
from fastavro import _read_py

from indexer.errors import BadRecordError


class AvroReader:
    """Reads the records of one schema. `schemas` ends with it, after those that it refers to."""

    def __init__(self, schema_id: int, schemas: list[str]) -> None:
        self._schema_id = schema_id
        named: dict[str, Any] = {}
        try:
            for text in schemas:
                # Defaults are never used here, and Kafka Connect registers some that break the spec.
                self._schema = fastavro.parse_schema(_without_defaults(orjson.loads(text)), named)
        except Exception as error:  # fastavro has no common base class for its errors
            raise BadRecordError(f"Avro schema {schema_id} cannot be used: {error!r:.200}.") from None
        # The compiled reader has no depth limit: a long enough chain of records would overflow the C stack.
        is_recursive = any(name in _reachable(name, named) for name in named)
        self._read: Any = _read_py.schemaless_reader if is_recursive else fastavro.schemaless_reader

    def __call__(self, body: bytes) -> Any:
        stream = io.BytesIO(body)
        try:
            value = _to_json(self._read(stream, self._schema))
        except RecursionError:
            raise BadRecordError("The Avro record is nested too deeply. Flatten it.") from None
        except Exception as error:  # Wrong bytes surface as nearly any built-in error.
            raise self._mismatch(type(error).__name__) from None
        if stream.tell() != len(body):
            raise self._mismatch("bytes are left over")
        return value

    def _mismatch(self, detail: str) -> BadRecordError:
        return BadRecordError(
            f"The record does not match Avro schema {self._schema_id} ({detail}). "
            "Check that --schema-registry is the producer's registry."
        )


def _without_defaults(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_defaults(item) for item in schema]
    if isinstance(schema, dict):
        return {key: _without_defaults(value) for key, value in schema.items() if key != "default"}
    return schema


def _type_names(schema: Any) -> Iterator[str]:
    """The name of every type that `schema` mentions."""
    if isinstance(schema, str):
        yield schema
    elif isinstance(schema, list):
        for item in schema:
            yield from _type_names(item)
    elif isinstance(schema, dict):
        for key in ("type", "fields", "items", "values"):
            yield from _type_names(schema.get(key))


def _reachable(name: str, named: dict[str, Any]) -> set[str]:
    found: set[str] = set()
    pending = [name]
    while pending:
        fresh = set(_type_names(named.get(pending.pop()))) - found
        found |= fresh
        pending += fresh
    return found


def _to_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {name: _to_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return format(value, "f") if isinstance(value, decimal.Decimal) else str(value)
