"""One shard's share of a batch, from its changes to the arguments of a commit."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from indexer import times
from indexer.analysis.analyzer import Analyzer
from indexer.analysis.tokens import Tokens
from indexer.mirror.source import SegmentGoneError, Source
from indexer.native.jit import I64
from indexer.native.strings import Strings
from indexer.results import WriteResult
from indexer.segment import codec
from indexer.segment.segment import MAX_DOCUMENTS, Segment
from indexer.settings import Settings
from indexer.store import records
from indexer.store.manifest import Summary
from indexer.store.records import Record
from indexer.store.shard import Commit, Lookup, Shard
from indexer.write.change import Change, fold
from indexer.write.mapping import Mapper


class Tools(NamedTuple):
    settings: Settings
    analyzer: Analyzer
    mapper: Mapper


class _Built(NamedTuple):
    """Everything about the new documents that does not depend on what they replace."""

    upserts: list[Change]
    records: list[bytes]
    tokens: Tokens | None = None
    frequencies: I64 | None = None
    blob: bytes = b""


class Draft:
    def __init__(self, tools: Tools, shard: Shard, changes: list[Change]) -> None:
        """Builds on the guess that no stored record outranks or completes a change, which is nearly always so."""
        self._tools, self.shard, self.changes = tools, shard, changes
        self._now_ms = times.now_ms()
        self._tag = secrets.randbits(32)
        self._guess = self._fold(changes, {})
        self._built = self._build([change for change in self._guess[0].values() if change.text is not None])
        self.ids = list(dict.fromkeys([change.id for change in changes]))

    def plan(self, changes: list[Change], found: Lookup, remember_deletes: bool) -> tuple[Commit, WriteResult]:
        """`changes` are those of ours that the shard's offsets do not cover yet."""
        stored = {doc_id: Record(raw) for doc_id, raw in zip(self.ids, found.records, strict=True) if raw}
        final, result = self._fold(changes, stored) if stored or changes is not self.changes else self._guess
        upserts = [change for change in final.values() if change.text is not None]
        if upserts != self._built.upserts:
            self._built = self._build(upserts)
        built = self._built
        commit = Commit(found, written_ids=[change.id for change in upserts], records=built.records.copy())
        if len(upserts) < len(final):
            self._plan_deletes(commit, [c for c in final.values() if c.text is None], stored, remember_deletes)
        replaced = {doc_id: record for doc_id, record in stored.items() if doc_id in final}
        killed = {doc_id: record for doc_id, record in replaced.items() if record.live}
        for doc_id in replaced.keys() - killed.keys() if len(killed) < len(replaced) else ():
            commit.edits.setdefault("tombstones", {}).setdefault(doc_id, None)
        ids = commit.written_ids + commit.removed_ids
        commit.stamps = b"".join([stored[i].stamp if i in stored else records.NO_STAMP for i in ids])
        self._plan_segment(commit, killed)
        return commit, result

    def _fold(self, changes: list[Change], stored: dict[bytes, Record]) -> tuple[dict[bytes, Change], WriteResult]:
        retain_ms = self._tools.settings.retain_ms
        expired_until_ms = None if retain_ms is None else self._now_ms - retain_ms
        return fold(changes, stored, self._tools.mapper.complete, expired_until_ms)

    def _record(self, change: Change, place: int, checksum: int, flags: int) -> bytes:
        written_ms = change.written_ms or self._now_ms
        if change.origin is None and change.version is None and change.time_ms is None:
            return records.HEADER.pack(place, self._tag, checksum, flags, written_ms) + change.body
        time_ms = None if change.time_ms == written_ms else change.time_ms
        present, parts = records.optional_parts(time_ms, change.origin, change.version)
        return records.HEADER.pack(place, self._tag, checksum, flags | present, written_ms) + parts + change.body

    def _build(self, upserts: list[Change]) -> _Built:
        if not upserts:
            return _Built([], [])
        assert len(upserts) <= MAX_DOCUMENTS
        tokens = self._tools.analyzer.analyze([change.text or b"" for change in upserts])
        frequencies, checksums = tokens.count()
        columns = np.empty((self._tools.settings.columns, len(upserts)))
        columns[0] = [self._now_ms if change.time_ms is None else change.time_ms for change in upserts]
        if len(columns) > 1:
            columns[1:] = np.array([change.numbers for change in upserts], np.float64).T
        segment = Segment(Strings.of([change.id for change in upserts]), tokens, np.arange(len(upserts)), columns)
        flags = [change.flags for change in upserts]
        encoded = list(map(self._record, upserts, range(len(upserts)), checksums.tolist(), flags))
        return _Built(upserts, encoded, tokens, frequencies, codec.encode(segment))

    def _plan_deletes(self, commit: Commit, deletes: list[Change], stored: dict[bytes, Record], remember: bool) -> None:
        for change in deletes:
            if not change.forget and (remember or change.version is not None):
                commit.written_ids.append(change.id)
                commit.records.append(self._record(change, 0, 0, records.TOMBSTONE))
                commit.edits.setdefault("tombstones", {})[change.id] = b"%d" % (change.written_ms or self._now_ms)
            elif change.id in stored:
                commit.removed_ids.append(change.id)

    def _plan_segment(self, commit: Commit, killed: dict[bytes, Record]) -> None:
        built = self._built
        shares = self._terms_of(killed) if killed else []
        if built.tokens is not None and built.frequencies is not None:
            shares.append((built.tokens, built.frequencies, 1))
        if not shares:
            return
        commit.documents = len(built.upserts) - len(killed)
        commit.tokens = sum(sign * int(tokens.lengths.sum()) for tokens, _, sign in shares)
        commit.terms_json, commit.changes_json = _net(shares)
        if killed:
            seqs = sorted([record.seq for record in killed.values()])
            commit.kills = codec.encode_kills(np.array([seqs, [0] * len(seqs)]))
        commit.segment, commit.blob = secrets.token_hex(10), built.blob
        entries = 0 if built.tokens is None else len(built.tokens.stream)
        documents = len(built.upserts)
        commit.summary = Summary(len(built.blob), len(killed), max(documents, 1), documents, entries, 0)

    def _terms_of(self, killed: dict[bytes, Record]) -> list[tuple[Tokens, I64, int]]:
        """Exactly the terms that these documents added, even if this process would analyze them otherwise."""
        mapper, old = self._tools.mapper, list(killed.values())
        tokens = self._tools.analyzer.analyze(list(map(mapper.analyzed_text, killed, old)))
        frequencies, checksums = tokens.count()
        agrees = checksums == np.array([record.checksum for record in old], np.uint32)
        if not agrees.all():
            seqs = [record.seq for record, same in zip(old, agrees.tolist(), strict=True) if not same]
            tokens = Tokens.concatenate([tokens.take(agrees.nonzero()[0]), *self._from_segments(np.array(seqs))])
            frequencies = tokens.count()[0]
        return [(tokens, frequencies, -1)]

    def _from_segments(self, seqs: I64) -> list[Tokens]:
        source = Source(self.shard, self._tools.settings.columns)
        source.refresh()
        found = []
        for entry in source.entries:
            if entry.summary.documents and ((entry.first_seq <= seqs) & (seqs < entry.end_seq)).any():
                segment = source.segment(entry)
                found.append(segment.tokens.take(np.isin(segment.seqs + entry.first_seq, seqs).nonzero()[0]))
        if sum(map(len, found)) != len(seqs):
            raise SegmentGoneError
        return found


def _net(shares: Sequence[tuple[Tokens, I64, int]]) -> tuple[bytes, bytes]:
    """The words whose df changes, and by how much, as JSON. No word holds a character that needs escaping."""
    signed = [frequencies * tokens.is_word() * sign for tokens, frequencies, sign in shares]
    terms, changes = shares[0][0].terms, signed[0]
    if len(shares) > 1:
        terms, numbers = Strings.concatenate([tokens.terms for tokens, _, _ in shares]).distinct()
        changes = np.bincount(numbers, np.concatenate(signed), len(terms)).astype(np.int64)
    changed = changes.nonzero()[0]
    if not len(changed):
        return b"[]", b"[]"
    if len(changed) < len(terms):
        terms, changes = terms.take(changed), changes[changed]
    listed = terms.data[:-1].tobytes().replace(b"\0", b'","')
    return b'["%b"]' % listed, orjson.dumps(changes, option=orjson.OPT_SERIALIZE_NUMPY)
