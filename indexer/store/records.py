"""The values of the `docs` and `rejects` hashes."""

import struct
import threading
from typing import Any, NamedTuple

import orjson
import zstandard

from indexer.errors import DamagedIndexError
from indexer.settings import Settings

# The commit script puts the batch's first sequence number, in six big-endian bytes, before this header:
# the document's place in its batch, a random tag of the batch, a checksum of its terms, flags, and when it
# was written. The first three make the stamp, which no other write of the id has, even after a rollback.
HEADER = struct.Struct("<HIIBq")
BASE_BYTES = 6
STAMP_BYTES = 12
_FLAGS_AT = 16
NO_STAMP = bytes(STAMP_BYTES)

TOMBSTONE = 1
TEXT_ONLY = 2
"""The document is its id and one text, and the body is that text. Otherwise the body is JSON."""
COMPRESSED = 4
_HAS_TIME, _HAS_ORIGIN, _HAS_VERSION = 8, 16, 32
_TIME, _ORIGIN, _VERSION_BYTES = struct.Struct("<q"), struct.Struct("<Iq"), 16
COMPRESS_FROM_BYTES = 512

Origin = tuple[int, int]
"""A hash of the partition, and the offset."""


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codecs = _Codecs()


def optional_parts(time_ms: int | None, origin: Origin | None, version: int | None) -> tuple[int, bytes]:
    """Flags, and the bytes that go between the header and the body."""
    flags, parts = 0, b""
    if time_ms is not None:
        flags, parts = _HAS_TIME, _TIME.pack(time_ms)
    if origin is not None:
        flags, parts = flags | _HAS_ORIGIN, parts + _ORIGIN.pack(*origin)
    if version is not None:
        flags, parts = flags | _HAS_VERSION, parts + version.to_bytes(_VERSION_BYTES)
    return flags, parts


class Record:
    """A live document, or the memory of a deleted one."""

    __slots__ = ("body", "checksum", "flags", "live", "origin", "raw", "time_ms", "version", "written_ms")

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.origin: Origin | None = None
        self.version: int | None = None
        at = BASE_BYTES + HEADER.size
        try:
            _, _, self.checksum, flags, self.written_ms = HEADER.unpack_from(raw, BASE_BYTES)
            self.flags: int = flags
            self.live = not flags & TOMBSTONE
            self.time_ms: int = self.written_ms
            if flags & _HAS_TIME:
                (self.time_ms,), at = _TIME.unpack_from(raw, at), at + _TIME.size
            if flags & _HAS_ORIGIN:
                self.origin, at = _ORIGIN.unpack_from(raw, at), at + _ORIGIN.size
        except struct.error as error:
            raise _damaged(error) from None
        if flags & _HAS_VERSION:
            self.version, at = int.from_bytes(raw[at : at + _VERSION_BYTES]), at + _VERSION_BYTES
        self.body = raw[at:]

    @staticmethod
    def is_live(raw: bytes) -> bool:
        """Without reading the rest of the record."""
        return not raw[_FLAGS_AT] & TOMBSTONE

    @property
    def stamp(self) -> bytes:
        return self.raw[:STAMP_BYTES]

    @property
    def seq(self) -> int:
        raw = self.raw
        return int.from_bytes(raw[:BASE_BYTES]) + raw[BASE_BYTES] + 256 * raw[BASE_BYTES + 1]

    def document(self, doc_id: bytes, settings: Settings) -> dict[str, Any]:
        return document(doc_id, self.flags, self.body, settings)


def unpack(flags: int, body: bytes) -> bytes:
    try:
        return codecs.decompress(body) if flags & COMPRESSED else body
    except zstandard.ZstdError as error:
        raise _damaged(error) from None


def document(doc_id: bytes, flags: int, body: bytes, settings: Settings) -> dict[str, Any]:
    try:
        if flags & TEXT_ONLY:
            return {
                settings.id_fields[0]: doc_id.decode(),
                settings.text_fields[0]: unpack(flags, body).decode(),
            }
        fields: dict[str, Any] = orjson.loads(unpack(flags, body))
    except ValueError as error:
        raise _damaged(error) from None
    return fields


def _damaged(error: Exception) -> DamagedIndexError:
    return DamagedIndexError(f"A stored document is damaged ({error}). Restore a backup or replay the source.")


class Reject(NamedTuple):
    """A record that could not be indexed, kept whole."""

    position: str
    """Where it came from, such as `news/0@17` or `rows.csv:4`. One reject is kept for each position."""
    reason: str
    value: bytes | None
    key: bytes | None = None
    format: str = "json"
    """How `value` and `key` are decoded on a retry."""
    rejected_ms: int = 0
    origin: Origin | None = None
    timestamp_ms: int | None = None
    fallback_id: str | None = None

    def encode(self) -> bytes:
        head: dict[str, Any] = self._asdict() | {"value": self.value is not None}
        head["key"] = None if self.key is None else len(self.key)
        for name in ("position", "reason"):
            head[name] = head[name].encode(errors="backslashreplace").decode()
        return b"".join((orjson.dumps(head), b"\n", self.key or b"", self.value or b""))

    @classmethod
    def decode(cls, raw: bytes) -> "Reject":
        line, _, rest = raw.partition(b"\n")
        head = orjson.loads(line)
        key_size, origin = head["key"], head["origin"]
        head["key"] = None if key_size is None else rest[:key_size]
        head["value"] = rest[key_size or 0 :] if head["value"] else None
        head["origin"] = origin and tuple(origin)
        return cls(**head)

    @property
    def field(self) -> bytes:
        return self.position.encode(errors="backslashreplace")
