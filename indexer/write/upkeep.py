"""The background work of a process that writes: merges, expiry and housekeeping."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Sequence

from indexer import times
from indexer.errors import IndexerError, UnavailableError
from indexer.mirror.mirror import Mirror
from indexer.mirror.source import Source
from indexer.store.shard import Shard, ShardGoneError, ShardSealedError
from indexer.write import expiry, policy
from indexer.write.draft import Tools
from indexer.write.merger import Merger
from indexer.write.writer import Writer

_log = logging.getLogger("indexer")
_SWEEP_EVERY_S = 1.0
# Lets a burst of tiny commits gather, so that planning is paid for once.
_PAUSE_S = 0.02


class Upkeep:
    def __init__(self, tools: Tools, shards: Sequence[Shard], mirror: Callable[[], Mirror]) -> None:
        self._settings, self._shards, self._mirror = tools.settings, shards, mirror
        self.mergers = [Merger(Source(shard, tools.settings.columns)) for shard in shards]
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._writer = Writer(tools, shards, self._wake.set)
        self._cursors = [(b"0", b"0") for _ in shards]
        self._working, self._starting = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._committed_at = 0.0

    def committed(self) -> None:
        self._committed_at = time.monotonic()
        self.wake()

    def wake(self) -> None:
        """Start the thread if it is not running, and have it look for merges."""
        with self._starting:
            if self._thread is None and not self._stopping.is_set():
                self._thread = threading.Thread(target=self._run, name="indexer-upkeep", daemon=True)
                self._thread.start()
        self._wake.set()

    def stop(self, wait: bool) -> bool:
        """Returns whether the thread had been started."""
        with self._starting:
            self._stopping.set()
        self._wake.set()
        if wait and self._thread is not None:
            self._thread.join()
        return self._thread is not None

    def merge(self, choose: policy.Choose = policy.choose, interruptible: bool = False) -> None:
        """Merge until the policy is content, or what is left is claimed by others."""
        with self._working:
            busy = self.mergers
            while busy and not (interruptible and self._stopping.is_set()):
                busy = [merger for merger in busy if merger.step(choose)]

    def settle(self) -> None:
        """Merge before closing. If the store is away or the index gone, the next writer will do it."""
        with contextlib.suppress(UnavailableError, ShardGoneError):
            self.merge()

    def sweep(self) -> int:
        """Returns how many documents expired."""
        retain_ms, remember_ms = self._settings.retain_ms, times.duration_ms(self._settings.remember_deletes)
        with self._working:
            expired = 0 if retain_ms is None else expiry.expire_documents(self._mirror(), self._writer, retain_ms)
            self._cursors = [
                (
                    shard.forget(writers),
                    expiry.expire_tombstones(shard, self._writer, remember_ms, tombstones),
                )
                for shard, (writers, tombstones) in zip(self._shards, self._cursors, strict=True)
            ]
        return expired

    def _run(self) -> None:
        sweep_at, last_problem = time.monotonic() + _SWEEP_EVERY_S, ""
        while not self._stopping.wait(_PAUSE_S):
            self._wake.clear()
            try:
                if time.monotonic() >= sweep_at:
                    sweep_at = time.monotonic() + _SWEEP_EVERY_S
                    self.sweep()
                writing = time.monotonic() - self._committed_at < _SWEEP_EVERY_S / 2
                self.merge(policy.choose_while_writing if writing else policy.choose, interruptible=True)
            except (UnavailableError, ShardGoneError, ShardSealedError) as error:
                _log.debug("Background work waits: %r", error)  # the next write reports it
            except IndexerError as error:
                if str(error) != last_problem:
                    _log.error("Background work failed: %s", last_problem := str(error))
            if not self._stopping.is_set():
                self._wake.wait(_SWEEP_EVERY_S)
