"""The public `Index`. Heavier modules are imported by the methods that need them."""

import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from indexer import frames
from indexer.admin.methods import Operations
from indexer.errors import UsageError, WaitTimeoutError
from indexer.event import Event, id_bytes
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.query.request import Request, SearchOptions
from indexer.results import SearchResult, Stats, TermStats, WriteResult
from indexer.scoring import formulas, idf
from indexer.settings import Settings
from indexer.store.catalog import Catalog
from indexer.store.link import Target, connect
from indexer.store.positions import Partition, Position, offsets_by_name
from indexer.store.records import Reject
from indexer.toolkit.methods import Toolkit

if TYPE_CHECKING:
    import pandas

    from indexer.stream import Stream

_WAIT_POLL_S, _SLOWEST_WAIT_POLL_S = 0.002, 0.1


class Index(Toolkit, Operations):
    """A named index in Redis or in the embedded store. It is safe to share between threads."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        """For code that extends the index; see `Handle.run`."""
        self._finalizer = weakref.finalize(self, handle.close, False)

    @classmethod
    def open(cls, target: Target = None, name: str = "default", **settings: Any) -> Self:
        """Open an index in the store that a Redis URL, a redis-py client or a folder names.

        The first write creates it, with `settings` (see `Settings`). If it exists, they must agree with it.
        """
        return cls(Handle(connect(target), name, Settings.of(**settings) if settings else None))

    @classmethod
    def create(cls, target: Target = None, name: str = "default", **settings: Any) -> Self:
        """Like `open`, but creates the index now if it does not exist."""
        index = cls.open(target, name, **settings)
        index.handle.ensure()
        return index

    @staticmethod
    def names(target: Target = None) -> list[str]:
        """The indexes of a store."""
        link = connect(target)
        try:
            return Catalog(link).names()
        finally:
            link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Index {self.name!r} in {self.handle.link.description}>"

    def close(self) -> None:
        """Finish the merges that our writes call for, and release connections."""
        self.handle.close()

    @property
    def name(self) -> str:
        return self.handle.name

    @property
    def settings(self) -> Settings:
        return self.handle.reload().settings

    def exists(self) -> bool:
        return self.handle.catalog.get(self.name) is not None

    def warm(self) -> None:
        """Load the kernels, and the segments if the index exists, so that no later call waits for them."""
        from indexer.native.jit import load_kernels

        load_kernels()
        if self.exists():
            self.handle.run(lambda generation: (generation.searcher, generation.mirror.snapshot()))

    def drop(self) -> None:
        """Remove the index with all its documents, offsets and rejects."""
        self.handle.drop()

    # Writing

    def upsert(
        self,
        documents: "Iterable[Mapping[str, Any] | Event | Reject] | pandas.DataFrame",
        *,
        keep_rejects: bool = False,
        on_reject: Callable[[Reject], None] | None = None,
        on_progress: Callable[[WriteResult], None] | None = None,
    ) -> WriteResult:
        """Add, replace or (with `"op": "delete"`) delete documents. They are searchable on return.

        A bad document raises BadRecordError, after those before it are written. With `keep_rejects` it is
        kept as a reject instead, and the rest go on.
        """
        from indexer.upserting import Upsert

        if isinstance(documents, Mapping | str | bytes):
            raise UsageError("upsert takes several documents. Put a single one in a list.")
        if frames.is_dataframe(documents):
            documents = frames.events(documents, (self.handle.find() or self.handle.draft()).settings)
        return Upsert(self.handle, documents, keep_rejects, on_reject, on_progress).run()

    def delete(self, ids: Iterable[str | int]) -> WriteResult:
        from indexer.upserting import Upsert
        from indexer.write.change import Change

        if isinstance(ids, str | bytes):
            raise UsageError("delete takes several ids. Put a single one in a list.")
        self.handle.current()
        return Upsert(self.handle, (Change(id_bytes(each)) for each in ids)).run()

    def stream(self) -> "Stream":
        """A writer that commits offsets with documents. It creates the index if there is none."""
        from indexer.stream import Stream

        return Stream(self.handle, self.handle.ensure())

    # Reading

    def search(self, query: str = "", k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """The best `k` documents under the counters as they are now. `Request` describes the options."""
        request = Request(query, k, **options)
        if (offsets := self._offsets_for(request)) is not None:
            request.began_at = None  # the answer must reflect offsets that were read just now
        result = self.handle.run(lambda generation: generation.searcher.search(request))
        result.offsets = offsets
        return result

    def search_many(self, queries: Iterable[str], k: int = 10, **options: Unpack[SearchOptions]) -> list[SearchResult]:
        """Several searches in one round trip, all against the same commit."""
        if isinstance(queries, str):
            raise UsageError("search_many takes several queries. Put a single one in a list.")
        requests = [Request(query, k, **options) for query in queries]
        offsets = self._offsets_for(Request("", k, **options))
        results = self.handle.run(lambda generation: generation.searcher.search_many(requests))
        for result in results:
            result.offsets = offsets
        return results

    def stats(self, terms: Iterable[str] = (), *, scoring: str | None = None) -> Stats:
        """N, the total length, and each term's df and IDF, under the spelling that was asked for.

        Text that is analyzed into several terms is answered with each of those.
        """
        texts = [terms] if isinstance(terms, str) else list(terms)

        def read(generation: Generation) -> Stats:
            name, asked = scoring or generation.settings.scoring, dict[str, bytes]()
            for text in texts:
                found = generation.analyzer.terms(text, as_query=True) or [b"\0"]  # nothing holds a NUL
                spellings = {found[0]: text} if len(found) == 1 else generation.analyzer.spellings(text)
                asked.update({spellings.get(term) or term.decode(): term for term in found})
            documents, tokens, frequencies = generation.counters(list(asked.values()))
            answers = [TermStats(df, idf(formulas(name).rarity, documents, df)) for df in frequencies]
            return Stats(documents, tokens, name, dict(zip(asked, answers, strict=True)))

        if scoring is not None:
            formulas(scoring)
        return self.handle.run(read)

    def get(self, doc_id: str | int) -> dict[str, Any] | None:
        """The stored document, or None."""
        return self.get_many([doc_id])[0]

    def get_many(self, ids: Iterable[str | int]) -> list[dict[str, Any] | None]:
        encoded = [id_bytes(each) for each in ids]
        return self.handle.run(lambda generation: generation.documents(encoded))

    def analyze(self, text: str, *, as_query: bool = False) -> list[str]:
        """The terms of a text as it would be indexed, or searched. The index need not exist yet."""
        generation = self.handle.reload() if self.exists() else self.handle.draft()
        return [term.decode() for term in generation.analyzer.terms(text, as_query)]

    def positions(self) -> dict[Partition, Position]:
        """For each Kafka partition, the offset before which every record is indexed or kept as a reject."""
        return self.handle.run(Generation.positions)

    def wait_for(self, records: Mapping[str, int], timeout_s: float = 10.0) -> dict[str, int]:
        """Wait until the records at these offsets, keyed by `topic/partition`, are in. Returns all offsets."""
        started = time.monotonic()
        while True:
            offsets = offsets_by_name(self.positions())
            behind = next((name for name, offset in records.items() if offsets.get(name, 0) <= offset), None)
            if behind is None:
                return offsets
            if not (waited_s := time.monotonic() - started) < timeout_s:
                state = f"is at offset {offsets[behind]}" if behind in offsets else "has never been consumed"
                raise WaitTimeoutError(
                    f"After {timeout_s:g} s, offset {records[behind]} of {behind} is not indexed: that partition "
                    f"{state}. Check the consumer with `indexer status`, or wait longer."
                )
            # Ever less often, so that many waiters on a stopped consumer cost little.
            time.sleep(min(max(_WAIT_POLL_S, waited_s / 10), _SLOWEST_WAIT_POLL_S))

    def _offsets_for(self, request: Request) -> dict[str, int] | None:
        return self.wait_for(request.wait_for or {}, request.timeout_s) if request.offsets or request.wait_for else None
