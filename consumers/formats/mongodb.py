"""Debezium's MongoDB connector sends documents and ids as strings of Extended JSON."""

from datetime import UTC, datetime, timedelta
from typing import Any

from consumers.formats.diagnosis import not_an_object
from consumers.formats.payloads import parse_json
from indexer.errors import BadRecordError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_document(text: str) -> dict[str, Any]:
    document = _parse(text)
    if not isinstance(document, dict):
        raise BadRecordError(not_an_object(document))
    return document


def parse_key(key: Any, *, is_mongodb: bool) -> Any:
    """The document's `_id`, or `key` itself if it is not MongoDB's. A tombstone shows that by its form."""
    text = key.get("id") if isinstance(key, dict) and len(key) == 1 else None
    if isinstance(text, str) and (is_mongodb or text.startswith('{"$')):
        try:
            return _parse(text)
        except BadRecordError:
            return text
    return key


def _parse(text: str) -> Any:
    try:
        return _simplify(parse_json(text.encode()))
    except RecursionError:
        raise BadRecordError("The MongoDB document is nested too deeply. Flatten it.") from None


def _simplify(value: Any) -> Any:
    if isinstance(value, list):
        return [_simplify(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: _simplify(item) for name, item in value.items()}
    match fields:
        case {"$oid": str(text)} | {"$uuid": str(text)} | {"$numberDecimal": str(text)} | {"$date": str(text)}:
            return text
        case {"$numberLong": str(text)} | {"$numberInt": str(text)}:
            return int(text) if text.removeprefix("-").isdecimal() and len(text) <= 20 else text
        case {"$date": int(time_ms)}:
            try:
                return (_EPOCH + timedelta(milliseconds=time_ms)).isoformat()
            except OverflowError:
                return time_ms
    return fields
