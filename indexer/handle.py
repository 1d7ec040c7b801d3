"""From an index's name to its current generation, across creation, rebuilds and drops."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from indexer import times
from indexer.errors import DamagedIndexError, IndexNotFoundError, UnavailableError, UsageError
from indexer.generation import Generation
from indexer.mirror.cache import forget_generation
from indexer.settings import Settings
from indexer.store.catalog import Catalog, Definition, check_name
from indexer.store.link import Link
from indexer.store.shard import ShardGoneError, ShardSealedError

_Result = TypeVar("_Result")
_SEAL_POLL_S = 0.005
_SEAL_PATIENCE_S = 120.0
# A drop removes the shards just before the catalog entry.
_DROP_GRACE_S = 0.05


class Handle:
    def __init__(self, link: Link, name: str, wanted: Settings | None) -> None:
        """`wanted` is what a first write creates the index with, and what an existing one must agree with."""
        self.link, self.name, self.catalog = link, check_name(name), Catalog(link)
        self.wanted = wanted
        self._lock = threading.Lock()
        self._generation: Generation | None = None
        self._agreed_uid = ""

    def find(self) -> Generation | None:
        generation = self._generation
        if generation is not None and generation.pid == os.getpid():
            return generation
        return self.adopt(definition) if (definition := self.catalog.get(self.name)) else None

    def current(self) -> Generation:
        if (generation := self.find()) is None:
            raise self.not_found()
        return generation

    def reload(self) -> Generation:
        """Like `current`, but asks the catalog first."""
        if (definition := self.catalog.get(self.name)) is None:
            self.forget()
            raise self.not_found()
        return self.adopt(definition)

    def ensure(self) -> Generation:
        definition = self.catalog.get(self.name)
        return self.create(self.draft()) if definition is None else self.adopt(definition)

    def drop(self) -> None:
        dropped = self.catalog.drop(self.name)
        self.forget()
        if dropped is None:
            raise self.not_found()
        forget_generation(dropped.generation)

    def draft(self) -> Generation:
        """A generation that is stored nowhere yet. A first write is mapped with it before `create`."""
        from indexer.analysis.han import bundled_fold

        generation = Generation(self.link, Definition.new(self.name, self.wanted or Settings(), bundled_fold()))
        if generation.settings.stop_words:
            generation.analyzer.terms("")  # refuses stop words that cannot work
        return generation

    def create(self, draft: Generation) -> Generation:
        """Store a draft and return it, or the index that another process created first."""
        return self.adopt(draft.definition, draft) if self.catalog.create(draft.definition) else self.reload()

    def adopt(self, definition: Definition, opened: Generation | None = None) -> Generation:
        if self.wanted is not None and definition.uid != self._agreed_uid:  # a rebuild may change settings
            definition.settings.require(self.wanted, self.name)
            self._agreed_uid = definition.uid
        with self._lock:
            old = self._generation
            if old and old.definition.generation == definition.generation and old.pid == os.getpid():
                return old
            generation = self._generation = opened or Generation(self.link, definition)
        if old is not None:
            _retire(old, definition.generation)
        return generation

    def forget(self) -> None:
        with self._lock:
            old, self._generation = self._generation, None
        if old is not None:
            _retire(old, "")

    def run(self, work: Callable[[Generation], _Result]) -> _Result:
        """Do something with the current generation, and again with its successor if it is replaced meanwhile."""
        generation = self.current()
        while True:
            try:
                return work(generation)
            except (ShardGoneError, ShardSealedError) as signal:
                generation = self.follow(generation, signal)
            except UsageError:  # it may be wrong only under settings that a rebuild has replaced
                if (successor := self.reload()) is generation:
                    raise
                generation = successor

    def follow(self, old: Generation, signal: Exception) -> Generation:
        """The generation to use after `old` was found sealed or with a key missing."""
        if isinstance(signal, ShardSealedError):
            self._await_switch(old)
        definition = self.catalog.get(self.name)
        if isinstance(signal, ShardGoneError) and definition and definition.generation == old.definition.generation:
            time.sleep(_DROP_GRACE_S)
            definition = self.catalog.get(self.name)
            if definition and definition.generation == old.definition.generation and not _is_whole(old):
                raise DamagedIndexError(
                    f"Keys of index {self.name!r} are missing from {self.link.description}: they were evicted, "
                    "deleted or lost in a restart. Set maxmemory-policy noeviction, then restore a backup with "
                    "`indexer restore --replace`, or `indexer drop` it and replay the source."
                )
        if definition is None:
            self.forget()
            raise self.not_found("no longer exists")
        return self.adopt(definition)

    def not_found(self, what: str = "does not exist") -> IndexNotFoundError:
        others = self.catalog.names()
        there = f" There: {', '.join(others[:20])}." if others else ""
        return IndexNotFoundError(
            f"Index {self.name!r} {what} in {self.link.description}.{there} "
            "`indexer create`, `ingest` or `consume` makes one, and `indexer restore` brings back a backup."
        )

    def close(self, settle: bool = True) -> None:
        with self._lock:
            generation, self._generation = self._generation, None
        try:
            if generation is not None:
                generation.close(settle)
        finally:
            self.link.close()

    def _await_switch(self, old: Generation) -> None:
        """Wait until a rebuild has switched, or take the index back from one that died while sealing it."""
        deadline = time.monotonic() + _SEAL_PATIENCE_S
        while time.monotonic() < deadline:
            definition = self.catalog.get(self.name)
            if definition is None or definition.generation != old.definition.generation:
                return
            try:
                holds = [(shard, shard.get("meta", [b"seal", b"tracking"])) for shard in old.shards]
                seals = [(shard, seal.decode(), int(until or 0)) for shard, (seal, until) in holds if seal]
                if not seals:
                    return
                for shard, builder, until_ms in seals:
                    if until_ms <= times.now_ms() and self.catalog.stays(old.definition, despite=builder):
                        shard.track("stop", builder, 0)
            except ShardGoneError:
                return
            time.sleep(_SEAL_POLL_S)
        raise UnavailableError(f"Index {self.name!r} is held by a rebuild that is switching over. Try again.")


def _is_whole(generation: Generation) -> bool:
    with contextlib.suppress(ShardGoneError):
        for shard in generation.shards:
            shard.lookup(())()
        return True
    return False


def _retire(old: Generation, successor: str) -> None:
    old.close(settle=False)
    if old.definition.generation != successor:
        forget_generation(old.definition.generation)
