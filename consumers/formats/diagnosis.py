"""Say what a record that failed to decode seems to be. Nothing here decides how a record is read."""

import re
from typing import Any

_CONVERT = "Produce JSON, or Avro through a Schema Registry."
_DECOMPRESS = "Leave compression to the producer's compression.type."
# The first match wins: signatures come before the formats that can only be guessed from a leading byte.
_SIGNATURES = [
    (re.compile(pattern), name, advice)
    for pattern, name, advice in (
        (rb"Obj\x01", "an Avro container file", _CONVERT),
        (rb"\xc3\x01", "Avro in single-object encoding", _CONVERT),
        (rb"\xac\xed", "Java serialization", _CONVERT),
        (rb"\x80[\x02-\x05][\x95}\](]", "a Python pickle", _CONVERT),
        (rb"\x1f\x8b", "a gzip payload", _DECOMPRESS),
        (rb"\x28\xb5\x2f\xfd", "a Zstandard payload", _DECOMPRESS),
        (rb"\xff\xfe|\xfe\xff|\{\x00", "UTF-16 text", "Produce UTF-8."),
        (rb"(\xef\xbb\xbf)?\s*<[?!A-Za-z]", "XML", _CONVERT),
        (rb"([\x81-\x8f]|\xde[\x00-\xff]{2})[\xa1-\xbf\xd9]", "MessagePack", _CONVERT),
        (rb"[\x08\x10\x12\x18\x1a]|\x0a(?!\s*\{)(?s:.*?)[\x00-\x08\x10-\x1a]", "Protobuf", _CONVERT),
    )
]
_JSON_TYPES = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


def foreign_format(data: bytes) -> str | None:
    """A reason that names the format of `data`, if it is a known one that is not read."""
    for pattern, name, advice in _SIGNATURES:
        if pattern.match(data[:1024]):
            return f"The record looks like {name}, which is not read. {advice}"
    return None


def not_an_object(value: Any) -> str:
    kind = _JSON_TYPES.get(type(value), "a number")
    return f'The record is {kind}, but a document is an object such as {{"id": "a1", "text": "..."}}.'
