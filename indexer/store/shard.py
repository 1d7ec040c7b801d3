"""One shard's keys, and the calls that read and change them. Every key is a hash."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple

import orjson
import xxhash

from indexer import limits
from indexer.store.link import Argument, Link, Pending, Script
from indexer.store.manifest import Entry, Summary, chunks
from indexer.store.positions import Partition, Position
from indexer.store.records import BASE_BYTES

KEYS = {
    "meta": "N, total length, commit token, next sequence number, and a rebuild's hold",
    "df": "term to the number of live documents that hold it",
    "manifest": "segment name to its entry",
    "blobs": "`name:0`, `name:1`... to a segment's bytes, and `name:kills` to its deletions",
    "docs": "document id to its record; the sentinel holds the last commit's token",
    "offsets": "partition to its next offset and topic id",
    "rejects": "position to the record that could not be indexed; used in shard 0 only",
    "tombstones": "id of a remembered delete to when it was written",
    "writers": "writer id to its last commit number and time",
    "claims": "a running merge's output name to its deadline and inputs",
    "changed": "ids written since a running rebuild last copied them",
}
SENTINEL = b""
"""A field of every key. No term or id is empty."""

_READ, _LOOKUP, _SIZES = (Script(name, writes=False) for name in ("read", "lookup", "sizes"))
_CREATE, _DROP = (Script(name, writes=True, prelude=False) for name in ("create", "drop"))
_COMMIT, _CLAIM, _UPLOAD, _SWAP, _RELEASE, _FORGET, _TRACK = (
    Script(name, writes=True) for name in ("commit", "claim", "upload", "swap", "release", "forget", "track")
)
_FEW_IDS = 100
_WRITER_MEMORY_MS = 3_600_000


def shard_of(doc_id: bytes, shards: int) -> int:
    """Part of the stored format."""
    return xxhash.xxh3_64_intdigest(doc_id) % shards


class ShardGoneError(Exception):
    """A key is missing. The catalog tells whether the index was dropped, rebuilt or damaged."""


class ShardSealedError(Exception):
    """A rebuild is switching generations."""


class Lookup(NamedTuple):
    token: bytes
    """Of the last commit before `records` were read."""
    next_seq: int
    seal: bytes | None
    has_rejects: bool
    offsets: list[bytes | None]
    records: list[bytes | None]


class Sizes(NamedTuple):
    documents: int
    tokens: int
    fields: dict[str, int]
    """By key."""
    entries: list[Entry]

    @property
    def live_records(self) -> int:
        return self.fields["docs"] - self.fields["tombstones"]


@dataclass(slots=True)
class Commit:
    seen: Lookup
    offsets: list[tuple[str, str, str]] = field(default_factory=list)
    """Partition, expected value, new value."""
    written_ids: list[bytes] = field(default_factory=list)
    records: list[bytes] = field(default_factory=list)
    removed_ids: list[bytes] = field(default_factory=list)
    stamps: bytes = b""
    terms_json: bytes = b"[]"
    changes_json: bytes = b"[]"
    documents: int = 0
    tokens: int = 0
    segment: str = ""
    summary: Summary | None = None
    blob: bytes = b""
    kills: bytes = b""
    edits: dict[str, dict[bytes, bytes | None]] = field(default_factory=dict)
    """Further fields to set, or with None to remove, by key."""


class Shard:
    def __init__(self, link: Link, prefix: str) -> None:
        self.link = link
        self.key = {name: f"{prefix}:{name}".encode() for name in KEYS}
        self._keys = tuple(self.key.values())
        self._reader_keys = self._keys[:4]

    def create(self, token: str) -> None:
        self.link.run(_CREATE, self._keys, (token,), True)()

    def drop(self) -> None:
        self.link.run(_DROP, self._keys, ())()

    def read(self, token: bytes, version: bytes, terms: Sequence[bytes]) -> Pending:
        """The reply is `read.lua`'s, untouched."""
        return self.link.run(_READ, self._reader_keys, (token, version, *terms))

    def prepare_read(self, token: bytes, version: bytes) -> Callable[[], Pending]:
        """`read` of no terms, which is the one call on a query's path."""
        return self.link.prepare(_READ, self._reader_keys, (token, version))

    def lookup(self, ids: Sequence[bytes], partitions: Sequence[str] = ()) -> Pending:
        # Lua copies and hashes every value, so many records are quicker by a plain command.
        fields, many = (SENTINEL, *ids), len(ids) > _FEW_IDS
        pending = self.link.run(_LOOKUP, self._keys, (len(partitions), *partitions, *(() if many else fields)))
        apart = self.link.read("HMGET", self.key["docs"], *fields) if many else None

        def finish() -> Lookup:
            (next_seq, seal, reject_bytes), offsets, records = present(pending())
            records = apart() if apart else records
            return Lookup(present(records[0]), int(next_seq), seal, reject_bytes != b"0", offsets, records[1:])

        return finish

    def commit(self, commit: Commit, writer: str, number: int, replicated: bool) -> Pending:
        name = commit.segment.encode()
        blobs: dict[bytes, bytes | None] = {b"%b:%d" % (name, i): chunk for i, chunk in enumerate(chunks(commit.blob))}
        if commit.kills:
            blobs[name + b":kills"] = commit.kills
        edits: list[tuple[str, int, int]] = []
        operands: list[bytes] = []
        for key, values in {**commit.edits, "blobs": blobs}.items():
            sets = [part for pair in values.items() if pair[1] is not None for part in pair if part is not None]
            for command, some in (("HSET", sets), ("HDEL", [f for f, v in values.items() if v is None])):
                if some:
                    edits.append((command, list(KEYS).index(key) + 1, len(some)))
                    operands += some
        rejects = [(f.decode(), len(value or b"")) for f, value in commit.edits.get("rejects", {}).items()]
        plan = {
            "writer": writer,
            "number": number,
            "token": commit.seen.token.decode(),
            "first_seq": commit.seen.next_seq,
            "offsets": commit.offsets,
            "written": len(commit.written_ids),
            "removed": len(commit.removed_ids),
            "documents": commit.documents,
            "tokens": commit.tokens,
            "segment": commit.segment,
            "span": commit.summary.span if commit.summary else 0,
            "entry": commit.summary.encode() if commit.summary else "",
            "edits": edits,
            "rejects": rejects,
            "max_rejects": limits.REJECTS,
            "max_reject_bytes": limits.REJECT_BYTES,
            "grows": bool(commit.blob) or any(size for _, size in rejects),
        }
        head = (orjson.dumps(plan), commit.terms_json, commit.changes_json, commit.stamps)
        writes, base = commit.written_ids * 2, commit.seen.next_seq.to_bytes(BASE_BYTES)
        writes[::2], writes[1::2] = commit.written_ids, [base + record for record in commit.records]
        arguments = [*head, *writes, *commit.removed_ids, *operands]
        pending = self.link.run(_COMMIT, self._keys, arguments, replicated)
        return lambda: present(pending()).decode()

    def claim(self, name: str, inputs: Sequence[Entry], newest: Entry, last_merge: bytes, lease_ms: int) -> bool:
        seen = (last_merge, newest.name, newest.raw)
        return bool(self._write(_CLAIM, name, lease_ms, *seen, *(entry.name for entry in inputs)))

    def upload(self, name: str, blob: bytes) -> bool:
        return all(self._write(_UPLOAD, name, number, chunk) for number, chunk in enumerate(chunks(blob)))

    def swap(self, name: str, inputs: Sequence[Entry], summary: Summary | None, kills: bytes) -> bool:
        entry = summary.encode() if summary else ""
        count = len(Entry(0, b"", summary, b"").chunk_fields) if summary else 0
        names = (each.name for each in inputs)
        return bool(self._write(_SWAP, name, inputs[0].first_seq, entry, count, kills, *names))

    def release(self, name: str = "") -> set[bytes]:
        """End a claim, and any that expired. Returns the segments that other merges still hold."""
        return set(chain.from_iterable(claim.split()[1:] for claim in self._write(_RELEASE, name)))

    def forget(self, cursor: bytes) -> bytes:
        return bytes(self._write(_FORGET, cursor, _WRITER_MEMORY_MS))

    def track(
        self,
        action: Literal["start", "renew", "seal", "stop"],
        by: str,
        lease_ms: int,
        ids: Sequence[bytes] = (),
    ) -> bool:
        return bool(present(self.link.run(_TRACK, self._keys, (action, by, lease_ms, *ids), True)()))

    def sizes(self) -> Sizes:
        (documents, tokens), counts, flat = present(self.link.run(_SIZES, self._keys, ())())
        entries = [Entry.parse(name, raw) for name, raw in zip(flat[::2], flat[1::2], strict=True) if name]
        return Sizes(int(documents), int(tokens), dict(zip(KEYS, counts, strict=True)), entries)

    def get(self, key: str, fields: Sequence[bytes]) -> list[bytes | None]:
        values: list[bytes | None] = self.link.read("HMGET", self.key[key], SENTINEL, *fields)()
        present(values[0])
        return values[1:]

    def blob(self, fields: Sequence[bytes]) -> bytes | None:
        """The fields' values joined, or None if a merge has removed one. One chunk a call."""
        parts = [self.get("blobs", [each])[0] for each in fields]
        return None if None in parts else b"".join(filter(None, parts))

    def page(self, key: str, cursor: bytes, count: int) -> tuple[bytes, dict[bytes, bytes]]:
        cursor, flat = self.link.read("HSCAN", self.key[key], cursor, "COUNT", count)()
        values = dict(zip(flat[::2], flat[1::2], strict=True))
        if values.pop(SENTINEL, None) is None and cursor == b"0":
            self.get(key, ())  # a key that vanished also ends a scan
        return cursor, values

    def scan(self, key: str, count: int = 1000) -> Iterator[dict[bytes, bytes]]:
        """Pages that hold every field present throughout the scan, some perhaps twice."""
        cursor = None
        while cursor != b"0":
            cursor, values = self.page(key, cursor or b"0", count)
            if values:
                yield values

    def positions(self) -> dict[Partition, Position]:
        stored = chain.from_iterable(page.items() for page in self.scan("offsets"))
        return {Partition.decode(name): Position.decode(value) for name, value in stored}

    def _write(self, script: Script, *arguments: Argument) -> Any:
        return present(self.link.run(script, self._keys, arguments)())


def present(reply: Any) -> Any:
    if reply is None:
        raise ShardGoneError
    return reply
