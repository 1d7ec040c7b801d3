"""Fetching one shard's manifest, segments and deletions."""

from typing import Any

import numpy as np

from indexer.errors import DamagedIndexError
from indexer.native.jit import I64
from indexer.segment import codec
from indexer.segment.segment import Segment
from indexer.store.manifest import Entry
from indexer.store.shard import SENTINEL, Shard, present

NO_TOKEN = b"-"
NO_KILLS = np.empty((2, 0), np.int64)


class SegmentGoneError(Exception):
    """A merge removed a segment after the manifest was read. Read the manifest again."""


class Source:
    """Not safe to share between threads."""

    def __init__(self, shard: Shard, columns: int) -> None:
        self.shard = shard
        self.entries: list[Entry] = []
        """Oldest first."""
        self.version = b"%d" % 2**50  # so that the first read asks for no blob ahead of need
        self.last_merge = b""
        self._columns = columns
        self._inline: dict[bytes, bytes | None] = {}
        self._kills: dict[bytes, I64] = {}

    def twin(self) -> "Source":
        """For another thread."""
        return Source(self.shard, self._columns)

    def refresh(self) -> None:
        self.accept(present(self.shard.read(NO_TOKEN, self.version, ())()))

    def accept(self, reply: list[Any]) -> None:
        """Take the manifest from a reply of `read.lua` that has one."""
        (*_, self.version, self.last_merge), _, flat, inline = reply
        known = {(entry.name, entry.raw): entry for entry in self.entries}
        pairs = zip(flat[::2], flat[1::2], strict=True)
        self.entries = sorted(known.get(pair) or Entry.parse(*pair) for pair in pairs if pair[0] != SENTINEL)
        self._inline = dict(zip(inline[::2], inline[1::2], strict=True))
        self._kills = {e.name: self._kills[e.name] for e in self.entries if e.name in self._kills}

    def segment(self, entry: Entry) -> Segment:
        return codec.decode(self._blob(entry, entry.chunk_fields), self._columns)

    def kills(self, entry: Entry) -> I64:
        """Row 0: the dead, ascending. Row 1: their killers' commits, counted from `entry.first_seq`."""
        if not entry.summary.kills:
            return NO_KILLS
        if entry.name not in self._kills:
            self._kills[entry.name] = codec.decode_kills(self._blob(entry, [entry.kills_field]))
        return self._kills[entry.name]

    def _blob(self, entry: Entry, fields: list[bytes]) -> bytes:
        blob = self._inline.pop(fields[0], None) or self.shard.blob(fields)
        if blob is None and self.shard.get("manifest", [entry.name]) == [entry.raw]:
            blob = self.shard.blob(fields)  # a rollback may have brought the segment back
            if blob is None and self.shard.get("manifest", [entry.name]) == [entry.raw]:
                raise DamagedIndexError(f"Segment {entry.name.decode()} has lost its bytes. Run `indexer rebuild`.")
        if blob is None:
            raise SegmentGoneError
        return blob
