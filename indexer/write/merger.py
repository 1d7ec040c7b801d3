"""Merging one shard's segments. Any writer may merge; a claim in the store keeps two from the same work."""

import secrets

import numpy as np

from indexer.mirror.source import SegmentGoneError, Source
from indexer.native.jit import I64
from indexer.segment import codec
from indexer.segment.segment import merge
from indexer.store.manifest import Entry, Summary
from indexer.write import policy

LEASE_MS = 20_000
"""After this long, what a dead merge claimed and uploaded is cleared."""


class Merger:
    """Not safe to share between threads."""

    def __init__(self, source: Source) -> None:
        self._source, self._shard = source, source.shard
        self._needed: dict[tuple[Entry, Entry], int] = {}

    def step(self, choose: policy.Choose) -> bool:
        """Try one merge. Returns whether there may be more to do."""
        source, claimed = self._source, self._shard.release()
        try:
            source.refresh()
            places = choose(self._candidates(claimed))
            if places is None:
                return False
            inputs, name = source.entries[places.start : places.stop], secrets.token_hex(10)
            if self._shard.claim(name, inputs, source.entries[-1], source.last_merge, LEASE_MS):
                self._run(name, inputs)
        except SegmentGoneError:
            pass
        return True

    def _run(self, name: str, inputs: list[Entry]) -> None:
        swapped = False
        try:
            summary, blob, kills = self._build(inputs)
            swapped = self._shard.upload(name, blob) and self._shard.swap(name, inputs, summary, kills)
        finally:
            if not swapped:
                self._shard.release(name)

    def _kills_in(self, killer: Entry, target: Entry) -> I64:
        """The killer's deletions of documents that the target still holds, with absolute commit numbers."""
        kills: I64 = self._source.kills(killer)
        start, end = kills[0].searchsorted([target.first_seq, target.end_seq])
        kills = kills[:, start:end] + np.array([[0], [killer.first_seq]])
        needed: I64 = kills[:, kills[1] >= target.summary.horizon]
        return needed

    def _pairs(self) -> list[tuple[Entry, Entry]]:
        entries = self._source.entries
        return [
            (killer, target)
            for place, killer in enumerate(entries)
            if killer.summary.kills
            for target in entries[:place]
            if target.summary.documents
        ]

    def _candidates(self, claimed: set[bytes]) -> list[policy.Candidate]:
        known, entries = self._needed, self._source.entries
        self._needed = {p: known[p] if p in known else self._kills_in(*p).shape[1] for p in self._pairs()}
        dead, needed = dict.fromkeys(entries, 0), dict.fromkeys(entries, 0)
        for (killer, target), count in self._needed.items():
            if count:
                dead[target] += count
                needed[killer] += count
        return [
            policy.Candidate(
                e.summary.documents,
                dead[e],
                e.summary.stream_entries,
                e.summary.kills,
                needed[e],
                e.name in claimed,
            )
            for e in entries
        ]

    def _build(self, inputs: list[Entry]) -> tuple[Summary | None, bytes, bytes]:
        """Drop the inputs' dead documents, and carry over their deletions of documents in older segments."""
        first_seq, merged = inputs[0].first_seq, set(inputs)
        pairs = [pair for pair, count in self._needed.items() if count]
        dead = _joined([self._kills_in(killer, target) for killer, target in pairs if target in merged])[0]
        kills = _joined([self._kills_in(k, target) for k, target in pairs if k in merged and target not in merged])
        kills = kills[:, kills[0].argsort()] - np.array([[0], [first_seq]])
        stored = [entry for entry in inputs if entry.summary.documents]
        blob, documents, entries = b"", 0, 0
        if len(dead) < sum(entry.summary.documents for entry in stored):
            parts = [self._source.segment(entry) for entry in stored]
            segment = merge(parts, [entry.first_seq - first_seq for entry in stored], dead - first_seq)
            blob, documents, entries = codec.encode(segment), len(segment), len(segment.tokens.stream)
        if not documents and not kills.size:
            return None, b"", b""
        span, horizon = inputs[-1].end_seq - first_seq, self._source.entries[-1].end_seq
        summary = Summary(len(blob), kills.shape[1], span, documents, entries, horizon)
        return summary, blob, codec.encode_kills(kills) if kills.size else b""


def _joined(kills: list[I64]) -> I64:
    return np.concatenate([np.empty((2, 0), np.int64), *kills], axis=1)
