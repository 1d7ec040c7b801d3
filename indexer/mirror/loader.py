"""One shard's segments, fetched and inverted: at once, or in the background while others stand in for them."""

import contextlib
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor

from indexer.mirror.cache import SegmentCache
from indexer.mirror.source import Source
from indexer.segment.inverted import Inverted
from indexer.store.manifest import Entry

# Smaller segments are inverted faster than a file is written, and are soon merged away.
LARGE_FROM_ENTRIES = 50_000


class Loader:
    """Not safe to share between threads."""

    def __init__(self, source: Source, cache: SegmentCache) -> None:
        self._source, self._cache = source, cache
        self._loaded: dict[bytes, Inverted] = {}
        self._loading: dict[bytes, Future[Inverted]] = {}
        self._background = ThreadPoolExecutor(1, "indexer-loader")
        self._swept = False

    def get(self, entry: Entry) -> Inverted:
        if entry.name not in self._loaded:
            future = self._loading.pop(entry.name, None)
            # A load that failed is made again, since its cause may have passed.
            usable = future is not None and not future.cancel() and future.exception() is None
            self._loaded[entry.name] = future.result() if future and usable else self._load(self._source, entry)
        return self._loaded[entry.name]

    def start(self, entry: Entry) -> None:
        """If the segment is large and new, load it in the background."""
        new = entry.name not in self._loaded and entry.name not in self._loading
        # The embedded store is one SQLite connection, which must not be in use when the program forks.
        if new and entry.summary.stream_entries >= LARGE_FROM_ENTRIES and not self._source.shard.link.embedded:
            with contextlib.suppress(RuntimeError):  # after `close`, or once the main thread has ended
                self._loading[entry.name] = self._background.submit(self._load, self._source.twin(), entry)

    def close(self, wait: bool) -> None:
        """Any thread may call it. `get` still works afterwards."""
        self._background.shutdown(wait, cancel_futures=True)

    def is_on_its_way(self, entry: Entry) -> bool:
        return entry.name in self._loading and not self._loading[entry.name].done()

    def keep_only(self, names: Collection[bytes]) -> None:
        dropped = {name: self._loaded.pop(name) for name in list(self._loaded) if name not in names}
        retired = [name for name, each in dropped.items() if len(each.arrays["stream"]) >= LARGE_FROM_ENTRIES]
        for name in [name for name in self._loading if name not in names]:
            self._loading.pop(name).cancel()
            retired.append(name)
        if retired or not self._swept:
            self._cache.keep_only(names, retired)
            self._swept = True

    def _load(self, source: Source, entry: Entry) -> Inverted:
        if entry.summary.stream_entries < LARGE_FROM_ENTRIES:
            return Inverted.of(source.segment(entry))
        return Inverted(self._cache.get(entry.name, lambda: Inverted.of(source.segment(entry)).arrays))
