"""One shard's segments and their live documents, brought up to date from the replies of `read.lua`."""

import math
from typing import Any, NamedTuple

import numpy as np

from indexer.errors import DamagedIndexError
from indexer.mirror.cache import SegmentCache
from indexer.mirror.loader import Loader
from indexer.mirror.source import NO_TOKEN, Source
from indexer.mirror.view import Part
from indexer.store.catalog import Definition
from indexer.store.manifest import Entry
from indexer.store.shard import Shard


class Commit(NamedTuple):
    """Where a shard stood."""

    token: bytes
    version: bytes
    documents: int = 0
    tokens: int = 0

    def as_reply(self) -> list[Any]:
        """What UNCHANGED is short for."""
        return [[self.token, self.documents, self.tokens, None], []]


class ShardMirror:
    """Not safe to share between threads."""

    def __init__(self, shard: Shard, definition: Definition, number: int) -> None:
        self._source = Source(shard, definition.settings.columns)
        self.loader = Loader(self._source, SegmentCache(definition.generation, number))
        self._applied: set[Entry] = set()
        """The entries whose deletions `parts` reflect."""
        self._witness: Entry | None = None
        """The entry of the last write that we saw. While the manifest has it, Redis has lost nothing that we saw."""
        self.parts: dict[Entry, Part] = {}
        self.commit = Commit(NO_TOKEN, self._source.version)

    def update(self, reply: list[Any]) -> None:
        source, (token, documents, tokens, _, next_seq, *_) = self._source, reply[0]
        source.accept(reply)
        stored = [entry for entry in source.entries if entry.summary.documents]
        for entry in stored:  # with several to load, the two threads meet in the middle
            self.loader.start(entry)
        at_hand = self._with_stand_ins(stored)
        # Newest first: those are the ones that a merge removes while a large one is on its way.
        needed = set(at_hand)
        for entry in reversed(source.entries):
            source.kills(entry)
            if entry in needed:
                self.loader.get(entry)
        # Stand-ins can only show too much, and do if a merge dropped a deletion that we never saw. Without them, kept
        # masks can only hide too much, and do after Redis went back. Either way, equal counts mean equal sets.
        for entries, kept in ((at_hand, self.parts), (stored, self.parts), (stored, {})):
            parts = self._mask(entries, kept)
            if sum([part.live_count for part in parts.values()]) == int(documents):
                break
        else:
            raise DamagedIndexError("The segments disagree with the counters. Run `indexer rebuild`.")
        self.loader.keep_only({entry.name for entry in (*stored, *parts)})
        self.parts, self._applied = parts, set(source.entries)
        self._witness = next((entry for entry in source.entries[-1:] if entry.end_seq == int(next_seq)), None)
        self.commit = Commit(token, source.version, int(documents), int(tokens))

    def _with_stand_ins(self, stored: list[Entry]) -> list[Entry]:
        """In place of a merge's output that is still loading, the segments of ours that hold all its documents."""
        if self._witness not in self._source.entries:
            return stored
        chosen = []
        for entry in stored:
            ours = [each for each in self.parts if each.overlaps(entry)] if self.loader.is_on_its_way(entry) else []
            chosen += ours or [entry]
        return chosen

    def _mask(self, stored: list[Entry], kept: dict[Entry, Part]) -> dict[Entry, Part]:
        """Parts for the stored entries. Those in `kept` already lack what the applied entries killed."""
        parts = {entry: kept.get(entry) or Part(entry, self.loader.get(entry)) for entry in stored}
        oldest_new = next((entry.first_seq for entry in stored if entry not in kept), math.inf)
        kills = [
            self._source.kills(entry)[0]
            for entry in self._source.entries
            if entry.summary.kills and (entry.first_seq > oldest_new or entry not in self._applied)
        ]
        if kills:
            dead = np.sort(np.concatenate(kills))
            cuts = dead.searchsorted([*(entry.first_seq for entry in stored), dead[-1] + 1]).tolist()
            for entry, start, end in zip(stored, cuts, cuts[1:], strict=False):
                if start < end:
                    parts[entry] = parts[entry].without(dead[start:end])
        return parts
