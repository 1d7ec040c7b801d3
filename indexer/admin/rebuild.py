"""Making a new generation from the stored documents while readers and writers go on."""

import contextlib
from typing import Any, Literal

from indexer.admin.results import Copied, Progress
from indexer.admin.staging import Staged, staging, superseded
from indexer.analysis.han import bundled_fold
from indexer.errors import UnavailableError, UsageError
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.settings import Settings
from indexer.store.catalog import Definition
from indexer.store.shard import Shard, ShardGoneError

LEASE_MS = 30_000
SEAL_LEASE_MS = 10_000
"""How long writers wait for a rebuild that died while switching over."""
_FEW_CHANGES = 500
_MAX_CATCH_UP_ROUNDS = 10


class _Hold:
    """The rebuild's lease on the old shards."""

    def __init__(self, old: Generation, builder: str) -> None:
        self._shards, self._builder, self._lease_ms = old.shards, builder, LEASE_MS

    def set(self, action: Literal["start", "renew", "seal"]) -> None:
        if action == "seal":
            self._lease_ms = SEAL_LEASE_MS
        if not all(shard.track(action, self._builder, self._lease_ms) for shard in self._shards):
            raise superseded()

    def take(self, shard: Shard, ids: list[bytes]) -> list[tuple[bytes, bytes | None]]:
        """Unmark changed ids, then read them: a write between the two marks its id again."""
        self.set("renew")
        shard.track("renew", self._builder, self._lease_ms, ids)
        return list(zip(ids, shard.get("docs", ids), strict=True))

    def release(self) -> None:
        for shard in self._shards:
            with contextlib.suppress(ShardGoneError, UnavailableError):
                shard.track("stop", self._builder, 0)


def rebuild(handle: Handle, changes: dict[str, Any], on_progress: Progress) -> Copied:
    handle.wanted = None
    old = handle.reload()
    total = handle.run(Generation.stored_counters).documents
    settings = Settings.of(**{**old.settings.model_dump(), **changes})
    if settings.id_fields != old.settings.id_fields:
        raise UsageError("A rebuild keeps every document's id. For another --id-field, fill a new index.")
    definition = Definition.new(handle.name, settings, bundled_fold(), old.definition.uid)
    hold = _Hold(old, definition.generation)
    try:
        with staging(handle, definition, old.settings) as staged:
            # 1. From here on, commits note their ids. 2. Copy everything.
            hold.set("start")
            done = 0
            for shard in old.shards:
                for page in shard.scan("docs", 2_000):
                    staged.copy(page.items())
                    hold.set("renew")
                    on_progress(min(done := done + len(page), total), total)
            # 3. Copy what changed until little is left. 4. Hold writers off, copy the rest, and switch.
            for _ in range(_MAX_CATCH_UP_ROUNDS):
                staged.flush()
                if _catch_up(old, staged, hold) <= _FEW_CHANGES:
                    break
            hold.set("seal")
            _finish(old, staged, hold)
            return staged.take_over(old.definition, old.positions())
    finally:
        # After a switch that may or may not have happened, unsealing could lose writes. The lease decides then.
        with contextlib.suppress(UnavailableError):
            if handle.catalog.stays(old.definition, despite=definition.generation):
                hold.release()


def _catch_up(old: Generation, staged: Staged, hold: _Hold) -> int:
    copied = 0
    for shard in old.shards:
        waiting = copied + shard.sizes().fields["changed"]
        for page in shard.scan("changed"):
            staged.copy(hold.take(shard, list(page)))
            if (copied := copied + len(page)) > waiting:  # writers may add ids as fast as we take them
                break
    return copied


def _finish(old: Generation, staged: Staged, hold: _Hold) -> None:
    while _catch_up(old, staged, hold):
        pass
    for page in old.shards[0].scan("rejects", 100):
        staged.keep(page.values())
        hold.set("renew")
    expires = staged.generation.settings.retain is not None
    if staged.flush() != sum(shard.sizes().live_records for shard in old.shards) and not expires:
        raise superseded()  # a failover took back some of the copy
