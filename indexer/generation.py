"""One generation of an index, opened: its shards, and the machinery that reads and writes them.

Each piece is built, and its modules imported, on first use. A command that only fetches a document never
loads numba.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from indexer import times
from indexer.store.catalog import Catalog, Definition, refuse_eviction
from indexer.store.counters import TERMS_PER_CALL, Counters, checked, frequencies_in, totals_in
from indexer.store.link import Link, replies_to
from indexer.store.positions import Partition, Position
from indexer.store.records import Record
from indexer.store.shard import Shard, ShardGoneError, shard_of

if TYPE_CHECKING:
    from indexer.analysis.analyzer import Analyzer
    from indexer.mirror.mirror import Mirror
    from indexer.query.searcher import Searcher
    from indexer.write.draft import Tools
    from indexer.write.mapping import Mapper
    from indexer.write.upkeep import Upkeep
    from indexer.write.writer import Writer

_Piece = TypeVar("_Piece")
_SAFETY_CHECK_EVERY_S = 10.0
_IDS_PER_CALL = 2_000


class _piece(Generic[_Piece]):
    """A cached property that threads build only once."""

    def __init__(self, build: Callable[[Any], _Piece]) -> None:
        self._build = build

    def __get__(self, generation: "Generation", _owner: object = None) -> _Piece:
        with generation.building:
            if self._build.__name__ not in vars(generation):
                vars(generation)[self._build.__name__] = self._build(generation)
            piece: _Piece = vars(generation)[self._build.__name__]
            return piece


class Generation:
    def __init__(self, link: Link, definition: Definition) -> None:
        self.link, self.definition, self.settings = link, definition, definition.settings
        self.shards = [Shard(link, prefix) for prefix in definition.prefixes]
        self.pid = os.getpid()
        self.building = threading.RLock()
        self._idle_writers: list[Writer] = []
        self._checked_at = -_SAFETY_CHECK_EVERY_S

    @_piece
    def analyzer(self) -> "Analyzer":
        from indexer.analysis.analyzer import Analyzer

        return Analyzer(self.definition.han_fold, self.settings.stem, self.settings.stop_words)

    @_piece
    def mapper(self) -> "Mapper":
        from indexer.write.mapping import Mapper

        return Mapper(self.settings)

    @_piece
    def mirror(self) -> "Mirror":
        from indexer.mirror.mirror import Mirror

        return Mirror(self.definition, self.shards, self._require_current)

    @_piece
    def searcher(self) -> "Searcher":
        from indexer.query.search import Sources
        from indexer.query.searcher import Searcher

        return Searcher(
            Sources(self.settings, self.analyzer, self.mirror, self.records, lambda d: self.mapper.texts(d))
        )

    @_piece
    def tools(self) -> "Tools":
        from indexer.write.draft import Tools

        return Tools(self.settings, self.analyzer, self.mapper)

    @_piece
    def upkeep(self) -> "Upkeep":
        from indexer.write.upkeep import Upkeep

        return Upkeep(self.tools, self.shards, lambda: self.mirror)

    def new_writer(self) -> "Writer":
        from indexer.write.writer import Writer

        return Writer(self.tools, self.shards, self.upkeep.committed)

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        """Borrow a writer. They are reused, because every shard remembers each one for a while."""
        self.refuse_eviction()
        try:
            writer = self._idle_writers.pop()
        except IndexError:
            writer = self.new_writer()
        yield writer
        self._idle_writers.append(writer)

    def refuse_eviction(self) -> None:
        if time.monotonic() - self._checked_at >= _SAFETY_CHECK_EVERY_S:
            for shard in self.shards:
                refuse_eviction(shard)
            self._checked_at = time.monotonic()

    def counters(self, terms: Sequence[bytes] = ()) -> Counters:
        """N, total length and df. No segment is loaded, unless documents expire or the terms are very many."""
        if self.settings.retain is not None or len(terms) > TERMS_PER_CALL:
            state = self.mirror.snapshot()
            return Counters(state.documents, state.tokens, state.view.locate(terms)[1].tolist())
        return self.stored_counters(terms)

    def stored_counters(self, terms: Sequence[bytes] = ()) -> Counters:
        """The counters as the store has them, with any documents that have expired and await a sweep."""
        replies = checked(replies_to([shard.read(b"", b"", terms) for shard in self.shards]), self._require_current)
        return Counters(*totals_in(replies), frequencies_in(replies))

    def positions(self) -> dict[Partition, Position]:
        """Each partition's offset in the shard that is furthest behind, if every shard has one."""
        first, *rest = [shard.positions() for shard in self.shards]
        if self.shards[0].lookup(())().seal:
            self._require_current()
        return {p: min([at, *(r[p] for r in rest)]) for p, at in first.items() if all(p in r for r in rest)}

    def records(self, ids: Sequence[bytes]) -> list[Record | None]:
        """The stored record of each id. Tombstones and expired documents are among them."""
        found: dict[bytes, bytes | None] = {}
        for start in range(0, len(ids), _IDS_PER_CALL):
            shares: dict[int, list[bytes]] = {}
            for doc_id in ids[start : start + _IDS_PER_CALL]:
                shares.setdefault(shard_of(doc_id, len(self.shards)), []).append(doc_id)
            for share, pending in [(some, self.shards[i].lookup(some)) for i, some in shares.items()]:
                lookup = pending()
                if lookup.seal:
                    self._require_current()
                found.update(zip(share, lookup.records, strict=True))
        return [Record(raw) if (raw := found[doc_id]) else None for doc_id in ids]

    def documents(self, ids: Sequence[bytes]) -> list[dict[str, Any] | None]:
        """The live document of each id."""
        retain_ms, now_ms = self.settings.retain_ms, times.now_ms()
        return [
            record.document(doc_id, self.settings)
            if record and record.live and (retain_ms is None or record.time_ms > now_ms - retain_ms)
            else None
            for doc_id, record in zip(ids, self.records(ids), strict=True)
        ]

    def close(self, settle: bool) -> None:
        """With `settle`, first finish the merges that this process's writes call for."""
        if "upkeep" in vars(self) and self.pid == os.getpid() and self.upkeep.stop(wait=settle) and settle:
            self.upkeep.settle()
        if "mirror" in vars(self) and self.pid == os.getpid():
            self.mirror.close(wait=settle)

    def _require_current(self) -> None:
        current = Catalog(self.link).get(self.definition.name)
        if current is None or current.generation != self.definition.generation:
            raise ShardGoneError
